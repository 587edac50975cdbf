"""The public methods of a classifier that can say why."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.classifier import TextClassifier
from sk_textgraph._data.labels import class_index
from sk_textgraph._explanation.contributions import Blend, Question, Ranking, explain
from sk_textgraph._explanation.explanation import Explanation, Explanations
from sk_textgraph._text.texts import TokenizedTexts


class ExplainableClassifier(TextClassifier):
    """A classifier whose ``_load`` gives an ``Explainable``."""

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
        check_is_fitted(self)
        question = Question(self._index_of(label), self._index_of(against), self._thresholds)
        _, parts = self._streamed(partial(self._explain, question), X)
        return Explanations(chain.from_iterable(parts))

    def top_words(self, n: int = 10) -> dict[Any, list[tuple[str, float]]]:
        """List the words of each class's graph that count most towards it.

        Parameters
        ----------
        n : int, default=10
            The most words for a class.

        Returns
        -------
        words : dict
            For each of ``classes_``, ``(word, weight)`` pairs, strongest first. With evidence, it
            is the SVM's weight, before calibration. With one-hot nodes, it is the word's own logit.

        Examples
        --------
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> model = LinearDGoWClassifier().fit(["oil is up", "an oil", "a goal"], [0, 0, 1])
        >>> model.top_words(1)[0][0][0]
        'oil'
        """
        return self._strongest(self._loaded().rank_words(), n)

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
        return self._strongest(self._loaded().rank_edges(), n)

    def _index_of(self, label: Any) -> int | None:
        return None if label is None else class_index(self.classes_, label)

    def _explain(self, question: Question, texts: TokenizedTexts) -> list[Explanation]:
        return explain(
            self._loaded(),
            self.classes_.tolist(),
            question,
            texts,
            self._sharpening(texts),
            self._blend(texts),
            self._learned_from,
        )

    def _blend(self, texts: TokenizedTexts) -> Blend:
        return Blend.none()

    def _learned_from(self, words: list[str]) -> dict[str, list[str]] | None:
        return None

    def _strongest(self, rankings: Iterator[Ranking], n: int) -> dict[Any, Any]:
        rules.check_value("n", n, rules.integer(1))
        words = self._loaded().vocabulary.words
        strongest = {}
        for label, (terms, weights) in zip(self.classes_.tolist(), rankings, strict=True):
            best = np.argsort(-weights, kind="stable")[:n]
            strongest[label] = [(*(words[i] for i in terms[at]), float(weights[at])) for at in best]
        return strongest
