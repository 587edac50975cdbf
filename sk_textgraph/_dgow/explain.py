"""Accounting for a DGoW model's scores. Importing this module imports torch."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from sk_textgraph._dgow.model import DGoWModel
from sk_textgraph._dgow.network.attribution import attribute
from sk_textgraph._dgow.network.module import EvidenceNodes
from sk_textgraph._explanation.explanation import Explanation
from sk_textgraph._linear.explain import linear_shares
from sk_textgraph._nn.batches import score
from sk_textgraph._text.texts import spans_of
from sk_textgraph._text.tokenized import TokenizedTexts
from sk_textgraph._utils.ragged import offsets_of


def explain(
    model: DGoWModel, labels: list[Any], against: int | None, walks: TokenizedTexts
) -> list[Explanation]:
    """Explain each text's best class against ``against``, or else against the next best."""
    tokens, network = walks.tokens, model.network("cpu")
    texts = model.source.describe(tokens, model.vocabulary)
    logits = score(network, texts)
    scores = model.scores_from(logits, texts)
    classes = np.argsort(-scores, axis=1, kind="stable")[:, :2].T.copy()
    if against is not None:
        classes[1] = np.where(classes[0] == against, classes[1], against)
    logits, scores = (np.take_along_axis(each.T, classes, axis=0) for each in (logits, scores))

    # One-hot nodes skip unknown words, so a walk's steps can be fewer than the text's tokens.
    walked = model.source.walked(tokens, model.vocabulary)
    rows, offsets = tokens.rows[walked], offsets_of(texts.lengths)
    gaps = np.arange(1, model.plan.window)
    exists = (np.arange(len(rows)) - offsets[rows])[:, None] >= gaps
    words, edges, bias = _shares(model, texts, classes, exists)
    if model.state["loss"] == "negative_sampling":
        rise, run = log_expit(logits) - log_expit(bias), logits - bias
        slopes = np.divide(rise, run, out=expit(-bias), where=np.abs(run) > 1e-9)[:, rows]
        words, edges, bias = words * slopes, edges * slopes[..., None], log_expit(bias)
    known = ~texts.blank  # a blank text gets the priors, whatever its steps say
    bias = np.where(known, bias, scores)

    targets, back = np.nonzero(exists)
    sources = targets - gaps[back]
    word_scores = np.zeros(len(tokens.ids))
    word_scores[walked] = (words[0] - words[1]) * known[rows]
    edge_scores = (edges[0] - edges[1])[exists] * known[rows[targets]]
    ids = tokens.lookup(model.vocabulary.index)[tokens.ids[walked]]
    in_graph = model.source.graphs.joins(ids[sources], ids[targets], classes[:, rows[targets]]).T
    pairs = walked[np.stack([sources, targets], axis=1)] - tokens.offsets[rows[targets], None]
    edge_offsets = np.searchsorted(targets, offsets)

    spans = spans_of(walks, walks.texts)

    def one(row: int) -> Explanation:
        own, steps = slice(*tokens.offsets[row : row + 2]), slice(*edge_offsets[row : row + 2])
        lead, constant = (float(each[0, row] - each[1, row]) for each in (scores, bias))
        return Explanation(
            text=walks.texts[row],
            label=labels[classes[0, row]],
            against=labels[classes[1, row]],
            score=lead,
            bias=constant,
            remainder=float(lead - constant - word_scores[own].sum() - edge_scores[steps].sum()),
            words=tokens.spell(row),
            spans=spans[row],
            word_scores=word_scores[own],
            edges=pairs[steps],
            edge_scores=edge_scores[steps],
            in_graph=in_graph[steps],
        )

    return [one(row) for row in range(len(tokens))]


def _shares(
    model: DGoWModel, texts: Any, classes: np.ndarray, exists: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split two classes' logits among the steps' words, their edges by gap, and a constant."""
    network = model.network("cpu")
    words, into, bias = attribute(network, texts, classes)
    # The network sees the edges into a step as one sum, in which the nearer count for more.
    nearness = np.where(exists, 1 / np.arange(1, exists.shape[1] + 1), 0)
    nearness[:, 0] = 1
    edges = into[..., None] * nearness / nearness.sum(axis=1, keepdims=True)
    if isinstance(network.nodes, EvidenceNodes):
        scale, offsets = (
            each.detach().numpy() for each in (network.nodes.scale, network.nodes.bias)
        )
        bias += scale * texts.graphs.linear.intercepts[classes] + offsets[classes]
        for side, chosen in enumerate(classes):
            of_words, of_edges = linear_shares(texts, chosen)
            words[side] += scale * of_words
            edges[side] += scale * of_edges
    # The edge from a text's start has only one word, which takes its share.
    return words + edges[..., 0] * ~exists[:, 0], edges, bias
