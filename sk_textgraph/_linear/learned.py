"""The end of both models' fits: what their held-out logits decide, and what is kept."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from sk_textgraph._base.plain import to_plain
from sk_textgraph._base.task import Learned, Task
from sk_textgraph._explanation.contributions import Blend
from sk_textgraph._linear.encoder.head import fit_head
from sk_textgraph._linear.held_out import cross_fitted_logits
from sk_textgraph._linear.thresholds import choose_thresholds
from sk_textgraph._linear.training import LinearFit
from sk_textgraph._linear.unlabeled.sources import word_sources


def learned_from(
    task: Task, fit: LinearFit, model: Any, held_out: Callable[[], np.ndarray], **attributes: Any
) -> Learned:
    """``held_out`` gives the model's logits for the folds' texts, and is called only if needed."""
    held_out = cache(held_out)
    state = {"model": to_plain(model)}
    if fit.memory is not None and task.vectors is None:
        state["incremental"] = to_plain(fit.memory)
    blend = Blend.none()
    if task.vectors is not None:
        head, blend = fit_head(task, fit, held_out())
        state["encoder"] = to_plain(head)
    if fit.self_training is not None:
        attributes["unlabeled_weight_"] = fit.self_training.weight
        if fit.self_training.weight:
            state["neighbours"] = to_plain(word_sources(fit.self_training, fit.features))
    thresholds = None
    if task.has_tags:
        thresholds = choose_thresholds(blend.apply(held_out()), task.train.y, fit.weights)
    return Learned(
        state, attributes, thresholds, lambda: blend.apply(cross_fitted_logits(task, fit))
    )
