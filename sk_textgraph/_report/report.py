"""The ``Report``: its data, and the forms that it is shown in."""

import copy
import json
import os
from pathlib import Path
from typing import Any


class Report:
    """What ``evaluate`` found. It prints as text, and a notebook shows it as a page.

    It holds figures and excerpts of some texts, and neither the model nor the rest of ``X``.

    Parameters
    ----------
    data : dict
        What ``to_dict`` gave, so a report that was kept as JSON can be shown again.

    Examples
    --------
    >>> import json
    >>> from sk_textgraph import LinearDGoWClassifier, Report, evaluate
    >>> model = LinearDGoWClassifier().fit(["oil rose", "a late goal"], ["energy", "sport"])
    >>> report = evaluate(model, ["oil fell", "what a goal"], ["energy", "sport"])
    >>> print(str(report).splitlines()[0])
    LinearDGoWClassifier on 2 labelled texts
    >>> Report(json.loads(report.to_json())).to_html() == report.to_html()
    True
    """

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    def to_dict(self) -> dict[str, Any]:
        """Give the report's data.

        Returns
        -------
        data : dict
            A copy, of only the types that JSON has. A figure that is undefined, and a part that
            does not apply, is None. A ``row`` is a position in ``X``, counted from zero.
        """
        return copy.deepcopy(self._data)

    def to_json(self) -> str:
        """Give ``to_dict`` as strict JSON.

        Returns
        -------
        json : str
            It is all ASCII.
        """
        return json.dumps(self._data, indent=2, allow_nan=False)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Give the report as one page, which has no script and loads nothing.

        Parameters
        ----------
        path : str or path-like, default=None
            A file to write the page to as well, in UTF-8.

        Returns
        -------
        html : str
            The page.
        """
        # The renderers are imported on use, so that importing the package does not wait for them.
        from sk_textgraph._report.page import render_page

        page = render_page(self._data)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def __repr__(self) -> str:
        from sk_textgraph._report.terminal import render_text

        return render_text(self._data)

    def _repr_html_(self) -> str:
        from sk_textgraph._report.page import render_fragment

        return render_fragment(self._data)
