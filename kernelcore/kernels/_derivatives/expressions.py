"""The chain rule through sums, products, powers and the other expressions of kernels.

Each expression passes its slope in a child down to that child, as an ordinary operator.
"""

from collections.abc import Iterator

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.slices import slices
from kernelcore._validation.types import Array
from kernelcore.kernels._derivatives.node import Binding, FixedNode, Node, differentiates, make_node
from kernelcore.kernels._derivatives.panel import Chain, Panel
from kernelcore.kernels._derivatives.terms import Term
from kernelcore.kernels._expressions import Constant, Exp, Normalized, Power, Product, Scaled, Sum
from kernelcore.kernels._input_maps import _Transparent
from kernelcore.kernels._noise import White
from kernelcore.kernels._rows import Formula

# The derivatives of the diagonal are taken from squares of this size.
_DIAGONAL_STEP = 128


@differentiates(_Transparent)
def _mapped(kernel: _Transparent, binding: Binding) -> Node:
    return make_node(kernel._inner, binding._replace(X=kernel._map_arguments(binding.X, None)[0]))


class _Identity(Node):
    def _evaluate(self) -> None:
        self.noise = 1.0

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        panel.add_identity(chain)

    def terms(self) -> list[Term]:
        return [Term(None)]


@differentiates(Scaled)
@differentiates(Constant)
@differentiates(White)
class _Multiple(Node):
    """A hyperparameter times a matrix: that of the child, of ones, or the identity."""

    def __init__(self, kernel: Scaled | Constant | White, binding: Binding) -> None:
        super().__init__(kernel, binding)
        if isinstance(kernel, White):
            self.children = [_Identity(kernel, binding)]
        elif isinstance(kernel, Constant):
            self.children = [FixedNode(Constant(1), binding)]
        self._key = kernel, kernel._learnable[0].name
        self._positions = (binding.positions[self._key],) if self._key in binding.positions else ()

    def _evaluate(self) -> None:
        self._value, inner = float(getattr(*self._key)), self.children[0]
        self.signal = inner.signal and core.power(inner.signal, self._value, 1)
        self.noise = inner.noise * self._value

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        inner = Chain(chain.scale * self._value, chain.factor, chain.amplitudes + self._positions)
        self.children[0].differentiate(panel, inner)

    def amplitudes(self) -> Iterator[tuple[int, Array]]:
        for position in self._positions:
            yield position, self.children[0].diagonal()
        yield from super().amplitudes()

    def terms(self) -> list[Term] | None:
        factor = 1.0 if self._positions else float(getattr(*self._key))
        inner = self.children[0].terms()
        return inner and [term.times(factor, self._positions) for term in inner]


@differentiates(Sum)
class _Sum(Node):
    def _evaluate(self) -> None:
        first, second = (child.signal for child in self.children)
        self.signal = (
            core.weighted_sum(1, first, 1, second) if first and second else first or second
        )
        self.noise = sum(child.noise for child in self.children)

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        for child in self.children:
            child.differentiate(panel, chain)

    def terms(self) -> list[Term] | None:
        first, second = (child.terms() for child in self.children)
        return first and second and first + second


@differentiates(Product)
class _Product(Node):
    def _evaluate(self) -> None:
        self.signal = core.product(*(child.operator for child in self.children))

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        first, second = self.children
        first.differentiate(panel, chain._replace(factor=chain.times(second.operator)))
        second.differentiate(panel, Chain(chain.scale, chain.times(first.operator)))


@differentiates(Power)
class _Power(Node):
    def __init__(self, kernel: Power, binding: Binding) -> None:
        super().__init__(kernel, binding)
        self._exponent = kernel.exponent

    def _evaluate(self) -> None:
        self.signal = core.power(self.children[0].operator, 1, self._exponent)

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        panel.add(self.operator, chain)
        slope = chain.times(core.power(self.children[0].operator, 1, max(self._exponent - 1, 0)))
        self.children[0].differentiate(panel, Chain(chain.scale * self._exponent, slope))


@differentiates(Exp)
class _Exp(Node):
    def _evaluate(self) -> None:
        inner = self.children[0].operator
        self.signal = core.exponential(inner, np.zeros(inner.rows), np.zeros(inner.rows))

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        panel.add(self.operator, chain)
        self.children[0].differentiate(panel, Chain(chain.scale, chain.times(self.operator)))


@differentiates(Normalized)
class _Normalized(Node):
    """N_ij = r_i K_ij r_j, where r_i = 1 / sqrt(K_ii).

    Its derivative is r_i dK_ij r_j - N_ij (h_i + h_j), where h_i = r_i^2 dK_ii / 2.
    """

    def _evaluate(self) -> None:
        k_xx = (inner := self.children[0].operator).diagonal()
        self._r = np.divide(1, np.sqrt(k_xx), out=np.zeros_like(k_xx), where=k_xx != 0)
        self.signal = core.rescaled(inner, self._r, self._r)
        self._h: Array | None = None

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        panel.add(self.operator, chain)
        r = self._r[:, None]
        outer = chain.times(core.dense(Formula("linear"), r, r))
        self.children[0].differentiate(panel, Chain(chain.scale, outer))
        if self._h is None:
            self._h = self._diagonal_slopes(panel.n_parameters) * r**2 / 2
        for position in np.flatnonzero(self._h.any(axis=0)).tolist():
            h, ones = self._h[:, [position]], np.ones_like(r)
            sums = core.dense(Formula("linear"), np.hstack([h, ones]), np.hstack([ones, h]))
            panel.add(self.operator, Chain(-chain.scale, chain.times(sums), (position,)))

    def _diagonal_slopes(self, n_parameters: int) -> Array:
        """Return dK_ii for each parameter. It is the product of (dK times I) with ones."""
        size = len(self._r)
        ones, slopes = np.ones((size, 1)), np.zeros((size, n_parameters, 1))
        for square in slices(size, _DIAGONAL_STEP):
            weights = np.zeros((len(ones[square]),) * 2)
            panel = Panel(square.start, weights, ones, np.zeros(n_parameters), slopes)
            self.children[0].differentiate(panel, Chain(factor=self._identity))
        return slopes[..., 0]
