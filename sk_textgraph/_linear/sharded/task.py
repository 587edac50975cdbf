"""From Dask collections to a task: a sample of their texts, with the shards as its ``rest``."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.delayed import Delayed

from sk_textgraph._base.classes import Classes
from sk_textgraph._base.parameters import generator
from sk_textgraph._base.task import Examples, Task
from sk_textgraph._data.labels import encode_labels, warn_of_spellings
from sk_textgraph._data.weights import class_factors, trimmed_weights
from sk_textgraph._linear.sharded import budget, partitions, shards
from sk_textgraph._linear.sharded.corpus import Corpus
from sk_textgraph._linear.sharded.partitions import Summary
from sk_textgraph._linear.sharded.progress import Progress
from sk_textgraph._linear.sharded.rounds import n_lanes_for
from sk_textgraph._linear.sharded.shards import Shard, Weighing
from sk_textgraph._linear.sharded.tasks import call, each, fetched, kept, tree
from sk_textgraph._text.copies import CopyIndex
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens

_BYTES_IN_A_SHARD = 48_000_000  # of text, at window 2
_TEXTS_IN_THE_SAMPLE = 30_000
_BYTES_IN_THE_SAMPLE = 48_000_000


def sharded_task(
    X: Any,
    y: Any,
    sample_weight: Any,
    settings: dict[str, Any],
    params: dict[str, Any],
    progress: Progress,
) -> Task:
    rng = generator(params["random_state"])
    seed = int(rng.integers(2**31))
    progress.start("Reading")
    rows, summaries = _read(X, y, sample_weight, params["text_columns"], seed)
    whole = partitions.united(summaries)
    classes = _checked_classes(whole)
    if whole.table is not None:
        settings = {**settings, **whole.table.settings}

    progress.start("Tokenising")
    share = min(_TEXTS_IN_THE_SAMPLE / whole.n_texts, _BYTES_IN_THE_SAMPLE / whole.n_bytes, 1)
    rows = partitions.deal(rows, summaries, classes, _n_shards(whole, settings["window"]), seed)
    parts = kept(each(shards.tokenized, rows, settings=settings, share=share))
    del rows  # so that Dask frees the texts as they are tokenised
    words = each(budget.shard_words, parts, min_df=settings["min_df"])
    merged = tree(words, budget.merge_words, max_features=settings["max_features"])
    vocabulary = kept(call(budget.choose_words, merged, n_texts=whole.n_texts, settings=settings))
    samples: list[Shard] = fetched(each(shards.sample_of, parts))

    sample = Shard(
        Tokens.join([each.tokens for each in samples]),
        sp.vstack([each.members for each in samples], "csr"),
        np.concatenate([each.weights for each in samples]),
        sum(each.n_sampled for each in samples),
    )
    labels = classes.encoded(sample.members)
    cap = _cap(sample.weights, trimmed_weights(sample.weights, params["class_weight"], labels))
    weighing, masses, unit = _weighing(parts, cap, classes, params["class_weight"], whole.n_texts)
    # No text leaves the workers as it was typed.
    texts = TokenizedTexts(np.full(sample.n_sampled, "", object), sample.tokens, settings)
    copy_index = CopyIndex.build(sample.tokens)
    copies = copy_index.groups()
    sample_sizes = [each.n_sampled for each in samples]
    return Task(
        texts=texts,
        train=Examples(texts, labels, weighing(sample), np.arange(len(texts)), copies, copies),
        valid=None,
        copy_index=copy_index,
        vocabulary=fetched(vocabulary),
        classes=classes.names,
        tag_form=classes.tag_form,
        log_prior=classes.log_prior(masses, whole.n_texts),
        settings=settings,
        rng=rng,
        n_jobs=1,  # the client's share of the work is small, and so is its memory
        weight_unit=unit,
        rest=Corpus(parts, sample_sizes, whole.n_texts, vocabulary, weighing, progress),
    )


def _read(
    X: Any, y: Any, sample_weight: Any, text_columns: Any, seed: int
) -> tuple[list[Delayed], list[Summary]]:
    # In one go, so that the collections are computed once, and stay in step even if at random.
    raw = kept(partitions.aligned(X, y=y, sample_weight=sample_weight))
    table = None
    if len(getattr(X, "columns", ())) > 1:
        table = partitions.learn_table([frame for frame, *_ in raw], text_columns, seed)
    rows = kept([call(partitions.read, *each, number=i, table=table) for i, each in enumerate(raw)])
    del raw
    return rows, fetched(each(partitions.summary_of, rows))


def _checked_classes(whole: Summary) -> Classes:
    if whole.classes is None:
        raise ValueError("X holds no texts, or sample_weight is zero for all of them.")
    if whole.classes.tag_form is None:
        encode_labels(whole.classes.names)  # which refuses one class
    elif not len(whole.classes.names):
        raise ValueError("y holds no tags: every text's list is empty.")
    warn_of_spellings(whole.classes.names)
    return whole.classes


def _n_shards(whole: Summary, window: int) -> int:
    """It depends on the corpus alone, so that the model does not depend on the cluster."""
    n_shards = math.ceil(whole.n_bytes * window / 2 / _BYTES_IN_A_SHARD)
    return min(n_shards + -n_shards % n_lanes_for(n_shards), whole.n_texts)


def _cap(weights: np.ndarray, trimmed: np.ndarray) -> float:
    """Return the largest weight that any text may have, judging by the sample's."""
    largest = trimmed.max()
    if largest < 0.999 * weights.max():
        return largest
    # Weights too rare for the sample may be this large, and at worst halve the effective size.
    return largest * np.linalg.norm(trimmed / largest)


def _weighing(
    parts: list[Delayed], cap: float, classes: Classes, class_weight: Any, n_texts: int
) -> tuple[Weighing, np.ndarray, float]:
    """Return what gives weights a mean of one, the classes' sums of those, and the mean before."""
    sums = fetched(tree(each(shards.masses, parts, weighing=Weighing(cap, np.ones(())))))
    masses, total = sums[:-1], sums[-1]
    if classes.tag_form is None:
        factors = class_factors(class_weight, classes.names, masses)
        factors = factors * n_texts / (factors @ masses)
    else:
        factors = np.array(n_texts / total)
    return Weighing(cap, factors), factors * masses, float(cap * (total / n_texts))
