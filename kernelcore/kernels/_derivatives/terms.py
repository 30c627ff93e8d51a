"""A kernel on fixed samples as a flat sum, which the core can evaluate without help from Python."""

from typing import NamedTuple

from kernelcore._validation.types import Array
from kernelcore.kernels._rows import Formula


class Monomial(NamedTuple):
    """A factor times the product of the hyperparameters at some positions, raised to `rate`."""

    factor: float = 1.0
    rate: float = 1.0
    positions: tuple[int, ...] = ()


class Radial(NamedTuple):
    """The matrix f(sum_f weights[f] (x_f - z_f)^2) of the rows `X`, where f is the formula's map.

    There is one weight for each feature, or one for all.
    """

    formula: Formula
    X: Array
    weights: list[Monomial]


class Term(NamedTuple):
    """An amplitude times a matrix. None stands for the identity."""

    matrix: Radial | Array | None
    amplitude: Monomial = Monomial()

    def times(self, factor: float, positions: tuple[int, ...]) -> "Term":
        own = self.amplitude
        return Term(self.matrix, Monomial(own.factor * factor, 1, own.positions + positions))
