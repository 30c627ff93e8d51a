"""The kernel on encoded rows, and its gradient in its weights.

    k(x, z) = share exp(-|u(x) - u(z)|_1) + (1 - share) Matern32(|w(x) - w(z)|_2)

The maps u and v take each position through a rising, piecewise linear function, and each level to a
coordinate of its own. Then w = [v, M'v] adds some mixtures of the coordinates of v. The first term
is rough and follows the axes. The second is smooth, and may turn.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.references import References, derived_from
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._kernel import Kernel, Traits
from kernelcore.kernels._rows import Formula
from kernelcore.kernels._tabular.encoding import TableEncoding

_FORMULAS = Formula("laplacian"), Formula("matern32", math.sqrt(3))


class WarpedKernel(Kernel):
    """The kernel above. encoding.py describes its samples and the order of the pieces.

    Attributes:
        weights: Two rows, for u and for v: the rise of each piece, and the value of each level.
        mixing: M, with a row for each position and then for each level.
        share: The weight of the rough term.
        shape: The number of positions in a row, and the number of pieces that each has.
    """

    _traits = Traits(reader=None, is_thread_safe=True)

    def __init__(self, weights: Array, mixing: Array, share: float, shape: tuple[int, int]) -> None:
        self.weights = weights
        self.mixing = mixing
        self.share = share
        self.shape = shape

    @classmethod
    def unlearned(cls, encoding: TableEncoding) -> Self:
        """Return the kernel that weighs all columns alike, and has no mixtures."""
        used, (count, knots) = max(1, encoding.is_used().sum()), encoding.knots.shape
        weights = np.outer([1 / used, 0.7 / math.sqrt(used)], encoding.start_weights)
        mixing = np.empty((weights.shape[1] - count * (knots - 2), 0))
        return cls(weights, mixing, 0.5, (count, knots - 1))

    def distances(self) -> Array:
        """Return the length of each piece in u and in w, which includes its mixtures."""
        count, length = self.shape
        gains = np.sqrt(1 + (self.mixing**2).sum(axis=1))
        gains = np.r_[np.repeat(gains[:count], length), gains[count:]]
        return np.array([self.weights[0], self.weights[1] * gains])

    def _max_diagonal(self) -> float:
        return 1.0

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        left = WarpedRows(self, X)
        if Y is None:
            return left.against(left)
        right = derived_from(Y, self, lambda rows: WarpedRows(self, rows))
        return right.against(left, cached=isinstance(Y, References))


class Gradient(NamedTuple):
    """The derivatives of sum_ij W_ij k_ij, and that sum for each of the two terms by itself."""

    weights: Array
    mixing: Array
    sums: Array


class WarpedRows:
    """Encoded rows after a kernel's maps. `coordinates` holds u and w without the levels' own."""

    def __init__(self, kernel: WarpedKernel, rows: Array) -> None:
        self._kernel, (count, length) = kernel, kernel.shape
        positions, self._codes = rows[:, :count], rows[:, count:].astype(np.intp)
        pieces = np.minimum(positions.astype(np.intp), length - 1)
        self._fractions, self._pieces = positions - pieces, pieces + length * np.arange(count)

        rises, self._levels = (
            kernel.weights[:, : count * length],
            kernel.weights[:, count * length :],
        )
        starts = rises.reshape(2, count, length).cumsum(axis=2).reshape(2, -1) - rises
        u, v = starts.take(self._pieces, 1) + self._fractions * rises.take(self._pieces, 1)
        mixtures = np.einsum("ik,km->im", v, kernel.mixing[:count])
        if self._codes.size:
            mixtures += self._level_matrix(self._levels[1, self._codes]) @ kernel.mixing[count:]
        self.coordinates = u, np.concatenate([v, mixtures], axis=1)
        self._terms = [
            core.MixedRows(formula, coordinates, self._codes, levels)
            for formula, coordinates, levels in zip(
                _FORMULAS, self.coordinates, self._levels, strict=True
            )
        ]

    def against(self, left: "WarpedRows", *, cached: bool = False) -> core.Operator:
        """Return the kernel's operator, with these rows on its right."""
        rough, smooth = (
            right.against(other, cached=cached)
            for right, other in zip(self._terms, left._terms, strict=True)
        )
        return core.weighted_sum(self._kernel.share, rough, 1 - self._kernel.share, smooth)

    def gradient(self, W: Array) -> Gradient:
        """Differentiate sum_ij W_ij k(x_i, x_j), for a symmetric float32 matrix W."""
        (count, length), mixing, share = self._kernel.shape, self._kernel.mixing, self._kernel.share
        (rough_sum, rough), (smooth_sum, smooth) = (term.gradient(W) for term in self._terms)
        rough *= share
        smooth *= 1 - share
        by_v, by_mixtures, by_levels = np.split(smooth, [count, count + mixing.shape[1]], axis=1)
        by_v = by_v + by_mixtures @ mixing[:count].T
        by_embedding = self._level_matrix(np.ones(self._codes.shape)).T @ by_mixtures

        weights = np.array(
            [
                np.r_[self._by_rises(by_coordinates), self._by_level(by_own_levels)]
                for by_coordinates, by_own_levels in (
                    np.split(rough, [count], 1),
                    (by_v, by_levels),
                )
            ],
            float,
        )
        weights[1, count * length :] += np.einsum("lm,lm->l", by_embedding, mixing[count:])
        v = self.coordinates[1][:, :count]
        by_mixing = np.vstack([v.T @ by_mixtures, self._levels[1, :, None] * by_embedding])
        return Gradient(weights, by_mixing, np.array([rough_sum, smooth_sum]))

    def _by_rises(self, by_coordinates: Array) -> Array:
        """A row's coordinate has the whole rise of each earlier piece, and a part of its own."""
        (count, length), pieces = self._kernel.shape, self._pieces.ravel()
        within = np.bincount(pieces, by_coordinates.ravel(), count * length).reshape(count, length)
        own = np.bincount(pieces, (by_coordinates * self._fractions).ravel(), count * length)
        return (within.sum(axis=1, keepdims=True) - within.cumsum(axis=1)).ravel() + own

    def _by_level(self, by_row: Array) -> Array:
        return np.bincount(self._codes.ravel(), by_row.ravel(), self._levels.shape[1])

    def _level_matrix(self, values: Array) -> sp.csr_array:
        """Return the matrix that has each row's values in the columns of its levels."""
        rows, categories = self._codes.shape
        parts = values.ravel(), self._codes.ravel(), categories * np.arange(rows + 1)
        return sp.csr_array(parts, (rows, self._levels.shape[1]))
