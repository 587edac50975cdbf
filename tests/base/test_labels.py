"""Tags in every container, and labels that a file has turned into strings."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from corpora import CODES, X_NEW, X
from estimators import CLASSIFIERS
from numpy.testing import assert_array_equal

from sk_textgraph._data.labels import as_labels

LINEAR = CLASSIFIERS["linear"]
FLAGS = np.eye(3, dtype=int)[CODES]

HOLDERS = {
    "pandas": pd.Series,
    "pandas of arrays": lambda rows: pd.Series(list(np.array(rows, float))),
    "pandas frame": lambda rows: pd.DataFrame({"tags": rows}),
    "polars": pl.Series,
    "polars frame": lambda rows: pl.DataFrame({"tags": rows}),
    "arrow": pa.array,
    "arrow column": lambda rows: pa.chunked_array([rows]),
    "frame of strings": lambda rows: pd.DataFrame(rows).astype(str),
    "frame of words": lambda rows: pd.DataFrame(rows).astype(bool).astype(str),
    "lists of strings": lambda rows: np.array(rows).astype(str).tolist(),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_rows_of_flags_are_tags_whatever_holds_them(holder):
    tags = HOLDERS[holder](FLAGS.tolist())
    model, expected = LINEAR().fit(X, tags), LINEAR().fit(X, FLAGS)
    assert_array_equal(model.predict_proba(X_NEW), expected.predict_proba(X_NEW))
    assert_array_equal(model.predict(X_NEW), expected.predict(X_NEW))
    assert model.score(X[::-1], tags) == expected.score(X[::-1], FLAGS) < 0.5


def test_rows_of_flags_that_differ_in_length_are_refused():
    with pytest.raises(ValueError, match="differ in length"):
        LINEAR().fit(X[:3], pd.Series([[1, 0, 0], [0, 1], [0, 0, 1]]))


def test_a_later_series_of_numbered_tags_is_no_matrix():
    model = LINEAR().fit(X, [[0, 1], [2], []] * 30).partial_fit(X[:2], pd.Series([[0, 1]] * 2))
    assert model.classes_.tolist() == [0, 1, 2]


def test_an_empty_tag_is_missing():
    with pytest.raises(ValueError, match="row 2 is missing"):
        LINEAR().fit(X[:3], [cell.split(",") for cell in ("a,b", "b", "")])


@pytest.mark.parametrize(
    "label",
    ["['a']", '["a","b"]', "['a' 'b']", "('a',)", "{'a', 'b'}", "[1, 0]", "[1 0]", "{a,b}"],
)
def test_a_list_written_as_a_string_is_refused(label):
    with pytest.raises(ValueError, match="written as a string"):
        as_labels([label, "[]"], 2)


@pytest.mark.parametrize(
    "labels",
    [["[bug]", "[feature]"], ["(0, 10]", "(10, 20]"], ["[0,10]", "(10,20]"], ["a, b", "(none)"]],
)
def test_other_brackets_are_labels(labels):
    assert as_labels(labels, 2).tolist() == labels
