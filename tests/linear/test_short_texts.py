"""Short texts' further features, and the mix of two costs that their folds choose."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from corpora import TOPICS, features_of, topical
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder, LinearDGoWClassifier
from sk_textgraph._data.classes import indicator
from sk_textgraph._linear import prior
from sk_textgraph._linear.fitting import mixing
from sk_textgraph._linear.prior import TextKind
from sk_textgraph._linear.svm import fit_svms

LETTERS = list("abcdefghijklm")


def made_up_words(n, rng):
    return ["".join(each) for each in rng.choice(LETTERS, (n, 6))]


def far_apart(n, seed=0):
    """The label is whether the first and third words agree, which no word or near edge tells."""
    rng = np.random.default_rng(seed)
    first, third = rng.integers(2, size=(2, n))
    between = made_up_words(n, rng)
    parts = zip(
        np.array(["red", "blue"])[first], between, np.array(["sky", "sea"])[third], strict=True
    )
    return list(map(" ".join, parts)), 1 * (first == third)


def with_endings(n, seed=0):
    """Each word is new, and its last two letters tell the label."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n)
    endings = np.array(["xy", "zw"])[labels]
    stems = made_up_words(n, rng)
    return [f"{stem}{ending}" for stem, ending in zip(stems, endings, strict=True)], labels


def extractor_of(model):
    return model._fitted().model.linear.extractor


@pytest.fixture
def few_are_enough(monkeypatch):
    monkeypatch.setattr(prior, "_FEWEST_SHORT_TEXTS", 50)


@pytest.fixture(scope="module")
def model():
    texts, labels = topical(1500)
    texts[1] += " garlicky"  # a subword counts only if two words have it
    return DGoWClassifier(max_epochs=2, random_state=0).fit(texts, labels)


def test_far_edges_learn_what_near_ones_cannot():
    texts, labels = far_apart(1500)
    with_far, without = (
        LinearDGoWClassifier(random_state=0).fit(texts[:n], labels[:n]).score(*far_apart(300, 1))
        for n in (1500, 900)
    )
    assert with_far > 0.95
    assert without < 0.8  # a linear score of the words can get three of the four pairs right


def test_short_subwords_are_features(few_are_enough):
    names = LinearDGoWClassifier().fit(*with_endings(100)).get_feature_names_out()
    assert {"…xy", "…zw", "…xy…", "…y"} <= set(names)


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda X, y: (X, y), TextKind.SHORT),
        (lambda X, y: (X[:40], y[:40]), TextKind.USUAL),
        (lambda X, y: (3 * X[:30], np.tile(y[:30], 3)), TextKind.USUAL),
        (lambda X, y: ([f"{text} " * 8 for text in X], y), TextKind.USUAL),
        (lambda X, y: (X, [{label} for label in y]), TextKind.USUAL),
        (lambda X, y: (pd.DataFrame({"text": X, "n": np.arange(90) % 7}), y), TextKind.TABLE),
    ],
    ids=["short", "few", "copies", "long", "tags", "table"],
)
def test_which_texts_count_as_short(change, kind, few_are_enough):
    assert extractor_of(LinearDGoWClassifier().fit(*change(*topical(90)))).text_kind is kind


def test_the_class_graphs_keep_their_window(few_are_enough):
    texts, labels = far_apart(100)
    (why,) = LinearDGoWClassifier().fit(texts, labels).explain(texts[:1])
    is_far = np.diff(why.edges)[:, 0] > 1
    assert is_far.sum() == 1
    assert why.in_graph[~is_far].any()
    assert not why.in_graph[is_far].any()


def test_a_builder_changes_nothing(few_are_enough):
    texts, labels = topical(90)
    alone = LinearDGoWClassifier(random_state=0).fit(texts, labels)
    piped = make_pipeline(DiscriminativeGraphBuilder(), LinearDGoWClassifier(random_state=0))
    assert_allclose(piped.fit(texts, labels).predict_proba(texts), alone.predict_proba(texts))


PROBES = ["crude oil and a late goal", "oilz zzar qqer", "zzar", "garlics", "of", "", "oil oil oil"]


def test_the_kernels_score_as_the_sparse_matrices_do(model):
    evidence = model._fitted().model
    tokens = features_of(PROBES).tokens
    features = evidence.linear.extractor.transform(tokens)
    assert_allclose(evidence.score(tokens).scores, evidence.svm.score(features).scores, atol=1e-4)


def test_explanations_stay_exact(model):
    assert_allclose([why.remainder for why in model.explain(PROBES)], 0, atol=1e-4)


def test_short_subwords_alone_do_not_make_a_word_known(model):
    # "zzar" shares "ar" with barrel and garlic, and "garlics" shares longer runs too.
    strange, blank, similar = model.predict_proba(["zzar", "", "garlics"])
    assert_array_equal(strange, blank)
    assert model.classes_[similar.argmax()] == "food"
    assert not model.is_confident(["zzar qqer oil"], 0.5).any()


def test_saving_and_compressing_keep_the_answers(model):
    loaded = pickle.loads(pickle.dumps(model))
    assert extractor_of(loaded).text_kind is TextKind.SHORT
    assert_array_equal(loaded.predict_proba(PROBES), model.predict_proba(PROBES))
    assert model.compress(len(pickle.dumps(model)) // 4).score(*topical(60, seed=1)) > 0.95


def test_batches_and_dask_keep_the_far_edges(few_are_enough):
    texts, labels = far_apart(200)
    frame = dd.from_pandas(pd.DataFrame({"text": texts, "label": labels}), npartitions=2)
    in_batches = LinearDGoWClassifier(random_state=0).partial_fit(texts[:100], labels[:100])
    in_batches.partial_fit(texts[100:], labels[100:])
    on_dask = LinearDGoWClassifier(random_state=0).fit(frame["text"], frame["label"])
    whole = LinearDGoWClassifier(random_state=0).fit(texts, labels)
    for each in in_batches, on_dask:
        assert each.score(*far_apart(100, seed=1)) > 0.9
        assert each._fitted().model.linear.graphs.pmi.nnz == (
            whole._fitted().model.linear.graphs.pmi.nnz
        )


def test_a_mix_scores_as_the_weighted_mean_of_its_svms():
    texts, labels = topical(60)
    features = features_of(texts)
    members = indicator(np.unique(labels, return_inverse=True)[1], 3)
    svms = fit_svms(features, members, np.ones(60), seed=0, cost_factors=(0.1, 10))
    loose, close = (svm.score(features).scores for svm in svms)
    assert np.abs(loose - close).max() > 0.1
    mixed = svms[0].mix_in(svms[1], 0.3).score(features).scores
    assert_allclose(mixed, 0.7 * loose + 0.3 * close, atol=1e-5)


def test_wrong_labels_lower_the_cost_and_batches_keep_it(few_are_enough):
    def cost_factor(model):
        return model._fitted().model.incremental.cost_factor

    rng = np.random.default_rng(0)
    texts, labels = topical(600)
    names = rng.choice(made_up_words(600, rng), (600, 3))  # by which an SVM can memorise a text
    texts = [" ".join([text, *each]) for text, each in zip(texts, names, strict=True)]
    spoiled = np.where(rng.random(600) < 0.5, rng.permutation(labels), labels)
    clean, noisy = (LinearDGoWClassifier(random_state=0).fit(texts, y) for y in (labels, spoiled))
    chosen = cost_factor(noisy)
    assert chosen < 0.4 < cost_factor(clean)
    assert cost_factor(pickle.loads(pickle.dumps(noisy)).partial_fit(*topical(30))) == chosen


def test_spare_folds_are_fitted_with_the_same_mix(few_are_enough, monkeypatch):
    texts, labels = topical(90)
    fitted = []
    svm = mixing.MixTrainer.svm
    monkeypatch.setattr(mixing.MixTrainer, "svm", lambda *a: fitted.append(a) or svm(*a))
    monkeypatch.setattr("sk_textgraph._dgow.estimator.N_TO_HOLD_OUT", 30)
    probabilities = DGoWClassifier(max_epochs=1, random_state=0).fit_predict_proba(texts, labels)
    assert len(fitted) == 3
    assert (np.unique(labels)[probabilities.argmax(axis=1)] == labels).mean() > 0.95


def test_held_out_texts_are_read_as_new_ones_are(few_are_enough):
    def with_marks(n, seed):
        """Each word is new. Its middle tells the label, and no run of four letters comes twice."""
        rng = np.random.default_rng(seed)
        labels = rng.integers(2, size=n)
        syllables = rng.choice([chr(code) for code in range(0xAC00, 0xD7A4)], (n, 4))
        marks = np.array(["가나", "다라"])[labels]
        words = [f"{a}{b}{mark}{c}{d}" for (a, b, c, d), mark in zip(syllables, marks, strict=True)]
        return [f"the {word}" for word in words], labels

    texts, labels = with_marks(300, seed=0)
    model = LinearDGoWClassifier(random_state=0)
    held_out = (model.fit_predict_proba(texts, labels).argmax(axis=1) == labels).mean()
    assert held_out == pytest.approx(model.score(*with_marks(300, seed=1)), abs=0.12)


@pytest.mark.parametrize(("most", "kind"), [(1000, TextKind.SHORT), (100, TextKind.USUAL)])
def test_unlabelled_texts_count_towards_the_limit(most, kind, few_are_enough, monkeypatch):
    monkeypatch.setattr(prior, "_MOST_SHORT_TEXTS", most)
    model = LinearDGoWClassifier(random_state=0)
    model.fit(*topical(90), X_unlabeled=topical(120, seed=1)[0])
    assert extractor_of(model).text_kind is kind


def test_a_far_edge_that_no_text_took_explains_nothing(model):
    (why,) = model.explain(["qqq crude oil"])
    scores = dict(zip(map(tuple, why.edges.tolist()), why.edge_scores, strict=True))
    assert scores[1, 2] != 0
    assert scores[0, 2] == 0


def test_without_edges_an_explanation_has_no_far_ones(few_are_enough):
    (why,) = LinearDGoWClassifier(use_edges=False).fit(*topical(90)).explain(["the crude oil"])
    assert why.edges.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("params", "more_data"),
    [
        ({"use_edges": False}, {}),
        ({"use_subwords": False}, {}),
        ({"stop_words": "english"}, {}),
        ({"min_df": 2}, {}),
        ({"class_keywords": TOPICS}, {}),
        ({"class_weight": "balanced"}, {"sample_weight": np.arange(211) % 4}),
        ({}, {"groups": np.arange(211) % 2}),
        ({}, {"groups": np.zeros(211)}),
    ],
    ids=lambda value: "-".join(value),
)
def test_short_texts_go_with_other_options(params, more_data, few_are_enough):
    texts, labels = topical(210)
    model = LinearDGoWClassifier(random_state=0, **params)
    # This class has one text, whose words are hidden.
    model.fit([*texts, "violin sonata"], [*labels, "music"], **more_data)
    assert extractor_of(model).text_kind is TextKind.SHORT
    assert model.score(*topical(60, seed=1)) > 0.95
    assert_allclose([why.remainder for why in model.explain(PROBES)], 0, atol=1e-4)
    if "class_keywords" not in params:
        assert model.partial_fit(*topical(30, seed=2)).score(*topical(60, seed=1)) > 0.95


def test_a_class_of_one_short_text_can_win():
    texts, labels = topical(1500)
    model = LinearDGoWClassifier(random_state=0).fit([*texts, "violin sonata"], [*labels, "music"])
    assert model.predict(["violin sonata"]).tolist() == ["music"]
