"""Moves an operator to the chosen device, or says why it stays on the processor."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._backends.config import get_config, torch_device
from kernelcore._native import core
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import as_collection
from kernelcore._validation.types import Samples
from kernelcore.exceptions import DeviceWarning

# What was last copied to a device, by what it was copied from. See `expression.Uploads`.
UploadCache = dict[Any, Any]


def on_device(
    operator: core.Operator,
    *sides: Samples | None,
    allows_float32: Callable[[], bool] = lambda: False,
    cache: UploadCache | None = None,
) -> core.Operator:
    """Return an equal operator on the chosen device, or else the given one.

    `sides` are the samples that it is bound to. Unless `allows_float32()`, the device computes in
    float64 whatever it is asked for, so only a caller that verifies its results may allow it.
    """
    if (device := torch_device()) is None:
        return operator
    if reason := _reason_to_stay(operator, [side for side in sides if side is not None]):
        warn_that_it_stays(reason)
        return operator
    backend = importlib.import_module("kernelcore._backends.device.backend")
    return backend.device_operator(operator, device, allows_float32, cache)


def warn_that_it_stays(subject: str) -> None:
    """Warn if a device is chosen. The subject is in the singular."""
    if torch_device() is not None:
        device = get_config()["device"]
        warn_at_caller(f"{subject} runs on the CPU, and not on {device!r}.", DeviceWarning)


def _reason_to_stay(operator: core.Operator, sides: list[Samples]) -> str | None:
    for side in map(as_collection, sides):
        if sp.issparse(side):
            return "A kernel on sparse rows"
        if isinstance(side, list) or (isinstance(side, np.ndarray) and side.dtype.kind in "SU"):
            return "A kernel on strings, graphs or series"
    if not importlib.import_module("kernelcore._backends.device.expression").is_supported(operator):
        return "A kernel that is precomputed or written in Python, or Tanimoto or GlobalAlignment,"
    return None
