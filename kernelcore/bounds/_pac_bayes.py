"""The PAC-Bayes margin bound (Langford and Shawe-Taylor, 2002)."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, rel_entr

from kernelcore._types import Array
from kernelcore.bounds._arguments import as_delta, as_margins


def pac_bayes_bound(margins: ArrayLike, delta: float = 0.05) -> float:
    """Twice the bound on the error of a Gaussian posterior around mu w / |w|, at the best mu.

    `margins` are y w.phi(x) / (|w| |phi(x)|), between -1 and 1. The bound holds for all w and mu at
    once, so w may be fitted to the samples; an intercept must be a feature of phi.
    """
    values = as_margins(margins)
    if np.abs(values).max() > 1 + 1e-9:
        raise ValueError("margins must be normalised by |w| and |phi(x)|, and so lie in [-1, 1].")
    mus = scales_for(len(values), steps=64)
    risks = np.array([ndtr(-mu * values).mean() for mu in mus])
    return 2 * float(gibbs_bounds(risks, mus, len(values), as_delta(delta)).min())


def scales_for(m: int, steps: int) -> Array:
    """Beyond 2 sqrt(m), the divergence alone makes the bound vacuous."""
    return 2 * math.sqrt(m) * np.geomspace(1 / 256, 1, steps)


def gibbs_bounds(risks: Array, mus: Array, m: int, delta: float) -> Array:
    """The greatest q with kl(risk || q) <= (mu^2 / 2 + log((m + 1) / delta)) / m, rounded up."""
    budget = (mus**2 / 2 + math.log(m + 1) - math.log(delta)) / m
    low, width = risks, 1 - risks
    for _ in range(24):
        width = width / 2
        middle = low + width
        low = np.where(
            rel_entr(risks, middle) + rel_entr(1 - risks, 1 - middle) <= budget, middle, low
        )
    return low + width
