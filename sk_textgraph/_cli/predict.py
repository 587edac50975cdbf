"""The ``predict`` verb: a batch of rows is read, answered and written before the next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from tqdm import tqdm

from sk_textgraph import Explanation
from sk_textgraph._cli.console import Mistake, say
from sk_textgraph._cli.formats import ReadOptions
from sk_textgraph._cli.inputs import Inputs, column_kinds, text_prefix
from sk_textgraph._cli.models import load_classifier
from sk_textgraph._cli.scores import Scorer, Scores
from sk_textgraph._cli.source import Source, find_column, open_source
from sk_textgraph._cli.writing import (
    WRITERS,
    OutputLayout,
    output_delimiter,
    output_suffix,
    refuse_overwriting,
    whole_file,
)

ROWS_IN_A_BATCH = 10_000
_MOST_PROBABILITIES = 5_000_000  # in a batch, however many the classes
_N_MAIN_WORDS = 5
_DECIMALS = 4


@dataclass
class Answers:
    """Makes the columns that are added to the input's."""

    model: Any
    top: int | None
    precision: float | None
    explain: bool
    has_lists: bool  # whether the output's cells can hold them
    has_decimal_comma: bool
    n_rows: int = 0
    n_confident: int = 0

    @property
    def names(self) -> list[str]:
        optional = ["top_labels", "top_probabilities"] * (self.top is not None)
        optional += ["confident"] * (self.precision is not None) + ["main_words"] * self.explain
        return ["predicted", "probability", *optional]

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model)

    def arrow_types(self) -> list[Any]:
        import pyarrow as pa

        label = pa.array(self.model.classes_.tolist()).type
        wrap = pa.list_ if self.scorer.has_tags else lambda kind: kind
        types = {
            "predicted": wrap(label),
            "probability": wrap(pa.float64()),
            "top_labels": pa.list_(label),
            "top_probabilities": pa.list_(pa.float64()),
            "confident": pa.bool_(),
            "main_words": pa.list_(pa.string()),
        }
        return [types[name] for name in self.names]

    def columns(self, X: Any) -> list[list[Any]]:
        scores = self.scorer.score(X, self.top or 1)
        self.n_rows += len(X)
        columns = self._labels_and_shares(scores, *scores.is_chosen.nonzero())
        if self.scorer.has_tags:
            columns = self._by_row(columns, scores.is_chosen.sum(axis=1))
        if self.top is not None:
            best = scores.best(self.top)
            rows = np.arange(len(X)).repeat(best.shape[1])
            listed = self._labels_and_shares(scores, rows, best.ravel())
            columns += self._by_row(listed, np.bincount(rows))
        if self.precision is not None:
            columns.append(self.model.is_confident(X, self.precision).tolist())
            self.n_confident += sum(columns[-1])
        if self.explain:
            columns.append([self._cell(self._main_words(why)) for why in self.model.explain(X)])
        return columns

    def _labels_and_shares(
        self, scores: Scores, rows: np.ndarray, places: np.ndarray
    ) -> list[list[Any]]:
        labels = self.model.classes_[scores.columns[rows, places]].tolist()
        shares = scores.probabilities[rows, places].astype(float).round(_DECIMALS).tolist()
        if self.has_decimal_comma:
            shares = [str(share).replace(".", ",") for share in shares]
        return [labels, shares]

    def _by_row(self, columns: list[list[Any]], counts: np.ndarray) -> list[list[Any]]:
        """Gather so many of each column's values into each cell."""
        spans = list(pairwise([0, *counts.cumsum().tolist()]))
        return [[self._cell(each[a:b]) for a, b in spans] for each in columns]

    def _main_words(self, why: Explanation) -> list[str]:
        totals: Counter[str] = Counter()
        for word, score in zip(why.words, why.totals.tolist(), strict=True):
            totals[word.removeprefix(self._text_prefix)] += score
        return [word for word, score in totals.most_common(_N_MAIN_WORDS) if score > 0]

    @cached_property
    def _text_prefix(self) -> str:
        return text_prefix(self.model)

    def _cell(self, values: list[Any]) -> Any:
        return values if self.has_lists else "; ".join(map(str, values))


def predict(
    model_path: str,
    file: str,
    reading: ReadOptions,
    *,
    output: str,
    text: str | None,
    top: int | None,
    precision: float | None,
    explain: bool,
    keep_formulas: bool,
    as_json: bool,
) -> None:
    suffix = output_suffix(output, as_json)
    refuse_overwriting([output], [file, model_path])
    model = load_classifier(model_path)
    if precision is not None and not hasattr(model, "is_confident"):
        raise Mistake("This model cannot mark confident rows. Leave out --precision.")
    if explain and not hasattr(model, "explain"):
        raise Mistake("This model cannot explain its answers. Leave out --explain.")

    with open_source(file, reading) as source, whole_file(output) as sink:
        inputs = Inputs.match(model, source, text)
        # Decimal commas go with semicolons.
        has_semicolons = output_delimiter(source, suffix) == ";"
        answers = Answers(
            model, top, precision, explain, suffix in (".jsonl", ".parquet"), has_semicolons
        )
        if taken := [name for name in answers.names if find_column(name, source.names)]:
            raise Mistake(f"{source.name} already has the columns {taken}. Rename or remove them.")
        types = answers.arrow_types() if suffix == ".parquet" else [None] * len(answers.names)
        added = dict(zip(answers.names, types, strict=True))
        layout = OutputLayout.of(source, source.names, added, suffix, output != "-", keep_formulas)
        WRITERS[suffix](sink, layout, _answered_batches(source, inputs, answers))
    source.announce()
    where = "" if output == "-" else f" in {output}"
    sure = "" if precision is None else f", of which {answers.n_confident:,} are confident"
    say(f"Predicted {answers.n_rows:,} rows{where}{sure}.")


def _answered_batches(
    source: Source, inputs: Inputs, answers: Answers
) -> Iterator[list[Sequence[Any]]]:
    kinds = column_kinds(answers.model)
    texts = [ours for name, ours in inputs.columns.items() if kinds.get(name, "text") == "text"]
    size = min(ROWS_IN_A_BATCH, _MOST_PROBABILITIES // answers.scorer.width(answers.top or 1) + 1)
    with tqdm(unit=" rows", disable=None, leave=False) as progress:  # None: only on a terminal
        for numbers, columns in source.batches(size):
            if texts and not all(columns[texts[0]]):
                # A row with no text may be one of totals or of units, and its answer means little.
                for row, number in enumerate(numbers):
                    if not any(columns[name][row] for name in texts):
                        source.note("Rows answered though they have no text", number)
            yield [*columns.values(), *answers.columns(inputs.take(columns))]
            progress.update(len(numbers))
