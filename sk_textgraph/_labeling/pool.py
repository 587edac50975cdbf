"""The texts that may be offered: a bounded sample, with no blank and no two near-copies."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.reading import texts_of, tokenize_texts
from sk_textgraph._text.tables.cells import is_blank, spelled
from sk_textgraph._text.tables.columns import UNUSED
from sk_textgraph._text.tables.kinds import Cells, UnsettledError, learn_column
from sk_textgraph._text.tables.table import is_table
from sk_textgraph._text.texts import TextSettings
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils import sparse
from sk_textgraph._utils.ragged import chunks

_MOST_TEXTS = 30_000
_MOST_CHARACTERS = 20_000_000
_LEAST_CHOICE = 3  # texts in a sample for each that is wanted, whatever the two limits above
_ROWS_TO_JUDGE = 2000  # which tell a column's kind

_N_PROBES = 100  # one of so many random texts is all but sure to follow any common template
_LEAST_OVERLAP = 0.6  # of words and pairs, as for any near-copy
_MOST_DIFFERENCES = 12  # in words and pairs; that is two words replaced
_N_BUCKETS = 2**20


@dataclass(frozen=True, eq=False)
class Pool:
    """The excluded texts, and after them the candidates in random order."""

    rows: np.ndarray  # their positions among the user's texts
    vectors: sp.csr_array  # TF-IDF, of length one
    n_excluded: int

    @classmethod
    def draw(
        cls, texts: list[str], excluded: np.ndarray, n_wanted: int, rng: np.random.Generator
    ) -> Self:
        """Read samples until one holds enough candidates, or no text is left."""
        taken = {texts[row]: row for row in excluded.tolist()}
        distinct = {text: row for row, text in reversed(list(enumerate(texts)))}
        fresh = np.array([row for text, row in distinct.items() if text not in taken], np.intp)
        rows = np.fromiter(taken.values(), np.intp)
        tokens = _tokenize(texts, rows)
        for sample in _samples(texts, rng.permutation(fresh), _LEAST_CHOICE * n_wanted):
            rows = np.append(rows, sample)
            tokens = Tokens.join([tokens, _tokenize(texts, sample)])
            is_kept = (tokens.lengths > 0) & ~_repeat_earlier_texts(tokens)
            is_kept[: len(taken)] = True
            rows, tokens = rows[is_kept], tokens.take(np.flatnonzero(is_kept))
            tokens = tokens.without_unused_words()
            if len(rows) - len(taken) >= _LEAST_CHOICE * n_wanted:
                break
        return cls(rows, _tfidf(tokens), len(taken))

    @property
    def excluded(self) -> np.ndarray:
        return np.arange(self.n_excluded)

    @property
    def candidates(self) -> np.ndarray:
        return np.arange(self.n_excluded, len(self.rows))


def read_texts(X: Any, classifier: Any) -> list[str]:
    """Return a text for each row. A table's is made of its text columns, if it has any."""
    if not is_table(X):
        return texts_of(X)
    frame = nw.from_native(X, eager_only=True)
    # A column that the model does not read may be the label, and says nothing of what it lacks.
    kinds = dict.fromkeys(getattr(classifier, "feature_names_in_", []), "text")
    kinds = getattr(classifier, "column_kinds_", kinds if len(kinds) == 1 else {})
    if not kinds or not set(kinds) <= set(frame.columns):
        kinds = judge_columns(X)
    names = [name for name, kind in kinds.items() if kind == "text"]
    names = names or [name for name, kind in kinds.items() if kind not in UNUSED]
    if not names and len(frame):
        raise ValueError(f"None of the columns {frame.columns!r:.200} holds texts or values.")
    columns = [map(spelled, frame.get_column(name).to_list()) for name in names]
    return ["\n".join(cells) for cells in zip(*columns, strict=True)]


def judge_columns(X: Any) -> dict[Any, str]:
    """Return the kind that a fit would give each column, but refuse none."""
    sample = nw.from_native(X, eager_only=True)[:: len(X) // _ROWS_TO_JUDGE + 1]
    return {name: _judge(name, sample.get_column(name).to_list()) for name in sample.columns}


def _judge(name: Any, values: list[Any]) -> str:
    try:
        filled = [cell for cell in map(spelled, values) if not is_blank(cell)]
        return learn_column(Cells(name, filled)).kind
    except UnsettledError:  # dates or numbers, whichever way they are read
        return "category"
    except TypeError:  # lists or bytes
        return "ignore"


def _samples(texts: list[str], rows: np.ndarray, least: int) -> Iterator[np.ndarray]:
    """Yield runs of ``rows`` that are within the limits, or else of ``least`` rows."""
    lengths = np.array([len(texts[row]) for row in rows.tolist()], np.int64)
    costs = np.maximum(lengths, _MOST_CHARACTERS // _MOST_TEXTS)
    costs = np.minimum(costs, _MOST_CHARACTERS // least)
    return (rows[run] for run in chunks(costs, _MOST_CHARACTERS))


def _tokenize(texts: list[str], rows: np.ndarray) -> Tokens:
    settings = TextSettings(skipped_markup=("tags", "base64"))
    return tokenize_texts([texts[row] for row in rows.tolist()], settings).tokens


def _repeat_earlier_texts(tokens: Tokens) -> np.ndarray:
    """Mark each text that is a near-copy of one before it."""
    is_repeat = np.ones(len(tokens), bool)
    is_repeat[np.unique(CopyIndex.build(tokens).groups(), return_index=True)[1]] = False
    # The index takes what a tenth of the texts share for a footer, and skips it. So it misses a
    # template that is as common, which a few texts reveal when each is compared with all.
    shingles = _words_and_pairs(tokens)
    sizes = np.diff(shingles.indptr)
    shared = (shingles @ shingles[-_N_PROBES:].T).toarray()
    either = sizes[:, None] + sizes[-_N_PROBES:] - shared
    are_alike = (shared >= _LEAST_OVERLAP * either) & (either - shared <= _MOST_DIFFERENCES)
    for is_alike in are_alike.T:
        is_repeat[np.flatnonzero(is_alike)[1:]] = True
    return is_repeat


def _words_and_pairs(tokens: Tokens) -> sp.csr_array:
    """Return ones for each text's hashed words and pairs."""
    words = tokens.word_hashes[tokens.ids]
    before = np.where(tokens.positions > 0, np.roll(words, 1), np.uint32(1))
    columns = np.append(words, before * np.uint32(31) + words) % _N_BUCKETS
    counts = sparse.count_entries(np.tile(tokens.rows, 2), columns, (len(tokens), _N_BUCKETS))
    return sparse.ones_like(counts)


def _tfidf(tokens: Tokens) -> sp.csr_array:
    counts = sparse.count_entries(tokens.rows, tokens.ids, (len(tokens), len(tokens.words)))
    if not counts.nnz:
        return counts
    idf = smoothed_idf(np.bincount(counts.indices), len(tokens))
    weights = (1 + np.log(counts.data)) * idf[counts.indices]
    return normalize(sparse.with_data(counts, weights.astype(np.float32)))
