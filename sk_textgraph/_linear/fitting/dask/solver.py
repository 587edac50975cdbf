"""The solver's passes over shards, where they lie.

The shards are divided among chains. In a round, each chain hands the weights on from shard to
shard, which is the ordinary solver. The chains run at once, and their weights are then averaged.
That is CoCoA+ (Ma et al., 2015), which is safe because a chain takes each of its texts to stand for
one in every chain. It converges more slowly the more chains there are, so their number grows only
as the root of the shards'.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from sk_textgraph._linear.fitting.dask.shards import CountedShard
from sk_textgraph._linear.fitting.dask.tasks import call, each, tree
from sk_textgraph._linear.objective import Block, Columns, Labels, Objective
from sk_textgraph._linear.prior import Prior
from sk_textgraph._linear.solver import solve, table

# With several chains, of the prior's passes: those that a corpus so large can do without, and those
# in which the SVMs of all the texts go on from a fold's.
_SPARED_ROUNDS = 1
_LAST_ROUNDS = 1


class Round(NamedTuple):
    problems: range  # the last of all is that of all the texts
    n_passes: int = 1  # over each shard
    goes_on: bool = False  # whether the last problem starts here from the first one's result


def plan(n_problems: int, n_shards: int, prior: Prior) -> list[Round]:
    n_passes = prior.n_passes
    if n_shards == 1:
        return [Round(range(n_problems), n_passes)]
    # With shortlists, each problem has dual variables for other pairs of a text and a class.
    if n_chains_for(n_shards) == 1 or n_problems == 1 or prior.shortlist_size:
        return [Round(range(n_problems))] * n_passes
    # Where chains keep the workers busy, the SVMs of all the texts need not start from nothing.
    # No fold starts from them, so no held-out label leaks.
    folds, whole = range(n_problems - 1), range(n_problems - 1, n_problems)
    last = [Round(whole, goes_on=number == 0) for number in range(_LAST_ROUNDS)]
    return [Round(folds)] * (n_passes - _SPARED_ROUNDS - _LAST_ROUNDS) + last


def n_chains_for(n_shards: int) -> int:
    """One chain for up to 3 shards, two for up to 15, four for up to 63, and so on."""
    return 2 ** ((n_shards.bit_length() - 1) // 2)


@dataclass(frozen=True, eq=False)
class Problem:
    """The SVMs of all the texts, or of all but one fold."""

    fold: int | None
    prior: Prior
    objective: Delayed
    columns: Delayed  # the objective's, which is all that a shard needs of it
    mean_squares: Delayed
    labels: list[Delayed]  # of each shard

    @classmethod
    def of(
        cls, fold: int | None, prior: Prior, objective: Delayed, n_texts: int, shards: list[Delayed]
    ) -> "Problem":
        columns = call(_columns, objective)
        squares = each(_squares, shards, columns, fold=fold, n_texts=n_texts)
        return cls(fold, prior, objective, columns, tree(squares), each(_labels, shards, columns))


class Descent(NamedTuple):
    """How far the solver has come with some of a problem's classes."""

    variances: Delayed  # times the number of chains
    weights: Delayed | None
    duals: list[Delayed | None]  # for each shard

    @classmethod
    def start(cls, problem: Problem, classes: slice, n_shards: int) -> "Descent":
        inputs = (problem.objective, problem.mean_squares)
        variances = call(_variances, *inputs, classes=classes, n_chains=n_chains_for(n_shards))
        return cls(variances, None, [None] * n_shards)

    def continue_from(self, earlier: "Descent", old: Problem, new: Problem) -> "Descent":
        """Start from where the descent of a problem with fewer texts ended."""
        weights = call(_move_to_columns, earlier.weights, old.columns, new.columns)
        return Descent(self.variances, weights, earlier.duals)

    def after_round(
        self,
        problem: Problem,
        shards: list[Delayed],
        classes: slice,
        n_passes: int,
        seed: list[int],
    ) -> "Descent":
        n_chains = n_chains_for(len(shards))
        rng = np.random.default_rng(seed)
        duals = list(self.duals)
        ends: list[Any] = []
        for chain in range(n_chains):
            weights = self.weights
            for i in rng.permutation(np.arange(chain, len(shards), n_chains)).tolist():
                inputs = (
                    shards[i],
                    problem.labels[i],
                    problem.columns,
                    self.variances,
                    weights,
                    duals[i],
                )
                options = {"fold": problem.fold, "cost": problem.prior.cost, "classes": classes}
                result = call(_descend, *inputs, **options, n_passes=n_passes, seed=[*seed, i])
                weights, duals[i] = result[0], result[1]
            ends.append(weights)
        mean = call(_divide, tree(ends), by=n_chains) if n_chains > 1 else ends[0]
        return Descent(self.variances, mean, duals)

    def block(self, problem: Problem, classes: slice) -> Delayed:
        return call(_block, problem.objective, self.weights, classes=classes)


def _columns(objective: Objective) -> Columns:
    return objective.columns


def _squares(shard: CountedShard, columns: Columns, fold: int | None, n_texts: int) -> np.ndarray:
    return columns.design(shard, shard.rows_without(fold)).squares() / n_texts


def _labels(shard: CountedShard, columns: Columns) -> Labels:
    """Return the labels of all the shard's texts."""
    return columns.labels(shard, columns.design(shard, shard.rows_without(None)), shard.members)


def _variances(
    objective: Objective, mean_squares: np.ndarray, classes: slice, n_chains: int
) -> np.ndarray:
    variances = objective.variances(mean_squares, classes)
    variances *= n_chains
    return variances


def _descend(
    shard: CountedShard,
    labels: Labels,
    columns: Columns,
    variances: np.ndarray,
    weights: np.ndarray | None,
    duals: np.ndarray | None,
    fold: int | None,
    cost: float,
    classes: slice,
    n_passes: int,
    seed: list[int],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the new weights, and the shard's dual variables."""
    rows = shard.rows_without(fold)
    positive = labels.positive(classes)
    visits = shard.weights[rows]
    descend = partial(
        solve, columns.design(shard, rows), positive[rows], cost * visits, variances, seed, n_passes
    )
    if labels.is_sparse:
        return descend(weights, duals, visits=visits)
    # A row for every text lets the SVMs of all the texts go on from a fold's.
    duals = np.zeros(positive.shape, np.float32) if duals is None else duals.copy()
    weights, duals[rows] = descend(weights, duals[rows], visits=visits)
    return weights, duals


def _divide(total: np.ndarray, by: int) -> np.ndarray:
    return total / by


def _move_to_columns(weights: np.ndarray, old: Columns, new: Columns) -> np.ndarray:
    """Move weights to other columns."""
    was_column = np.append(new.join_kinds(old.kept), True)  # the intercept comes last
    is_column = np.append(old.join_kinds(new.kept), True)
    carried = table(len(was_column) - 1, weights.shape[1])
    carried[was_column] = weights[is_column]
    return carried


def _block(objective: Objective, weights: np.ndarray, classes: slice) -> Block:
    return objective.block(weights, classes)
