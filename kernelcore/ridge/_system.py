"""Weighted ridge regression, with or without an intercept, as a symmetric linear system.

With A = P R K R P as in `GramMatrix`, the system is

    (A + alpha I) x = P R y,

and the dual coefficients are c = R x. An unpenalised intercept requires the coefficients to sum to
zero, which the projection P enforces. The intercept is then the weighted mean of y - K c.
"""

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg import FactoredMatrix, GramMatrix, Solution


class RidgeSystem:
    """The matrix, and a right-hand side P R y for each target.

    `matrix` must have been made with the same weights, and be centred if there is an intercept.
    The attribute `y` has a column for each target.
    """

    def __init__(self, matrix: GramMatrix, y: Array, weights: Array) -> None:
        self.matrix, self.y, self.weights = matrix, y.reshape(len(y), -1), weights
        targets = self.y[matrix.samples].T
        self.target_means = np.zeros(len(targets))
        if matrix.u is not None:
            # The rounding error of a large mean would be a constant in P R y, which no x can fit.
            origins = targets[:, matrix.sqrt_weights.argmax()]
            targets = targets - origins[:, None]
            means = np.average(targets, 1, weights[matrix.samples])
            targets, self.target_means = targets - means[:, None], origins + means
        self.rhs = targets * matrix.sqrt_weights

    def coefficients_and_intercepts(self, solution: Solution) -> tuple[Array, Array]:
        """Return the dual coefficients of all samples, and the intercept, for each row of x.

        If there are more rows than targets, the rows cycle through the targets.
        """
        matrix, x = self.matrix, solution.x
        coefficients = np.zeros((len(x), matrix.operator.rows))
        coefficients[:, matrix.samples] = x * matrix.sqrt_weights
        if matrix.u is None:
            return coefficients, np.zeros(len(x))
        if isinstance(matrix, FactoredMatrix) and solution.primal_weights is not None:
            sums = matrix.u @ (matrix.rows @ solution.primal_weights.T)
        else:
            sums = x @ matrix.uncentred_Au
        mean_of_Kc = sums / np.linalg.norm(matrix.sqrt_weights)
        return coefficients, np.resize(self.target_means, len(x)) - mean_of_Kc
