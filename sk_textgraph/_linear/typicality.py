"""How well a text fits its best class, which a softmax over the classes cannot tell."""

import numpy as np

from sk_textgraph._linear.scoring import Scored
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._text.vocabulary import smoothed_idf
from sk_textgraph._utils.lookup import entries, pick

# In SVM margins. Rounded from a logistic regression on training texts, with some classes and
# other corpora standing in for texts of no class.
_RIVAL_WEIGHT = 2.0
_LIKENESS_WEIGHT = 4.0
_EDGE_SHARE_WEIGHT = 1.0
_LIFT_WEIGHT = 0.5
_N_RIVALS = 3


def class_lengths(svm: LinearSVM) -> np.ndarray:
    """Return the length of each class's vector of words: roots of counts, times the IDF."""
    return np.sqrt(svm.nodes.counts.T @ svm.nodes.idf**2)


def typicality(svm: LinearSVM, linear: Scored, lengths: np.ndarray) -> np.ndarray:
    """Add to each text's margin in its best class how much of it that class's graph holds."""
    best = linear.scores.argmax(axis=1)
    n_texts = len(best)
    rows = np.repeat(np.arange(n_texts), linear.lengths)
    classes = best[rows]
    words = linear.word_ids[linear.ids]
    n_tokens = np.maximum(linear.lengths, 1)
    counts = entries(svm.nodes.counts, words, classes)
    totals = pick(svm.nodes.totals, words)

    def sum_by_text(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values, n_texts)

    # A cosine in which unseen words count, as the rarest of all. The SVM's scaling leaves them out.
    squares = smoothed_idf(totals, svm.n_texts) ** 2
    norms = np.sqrt(sum_by_text(squares)) * lengths[best]
    likeness = sum_by_text(np.sqrt(counts) * squares) / np.maximum(norms, 1e-9)

    # The share of the walk's steps that one of the class's texts has taken.
    edge_share = np.zeros(n_texts)
    if linear.step_edges.size:
        is_taken = entries(svm.edges.counts, linear.step_edges[:, 0], classes) > 0
        edge_share = sum_by_text(is_taken) / n_tokens

    lift = sum_by_text(svm.log_lift(counts, totals, classes)) / n_tokens

    # A text from a neighbouring subject draws several classes a little. A second tag is no rival.
    ranked = -np.sort(-linear.scores, axis=1)
    rivals = np.minimum(ranked[:, 1 : 1 + _N_RIVALS], 0).sum(axis=1) / _N_RIVALS
    leads = np.where(linear.blank, -1, ranked[:, 0] - _RIVAL_WEIGHT * rivals)
    return (
        leads + _LIKENESS_WEIGHT * likeness + _EDGE_SHARE_WEIGHT * edge_share + _LIFT_WEIGHT * lift
    )
