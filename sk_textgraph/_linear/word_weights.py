"""Each word's weights in every class, by its node and by its subwords, in two kernels.

Waiting for memory would be most of their time, so they prefetch.
"""

import math
from itertools import repeat
from typing import NamedTuple

import numpy as np

from sk_textgraph._linear.features import HASH_BASE, HASH_SHIFT, FeatureExtractor
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._utils.compiled import compiled_when_busy, inlined
from sk_textgraph._utils.intrinsics import CACHE_LINE, prefetch
from sk_textgraph._utils.lookup import KernelMatrix, add_row, one_type, prefetch_row
from sk_textgraph._utils.ragged import offsets_of

MOST_WORD_WEIGHTS = 2**24  # words × classes, which are held in a dense array
BY_NODE, BY_SUBWORDS, COUNTS = range(3)  # a word's rows
_SEARCHES_AT_ONCE = 64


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
    nodes: KernelMatrix
    node_idf: np.ndarray
    node_counts: KernelMatrix
    node_totals: np.ndarray
    subwords: KernelMatrix
    subword_idf: np.ndarray
    subword_keys: _Keys
    is_size: np.ndarray  # whether a run of each size is a subword
    longest_word: int
    power: float


class WordWeigher:
    """A linear model's nodes and subwords, in the types that the kernels take."""

    def __init__(self, extractor: FeatureExtractor, svm: LinearSVM, with_counts: bool) -> None:
        self.n_rows = COUNTS + with_counts
        self.layout = extractor.layout
        self.index = extractor.vocabulary.index
        self.n_classes = len(svm.intercepts)
        self.known: _Known | None = None
        rule = extractor.subword_rule
        self.words = _Words(
            nodes=KernelMatrix.of(svm.nodes.weights),
            node_idf=one_type(svm.nodes.idf, np.float64),
            node_counts=KernelMatrix.of(svm.nodes.counts),
            node_totals=one_type(svm.nodes.totals, np.float32),
            subwords=KernelMatrix.of(svm.subword_weights),
            subword_idf=one_type(svm.subword_idf, np.float64),
            subword_keys=_Keys.of(extractor.subword_keys),
            is_size=np.isin(np.arange(max(rule.sizes) + 1), rule.sizes),
            longest_word=int(rule.longest_word),
            power=float(rule.power),
        )

    def weigh_vocabulary(self) -> None:
        """Weigh the known words once and for all, if there is room. It changes no result."""
        words = list(self.index)
        if len(words) * self.n_classes > MOST_WORD_WEIGHTS:
            return
        word_ids, weights = self.weigh(words)
        # Looking the words up among none leaves their hashes.
        nothing = _Known(_Keys.of(np.empty(0, np.int64)), word_ids[:0], weights[:0])
        hashes = np.empty(len(words), np.int64)
        _look_up(nothing, *_characters(words), hashes, word_ids, weights)
        order = np.argsort(hashes)
        self.known = _Known(_Keys.of(hashes[order]), order.astype(np.int32), weights)

    def weigh(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each word's id or -1, and two rows: its node's weights, and its subwords'.

        Each row ends in the square of what the word adds to the length of a text's features. For a
        network, a third row has the word's counts by class, and ends in their total.
        """
        characters = _characters(words)
        weights = np.zeros((len(words), self.n_rows, self.n_classes + 1), np.float32)
        known = self.known
        if known is None:
            word_ids = np.fromiter(map(self.index.get, words, repeat(-1)), np.int32, len(words))
        else:
            word_ids = np.empty(len(words), np.int32)
            _look_up(known, *characters, np.empty(len(words), np.int64), word_ids, weights)
        if self.layout.is_table:
            characters = _characters(self.layout.spellings(words))
        room = np.empty((self.words.longest_word + 2) * len(self.words.is_size), np.int64)
        _weigh(self.words, *characters, word_ids, known is None, room, weights)
        return word_ids, weights


def _characters(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the words' characters end to end, and how many each word has."""
    codes = np.frombuffer("".join(words).encode("utf-32-le", "surrogatepass"), np.uint32)
    return codes, np.fromiter(map(len, words), np.int64, len(words))


@compiled_when_busy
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
                key = _extend_hash(key, np.uint64(codes[i]))
            start += sizes[word]
            hashes[word] = np.int64(key >> np.uint64(1))
            prefetch(table.firsts, hashes[word] >> table.shift)
        for word in range(first, stop):
            prefetch(table.keys, table.firsts[hashes[word] >> table.shift])
            prefetch(ids_by_hash, table.firsts[hashes[word] >> table.shift])
        for word in range(first, stop):
            at = _find_key(table, hashes[word])
            word_ids[word] = ids_by_hash[at] if at >= 0 else -1
            prefetch_word(word_weights, word_ids[word])
        for word in range(first, stop):
            for kind in range(out.shape[1] if word_ids[word] >= 0 else 0):
                for c in range(out.shape[2]):
                    out[word, kind, c] = word_weights[np.uint32(word_ids[word]), kind, c]


@compiled_when_busy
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
    nodes, node_idf, node_counts, node_totals = model[:4]
    subwords, subword_idf, table, is_size, longest_word, power = model[4:]
    n_classes = out.shape[2] - 1
    stop = 0
    for row in range(len(sizes)):
        start = stop
        stop += sizes[row]
        node = word_ids[row]
        if node >= 0 and not known_too:
            continue
        if node >= 0:
            add_row(out[row, BY_NODE], 1.0, nodes, node)
            out[row, BY_NODE, n_classes] = node_idf[node] * node_idf[node]
            if out.shape[1] > COUNTS:
                add_row(out[row, COUNTS], 1.0, node_counts, node)
                out[row, COUNTS, n_classes] = node_totals[node]

        # The word has a space at each end.
        size = sizes[row] if sizes[row] < longest_word else longest_word
        n_runs = 0
        for first in range(-1, size):
            key = np.uint64(1)
            for i in range(first, first + len(is_size) - 1):
                if i > size:
                    break
                code = np.uint64(codes[start + i]) if 0 <= i < size else np.uint64(32)
                key = _extend_hash(key, code)
                if is_size[i - first + 1]:
                    found[n_runs] = np.int64(key >> np.uint64(1))
                    prefetch(table.firsts, found[n_runs] >> table.shift)
                    n_runs += 1

        for run in range(n_runs):
            prefetch(table.keys, table.firsts[found[run] >> table.shift])
        n_known = 0
        for run in range(n_runs):
            found[n_known] = _find_key(table, found[run])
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
            count = damp(count)
            square += (count * subword_idf[subword]) * (count * subword_idf[subword])
            add_row(out[row, BY_SUBWORDS], count, subwords, subword)
        out[row, BY_SUBWORDS, n_classes] = square


@inlined
def _extend_hash(key: np.uint64, code: np.uint64) -> np.uint64:
    """Return the hash of a run with one more character."""
    key = (key + code) * HASH_BASE
    return key ^ key >> HASH_SHIFT


@inlined
def _find_key(table: _Keys, key: int) -> int:
    place = -1
    for at in range(table.firsts[key >> table.shift], table.firsts[(key >> table.shift) + 1]):
        place = at if table.keys[at] == key else place
    return place


@inlined
def prefetch_word(word_weights: np.ndarray, word: int) -> None:
    size = word_weights.shape[1] * word_weights.shape[2]
    for at in range(0, size, CACHE_LINE):
        prefetch(word_weights, size * word + at)


@inlined
def damp(count: float) -> float:
    """Return a count that grows by its logarithm above one."""
    return 1 + math.log(count) if count > 1 else count
