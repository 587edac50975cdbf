"""Choosing the words that a model keeps, and looking them up in a user's table of vectors."""

import unicodedata
from collections import UserDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain, compress, filterfalse, repeat
from numbers import Integral
from typing import Any

import numpy as np

from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.compiled import inlined
from sk_textgraph._utils.lookup import locate
from sk_textgraph._utils.ragged import offsets_of

LONGEST_DIGESTED = 200  # characters; the rest of a word is only summed, each times its place
DIGEST_SHIFT = np.uint64(24)
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)
_HASH_SHIFT = np.uint64(29)


def document_frequency(tokens: Tokens) -> np.ndarray:
    """Count the texts that hold each word."""
    frequency = np.zeros(len(tokens.words), np.int64)
    for _, piece in tokens.pieces():
        keys = np.sort(piece.ids.astype(np.int64) << 32 | piece.rows)
        distinct = keys[np.diff(keys, prepend=-1) > 0]
        frequency += np.bincount(distinct >> 32, minlength=len(frequency))
    return frequency


def smoothed_idf(frequency: np.ndarray, n_texts: int) -> np.ndarray:
    """The inverse document frequency, as scikit-learn has it."""
    return np.log((1 + n_texts) / (1 + frequency)) + 1


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The readable words in sorted order, and then the hidden ones in the order of their digests.

    So ids depend on nothing but the texts that were counted, and a hidden word's says nothing of
    its spelling.
    """

    readable: list[str]
    digests: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    salt: int = 0
    folds_accents: bool = False  # whether an unseen word falls back on one with other accents

    def __len__(self) -> int:
        return len(self.readable) + len(self.digests)

    @cached_property
    def words(self) -> list[str]:
        """Every word's name. A hidden word's is its digest."""
        return self.readable + [f"#{digest:010x}" for digest in self.digests.tolist()]

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.readable)}

    @cached_property
    def unaccented(self) -> dict[str, int]:
        """The readable words with accents, by their spelling without, where that is no word."""
        words = filterfalse(str.isascii, reversed(self.readable) if self.folds_accents else [])
        index = {strip_latin_accents(word): self.index[word] for word in words}
        is_new = self.find_exactly(list(index)) < 0
        return dict(compress(index.items(), is_new))

    @classmethod
    def select(
        cls, tokens: Tokens, min_df: float, max_features: int | None, min_count: int = 1
    ) -> "Vocabulary":
        frequency = partial(document_frequency, tokens)
        counts = tokens.counts
        counts[counts < min(min_count, counts.max(initial=0))] = 0
        return cls.choose(tokens.words, counts, frequency, len(tokens), min_df, max_features)

    @classmethod
    def choose(
        cls,
        words: list[str],
        counts: np.ndarray,
        frequency: Callable[[], np.ndarray],
        n_texts: int,
        min_df: float,
        max_features: int | None,
    ) -> "Vocabulary":
        """``frequency`` gives the words' document frequencies, which few fits need."""
        if not counts.any():
            raise ValueError(
                "The vocabulary is empty: the training texts hold no words. "
                "Check the texts, or relax stop_words or tokenizer."
            )
        least = min_df if isinstance(min_df, Integral) else min_df * n_texts
        usable = (counts > 0) & (least <= 1 or frequency() >= least)
        if not usable.any():
            raise ValueError(
                f"The vocabulary is empty: no word is in min_df={min_df} of the "
                f"{n_texts} training texts. Lower min_df."
            )
        kept = np.array(sorted(np.flatnonzero(usable).tolist(), key=words.__getitem__))
        if max_features is not None:
            kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[:max_features])]
        return cls([words[i] for i in kept.tolist()])

    def find_exactly(self, words: list[str]) -> np.ndarray:
        """Return each word's id, or -1."""
        ids = np.fromiter(map(self.index.get, words, repeat(-1)), np.int32, len(words))
        if len(self.digests) and len(rest := np.flatnonzero(ids < 0)):
            ids[rest] = self._find_digests(digests_of([words[i] for i in rest.tolist()], self.salt))
        return ids

    def find(self, words: list[str]) -> np.ndarray:
        """Return each word's id, or that of a word that differs only in Latin accents, or -1."""
        ids = self.find_exactly(words)
        if self.folds_accents and len(rest := np.flatnonzero(ids < 0)):
            ids[rest] = self.find_by_accents([words[i] for i in rest.tolist()])
        return ids

    def find_by_accents(self, unseen: list[str]) -> np.ndarray:
        plain = list(map(strip_latin_accents, unseen))
        ids = np.fromiter(map(self.unaccented.get, plain, repeat(-1)), np.int32, len(plain))
        changed = [i for i, word in enumerate(plain) if word != unseen[i]]
        if changed:
            ids[changed] = np.maximum(ids[changed], self.find_exactly([plain[i] for i in changed]))
        return ids

    def _find_digests(self, digests: np.ndarray) -> np.ndarray:
        at = locate(self.digests, digests)
        return np.where(at < 0, -1, at + len(self.readable))

    def ids_of(self, earlier: "Vocabulary") -> np.ndarray:
        """Return the id here of each earlier word, which may since have been hidden or revealed."""
        of_hidden = self._find_digests(earlier.digests)
        if (is_revealed := of_hidden < 0).any():
            digests = digests_of(self.readable, self.salt)
            order = np.argsort(digests, kind="stable")
            of_hidden[is_revealed] = order[locate(digests[order], earlier.digests[is_revealed])]
        return np.concatenate([self.find_exactly(earlier.readable), of_hidden]).astype(np.int32)

    def spellings(self, seen: list[str]) -> list[str]:
        """Return every word's spelling. A hidden word's is empty unless it is among ``seen``."""
        spellings = self.readable + [""] * len(self.digests)
        if len(self.digests):
            ids = self.find_exactly(seen)
            for i in np.flatnonzero(ids >= len(self.readable)).tolist():
                spellings[ids[i]] = seen[i]
        return spellings

    def take(self, ids: np.ndarray) -> "Vocabulary":
        """Return the words with these ids, which must rise."""
        n_readable = len(self.readable)
        readable = [self.readable[i] for i in ids[ids < n_readable].tolist()]
        return replace(
            self, readable=readable, digests=self.digests[ids[ids >= n_readable] - n_readable]
        )

    def encode(self, tokens: Tokens) -> Tokens:
        """Number the tokens by this vocabulary, and drop those that it lacks."""
        return tokens.renumber(self.find(tokens.words), self.words)


def digests_of(words: list[str], salt: int) -> np.ndarray:
    """Return each word's salted hash. Saved models depend on it.

    It is cut to 40 bits, so that it cannot be run backwards, and many long words have each value.
    """
    starts = [word[:LONGEST_DIGESTED] for word in words]
    codes, sizes = characters_of(starts)
    # Longest first, so that the words which have a character at each place come first.
    order = np.argsort(-sizes, kind="stable")
    firsts = offsets_of(sizes)[order]
    n_longer = len(words) - np.cumsum(np.bincount(sizes))[:-1]
    keys = np.full(len(words), salt, np.uint64)
    for place, n in enumerate(n_longer.tolist()):
        keys[:n] = extend_hash(keys[:n], codes[firsts[:n] + place])
    tails = np.zeros(len(words), np.uint64)
    for i in np.flatnonzero(sizes == LONGEST_DIGESTED).tolist():
        rest, _ = characters_of([words[i][LONGEST_DIGESTED:]])
        tails[i] = rest @ np.arange(LONGEST_DIGESTED, len(words[i]), dtype=np.uint64)
    digests = np.empty(len(words), np.int64)
    digests[order] = extend_hash(keys, tails[order]) >> DIGEST_SHIFT
    return digests


def characters_of(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the words' characters end to end, and how many each word has."""
    codes = np.frombuffer("".join(words).encode("utf-32-le", "surrogatepass"), np.uint32)
    return codes, np.fromiter(map(len, words), np.int64, len(words))


@inlined
def extend_hash(key: Any, code: Any) -> Any:
    """Return the hash of a run of characters with one more. It takes arrays too."""
    key = (key + code) * _HASH_BASE
    return key ^ key >> _HASH_SHIFT


def strip_latin_accents(word: str) -> str:
    return word if word.isascii() else word.translate(_base_letters())


@cache
def _base_letters() -> dict[int, str]:
    """In other scripts a mark makes another letter, as in Russian and Japanese."""
    latin = chain(range(0xC0, 0x250), range(0x1E00, 0x1F00))
    return {code: unicodedata.normalize("NFD", chr(code))[0] for code in latin}


class BriefView(UserDict[str, Any]):
    """A dict's own entries, not copied, under a repr that does not list them."""

    @classmethod
    def of(cls, table: dict[str, Any]) -> "BriefView":
        view = cls()
        view.data = table
        return view

    def __repr__(self) -> str:
        return f"<{len(self):,} word vectors>"


def rows_for(word_vectors: Any, words: list[str]) -> dict[str, np.ndarray]:
    """Copy the vectors of those words that have one."""
    if hasattr(word_vectors, "get_word_id"):
        # On a fastText model, ``in`` searches a list of all its words.
        known = [word for word in words if word_vectors.get_word_id(word) >= 0]
    else:
        known = [word for word in words if word in word_vectors]
    return {word: np.array(word_vectors[word]) for word in known}


def vector_table(word_vectors: Any, words: list[str]) -> np.ndarray:
    """Return a row a word, centred and at unit variance. A word with no vector gets the mean."""
    found = rows_for(word_vectors, words)
    if not found:
        raise ValueError(
            f"word_vectors has none of the vocabulary's {len(words):,} words, such as "
            f"{words[len(words) // 2]!r}. Its keys must be strings, spelled as the tokens are: "
            "see lowercase and tokenizer."
        )
    shape = next(iter(found.values())).shape
    for word, vector in found.items():
        is_vector = vector.dtype.kind in "fiu" and vector.ndim == 1 and vector.size > 0
        if not (is_vector and vector.shape == shape and np.isfinite(vector).all()):
            raise ValueError(
                "word_vectors must hold vectors of finite numbers, all of one length, but for "
                f"{word!r} it has {vector!r:.60}, of shape {vector.shape}."
            )
    vectors = np.array(list(found.values()), np.float64)
    vectors -= vectors.mean(axis=0)
    table = np.zeros((len(words), *shape), np.float32)
    table[[word in found for word in words]] = vectors / (vectors.std() or 1)
    return table
