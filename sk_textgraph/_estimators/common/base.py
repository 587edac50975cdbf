"""What every estimator shares: text settings, tags, and the saved state."""

from collections.abc import Callable
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._estimators.common.parameters import Rule
from sk_textgraph._estimators.common.texts import UNSET, same_setting
from sk_textgraph._text.walks import Walks

FORMAT_VERSION = 1


class TextEstimator(BaseEstimator):
    """An estimator of raw texts.

    All that ``fit`` learns is in public attributes and in ``_state``, a dictionary of arrays and
    built-in values. ``fit`` sets them in one step at its end, so a failed fit changes nothing.
    Anything quicker to use is derived from ``_state`` by ``_load``, and is never saved.
    """

    _default_window: ClassVar[int]
    _rules: ClassVar[dict[str, Rule]]
    _state: dict[str, Any]
    _cache: dict[str, Any]

    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def _own_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in UNSET}

    def _settings_for(self, X: Any) -> dict[str, Any]:
        """Return the builder's settings if ``X`` came from one, and otherwise our own."""
        own = self._own_settings()
        if not isinstance(X, Walks):
            return {**own, "window": own["window"] or self._default_window}
        for name, value in own.items():
            if not any(same_setting(name, value, other[name]) for other in (UNSET, X.settings)):
                raise ValueError(
                    f"{name} is {value!r:.60} on {type(self).__name__} but "
                    f"{X.settings[name]!r:.60} on its builder. Set it on the builder alone."
                )
        return {name: X.settings[name] for name in own}

    def _commit(self, state: dict[str, Any], **attributes: Any) -> None:
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = {**kept, **attributes, "_state": state, "_cache": {}}

    def _load(self) -> Any:
        raise NotImplementedError

    def _loaded(self) -> Any:
        return self._cached("model", self._load)

    def _cached(self, name: str, derive: Callable[[], Any]) -> Any:
        check_is_fitted(self)
        if name not in self._cache:
            self._cache[name] = derive()
        return self._cache[name]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_cache"}
        return {**state, "format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, but this release of "
                f"sk_textgraph reads formats up to {FORMAT_VERSION}. Upgrade sk_textgraph."
            )
        self.__dict__.update(state)
        if "_state" in state:
            self._cache = {}
