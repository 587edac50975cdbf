"""The quick way from tokens to the default model's logits."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_expit

from sk_textgraph._base.batches import GAP
from sk_textgraph._dgow.default.arrays.network import ArrayNetwork
from sk_textgraph._dgow.default.serving.describing import Describer, Gathered
from sk_textgraph._dgow.default.serving.layers import Layers
from sk_textgraph._linear.serving.predictor import LinearPredictor
from sk_textgraph._linear.serving.rows import Run
from sk_textgraph._linear.serving.scoring import LinearScorer, Scored
from sk_textgraph._text.tokens import Tokens
from sk_textgraph._utils.ragged import chunks

_ROWS_AT_ONCE = 8192  # enough to hide the cost of a call, and few enough to stay in a cache


class DefaultPredictor(LinearPredictor):
    """It gives what ``DefaultModel.scores`` gives, to within rounding."""

    def __init__(
        self, scorer: LinearScorer, describer: Describer, network: ArrayNetwork, loss: str
    ) -> None:
        super().__init__(scorer)
        self.describer = describer
        self.network = network
        self.layers = Layers.of(network)
        self.loss = loss
        self.n_walks = min(network.architecture.n_candidates, scorer.n_classes)
        self.token_cost *= max(1, self.n_walks * network.architecture.hidden_size // 64)

    def _logits(self, tokens: Tokens, run: Run) -> np.ndarray:
        scored = self.scorer.score(tokens, self.n_walks, run)
        logits = self.network.rescale(scored.logits)
        for gathered in self._gathered(scored, np.arange(len(tokens)), self.n_walks, run):
            classes = scored.best.take(gathered.texts, axis=0)
            corrections = self._corrections(scored, gathered, classes >= 0, run)  # of every walk
            logits[gathered.texts[:, None], classes] += corrections.reshape(classes.shape)
        return self._finished(logits, scored)

    def _deciding_logits(
        self, tokens: Tokens, thresholds: np.ndarray | None, run: Run
    ) -> np.ndarray:
        """A correction is bounded, so a walk is taken only if it could change the decision."""
        scored = self.scorer.score(tokens, self.n_walks, run)
        logits = self.network.rescale(scored.logits)
        candidates = np.arange(len(tokens))[:, None], scored.best
        own = logits[candidates]
        # How far each candidate's logit may yet move. The factor covers rounding.
        doubts = np.full(own.shape, 1.001 * self.network.bound)
        if thresholds is None:
            logits[candidates] = -np.inf
            best_other = logits.max(axis=1, keepdims=True)
        else:
            gaps = np.abs((logits - thresholds)[candidates])

        def are_open(texts: np.ndarray | slice) -> np.ndarray:
            if thresholds is not None:
                return gaps[texts] <= doubts[texts]
            return _are_in_contention(own[texts], doubts[texts], best_other[texts])

        # Once the best candidate's own correction is known, most rivals are out of reach.
        is_first = np.arange(self.n_walks) == 0
        undecided = np.flatnonzero(are_open(slice(None)).any(axis=1))
        for gathered in self._gathered(scored, undecided, 1, run):
            for is_turn in is_first, ~is_first:
                wanted = are_open(gathered.texts) & is_turn
                rows, walks = wanted.nonzero()
                if len(rows):
                    taken = gathered.texts[rows], walks
                    own[taken] += self._corrections(scored, gathered, wanted, run)
                    doubts[taken] = 0
        logits[candidates] = own
        return self._finished(logits, scored)

    def _gathered(
        self, scored: Scored, texts: np.ndarray, n_walks: int, run: Run
    ) -> Iterator[Gathered]:
        """Gather a few of the texts at a time, of which about ``n_walks`` will be taken at once."""
        lengths = (scored.offsets[1:] - scored.offsets[:-1])[texts]
        for some in chunks(lengths + GAP, _ROWS_AT_ONCE // n_walks):
            yield self.describer.gather(scored, texts[some], lengths[some], run)

    def _corrections(
        self, scored: Scored, gathered: Gathered, wanted: np.ndarray, run: Run
    ) -> np.ndarray:
        """Return what the network adds for each wanted walk."""
        return self.layers.corrections(self.describer.describe(scored, gathered, wanted, run), run)

    def _finished(self, logits: np.ndarray, scored: Scored) -> np.ndarray:
        if self.loss == "negative_sampling":  # each class has its own sigmoid
            logits = log_expit(logits)
        if scored.blank.any():
            logits[scored.blank] = self.scorer.weights.log_prior
        return logits


def _are_in_contention(own: np.ndarray, doubts: np.ndarray, best_other: np.ndarray) -> np.ndarray:
    """Whether each candidate could still come first, and some other class could too."""
    least_winning = np.maximum((own - doubts).max(axis=1, keepdims=True), best_other)
    could_win = own + doubts >= least_winning
    n_contenders = could_win.sum(axis=1, keepdims=True) + (best_other >= least_winning)
    return could_win & (n_contenders > 1)
