"""RGCN-BERT: a classifier on each word's node vector and its encoder vector."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric.utils import softmax

from sk_textgraph._base.networks import scoring_batches
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._nn.gnn import SparseMatrix
from sk_textgraph._nn.tensors import dropout, tensor
from sk_textgraph._rgcn_bert.encoder import Encoder
from sk_textgraph._rgcn_bert.features import GraphInput, NetworkInput, TextsInGraph
from sk_textgraph._rgcn_bert.graph import TypedHop
from sk_textgraph._utils.ragged import offsets_of, ranges

_HEAD_ALONE_RATE = 0.5  # the share of a step's texts that are trained without the linear score
_NORM_EPSILON = 1e-5  # the default of torch's layer_norm


@dataclass(frozen=True)
class Constants:
    """Fixed scales in the head. Its weights depend on them, so they are saved with the model."""

    # Attention has one position feature for each of these lengths. The feature is lead_scale at a
    # text's first word, and falls to half of that after that many words.
    lead_lengths: tuple[float, ...] = (4.0, 16.0, 64.0)
    lead_scale: float = 4.0
    # These let one learning rate suit every part.
    text_scale: float = 0.25
    node_scale: float = 4.0
    # Each is under one, since the head's logits and the linear scores partly repeat each other.
    head_share: float = 0.5
    linear_share: float = 0.7


@dataclass(frozen=True)
class HeadArchitecture:
    """All that is needed to build the head again."""

    n_classes: int
    encoder_size: int
    n_node_features: int  # zero without a graph
    hidden_size: int
    n_layers: int
    n_bases: int
    logit_scale: float  # logits per unit of linear score, before training adjusts it
    constants: Constants


class RelationalGCN(nn.Module):
    """A projection of each word's features, then the relational layers."""

    def __init__(self, architecture: HeadArchitecture) -> None:
        super().__init__()
        width = architecture.hidden_size
        self.scale = architecture.constants.node_scale
        self.project = nn.Parameter(torch.empty(architecture.n_node_features, width))
        self.layers = nn.ModuleList(
            RelationalLayer(width, architecture.n_classes, architecture.n_bases)
            for _ in range(architecture.n_layers)
        )

    def forward(self, graph: GraphInput) -> Tensor:
        """Return each token's node vector."""
        x = self.scale * (SparseMatrix(graph.node_features) @ self.project)
        for depth, (layer, hop) in enumerate(zip(self.layers, graph.hops, strict=True)):
            x = layer(x.relu() if depth else x, hop)
        # An unknown word's node is -1, so a row of zeros in front becomes its vector.
        x = nn.functional.pad(x, (0, 0, 1, 0))
        return x.index_select(0, tensor(graph.token_nodes + 1, x.device))


class Head(nn.Module):
    """Classifies the mean of the subwords together with an attentive mean of the joined words."""

    def __init__(
        self,
        architecture: HeadArchitecture,
        dropout_rate: float = 0,
        rng: np.random.Generator | None = None,
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.constants = architecture.constants
        self.dropout_rate = dropout_rate
        self.rng = rng
        width = architecture.hidden_size
        self.nodes = RelationalGCN(architecture) if architecture.n_node_features else None
        # A linear layer over a concatenation is a sum of linear layers over its parts. This is
        # the encoder's part, and the GCN's last layer serves as the node's.
        self.project_subwords = nn.Linear(architecture.encoder_size, width, bias=False)
        self.word_bias = nn.Parameter(torch.zeros(width))
        self.attend = nn.Linear(width + len(self.constants.lead_lengths), 1, bias=False)
        self.classify = nn.Linear(architecture.encoder_size + width, architecture.n_classes)
        self.log_gain = nn.Parameter(torch.zeros(()))

    def start(self) -> None:
        """Zero the output weights, so that training starts from the linear score."""
        self.classify.weight.zero_()

    def forward(self, vectors: Tensor, batch: NetworkInput) -> Tensor:
        """Turn vectors of shape (n_subwords, encoder_size) into a row of logits for each text."""
        subword_mean = SparseMatrix(averaging_matrix(batch.n_subwords)) @ vectors
        # Normalising gives every encoder's vectors one scale, and so one good learning rate.
        subword_mean = nn.functional.layer_norm(subword_mean, subword_mean.shape[1:])
        subword_mean = subword_mean * self.constants.text_scale
        pooled = torch.cat([subword_mean, self._pool_words(vectors, batch)], dim=1)
        if self.training and self.rng:
            pooled = dropout(pooled, self.dropout_rate, self.rng)
        logits = self.classify(pooled)
        if batch.graph is None or batch.graph.linear_scores is None:
            return logits
        return self._add_linear_scores(logits, batch.graph.linear_scores)

    def linear_scale(self) -> Tensor:
        # The gain is learned as a logarithm, so it starts at one and stays positive.
        return self.constants.linear_share * self.architecture.logit_scale * self.log_gain.exp()

    def _add_linear_scores(self, logits: Tensor, scores: np.ndarray) -> Tensor:
        linear = self.linear_scale() * tensor(scores, logits.device)
        combined = self.constants.head_share * logits + linear
        if not (self.training and self.rng):
            return combined
        # Some texts train the head alone. Otherwise it would learn nothing from the texts that
        # the linear score already gets right.
        is_alone = self.rng.random((len(logits), 1)) < _HEAD_ALONE_RATE
        return torch.where(tensor(is_alone, logits.device) > 0, logits, combined)

    def attended_words(self, vectors: Tensor, batch: NetworkInput) -> Tensor:
        """Return each word's combined encoder and node vector, times its attention weight."""
        device = vectors.device
        n_texts = len(batch.n_tokens)
        words = SparseMatrix(batch.alignment) @ self.project_subwords(vectors) + self.word_bias
        if self.nodes and batch.graph:
            words = words + self.nodes(batch.graph)
        words = words.relu()

        lead_features = tensor(self._lead_features(batch.n_tokens), device)
        attention_logits = self.attend(torch.cat([words, lead_features], dim=1))
        # The texts lie end to end, so the softmax and the sum are grouped by text.
        text_of_word = tensor(np.repeat(np.arange(n_texts), batch.n_tokens), device)
        return softmax(attention_logits, text_of_word, num_nodes=n_texts) * words

    def _pool_words(self, vectors: Tensor, batch: NetworkInput) -> Tensor:
        words = self.attended_words(vectors, batch)
        text_of_word = np.repeat(np.arange(len(batch.n_tokens)), batch.n_tokens)
        pooled = words.new_zeros(len(batch.n_tokens), words.shape[1])
        return pooled.index_add(0, tensor(text_of_word, words.device), words)

    def _lead_features(self, n_tokens: np.ndarray) -> np.ndarray:
        """Return position features, which decay with a token's distance from its text's start."""
        positions = ranges(np.zeros_like(n_tokens), n_tokens)[:, None]
        lead_lengths = np.array(self.constants.lead_lengths)
        return self.constants.lead_scale * lead_lengths / (lead_lengths + positions)


class RGCNBertNetwork(nn.Module):
    """The encoder and the head."""

    def __init__(self, encoder: Encoder, head: Head) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head
        self.n_classes = head.architecture.n_classes
        self.width = encoder.width

    def forward(self, batch: NetworkInput) -> Tensor:
        if batch.vectors is None:
            is_mixed = self.training or batch.mixed_precision
            vectors = self.encoder(batch.subword_ids, batch.n_subwords, is_mixed)
        else:
            # A frozen encoder's vectors were kept in half precision. They take the head's type.
            vectors = torch.from_numpy(batch.vectors).to(self.head.log_gain)
        return self.head(vectors, batch)


def averaging_matrix(lengths: np.ndarray) -> sp.csr_array:
    """Return the matrix that averages consecutive runs of these lengths."""
    shares = np.repeat(1 / np.maximum(lengths, 1), lengths)
    columns = np.arange(len(shares))
    return sp.csr_array((shares, columns, offsets_of(lengths)), (len(lengths), len(shares)))


class RelationalLayer(nn.Module):
    """``x_i W + Σ_r mean_{j ∈ N_r(i)} x_j W_r + b`` (Schlichtkrull et al., 2018).

    Each ``W_r`` is a mixture of a few shared bases. The messages are mixed before they are
    multiplied, so no ``W_r`` is formed, and a relation costs nothing where it has no edge.
    """

    def __init__(self, width: int, n_relations: int, n_bases: int) -> None:
        super().__init__()
        self.root = nn.Linear(width, width)
        self.mixtures = nn.Parameter(torch.empty(n_relations, n_bases))
        self.bases = nn.Parameter(torch.empty(n_bases * width, width))

    def start(self) -> None:
        """Zero the messages, whose sum over many relations would outweigh a word's own vector."""
        self.mixtures.zero_()

    def forward(self, x: Tensor, typed: TypedHop) -> Tensor:
        """Turn the senders' vectors into the receivers'."""
        own = x.index_select(0, tensor(typed.hop.own, x.device))
        # There is a row for each receiver and each relation in which it has neighbours.
        neighbour_means = SparseMatrix(typed.hop.matrix) @ x
        mixtures = self.mixtures.index_select(0, tensor(typed.relations, x.device))
        # Each basis gets its share of the mean. The shares lie side by side, as the bases are
        # stacked, so one product applies every basis and adds up the results.
        messages = (mixtures[:, :, None] * neighbour_means[:, None, :]).flatten(1)
        propagated = x.new_zeros(len(own), len(self.bases))
        propagated = propagated.index_add(0, tensor(typed.receivers, x.device), messages)
        return self.root(own) + propagated @ self.bases


class HeadShares(NamedTuple):
    words: np.ndarray  # (2, n_tokens)
    bias: np.ndarray  # (2, n_texts) with the share of the subwords that are in no word


@default_modes()
@torch.inference_mode()
def split_head(network: RGCNBertNetwork, texts: TextsInGraph, classes: np.ndarray) -> HeadShares:
    """Return each word's contribution to the head's logits of ``classes``, of shape (2, n_texts).

    With the attention weights and the layer norm's scale held fixed, the head is a sum over words
    and subwords, so the contributions add up exactly. The linear score is not included.
    """
    offsets = texts.texts.tokens.offsets
    shares = HeadShares(np.zeros((2, offsets[-1])), np.zeros(classes.shape))
    for rows in scoring_batches(network.width, texts.lengths):
        tokens = ranges(offsets[rows], texts.n_tokens[rows])
        of_batch = _split_batch(network, texts.read(rows), classes[:, rows])
        shares.words[:, tokens] = of_batch.words
        shares.bias[:, rows] = of_batch.bias
    return shares


def _split_batch(network: RGCNBertNetwork, batch: NetworkInput, classes: np.ndarray) -> HeadShares:
    head = network.head
    vectors = network.encoder(batch.subword_ids, batch.n_subwords, batch.mixed_precision)
    weights = head.classify.weight.numpy()[classes]  # (2, n_texts, n_inputs)
    of_subwords, of_words = np.split(weights, [network.width], axis=2)
    words = head.attended_words(vectors, batch).numpy()
    word_shares = np.einsum("cwi,wi->cw", of_words.repeat(batch.n_tokens, axis=1), words)

    # The layer norm centres the subwords' mean, which is the same as centring each subword.
    centred = (vectors - vectors.mean(dim=1, keepdim=True)).numpy()
    averaging = averaging_matrix(batch.n_subwords)
    scales = head.constants.text_scale / np.sqrt((averaging @ centred).var(axis=1) + _NORM_EPSILON)
    terms = np.einsum("csi,si->cs", of_subwords.repeat(batch.n_subwords, axis=1), centred)
    terms = terms * (scales @ averaging)

    # A subword that overlaps several words is divided among them.
    overlaps = batch.alignment.sign()
    n_words = overlaps.sum(axis=0)
    word_shares = word_shares + (terms / np.maximum(n_words, 1)) @ overlaps.T
    unclaimed = (terms * (n_words == 0)) @ averaging.sign().T
    return HeadShares(word_shares, head.classify.bias.numpy()[classes] + unclaimed)
