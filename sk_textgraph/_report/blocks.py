"""What a section is made of. The page and the terminal each draw these, and know no figures.

Users' text has passed through ``printable`` or ``show_name`` before it enters a block.
"""

from dataclasses import dataclass, field
from typing import NamedTuple


class Card(NamedTuple):
    title: str
    value: str
    notes: list[str]
    meaning: str


class Curve(NamedTuple):
    name: str
    points: list[tuple[float, float]]  # shares, from 0 to 1


class Chart(NamedTuple):
    x_title: str
    y_title: str
    curves: list[Curve]
    has_diagonal: bool = False


class Quote(NamedTuple):
    caption: str
    pieces: list[tuple[str, float]]  # runs of text, each with its weight from -1 to 1
    explained: str  # the class that a positive weight speaks for


@dataclass
class Block:
    """A paragraph, or the base of any other block."""

    text: str = ""

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()


@dataclass
class Bullets(Block):
    items: list[str] = field(default_factory=list)


@dataclass
class Cards(Block):
    cards: list[Card] = field(default_factory=list)


@dataclass
class Charts(Block):
    charts: list[Chart] = field(default_factory=list)


@dataclass
class Table(Block):
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    n_worded: int = 1  # the first columns, which hold words; the others hold numbers
    shades: list[list[float]] | None = None  # for each number, from -1 to 1


@dataclass
class Quotes(Block):
    """Texts under a line that the page unfolds."""

    quotes: list[Quote] = field(default_factory=list)
    is_open: bool = False


class Section(NamedTuple):
    title: str
    blocks: list[Block]
