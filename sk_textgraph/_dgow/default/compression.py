"""What the default network reads besides the linear model, in few bytes."""

import math

import numpy as np

from sk_textgraph._linear.compression import DEAD_ZONE, Streams
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._saved.packing import pack_signed, unpack_signed
from sk_textgraph._utils.lookup import locate_entries, pick
from sk_textgraph._utils.ragged import ranges

_MOST_NODES = 100_000  # in the regression
_WORTH_OF_A_FEATURE = 0.003  # how far a change of one on a step moves a score, in SVM margins


def pack_neighbours(
    svm: LinearSVM, propagated: np.ndarray, words: np.ndarray, tolerance: float
) -> Streams:
    """Keep the propagated features of these words' nodes, since the edges will be gone.

    A regression on each node's own evidence comes near. What it misses is rounded as a weight is.
    """
    counts = svm.nodes.counts
    nodes = ranges(counts.indptr[words], np.diff(counts.indptr)[words])
    terms = _own_terms(svm, nodes)
    sample = slice(None, None, -(-len(nodes) // _MOST_NODES) or 1)
    weighted = terms[sample].T * counts.data[nodes[sample]]  # as often as texts visit a node
    gram = weighted @ terms[sample] + np.eye(len(weighted))  # the ridge steadies a tiny graph
    coefficients = np.linalg.solve(gram, weighted @ propagated[nodes[sample]])
    step = tolerance * math.sqrt(svm.n_texts) / _WORTH_OF_A_FEATURE
    misses = (propagated[nodes] - terms @ coefficients) * np.sqrt(counts.data[nodes, None]) / step
    codes = np.rint(misses) * (np.abs(misses) > DEAD_ZONE)
    return {"coefficients": coefficients, "step": step, "misses": pack_signed(codes.T)}


def unpack_neighbours(svm: LinearSVM, streams: Streams) -> np.ndarray:
    counts = svm.nodes.counts
    estimates = _own_terms(svm, np.arange(counts.nnz)) @ streams["coefficients"]
    codes = unpack_signed(streams["misses"]).reshape(estimates.T.shape)
    return (estimates + (codes * streams["step"] / np.sqrt(counts.data)).T).astype(np.float32)


def kept_vectors(vectors: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the learned vectors of words with these ranks, and their ranks among those vectors."""
    last = len(vectors) - 1  # which all the other words share
    used, new_ranks = np.unique(np.append(np.minimum(ranks, last), last), return_inverse=True)
    return vectors[used].astype(np.float16), new_ranks[:-1]


def _own_terms(svm: LinearSVM, nodes: np.ndarray) -> np.ndarray:
    counts = svm.nodes.counts
    weights = svm.nodes.weights
    words = np.searchsorted(counts.indptr, nodes, side="right") - 1
    classes = counts.indices[nodes]
    own = counts.data[nodes].astype(np.float64)
    evidence = [
        pick(weights.data, locate_entries(weights, words, classes)),
        svm.log_odds(own, pick(svm.nodes.totals, words), classes),
        np.log1p(own),
        np.ones(len(nodes)),
    ]
    # The more texts hold a word, the more neighbours it has, and the less its own evidence counts.
    return np.column_stack([each * own**power for each in evidence for power in (-0.5, 0, 0.5)])
