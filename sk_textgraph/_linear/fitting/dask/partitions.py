"""Reading and checking the user's partitions, and shuffling their rows into shards."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import tokenize
from dask.delayed import Delayed

from sk_textgraph._data.classes import Classes
from sk_textgraph._data.labels import materialize
from sk_textgraph._data.target import Target
from sk_textgraph._data.training_data import read_target
from sk_textgraph._data.weights import as_weights
from sk_textgraph._linear.fitting.dask.tasks import call, compute, each, register_size
from sk_textgraph._text.tables.table import Table
from sk_textgraph._text.texts import as_texts

_ROWS_TO_JUDGE_BY = 50_000  # a table's columns
_BYTES_IN_ANY_TEXT = 64  # what a text costs the solver however short it is
_FEWEST_SLICES = 32  # of a partition, if there are that many shards
_ONE_FRAME = (
    "Their rows may not be paired, since Dask reorders a frame's. Put them in one pandas or Dask "
    "frame first, and pass its columns: frame['text'], frame['label']."
)


@register_size
@dataclass(frozen=True, eq=False)
class Rows:
    """Checked texts, none of weight zero."""

    texts: list[str]
    target: Target
    weights: np.ndarray
    summary: "Summary"


@dataclass(frozen=True, eq=False)
class Summary:
    """All that the client learns of a partition."""

    n_texts: int
    n_bytes: int
    target: Target | None  # its classes alone, or None if it has no texts


def partitions_of(collection: Any, name: str = "X") -> list[Delayed]:
    # Optimised, two columns of one frame can come in different numbers of partitions.
    parts = collection.to_delayed(optimize_graph=False)
    if not isinstance(parts, np.ndarray):
        return parts
    if parts.size != len(parts):
        raise ValueError(f"{name} must be chunked by rows alone. Call its rechunk({{1: -1}}).")
    return parts.ravel().tolist()


def zip_partitions(X: Any, **others: Any) -> list[list[Any]]:
    """Return each partition of ``X`` with those of the others, or None for one not given."""
    columns: list[list[Any]] = [partitions_of(X)]
    for name, collection in others.items():
        parts = [None] * len(columns[0]) if collection is None else partitions_of(collection, name)
        if len(parts) != len(columns[0]):
            raise ValueError(
                f"X has {len(columns[0])} partitions and {name} has {len(parts)}. Take both from "
                "one Dask frame."
            )
        if collection is not None:
            _check_sources(X, collection, name)
        columns.append(parts)
    return [list(row) for row in zip(*columns, strict=True)]


def _check_sources(X: Any, other: Any, name: str) -> None:
    """Refuse collections whose rows Dask may have put in different orders."""
    have_indexes = [isinstance(each, dd.Series | dd.DataFrame) for each in (X, other)]
    if not any(have_indexes):  # bags and arrays keep the order that they were given
        return
    if not all(have_indexes):
        raise ValueError(f"Only one of X and {name} has an index to pair the rows by. {_ONE_FRAME}")
    # Once sorted, a shuffled index equals a new one, so the partitions would not show this.
    ours, theirs = _unsorted_indexes(X), _unsorted_indexes(other)
    if ours != theirs and not ours & theirs:
        raise ValueError(
            f"X and {name} had different indexes, and from_pandas sorted each by its own. "
            + _ONE_FRAME
        )


def _unsorted_indexes(collection: Any) -> set[str]:
    """Return a hash of each index that ``from_pandas`` sorted on the way to a collection."""
    sources = (step for step in collection.expr.walk() if type(step).__name__ == "FromPandas")
    indexes = (source.operand("frame").index for source in sources if source.operand("sort"))
    return {tokenize(index) for index in indexes if not index.is_monotonic_increasing}


def check_indexes(X: Any, **others: Any) -> None:
    """Refuse partitions that hold other rows than that of ``X``, or the same in another order."""
    for name, other in others.items():
        is_indexed = isinstance(other, pd.Series | pd.DataFrame)
        if is_indexed and len(other) == len(X) and not other.index.equals(X.index):
            raise ValueError(f"X and {name} have different indexes. {_ONE_FRAME}")


@contextmanager
def name_partition_in_errors(number: int, partition: Any) -> Iterator[None]:
    """Add to an error the partition that it is in, and the index of the row that it names."""
    try:
        yield
    except (TypeError, ValueError) as error:
        place = f"In partition {number}"
        row = re.search(r"\b[Rr]ow (\d+)", str(error))
        if row and isinstance(partition, pd.Series | pd.DataFrame):
            labels = partition.index[int(row[1]) :][:1].tolist()
            place += "".join(f", at index {label!r}" for label in labels)
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{place}: {error}") from error


def learn_table(frames: list[Delayed], judge: Callable[[Any], Table], seed: int) -> Table:
    """Judge the columns, and find their bins, by rows from all the partitions."""
    share = min(_ROWS_TO_JUDGE_BY / max(sum(compute(each(len, frames))), 1), 1)
    parts = [
        call(_sample_rows, frame, share=share, seed=[seed, i]) for i, frame in enumerate(frames)
    ]
    samples = compute(parts)
    filled = [sample for sample in samples if len(sample)] or samples
    # Partitions with different categories lose their type when they are joined.
    categorical = dict.fromkeys(filled[0].select_dtypes("category"), "category")
    return judge(pd.concat(filled, ignore_index=True).astype(categorical))


def read(X: Any, y: Any, sample_weight: Any, number: int, table: Table | None) -> Rows:
    with name_partition_in_errors(number, X):
        check_indexes(X, y=y, sample_weight=sample_weight)
        texts = as_texts(X if table is None else table.as_texts(X))
        # A whole partition may have no weight, which a whole corpus may not.
        has_weight = len(texts) and (
            sample_weight is None or np.any(np.asarray(sample_weight) != 0)
        )
        if not has_weight:
            if len(y) != len(texts):
                raise ValueError(
                    f"X and y differ in length: {len(texts)} texts and {len(y)} labels."
                )
            return Rows([], Classes(np.empty(0)), np.empty(0), Summary(0, 0, None))
        weights = as_weights(sample_weight, len(texts))
        rows = np.flatnonzero(weights)
        target = read_target(materialize(y), len(texts), rows)
    texts = [texts[row] for row in rows.tolist()]
    n_bytes = sum(len(text.encode("utf-8", "replace")) + _BYTES_IN_ANY_TEXT for text in texts)
    return Rows(texts, target, weights[rows], Summary(len(texts), n_bytes, target.without_texts()))


def summary_of(rows: Rows) -> Summary:
    return rows.summary


def unite(summaries: list[Summary]) -> Summary:
    target = None
    for number, summary in enumerate(summaries):
        if summary.target is not None:
            with name_partition_in_errors(number, None):
                target = target or summary.target
                target = target.with_names(target.united_names(summary.target))
    return Summary(
        n_texts=sum(summary.n_texts for summary in summaries),
        n_bytes=sum(summary.n_bytes for summary in summaries),
        target=target,
    )


def shuffle_into_shards(
    partitions: list[Delayed], summaries: list[Summary], classes: Target, n_shards: int, seed: int
) -> list[Delayed]:
    """Give each shard random rows from all over the corpus, however the partitions were sorted."""
    shard_bytes = sum(summary.n_bytes for summary in summaries) / n_shards
    slices: list[list[Delayed]] = [[] for _ in range(n_shards)]
    turn = 0
    for number, (partition, summary) in enumerate(zip(partitions, summaries, strict=True)):
        # A slice from every partition for every shard would be too many tasks on a large cluster.
        n_slices = max(_FEWEST_SLICES, math.ceil(8 * summary.n_bytes / shard_bytes))
        n_slices = min(n_slices, n_shards, summary.n_texts)
        for first in range(n_slices):
            which = slice(first, None, n_slices)
            task = call(_slice, partition, which=which, classes=classes, seed=[seed, number])
            slices[turn % n_shards].append(task)
            turn += 1
    return [call(_concatenate, *parts, seed=[seed, i]) for i, parts in enumerate(slices) if parts]


def _sample_rows(frame: pd.DataFrame, share: float, seed: list[int]) -> pd.DataFrame:
    return frame[np.random.default_rng(seed).random(len(frame)) < share]


def _slice(rows: Rows, which: slice, classes: Target, seed: list[int]) -> Rows:
    taken = np.random.default_rng(seed).permutation(len(rows.texts))[which]
    target = rows.target.take(taken).with_names(classes.names)
    texts = [rows.texts[row] for row in taken.tolist()]
    return Rows(texts, target, rows.weights[taken], Summary(len(texts), 0, classes))


def _concatenate(*slices: Rows, seed: list[int]) -> Rows:
    texts = list(chain.from_iterable(part.texts for part in slices))
    target = slices[0].target.with_texts_of([part.target for part in slices])
    weights = np.concatenate([part.weights for part in slices])
    order = np.random.default_rng(seed).permutation(len(texts))
    texts = [texts[row] for row in order.tolist()]
    return Rows(texts, target.take(order), weights[order], slices[0].summary)
