"""Each word's weights in every class, by its node and by its subwords, in two kernels.

Waiting for memory would be most of their time, so they prefetch.
"""

import math
from typing import NamedTuple

import numpy as np

from sk_textgraph._linear.features import SHORTEST_TELLING_SUBWORD, FeatureExtractor
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._text.vocabulary import DIGEST_SHIFT, LONGEST_DIGESTED, characters_of, extend_hash
from sk_textgraph._utils.compiled import compiled_when_busy, inlined
from sk_textgraph._utils.intrinsics import CACHE_LINE, prefetch
from sk_textgraph._utils.lookup import KernelMatrix, add_row, one_type, prefetch_row
from sk_textgraph._utils.ragged import offsets_of

MOST_WORD_WEIGHTS = 2**24  # words × classes, which are held in a dense array
BY_NODE, BY_SUBWORDS, COUNTS, IN_NAME = range(4)  # a word's rows; the last only with shortlists
_SEARCHES_AT_ONCE = 64
_WEIGHED = -1  # takes the place of a word's hash once its weights have been copied


class _Keys(NamedTuple):
    """Sorted hashes. They are spread evenly, so their leading bits say nearly where each stands."""

    keys: np.ndarray
    firsts: np.ndarray  # the first key with each value of the leading bits
    shift: int  # leaves those bits

    @classmethod
    def of(cls, keys: np.ndarray, n_bits: int = 63) -> "_Keys":
        shift = n_bits - len(keys).bit_length()
        firsts = offsets_of(np.bincount(keys >> shift, minlength=1 << n_bits - shift))
        return cls(one_type(keys, np.int64), firsts.astype(np.int32), shift)


class _Known(NamedTuple):
    """The vocabulary's words. A dictionary would wait for memory several times for each."""

    hashes: _Keys
    rows: np.ndarray  # for each hash, its row in the next two
    word_ids: np.ndarray
    word_weights: np.ndarray
    digests: _Keys  # of the hidden words
    salt: int
    n_readable: int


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
        self.vocabulary = extractor.vocabulary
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
        """Weigh the readable words once and for all, if there is room. It changes no result."""
        vocabulary = self.vocabulary
        words = [*vocabulary.readable, *vocabulary.unaccented]
        if len(words) * self.n_classes > MOST_WORD_WEIGHTS:
            return
        word_ids, weights = self.weigh(words)
        no_keys = _Keys.of(np.empty(0, np.int64))
        digests = _Keys.of(vocabulary.digests, 64 - int(DIGEST_SHIFT))
        known = _Known(
            no_keys, word_ids, word_ids, weights, digests, vocabulary.salt, len(vocabulary.readable)
        )
        # Looking the words up among none leaves their hashes.
        hashes = np.empty(len(words), np.int64)
        _look_up(
            known._replace(digests=no_keys), *characters_of(words), hashes, word_ids.copy(), weights
        )
        order = np.argsort(hashes)
        self.known = known._replace(hashes=_Keys.of(hashes[order]), rows=order.astype(np.int32))

    def weigh(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each word's id or -1, and two rows: its node's weights, and its subwords'.

        Each row ends in the square of what the word adds to the length of a text's features. For a
        network, a third row has the word's counts by class, and ends in their total.
        """
        characters = characters_of(words)
        weights = np.zeros((len(words), self.n_rows, self.n_classes + 1), np.float32)
        hashes = np.zeros(len(words), np.int64)
        known = self.known
        if known is None:
            word_ids = self.vocabulary.find(words)
        else:
            word_ids = np.empty(len(words), np.int32)
            if _look_up(known, *characters, hashes, word_ids, weights) == len(words):
                return word_ids, weights
            if self.vocabulary.folds_accents and not all(map(str.isascii, words)):
                unseen = [
                    i for i in np.flatnonzero(word_ids < 0).tolist() if not words[i].isascii()
                ]
                word_ids[unseen] = self.vocabulary.find_by_accents([words[i] for i in unseen])
        if self.layout.is_table:
            characters = characters_of(self.layout.spellings(words))
        room = np.empty((2, (self.words.longest_word + 2) * len(self.words.is_size)), np.int64)
        _weigh(self.words, *characters, word_ids, hashes, room, weights)
        return word_ids, weights


@compiled_when_busy
def _look_up(
    known: _Known,
    codes: np.ndarray,
    sizes: np.ndarray,
    hashes: np.ndarray,
    word_ids: np.ndarray,
    out: np.ndarray,
) -> int:
    """Find each word's hash and id. Copy the readable ones' weights, and return their number."""
    table, rows_by_hash, known_ids, word_weights, digests, salt, n_readable = known
    start = n_weighed = 0
    for first in range(0, len(sizes), _SEARCHES_AT_ONCE):
        stop = first + _SEARCHES_AT_ONCE if first + _SEARCHES_AT_ONCE < len(sizes) else len(sizes)
        place = start
        for word in range(first, stop):
            key = np.uint64(1)
            for i in range(start, start + sizes[word]):
                key = extend_hash(key, np.uint64(codes[i]))
            start += sizes[word]
            hashes[word] = np.int64(key >> np.uint64(1))
            prefetch(table.firsts, hashes[word] >> table.shift)
        for word in range(first, stop):
            prefetch(table.keys, table.firsts[hashes[word] >> table.shift])
            prefetch(rows_by_hash, table.firsts[hashes[word] >> table.shift])
        for word in range(first, stop):
            at = _find_key(table, hashes[word])
            word_ids[word] = rows_by_hash[at] if at >= 0 else -1
            prefetch_word(word_weights, word_ids[word])
        for word in range(first, stop):
            row = word_ids[word]
            if row >= 0:
                word_ids[word] = known_ids[row]
                hashes[word] = _WEIGHED
                n_weighed += 1
                for kind in range(out.shape[1]):
                    for c in range(out.shape[2]):
                        out[word, kind, c] = word_weights[np.uint32(row), kind, c]
            elif len(digests.keys):
                key = np.uint64(salt)
                for i in range(place, place + min(sizes[word], LONGEST_DIGESTED)):
                    key = extend_hash(key, np.uint64(codes[i]))
                tail = 0
                for i in range(LONGEST_DIGESTED, sizes[word]):
                    tail += int(codes[place + i]) * i
                at = _find_key(digests, np.int64(extend_hash(key, np.uint64(tail)) >> DIGEST_SHIFT))
                word_ids[word] = n_readable + at if at >= 0 else -1
            place += sizes[word]
    return n_weighed


@compiled_when_busy
def _weigh(
    model: _Words,
    codes: np.ndarray,
    sizes: np.ndarray,
    word_ids: np.ndarray,
    hashes: np.ndarray,
    room: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` for the words that ``_look_up`` has not."""
    nodes, node_idf, node_counts, node_totals = model[:4]
    subwords, subword_idf, table, is_size, longest_word, power = model[4:]
    found, run_sizes = room[0], room[1]
    n_classes = out.shape[2] - 1
    stop = 0
    for row in range(len(sizes)):
        start = stop
        stop += sizes[row]
        node = word_ids[row]
        if hashes[row] == _WEIGHED:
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
                key = extend_hash(key, code)
                if is_size[i - first + 1]:
                    found[n_runs] = np.int64(key >> np.uint64(1))
                    run_sizes[n_runs] = i - first + 1
                    prefetch(table.firsts, found[n_runs] >> table.shift)
                    n_runs += 1

        for run in range(n_runs):
            prefetch(table.keys, table.firsts[found[run] >> table.shift])
        n_known = 0
        is_familiar = node >= 0
        for run in range(n_runs):
            found[n_known] = _find_key(table, found[run])
            prefetch(subword_idf, found[n_known])
            prefetch(subwords.indptr, found[n_known])
            is_known = found[n_known] >= 0
            is_familiar |= is_known and run_sizes[run] >= SHORTEST_TELLING_SUBWORD
            n_known += 1 if is_known else 0
        n_known = n_known if is_familiar else 0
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
def _find_key(table: _Keys, key: int | np.int64) -> int:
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
