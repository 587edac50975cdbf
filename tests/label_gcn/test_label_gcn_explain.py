"""The Label GCN's explanations, against its predictions and against finite differences."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from corpora import TOPICS, X_NEW, X, y
from numpy.testing import assert_allclose

from sk_textgraph import LabelGCNClassifier
from sk_textgraph._text.tokenizer import tokenize

TEXTS = [*X_NEW[:6], "", "zebra", "Oil zebra oil soup goal oil"]


@cache
def fit(propagation="directed", n_layers=2):
    model = LabelGCNClassifier(propagation=propagation, n_layers=n_layers, max_epochs=15)
    return model.set_params(random_state=0, device="cpu").fit(X, y)


@pytest.mark.parametrize("propagation", ["directed", "symmetric"])
@pytest.mark.parametrize("n_layers", [1, 2, 3])
@pytest.mark.parametrize("against", [None, "food"])
def test_the_words_shares_add_up_to_the_log_odds(propagation, n_layers, against):
    model = fit(propagation, n_layers)
    rows = np.log(model.predict_proba(TEXTS))
    for why, row in zip(model.explain(TEXTS, against), rows, strict=True):
        logs = dict(zip(model.classes_, row, strict=True))
        lead = pytest.approx(logs[why.label] - logs[why.against], abs=1e-4)
        assert logs[why.label] == row.max()
        assert why.score == lead
        if why.text in ("", "zebra"):
            assert why.bias == lead
            assert not why.word_scores.any()
        else:
            assert why.word_scores.sum() == lead
        assert why.to_frame()["score"].sum() == lead
        assert len(why.edges) == 0
        assert "marks an edge" not in why.to_html()
    assert model.explain([]) == []


def test_a_words_share_is_how_fast_the_score_grows_with_its_messages():
    classifier = fit(n_layers=3)
    model = classifier._model
    (why,) = classifier.explain(TEXTS[-1:], "sport", label="energy")
    tokens = tokenize(TEXTS[-1:])

    def lead(word, factor):
        factors = np.where(classifier.words_ == word, factor, 1.0)[:, None]
        vectors = [factors * layer for layer in model.word_vectors]
        louder = replace(model, table=factors * model.table, word_vectors=vectors)
        logits = dict(zip(classifier.classes_, louder.embed(tokens)[-1][0], strict=True))
        return logits["energy"] - logits["sport"]

    slopes = [(lead(word, 1 + 1e-6) - lead(word, 1)) / 1e-6 for word in why.words]
    repeats = [why.words.count(word) for word in why.words]
    assert_allclose(why.word_scores, np.divide(slopes, repeats), atol=1e-4)
    assert (why.word_scores != 0).tolist() == [True, False, True, True, True, True]


@pytest.mark.parametrize("propagation", ["directed", "symmetric"])
def test_top_words_are_the_topics_and_weigh_what_they_score_alone(propagation):
    model = fit(propagation)
    for column, (label, pairs) in enumerate(model.top_words(3).items()):
        words, weights = zip(*pairs, strict=True)
        assert set(words) <= set(TOPICS[label])
        logits = model.decision_function(words)
        assert_allclose(weights, logits[:, column] - logits.mean(axis=1), atol=1e-4)
    assert not hasattr(model, "top_edges")
