"""The margin and PAC-Bayes bounds, made valid for a fitted two-class model.

The intercept becomes one more feature: the kernel k + c^2, and the squared norm |w|^2 + b^2 / c^2.
The grids of c and of norm / rho are fixed here, before any data, and each point gets an equal part
of delta.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from kernelcore._validation.types import Array
from kernelcore.bounds._certificate import Bound
from kernelcore.bounds._margin import radius_terms, ramp_loss, trace_terms
from kernelcore.bounds._pac_bayes import gibbs_bounds, scales_for

_CS = 4.0 ** np.arange(-2, 3)
_RATIOS = 2.0 ** np.arange(-8, 12, 0.5)
# Sorted margins are rounded down to this many steps, which raises a loss by at most one step's
# share.
_STEPS = 256


@dataclass(frozen=True)
class Separator:
    margins: Array  # lower bounds on y f(x)
    diagonal: Array
    squared_norm: float
    intercept: float
    squared_radius: float | None  # over the whole input space

    @property
    def norms(self) -> Array:
        return np.sqrt(np.maximum(self.squared_norm + self.intercept**2 / _CS**2, 1e-300))


def margin_candidate(separator: Separator, delta: float) -> Bound:
    m, norms, each = (
        len(separator.margins),
        separator.norms[:, None],
        delta / len(_CS) / len(_RATIOS),
    )
    losses = ramp_loss(_stepped(separator.margins), (norms / _RATIOS)[:, :, None])
    if separator.squared_radius is None:
        name, terms = (
            "margin, trace form",
            trace_terms(separator.diagonal.mean() + _CS[:, None] ** 2, _RATIOS, m, each),
        )
    else:
        name, terms = (
            "margin, radius form",
            radius_terms(separator.squared_radius + _CS[:, None] ** 2, _RATIOS, m, each),
        )
    c, ratio = best = np.unravel_index(np.argmin(losses + terms[0]), losses.shape)
    parts = {
        "loss": float(losses[best]),
        "complexity": float(terms[0][best]),
        "confidence": terms[1],
    }
    choices = {"rho": float(norms[c, 0] / _RATIOS[ratio]), "c": float(_CS[c])}
    return Bound(name, sum(parts.values()), delta, parts | choices)


def pac_bayes_candidate(separator: Separator, delta: float) -> Bound:
    m, mus = len(separator.margins), scales_for(len(separator.margins), steps=16)
    cosines = [_stepped(separator.margins / np.sqrt(separator.diagonal + c**2)) for c in _CS]
    risks = ndtr(-mus[:, None] * (cosines / separator.norms[:, None])[:, None]).mean(axis=2)
    bounds = gibbs_bounds(risks, mus, m, delta / len(_CS))
    c, mu = best = np.unravel_index(bounds.argmin(), bounds.shape)
    terms = {"Gibbs loss": risks[best], "Gibbs bound": bounds[best], "mu": mus[mu], "c": _CS[c]}
    return Bound(
        "PAC-Bayes", 2 * float(bounds[best]), delta, {name: float(x) for name, x in terms.items()}
    )


def _stepped(values: Array) -> Array:
    """The least of each of some equal shares of the values."""
    return (
        values
        if len(values) <= _STEPS
        else np.sort(values)[np.arange(_STEPS) * len(values) // _STEPS]
    )
