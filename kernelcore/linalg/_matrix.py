"""A Gram matrix with weights and centring, never stored."""

import functools

import numpy as np

from kernelcore._native import core
from kernelcore._types import Array
from kernelcore.linalg._blas import serial_blas


def precision_of(operator: core.Operator) -> float:
    """The core computes its own kernels in float64; the user's values are as they came."""
    return float(np.finfo(np.float32 if operator.single and not operator.symmetric else float).eps)


class GramMatrix:
    """A = P R K R P, over the samples whose weight is not zero.

    R is the diagonal of the weights' roots. If `centred`, P projects out the unit vector u along
    those roots, which centres the samples in feature space; otherwise it is the identity.
    Vectors are rows, here and in all of this package.
    """

    @serial_blas()
    def __init__(self, operator: core.Operator, weights: Array, *, centred: bool) -> None:
        self.operator, self.samples = operator, np.flatnonzero(weights)
        self.size, self.roots = len(self.samples), np.sqrt(weights[self.samples])
        self._weighted = bool((self.roots != 1).any())
        self.kernel_diagonal = operator.diagonal()
        self._diagonal = self.kernel_diagonal[self.samples] * weights[self.samples]
        # Rounding can move an eigenvalue by about this much.
        self.noise = 8 * precision_of(operator) * float(np.abs(self._diagonal).sum())
        self.u: Array | None = self.roots / np.linalg.norm(self.roots) if centred else None
        self._image_of_u: Array | None = None

    @property
    def image_of_u(self) -> Array:
        """R K R u. It shares the first product in float64, unless it is needed before that."""
        if self._image_of_u is None:
            self.multiply(np.empty((0, self.size)))
        assert self._image_of_u is not None
        return self._image_of_u

    @functools.cached_property
    def _v(self) -> Array:
        """P M P = M - u v' - v u', with v = M u - (u' M u) u / 2."""
        assert self.u is not None
        return self.image_of_u - (self.u * self.image_of_u).sum() * self.u / 2

    def project(self, vectors: Array) -> Array:
        return (
            vectors
            if self.u is None
            else vectors - np.outer(np.einsum("ij,j", vectors, self.u), self.u)
        )

    def multiply(self, vectors: Array, *, single: bool = False) -> Array:
        """One pass over the matrix. With `single`, the caller must verify its result in float64."""
        vectors = self.project(vectors)
        if self.u is None or single or self._image_of_u is not None:
            return self.project(self._uncentred_product(vectors, single=single))
        images = self._uncentred_product(np.vstack([self.u, vectors]), single=False)
        self._image_of_u = images[0].copy()
        return self.project(images[1:])

    def _uncentred_product(self, vectors: Array, *, single: bool) -> Array:
        coefficients = core.Coefficients(vectors * self.roots)
        if self.operator.symmetric:
            sums = self.operator.apply_symmetric(coefficients, self.samples, single=single)
        else:
            sums = self.operator.apply(coefficients, self.samples, self.samples)
        return sums.T * self.roots

    def diagonal(self) -> Array:
        return self._diagonal - (0 if self.u is None else 2 * self.u * self._v)

    def uncentred_block(
        self, rows: Array | slice, columns: Array | slice, *, single: bool = False
    ) -> Array:
        """Entries of R K R."""
        values = self.operator.block(self.samples[rows], self.samples[columns], single=single)
        if self._weighted:
            values *= self.roots[rows, None]
            values *= self.roots[columns]
        return values

    def block(self, rows: Array | slice, columns: Array | slice) -> Array:
        values = self.uncentred_block(rows, columns)
        if self.u is not None:
            values -= (
                np.c_[self.u[rows], self._v[rows]] @ np.c_[self._v[columns], self.u[columns]].T
            )
        return values

    def eigenpairs(self) -> tuple[Array, Array]:
        """All of them, the greatest first, from the stored matrix."""
        stored, weights = self.operator.block(self.samples, self.samples), self.roots**2
        if self.u is not None:  # by means, which lose fewer digits than the terms in u and v
            stored -= weights @ stored / weights.sum()
            stored -= (stored @ weights / weights.sum())[:, None]
        stored *= self.roots
        stored *= self.roots[:, None]
        values, vectors = np.linalg.eigh(stored)
        return values[::-1], vectors.T[::-1]
