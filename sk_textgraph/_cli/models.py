"""Model files."""

from pathlib import Path
from typing import Any

import joblib
from sklearn.base import BaseEstimator, is_classifier

from sk_textgraph._cli.console import Mistake


def load_model(path: str | Path) -> Any:
    """Return the fitted classifier in a joblib file. Loading runs code, as any pickle may."""
    try:
        model = joblib.load(path)
    except (OSError, ImportError):
        raise
    except Exception as error:  # unpickling other bytes can raise anything
        raise Mistake(f"{path} cannot be loaded as a model: {error!r}") from error
    is_usable = isinstance(model, BaseEstimator) and is_classifier(model)
    if not is_usable or not hasattr(model, "classes_"):
        raise Mistake(f"{path} holds a {type(model).__name__}, and not a fitted classifier.")
    return model


def load_classifier(path: str | Path) -> Any:
    """Return one of this package's classifiers, out of any search that it was saved in."""
    model = load_model(path)
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "decide"):
        raise Mistake(
            f"{path} holds a {type(model).__name__}. The command takes only this package's "
            "classifiers, or a search over one."
        )
    return model
