"""What to rank by, to find the nearest samples in feature space.

Many kernels fall with some metric of the inputs. Ranking by that metric gives the same order as the
kernel, and stays right where the kernel's values underflow to 0 or round to 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array


class Nearness(NamedTuple):
    """k(x, z) = height exp(log_fall(v)), for the operator's value v; log_fall rises to 0."""

    operator: core.Operator
    log_fall: Callable[[Array], Array] | None = None  # None: v itself
    height: float = 1.0

    def squared_distances(self, values: Array) -> Array:
        return (
            -2 * self.height * np.expm1(values if self.log_fall is None else self.log_fall(values))
        )

    def power(self, exponent: float) -> "Nearness":
        height, inner = self.height**exponent, self.log_fall
        if inner is None:
            return Nearness(core.power(self.operator, exponent, 1), None, height)
        return Nearness(self.operator, lambda values: exponent * inner(values), height)

    def times(self, other: "Nearness") -> "Nearness | None":
        if self.log_fall or other.log_fall:
            return None
        return Nearness(
            core.weighted_sum(1, self.operator, 1, other.operator), None, self.height * other.height
        )
