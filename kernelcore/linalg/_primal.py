"""Solves (F F' + alpha I) x = b through the smaller matrix F' F, for the linear kernel."""

import math

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._cholesky import Cholesky
from kernelcore.linalg._factored import FactoredMatrix

# Iterative refinement takes at most this many steps, and stops at this relative residual.
_MAX_REFINEMENTS, _REFINEMENT_TOL = 4, 1e-12


def primal_cost(matrix: FactoredMatrix, alphas: Array) -> float:
    if matrix.n_features >= matrix.size or matrix.n_features > costs.MAX_FOR_EIGENVECTORS:
        return math.inf
    per_alpha = costs.cholesky(matrix.n_features) + costs.WRITE * matrix.n_features**2
    products = 4 * matrix.product_cost(len(alphas))
    return matrix.primal_matrix_cost() + len(np.unique(alphas)) * per_alpha + products


def solve_primal(matrix: FactoredMatrix, alphas: Array, rhs: Array) -> tuple[Array, Array]:
    """Return the solutions x and the norms of their residuals.

    By the Woodbury identity, x = (b - F w) / alpha, where (F' F + alpha I) w = F' b. The difference
    suffers cancellation if alpha is small, so iterative refinement follows for as long as it
    reduces the residual.
    """
    primal, x, residuals = matrix.primal_matrix(), np.empty_like(rhs), np.empty(len(rhs))
    for alpha in np.unique(alphas):

        def columns(first: int, last: int, alpha: float = alpha) -> Array:
            panel = np.array(primal[first:, first:last], order="C")
            panel[np.diag_indices(last - first)] += alpha
            return panel

        rows = alphas == alpha
        factor = Cholesky(columns, matrix.n_features, 0)
        x[rows], residuals[rows] = _solve_and_refine(matrix, factor, alpha, rhs[rows])
    return x, residuals


@serial_blas()
def _solve_and_refine(
    matrix: FactoredMatrix, factor: Cholesky, alpha: float, rhs: Array
) -> tuple[Array, Array]:
    x, residuals, best_norms = np.zeros_like(rhs), rhs, np.full(len(rhs), np.inf)
    for _ in range(1 + _MAX_REFINEMENTS):
        w = factor.solve(matrix.to_features(matrix.project(residuals)).T).T
        new_x = matrix.project(x + (residuals - matrix.to_samples(w)) / alpha)
        new_residuals = rhs - matrix.multiply(new_x) - alpha * new_x
        norms = np.linalg.norm(new_residuals, axis=1)
        better, halved = (norms < best_norms)[:, None], norms < best_norms / 2
        x, residuals = np.where(better, new_x, x), np.where(better, new_residuals, residuals)
        best_norms = np.fmin(norms, best_norms)
        if not (halved & (best_norms > _REFINEMENT_TOL)).any():
            break
    return x, best_norms
