"""The leading eigenpairs of a Gram matrix, by the method that is expected to cost least."""

import math

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas_if_brief
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._lanczos import expected_steps, lanczos, lanczos_cost
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._mixed_lanczos import (
    block_width,
    mixed_lanczos,
    mixed_lanczos_cost,
    mixed_pass_cost,
)
from kernelcore.linalg._pivoted import pivoted_cholesky


def leading_eigenpairs(
    matrix: GramMatrix,
    count: int,
    *,
    tol: float,
    max_passes: int,
    prefer_direct: bool,
    definite: bool,
    report: Report | None = None,
) -> tuple[Eigenpairs, bool]:
    """Return the `count` leading eigenpairs, and whether a direct method found them.

    Eigenpairs whose eigenvalue is zero may be left out. `definite` says that the kernel is known to
    be positive semidefinite, which pivoted Cholesky needs.
    """
    direct_cost = matrix.eigenpairs_cost(count)
    may_iterate = 5 * count < matrix.size and not (prefer_direct and direct_cost < math.inf)
    if may_iterate and (pairs := _by_lanczos(matrix, count, tol, max_passes, direct_cost, report)):
        return pairs, False
    if definite and (pairs := _by_low_rank_factor(matrix, count, direct_cost)):
        return pairs, True
    if direct_cost == math.inf:
        raise ValueError(
            f"All components of {matrix.size} samples would need their whole matrix; the limit "
            f"for that is {costs.MAX_FOR_EIGENVECTORS} samples. Set n_components below "
            f"{matrix.size // 5}."
        )
    return matrix.eigenpairs(count), True


def _by_lanczos(
    matrix: GramMatrix,
    count: int,
    tol: float,
    max_passes: int,
    direct_cost: float,
    report: Report | None,
) -> Eigenpairs | None:
    """Run the cheaper of the two Lanczos methods.

    Return None if the direct method is expected to be cheaper, or once its cost has been spent.
    """
    (float64_cost, width), mixed_cost = (
        lanczos_cost(matrix, count),
        mixed_lanczos_cost(matrix, count),
    )
    if direct_cost <= min(float64_cost, mixed_cost):
        return None
    if mixed_cost < float64_cost:
        passes = math.ceil(min(max_passes, direct_cost / mixed_pass_cost(matrix, count)))
        pairs = mixed_lanczos(matrix, count, tol=tol, max_passes=passes, report=report)
        return pairs if pairs.converged or passes == max_passes else None
    matrix.prepare_products(expected_steps(count, width), width)
    max_vectors = max_passes * max(width, block_width(count))
    return lanczos(
        matrix, count, width, tol=tol, max_vectors=max_vectors, budget=direct_cost, report=report
    )


def _by_low_rank_factor(matrix: GramMatrix, count: int, direct_cost: float) -> Eigenpairs | None:
    """Return the eigenpairs if a cheap pivoted Cholesky factor reproduces the matrix, else None."""
    rank = matrix.affordable_rank(
        costs.LOW_RANK_FRACTION * direct_cost, min(matrix.size // 8, 2048)
    )
    if rank == 0 or (direct_cost == math.inf and _has_part_above_rank(matrix, rank)):
        return None
    with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
        low_rank = pivoted_cholesky(matrix, rank, np.random.default_rng(0))
    return low_rank.eigenpairs(count)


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
