"""A parameter of DGoWClassifier changes the model, or else it is refused."""

from functools import cache, partial

import numpy as np
import pytest
from corpora import X_NEW, X, y
from numpy.testing import assert_array_equal

from sk_textgraph import (
    DGoWClassifier,
    DiscriminativeGraphBuilder,
    LabelGCNClassifier,
    RGCNBertClassifier,
)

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
        case("default", "n_layers", 2),
        case("default", "n_layers", 3, gnn=None),
        case("default", "n_sequence_layers", 3, sequence_model=None),
        case("default", "negatives", "uniform"),
        case("default", "validation_interval", 30),
        case("default", "mixed_precision", True),
        case("default", "average", True),
        case("default", "min_count", 20),
        case("default", "window", 4, use_edges=False),
        case("default", "window", 4, gnn=None, node_features="one_hot"),
        case("paper", "n_layers", 3, gnn=None),
        case("paper", "n_sequence_layers", 3, sequence_model=None),
        case("paper", "negatives", "uniform", loss="softmax"),
        case("paper", "validation_interval", 1, validation_fraction=None),
        case("paper", "stopping", "decline", validation_fraction=None),
        case("paper", "window", 4, gnn=None),
        case("paper", "use_edges", False),
        case("paper", "use_subwords", False),
        case("paper", "cv", 3),
        case("paper", "n_candidates", 2),
    ],
)
def test_a_parameter_that_would_be_ignored_is_refused(model, name, value, others):
    with pytest.raises(ValueError, match=f"^DGoWClassifier's {name}={value!r} needs "):
        fit(model, **others, **{name: value})
    # What the user left alone is never refused, so an ablation changes one parameter.
    assert np.isfinite(fit_once(model, **others)).all()


@pytest.mark.parametrize(
    ("model", "name", "value", "others"),
    [
        *(case(model, "n_layers", 3, gnn="gcn") for model in MODELS),
        *(case(model, "n_sequence_layers", 3) for model in MODELS),
        *(case(model, "validation_interval", 1, validation_fraction=0.3) for model in MODELS),
        *(case(model, "n_iter_no_change", 1, **STOPPING, max_epochs=4) for model in MODELS),
        case("default", "negatives", "uniform", loss="negative_sampling"),
        case("default", "window", 4, gnn=None),
        case("default", "window", 4, use_edges=False, gnn="gcn"),
        case("default", "window", 4, gnn=None, use_edges=False, aggregator="prod"),
        case("paper", "negatives", "uniform"),
        case("paper", "stopping", "decline", **STOPPING, max_epochs=4),
        case("paper", "min_count", 20),
        case("paper", "average", False),
        case("paper", "window", 4),
        case("paper", "window", 4, gnn=None, aggregator="prod"),
    ],
)
def test_a_parameter_that_is_read_changes_the_model(model, name, value, others):
    assert not np.array_equal(fit(model, **others, **{name: value}), fit_once(model, **others))


@pytest.mark.parametrize("model", MODELS)
def test_asking_for_no_checks_and_no_stopping_needs_no_validation(model):
    result = fit(model, validation_fraction=None, validation_interval=None, n_iter_no_change=None)
    assert_array_equal(result, fit_once(model, validation_fraction=None))


def test_the_edge_ablation_changes_one_thing():
    assert_array_equal(fit("default", use_edges=False), fit("default", use_edges=False, gnn=None))


@pytest.mark.parametrize(
    ("estimator", "methods", "reason"),
    [
        (
            DGoWClassifier.from_paper(),
            "partial_fit fit_predict_proba score_samples is_confident compress",
            "node_features='evidence'",
        ),
        (DGoWClassifier(cv=None), "partial_fit fit_predict_proba is_confident", "cv=None"),
        (DGoWClassifier(encoder="a name"), "partial_fit", "encoder=None"),
        (DGoWClassifier(validation_fraction=0.1), "partial_fit", "validation_fraction=None"),
        (DGoWClassifier(word_vectors={}), "partial_fit", "word_vectors=None"),
        (DGoWClassifier(gnn="gat"), "compress", "no gnn"),
        (LabelGCNClassifier(label_edges=None), "embed_labels nearest_words", "label_edges=None"),
        (RGCNBertClassifier(use_graph=False), "top_words top_edges", "use_graph=True"),
        (DiscriminativeGraphBuilder(graph="mixed"), "class_graph", "graph='mixed'"),
    ],
)
def test_a_method_that_is_ruled_out_is_absent_and_says_why(estimator, methods, reason):
    for method in methods.split():
        assert hasattr(type(estimator)(), method)
        with pytest.raises(AttributeError) as caught:
            getattr(estimator, method)
        assert reason in str(caught.value.__cause__)
