"""(F F' + alpha I) x = b through the smaller matrix F' F, for the linear kernel."""

import math

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._cholesky import Cholesky
from kernelcore.linalg._factored import FactoredMatrix

# Iterative refinement takes at most this many steps, and stops at this relative residual.
_MAX_REFINEMENTS, _EXACT = 4, 1e-12


def primal_cost(matrix: FactoredMatrix, alphas: Array) -> float:
    if matrix.features >= matrix.size or matrix.features > costs.MAX_FOR_EIGENVECTORS:
        return math.inf
    each = costs.cholesky(matrix.features) + costs.WRITE * matrix.features**2
    products = 4 * matrix.product_cost(len(alphas))
    return matrix.inner_cost() + len(np.unique(alphas)) * each + products


def solve_primal(matrix: FactoredMatrix, alphas: Array, right: Array) -> tuple[Array, Array]:
    """x = (b - F (F' F + alpha I)^-1 F' b) / alpha, and the norms of its residuals.

    The difference cancels where alpha is small, so x is refined while its residual falls.
    """
    inner, x, residuals = matrix.inner(), np.empty_like(right), np.empty(len(right))
    for alpha in np.unique(alphas):

        def columns(first: int, last: int, alpha: float = alpha) -> Array:
            panel = np.array(inner[first:, first:last], order="C")
            panel[np.diag_indices(last - first)] += alpha
            return panel

        rows = alphas == alpha
        factor = Cholesky(columns, matrix.features, 0)
        x[rows], residuals[rows] = _refined(matrix, factor, alpha, right[rows])
    return x, residuals


@serial_blas()
def _refined(
    matrix: FactoredMatrix, factor: Cholesky, alpha: float, right: Array
) -> tuple[Array, Array]:
    x, misses, least = np.zeros_like(right), right, np.full(len(right), np.inf)
    for _ in range(1 + _MAX_REFINEMENTS):
        weights = factor.solve(matrix.to_features(matrix.project(misses)).T).T
        fresh = matrix.project(x + (misses - matrix.to_samples(weights)) / alpha)
        fresh_misses = right - matrix.multiply(fresh) - alpha * fresh
        norms = np.linalg.norm(fresh_misses, axis=1)
        better, halved = (norms < least)[:, None], norms < least / 2
        x, misses = np.where(better, fresh, x), np.where(better, fresh_misses, misses)
        least = np.fmin(norms, least)
        if not (halved & (least > _EXACT)).any():
            break
    return x, least
