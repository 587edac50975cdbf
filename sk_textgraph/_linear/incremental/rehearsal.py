"""Stand-ins for the old texts, above all for those of the classes that a batch is short of.

A stand-in holds each node and edge of its class's graph as often as the class's texts did. Without
stand-ins, a batch of one class would teach every SVM that all texts are of that class.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from sk_textgraph._linear.features import Features
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._utils.lookup import compact
from sk_textgraph._utils.sparse import count_entries

_STAND_INS = 2  # for each of the batch's texts
_MORE_STAND_INS = 3  # for each text that a class is short of
_MOST_TEXTS_STOOD_FOR = 10
# Stand-ins are tidier than texts, so they only ask to keep their margins. Those of a class that
# the batch lacks ask to gain this much, or its new rivals would still wear it down.
_GAIN = 0.3
_FEW_TEXTS = 2  # a class is short of so few by chance


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """A batch's rows, and then the stand-ins."""

    features: Features  # only its counts are of use
    positive: np.ndarray  # (n_rows, n_classes)
    margins: np.ndarray  # (n_rows, n_classes) that each SVM is to reach
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        past: LinearSVM,
        features: Features,
        rows: np.ndarray,
        members: sp.csr_array,
        weights: np.ndarray,
        has_tags: bool,
        rng: np.random.Generator,
    ) -> "Rehearsal":
        """``features`` spell the whole vocabulary."""
        positive = members[rows].toarray()
        fair = len(rows) * past.class_sizes / past.n_texts
        shortfalls = np.maximum(fair - positive.sum(axis=0), 0)
        wanted = _STAND_INS * fair + _MORE_STAND_INS * shortfalls
        # Rounded at random, so that a batch of a few texts is not outnumbered.
        numbers = (wanted + rng.random(len(wanted))).astype(int)
        classes = np.repeat(np.arange(len(numbers)), numbers)

        nodes = _drawn(past.nodes.counts, past.class_sizes, numbers, rng)
        columns = np.flatnonzero(features.word_ids >= 0)[nodes.indices]
        shape = (len(classes), len(features.word_ids))
        words = compact(sp.csr_array((nodes.data, columns, nodes.indptr), shape))
        edges = _drawn(past.edges.counts, past.class_sizes, numbers, rng)
        scores = past.score(replace(features, words=words, edges=edges)).scores

        is_own = classes[:, None] == np.arange(len(numbers))
        # What other tags a stand-in has is not known, so the old SVMs have the last word.
        is_positive = is_own | (scores > 0) if has_tags else is_own
        gains = (_GAIN * shortfalls / (fair + _FEW_TEXTS)).astype(np.float32)[classes, None]
        margins = np.minimum(np.where(is_positive, scores, -scores) + gains, 1)
        stood_for = np.minimum(past.class_sizes[classes] / numbers[classes], _MOST_TEXTS_STOOD_FOR)
        return cls(
            features=replace(
                features,
                words=sp.vstack([features.words[rows], words], "csr"),
                edges=sp.vstack([features.edges[rows], edges], "csr"),
            ),
            positive=np.vstack([positive, is_positive]),
            margins=np.vstack([np.ones(positive.shape, np.float32), margins]),
            weights=np.append(weights[rows], stood_for),
        )


def _drawn(
    counts: sp.csr_array, sizes: np.ndarray, numbers: np.ndarray, rng: np.random.Generator
) -> sp.csr_array:
    """Draw the features of ``numbers[c]`` texts of each class ``c``, a row a text."""
    classes = np.flatnonzero(numbers)
    by_class = counts[:, classes].T.tocsr()
    firsts = np.cumsum(numbers) - numbers
    texts = [np.empty(0, int)]
    features = [np.empty(0, int)]
    for c, (start, stop) in zip(classes, pairwise(by_class.indptr), strict=True):
        # Systematic sampling: the expected counts lie end to end, and whole numbers pick from them.
        ends = np.cumsum(by_class.data[start:stop], dtype=float) * numbers[c] / sizes[c]
        times = np.diff((ends + rng.random()).astype(int), prepend=0)
        features.append(np.repeat(by_class.indices[start:stop], times))
        texts.append(firsts[c] + rng.integers(numbers[c], size=times.sum()))
    shape = (int(numbers.sum()), counts.shape[0])
    return compact(count_entries(np.concatenate(texts), np.concatenate(features), shape).sign())
