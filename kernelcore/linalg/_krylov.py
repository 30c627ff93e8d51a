"""A block Krylov space of a symmetric operator.

A pass over a Gram operator costs little more for several vectors than for one, so each pass adds a
whole block to the space.
"""

from collections.abc import Callable

import numpy as np

from kernelcore._types import Array


class KrylovSpace:
    """An orthonormal `basis`, one vector a row, with their `images` under A.

    `projection` is basis A basis', whose eigenvalues lie within the range of A's. Each of its
    entries comes from the earlier of the two images.
    """

    def __init__(
        self, multiply: Callable[[Array], Array], size: int, room: int, rng: np.random.Generator
    ) -> None:
        self._multiply, self._rng, self._store = multiply, rng, np.empty((2, room, size))
        self.basis, self.images = self._store[:, :0]
        self.projection = np.empty((0, 0))

    def grow(self, vectors: Array) -> None:
        """Add what is new in these vectors, and random ones for any that have nothing new."""
        scale = np.abs(vectors).max(axis=1, keepdims=True)
        fresh = vectors / np.where(scale > 0, scale, 1) + 1e-13 * self._rng.standard_normal(
            vectors.shape
        )
        for done in range(4):  # a further pass restores what cancellation took from the last
            fresh -= fresh @ self.basis.T @ self.basis
            columns, triangle = np.linalg.qr(fresh.T)
            fresh = columns.T
            if done and np.abs(triangle.diagonal()).min() > 0.9:
                break
        old = len(self.basis)
        self.basis, self.images = self._store[:, : old + len(fresh)]
        self.basis[old:], self.images[old:] = fresh, self._multiply(fresh)
        self.projection = np.pad(self.projection, (0, len(fresh)))
        self._project(slice(old, None))

    def restart(self, mixes: Array, first_images: Array | None = None) -> None:
        """Keep only these orthonormal combinations, perhaps with better images for the first."""
        self._store[:, : len(mixes)] = mixes @ self._store[:, : len(self.basis)]
        self.basis, self.images = self._store[:, : len(mixes)]
        if first_images is not None:
            self.images[: len(first_images)] = first_images
        self.projection = np.empty((len(mixes), len(mixes)))
        self._project(slice(None))

    def _project(self, rows: slice) -> None:
        self.projection[rows] = self.basis[rows] @ self.images.T
        self.projection = np.tril(self.projection) + np.tril(self.projection, -1).T
