"""The kernel base class, and the expressions that its operators and methods build.

Sums with coefficients >= 0, products, powers, exponentials, normalisation and maps of the input all
keep a kernel positive definite. So an expression knows from its parts whether it is.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from kernelcore import _parameters as check
from kernelcore._native import core
from kernelcore._references import References
from kernelcore._samples import are_single, as_collection, count_of
from kernelcore._tables import column_names
from kernelcore._types import Array, Samples
from kernelcore.kernels._columns import pick_columns
from kernelcore.kernels._configurable import Configurable
from kernelcore.kernels._nearness import Nearness
from kernelcore.kernels._operator import GramOperator, with_accurate_float32
from kernelcore.kernels._printing import ATOM, POWER, PRODUCT, SUM, as_call, as_text
from kernelcore.kernels._rows import Formula, RowsSide
from kernelcore.kernels._unit import Unit, diagonals


class Kernel(Configurable, ABC):
    """A function k(x, z) of two samples. Results are float32 if all the data are, else float64.

    Kernels combine as `k1 + k2`, `k1 * k2`, `a * k`, `k + a` and `k ** n`, for numbers a >= 0 and
    whole n >= 0.
    """

    __array_ufunc__ = None  # so that a NumPy number times a kernel comes to __rmul__
    _precedence = ATOM
    # Whether all it needs of the data is one table of numbers.
    _takes_vectors = False

    def __call__(self, X: Samples, Y: Samples | None = None) -> Array:
        """The Gram matrix K[i, j] = k(X[i], Y[j]), where Y defaults to X."""
        native = self._bind_accurately(X, Y)
        return native.block(single=native.single, mirrored=Y is None)

    def diag(self, X: Samples) -> Array:
        """k(x, x) for each sample."""
        return self.operator(X).diagonal()

    def operator(self, X: Samples, Y: Samples | None = None) -> GramOperator:
        """The Gram matrix as a SciPy `LinearOperator` that is never stored."""
        return GramOperator(self._bind_accurately(X, Y), square=Y is None)

    @property
    def is_pds(self) -> bool:
        """Whether its construction proves it positive definite symmetric."""
        return True

    def exp(self) -> "Kernel":
        """exp(k(x, z))"""
        return Exp(self)

    def normalized(self) -> "Kernel":
        """k(x, z) / sqrt(k(x, x) k(z, z)), and 0 where k(x, x) or k(z, z) is 0."""
        return Normalized(self)

    def compose(self, phi: Callable[[Samples], Samples]) -> "Kernel":
        """k(phi(x), phi(z)), where `phi` maps a batch of samples to as many."""
        return Composed(self, check.function("phi", phi))

    def on(self, columns: Any) -> "Kernel":
        """The kernel on some columns: one or a list, by position or by name, or a slice."""
        return OnColumns(self, columns)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Real):
            return self + Constant(check.real("An added constant", other, at_least=0))
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: float) -> "Kernel":
        return self if isinstance(other, Real) and other == 0 else self.__add__(other)

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Real):
            _coefficient(other)
            return Scaled(other, self)
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        check.whole("exponent", exponent, at_least=0)
        return Power(self, exponent)

    def __repr__(self) -> str:
        return as_call(self)

    def _operand(self, precedence: int) -> str:
        return repr(self) if self._precedence >= precedence else f"({self!r})"

    @abstractmethod
    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        """Check the parameters and the data, and hand them to the core.

        Row i of the result must depend on X[i] and Y alone, since X holds a model's queries. Y
        may be `References`, which `as_vectors` and `as_collection` read as their samples.
        """

    def _bind_accurately(self, X: Samples, Y: Samples | None) -> core.Operator:
        """The same, for a user who will see its float32 entries."""
        return with_accurate_float32(self._bind(X, Y))

    def _unit(self, X: Samples, Y: Samples | None) -> Unit:
        """The same, normalised. A kernel whose values can overflow finds this another way."""
        operator = self._bind(X, Y)
        return Unit.of(operator, diagonals(self, operator, Y))

    def _ceiling(self) -> float | None:
        """What k(x, x) cannot exceed anywhere, if that is known, for a positive definite kernel."""
        return None

    def _for_distances(self, X: Samples, Y: Samples | None) -> core.Operator:
        """An operator with the same k(x, x) + k(z, z) - 2 k(x, z) that rounds less."""
        return self._bind(X, Y)

    def _nearness(self, X: Samples, Y: Samples | None) -> Nearness | None:
        """The metric that the kernel falls with, if there is one."""
        return None


def _coefficient(value: object) -> float:
    if isinstance(value, Real) and value < 0:
        raise ValueError(
            f"A negative coefficient ({value}) would not leave the kernel positive definite."
        )
    return check.real("coefficient", value, at_least=0)


def _term(name: str, value: object) -> Kernel:
    if not isinstance(value, Kernel):
        raise ValueError(f"{name} must be a kernel object, such as RBF(); got {value!r}.")
    return value


class Constant(Kernel):
    """k(x, z) = value, for a value >= 0 and any kind of sample."""

    _takes_vectors = True

    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        formula = Formula("polynomial", 0, check.real("value", self.value, at_least=0))
        if isinstance(Y, References):
            side = Y.derived(self, lambda own: RowsSide(formula, _zeros_for(own, np.float64)))
            return side.against(_zeros_for(X, np.float64))
        dtype = np.float32 if are_single(X, Y) else np.float64
        return core.dense(formula, _zeros_for(X, dtype), _zeros_for(X if Y is None else Y, dtype))

    def _ceiling(self) -> float | None:
        return self.value


def _zeros_for(X: Samples, dtype: type) -> Array:
    return np.zeros((count_of(as_collection(X)), 1), dtype)


class _Pair(Kernel):
    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1 = k1
        self.k2 = k2

    @property
    def _terms(self) -> tuple[Kernel, Kernel]:
        return _term("k1", self.k1), _term("k2", self.k2)

    @property
    def is_pds(self) -> bool:
        return all(term.is_pds for term in self._terms)

    @property
    def _takes_vectors(self) -> bool:  # type: ignore[override]
        return all(term._takes_vectors for term in self._terms)


class Sum(_Pair):
    """`k1 + k2`"""

    _precedence = SUM

    def __repr__(self) -> str:
        return f"{self.k1._operand(SUM)} + {self.k2._operand(PRODUCT)}"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        (a, first), (b, second) = (
            (_coefficient(term.coefficient), term._inner) if isinstance(term, Scaled) else (1, term)
            for term in self._terms
        )
        return core.weighted_sum(a, first._bind(X, Y), b, second._bind(X, Y))

    def _unit(self, X: Samples, Y: Samples | None) -> Unit:
        return self.k1._unit(X, Y).plus(self.k2._unit(X, Y)) if self.is_pds else super()._unit(X, Y)

    def _ceiling(self) -> float | None:
        first, second = (term._ceiling() for term in self._terms)
        return None if first is None or second is None else first + second


class Product(_Pair):
    """`k1 * k2`"""

    _precedence = PRODUCT

    def __repr__(self) -> str:
        return f"{self.k1._operand(PRODUCT)} * {self.k2._operand(POWER)}"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return core.product(*(term._bind(X, Y) for term in self._terms))

    def _unit(self, X: Samples, Y: Samples | None) -> Unit:
        return (
            self.k1._unit(X, Y).times(self.k2._unit(X, Y)) if self.is_pds else super()._unit(X, Y)
        )

    def _nearness(self, X: Samples, Y: Samples | None) -> Nearness | None:
        first, second = (term._nearness(X, Y) for term in self._terms)
        return first.times(second) if first and second else None

    def _ceiling(self) -> float | None:
        first, second = (term._ceiling() for term in self._terms)
        return None if first is None or second is None else first * second


class _Wrapper(Kernel):
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def _inner(self) -> Kernel:
        return _term("kernel", self.kernel)

    @property
    def is_pds(self) -> bool:
        return self._inner.is_pds

    @property
    def _takes_vectors(self) -> bool:  # type: ignore[override]
        return self._inner._takes_vectors


class Scaled(_Wrapper):
    """`coefficient * kernel`"""

    _precedence = PRODUCT

    def __init__(self, coefficient: float, kernel: Kernel) -> None:
        self.coefficient = coefficient
        self.kernel = kernel

    def __repr__(self) -> str:
        return f"{as_text(self.coefficient)} * {self.kernel._operand(POWER)}"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return core.power(self._inner._bind(X, Y), _coefficient(self.coefficient), 1)

    def _unit(self, X: Samples, Y: Samples | None) -> Unit:
        if _coefficient(self.coefficient) == 0:
            return super()._unit(X, Y)
        growth = math.log(self.coefficient) / 2
        return self._inner._unit(X, Y).grown(growth, growth)

    def _nearness(self, X: Samples, Y: Samples | None) -> Nearness | None:
        inner = self._inner._nearness(X, Y) if _coefficient(self.coefficient) else None
        return inner._replace(height=inner.height * self.coefficient) if inner else None

    def _ceiling(self) -> float | None:
        return None if (inner := self._inner._ceiling()) is None else self.coefficient * inner


class Power(_Wrapper):
    """`kernel ** exponent`"""

    _precedence = POWER

    def __init__(self, kernel: Kernel, exponent: int) -> None:
        self.kernel = kernel
        self.exponent = exponent

    def __repr__(self) -> str:
        return f"{self.kernel._operand(ATOM)} ** {as_text(self.exponent)}"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        exponent = check.whole("exponent", self.exponent, at_least=0)
        return core.power(self._inner._bind(X, Y), 1, exponent)

    def _unit(self, X: Samples, Y: Samples | None) -> Unit:
        if check.whole("exponent", self.exponent, at_least=0) == 0 or not self.is_pds:
            return super()._unit(X, Y)
        return self._inner._unit(X, Y).power(self.exponent)

    def _nearness(self, X: Samples, Y: Samples | None) -> Nearness | None:
        inner = self._inner._nearness(X, Y) if self.exponent else None
        return inner.power(self.exponent) if inner else None

    def _ceiling(self) -> float | None:
        return None if (inner := self._inner._ceiling()) is None else inner**self.exponent


class Exp(_Wrapper):
    """`kernel.exp()`"""

    def __repr__(self) -> str:
        return f"{self.kernel._operand(ATOM)}.exp()"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        inner = self._inner._bind(X, Y)
        return core.exponential(inner, np.zeros(inner.rows), np.zeros(inner.columns))

    def _unit(self, X: Samples, Y: Samples | None) -> Unit:
        operator = self._inner._bind(X, Y)
        return Unit.of_exponential(operator, diagonals(self, operator, Y))

    def _ceiling(self) -> float | None:
        return None if (inner := self._inner._ceiling()) is None else math.exp(inner)


class Normalized(_Wrapper):
    """`kernel.normalized()`"""

    def __repr__(self) -> str:
        return f"{self.kernel._operand(ATOM)}.normalized()"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return self._inner._unit(X, Y).operator

    def _nearness(self, X: Samples, Y: Samples | None) -> Nearness | None:
        inner = self._inner._nearness(X, Y)
        return inner._replace(height=1.0) if inner else None

    def _ceiling(self) -> float | None:
        return 1.0


class _Mapped(_Wrapper):
    _takes_vectors = False

    @abstractmethod
    def _map(self, X: Samples, other: Samples | None) -> Samples:
        """What the inner kernel gets of X, when `other` is on the other side."""

    def _both(self, X: Samples, Y: Samples | None) -> tuple[Samples, Samples | None]:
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
        return self._inner._bind(*self._both(X, Y))

    def _unit(self, X: Samples, Y: Samples | None) -> Unit:
        return self._inner._unit(*self._both(X, Y))

    def _for_distances(self, X: Samples, Y: Samples | None) -> core.Operator:
        return self._inner._for_distances(*self._both(X, Y))

    def _nearness(self, X: Samples, Y: Samples | None) -> Nearness | None:
        return self._inner._nearness(*self._both(X, Y))

    def _ceiling(self) -> float | None:
        return self._inner._ceiling()


class Composed(_Mapped):
    """`kernel.compose(phi)`"""

    def __init__(self, kernel: Kernel, phi: Callable[[Samples], Samples]) -> None:
        self.kernel = kernel
        self.phi = phi

    def __repr__(self) -> str:
        return f"{self.kernel._operand(ATOM)}.compose({as_text(self.phi)})"

    def _map(self, X: Samples, other: Samples | None) -> Samples:
        mapped = as_collection(check.function("phi", self.phi)(X), "The result of phi")
        if count_of(mapped) != count_of(X):
            raise ValueError(
                f"phi must map a batch to as many samples; it made {count_of(mapped)} of "
                f"{count_of(X)}."
            )
        return mapped


class OnColumns(_Mapped):
    """`kernel.on(columns)`"""

    def __init__(self, kernel: Kernel, columns: Any) -> None:
        self.kernel = kernel
        self.columns = columns

    def __repr__(self) -> str:
        return f"{self.kernel._operand(ATOM)}.on({as_text(self.columns)})"

    def _map(self, X: Samples, other: Samples | None) -> Samples:
        return pick_columns(X, self.columns, other)
