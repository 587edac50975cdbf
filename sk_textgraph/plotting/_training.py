"""How training went."""

from collections.abc import Sequence
from typing import Any, Self

from sk_textgraph.plotting._display import BLUE, ORANGE, Display, last_step


class TrainingCurveDisplay(Display):
    """The losses by epoch and, if there was validation, its accuracy in a second panel.

    Parameters
    ----------
    history : list of dict
        A classifier's ``history_``.

    Examples
    --------
    >>> from sk_textgraph import LabelGCNClassifier, plotting
    >>> model = LabelGCNClassifier(max_epochs=9).fit(["oil rose", "a goal"], ["energy", "sport"])
    >>> len(plotting.TrainingCurveDisplay.from_estimator(model).ax_.lines[0].get_xdata())
    9
    """

    def __init__(self, history: Sequence[dict[str, Any]]) -> None:
        self.history = history
        has_validation = any("valid_acc" in row for row in history)
        self._n_panels = 2 if has_validation else 1

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a classifier's history.

        Parameters
        ----------
        estimator : classifier, or a pipeline or a search that holds one
            Any of this package's that trains a network, fitted.
        ax : matplotlib Axes, or one for each panel, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : TrainingCurveDisplay
        """
        history = last_step(estimator, "history_", "classifier that trains a network").history_
        if not history:
            raise ValueError("history_ is empty: there were too few texts to train a network on.")
        return cls(history).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 5 * self._n_panels, 3.6

    def _draw(self, *axes: Any) -> None:
        def curve(ax: Any, key: str, scale: float = 1, **style: Any) -> None:
            points = [(row["epoch"], scale * row[key]) for row in self.history if key in row]
            ax.plot(*zip(*points, strict=True), marker="." if len(points) < 30 else "", **style)

        curve(axes[0], "train_loss", color=BLUE, label="training")
        if len(axes) > 1:
            curve(axes[0], "valid_loss", color=ORANGE, ls="--", label="validation")
            curve(axes[1], "valid_acc", 100, color=ORANGE, ls="--")
        axes[0].legend(frameon=False)
        for ax, name in zip(axes, ["Loss", "Validation accuracy, %"], strict=False):
            ax.set(xlabel="Epoch", ylabel=name)
            ax.locator_params("x", integer=True)
            ax.grid(alpha=0.2)
