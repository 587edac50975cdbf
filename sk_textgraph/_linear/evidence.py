"""The linear walk score: a weight on every node, edge and piece of every class graph."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.features import Features
from sk_textgraph._linear.solver import solve
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils.lookup import compact, dense_product, pick

# The lengths of a text's nodes, edges and pieces, which make one together.
_GAINS = np.array([1, 0.7, 1], np.float32) / math.hypot(1, 0.7, 1)
_SMOOTHING = 0.3  # added to the counts in a log-odds
_SMALLEST_WEIGHT = 0.005  # smaller ones are most of a model's size, and none of its accuracy
_CLASSES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one kind of feature says. Both matrices are (n_features, n_classes)."""

    counts: sp.csr_array  # training texts that hold the feature
    weights: sp.csr_array
    idf: np.ndarray  # zero for a feature too rare to weigh

    @cached_property
    def totals(self) -> np.ndarray:
        return self.counts.sum(axis=1)


@dataclass(frozen=True, eq=False)
class LinearWalk:
    """A text's score in a class is an intercept plus its features times their weights."""

    nodes: Evidence
    edges: Evidence
    piece_weights: sp.csr_array
    piece_idf: np.ndarray
    intercepts: np.ndarray
    odds_offsets: np.ndarray  # (n_classes,) evens out the classes' sizes in a log-odds

    def log_odds(self, counts: np.ndarray, totals: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return _log_ratio(counts, totals) + self.odds_offsets[classes]

    def scales(self, texts: Features) -> np.ndarray:
        return _scales(texts, self.nodes.idf, self.edges.idf, self.piece_idf)

    def spelled(self, texts: Features) -> sp.csr_array:
        """Return the weight that each word has in each class by its spelling alone."""
        return compact(texts.spelling @ self.piece_weights)

    def score(self, texts: Features, scales: np.ndarray, spelled: sp.csr_array) -> np.ndarray:
        """Return the linear walk score of each text in each class."""
        products = [
            dense_product(texts.words, self.nodes.weights, texts.word_ids),
            dense_product(texts.edges, self.edges.weights),
            dense_product(texts.words, spelled),
        ]
        parts = (scales[:, [i]] * product for i, product in enumerate(products))
        return sum(parts, self.intercepts)


def fit_linear(
    texts: Features, y: np.ndarray, costs: np.ndarray, n_classes: int, seed: int
) -> LinearWalk:
    """Count the features by class, and fit SVMs that trust each as far as its log-odds."""
    members = compact(sp.coo_array((np.ones(len(y)), (y, np.arange(len(y)))), (n_classes, len(y))))
    spellers = _ones(texts.spelling).T.tocsr()
    nodes, edges, words = (
        compact((members @ _ones(matrix)).T) for matrix in (texts.nodes, texts.edges, texts.words)
    )
    # A piece is counted once for each word that has it, which spares expanding the texts.
    counts = [nodes, edges, spellers @ words]
    totals = [matrix.sum(axis=1) for matrix in counts]
    usable = [totals[0] >= 1, totals[1] >= 2, np.diff(spellers.indptr) >= 2]
    idfs = [
        smoothed_idf(np.minimum(total, len(y)), len(y)) * mask
        for total, mask in zip(totals, usable, strict=True)
    ]

    # The solver sees one matrix: the usable nodes, edges and pieces side by side.
    kept = list(map(np.flatnonzero, usable))
    borders = np.cumsum([0, *map(len, kept)]).tolist()
    scales, width = _scales(texts, *idfs), borders[-1]
    direct = _placed(_scaled(texts.nodes[:, kept[0]], scales[:, 0]), 0, width)
    direct += _placed(_scaled(texts.edges[:, kept[1]], scales[:, 1]), borders[1], width)
    spelling = _placed(texts.spelling[:, kept[2]], borders[2], width)
    fitted, intercepts, offsets = _weigh(
        (direct, _scaled(texts.words, scales[:, 2]), spelling),
        sp.vstack([matrix[rows] for matrix, rows in zip(counts, kept, strict=True)], "csr"),
        np.concatenate([idf[rows] for idf, rows in zip(idfs, kept, strict=True)]),
        y,
        costs,
        seed,
    )
    weights = [
        _unselected(fitted[start:stop], mask)
        for (start, stop), mask in zip(pairwise(borders), usable, strict=True)
    ]
    return LinearWalk(
        Evidence(nodes, weights[0], idfs[0]),
        Evidence(edges, weights[1], idfs[1]),
        weights[2],
        idfs[2],
        intercepts,
        offsets,
    )


def _weigh(
    design: tuple[sp.csr_array, sp.csr_array, sp.csr_array],
    counts: sp.csr_array,
    idf: np.ndarray,
    y: np.ndarray,
    costs: np.ndarray,
    seed: int,
) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    """Return the weights, the intercepts and the log-odds' offsets, a few classes at a time."""
    direct, words, spelling = map(_squared, design)
    energy = (direct.sum(axis=0) + words.sum(axis=0) @ spelling) / len(y)
    del direct, words, spelling
    totals, inside = counts.sum(axis=1)[:, None], counts.sum(axis=0, dtype=np.float64)
    padding = _SMOOTHING * max(len(idf), 1)
    offsets = np.log((inside.sum() - inside + padding) / (inside + padding)).astype(np.float32)
    blocks, intercepts = [], []
    for first in range(0, len(inside), _CLASSES_AT_ONCE):
        classes = slice(first, first + _CLASSES_AT_ONCE)
        variances = np.abs(_log_ratio(counts[:, classes].toarray(), totals) + offsets[classes])
        variances *= idf[:, None] ** 2
        # In every class the average text has length one. Not BLAS: its sums depend on its threads.
        variances /= np.maximum(np.einsum("f,fc->c", energy, variances), 1e-6)
        weights, intercept = solve(*design, y - first, costs, variances, seed)
        weights *= np.abs(weights) >= _SMALLEST_WEIGHT * idf[:, None]
        blocks.append(sp.csr_array(weights))
        intercepts.append(intercept)
    return sp.hstack(blocks, "csr"), np.concatenate(intercepts), offsets


def _log_ratio(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return np.log((counts + _SMOOTHING) / (totals - counts + _SMOOTHING))


def _scales(
    texts: Features, node_idf: np.ndarray, edge_idf: np.ndarray, piece_idf: np.ndarray
) -> np.ndarray:
    """Return what brings a text's nodes, edges and pieces to fixed lengths, or zero for none.

    The pieces' length is taken as if no two words shared one.
    """
    spellings = _lengths(texts.spelling, piece_idf)
    columns = [
        _lengths(texts.words, pick(node_idf, texts.word_ids)),
        _lengths(texts.edges, edge_idf),
        _lengths(texts.words, spellings),
    ]
    lengths = np.stack(columns, axis=1)
    return np.divide(_GAINS, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def _lengths(matrix: sp.csr_array, factors: np.ndarray) -> np.ndarray:
    """Return the length of each row once the columns are multiplied by ``factors``."""
    squares = np.append((matrix.data * factors[matrix.indices]) ** 2, np.float32(0))
    return np.sqrt(np.add.reduceat(squares, matrix.indptr[:-1])) * (np.diff(matrix.indptr) > 0)


def _with_data(matrix: sp.csr_array, data: np.ndarray) -> sp.csr_array:
    return sp.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _ones(matrix: sp.csr_array) -> sp.csr_array:
    return _with_data(matrix, np.ones_like(matrix.data))


def _squared(matrix: sp.csr_array) -> sp.csr_array:
    return _with_data(matrix, matrix.data**2)


def _scaled(matrix: sp.csr_array, rows: np.ndarray) -> sp.csr_array:
    return _with_data(matrix, matrix.data * np.repeat(rows, np.diff(matrix.indptr)))


def _placed(matrix: sp.csr_array, start: int, width: int) -> sp.csr_array:
    """Move the columns right, into a wider matrix."""
    parts = (matrix.data, matrix.indices + start, matrix.indptr)
    return sp.csr_array(parts, (matrix.shape[0], width))


def _unselected(matrix: sp.csr_array, mask: np.ndarray) -> sp.csr_array:
    """Undo the selection of the rows in ``mask``, with empty rows for the others."""
    parts = (matrix.data, matrix.indices, matrix.indptr[np.append(0, np.cumsum(mask))])
    return compact(sp.csr_array(parts, (len(mask), matrix.shape[1])))
