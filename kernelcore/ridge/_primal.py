"""Linear ridge regression by the singular value decomposition of the samples.

The dual form gives the weights as w = X'c. If alpha is tiny beside X X', as it is beside a column
with a huge scale or offset, those sums cancel, and no c in float64 gives the right w. The model
then keeps w itself. With F = P R X = U S V' as in `FactoredMatrix`, w = V S (S^2 + alpha)^-1 U'b.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array, Samples
from kernelcore.linalg import Eigenpairs, solve_shifted
from kernelcore.linalg._costs import MAX_STORED_BYTES
from kernelcore.linalg._factored import FactoredMatrix
from kernelcore.linalg._scales import column_norms, factor_triplets
from kernelcore.linalg._solution import Solution
from kernelcore.ridge._system import RidgeSystem

# The smaller side of the matrix is limited, as Jacobi's method takes minutes beyond this.
_MAX_FOR_SVD = 3000
# Up to this ratio of the rounding errors to the smallest eigenvalue of K + alpha I, predictions
# from the dual form have about six correct digits.
_MAX_ROUNDING = 3e-4
# A greater relative residual of the dual form shows that it has fewer.
_MAX_RESIDUAL = 1e-6


class LinearModel(NamedTuple):
    """The solution of a `RidgeSystem`, with a row of weights and an intercept for each target."""

    solution: Solution
    weights: Array
    intercepts: Array


def can_decompose(X: Samples) -> bool:
    """Tell whether the SVD of these rows fits in time and memory."""
    fits = not sp.issparse(X) or 8 * X.shape[0] * X.shape[1] <= MAX_STORED_BYTES
    return fits and min(X.shape) <= _MAX_FOR_SVD


class PrimalSystem:
    """A ridge system under the linear kernel, decomposed once for any number of alphas."""

    def __init__(self, system: RidgeSystem) -> None:
        assert isinstance(system.matrix, FactoredMatrix)
        self._system, self._matrix = system, system.matrix
        self._values, self._left, self._right = factor_triplets(system.matrix)
        self.eigenpairs = Eigenpairs(self._values**2, self._left, 0.0)

    @classmethod
    def if_needed(
        cls, system: RidgeSystem, alphas: Array, least_eigenvalue: float | None = None
    ) -> "PrimalSystem | None":
        """Decompose the system if its kernel is linear and the dual form would lose its digits.

        Without the least eigenvalue of K this is an estimate, which may miss a low rank.
        """
        matrix, smallest = system.matrix, alphas.min()
        if not isinstance(matrix, FactoredMatrix) or matrix.noise_floor <= _MAX_ROUNDING * smallest:
            return None
        if least_eigenvalue is not None:
            smallest += least_eigenvalue
        elif matrix.n_features >= matrix.size:  # K may have full rank, from the typical columns.
            norms = column_norms(matrix.rows)
            smallest += np.median(norms[norms > 0]) ** 2
        is_needed = matrix.noise_floor > _MAX_ROUNDING * smallest
        return cls(system) if is_needed and can_decompose(matrix.rows) else None

    def solve(self, alphas: Array) -> LinearModel:
        """Solve for each target with its own alpha. With alpha = 0, that is least squares."""
        matrix, rhs, alphas = self._matrix, self._system.rhs, alphas[:, None]
        coordinates = rhs @ self._left.T
        scaled = coordinates / (self._values**2 + alphas)
        x, weights = scaled @ self._left, (scaled * self._values) @ self._right
        is_singular = len(self._values) < matrix.size - (matrix.u is not None)
        if is_singular:
            x += (rhs - coordinates @ self._left) / np.where(alphas > 0, alphas, np.inf)

        fitted, intercepts = (matrix.rows @ weights.T).T, self._system.target_means
        if matrix.u is not None:
            intercepts = intercepts - fitted @ matrix.u / np.linalg.norm(matrix.sqrt_weights)
        errors = np.hypot.reduce(rhs - matrix.project(fitted) - alphas * x, axis=1)
        residuals = errors / np.hypot.reduce(rhs, axis=1).clip(min=1e-300)
        solution = Solution(x, "eigen", residuals, singular=is_singular and not alphas.all())
        return LinearModel(solution, weights, intercepts)


def solve_or_decompose(
    system: RidgeSystem, alphas: Array, tol: float, report: Report | None = None
) -> Solution | PrimalSystem:
    """Solve the dual form, or return the decomposition if the dual form loses its digits.

    If there are more alphas than targets, they cycle through the targets.
    """
    if primal := PrimalSystem.if_needed(system, alphas):
        return primal
    rhs = np.resize(system.rhs, (len(alphas), system.matrix.size))
    solution = solve_shifted(system.matrix, alphas, rhs, tol, report)
    if solution.singular:  # With alpha = 0, the least-squares solution is the right one.
        is_lost = bool(alphas.any())
    else:
        is_lost = solution.residual > max(tol, _MAX_RESIDUAL)
    return (PrimalSystem.if_needed(system, alphas, 0.0) if is_lost else None) or solution


def eigenpairs_or_decompose(system: RidgeSystem, alphas: Array) -> Eigenpairs | PrimalSystem:
    """Return all eigenpairs of the matrix, or the decomposition if they lose their digits."""
    if primal := PrimalSystem.if_needed(system, alphas):
        return primal
    matrix = system.matrix
    pairs, rank = matrix.eigenpairs(matrix.size), matrix.size - (matrix.u is not None)
    least = pairs.values[rank - 1] if len(pairs.values) >= rank else 0.0
    return PrimalSystem.if_needed(system, alphas, least) or pairs
