"""A kernel that is bound to samples, and gives bands of its Gram matrix and of its derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._derivatives.blocks import Band, Block, Dense
from kernelcore.kernels._kernel import Kernel

# A matrix without hyperparameters is kept between evaluations if an entry takes this many cycles,
# as on strings and in Python. That is about a fifth of its share of a small factorisation.
_MIN_COST_TO_KEEP = 20

# A position in theta, and the derivatives with respect to the entries that start there.
Derivative = tuple[int, Block]


@dataclass(frozen=True)
class Binding:
    """Samples, and the position in theta of each free hyperparameter, by kernel and name.

    Without any positions, the matrix is computed only once, so nothing is worth keeping.
    """

    X: Samples
    positions: Mapping[tuple[Kernel, str], int] = field(default_factory=dict)

    def has_free_hyperparameters(self, kernel: Kernel) -> bool:
        return any(owner is kernel for owner, _ in self.positions) or any(
            self.has_free_hyperparameters(getattr(kernel, name)) for name in kernel._operands
        )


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
    """A kernel on fixed samples. Call `update` whenever the kernel's parameters have changed."""

    children: tuple["Node", ...] = ()

    def update(self) -> None:
        for child in self.children:
            child.update()

    @abstractmethod
    def terms(self, band: Band) -> list[Block]:
        """Return dense and diagonal blocks whose sum is the band of the Gram matrix."""

    @abstractmethod
    def derivatives(self, band: Band) -> Iterator[Derivative]:
        """Yield the band of the derivative with respect to each free hyperparameter, once."""

    def length_scales(self) -> Iterator[LengthScale]:
        for child in self.children:
            yield from child.length_scales()

    def amplitudes(self, band: Band) -> Iterator[tuple[int, float]]:
        """Yield the position of each variance, and the mean diagonal entry that it multiplies."""
        for child in self.children:
            yield from child.amplitudes(band)


def band_of(operator: core.Operator, band: Band) -> Array:
    return operator.block(np.arange(band.first, band.size), np.arange(band.first, band.last))


class FixedNode(Node):
    """Any kernel, as a matrix that does not depend on theta."""

    def __init__(self, kernel: Kernel, binding: Binding) -> None:
        self._operator = kernel._bind(binding.X, None)
        self._keeps = bool(binding.positions) and self._operator.cost >= _MIN_COST_TO_KEEP
        self._bands: dict[Band, Array] = {}

    def terms(self, band: Band) -> list[Block]:
        if band not in self._bands:
            if not self._keeps:
                self._bands.clear()
            self._bands[band] = band_of(self._operator, band)
        return [Dense(band, self._bands[band])]

    def derivatives(self, band: Band) -> Iterator[Derivative]:
        return iter(())


@singledispatch
def _node_class(kernel: Kernel, binding: Binding) -> Node:
    return FixedNode(kernel, binding)


def differentiates(*kinds: type) -> Callable[[Callable[..., Node]], Callable[..., Node]]:
    """Register a function of a kernel and a binding, or a class, that makes the node of kernels."""

    def register(make: Callable[..., Node]) -> Callable[..., Node]:
        for kind in kinds:
            _node_class.register(kind, make)
        return make

    return register


def make_node(kernel: Kernel, binding: Binding) -> Node:
    if not binding.has_free_hyperparameters(kernel):
        return FixedNode(kernel, binding)
    return _node_class(kernel, binding)
