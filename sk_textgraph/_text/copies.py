"""Finding copies and near-copies among texts, by MinHash (Broder, 1997).

A text is the set of its words and its pairs of words. Its signature holds the least of them under
each of several hashes, so two signatures agree about as often as the two sets overlap. Only texts
whose signatures share a whole band of hashes are compared, which keeps the work linear.
Saved models hold signatures, so the hashes never change.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.compiled import compiled
from sk_textgraph._utils.lookup import locate

_LEAST_OVERLAP = 0.6  # Jaccard similarity
_N_BANDS = 16
_BAND_SIZE = 3
_N_HASHES = _N_BANDS * _BAND_SIZE
_MULTIPLIERS = np.array([zlib.crc32(bytes([i])) | 1 for i in range(_N_HASHES)], np.uint32)
FINGERPRINT_SIZE = 16
_TEXTS_AT_ONCE = 2**15
_FEW_TOKENS = 2**15  # which NumPy signs in less time than loading the kernel takes
_N_BUCKETS = 2**20  # in which words and pairs are counted
# A word or a pair is boilerplate if it occurs more often than both of these.
_BOILERPLATE_COUNT = 20
_BOILERPLATE_RATE = 0.1  # times a text


@dataclass(frozen=True, eq=False)
class CopyIndex:
    """Some texts' signatures, from which no text can be read back."""

    signatures: np.ndarray  # (n_texts, n_hashes)
    boilerplate: np.ndarray  # the buckets of the words and pairs that signatures leave out

    @classmethod
    def build(cls, tokens: Tokens) -> Self:
        # Without this, a long footer would make all the texts that end in it near-copies.
        counts = np.zeros(_N_BUCKETS, np.int64)
        for _, shingles in _shingles(tokens):
            counts += np.bincount(shingles.ravel() % _N_BUCKETS, minlength=_N_BUCKETS)
        is_boilerplate = counts > max(_BOILERPLATE_COUNT, _BOILERPLATE_RATE * len(tokens))
        return cls(_sign(tokens, is_boilerplate), np.flatnonzero(is_boilerplate))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.signatures[rows], self.boilerplate)

    def groups(self) -> np.ndarray:
        """Number the indexed texts so that near-copies share a number."""
        links = self._links(self.signatures)
        return connected_components(links, directed=False)[1]

    def holds(self, tokens: Tokens) -> np.ndarray:
        """Whether each of these texts is a near-copy of an indexed one."""
        # Not through ``matches``: for one text, making a sparse matrix is most of the time.
        signatures = _sign(tokens, self._is_boilerplate)
        keys, firsts = self._bands
        found = locate(keys, _band_keys(signatures))
        rows, bands = np.nonzero(found >= 0)
        is_alike = self._are_alike(signatures[rows], firsts[found[rows, bands]])
        return np.bincount(rows[is_alike], minlength=len(tokens)) > 0

    def matches(self, tokens: Tokens) -> sp.csr_array:
        """Link each of these texts to some of its near-copies among the indexed ones."""
        return self._links(_sign(tokens, self._is_boilerplate))

    @cached_property
    def _is_boilerplate(self) -> np.ndarray:
        return np.bincount(self.boilerplate, minlength=_N_BUCKETS) > 0

    @cached_property
    def _bands(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct bands, and the first text that has each."""
        keys, firsts = np.unique(_band_keys(self.signatures), return_index=True)
        return keys, firsts // _N_BANDS

    def _links(self, signatures: np.ndarray) -> sp.csr_array:
        """Link each signature to the first indexed text of each of its bands, if they are alike."""
        starts = range(0, max(len(signatures), 1), _TEXTS_AT_ONCE)
        parts = [self._few_links(signatures[start : start + _TEXTS_AT_ONCE]) for start in starts]
        return sp.vstack(parts, "csr") if len(parts) > 1 else parts[0]

    def _few_links(self, signatures: np.ndarray) -> sp.csr_array:
        keys, firsts = self._bands
        found = locate(keys, _band_keys(signatures))
        rows, bands = np.nonzero(found >= 0)
        shape = (len(signatures), len(self.signatures))
        links = sp.csr_array((np.ones(len(rows), bool), (rows, firsts[found[rows, bands]])), shape)
        rows, others = links.nonzero()
        links.data = self._are_alike(signatures[rows], others)
        links.eliminate_zeros()
        return links

    def _are_alike(self, signatures: np.ndarray, others: np.ndarray) -> np.ndarray:
        return (signatures == self.signatures[others]).sum(axis=1) >= _LEAST_OVERLAP * _N_HASHES


def _shingles(tokens: Tokens) -> Iterator[tuple[Tokens, np.ndarray]]:
    """Yield pieces with two hashes a token: of its word, and of that and the word before it."""
    spellings = (word.encode("utf-8", "surrogatepass") for word in tokens.words)
    hashes = np.fromiter(map(zlib.crc32, spellings), np.uint32, len(tokens.words))
    for _, piece in tokens.pieces():
        words = hashes[piece.ids]
        before = np.roll(words, 1)
        before[piece.offsets[:-1][piece.lengths > 0]] = 1
        yield piece, np.column_stack([words, before * _MULTIPLIERS[0] + words])


def fingerprints(tokens: Tokens) -> np.ndarray:
    """Return short signatures that leave nothing out, and so can be compared between corpora."""
    signatures = _sign(tokens, np.zeros(_N_BUCKETS, bool), FINGERPRINT_SIZE)
    return (signatures >> 8).astype(np.uint8)


def _sign(tokens: Tokens, is_boilerplate: np.ndarray, n_hashes: int = _N_HASHES) -> np.ndarray:
    signatures = []
    for piece, shingles in _shingles(tokens):
        least = np.full((len(piece), n_hashes), 2**32 - 1, np.uint32)
        offsets = 2 * piece.offsets.astype(np.int64)
        is_few = len(shingles) < _FEW_TOKENS and not _keep_least.is_loaded
        keep_least = _keep_least_of_few if is_few else _keep_least
        keep_least(shingles.ravel(), offsets, is_boilerplate, _MULTIPLIERS[:n_hashes], least)
        signatures.append(least.astype(np.uint16))  # a least hash's high bits are mostly zeros
    return np.concatenate(signatures)


def _band_keys(signatures: np.ndarray) -> np.ndarray:
    """Pack each band's number and its hashes into one integer."""
    keys = np.arange(_N_BANDS, dtype=np.int64)
    for start in range(0, _N_HASHES, _N_BANDS):
        keys = keys << 16 | signatures[:, start : start + _N_BANDS]
    return keys


def _keep_least_of_few(
    shingles: np.ndarray,
    offsets: np.ndarray,
    is_boilerplate: np.ndarray,
    multipliers: np.ndarray,
    least: np.ndarray,
) -> None:
    """Do just what the kernel does."""
    texts = np.repeat(np.arange(len(least)), np.diff(offsets))
    is_kept = ~is_boilerplate[shingles % _N_BUCKETS]
    np.minimum.at(least, texts[is_kept], shingles[is_kept, None] * multipliers)
    is_empty = np.bincount(texts[is_kept], minlength=len(least)) == 0
    totals = np.diff(np.append(np.uint32(0), shingles.cumsum(dtype=np.uint32))[offsets])
    least[is_empty] = totals[is_empty, None] * multipliers >> 16


@compiled
def _keep_least(
    shingles: np.ndarray,
    offsets: np.ndarray,
    is_boilerplate: np.ndarray,
    multipliers: np.ndarray,
    least: np.ndarray,
) -> None:
    for text in range(len(least)):
        row = least[text]
        total = 0
        is_empty = True
        for shingle in shingles[offsets[text] : offsets[text + 1]]:
            total += int(shingle)
            if not is_boilerplate[shingle % _N_BUCKETS]:
                is_empty = False
                for k in range(len(row)):
                    row[k] = min(row[k], np.uint32(np.uint64(shingle) * multipliers[k]))
        # A text of nothing but boilerplate can still be an exact copy of another, so all its
        # shingles together stand as one.
        if is_empty:
            for k in range(len(row)):
                row[k] = np.uint32(np.uint64(total) * multipliers[k]) >> 16
