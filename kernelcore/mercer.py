"""Mercer's condition: every Gram matrix is symmetric and has no negative eigenvalue."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import ArrayLike

from kernelcore._native import core
from kernelcore._samples import as_vectors
from kernelcore._types import Array, Samples
from kernelcore.kernels import Custom, Kernel
from kernelcore.linalg._krylov import KrylovSpace

__all__ = ["MercerResult", "check", "nearest_psd"]

# Up to this many rows, all eigenvalues are found.
_MOST_EXHAUSTIVE = 3000
# Beyond that: a Krylov space of this many blocks, and all eigenvalues of this many of the rows.
_BLOCK, _PASSES, _SAMPLED_ROWS = 8, 24, 1500
# Entries with this relative error move an eigenvalue by at most as much times the Frobenius norm.
_ENTRY_ERROR = {False: 2e-13, True: 4e-6}


@dataclass(frozen=True)
class MercerResult:
    """The verdict on one Gram matrix K. A failure refutes the kernel; a pass speaks for K alone.

    Attributes:
        is_psd: Whether K is symmetric with no eigenvalue below `-tolerance`.
        is_symmetric: Whether K equals its transpose, within the tolerance.
        min_eigenvalue: The least eigenvalue of (K + K') / 2; if not `exhaustive`, the least found.
        tolerance: What rounding could explain. It scales with the matrix.
        witness: A unit vector v with v'Kv = `min_eigenvalue` < `-tolerance`, or else None.
        exhaustive: False for a large matrix, where a tiny negative eigenvalue can go unseen.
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
    """Test a kernel on the samples X, or a matrix, for symmetry and negative eigenvalues.

    The kernel may be a kernel object or a function of two batches. Above 3,000 rows no matrix is
    stored: the search is by products with the operator, and among a sample of the rows.
    """
    if callable(kernel_or_matrix) == (X is None):
        raise ValueError("check takes either a kernel and samples X, or a matrix alone.")
    if X is None:
        operator = core.precomputed(_square(kernel_or_matrix), None)
    else:
        is_object = isinstance(kernel_or_matrix, Kernel)
        operator = (kernel_or_matrix if is_object else Custom(kernel_or_matrix))._bind(X, None)
    # The core computes its own kernels in float64; the user's values are as precise as they came.
    error = _ENTRY_ERROR[operator.single and not operator.symmetric]
    if operator.rows <= _MOST_EXHAUSTIVE:
        return _verdict(operator.block(), None, error)

    rng = np.random.default_rng(0)
    space = KrylovSpace(
        lambda lines: operator.apply(core.Coefficients(lines)).T,
        operator.rows,
        _BLOCK * _PASSES,
        rng,
    )
    space.grow(np.zeros((_BLOCK, operator.rows)))
    for _ in range(_PASSES - 1):
        space.grow(space.images[-_BLOCK:])
    # Both triangles, so that an asymmetry shows.
    searched = _verdict(space.basis @ space.images.T, space.basis, error)
    if not searched.is_psd:
        return searched
    rows = rng.choice(operator.rows, _SAMPLED_ROWS, replace=False)
    rows = np.union1d(rows, np.argmin(operator.diagonal()))
    picks = sp.csr_array(
        (np.ones(len(rows)), (np.arange(len(rows)), rows)), (len(rows), operator.rows)
    )
    sampled = _verdict(operator.block(rows, rows), picks, error)
    return min(searched, sampled, key=lambda result: (result.is_psd, result.min_eigenvalue))


def nearest_psd(K: ArrayLike) -> Array:
    """The positive semi-definite matrix nearest to K in the Frobenius norm.

    It is (K + K') / 2 with its negative eigenvalues set to zero (Higham, 1988).
    """
    matrix = _square(K)
    values, vectors = scipy.linalg.eigh(
        np.add(matrix / 2, matrix.T / 2, dtype=np.float64), driver="evd"
    )
    factor = vectors[:, values > 0] * np.sqrt(values[values > 0])
    nearest: Array = (factor @ factor.T).astype(matrix.dtype, copy=False)
    return nearest


def _square(K: Any) -> Array:
    matrix: Array = as_vectors(K.toarray() if sp.issparse(K) else K, "The matrix")
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"The matrix must be square; got shape {matrix.shape}.")
    return matrix


def _verdict(matrix: Array, basis: Any, error: float) -> MercerResult:
    """`matrix` is K within the span of the orthonormal rows of `basis` (None: all of K)."""
    tolerance = error * float(scipy.linalg.norm(matrix.ravel()))
    symmetric = bool(np.abs(matrix - matrix.T).max() <= tolerance)
    (least,), vectors = scipy.linalg.eigh(matrix / 2 + matrix.T / 2, subset_by_index=(0, 0))
    witness = None
    if least < -tolerance:
        witness = vectors[:, 0] if basis is None else basis.T @ vectors[:, 0]
    is_psd = symmetric and witness is None
    return MercerResult(is_psd, symmetric, float(least), tolerance, witness, basis is None)
