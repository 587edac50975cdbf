"""A large corpus is worked through a piece at a time, and loses its rarest edges."""

import numpy as np
import pandas as pd
import pytest
from corpora import CODES, X_NEW, X, features_of, token_lists, y
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph._data.classes import indicator
from sk_textgraph._linear import features, objective
from sk_textgraph._linear.counts import Counts
from sk_textgraph._text import copies, tokens

TABLE = pd.DataFrame({"text": X, "again": X[::-1], "size": np.arange(90) % 7})
TAGS = [[label, "even"][: 2 - row % 2] for row, label in enumerate(y)]


@pytest.mark.parametrize(("texts", "labels"), [(X, y), (TABLE, y), (X, TAGS)])
def test_the_size_of_a_piece_changes_nothing(texts, labels, monkeypatch):
    def fitted():
        return LinearDGoWClassifier(window=3, min_df=3, random_state=0).fit(texts, labels)

    whole = fitted()
    expected = whole.predict_proba(texts)
    monkeypatch.setattr(tokens, "_TOKENS_AT_ONCE", 200)
    monkeypatch.setattr(objective, "_ENTRIES_AT_ONCE", 200)
    monkeypatch.setattr(copies, "_TEXTS_AT_ONCE", 40)
    pieces = fitted()
    assert_allclose(pieces.predict_proba(texts), expected, atol=1e-6)
    assert_array_equal(
        *(model._fitted().model.linear.graphs.pmi.toarray() for model in (whole, pieces))
    )


def test_dropping_the_edges_seen_once_changes_no_weight(monkeypatch):
    def fitted():
        return LinearDGoWClassifier(random_state=0).fit(X + X_NEW, np.arange(120) % 3 == 0)

    whole = fitted()
    monkeypatch.setattr(features, "MOST_WITH_SINGLES", 10)
    pruned = fitted()
    assert len(pruned.vocabulary_) < len(whole.vocabulary_) - 100
    assert (
        pruned._fitted().model.linear.graphs.pmi.nnz < whole._fitted().model.linear.graphs.pmi.nnz
    )
    kept = [whole.vocabulary_[name] for name in pruned.vocabulary_]
    assert_allclose(pruned.coef_.sign().toarray(), whole.coef_[:, kept].sign().toarray())
    assert pruned.coef_.nnz == whole.coef_.nnz


@given(token_lists, st.data())
def test_counts_add_up_and_take_away(rows, data):
    assume(any(rows))
    texts = features_of(list(map(" ".join, rows)))
    members = indicator(CODES[: len(rows)], 3)
    is_first = np.arange(len(rows)) < data.draw(st.integers(0, len(rows)))
    first, second, both = (
        Counts.of(texts, members, np.flatnonzero(mask))
        for mask in (is_first, ~is_first, is_first | True)
    )
    for ours, theirs in (first + second, both), (both - second, first):
        assert (ours.n_texts, *ours.class_sizes) == (theirs.n_texts, *theirs.class_sizes)
        for kind in range(3):
            assert_array_equal(ours.totals[kind], theirs.totals[kind])
            assert_array_equal(ours.by_class[kind].toarray(), theirs.by_class[kind].toarray())
    holders = [sum(word in row for row in rows) for word in texts.extractor.vocabulary.words]
    assert both.totals[0].tolist() == holders
