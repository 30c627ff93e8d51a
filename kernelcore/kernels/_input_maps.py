"""The expressions that change the samples before a kernel sees them."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.microseconds import CallsFunction
from kernelcore._validation.references import References
from kernelcore._validation.samples import as_collection, num_samples
from kernelcore._validation.tables import column_names
from kernelcore._validation.types import Samples
from kernelcore.kernels._columns import is_one_column, pick_columns
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._expressions import _Wrapper
from kernelcore.kernels._kernel import EXPRESSIONS, Kernel, Traits
from kernelcore.kernels._log_normalized import LogNormalizedGram
from kernelcore.kernels._printing import ATOM, as_text
from kernelcore.kernels._surrogate_distance import SurrogateDistance


class _Transparent(_Wrapper):
    """Base class of the expressions whose values are their child's, on `_map_arguments`."""

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return self._inner._bind(*self._map_arguments(X, Y))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        return self._inner._bind_normalized(*self._map_arguments(X, Y))

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        return self._inner._surrogate_distance(*self._map_arguments(X, Y))

    def _max_diagonal(self) -> float:
        return self._inner._max_diagonal()


class _InputMap(_Transparent):
    """Base class of the expressions that map samples of any kind before their child sees them."""

    @property
    def _traits(self) -> Traits:  # type: ignore[override]
        return Traits(is_in_python=self._inner._traits.is_in_python)

    @abstractmethod
    def _map(self, X: Samples, other: Samples | None) -> Samples:
        """Return the mapped samples of X. `other` is the kernel's other argument, unmapped."""

    def _map_arguments(self, X: Samples, Y: Samples | None) -> tuple[Samples, Samples | None]:
        """Map both arguments. The result for a `References` is cached in it."""
        X = as_collection(X)
        if Y is None:
            return self._map(X, None), None
        if isinstance(Y, References):
            right = Y.derived((self, "given"), as_collection)
            key = self, "mapped", *column_names(X)
            return self._map(X, right), Y.derived(key, lambda _: References(self._map(right, X)))
        Y = as_collection(Y)
        return self._map(X, Y), self._map(Y, X)


@with_descriptions(KERNEL_DESCRIPTIONS)
class Composed(CallsFunction, _InputMap):
    """A kernel on transformed samples, `k(x, z) = kernel(phi(x), phi(z))`.

    `kernel.compose(phi)` builds it. It takes any samples that `phi` takes, and is positive definite
    if `kernel` is. `kernelcore.save` refuses a model that holds a function, so use pickle for it.

    {evaluation}

    Parameters
    ----------
    kernel : Kernel
        The inner kernel. Its parameters are addressed as `kernel__gamma` and so on, or as
        `kernel__kernel__gamma` in a search over a learner.
    phi : callable
        A function from a batch of samples to a batch of as many samples, of the kind that `kernel`
        takes. It receives rows of numbers as an array, a CSR matrix or a pandas DataFrame, and
        other samples as a list or in the array or DataFrame that held them. It must map each
        sample independently of the others in the batch. A search over a learner addresses it as
        `kernel__phi`. Dates and durations arrive with the unit of microseconds.

    See Also
    --------
    OnColumns : A kernel on some columns of a table.
    Outer : The kernel of a single feature.

    Examples
    --------
    >>> from kernelcore.kernels import Linear
    >>> def letter_counts(strings):
    ...     return [[s.count("A"), s.count("C")] for s in strings]
    >>> Linear().compose(letter_counts)(["AAC", "CCC"])  # The rows are [2, 1] and [0, 3].
    array([[5., 3.],
           [3., 9.]])
    """

    def __init__(self, kernel: Kernel, phi: Callable[[Samples], Samples]) -> None:
        self.kernel = kernel
        self.phi = phi

    def __repr__(self) -> str:
        return f"{self.kernel._repr_as_operand(ATOM)}.compose({as_text(self.phi)})"

    def _map(self, X: Samples, other: Samples | None) -> Samples:
        X = self._as_argument(X)
        mapped = as_collection(check.function("phi", self.phi)(X), "The result of phi")
        if num_samples(mapped) != num_samples(X):
            raise ValueError(
                f"phi must map a batch to as many samples; it made {num_samples(mapped)} of "
                f"{num_samples(X)}."
            )
        return mapped


@with_descriptions(KERNEL_DESCRIPTIONS)
class OnColumns(_InputMap):
    """A kernel on some columns of a table, `k(x, z) = kernel(x[columns], z[columns])`.

    `kernel.on(columns)` builds it, and it is positive definite if `kernel` is. A sum or product of
    such kernels lets one model use several kinds of data, such as strings beside measurements.

    The samples are the rows of a table: a 2-D array, a list of rows, a sparse matrix, or a table of
    pandas, polars or pyarrow. If only one of `X` and `Y` has column names and both have equally
    many columns, the names apply to both. So a model that was fitted on a DataFrame also predicts
    arrays.

    {evaluation}

    Parameters
    ----------
    kernel : Kernel
        The inner kernel. Its parameters are addressed as `kernel__gamma` and so on, or as
        `kernel__kernel__gamma` in a search over a learner. A default gamma of `1 / n_features`
        counts only the chosen columns.
    columns : int, str, list of int or str, or slice
        One column or a non-empty list of columns, by position or by name, or a slice of positions.
        Negative positions count from the end, and boolean masks are not accepted. A name must
        occur exactly once in the table. A single column of strings or graphs, if it is not given
        in a list, reaches `kernel` as a list of them. A search over a learner addresses this
        parameter as `kernel__columns`.

    See Also
    --------
    Composed : A kernel on any transformation of the samples.

    Examples
    --------
    >>> from kernelcore.kernels import Linear, Spectrum
    >>> Linear().on([0, 2])([[1, 100, 2]], [[3, 100, 4]])  # 1 * 3 + 2 * 4
    array([[11.]])

    Here the first column holds strings and the second numbers.

    >>> k = Spectrum(k=2).on(0) + Linear().on(1)
    >>> k([["ACAC", 3]], [["ACGT", 10]])  # 2 * 1 for the word AC, plus 3 * 10
    array([[32.]])
    >>> k.set_params(k1__kernel__k=3)
    Spectrum().on(0) + Linear().on(1)
    """

    def __init__(self, kernel: Kernel, columns: Any) -> None:
        self.kernel = kernel
        self.columns = columns

    @property
    def is_pds(self) -> bool:
        """Whether the inner `kernel` is known to be positive definite symmetric on these columns.

        `Periodic` is so on a single column, which must be given as itself or in a list.
        """
        inner = self._inner
        return _is_pds_on_one_feature(inner) if is_one_column(self.columns) else inner.is_pds

    def __repr__(self) -> str:
        return f"{self.kernel._repr_as_operand(ATOM)}.on({as_text(self.columns)})"

    def _map(self, X: Samples, other: Samples | None) -> Samples:
        picked = pick_columns(X, self.columns, other, as_rows=self._inner._traits.takes_vectors)
        # A column of objects comes as a list, and each of its entries may be a whole vector.
        needs_one_feature = isinstance(picked, list) and self.is_pds and not self._inner.is_pds
        if needs_one_feature and (size := max(map(np.size, picked))) > 1:
            raise ValueError(
                f"{self!r} needs one number for each sample, because it is positive definite on "
                f"one feature only. The column holds vectors of {size} numbers."
            )
        return picked


def _is_pds_on_one_feature(kernel: Kernel) -> bool:
    if kernel._operands and not isinstance(kernel, _InputMap):  # A map may add features.
        return all(map(_is_pds_on_one_feature, kernel._children()))
    return kernel.is_pds or kernel._traits.is_pds_on_one_feature


EXPRESSIONS.update(Composed=Composed, OnColumns=OnColumns)
