"""Gauss-Legendre rules for the Shapley values of a product, and how far each of them reaches.

On s in [-1, 1], the integrand is a constant times prod_l (1 + r_l s), where r_l is the difference
of a player's two factors over their sum. Let R = sum_l |r_l|. On the ellipse with the foci -1 and 1
whose half axes add up to rho, that product is at most M = exp(R (rho + 1 / rho) / 2). So n nodes
miss its integral by at most 64 M / (15 (rho^2 - 1) rho^(2 n - 2)), for any rho > 1.
"""

import functools
import math

import numpy as np
from scipy.special import roots_legendre

from kernelcore._native import core
from kernelcore._validation.types import Array

# The error of an integral, relative to the integrand in the middle, is no more than rounding gives.
_ERROR = 1e-14


@functools.lru_cache(16)
def rules_for(players: int) -> tuple[Array, Array, Array, Array]:
    """Return the starts, the nodes, the weights and the greatest R of rules of rising size.

    The last is exact for any R.
    """
    sizes = [core.NODE_GROUP]
    while 2 * sizes[-1] < players:
        sizes.append(sizes[-1] + core.NODE_GROUP * (1 + sizes[-1] // (6 * core.NODE_GROUP)))
    nodes, weights = np.hstack([roots_legendre(size) for size in sizes])
    rho = np.geomspace(1.01, 1e4, 200)[:, None]
    allowed = (
        np.log(rho**2 - 1) + (2 * np.array(sizes) - 2) * np.log(rho) + math.log(_ERROR * 15 / 64)
    )
    reaches = (2 * allowed / (rho + 1 / rho)).max(axis=0)
    return np.cumsum([0, *sizes]), (nodes + 1) / 2, weights / 2, reaches
