"""The linear scores of every prediction, from kernels that build no sparse matrix on the way.

A fit has those matrices already, and scores with ``LinearSVM.score``. Tests hold the two equal.
A model with shortlists scores in that way always, since its words have no table of weights.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sk_textgraph._data.shortlists import EVERY_CLASS, Listing, Shortlists
from sk_textgraph._data.target import Calibration
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.label_nodes import LabelNodes
from sk_textgraph._linear.svm import LinearScores, LinearSVM
from sk_textgraph._linear.word_weights import (
    BY_NODE,
    BY_SUBWORDS,
    COUNTS,
    IN_NAME,
    MOST_WORD_WEIGHTS,
    WordWeigher,
    damp,
    prefetch_word,
)
from sk_textgraph._text.scanner import scan
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.compiled import Kernel, compiled_when_busy, inlined
from sk_textgraph._utils.intrinsics import prefetch
from sk_textgraph._utils.lookup import (
    KernelMatrix,
    add_row,
    entries,
    find,
    one_type,
    pick,
    prefetch_row,
    product_entries,
)
from sk_textgraph._utils.ragged import chunks

_SEARCHES_AT_ONCE = 64
_TOKENS_A_CALL = 20  # what a call costs the interpreter, however short its text
_TOKENS_WITH_SHORTLISTS = 2**18  # in one run
_NO_SHORTLISTS = np.empty((0, 0), np.int32)
_NO_VOTES = np.empty((0, 0), np.float32)


class Scored(NamedTuple):
    """Some texts' logits, with the working that a network and an explanation reuse.

    With shortlists, the columns of the scores, the logits and ``best`` are the ``listing``'s. Each
    text then has words of its own, whose weights are those in its best classes.
    """

    ids: np.ndarray  # (n_tokens,)
    offsets: np.ndarray  # (n_texts + 1,)
    word_ids: np.ndarray  # (n_words,) in the vocabulary, or -1
    word_weights: np.ndarray  # (n_words, 2 or 3, n_classes + 1); see WordWeigher.weigh
    step_edges: np.ndarray  # (n_tokens, window - 1) the edges from 1, 2, ... tokens back, or -1
    counts: np.ndarray  # (n_tokens,) the damped and weighted count of its word in its text
    scales: np.ndarray  # (n_texts, 3) what multiplies each kind's counts
    scores: np.ndarray  # (n_texts, n_classes) in SVM margins
    logits: np.ndarray  # (n_texts, n_classes)
    best: np.ndarray  # (n_texts, n_best) classes, best first
    blank: np.ndarray  # (n_texts,) whether nothing in a text is known
    shortlists: np.ndarray = _NO_SHORTLISTS  # (n_texts, size)
    votes: np.ndarray = _NO_VOTES  # that put each class there
    n_classes: int = 0  # that they were picked from

    @property
    def listing(self) -> Listing:
        return Shortlists(self.shortlists, self.n_classes) if self.n_classes else EVERY_CLASS

    @property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]


class _Weights(NamedTuple):
    edges: KernelMatrix
    edge_idf: np.ndarray
    gains: np.ndarray
    intercepts: np.ndarray
    logit_scales: np.ndarray
    logit_bias: np.ndarray


class LinearScorer:
    """A linear model's arrays, in the types that the kernels take."""

    def __init__(
        self, extractor: FeatureExtractor, svm: LinearSVM, calibration: Calibration, n_best: int = 0
    ) -> None:
        """For a network, ``n_best`` is how many of each text's best classes it walks."""
        self.layout = extractor.layout
        self.n_classes = len(svm.intercepts)
        self.n_best = n_best
        self.n_gaps = extractor.n_gaps
        self.weigher = WordWeigher(extractor, svm, with_counts=n_best > 0)
        self.edge_starts = one_type(extractor.edges.indptr)
        self.edge_targets = one_type(extractor.edges.indices)
        self.weights = _Weights(
            edges=KernelMatrix.of(svm.edges.weights),
            edge_idf=one_type(svm.edges.idf, np.float64),
            gains=one_type(svm.gains, np.float64),
            intercepts=one_type(svm.intercepts, np.float64),
            logit_scales=one_type(calibration.scales, np.float64),
            logit_bias=one_type(calibration.bias, np.float64),
        )
        self._is_warm = False

    def score(self, tokens: Tokens) -> Scored:
        if not self._is_warm:
            self._warm_up_if_busy(tokens)
        tokens = tokens.without_unused_words()
        n_texts = len(tokens)
        n_tokens = len(tokens.ids)
        ids = one_type(tokens.ids)
        word_ids, word_weights = self.weigher.weigh(tokens.words)
        offsets = one_type(tokens.offsets, np.int64)
        cells, token_weights = self.layout.weigh(tokens)
        step_edges = np.empty((n_tokens, self.n_gaps), np.int32)
        _find_edges(
            self.edge_starts,
            self.edge_targets,
            ids,
            offsets if cells is tokens else one_type(cells.offsets, np.int64),
            word_ids,
            np.empty((4, _SEARCHES_AT_ONCE), np.int32),
            step_edges,
        )
        scored = Scored(
            ids=ids,
            offsets=offsets,
            word_ids=word_ids,
            word_weights=word_weights,
            step_edges=step_edges,
            counts=np.empty(n_tokens, np.float32),
            scales=np.zeros((n_texts, 3)),
            scores=np.empty((n_texts, self.n_classes)),
            logits=np.empty((n_texts, self.n_classes)),
            best=np.empty((n_texts, self.n_best), np.int32),
            blank=np.empty(n_texts, bool),
        )
        longest = n_tokens if n_texts < 2 else int(tokens.lengths.max())
        n_slots = 1 << int(4 * min(longest * self.n_gaps, len(self.edge_targets))).bit_length()
        _score(
            self.weights,
            token_weights,
            scored,
            np.zeros(len(word_ids), np.int32),
            np.zeros((3, n_slots), np.int32),
            np.zeros(n_slots),
            np.zeros((3, self.n_classes), np.float32),
        )
        return scored

    def _warm_up_if_busy(self, tokens: Tokens) -> None:
        # The interpreter is slower than usual with a wide window, many classes or many walks.
        slowness = max(1, self.n_gaps, self.n_classes // 100, self.n_best // 4)
        Kernel.count_tokens(slowness * (len(tokens.ids) + len(tokens) + _TOKENS_A_CALL))
        if not Kernel.is_interpreting():
            # Whatever later calls need is made ready now, so that a service pauses only once.
            self.weigher.weigh_vocabulary()
            scan([""], lowercase=True)
            self._is_warm = True


def scored_from(
    features: Features,
    svm: LinearSVM,
    calibration: Calibration,
    n_best: int,
    label_nodes: LabelNodes | None = None,
    linear: LinearScores | None = None,
) -> Scored:
    """Return what ``LinearScorer.score`` would, from the sparse matrices that a fit has.

    ``linear`` spares scoring the features again.
    """
    tokens = features.tokens
    linear = linear or svm.score(features)
    listing = linear.listing
    logits = calibration.logits(linear.scores, listing)
    listed = logits[:, : linear.scores.shape[1]]
    best = np.argsort(-listed, axis=1, kind="stable")[:, :n_best].astype(np.int32)
    of_shortlists: dict[str, Any] = {}
    if isinstance(listing, Shortlists):
        ids = find(features.words, tokens.rows, tokens.ids)
        word_ids = features.word_ids[features.words.indices]
        word_weights = _weigh_by_text(features, svm, listing.classes_at(best), label_nodes)
        of_shortlists = {
            "shortlists": listing.classes,
            "votes": linear.votes,
            "n_classes": listing.n_classes,
        }
    else:
        ids, word_ids = tokens.ids, features.word_ids
        word_weights = _weigh_in_every_class(features, svm, linear, n_best)
    return Scored(
        ids=one_type(ids),
        offsets=one_type(tokens.offsets, np.int64),
        word_ids=word_ids,
        word_weights=word_weights,
        step_edges=features.step_edges,
        counts=entries(features.words, tokens.rows, tokens.ids),
        scales=np.ascontiguousarray(linear.scales, np.float64),
        scores=linear.scores.astype(np.float64),
        logits=logits.astype(np.float64),
        best=best,
        blank=linear.blank,
        **of_shortlists,
    )


def _weigh_in_every_class(
    features: Features, svm: LinearSVM, linear: LinearScores, n_best: int
) -> np.ndarray:
    """Only a network reads the words' weights, and it does not read their lengths."""
    n_words = len(features.word_ids) if n_best else 0
    weights = np.zeros((n_words, COUNTS + 1, len(svm.intercepts) + 1), np.float32)
    if n_best and linear.spelled is not None:
        known = np.flatnonzero(features.word_ids >= 0)
        nodes = features.word_ids[known]
        weights[known, BY_NODE, :-1] = svm.nodes.weights[nodes].toarray()
        weights[:, BY_SUBWORDS, :-1] = linear.spelled.toarray()
        weights[known, COUNTS, :-1] = svm.nodes.counts[nodes].toarray()
        weights[known, COUNTS, -1] = svm.nodes.totals[nodes]
    return weights


def _weigh_by_text(
    features: Features, svm: LinearSVM, best: np.ndarray, label_nodes: LabelNodes | None
) -> np.ndarray:
    """Return the weights of each entry of ``features.words``, in its text's ``best`` classes."""
    words = features.words.indices
    nodes = features.word_ids[words]
    classes = np.repeat(best, np.diff(features.words.indptr), axis=0)
    by_walk = np.ascontiguousarray(classes.T)
    weights = np.zeros((len(words), IN_NAME + 1, best.shape[1] + 1), np.float32)
    weights[:, BY_SUBWORDS, -1] = (features.spelling @ svm.subword_idf)[words]
    if best.shape[1]:
        spelling = features.spelling[words]
        weights[:, BY_NODE, :-1] = entries(svm.nodes.weights, nodes, by_walk).T
        weights[:, BY_SUBWORDS, :-1] = product_entries(spelling, svm.subword_weights, classes)
        weights[:, COUNTS, :-1] = entries(svm.nodes.counts, nodes, by_walk).T
        weights[:, COUNTS, -1] = pick(svm.nodes.totals, nodes)
    if label_nodes is not None:
        stems = label_nodes.find(features.tokens.words)[words]
        weights[:, IN_NAME, :-1] = entries(label_nodes.weights, stems, by_walk).T
    return weights


def runs_that_fit(tokens: Tokens, svm: LinearSVM) -> list[np.ndarray]:
    """Split texts into runs of rows whose words are few enough for a dense table of weights."""
    if svm.index is not None:
        return list(chunks(tokens.lengths + 1, _TOKENS_WITH_SHORTLISTS))
    n_classes = len(svm.intercepts)
    if min(len(tokens.words), len(tokens.ids)) * n_classes <= MOST_WORD_WEIGHTS:
        return [np.arange(len(tokens))]

    def halve(rows: np.ndarray) -> list[np.ndarray]:
        n_words = np.count_nonzero(tokens.take(rows).counts)
        if len(rows) == 1 or n_words * n_classes <= MOST_WORD_WEIGHTS:
            return [rows]
        return [run for half in np.array_split(rows, 2) for run in halve(half)]

    return halve(np.arange(len(tokens)))


@compiled_when_busy
def _find_edges(
    edge_starts: np.ndarray,
    edge_targets: np.ndarray,
    ids: np.ndarray,
    offsets: np.ndarray,
    word_ids: np.ndarray,
    room: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find the edges into each token, by many binary searches in step, whose cache misses overlap.

    No edge crosses one of ``offsets``, which are the starts of texts or of a table's cells.
    """
    places, sizes, targets, unfinished = room[0], room[1], room[2], room[3]
    text_start = len(edge_starts) - 2  # which acts as a word before a text's first
    for back in range(out.shape[1]):
        text = 0
        for first in range(0, len(ids), len(places)):
            n_searches = len(places) if first + len(places) < len(ids) else len(ids) - first
            n_left = 0
            for i in range(n_searches):
                token = first + i
                while offsets[text + 1] <= token:
                    text += 1
                source = text_start if back == 0 else -1
                if token - back > offsets[text]:
                    source = word_ids[ids[token - back - 1]]
                sizes[i] = edge_starts[source + 1] - edge_starts[source] if source >= 0 else 0
                places[i] = edge_starts[source] if sizes[i] else 0
                targets[i] = word_ids[ids[token]] if sizes[i] else -1
                unfinished[n_left] = i
                n_left += 1 if targets[i] >= 0 else 0
            while n_left:
                n_before, n_left = n_left, 0
                for j in range(n_before):
                    search = np.uint32(unfinished[j])
                    half = sizes[search] >> 1
                    sizes[search] -= half
                    middle = edge_targets[np.uint32(places[search] + half)]
                    places[search] += half * (middle <= targets[search])
                    unfinished[np.uint32(n_left)] = search
                    n_left += 1 if sizes[search] > 1 else 0
            for i in range(n_searches):
                out[first + i, back] = places[i] if edge_targets[places[i]] == targets[i] else -1


@compiled_when_busy
def _score(
    weights: _Weights,
    token_weights: np.ndarray,
    out: Scored,
    word_counts: np.ndarray,
    slots: np.ndarray,
    edge_counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill the rest of ``out``. The last four arrays are room to work in, and are kept at zero."""
    edges, edge_idf, gains, intercepts, logit_scales, logit_bias = weights
    ids, offsets, _, word_weights, step_edges, counts, scales, scores, logits, best, blank = out[
        :11
    ]
    n_classes = len(intercepts)
    for text in range(len(scores)):
        start = offsets[text]
        stop = offsets[text + 1]
        # The edges are counted in a hash table. The rows of slots hold one more than a slot's
        # edge, a list of the slots in use, and a token that a slot's edge leads to.
        last_slot = slots.shape[1] - 1
        while last_slot > 8 * (stop - start) * step_edges.shape[1]:
            last_slot >>= 1
        n_edges = 0
        for token in range(start, stop):
            word_counts[ids[token]] += 1
            for back in range(step_edges.shape[1]):
                edge = step_edges[token, back]
                if edge < 0:
                    continue
                prefetch(edge_idf, edge)
                prefetch(edges.indptr, edge)
                slot = (np.int64(edge) * 2654435761 >> 16) & last_slot
                while slots[0, slot] != 0 and slots[0, slot] != edge + 1:
                    slot = (slot + 1) & last_slot
                slots[1, n_edges] = slot
                n_edges += 1 if slots[0, slot] == 0 else 0
                slots[0, slot] = edge + 1
                edge_counts[slot] += 1 / (back + 1)
                # An edge's repeats are all in one cell, so they have one weight.
                slots[2, slot] = token
        for token in range(start, stop):
            counts[token] = damp(np.float64(word_counts[ids[token]])) * token_weights[token]
            prefetch_word(word_weights, ids[token])
        for i in range(n_edges):
            prefetch_row(edges, slots[0, slots[1, i]] - 1)

        # Until the lengths are known, the scales hold their squares.
        for token in range(start, stop):
            word = np.uint32(ids[token])
            if word_counts[word] == 0:
                continue
            count = np.float64(counts[token])
            word_counts[word] = 0
            by_node = word_weights[word, BY_NODE]
            by_subwords = word_weights[word, BY_SUBWORDS]
            scales[text, NODES] += count * count * np.float64(by_node[n_classes])
            scales[text, SUBWORDS] += count * count * np.float64(by_subwords[n_classes])
            for c in range(n_classes):
                sums[NODES, c] += np.float32(count) * by_node[c]
            for c in range(n_classes):
                sums[SUBWORDS, c] += np.float32(count) * by_subwords[c]
        for i in range(n_edges):
            slot = slots[1, i]
            edge = slots[0, slot] - 1
            count = damp(edge_counts[slot]) * token_weights[slots[2, slot]]
            slots[0, slot] = 0
            edge_counts[slot] = 0
            scales[text, EDGES] += (count * edge_idf[edge]) * (count * edge_idf[edge])
            add_row(sums[EDGES], count, edges, edge)

        blank[text] = True
        for kind in range(3):
            if scales[text, kind] > 0:
                scales[text, kind] = gains[kind] / math.sqrt(scales[text, kind])
                blank[text] = False
        for c in range(n_classes):
            score = intercepts[c]
            for kind in range(3):
                score += scales[text, kind] * sums[kind, c]
                sums[kind, c] = 0
            scores[text, c] = score
            logits[text, c] = logit_scales[c] * score + logit_bias[c]
        _rank(logits, text, best)


@inlined
def _rank(logits: np.ndarray, text: int, best: np.ndarray) -> None:
    """Insert each class among the best so far. Of two that tie, the first stays ahead."""
    n_best = best.shape[1]
    least = -np.inf  # of the best, once there are enough
    for c in range(logits.shape[1] if n_best else 0):
        if c >= n_best and logits[text, c] <= least:
            continue
        place = c if c < n_best else n_best
        while place > 0 and logits[text, best[text, place - 1]] < logits[text, c]:
            if place < n_best:
                best[text, place] = best[text, place - 1]
            place -= 1
        if place < n_best:
            best[text, place] = c
        if c + 1 >= n_best:
            least = logits[text, best[text, n_best - 1]]
