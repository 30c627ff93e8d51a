"""The leading eigenpairs of a symmetric matrix: their accuracy, and how LAPACK finds them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, eigh_tridiagonal, eigvalsh_tridiagonal, lapack

from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs

# `tol` is a share of the greatest eigenvalue, which would let a small one be wholly wrong. So a
# residual is also at most this times `tol` times its own eigenvalue.
_SMALL_SLACK = 1e5
# A negative eigenvalue that is a smaller share of the greatest is not looked for.
_NEGLIGIBLE = 1e-10
# LAPACK's blocked routines want workspace for this many columns.
_WORK_COLUMNS = 64


@dataclass(frozen=True)
class Eigenpairs:
    values: Array  # the greatest first
    vectors: Array
    least: float  # the least Rayleigh quotient that was seen, so some eigenvalue is no greater
    residual: float = 0.0  # the greatest |A v - value v|, over the greatest |value|
    converged: bool = True


def residual_goals(values: Array, scale: float, tol: float, noise: float) -> Array:
    """The residual that an iteration must reach for each eigenvalue, as a share of `scale`."""
    own = np.maximum(_SMALL_SLACK * tol * np.abs(values) / scale, 1e-12)
    return np.maximum(np.minimum(tol, own), noise / scale)


def dense_eigenpairs(lower: Array, count: int) -> Eigenpairs:
    """From the lower triangle of a matrix, which is overwritten if it is in Fortran order."""
    size = len(lower)
    if count < size and costs.some_eigenpairs(size, count) < costs.all_eigenpairs(size):
        return _by_tridiagonal_form(lower, count)
    values, vectors = eigh(lower, overwrite_a=True, check_finite=False, driver="evd")
    return Eigenpairs(values[::-1][:count], vectors.T[::-1][:count], values[0])


def _by_tridiagonal_form(lower: Array, count: int) -> Eigenpairs:
    """The steps of `scipy.linalg.eigh` on a subset, which would miss a negative eigenvalue."""
    size = len(lower)
    reflectors, diagonal, beside, factors, _ = lapack.dsytrd(
        lower, lower=True, lwork=_WORK_COLUMNS * size, overwrite_a=True
    )
    scale = max(np.abs(diagonal).max(), np.abs(beside).max(), 1e-300)
    form = diagonal / scale, beside / scale
    try:
        wanted = size - count, size - 1
        values, vectors = eigh_tridiagonal(*form, False, "i", wanted, False, lapack_driver="stemr")
    except np.linalg.LinAlgError:  # MRRR can fail on tight clusters
        values, vectors = eigh(np.diag(form[0]) + np.diag(form[1], -1), driver="evd")
    values, vectors = values[::-1][:count], np.asfortranarray(vectors[:, ::-1][:, :count])
    # A factorisation shows that no eigenvalue is below rounding, sooner than the least is found.
    indefinite = lapack.dpttrf(form[0] + _NEGLIGIBLE, form[1])[-1]
    least = eigvalsh_tridiagonal(*form, "i", (0, 0))[0] if indefinite else values[-1]
    # The reflectors are those of a QR factorisation of the matrix without its first row.
    shifted = reflectors.ravel("F")[1 : 1 + size * (size - 1)].reshape((size, size - 1), order="F")
    work = _WORK_COLUMNS * (count + 2 * _WORK_COLUMNS)
    vectors[1:] = lapack.dormqr("L", "N", shifted, factors, vectors[1:], work)[0]
    return Eigenpairs(scale * values, vectors.T, scale * least)
