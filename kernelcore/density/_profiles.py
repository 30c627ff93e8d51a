"""The kernels of a density, as functions k(r) of the distance in bandwidths, with k(0) = 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, poch

from kernelcore._validation.types import Array


@dataclass(frozen=True)
class Profile:
    """A kernel. It has either a `power` and a `formula`, or is compact and has `values`."""

    # The logarithm of its integral in d dimensions, over the volume of the unit ball.
    log_mass: Callable[[int], float]
    # Draws distances from its centre, given the lengths of standard normal vectors in d dimensions.
    radii: Callable[[Array, int, np.random.RandomState], Array]
    # k(r) for r < 1. Elsewhere it is zero.
    values: Callable[[Array], Array] | None = None
    # log k(r) = -r^power / power, which the core's table has under the name `formula`.
    power: int = 0
    formula: str = ""

    def logarithm(self, r: Array) -> Array:
        if self.values is None:
            return r**self.power / -self.power
        with np.errstate(divide="ignore"):
            return np.log(self.values(np.minimum(r, 1)) * (r < 1))

    def log_integral(self, bandwidth: float | Array, d: int) -> float:
        log_ball = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
        return log_ball + self.log_mass(d) + d * float(np.mean(np.log(bandwidth)))


def _cosine_log_mass(d: int) -> float:
    """Integrate d r^(d - 1) cos(pi r / 2) term by term in powers of 1 - r, which cannot cancel."""
    powers = np.arange(1, 30, 2)
    return math.log((-1) ** (powers // 2) @ ((np.pi / 2) ** powers / poch(d + 1, powers)))


def _cosine_radii(lengths: Array, d: int, rng: np.random.RandomState) -> Array:
    """Draw from the linear kernel, and accept with a probability of at least 2 / pi."""
    radii, pending = np.empty(len(lengths)), np.arange(len(lengths))
    while count := len(pending):
        radii[pending] = rng.beta(d, 2, count)
        pending = pending[rng.uniform(size=count) > np.sinc((1 - radii[pending]) / 2)]
    return radii


PROFILES = {
    "gaussian": Profile(
        lambda d: d / 2 * math.log(2) + math.lgamma(d / 2 + 1),
        lambda lengths, d, rng: lengths,
        power=2,
        formula="gaussian",
    ),
    "tophat": Profile(
        lambda d: 0,
        lambda lengths, d, rng: gammainc(d / 2, lengths**2 / 2) ** (1 / d),
        np.ones_like,
    ),
    "epanechnikov": Profile(
        lambda d: math.log(2 / (d + 2)),
        lambda lengths, d, rng: np.sqrt(rng.beta(d / 2, 2, len(lengths))),
        lambda r: 1 - r * r,
    ),
    "exponential": Profile(
        lambda d: math.lgamma(d + 1),
        lambda lengths, d, rng: rng.gamma(d, size=len(lengths)),
        power=1,
        formula="matern12",
    ),
    "linear": Profile(
        lambda d: -math.log(d + 1),
        lambda lengths, d, rng: rng.beta(d, 2, len(lengths)),
        lambda r: 1 - r,
    ),
    "cosine": Profile(_cosine_log_mass, _cosine_radii, lambda r: np.sin(np.pi / 2 * (1 - r))),
}
