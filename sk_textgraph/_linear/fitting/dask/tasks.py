"""The few ways in which a fit asks Dask for work. Dask alone schedules, spills and retries it.

Whatever is large is made by a task, and never sent from the client, so that Dask can make it again
if its worker dies. Every task gives the same result each time.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import dask
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof

from sk_textgraph._graph.windows import WindowCounts
from sk_textgraph._linear.counts import Counts
from sk_textgraph._linear.features import FeatureExtractor, Features
from sk_textgraph._linear.graphs import ClassGraphs
from sk_textgraph._linear.objective import Columns, Labels, Objective
from sk_textgraph._linear.shortlisting import ClassIndex
from sk_textgraph._linear.svm import Evidence, LinearSVM
from sk_textgraph._text.hiding import Holders
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

_FAN_IN = 4


def call(function: Callable[..., Any], *inputs: Any, **constants: Any) -> Any:
    """Make a task of other tasks' results. Dask does not look inside ``constants``."""
    return delayed(partial(function, **constants), pure=False)(*inputs)


def each(
    function: Callable[..., Any], parts: Sequence[Delayed], *shared: Any, **constants: Any
) -> list[Delayed]:
    return [call(function, part, *shared, **constants) for part in parts]


def add(*parts: Any) -> Any:
    return reduce(operator.add, parts)


def tree(parts: Sequence[Delayed], merge: Callable[..., Any] = add, **constants: Any) -> Delayed:
    """Merge a few results at a time, in an order that does not depend on the workers."""
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [call(merge, *parts[start : start + _FAN_IN], **constants) for start in starts]
    return parts[0]


def persist(tasks: Any) -> Any:
    """Start some tasks, and keep their results where they are. They may be in nested lists."""
    return dask.persist(tasks)[0]


def compute(tasks: Any) -> Any:
    return dask.compute(tasks)[0]


def wait_for(tasks: Sequence[Any]) -> None:
    """Wait for kept results, or for their errors, without fetching them."""
    compute(each(_nothing, tasks))


def register_size(kind: type) -> Any:
    """Let Dask see the arrays in a class's instances, so that it knows when to spill them."""
    sizeof.register(kind)(lambda value: sum(map(sizeof, vars(value).values())))
    return kind


def _nothing(result: Any) -> None:
    return None


for _kind in (
    *(Tokens, Vocabulary, Holders, WindowCounts, FeatureExtractor, Features, Counts),
    *(ClassIndex, Labels, Columns, Objective, Evidence, LinearSVM, ClassGraphs),
):
    register_size(_kind)
