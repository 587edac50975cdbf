"""What the displays share."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from sk_textgraph._text.reading import texts_of
from sk_textgraph._text.texts import select_column
from sk_textgraph._utils.runtime import require

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREY = "#999999"
COLOURS = [BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"]
AS_TYPED = {"parse_math": False, "usetex": False}  # or a "$" in a name would start mathematics
_LONGEST_NAME = 32
# Where to try a point's name, best first: typographic points away, and degrees from the right.
_NAME_DISTANCES = [5, 14, 26, 40, 56, 76, 100]
_NAME_ANGLES = [0, 180, 90, 270, *range(30, 360, 90), *range(60, 360, 90)]


class Display:
    """A subclass implements ``_size``, and ``_draw``, which takes ``_n_panels`` axes."""

    _n_panels = 1

    def plot(self, ax: Any = None) -> Self:
        """Draw, and keep the axes in ``ax_`` and their figure in ``figure_``.

        Parameters
        ----------
        ax : matplotlib Axes, or a sequence of them, default=None
            Axes for each panel, or one to divide among the panels. None makes a new figure.

        Returns
        -------
        display : object
            This display.
        """
        name = type(self).__name__
        pyplot = require("matplotlib.pyplot", name)
        n_panels = self._n_panels
        if ax is None:
            _, ax = pyplot.subplots(1, n_panels, figsize=self._size(), layout="constrained")
        axes = list(np.ravel(ax))
        if len(axes) == 1 and n_panels > 1:
            axes = _divide(axes[0], n_panels)
        if len(axes) != n_panels:
            raise ValueError(f"{name} has {n_panels} panels, but ax holds {len(axes)}.")
        self.ax_ = axes[0] if n_panels == 1 else np.array(axes)
        self.figure_ = axes[0].figure
        self._draw(*axes)
        return self

    def _size(self) -> tuple[float, float]:
        raise NotImplementedError

    def _draw(self, *axes: Any) -> None:
        raise NotImplementedError


def _divide(ax: Any, n_panels: int) -> list[Any]:
    """Hide ``ax``, and return panels that lie side by side in its place."""
    ax.axis("off")
    return [ax.inset_axes(((i + 0.1) / n_panels, 0, 0.8 / n_panels, 1)) for i in range(n_panels)]


def last_step(estimator: Any, method: str, expected: str) -> Any:
    """Return the estimator, or a pipeline's last step. It must have ``method``."""
    estimator = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if not hasattr(estimator, method):
        raise TypeError(f"This display needs a fitted {expected}; got {estimator!r:.80}.")
    return estimator


def texts_for(estimator: Any, X: Any) -> list[str]:
    """Return the texts that reach a pipeline's last step, which tokenises as its builder did."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            if step not in (None, "passthrough"):
                X = step.transform(X)
        estimator = estimator[-1]
    return texts_of(select_column(X, estimator._settings.column))


def short(name: Any) -> str:
    """Put a name on one line, and cut a long one."""
    name = " ".join(str(name).split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def name_points(ax: Any, points: np.ndarray, names: Sequence[Any], **style: Any) -> None:
    """Annotate each point in turn at the nearest free position, or skip it if there is none."""
    transforms = require("matplotlib.transforms", "Plotting")
    ax.figure.canvas.draw()  # settles the layout, and with it the points' pixels
    unit = ax.figure.dpi / 72  # the pixels in a typographic point
    frame = ax.get_window_extent()
    pixels = ax.transData.transform(points)
    taken = [transforms.Bbox([pixel - 4 * unit, pixel + 4 * unit]) for pixel in pixels]
    angles = np.radians(_NAME_ANGLES)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    style = {"fontsize": 8, "ha": "center", "va": "center", "in_layout": False, **style, **AS_TYPED}
    leader_line = {"arrowstyle": "-", "color": GREY, "lw": 0.5, "shrinkA": 0}
    for point, pixel, name in zip(points, pixels, map(short, names), strict=True):
        # Only a text that is on the axes can be measured.
        probe = ax.text(0, 0, name, **style)
        half_size = probe.get_window_extent().size / 2 + 1.5 * unit
        probe.remove()
        for distance, direction in product(_NAME_DISTANCES, directions):
            # The distance is to the name's near edge, so its centre is half its size farther.
            offset = direction * distance * unit + np.sign(direction.round(3)) * half_size
            centre = pixel + offset
            box = transforms.Bbox([centre - half_size, centre + half_size])
            is_inside = frame.count_contains(box.corners()) == 4
            if is_inside and not box.count_overlaps(taken):
                ax.annotate(
                    name,
                    point,
                    xytext=offset / unit,
                    textcoords="offset points",
                    arrowprops=leader_line if distance > _NAME_DISTANCES[0] else None,
                    **style,
                )
                taken.append(box)
                break
