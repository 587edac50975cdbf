"""The default model's logits by sparse matrices, NumPy and torch, which the kernels are held to."""

import numpy as np
import torch
from scipy.special import log_expit

from sk_textgraph._dgow.default.inputs import EvidenceInput
from sk_textgraph._dgow.default.module import default_network
from sk_textgraph._dgow.default.steps import PROPAGATED, StepRows
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._nn.tensors import restore_module
from sk_textgraph._utils.lookup import pick


def linear_logits(model, tokens):
    scores = model.svm.score(model.linear.extractor.transform(tokens))
    logits = model.linear.calibration.logits(scores.scores)
    return np.where(scores.blank[:, None], model.linear.log_prior, logits)


def step_features(model, tokens):
    """Return one text's candidates, its words, and each feature as (n_walks, n_steps)."""
    svm = model.svm
    features = model.linear.extractor.transform(tokens)
    linear = svm.score(features)
    logits = model.linear.calibration.logits(linear.scores)[0]
    classes = np.argsort(-logits, kind="stable")[: model.n_walks]
    ids = features.tokens.ids
    words = features.word_ids[ids]
    length = len(ids)

    def by_class(matrix, rows):
        return pick(matrix.toarray(), rows)[:, classes].T

    def over_edges(read):
        gaps = enumerate(features.step_edges.T, start=1)
        return sum((read(edges) / gap for gap, edges in gaps), np.zeros(length))

    def relative(values):
        return (values - values.mean(axis=0)) * share

    def lift(count, total):
        sizes = svm.class_sizes[classes, None]
        return np.log((count * svm.n_texts / (total + 0.5) + 10) / (sizes + 10)) * (total > 0) / 2

    everywhere = np.zeros((len(classes), length))
    scales = linear.scales[0] * 4 * np.sqrt(length)
    node_weight = by_class(svm.nodes.weights, words) * scales[NODES]
    edge_weight = everywhere + over_edges(lambda e: by_class(svm.edges.weights, e)) * scales[EDGES]
    subword_weight = by_class(linear.spelled, ids) * scales[SUBWORDS]
    node_count, node_total = by_class(svm.nodes.counts, words), pick(svm.nodes.totals, words)
    edge_count = everywhere + over_edges(lambda edges: by_class(svm.edges.counts, edges))
    edge_total = over_edges(lambda edges: pick(svm.edges.totals, edges))
    log_odds = svm.log_odds(node_count, node_total, classes[:, None]) * (node_total > 0) / 2
    damped = features.words.toarray()[0, ids]
    share = damped * np.exp(1 - damped)
    weight = node_weight + edge_weight + subword_weight
    rivals = 0  # a model of one tag has none
    if len(classes) > 1:
        rivals = [np.delete(weight, walk, axis=0).max(axis=0) for walk in range(len(classes))]
    scores = linear.scores[0, classes, None]
    position = np.arange(length)
    named = {
        "relative_node_weight": relative(node_weight),
        "relative_edge_weight": relative(edge_weight),
        "relative_subword_weight": relative(subword_weight),
        "relative_log_odds": relative(log_odds),
        "relative_node_lift": relative(lift(node_count, node_total)),
        "relative_edge_lift": relative(lift(edge_count, edge_total)),
        "weight_lead": (weight - rivals) * share,
        "one": 1,
        "node_weight": node_weight,
        "edge_weight": edge_weight,
        "subword_weight": subword_weight,
        "count_share": share,
        "node_count": np.log1p(node_count) / 3,
        "node_total": np.log1p(node_total) / 4,
        "edge_count": np.log1p(edge_count) / 2,
        "edge_total": np.log1p(edge_total) / 3,
        "score": scores,
        "relative_score": scores - scores.mean(),
        "margin": scores[0] - scores[:2][-1],
        "class_prior": np.log((svm.class_sizes[classes, None] + 1) / svm.n_texts) / 3,
        "within_4_of_start": np.exp(-position / 4),
        "within_12_of_start": np.exp(-position / 12),
        "within_50_of_start": np.exp(-position / 50),
        "within_20_of_end": np.exp((position - length) / 20),
        "position": position / length,
        "length": np.log1p(length) / 4,
    }
    if model.network.architecture.reads_neighbours:
        nodes = model.linear.graphs.find(words, np.repeat(classes[:, None], length, axis=1))
        propagated = pick(model.network.evidence.propagated, nodes)
        named |= dict(zip(PROPAGATED, np.moveaxis(propagated, 2, 0), strict=True))
    return classes, words, {name: everywhere + values for name, values in named.items()}


def default_logits(model, tokens):
    """Run the torch module on ``step_features``, a text at a time."""
    network = model.network
    architecture = network.architecture
    module = restore_module(lambda: default_network(architecture), network.weights)
    names = [*architecture.gated_features, "one", *architecture.context_features]
    logits = linear_logits(model, tokens)
    is_blank = model.svm.score(model.linear.extractor.transform(tokens)).blank
    for row in np.flatnonzero(~is_blank):
        classes, words, named = step_features(model, tokens.take(np.array([row])))
        # Each walk is followed by two blank rows.
        steps = np.pad(np.stack([named[name] for name in names], axis=2), [(0, 0), (0, 2), (0, 0)])
        ranks = np.pad(np.where(words >= 0, network.ranks[words], -1), (0, 2))
        rows = StepRows(steps.reshape(-1, len(names)), ranks, None)
        no_gnn = None, np.empty(0), np.empty(0), np.empty(0)
        inputs = EvidenceInput(classes[None], np.array([len(words)]), *no_gnn, rows, logits[[row]])
        with torch.no_grad():
            logits[row] = module(inputs).numpy()[0]
        if network.loss == "negative_sampling":
            logits[row] = log_expit(logits[row])
    return logits
