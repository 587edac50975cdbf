"""What the two classifiers that are built on the linear model offer to a service."""

import copy
import io
import math
from collections.abc import Callable
from typing import Any, Self

import joblib

from sk_textgraph._base import parameters as rules
from sk_textgraph._base.classifier import Predictor
from sk_textgraph._base.plain import to_plain
from sk_textgraph._explanation.classifier import ExplainableClassifier

# What no prediction needs. A compressed model cannot learn from new batches.
_DROPPED = ("incremental", "neighbours")
_REPEATS_SHARE = 0.1  # of the bytes, past which the repeats' signatures are dropped
# Tolerances, in SVM margins: one that loses nothing, a usual one, and one that keeps nothing.
_FINEST, _USUAL, _COARSEST = 1e-6, 2e-4, 1e3
_MOST_TRIALS = 12
_NEAR_ENOUGH = 0.95  # of max_bytes


class ServedClassifier(ExplainableClassifier):
    """A classifier whose ``_load`` gives a model with ``predictor``, ``packed`` and ``unpacked``.

    A compressed classifier has its streams in ``_state["packed"]``, and only those are saved.
    """

    def compress(self, max_bytes: int) -> Self:
        """Return a copy that takes at most so many bytes when saved.

        The nodes, edges and subwords that matter least are dropped, and the weights of the others
        are rounded. It needs no texts. The copy predicts and explains, but cannot learn from
        further batches, and holds none of ``word_vectors`` but what its network has learnt.

        Parameters
        ----------
        max_bytes : int
            The most that ``joblib.dump`` or ``pickle.dump`` may write, with no compression of
            their own. A model that is small enough already loses no weight.

        Returns
        -------
        model : object
            A fitted classifier of the same class. This one is left as it was.

        Examples
        --------
        >>> import pickle
        >>> from sk_textgraph import LinearDGoWClassifier
        >>> texts = [f"{word} {day}" for word in ("crude oil", "late goal") for day in range(200)]
        >>> model = LinearDGoWClassifier().fit(texts, ["energy"] * 200 + ["sport"] * 200)
        >>> small = model.compress(max_bytes=6000)
        >>> len(pickle.dumps(small)) <= 6000 < len(pickle.dumps(model))
        True
        >>> small.predict(["a goal"]).tolist()
        ['sport']
        """
        self._check_fitted()
        rules.check_value("max_bytes", max_bytes, rules.POSITIVE)
        self._loaded().check_packable()
        lean = copy.copy(self)
        lean._state = {name: part for name, part in self._state.items() if name not in _DROPPED}
        if hasattr(lean, "word_vectors"):
            lean.word_vectors = None
        if _saved_size(lean) <= max_bytes:
            return copy.deepcopy(lean)
        if _saved_size(lean._state["repeats"]) > _REPEATS_SHARE * max_bytes:
            lean._state["repeats"] = None

        def packed(tolerance: float) -> Any:
            bare, streams = self._loaded().packed(tolerance)
            lean._state["packed"] = {"model": to_plain(bare), "streams": streams}
            return lean

        least = _saved_size(packed(_COARSEST))
        if least > max_bytes:
            raise _too_large(least, max_bytes, getattr(self, "encoder", None))
        tolerance = _finest_within(max_bytes, least, lambda each: _saved_size(packed(each)))
        return copy.deepcopy(packed(tolerance))  # which unpacks it, as loading does

    def _predictor(self) -> Predictor | None:
        if self._state.get("encoder") is not None:
            return None
        return self._loaded().predictor(getattr(self, "device", "cpu"))

    def __getstate__(self) -> dict[str, Any]:
        saved = super().__getstate__()
        if "packed" in saved.get("_state", {}):
            saved["_state"] = {**saved["_state"], "model": None, "words": None}
        return saved

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        if packed := saved.get("_state", {}).get("packed"):
            self._state = {**self._state, "model": packed["model"]}
            model = self._load().unpacked(packed["streams"])
            self._state.update(model=to_plain(model), words=model.vocabulary.words)


def _saved_size(value: Any) -> int:
    file = io.BytesIO()
    joblib.dump(value, file)  # it writes a little more than pickle does
    return file.tell()


def _too_large(least: int, max_bytes: float, encoder: Any) -> ValueError:
    mend = "Allow it several times that."
    if (in_encoder := _saved_size(encoder)) > least / 2:
        mend = f"Its encoder takes {in_encoder:,} of them: give encoder as a name or a folder."
    return ValueError(
        f"This model takes {least:,} bytes even with no weight left, so it cannot be "
        f"compressed to max_bytes={max_bytes:,}. {mend}"
    )


def _finest_within(max_bytes: float, least: int, size_at: Callable[[float], int]) -> float:
    """Return a tolerance at which the model fits, and nearly fills, ``max_bytes``."""
    aim = (1 + _NEAR_ENOUGH) / 2 * max_bytes
    # Each end of the range is a tolerance, and the log of its size over the aim.
    too_fine: tuple[float, float] | None = None
    fitting = (_COARSEST, math.log(least / aim))
    tolerance = _USUAL
    for _ in range(_MOST_TRIALS):
        size = size_at(tolerance)
        trial = (tolerance, math.log(size / aim))
        if size > max_bytes:
            too_fine = trial
        elif size > _NEAR_ENOUGH * max_bytes or tolerance == _FINEST:
            return tolerance
        else:
            fitting = trial
        if too_fine is None:
            tolerance = max(tolerance * (size / aim) ** 2, _FINEST)
        elif fitting[0] == _COARSEST:
            tolerance = min(tolerance * 4, _COARSEST)
        else:  # between two ends, size goes nearly as a power of the tolerance
            share = min(max(too_fine[1] / (too_fine[1] - fitting[1]), 0.1), 0.9)
            tolerance = too_fine[0] ** (1 - share) * fitting[0] ** share
    return fitting[0]
