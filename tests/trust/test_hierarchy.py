import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from corpora import X, taxonomy, y
from numpy.testing import assert_allclose, assert_array_equal

from sk_textgraph import DGoWClassifier, LinearDGoWClassifier
from sk_textgraph._data.classes import Classes
from sk_textgraph._data.hierarchy import Hierarchy
from sk_textgraph._data.shortlists import Logits, Shortlists
from sk_textgraph._trust.trials import CONFIDENCE_EDGES, PathTrials

NAMES = np.array(["a/x", "a/y", "b", "b/z"])


@cache
def fitted(n_classes):
    corpus = taxonomy(n_classes, 1500 // n_classes)
    return LinearDGoWClassifier(hierarchy="/", random_state=0).fit(*corpus)


def test_a_path_follows_the_sums_and_not_the_best_class():
    hierarchy = Hierarchy.of("/", NAMES)
    logits = Logits(np.log([[0.3, 0.28, 0.02, 0.4], [0.1, 0.1, 0.7, 0.1]]))
    paths, confidence = hierarchy.descend(Classes(NAMES), logits)
    assert hierarchy.spell(paths) == [["a", "a/x"], ["b", "b/z"]]
    assert_allclose(confidence, [[0.58, 0.3], [0.8, 0.1]])


def test_the_rest_goes_to_the_ancestors_that_have_more_classes():
    names = np.array(["a/x", "a/y", "a/z", "b/w"])
    logits = Logits(np.log([[0.2, 0.1, 0.1, 0.6]]), Shortlists(np.array([[3, 0, 1]]), 4))
    hierarchy = Hierarchy.of("/", names)
    paths, confidence = hierarchy.descend(Classes(names), logits)
    assert hierarchy.spell(paths) == [["a", "a/x"]]
    assert_allclose(confidence, [[0.1 + 0.1 + 0.6 * 2 / 3, 0.1]])


def test_one_text_of_a_new_class_leaves_the_trials_of_a_long_tail():
    texts, labels = taxonomy(600, 5)
    rows = np.flatnonzero((np.arange(3000) < 600) | (np.arange(3000) % 600 < 150))
    model = LinearDGoWClassifier(hierarchy="/", random_state=0)
    model.fit([texts[row] for row in rows], labels[rows])
    before = model._fitted().trials.by_confidence.sum()
    model.partial_fit(["brand new thing"], ["n/e"])
    assert model._fitted().trials.by_confidence.sum() > 0.9 * before > 0


def test_an_ancestor_of_every_class_places_no_text():
    hierarchy = Hierarchy.of({"x": "top", "y": "top"}, np.array(["x", "y"]))
    _, confidence = hierarchy.descend(Classes(np.array(["x", "y"])), Logits(np.log([[0.6, 0.4]])))
    assert_allclose(confidence, [[0.6, 0.6]])


@pytest.mark.parametrize("seed", range(3))
def test_the_trials_count_what_each_cut_off_would_give(seed):
    rng = np.random.default_rng(seed)
    hierarchy = Hierarchy.of("/", NAMES)
    target, logits = Classes(NAMES, rng.integers(4, size=50)), Logits(rng.normal(size=(50, 4)))
    trials = PathTrials.of(hierarchy, target, logits, np.ones(50))
    paths, confidence = hierarchy.descend(target, logits)
    for edge in 40, 64, 70, 80:
        given = hierarchy.spell(np.where(confidence >= CONFIDENCE_EDGES[edge], paths, -1))
        truths = hierarchy.spell(hierarchy.paths[target.y])
        right = [
            path == truth[: len(path)] for path, truth in zip(given, truths, strict=True) if path
        ]
        assert trials.by_confidence[edge:].sum() == len(right)
        assert trials.right_by_confidence[edge:].sum() == sum(right)


@pytest.mark.parametrize("n_classes", [30, 210])
def test_a_doubtful_text_still_reaches_its_group(n_classes):
    model = fitted(n_classes)
    texts, labels = taxonomy(n_classes, 630 // n_classes, seed=1)
    paths = model.predict_path(texts, precision=0.95)
    pairs = [(path[-1], label) for path, label in zip(paths, labels, strict=True) if path]
    assert np.mean([f"{label}/".startswith(f"{end}/") for end, label in pairs]) > 0.93
    assert len(pairs) > model.is_confident(texts, precision=0.95).sum() + 10
    assert np.mean([len(path) == 2 for path in paths]) > 0.6
    assert pickle.loads(pickle.dumps(model)).predict_path(texts, 0.95) == paths
    assert model.predict_path(["", "Где моя посылка?"]) == [[], []]


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_a_mapping_gives_what_the_separator_does_and_neither_changes_predict(form):
    texts, labels = taxonomy(30, 50)
    parents = form({label: label.partition("/")[0] for label in labels} | {"g0": np.nan})
    model = LinearDGoWClassifier(hierarchy=parents, random_state=0).fit(texts, labels)
    assert model.predict_path(texts[:99]) == fitted(30).predict_path(texts[:99])
    plain = LinearDGoWClassifier(random_state=0).fit(texts, labels)
    assert_array_equal(model.predict_proba(texts[:99]), plain.predict_proba(texts[:99]))


def test_batches_add_to_the_trials():
    texts, labels = taxonomy(20, 30)
    model = DGoWClassifier(hierarchy="/", max_epochs=1, random_state=0)
    model.partial_fit(texts[:500], labels[:500]).partial_fit(texts[500:], labels[500:])
    assert model._fitted().trials.of_paths.by_confidence.sum() > 400
    assert np.mean([bool(path) for path in model.predict_path(texts, 0.9)]) > 0.9


def test_spaces_and_a_leading_separator_make_no_ancestors():
    hierarchy = Hierarchy.of(">", np.array(["> a > b", "a > c"]))
    assert hierarchy.spell(hierarchy.paths) == [["> a", "> a > b"], ["a", "a > c"]]


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ({"energy": "x", "food": "x"}, r"lacks the classes \['sport'\]"),
        ({"energy": "food", "food": "x", "x": "food", "sport": None}, "'food' → 'x' → 'food'"),
        ({"x": ["energy", "food", "sport"]}, "one parent, but gives 'x' the list"),
        (pd.Series(["x", "z"], ["food", "food"]), "gives 'food' two parents"),
        ("", "a dict from each class to its parent"),
        (["food"], "a dict from each class to its parent"),
    ],
)
def test_a_bad_hierarchy_is_refused_by_name(hierarchy, message):
    with pytest.raises(ValueError, match=message):
        LinearDGoWClassifier(hierarchy=hierarchy).fit(X, y)


def test_what_a_hierarchy_does_not_go_with():
    model = LinearDGoWClassifier(hierarchy="/")
    with pytest.raises(ValueError, match="a text has one path"):
        model.fit(X, [[label] for label in y.tolist()[:-1]] + [[]])
    with pytest.raises(ValueError, match="the labels are not strings"):
        model.fit(X, np.arange(90) % 3)
    with pytest.warns(UserWarning, match="No label holds the separator"):
        model.fit(X, y)
    plain = LinearDGoWClassifier().fit(X, y)
    assert not hasattr(plain, "predict_path")
    with pytest.raises(ValueError, match="fitted without a hierarchy"):
        plain.set_params(hierarchy="/").predict_path(X)
