"""The leading eigenpairs of a Gram matrix, by the methods that `plan` chooses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas_if_brief
from kernelcore.linalg._corrected import CorrectedEigenpairs
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._lanczos import Lanczos, full_width
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._pivoted import pivoted_cholesky
from kernelcore.linalg._ritz import EigenProblem

_BLOCK_WIDTHS = (4, 8, 16, 32, 64)
# A factor that is to give the eigenpairs has at most this rank.
_MAX_RANK = 2048


class EigenMethod(Protocol):
    def solve(self, problem: EigenProblem) -> Eigenpairs | None:
        """Return the eigenpairs, or None if the problem turns out not to suit the method."""


def leading_eigenpairs(
    problem: EigenProblem, method: EigenMethod | Sequence[EigenMethod] | None = None
) -> Eigenpairs:
    """Return the leading eigenpairs. Those whose eigenvalue is zero may be left out.

    `method` replaces the plan by one method, or by several that are tried in turn.
    """
    method = method or plan(problem)
    for each in method if isinstance(method, Sequence) else [method]:
        if pairs := each.solve(problem):
            return pairs
    raise ValueError(f"None of these methods suits the matrix: {method}.")


def plan(problem: EigenProblem) -> list[EigenMethod]:
    """Return the methods to try in turn, from their expected costs. This makes no pass."""
    matrix, count = problem.matrix, problem.count
    direct_cost = matrix.eigenpairs_cost(count)
    methods: list[EigenMethod] = []
    if 5 * count < matrix.size and not (problem.prefer_direct and direct_cost < math.inf):
        candidates = [Lanczos(width, budget=direct_cost) for width in _BLOCK_WIDTHS]
        if matrix.has_faster_float32:
            candidates.append(Lanczos(full_width(count), float32=True, budget=direct_cost))
        cheapest = min(candidates, key=lambda each: each.cost(problem))
        if CorrectedEigenpairs().cost(problem) < min(cheapest.cost(problem), direct_cost):
            methods.append(CorrectedEigenpairs())
        if cheapest.cost(problem) < direct_cost:
            methods.append(cheapest)
    if problem.definite:
        methods.append(LowRankEigenpairs(costs.LOW_RANK_FRACTION * direct_cost))
    return [*methods, DenseEigenpairs()]


class DenseEigenpairs:
    """LAPACK's decomposition of the whole matrix, or of the linear kernel's primal matrix."""

    def solve(self, problem: EigenProblem) -> Eigenpairs:
        matrix = problem.matrix
        if matrix.eigenpairs_cost(problem.count) == math.inf:
            raise ValueError(
                f"All components of {matrix.size} samples would need their whole matrix; the limit "
                f"for that is {costs.MAX_FOR_EIGENVECTORS} samples. Set n_components below "
                f"{matrix.size // 5}."
            )
        return matrix.eigenpairs(problem.count)


@dataclass(frozen=True)
class LowRankEigenpairs:
    """Those of a pivoted Cholesky factor, if one within the budget reproduces the matrix.

    The matrix must be positive semidefinite.
    """

    budget: float = math.inf

    def solve(self, problem: EigenProblem) -> Eigenpairs | None:
        matrix = problem.matrix
        rank = matrix.affordable_rank(self.budget, min(matrix.size // 8, _MAX_RANK))
        if rank == 0 or (self.budget == math.inf and _has_part_above_rank(matrix, rank)):
            return None
        with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
            low_rank = pivoted_cholesky(matrix, rank, np.random.default_rng(0))
        return low_rank.eigenpairs(problem.count)


def _has_part_above_rank(matrix: GramMatrix, rank: int) -> bool:
    """Return whether a small submatrix already shows that the matrix's rank is too high."""
    rng, size = np.random.default_rng(0), 2 * rank
    while 3 * size < matrix.size:
        weights = np.zeros(matrix.operator.rows)
        weights[rng.choice(matrix.samples, size, replace=False)] = 1
        part = pivoted_cholesky(matrix.reweighted(weights), rank, rng)
        if not part.exhausted or len(part.factor) < rank / 2:
            return not part.exhausted
        size *= 4
    return False
