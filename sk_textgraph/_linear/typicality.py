"""How well a text fits its best class, which a softmax over the classes cannot tell."""

import numpy as np

from sk_textgraph._linear.features import Features
from sk_textgraph._linear.svm import LinearScores, LinearSVM
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils.lookup import entries, pick

# In SVM margins. Rounded from a logistic regression on training texts, with some classes and
# other corpora standing in for texts of no class.
_LIKENESS_WEIGHT = 5.0
_EDGE_SHARE_WEIGHT = 1.5
_SURPRISE_WEIGHT = 2.0


def class_lengths(svm: LinearSVM) -> np.ndarray:
    """Return the length of each class's vector of words: roots of counts, times the IDF."""
    return np.sqrt(svm.nodes.counts.T @ svm.nodes.idf**2)


def typicality(
    svm: LinearSVM, features: Features, linear: LinearScores, best: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Add to each text's margin in its ``best`` class how much of it that class's graph holds."""
    n_texts = len(best)
    rows = features.tokens.rows
    classes = best[rows]
    words = features.word_ids[features.tokens.ids]
    n_tokens = np.maximum(features.tokens.lengths, 1)
    counts = entries(svm.nodes.counts, words, classes)
    totals = pick(svm.nodes.totals, words)

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values, n_texts)

    # A cosine in which unseen words count, as the rarest of all. The SVM's scaling leaves them out.
    squares = smoothed_idf(totals, svm.n_texts) ** 2
    norms = np.sqrt(summed(squares)) * lengths[best]
    likeness = summed(np.sqrt(counts) * squares) / np.maximum(norms, 1e-9)

    # The share of the walk's steps that one of the class's texts has taken.
    is_taken = np.zeros(len(rows), dtype=bool)
    for edges in features.step_edges.T[:1]:
        is_taken = entries(svm.edges.counts, edges, classes) > 0
    edge_share = summed(is_taken) / n_tokens

    # A word that the class lacks speaks against it, as far as chance would have put it there.
    expected = totals * svm.class_sizes[classes] / svm.n_texts
    surprise = summed((counts == 0) * np.log1p(expected)) / n_tokens

    margins = np.where(linear.blank, -1, linear.scores[np.arange(n_texts), best])
    return (
        margins
        + _LIKENESS_WEIGHT * likeness
        + _EDGE_SHARE_WEIGHT * edge_share
        - _SURPRISE_WEIGHT * surprise
    )
