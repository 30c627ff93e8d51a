"""What to rank by, to find the nearest samples in feature space.

Many kernels fall with some metric of the inputs. Ranking by that metric gives the same order as the
kernel, and stays right where the kernel's values underflow to 0 or round to 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array


class SurrogateDistance(NamedTuple):
    """k(x, z) = height exp(log_profile(v)), for the operator's value v; log_profile rises to 0."""

    operator: core.Operator
    log_profile: Callable[[Array], Array] | None = None  # None: v itself
    height: float = 1.0

    def squared_distances(self, values: Array) -> Array:
        return (
            -2
            * self.height
            * np.expm1(values if self.log_profile is None else self.log_profile(values))
        )

    def power(self, exponent: float) -> "SurrogateDistance":
        height, inner = self.height**exponent, self.log_profile
        if inner is None:
            return SurrogateDistance(core.power(self.operator, exponent, 1), None, height)
        return SurrogateDistance(self.operator, lambda values: exponent * inner(values), height)

    def times(self, other: "SurrogateDistance") -> "SurrogateDistance | None":
        if self.log_profile or other.log_profile:
            return None
        return SurrogateDistance(
            core.weighted_sum(1, self.operator, 1, other.operator), None, self.height * other.height
        )
