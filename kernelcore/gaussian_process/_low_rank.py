"""A cheaper factorisation of a matrix whose rank is low, to within a fraction of the noise."""

import numpy as np
from scipy.linalg import svd

from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.kernels._derivatives import matmul
from kernelcore.linalg import GramMatrix, pivoted_cholesky
from kernelcore.linalg import _costs as costs

# In units of the noise, the factor leaves at most this trace. That bounds the relative error of
# every variance, and the absolute error of the log determinant.
_MAX_RESIDUAL_TRACE = 1e-6
# In the same units, the rounding errors of the matrix must stay below this.
_MAX_ROUNDING = 1e-3


class LowRankCholesky:
    """A = S (I + F' F) S, where S^2 is the noise and F a pivoted Cholesky factor.

    It has the methods of `Cholesky` that a posterior needs. With the singular value decomposition
    F = U diag(s) V, the inverse square root of I + F' F is I + V' diag(1 / sqrt(1 + s^2) - 1) V.
    """

    def __init__(self, factor: Array, noise: Array) -> None:
        vectors, values, _ = svd(factor.T, full_matrices=False, overwrite_a=True)
        self._V, self._squares, self._deviations = vectors.T, values**2, np.sqrt(noise)

    def log_determinant(self) -> float:
        return float(np.log1p(self._squares).sum() + 2 * np.log(self._deviations).sum())

    def _times_inverse_root(self, rows: Array) -> Array:
        changes = matmul(rows, self._V.T) * ((1 + self._squares) ** -0.5 - 1)
        return rows + matmul(changes, self._V)

    def whiten(self, vectors: Array) -> Array:
        return self._times_inverse_root(vectors / self._deviations)

    def solve(self, rhs: Array) -> Array:
        return (self._times_inverse_root(self.whiten(rhs.T)) / self._deviations).T


def factorise_if_low_rank(signal: Kernel, X: Samples, noise: Array) -> LowRankCholesky | None:
    """Try for a small fraction of the cost of the whole factorisation."""
    if noise.min() < 1e-300 or not signal.is_pds:
        return None
    matrix = GramMatrix(signal._bind(X, None), 1 / noise, centred=False)
    if matrix.trace <= _MAX_RESIDUAL_TRACE or matrix.noise_floor > _MAX_ROUNDING:
        return None
    budget = costs.LOW_RANK_FRACTION * costs.cholesky(matrix.size)
    rank = matrix.affordable_rank(budget, matrix.size)
    found = pivoted_cholesky(matrix, rank, np.random.default_rng(0), _MAX_RESIDUAL_TRACE)
    is_enough = found.exhausted or found.residual_trace <= _MAX_RESIDUAL_TRACE
    return LowRankCholesky(found.factor, noise) if is_enough else None
