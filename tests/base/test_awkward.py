"""Near-copies, repeats, groups, tiny classes, odd weights and odd labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from corpora import X_NEW, Y_NEW, X, noise, topical, y
from estimators import CLASSIFIERS, quick
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sk_textgraph import DiscriminativeGraphBuilder
from sk_textgraph._data.classes import Classes
from sk_textgraph._data.folds import assign_folds
from sk_textgraph._data.repeats import _agreement
from sk_textgraph._data.weights import combine_weights
from sk_textgraph.datasets import fetch_corpus

CORPORA = Path(__file__).parents[3] / "shared" / "corpora"
LINEAR = CLASSIFIERS["linear"]
CALIBRATED = pytest.mark.parametrize("name", ["linear", "dgow"])
NOISE, COINS = noise(200)
NEW_NOISE, NEW_COINS = noise(200, seed=1)


def with_tickets(texts, n_copies):
    return [f"{text} ticket {row}" for row, text in enumerate(np.repeat(texts, n_copies))]


@CALIBRATED
def test_near_copies_leave_the_probabilities_honest(name):
    alone, copied = (
        CLASSIFIERS[name]().fit(*data).predict_proba(NEW_NOISE)
        for data in [(NOISE, COINS), (with_tickets(NOISE, 4), np.repeat(COINS, 4))]
    )
    assert copied.max(axis=1).mean() < alone.max(axis=1).mean() + 0.03
    assert log_loss(NEW_COINS, copied) < log_loss(NEW_COINS, alone) + 0.05


def authors():
    """Each author has a signature and one label, and the texts say nothing else."""
    ids = np.arange(200) % 50
    texts = [f"{text} by{i} from{i} at{i}" for text, i in zip(NOISE, ids, strict=True)]
    return texts, np.random.default_rng(0).permutation(np.arange(50) % 2)[ids], ids


def test_groups_are_held_out_together():
    texts, labels, ids = authors()
    names = pd.Series([f"author {i}" for i in ids], index=range(5, 205))
    for groups, low, high in (None, 0.9, 1), (names, 0.3, 0.65):
        probabilities = LINEAR().fit_predict_proba(texts, labels, groups=groups)
        assert low <= np.mean(probabilities.argmax(axis=1) == labels) <= high
        builder = DiscriminativeGraphBuilder(output="scores", random_state=0)
        scores = builder.fit_transform(texts, labels, groups=groups)
        first, second = np.flatnonzero(["walk" in x for x in builder.get_feature_names_out()])
        assert low <= np.mean((scores[:, second] > scores[:, first]) == labels) <= high


@pytest.mark.parametrize("requested", [True, False])
def test_groups_are_routed_only_on_request(requested):
    texts, labels, ids = authors()
    with config_context(enable_metadata_routing=True):
        model = LINEAR().set_fit_request(groups=True) if requested else LINEAR()
        options = {"cv": GroupKFold(2), "return_estimator": True, "return_indices": True}
        result = cross_validate(model, texts, labels, params={"groups": ids}, **options)
    rows = result["indices"]["train"][0]
    groups = ids[rows] if requested else None
    expected = LINEAR().fit(np.array(texts)[rows], labels[rows], groups=groups)
    assert_allclose(result["estimator"][0].predict_proba(texts), expected.predict_proba(texts))


def test_every_classifier_takes_groups(make):
    make = quick(make)
    assert make().fit(X, y, groups=np.zeros(len(X))).predict(X_NEW).shape == Y_NEW.shape
    with pytest.raises(ValueError, match="a value for each of the 90 texts"):
        make().fit(X, y, groups=[1, 2])
    with pytest.raises(ValueError, match="group in row 1 is missing"):
        make().fit(X, y, groups=["a", pd.NA] * 45)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2)), min_size=1), st.integers(2, 5))
def test_no_group_is_parted(pairs, n_folds):
    groups, labels = np.array(pairs).T
    folds = assign_folds(groups, labels, n_folds, np.random.default_rng(0))
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert (len(set(folds)) > 1) == (len(set(groups)) > 1)


@pytest.mark.parametrize("name", ["linear", "dgow", "label_gcn", "rgcn_bert"])
def test_canned_messages_are_met_with_confidence(name):
    rows = np.arange(400) % 40
    messages = np.array(NOISE[:40])
    model = CLASSIFIERS[name]().fit(messages[rows], rows if name != "rgcn_bert" else rows % 2)
    right = model.score(messages, np.arange(40) % len(model.classes_))
    assert model.predict_proba(messages).max(axis=1).mean() > right - 0.05
    if name in ("linear", "dgow"):
        assert right == 1
        assert model.predict_proba(with_tickets(messages, 1)).max(axis=1).mean() > 0.9
        assert model.predict_proba(NEW_NOISE).max(axis=1).mean() < 0.5
        (why,) = model.explain(messages[:1])
        second, first = np.sort(model.decision_function(messages[:1])[0])[-2:]
        assert why.totals.sum() + why.bias == pytest.approx(first - second, rel=1e-3)


def test_canned_messages_whose_labels_disagree_stay_in_doubt():
    rng = np.random.default_rng(0)
    rows = np.arange(1200) % 40
    labels = np.where(rng.random(1200) < 0.25, 1 - rows % 2, rows % 2)
    model = LINEAR().fit(np.array(NOISE)[rows], labels)
    assert model.predict_proba(NOISE[:40]).max(axis=1).mean() == pytest.approx(0.75, abs=0.07)


def test_agreement_by_hand():
    # All three of the first group are right. In the second, the two 0s each meet a tie.
    copies = np.array([0, 0, 0, 1, 1, 1, 2, 2])
    labels = np.array([1, 1, 1, 0, 1, 0, 0, 1])
    assert _agreement(copies, labels, np.ones(8)) == pytest.approx((3 + 1 + 0 + 1) / (8 + 2))


def drawn(corpus, sizes, seed):
    rng = np.random.default_rng(seed)
    by_class = [np.flatnonzero(corpus.y_train == label) for label in np.unique(corpus.y_train)]
    sizes = np.broadcast_to(sizes, len(by_class))
    rows = np.concatenate([rng.permutation(x)[:n] for x, n in zip(by_class, sizes, strict=True)])
    return np.array(corpus.X_train, object)[rows], corpus.y_train[rows]


@pytest.mark.skipif(not CORPORA.is_dir(), reason="needs the benchmark corpora")
def test_two_texts_a_class_do_as_well_as_the_word_svm():
    corpus = fetch_corpus("bbc", data_home=CORPORA)
    svm = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC())
    test = corpus.X_test[::5], corpus.y_test[::5]
    draws = [drawn(corpus, 2, seed) for seed in range(6)]
    ours, theirs = (np.mean([x.fit(*draw).score(*test) for draw in draws]) for x in (LINEAR(), svm))
    assert ours >= theirs


@CALIBRATED
def test_classes_of_one_text_get_their_share(name):
    """Half of a new text's words are its class's."""
    rng = np.random.default_rng(0)

    def text(label):
        return " ".join(f"c{rng.choice([label, 99])}w{rng.integers(25)}" for _ in range(12))

    labels = np.array([0, 1, 2] * 40 + list(range(3, 30)))
    model = CLASSIFIERS[name]().fit([text(label) for label in labels], labels)
    new = np.arange(300) % 30
    probabilities = model.predict_proba([text(label) for label in new])
    accuracy = np.mean(probabilities.argmax(axis=1) == new)
    assert accuracy > 0.5
    assert probabilities[new > 2, :3].sum(axis=1).mean() < 0.3


@pytest.mark.parametrize("name", ["linear", "dgow", "label_gcn"])
def test_one_huge_weight_leaves_the_others_teaching(name):
    texts, labels = topical(150)
    weights = np.ones(150)
    weights[0] = 1e6
    assert CLASSIFIERS[name]().fit(texts, labels, weights).score(X_NEW, Y_NEW) > 0.9


@pytest.mark.parametrize(("weight", "class_weight"), [(1e6, None), (1e300, None), (1, "balanced")])
def test_a_heavy_class_of_one_text_does_not_take_the_others(weight, class_weight):
    weights = [1 / weight] * 200 + [weight]
    model = LINEAR(class_weight=class_weight).fit([*NOISE, "odd"], [*COINS, 2], weights)
    assert np.mean(model.predict(NEW_NOISE) == 2) < (0.5 if class_weight else 0.05)


@CALIBRATED
@pytest.mark.parametrize("counts", [[70, 30], [30, 70], [7000, 3000]])
def test_weights_may_stand_for_counts(name, counts):
    texts, labels = [*NOISE, "a canned reply", "a canned reply"], [*COINS, 0, 1]
    model = CLASSIFIERS[name]().fit(texts, labels, [1] * 200 + counts)
    assert model.predict_proba(texts[-1:])[0] == pytest.approx(counts / np.sum(counts), abs=0.06)


def test_a_batchs_weights_may_stand_for_counts():
    texts, labels = [*NEW_NOISE, "a canned reply", "a canned reply"], [*NEW_COINS, 0, 1]
    model = LINEAR().fit(NOISE, COINS).partial_fit(texts, labels, None, [1] * 200 + [70, 30])
    assert model.predict_proba(texts[-1:])[0, 0] == pytest.approx(0.7, abs=0.06)


@CALIBRATED
def test_balanced_weights_find_a_class_of_one_in_a_hundred(name):
    rng = np.random.default_rng(0)

    def texts_of(labels):
        """A quarter of the rare class's words are among the first fifty."""
        highs = np.where(rng.random((len(labels), 20)) < 0.25 * labels[:, None], 50, 1000)
        return [" ".join(f"w{i}" for i in row) for row in rng.integers(highs)]

    labels, new = np.arange(1500) % 100 == 0, np.arange(400) % 2 == 0
    model = CLASSIFIERS[name](class_weight="balanced").fit(texts_of(labels), labels)
    is_right = model.predict(texts_of(new)) == new
    assert min(is_right[new].mean(), is_right[~new].mean()) > 0.5


def test_weights_are_trimmed_only_when_a_few_would_take_all():
    codes = np.arange(100) // 95
    target = Classes(np.arange(2), codes)
    for weights in np.where(codes, 1e3, 1), np.linspace(0.01, 5, 100):
        assert_allclose(
            combine_weights(weights, None, target, np.arange(100)), weights / weights.mean()
        )
    trimmed = combine_weights(np.append(1e6, np.ones(99)), None, target, np.arange(100))
    # (99 + c)² = 25 (99 + c²)
    assert trimmed[0] / trimmed[1] == pytest.approx(max(np.roots([24, -198, 25 * 99 - 99**2])))


@pytest.mark.parametrize("other", ["card issue ", "Card\u00a0issue", "CARD ISSUE", "Ｃard issue"])
def test_labels_that_look_alike_are_kept_apart_with_a_warning(other):
    labels = ["Card issue", other, "refund"] * 4
    for model in LINEAR(), DiscriminativeGraphBuilder():
        with pytest.warns(UserWarning, match="letter case, spaces or Unicode") as caught:
            model.fit(X[:12], labels)
        assert repr(other) in str(caught[0].message)
        assert "'Card issue'" in str(caught[0].message)
        assert caught[0].filename == __file__
        assert_array_equal(model.classes_, sorted(set(labels)))


def test_score_takes_whole_numbers_in_an_object_column(make):
    labels = pd.Series(np.unique(y, return_inverse=True)[1], dtype=object)
    model = clone(quick(make)()).fit(X, labels)
    assert model.score(X, labels) == np.mean(model.predict(X) == labels.to_numpy(int))
