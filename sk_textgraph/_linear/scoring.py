"""The linear model's logits in kernels, which build no sparse matrix on the way.

``features.py`` and ``svm.py`` are the definition, and tests hold this file to them. The kernels
name the type of every number that they compute with, so the interpreter gets the very same results.
Waiting for memory would be most of their time, so they ask for it early.
"""

import math
from collections.abc import Callable
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.calibration import Calibration
from sk_textgraph._linear.features import FeatureExtractor
from sk_textgraph._linear.simd import prefetch
from sk_textgraph._linear.subwords import HASH_BASE, HASH_SHIFT
from sk_textgraph._linear.svm import EDGES, NODES, SUBWORDS, LinearSVM
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.compiled import Kernel, compiled_exactly, inlined
from sk_textgraph._utils.lookup import one_type
from sk_textgraph._utils.ragged import offsets_of

Run = Callable[[Kernel], Callable[..., Any]]  # gives a kernel, compiled or interpreted

MOST_WORD_WEIGHTS = 2**24  # words × classes, which are held in a dense array
_SEARCHES_AT_ONCE = 64
_CACHE_LINE = 16  # numbers


class Rows(NamedTuple):
    """A compact matrix, as a kernel takes it."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Rows":
        data = one_type(matrix.data, np.float32)
        return cls(one_type(matrix.indptr), one_type(matrix.indices), data)


class Scored(NamedTuple):
    """Some texts' logits, with the steps towards them that a network reuses."""

    ids: np.ndarray  # (n_tokens,)
    offsets: np.ndarray  # (n_texts + 1,)
    word_ids: np.ndarray  # (n_words,) in the vocabulary, or -1
    word_weights: np.ndarray  # (n_words, 2, n_classes + 1); see LinearScorer.weigh
    step_edges: np.ndarray  # (n_tokens, window - 1) the edges from 1, 2, ... tokens back, or -1
    repeats: np.ndarray  # (n_tokens,) how often each token's word is in its text
    scales: np.ndarray  # (n_texts, 3) what multiplies each kind's counts
    scores: np.ndarray  # (n_texts, n_classes) in SVM margins
    logits: np.ndarray  # (n_texts, n_classes); the priors for a blank text
    best: np.ndarray  # (n_texts, n_best) classes, best first
    blank: np.ndarray  # (n_texts,) whether nothing in a text is known


class _Keys(NamedTuple):
    """Sorted hashes. They are spread evenly, so their leading bits say nearly where each stands."""

    keys: np.ndarray
    firsts: np.ndarray  # the first key with each value of the leading bits
    shift: int  # leaves those bits

    @classmethod
    def of(cls, keys: np.ndarray) -> "_Keys":
        shift = 63 - len(keys).bit_length()
        firsts = offsets_of(np.bincount(keys >> shift, minlength=1 << 63 - shift))
        return cls(one_type(keys, np.int64), firsts.astype(np.int32), shift)


class _Known(NamedTuple):
    """The vocabulary's words. A dictionary would wait for memory several times for each."""

    hashes: _Keys
    word_ids: np.ndarray  # of each hash
    word_weights: np.ndarray  # of each id


class _Words(NamedTuple):
    nodes: Rows
    node_idf: np.ndarray
    subwords: Rows
    subword_idf: np.ndarray
    subword_keys: _Keys
    is_size: np.ndarray  # whether a run of each size is a subword
    longest_word: int
    power: float


class _Weights(NamedTuple):
    edges: Rows
    edge_idf: np.ndarray
    gains: np.ndarray
    intercepts: np.ndarray
    logit_scales: np.ndarray
    logit_bias: np.ndarray
    log_prior: np.ndarray


class LinearScorer:
    """The arrays of a linear model of plain texts, in the types that the kernels take."""

    def __init__(
        self,
        extractor: FeatureExtractor,
        svm: LinearSVM,
        calibration: Calibration,
        log_prior: np.ndarray,
    ) -> None:
        self.index = extractor.vocabulary.index
        self.n_classes = len(log_prior)
        self.n_gaps = extractor.window - 1 if extractor.edges.nnz else 0
        rule = extractor.subword_rule
        self.words = _Words(
            nodes=Rows.of(svm.nodes.weights),
            node_idf=one_type(svm.nodes.idf, np.float64),
            subwords=Rows.of(svm.subword_weights),
            subword_idf=one_type(svm.subword_idf, np.float64),
            subword_keys=_Keys.of(extractor.subword_keys),
            is_size=np.isin(np.arange(max(rule.sizes) + 1), rule.sizes),
            longest_word=int(rule.longest_word),
            power=float(rule.power),
        )
        self.edge_starts = one_type(extractor.edges.indptr)
        self.edge_targets = one_type(extractor.edges.indices)
        self.known: _Known | None = None
        self.weights = _Weights(
            edges=Rows.of(svm.edges.weights),
            edge_idf=one_type(svm.edges.idf, np.float64),
            gains=one_type(svm.gains, np.float64),
            intercepts=one_type(svm.intercepts, np.float64),
            logit_scales=one_type(calibration.scales, np.float64),
            logit_bias=one_type(calibration.bias, np.float64),
            log_prior=one_type(log_prior, np.float64),
        )

    def weigh_vocabulary(self, run: Run) -> None:
        """Weigh the known words once and for all, if there is room. It changes no result."""
        words = list(self.index)
        if len(words) * self.n_classes > MOST_WORD_WEIGHTS:
            return
        word_ids, weights = self.weigh(words, run)
        # Looking the words up among none leaves their hashes.
        nothing = _Known(_Keys.of(np.empty(0, np.int64)), word_ids[:0], weights[:0])
        hashes = np.empty(len(words), np.int64)
        run(_look_up)(nothing, *_spelled(words), hashes, word_ids, weights)
        order = np.argsort(hashes)
        self.known = _Known(_Keys.of(hashes[order]), order.astype(np.int32), weights)

    def weigh(self, words: list[str], run: Run) -> tuple[np.ndarray, np.ndarray]:
        """Return each word's id or -1, and two rows: its node's weights, and its subwords'.

        Each row ends in the square of what the word adds to the length of a text's features.
        """
        spelled = _spelled(words)
        weights = np.zeros((len(words), 2, self.n_classes + 1), np.float32)
        known = self.known
        if known is None:
            word_ids = np.fromiter(map(self.index.get, words, repeat(-1)), np.int32, len(words))
        else:
            word_ids = np.empty(len(words), np.int32)
            run(_look_up)(known, *spelled, np.empty(len(words), np.int64), word_ids, weights)
        room = np.empty((self.words.longest_word + 2) * len(self.words.is_size), np.int64)
        run(_weigh)(self.words, *spelled, word_ids, known is None, room, weights)
        return word_ids, weights

    def score(self, tokens: Tokens, n_best: int, run: Run) -> Scored:
        n_texts = len(tokens)
        n_tokens = len(tokens.ids)
        ids = one_type(tokens.ids)
        offsets = one_type(tokens.offsets, np.int64)
        word_ids, word_weights = self.weigh(tokens.words, run)
        step_edges = np.empty((n_tokens, self.n_gaps), np.int32)
        room = np.empty((4, _SEARCHES_AT_ONCE), np.int32)
        run(_find_edges)(
            self.edge_starts, self.edge_targets, ids, offsets, word_ids, room, step_edges
        )
        scored = Scored(
            ids=ids,
            offsets=offsets,
            word_ids=word_ids,
            word_weights=word_weights,
            step_edges=step_edges,
            repeats=np.empty(n_tokens, np.int32),
            scales=np.zeros((n_texts, 3)),
            scores=np.empty((n_texts, self.n_classes)),
            logits=np.empty((n_texts, self.n_classes)),
            best=np.empty((n_texts, n_best), np.int32),
            blank=np.empty(n_texts, bool),
        )
        longest = n_tokens if n_texts < 2 else int(tokens.lengths.max())
        n_slots = 1 << (4 * min(longest * self.n_gaps, len(self.edge_targets))).bit_length()
        run(_score)(
            self.weights,
            scored,
            np.zeros(len(word_ids), np.int32),
            np.zeros((2, n_slots), np.int32),
            np.zeros(n_slots),
            np.zeros((3, self.n_classes)),
        )
        return scored


def _spelled(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the words' characters end to end, and how many each word has."""
    codes = np.frombuffer("".join(words).encode("utf-32-le", "surrogatepass"), np.uint32)
    return codes, np.fromiter(map(len, words), np.int64, len(words))


@compiled_exactly
def _look_up(
    known: _Known,
    codes: np.ndarray,
    sizes: np.ndarray,
    hashes: np.ndarray,
    word_ids: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find each word's hash and its id, and copy the weights of those that are known."""
    table, ids_by_hash, word_weights = known
    start = 0
    for first in range(0, len(sizes), _SEARCHES_AT_ONCE):
        stop = first + _SEARCHES_AT_ONCE if first + _SEARCHES_AT_ONCE < len(sizes) else len(sizes)
        for word in range(first, stop):
            key = np.uint64(1)
            for i in range(start, start + sizes[word]):
                key = _extended(key, np.uint64(codes[i]))
            start += sizes[word]
            hashes[word] = np.int64(key >> np.uint64(1))
            prefetch(table.firsts, hashes[word] >> table.shift)
        for word in range(first, stop):
            prefetch(table.keys, table.firsts[hashes[word] >> table.shift])
            prefetch(ids_by_hash, table.firsts[hashes[word] >> table.shift])
        for word in range(first, stop):
            at = _place(table, hashes[word])
            word_ids[word] = ids_by_hash[at] if at >= 0 else -1
            prefetch_word(word_weights, word_ids[word])
        for word in range(first, stop):
            for c in range(out.shape[2] if word_ids[word] >= 0 else 0):
                out[word, 0, c] = word_weights[np.uint32(word_ids[word]), 0, c]
                out[word, 1, c] = word_weights[np.uint32(word_ids[word]), 1, c]


@compiled_exactly
def _weigh(
    model: _Words,
    codes: np.ndarray,
    sizes: np.ndarray,
    word_ids: np.ndarray,
    known_too: bool,
    found: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` for the unknown words, or for all."""
    nodes, node_idf, subwords, subword_idf, table, is_size, longest_word, power = model
    n_classes = out.shape[2] - 1
    stop = 0
    for row in range(len(sizes)):
        start = stop
        stop += sizes[row]
        node = word_ids[row]
        if node >= 0 and not known_too:
            continue
        if node >= 0:
            out[row, 0, n_classes] = node_idf[node] * node_idf[node]
            for at in range(nodes.indptr[node], nodes.indptr[node + 1]):
                out[row, 0, nodes.indices[at]] = nodes.data[at]

        # The word has a space at each end.
        size = sizes[row] if sizes[row] < longest_word else longest_word
        n_runs = 0
        for first in range(-1, size):
            key = np.uint64(1)
            for i in range(first, first + len(is_size) - 1):
                if i > size:
                    break
                code = np.uint64(codes[start + i]) if 0 <= i < size else np.uint64(32)
                key = _extended(key, code)
                if is_size[i - first + 1]:
                    found[n_runs] = np.int64(key >> np.uint64(1))
                    prefetch(table.firsts, found[n_runs] >> table.shift)
                    n_runs += 1

        for run in range(n_runs):
            prefetch(table.keys, table.firsts[found[run] >> table.shift])
        n_known = 0
        for run in range(n_runs):
            found[n_known] = _place(table, found[run])
            prefetch(subword_idf, found[n_known])
            prefetch(subwords.indptr, found[n_known])
            n_known += 1 if found[n_known] >= 0 else 0
        for run in range(n_known):
            prefetch_row(subwords, found[run])

        portion = math.pow(np.float64(n_runs), -power) if n_known else 0.0
        square = 0.0
        for run in range(n_known):
            subword = found[run]
            if subword < 0:
                continue
            count = portion
            for later in range(run + 1, n_known):
                if found[later] == subword:
                    count += portion
                    found[later] = -1
            count = _damped(count)
            square += (count * subword_idf[subword]) * (count * subword_idf[subword])
            for at in range(subwords.indptr[subword], subwords.indptr[subword + 1]):
                out[row, 1, subwords.indices[at]] += np.float32(count) * subwords.data[at]
        out[row, 1, n_classes] = square


@compiled_exactly
def _find_edges(
    edge_starts: np.ndarray,
    edge_targets: np.ndarray,
    ids: np.ndarray,
    offsets: np.ndarray,
    word_ids: np.ndarray,
    room: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find the edges into each token, by binary searches that wait for memory together."""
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


@compiled_exactly
def _score(
    weights: _Weights,
    out: Scored,
    word_counts: np.ndarray,
    slots: np.ndarray,
    edge_counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill the rest of ``out``. The last four arrays are room to work in, and are kept at zero."""
    edges, edge_idf, gains, intercepts, logit_scales, logit_bias, log_prior = weights
    ids, offsets, _, word_weights, step_edges, repeats, scales, scores, logits, best, blank = out
    n_classes = len(intercepts)
    for text in range(len(scores)):
        start = offsets[text]
        stop = offsets[text + 1]
        # The edges are counted in a hash table. A slot holds one more than its edge, and the
        # second row lists the slots in use.
        last_slot = len(edge_counts) - 1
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
        for token in range(start, stop):
            repeats[token] = word_counts[ids[token]]
            prefetch_word(word_weights, ids[token])
        for i in range(n_edges):
            prefetch_row(edges, slots[0, slots[1, i]] - 1)

        # Until the lengths are known, the scales hold their squares.
        for token in range(start, stop):
            word = np.uint32(ids[token])
            if word_counts[word] == 0:
                continue
            count = _damped(np.float64(word_counts[word]))
            word_counts[word] = 0
            scales[text, NODES] += count * count * np.float64(word_weights[word, 0, n_classes])
            scales[text, SUBWORDS] += count * count * np.float64(word_weights[word, 1, n_classes])
            for c in range(n_classes):
                sums[NODES, c] += count * np.float64(word_weights[word, 0, c])
                sums[SUBWORDS, c] += count * np.float64(word_weights[word, 1, c])
        for i in range(n_edges):
            slot = slots[1, i]
            edge = slots[0, slot] - 1
            count = _damped(edge_counts[slot])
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
            logits[text, c] = (
                log_prior[c] if blank[text] else logit_scales[c] * score + logit_bias[c]
            )
        _rank(logits, text, best)


@inlined
def _extended(key: np.uint64, code: np.uint64) -> np.uint64:
    """Return the hash of a run with one more character."""
    key = (key + code) * HASH_BASE
    return key ^ key >> HASH_SHIFT


@inlined
def _place(table: _Keys, key: int) -> int:
    place = -1
    for at in range(table.firsts[key >> table.shift], table.firsts[(key >> table.shift) + 1]):
        place = at if table.keys[at] == key else place
    return place


@inlined
def prefetch_word(word_weights: np.ndarray, word: int) -> None:
    size = 2 * word_weights.shape[2]
    for at in range(0, size, _CACHE_LINE):
        prefetch(word_weights, size * word + at)


@inlined
def add_row(sums: np.ndarray, factor: float, matrix: Rows, row: int) -> None:
    # An unsigned index spares numba its check for a negative one.
    for at in range(np.uint32(matrix.indptr[row]), np.uint32(matrix.indptr[row + 1])):
        sums[np.uint32(matrix.indices[at])] += factor * np.float64(matrix.data[at])


@inlined
def prefetch_row(matrix: Rows, row: int) -> None:
    prefetch(matrix.indices, matrix.indptr[row])
    prefetch(matrix.data, matrix.indptr[row])


@inlined
def _rank(logits: np.ndarray, text: int, best: np.ndarray) -> None:
    """Insert each class among the best so far. Of two that tie, the first stays ahead."""
    n_best = best.shape[1]
    for c in range(logits.shape[1]):
        place = c if c < n_best else n_best
        while place > 0 and logits[text, best[text, place - 1]] < logits[text, c]:
            if place < n_best:
                best[text, place] = best[text, place - 1]
            place -= 1
        if place < n_best:
            best[text, place] = c


@inlined
def _damped(count: float) -> float:
    return 1 + math.log(count) if count > 1 else count
