"""A corpus that needs no download."""

import importlib
import inspect

from sklearn.utils import Bunch

from sk_textgraph.datasets._records import split_records, to_bunch

_SUBPACKAGES = (
    "integrate",
    "interpolate",
    "linalg",
    "ndimage",
    "optimize",
    "signal",
    "sparse",
    "special",
    "stats",
)


def load_docstrings() -> Bunch:
    """Load the summaries of the installed SciPy's functions, labelled by subpackage.

    There are about 1,100 texts in 9 classes, of which a quarter are set aside for testing. They
    are read at run time, so they vary a little with SciPy's version.

    Returns
    -------
    corpus : sklearn.utils.Bunch
        ``X_train`` and ``X_test`` are lists of str, ``y_train`` and ``y_test`` are arrays of str,
        and ``DESCR`` says where they come from.

    Examples
    --------
    >>> from sk_textgraph.datasets import load_docstrings
    >>> corpus = load_docstrings()
    >>> sorted(set(corpus.y_train.tolist()))[:3]
    ['integrate', 'interpolate', 'linalg']
    """
    labels: dict[str, str] = {}  # keyed by text, since aliases share a docstring
    for name in _SUBPACKAGES:
        module = importlib.import_module(f"scipy.{name}")
        for attribute in sorted(module.__all__):
            member = getattr(module, attribute)
            if not callable(member):
                continue
            summary = _summary(inspect.getdoc(member) or "")
            if summary:
                labels.setdefault(summary, name)
    return to_bunch(
        split_records(list(labels), list(labels.values()), test_size=0.25),
        "Summaries of SciPy's functions and classes, labelled by subpackage. "
        "Written by the SciPy developers; BSD 3-Clause licence.",
    )


def _summary(docstring: str) -> str:
    """Return the first paragraph, skipping the signature that opens a compiled function's."""
    for paragraph in docstring.split("\n\n"):
        text = " ".join(paragraph.split())
        before_bracket, _, _ = text.partition("(")
        if not before_bracket.isidentifier():
            return text
    return ""
