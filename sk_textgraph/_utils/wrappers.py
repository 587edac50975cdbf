"""Finding the estimator inside pipelines and searches."""

from typing import Any

from sklearn.pipeline import Pipeline


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """Return the transformers that ``X`` passes through, and the estimator that it then reaches."""
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_)
    if hasattr(estimator, "refit"):
        raise ValueError(
            f"This {type(estimator).__name__} has no best_estimator_. Fit it with refit=True."
        )
    if not isinstance(estimator, Pipeline):
        return [], estimator
    earlier = [step for _, step in estimator.steps[:-1] if step not in (None, "passthrough")]
    later, last = unwrap(estimator[-1])
    return earlier + later, last


def transform_for(estimator: Any, X: Any) -> Any:
    """Return ``X`` as it reaches the innermost estimator."""
    transformers, _ = unwrap(estimator)
    for transformer in transformers:
        X = transformer.transform(X)
    return X
