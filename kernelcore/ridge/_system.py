"""Weighted ridge regression, with or without an intercept, as a symmetric linear system.

With the matrix's R and P, (A + alpha I) x = P R y, and the coefficients are R x. An unpenalised
intercept makes them add up to zero, which is what P does.
"""

import numpy as np

from kernelcore._native import core
from kernelcore._types import Array
from kernelcore.linalg._matrix import GramMatrix


class RidgeSystem:
    def __init__(
        self, operator: core.Operator, y: Array, weights: Array, *, intercept: bool
    ) -> None:
        self.matrix = GramMatrix(operator, weights, centred=intercept)
        targets = y.reshape(len(y), -1)[self.matrix.samples].T
        self._means = np.average(targets, 1, weights[self.matrix.samples]) * intercept
        self.right = (targets - self._means[:, None]) * self.matrix.roots

    def model(self, x: Array) -> tuple[Array, Array]:
        """Coefficients over all samples, and intercepts. Rows of x cycle through the targets."""
        matrix = self.matrix
        lines = np.zeros((len(x), matrix.operator.rows))
        lines[:, matrix.samples] = x * matrix.roots
        if matrix.u is None:
            return lines, np.zeros(len(x))
        return lines, np.resize(self._means, len(x)) - x @ matrix.image_of_u / np.linalg.norm(
            matrix.roots
        )
