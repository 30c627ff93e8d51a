"""The leading eigenpairs of a low-rank factor, corrected by a few passes over the matrix.

With A ~ F' F, a Ritz pair (theta, v) with the residual r gets the correction (theta - F' F)^-1 r,
as in the Jacobi-Davidson method. Each pass then gains as many digits as the factor has.

The first passes are in float32, and only propose vectors. One pass in float64 follows. The
corrections after it are so small that the worst-case error of their products in float32 is below
the tolerance, and that error is added to the residuals. If it is too large, float64 does them too.
"""

import math

import numpy as np

from kernelcore._runtime.slices import row_slices
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas, serial_blas_if_brief
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._krylov import Subspace
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._pivoted import pivoted_cholesky
from kernelcore.linalg._ritz import EigenProblem, RitzPairs

# The factor may cost as much as this many passes in float32. The passes usually cost this many.
_FACTOR_PASSES, _USUAL_PASSES, _MAX_PASSES = 3, 5, 10
# The rank is at least this many times the number of pairs. A first factor of that rank, or of the
# second, shows how fast the eigenvalues fall.
_MIN_RANK_PER_PAIR, _MIN_RANK = 8, 128
# On real data, the first correction had about the norm trace(A - F' F) / (rank * eigenvalue). The
# factor aims at the first of these norms, and is of no use above the second.
_GOOD_CORRECTION, _MAX_CORRECTION = 3e-4, 0.1
# Float32 cannot resolve eigenvalues below this fraction of the trace.
_MIN_EIGENVALUE = 1e-5
# A pair beyond the wanted ones is carried along if it is within this fraction of the last of them.
_MIN_GAP = 0.12
# So is one that the factor could have underrated. A direction with the eigenvalue x trace / rank in
# A - F' F escapes all the random pivots with a probability of about exp(-x), and this is x.
_MAX_SHORTFALL = 16
# Lanczos is faster if a correction is more than this fraction of the one before. One below the
# second norm may be the rounding error of float32.
_MAX_RATE, _ROUNDED_CORRECTION = 0.25, 1e-5


class CorrectedEigenpairs:
    """It suits a few pairs of a large positive semidefinite matrix whose eigenvalues fall fast."""

    def cost(self, problem: EigenProblem) -> float:
        if not (problem.definite and problem.matrix.has_faster_float32 and _max_rank(problem)):
            return math.inf
        one_pass = problem.matrix.product_cost(problem.count, float32=True)
        return (_FACTOR_PASSES + _USUAL_PASSES) * (one_pass + 3 * costs.STEP_OVERHEAD)

    def solve(self, problem: EigenProblem) -> Eigenpairs | None:
        matrix, count, max_rank = problem.matrix, problem.count, _max_rank(problem)
        if not (max_rank and 1e-12 < matrix.trace / matrix.size < 1e12):
            return None
        with serial_blas():
            found = _Approximation(matrix, _min_rank(count))
        if not found.resolves(count) or found.error(count, max_rank) > _MAX_CORRECTION:
            return None
        tolerance = _GOOD_CORRECTION * found.values[count - 1] * max_rank / 2
        if found.residual_trace > tolerance:
            with serial_blas_if_brief(costs.matmul(matrix.size, max_rank, max_rank) / 8):
                found = _Approximation(matrix, max_rank, tolerance)
        return _iterate(problem, found)


def _min_rank(count: int) -> int:
    return max(_MIN_RANK, _MIN_RANK_PER_PAIR * count)


def _max_rank(problem: EigenProblem) -> int:
    """Return the rank that the factor may have, or 0 if that is too small."""
    budget = _FACTOR_PASSES * problem.matrix.product_cost(problem.count, float32=True)
    rank = problem.matrix.affordable_rank(budget, problem.matrix.size // 8)
    return rank if rank >= _min_rank(problem.count) else 0


class _Approximation:
    """A factor F in float32, with the eigenvalues of F F' in decreasing order."""

    def __init__(self, matrix: GramMatrix, rank: int, trace_tolerance: float = 0.0) -> None:
        self._trace, rng = matrix.trace, np.random.default_rng(0)
        low_rank = pivoted_cholesky(matrix.uncentred(), rank, rng, trace_tolerance, float32=True)
        self._factor, self.residual_trace = low_rank.factor, low_rank.residual_trace
        if matrix.u is not None:
            u = matrix.u.astype(np.float32)
            for part in row_slices(*self._factor.shape):
                self._factor[part] -= np.outer(self._factor[part] @ u, u)
        values, vectors = np.linalg.eigh(self._factor @ self._factor.T)
        self.values, self._rotation = values[::-1].astype(float), vectors[:, ::-1].copy()

    def resolves(self, count: int) -> bool:
        return len(self.values) > 2 * count and self.values[count] > _MIN_EIGENVALUE * self._trace

    def error(self, count: int, rank: int) -> float:
        return float(self.residual_trace / (rank * self.values[count - 1]))

    def vectors(self, count: int) -> Array:
        return (self._rotation[:, :count].T @ self._factor).astype(float)

    def corrections(self, ritz: RitzPairs) -> Array:
        """Apply (theta - F' F)^-1 outside the pairs' own span, by the Woodbury identity."""
        width, thetas, residuals = len(ritz.values), ritz.values[:, None], ritz.residuals
        # The factor falls short of each of the next eigenvalues about as much as of the last ones.
        gaps = thetas - self.values[width:] - (ritz.values - self.values[:width])[-1]
        rotation, scale = self._rotation[:, width:], np.abs(residuals).max() or 1.0
        coordinates = (residuals / scale).astype(np.float32) @ self._factor.T @ rotation
        coordinates /= np.maximum(gaps, _MIN_GAP / 4 * thetas)
        steps = (residuals + scale * (coordinates @ rotation.T @ self._factor)) / thetas
        return steps - steps @ ritz.vectors.T @ ritz.vectors


@serial_blas()
def _iterate(problem: EigenProblem, approximation: _Approximation) -> Eigenpairs | None:
    matrix, count, estimates = problem.matrix, problem.count, approximation.values
    gap = max(_MIN_GAP, _MAX_SHORTFALL * approximation.error(count, len(estimates)))
    width = int(np.count_nonzero(estimates > (1 - gap) * estimates[count - 1]))
    if width == len(estimates) or matrix.product_cost(width) > 3 * matrix.product_cost(count):
        return None
    vectors = _orthonormal(matrix.project(approximation.vectors(width)))[0]
    # `error` bounds the norm of the error of `products`, and is infinite until the float64 pass.
    products, error, last_size = matrix.multiply(vectors, float32=True), math.inf, 1 / 3
    for done in range(1, min(_MAX_PASSES, problem.max_passes) + 1):
        ritz = RitzPairs(problem, Subspace(vectors, products, vectors @ products.T), width, width)
        # The eigenvalue that is not carried along must stay behind, if it rises as the others do.
        if estimates[width] + 2 * (ritz.values - estimates[:width]).max() > ritz.values[count - 1]:
            return None
        norms, tolerances = ritz.residual_norms[:count], ritz.tolerances[:count]
        if problem.report:
            problem.report(done, norms.max())
        if ((bounds := norms + error / ritz.scale) <= tolerances).all():
            values, leading = ritz.values[:count], ritz.vectors[:count]
            return Eigenpairs(values, leading, ritz.min_rayleigh, bounds.max(), True, True)
        steps = matrix.project(approximation.corrections(ritz))
        if error < math.inf:
            steps[count:] = 0  # The other pairs have done their work, and need not converge.
        size = math.sqrt(np.linalg.norm(steps[:count] @ steps[:count].T, 2))
        allowed = tolerances.min() * ritz.scale / 2
        if (rate := size / last_size) > _MAX_RATE and size > _ROUNDED_CORRECTION:
            return None
        vectors, transform = _orthonormal(ritz.vectors + steps)
        if error + size * matrix.float32_error <= allowed:
            products = ritz.coefficients @ products
            products[:count] += size * matrix.multiply(steps[:count] / size, float32=True)
            products, error = transform @ products, error + size * matrix.float32_error
        else:
            # Float32 goes on while it converges, and until it could do the next correction.
            is_early = size > _ROUNDED_CORRECTION and size * rate * matrix.float32_error > allowed
            float32 = is_early and error == math.inf
            products, error = matrix.multiply(vectors, float32=float32), math.inf if float32 else 0
        last_size = size
    return None


def _orthonormal(vectors: Array) -> tuple[Array, Array]:
    """Return nearly orthogonal vectors made orthonormal, and the matrix that did it."""
    transform = np.linalg.inv(np.linalg.cholesky(vectors @ vectors.T))
    return transform @ vectors, transform
