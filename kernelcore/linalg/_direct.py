"""The direct methods for (A + alpha I) x = b: Cholesky, and an eigendecomposition."""

import math

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg._cholesky import Cholesky, entries_for_cholesky
from kernelcore.linalg._matrix import GramMatrix


def pivot_floor(matrix: GramMatrix) -> float:
    """Return the size up to which a Cholesky pivot may consist entirely of rounding errors."""
    return matrix.noise_floor / math.sqrt(matrix.size)


def solve_by_cholesky(matrix: GramMatrix, alphas: Array, rhs: Array) -> Array:
    """Solve the systems with one Cholesky factorisation for each distinct alpha."""
    x, distinct = np.empty_like(rhs), np.unique(alphas)
    matrix.prepare_entries(len(distinct) * entries_for_cholesky(matrix.size))
    for alpha in distinct:

        def columns(first: int, last: int, alpha: float = alpha) -> Array:
            panel = matrix.block(slice(first, None), slice(first, last))
            panel[np.diag_indices(last - first)] += alpha
            if matrix.u is not None:
                # A u = 0, and x is orthogonal to u. Adding a multiple of u u' therefore removes
                # that zero eigenvalue without changing x.
                panel += np.outer(matrix.diagonal().mean() * matrix.u[first:], matrix.u[first:last])
            return panel

        floor = pivot_floor(matrix)
        x[alphas == alpha] = Cholesky(columns, matrix.size, floor).solve(rhs[alphas == alpha].T).T
    return x


def solve_by_eigenpairs(
    matrix: GramMatrix, values: Array, vectors: Array, alphas: Array, rhs: Array
) -> tuple[Array, bool]:
    """Return x = sum_j v_j (v_j' b) / (value_j + alpha), and whether a system is singular.

    Eigenvalues that are not given are zero. A term whose denominator is at the level of the
    rounding errors is left out, as in a pseudo-inverse.
    """
    noise_floor = max(matrix.noise_floor, 1e-15 * np.abs(values).max(initial=0))
    shifted = np.where(np.abs(values) > noise_floor, values, 0) + alphas[:, None]
    kept, coordinates = np.abs(shifted) > noise_floor, rhs @ vectors.T
    x = (coordinates / np.where(kept, shifted, np.inf)) @ vectors
    if len(values) < matrix.size:
        # The rounding error of the first pass lies partly along the vectors, where 1 / alpha and
        # then A would magnify it.
        rest = rhs - coordinates @ vectors
        rest -= (rest @ vectors.T) @ vectors
        x += rest / np.where(alphas > noise_floor, alphas, np.inf)[:, None]
    ranks = kept.sum(axis=1) + (alphas > noise_floor) * (matrix.size - len(values))
    return x, bool((ranks < matrix.size - (matrix.u is not None)).any())
