"""What only some classifiers have: explanations, and a table of word vectors."""

import copy
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.classifier import BaseTextClassifier
from sk_textgraph._base.model import FittedClassifier
from sk_textgraph._data.labels import class_index
from sk_textgraph._explanation.contributions import Explainable, Question, Ranking
from sk_textgraph._explanation.explanation import Explanation, Explanations
from sk_textgraph._text.vocabulary import BriefView, rows_for


class ExplainMixin(BaseTextClassifier):
    """For a classifier whose model is ``Explainable``."""

    def explain(self, X: ArrayLike, against: Any = None, *, label: Any = None) -> list[Explanation]:
        """Say what each word and edge of each text added to its predicted class's lead.

        The account is exact, unless a network has an aggregator other than "gated". Its part is
        then shared out by integrated gradients, and what they miss is reported. It runs on the CPU.

        Parameters
        ----------
        X : iterable of str, data frame, or the output of a DiscriminativeGraphBuilder
            The texts.
        against : object, default=None
            The class to compare with. None is each text's runner-up, which is also used for a
            text that is predicted to be in ``against``. With tags, None is the tag's absence.
        label : object, default=None
            The class or tag to explain. None is the one that each text is most surely given.

        Returns
        -------
        explanations : list of Explanation
            One for each text.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> model = LinearDGoWClassifier().fit(["oil rose", "a late goal"], ["energy", "sport"])
        >>> (why,) = model.explain(["Oil fell"])
        >>> why.label, why.against, why.words, why.word_scores.astype(bool).tolist()
        ('energy', 'sport', ['oil', 'fell'], [True, False])
        """
        target = self._fitted().target
        label, against = (
            None if each is None else class_index(target.names, each) for each in (label, against)
        )
        explain = partial(FittedClassifier.explain, question=Question(target, label, against))
        _, chunks = self._stream(explain, X)
        return Explanations(chain.from_iterable(chunks))

    @rules.available_if_supported
    def top_words(self, n: int = 10) -> dict[Any, list[tuple[str, float]]]:
        """List the words of each class's graph that count most towards it.

        With 200 texts or more, a word that only one of them held is hidden, and is never listed.

        Parameters
        ----------
        n : int, default=10
            The most words for a class.

        Returns
        -------
        words : dict
            For each of ``classes_``, ``(word, weight)`` pairs, strongest first. With evidence, it
            is the SVM's weight, before calibration. With one-hot nodes, it is the word's own logit.
            In a Label GCN, it is that logit less its mean over the classes.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> model = LinearDGoWClassifier().fit(["oil is up", "an oil", "a goal"], [0, 0, 1])
        >>> model.top_words(1)[0][0][0]
        'oil'
        """
        return self._strongest(cast(Explainable, self._fitted().model).rank_words(), n)

    @rules.available_if_supported
    def top_edges(self, n: int = 10) -> dict[Any, list[tuple[str, str, float]]]:
        """List the edges that count most towards each class.

        Parameters
        ----------
        n : int, default=10
            The most edges for a class.

        Returns
        -------
        edges : dict
            For each of ``classes_``, ``(source, target, weight)`` triples, weighed as in
            ``top_words``. With one-hot nodes, only edges between its best 200 words are tried.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> model = LinearDGoWClassifier().fit(["oil rose", "as oil rose", "a goal"], [0, 0, 1])
        >>> model.top_edges(1)[0][0][:2]
        ('oil', 'rose')
        """
        return self._strongest(cast(Explainable, self._fitted().model).rank_edges(), n)

    def _strongest(self, rankings: Iterator[Ranking], n: int) -> dict[Any, Any]:
        rules.check_value("n", n, rules.integer(1))
        words = self._fitted().model.vocabulary.readable
        strongest = {}
        for label, (terms, weights) in zip(self.classes_.tolist(), rankings, strict=True):
            readable = np.flatnonzero((terms < len(words)).all(axis=1))
            best = readable[np.argsort(-weights[readable], kind="stable")[:n]]
            strongest[label] = [(*(words[i] for i in terms[at]), float(weights[at])) for at in best]
        return strongest


class WordVectorsMixin(BaseTextClassifier):
    """Printing, cloning and saving a classifier whose ``word_vectors`` may be gigabytes."""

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
            super(WordVectorsMixin, light)
            .__sklearn_clone__()
            .set_params(word_vectors=self.word_vectors)
        )

    def __getstate__(self) -> dict[str, Any]:
        light = copy.copy(self)
        if self.__sklearn_is_fitted__() and rules.LOOKUP.accepts(self.word_vectors):
            words = self._fitted().model.vocabulary.readable
            light.word_vectors = rows_for(self.word_vectors, words)
        return super(WordVectorsMixin, light).__getstate__()
