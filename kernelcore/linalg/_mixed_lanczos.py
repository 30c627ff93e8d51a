"""The leading eigenpairs of a Gram matrix, by block Lanczos in mixed precision.

Most products are in float32, but they only propose vectors. Every eigenvalue, residual and Rayleigh
quotient that is returned comes from a float64 product with those vectors, which we call a
verification. Nothing is assumed about the error of float32.

The first verification comes when the eigenvectors have nearly converged. The iteration continues
from their float64 products, so later float32 products contribute only small corrections, whose
rounding errors are correspondingly small.

A small residual shows that a pair is an eigenpair, but not that it is a leading one: float32 may
have lost a whole direction through underflow or cancellation. So the error of float32 is also
measured on random probe vectors, and the iteration restarts in float64 if that error could hide an
eigenvalue.
"""

import math
from dataclasses import replace

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._eigenpairs import Eigenpairs, residual_tolerances
from kernelcore.linalg._krylov import KrylovSpace
from kernelcore.linalg._matrix import GramMatrix

# The first verification happens at this relative residual, which float32 usually reaches easily.
# Verifications are at most this many passes apart. Both constants affect only the time.
_FIRST_VERIFICATION_RESIDUAL, _MAX_UNVERIFIED_PASSES = 3e-5, 16
# For r standard normal vectors g, |E| <= 10 sqrt(2 / pi) max |E g| with probability 1 - 10^-r
# (Halko, Martinsson and Tropp's estimate of a norm).
_PROBES, _PROBE_FACTOR = 3, 10 * math.sqrt(2 / math.pi)
# The starting block is computed from this many rows of the matrix. That saved one or two passes in
# ten, and twice as many rows saved no more time.
_START_ROWS = 128
# Fewer rows are used if they would exceed this many entries, since NumPy would delay Ctrl-C.
_MAX_START_ENTRIES = 2**23
# This many of the rows are also computed in float32, so that no pass is spent on float32 where it
# is too inaccurate.
_SCREENED_ROWS = 16
# A search usually takes this many passes in float32, and this many in float64.
_FLOAT32_PASSES, _FLOAT64_PASSES = 12, 2


def block_width(count: int) -> int:
    return min(max(count, 4), 32)


def mixed_pass_cost(matrix: GramMatrix, count: int) -> float:
    """Estimate one float32 product and the Rayleigh-Ritz step on a basis that is half full."""
    width = block_width(count)
    basis_size = 2 * count + 5 * width
    ritz = costs.all_eigenpairs(basis_size) + 10 * matrix.size * basis_size * (
        costs.READ + count / 8
    )
    return (
        matrix.product_cost(width, float32=True)
        + 3 * costs.STEP_OVERHEAD
        + costs.SERIAL_SLOWDOWN * ritz
    )


def mixed_lanczos_cost(matrix: GramMatrix, count: int) -> float:
    if not matrix.has_faster_float32:
        return math.inf
    start = costs.pivoted_cholesky(matrix.size, _START_ROWS, matrix.operator.cost)
    passes = _FLOAT32_PASSES * max(1, count / block_width(count))
    verified = _FLOAT64_PASSES * matrix.product_cost(count + _PROBES)
    return start + passes * mixed_pass_cost(matrix, count) + verified


@serial_blas()
def mixed_lanczos(
    matrix: GramMatrix, count: int, *, tol: float, max_passes: int, report: Report | None = None
) -> Eigenpairs:
    """Find the `count` leading eigenpairs. `count` must be below a fifth of the matrix's size.

    If `max_passes` is reached, return the verified result with the largest sum of eigenvalues.
    """
    search, passes, best = _Search(matrix, count, tol), 0, None
    while True:
        if report:
            report(passes, search.residual_norms[:count].max())
        if passes < max_passes and not search.needs_verification():
            search.grow()
            passes += 1
            continue
        pairs = search.verify()
        if pairs.converged:
            return pairs
        if best is None or pairs.values.sum() > best.values.sum():
            best = pairs
        if passes == max_passes:
            return replace(best, min_rayleigh=pairs.min_rayleigh)
        if search.float32_failed:
            search.restart_in_float64()
            passes += 1


class _Search:
    """A Krylov space and its leading Ritz pairs.

    Residual norms and tolerances are relative to `_scale`, the largest absolute Ritz value.
    """

    def __init__(self, matrix: GramMatrix, count: int, tol: float) -> None:
        self._matrix, self._count, self._tol = matrix, count, tol
        self._block_width, self._rng = block_width(count), np.random.default_rng(0)
        self._n_ritz_pairs = max(count, self._block_width)
        self._max_basis = min(matrix.size - self._block_width, 3 * count + 10 * self._block_width)
        self._space = KrylovSpace(
            self._multiply, matrix.size, self._max_basis + self._block_width, self._rng
        )
        start_rows = min(_START_ROWS, _MAX_START_ENTRIES // matrix.size)
        drawn = self._rng.permutation(matrix.size)[: max(start_rows, self._n_ritz_pairs + 1)]
        rows = matrix.uncentred_block(drawn, slice(None))
        self._start = _starting_block(_centred_rows(matrix, rows), self._n_ritz_pairs, self._rng)
        self._use_float32 = _is_float32_promising(matrix, drawn, rows)
        self.float32_failed = False
        self._probes = matrix.project(self._rng.standard_normal((_PROBES, matrix.size)))
        self._float32_probe_products: Array | None = None
        self._float32_error: float | None = None
        self._unverified_passes, self._previous_tolerance_ratio = 0, math.inf
        # We track the smallest Rayleigh quotient in float64, and the vector with the smallest one
        # in float32, which the next verification evaluates.
        self._min_rayleigh = math.inf
        self._lowest_value, self._lowest_vector = math.inf, np.empty(0)
        self._space.grow(self._start)
        self._rayleigh_ritz()

    def grow(self) -> None:
        """Add the residuals of the unconverged Ritz pairs to the space, which takes one pass."""
        if len(self._space.basis) > self._max_basis:
            self._restart()
        self._space.grow(
            self._residuals[self.residual_norms > self._tolerances][: self._block_width]
        )
        self._unverified_passes += 1
        self._rayleigh_ritz()

    def needs_verification(self) -> bool:
        """Return whether the Ritz pairs seem converged, or float32 cannot improve them further."""
        residual_norms = self.residual_norms[: self._count]
        if (residual_norms <= self._tolerances[: self._count]).all():
            return True
        if not self._use_float32 or self._unverified_passes == 0:
            return False
        if self._float32_error is None and residual_norms.max() <= _FIRST_VERIFICATION_RESIDUAL:
            return True
        # In exact arithmetic a residual is orthogonal to the space, so its part in the space
        # measures the rounding errors.
        rounding = self._relative_norms(self._residuals[: self._count] @ self._space.basis.T)
        return (
            rounding.max() > residual_norms.max() / 2
            or self._unverified_passes >= _MAX_UNVERIFIED_PASSES
        )

    def verify(self) -> Eigenpairs:
        """Return the wanted pairs, with eigenvalues and residuals from float64 products."""
        vectors, AV = self._vectors[: self._count], self._AV[: self._count]
        if self._use_float32:
            AV = self._float64_products(vectors)
        values, rotation = np.linalg.eigh(vectors @ AV.T)
        values, rotation = values[::-1], rotation.T[::-1]
        self._min_rayleigh = min(self._min_rayleigh, values[-1])
        scale = max(values[0], -self._min_rayleigh, 1e-300)
        rotated = rotation @ vectors
        residual_norms = np.linalg.norm((rotation @ AV - values[:, None] * rotated) / scale, axis=1)
        tolerance_ratio = (residual_norms / self._tolerances_for(values, scale)).max()
        if not self._use_float32:
            # `needs_verification` judged the same residuals. Use its figures, because a verdict
            # that differed by rounding would make the caller verify for ever.
            met = (self.residual_norms <= self._tolerances)[: self._count].all()
            return Eigenpairs(values, rotated, self._min_rayleigh, residual_norms.max(), bool(met))

        trusted = self._is_float32_trusted(values[-1])
        self.float32_failed = not trusted or tolerance_ratio > self._previous_tolerance_ratio / 2
        self._unverified_passes, self._previous_tolerance_ratio = 0, tolerance_ratio
        converged = trusted and bool(tolerance_ratio <= 1)
        if not converged and not self.float32_failed:
            self._restart(AV)
            self._rayleigh_ritz()
        return Eigenpairs(values, rotated, self._min_rayleigh, residual_norms.max(), converged)

    def restart_in_float64(self) -> None:
        """Start again from the starting block, which takes one pass.

        The float32 basis is discarded, because it could lack a direction and still converge.
        """
        self._use_float32 = self.float32_failed = False
        self._space.restart(self._ritz_coefficients[:0])
        self._space.grow(self._start)
        self._rayleigh_ritz()

    def _rayleigh_ritz(self) -> None:
        """Update the Ritz pairs: an eigenpair (value, s) of V A V' gives the pair (value, s V)."""
        values, coefficients = np.linalg.eigh(self._space.projection)
        values, self._ritz_coefficients = values[::-1], coefficients.T[::-1]
        self._scale = max(np.abs(values).max(), 1e-300)
        wanted = self._ritz_coefficients[: self._n_ritz_pairs]
        self._vectors, self._AV = wanted @ self._space.basis, wanted @ self._space.AV
        self._residuals = self._AV - values[: self._n_ritz_pairs, None] * self._vectors
        self.residual_norms = self._relative_norms(self._residuals)
        self._tolerances = self._tolerances_for(values[: self._n_ritz_pairs], self._scale)
        self._values = values
        if not self._use_float32:
            self._min_rayleigh = min(self._min_rayleigh, values[-1])
        elif values[-1] < self._lowest_value:
            self._lowest_value = values[-1]
            self._lowest_vector = self._ritz_coefficients[-1] @ self._space.basis

    def _tolerances_for(self, values: Array, scale: float) -> Array:
        return residual_tolerances(values, scale, self._tol, self._matrix.noise_floor)

    def _restart(self, leading_AV: Array | None = None) -> None:
        full = len(self._space.basis) > self._max_basis
        kept = self._count + 3 * self._block_width if full else len(self._ritz_coefficients)
        self._space.restart(self._ritz_coefficients[:kept], leading_AV)

    def _multiply(self, vectors: Array) -> Array:
        """Multiply in the current precision. The first float32 pass also multiplies the probes."""
        if not self._use_float32:
            return self._matrix.multiply(vectors)
        first = self._float32_probe_products is None
        batch = np.vstack([vectors, self._probes]) if first else vectors
        try:
            AV = self._matrix.multiply(batch, float32=True)
        except KernelOverflowError:
            AV = self._matrix.multiply(batch)
            self._use_float32 = not first
        if first:
            self._float32_probe_products = AV[len(vectors) :]
        return AV[: len(vectors)]

    def _float64_products(self, vectors: Array) -> Array:
        """Multiply in float64. Each pass includes `_lowest_vector`, and the first the probes."""
        probes = self._probes[: _PROBES if self._float32_error is None else 0]
        AV = self._matrix.multiply(np.vstack([vectors, self._lowest_vector, probes]))
        self._min_rayleigh = min(self._min_rayleigh, self._lowest_vector @ AV[len(vectors)])
        if len(probes):
            differences = AV[-_PROBES:] - self._float32_probe_products
            self._float32_error = _PROBE_FACTOR * np.hypot.reduce(differences, axis=1).max()
        return AV[: len(vectors)]

    def _is_float32_trusted(self, last_value: float) -> bool:
        """Return whether float32 is too accurate to swap a wanted eigenvalue with an unwanted one.

        By Weyl's inequality, an error matrix E moves no eigenvalue by more than |E|.
        """
        assert self._float32_error is not None
        next_value = self._values[min(self._count, len(self._values) - 1)]
        return bool(2 * self._float32_error < last_value - next_value)

    def _relative_norms(self, vectors: Array) -> Array:
        # If float32 has underflowed, the scale is far too small and the quotients can overflow.
        with np.errstate(over="ignore"):
            return np.linalg.norm(vectors / self._scale, axis=1)


def _centred_rows(matrix: GramMatrix, rows: Array) -> Array:
    """Centre some rows of R K R approximately, if the matrix is centred.

    Their own mean stands in for the mean of all rows, which would take a pass.
    """
    if matrix.u is None:
        return rows
    rows = matrix.project(rows)
    return rows - rows.mean(axis=0)


def _starting_block(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Return the leading right singular directions of the rows, plus noise for what they miss."""
    rows = rows / max(np.abs(rows).max(), 1e-300)
    leading = np.linalg.eigh(rows @ rows.T)[1].T[-count:] @ rows
    return leading + 0.01 * leading.std(axis=1, keepdims=True) * rng.standard_normal(leading.shape)


def _is_float32_promising(matrix: GramMatrix, drawn: Array, rows: Array) -> bool:
    """Return whether float32 is faster, and gives three correct digits of the centred rows."""
    if not matrix.has_faster_float32:
        return False
    try:
        rounded = matrix.uncentred_block(drawn[:_SCREENED_ROWS], slice(None), float32=True)
    except KernelOverflowError:
        return False
    rows = rows[:_SCREENED_ROWS]
    return bool(np.abs(rounded - rows).max() < 1e-3 * np.abs(_centred_rows(matrix, rows)).max())
