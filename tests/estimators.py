"""The estimators that the shared tests run on, at sizes that fit in a moment."""

from functools import cache, partial

import pytest
import scipy.sparse as sp
import tiny_encoder
from corpora import X, y
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sk_textgraph import (
    DGoWClassifier,
    DiscriminativeGraphBuilder,
    GraphOfWordsVectorizer,
    LabelGCNClassifier,
    LinearDGoWClassifier,
    RGCNBertClassifier,
)
from sk_textgraph.baselines import BiLSTMClassifier, HyperGATClassifier, TextINGClassifier

SEEDED = {"random_state": 0, "device": "cpu"}
TINY = {"encoder": tiny_encoder.FOLDER, **SEEDED}
NARROW = {
    "embedding_size": 16,
    "hidden_size": 16,
    "learning_rate": 0.03,
    "batch_size": 16,
    **SEEDED,
}
BASELINES = {
    "bilstm": partial(BiLSTMClassifier, n_layers=1, max_epochs=8, **NARROW),
    "hypergat": partial(HyperGATClassifier, max_epochs=8, dropout=0.1, class_weight=None, **NARROW),
    "texting": partial(TextINGClassifier, max_epochs=6, dropout=0.1, **NARROW),
}
NETWORKS = {
    **BASELINES,
    "dgow": partial(DGoWClassifier, cv=3, max_epochs=2, n_jobs=1, **SEEDED),
    "dgow_paper": partial(
        DGoWClassifier.from_paper,
        hidden_size=16,
        n_sequence_layers=1,
        learning_rate=0.03,
        batch_size=12,
        max_epochs=6,
        **SEEDED,
    ),
    "label_gcn": partial(LabelGCNClassifier, hidden_size=16, max_epochs=40, **SEEDED),
    "label_gcn_paper": partial(
        LabelGCNClassifier.from_paper, hidden_size=16, learning_rate=0.1, max_epochs=40, **SEEDED
    ),
    "rgcn_bert": partial(RGCNBertClassifier, learning_rate=0.03, max_epochs=4, **TINY),
    "rgcn_bert_paper": partial(
        RGCNBertClassifier.from_paper, learning_rate=0.03, max_epochs=5, alpha=0, cv=3, **TINY
    ),
}
# As it ships, the default model uses no torch.
ON_TORCH = {**NETWORKS, "dgow": partial(NETWORKS["dgow"], aggregator="avg")}
CLASSIFIERS = {"linear": partial(LinearDGoWClassifier, cv=3, random_state=0, n_jobs=1), **NETWORKS}
# Both read labels, so that they can leak and can be given bad ones.
TRANSFORMERS = {
    "builder": partial(DiscriminativeGraphBuilder, output="scores", random_state=0),
    "vectorizer": partial(GraphOfWordsVectorizer, weighting="icw_lw", use_edges=True),
}
ESTIMATORS = CLASSIFIERS | TRANSFORMERS

# Changes to one part of DGoWClassifier's network, and a model that shows their effect.
PARTS = [
    *({"gnn": gnn} for gnn in ["gcn", "gat", "gatv2", "sage", "gin", None]),
    *({"sequence_model": model} for model in ["bilstm", None]),
    *({"aggregator": aggregator} for aggregator in ["avg", "mlp", "prod", "sum"]),
    {"window": 4},
    {"gnn": "gcn", "n_layers": 2},
    {"n_sequence_layers": 2},
    {"loss": "negative_sampling"},
]
small = partial(DGoWClassifier, alpha=0, learning_rate=0.02, batch_size=8, random_state=0, n_jobs=1)


@cache
def quick(make):
    """Make it with the least training, for a test that compares two fits and needs no accuracy."""
    least = {"max_epochs": 1, "cv": 2}
    params = make().get_params()
    if make.func == DGoWClassifier.from_paper:
        del least["cv"]  # it has no folds
    return partial(make, **{name: value for name, value in least.items() if name in params})


def for_window(make, params):
    """Return ``params``, or skip the test if they set a window that the model does not have."""
    if "window" in params and "window" not in make().get_params():
        pytest.skip("the Bi-LSTM has no window")
    return params


def as_classifier(model):
    """Put a classifier after a transformer."""
    if is_classifier(model):
        return model
    return make_pipeline(model, LogisticRegression(C=10, max_iter=1000))


@cache
def fit_once(make):
    """The model of the usual corpus. Tests share it, so one that would change it takes a copy."""
    return make().fit(X, y)


def outputs(model, texts):
    """A dense row for each text, from any estimator."""
    result = getattr(model, "predict_proba", None) or model.transform
    result = result(texts)
    return result.toarray() if sp.issparse(result) else result
