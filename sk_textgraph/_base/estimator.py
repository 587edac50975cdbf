"""What every estimator shares: parameters, text settings, tags, and the fitted state."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._base.parameters import Rule, check_parameters
from sk_textgraph._base.saving import FORMAT_VERSION, Migration, defaults_of, upgraded
from sk_textgraph._text.reading import UNSET, same_setting
from sk_textgraph._text.texts import TokenizedTexts
from sk_textgraph._text.tokenizer import TOKENIZER_VERSION
from sk_textgraph._utils.pickling import PublicPickle
from sk_textgraph._utils.runtime import warn


class TextEstimator(PublicPickle, BaseEstimator):
    """An estimator of raw texts.

    All that ``fit`` learns is in public attributes and in ``_state``, a dictionary of arrays and
    built-in values. ``fit`` sets them in one step at its end, so a failed fit changes nothing.
    Anything quicker to use is derived from ``_state`` by ``_load``, and is never saved.
    """

    _default_window: ClassVar[int]
    _rules: ClassVar[dict[str, Rule]]
    _paper: ClassVar[dict[str, Any]] = {}  # what from_paper sets
    _migrations: ClassVar[dict[int, Migration]] = {}  # by the format that each one reads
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

    def __sklearn_clone__(self) -> Self:
        """Clone, without the reference to this estimator that ``set_fit_request`` leaves."""
        twin = super().__sklearn_clone__()
        for name, value in vars(twin).items():
            if isinstance(value, MetadataRequest):
                # The owner would be pickled with the clone. Messages need only its class's name.
                replacements = {id(value.owner): type(self).__name__}
                setattr(twin, name, copy.deepcopy(value, replacements))
        return twin

    def _params(self) -> dict[str, Any]:
        # NumPy grids give NumPy scalars, which some of torch's layers refuse.
        return {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params(deep=False).items()
        }

    def _check_params(self) -> None:
        """Refuse a bad value, and warn of one that was set to no effect."""
        check_parameters(self, self._rules)
        unset = self._nearest_preset()
        for name, reason in self._unused_params().items():
            value = getattr(self, name)
            # None turns a thing off, which is no mistake where it is off already.
            if name in unset and value is not None and not _same(value, unset[name]):
                warn(f"{name}={value!r:.60} has no effect {reason}.")

    def _unused_params(self) -> dict[str, str]:
        """Name the parameters that the others leave unread, each with a reason: "with ..."."""
        return {}

    def _nearest_preset(self) -> dict[str, Any]:
        """Return the defaults or the paper's values: whichever the user seems to have edited."""
        defaults = defaults_of(type(self))

        def n_kept(preset: dict[str, Any]) -> int:
            return sum(_same(getattr(self, name), preset.get(name)) for name in self._paper)

        return max(defaults, {**defaults, **self._paper}, key=n_kept)

    def _own_settings(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in UNSET}
        return {**settings, "tokenizer_version": TOKENIZER_VERSION}

    def _settings_for(self, X: Any) -> dict[str, Any]:
        """Return the builder's settings if ``X`` came from one, and otherwise our own."""
        own = self._own_settings()
        if not isinstance(X, TokenizedTexts):
            return {**own, "window": own["window"] or self._default_window}
        for name in UNSET:
            value = own[name]
            if not any(same_setting(name, value, other[name]) for other in (UNSET, X.settings)):
                raise ValueError(
                    f"{name} is {value!r:.60} on {type(self).__name__} but "
                    f"{X.settings[name]!r:.60} on its builder. Set it on the builder alone."
                )
        return {name: X.settings[name] for name in own}

    def _commit(self, state: dict[str, Any], **attributes: Any) -> None:
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = {**kept, **attributes, "_state": state, "_cache": {}}

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        """For work that follows a commit, which replaces the attributes and changes no old one."""
        before = self.__dict__
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _load(self) -> Any:
        raise NotImplementedError

    def _loaded(self) -> Any:
        return self._cached("model", self._load)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own check is slow beside one text
            check_is_fitted(self)

    def _cached(self, name: str, derive: Callable[[], Any]) -> Any:
        self._check_fitted()
        if name not in self._cache:
            self._cache[name] = derive()
        return self._cache[name]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_cache"}
        return {**state, "format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(upgraded(type(self), state, self._migrations))
        if "_state" in state:
            self._cache = {}


def _same(value: Any, preset: Any) -> bool:
    """Compare with a preset's value, which is a scalar or None. A user's may be an array."""
    return value is preset or (np.isscalar(value) and bool(value == preset))
