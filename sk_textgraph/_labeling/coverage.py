"""A varied batch, by facility location: every text should have a chosen one that is like it."""

import heapq
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import safe_sparse_dot

_N_FINALISTS = 2000  # texts, each of which is compared with every other
_MOST_AT_ONCE = 400


def choose_varied(
    views: Sequence[sp.csr_array], weights: np.ndarray, queue: np.ndarray, n: int, known: np.ndarray
) -> np.ndarray:
    """Return ``n`` rows from the front of ``queue``, unlike each other and the ``known`` rows.

    Two rows' similarity is the product of their cosines in each of the ``views``.
    """
    chosen = queue[:0]
    while len(chosen) < n:
        finalists = queue[~np.isin(queue, chosen)][:_N_FINALISTS]
        latest = np.append(known, chosen)[-_N_FINALISTS:]
        similarities = _similarities(views, np.append(finalists, latest), finalists)
        among, to_latest = np.split(similarities, [len(finalists)])
        covered = to_latest.max(axis=0, initial=0)
        size = min(n - len(chosen), _MOST_AT_ONCE)
        chosen = np.append(chosen, finalists[cover(among, weights[finalists], covered, size)])
    return chosen


def cover(similarities: np.ndarray, weights: np.ndarray, covered: np.ndarray, n: int) -> list[int]:
    """Return ``n`` rows, each the one that most raises the rows' best similarity to a chosen one.

    ``covered`` is that similarity at the start. A row's weight counts once where it is covered,
    and twice where it is chosen, since only its own label is sure to settle it.
    """

    def gain(row: int) -> float:
        return float(weights[row] ** 2 * (np.maximum(similarities[row] - covered, 0) @ weights))

    # A gain can only fall as others are chosen, so few need to be computed again (Minoux, 1978).
    heap = [(-gain(row), row) for row in range(len(weights))]
    heapq.heapify(heap)
    chosen: list[int] = []
    while len(chosen) < n:
        _, row = heapq.heappop(heap)
        fresh = -gain(row), row
        if heap and fresh > heap[0]:
            heapq.heappush(heap, fresh)
        else:
            chosen.append(row)
            covered = np.maximum(covered, similarities[row])
    return chosen


def _similarities(
    views: Sequence[sp.csr_array], rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    product = np.ones((len(rows), len(columns)), np.float32)
    for view in views:
        product *= safe_sparse_dot(view[rows], view[columns].T.tocsr(), dense_output=True)
    return product
