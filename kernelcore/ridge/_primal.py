"""Solving a ridge system, by the singular value decomposition of the samples if that is needed.

The dual form gives the weights as w = X'c. If alpha is tiny beside X X', as it is beside a column
with a huge scale or offset, those sums cancel, and no c in float64 gives the right w. The system is
then solved by `PrimalSVD`, and the model keeps w itself.
"""

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array, Samples
from kernelcore.linalg import (
    Eigendecomposition,
    Eigenpairs,
    FactoredMatrix,
    GramMatrix,
    Method,
    PrimalSVD,
    Solution,
    solve_shifted,
)
from kernelcore.linalg._svd import can_make_dense
from kernelcore.ridge._system import RidgeSystem

# The smaller side of the matrix is limited, as Jacobi's method takes minutes beyond this.
_MAX_FOR_SVD = 3000
# Up to this ratio of the rounding errors to the smallest eigenvalue of K + alpha I, predictions
# from the dual form have about six correct digits.
_MAX_ROUNDING = 3e-4
# A greater relative residual of the dual form shows that it has fewer.
_MAX_RESIDUAL = 1e-6


def can_decompose(X: Samples) -> bool:
    """Tell whether the SVD of these rows fits in time and memory."""
    return can_make_dense(X) and min(X.shape) <= _MAX_FOR_SVD


def solve_ridge(
    system: RidgeSystem, alphas: Array, tol: float, report: Report | None = None
) -> Solution:
    """Solve the system. If there are more alphas than targets, they cycle through the targets."""
    matrix, rhs = system.matrix, np.resize(system.rhs, (len(alphas), system.matrix.size))
    if not _needs_svd(matrix, alphas):
        solution = solve_shifted(matrix, alphas, rhs, tol, report)
        # With alpha = 0, the least-squares solution is the right one.
        is_lost = alphas.any() if solution.singular else solution.residual > max(tol, _MAX_RESIDUAL)
        if not (is_lost and _needs_svd(matrix, alphas, least_eigenvalue=0.0)):
            return solution
    return solve_shifted(matrix, alphas, rhs, tol, method=PrimalSVD())


def decompose(matrix: GramMatrix, alphas: Array) -> tuple[Eigenpairs, Method]:
    """Return all non-zero eigenpairs, and the method that solves from them for any alpha."""
    if not _needs_svd(matrix, alphas):
        pairs = matrix.eigenpairs(matrix.size)
        least = pairs.values[matrix.max_rank - 1] if len(pairs.values) >= matrix.max_rank else 0.0
        if not _needs_svd(matrix, alphas, least):
            return pairs, Eigendecomposition(lambda _: pairs, verifies=False)
    assert isinstance(matrix, FactoredMatrix)
    return matrix.eigenpairs_by_svd(matrix.size), PrimalSVD()


def _needs_svd(matrix: GramMatrix, alphas: Array, least_eigenvalue: float | None = None) -> bool:
    """Tell whether the kernel is linear, the dual form would lose its digits, and the SVD fits.

    Without the least eigenvalue of K this is an estimate, which may miss a low rank.
    """
    smallest = alphas.min()
    if not isinstance(matrix, FactoredMatrix) or matrix.noise_floor <= _MAX_ROUNDING * smallest:
        return False
    if least_eigenvalue is not None:
        smallest += least_eigenvalue
    elif matrix.n_features >= matrix.size:  # K may have full rank, from the typical columns.
        smallest += np.median(matrix.column_norms[matrix.column_norms > 0]) ** 2
    return matrix.noise_floor > _MAX_ROUNDING * smallest and can_decompose(matrix.rows)
