"""The base class of all kernels: its public methods, its hooks, and the walk of an expression.

A subclass must define `_bind`. docs/adding-a-kernel.md lists the optional hooks.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple, Self

from kernelcore._backends.placement import on_device
from kernelcore._native import core
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import as_collection, as_vectors
from kernelcore._validation.tables import on_host
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._hyperparameters import Tunable
from kernelcore.kernels._log_normalized import LogNormalizedGram
from kernelcore.kernels._operator import GramOperator, with_accurate_float32
from kernelcore.kernels._printing import ATOM, as_call
from kernelcore.kernels._surrogate_distance import SurrogateDistance

# The classes that a kernel's operators build, by name. They derive from it, and enter themselves.
EXPRESSIONS: dict[str, Callable[..., "Kernel"]] = {}


class Traits(NamedTuple):
    """What learners may assume of a kernel. The defaults assume nothing."""

    # Validates the samples as one collection. None is for a kernel that only counts them.
    reader: Callable[..., Samples] | None = as_collection
    # Whether two threads may bind and evaluate the kernel at once. We never assume so of user code.
    is_thread_safe: bool = False
    # Whether the core calls back into Python for some of its values.
    is_in_python: bool = False
    # Whether it is positive definite on a single feature, even if not on several.
    is_pds_on_one_feature: bool = False
    # Whether the core itself computes again the float32 entries whose error could show.
    checks_float32: bool = False

    @property
    def read(self) -> Callable[..., Samples]:
        return self.reader or as_vectors

    @property
    def takes_vectors(self) -> bool:
        return self.read is as_vectors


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
    # These hooks are optional, as are `_learnable`, `is_pds` and the methods that follow `_bind`.
    _traits = Traits()
    # For each parameter whose None stands for a value from the training samples, that function.
    _data_defaults: Mapping[str, Callable[[Samples], Any]] = MappingProxyType({})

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
        operator = _bind_for_user(self, X, Y)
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
        return GramOperator(_bind_accurately(self, X, None), square=True).diagonal()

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
        return GramOperator(_bind_for_user(self, X, Y), square=Y is None)

    @property
    def is_pds(self) -> bool:
        """Whether the kernel's construction proves it positive definite symmetric.

        If True, every Gram matrix `k(X)` is symmetric and, up to rounding, has no negative
        eigenvalue. False means only that there is no such proof: `kernelcore.mercer.check` tests
        a kernel on given samples.
        """
        return True

    def exp(self) -> "Kernel":
        """Return the kernel `exp(k(x, z))`.

        Returns
        -------
        Exp
            The exponential of each value of this kernel. Its values overflow easily, unless it is
            `normalized()` in turn.
        """
        return EXPRESSIONS["Exp"](self)

    def normalized(self) -> "Kernel":
        """Return the kernel `k(x, z) / sqrt(k(x, x) k(z, z))`.

        Returns
        -------
        Normalized
            The cosine of the angle between two samples in this kernel's feature space. Its value
            is 0 where `k(x, x)` or `k(z, z)` is 0.
        """
        return EXPRESSIONS["Normalized"](self)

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
        return EXPRESSIONS["Composed"](self, check.function("phi", phi))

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
        return EXPRESSIONS["OnColumns"](self, columns)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Real):
            other = EXPRESSIONS["Constant"](check.real("An added constant", other, at_least=0))
        return EXPRESSIONS["Sum"](self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: float) -> "Kernel":
        return self if isinstance(other, Real) and other == 0 else self.__add__(other)

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Real):
            _check_coefficient(other)
            return EXPRESSIONS["Scaled"](other, self)
        return EXPRESSIONS["Product"](self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        check.integer("exponent", exponent, at_least=0)
        return EXPRESSIONS["Power"](self, exponent)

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

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        """Like `_bind`, but in normalised form. Kernels whose values can overflow override it."""
        return LogNormalizedGram.of(self, self._bind(X, Y), Y)

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        """Return the input metric of which the kernel is a decreasing function, if there is one."""
        return None

    def _max_diagonal(self) -> float:
        """Return an upper bound on k(x, x) for all x, if the kernel is positive definite."""
        return math.inf

    def _map_arguments(self, X: Samples, Y: Samples | None) -> tuple[Samples, Samples | None]:
        """Return the samples that the kernel's children are given."""
        return X, Y

    # What follows is the one way to walk an expression. It rests on `_operands`.

    def _child(self, name: str) -> "Kernel":
        if not isinstance(value := getattr(self, name), Kernel):
            raise ValueError(f"{name} must be a kernel object, such as RBF(); got {value!r}.")
        return value

    def _children(self) -> list["Kernel"]:
        return [self._child(name) for name in self._operands]

    def _with_children(self, children: Iterable["Kernel"]) -> Self:
        """Return a copy with other children, which shares the remaining parameters."""
        vars(result := copy(self)).update(zip(self._operands, children, strict=True))
        return result

    def _parts(self) -> list["Kernel"]:
        """List this kernel and all those within it."""
        parts: list[Kernel] = [self]
        for part in parts:
            parts += part._children()
        return parts

    def _leaves(self, X: Samples) -> Iterator[tuple["Kernel", Samples]]:
        """Yield each part that has no children, and `X` as the maps above that part leave it."""
        if not self._operands:
            yield self, X
        X = self._map_arguments(X, None)[0]
        for child in self._children():
            yield from child._leaves(X)


def _bind_accurately(kernel: Kernel, X: Samples, Y: Samples | None) -> core.Operator:
    """Like `_bind`, but float32 entries have the accuracy that is documented for users."""
    operator = kernel._bind(X, Y)
    return operator if kernel._traits.checks_float32 else with_accurate_float32(operator)


def _bind_for_user(kernel: Kernel, X: Samples, Y: Samples | None) -> core.Operator:
    """Like `_bind_accurately`, but on the chosen device."""
    X, Y = on_host(X), on_host(Y)
    return on_device(_bind_accurately(kernel, X, Y), X, Y)


def _check_coefficient(value: object) -> float:
    if isinstance(value, Real) and value < 0:
        raise ValueError(
            f"A negative coefficient ({value}) would not leave the kernel positive definite."
        )
    return check.real("coefficient", value, at_least=0)
