"""The report as HTML, from the files in ``templates``."""

from functools import cache
from typing import Any

from sk_textgraph._report.sections import list_sections, report_title
from sk_textgraph._utils.runtime import require


def render_page(data: dict[str, Any]) -> str:
    return _render(data, is_page=True)


def render_fragment(data: dict[str, Any]) -> str:
    """Return the report for a notebook, whose own styles it leaves alone."""
    # Notebooks read what lies between two dollar signs as mathematics, unless a tag intervenes.
    # The template puts users' text in no attribute and no chart, where a tag would not do.
    return _render(data, is_page=False).replace("$", "<span>$</span>")


def _render(data: dict[str, Any], is_page: bool) -> str:
    template = _environment().get_template("page.html.jinja")
    return template.render(title=report_title(data), sections=list_sections(data), is_page=is_page)


@cache
def _environment() -> Any:
    jinja2 = require("jinja2", "A report's HTML")
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
