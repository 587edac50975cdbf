"""The quick way from tokens to the linear model's logits, and when its kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sk_textgraph._linear.serving.rows import Run
from sk_textgraph._linear.serving.scoring import LinearScorer
from sk_textgraph._linear.serving.words import MOST_WORD_WEIGHTS
from sk_textgraph._text.scanner import scan
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.compiled import Kernel

_TOKENS_A_CALL = 20  # that a call counts as, however short its text


class _FirstTokens:
    """The interpreter scores a process's first tokens sooner than numba could be made ready."""

    n_left = 4000


class LinearPredictor:
    """It gives what ``LinearModel.scores`` gives, to within rounding."""

    def __init__(self, scorer: LinearScorer) -> None:
        self.scorer = scorer
        # What the interpreter spends on a token, beside a usual model's.
        self.token_cost = max(1, scorer.n_gaps, scorer.n_classes // 100)
        self._is_warm = False

    def takes(self, tokens: Tokens) -> bool:
        n_words = min(len(tokens.words), len(tokens.ids))
        return n_words * self.scorer.n_classes <= MOST_WORD_WEIGHTS

    def logits(self, tokens: Tokens) -> np.ndarray:
        return self._logits(_own_words(tokens), self._run_for(tokens))

    def deciding_logits(self, tokens: Tokens, thresholds: np.ndarray | None) -> np.ndarray:
        """Return logits that are only near enough to give the same class, or the same tags."""
        return self._deciding_logits(_own_words(tokens), thresholds, self._run_for(tokens))

    def _logits(self, tokens: Tokens, run: Run) -> np.ndarray:
        return self.scorer.score(tokens, 0, run).logits

    def _deciding_logits(
        self, tokens: Tokens, thresholds: np.ndarray | None, run: Run
    ) -> np.ndarray:
        return self._logits(tokens, run)

    def _run_for(self, tokens: Tokens) -> Run:
        if not self._is_warm:
            n_tokens = len(tokens.ids) + len(tokens) + _TOKENS_A_CALL
            _FirstTokens.n_left -= self.token_cost * n_tokens
            if _FirstTokens.n_left >= 0:
                return interpreted
            # Every kernel is loaded now, so that a service pauses only once.
            self.scorer.weigher.weigh_vocabulary(as_compiled)
            self._logits(scan([""], lowercase=True), as_compiled)
            self._is_warm = True
        return as_compiled


def as_compiled(kernel: Kernel) -> Callable[..., Any]:
    return kernel


def interpreted(kernel: Kernel) -> Callable[..., Any]:
    return np.errstate(over="ignore")(kernel.interpreted)  # hashes are meant to wrap


def _own_words(tokens: Tokens) -> Tokens:
    """A slice of a corpus has all of the corpus's words."""
    if len(tokens.words) <= len(tokens.ids):
        return tokens
    return tokens.select(np.unique(tokens.ids))
