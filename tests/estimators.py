"""The estimators that the shared tests run on, at sizes that fit in a moment."""

from functools import partial

import scipy.sparse as sp
import tiny_encoder

from sk_textgraph import (
    DGoWClassifier,
    DiscriminativeGraphBuilder,
    GraphOfWordsVectorizer,
    LabelGCNClassifier,
    RGCNBertClassifier,
)

SEEDED = {"random_state": 0, "device": "cpu"}
TINY = {"encoder": tiny_encoder.FOLDER, **SEEDED}
CLASSIFIERS = {
    "dgow": partial(DGoWClassifier, **SEEDED),
    "dgow_paper": partial(
        DGoWClassifier.from_paper,
        hidden_size=16,
        learning_rate=0.02,
        batch_size=8,
        max_epochs=8,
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
# Both read labels, so that they can leak and can be given bad ones.
TRANSFORMERS = {
    "builder": partial(DiscriminativeGraphBuilder, output="scores", random_state=0),
    "vectorizer": partial(GraphOfWordsVectorizer, weighting="icw_lw", use_edges=True),
}
ESTIMATORS = CLASSIFIERS | TRANSFORMERS

# Changes to one part of DGoWClassifier's network, and a model that shows their effect.
PARTS = [
    *({"gnn": gnn} for gnn in ["gat", "gatv2", "sage", "gin", None]),
    *({"sequence_model": model} for model in ["bilstm", None]),
    *({"aggregator": aggregator} for aggregator in ["avg", "mlp", "prod", "sum"]),
    {"window": 4},
    {"n_layers": 2},
    {"n_sequence_layers": 2},
    {"loss": "negative_sampling"},
]
small = partial(DGoWClassifier, alpha=0, learning_rate=0.02, batch_size=8, random_state=0)


def outputs(model, texts):
    """A dense row for each text, from any estimator."""
    result = getattr(model, "predict_proba", None) or model.transform
    result = result(texts)
    return result.toarray() if sp.issparse(result) else result
