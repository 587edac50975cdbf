"""What a frozen model answers, through the public API, as built-in values and NumPy arrays."""

from zipfile import ZIP_DEFLATED

import joblib
import pandas as pd
import scipy.sparse as sp
import skops.io

N_TOP = 5
PRECISIONS = [0.7, 0.9]
PATH_PRECISION = 0.95
PREDICTIONS = ["predict_proba", "predict", "decision_function", "score_samples"]
ATTRIBUTES = [
    "classes_",
    "coef_",
    "intercept_",
    "thresholds_",
    "column_kinds_",
    "feature_names_in_",
    "n_features_in_",
    "n_unlabeled_",
    "unlabeled_weight_",
    "keyword_weight_",
    "unseen_keywords_",
    "leaking_columns_",
]
EXPLANATION = [
    "label",
    "against",
    "words",
    "totals",
    "bias",
    "score",
    "encoder_score",
    "in_graph",
    "learned_from",
]


def record_path(model_path):
    """Return the file of a frozen model's inputs and outputs."""
    return model_path.with_suffix(".record")


def save_model(model, path):
    if path.suffix == ".skops":
        skops.io.dump(model, path, compression=ZIP_DEFLATED, compresslevel=9)
    else:
        joblib.dump(model, path, compress=9)


def load_model(path, trusted):
    return skops.io.load(path, trusted=trusted) if path.suffix == ".skops" else joblib.load(path)


def as_input(stored):
    """Return texts or labels as a model takes them. A frame is stored as a dict of its columns."""
    return pd.DataFrame(stored) if isinstance(stored, dict) else stored


def as_plain(value):
    """Return a frame or a sparse matrix as a dict whose key says which it was."""
    if isinstance(value, pd.DataFrame):
        return {"frame": {name: value[name].to_numpy() for name in value}}
    return {"sparse": value.toarray()} if sp.issparse(value) else value


def predictions(model, X):
    """Return what each method makes of ``X``, and the public fitted attributes."""
    found = {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}
    for name in [*PREDICTIONS, "transform"]:
        if hasattr(model, name):
            found[name] = getattr(model, name)(as_input(X))
    return {name: as_plain(value) for name, value in found.items()}


def choices(model, X):
    """Return the best labels, and what is sure enough if the model has the trials to say."""
    found = {}
    arguments = {"predict_top": 3, "is_confident": PRECISIONS, "predict_path": PATH_PRECISION}
    for name, argument in arguments.items():
        if hasattr(model, name):
            try:
                found[name] = getattr(model, name)(as_input(X), argument)
            except ValueError as error:
                # Format 2 has no trials. A model whose record has this answer fails for lack of it.
                if "lacks the held-out scores" not in str(error):
                    raise
    return found


def answers(model, X):
    """Return the predictions, with the explanations and the rankings if the model gives them."""
    found = predictions(model, X) | choices(model, X)
    if hasattr(model, "explain"):
        explanations = model.explain(as_input(X))
        for name in EXPLANATION:
            found[f"explain.{name}"] = [getattr(why, name) for why in explanations]
    for name in "top_words", "top_edges":
        if hasattr(model, name):
            found[name] = getattr(model, name)(N_TOP)
    if hasattr(model, "get_feature_names_out"):
        found["get_feature_names_out"] = model.get_feature_names_out()
    return found


def add_batch(model, batch):
    return model.partial_fit(as_input(batch["X"]), as_input(batch["y"]))
