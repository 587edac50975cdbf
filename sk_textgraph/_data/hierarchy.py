"""A tree of classes, and each text's likeliest path down it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sk_textgraph._data.shortlists import Logits, Shortlists
from sk_textgraph._data.target import Target
from sk_textgraph._text.tables.cells import is_missing
from sk_textgraph._utils.runtime import warn


@dataclass(frozen=True, eq=False)
class Hierarchy:
    names: list[Any]  # of the classes and their ancestors
    paths: np.ndarray  # (n_classes, depth) indices of names from the top down, and then -1

    @classmethod
    def of(cls, hierarchy: Any, classes: np.ndarray) -> Self:
        """``hierarchy`` maps each class to its parent, or is the separator in the labels."""
        if isinstance(hierarchy, str):
            paths = _split_labels(classes.tolist(), hierarchy)
        else:
            paths = _follow_parents(classes.tolist(), hierarchy)
        names: dict[Any, int] = {}
        table = np.full((len(paths), max(map(len, paths))), -1, np.int32)
        for row, path in enumerate(paths):
            table[row, : len(path)] = [names.setdefault(name, len(names)) for name in path]
        return cls(list(names), table)

    def descend(self, target: Target, logits: Logits) -> tuple[np.ndarray, np.ndarray]:
        """Return each text's path, by the likeliest child each time, and its probabilities.

        An ancestor's probability is the sum of its classes'. With shortlists, that of the rest goes
        to the ancestors that have more classes, by their shares of the shortlist's places.
        """
        values, listing = logits
        table = target.probabilities(values)
        classes = listing.classes if isinstance(listing, Shortlists) else np.indices(table.shape)[1]
        listed, rest = np.split(table, [classes.shape[1]], axis=1)
        of_a_place = rest.sum(axis=1, keepdims=True) / classes.shape[1]
        rows = np.arange(len(classes))
        path = np.empty((len(classes), self.paths.shape[1]), np.int32)
        confidence = np.empty(path.shape)
        is_below = np.ones(classes.shape, bool)  # the path so far
        for depth, of_classes in enumerate(self.paths.T):
            nodes = of_classes[classes]
            is_below &= nodes >= 0
            # The classes of one text that are under one node form a group.
            keys = (rows[:, None] << 32 | nodes + 1).ravel()
            groups = np.unique(keys, return_inverse=True)[1]
            n_listed = np.bincount(groups)[groups].reshape(nodes.shape)
            has_more = n_listed < np.bincount(of_classes + 1)[nodes + 1]
            shares = (listed + of_a_place * has_more) * is_below
            sums = np.bincount(groups, shares.ravel())[groups].reshape(nodes.shape) * is_below
            best = sums.argmax(axis=1)
            confidence[:, depth] = sums[rows, best]
            path[:, depth] = np.where(confidence[:, depth] > 0, nodes[rows, best], -1)
            is_below &= nodes == path[:, depth, None]

        # An ancestor of every class says nothing of a text, so it comes only with a child.
        is_above_all = (self.paths[:, :-1] == self.paths[0, :-1]) & (self.paths[:, 1:] >= 0)
        n_above_all = np.count_nonzero(is_above_all.all(axis=0))
        confidence[:, :n_above_all] = confidence[:, n_above_all, None]
        return path, confidence

    def spell(self, paths: np.ndarray) -> list[list[Any]]:
        return [[self.names[node] for node in path if node >= 0] for path in paths.tolist()]


def _split_labels(labels: list[Any], separator: str) -> list[list[Any]]:
    """An ancestor's name is the label up to a separator, so two parents may have like children."""
    if not isinstance(labels[0], str):
        raise ValueError(
            f"hierarchy={separator!r} is a separator, but the labels are not strings: one is "
            f"{labels[0]!r}. Give a dict from each class to its parent."
        )
    paths = []
    for label in labels:
        parts = label.split(separator)
        ends = [end for end in range(1, len(parts)) if parts[end - 1].strip()]
        paths.append([separator.join(parts[:end]).strip() for end in ends] + [label])
    if all(len(path) == 1 for path in paths):
        warn(f"No label holds the separator hierarchy={separator!r}, so none has a parent.")
    return paths


def _follow_parents(labels: list[Any], hierarchy: Any) -> list[list[Any]]:
    parents: dict[Any, Any] = {}
    for child, parent in hierarchy.items():  # a series may name a child twice
        if isinstance(parent, list | set | dict):
            raise ValueError(
                f"hierarchy must give each class one parent, but gives {child!r:.60} the "
                f"{type(parent).__name__} {parent!r:.60}. Write it as {{child: parent}}."
            )
        parent = None if is_missing(parent) or parent == "" else _plain(parent)
        if parents.setdefault(_plain(child), parent) != parent:
            raise ValueError(
                f"hierarchy gives {child!r:.60} two parents: {parents[child]!r:.60} and "
                f"{parent!r:.60}."
            )
    known = {*parents, *parents.values()}
    if missing := [label for label in labels if label not in known]:
        raise ValueError(
            f"hierarchy lacks the classes {missing!r:.200}. Give each its parent, or None if it "
            "is at the top."
        )
    paths = []
    for label in labels:
        path = [label]
        while (parent := parents.get(path[-1])) is not None:
            if parent in path:
                cycle = " → ".join(map(repr, [*path[path.index(parent) :], parent]))
                raise ValueError(
                    f"hierarchy has a cycle: {cycle:.300}. At the top, the parent is None."
                )
            path.append(parent)
        paths.append(path[::-1])
    return paths


def _plain(name: Any) -> Any:
    return name.item() if isinstance(name, np.generic) else name
