"""Checks of single parameters. Each raises a ValueError that names the parameter."""

import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def real(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> float:
    """Return `value` as a float within the limits. It must be finite unless `at_most` is inf."""
    number = float(value) if isinstance(value, Real) else math.nan
    if (
        (math.isfinite(number) or number == at_most)
        and (above is None or number > above)
        and (at_least is None or number >= at_least)
        and (below is None or number < below)
        and (at_most is None or number <= at_most)
    ):
        return number
    limits = {">": above, ">=": at_least, "<": below, "<=": at_most}
    conditions = " and".join(
        f" {sign} {x}" for sign, x in limits.items() if x not in (None, math.inf)
    )
    kind = "number" if at_most == math.inf else "finite number"
    raise ValueError(f"{name} must be a {kind}{conditions}; got {value!r}.")


def integer(name: str, value: object, *, at_least: int, at_most: int = 2**62) -> int:
    """Return `value` as an int within the limits."""
    if not isinstance(value, Integral) or int(value) < at_least:
        raise ValueError(f"{name} must be an integer >= {at_least}; got {value!r}.")
    if int(value) > at_most:
        raise ValueError(f"{name} must be at most {at_most}; got {value!r}.")
    return int(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
    return value


def function(name: str, value: Any) -> Callable[..., Any]:
    if not callable(value):
        raise ValueError(f"{name} must be a function; got {value!r}.")
    return value


def verbosity(value: object) -> bool:
    return bool(value if isinstance(value, np.bool_) else integer("verbose", value, at_least=0))


def seed(value: object) -> None:
    """Check that `value` is a random_state that scikit-learn accepts."""
    if value is not None and not isinstance(value, np.random.RandomState):
        integer("random_state", value, at_least=0, at_most=2**32 - 1)


def jobs(value: object) -> None:
    """Check that `value` is an n_jobs that scikit-learn accepts."""
    if value is not None and not isinstance(value, Integral):
        raise ValueError(f"n_jobs must be None or an integer; got {value!r}.")
