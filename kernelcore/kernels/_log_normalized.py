"""Kernels normalised to a unit diagonal, without forming values that could overflow.

A kernel is held as K(x, z) = exp(log_norm(x)) N(x, z) exp(log_norm(z)), where N has ones on its
diagonal and log_norm(x) = log(K(x, x)) / 2. A sample whose norm is zero has zeros in N. Sums,
products, powers and exponentials of kernels can all be computed in that form.
"""

from typing import NamedTuple, Self

import numpy as np

from kernelcore._native import core
from kernelcore._validation.references import References
from kernelcore._validation.types import Array, Samples

# Diagonal values outside this range could overflow or vanish in float32.
_FLOAT32_RANGE = 1e-25, 1e25


class LogNormalizedGram(NamedTuple):
    """The operator of N, and the log norms of its rows (`left`) and columns (`right`)."""

    operator: core.Operator
    left: Array
    right: Array

    @classmethod
    def of(cls, kernel: object, operator: core.Operator, Y: Samples | None) -> Self:
        """Normalise an operator of the kernel, whose columns are the samples `Y`."""
        k_xx_pair = diagonals(kernel, operator, Y)
        if (smallest := min(k_xx.min() for k_xx in k_xx_pair)) < 0:
            raise ValueError(f"normalized() needs k(x, x) >= 0 for every sample; got {smallest:g}.")
        norms = [np.sqrt(k_xx) for k_xx in k_xx_pair]
        factors = [np.divide(1, norm, out=np.zeros(len(norm)), where=norm > 0) for norm in norms]
        normalized = core.rescaled(operator, *factors)
        low, high = _FLOAT32_RANGE
        if any(((k_xx > high) | ((k_xx > 0) & (k_xx < low))).any() for k_xx in k_xx_pair):
            normalized = core.in_float64(normalized)
        with np.errstate(divide="ignore"):
            return cls(normalized, np.log(norms[0]), np.log(norms[1]))

    def plus(self, other: "LogNormalizedGram") -> "LogNormalizedGram":
        """Add two kernels. Their squared norms add, and each N is rescaled to the new norms."""
        left = np.logaddexp(2 * self.left, 2 * other.left) / 2
        right = np.logaddexp(2 * self.right, 2 * other.right) / 2
        first, second = self._divided_by(left, right), other._divided_by(left, right)
        return LogNormalizedGram(core.weighted_sum(1, first, 1, second), left, right)

    def _divided_by(self, left: Array, right: Array) -> core.Operator:
        """Return the operator of K, divided by the norms that have these logarithms."""
        ratios = _norm_ratio(self.left, left), _norm_ratio(self.right, right)
        return core.rescaled(self.operator, *ratios)

    def times(self, other: "LogNormalizedGram") -> "LogNormalizedGram":
        operator = core.product(self.operator, other.operator)
        return LogNormalizedGram(operator, self.left + other.left, self.right + other.right)

    def power(self, exponent: float) -> "LogNormalizedGram":
        operator = core.power(self.operator, 1, exponent)
        return LogNormalizedGram(operator, exponent * self.left, exponent * self.right)

    def with_log_factors(self, left: Array | float, right: Array | float) -> "LogNormalizedGram":
        """Return the kernel exp(left(x)) K(x, z) exp(right(z)), which has the same N."""
        return LogNormalizedGram(self.operator, self.left + left, self.right + right)


def diagonals(kernel: object, operator: core.Operator, Y: Samples | None) -> tuple[Array, Array]:
    """Return k(x, x) for the rows and for the columns of the operator `kernel._bind(X, Y)`."""
    left = operator.diagonal()
    if isinstance(Y, References):
        return left, Y.derived((kernel, "diagonal"), lambda _: operator.diagonal(right=True))
    return left, left if Y is None else operator.diagonal(right=True)


def _norm_ratio(log_part: Array, log_whole: Array) -> Array:
    return np.exp(log_part - np.where(np.isfinite(log_whole), log_whole, 0))
