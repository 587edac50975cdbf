"""Pruning and quantising the class graphs, and making graphs again from what is left.

One number, the tolerance, decides it all. A weight is rounded to a step that is finer the more
texts it acts on, so that each adds about the same squared error to the scores. A feature is dropped
if its weights prevent less error than its bytes would prevent elsewhere.
"""

import io
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import joblib
import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.shortlisting import ClassIndex
from sk_textgraph._linear.svm import Evidence, LinearSVM, counts_of
from sk_textgraph._saved import packing
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils import sparse
from sk_textgraph._utils.lookup import compact, locate, locate_entries

Streams = dict[str, Any]  # bytes, and the few numbers that it takes to read them
NOTHING: Any = None  # stands in a model for what has gone into its streams

DEAD_ZONE = 0.65  # in steps; a smaller weight is not worth its place
_ERROR_PER_BIT = 0.115  # in squared steps: what one more bit saves anywhere, which is ln 2 / 6
_BITS_TO_NAME = (30, 20, 6)  # a node, an edge and a subword, roughly
_BITS_A_COUNT = 6
_BITS_A_WEIGHT = 6
# A word's subwords mostly err in the same direction, so their errors count for more.
_EMPHASES = (1, 1, 2)
_DISCOUNT = 0.7  # texts; new texts hold a feature that much less often than the training texts did
_WORTH_OF_COUNTS = 0.01  # to a network, in SVM margins on each text that holds the feature
_LEVELS_AN_OCTAVE = 2  # of counts
_IDF_STEP = 0.25
# Tolerances, in SVM margins: one that loses nothing, a usual one, and one that keeps nothing.
_FINEST, _USUAL, COARSEST = 1e-6, 2e-4, 1e3
_MOST_TRIALS = 12
_NEAR_ENOUGH = 0.95  # of max_bytes
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples' fractions are evenly spread


class _Weighed(NamedTuple):
    """The weights of one kind of feature, in whole steps."""

    codes: sp.csr_array
    is_worthwhile: np.ndarray
    step: float  # of a feature that one text has
    frequencies: np.ndarray


def pack_graphs(
    extractor: FeatureExtractor, graphs: ClassGraphs, tolerance: float
) -> tuple[FeatureExtractor, ClassGraphs, Streams, np.ndarray]:
    """Return the extractor and the graphs without their arrays, the streams, and the kept words."""
    svm = graphs.svm
    idfs = [_round_idf(idf) for idf in svm.idfs]
    weighed = [_weigh(svm, kind, idfs[kind], tolerance) for kind in (NODES, EDGES, SUBWORDS)]

    n_words = len(extractor.vocabulary)
    edges = np.flatnonzero(weighed[EDGES].is_worthwhile)
    sources, targets = extractor.edge_ends()[edges].T
    is_kept = np.append(weighed[NODES].is_worthwhile, True)  # the last is a text's start
    is_kept[sources] = is_kept[targets] = is_kept[svm.nodes.totals.argmax()] = True
    nodes = np.flatnonzero(is_kept[:n_words])
    vocabulary = extractor.vocabulary.take(nodes)
    new_ids = np.cumsum(is_kept) - 1
    ends = (new_ids[sources], new_ids[targets])
    edge_matrix = sp.csr_array((np.zeros(len(edges)), ends), (len(nodes) + 1, len(nodes)))

    # A hash would take eight bytes, and a mark on one of the kept words' subwords takes a bit.
    spelled = locate(extractor.subword_keys, _subwords_of(extractor, vocabulary.readable))
    is_marked = np.append(weighed[SUBWORDS].is_worthwhile, False)[spelled]
    kept = [nodes, edges, spelled[is_marked]]

    edge_counts = svm.edges.counts[edges]
    rows, classes = edge_counts.nonzero()
    sources = np.where(sources < n_words, sources, -1)
    is_joined = graphs.joins(sources[rows], targets[rows], classes[None])[0]
    streams = {
        "words": packing.pack_words(vocabulary.readable),
        "digests": packing.pack(np.diff(vocabulary.digests, prepend=0)),
        "edge_ends": packing.pack_matrix(edge_matrix),
        "subword_marks": packing.pack(np.packbits(is_marked)),
        "joined": packing.pack(np.packbits(is_joined)),
        "nodes": _pack_counts(svm.nodes, nodes, svm.n_texts),
        "edges": _pack_counts(svm.edges, edges, svm.n_texts),
        "subword_idf": packing.pack(idfs[SUBWORDS][kept[SUBWORDS]] / _IDF_STEP),
        "weights": [packing.pack_matrix(w.codes[at]) for w, at in zip(weighed, kept, strict=True)],
        "steps": [each.step for each in weighed],
    }

    # A text's features are brought to a fixed length, of which the dropped ones were a part.
    # Making up for all of that would shrink the scores, since those had a little weight too.
    squares = [each.frequencies * idf**2 for each, idf in zip(weighed, idfs, strict=True)]
    shares = [s[at].sum() / (s.sum() or 1) for s, at in zip(squares, kept, strict=True)]
    bare_svm = replace(
        svm,
        nodes=NOTHING,
        edges=NOTHING,
        subword_weights=NOTHING,
        subword_idf=NOTHING,
        index=svm.index and replace(svm.index, votes=NOTHING),
        gains=(svm.gains * np.power(shares, 0.25)).astype(np.float32),
    )
    no_words = replace(vocabulary, readable=NOTHING, digests=NOTHING)
    bare = replace(extractor, vocabulary=no_words, edges=NOTHING, subword_keys=NOTHING)
    return bare, replace(graphs, svm=bare_svm, pmi=NOTHING), streams, nodes


def unpack_graphs(
    extractor: FeatureExtractor, graphs: ClassGraphs, streams: Streams
) -> tuple[FeatureExtractor, ClassGraphs]:
    """Give back their arrays to what ``pack_graphs`` returned."""
    svm = graphs.svm
    n_classes = len(svm.intercepts)
    words = packing.unpack_words(streams["words"])
    digests = np.cumsum(packing.unpack(streams["digests"]))
    ends = packing.unpack_matrix(streams["edge_ends"], len(words) + len(digests))
    candidates = _subwords_of(extractor, words)
    extractor = replace(
        extractor,
        vocabulary=replace(extractor.vocabulary, readable=words, digests=digests),
        edges=sparse.with_data(ends, np.ones(ends.nnz, bool)),
        subword_keys=candidates[_unpack_marks(streams["subword_marks"], len(candidates))],
    )

    def weights(kind: int, idf: np.ndarray) -> sp.csr_array:
        codes = packing.unpack_matrix(streams["weights"][kind], n_classes)
        steps = streams["steps"][kind] / np.sqrt(_frequencies(idf, svm.n_texts))
        return compact(sparse.scale_rows(codes, steps))

    def evidence(kind: int, name: str) -> Evidence:
        counts, totals, idf = _unpack_counts(streams[name], n_classes, svm.n_texts)
        return Evidence(counts, totals, weights(kind, idf), idf)

    subword_idf = packing.unpack(streams["subword_idf"]) * _IDF_STEP
    svm = replace(
        svm,
        nodes=evidence(NODES, "nodes"),
        edges=evidence(EDGES, "edges"),
        subword_weights=weights(SUBWORDS, subword_idf),
        subword_idf=subword_idf,
    )
    if svm.index is not None:
        counts = counts_of(svm, extractor.spell(extractor.vocabulary.spellings([])))
        svm = replace(svm, index=ClassIndex.of(counts, svm.idfs, len(svm.index.commonest)))
    return extractor, replace(
        graphs, svm=svm, pmi=_unpack_class_graphs(extractor, svm, streams["joined"])
    )


def _weigh(svm: LinearSVM, kind: int, idf: np.ndarray, tolerance: float) -> _Weighed:
    evidence = [svm.nodes, svm.edges, None][kind]
    weights = svm.weights[kind]
    frequencies = _frequencies(idf, svm.n_texts)
    # What multiplies a weight in a usual text, and so its error too.
    scale = svm.gains[kind] / np.sqrt((frequencies @ idf**2 or 1) / svm.n_texts)
    step = float(tolerance * np.sqrt(svm.n_texts / _EMPHASES[kind]) / max(scale, 1e-9))
    in_steps = weights.data * np.repeat(np.sqrt(frequencies) / step, np.diff(weights.indptr))
    is_large = np.abs(in_steps) > DEAD_ZONE
    savings = (in_steps**2 - _ERROR_PER_BIT * _BITS_A_WEIGHT) * is_large
    bits = _BITS_TO_NAME[kind]
    savings = sparse.with_data(weights, savings).sum(axis=1)
    if evidence is not None:
        bits = bits + _BITS_A_COUNT * np.diff(evidence.counts.indptr)
        visits = np.maximum(evidence.totals - _DISCOUNT, 0) / svm.n_texts
        savings += visits * (_WORTH_OF_COUNTS / tolerance) ** 2
    # Features of one text are all alike, and without a spread would be dropped all at once.
    spread = 0.75 + 0.5 * (np.arange(len(savings)) * _GOLDEN_RATIO % 1)
    is_worthwhile = savings > _ERROR_PER_BIT * bits * spread
    codes = sparse.with_data(weights, np.rint(in_steps) * is_large).copy()
    codes.eliminate_zeros()
    return _Weighed(codes, is_worthwhile, step, frequencies)


def _round_idf(idf: np.ndarray) -> np.ndarray:
    return np.rint(idf / _IDF_STEP) * _IDF_STEP


def _frequencies(idf: np.ndarray, n_texts: int) -> np.ndarray:
    """Return how many of as many new texts would hold each feature."""
    seen = (n_texts + 1) * np.exp(1 - idf) - 1
    return np.maximum(seen - _DISCOUNT, 1 - _DISCOUNT) * (idf > 0) + 1e-9


def _subwords_of(extractor: FeatureExtractor, words: list[str]) -> np.ndarray:
    return np.unique(extractor.subword_rule.hashes(extractor.layout.spellings(words))[1])


def _unpack_marks(packed: packing.Packed, n: int) -> np.ndarray:
    return np.unpackbits(packing.unpack(packed).astype(np.uint8), count=n).astype(bool)


def _pack_counts(evidence: Evidence, kept: np.ndarray, n_texts: int) -> Streams:
    """A total is nearly the sum of its counts, and an IDF follows from a total.

    So only the differences are kept, which are mostly zero.
    """
    counts = evidence.counts[kept]
    levels = _levels(counts.data)
    sums = sparse.with_data(counts, _counts(levels)).sum(axis=1)
    exact_sums = counts.sum(axis=1)
    surplus = _levels(np.maximum(evidence.totals[kept], 1e-3) / np.maximum(exact_sums, 1e-3))
    totals = sums * _counts(surplus)
    usual_idf = _round_idf(smoothed_idf(totals, n_texts))
    return {
        "levels": packing.pack_matrix(sparse.with_data(counts, levels)),
        "surplus": packing.pack_signed(surplus),
        "idf": packing.pack_signed((_round_idf(evidence.idf[kept]) - usual_idf) / _IDF_STEP),
    }


def _unpack_counts(
    streams: Streams, n_classes: int, n_texts: int
) -> tuple[sp.csr_array, np.ndarray, np.ndarray]:
    levels = packing.unpack_matrix(streams["levels"], n_classes)
    counts = sparse.with_data(levels, _counts(levels.data))
    totals = counts.sum(axis=1) * _counts(packing.unpack_signed(streams["surplus"]))
    idf = _round_idf(smoothed_idf(totals, n_texts))
    idf += packing.unpack_signed(streams["idf"]) * _IDF_STEP
    # With tags, rounding could leave a total below one of its counts.
    return compact(counts), np.maximum(totals, counts.max(axis=1).toarray()).astype(np.float32), idf


def _levels(counts: np.ndarray) -> np.ndarray:
    return np.rint(np.log2(counts, dtype=np.float64) * _LEVELS_AN_OCTAVE)


def _counts(levels: np.ndarray) -> np.ndarray:
    return np.exp2(levels.astype(np.float64) / _LEVELS_AN_OCTAVE)


def _unpack_class_graphs(
    extractor: FeatureExtractor, svm: LinearSVM, packed: packing.Packed
) -> sp.csr_array:
    """Return the class graphs of the kept edges, each with a weight of one."""
    edges, classes = svm.edges.counts.nonzero()
    is_joined = _unpack_marks(packed, len(edges))
    ends = extractor.edge_ends()[edges[is_joined]].T
    sources, targets = locate_entries(svm.nodes.counts, ends, classes[is_joined])
    shape = (svm.nodes.counts.nnz,) * 2
    one_way = sp.csr_array((np.ones(len(sources), bool), (sources, targets)), shape)
    return compact(one_way + one_way.T)


def finest_tolerance(max_bytes: float, least: int, size_at: Callable[[float], int]) -> float:
    """Return a tolerance at which the model fits, and nearly fills, ``max_bytes``."""
    aim = (1 + _NEAR_ENOUGH) / 2 * max_bytes
    # Each end of the range is a tolerance, and the log of its size over the aim.
    too_fine: tuple[float, float] | None = None
    fitting = (COARSEST, math.log(least / aim))
    tolerance = _USUAL
    for _ in range(_MOST_TRIALS):
        size = size_at(tolerance)
        trial = (tolerance, math.log(size / aim))
        if size > max_bytes:
            too_fine = trial
        elif size > _NEAR_ENOUGH * max_bytes or tolerance == _FINEST:
            return tolerance
        else:
            fitting = trial
        if too_fine is None:
            tolerance = max(tolerance * (size / aim) ** 2, _FINEST)
        elif fitting[0] == COARSEST:
            tolerance = min(tolerance * 4, COARSEST)
        else:  # between two ends, size goes nearly as a power of the tolerance
            share = min(max(too_fine[1] / (too_fine[1] - fitting[1]), 0.1), 0.9)
            tolerance = too_fine[0] ** (1 - share) * fitting[0] ** share
    return fitting[0]


def saved_size(value: Any) -> int:
    file = io.BytesIO()
    joblib.dump(value, file)  # it writes a little more than pickle does
    return file.tell()
