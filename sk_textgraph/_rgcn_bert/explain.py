"""Splitting the head's logits among a text's words.

Given its attention and the scale of its layer norm, the head is a sum over words and subwords. So
the shares add up exactly, though each word's vector has read its context.
"""

from typing import NamedTuple

import numpy as np
import torch

from sk_textgraph._base.batches import scoring_batches
from sk_textgraph._nn.devices import default_modes
from sk_textgraph._rgcn_bert.features import NetworkInput, TextsInGraph
from sk_textgraph._rgcn_bert.module import RGCNBertNetwork, averaging_matrix
from sk_textgraph._utils.ragged import ranges

_NORM_EPSILON = 1e-5  # torch's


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
