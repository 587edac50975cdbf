"""Training a Label GCN, and scoring new texts with one. Only training imports torch."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from sk_textgraph._base.plain import filled, from_plain, to_plain
from sk_textgraph._base.task import Learned, Task
from sk_textgraph._graph.nearest import connected
from sk_textgraph._label_gcn.features import GraphSettings, LabelGraph, TextEdges
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary
from sk_textgraph._utils.runtime import check_memory

_BYTES_PER_UNIT = 24  # what training holds for one unit of one node


def train_model(task: Task, unlabeled: list[Tokens], params: dict[str, Any]) -> Learned:
    """Build the graph, train the network on it, and classify the unlabelled texts."""
    from sk_textgraph._label_gcn.module import LabelGCN, training_epochs
    from sk_textgraph._nn.batches import SoftmaxLoss
    from sk_textgraph._nn.tensors import initialized
    from sk_textgraph._nn.trainer import Training, train

    y = task.train.y
    valid = task.valid
    settings = filled(GraphSettings, params, task.settings)
    training = replace(Training.from_params(params, len(y)), stops_on_loss=True)

    # TextGCN's validation texts are nodes. Otherwise they are attached as new texts will be.
    valid_nodes = [valid.tokens] if valid and settings.propagation == "symmetric" else []
    n_valid_nodes = sum(map(len, valid_nodes))
    tokens = Tokens.join([task.train.tokens, *valid_nodes, *unlabeled])
    vocabulary = task.vocabulary
    if valid_nodes or unlabeled:
        vocabulary = _connected_vocabulary(task, tokens)

    hidden_widths = [params["hidden_size"]] * (params["n_layers"] - 1)
    widths = [*hidden_widths, task.n_classes]
    check_memory(
        _BYTES_PER_UNIT * (len(vocabulary) + len(tokens)) * sum(widths),
        f"A Label GCN on {len(vocabulary)} words, {len(tokens)} texts and {task.n_classes} classes",
        "Lower hidden_size or max_features, or raise min_df.",
        training.gpu_bytes,
    )
    tokens = vocabulary.encode(tokens)
    graph = LabelGraph.build(tokens, y, task.n_classes, settings, task.n_jobs)
    network = initialized(lambda: LabelGCN(graph, widths, params["dropout"], task.rng), task.seed())

    def snapshot() -> tuple[dict[str, Any], np.ndarray]:
        """Return the state to save, and the logits of the text nodes that are not trained on."""
        layers, weights = network.as_arrays()
        state = {
            "words": vocabulary.words,
            "log_prior": task.log_prior,
            "text_edges": to_plain(graph.text_edges),
            "table": weights[0][: graph.n_words],
            "matrices": weights[1:],
            "word_vectors": [layer[: graph.n_words] for layer in layers],
            "label_vectors": [layer[graph.n_words : graph.first_text] for layer in layers],
        }
        return state, layers[-1][graph.first_text + len(y) :]

    def validate() -> tuple[float, float]:
        assert valid is not None
        state, logits = snapshot()
        if valid_nodes:
            return valid.grade(logits[:n_valid_nodes])
        return valid.grade(LabelGCNModel(state).logits(valid.tokens))

    epochs = training_epochs(
        graph,
        y,
        task.train.weights,
        label_loss_weight=params["label_loss_weight"],
        batch_size=params["batch_size"],
        rng=task.rng,
        device=training.device,
    )
    loss = SoftmaxLoss(params["label_smoothing"])
    history = train(network, loss, epochs, validate if valid else None, training)

    state, logits = snapshot()
    unlabeled_logits = logits[n_valid_nodes:].astype(np.float64)
    # A text with no known word has no edge, so its logits say nothing.
    is_empty = tokens.lengths[len(y) + n_valid_nodes :] == 0
    unlabeled_logits[is_empty] = task.log_prior
    attributes = {
        "history_": history,
        "label_distributions_": softmax(unlabeled_logits, axis=1),
        "transduction_": task.classes[unlabeled_logits.argmax(axis=1)],
    }
    return Learned(state, attributes)


def _connected_vocabulary(task: Task, tokens: Tokens) -> Vocabulary:
    """Select words from all the texts, but only those with a path to a labelled text.

    The others would keep their random vectors, and give noise in place of the priors.
    """
    vocabulary = Vocabulary.select(tokens, task.settings["min_df"], task.settings["max_features"])
    _, is_connected = connected(vocabulary.encode(tokens), len(task.train.y))
    if not is_connected.any():
        return task.vocabulary
    return Vocabulary([vocabulary.words[i] for i in np.flatnonzero(is_connected)])


class LabelGCNModel:
    """A saved state, ready to score texts. Messages pass from words to a new text, and not back."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.vocabulary = Vocabulary(state["words"])
        self.edges = from_plain(TextEdges, state["text_edges"])
        # What the words send in each layer after the first is the same for every text.
        hidden_layers = zip(state["word_vectors"][:-1], state["matrices"], strict=True)
        self.messages = [vectors @ matrix for vectors, matrix in hidden_layers]

    def embed(self, tokens: Tokens) -> list[np.ndarray]:
        """Return the texts' vectors after each layer."""
        edges, self_loops = self.edges.attach(self.vocabulary.encode(tokens))
        edges = edges.astype(np.float32)
        self_loops = self_loops.astype(np.float32)[:, None]
        layers = []
        # A new text has no learned vector, so its first layer comes from its words alone.
        vectors = edges @ self.state["table"]
        for messages, matrix in zip(self.messages, self.state["matrices"], strict=True):
            hidden = np.maximum(vectors, 0)
            layers.append(hidden)
            vectors = edges @ messages + self_loops * (hidden @ matrix)
        return [*layers, vectors]

    def logits(self, tokens: Tokens) -> np.ndarray:
        """Return the last layer, or the log priors for a text with no known word."""
        logits = self.embed(tokens)[-1].astype(np.float64)
        is_empty = ~logits.any(axis=1)
        logits[is_empty] = self.state["log_prior"]
        return logits
