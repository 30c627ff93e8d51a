"""A Gram matrix that is never stored."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from kernelcore._native import core
from kernelcore._validation.samples import cast_result
from kernelcore._validation.tables import on_host
from kernelcore._validation.types import Array

# The documented error of float32 entries, relative to the largest diagonal value.
_FLOAT32_ACCURACY = 1e-5


def with_accurate_float32(native: core.Operator) -> core.Operator:
    """Return the operator, switched to float64 if its float32 error bound is too large.

    Its entries are then rounded to float32 at the end. Powers, exponentials and cancellation can
    magnify the error of float32. The decision depends only on the columns' samples, so that a row's
    values do not depend on its batch.
    """
    if not native.float32:
        return native
    error = native.max_float32_error()
    if np.isfinite(error) and error <= _FLOAT32_ACCURACY * abs(native.diagonal(right=True)).max():
        return native
    return core.in_float64(native)


class GramOperator(LinearOperator):
    """The Gram matrix `K[i, j] = k(X[i], Y[j])` as a SciPy `LinearOperator` that is never stored.

    `Kernel.operator` makes it; do not call the constructor. `K @ v` and `K.T @ v` multiply by a
    vector or by a dense matrix, real or complex, and the iterative solvers of
    `scipy.sparse.linalg` accept it. A product raises a `ValueError` if `v` has the wrong shape or
    contains NaN or infinity, and a `KernelOverflowError` if the result overflows.

    A product computes the entries tile by tile, in memory that grows with the data and not with the
    matrix. The operator reads the data in place, so leave them unchanged while it is in use.

    Attributes
    ----------
    shape : tuple of int
        The numbers of samples in `X` and in `Y`.
    dtype : numpy.dtype
        The type of the entries: float32 if all the samples are, and otherwise float64.

    See Also
    --------
    Kernel.operator : Makes the operator for a kernel and its samples.

    Examples
    --------
    >>> from kernelcore.kernels import Linear
    >>> K = Linear().operator([[1], [2], [3]])
    >>> K.shape
    (3, 3)
    >>> K @ [1, 0, 1]
    array([ 4.,  8., 12.])
    """

    def __init__(self, native: core.Operator, *, square: bool) -> None:
        super().__init__(
            np.float32 if native.float32 else np.float64, (native.rows, native.columns)
        )
        self._native = native
        self._square = square

    def block(self, rows: ArrayLike | slice | None, columns: ArrayLike | slice | None) -> Array:
        """Compute the submatrix at some rows and columns.

        Parameters
        ----------
        rows : array-like of int or bool, slice or None
            The samples of `X`, as positions, a boolean mask or a slice. None means all of them.
            Positions may repeat, and negative ones count from the end.
        columns : array-like of int or bool, slice or None
            The samples of `Y`, in the same forms.

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            The kernel value of each chosen row with each chosen column, in the operator's `dtype`.

        Raises
        ------
        ValueError
            If a position is out of range or not an integer, or a mask has the wrong length.
        KernelOverflowError
            If a value is undefined, or too large for `dtype`.

        Examples
        --------
        >>> from kernelcore.kernels import Linear
        >>> Linear().operator([[1], [2], [3]]).block([0, 2], None)
        array([[1., 2., 3.],
               [3., 6., 9.]])
        """
        return self._native.block(
            _positions("rows", rows, self.shape[0]),
            _positions("columns", columns, self.shape[1]),
            float32=self._native.float32,
        )

    def diagonal(self) -> Array:
        """Compute the diagonal entries `K[i, i] = k(X[i], Y[i])`.

        Returns
        -------
        ndarray of shape (min(n_X, n_Y),)
            The diagonal, in the operator's `dtype`. The matrix need not be square.

        Raises
        ------
        KernelOverflowError
            If a value is undefined, or too large for `dtype`.

        Examples
        --------
        >>> from kernelcore.kernels import Linear
        >>> Linear().operator([[1], [2], [3]], [[10], [100]]).diagonal()
        array([ 10., 200.])
        """
        if self._square:
            return self._native.diagonal(float32=self._native.float32)
        count = min(self.shape)
        parts = np.array_split(np.arange(count), -(-count // 96))
        return np.concatenate([self.block(part, part).diagonal() for part in parts])

    def __matmul__(self, other: Any) -> Any:
        return super().__matmul__(on_host(other))

    def _matmat(self, X: Array) -> Array:
        return self._product(X, transposed=False)

    def _rmatmat(self, X: Array) -> Array:
        return self._product(X, transposed=True)

    def _rmatvec(self, x: Array) -> Array:
        return self._rmatmat(x.reshape(-1, 1))

    def _product(self, vectors: Array, *, transposed: bool) -> Array:
        vectors = np.asarray(vectors)
        if np.iscomplexobj(vectors):
            real, imaginary = (
                self._product(part, transposed=transposed) for part in (vectors.real, vectors.imag)
            )
            return real + 1j * imaginary
        if not np.isfinite(vectors).all():
            raise ValueError("The vector to multiply by contains NaN or infinity.")
        dtype = np.result_type(self.dtype, vectors.dtype)
        float32, coefficients = dtype == np.float32, core.Coefficients(vectors.T)
        if self._square and self._native.symmetric:
            product = self._native.apply_symmetric(coefficients, float32=float32)
        else:
            product = self._native.apply(coefficients, float32=float32, transposed=transposed)
        return cast_result(product, float32=float32)


def _positions(name: str, index: ArrayLike | slice | None, count: int) -> Array | None:
    if index is None:
        return None
    if not isinstance(index, slice):
        index = np.asarray(index, dtype=None if np.size(index) else np.intp)
    try:
        return np.arange(count)[index].reshape(-1)
    except IndexError as error:
        raise ValueError(f"{name} must pick among {count} samples: {error}.") from None
