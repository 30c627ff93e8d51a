"""The chain rule through sums, products, powers and the other expressions of kernels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kernelcore._validation.samples import as_collection
from kernelcore._validation.types import Array
from kernelcore.kernels._bounded import Bounded
from kernelcore.kernels._derivatives.blocks import Band, Block, Dense, Diagonal, PerFeature, total
from kernelcore.kernels._derivatives.node import (
    Binding,
    Derivative,
    Node,
    differentiates,
    make_node,
)
from kernelcore.kernels._expressions import (
    Constant,
    Exp,
    Normalized,
    Power,
    Product,
    Scaled,
    Sum,
    _Wrapper,
)
from kernelcore.kernels._input_maps import _InputMap
from kernelcore.kernels._noise import White

# The diagonal is taken from squares of this size.
_DIAGONAL_STEP = 128


@differentiates(Bounded)
def _bounded(kernel: Bounded, binding: Binding) -> Node:
    return make_node(kernel._inner, binding)


@differentiates(_InputMap)
def _mapped(kernel: _InputMap, binding: Binding) -> Node:
    return make_node(kernel._inner, replace(binding, X=kernel._map(as_collection(binding.X), None)))


@differentiates(Constant, White)
class _Level(Node):
    """A matrix that is proportional to its one hyperparameter, and so is its own derivative."""

    def __init__(self, kernel: Constant | White, binding: Binding) -> None:
        self._kernel = kernel
        self._position = binding.positions[kernel, kernel._learnable[0][0]]

    def terms(self, band: Band) -> list[Block]:
        if isinstance(self._kernel, White):
            return [Diagonal(band, np.ones(band.width), self._kernel.noise)]
        return [Dense(band, np.broadcast_to(1.0, band.shape), self._kernel.value)]

    def derivatives(self, band: Band) -> Iterator[Derivative]:
        yield self._position, self.terms(band)[0]

    def amplitudes(self, band: Band) -> Iterator[tuple[int, float]]:
        yield self._position, 1.0


@differentiates(Sum)
class _Sum(Node):
    def __init__(self, kernel: Sum, binding: Binding) -> None:
        self.children = tuple(make_node(term, binding) for term in kernel._children())

    def terms(self, band: Band) -> list[Block]:
        return [term for child in self.children for term in child.terms(band)]

    def derivatives(self, band: Band) -> Iterator[Derivative]:
        for child in self.children:
            yield from child.derivatives(band)


def _as_dense(band: Band, terms: list[Block]) -> Block:
    is_dense = len(terms) == 1 and isinstance(terms[0], Dense)
    return terms[0] if is_dense else Dense(band, total(band, terms))


@differentiates(Product)
class _Product(Node):
    def __init__(self, kernel: Product, binding: Binding) -> None:
        self.children = tuple(make_node(factor, binding) for factor in kernel._children())

    def terms(self, band: Band) -> list[Block]:
        first, second = (_as_dense(band, child.terms(band)) for child in self.children)
        return [first.times(second.values).scaled(second.scale)]

    def derivatives(self, band: Band) -> Iterator[Derivative]:
        for child, other in (self.children, self.children[::-1]):
            factor = _as_dense(band, other.terms(band))
            for position, block in child.derivatives(band):
                yield position, block.times(factor.values).scaled(factor.scale)


class _Unary(Node):
    def __init__(self, kernel: _Wrapper, binding: Binding) -> None:
        self._inner = make_node(kernel._inner, binding)
        self.children = (self._inner,)


@differentiates(Scaled)
class _Scaled(_Unary):
    def __init__(self, kernel: Scaled, binding: Binding) -> None:
        super().__init__(kernel, binding)
        self._kernel, self._position = kernel, binding.positions.get((kernel, "coefficient"))

    def terms(self, band: Band) -> list[Block]:
        return [term.scaled(self._kernel.coefficient) for term in self._inner.terms(band)]

    def derivatives(self, band: Band) -> Iterator[Derivative]:
        if self._position is not None:
            yield self._position, _as_dense(band, self.terms(band))
        for position, block in self._inner.derivatives(band):
            yield position, block.scaled(self._kernel.coefficient)

    def amplitudes(self, band: Band) -> Iterator[tuple[int, float]]:
        if self._position is not None:
            yield self._position, total(band, self._inner.terms(band)).diagonal().mean()
        yield from self._inner.amplitudes(band)


@differentiates(Power)
class _Power(_Unary):
    def __init__(self, kernel: Power, binding: Binding) -> None:
        super().__init__(kernel, binding)
        self._exponent = kernel.exponent

    def terms(self, band: Band) -> list[Block]:
        return [Dense(band, total(band, self._inner.terms(band)) ** self._exponent)]

    def derivatives(self, band: Band) -> Iterator[Derivative]:
        base = total(band, self._inner.terms(band))
        # Under an exponent below 1, a zero is a value that has underflowed, with its derivatives.
        is_defined = True if self._exponent >= 1 else np.abs(base) > np.finfo(float).tiny
        slope = np.power(base, self._exponent - 1, out=np.zeros_like(base), where=is_defined)
        for position, block in self._inner.derivatives(band):
            yield position, block.times(slope).scaled(self._exponent)


@differentiates(Exp)
class _Exp(_Unary):
    def terms(self, band: Band) -> list[Block]:
        return [Dense(band, np.exp(total(band, self._inner.terms(band))))]

    def derivatives(self, band: Band) -> Iterator[Derivative]:
        values = self.terms(band)[0].values
        for position, block in self._inner.derivatives(band):
            yield position, block.times(values)


@differentiates(Normalized)
class _Normalized(_Unary):
    """N_ij = K_ij / sqrt(K_ii K_jj).

    Its derivative is dK_ij / sqrt(K_ii K_jj) - N_ij (dK_ii / K_ii + dK_jj / K_jj) / 2.
    """

    def __init__(self, kernel: Normalized, binding: Binding) -> None:
        super().__init__(kernel, binding)
        size = kernel._bind(binding.X, None).rows
        ends = [(j, min(j + _DIAGONAL_STEP, size)) for j in range(0, size, _DIAGONAL_STEP)]
        self._squares = [Band(first, last, last) for first, last in ends]

    def update(self) -> None:
        super().update()
        k_xx = np.concatenate([total(b, self._inner.terms(b)).diagonal() for b in self._squares])
        self._inverse_norms = np.divide(1, np.sqrt(k_xx), out=np.zeros_like(k_xx), where=k_xx != 0)
        self._diagonal_slopes: dict[int, Array] = {}

    def _factors(self, band: Band) -> Array:
        return np.outer(self._inverse_norms[band.rows], self._inverse_norms[band.columns])

    def terms(self, band: Band) -> list[Block]:
        return [_as_dense(band, self._inner.terms(band)).times(self._factors(band))]

    def derivatives(self, band: Band) -> Iterator[Derivative]:
        factors, normalized = self._factors(band), total(band, self.terms(band))
        for position, block in self._inner.derivatives(band):
            block = block.times(factors)
            if not isinstance(block, PerFeature):  # whose diagonal is zero
                half = self._diagonal_slope(position) * self._inverse_norms**2 / 2
                shift = normalized * (half[band.rows, None] + half[band.columns])
                block = Dense(band, total(band, [block]) - shift)
            yield position, block

    def _diagonal_slope(self, position: int) -> Array:
        """Return dK_ii for one hyperparameter. The first call computes those of all."""
        if not self._diagonal_slopes:
            for square in self._squares:
                for key, block in self._inner.derivatives(square):
                    slopes = self._diagonal_slopes.setdefault(key, 0 * self._inverse_norms)
                    if not isinstance(block, PerFeature):
                        slopes[square.columns] = total(square, [block]).diagonal()
        return self._diagonal_slopes[position]
