"""What the displays share."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from sk_textgraph._text.texts import texts_of
from sk_textgraph._utils.optional import require

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, ORANGE, GREY = "#0072B2", "#E69F00", "#999999"
COLOURS = [BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"]
AS_TYPED = {"parse_math": False, "usetex": False}
_LONGEST_NAME = 32


class Display:
    """A subclass gives ``_size`` and ``_draw``, which is passed ``_n_panels`` axes."""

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
        pyplot, n = require("matplotlib.pyplot", type(self).__name__), self._n_panels
        if ax is None:
            ax = pyplot.subplots(1, n, figsize=self._size(), layout="constrained")[1]
        axes = list(np.ravel(ax))
        if len(axes) == 1 < n:
            whole = axes[0]
            whole.axis("off")
            axes = [whole.inset_axes(((i + 0.1) / n, 0, 0.8 / n, 1)) for i in range(n)]
        if len(axes) != n:
            raise ValueError(f"{type(self).__name__} has {n} panels, but ax holds {len(axes)}.")
        self.ax_, self.figure_ = axes[0] if n == 1 else np.array(axes), axes[0].figure
        self._draw(*axes)
        return self

    def _size(self) -> tuple[float, float]:
        raise NotImplementedError

    def _draw(self, *axes: Any) -> None:
        raise NotImplementedError


def last_step(estimator: Any, method: str, expected: str) -> Any:
    """Return a classifier, which may end a pipeline."""
    estimator = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if not hasattr(estimator, method):
        raise TypeError(f"This display needs a fitted {expected}; got {estimator!r:.80}.")
    return estimator


def texts_for(estimator: Any, X: Any) -> list[str]:
    """Return the texts that reach a pipeline's last step, which tokenises as its builder did."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
    return texts_of(X)


def short(name: Any) -> str:
    name = " ".join(str(name).split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def name_points(ax: Any, points: np.ndarray, names: Sequence[Any], **style: Any) -> None:
    """Name each point in the nearest free place. The first go first; one with no room is left."""
    transforms = require("matplotlib.transforms", "Plotting")
    ax.figure.canvas.draw()  # settles the layout, and with it the points' pixels
    unit, frame = ax.figure.dpi / 72, ax.get_window_extent()
    pixels = ax.transData.transform(points)
    taken = [transforms.Bbox([pixel - 4 * unit, pixel + 4 * unit]) for pixel in pixels]
    angles = np.radians([0, 180, 90, 270, *range(30, 360, 90), *range(60, 360, 90)])
    ways = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    style = {"fontsize": 8, "ha": "center", "va": "center", "in_layout": False, **style, **AS_TYPED}
    for point, pixel, name in zip(points, pixels, map(short, names), strict=True):
        probe = ax.text(0, 0, name, **style)
        half = probe.get_window_extent().size / 2 + 1.5 * unit
        probe.remove()
        for distance, way in product([5, 14, 26, 40, 56, 76, 100], ways):
            offset = way * distance * unit + np.sign(way.round(3)) * half
            box = transforms.Bbox([pixel + offset - half, pixel + offset + half])
            if frame.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                line = {"arrowstyle": "-", "color": GREY, "lw": 0.5, "shrinkA": 0}
                where = {"xytext": offset / unit, "textcoords": "offset points"}
                ax.annotate(
                    name, point, arrowprops=line if distance > 5 else None, **where, **style
                )
                taken.append(box)
                break
