"""Ranks neighbours by a metric of the inputs, in place of the kernel.

Many kernels are a decreasing function of such a metric. It gives the same order as the kernel, and
that order stays correct where the kernel's values underflow to 0 or round to 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._rows import Formula


class SurrogateDistance(NamedTuple):
    """A kernel as k(x, z) = diagonal * exp(log_profile(v)), where v is the operator's value.

    `diagonal` is the constant k(x, x). A larger v means a nearer sample, and `log_profile` is an
    increasing function that is 0 for x = z. None stands for the identity. If the operator is one
    formula on two sets of rows, `operands` may hold those three.
    """

    operator: core.Operator
    log_profile: Callable[[Array], Array] | None = None
    diagonal: float = 1.0
    operands: tuple[Formula, Samples, Samples] | None = None

    def squared_distances(self, values: Array) -> Array:
        """Return 2 k(x, x) - 2 k(x, z), by expm1, which avoids cancellation for close samples."""
        exponents = values if self.log_profile is None else self.log_profile(values)
        return -2 * self.diagonal * np.expm1(exponents)

    def power(self, exponent: float) -> "SurrogateDistance":
        if (inner := self.log_profile) is None:
            operator = core.power(self.operator, exponent, 1)
            return SurrogateDistance(operator, None, self.diagonal**exponent)
        return self._replace(
            log_profile=lambda values: exponent * inner(values), diagonal=self.diagonal**exponent
        )

    def times(self, other: "SurrogateDistance") -> "SurrogateDistance | None":
        if self.log_profile or other.log_profile:
            return None
        operator = core.weighted_sum(1, self.operator, 1, other.operator)
        return SurrogateDistance(operator, None, self.diagonal * other.diagonal)
