"""A kernel that is bound to samples, and gives its Gram operator and its derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, singledispatch
from typing import NamedTuple

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._derivatives.panel import Chain, Panel
from kernelcore.kernels._derivatives.terms import Term
from kernelcore.kernels._kernel import Kernel
from kernelcore.kernels._noise import White

# A matrix without hyperparameters is kept between evaluations if an entry takes this many cycles,
# as on strings and in Python. That is about a fifth of its share of a small factorisation.
_MIN_COST_TO_KEEP = 20


class Binding(NamedTuple):
    """Samples, and the position in theta of each free hyperparameter, by kernel and name.

    `store` turns an operator into one that reads its entries from memory.
    """

    X: Samples
    positions: Mapping[tuple[Kernel, str], int]
    store: Callable[[core.Operator], core.Operator]


class LengthScale(NamedTuple):
    """A hyperparameter that sets how quickly a kernel decays, and its value for the data.

    `typical` holds the logarithms at which two typical samples are moderately correlated. They grow
    by `power * log(c)` if the kernel is made c times as wide. `distances(rows)` gives the distances
    from some samples to all, in multiples of the kernel's present width.
    """

    position: int
    typical: Array
    power: float
    distances: Callable[[Array], Array]


class Node(ABC):
    """A kernel on fixed samples. Call `update` whenever the kernel's parameters have changed.

    Its matrix is `signal` plus `noise` times the identity. The white terms of a sum are kept apart
    in that way, because they cost nothing off the diagonal. A signal of None is zero.
    """

    signal: core.Operator | None = None
    noise = 0.0

    def __init__(self, kernel: Kernel, binding: Binding) -> None:
        self._binding = binding
        self.children = [make_node(child, binding) for child in kernel._children()]

    def update(self) -> None:
        for child in self.children:
            child.update()
        self._evaluate()

    @abstractmethod
    def _evaluate(self) -> None:
        """Set `signal` and `noise` from the kernel's parameters and from the children."""

    @abstractmethod
    def differentiate(self, panel: Panel, chain: Chain) -> None:
        """Add the node's share of each derivative of the whole kernel to the panel."""

    @cached_property
    def _identity(self) -> core.Operator:
        return White()._bind(self._binding.X, None)

    @property
    def operator(self) -> core.Operator:
        if self.signal is None:
            return core.power(self._identity, self.noise, 1)
        if self.noise == 0:
            return self.signal
        return core.weighted_sum(1, self.signal, self.noise, self._identity)

    def diagonal(self) -> Array:
        return self.noise + (self.signal.diagonal() if self.signal else np.zeros(1))

    def length_scales(self) -> Iterator[LengthScale]:
        for child in self.children:
            yield from child.length_scales()

    def amplitudes(self) -> Iterator[tuple[int, Array]]:
        """Yield the position of each variance, and the diagonal that it multiplies."""
        for child in self.children:
            yield from child.amplitudes()

    def terms(self) -> list[Term] | None:
        """Return the matrix as a flat sum that holds for any theta, or None if there is none."""
        return None


class FixedNode(Node):
    """Any kernel, as a matrix that does not depend on theta."""

    def __init__(self, kernel: Kernel, binding: Binding) -> None:
        self._binding, self._bound, self.children = binding, kernel._bind(binding.X, None), []

    def _evaluate(self) -> None:
        if self.signal is None:
            is_kept = self._binding.positions and self._bound.cost >= _MIN_COST_TO_KEEP
            self.signal = self._binding.store(self._bound) if is_kept else self._bound

    def differentiate(self, panel: Panel, chain: Chain) -> None:
        panel.add(self.operator, chain)

    def terms(self) -> list[Term]:
        self.update()
        return [Term(self.operator.block())]


@singledispatch
def _node_class(kernel: Kernel, binding: Binding) -> Node:
    return FixedNode(kernel, binding)


# It registers a function of a kernel and a binding, or a class, that makes the node of a kernel.
differentiates = _node_class.register


def make_node(kernel: Kernel, binding: Binding) -> Node:
    parts = set(map(id, kernel._parts()))
    is_learned = any(id(owner) in parts for owner, _ in binding.positions)
    return (_node_class if is_learned else FixedNode)(kernel, binding)
