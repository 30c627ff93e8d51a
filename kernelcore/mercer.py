"""Mercer's condition: every Gram matrix is symmetric and has no negative eigenvalue.

`check` tests the condition on one Gram matrix, and `nearest_psd` repairs a matrix that fails it.
To search many data sets for a counter-example, use `kernelcore.testing.check_kernel`.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import ArrayLike

from kernelcore._native import core
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Custom, Kernel
from kernelcore.linalg import KrylovSpace, serial_blas

__all__ = ["MercerResult", "check", "nearest_psd"]

# Up to this many rows, the test covers all eigenvalues.
_MAX_EXHAUSTIVE = 3000
# A larger matrix is tested on a Krylov space of `_PASSES` blocks, and on a principal submatrix of
# `_SAMPLED_ROWS` random rows.
_BLOCK_WIDTH, _PASSES, _SAMPLED_ROWS = 8, 24, 1500
# This is the relative error of an entry, by whether it is float32. Such errors move an eigenvalue
# by at most this number times the Frobenius norm.
_ENTRY_ERROR = {False: 2e-13, True: 4e-6}


@dataclass(frozen=True)
class MercerResult:
    """The result of testing one Gram matrix `K` for symmetry and negative eigenvalues.

    `check` returns it. A failure proves that the kernel is not positive definite symmetric, but a
    pass holds only for `K`. The result is immutable, its truth value is `is_psd`, and printing it
    gives a summary of one line.

    Attributes
    ----------
    is_psd : bool
        Whether `K` is symmetric and no eigenvalue below `-tolerance` was found.
    is_symmetric : bool
        Whether `K` equals its transpose, within `tolerance`.
    min_eigenvalue : float
        The least eigenvalue of `(K + K.T) / 2`. If the test was not `exhaustive`, it is the least
        value of `v @ K @ v` found for a unit vector `v`, and so an upper bound on that eigenvalue.
    tolerance : float
        How large an error the rounding of the entries could explain. It is 2e-13 times the
        Frobenius norm of `K`, or 4e-6 times that norm for a float32 matrix and for a kernel that
        gets its values from your function of two float32 batches. If the test was not
        `exhaustive`, the norm is that of the projection or submatrix that was tested.
    witness : ndarray of shape (n_samples,) or None
        A unit vector `v` for which `v @ K @ v` equals `min_eigenvalue`, if that is below
        `-tolerance`. Otherwise it is None, even if `K` is not symmetric.
    exhaustive : bool
        Whether the whole matrix was tested, as it is up to 3,000 rows. If False, a tiny negative
        eigenvalue can go unseen.

    See Also
    --------
    check : Tests a kernel or a matrix.

    Examples
    --------
    >>> from kernelcore import mercer
    >>> result = mercer.check([[1, 2], [2, 1]])  # The eigenvalues are 3 and -1.
    >>> bool(result), result.is_symmetric
    (False, True)
    >>> print(result)
    NOT positive semi-definite: the least eigenvalue is -1 (tolerance 6e-13)
    """

    is_psd: bool
    is_symmetric: bool
    min_eigenvalue: float
    tolerance: float
    witness: Array | None = field(repr=False, compare=False)
    exhaustive: bool

    def __bool__(self) -> bool:
        return self.is_psd

    def __str__(self) -> str:
        verdict = "positive semi-definite" if self.is_psd else "NOT positive semi-definite"
        return (
            f"{verdict if self.is_symmetric else 'NOT symmetric'}: the least eigenvalue"
            f"{'' if self.exhaustive else ' found'} is {self.min_eigenvalue:.3g} "
            f"(tolerance {self.tolerance:.1g})"
        )


def check(kernel_or_matrix: Any, X: Samples | None = None) -> MercerResult:
    """Test whether a Gram matrix is symmetric and positive semi-definite.

    Give either a kernel and the samples `X`, or a matrix alone. The matrix `K` passes if it equals
    its transpose and `v @ K @ v >= 0` for every vector `v`, both up to rounding.

    Up to 3,000 rows, the test covers all eigenvalues. Above that, no Gram matrix is stored: the
    test searches a Krylov subspace by products with the operator, and then the submatrix of 1,500
    sampled rows and the row with the least diagonal value. A failure is then still a proof, but a
    tiny negative eigenvalue can go unseen. The search is the same on every run.

    Parameters
    ----------
    kernel_or_matrix : Kernel, callable, or array-like or sparse matrix of shape (n, n)
        A kernel object, a function from two batches of samples to the matrix of their kernel
        values, or the Gram matrix itself. A sparse matrix is made dense.
    X : array-like, sparse matrix or sequence of n samples, default=None
        Samples of the kind that the kernel takes: rows of numbers, strings or graphs. They are
        required with a kernel or a function, and must be None with a matrix.

    Returns
    -------
    MercerResult
        The outcome, which is true if the matrix passes. It holds the least eigenvalue and, if that
        is negative, a vector that proves it.

    Raises
    ------
    ValueError
        If a kernel comes without `X` or a matrix with it, if the matrix is not square or contains
        NaN or infinity, or if the samples or the kernel's parameters are invalid.
    KernelOverflowError
        If a kernel value overflows or is undefined.

    See Also
    --------
    nearest_psd : Repairs a matrix that fails.
    kernelcore.testing.check_kernel : Searches many batches of samples for a failure.

    Examples
    --------
    >>> from kernelcore import mercer
    >>> from kernelcore.kernels import RBF
    >>> mercer.check(RBF(), [[0], [1], [2]]).is_psd
    True

    A distance is not a kernel. Here its matrix is `[[0, 1], [1, 0]]`, with eigenvalues 1 and -1.

    >>> result = mercer.check(lambda A, B: abs(A - B.T), [[0], [1]])
    >>> result.is_psd, round(result.min_eigenvalue, 6)
    (False, -1.0)
    """
    if callable(kernel_or_matrix) == (X is None):
        raise ValueError("check takes either a kernel and samples X, or a matrix alone.")
    if X is None:
        operator = core.precomputed(_as_square_matrix(kernel_or_matrix), None)
    else:
        is_object = isinstance(kernel_or_matrix, Kernel)
        operator = (kernel_or_matrix if is_object else Custom(kernel_or_matrix))._bind(X, None)
    # The core computes its own kernels in float64. The user's values have the precision of the
    # data.
    entry_error = _ENTRY_ERROR[operator.float32 and not operator.symmetric]
    if operator.rows <= _MAX_EXHAUSTIVE:
        return _test_projection(operator.block(), None, entry_error)

    rng = np.random.default_rng(0)

    def multiply(vectors: Array) -> Array:
        return operator.apply(core.Coefficients(vectors)).T

    space = KrylovSpace(multiply, operator.rows, _BLOCK_WIDTH * _PASSES, rng)
    with serial_blas():
        # The space replaces zero vectors by random ones.
        space.grow(np.zeros((_BLOCK_WIDTH, operator.rows)))
        for _ in range(_PASSES - 1):
            space.grow(space.AV[-_BLOCK_WIDTH:])
    # `space.projection` is symmetric by construction, so compute both triangles to see an
    # asymmetry.
    krylov_result = _test_projection(space.basis @ space.AV.T, space.basis, entry_error)
    if not krylov_result.is_psd:
        return krylov_result
    rows = rng.choice(operator.rows, _SAMPLED_ROWS, replace=False)
    rows = np.union1d(rows, np.argmin(operator.diagonal()))
    selection = sp.eye_array(operator.rows, format="csr")[rows]
    results = krylov_result, _test_projection(operator.block(rows, rows), selection, entry_error)
    return min(results, key=lambda result: (result.is_psd, result.min_eigenvalue))


def nearest_psd(K: ArrayLike) -> Array:
    """Compute the positive semi-definite matrix that is nearest to `K` in the Frobenius norm.

    It is the symmetric part of `K` with its negative eigenvalues set to zero (Higham, 1988) ::

        (K + K.T) / 2 = V diag(w) V.T,    nearest = V diag(max(w, 0)) V.T.

    The eigendecomposition is dense, and takes time in proportion to `n^3`.

    Parameters
    ----------
    K : array-like or sparse matrix of shape (n, n)
        A square matrix of finite numbers, which need not be symmetric. It is not changed.

    Returns
    -------
    ndarray of shape (n, n)
        The nearest symmetric positive semi-definite matrix. It is float32 if `K` is, and otherwise
        float64. Its diagonal can differ from that of `K`.

    Raises
    ------
    ValueError
        If `K` is empty, is not a square matrix, or contains NaN or infinity.

    See Also
    --------
    check : Tests whether a matrix is positive semi-definite.

    Examples
    --------
    This matrix has the eigenvalue 3 along `(1, 1)`, which is kept, and -1 along `(1, -1)`.

    >>> from kernelcore import mercer
    >>> mercer.nearest_psd([[1, 2], [2, 1]])
    array([[1.5, 1.5],
           [1.5, 1.5]])
    """
    matrix = _as_square_matrix(K)
    if len(matrix) == 1:  # SciPy 1.12 allocates too little workspace for this size.
        return matrix.clip(min=0)
    values, vectors = scipy.linalg.eigh(
        np.add(matrix / 2, matrix.T / 2, dtype=np.float64), driver="evd"
    )
    factor = vectors[:, values > 0] * np.sqrt(values[values > 0])
    nearest: Array = (factor @ factor.T).astype(matrix.dtype, copy=False)
    return nearest


def _as_square_matrix(K: Any) -> Array:
    matrix: Array = as_vectors(K.toarray() if sp.issparse(K) else K, "The matrix")
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"The matrix must be square; got shape {matrix.shape}.")
    return matrix


def _test_projection(matrix: Array, basis: Any, entry_error: float) -> MercerResult:
    """Test `matrix`, which is V K V' for the orthonormal rows V of `basis`, or K if that is None.

    A negative eigenvalue of V K V' with the eigenvector s proves K indefinite, with the witness V'
    s.
    """
    tolerance = entry_error * float(scipy.linalg.norm(matrix.ravel()))
    symmetric = bool(np.abs(matrix - matrix.T).max() <= tolerance)
    (min_eigenvalue,), vectors = scipy.linalg.eigh(
        matrix / 2 + matrix.T / 2, subset_by_index=(0, 0)
    )
    witness = None
    if min_eigenvalue < -tolerance:
        witness = vectors[:, 0] if basis is None else basis.T @ vectors[:, 0]
    is_psd = symmetric and witness is None
    return MercerResult(is_psd, symmetric, float(min_eigenvalue), tolerance, witness, basis is None)
