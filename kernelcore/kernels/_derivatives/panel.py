"""A panel of the derivatives D_p of a symmetric matrix, and its contractions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from kernelcore._native import core
from kernelcore._validation.types import Array

# The expansion x^2 - 2 x z + z^2 has an error of eps x^2. Where x^2 times the kernel's slope can
# exceed this, the differences are taken directly.
_MAX_EXPANDED = 1e6


def matmul(a: Array, b: Array) -> Array:
    """Return a @ b from SciPy's BLAS. NumPy's has other threads, which would compete with it."""
    if b.shape[1] == 1 and a.size:  # A matrix product would first copy `a`.
        is_flipped = not a.flags.f_contiguous
        return blas.dgemv(1, a.T if is_flipped else a, b[:, 0], trans=is_flipped)[:, None]
    (b, flip_b), (a, flip_a) = ((m, True) if m.flags.f_contiguous else (m.T, False) for m in (b, a))
    return blas.dgemm(1, b, a, trans_a=flip_b, trans_b=flip_a).T


class Chain(NamedTuple):
    """The chain rule from a whole kernel down to one part, whose derivatives it multiplies.

    It does so entry by entry, by `scale` and by the matrix `factor`. `amplitudes` are the positions
    in theta of the coefficients above the part, whose derivatives are the part's own values.
    """

    scale: float = 1.0
    factor: core.Operator | None = None
    amplitudes: tuple[int, ...] = ()

    def times(self, operator: core.Operator) -> core.Operator:
        return operator if self.factor is None else core.product(self.factor, operator)


class Panel:
    """Adds up the contractions of the panel of each D_p that begins at row and column `first`.

    `sums[p]` gains sum_ij weights_ij (D_p)_ij over the panel, which has the shape of `weights`.
    `products[:, p]` gains what the panel and its mirror image add to D_p @ vectors.
    """

    def __init__(
        self, first: int, weights: Array, vectors: Array, sums: Array, products: Array
    ) -> None:
        self._contraction = core.Contraction(first, weights, vectors, sums, products)
        self._weights, self._vectors, self._sums, self._products = weights, vectors, sums, products
        self.n_parameters = len(sums)
        self._rows, self._columns = (slice(first, first + count) for count in weights.shape)

    def add(
        self,
        operator: core.Operator,
        chain: Chain,
        slopes: Iterable[tuple[int, int, float]] = (),
        out: Array | None = None,
    ) -> float:
        """Add the values for the chain's amplitudes, and these slopes, in one pass of the core."""
        terms = [(core.VALUE, position, chain.scale) for position in chain.amplitudes]
        terms += [(slope, position, chain.scale * scale) for slope, position, scale in slopes]
        return self._contraction.add(operator, chain.factor, terms, out)

    def add_identity(self, chain: Chain) -> None:
        """Like `add` for the identity matrix, but it visits only the diagonal."""
        columns = self._columns
        values = chain.scale * (chain.factor.diagonal()[columns, None] if chain.factor else 1)
        for position in chain.amplitudes:
            self._sums[position] += (self._weights.diagonal()[:, None] * values).sum()
            self._products[columns, position] += values * self._vectors[columns]

    def add_per_feature(
        self,
        operator: core.Operator,
        chain: Chain,
        slopes: Iterable[tuple[int, int, float]],
        position: int,
        scale: float,
        X: Array,
    ) -> None:
        """Like `add`, but also add scale dk/du (x_f - z_f)^2 at `position` + f for each f.

        These are the derivatives in a length scale for each feature. Expanding the square turns all
        their contractions into one matrix product. The features `X` must be centred.
        """
        rows, columns, vectors = self._rows, self._columns, self._vectors
        entries, scale = slice(position, position + X.shape[1]), scale * chain.scale
        matrix, width = np.empty_like(self._weights), self._weights.shape[1]
        steepness = max(self.add(operator, chain, slopes, matrix), 1)
        matrix.flat[: width**2 : width + 1] = 0  # where the expansion would leave rounding errors

        def times(matrix: Array, left: slice, right: slice, vectors: Array) -> Array:
            return _sums_of_squares(matrix, X[left], X[right], scale * vectors, steepness)

        if vectors.size:
            self._products[rows, entries] += times(matrix, rows, columns, vectors[columns])
            if (below := slice(columns.stop, rows.stop)).start < below.stop:
                mirrored = matrix[width:].T
                self._products[columns, entries] += times(mirrored, columns, below, vectors[below])
        matrix *= self._weights
        self._sums[entries] += times(matrix, rows, columns, np.ones((width, 1))).sum(axis=(0, 2))


def _sums_of_squares(matrix: Array, X: Array, Z: Array, vectors: Array, steepness: float) -> Array:
    """Return sum_j matrix_ij (X_if - Z_jf)^2 vectors_jt, with the axes i, f and t."""
    x, z, v, n_features = X[:, :, None], Z[:, :, None], vectors[:, None], X.shape[1]
    moments = np.concatenate([v, z * v, z * z * v], axis=1)
    sums = matmul(matrix, moments.reshape(len(v), -1)).reshape(len(x), *moments.shape[1:])
    result = x * (x * sums[:, :1] - 2 * sums[:, 1 : 1 + n_features]) + sums[:, 1 + n_features :]
    for f in np.flatnonzero(steepness * (Z * Z).max(axis=0) > _MAX_EXPANDED):
        result[:, f] = matmul(matrix * (x[:, f] - Z[:, f]) ** 2, vectors)
    return result
