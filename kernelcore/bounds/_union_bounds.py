"""The margin and PAC-Bayes bounds, made valid for a fitted two-class model by union bounds.

The theorems allow no intercept, so b becomes the weight of a constant feature c. That gives the
kernel k + c^2 and the squared norm |w|^2 + b^2 / c^2. The grids of c and of norm / rho are fixed
here, before any data are seen, and delta is divided equally among their points.
"""

from typing import Any

import numpy as np
from scipy.special import ndtr

from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._certificate import Bound
from kernelcore.bounds._margin import radius_terms, ramp_loss, trace_terms
from kernelcore.bounds._pac_bayes import gibbs_bounds, mu_grid

_C_GRID = 4.0 ** np.arange(-2, 3)  # the constant feature c, which is not the SVM's penalty C
_RATIO_GRID = 2.0 ** np.arange(-8, 12, 0.5)  # norm / rho
# The margins are rounded down to this many quantiles, which raises a mean loss by at most
# 1 / _N_QUANTILES.
_N_QUANTILES = 256


def union_bounds(svm: Any, X: Samples, margins: Array, delta: float) -> list[Bound]:
    """Return both bounds, each at this `delta`, from a column of lower bounds on y f(x)."""
    squared_norm = max(0.0, svm._expansion().squared_norms(margins[svm.support_])[0])
    # This is the norm of the weights, including that of the constant feature, for each c.
    norms = np.sqrt(np.maximum(squared_norm + svm.intercept_[0] ** 2 / _C_GRID**2, 1e-300))
    diagonal = svm.kernel_._bind(X, None).diagonal()
    return [
        _pac_bayes_bound(margins[:, 0], norms, diagonal, delta),
        _margin_bound(margins[:, 0], norms, diagonal, svm.kernel_._max_diagonal(), delta),
    ]


def _margin_bound(
    margins: Array, norms: Array, diagonal: Array, max_diagonal: float, delta: float
) -> Bound:
    """Return the smallest margin bound over the grids of c and of norm / rho.

    `max_diagonal` bounds k(x, x) over the whole input space, and is infinite if nothing does.
    """
    m, point_delta = len(margins), delta / len(_C_GRID) / len(_RATIO_GRID)
    rhos = norms[:, None] / _RATIO_GRID
    losses = ramp_loss(_lower_quantiles(margins), rhos[:, :, None])
    if max_diagonal < np.inf:
        name, terms, size = "margin, radius form", radius_terms, max_diagonal
    else:
        name, terms, size = "margin, trace form", trace_terms, diagonal.mean()
    complexity, confidence = terms(size + _C_GRID[:, None] ** 2, _RATIO_GRID, m, point_delta)

    best = np.unravel_index(np.argmin(losses + complexity), losses.shape)
    summands = {
        "loss": float(losses[best]),
        "complexity": float(complexity[best]),
        "confidence": confidence,
    }
    grid_point = {"rho": float(rhos[best]), "c": float(_C_GRID[best[0]])}
    return Bound(name, sum(summands.values()), delta, summands | grid_point)


def _pac_bayes_bound(margins: Array, norms: Array, diagonal: Array, delta: float) -> Bound:
    """Return the smallest PAC-Bayes bound over the grid of c. It holds for all mu at once."""
    m = len(margins)
    mus = mu_grid(m, size=16)
    # The theorem takes the normalised margins y f(x) / (|phi(x)| |w|), here with a row for each c.
    quantiles = [_lower_quantiles(margins / np.sqrt(diagonal + c**2)) for c in _C_GRID]
    normalized_margins = quantiles / norms[:, None]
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
