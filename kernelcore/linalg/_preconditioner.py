"""The preconditioner of conjugate gradients, from a low-rank approximation A ~ F' F."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve

from kernelcore._runtime.slices import column_slices
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas_if_brief
from kernelcore.linalg._direct import DirectCholesky
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._pivoted import FLOAT32_EPS, LowRankFactor, pivoted_cholesky
from kernelcore.linalg._system import ShiftedSystem

# The factor may cost as much as this many products.
_MAX_PASSES = 30
# But it may cost at most this fraction of the direct solve, since a hand-over to that wastes it.
_MAX_FRACTION = 0.15
# It is accurate enough once trace(A - F' F) is this many times alpha, which bounds the
# preconditioned condition number.
_RESIDUAL_TRACE_RATIO = 200


class LowRankPreconditioner:
    """Computes a pivoted Cholesky factor F at its first use, and keeps it.

    It may serve later systems of the same kernel and samples, with other alphas and weights.
    Without `max_rank`, the rank is limited by its cost.
    """

    def __init__(self, max_rank: int | None = None) -> None:
        self._max_rank = max_rank
        self._kept: LowRankFactor | None = None
        self._samples: Array = np.empty(0)
        self._sqrt_weights: Array = np.empty(0)

    def cost(self, system: ShiftedSystem, iterations: float) -> float:
        """Estimate computing the factor, unless it is kept, and applying it so many times."""
        size, entry_cost = system.matrix.size, system.matrix.operator.cost
        kept = self._kept_for(system)
        rank = len(kept.factor) if kept else self._rank(system)
        with_factor = size * rank * costs.READ + costs.matmul(size, rank, len(system.alphas))
        applying = iterations * (costs.STEP_OVERHEAD + 2 * costs.SERIAL_SLOWDOWN * with_factor)
        return applying if kept else applying + costs.pivoted_cholesky(size, rank, entry_cost)

    def approximation(self, system: ShiftedSystem) -> LowRankFactor:
        matrix, kept = system.matrix, self._kept_for(system)
        if kept is None:
            rank, rng = self._rank(system), np.random.default_rng(0)
            tolerance, float32 = _trace_tolerance(system), _suits_float32(system)
            with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
                kept = pivoted_cholesky(matrix, rank, rng, tolerance, float32=float32)
        elif not np.array_equal(self._sqrt_weights, matrix.sqrt_weights):
            # Other weights scale each sample's column, and move the centre.
            ratios = matrix.sqrt_weights / self._sqrt_weights
            factor = matrix.project(kept.factor * ratios).astype(kept.factor.dtype, copy=False)
            trace = kept.residual_trace * np.mean(ratios**2)
            kept = replace(kept, factor=factor, exhausted=False, residual_trace=trace)
        self._kept, self._samples, self._sqrt_weights = kept, matrix.samples, matrix.sqrt_weights
        return kept

    def is_accurate(self, system: ShiftedSystem) -> bool:
        """Return whether the factor is so close to A that a few iterations will do."""
        low_rank = self.approximation(system)
        return low_rank.exhausted or low_rank.residual_trace <= _trace_tolerance(system)

    def eigenpairs(self, system: ShiftedSystem) -> Eigenpairs | None:
        """Return the non-zero eigenpairs of A, if the factor reproduces it."""
        return self.approximation(system).eigenpairs()

    def inverse(self, system: ShiftedSystem) -> "WoodburyInverse":
        matrix, low_rank = system.matrix, self.approximation(system)
        # A shift far below the error of the approximation would only add rounding errors.
        min_shift = max(low_rank.residual_trace / matrix.size, 100 * matrix.noise_floor, 1e-300)
        rank = len(low_rank.factor)
        with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
            return WoodburyInverse(low_rank.factor, np.maximum(system.alphas, min_shift))

    def _kept_for(self, system: ShiftedSystem) -> LowRankFactor | None:
        """Return the kept factor, if it has the system's samples and enough precision for it."""
        if self._kept is None or not np.array_equal(self._samples, system.matrix.samples):
            return None
        is_precise = self._kept.factor.dtype == np.float64 or _suits_float32(system)
        return self._kept if is_precise else None

    def _rank(self, system: ShiftedSystem) -> int:
        if self._max_rank is not None:
            return self._max_rank
        passes = _MAX_PASSES * system.matrix.product_cost(len(system.alphas))
        budget = min(passes, _MAX_FRACTION * DirectCholesky().cost(system))
        return max(1, system.matrix.affordable_rank(budget, system.matrix.size // 3))


def _trace_tolerance(system: ShiftedSystem) -> float:
    return _RESIDUAL_TRACE_RATIO * float(system.alphas.min())


def _suits_float32(system: ShiftedSystem) -> bool:
    """In the Woodbury identity, a vector cancels to alpha / |A| of its size, which must show."""
    rounding = max(FLOAT32_EPS * system.matrix.trace, system.matrix.noise_floor)
    return bool(1e-12 < 4 * rounding < system.alphas.min() < 1e12)


class WoodburyInverse:
    """Applies a multiple of (F' F + shift I)^-1, where each system has its own shift.

    By the Woodbury identity, shift (F' F + shift I)^-1 = I - F' (F F' + shift I)^-1 F, which needs
    only the Cholesky factor of a small matrix.
    """

    def __init__(self, factor: Array, shifts: Array) -> None:
        FFt, self._factor, self._shifts = np.zeros((len(factor), len(factor))), factor, shifts
        for columns in column_slices(*factor.shape):
            FFt += factor[:, columns] @ factor[:, columns].T
        self._cholesky_factors = {
            shift: np.linalg.cholesky(FFt + shift * np.eye(len(FFt))).T
            for shift in np.unique(shifts).tolist()
        }

    def __call__(self, vectors: Array, rows: Array) -> Array:
        """Apply it to a vector for each of the systems that `rows` names."""
        # A large alpha gives a factor of rank zero, and SciPy 1.12 cannot solve an empty system.
        if len(self._factor) == 0:
            return vectors.copy()
        coefficients = vectors.astype(self._factor.dtype, copy=False) @ self._factor.T
        for row, shift in zip(coefficients, self._shifts[rows].tolist(), strict=True):
            row[:] = cho_solve((self._cholesky_factors[shift], False), row, check_finite=False)
        return vectors - coefficients @ self._factor
