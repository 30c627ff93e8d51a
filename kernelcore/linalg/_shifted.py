"""Solves (A + alpha I) x = b for a Gram matrix A, by the method that is expected to cost least.

The candidates are a Cholesky factorisation, preconditioned conjugate gradients and, for the linear
kernel, the primal system. Conjugate gradients fall back to Cholesky if they converge slowly. If the
system proves singular or indefinite, an eigendecomposition solves it.
"""

import math
from dataclasses import replace

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas_if_brief
from kernelcore.linalg._conjugate import Preconditioner, conjugate_gradients
from kernelcore.linalg._direct import pivot_floor, solve_by_cholesky, solve_by_eigenpairs
from kernelcore.linalg._factored import FactoredMatrix
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._pivoted import (
    FLOAT32_EPS,
    LowRankFactor,
    low_rank_eigenpairs,
    pivoted_cholesky,
)
from kernelcore.linalg._primal import primal_cost, solve_primal
from kernelcore.linalg._solution import Solution, with_residuals

# Cholesky is used up to this size, at which its triangle takes 2.3 GB. It takes over when conjugate
# gradients are too slow or stagnate, unless they have already reached the residual it would give.
_MAX_FOR_CHOLESKY, _CHOLESKY_RESIDUAL = 24_000, 1e-12
# A preconditioner may cost as much as this many products.
_PRECONDITIONER_PASSES = 30
# But it may cost at most this fraction of the direct solve, since a fallback to that wastes it.
_PRECONDITIONER_FRACTION = 0.15
# Its factor F is accurate enough once trace(A - F' F) is this many times alpha, which bounds the
# preconditioned condition number. Conjugate gradients then take about this many iterations.
_RESIDUAL_TRACE_RATIO, _FEW_ITERATIONS = 200, 8
# At these values of log10(trace(A) / alpha), conjugate gradients took about these numbers of
# iterations, and fell back to Cholesky with these probabilities. The figures were measured on
# random problems with RBF and polynomial kernels.
_LOG_CONDITIONS, _ITERATIONS, _FALLBACK_PROBABILITIES = (3, 6, 7), (12, 30, 30), (0, 0.15, 0.45)
# A small problem is solved as accurately as a direct solve would, whichever method is used. Between
# these sizes the tolerance relaxes to `tol`, slowly enough that a larger problem is never quicker.
_SMALL_PROBLEM_TOL, _SMALL_PROBLEM_SIZES = 1e-10, (4000, 6000)


def solve_shifted(
    matrix: GramMatrix, alphas: Array, rhs: Array, tol: float, report: Report | None = None
) -> Solution:
    """Solve (A + alphas[i] I) x = rhs[i] for each i. Each row b of `rhs` must satisfy P b = b."""
    rhs_norms = np.hypot.reduce(rhs, axis=1, keepdims=True, initial=0)
    unit_rhs = rhs / np.where(rhs_norms > 0, rhs_norms, 1)
    try:
        solution = _solve_by_cheapest_method(matrix, alphas, unit_rhs, tol, report)
    except np.linalg.LinAlgError:
        if matrix.eigenpairs_cost(matrix.size) == math.inf:
            raise ValueError(
                "K + alpha I is not positive definite: the kernel is indefinite, or alpha is too "
                f"small. That is solved for at most {costs.MAX_FOR_EIGENVECTORS} samples. Raise "
                "alpha, or use a positive definite kernel."
            ) from None
        pairs = matrix.eigenpairs(matrix.size)
        x, singular = solve_by_eigenpairs(matrix, pairs.values, pairs.vectors, alphas, unit_rhs)
        solution = replace(with_residuals(matrix, alphas, unit_rhs, x, "eigen"), singular=singular)
    return replace(solution, x=solution.x * rhs_norms)


def _solve_by_cheapest_method(
    matrix: GramMatrix, alphas: Array, rhs: Array, tol: float, report: Report | None
) -> Solution:
    direct_cost, iterative_cost = _direct_cost(matrix, alphas), _iterative_cost(matrix, alphas)
    # Conjugate gradients often exceed their estimate on a low-rank matrix with a small alpha.
    other_cost = min(direct_cost, 3 * iterative_cost)
    if isinstance(matrix, FactoredMatrix) and primal_cost(matrix, alphas) < other_cost:
        if alphas.min() <= pivot_floor(matrix):
            raise np.linalg.LinAlgError("The matrix is singular.")
        x, residuals = solve_primal(matrix, alphas, rhs)
        solution = Solution(x, "cholesky", residuals)
        acceptable = _attainable_residuals(matrix, x).clip(min=_effective_tol(matrix.size, tol))
        if (residuals <= acceptable).all():
            return solution
    if iterative_cost < direct_cost:
        matrix.prepare_products(_predict_convergence(matrix, alphas)[0], len(alphas), float32=True)
        low_rank = _preconditioner_factor(matrix, alphas, _preconditioner_rank(matrix, alphas))
        return _solve_iteratively(matrix, alphas, rhs, low_rank, tol, report)
    # A low-rank matrix needs only a few iterations. A small factor shows whether this is one.
    few_iterations_cost = _FEW_ITERATIONS * (matrix.product_cost(len(alphas)) + costs.STEP_OVERHEAD)
    rank = matrix.affordable_rank(costs.LOW_RANK_FRACTION * direct_cost, matrix.size // 8)
    if rank and few_iterations_cost < direct_cost / 2:
        low_rank = _preconditioner_factor(matrix, alphas, rank)
        if low_rank.exhausted or low_rank.residual_trace <= _RESIDUAL_TRACE_RATIO * alphas.min():
            return _solve_iteratively(matrix, alphas, rhs, low_rank, tol, report)
    return with_residuals(matrix, alphas, rhs, solve_by_cholesky(matrix, alphas, rhs), "cholesky")


def _attainable_residuals(matrix: GramMatrix, x: Array) -> Array:
    """Return eps trace(A) |x|, the residual that rounding in the product A x alone can cause."""
    return matrix.noise_floor / 8 * np.hypot.reduce(x, axis=1)


def _direct_cost(matrix: GramMatrix, alphas: Array) -> float:
    """Estimate a factorisation for each distinct alpha, and the product for the residuals."""
    if matrix.size > _MAX_FOR_CHOLESKY:
        return math.inf
    per_alpha = (
        costs.cholesky(matrix.size) + matrix.size**2 * (matrix.operator.cost + costs.WRITE) / 2
    )
    return len(np.unique(alphas)) * per_alpha + matrix.product_cost(len(alphas))


def _preconditioner_rank(matrix: GramMatrix, alphas: Array) -> int:
    """Return the largest rank of the preconditioner that its two cost limits allow."""
    iterations = _PRECONDITIONER_PASSES * matrix.product_cost(len(alphas))
    budget = min(iterations, _PRECONDITIONER_FRACTION * _direct_cost(matrix, alphas))
    return max(1, matrix.affordable_rank(budget, matrix.size // 3))


def _step_cost(matrix: GramMatrix, alphas: Array, rank: int) -> float:
    """Estimate one iteration of conjugate gradients, without its product with A."""
    with_factor = matrix.size * rank * costs.READ + costs.matmul(matrix.size, rank, len(alphas))
    return costs.STEP_OVERHEAD + 2 * costs.SERIAL_SLOWDOWN * with_factor


def _effective_tol(size: int, tol: float) -> float:
    """Return the relative residual at which conjugate gradients stop."""
    if size >= _SMALL_PROBLEM_SIZES[1] or tol <= _SMALL_PROBLEM_TOL:
        return tol
    return math.exp(np.interp(size, _SMALL_PROBLEM_SIZES, np.log([_SMALL_PROBLEM_TOL, tol])))


def _predict_convergence(matrix: GramMatrix, alphas: Array) -> tuple[float, float]:
    """Return the expected number of iterations, and the probability of a fallback to Cholesky."""
    log_condition = math.log10(max(matrix.trace, 1e-300)) - math.log10(max(alphas.min(), 1e-300))
    iterations, fallback_probability = (
        np.interp(log_condition, _LOG_CONDITIONS, y) for y in (_ITERATIONS, _FALLBACK_PROBABILITIES)
    )
    return float(iterations), float(fallback_probability)


def _iterative_cost(matrix: GramMatrix, alphas: Array) -> float:
    direct_cost = _direct_cost(matrix, alphas)
    rank, (iterations, fallback_probability) = (
        _preconditioner_rank(matrix, alphas),
        _predict_convergence(matrix, alphas),
    )
    return (
        costs.pivoted_cholesky(matrix.size, rank, matrix.operator.cost)
        + matrix.cost_of_products(iterations + 2, len(alphas), float32=True)
        + iterations * _step_cost(matrix, alphas, rank)
        + (fallback_probability * direct_cost if direct_cost < math.inf else 0)
    )


def _preconditioner_factor(matrix: GramMatrix, alphas: Array, rank: int) -> LowRankFactor:
    """Compute the low-rank factor for the preconditioner, in float32 if that is accurate enough."""
    min_alpha = alphas.min()
    # In the Woodbury identity, a vector cancels to alpha / |A| of its size, which float32 must
    # still resolve.
    float32 = 1e-12 < 4 * max(FLOAT32_EPS * matrix.trace, matrix.noise_floor) < min_alpha < 1e12
    rng = np.random.default_rng(0)
    with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
        return pivoted_cholesky(
            matrix, rank, rng, trace_tolerance=_RESIDUAL_TRACE_RATIO * min_alpha, float32=float32
        )


def _solve_iteratively(
    matrix: GramMatrix,
    alphas: Array,
    rhs: Array,
    low_rank: LowRankFactor,
    tol: float,
    report: Report | None,
) -> Solution:
    """Solve by conjugate gradients, unless alpha is too small or they converge too slowly."""
    if low_rank.exhausted and alphas.min() <= matrix.noise_floor:
        x, singular = solve_by_eigenpairs(matrix, *low_rank_eigenpairs(low_rank), alphas, rhs)
        return replace(with_residuals(matrix, alphas, rhs, x, "eigen"), singular=singular)
    if alphas.min() <= matrix.noise_floor and matrix.size <= costs.MAX_FOR_EIGENVECTORS:
        return with_residuals(
            matrix, alphas, rhs, solve_by_cholesky(matrix, alphas, rhs), "cholesky"
        )
    mean_residual_diagonal = low_rank.residual_trace / matrix.size
    min_shift, rank = (
        max(mean_residual_diagonal, 100 * matrix.noise_floor, 1e-300),
        len(low_rank.factor),
    )
    with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
        precondition = Preconditioner(low_rank.factor, alphas, min_shift)

    effective_tol = _effective_tol(matrix.size, tol)

    # With a nearly exact preconditioner, float32 would save less than its verifications cost.
    float32 = low_rank.residual_trace > alphas.min()

    def iterate(direct_cost: float) -> Solution:
        result = conjugate_gradients(
            matrix, alphas, rhs, precondition, effective_tol, report, direct_cost, float32=float32
        )
        return Solution(result.x, "cg", result.residuals, result.iterations)

    if matrix.size > _MAX_FOR_CHOLESKY:
        return iterate(math.inf)
    step_cost = _step_cost(matrix, alphas, rank)
    step_cost += matrix.product_cost(len(alphas), float32=float32)
    iterated = iterate(_direct_cost(matrix, alphas[:1]) / step_cost)
    try:
        return _fall_back_to_cholesky(matrix, alphas, rhs, tol, iterated)
    except (MemoryError, np.linalg.LinAlgError) as error:
        if isinstance(error, np.linalg.LinAlgError) and matrix.size <= costs.MAX_FOR_EIGENVECTORS:
            raise
    # Cholesky has failed and the eigendecomposition cannot replace it, so iterate without a budget.
    return min(iterate(math.inf), iterated, key=lambda solution: solution.residual)


def _fall_back_to_cholesky(
    matrix: GramMatrix, alphas: Array, rhs: Array, tol: float, iterated: Solution
) -> Solution:
    """Solve the unconverged systems by Cholesky, and keep the better solution of each."""
    acceptable = _attainable_residuals(matrix, iterated.x).clip(
        _effective_tol(matrix.size, tol), tol
    )
    rows = np.flatnonzero(iterated.residuals > acceptable.clip(min=_CHOLESKY_RESIDUAL))
    if len(rows) == 0:
        return iterated
    x = solve_by_cholesky(matrix, alphas[rows], rhs[rows])
    direct = with_residuals(matrix, alphas[rows], rhs[rows], x, "cholesky")
    better = direct.residuals < iterated.residuals[rows]
    x, residuals = iterated.x.copy(), iterated.residuals.copy()
    x[rows[better]], residuals[rows[better]] = direct.x[better], direct.residuals[better]
    return Solution(x, "cholesky" if better.any() else "cg", residuals, iterated.iterations)
