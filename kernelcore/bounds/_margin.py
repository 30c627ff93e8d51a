"""Margin bounds for H = {x -> w.phi(x) : |w| <= norm}.

They hold only if norm / rho is fixed before the data are seen, and h has no intercept. With the |w|
of a fitted model they are not valid; `certify` pays for that choice.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelcore import _parameters as check
from kernelcore.bounds._arguments import as_delta, as_margins


def margin_bound(
    margins: ArrayLike, *, radius: float, norm: float, rho: float, delta: float
) -> float:
    """L_rho + 2 sqrt(radius^2 norm^2 / rho^2 / m) + sqrt(log(1 / delta) / (2 m))

    With probability 1 - delta over the m samples, every h in H errs on new data no more often than
    this. `margins` are y h(x) on the samples; L_rho is the mean of clip(1 - margin / rho, 0, 1).
    k(x, x) <= radius^2 must hold on the whole input space. A result of 1 or more says nothing.

    norm / rho must be fixed before the data are seen. For a fitted model, use `certify`.
    """
    values, radius = as_margins(margins), check.real("radius", radius, above=0)
    terms = radius_terms(radius**2, _ratio(norm, rho), len(values), as_delta(delta))
    return float(ramp_loss(values, rho) + sum(terms))


def margin_trace_bound(
    margins: ArrayLike, *, trace: float, norm: float, rho: float, delta: float
) -> float:
    """L_rho + 2 norm sqrt(trace) / (rho m) + 3 sqrt(log(2 / delta) / (2 m))

    The same for kernels that have no radius, such as the linear one. `trace` is that of the
    samples' Gram matrix: `kernel.diag(X).sum()`.
    """
    values, trace = as_margins(margins), check.real("trace", trace, at_least=0)
    terms = trace_terms(trace / len(values), _ratio(norm, rho), len(values), as_delta(delta))
    return float(ramp_loss(values, rho) + sum(terms))


def samples_needed(
    error: float, *, radius: float, norm: float, rho: float, delta: float, loss: float = 0
) -> int:
    """The least m for which `margin_bound` is at most `error`, if L_rho turns out to be `loss`."""
    loss = check.real("loss", loss, at_least=0, below=1)
    room = check.real("error", error, above=loss) - loss
    radius = check.real("radius", radius, above=0)
    return max(
        1,
        math.ceil(
            (sum(radius_terms(radius**2, _ratio(norm, rho), 1, as_delta(delta))) / room) ** 2
        ),
    )


def ramp_loss(margins: Any, rho: Any) -> Any:
    return 1 - (np.clip(margins, 0, rho) / rho).mean(axis=-1)


def radius_terms(squared_radius: Any, ratio: Any, m: int, delta: float) -> tuple[Any, float]:
    return 2 * ratio * np.sqrt(squared_radius / m), math.sqrt(-math.log(delta) / (2 * m))


def trace_terms(mean_diagonal: Any, ratio: Any, m: int, delta: float) -> tuple[Any, float]:
    complexity, confidence = radius_terms(mean_diagonal, ratio, m, delta / 2)
    return complexity, 3 * confidence


def _ratio(norm: float, rho: float) -> float:
    return check.real("norm", norm, above=0) / check.real("rho", rho, above=0)
