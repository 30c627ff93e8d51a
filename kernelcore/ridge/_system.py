"""Weighted ridge regression, with or without an intercept, as a symmetric linear system.

With the matrix's R and P, (A + alpha I) x = P R y, and the coefficients are R x. An unpenalised
intercept makes them add up to zero, which is what P does.
"""

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg import GramMatrix


class RidgeSystem:
    def __init__(self, matrix: GramMatrix, y: Array, weights: Array) -> None:
        """`matrix` has these weights, and is centred if there is an intercept."""
        self.matrix = matrix
        targets = y.reshape(len(y), -1)[matrix.samples].T
        self._means = np.zeros(len(targets))
        if matrix.u is not None:
            self._means = np.average(targets, 1, weights[matrix.samples])
        self.right = (targets - self._means[:, None]) * self.matrix.sqrt_weights

    def model(self, x: Array) -> tuple[Array, Array]:
        """Coefficients over all samples, and intercepts. Rows of x cycle through the targets."""
        matrix = self.matrix
        lines = np.zeros((len(x), matrix.operator.rows))
        lines[:, matrix.samples] = x * matrix.sqrt_weights
        if matrix.u is None:
            return lines, np.zeros(len(x))
        return lines, np.resize(self._means, len(x)) - x @ matrix.uncentred_Au / np.linalg.norm(
            matrix.sqrt_weights
        )
