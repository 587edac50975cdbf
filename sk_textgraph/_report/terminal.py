"""The report as plain text. It is the page's summary: no charts, and the top of each list."""

import textwrap
import unicodedata
from collections.abc import Iterator
from typing import Any

from sk_textgraph._report.blocks import Block, Bullets, Cards, Charts, Quote, Quotes, Table
from sk_textgraph._report.sections import list_sections, report_title

_WIDTH = 100
_N_ROWS = 15
_N_QUOTES = 3
_N_WORDS = 4


def render_text(data: dict[str, Any]) -> str:
    title = report_title(data)
    lines = [title, "=" * len(title)]
    for section in list_sections(data):
        lines += ["", section.title, "-" * len(section.title)]
        for block in section.blocks:
            lines += _draw(block)
    return "\n".join(lines)


def _draw(block: Block) -> Iterator[str]:
    match block:
        case Bullets():
            for item in block.items:
                yield _wrap(item, "* ", "  ")
        case Cards():
            for card in block.cards:
                yield f"{card.title}: {card.value} ({'; '.join(card.notes)})"
                yield _wrap(card.meaning, "  ", "  ")
        case Table():
            yield from _draw_table(block)
        case Quotes():
            yield _wrap(block.text, "* ", "  ")
            for quote in block.quotes[: _N_QUOTES if block.is_open else 0]:
                yield from _draw_quote(quote)
        case Charts():
            pass
        case _:
            yield _wrap(block.text)


def _draw_table(table: Table) -> Iterator[str]:
    rows = [table.header, *table.rows[:_N_ROWS]]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for place, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - _width(cell))
            cells.append(cell + padding if place < table.n_worded else padding + cell)
        yield ("  " + "  ".join(cells)).rstrip()
    if len(table.rows) > _N_ROWS:
        yield f"  and {len(table.rows) - _N_ROWS:,} more"


def _draw_quote(quote: Quote) -> Iterator[str]:
    yield _wrap(quote.caption, "    ", "    ")
    text = " ".join("".join(piece for piece, _ in quote.pieces).replace("\n", " | ").split())
    yield textwrap.fill(
        text or "(no text)",
        _WIDTH,
        initial_indent="      > ",
        subsequent_indent="      > ",
        max_lines=2,
        placeholder="…",
    )
    strongest = sorted(quote.pieces, key=lambda piece: -piece[1])
    words = dict.fromkeys(" ".join(piece.split()) for piece, weight in strongest if weight > 0)
    if words:
        listed = ", ".join(list(words)[:_N_WORDS])
        yield _wrap(f"for {quote.explained}: {listed}", "      ", "      ")


def _wrap(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )


def _width(cell: str) -> int:
    """Return a cell's width in a terminal, where a wide character takes two and a mark none."""
    visible = (each for each in cell if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in visible)
