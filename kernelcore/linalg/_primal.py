"""The direct methods for (F F' + alpha I) x = b, where F holds the linear kernel's samples."""

import math

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._cholesky import Cholesky, NotPositiveDefinite, factorise
from kernelcore.linalg._factored import FactoredMatrix
from kernelcore.linalg._system import ShiftedSystem, Solution

# Iterative refinement takes at most this many steps, and stops at this relative residual.
_MAX_REFINEMENTS, _REFINEMENT_TOL = 4, 1e-12


class PrimalCholesky:
    """By the Woodbury identity, x = (b - F w) / alpha, where (F' F + alpha I) w = F' b.

    The difference suffers cancellation if alpha is small, so iterative refinement follows for as
    long as it reduces the residual. If that stays too great, the method gives no solution.
    """

    def cost(self, system: ShiftedSystem) -> float:
        matrix, alphas = system.matrix, system.alphas
        if not (isinstance(matrix, FactoredMatrix) and matrix.has_small_primal):
            return math.inf
        per_alpha = costs.cholesky(matrix.n_features) + costs.WRITE * matrix.n_features**2
        products = 4 * matrix.product_cost(len(alphas))
        return matrix.primal_matrix_cost() + len(np.unique(alphas)) * per_alpha + products

    def solve(self, system: ShiftedSystem) -> Solution | None:
        matrix, x, residuals = system.matrix, np.empty_like(system.rhs), np.empty(len(system.rhs))
        assert isinstance(matrix, FactoredMatrix)
        if system.alphas.min() <= matrix.pivot_floor:
            raise NotPositiveDefinite("The matrix is singular.")
        primal = matrix.primal_matrix()
        for alpha in np.unique(system.alphas):
            rows = system.alphas == alpha
            factor = factorise(lambda *block: primal[block].copy(), np.full(len(primal), alpha))
            x[rows], residuals[rows] = _refine(matrix, factor, system.part(rows))
        is_accurate = (residuals <= system.attainable_residuals(x)).all()
        return Solution(x, "cholesky", residuals) if is_accurate else None


@serial_blas()
def _refine(matrix: FactoredMatrix, factor: Cholesky, system: ShiftedSystem) -> tuple[Array, Array]:
    """Return the solutions for one alpha, and the norms of their residuals."""
    x, residuals = np.zeros_like(system.rhs), system.rhs
    best_norms = np.full(len(x), np.inf)
    for _ in range(1 + _MAX_REFINEMENTS):
        w = factor.solve(matrix.to_features(matrix.project(residuals)).T).T
        new_x = matrix.project(x + (residuals - matrix.to_samples(w)) / system.alphas[0])
        new_residuals = system.residuals(new_x)
        norms = np.linalg.norm(new_residuals, axis=1)
        better, halved = (norms < best_norms)[:, None], norms < best_norms / 2
        x, residuals = np.where(better, new_x, x), np.where(better, new_residuals, residuals)
        best_norms = np.fmin(norms, best_norms)
        if not (halved & (best_norms > _REFINEMENT_TOL)).any():
            break
    return x, best_norms


class PrimalSVD:
    """With F = U S V', the primal weights are w = F' x = V S (S^2 + alpha)^-1 U' b.

    They are accurate even if alpha is so small beside F F' that no x in float64 would give them.
    The residuals are those of F w + alpha x = b. With alpha = 0, this is least squares.
    """

    def solve(self, system: ShiftedSystem) -> Solution:
        matrix, rhs, alphas = system.matrix, system.rhs, system.alphas[:, None]
        assert isinstance(matrix, FactoredMatrix)
        values, left, right = matrix.singular_triplets
        coordinates = rhs @ left.T
        scaled = coordinates / (values**2 + alphas)
        x, weights = scaled @ left, (scaled * values) @ right
        if has_null_space := len(values) < matrix.max_rank:
            x += (rhs - coordinates @ left) / np.where(alphas > 0, alphas, np.inf)
        residuals = rhs - matrix.project((matrix.rows @ weights.T).T) - alphas * x
        singular = has_null_space and not alphas.all()
        return Solution(x, "eigen", np.hypot.reduce(residuals, axis=1), 0, singular, weights)
