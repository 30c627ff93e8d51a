"""Moves an operator to the chosen device, or says why it stays on the processor."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._backends.config import get_config, torch_device
from kernelcore._native import core
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.kinds import SampleSet
from kernelcore._validation.query_chunks import query_chunks
from kernelcore._validation.references import References, derived_from
from kernelcore._validation.samples import as_collection, num_samples, take
from kernelcore._validation.types import Array, Bind, Samples
from kernelcore.exceptions import DeviceWarning

# A batch of queries on a device has at most this many numbers, which take 128 MB.
_ENTRIES_PER_UPLOAD = 2**24


def on_device(
    operator: core.Operator, X: Samples, Y: Samples | None = None, *, allows_float32: bool = False
) -> core.Operator:
    """Return an equal operator on the chosen device, or else the given one.

    X and Y are the samples that it is bound to. If Y is `References`, it keeps its copy on the
    device. Unless `allows_float32`, the device computes in float64 whatever it is asked for, so
    only a caller that verifies its results may allow it.
    """
    if (device := torch_device()) is None:
        return operator
    if reason := _reason_to_stay(operator, [X] if Y is None else [X, Y]):
        warn_that_it_stays(reason)
        return operator
    backend = importlib.import_module("kernelcore._backends.device.backend")
    return backend.device_operator(operator, device, allows_float32, _uploads(Y))


def map_query_operators(
    bind: Bind,
    X: SampleSet,
    references: References,
    function: Callable[..., Array],
    *arguments: Any,
) -> Array:
    """Return `function(operator, *arguments)` for successive queries, joined by rows.

    Each operator has some of the queries X as its rows, and lies on the chosen device.
    """
    if torch_device() is None:
        parts = [function(bind(rows, references), *arguments) for _, rows in query_chunks(X)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def evaluate(rows: Samples) -> Array:
        return function(on_device(bind(rows, references), rows, references), *arguments)

    try:
        return np.concatenate([_in_batches(evaluate, rows) for _, rows in query_chunks(X)])
    except MemoryError:
        _uploads(references).clear()
        raise


def _in_batches(evaluate: Callable[[Samples], Array], X: SampleSet) -> Array:
    """Evaluate the queries in batches, which are halved while they do not fit on the device."""
    count, done, parts = num_samples(X), 0, []
    step = -(-_ENTRIES_PER_UPLOAD // math.prod(getattr(X, "shape", ())[1:]))
    while done < count:
        batch = X if step >= count else take(X, np.arange(done, min(done + step, count)))
        try:
            parts.append(evaluate(batch))
            done += step
        except MemoryError:
            if (step := min(step, count) // 2) == 0:
                raise
    return np.concatenate(parts)


def _uploads(Y: Samples | None) -> dict[Any, Any]:
    """Return the cache of `device.expression.Uploads`, which lasts if Y is `References`."""
    return derived_from(Y, "uploads", lambda _: {})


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
        return "A kernel that has no form in PyTorch, such as one precomputed or written in Python,"
    return None
