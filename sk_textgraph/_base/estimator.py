"""What every estimator shares: checked parameters, text settings, and a state that can be saved."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from sk_textgraph._base.parameters import Need, Rule, check_parameters, unmet_need
from sk_textgraph._saved.files import from_file, to_file
from sk_textgraph._saved.format import from_plain, reduce_by_public_name
from sk_textgraph._saved.migration import upgrade
from sk_textgraph._text.texts import UNSET, TextSettings, TokenizedTexts, column_name, same_setting

T = TypeVar("T")


class BaseTextEstimator(BaseEstimator):
    """An estimator of raw texts. A subclass is a dataclass, whose fields are its parameters.

    All that ``fit`` learns is in public attributes and in ``_state``, a dictionary of arrays and
    built-in values. ``fit`` sets them in one step at its end, so a failed fit changes nothing.
    Objects are made from ``_state`` when they are first needed, and are never saved.
    """

    _default_window: ClassVar[int]
    _rules: ClassVar[dict[str, Rule]]
    _needs: ClassVar[Sequence[Need]] = ()

    _state: dict[str, Any]
    _cache: dict[str, Any]
    n_jobs: int | None

    __reduce_ex__ = reduce_by_public_name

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

    def _check_params(self) -> None:
        check_parameters(self, self._rules, self._needs)

    def _require(self, subject: str) -> None:
        """Raise if the parameters rule out a method, or a kind of input such as "tags"."""
        if reason := unmet_need(self, subject, self._needs):
            raise ValueError(reason)

    def _own_settings(self, X: Any) -> TextSettings:
        params: dict[str, Any] = {name: getattr(self, name) for name in UNSET}
        params["window"] = int(params["window"] or self._default_window)
        return TextSettings(**params, column=column_name(X))

    def _settings_for(self, X: Any) -> TextSettings:
        """Return the builder's settings if ``X`` came from one, and otherwise our own."""
        if not isinstance(X, TokenizedTexts):
            return self._own_settings(X)
        for name, unset in UNSET.items():
            ours, builders = getattr(self, name), getattr(X.settings, name)
            if not same_setting(name, ours, unset) and not same_setting(name, ours, builders):
                raise ValueError(
                    f"{name} is {ours!r:.60} on {type(self).__name__} but "
                    f"{builders!r:.60} on its builder. Set it on the builder alone."
                )
        return X.settings

    def _commit(self, state: dict[str, Any], **attributes: Any) -> None:
        """Replace all that an earlier fit learnt, in one assignment."""
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = {**kept, **attributes, "_state": state, "_cache": {}}

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own check is slow beside one text
            check_is_fitted(self)

    def _cached(self, name: str, make: Callable[[], T]) -> T:
        self._check_fitted()
        if name not in self._cache:
            self._cache[name] = make()
        return self._cache[name]

    @property
    def _settings(self) -> TextSettings:
        """Those of the fit."""
        return self._cached("settings", lambda: from_plain(TextSettings, self._state["settings"]))

    def __copy__(self) -> Self:
        """Share the arrays, and spend no time on their checksums."""
        twin = type(self).__new__(type(self))
        twin.__dict__.update(vars(self))
        if self.__sklearn_is_fitted__():
            twin._cache = {}
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return to_file({name: value for name, value in vars(self).items() if name != "_cache"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(upgrade(type(self), from_file(state)))
        if "_state" in state:
            self._cache = {}
