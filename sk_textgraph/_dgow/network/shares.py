"""Gathering the steps' shares of a network's output, whichever way the network is run."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sk_textgraph._base.batches import EncodedTexts, scoring_batches
from sk_textgraph._utils.ragged import offsets_of, ranges


class Shares(NamedTuple):
    """Each array has a row for each class, or for each walk."""

    words: np.ndarray  # a column a step
    edges: np.ndarray  # a column a step, for all the edges into it
    constants: np.ndarray  # a column a text, for what belongs to no step


def shares_of(
    split: Callable[[Any], Shares], width: int, texts: EncodedTexts, classes: np.ndarray
) -> Shares:
    """Split what the walks add to the logits of ``classes``, which has a column a text.

    ``split`` gives the shares of each walk in one batch.
    """
    offsets = offsets_of(texts.lengths)
    words = np.zeros((len(classes), offsets[-1]))
    edges = np.zeros_like(words)
    constants = np.zeros(classes.shape)
    n_walks = len(classes) if texts.separable else texts.n_walks
    for rows in scoring_batches(width * n_walks, texts.lengths):
        inputs = texts.read(rows, classes.T[rows])
        by_walk = split(inputs)
        # A class that was not walked matches none of the walks, and gets nothing.
        matches = classes[:, None, rows] == inputs.classes.T
        constants[:, rows] = np.einsum("cwt,wt->ct", matches, by_walk.constants)
        step_matches = np.repeat(matches, inputs.lengths, axis=2)
        steps = ranges(offsets[rows], inputs.lengths)
        words[:, steps] = np.einsum("cws,ws->cs", step_matches, by_walk.words)
        edges[:, steps] = np.einsum("cws,ws->cs", step_matches, by_walk.edges)
    return Shares(words, edges, constants)
