"""The inverse of a low-rank matrix plus a multiple of the identity."""

import numpy as np
from scipy.linalg import cho_solve

from kernelcore._runtime.slices import column_slices
from kernelcore._validation.types import Array
from kernelcore.linalg._pivoted import FLOAT32_EPS

# What is left of a vector must be this many times the rounding error.
_CANCELLATION_MARGIN = 200


class WoodburyInverse:
    """Applies a multiple of (F' F + shift I)^-1, where each system has its own shift.

    By the Woodbury identity, shift (F' F + shift I)^-1 = I - F' (F F' + shift I)^-1 F, which needs
    only the Cholesky factor of a small matrix. Along a row f of F, a vector cancels to
    shift / |f|^2 of its size. The few rows for which float32 would lose that are kept in float64.
    """

    def __init__(self, factor: Array, shifts: Array) -> None:
        FFt, self._factor, self._shifts = np.zeros((len(factor), len(factor))), factor, shifts
        for columns in column_slices(*factor.shape):
            FFt += factor[:, columns] @ factor[:, columns].T
        is_long = FFt.diagonal() * _CANCELLATION_MARGIN * FLOAT32_EPS > shifts.min()
        self._long = np.flatnonzero(is_long & (factor.dtype == np.float32))
        self._long_rows, FFt[self._long] = factor[self._long].astype(float), 0
        # Slices that fit the cache make the conversion to float64 cheap.
        for columns in column_slices(64 * len(factor), factor.shape[1]) if len(self._long) else ():
            FFt[self._long] += self._long_rows[:, columns] @ factor[:, columns].T
        FFt[:, self._long] = FFt[self._long].T
        diagonal, self._cholesky_factors = FFt.diagonal().copy(), {}
        for shift in np.unique(shifts).tolist():
            np.fill_diagonal(FFt, diagonal + shift)
            self._cholesky_factors[shift] = np.linalg.cholesky(FFt).T

    def __call__(self, vectors: Array, rows: Array) -> Array:
        """Apply it to a vector for each of the systems that `rows` names."""
        # A large alpha gives a factor of rank zero, and SciPy 1.12 cannot solve an empty system.
        if len(self._factor) == 0:
            return vectors.copy()
        dtype = self._factor.dtype
        coefficients = (vectors.astype(dtype, copy=False) @ self._factor.T).astype(float)
        coefficients[:, self._long] = vectors @ self._long_rows.T
        for row, shift in zip(coefficients, self._shifts[rows].tolist(), strict=True):
            row[:] = cho_solve((self._cholesky_factors[shift], False), row, check_finite=False)
        vectors = vectors - coefficients[:, self._long] @ self._long_rows
        coefficients[:, self._long] = 0
        return vectors - coefficients.astype(dtype, copy=False) @ self._factor
