"""The expressions that a kernel's operators and methods build from the values of kernels.

Sums with coefficients >= 0, products, powers, exponentials and normalisation all keep a kernel
positive definite. So an expression knows from its parts whether it is.
"""

import contextlib
import math

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.references import References
from kernelcore._validation.samples import are_float32, as_collection, num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._hyperparameters import Learnable
from kernelcore.kernels._kernel import EXPRESSIONS, Kernel, Traits, _check_coefficient
from kernelcore.kernels._log_normalized import LogNormalizedGram, diagonals
from kernelcore.kernels._printing import ATOM, POWER, PRODUCT, SUM, as_text
from kernelcore.kernels._rows import Formula, RowsSide
from kernelcore.kernels._surrogate_distance import SurrogateDistance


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

    _traits = Traits(reader=None, is_thread_safe=True)
    _learnable = (Learnable("value"),)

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

    def _max_diagonal(self) -> float:
        return self.value


def _zeros_for(X: Samples, dtype: type) -> Array:
    return np.zeros((num_samples(as_collection(X)), 1), dtype)


def _copy_of_parts(kernel: Kernel) -> Kernel:
    """Copy the kernel objects in an expression, but not their functions, which may hold models."""
    return kernel._with_children(map(_copy_of_parts, kernel._children()))


def _as_multiple(term: Kernel) -> tuple[float, Kernel]:
    return (term._factor, term._inner) if isinstance(term, Scaled) else (1, term)


class _Expression(Kernel):
    """Base class of the kernels that have children."""

    @property
    def is_pds(self) -> bool:
        """Whether the inner kernels are known to be positive definite symmetric."""
        return all(child.is_pds for child in self._children())

    @property
    def _traits(self) -> Traits:  # type: ignore[override]
        traits = [child._traits for child in self._children()]
        reader, *others = {each.reader for each in traits} - {None} or {None}
        return Traits(
            as_collection if others else reader,
            all(each.is_thread_safe for each in traits),
            any(each.is_in_python for each in traits),
        )


class _BinaryExpression(_Expression):
    """Base class of the expressions with two inner kernels."""

    _operands = ("k1", "k2")

    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1, self.k2 = k1, k2
        # Each term of k + k has parameters of its own. Invalid terms are refused when evaluated.
        with contextlib.suppress(ValueError):
            first, second = ({*map(id, term._parts())} for term in self._children())
            self.k2 = k2 if first.isdisjoint(second) else _copy_of_parts(k2)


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
        (a, first), (b, second) = map(_as_multiple, self._children())
        return core.weighted_sum(a, first._bind(X, Y), b, second._bind(X, Y))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        if not self.is_pds:
            return super()._bind_normalized(X, Y)
        return self.k1._bind_normalized(X, Y).plus(self.k2._bind_normalized(X, Y))

    def _max_diagonal(self) -> float:
        return self.k1._max_diagonal() + self.k2._max_diagonal()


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
        return core.product(*(term._bind(X, Y) for term in self._children()))

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        if not self.is_pds:
            return super()._bind_normalized(X, Y)
        return self.k1._bind_normalized(X, Y).times(self.k2._bind_normalized(X, Y))

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        first, second = (term._surrogate_distance(X, Y) for term in self._children())
        return first.times(second) if first and second else None

    def _max_diagonal(self) -> float:
        return self.k1._max_diagonal() * self.k2._max_diagonal()


class _Wrapper(_Expression):
    """Base class of the expressions with one inner kernel."""

    _operands = ("kernel",)

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def _inner(self) -> Kernel:
        return self._child("kernel")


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
    _learnable = (Learnable("coefficient"),)

    def __init__(self, coefficient: float, kernel: Kernel) -> None:
        self.coefficient = coefficient
        self.kernel = kernel

    @property
    def _factor(self) -> float:
        return _check_coefficient(self.coefficient)

    def __repr__(self) -> str:
        return f"{as_text(self.coefficient)} * {self.kernel._repr_as_operand(POWER)}"

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        return core.power(self._inner._bind(X, Y), self._factor, 1)

    def _bind_normalized(self, X: Samples, Y: Samples | None) -> LogNormalizedGram:
        if self._factor == 0:
            return super()._bind_normalized(X, Y)
        log_factor = math.log(self.coefficient) / 2
        return self._inner._bind_normalized(X, Y).with_log_factors(log_factor, log_factor)

    def _surrogate_distance(self, X: Samples, Y: Samples | None) -> SurrogateDistance | None:
        inner = self._inner._surrogate_distance(X, Y) if self._factor else None
        return inner._replace(diagonal=inner.diagonal * self.coefficient) if inner else None

    def _max_diagonal(self) -> float:
        return self.coefficient * self._inner._max_diagonal()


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

    def _max_diagonal(self) -> float:
        return self._inner._max_diagonal() ** self.exponent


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
        # The normalised value is exp(k(x, z) - k(x, x) / 2 - k(z, z) / 2).
        operator = self._inner._bind(X, Y)
        left, right = (k_xx / 2 for k_xx in diagonals(self, operator, Y))
        return LogNormalizedGram(core.exponential(operator, left, right), left, right)

    def _max_diagonal(self) -> float:
        return math.exp(self._inner._max_diagonal())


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

    def _max_diagonal(self) -> float:
        return 1.0


EXPRESSIONS.update(
    {kind.__name__: kind for kind in (Constant, Sum, Product, Scaled, Power, Exp, Normalized)}
)
