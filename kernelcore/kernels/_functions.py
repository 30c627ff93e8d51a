"""Kernels whose values come from the user: functions and precomputed matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import are_float32, as_collection, as_vectors, count_of, take
from kernelcore._validation.tables import is_pandas
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._algebra import Kernel
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._printing import as_text
from kernelcore.kernels._rows import Formula

# A block function gives a diagonal only as part of squares; these are the cheapest in all.
_DIAGONAL_SQUARE = 32


@with_descriptions(KERNEL_DESCRIPTIONS)
class Outer(Kernel):
    """The kernel of a single feature, `k(x, z) = psi(x) psi(z)`.

    Its Gram matrix is an outer product, so the kernel is positive definite whatever `psi` is.
    Multiplying another kernel by it rescales each sample in that kernel's feature space. It takes
    any samples that `psi` takes. `kernelcore.save` refuses a model that holds a function, so use
    pickle for it.

    {evaluation}

    Parameters
    ----------
    psi : callable
        A function from a batch of `n` samples to one finite real number for each, in shape `(n,)`
        or `(n, 1)`. Any other result raises a `ValueError`. It receives rows of numbers as an
        array, a CSR matrix or a pandas DataFrame, and other samples as a list or in the array or
        DataFrame that held them. A sample's number must not depend on the others in the batch.

    See Also
    --------
    Composed : Any kernel on transformed samples.
    Custom : A kernel from a function of two batches.

    Examples
    --------
    >>> from kernelcore.kernels import Outer
    >>> def lengths(strings):
    ...     return [len(s) for s in strings]
    >>> Outer(lengths)(["AC", "ACG"])
    array([[4., 6.],
           [6., 9.]])
    """

    def __init__(self, psi: Callable[[Samples], Any]) -> None:
        self.psi = psi

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        left = self._column(X)
        return core.dense(Formula("linear"), left, left if Y is None else self._column(Y))

    def _column(self, X: Samples) -> Array:
        X = as_collection(X)
        values = np.asarray(check.function("psi", self.psi)(X))
        values = values[:, 0] if values.shape[1:] == (1,) else values
        column = _checked(values, (count_of(X),), self.psi, "one number for each sample")[:, None]
        return column.astype(np.float32 if are_float32(X) else np.float64)


@with_descriptions(KERNEL_DESCRIPTIONS)
class Custom(Kernel):
    """A kernel whose values come from a function of yours, `k(X, Y) = function(X, Y)`.

    It works in every learner and in expressions with other kernels, and takes any samples that the
    function takes. Learners ask the function for blocks of moderate size, never for the whole of a
    large matrix, and only from the thread that called them. Its exceptions reach you unchanged.

    Nothing is known of the function's values, so `is_pds` is False. `kernelcore.save` refuses a
    model that holds a function, so use pickle for it.

    {evaluation}

    Parameters
    ----------
    function : callable
        A function `function(A, B)` from two batches of samples to the matrix of their kernel
        values, dense or sparse, of shape `(n_A, n_B)`. Another shape, or a value that is not a
        finite real number, raises a `ValueError`. It receives rows of numbers as an array, a CSR
        matrix or a pandas DataFrame, and other samples as a list or in the array or DataFrame that
        held them. A value must depend only on its two samples, not on the rest of the batches.

    See Also
    --------
    kernelcore.mercer.check : Tests a kernel for positive semi-definiteness on given samples.
    kernelcore.testing.check_kernel : Searches for samples on which a function is not a kernel.

    Examples
    --------
    This is the histogram intersection kernel, `sum_i min(x_i, z_i)`.

    >>> import numpy as np
    >>> from kernelcore.kernels import Custom
    >>> def intersection(A, B):
    ...     return np.minimum(A[:, None], B[None]).sum(axis=2)
    >>> Custom(intersection)([[1, 3], [2, 1]])
    array([[4., 2.],
           [2., 3.]])
    """

    def __init__(self, function: Callable[[Samples, Samples], Any]) -> None:
        self.function = function

    @property
    def is_pds(self) -> bool:
        """False, because nothing is known of the function's values."""
        return False

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        check.function("function", self.function)
        X = as_collection(X)
        Y = X if Y is None else as_collection(Y, "Y")
        return core.function(_Source(self, X, Y), count_of(X), count_of(Y), are_float32(X, Y))

    def _block(self, X: Samples, Y: Samples) -> Array:
        shape = count_of(X), count_of(Y)
        return _checked(
            self.function(X, Y), shape, self.function, "a value for each pair from its two batches"
        )

    def _diagonal(self, X: Samples, positions: Array) -> Array:
        parts = np.array_split(positions, -(-len(positions) // _DIAGONAL_SQUARE))
        batches = (take(X, part) for part in parts)
        return np.concatenate([self._block(batch, batch).diagonal() for batch in batches])


class Pairwise(Custom):
    """k(x, z) = function(x, z, **options): a bare callable in ridge, PCA and Nystroem."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any] | None = None) -> None:
        self.function = function
        self.options = options

    def _values(self, pairs: list[tuple[Any, Any]]) -> Array:
        values = [self.function(x, z, **(self.options or {})) for x, z in pairs]
        if any(np.size(value) != 1 for value in values if not isinstance(value, float)):
            raise ValueError(
                f"Here a bare callable such as {as_text(self.function)} must map two samples to "
                "one number. Wrap a function of two batches in kernels.Custom."
            )
        return _checked(np.ravel(values), (len(pairs),), self.function, "one number")

    def _block(self, X: Samples, Y: Samples) -> Array:
        right = _one_by_one(Y)
        return np.array([self._values([(x, z) for z in right]) for x in _one_by_one(X)])

    def _diagonal(self, X: Samples, positions: Array) -> Array:
        return self._values([(x, x) for x in _one_by_one(take(X, positions))])


class Precomputed(Kernel):
    """What `kernel="precomputed"` means: X holds kernel values, and Y picks some of its columns."""

    @property
    def is_pds(self) -> bool:
        return False

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        X = as_vectors(X, sparse=False)
        if Y is None and X.shape[0] != X.shape[1]:
            raise ValueError(
                "Precomputed matrix must be a square matrix. Input is a "
                f"{X.shape[0]}x{X.shape[1]} matrix."
            )
        return core.precomputed(X, Y)


@dataclass(frozen=True)
class _Source:
    """What the core calls back."""

    kernel: Custom
    left: Samples
    right: Samples

    def block(self, rows: Array, columns: Array) -> Array:
        return self.kernel._block(take(self.left, rows), take(self.right, columns))

    def diagonal(self, on_the_left: bool, positions: Array) -> Array:
        return self.kernel._diagonal(self.left if on_the_left else self.right, positions)


def _one_by_one(X: Samples) -> list[Any]:
    if sp.issparse(X):
        return [X[i : i + 1] for i in range(X.shape[0])]
    return list(X.to_numpy() if is_pandas(X) else X)


def _checked(result: Any, shape: tuple[int, ...], function: object, wanted: str) -> Array:
    values: Array = result.toarray() if sp.issparse(result) else np.asarray(result)
    name = as_text(function)
    if values.shape != shape:
        raise ValueError(
            f"{name} must return {wanted}, in shape {shape}; got shape {values.shape}."
        )
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must return real numbers; got {values.dtype}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must return finite numbers; got NaN or infinity.")
    return values
