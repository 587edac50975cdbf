"""Training a Label GCN, and reading new texts with one. Only training imports torch."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from sk_textgraph._base.classifier import Learned, Task
from sk_textgraph._base.limits import check_memory
from sk_textgraph._base.plain import filled, from_plain, to_plain
from sk_textgraph._label_gcn.features import LabelGraph, TextEdges, Wiring, anchored_words
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary


def train_model(task: Task, unlabeled: list[Tokens], params: dict[str, Any]) -> Learned:
    from sk_textgraph._label_gcn.module import LabelGCN, training_epochs
    from sk_textgraph._nn.losses import SoftmaxLoss
    from sk_textgraph._nn.tensors import initialized
    from sk_textgraph._nn.trainer import Training, train

    training = replace(Training.from_params(params, len(task.train.y)), stops_on_loss=True)
    valid, y = task.valid, task.train.y
    wiring = filled(Wiring, params, task.settings)
    # TextGCN's validation texts are nodes. Otherwise they are read as new texts will be.
    inside = [valid.tokens] if valid and wiring.propagation == "symmetric" else []
    tokens = Tokens.join([task.train.tokens, *inside, *unlabeled])
    vocabulary = _reachable_words(task, tokens) if inside or unlabeled else task.vocabulary
    widths = [*[params["hidden_size"]] * (params["n_layers"] - 1), task.n_classes]
    check_memory(
        24 * (len(vocabulary) + len(tokens)) * sum(widths),
        f"A Label GCN on {len(vocabulary)} words, {len(tokens)} texts and {task.n_classes} classes",
        "Lower hidden_size or max_features, or raise min_df.",
        training.gpu_bytes,
    )
    tokens = vocabulary.encode(tokens)
    graph = LabelGraph.build(tokens, y, task.n_classes, wiring, task.n_jobs)
    network = initialized(lambda: LabelGCN(graph, widths, params["dropout"], task.rng), task.seed())

    def snapshot() -> tuple[dict[str, Any], np.ndarray]:
        layers, (table, *matrices) = network.as_arrays()
        state = {
            "words": vocabulary.words,
            "log_prior": task.log_prior,
            "text_edges": to_plain(graph.text_edges),
            "table": table[: graph.n_words],
            "matrices": matrices,
            "word_vectors": [layer[: graph.n_words] for layer in layers],
            "label_vectors": [layer[graph.n_words : graph.first_text] for layer in layers],
        }
        return state, layers[-1][graph.first_text + len(y) :]

    def validate() -> tuple[float, float]:
        assert valid is not None
        state, logits = snapshot()
        return valid.grade(
            logits[: len(valid.y)] if inside else LabelGCNModel(state).logits(valid.tokens)
        )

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
    n_valid = sum(map(len, inside))
    logits = logits[n_valid:].astype(np.float64)
    logits[tokens.lengths[len(y) + n_valid :] == 0] = task.log_prior
    attributes = {
        "label_distributions_": softmax(logits, axis=1),
        "transduction_": task.classes[logits.argmax(axis=1)],
    }
    return Learned(state, {"history_": history, **attributes})


def _reachable_words(task: Task, tokens: Tokens) -> Vocabulary:
    """No label can reach the other words, so they would be noise where the priors are due."""
    vocabulary = Vocabulary.select(tokens, task.settings["min_df"], task.settings["max_features"])
    anchored = anchored_words(vocabulary.encode(tokens), len(task.train.y))
    return Vocabulary([vocabulary.words[i] for i in anchored]) if len(anchored) else task.vocabulary


class LabelGCNModel:
    """A saved state, ready to read texts. A new text hears the words, and changes none of them."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.vocabulary = Vocabulary(state["words"])
        self.edges = from_plain(TextEdges, state["text_edges"])
        pairs = zip(state["word_vectors"], state["matrices"], strict=False)
        self.messages = [vectors @ matrix for vectors, matrix in pairs]

    def embed(self, tokens: Tokens) -> list[np.ndarray]:
        """Return the texts' vectors after each layer."""
        edges, own = self.edges.attach(self.vocabulary.encode(tokens))
        edges, own = edges.astype(np.float32), own.astype(np.float32)[:, None]
        layers = [edges @ self.state["table"]]
        for messages, matrix in zip(self.messages, self.state["matrices"], strict=True):
            layers[-1] = np.maximum(layers[-1], 0)
            layers.append(edges @ messages + own * (layers[-1] @ matrix))
        return layers

    def logits(self, tokens: Tokens) -> np.ndarray:
        logits = self.embed(tokens)[-1].astype(np.float64)
        logits[~logits.any(axis=1)] = self.state["log_prior"]  # it heard no word
        return logits
