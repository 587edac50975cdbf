"""Finding each text's likeliest classes from the class graphs' counts, with no pass over them all.

An inverted index gives each node, edge and subword the few classes that have most of its texts. A
text's features vote through it, and the classes with most votes are its shortlist.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from sk_textgraph._graph.adjacency import strongest
from sk_textgraph._linear.counts import EDGES, NODES, SUBWORDS, Counts
from sk_textgraph._linear.features import TextCounts
from sk_textgraph._utils import sparse
from sk_textgraph._utils.compiled import compiled_exactly
from sk_textgraph._utils.lookup import KernelMatrix, compact, one_type
from sk_textgraph._utils.ragged import runs

_SMOOTHING = 3  # texts; so a feature that only one text has does not vouch fully for its class
_SIZE_POWER = 0.1  # of a class's size, which divides its votes; or large ones crowd the others out
_WORDS_AT_ONCE = 2**18
_ENTRIES_AT_ONCE = 2**22
_LEAST_VOTE = np.float32(1e-12)  # marks a class as met


@dataclass(frozen=True, eq=False)
class ClassIndex:
    votes: sp.csr_array  # a row for each node, then each edge and each subword; a column a class
    commonest: np.ndarray  # the classes that fill a shortlist which has too few with votes

    @classmethod
    def of(cls, counts: Counts, idfs: list[np.ndarray], size: int) -> Self:
        """A feature's vote for a class is that class's share of its texts, times its IDF."""
        by_size = (np.maximum(counts.class_sizes, 1) ** -_SIZE_POWER).astype(np.float32)
        parts = []
        for by_class, totals, idf in zip(counts.by_class, counts.totals, idfs, strict=True):
            factors = (idf / (totals + _SMOOTHING)).astype(np.float32)
            parts.append(by_class[:0])
            for rows in runs(np.diff(by_class.indptr), _ENTRIES_AT_ONCE):
                votes = sparse.scale_rows(by_class[rows], factors[rows])
                votes.data *= by_size[votes.indices]
                votes.eliminate_zeros()
                parts.append(strongest(votes, size))
        commonest = np.argsort(-counts.class_sizes, kind="stable")[:size].astype(np.int32)
        return cls(compact(sp.vstack(parts, "csr")), commonest)

    @cached_property
    def _votes(self) -> KernelMatrix:
        return KernelMatrix.of(self.votes)

    def shortlist(self, by_kind: list[sp.csr_array]) -> tuple[np.ndarray, np.ndarray]:
        """Return the shortlists of some ``scaled_counts``, and their votes, most first."""
        texts = sp.hstack(by_kind, "csr")
        n_classes = self.votes.shape[1]
        classes = np.empty((texts.shape[0], len(self.commonest)), np.int32)
        votes = np.zeros(classes.shape, np.float32)
        room = np.zeros(n_classes, np.float32), np.empty(n_classes + 1, np.int32)
        _count_votes(
            KernelMatrix.of(texts), self._votes, one_type(self.commonest), *room, classes, votes
        )
        return classes, votes

    def signs(
        self, features: TextCounts, scales: np.ndarray, members: sp.csr_array
    ) -> sp.csr_array:
        """Return what each SVM trains on: 1 for its class's texts, and -1 for those that list it.

        Such a text is the only kind that the SVM will ever have to turn down.
        """
        parts = [self.shortlist(each)[0] for _, each in scaled_counts(features, scales)]
        listed = np.sort(np.vstack(parts), axis=1)
        indptr = np.arange(len(listed) + 1) * listed.shape[1]
        is_listed = sp.csr_array(
            (np.ones(listed.size, np.int8), listed.ravel(), indptr), members.shape
        )
        return (2 * members.astype(np.int8) - is_listed).sign()


def scaled_counts(
    features: TextCounts, scales: np.ndarray
) -> Iterator[tuple[slice, list[sp.csr_array]]]:
    """Yield runs of rows, each with the nodes, edges and subwords that the weights multiply."""
    is_known = features.word_ids >= 0
    ids = features.word_ids[is_known]
    shape = (len(ids), features.n_nodes)
    to_nodes = sp.csr_array((np.ones(len(ids), np.float32), ids, np.arange(len(ids) + 1)), shape)
    to_nodes = sparse.spread_rows(to_nodes, is_known)
    for rows in runs(np.diff(features.words.indptr), _WORDS_AT_ONCE) or [slice(0)]:
        words = features.words[rows]
        yield (
            rows,
            [
                sparse.scale_rows(words, scales[rows, NODES]) @ to_nodes,
                sparse.scale_rows(features.edges[rows], scales[rows, EDGES]),
                sparse.scale_rows(words, scales[rows, SUBWORDS]) @ features.spelling,
            ],
        )


@compiled_exactly
def _count_votes(
    texts: KernelMatrix,
    index: KernelMatrix,
    commonest: np.ndarray,
    totals: np.ndarray,
    met: np.ndarray,
    classes: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Fill the last two arrays. ``totals``, which is kept at zero, and ``met`` are room to work."""
    last = len(commonest) - 1
    for text in range(len(classes)):
        for n_met in range(len(commonest)):
            met[n_met] = commonest[n_met]
            totals[commonest[n_met]] = _LEAST_VOTE
        n_met = len(commonest)
        for i in range(texts.indptr[text], texts.indptr[text + 1]):
            feature = texts.indices[i]
            for at in range(np.uint32(index.indptr[feature]), np.uint32(index.indptr[feature + 1])):
                c = np.uint32(index.indices[at])
                # Always written, and kept only if it is new: a branch here would be mispredicted.
                met[np.uint32(n_met)] = c
                n_met += 1 if totals[c] == 0 else 0
                totals[c] += texts.data[i] * index.data[at] + _LEAST_VOTE

        # Insert each class among the best so far. Of two that tie, the first stays ahead.
        for i in range(n_met):
            total = totals[met[i]]
            totals[met[i]] = 0
            if total > votes[text, last]:
                place = last
                while place > 0 and votes[text, place - 1] < total:
                    votes[text, place] = votes[text, place - 1]
                    classes[text, place] = classes[text, place - 1]
                    place -= 1
                votes[text, place] = total
                classes[text, place] = met[i]
