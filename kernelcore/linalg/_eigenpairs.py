"""The result of an eigensolver, and the direct method through LAPACK."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, eigh_tridiagonal, eigvalsh_tridiagonal, lapack

from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs

# We do not look for negative eigenvalues that are smaller than this, relative to the matrix.
_NEGLIGIBLE_EIGENVALUE = 1e-10
# LAPACK's blocked routines want workspace for this many columns.
_WORK_COLUMNS = 64


@dataclass(frozen=True)
class Eigenpairs:
    """Leading eigenpairs of a symmetric matrix A.

    Attributes:
        values: The eigenvalues, in decreasing order.
        vectors: The unit eigenvectors, one in each row.
        min_rayleigh: The smallest Rayleigh quotient that the solver saw. It is an upper bound on
            the smallest eigenvalue, so a negative value shows that A is not positive semidefinite.
        residual: The largest |A v - value v|, divided by the largest |value|.
        converged: Whether all residuals met their tolerances.
        iterated: Whether an iteration found them.
    """

    values: Array
    vectors: Array
    min_rayleigh: float
    residual: float = 0.0
    converged: bool = True
    iterated: bool = False


def dense_eigenpairs(lower: Array, count: int) -> Eigenpairs:
    """Find the `count` leading eigenpairs of a matrix from its lower triangle, by LAPACK.

    The matrix is overwritten if it is in Fortran order.
    """
    size = len(lower)
    if size == 1:  # SciPy 1.12 allocates too little workspace for this size, and raises an error.
        return Eigenpairs(lower[0, :count].copy(), np.ones((1, 1))[:count], lower[0, 0])
    if count < size and costs.some_eigenpairs(size, count) < costs.all_eigenpairs(size):
        return _by_tridiagonal_form(lower, count)
    values, vectors = eigh(lower, overwrite_a=True, check_finite=False, driver="evd")
    return Eigenpairs(values[::-1][:count], vectors.T[::-1][:count], values[0])


def _by_tridiagonal_form(lower: Array, count: int) -> Eigenpairs:
    """Take the steps of `scipy.linalg.eigh` for a subset, and also look for a negative eigenvalue.

    With A = Q T Q' for a tridiagonal T, the eigenvectors of A are Q times those of T.
    """
    size = len(lower)
    reflectors, diagonal, off_diagonal, tau, _ = lapack.dsytrd(
        lower, lower=True, lwork=_WORK_COLUMNS * size, overwrite_a=True
    )
    scale = max(np.abs(diagonal).max(), np.abs(off_diagonal).max(), 1e-300)
    tridiagonal = diagonal / scale, off_diagonal / scale
    try:
        wanted = size - count, size - 1
        values, vectors = eigh_tridiagonal(
            *tridiagonal, False, "i", wanted, False, lapack_driver="stemr"
        )
    except np.linalg.LinAlgError:  # The MRRR algorithm can fail on tight clusters of eigenvalues.
        values, vectors = eigh(np.diag(tridiagonal[0]) + np.diag(tridiagonal[1], -1), driver="evd")
    values, vectors = values[::-1][:count], np.asfortranarray(vectors[:, ::-1][:, :count])
    # If a slightly shifted T has an L D L' factorisation with positive D, no eigenvalue is
    # significantly negative. That test is faster than finding the smallest eigenvalue.
    indefinite = lapack.dpttrf(tridiagonal[0] + _NEGLIGIBLE_EIGENVALUE, tridiagonal[1])[-1]
    min_value = eigvalsh_tridiagonal(*tridiagonal, "i", (0, 0))[0] if indefinite else values[-1]
    # Multiply by Q. Its Householder reflectors are stored like those of a QR factorisation of the
    # matrix without its first row.
    qr_reflectors = reflectors.ravel("F")[1 : 1 + size * (size - 1)].reshape(
        (size, size - 1), order="F"
    )
    work = _WORK_COLUMNS * (count + 2 * _WORK_COLUMNS)
    vectors[1:] = lapack.dormqr("L", "N", qr_reflectors, tau, vectors[1:], work)[0]
    return Eigenpairs(scale * values, vectors.T, scale * min_value)
