"""Printing, cloning and saving an estimator whose ``word_vectors`` may be gigabytes."""

import copy
from typing import Any, Self

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.classifier import TextClassifier
from sk_textgraph._text.word_vectors import BriefView, rows_for


class WordVectorsClassifier(TextClassifier):
    word_vectors: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. A dict of ``word_vectors`` comes as a view that prints briefly.

        Parameters
        ----------
        deep : bool, default=True
            As in scikit-learn.

        Returns
        -------
        params : dict
            Each parameter's value, by name.
        """
        params = super().get_params(deep)
        # scikit-learn formats these in full for any repr, which would take minutes for GloVe.
        if isinstance(self.word_vectors, dict):
            params["word_vectors"] = BriefView.of(self.word_vectors)
        return params

    def __sklearn_clone__(self) -> Self:
        """Share ``word_vectors``, which can be gigabytes and is only read."""
        light = copy.copy(self)
        light.word_vectors = None
        return (
            super(WordVectorsClassifier, light)
            .__sklearn_clone__()
            .set_params(word_vectors=self.word_vectors)
        )

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_state" in state and rules.LOOKUP.accepts(self.word_vectors):
            state["word_vectors"] = rows_for(self.word_vectors, self._state["words"])
        return state
