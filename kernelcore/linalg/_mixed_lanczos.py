"""The leading eigenpairs of a Gram matrix, by block Lanczos in mixed precision.

Most products are in float32, but they only propose vectors. Every eigenvalue and residual that is
returned, and the least eigenvalue, comes from the float64 product of those same vectors. Nothing is
assumed about the error of float32.

The first such verification comes when the eigenvectors are nearly found. The search goes on from
their float64 images, so later products add only small corrections, whose rounding is as small.

A small residual shows that a pair is an eigenpair, but not that it is a leading one: float32 may
have lost a whole direction, by underflow or cancellation. So the error of float32 is also measured
on random vectors, and the search starts again in float64 if it could hide an eigenvalue.
"""

import math
from dataclasses import replace

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._eigenpairs import Eigenpairs, residual_goals
from kernelcore.linalg._krylov import KrylovSpace
from kernelcore.linalg._matrix import GramMatrix

# The first verification is due at this relative residual, which float32 usually reaches with ease,
# and any is due after this many passes. Both affect only the time.
_FIRST_GOAL, _MAX_UNVERIFIED = 3e-5, 16
# For r standard normal vectors g, |E| <= 10 sqrt(2 / pi) max |E g| with probability 1 - 10^-r
# (Halko, Martinsson and Tropp's estimate of a norm).
_PROBES, _PROBE_FACTOR = 3, 10 * math.sqrt(2 / math.pi)
# Starting from this many rows saved one or two passes in ten; twice as many saved no time.
_START_ROWS = 128
# They are fewer beyond this many entries, on which NumPy would keep Ctrl-C waiting.
_MAX_START_ENTRIES = 2**23
# This many of them are also computed in float32, so that no pass is spent where it is useless.
_SCREENED_ROWS = 16
# A search usually takes this many passes in float32, and this many in float64.
_FLOAT32_PASSES, _DOUBLE_PASSES = 12, 2


def block_width(count: int) -> int:
    return min(max(count, 4), 32)


def mixed_pass_cost(matrix: GramMatrix, count: int) -> float:
    """A product in float32, and the Ritz pairs of a basis that is half full."""
    width = block_width(count)
    basis = 2 * count + 5 * width
    ritz = costs.all_eigenpairs(basis) + 10 * matrix.size * basis * (costs.READ + count / 8)
    return matrix.product_cost(width, float32=True) + 3 * costs.STEP + costs.SERIAL * ritz


def mixed_lanczos_cost(matrix: GramMatrix, count: int) -> float:
    if not matrix.has_faster_float32:
        return math.inf
    start = costs.pivoted_cholesky(matrix.size, _START_ROWS, matrix.operator.cost)
    passes = _FLOAT32_PASSES * max(1, count / block_width(count))
    verified = _DOUBLE_PASSES * matrix.product_cost(count + _PROBES)
    return start + passes * mixed_pass_cost(matrix, count) + verified


@serial_blas()
def mixed_lanczos(
    matrix: GramMatrix, count: int, *, tol: float, most_passes: int, report: Report | None = None
) -> Eigenpairs:
    """For a `count` below a fifth of the size.

    If the passes run out, the result is the verified one with the greatest sum of eigenvalues.
    """
    search, passes, best = _Search(matrix, count, tol), 0, None
    while True:
        if report:
            report(passes, search.errors[:count].max())
        if passes < most_passes and not search.is_due():
            search.grow()
            passes += 1
            continue
        found = search.verify()
        if found.converged:
            return found
        if best is None or found.values.sum() > best.values.sum():
            best = found
        if passes == most_passes:
            return replace(best, least=found.least)
        if search.float32_failed:
            search.start_in_float64()
            passes += 1


class _Search:
    """A Krylov space, and its Ritz pairs. Errors and goals are shares of `_scale`."""

    def __init__(self, matrix: GramMatrix, count: int, tol: float) -> None:
        self._matrix, self._count, self._tol = matrix, count, tol
        self._block, self._rng = block_width(count), np.random.default_rng(0)
        self._width = max(count, self._block)
        self._most_basis = min(matrix.size - self._block, 3 * count + 10 * self._block)
        self._space = KrylovSpace(
            self._multiply, matrix.size, self._most_basis + self._block, self._rng
        )
        start_rows = min(_START_ROWS, _MAX_START_ENTRIES // matrix.size)
        drawn = self._rng.permutation(matrix.size)[: max(start_rows, self._width + 1)]
        rows = matrix.uncentred_block(drawn, slice(None))
        self._start = _start_from(_variation(matrix, rows), self._width, self._rng)
        self._single = _is_float32_promising(matrix, drawn, rows)
        self.float32_failed = False
        self._probes = matrix.project(self._rng.standard_normal((_PROBES, matrix.size)))
        self._single_probe_images: Array | None = None
        self._float32_error: float | None = None
        self._unverified_passes, self._last_excess = 0, math.inf
        # The least float64 Rayleigh quotient, and the vector with the least one in float32.
        self._least = math.inf
        self._lowest_value, self._lowest_vector = math.inf, np.empty(0)
        self._space.grow(self._start)
        self._solve()

    def grow(self) -> None:
        """One pass, which adds the residuals that are above their goals to the space."""
        if len(self._space.basis) > self._most_basis:
            self._restart()
        self._space.grow(self._residuals[self.errors > self._goals][: self._block])
        self._unverified_passes += 1
        self._solve()

    def is_due(self) -> bool:
        """Whether the Ritz pairs seem to be found, or float32 can take them no further."""
        errors = self.errors[: self._count]
        if (errors <= self._goals[: self._count]).all():
            return True
        if not self._single or self._unverified_passes == 0:
            return False
        if self._float32_error is None and errors.max() <= _FIRST_GOAL:
            return True
        # Without rounding, a residual is orthogonal to the space.
        rounding = self._lengths(self._residuals[: self._count] @ self._space.basis.T)
        return rounding.max() > errors.max() / 2 or self._unverified_passes >= _MAX_UNVERIFIED

    def verify(self) -> Eigenpairs:
        """The wanted pairs, with values and residuals from their float64 images."""
        vectors, images = self._vectors[: self._count], self._images[: self._count]
        if self._single:
            images = self._float64_images(vectors)
        values, mixes = np.linalg.eigh(vectors @ images.T)
        values, mixes = values[::-1], mixes.T[::-1]
        self._least = min(self._least, values[-1])
        scale = max(values[0], -self._least, 1e-300)
        rotated = mixes @ vectors
        errors = np.linalg.norm((mixes @ images - values[:, None] * rotated) / scale, axis=1)
        excess = (errors / self._goals_for(values, scale)).max()
        if not self._single:
            # The search has judged these same float64 residuals, and must not be asked again.
            met = (self.errors <= self._goals)[: self._count].all()
            return Eigenpairs(values, rotated, self._least, errors.max(), bool(met))

        trusted = self._is_float32_trusted(values[-1])
        self.float32_failed = not trusted or excess > self._last_excess / 2
        self._unverified_passes, self._last_excess = 0, excess
        converged = trusted and bool(excess <= 1)
        if not converged and not self.float32_failed:
            self._restart(images)
            self._solve()
        return Eigenpairs(values, rotated, self._least, errors.max(), converged)

    def start_in_float64(self) -> None:
        """One pass. What float32 found is dropped: it could lack a direction and yet converge."""
        self._single = self.float32_failed = False
        self._space.restart(self._mixes[:0])
        self._space.grow(self._start)
        self._solve()

    def _solve(self) -> None:
        values, mixes = np.linalg.eigh(self._space.projection)
        values, self._mixes = values[::-1], mixes.T[::-1]
        self._scale = max(np.abs(values).max(), 1e-300)
        wanted = self._mixes[: self._width]
        self._vectors, self._images = wanted @ self._space.basis, wanted @ self._space.images
        self._residuals = self._images - values[: self._width, None] * self._vectors
        self.errors = self._lengths(self._residuals)
        self._goals = self._goals_for(values[: self._width], self._scale)
        self._values = values
        if not self._single:
            self._least = min(self._least, values[-1])
        elif values[-1] < self._lowest_value:
            self._lowest_value = values[-1]
            self._lowest_vector = self._mixes[-1] @ self._space.basis

    def _goals_for(self, values: Array, scale: float) -> Array:
        return residual_goals(values, scale, self._tol, self._matrix.noise)

    def _restart(self, first_images: Array | None = None) -> None:
        full = len(self._space.basis) > self._most_basis
        kept = self._count + 3 * self._block if full else len(self._mixes)
        self._space.restart(self._mixes[:kept], first_images)

    def _multiply(self, vectors: Array) -> Array:
        """The probes share the first pass in float32."""
        if not self._single:
            return self._matrix.multiply(vectors)
        first = self._single_probe_images is None
        batch = np.vstack([vectors, self._probes]) if first else vectors
        try:
            images = self._matrix.multiply(batch, float32=True)
        except KernelOverflowError:
            images = self._matrix.multiply(batch)
            self._single = not first
        if first:
            self._single_probe_images = images[len(vectors) :]
        return images[: len(vectors)]

    def _float64_images(self, vectors: Array) -> Array:
        """The lowest vector shares each pass in float64, and the probes share the first."""
        probes = self._probes[: _PROBES if self._float32_error is None else 0]
        images = self._matrix.multiply(np.vstack([vectors, self._lowest_vector, probes]))
        self._least = min(self._least, self._lowest_vector @ images[len(vectors)])
        if len(probes):
            misses = images[-_PROBES:] - self._single_probe_images
            self._float32_error = _PROBE_FACTOR * np.hypot.reduce(misses, axis=1).max()
        return images[: len(vectors)]

    def _is_float32_trusted(self, last_value: float) -> bool:
        """Whether float32 is too exact to have swapped a wanted eigenvalue with an unwanted one.

        By Weyl's inequality, it moves no eigenvalue by more than the norm of its error.
        """
        assert self._float32_error is not None
        next_value = self._values[min(self._count, len(self._values) - 1)]
        return bool(2 * self._float32_error < last_value - next_value)

    def _lengths(self, vectors: Array) -> Array:
        with np.errstate(over="ignore"):  # where float32 underflows, the scale is far too small
            return np.linalg.norm(vectors / self._scale, axis=1)


def _variation(matrix: GramMatrix, rows: Array) -> Array:
    """Uncentred rows, centred on their own mean if the matrix is centred, which takes no pass."""
    if matrix.u is None:
        return rows
    rows = matrix.project(rows)
    return rows - rows.mean(axis=0)


def _start_from(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """The leading directions of a few rows of the matrix, with noise for whatever those miss."""
    rows = rows / max(np.abs(rows).max(), 1e-300)
    leading = np.linalg.eigh(rows @ rows.T)[1].T[-count:] @ rows
    return leading + 0.01 * leading.std(axis=1, keepdims=True) * rng.standard_normal(leading.shape)


def _is_float32_promising(matrix: GramMatrix, drawn: Array, rows: Array) -> bool:
    """Whether float32 is faster, and gets three digits of the variation within these rows."""
    if not matrix.has_faster_float32:
        return False
    try:
        rounded = matrix.uncentred_block(drawn[:_SCREENED_ROWS], slice(None), float32=True)
    except KernelOverflowError:
        return False
    rows = rows[:_SCREENED_ROWS]
    return bool(np.abs(rounded - rows).max() < 1e-3 * np.abs(_variation(matrix, rows)).max())
