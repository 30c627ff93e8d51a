"""Eigenpairs of a symmetric operator from a block Krylov space.

A pass over a Gram operator costs about the same for one vector as for a few dozen, so each pass
adds a whole block to the space.
"""

from collections.abc import Callable

import numpy as np

from kernelcore._types import Array


class KrylovSpace:
    """An orthonormal `basis`, one vector a row, with `images` = basis A'."""

    def __init__(
        self, multiply: Callable[[Array], Array], size: int, block: int, rng: np.random.Generator
    ) -> None:
        """`multiply` maps vectors, one a row, to their products with A."""
        self._multiply, self._block, self._rng = multiply, block, rng
        self.basis, self.images = np.empty((0, size)), np.empty((0, size))

    def grow(self) -> None:
        """Add a block: what is new in the last images, or random vectors where nothing is."""
        size = self.basis.shape[1]
        count = min(self._block, size - len(self.basis))
        fresh = self.images[-count:].copy() if len(self.basis) else np.zeros((count, size))
        scale = np.abs(fresh).max(axis=1, keepdims=True)
        fresh /= np.where(scale > 0, scale, 1)
        fresh += 1e-13 * self._rng.standard_normal(fresh.shape)
        for _ in range(3):  # the later passes restore what cancellation took from the first
            fresh -= fresh @ self.basis.T @ self.basis
            fresh = np.linalg.qr(fresh.T)[0].T
        self.basis = np.concatenate([self.basis, fresh])
        self.images = np.concatenate([self.images, self._multiply(fresh)])

    def projection(self) -> Array:
        """basis A basis', whose eigenvalues lie within the range of A's."""
        return self.basis @ self.images.T
