"""Margin bounds for H = {x -> w.phi(x) : |w| <= norm}.

They hold only if norm / rho is fixed before the data are seen, and h has no intercept. With the |w|
of a fitted model they are not valid; `certify` allows for that choice with a union bound.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._validation import parameters as check
from kernelcore.bounds._arguments import as_delta, as_margins


def margin_bound(
    margins: ArrayLike, *, radius: float, norm: float, rho: float, delta: float
) -> float:
    """Bound the error of a two-class kernel classifier by its margins and the data's radius.

    Let `H` be the functions `h(x) = w.phi(x)` with `|w| <= norm`, where `phi` is the feature map of
    a positive definite kernel `k`. With probability at least `1 - delta` over the `m` samples,
    every `h` in `H` has ::

        error <= L_rho + 2 radius norm / (rho sqrt(m)) + sqrt(log(1 / delta) / (2 m)),

    where the margin loss `L_rho` is the mean of `clip(1 - margins / rho, 0, 1)`.

    The samples and new data must be independent draws from one distribution, `h` must have no
    intercept, and `norm / rho` must be fixed before the samples are seen. The bound is therefore
    not valid with the norm of a fitted model; use `certify` for that.

    Parameters
    ----------
    margins : array-like of shape (m,)
        The values `y_i h(x_i)` on the samples, for labels `y_i` of -1 and 1.
    radius : float
        A positive number such that `k(x, x) <= radius^2` on the whole input space, and not only
        on the samples. It is 1 for the RBF kernel.
    norm : float
        The upper bound on `|w|`, which must be positive.
    rho : float
        The margin below which a sample adds to the margin loss, which must be positive. A greater
        value raises the loss and lowers the complexity term.
    delta : float
        The probability with which the bound may fail, in (0, 1).

    Returns
    -------
    float
        The bound on the probability of an error. A value of 1 or more is vacuous.

    Raises
    ------
    ValueError
        If `margins` is empty, is not one-dimensional or holds a value that is not finite, or if
        another argument is outside its range.

    See Also
    --------
    margin_trace_bound : The same bound for kernels whose `k(x, x)` is unbounded.
    samples_needed : The number of samples at which this bound reaches a given error.
    certify : A margin bound that is valid for a fitted model.

    Examples
    --------
    >>> from kernelcore.bounds import margin_bound
    >>> round(margin_bound([1.0] * 10_000, radius=1, norm=5, rho=1, delta=0.05), 3)
    0.112
    """
    values, radius = as_margins(margins), check.real("radius", radius, above=0)
    terms = radius_terms(radius**2, _ratio(norm, rho), len(values), as_delta(delta))
    return float(ramp_loss(values, rho) + sum(terms))


def margin_trace_bound(
    margins: ArrayLike, *, trace: float, norm: float, rho: float, delta: float
) -> float:
    """Bound the error of a two-class kernel classifier by its margins and the Gram matrix's trace.

    This form of `margin_bound` needs no bound on `k(x, x)`, so it suits kernels such as the linear
    one. Let `H` be the functions `h(x) = w.phi(x)` with `|w| <= norm`, where `phi` is the feature
    map of a positive definite kernel. With probability at least `1 - delta` over the `m` samples,
    every `h` in `H` has ::

        error <= L_rho + 2 norm sqrt(trace) / (rho m) + 3 sqrt(log(2 / delta) / (2 m)),

    where the margin loss `L_rho` is the mean of `clip(1 - margins / rho, 0, 1)`.

    The samples and new data must be independent draws from one distribution, `h` must have no
    intercept, and `norm / rho` must be fixed before the samples are seen. The bound is therefore
    not valid with the norm of a fitted model; use `certify` for that.

    Parameters
    ----------
    margins : array-like of shape (m,)
        The values `y_i h(x_i)` on the samples, for labels `y_i` of -1 and 1.
    trace : float
        The trace of the samples' Gram matrix, `kernel.diag(X).sum()`, which must not be negative.
    norm : float
        The upper bound on `|w|`, which must be positive.
    rho : float
        The margin below which a sample adds to the margin loss, which must be positive. A greater
        value raises the loss and lowers the complexity term.
    delta : float
        The probability with which the bound may fail, in (0, 1).

    Returns
    -------
    float
        The bound on the probability of an error. A value of 1 or more is vacuous.

    Raises
    ------
    ValueError
        If `margins` is empty, is not one-dimensional or holds a value that is not finite, or if
        another argument is outside its range.

    See Also
    --------
    margin_bound : The same bound for kernels whose `k(x, x)` is bounded.
    certify : A margin bound that is valid for a fitted model.

    Examples
    --------
    >>> from kernelcore.bounds import margin_trace_bound
    >>> round(margin_trace_bound([1.0] * 10_000, trace=10_000, norm=5, rho=1, delta=0.05), 3)
    0.141
    """
    values, trace = as_margins(margins), check.real("trace", trace, at_least=0)
    terms = trace_terms(trace / len(values), _ratio(norm, rho), len(values), as_delta(delta))
    return float(ramp_loss(values, rho) + sum(terms))


def samples_needed(
    error: float, *, radius: float, norm: float, rho: float, delta: float, loss: float = 0
) -> int:
    """Find the least number of samples for which `margin_bound` is at most `error`.

    If the margin loss turns out to be `loss`, that is the least integer `m` with ::

        m >= ((2 radius norm / rho + sqrt(log(1 / delta) / 2)) / (error - loss))^2.

    The assumptions are those of `margin_bound`: independent draws from one distribution, no
    intercept, and `norm / rho` fixed before the samples are seen.

    Parameters
    ----------
    error : float
        The bound on the error that is to be reached. It must exceed `loss`.
    radius : float
        A positive number such that `k(x, x) <= radius^2` on the whole input space, and not only
        on the samples. It is 1 for the RBF kernel.
    norm : float
        The upper bound on `|w|`, which must be positive.
    rho : float
        The margin below which a sample adds to the margin loss, which must be positive. A greater
        value raises the loss and lowers the complexity term.
    delta : float
        The probability with which the bound may fail, in (0, 1).
    loss : float, default=0
        The margin loss that you expect on the samples, in [0, 1): the mean of
        `clip(1 - margins / rho, 0, 1)`. It is 0 if every margin is at least `rho`.

    Returns
    -------
    int
        The number of samples, at least 1.

    Raises
    ------
    ValueError
        If an argument is outside its range.

    See Also
    --------
    margin_bound : The bound for given samples.

    Examples
    --------
    >>> from kernelcore.bounds import samples_needed
    >>> samples_needed(0.1, radius=1, norm=5, rho=1, delta=0.05)
    12598
    """
    loss = check.real("loss", loss, at_least=0, below=1)
    max_excess = check.real("error", error, above=loss) - loss
    radius = check.real("radius", radius, above=0)
    # Both terms are proportional to 1 / sqrt(m), so they are evaluated at m = 1.
    terms = radius_terms(radius**2, _ratio(norm, rho), 1, as_delta(delta))
    return max(1, math.ceil((sum(terms) / max_excess) ** 2))


def ramp_loss(margins: Any, rho: Any) -> Any:
    """Return the margin loss L_rho, averaged over the last axis."""
    return 1 - (np.clip(margins, 0, rho) / rho).mean(axis=-1)


def radius_terms(squared_radius: Any, ratio: Any, m: int, delta: float, /) -> tuple[Any, float]:
    """Return the complexity and confidence terms of `margin_bound`. `ratio` is norm / rho."""
    return 2 * ratio * np.sqrt(squared_radius / m), math.sqrt(-math.log(delta) / (2 * m))


def trace_terms(mean_diagonal: Any, ratio: Any, m: int, delta: float, /) -> tuple[Any, float]:
    """Return the complexity and confidence terms of `margin_trace_bound`."""
    complexity, confidence = radius_terms(mean_diagonal, ratio, m, delta / 2)
    return complexity, 3 * confidence


def _ratio(norm: float, rho: float) -> float:
    return check.real("norm", norm, above=0) / check.real("rho", rho, above=0)
