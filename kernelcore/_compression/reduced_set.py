"""Approximates a kernel expansion by one over a subset of its samples."""

import math

import numpy as np
from scipy.linalg import lapack, solve_triangular

from kernelcore._native import core
from kernelcore._runtime.slices import slices
from kernelcore._validation.types import Array
from kernelcore.linalg import GramMatrix, pivoted_cholesky

# Pivots are chosen among this many random candidates for each, but among no fewer than the
# minimum, and among no more than a factor of 400 MB can hold.
_CANDIDATES_PER_PIVOT, _MIN_CANDIDATES, _MAX_FACTOR_ENTRIES = 10, 5000, 5 * 10**7
# The least-squares problem is factorised in blocks of about this many operations, so that Ctrl-C
# need not wait long.
_OPERATIONS_PER_BLOCK, _MIN_BLOCK_ROWS, _MAX_BLOCK_ROWS = 2**32, 256, 8192
# Large coefficients of both signs cancel, so that float32 can decide few predictions. They are
# damped by the greatest of these fractions of a typical column's norm that keeps the residual
# within this factor of its least value.
_DAMPINGS, _MAX_RESIDUAL_RATIO = (1e-9, 1e-7, 1e-6, 1e-5, 3e-5, 1e-4, 1e-3), 1.1
# A feature on a scale 1e5 times the others' leaves them 1e-10 of a column's norm, which those
# dampings erase. So these replace them where they halve a residual that is not negligible beside
# the spread of the values.
_LIGHT_DAMPINGS, _NEGLIGIBLE_RESIDUAL = (1e-15, 1e-13, 1e-11), 1e-6


def choose_subset(
    operator: core.Operator,
    samples: Array,
    size: int,
    rng: np.random.Generator,
    *,
    is_pds: bool,
    zero_sum: bool,
) -> Array:
    """Choose at most `size` of the samples, by randomly pivoted Cholesky factorisation.

    A positive definite kernel needs no more of them than its matrix has rank, and one more if
    their coefficients are to add up to zero.
    """
    if size >= len(samples) or size == 0:
        return samples[:size]
    n_candidates = max(_CANDIDATES_PER_PIVOT * size, _MIN_CANDIDATES)
    candidates = rng.permutation(samples)[: min(n_candidates, _MAX_FACTOR_ENTRIES // size + size)]
    weights = np.bincount(candidates, minlength=operator.rows).astype(float)
    matrix = GramMatrix(operator, weights, centred=False)
    # Pivots that are drawn together can be redundant, so a small subset is drawn in small blocks.
    pivots = pivoted_cholesky(matrix, size, rng, block_size=min(128, -(-size // 16))).pivots
    chosen = np.unique(matrix.samples[pivots])
    if is_pds and len(chosen):
        size = min(size, len(chosen) + zero_sum)
    return np.union1d(chosen, candidates[~np.isin(candidates, chosen)][: size - len(chosen)])


def refit(
    operator: core.Operator, samples: Array, coef: Array, subset: Array, *, zero_sum: bool
) -> Array:
    """Return coefficients on `subset` whose sums at `samples` are nearest to those of `coef`.

    `coef` has a row for each function and a column for each of the samples. With `zero_sum`, each
    row of the result adds up to zero. The normal equations would lose half of the digits, so the
    matrix [K | targets] is reduced to a triangle by QR factorisation, one block of rows at a time.
    """
    if len(subset) == len(samples):
        return coef
    if (size := len(subset) - zero_sum) <= 0:
        return np.zeros((len(coef), len(subset)))
    targets = operator.apply(core.Coefficients(coef), samples, samples)
    width = size + len(coef)
    triangle = np.zeros((width, width), order="F")
    step = int(np.clip(_OPERATIONS_PER_BLOCK / width**2, _MIN_BLOCK_ROWS, _MAX_BLOCK_ROWS))
    for rows in slices(len(samples), step):
        K = operator.block(samples[rows], subset)
        K = K[:, :-1] - K[:, -1:] if zero_sum else K
        triangle = _with_rows(triangle, np.hstack([K, targets[rows]]))
    spreads = np.hypot.reduce(targets - targets.mean(axis=0), axis=0)
    solution = _damped_solution(triangle, size, _NEGLIGIBLE_RESIDUAL * spreads).T
    return np.c_[solution, -solution.sum(axis=1)] if zero_sum else solution


def _damped_solution(triangle: Array, size: int, negligible: Array) -> Array:
    """Minimise |A x - B|^2 + d^2 |x|^2, where A is the first `size` columns and B the others."""
    A, B = triangle[:, :size], triangle[:, size:]
    column_norm = np.hypot.reduce(A, axis=None) / math.sqrt(size) or 1.0

    def solve(damping: float) -> tuple[Array, Array]:
        R = _with_rows(triangle, damping * column_norm * np.eye(size, len(triangle)))
        x = solve_triangular(R[:size, :size], R[:size, size:])
        return x, np.hypot.reduce(A @ x - B, axis=0)

    best, least_residuals = solve(_DAMPINGS[0])
    others: tuple[float, ...] = _DAMPINGS[1:]
    if (least_residuals > negligible).any():
        x, residuals = solve(_LIGHT_DAMPINGS[0])
        if (least_residuals > np.maximum(2 * residuals, negligible)).any():
            best, least_residuals, others = x, residuals, _LIGHT_DAMPINGS[1:]
    for x, residuals in map(solve, others):
        if (residuals > _MAX_RESIDUAL_RATIO * least_residuals).any():
            break
        best = x
    return best


def _with_rows(triangle: Array, rows: Array) -> Array:
    """Return R of the QR factorisation of an upper triangle with these rows below it."""
    return lapack.dtpqrt(0, min(len(triangle), 64), triangle, rows)[0]
