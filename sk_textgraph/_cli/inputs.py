"""Which of a file's columns a fitted model reads, and in what form it takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from sk_textgraph._cli.console import Mistake
from sk_textgraph._cli.source import Source, as_text
from sk_textgraph._text.tables.columns import UNUSED


def column_kinds(model: Any) -> dict[Any, str]:
    """Return the kind of each column that a model was fitted to. Bare texts have no column."""
    names = getattr(model, "feature_names_in_", [])
    return getattr(model, "column_kinds_", dict.fromkeys(names, "text"))


def columns_read(model: Any) -> dict[Any, str]:
    return {name: kind for name, kind in column_kinds(model).items() if kind not in UNUSED}


def text_prefix(model: Any) -> str:
    """A table's words name their column, which says nothing if only one holds text."""
    texts = [name for name, kind in getattr(model, "column_kinds_", {}).items() if kind == "text"]
    return f"{texts[0]}: " if len(texts) == 1 else ""


@dataclass(frozen=True)
class Inputs:
    columns: dict[Any, str]  # the file's name for each of the model's columns
    is_table: bool

    @classmethod
    def match(
        cls, model: Any, source: Source, text: str | None, labels: Sequence[str] = ()
    ) -> Self:
        """``text`` is the user's choice of a column, for a model that reads only one."""
        wanted = list(columns_read(model)) or ["text"]
        is_table = hasattr(model, "column_kinds_")
        if len(wanted) > 1:
            if text:
                raise Mistake(f"--text is for a model of one column, but this one reads {wanted}.")
            advice = f"The model reads {wanted!r:.300}."
            return cls({name: source.column(name, advice) for name in wanted}, is_table)
        others = [name for name in source.names if name not in map(source.column, labels)]
        # For a model that names none, a lone column is the texts, unless its name may be a text.
        is_plain = source.format in ("lines", "folder")
        if not text and (is_plain or (len(others) == 1 and labels and not columns_read(model))):
            text = "text" if is_plain else others[0]
        found = source.column(text or wanted[0], "Name the texts' column with --text.")
        return cls({wanted[0]: found}, is_table)

    def take(self, cells_of: Any) -> Any:
        """Return ``X``, from a frame or a dictionary of the file's columns."""
        if self.is_table:
            columns = {name: list(cells_of[ours]) for name, ours in self.columns.items()}
            return pd.DataFrame(columns, dtype=object)
        (name,) = self.columns.values()
        return [cell if type(cell) is str else as_text(cell) for cell in cells_of[name]]

    def take_with(self, other: Self, frame: pd.DataFrame) -> Any:
        """Return one ``X`` from which each of two models can take its own columns."""
        are_texts = not (self.is_table or other.is_table)
        if self == other or (are_texts and [*self.columns.values()] == [*other.columns.values()]):
            return self.take(frame)
        columns = {
            name: frame[ours].tolist() for name, ours in (other.columns | self.columns).items()
        }
        for inputs in self, other:
            if not inputs.is_table:
                columns |= dict.fromkeys(inputs.columns, inputs.take(frame))
        return pd.DataFrame(columns, dtype=object)
