"""Which unlabelled texts are worth a guess. No labels are used."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from sk_textgraph._base.task import Task
from sk_textgraph._graph.nearest import connected
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._text.vocabulary import Vocabulary

_ODDEST = 0.01  # the share of the labelled texts that would fail their own test of resemblance
_CHANCE = 0.05  # the share of quite other texts that may pass it


def with_unlabeled(task: Task, texts: TokenizedTexts) -> Task:
    """Add the texts that are new, and of a kind with the labelled ones."""
    seen = set(task.texts.texts)
    distinct = {text: row for row, text in enumerate(texts.texts) if text not in seen}
    rows = np.sort(np.fromiter(distinct.values(), int))
    # A labelled text's copies would vouch for it, so one stands for them all.
    labelled = task.train.tokens.take(np.unique(task.train.copies, return_index=True)[1])
    tokens = Tokens.join([labelled, texts.tokens.take(rows)])
    # A guess about a text that no chain of words ties to a label would be a coin toss.
    is_connected = connected(tokens, len(labelled))[0][len(labelled) :]
    scores, of_unlabeled = np.split(resemblance(tokens, len(labelled)), [len(labelled)])
    rows = rows[_alike(scores, np.where(is_connected, of_unlabeled, -np.inf))]
    if not len(rows):
        return task
    task = replace(task, unlabeled=texts[rows])
    limits = task.settings["min_df"], task.settings["max_features"]
    return replace(task, vocabulary=Vocabulary.select(task.all_tokens(), *limits))


def _alike(labelled: np.ndarray, unlabeled: np.ndarray) -> np.ndarray:
    """Return the places of the scores that a labelled text might have had."""
    n_plausible = np.count_nonzero(unlabeled >= np.quantile(labelled, _ODDEST))
    # Some texts of any kind pass that. Most of those of the right kind pass the lower quartile too.
    n_typical = np.count_nonzero(unlabeled >= np.quantile(labelled, 0.25))
    n_alike = min(n_plausible, 4 * n_typical)
    is_chance = n_alike < min(_CHANCE * len(unlabeled), len(labelled))
    return np.sort(np.argsort(-unlabeled, kind="stable")[: 0 if is_chance else n_alike])


def resemblance(tokens: Tokens, n_labelled: int) -> np.ndarray:
    """Score each text by how often the first ``n_labelled`` texts have its words.

    That is compared with how often they would if all the texts were of one kind. A text is left
    out of its own counts, so that labelled and unlabelled texts of one kind score alike.
    """
    shape = (len(tokens), len(tokens.words))
    rows, words = sp.csr_array(
        (np.ones(len(tokens.ids)), (tokens.rows, tokens.ids)), shape
    ).nonzero()
    is_labelled = rows < n_labelled
    observed = np.bincount(words, is_labelled)[words] - is_labelled
    expected = (np.bincount(words)[words] - 1) * is_labelled.mean()
    totals = np.bincount(rows, np.log((observed + 1) / (expected + 1)), len(tokens))
    return totals / np.maximum(np.bincount(rows, minlength=len(tokens)), 1)
