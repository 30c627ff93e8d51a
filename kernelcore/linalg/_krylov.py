"""A block Krylov space of a symmetric operator.

A pass over a Gram operator costs little more for several vectors than for one, so each pass adds a
whole block of vectors to the space.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from kernelcore._validation.types import Array

# A vector that keeps less than this fraction of its norm is orthogonalised again.
_MIN_NORM_FRACTION = 0.01


@dataclass
class Subspace:
    """An orthonormal `basis` V, and the products `AV` of its vectors with A.

    `projection` is the Rayleigh-Ritz matrix V A V', whose eigenvalues lie between the smallest and
    the largest of A.
    """

    basis: Array
    AV: Array
    projection: Array


class KrylovSpace(Subspace):
    """A subspace that grows to at most `capacity` vectors.

    The entry v_i' A v_j of its projection is computed from the product of A with the earlier of the
    two vectors.
    """

    def __init__(
        self, multiply: Callable[[Array], Array], size: int, capacity: int, rng: np.random.Generator
    ) -> None:
        self._multiply, self._rng, self._store = multiply, rng, np.empty((2, capacity, size))
        self.basis, self.AV = self._store[:, :0]
        self._projection_store, self._restart_size = np.empty((capacity, capacity)), 0
        self.projection = self._projection_store[:0, :0]

    def grow(self, vectors: Array) -> None:
        """Orthonormalise the vectors against the basis and append them, which takes one pass.

        A vector that is linearly dependent on the others is replaced by a random one.
        """
        scale = np.abs(vectors).max(axis=1, keepdims=True)
        block = vectors / np.where(scale > 0, scale, 1)
        norms = np.sqrt(np.einsum("ij,ij->i", block, block)).clip(min=1)
        # This is block Gram-Schmidt, repeated until cancellation no longer spoils the
        # orthogonality.
        for _ in range(5):
            overlaps = block @ self.basis.T
            block -= overlaps @ self.basis
            reflectors, tau, _, _ = lapack.dgeqrf(block.T, overwrite_a=True)
            norm_fractions = np.abs(reflectors.diagonal()) / norms
            block = lapack.dorgqr(reflectors, tau, overwrite_a=True)[0].T
            greatest_overlap = np.abs(overlaps).max(initial=0) / norms.min()
            if norm_fractions.min() > max(_MIN_NORM_FRACTION, 10 * greatest_overlap):
                break
            dependent = norm_fractions < 1e-14
            block[dependent] = self._rng.standard_normal((dependent.sum(), block.shape[1]))
            norms = np.where(dependent, math.sqrt(block.shape[1]), 1)
        old_size = len(self.basis)
        self.basis, self.AV = self._store[:, : old_size + len(block)]
        self.basis[old_size:], self.AV[old_size:] = block, self._multiply(block)
        self._update_projection(old_size)

    def next_block(self, width: int) -> Array:
        """Return A times the last block, less its part in the space, by the Lanczos recurrence.

        That part lies in the last two blocks, except directly after a restart.
        """
        recent = slice(0 if len(self.basis) - width == self._restart_size else -2 * width, None)
        return self.AV[-width:] - self.projection[-width:, recent] @ self.basis[recent]

    def restart(self, coefficients: Array, leading_AV: Array | None = None) -> None:
        """Replace the basis by `coefficients @ basis`, for coefficients with orthonormal rows.

        If `leading_AV` is given, it holds more accurate products for the first of the new vectors.
        """
        self._store[:, : len(coefficients)] = coefficients @ self._store[:, : len(self.basis)]
        self.basis, self.AV = self._store[:, : len(coefficients)]
        if leading_AV is not None:
            self.AV[: len(leading_AV)] = leading_AV
        self._restart_size = len(coefficients)
        self._update_projection(0)

    def _update_projection(self, first: int) -> None:
        """Compute the rows and columns of `projection` from `first` on."""
        self.projection = self._projection_store[: len(self.basis), : len(self.basis)]
        rows = self.basis[first:] @ self.AV.T
        square = rows[:, first:]
        square[:] = np.where(np.tri(len(square), dtype=bool), square, square.T)
        self.projection[first:], self.projection[:, first:] = rows, rows.T
