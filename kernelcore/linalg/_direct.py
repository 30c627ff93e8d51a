"""The direct methods for (A + alpha I) x = b: Cholesky, and an eigendecomposition."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._cholesky import Cholesky, entries_for_cholesky, factorise
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._stored import store_if_cheaper
from kernelcore.linalg._system import ShiftedSystem, Solution


class DirectCholesky:
    """One Cholesky factorisation of the whole matrix for each distinct alpha."""

    def cost(self, system: ShiftedSystem) -> float:
        """Estimate the factorisations, and the product for the residuals."""
        matrix, alphas = system.matrix, system.alphas
        if matrix.size > costs.MAX_FOR_CHOLESKY:
            return math.inf
        return len(np.unique(alphas)) * _factor_cost(matrix) + matrix.product_cost(len(alphas))

    def solve(self, system: ShiftedSystem) -> Solution:
        matrix, x, distinct = system.matrix, np.empty_like(system.rhs), np.unique(system.alphas)
        passes = len(distinct) * entries_for_cholesky(matrix.size) / matrix.operator.rows**2
        matrix.operator = store_if_cheaper(matrix.operator, passes)
        for alpha in distinct:
            rows = system.alphas == alpha
            x[rows] = _shifted_factor(matrix, alpha).solve(system.rhs[rows].T).T
        return system.solution(x, "cholesky")


def _shifted_factor(matrix: GramMatrix, alpha: float) -> Cholesky:
    """Factorise A + alpha I + c u u', where c is the mean of the diagonal of A.

    A u = 0, and x is orthogonal to u. The last term removes that zero eigenvalue, and keeps x.
    """

    def block(rows: slice, columns: slice) -> Array:
        values = matrix.block(rows, columns)
        if matrix.u is not None:
            values += np.outer(matrix.diagonal().mean() * matrix.u[rows], matrix.u[columns])
        return values

    return factorise(block, np.full(matrix.size, alpha), matrix.pivot_floor)


def solve_with_inverse_diagonal(
    matrix: GramMatrix, alpha: float, rhs: Array
) -> tuple[Array, Array]:
    """Return G b for each row b of `rhs`, and the diagonal of G = P (A + alpha I)^-1 P."""
    factor = _shifted_factor(matrix, alpha)
    diagonal = factor.inverse_diagonal()
    if matrix.u is not None:
        diagonal -= matrix.u**2 / (matrix.diagonal().mean() + alpha)
        # That difference cancels for a sample which holds most of the weight. One at most can.
        heaviest = matrix.project(np.eye(1, matrix.size, i := int(matrix.u.argmax())))
        diagonal[i] = (factor.whiten(heaviest) ** 2).sum()
    return matrix.project(factor.solve(rhs.T).T), diagonal


def inverse_diagonal_cost(matrix: GramMatrix) -> float:
    """Estimate `solve_with_inverse_diagonal`, whose inversion costs as much as its factor."""
    return _factor_cost(matrix) + costs.cholesky(matrix.size) + costs.STEP_OVERHEAD


def _factor_cost(matrix: GramMatrix) -> float:
    return costs.cholesky(matrix.size) + matrix.size**2 * (matrix.operator.cost + costs.WRITE) / 2


@dataclass(frozen=True)
class Eigendecomposition:
    """x = sum_j v_j (v_j' b) / (value_j + alpha), even if the system is singular or indefinite.

    `eigenpairs` gives all pairs whose eigenvalue is not zero, or None if it cannot. A term whose
    denominator is at the level of the rounding errors is left out, as in a pseudo-inverse.
    Without `verifies`, the residuals are NaN unless a system is singular, which saves their pass.
    """

    eigenpairs: Callable[[ShiftedSystem], Eigenpairs | None]
    verifies: bool = True

    def solve(self, system: ShiftedSystem) -> Solution | None:
        if (pairs := self.eigenpairs(system)) is None:
            return None
        matrix, alphas, values, vectors = system.matrix, system.alphas, pairs.values, pairs.vectors
        noise_floor = max(matrix.noise_floor, 1e-15 * np.abs(values).max(initial=0))
        shifted = np.where(np.abs(values) > noise_floor, values, 0) + alphas[:, None]
        kept, coordinates = np.abs(shifted) > noise_floor, system.rhs @ vectors.T
        x = (coordinates / np.where(kept, shifted, np.inf)) @ vectors
        if len(values) < matrix.size:
            # The rounding error of the first pass lies partly along the vectors, where 1 / alpha
            # and then A would magnify it.
            rest = system.rhs - coordinates @ vectors
            rest -= (rest @ vectors.T) @ vectors
            x += rest / np.where(alphas > noise_floor, alphas, np.inf)[:, None]
        ranks = kept.sum(axis=1) + (alphas > noise_floor) * (matrix.size - len(values))
        singular = bool((ranks < matrix.max_rank).any())
        if singular or self.verifies:
            return system.solution(x, "eigen", singular=singular)
        return Solution(matrix.project(x), "eigen", np.full(len(x), np.nan))
