"""The kernel base class, and the expressions that its operators and methods build.

Sums with coefficients >= 0, products, powers, exponentials, normalisation and maps of the input all
keep a kernel positive definite. So an expression knows from its parts whether it is.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from numbers import Real
from typing import Any

import numpy as np

from kernelcore._backends.placement import on_device
from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.microseconds import CallsFunction
from kernelcore._validation.references import References
from kernelcore._validation.samples import are_float32, as_collection, num_samples
from kernelcore._validation.tables import column_names, on_host
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._columns import is_one_column, pick_columns
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._hyperparameters import WITH_UNIT, Tunable
from kernelcore.kernels._log_normalized import LogNormalizedGram, diagonals
from kernelcore.kernels._operator import GramOperator, with_accurate_float32
from kernelcore.kernels._printing import ATOM, POWER, PRODUCT, SUM, as_call, as_text
from kernelcore.kernels._rows import Formula, RowsSide
from kernelcore.kernels._surrogate_distance import SurrogateDistance


class Kernel(Tunable, ABC):
    """Base class of all kernels, which are functions `k(x, z)` of two samples.

    Calling a kernel on batches of samples returns their Gram matrix. `diag` returns only the
    diagonal, and `operator` multiplies by the matrix without storing it. Results are float32 if all
    the data are, and otherwise float64. Any learner takes a kernel object as its `kernel`.

    This class is abstract. To use a formula of your own, subclass `BlockKernel`, wrap a function in
    `Custom`, or combine existing kernels. For numbers `a >= 0` and integers `n >= 0`, each of these
    expressions is a kernel, and is positive definite if its parts are ::

        expression        class        parameters
        k1 + k2           Sum          k1, k2
        k + a             Sum          k1, k2 (which is Constant(a))
        k1 * k2           Product      k1, k2
        a * k             Scaled       coefficient, kernel
        k ** n            Power        kernel, exponent
        k.exp()           Exp          kernel
        k.normalized()    Normalized   kernel
        k.compose(phi)    Composed     kernel, phi
        k.on(columns)     OnColumns    kernel, columns

    An `a` or `n` outside its range raises a `ValueError` at once. Kernels cannot be subtracted or
    divided. The parameters of a constructor are checked later, when the kernel is evaluated.

    A parameter inside an expression is named by the path to it, joined by two underscores, and
    `get_params` lists all such names. A learner puts `kernel__` before them. So in a
    `GridSearchCV` of `SVC(kernel=RBF() + 0.5 * Linear())`, the gamma is `kernel__k1__gamma` and the
    factor 0.5 is `kernel__k2__coefficient`.

    See Also
    --------
    Custom : A kernel from a function of two batches.
    kernelcore.mercer.check : Tests whether a kernel's Gram matrix is positive semi-definite.

    Examples
    --------
    >>> from kernelcore.kernels import Linear
    >>> k = (Linear() + 1) ** 2
    >>> k([[1, 0], [1, 2]])
    array([[ 4.,  4.],
           [ 4., 36.]])
    >>> list(k.get_params())
    ['kernel', 'kernel__k1', 'kernel__k2', 'kernel__k2__value', 'exponent']
    """

    # This makes NumPy defer to __rmul__ when one of its numbers multiplies a kernel.
    __array_ufunc__ = None
    _precedence = ATOM
    # Whether the kernel's samples are rows of numbers, which a learner may validate as one array.
    _takes_vectors = False
    # Whether two threads may bind and evaluate the kernel at once. We never assume so of user code.
    _is_thread_safe = False
    # The parameters for which None stands for `self._default(name, training_samples)`.
    _defaults_from_data: tuple[str, ...] = ()

    def __call__(self, X: Samples, Y: Samples | None = None) -> Array:
        """Compute the Gram matrix `K[i, j] = k(X[i], Y[j])`.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_X samples
            At least one sample of the kind that the kernel takes: rows of numbers, strings or
            graphs. A single sample must be put in a list.
        Y : array-like, sparse matrix or sequence of n_Y samples, default=None
            Samples of the same kind, with as many features if they are rows. None means `X`.

        Returns
        -------
        ndarray of shape (n_X, n_Y)
            The kernel values, as a dense array even for sparse samples. They are float32 if all
            the samples are, and otherwise float64.

        Raises
        ------
        ValueError
            If a parameter of the kernel is invalid, or the samples are empty, are of the wrong
            kind, contain NaN or infinity, or differ in their number of features.
        KernelOverflowError
            If a value is undefined, or too large for the type of the result.

        Examples
        --------
        >>> from kernelcore.kernels import Linear
        >>> Linear()([[1, 2], [3, 4]], [[1, 0], [0, 1], [1, 1]])
        array([[1., 2., 3.],
               [3., 4., 7.]])
        """
        operator = self._bind_for_user(X, Y)
        return operator.block(float32=operator.float32, mirrored=Y is None)

    def diag(self, X: Samples) -> Array:
        """Compute `k(x, x)` for each sample, without forming the Gram matrix.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            At least one sample of the kind that the kernel takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            The diagonal of `k(X)`. It is float32 if the samples are, and otherwise float64.

        Raises
        ------
        ValueError
            If the samples or a parameter of the kernel are invalid.
        KernelOverflowError
            If a value is undefined, or too large for the type of the result.

        Examples
        --------
        >>> from kernelcore.kernels import Linear
        >>> Linear().diag([[1, 2], [3, 4]])
        array([ 5., 25.])
        """
        return GramOperator(self._bind_accurately(X, None), square=True).diagonal()

    def operator(self, X: Samples, Y: Samples | None = None) -> GramOperator:
        """Return the Gram matrix as a SciPy `LinearOperator` that is never stored.

        Use it when the matrix is too large for memory. Every product computes the entries again.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_X samples
            At least one sample of the kind that the kernel takes. The operator reads the samples
            in place, so leave them unchanged while it is in use.
        Y : array-like, sparse matrix or sequence of n_Y samples, default=None
            Samples of the same kind, with as many features if they are rows. None means `X`.

        Returns
        -------
        GramOperator
            The matrix `K[i, j] = k(X[i], Y[j])`, of shape `(n_X, n_Y)`.

        Raises
        ------
        ValueError
            If the samples or a parameter of the kernel are invalid.

        Examples
        --------
        >>> from kernelcore.kernels import Linear
        >>> Linear().operator([[1], [2], [3]]) @ [1, 1, 1]
        array([ 6., 12., 18.])
        """
        return GramOperator(self._bind_for_user(X, Y), square=Y is None)

    @property
    def is_pds(self) -> bool:
        """Whether the kernel's construction proves it positive definite symmetric.

        If True, every Gram matrix `k(X)` is symmetric and, up to rounding, has no negative
        eigenvalue. False means only that there is no such proof: `kernelcore.mercer.check` tests
        a kernel on given samples.
        """
        return True

    @property
    def _is_pds_on_one_feature(self) -> bool:
        """Whether the kernel is known to be positive definite on samples of a single feature."""
        return self.is_pds

    def exp(self) -> "Kernel":
        """Return the kernel `exp(k(x, z))`.

        Returns
        -------
        Exp
            The exponential of each value of this kernel. Its values overflow easily, unless it is
            `normalized()` in turn.
        """
        return Exp(self)

    def normalized(self) -> "Kernel":
        """Return the kernel `k(x, z) / sqrt(k(x, x) k(z, z))`.

        Returns
        -------
        Normalized
            The cosine of the angle between two samples in this kernel's feature space. Its value
            is 0 where `k(x, x)` or `k(z, z)` is 0.
        """
        return Normalized(self)

    def compose(self, phi: Callable[[Samples], Samples]) -> "Kernel":
        """Return the kernel `k(phi(x), phi(z))`.

        Parameters
        ----------
        phi : callable
            A function from a batch of samples to a batch of as many samples, of the kind that this
            kernel takes. It must map each sample independently of the others in the batch.

        Returns
        -------
        Composed
            This kernel on the mapped samples.

        Raises
        ------
        ValueError
            If `phi` is not callable.
        """
        return Composed(self, check.function("phi", phi))

    def on(self, columns: Any) -> "Kernel":
        """Return the kernel that applies this one to some columns of a table.

        Parameters
        ----------
        columns : int, str, list of int or str, or slice
            One column or a list of columns, by position or by name, or a slice of positions.
            Names need a table of pandas, polars or pyarrow. The columns are checked when the
            kernel is evaluated.

        Returns
        -------
        OnColumns
            A kernel that takes the whole table and reads only these columns.
        """
        return OnColumns(self, columns)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Real):
            return self + Constant(check.real("An added constant", other, at_least=0))
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: float) -> "Kernel":
        return self if isinstance(other, Real) and other == 0 else self.__add__(other)

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Real):
            _check_coefficient(other)
            return Scaled(other, self)
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        check.integer("exponent", exponent, at_least=0)
        return Power(self, exponent)

    def __repr__(self) -> str:
        return as_call(self)

    def _repr_as_operand(self, precedence: int) -> str:
        """Return the repr, in parentheses if it binds less tightly than `precedence`."""
        return repr(self) if self._precedence >= precedence else f"({self!r})"

    @abstractmethod
    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        """Validate the parameters and the samples, and return the core's operator for k(X, Y).

        Row i of the result must depend only on X[i] and on Y, because X holds a model's queries and
        a prediction must not depend on its batch. Y may be a `References`, which `as_vectors` and
        `as_collection` unwrap to its samples.
        """

    def _bind_accurately(self, X: Samples, Y: Samples | None) -> core.Operator:
        """Like `_bind`, but float32 entries have the accuracy that is documented for users."""
        return with_accurate_float32(self._bind(X, Y))

    def _bind_for_user(self, X: Samples, Y: Samples | None) -> core.Operator:
        """Like `_bind_accurately`, but on the chosen device."""
        X, Y = on_host(X), on_host(Y)
        return on_device(self._bind_accurately(X, Y), X, Y)

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        """Like `_bind`, but in normalised form. Kernels whose values can overflow override it."""
        operator = self._bind(X, Y)
        return LogNormalizedGram.of(operator, diagonals(self, operator, Y))

    def _diag_upper_bound(self) -> float | None:
        """Return an upper bound on k(x, x) for all x, or None if none is known.

        It is meaningful only for a positive definite kernel.
        """
        return None

    def _for_distances(self, X: Samples, Y: Samples | None) -> core.Operator:
        """Return an operator that gives the same distances k(x, x) + k(z, z) - 2 k(x, z).

        A kernel may override this with one that has smaller rounding errors.
        """
        return self._bind(X, Y)

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        """Return the input metric of which the kernel is a decreasing function, if there is one."""
        return None


def _check_coefficient(value: object) -> float:
    if isinstance(value, Real) and value < 0:
        raise ValueError(
            f"A negative coefficient ({value}) would not leave the kernel positive definite."
        )
    return check.real("coefficient", value, at_least=0)


def _check_kernel(name: str, value: object) -> Kernel:
    if not isinstance(value, Kernel):
        raise ValueError(f"{name} must be a kernel object, such as RBF(); got {value!r}.")
    return value


@with_descriptions(KERNEL_DESCRIPTIONS)
class Constant(Kernel):
    """The constant kernel, `k(x, z) = value`.

    Added to another kernel, it gives the feature space a constant feature, which acts as a
    regularised intercept. `k + a` is short for `k + Constant(a)`. The samples may be of any kind,
    since only their number is used.

    {evaluation}

    Parameters
    ----------
    value : float, default=1.0
        The value for every pair of samples, at least 0. In the kernel `k + a` it is addressed as
        `k2__value`.

    See Also
    --------
    Scaled : A kernel multiplied by a constant.

    Examples
    --------
    >>> from kernelcore.kernels import Constant
    >>> Constant(2.5)(["any", "samples"])
    array([[2.5, 2.5],
           [2.5, 2.5]])
    """

    _takes_vectors = True
    _is_thread_safe = True
    _learnable = (("value", WITH_UNIT),)

    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        # The constant is computed as the polynomial kernel (0 x.z + value)^1 on dummy samples.
        formula = Formula("polynomial", 0, (check.real("value", self.value, at_least=0), 1))
        if isinstance(Y, References):
            side = Y.derived(self, lambda own: RowsSide(formula, _zeros_for(own, np.float64)))
            return side.against(_zeros_for(X, np.float64))
        dtype = np.float32 if are_float32(X, Y) else np.float64
        return core.dense(formula, _zeros_for(X, dtype), _zeros_for(X if Y is None else Y, dtype))

    def _diag_upper_bound(self) -> float | None:
        return self.value


def _zeros_for(X: Samples, dtype: type) -> Array:
    return np.zeros((num_samples(as_collection(X)), 1), dtype)


def _part_ids(kernel: object) -> set[int]:
    """Identify the kernel objects in an expression."""
    parts = [kernel] if isinstance(kernel, Kernel) else []
    for part in parts:
        parts.extend(getattr(part, name) for name in getattr(part, "_operands", ()))
    return set(map(id, parts))


def _copy_of_parts(kernel: Any) -> Any:
    """Copy the kernel objects in an expression, but not their functions, which may hold models."""
    result = copy(kernel)
    for name in getattr(kernel, "_operands", ()):
        setattr(result, name, _copy_of_parts(getattr(kernel, name)))
    return result


class _BinaryExpression(Kernel):
    """Base class of the expressions with two inner kernels."""

    _operands = ("k1", "k2")

    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1 = k1
        # Each term of k + k has parameters of its own.
        self.k2 = k2 if _part_ids(k1).isdisjoint(_part_ids(k2)) else _copy_of_parts(k2)

    @property
    def _terms(self) -> tuple[Kernel, Kernel]:
        return _check_kernel("k1", self.k1), _check_kernel("k2", self.k2)

    @property
    def is_pds(self) -> bool:
        """Whether both `k1` and `k2` are known to be positive definite symmetric."""
        return all(term.is_pds for term in self._terms)

    @property
    def _is_pds_on_one_feature(self) -> bool:
        return all(term._is_pds_on_one_feature for term in self._terms)

    @property
    def _takes_vectors(self) -> bool:  # type: ignore[override]
        return all(term._takes_vectors for term in self._terms)

    @property
    def _is_thread_safe(self) -> bool:  # type: ignore[override]
        return all(term._is_thread_safe for term in self._terms)


@with_descriptions(KERNEL_DESCRIPTIONS)
class Sum(_BinaryExpression):
    """The sum of two kernels, `k(x, z) = k1(x, z) + k2(x, z)`.

    The expression `k1 + k2` builds it, and so does `k1 + a` for a number `a >= 0`, with
    `Constant(a)` as `k2`. Its feature space is the concatenation of the two feature spaces, and it
    is positive definite if both terms are. Both terms receive the same samples, in any form that
    both accept. Use `on` to give each term its own columns.

    {evaluation}

    Parameters
    ----------
    k1 : Kernel
        The left term. Its parameters are addressed as `k1__gamma` and so on, or as
        `kernel__k1__gamma` in a search over a learner. Longer sums nest to the left: in
        `a + b + c`, the term `a` is `k1__k1`, `b` is `k1__k2` and `c` is `k2`.
    k2 : Kernel
        The right term. Its parameters are addressed as `k2__gamma` and so on.

    See Also
    --------
    Product : The product of two kernels.
    Scaled : Gives a term a weight.

    Examples
    --------
    >>> from kernelcore.kernels import RBF, Linear
    >>> (Linear() + 10)([[1], [2]])
    array([[11., 12.],
           [12., 14.]])

    A learner takes the same names that a parameter grid would have.

    >>> from kernelcore import SVC
    >>> SVC(kernel=RBF() + Linear()).set_params(kernel__k1__gamma=0.5).kernel
    RBF(gamma=0.5) + Linear()
    """

    _precedence = SUM

    def __repr__(self) -> str:
        return f"{self.k1._repr_as_operand(SUM)} + {self.k2._repr_as_operand(PRODUCT)}"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        # The coefficient of a scaled term becomes its weight in the sum, which saves an operator.
        (a, first), (b, second) = (
            (_check_coefficient(term.coefficient), term._inner)
            if isinstance(term, Scaled)
            else (1, term)
            for term in self._terms
        )
        return core.weighted_sum(a, first._bind(X, Y), b, second._bind(X, Y))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        return (
            self.k1._bind_normalized(X, Y).plus(self.k2._bind_normalized(X, Y))
            if self.is_pds
            else super()._bind_normalized(X, Y)
        )

    def _diag_upper_bound(self) -> float | None:
        first, second = (term._diag_upper_bound() for term in self._terms)
        return None if first is None or second is None else first + second


@with_descriptions(KERNEL_DESCRIPTIONS)
class Product(_BinaryExpression):
    """The product of two kernels, `k(x, z) = k1(x, z) * k2(x, z)`.

    The expression `k1 * k2` builds it. The Gram matrices are multiplied entry by entry, so the
    features are all products of a feature of `k1` with a feature of `k2`. It is positive definite
    if both factors are. Both factors receive the same samples, in any form that both accept. Use
    `on` to give each factor its own columns.

    {evaluation}

    Parameters
    ----------
    k1 : Kernel
        The left factor. Its parameters are addressed as `k1__gamma` and so on, or as
        `kernel__k1__gamma` in a search over a learner. Longer products nest to the left: in
        `a * b * c`, the factor `a` is `k1__k1`, `b` is `k1__k2` and `c` is `k2`.
    k2 : Kernel
        The right factor. Its parameters are addressed as `k2__gamma` and so on.

    See Also
    --------
    Sum : The sum of two kernels.
    Scaled : The product of a kernel and a number.

    Examples
    --------
    >>> from kernelcore.kernels import RBF, Linear
    >>> (Linear().on(0) * Linear().on(1))([[1, 2]], [[3, 4]])  # (1 * 3) * (2 * 4)
    array([[24.]])
    >>> (Linear() * RBF()).set_params(k2__gamma=0.5)
    Linear() * RBF(gamma=0.5)
    """

    _precedence = PRODUCT

    def __repr__(self) -> str:
        return f"{self.k1._repr_as_operand(PRODUCT)} * {self.k2._repr_as_operand(POWER)}"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return core.product(*(term._bind(X, Y) for term in self._terms))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        return (
            self.k1._bind_normalized(X, Y).times(self.k2._bind_normalized(X, Y))
            if self.is_pds
            else super()._bind_normalized(X, Y)
        )

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        first, second = (term._surrogate_distance(X, Y) for term in self._terms)
        return first.times(second) if first and second else None

    def _diag_upper_bound(self) -> float | None:
        first, second = (term._diag_upper_bound() for term in self._terms)
        return None if first is None or second is None else first * second


class _Wrapper(Kernel):
    """Base class of the expressions with one inner kernel."""

    _operands: tuple[str, ...] = ("kernel",)

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def _inner(self) -> Kernel:
        return _check_kernel("kernel", self.kernel)

    @property
    def is_pds(self) -> bool:
        """Whether the inner `kernel` is known to be positive definite symmetric."""
        return self._inner.is_pds

    @property
    def _is_pds_on_one_feature(self) -> bool:
        return self._inner._is_pds_on_one_feature

    @property
    def _takes_vectors(self) -> bool:  # type: ignore[override]
        return self._inner._takes_vectors

    @property
    def _is_thread_safe(self) -> bool:  # type: ignore[override]
        return self._inner._is_thread_safe


@with_descriptions(KERNEL_DESCRIPTIONS)
class Scaled(_Wrapper):
    """A kernel multiplied by a number, `k(x, z) = coefficient * kernel(x, z)`.

    The expressions `a * kernel` and `kernel * a` build it, usually to weight the terms of a sum. It
    takes the samples that `kernel` takes, and is positive definite if `kernel` is.

    {evaluation}

    Parameters
    ----------
    coefficient : float
        The factor, at least 0. A search over a learner addresses it as `kernel__coefficient`, or
        as `kernel__k2__coefficient` if this is the right term of a sum.
    kernel : Kernel
        The inner kernel. Its parameters are addressed as `kernel__gamma` and so on, or as
        `kernel__kernel__gamma` in a search over a learner.

    See Also
    --------
    Product : The product of two kernels.

    Examples
    --------
    >>> from kernelcore.kernels import RBF, Linear
    >>> (3 * Linear())([[1], [2]])
    array([[ 3.,  6.],
           [ 6., 12.]])
    >>> (3 * RBF()).set_params(coefficient=2, kernel__gamma=0.5)
    2 * RBF(gamma=0.5)
    """

    _precedence = PRODUCT
    _learnable = (("coefficient", WITH_UNIT),)

    def __init__(self, coefficient: float, kernel: Kernel) -> None:
        self.coefficient = coefficient
        self.kernel = kernel

    def __repr__(self) -> str:
        return f"{as_text(self.coefficient)} * {self.kernel._repr_as_operand(POWER)}"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return core.power(self._inner._bind(X, Y), _check_coefficient(self.coefficient), 1)

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        if _check_coefficient(self.coefficient) == 0:
            return super()._bind_normalized(X, Y)
        log_factor = math.log(self.coefficient) / 2
        return self._inner._bind_normalized(X, Y).with_log_factors(log_factor, log_factor)

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        inner = (
            self._inner._surrogate_distance(X, Y) if _check_coefficient(self.coefficient) else None
        )
        return inner._replace(diagonal=inner.diagonal * self.coefficient) if inner else None

    def _diag_upper_bound(self) -> float | None:
        return (
            None if (inner := self._inner._diag_upper_bound()) is None else self.coefficient * inner
        )


@with_descriptions(KERNEL_DESCRIPTIONS)
class Power(_Wrapper):
    """A kernel raised to an integer power, `k(x, z) = kernel(x, z)^exponent`.

    The expression `kernel ** exponent` builds it. Each entry of the Gram matrix is raised to the
    power. It takes the samples that `kernel` takes, and is positive definite if `kernel` is.

    {evaluation}

    Parameters
    ----------
    kernel : Kernel
        The inner kernel. Its parameters are addressed as `kernel__gamma` and so on, or as
        `kernel__kernel__gamma` in a search over a learner.
    exponent : int
        The power, at least 0. With 0, every value is 1. A search over a learner addresses it as
        `kernel__exponent`.

    See Also
    --------
    Polynomial : A power of the scaled and shifted dot product.

    Examples
    --------
    >>> from kernelcore.kernels import Linear
    >>> k = Linear() ** 2
    >>> k([[1], [2]])
    array([[ 1.,  4.],
           [ 4., 16.]])
    >>> k.set_params(exponent=3)
    Linear() ** 3
    """

    _precedence = POWER

    def __init__(self, kernel: Kernel, exponent: int) -> None:
        self.kernel = kernel
        self.exponent = exponent

    def __repr__(self) -> str:
        return f"{self.kernel._repr_as_operand(ATOM)} ** {as_text(self.exponent)}"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        exponent = check.integer("exponent", self.exponent, at_least=0)
        return core.power(self._inner._bind(X, Y), 1, exponent)

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        if check.integer("exponent", self.exponent, at_least=0) == 0 or not self.is_pds:
            return super()._bind_normalized(X, Y)
        return self._inner._bind_normalized(X, Y).power(self.exponent)

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        inner = self._inner._surrogate_distance(X, Y) if self.exponent else None
        return inner.power(self.exponent) if inner else None

    def _diag_upper_bound(self) -> float | None:
        return None if (inner := self._inner._diag_upper_bound()) is None else inner**self.exponent


@with_descriptions(KERNEL_DESCRIPTIONS)
class Exp(_Wrapper):
    """The exponential of a kernel, `k(x, z) = exp(kernel(x, z))`.

    `kernel.exp()` builds it. The exponential is taken of each entry of the Gram matrix. It takes
    the samples that `kernel` takes, and is positive definite if `kernel` is. It overflows where the
    inner kernel exceeds about 709, or about 88 in float32, but `kernel.exp().normalized()` is
    computed without forming those values.

    {evaluation}

    Parameters
    ----------
    kernel : Kernel
        The inner kernel. Its parameters are addressed as `kernel__gamma` and so on, or as
        `kernel__kernel__gamma` in a search over a learner.

    See Also
    --------
    RBF : Equals `(2 * gamma * Linear()).exp().normalized()`.

    Examples
    --------
    >>> from kernelcore.kernels import Linear
    >>> Linear().exp()([[1]], [[0], [1], [2]]).round(4)  # 1, e and e^2
    array([[1.    , 2.7183, 7.3891]])
    """

    def __repr__(self) -> str:
        return f"{self.kernel._repr_as_operand(ATOM)}.exp()"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        inner = self._inner._bind(X, Y)
        return core.exponential(inner, np.zeros(inner.rows), np.zeros(inner.columns))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        operator = self._inner._bind(X, Y)
        return LogNormalizedGram.of_exponential(operator, diagonals(self, operator, Y))

    def _diag_upper_bound(self) -> float | None:
        return None if (inner := self._inner._diag_upper_bound()) is None else math.exp(inner)


@with_descriptions(KERNEL_DESCRIPTIONS)
class Normalized(_Wrapper):
    """A kernel scaled so that every sample has unit length in its feature space.

    `kernel.normalized()` builds it. Its value is the cosine of the angle between two samples in
    feature space ::

        k(x, z) = kernel(x, z) / sqrt(kernel(x, x) kernel(z, z)),

    and 0 where `kernel(x, x)` or `kernel(z, z)` is 0. It takes the samples that `kernel` takes. If
    `kernel` is positive definite, so is this kernel, and its values lie in [-1, 1]. On strings and
    graphs, it keeps large samples from dominating.

    The normalisation is carried out inside the powers, exponentials, sums and products of positive
    definite kernels, so it works even where `kernel` itself would overflow.

    {evaluation}

    Parameters
    ----------
    kernel : Kernel
        The inner kernel. A sample with `kernel(x, x) < 0` raises a `ValueError`. Its parameters
        are addressed as `kernel__gamma` and so on, or as `kernel__kernel__gamma` in a search over
        a learner.

    Examples
    --------
    >>> from kernelcore.kernels import Linear, Spectrum
    >>> Linear().normalized()([[3, 4]], [[1, 0], [6, 8], [0, 0]])
    array([[0.6, 1. , 0. ]])
    >>> Spectrum().normalized().set_params(kernel__k=2)
    Spectrum(k=2).normalized()
    """

    def __repr__(self) -> str:
        return f"{self.kernel._repr_as_operand(ATOM)}.normalized()"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return self._inner._bind_normalized(X, Y).operator

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        inner = self._inner._surrogate_distance(X, Y)
        return inner._replace(diagonal=1.0) if inner else None

    def _diag_upper_bound(self) -> float | None:
        return 1.0


class _InputMap(_Wrapper):
    """Base class of the expressions that map the samples before the inner kernel sees them."""

    _takes_vectors = False
    _is_thread_safe = False

    @property
    def _is_pds_on_one_feature(self) -> bool:
        """The map may turn one feature into several."""
        return self.is_pds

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

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return self._inner._bind(*self._map_arguments(X, Y))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        return self._inner._bind_normalized(*self._map_arguments(X, Y))

    def _for_distances(self, X: Samples, Y: Samples | None) -> core.Operator:
        return self._inner._for_distances(*self._map_arguments(X, Y))

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        return self._inner._surrogate_distance(*self._map_arguments(X, Y))

    def _diag_upper_bound(self) -> float | None:
        return self._inner._diag_upper_bound()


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
        return inner._is_pds_on_one_feature if is_one_column(self.columns) else inner.is_pds

    def __repr__(self) -> str:
        return f"{self.kernel._repr_as_operand(ATOM)}.on({as_text(self.columns)})"

    def _map(self, X: Samples, other: Samples | None) -> Samples:
        picked = pick_columns(X, self.columns, other, as_rows=self._inner._takes_vectors)
        # A column of objects comes as a list, and each of its entries may be a whole vector.
        needs_one_feature = isinstance(picked, list) and self.is_pds and not self._inner.is_pds
        if needs_one_feature and (size := max(map(np.size, picked))) > 1:
            raise ValueError(
                f"{self!r} needs one number for each sample, because it is positive definite on "
                f"one feature only. The column holds vectors of {size} numbers."
            )
        return picked
