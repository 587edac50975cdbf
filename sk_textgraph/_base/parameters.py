"""Checking parameters: a table of what each accepts, and one of what needs another."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from sk_textgraph._data.keywords import is_keyword_mapping
from sk_textgraph._saved.migration import defaults_of

F = TypeVar("F", bound=Callable[..., Any])


class Rule(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description}, or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def one_of(*choices: str | None) -> Rule:
    return Rule(
        ("one of " if len(choices) > 1 else "") + ", ".join(map(repr, choices)),
        lambda value: isinstance(value, str | None) and value in choices,
    )


def integer(low: int, high: float = math.inf) -> Rule:
    return Rule(
        f"an integer from {low} to {high}" if high < math.inf else f"an integer of {low} or more",
        lambda value: _is_a(value, Integral) and low <= value <= high,
    )


def number(description: str, accepts: Callable[[float], bool]) -> Rule:
    return Rule(
        description, lambda value: _is_a(value, Real) and math.isfinite(value) and accepts(value)
    )


def instance(description: str, *kinds: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, kinds))


def _is_a(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_word_list(value: Any) -> bool:
    listed = isinstance(value, Collection) and not isinstance(value, str)
    return listed and all(isinstance(word, str) for word in value)


def _builds_a_module(value: Any) -> bool:
    is_a_module = hasattr(value, "state_dict") and not isinstance(value, type)
    return callable(value) and not is_a_module


def _is_lookup(value: Any) -> bool:
    keyed = hasattr(value, "__contains__") and hasattr(value, "__getitem__")
    return keyed and not isinstance(value, Sequence | np.ndarray)


NONE = one_of(None)
BOOLEAN = instance("True or False", bool, np.bool_)
POSITIVE = number("a positive number", lambda value: value > 0)
NOT_NEGATIVE = number("a number of 0 or more", lambda value: value >= 0)
N_JOBS = Rule("an integer other than 0", lambda v: _is_a(v, Integral) and v != 0) | NONE
FRACTION = number("a number between 0 and 1", lambda value: 0 < value < 1)
BELOW_ONE = number("a number of 0 or more, below 1", lambda value: 0 <= value < 1)
LOOKUP = Rule("a mapping from word to vector", _is_lookup)
MODULE_BUILDER = Rule(
    "a class or a function that builds a torch module (and not a module that is built already)",
    _builds_a_module,
)
WINDOW = integer(2, 1000)
RANDOM_STATE = (
    integer(0, 2**32 - 1)
    | instance("a NumPy RandomState or Generator", np.random.RandomState, np.random.Generator)
    | NONE
)
CLASS_KEYWORDS = (
    Rule("a dict from each class to a string or a list of strings", is_keyword_mapping)
    | one_of("labels")
    | NONE
)
TEXT_RULES = {
    "tokenizer": Rule("a function from a text to its tokens", callable) | NONE,
    "lowercase": BOOLEAN,
    "stop_words": Rule("a list of words", _is_word_list) | one_of("english") | NONE,
    "min_df": integer(1) | number("a share of the texts from 0 to 1", lambda v: 0 <= v <= 1),
    "max_features": integer(1) | NONE,
}
NETWORK_RULES = {
    "hidden_size": integer(1),
    "n_layers": integer(1),
    "lr_schedule": one_of("one_cycle", "constant", "step"),
    "learning_rate": POSITIVE,
    "alpha": NOT_NEGATIVE,
    "max_epochs": integer(1),
    "batch_size": integer(1),
    "validation_fraction": FRACTION | NONE,
    "n_iter_no_change": integer(1) | NONE,
    "callbacks": instance("a list of skorch callbacks", list, tuple) | NONE,
    "verbose": integer(0) | BOOLEAN,
}


class Need(NamedTuple):
    """What some parameters, methods or kinds of input need of the other parameters.

    Where it is not met, a parameter that has been set is refused, an input is refused, and a method
    is absent. A parameter is not set if it has its default, None, or its value in ``preset``.
    """

    subjects: str  # their names, with spaces between
    needs: str
    is_met: Callable[[Any], bool]  # by an estimator
    preset: Mapping[str, Any] = {}  # from_paper's, so that an ablation changes one parameter


def check_parameters(estimator: Any, rules: Mapping[str, Rule], needs: Sequence[Need]) -> None:
    owner = type(estimator).__name__
    for name, rule in rules.items():
        check_value(f"{owner}'s {name}", getattr(estimator, name), rule)
    defaults = defaults_of(type(estimator))
    for need in needs:
        for name in filter(defaults.__contains__, need.subjects.split()):
            value = getattr(estimator, name)
            unset = (None, defaults[name], need.preset.get(name))
            if not any(_equals(value, each) for each in unset) and not need.is_met(estimator):
                raise ValueError(f"{owner}'s {name}={value!r:.60} needs {need.needs}.")


def unmet_need(estimator: Any, subject: str, needs: Sequence[Need]) -> str | None:
    """Return why the parameters rule out a method or a kind of input, or None if they do not."""
    for need in needs:
        if subject in need.subjects.split() and not need.is_met(estimator):
            owner = type(estimator).__name__
            return f"This {owner} does not support {subject}: that needs {need.needs}."
    return None


def available_if_supported(method: F) -> F:
    """Hide a method that the parameters rule out. The reason is the cause of the error."""

    def check(estimator: Any) -> bool:
        estimator._require(method.__name__)
        return True

    return available_if(check)(method)


def _equals(value: Any, preset: Any) -> bool:
    """Compare with a preset's value, which is a scalar or None. A user's may be an array."""
    return value is preset or (np.isscalar(value) and bool(value == preset))


def check_value(name: str, value: Any, rule: Rule) -> None:
    if not rule.accepts(value):
        raise ValueError(f"{name} must be {rule.description}; got {value!r:.80}.")


def generator(random_state: Any) -> np.random.Generator:
    """Return a generator. As in scikit-learn, ``None`` draws its seed from NumPy's global state."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(2**31)
    return np.random.default_rng(random_state)


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
