"""A block Krylov space of a symmetric operator.

A pass over a Gram operator costs little more for several vectors than for one, so each pass adds a
whole block to the space.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from kernelcore._validation.types import Array

# A vector that keeps less than this share of its length is orthogonalised again.
_MIN_SHARE = 0.01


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
        self._projections, self._kept = np.empty((room, room)), 0
        self.projection = self._projections[:0, :0]

    def grow(self, vectors: Array) -> None:
        """Add what is new in these vectors, and random ones for any that have nothing new."""
        scale = np.abs(vectors).max(axis=1, keepdims=True)
        fresh = vectors / np.where(scale > 0, scale, 1)
        lengths = np.sqrt(np.einsum("ij,ij->i", fresh, fresh)).clip(min=1)
        for _ in range(5):  # a further pass restores what cancellation took from the last
            known = fresh @ self.basis.T
            fresh -= known @ self.basis
            reflectors, factors, _, _ = lapack.dgeqrf(fresh.T, overwrite_a=True)
            shares = np.abs(reflectors.diagonal()) / lengths
            fresh = lapack.dorgqr(reflectors, factors, overwrite_a=True)[0].T
            if shares.min() > max(_MIN_SHARE, 10 * np.abs(known).max(initial=0) / lengths.min()):
                break
            lost = shares < 1e-14
            fresh[lost] = self._rng.standard_normal((lost.sum(), fresh.shape[1]))
            lengths = np.where(lost, math.sqrt(fresh.shape[1]), 1)
        old = len(self.basis)
        self.basis, self.images = self._store[:, : old + len(fresh)]
        self.basis[old:], self.images[old:] = fresh, self._multiply(fresh)
        self._project(old)

    def next_block(self, width: int) -> Array:
        """The last block's images less their parts in the space, by Lanczos's recurrence."""
        recent = slice(0 if len(self.basis) - width == self._kept else -2 * width, None)
        return self.images[-width:] - self.projection[-width:, recent] @ self.basis[recent]

    def restart(self, mixes: Array, first_images: Array | None = None) -> None:
        """Keep only these orthonormal combinations, perhaps with better images for the first."""
        self._store[:, : len(mixes)] = mixes @ self._store[:, : len(self.basis)]
        self.basis, self.images = self._store[:, : len(mixes)]
        if first_images is not None:
            self.images[: len(first_images)] = first_images
        self._kept = len(mixes)
        self._project(0)

    def _project(self, first: int) -> None:
        """Fill the rows and columns from `first` on."""
        self.projection = self._projections[: len(self.basis), : len(self.basis)]
        rows = self.basis[first:] @ self.images.T
        corner = rows[:, first:]
        corner[:] = np.where(np.tri(len(corner), dtype=bool), corner, corner.T)
        self.projection[first:], self.projection[:, first:] = rows, rows.T
