"""The bandwidth of a density: given, from a rule, or of the greatest leave-one-out likelihood."""

from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from kernelcore._native import core
from kernelcore._runtime.progress import counting_bar
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array
from kernelcore.density._means import KernelMeans
from kernelcore.density._profiles import Profile
from kernelcore.kernels._rows import Formula, bind_rows

# Within these limits a bandwidth can be squared, with room to spare.
SMALLEST, LARGEST = 1e-100, 1e100
# The search tries bandwidths at this ratio, and refines the best to this relative accuracy.
_RATIO, _ACCURACY = 2, 1e-3


def choose_bandwidth(
    setting: Any, profile: Profile, X: Array, weights: Array, verbose: bool
) -> float | Array:
    n, d = X.shape
    if isinstance(setting, str):
        if check.choice("bandwidth", setting, ("scott", "silverman", "loo")) == "loo":
            return checked_bandwidth(
                _most_likely(profile, X[weights > 0], weights[weights > 0], verbose)
            )
        return float((n if setting == "scott" else n * (d + 2) / 4) ** (-1 / (d + 4)))
    if (given := np.asarray(setting, object)).ndim == 0:
        return checked_bandwidth(given.item())
    if given.shape != (d,):
        raise ValueError(
            f"bandwidth has shape {given.shape}; expected a number, or one for each of the {d} "
            "features."
        )
    return np.array([checked_bandwidth(value) for value in given])


def checked_bandwidth(bandwidth: object) -> float:
    return check.real("bandwidth", bandwidth, at_least=SMALLEST, at_most=LARGEST)


def _most_likely(profile: Profile, X: Array, weights: Array, verbose: bool) -> float:
    """Maximise sum_i w_i log p_i(x_i), where p_i is the density of the rows that differ from x_i.

    A row is left out together with its copies, which would otherwise drive the bandwidth to zero.
    """
    rows, inverse = np.unique(X, axis=0, return_inverse=True)
    weights = np.bincount(inverse.ravel(), weights / weights.max())
    rows, weights, d = rows[weights > 0], weights[weights > 0] / weights.sum(), X.shape[1]
    if len(rows) < 2:
        raise ValueError("bandwidth='loo' needs at least two distinct rows of positive weight.")
    diameter = checked_bandwidth(np.hypot.reduce(np.ptp(rows, axis=0)))
    operator = bind_rows(Formula("minus_squared", 1 / diameter), rows, rows)
    nearest = diameter * np.sqrt(-core.nearest(operator, np.zeros(len(rows)), 2)[1][:, 1])
    # Below this the likelihood is zero or rising, and above twice the diameter it is falling.
    lowest = max(weights @ nearest / d if profile.values is None else nearest.max(), SMALLEST)
    lowest *= 1 + _ACCURACY / 10
    grid = np.arange(np.log(lowest), np.log(2 * _RATIO * diameter), np.log(_RATIO)).tolist()

    def loss_of(log_means: Array, log_h: float) -> float:
        return float(d * log_h - weights @ log_means)

    with counting_bar(verbose, "KernelDensity", None, " evaluations") as count:
        losses: dict[float, float] = {}

        def loss(log_h: float) -> float:
            means = KernelMeans(profile, np.exp(log_h), rows, weights)
            losses[log_h] = loss_of(means.logarithms(None), log_h)
            count()
            return losses[log_h]

        # No term exceeds that of the nearest row, which rules out both ends of the grid.
        bounds = [loss_of(profile.logarithm(nearest / np.exp(t)), t) for t in grid]
        for bound, log_h in sorted(zip(bounds, grid, strict=True)):
            if bound < min(losses.values(), default=np.inf):
                loss(log_h)
        best = min(losses, key=losses.__getitem__)
        around = max(best - np.log(_RATIO), grid[0]), best + np.log(_RATIO)
        minimize_scalar(loss, bounds=around, method="bounded", options={"xatol": _ACCURACY})
    return float(np.exp(min(losses, key=losses.__getitem__)))
