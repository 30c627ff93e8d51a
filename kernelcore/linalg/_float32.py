"""What makes products in float32 safe for Lanczos iteration.

They only propose vectors. Every eigenvalue, residual and Rayleigh quotient that is returned comes
from a float64 product with those vectors, which we call a verification. Nothing is assumed about
the error of float32.

The first verification comes when the eigenvectors have nearly converged. The iteration continues
from their float64 products, so later float32 products contribute only small corrections, whose
rounding errors are correspondingly small.

A small residual shows that a pair is an eigenpair, but not that it is a leading one: float32 may
have lost a whole direction through underflow or cancellation. So the error of float32 is also
measured on random probe vectors, and float32 has failed if that error could hide an eigenvalue.
"""

import math
from dataclasses import replace

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._krylov import KrylovSpace, Subspace
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._ritz import EigenProblem, RitzPairs

# The first verification happens at this relative residual, which float32 usually reaches easily.
# Verifications are at most this many passes apart. Both constants affect only the time.
_FIRST_VERIFICATION_RESIDUAL, _MAX_UNVERIFIED_PASSES = 3e-5, 16
# For r standard normal vectors g, |E| <= 10 sqrt(2 / pi) max |E g| with probability 1 - 10^-r
# (Halko, Martinsson and Tropp's estimate of a norm).
PROBES, _PROBE_FACTOR = 3, 10 * math.sqrt(2 / math.pi)
# The starting block is computed from this many rows of the matrix. That saved one or two passes in
# ten, and twice as many rows saved no more time.
START_ROWS = 128
# Fewer rows are used if they would exceed this many entries, since NumPy would delay Ctrl-C.
_MAX_START_ENTRIES = 2**23
# This many of the rows are also computed in float32, so that no pass is spent on float32 where it
# is too inaccurate.
_SCREENED_ROWS = 16


class Float32Products:
    """Multiplies in float32, and decides when to verify and whether float32 `has_failed`."""

    def __init__(self, problem: EigenProblem, rng: np.random.Generator) -> None:
        self._problem, self._matrix, self._count = problem, problem.matrix, problem.count
        self._probes = self._matrix.project(rng.standard_normal((PROBES, self._matrix.size)))
        self._probe_products, self._error = np.empty(0), math.inf
        self.passes, self.has_failed = 0, False
        self._last_verified_pass, self._previous_excess = 0, math.inf
        # We track the smallest Rayleigh quotient in float64, and the vector with the smallest one
        # in float32, which the next verification evaluates.
        self._min_rayleigh = self._lowest_value = math.inf
        self._lowest_vector = np.empty(0)

    def multiply(self, vectors: Array) -> Array:
        """The first pass also multiplies the probes."""
        self.passes += 1
        if self.passes > 1:
            return self._matrix.multiply(vectors, float32=True)
        AV = self._matrix.multiply(np.vstack([vectors, self._probes]), float32=True)
        self._probe_products = AV[len(vectors) :]
        return AV[: len(vectors)]

    def check(self, space: KrylovSpace, width: int, is_last: bool) -> RitzPairs | Eigenpairs:
        """Return the verified pairs if the search is over, and else the Ritz pairs to improve."""
        while True:
            ritz = RitzPairs(self._problem, space, len(space.basis), max(self._count, width))
            if ritz.values[-1] < self._lowest_value:
                self._lowest_value = ritz.values[-1]
                self._lowest_vector = ritz.coefficients[-1] @ ritz.basis
            if not (is_last or self._needs_verification(ritz)):
                return ritz
            pairs, AV = self._verify(ritz)
            if pairs.converged or is_last or self.has_failed:
                return pairs
            space.restart(ritz.coefficients, AV)

    def _needs_verification(self, ritz: RitzPairs) -> bool:
        """Return whether the Ritz pairs seem converged, or float32 cannot improve them further."""
        norms = ritz.residual_norms[: self._count]
        if (norms <= ritz.tolerances[: self._count]).all():
            return True
        unverified_passes = self.passes - max(self._last_verified_pass, 1)
        if unverified_passes == 0:
            return False
        if not self._last_verified_pass and norms.max() <= _FIRST_VERIFICATION_RESIDUAL:
            return True
        # In exact arithmetic a residual is orthogonal to the space, so its part in the space
        # measures the rounding errors.
        rounding = ritz.relative_norms(ritz.residuals[: self._count] @ ritz.basis.T)
        return rounding.max() > norms.max() / 2 or unverified_passes >= _MAX_UNVERIFIED_PASSES

    def _verify(self, ritz: RitzPairs) -> tuple[Eigenpairs, Array]:
        """Return the wanted pairs as float64 gives them, and the products of their Ritz vectors."""
        count, vectors = self._count, ritz.vectors[: self._count]
        probes = self._probes[: 0 if self._last_verified_pass else PROBES]
        products = self._matrix.multiply(np.vstack([vectors, self._lowest_vector, probes]))
        if len(probes):
            differences = products[-PROBES:] - self._probe_products
            self._error = _PROBE_FACTOR * np.hypot.reduce(differences, axis=1).max()
        AV, lowest = products[:count], self._lowest_vector @ products[count]
        space = Subspace(vectors, AV, vectors @ AV.T)
        exact = RitzPairs(self._problem, space, count, count, min(self._min_rayleigh, lowest))
        # By Weyl's inequality, an error matrix E moves no eigenvalue by more than |E|. It must be
        # too small to swap a wanted eigenvalue with an unwanted one.
        is_trusted = bool(2 * self._error < exact.values[-1] - ritz.values[: count + 1][-1])
        excess, pairs = (exact.residual_norms / exact.tolerances).max(), exact.eigenpairs()
        self.has_failed = not is_trusted or excess > max(1, self._previous_excess / 2)
        self._last_verified_pass, self._previous_excess = self.passes, excess
        self._min_rayleigh = exact.min_rayleigh
        return replace(pairs, converged=pairs.converged and is_trusted), AV


@serial_blas()
def start_from_rows(matrix: GramMatrix, count: int, rng: np.random.Generator) -> tuple[Array, bool]:
    """Return `count` starting vectors, the best last, and whether float32 is worth a pass.

    They are the leading right singular directions of some rows, plus noise for what those miss.
    """
    n_rows = max(min(START_ROWS, _MAX_START_ENTRIES // matrix.size), count + 1)
    drawn = rng.permutation(matrix.size)[:n_rows]
    uncentred = matrix.uncentred_block(drawn, slice(None))
    rows = _centred_rows(matrix, uncentred)
    rows = rows / max(np.abs(rows).max(), 1e-300)
    leading = np.linalg.eigh(rows @ rows.T)[1].T[-count:] @ rows
    noise = 0.01 * leading.std(axis=1, keepdims=True) * rng.standard_normal(leading.shape)
    return leading + noise, _is_float32_promising(matrix, drawn, uncentred)


def _centred_rows(matrix: GramMatrix, rows: Array) -> Array:
    """Centre some rows of R K R approximately, if the matrix is centred.

    Their own mean stands in for the mean of all rows, which would take a pass.
    """
    if matrix.u is None:
        return rows
    rows = matrix.project(rows)
    return rows - rows.mean(axis=0)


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
