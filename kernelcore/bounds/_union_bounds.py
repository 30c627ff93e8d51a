"""The margin and PAC-Bayes bounds, made valid for a fitted two-class model by union bounds.

The theorems allow no intercept, so b becomes the weight of a constant feature c. That gives the
kernel k + c^2 and the squared norm |w|^2 + b^2 / c^2. The grids of c and of norm / rho are fixed
here, before any data are seen, and delta is divided equally among their points.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from kernelcore._validation.types import Array
from kernelcore.bounds._certificate import Bound
from kernelcore.bounds._margin import radius_terms, ramp_loss, trace_terms
from kernelcore.bounds._pac_bayes import gibbs_bounds, mu_grid

_C_GRID = 4.0 ** np.arange(-2, 3)  # the constant feature c, which is not the SVM's penalty C
_RATIO_GRID = 2.0 ** np.arange(-8, 12, 0.5)  # norm / rho
# The margins are rounded down to this many quantiles, which raises a mean loss by at most
# 1 / _N_QUANTILES.
_N_QUANTILES = 256


@dataclass(frozen=True)
class MarginStatistics:
    """What the two theorems need to know about a two-class model and its training data."""

    margins: Array  # lower bounds on y f(x)
    diagonal: Array  # k(x, x)
    squared_norm: float  # |w|^2
    intercept: float
    squared_radius: float | None  # a bound on k(x, x) over the whole input space, if one is known

    @property
    def norms(self) -> Array:
        """The norm of the weights, including that of the constant feature, for each c."""
        return np.sqrt(np.maximum(self.squared_norm + self.intercept**2 / _C_GRID**2, 1e-300))


def margin_union_bound(statistics: MarginStatistics, delta: float) -> Bound:
    """Return the smallest margin bound over the grids of c and of norm / rho."""
    m, norms = len(statistics.margins), statistics.norms[:, None]
    point_delta = delta / len(_C_GRID) / len(_RATIO_GRID)
    rhos = norms / _RATIO_GRID
    losses = ramp_loss(_lower_quantiles(statistics.margins), rhos[:, :, None])
    if statistics.squared_radius is None:
        name, mean_diagonal = "margin, trace form", statistics.diagonal.mean()
        complexity, confidence = trace_terms(
            mean_diagonal + _C_GRID[:, None] ** 2, _RATIO_GRID, m, point_delta
        )
    else:
        name = "margin, radius form"
        complexity, confidence = radius_terms(
            statistics.squared_radius + _C_GRID[:, None] ** 2, _RATIO_GRID, m, point_delta
        )
    best = np.unravel_index(np.argmin(losses + complexity), losses.shape)
    summands = {
        "loss": float(losses[best]),
        "complexity": float(complexity[best]),
        "confidence": confidence,
    }
    grid_point = {"rho": float(rhos[best]), "c": float(_C_GRID[best[0]])}
    return Bound(name, sum(summands.values()), delta, summands | grid_point)


def pac_bayes_union_bound(statistics: MarginStatistics, delta: float) -> Bound:
    """Return the smallest PAC-Bayes bound over the grid of c. It holds for all mu at once."""
    m = len(statistics.margins)
    mus = mu_grid(m, size=16)
    # The theorem takes the normalised margins y f(x) / (|phi(x)| |w|), here with a row for each c.
    quantiles = [
        _lower_quantiles(statistics.margins / np.sqrt(statistics.diagonal + c**2)) for c in _C_GRID
    ]
    normalized_margins = quantiles / statistics.norms[:, None]
    risks = ndtr(-mus[:, None] * normalized_margins[:, None]).mean(axis=2)
    bounds = gibbs_bounds(risks, mus, m, delta / len(_C_GRID))
    c_index, mu_index = best = np.unravel_index(bounds.argmin(), bounds.shape)
    terms = {
        "Gibbs loss": float(risks[best]),
        "Gibbs bound": float(bounds[best]),
        "mu": float(mus[mu_index]),
        "c": float(_C_GRID[c_index]),
    }
    return Bound("PAC-Bayes", 2 * float(bounds[best]), delta, terms)


def _lower_quantiles(values: Array) -> Array:
    """Split the sorted values into bins of equal size, and return the minimum of each."""
    if len(values) <= _N_QUANTILES:
        return values
    return np.sort(values)[np.arange(_N_QUANTILES) * len(values) // _N_QUANTILES]
