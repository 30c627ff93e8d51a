"""Warnings for parameters that are set and have no effect."""

import functools
import inspect
import itertools
import traceback
import warnings
from typing import Any

import numpy as np

from kernelcore.exceptions import IgnoredParameterWarning

OWN_THREADS = "here: the core has its own threads. Limit them with threadpoolctl"


def is_set(estimator: Any, name: str) -> bool:
    """Whether the estimator's constructor takes this parameter, and it is not at its default."""
    kind: type = type(estimator)
    defaults = _defaults(kind)
    if name not in defaults:
        return False
    value, default = getattr(estimator, name), defaults[name]
    return value is not default and not (np.isscalar(value) and value == default)


def warn_if_set(estimator: Any, reasons: dict[str, str]) -> None:
    """Warn of each of these parameters that is set. A reason goes on from "has no effect"."""
    for name, reason in reasons.items():
        if is_set(estimator, name):
            warn_ignored(estimator, f"{name}={getattr(estimator, name)!r}", reason)


def warn_ignored(estimator: Any, setting: str, reason: str) -> None:
    """The warning points at the first caller outside this package."""
    frames = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    inside = itertools.takewhile(lambda module: module.startswith("kernelcore."), modules)
    warnings.warn(
        f"{type(estimator).__name__}: {setting} has no effect {reason}.",
        IgnoredParameterWarning,
        stacklevel=1 + len(list(inside)),
    )


@functools.cache
def _defaults(kind: type) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}
