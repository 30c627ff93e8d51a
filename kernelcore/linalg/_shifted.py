"""(A + alpha I) x = b for a Gram matrix, by whichever method suits its size and its cost."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas, serial_blas_if_brief
from kernelcore.linalg._cholesky import Cholesky, entries_for_cholesky
from kernelcore.linalg._conjugate import Preconditioner, conjugate_gradients
from kernelcore.linalg._factored import FactoredMatrix
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._pivoted import FLOAT32_EPS, LowRank, eigenpairs_of, pivoted_cholesky
from kernelcore.linalg._primal import primal_cost, solve_primal

# Cholesky is used up to this size, where its triangle takes 2.3 GB. It takes over from conjugate
# gradients that are too slow or have stalled, unless their residual is as small as its own.
_MAX_FOR_CHOLESKY, _DIRECT_RESIDUAL = 24_000, 1e-12
# A preconditioner may cost as much as this many products.
_PRECONDITIONER_PASSES = 30
# But it may not cost more than this share of the direct solve, since a handover wastes it.
_PRECONDITIONER_SHARE = 0.15
# It is good enough once the trace that is left is this many times alpha, which bounds the condition
# number. Conjugate gradients then take about this many iterations.
_ENOUGH, _FEW_ITERATIONS = 200, 8
# Where the logarithm of trace(A) / alpha has these values, conjugate gradients took about so many
# iterations, and were too slow so often, on random problems with RBF and polynomial kernels.
_DIGITS, _ITERATIONS, _CHANCE_OF_HANDOVER = (3, 6, 7), (12, 30, 30), (0, 0.15, 0.45)
# A small problem gets an answer as exact as a direct solve's, whichever method is the faster. Its
# goal eases to `tol` between these sizes, slowly enough that a larger problem is never quicker.
_SMALL_GOAL, _SMALL_SIZES = 1e-10, (4000, 6000)


@dataclass(frozen=True)
class Solved:
    x: Array
    method: str  # "cholesky", "cg" or "eigen"
    residuals: Array  # |b - (A + alpha I) x| / |b| for each row, from a product in float64
    iterations: int = 0
    singular: bool = False  # then x is the least-squares solution of least norm

    @property
    def residual(self) -> float:
        return float(self.residuals.max())


def solve_shifted(
    matrix: GramMatrix, alphas: Array, right: Array, tol: float, report: Report | None = None
) -> Solved:
    """`right` has one row for each of `alphas`, in the range of the matrix's projection."""
    lengths = np.hypot.reduce(right, axis=1, keepdims=True, initial=0)
    unit = right / np.where(lengths > 0, lengths, 1)
    try:
        solved = _by_cheapest(matrix, alphas, unit, tol, report)
    except np.linalg.LinAlgError:
        if matrix.eigenpairs_cost(matrix.size) == math.inf:
            raise ValueError(
                "K + alpha I is not positive definite: the kernel is indefinite, or alpha is too "
                f"small. That is solved for at most {costs.MAX_FOR_EIGENVECTORS} samples. Raise "
                "alpha, or use a positive definite kernel."
            ) from None
        pairs = matrix.eigenpairs(matrix.size)
        x, singular = by_eigenpairs(matrix, pairs.values, pairs.vectors, alphas, unit)
        solved = replace(_checked(matrix, alphas, unit, x, "eigen"), singular=singular)
    return replace(solved, x=solved.x * lengths)


def _by_cheapest(
    matrix: GramMatrix, alphas: Array, right: Array, tol: float, report: Report | None
) -> Solved:
    direct_cost, iterative_cost = _direct_cost(matrix, alphas), _iterative_cost(matrix, alphas)
    # Iterations on a low rank with a small alpha often run over their estimate.
    others = min(direct_cost, 3 * iterative_cost)
    if isinstance(matrix, FactoredMatrix) and primal_cost(matrix, alphas) < others:
        if alphas.min() <= _least_pivot(matrix):
            raise np.linalg.LinAlgError("The matrix is singular.")
        x, residuals = solve_primal(matrix, alphas, right)
        solved = Solved(x, "cholesky", residuals)
        if (
            solved.residuals <= _rounding(matrix, solved.x).clip(min=_goal(matrix.size, tol))
        ).all():
            return solved
    if iterative_cost < direct_cost:
        matrix.prepare_products(_outlook(matrix, alphas)[0], len(alphas), float32=True)
        low_rank = _factor(matrix, alphas, _rank(matrix, alphas))
        return _on_the_operator(matrix, alphas, right, low_rank, tol, report)
    # A matrix of low rank is solved in a few iterations, and a small factor shows if this is one.
    few = _FEW_ITERATIONS * (matrix.product_cost(len(alphas)) + costs.STEP)
    rank = matrix.affordable_rank(costs.LOW_RANK_SHARE * direct_cost, matrix.size // 8)
    if rank and few < direct_cost / 2:
        low_rank = _factor(matrix, alphas, rank)
        if low_rank.exhausted or low_rank.trace_left <= _ENOUGH * alphas.min():
            return _on_the_operator(matrix, alphas, right, low_rank, tol, report)
    return _checked(matrix, alphas, right, _by_cholesky(matrix, alphas, right), "cholesky")


def _least_pivot(matrix: GramMatrix) -> float:
    """A pivot of Cholesky's that is no greater may be all rounding."""
    return matrix.noise / math.sqrt(matrix.size)


def _rounding(matrix: GramMatrix, x: Array) -> Array:
    """The residual that rounding in the product alone can leave: eps trace(A) |x|."""
    return matrix.noise / 8 * np.hypot.reduce(x, axis=1)


@serial_blas()
def _checked(matrix: GramMatrix, alphas: Array, right: Array, x: Array, method: str) -> Solved:
    x = matrix.project(x)
    misses = right - matrix.multiply(x) - alphas[:, None] * x
    return Solved(x, method, np.linalg.norm(misses, axis=1))


def warn_singular(stacklevel: int = 3) -> None:
    message = "K + alpha I is singular, so this is the least-squares solution. Raise alpha."
    warnings.warn(message, LinAlgWarning, stacklevel=stacklevel)


def warn_if_inexact(solved: Solved, tol: float) -> None:
    if solved.singular:
        warn_singular(stacklevel=4)
    elif solved.residual > (tol if solved.method == "cg" else max(tol, 1e-3)):
        warnings.warn(
            f"The solve ended at a relative residual of {solved.residual:.3g}, above tol={tol:g}. "
            "Raise alpha or tol, or scale the data.",
            ConvergenceWarning,
            stacklevel=3,
        )


def by_eigenpairs(
    matrix: GramMatrix, values: Array, vectors: Array, alphas: Array, right: Array
) -> tuple[Array, bool]:
    """x, and whether the system is singular. Eigenvalues that are not given are zero."""
    noise = max(matrix.noise, 1e-15 * np.abs(values).max(initial=0))
    shifted = np.where(np.abs(values) > noise, values, 0) + alphas[:, None]
    kept, parts = np.abs(shifted) > noise, right @ vectors.T
    x = (parts / np.where(kept, shifted, np.inf)) @ vectors
    if len(values) < matrix.size:
        x += (right - parts @ vectors) / np.where(alphas > noise, alphas, np.inf)[:, None]
    ranks = kept.sum(axis=1) + (alphas > noise) * (matrix.size - len(values))
    return x, bool((ranks < matrix.size - (matrix.u is not None)).any())


def _direct_cost(matrix: GramMatrix, alphas: Array) -> float:
    """A factorisation for each distinct alpha, and the product that checks the solution."""
    if matrix.size > _MAX_FOR_CHOLESKY:
        return math.inf
    each = costs.cholesky(matrix.size) + matrix.size**2 * (matrix.operator.cost + costs.WRITE) / 2
    return len(np.unique(alphas)) * each + matrix.product_cost(len(alphas))


def _rank(matrix: GramMatrix, alphas: Array) -> int:
    """That of the preconditioner."""
    iterations = _PRECONDITIONER_PASSES * matrix.product_cost(len(alphas))
    budget = min(iterations, _PRECONDITIONER_SHARE * _direct_cost(matrix, alphas))
    return max(1, matrix.affordable_rank(budget, matrix.size // 3))


def _step_cost(matrix: GramMatrix, alphas: Array, rank: int) -> float:
    """An iteration without its product."""
    with_factor = matrix.size * rank * costs.READ + costs.matmul(matrix.size, rank, len(alphas))
    return costs.STEP + 2 * costs.SERIAL * with_factor


def _goal(size: int, tol: float) -> float:
    """The residual at which conjugate gradients stop."""
    if size >= _SMALL_SIZES[1] or tol <= _SMALL_GOAL:
        return tol
    return math.exp(np.interp(size, _SMALL_SIZES, np.log([_SMALL_GOAL, tol])))


def _outlook(matrix: GramMatrix, alphas: Array) -> tuple[float, float]:
    """The expected number of iterations, and the chance that Cholesky must take over."""
    digits = math.log10(max(matrix.trace, 1e-300)) - math.log10(max(alphas.min(), 1e-300))
    iterations, chance = (np.interp(digits, _DIGITS, y) for y in (_ITERATIONS, _CHANCE_OF_HANDOVER))
    return float(iterations), float(chance)


def _iterative_cost(matrix: GramMatrix, alphas: Array) -> float:
    direct_cost = _direct_cost(matrix, alphas)
    rank, (iterations, chance) = _rank(matrix, alphas), _outlook(matrix, alphas)
    return (
        costs.pivoted_cholesky(matrix.size, rank, matrix.operator.cost)
        + matrix.cost_of_products(iterations + 2, len(alphas), float32=True)
        + iterations * _step_cost(matrix, alphas, rank)
        + (chance * direct_cost if direct_cost < math.inf else 0)
    )


def _by_cholesky(matrix: GramMatrix, alphas: Array, right: Array) -> Array:
    x, distinct = np.empty_like(right), np.unique(alphas)
    matrix.prepare_entries(len(distinct) * entries_for_cholesky(matrix.size))
    for alpha in distinct:

        def columns(first: int, last: int, alpha: float = alpha) -> Array:
            panel = matrix.block(slice(first, None), slice(first, last))
            panel[np.diag_indices(last - first)] += alpha
            if matrix.u is not None:  # u has the eigenvalue 0 and no part in x, so lift it
                panel += np.outer(matrix.diagonal().mean() * matrix.u[first:], matrix.u[first:last])
            return panel

        floor = _least_pivot(matrix)
        x[alphas == alpha] = Cholesky(columns, matrix.size, floor).solve(right[alphas == alpha].T).T
    return x


def _factor(matrix: GramMatrix, alphas: Array, rank: int) -> LowRank:
    """That of the preconditioner."""
    least = alphas.min()
    # The Woodbury identity cancels to alpha / |A| of a vector, which float32 must still resolve.
    float32 = 1e-12 < 4 * max(FLOAT32_EPS * matrix.trace, matrix.noise) < least < 1e12
    rng = np.random.default_rng(0)
    with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
        return pivoted_cholesky(matrix, rank, rng, enough=_ENOUGH * least, float32=float32)


def _on_the_operator(
    matrix: GramMatrix,
    alphas: Array,
    right: Array,
    low_rank: LowRank,
    tol: float,
    report: Report | None,
) -> Solved:
    if low_rank.exhausted and alphas.min() <= matrix.noise:
        x, singular = by_eigenpairs(matrix, *eigenpairs_of(low_rank), alphas, right)
        return replace(_checked(matrix, alphas, right, x, "eigen"), singular=singular)
    if alphas.min() <= matrix.noise and matrix.size <= costs.MAX_FOR_EIGENVECTORS:
        return _checked(matrix, alphas, right, _by_cholesky(matrix, alphas, right), "cholesky")
    left = low_rank.trace_left / matrix.size
    least, rank = max(left, 100 * matrix.noise, 1e-300), len(low_rank.factor)
    with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
        precondition = Preconditioner(low_rank.factor, alphas, least)

    goal = _goal(matrix.size, tol)

    # A nearly exact preconditioner leaves too few iterations for float32 to repay its checks.
    float32 = low_rank.trace_left > alphas.min()

    def iterate(direct_cost: float) -> Solved:
        found = conjugate_gradients(
            matrix, alphas, right, precondition, goal, report, direct_cost, float32=float32
        )
        return Solved(found.x, "cg", found.residuals, found.iterations)

    if matrix.size > _MAX_FOR_CHOLESKY:
        return iterate(math.inf)
    step_cost = _step_cost(matrix, alphas, rank)
    step_cost += matrix.product_cost(len(alphas), float32=float32)
    iterated = iterate(_direct_cost(matrix, alphas[:1]) / step_cost)
    try:
        return _finished_directly(matrix, alphas, right, tol, iterated)
    except (MemoryError, np.linalg.LinAlgError) as error:
        if isinstance(error, np.linalg.LinAlgError) and matrix.size <= costs.MAX_FOR_EIGENVECTORS:
            raise
    return min(iterate(math.inf), iterated, key=lambda solved: solved.residual)


def _finished_directly(
    matrix: GramMatrix, alphas: Array, right: Array, tol: float, iterated: Solved
) -> Solved:
    """Cholesky solves the rows that conjugate gradients left short, where it does better."""
    enough = _rounding(matrix, iterated.x).clip(_goal(matrix.size, tol), tol)
    rows = np.flatnonzero(iterated.residuals > enough.clip(min=_DIRECT_RESIDUAL))
    if len(rows) == 0:
        return iterated
    x = _by_cholesky(matrix, alphas[rows], right[rows])
    direct = _checked(matrix, alphas[rows], right[rows], x, "cholesky")
    better = direct.residuals < iterated.residuals[rows]
    x, residuals = iterated.x.copy(), iterated.residuals.copy()
    x[rows[better]], residuals[rows[better]] = direct.x[better], direct.residuals[better]
    return Solved(x, "cholesky" if better.any() else "cg", residuals, iterated.iterations)
