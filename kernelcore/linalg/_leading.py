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
from kernelcore.linalg._pivoted import eigenpairs_of, pivoted_cholesky


def leading_eigenpairs(
    matrix: GramMatrix,
    count: int,
    *,
    tol: float,
    most_passes: int,
    prefer_direct: bool,
    definite: bool,
    report: Report | None = None,
) -> tuple[Eigenpairs, bool]:
    """The eigenpairs, less some that are zero, and whether a direct method found them.

    `definite` says that the kernel is known to be positive semidefinite.
    """
    direct_cost = matrix.eigenpairs_cost(count)
    may_iterate = 5 * count < matrix.size and not (prefer_direct and direct_cost < math.inf)
    if may_iterate and (found := _iterated(matrix, count, tol, most_passes, direct_cost, report)):
        return found, False
    if definite and (found := _of_low_rank(matrix, count, direct_cost)):
        return found, True
    if direct_cost == math.inf:
        raise ValueError(
            f"All components of {matrix.size} samples would need their whole matrix; the limit "
            f"for that is {costs.MAX_FOR_EIGENVECTORS} samples. Set n_components below "
            f"{matrix.size // 5}."
        )
    return matrix.eigenpairs(count), True


def _iterated(
    matrix: GramMatrix,
    count: int,
    tol: float,
    most_passes: int,
    direct_cost: float,
    report: Report | None,
) -> Eigenpairs | None:
    """None if the direct method is expected to be cheaper, or once as much has been spent."""
    (plain_cost, width), mixed_cost = lanczos_cost(matrix, count), mixed_lanczos_cost(matrix, count)
    if direct_cost <= min(plain_cost, mixed_cost):
        return None
    if mixed_cost < plain_cost:
        passes = math.ceil(min(most_passes, direct_cost / mixed_pass_cost(matrix, count)))
        found = mixed_lanczos(matrix, count, tol=tol, most_passes=passes, report=report)
        return found if found.converged or passes == most_passes else None
    matrix.prepare_products(expected_steps(count, width), width)
    most = most_passes * max(width, block_width(count))
    return lanczos(
        matrix, count, width, tol=tol, most_vectors=most, budget=direct_cost, report=report
    )


def _of_low_rank(matrix: GramMatrix, count: int, direct_cost: float) -> Eigenpairs | None:
    rank = matrix.affordable_rank(costs.LOW_RANK_SHARE * direct_cost, min(matrix.size // 8, 2048))
    if rank == 0:
        return None
    with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
        low_rank = pivoted_cholesky(matrix, rank, np.random.default_rng(0))
    if not low_rank.exhausted:
        return None
    values, vectors = eigenpairs_of(low_rank)
    return Eigenpairs(values[:count], vectors[:count], 0.0)
