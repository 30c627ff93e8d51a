"""Kernels scaled to a unit diagonal, without forming values that could overflow.

K(x, z) = exp(log_norm(x)) N(x, z) exp(log_norm(z)), where N has ones on its diagonal. A sample
whose norm is zero has zeros in N. Sums, products, powers and exponentials of kernels in that form
have that form too.
"""

from typing import NamedTuple

import numpy as np

from kernelcore._native import core
from kernelcore._validation.references import References
from kernelcore._validation.types import Array, Samples

# Diagonal values outside this range could overflow or vanish in float32.
_FLOAT32_RANGE = 1e-25, 1e25


class LogNormalizedGram(NamedTuple):
    operator: core.Operator
    left: Array  # the log norms
    right: Array

    @classmethod
    def of(cls, operator: core.Operator, sides: tuple[Array, Array]) -> "LogNormalizedGram":
        if (least := min(side.min() for side in sides)) < 0:
            raise ValueError(f"normalized() needs k(x, x) >= 0 for every sample; got {least:g}.")
        roots = [np.sqrt(side) for side in sides]
        factors = [np.divide(1, root, out=np.zeros(len(root)), where=root > 0) for root in roots]
        unit = core.rescaled(operator, *factors)
        low, high = _FLOAT32_RANGE
        if any(((side > high) | ((side > 0) & (side < low))).any() for side in sides):
            unit = core.in_float64(unit)
        with np.errstate(divide="ignore"):
            return cls(unit, np.log(roots[0]), np.log(roots[1]))

    @classmethod
    def of_exponential(
        cls, operator: core.Operator, sides: tuple[Array, Array]
    ) -> "LogNormalizedGram":
        left, right = (side / 2 for side in sides)
        return cls(core.exponential(operator, left, right), left, right)

    def plus(self, other: "LogNormalizedGram") -> "LogNormalizedGram":
        left, right = (
            np.logaddexp(2 * a, 2 * b) / 2 for a, b in zip(self[1:], other[1:], strict=True)
        )
        first, second = (
            core.rescaled(term.operator, _share(term.left, left), _share(term.right, right))
            for term in (self, other)
        )
        return LogNormalizedGram(core.weighted_sum(1, first, 1, second), left, right)

    def times(self, other: "LogNormalizedGram") -> "LogNormalizedGram":
        operator = core.product(self.operator, other.operator)
        return LogNormalizedGram(operator, self.left + other.left, self.right + other.right)

    def power(self, exponent: float) -> "LogNormalizedGram":
        operator = core.power(self.operator, 1, exponent)
        return LogNormalizedGram(operator, exponent * self.left, exponent * self.right)

    def grown(self, left: Array | float, right: Array | float) -> "LogNormalizedGram":
        """With these added to the log norms."""
        return LogNormalizedGram(self.operator, self.left + left, self.right + right)


def diagonals(kernel: object, operator: core.Operator, Y: Samples | None) -> tuple[Array, Array]:
    """Those of both sides of an operator that this kernel made with Y on the right."""
    left = operator.diagonal()
    if isinstance(Y, References):
        return left, Y.derived((kernel, "diagonal"), lambda _: operator.diagonal(right=True))
    return left, left if Y is None else operator.diagonal(right=True)


def _share(log_part: Array, log_whole: Array) -> Array:
    return np.exp(log_part - np.where(np.isfinite(log_whole), log_whole, 0))
