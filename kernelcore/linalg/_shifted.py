"""(A + alpha I) x = b for a Gram matrix, by whichever method suits its size and its cost."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from kernelcore._progress import Report
from kernelcore._types import Array
from kernelcore.linalg._cholesky import Cholesky
from kernelcore.linalg._conjugate import Preconditioner, conjugate_gradients
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._pivoted import eigenpairs_of, pivoted_cholesky

# Cholesky is the faster up to the first size. Up to the second, where its triangle takes 580 MB, it
# is also used if about 30 products would cost more.
_ALWAYS_DIRECT, _EVER_DIRECT = 4000, 12_000
# Up to this size, where its triangle takes 2.3 GB, it takes over from conjugate gradients that are
# too slow or have stalled, unless their residual is as small as its own would be.
_MOST_FOR_HANDOVER, _DIRECT_RESIDUAL = 24_000, 1e-12
# All eigenvectors of a matrix this large take 900 MB and half a minute.
MOST_FOR_EIGENVECTORS = 6000
# The preconditioner's factor has at most this many entries: 800 MB.
_MOST_FACTOR_ENTRIES = 10**8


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
        if _prefers_direct(matrix, alphas):
            solved = _checked(matrix, alphas, unit, _by_cholesky(matrix, alphas, unit), "cholesky")
        else:
            solved = _on_the_operator(matrix, alphas, unit, tol, report)
    except np.linalg.LinAlgError:
        if matrix.size > MOST_FOR_EIGENVECTORS:
            raise ValueError(
                "K + alpha I is not positive definite: the kernel is indefinite, or alpha is too "
                f"small. That is solved for at most {MOST_FOR_EIGENVECTORS} samples. Raise alpha, "
                "or use a positive definite kernel."
            ) from None
        x, singular = by_eigenpairs(matrix, *matrix.eigenpairs(), alphas, unit)
        solved = replace(_checked(matrix, alphas, unit, x, "eigen"), singular=singular)
    return replace(solved, x=solved.x * lengths)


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
    """One factorisation, in products with a vector for each of `alphas`."""
    # Cycles for each entry: a factorisation takes 2 n / 3 operations, at about 12 a cycle.
    return (matrix.size / 18 + matrix.operator.cost) / (matrix.operator.cost + len(alphas) / 4)


def _prefers_direct(matrix: GramMatrix, alphas: Array) -> bool:
    cheaper = len(np.unique(alphas)) * _direct_cost(matrix, alphas) < 30
    return matrix.size <= _ALWAYS_DIRECT or (matrix.size <= _EVER_DIRECT and cheaper)


def _by_cholesky(matrix: GramMatrix, alphas: Array, right: Array) -> Array:
    x = np.empty_like(right)
    for alpha in np.unique(alphas):

        def columns(first: int, last: int, alpha: float = alpha) -> Array:
            panel = matrix.block(slice(first, None), slice(first, last))
            panel[np.diag_indices(last - first)] += alpha
            if matrix.u is not None:  # u has the eigenvalue 0 and no part in x, so lift it
                panel += np.outer(matrix.diagonal().mean() * matrix.u[first:], matrix.u[first:last])
            return panel

        floor = matrix.noise / math.sqrt(matrix.size)
        x[alphas == alpha] = Cholesky(columns, matrix.size, floor).solve(right[alphas == alpha].T).T
    return x


def _on_the_operator(
    matrix: GramMatrix, alphas: Array, right: Array, tol: float, report: Report | None
) -> Solved:
    # At this rank, making the factor takes as long as about 25 products. It stops sooner if the
    # trace that is left bounds the condition number by a few hundred.
    rank = min(
        int(8 * math.sqrt(matrix.size * matrix.operator.cost)),
        matrix.size // 3,
        _MOST_FACTOR_ENTRIES // matrix.size,
    )
    low_rank = pivoted_cholesky(matrix, rank, np.random.default_rng(0), enough=200 * alphas.min())
    if low_rank.exhausted and alphas.min() <= matrix.noise:
        x, singular = by_eigenpairs(matrix, *eigenpairs_of(low_rank), alphas, right)
        return replace(_checked(matrix, alphas, right, x, "eigen"), singular=singular)
    if alphas.min() <= matrix.noise and matrix.size <= MOST_FOR_EIGENVECTORS:
        return _checked(matrix, alphas, right, _by_cholesky(matrix, alphas, right), "cholesky")
    explained = np.einsum("ij,ij", low_rank.factor, low_rank.factor)
    left = (matrix.diagonal().sum() - explained) / matrix.size
    precondition = Preconditioner(low_rank.factor, alphas, max(left, 100 * matrix.noise, 1e-300))

    def iterate(direct_cost: float) -> Solved:
        found = conjugate_gradients(matrix, alphas, right, precondition, tol, report, direct_cost)
        return Solved(found.x, "cg", found.residuals, found.iterations)

    if matrix.size > _MOST_FOR_HANDOVER:
        return iterate(math.inf)
    # A few iterations say little of the rate, however cheap the direct solve.
    iterated = iterate(max(_direct_cost(matrix, alphas), 10))
    try:
        return _finished_directly(matrix, alphas, right, tol, iterated)
    except (MemoryError, np.linalg.LinAlgError) as error:
        if isinstance(error, np.linalg.LinAlgError) and matrix.size <= MOST_FOR_EIGENVECTORS:
            raise
    return min(iterate(math.inf), iterated, key=lambda solved: solved.residual)


def _finished_directly(
    matrix: GramMatrix, alphas: Array, right: Array, tol: float, iterated: Solved
) -> Solved:
    """Cholesky solves the rows that conjugate gradients left above `tol`, where it does better."""
    rows = np.flatnonzero(iterated.residuals > max(tol, _DIRECT_RESIDUAL))
    if len(rows) == 0:
        return iterated
    x = _by_cholesky(matrix, alphas[rows], right[rows])
    direct = _checked(matrix, alphas[rows], right[rows], x, "cholesky")
    better = direct.residuals < iterated.residuals[rows]
    x, residuals = iterated.x.copy(), iterated.residuals.copy()
    x[rows[better]], residuals[rows[better]] = direct.x[better], direct.residuals[better]
    return Solved(x, "cholesky" if better.any() else "cg", residuals, iterated.iterations)
