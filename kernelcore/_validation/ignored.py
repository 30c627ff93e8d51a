"""Warnings for parameters that are set and have no effect."""

import functools
import inspect
import itertools
import traceback
import warnings
from typing import Any

import numpy as np

from kernelcore.exceptions import IgnoredParameterWarning

# This is the reason why n_jobs has no effect.
N_JOBS_REASON = "here: the core has its own threads. Limit them with threadpoolctl"

_signature = functools.cache(inspect.signature)


def is_set(estimator: Any, name: str) -> bool:
    """Return whether the estimator has this parameter, with a value other than the default."""
    cls: type = type(estimator)
    if (parameter := _signature(cls).parameters.get(name)) is None:
        return False
    value, default = getattr(estimator, name), parameter.default
    return value is not default and not (np.isscalar(value) and value == default)


def warn_if_set(estimator: Any, reasons: dict[str, str]) -> None:
    """Warn of each parameter in `reasons` that is set.

    A reason completes the sentence "name=value has no effect ...".
    """
    for name, reason in reasons.items():
        if is_set(estimator, name):
            warn_ignored(estimator, f"{name}={getattr(estimator, name)!r}", reason)


def warn_ignored(estimator: Any, setting: str, reason: str) -> None:
    message = f"{type(estimator).__name__}: {setting} has no effect {reason}."
    warn_at_caller(message, IgnoredParameterWarning)


def warn_at_caller(message: str, category: type[Warning]) -> None:
    """Give a warning that points at the first caller outside this package."""
    frames = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    own_frames = itertools.takewhile(lambda module: module.startswith("kernelcore."), modules)
    warnings.warn(message, category, stacklevel=1 + len(list(own_frames)))
