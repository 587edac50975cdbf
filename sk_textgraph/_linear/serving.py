"""What the two classifiers that are built on the linear model offer to a service."""

from sk_textgraph._base.classifier import Predictor
from sk_textgraph._explanation.classifier import ExplainableClassifier


class ServedClassifier(ExplainableClassifier):
    """A classifier whose ``_load`` gives a model that has a ``predictor``."""

    def _predictor(self) -> Predictor | None:
        if self._state.get("encoder") is not None:
            return None
        return self._loaded().predictor(getattr(self, "device", "cpu"))
