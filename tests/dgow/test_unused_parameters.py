"""A parameter of DGoWClassifier changes the model, or else it warns or raises."""

from functools import cache, partial

import numpy as np
import pytest
from corpora import X_NEW, X, y
from numpy.testing import assert_array_equal

from sk_textgraph import DGoWClassifier, DiscriminativeGraphBuilder

QUICK = {"hidden_size": 4, "max_epochs": 1, "batch_size": 16, "random_state": 0, "n_jobs": 1}
MODELS = {
    "default": partial(DGoWClassifier, **QUICK),
    "paper": partial(DGoWClassifier.from_paper, **QUICK),
}
# With so high a rate a check soon fails to gain, which is when patience matters.
STOPPING = {"validation_fraction": 0.3, "validation_interval": 1, "learning_rate": 0.5}
LABELS = np.where(np.arange(45) < 9, "food", y[:45])  # unequal classes, with some wrong labels


def fit(model, **params):
    """Return what a user can see of a fit."""
    fitted = MODELS[model](**params).fit(X[:45], LABELS)
    n_checks = sum(len(row.get("checks", [])) for row in fitted.history_)
    return np.append(fitted.decision_function(X_NEW), n_checks)


fit_once = cache(fit)


def case(model, name, value, **others):
    return pytest.param(model, name, value, others, id=f"{model}-{name}={value}-{others}")


@pytest.mark.parametrize(
    ("model", "name", "value", "others"),
    [
        case("default", "n_layers", 2, gnn=None),
        case("default", "n_sequence_layers", 2, sequence_model=None),
        case("default", "negatives", "uniform"),
        case("default", "validation_interval", 40),
        case("default", "n_iter_no_change", 1),
        case("default", "mixed_precision", True),
        case("default", "average", True),
        case("default", "min_count", 20),
        case("default", "window", 4, gnn=None, use_edges=False),
        case("default", "window", 4, gnn=None, node_features="one_hot"),
        case("paper", "n_layers", 1, gnn=None),
        case("paper", "n_sequence_layers", 1, sequence_model=None),
        case("paper", "negatives", "uniform", loss="softmax"),
        case("paper", "validation_interval", 1, validation_fraction=None),
        case("paper", "n_iter_no_change", 1, validation_fraction=None),
        case("paper", "stopping", "decline", validation_fraction=None),
        case("paper", "window", 4, gnn=None),
    ],
)
def test_a_parameter_that_is_ignored_warns(model, name, value, others):
    with pytest.warns(UserWarning, match=f"^{name}={value!r} has no effect with") as caught:
        result = fit(model, **others, **{name: value})
    assert sum(warning.category is UserWarning for warning in caught) == 1
    # Warnings are errors, so this also shows that a value which the user left alone is quiet.
    assert_array_equal(result, fit_once(model, **others))


@pytest.mark.parametrize(
    ("model", "name", "value", "others"),
    [
        *(case(model, "n_layers", 3) for model in MODELS),
        *(case(model, "n_sequence_layers", 3) for model in MODELS),
        *(case(model, "validation_interval", 1, validation_fraction=0.3) for model in MODELS),
        *(case(model, "n_iter_no_change", 1, **STOPPING, max_epochs=4) for model in MODELS),
        case("default", "negatives", "uniform", loss="negative_sampling"),
        case("default", "window", 4, gnn=None),
        case("default", "window", 4, use_edges=False),
        case("default", "window", 4, gnn=None, use_edges=False, aggregator="prod"),
        case("paper", "negatives", "uniform"),
        case("paper", "stopping", "decline", **STOPPING, max_epochs=4),
        case("paper", "min_count", 20),
        case("paper", "average", False),
        case("paper", "window", 4),
        case("paper", "window", 4, gnn=None, aggregator="prod"),
    ],
)
def test_a_parameter_that_is_read_does_not_warn(model, name, value, others):
    assert not np.array_equal(fit(model, **others, **{name: value}), fit_once(model, **others))


@pytest.mark.parametrize("model", MODELS)
def test_asking_for_no_checks_and_no_stopping_needs_no_validation(model):
    result = fit(model, validation_fraction=None, validation_interval=None, n_iter_no_change=None)
    assert_array_equal(result, fit_once(model, validation_fraction=None))


@pytest.mark.parametrize(
    ("name", "value"),
    [("use_edges", False), ("use_subwords", False), ("cv", None), ("n_candidates", 2)],
)
def test_a_parameter_of_evidence_is_refused_without_evidence(name, value):
    with pytest.raises(ValueError, match=f"{name}={value} would have no effect"):
        fit("paper", **{name: value})


@pytest.mark.parametrize(
    "estimator", [MODELS["default"](negatives="uniform"), DiscriminativeGraphBuilder(cv=3)]
)
def test_the_warning_points_at_the_line_that_fits(estimator):
    with pytest.warns(UserWarning, match="has no effect") as caught:
        estimator.fit(X[:6], y[:6])
    assert [warning.filename for warning in caught] == [__file__]
