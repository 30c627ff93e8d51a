"""Eigenpairs of a symmetric operator from a block Krylov space.

A pass over a Gram operator costs little more for several vectors than for one, so each pass adds a
whole block to the space.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernelcore._progress import Report
from kernelcore._types import Array
from kernelcore.linalg._blas import serial_blas


class KrylovSpace:
    """An orthonormal `basis`, one vector a row, with their `images` under A."""

    def __init__(
        self, multiply: Callable[[Array], Array], size: int, rng: np.random.Generator
    ) -> None:
        self._multiply, self._rng = multiply, rng
        self.basis, self.images = np.empty((0, size)), np.empty((0, size))

    def grow(self, vectors: Array) -> None:
        """Add what is new in these vectors, and random ones for any that have nothing new."""
        scale = np.abs(vectors).max(axis=1, keepdims=True)
        fresh = vectors / np.where(scale > 0, scale, 1) + 1e-13 * self._rng.standard_normal(
            vectors.shape
        )
        for _ in range(2):  # the second pass restores what cancellation took from the first
            fresh -= fresh @ self.basis.T @ self.basis
            fresh = np.linalg.qr(fresh.T)[0].T
        self.basis = np.concatenate([self.basis, fresh])
        self.images = np.concatenate([self.images, self._multiply(fresh)])

    def projection(self) -> Array:
        """basis A basis', whose eigenvalues lie within the range of A's."""
        return self.basis @ self.images.T


@dataclass(frozen=True)
class Eigenpairs:
    values: Array  # the greatest first
    vectors: Array
    least: float  # the least eigenvalue that was seen
    error: float = 0.0  # the greatest |A v - value v| over the greatest value, if above the goal


@serial_blas()
def leading_eigenpairs(
    multiply: Callable[[Array], Array],
    size: int,
    count: int,
    *,
    tol: float,
    noise: float,
    most_passes: int,
    report: Report | None = None,
) -> Eigenpairs:
    """Block Lanczos with thick restarts, for `count` below a fifth of `size`."""
    block = min(max(count, 4), 32)
    space = KrylovSpace(multiply, size, np.random.default_rng(0))
    space.grow(np.zeros((max(block, count), size)))
    most_basis, least = min(size - block, 3 * count + 10 * block), np.inf
    for done in range(most_passes + 1):
        projection = space.projection()
        values, mixes = np.linalg.eigh(projection + projection.T)
        values, mixes, least = values[::-1] / 2, mixes.T[::-1], min(least, values[0] / 2)
        wanted = mixes[: max(count, block)]
        vectors = wanted @ space.basis
        residuals = wanted @ space.images - values[: len(wanted), None] * vectors
        scale = max(np.abs(values).max(), 1e-300)
        errors = np.linalg.norm(residuals / scale, axis=1)
        error, goal = float(errors[:count].max()), max(tol, noise / scale)
        if report:
            report(done, error)
        if error <= goal or done == most_passes:
            break
        if len(space.basis) > most_basis:
            kept = mixes[: count + 3 * block]
            space.basis, space.images = kept @ space.basis, kept @ space.images
        space.grow(residuals[errors > goal][:block])
    return Eigenpairs(values[:count], vectors[:count], least, error if error > goal else 0.0)
