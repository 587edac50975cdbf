"""The target: some texts' labels, and every answer that depends on what kind of labels they are."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize, minimize_scalar

from sk_textgraph._data.labels import encode_labels
from sk_textgraph._data.shortlists import EVERY_CLASS, Listing, Logits, Shortlists

# The standard deviations of a calibration's priors, on its log scale and on a bias.
SCALE_SPREAD = 0.5
BIAS_SPREAD = 1.0
_USUAL_REST = -0.5  # in margins: the score of all the classes that are not on a shortlist, together
_NO_REST = -30.0  # their logit until it has been calibrated


@dataclass(frozen=True, eq=False)
class Calibration:
    """What turns SVM margins into logits."""

    scales: np.ndarray  # (n_classes,)
    bias: np.ndarray  # (n_classes,)
    rest: float | None = None  # the logit of all the classes that are not on a text's shortlist

    @classmethod
    def uniform(cls, n_classes: int, scale: float) -> "Calibration":
        return cls(np.full(n_classes, scale, np.float32), np.zeros(n_classes, np.float32))

    @property
    def logit_scale(self) -> float:
        return float(np.median(self.scales))

    def logits(self, scores: np.ndarray, listing: Listing = EVERY_CLASS) -> np.ndarray:
        listed = listing.pick(self.scales) * scores + listing.pick(self.bias)
        return listing.with_rest(listed, _NO_REST if self.rest is None else self.rest)

    def mixed(self, log_prior: np.ndarray | float, share: float) -> "Calibration":
        """Return one whose logits are a ``share`` of these, and otherwise the priors'."""
        bias = share * self.bias + (1 - share) * log_prior
        return Calibration(share * self.scales, bias.astype(np.float32))


class Target(ABC):
    """The labels of some texts. A fitted classifier keeps one with no texts, to give its answers.

    Logits have a row a text and a column for each of ``names``. Those of shortlists go with the
    target that ``among`` gives.
    """

    kind: ClassVar[str]  # as a saved model and a message name it
    is_exclusive: ClassVar[bool]  # whether a text's one class rules out the others
    torch_loss: ClassVar[str]  # the twin of loss_and_gradient, by its name in _nn.batches.LOSSES
    n_to_calibrate: ClassVar[int]  # the held-out texts that calibration and thresholds need

    names: np.ndarray
    y: np.ndarray  # the labels, in the form that ``decide`` gives
    members: sp.csr_array  # (n_texts, n_classes) true where a text has a label
    thresholds: np.ndarray  # the logits that decisions are measured from

    @property
    def n_classes(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        """The number of texts in each class."""
        return self.members.sum(axis=0)

    @property
    def is_binary(self) -> bool:
        """Whether scikit-learn expects one decision a text: the second class's less the first's."""
        return self.is_exclusive and self.n_classes == 2

    # Reading labels.

    @classmethod
    @abstractmethod
    def recognizes(cls, y: Any) -> bool:
        """Whether a ``y`` from ``materialize`` is of this kind."""

    @classmethod
    @abstractmethod
    def read(cls, y: Any, n_texts: int, rows: np.ndarray) -> Self:
        """Check a ``y`` from ``materialize``, and return the labels of ``rows``."""

    @abstractmethod
    def check_learnable(self) -> None:
        """Raise if these labels, as all that a model has, leave nothing to learn."""

    @property
    @abstractmethod
    def description(self) -> str:
        """The form of the labels in words. Batches or partitions must agree on it."""

    @property
    def holds_lists(self) -> bool:
        """Whether each text's labels came as a list, so that a later list of lists is no matrix."""
        return False

    @abstractmethod
    def with_members(self, names: np.ndarray, members: sp.csr_array) -> Self:
        """Return a target of this kind and form, with other classes or texts."""

    @abstractmethod
    def with_y(self, y: np.ndarray) -> Self:
        """Return a target with the labels that ``decide`` gave."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> Self: ...

    def among(self, listing: Listing) -> Self:
        """Return the target whose classes are a listing's columns."""
        return self._among_shortlists(listing) if isinstance(listing, Shortlists) else self

    @abstractmethod
    def _among_shortlists(self, shortlists: Shortlists) -> Self: ...

    def without_texts(self) -> Self:
        return self.take(np.arange(0))

    def with_texts_of(self, parts: list["Target"]) -> Self:
        """Return the texts of targets that have these classes, end to end."""
        return self.with_members(self.names, sp.vstack([part.members for part in parts], "csr"))

    def united_names(self, later: "Target") -> np.ndarray:
        """Return these classes with those of a later batch or partition."""
        if self.description != later.description:
            raise ValueError(
                f"y holds {later.description}, but earlier it held {self.description}."
            )
        if not self.n_classes or not later.n_classes:
            return max(self.names, later.names, key=len)
        return self._merge_names(later.names)

    def _merge_names(self, later: np.ndarray) -> np.ndarray:
        ours, theirs = self.names.tolist()[0], later.tolist()[0]
        if isinstance(ours, str) != isinstance(theirs, str):
            raise ValueError(
                f"y mixes strings and numbers: it holds {theirs!r}, and earlier it held "
                f"{ours!r}. Convert the labels to one type."
            )
        return encode_labels(np.concatenate([self.names, later]), allow_one=True)[0]

    def columns_among(self, names: np.ndarray) -> np.ndarray:
        """Return the index of each of these classes in ``names``."""
        index = {name: column for column, name in enumerate(names.tolist())}
        return np.array([index[name] for name in self.names.tolist()], np.int32)

    def with_names(self, names: np.ndarray) -> Self:
        """Return the same labels, with a column for each of ``names``."""
        members = self.members
        columns = self.columns_among(names)[members.indices]
        shape = (members.shape[0], len(names))
        wider = sp.csr_array((members.data, columns, members.indptr), shape).sorted_indices()
        return self.with_members(names, wider)

    # Weights, priors and folds.

    @property
    @abstractmethod
    def strata(self) -> np.ndarray:
        """A number for each text. Folds take a fair share of the texts with each number."""

    @abstractmethod
    def usual_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return the weight that each text must exceed greatly to count as an outlier."""

    @abstractmethod
    def class_factors(self, class_weight: Any, masses: np.ndarray) -> np.ndarray:
        """Return each class's weight, given the sum of its texts' weights."""

    @abstractmethod
    def text_factors(self, class_factors: np.ndarray) -> np.ndarray:
        """Return what multiplies each text's weight, given a factor for each class."""

    @abstractmethod
    def log_prior(self, masses: np.ndarray, total: float) -> np.ndarray:
        """Return the logits of an empty text, from the weights of each class and of all texts."""

    @abstractmethod
    def prior_masses(self, log_prior: np.ndarray, total: float) -> np.ndarray:
        """Undo ``log_prior``."""

    @abstractmethod
    def can_be_judged(self, class_sizes: np.ndarray) -> np.ndarray:
        """Whether a model of so many texts in each class could get each of these texts right."""

    # Learning from logits.

    @abstractmethod
    def log_likelihoods(self, logits: np.ndarray) -> np.ndarray:
        """Return the log of the probability that each text gets just its own labels."""

    @abstractmethod
    def loss_and_gradient(
        self, logits: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return the weighted sum of the log losses, and its gradient in the logits."""

    @abstractmethod
    def calibrate(
        self, scores: np.ndarray, weights: np.ndarray, usual: float, listing: Listing = EVERY_CLASS
    ) -> Calibration:
        """Return the likeliest calibration, under a prior that keeps its scale near ``usual``."""

    def calibrate_rest(
        self, calibration: Calibration, scores: np.ndarray, weights: np.ndarray, lists: Shortlists
    ) -> Calibration:
        """Add the likeliest logit for the classes that are not on a text's shortlist."""
        target = self.among(lists)
        logits = calibration.logits(scores, lists)
        usual = (
            _USUAL_REST * calibration.logit_scale if calibration.rest is None else calibration.rest
        )

        def cost(rest: float) -> float:
            logits[:, -1] = rest
            fit = (weights * target.log_likelihoods(logits)).sum()
            return ((rest - usual) / BIAS_SPREAD) ** 2 / 2 - fit

        # No one of them may come near to a tag's least threshold.
        return replace(calibration, rest=minimize_between(cost, -20, np.log(self.n_classes) - 4.5))

    def calibrate_with_tilts(
        self,
        calibrate: Callable[[np.ndarray, np.ndarray], Calibration],
        scores: np.ndarray,
        weights: np.ndarray,
        tilts: np.ndarray,
        listing: Listing,
    ) -> Calibration:
        """Return what ``calibrate`` gives, allowing for the logs of the classes' weights."""
        return calibrate(scores, weights)

    def allow_for_singletons(
        self,
        calibration: Calibration,
        scores: np.ndarray,
        weights: np.ndarray,
        trials: np.ndarray,
        sizes: np.ndarray,
    ) -> Calibration:
        """Correct a calibration for the classes whose ``sizes`` are one distinct text."""
        return calibration

    def learn_thresholds(self, logits: Callable[[], Logits], weights: np.ndarray) -> Self:
        """Return a target with thresholds that suit held-out logits, if it needs any."""
        return self

    def continue_thresholds(self, earlier: Self, sizes: np.ndarray, weight: float) -> Self:
        """Return a target whose thresholds allow for an earlier model's, of so many texts a class.

        Each of these texts counts as ``weight`` of the earlier ones.
        """
        return self

    def with_separating_thresholds(self, logits: np.ndarray, least_gain: float) -> Self:
        """Return a target with other thresholds if those decide these texts better, or this one."""
        return self

    # Answering.

    @abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray: ...

    def top(self, logits: Logits, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each text's ``k`` likeliest classes, best first, and their probabilities."""
        values, listing = logits.with_room_for(k)
        n_listed = listing.size if isinstance(listing, Shortlists) else self.n_classes
        columns = np.argsort(-values[:, :n_listed], axis=1, kind="stable")[:, :k]
        probabilities = np.take_along_axis(self.probabilities(values), columns, axis=1)
        return listing.classes_at(columns), probabilities

    def decision_function(self, logits: np.ndarray) -> np.ndarray:
        return logits[:, 1] - logits[:, 0] if self.is_binary else logits - self.thresholds

    @abstractmethod
    def decide(self, logits: np.ndarray) -> np.ndarray:
        """Return the encoded labels."""

    @abstractmethod
    def decide_by_class(self, logits: Logits) -> Any:
        """Return the encoded labels of any listing. Those of many tags are a sparse matrix."""

    @abstractmethod
    def are_chosen(self, probabilities: np.ndarray) -> np.ndarray:
        """Return ``decide``'s choice from the probabilities, as a Boolean for each class."""

    @abstractmethod
    def are_undecided(self, logits: np.ndarray, best: np.ndarray, slack: np.ndarray) -> np.ndarray:
        """Whether the logit of each of ``best`` could change a decision, by moving ``slack``.

        ``best`` and ``slack`` have a row a text, and a column for each class that may move.
        """

    def are_right(self, decided: np.ndarray) -> np.ndarray:
        return (decided == self.y).reshape(len(decided), -1).all(axis=1)

    def agrees_with(self, other: "Target") -> np.ndarray:
        """Whether each text has just the labels that another target gives it."""
        return (self.members != other.members).sum(axis=1) == 0

    @abstractmethod
    def answer(self, decided: np.ndarray) -> Any:
        """Return encoded labels in the form that ``fit`` was given."""

    @abstractmethod
    def matches(self, answer: Any, y: Any) -> np.ndarray:
        """Whether each text's labels in an ``answer`` are those that a user's ``y`` gives it."""

    @property
    def attributes(self) -> dict[str, Any]:
        """What a fitted classifier shows of its target."""
        return {"classes_": self.names}


def minimize_between(cost: Callable[[float], float], low: float, high: float) -> float:
    found = minimize_scalar(cost, bounds=(low, high), method="bounded", options={"xatol": 0.01})
    return float(found.x)


def fit_mix(
    parts: tuple[np.ndarray, np.ndarray],
    target: Target,
    weights: np.ndarray,
    usual: np.ndarray,
    spread: np.ndarray | float,
) -> np.ndarray:
    """Return the likeliest shares of two sets of logits, under a normal prior about ``usual``."""
    # NumPy 1 would multiply in single precision, and so lose the steps that find the gradient.
    first, second = (part.astype(np.float64) for part in parts)

    def cost(mix: np.ndarray) -> float:
        fit = (weights * target.log_likelihoods(mix[0] * first + mix[1] * second)).sum()
        return (((mix - usual) / spread) ** 2).sum() / 2 - fit

    return minimize(cost, usual, method="L-BFGS-B", bounds=[(0, None)] * 2, tol=1e-6).x
