"""Kernels whose values come from the user: functions and precomputed matrices."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.kinds import GramRows
from kernelcore._validation.microseconds import CallsFunction
from kernelcore._validation.references import samples_of
from kernelcore._validation.samples import are_float32, as_vectors, num_samples, take
from kernelcore._validation.tables import is_pandas
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._kernel import Kernel, Traits
from kernelcore.kernels._printing import as_text
from kernelcore.kernels._rows import Formula

# A function of two batches gives the diagonal only as part of diagonal blocks. Blocks of this size
# are the cheapest in total.
_DIAGONAL_BLOCK_SIZE = 32


@with_descriptions(KERNEL_DESCRIPTIONS)
class Outer(CallsFunction, Kernel):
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
        Dates and durations arrive with the unit of microseconds.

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
        left = self._feature_column(X)
        return core.dense(Formula("linear"), left, left if Y is None else self._feature_column(Y))

    def _feature_column(self, X: Samples) -> Array:
        X = self._as_argument(X)
        values = np.asanyarray(check.function("psi", self.psi)(X))
        values = values[:, 0] if values.shape[1:] == (1,) else values
        values = _check_values(
            values, (num_samples(X),), as_text(self.psi), "one number for each sample"
        )
        return values[:, None].astype(np.float32 if are_float32(X) else np.float64)


class _PythonKernel(CallsFunction, Kernel):
    """A kernel whose blocks the core gets by calling back into Python."""

    _traits = Traits(is_in_python=True)

    @property
    def is_pds(self) -> bool:
        """False, because nothing is known of the values that Python code returns."""
        return False

    @abstractmethod
    def _block(self, X: Samples, Y: Samples) -> Array:
        """Compute and check the kernel values between two batches."""

    def _diagonal(self, X: Samples, positions: Array) -> Array:
        parts = np.array_split(positions, -(-len(positions) // _DIAGONAL_BLOCK_SIZE))
        batches = (take(X, part) for part in parts)
        return np.concatenate([self._block(batch, batch).diagonal() for batch in batches])

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        X = self._as_argument(X)
        Y = X if Y is None else self._as_argument(Y, "Y")
        return core.function(
            _Callbacks(self, X, Y), num_samples(X), num_samples(Y), are_float32(X, Y)
        )


class BlockKernel(_PythonKernel):
    """Base class for a kernel that you write in Python, with parameters that can be searched.

    A subclass defines `block`, and a constructor that stores each argument unchanged under its own
    name, as a scikit-learn estimator does. It then has all the methods of `Kernel`. It works in
    every learner and in expressions, `sklearn.base.clone` copies it, and a search addresses its
    parameter `width` as `kernel__width`.

    `is_pds` is False. If you can prove the kernel positive definite, set `is_pds = True` in the
    class: the generalisation bounds then accept it, and rely on your word. `kernelcore.save` stores
    no code and so refuses a model with such a kernel. Use pickle for it.

    See Also
    --------
    Custom : A kernel from a plain function, without parameters.
    kernelcore.testing.check_kernel : Searches for samples on which it is not a kernel.

    Examples
    --------
    >>> from scipy.spatial.distance import cdist
    >>> from kernelcore import SVC
    >>> from kernelcore.kernels import BlockKernel, Linear
    >>> class InverseMultiquadric(BlockKernel):
    ...     def __init__(self, width=1.0):
    ...         self.width = width
    ...     def block(self, X, Y):
    ...         return (1 + cdist(X, Y, "sqeuclidean") / self.width**2) ** -0.5
    >>> InverseMultiquadric(width=4)([[0]], [[0], [3]])
    array([[1. , 0.8]])
    >>> SVC(kernel=InverseMultiquadric() + Linear()).set_params(kernel__k1__width=2).kernel
    InverseMultiquadric(width=2) + Linear()
    """

    @abstractmethod
    def block(self, X: Samples, Y: Samples) -> Any:
        """Compute the kernel values between two batches of samples.

        Learners ask for blocks of moderate size, and only from the thread that called them. A value
        must depend only on its two samples and the parameters. Check the parameters here: an
        exception reaches the caller unchanged.

        Parameters
        ----------
        X : array, CSR matrix, DataFrame or list of n_X samples
            Rows of numbers arrive as an array, a CSR matrix or a pandas DataFrame. They keep
            their type, so convert integers before arithmetic that could overflow. Other samples
            arrive as a list, or in the array or DataFrame that held them. Dates and durations
            arrive with the unit of microseconds.
        Y : array, CSR matrix, DataFrame or list of n_Y samples
            The second batch, in one of the same forms.

        Returns
        -------
        array-like or sparse matrix of shape (n_X, n_Y)
            The values `k(X[i], Y[j])`. Another shape, or a value that is not a finite real number,
            makes the caller raise a `ValueError`.
        """

    def _block(self, X: Samples, Y: Samples) -> Array:
        return _check_block(self.block(X, Y), X, Y, f"{type(self).__name__}.block")


@with_descriptions(KERNEL_DESCRIPTIONS)
class Custom(_PythonKernel):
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
        Dates and durations arrive with the unit of microseconds.

    See Also
    --------
    BlockKernel : A base class for a kernel with parameters that can be searched.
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

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        check.function("function", self.function)
        return super()._bind(X, Y)

    def _block(self, X: Samples, Y: Samples) -> Array:
        return _check_block(self.function(X, Y), X, Y, as_text(self.function))


class Pairwise(Custom):
    """The kernel `function(x, z, **options)` of two single samples.

    This is what a bare callable means in the ridge regressors, KernelPCA and Nystroem.
    """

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
        return _check_values(np.ravel(values), (len(pairs),), as_text(self.function), "one number")

    def _block(self, X: Samples, Y: Samples) -> Array:
        right = _as_sample_list(Y)
        return np.array([self._values([(x, z) for z in right]) for x in _as_sample_list(X)])

    def _diagonal(self, X: Samples, positions: Array) -> Array:
        return self._values([(x, x) for x in _as_sample_list(take(X, positions))])


class Precomputed(Kernel):
    """The kernel for `kernel="precomputed"`: X holds kernel values, and Y column indices."""

    _traits = Traits(partial(as_vectors, sparse=False))
    is_pds = False

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        rows = np.asarray(X) if isinstance(X, GramRows) else as_vectors(X, sparse=False)
        if Y is None:
            Y = X if isinstance(X, GramRows) else GramRows.of(rows)
        return core.precomputed(rows, Y.indices if isinstance(Y, GramRows) else samples_of(Y))


@dataclass(frozen=True)
class _Callbacks:
    """The object whose methods the core calls to get a Python kernel's values."""

    kernel: _PythonKernel
    left: Samples
    right: Samples

    def block(self, rows: Array, columns: Array) -> Array:
        return self.kernel._block(take(self.left, rows), take(self.right, columns))

    def diagonal(self, on_the_left: bool, positions: Array) -> Array:
        return self.kernel._diagonal(self.left if on_the_left else self.right, positions)


def _as_sample_list(X: Samples) -> list[Any]:
    if sp.issparse(X):
        return [X[i : i + 1] for i in range(X.shape[0])]
    return list(X.to_numpy() if is_pandas(X) else X)


def _check_block(result: Any, X: Samples, Y: Samples, name: str) -> Array:
    shape = num_samples(X), num_samples(Y)
    return _check_values(result, shape, name, "a value for each pair from its two batches")


def _check_values(result: Any, shape: tuple[int, ...], name: str, wanted: str) -> Array:
    if np.ma.is_masked(result):
        raise ValueError(f"{name} must return finite numbers; got masked values.")
    values: Array = result.toarray() if sp.issparse(result) else np.asarray(result)
    if values.shape != shape:
        raise ValueError(
            f"{name} must return {wanted}, in shape {shape}; got shape {values.shape}."
        )
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must return real numbers; got {values.dtype}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must return finite numbers; got NaN or infinity.")
    return values
