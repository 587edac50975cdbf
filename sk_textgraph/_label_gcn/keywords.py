"""What class keywords give the Label GCN: edges from labels to words, and guessed labels."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from sk_textgraph._data.keywords import Keywords
from sk_textgraph._data.training_data import TrainingData
from sk_textgraph._linear.fitting.folds import LinearOptions
from sk_textgraph._linear.fitting.plan import Planner
from sk_textgraph._linear.fitting.spreading import count_words, label_edges
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

_LINEAR = LinearOptions(
    use_edges=True,
    use_subwords=True,
    cv=5,
    n_to_hold_out=math.inf,
    fixed_params={},
    shortlist_size=0,
)
_GUESS_WEIGHT = 0.3  # of a sure guess, where a given label has one


class Labels(NamedTuple):
    """Some of the graph's texts, with their classes and their weights in the loss."""

    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def followed_by(self, others: "Labels", first_row: int) -> "Labels":
        """``others`` count their rows from ``first_row``."""
        return Labels(*map(np.append, self, others._replace(rows=first_row + others.rows)))


NO_LABELS = Labels(np.arange(0), np.arange(0), np.zeros(0))


def apply_keywords(
    data: TrainingData, class_keywords: Any, class_weight: Any, rng: np.random.Generator
) -> tuple[TrainingData, Labels, dict[str, Any]]:
    """Return the data with its keywords weighed, guesses at ``unlabeled``, and public attributes.

    Two layers cannot carry a label far, so the linear model does the weighing and the guessing.
    """
    narrow = replace(data.texts, settings=replace(data.settings, window=2))
    planner = Planner(class_keywords, class_weight, encoder=None, memory=None)
    planned, fit_linear, attributes = planner.plan(replace(data, texts=narrow), _LINEAR, rng)
    attributes = {name: attributes[name] for name in ("keyword_weight_", "unseen_keywords_")}
    guesses = NO_LABELS
    if planned.keywords is not None and planned.unlabeled and data.unlabeled:
        fit = fit_linear(planned, _LINEAR, rng)
        used = set(planned.unlabeled.texts if fit.attributes["unlabeled_weight_"] else [])
        rows = np.flatnonzero([text in used for text in data.unlabeled.texts])
        features = fit.model.extractor.transform(data.unlabeled.tokens.take(rows))
        logits = fit.model.calibration.logits(fit.model.graphs.svm.score(features).scores)
        sureness = data.target.probabilities(logits).max(axis=1)
        guesses = Labels(rows, logits.argmax(axis=1), _GUESS_WEIGHT * sureness)
    # The graph has a node for every unlabelled text, and chooses its own words.
    planned = replace(planned, vocabulary=data.vocabulary, holders=data.holders)
    return replace(planned, texts=data.texts, unlabeled=data.unlabeled), guesses, attributes


def keyword_labels(keywords: Keywords) -> Labels:
    """Each class's keywords are one more text of it."""
    classes = keywords.classes
    return Labels(np.arange(len(classes)), classes, np.full(len(classes), keywords.weight))


def keyword_edges(
    keywords: Keywords, tokens: Tokens, vocabulary: Vocabulary, n_classes: int
) -> sp.csr_array:
    """Return (n_classes, n_words) edges, of which a class's strongest has the keywords' weight."""
    counts = count_words(vocabulary.encode(tokens))
    edges = label_edges(keywords, counts, vocabulary.spellings(tokens.words), n_classes).T
    strongest = np.maximum(edges.max(axis=1).toarray().ravel(), 1e-6)
    return sp.csr_array(sp.diags_array(keywords.weight / strongest) @ edges)
