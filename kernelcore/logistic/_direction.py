"""Newton's direction for a model of the Gram matrix, which takes no pass over the matrix itself.

With the curvature W and the residual r of `_newton.py`, the step d of the coefficients and the
step b of the intercepts solve

    d + W (K d + b) = -r,    where d adds up to zero over the samples.

Here K is replaced by F' F + D, for a pivoted Cholesky factor F and the diagonal D of what it leaves
out. Let G be F with a last row of ones, and J the identity with a last entry of zero. With
V = W (I + D W)^-1 and s = r - V D r, the Woodbury identity gives

    d = -s - V G' u,    where (J + G V G') u = -G s.

That system couples the classes. Conjugate gradients solve it, and are preconditioned by its
diagonal blocks B, one for each class, whose factorisations serve several steps.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve

from kernelcore._runtime.slices import column_slices
from kernelcore._validation.types import Array
from kernelcore.linalg import GramMatrix, NotPositiveDefinite, pivoted_cholesky
from kernelcore.logistic._loss import Curvature, centred

# Conjugate gradients end once they have reduced their residual by the forcing term. A factor that
# leaves nothing out deserves the second, smaller one.
_FORCING, _EXACT_FORCING, _MAX_ITERATIONS = 0.1, 1e-3, 50
# Factorising the blocks costs as much as rank * (functions + 1) / this many iterations.
_RANK_PER_ITERATION = 100
# A factor has at least this many blocks of pivots, so that the last shows the next eigenvalues.
_MIN_BLOCKS = 4
# Rounding errors do not take a diagonal entry of K - F' F below this fraction of -max(diag(K)).
_MAX_OVERSHOOT = 1e-2


@dataclass(frozen=True)
class GramModel:
    """The approximation F' F + D of a Gram matrix. `rows` is G, and `variances` the diagonal of D.

    `max_rank` is the rank that was asked for. `next_eigenvalue` is about the largest eigenvalue of
    K - F' F, and `is_exact` says that this difference is negligible.
    """

    rows: Array
    variances: Array
    max_rank: int
    next_eigenvalue: float
    is_exact: bool

    @classmethod
    def of(cls, matrix: GramMatrix, max_rank: int, *, float32: bool) -> "GramModel":
        """Factorise the kernel's matrix. The weights of `matrix` only guide the pivots."""
        rng, block_size = np.random.default_rng(0), max_rank // _MIN_BLOCKS + 1
        found = pivoted_cholesky(matrix, max_rank, rng, 0, min(block_size, 128), float32=float32)
        rows = np.ones((len(found.factor) + 1, matrix.size), found.factor.dtype)
        np.divide(found.factor, matrix.sqrt_weights.astype(rows.dtype), out=rows[:-1])
        diagonal = matrix.diagonal() / matrix.sqrt_weights**2
        variances = diagonal - np.einsum("ij,ij->j", rows[:-1], rows[:-1])
        if variances.min() < -_MAX_OVERSHOOT * diagonal.max() - matrix.noise_floor:
            raise NotPositiveDefinite
        next_eigenvalue = max(found.last_gain, 0)
        return cls(rows, variances.clip(min=0), max_rank, next_eigenvalue, found.exhausted)

    def restricted(self, samples: Array) -> "GramModel":
        if len(samples) == len(self.variances):
            return self
        rows = self.rows.take(samples, axis=1)
        return replace(self, rows=rows, variances=self.variances[samples])

    def reduce(self, vectors: Array) -> Array:
        """Return G v for each vector v."""
        return (self.rows @ vectors.astype(self.rows.dtype).T).T.astype(float)

    def expand(self, vectors: Array) -> Array:
        """Return G' u for each vector u."""
        return (vectors.astype(self.rows.dtype) @ self.rows).astype(float)

    def multiply(self, vectors: Array) -> Array:
        """Return (F' F + D) v for each vector v."""
        reduced = self.reduce(vectors)
        reduced[:, -1] = 0
        return self.expand(reduced) + self.variances * vectors

    def squared_norms(self, vectors: Array) -> tuple[float, float]:
        """Return the sums of v' F' F v and of v' D v over the vectors."""
        low_rank = (self.reduce(vectors)[:, :-1] ** 2).sum()
        return float(low_rank), float((vectors**2 @ self.variances).sum())


class NewtonDirections:
    """Solves the system above, step after step. It keeps the factorisations of the blocks."""

    def __init__(self, model: GramModel) -> None:
        self.model, self._penalty = model, np.r_[np.ones(len(model.rows) - 1), 0]
        self._blocks: list[Array] = []
        self._block_weights, self._iterations = np.empty(0), 0

    def __call__(self, curvature: Curvature, residual: Array) -> Array:
        """Return d."""
        model, V = self.model, curvature.damped(self.model.variances)
        cost = len(model.rows) * (len(residual) + 1) / _RANK_PER_ITERATION
        if not self._blocks or self._iterations >= cost:
            self._blocks = []  # This frees their memory.
            self._blocks = [self._factorise(weights) for weights in V.diagonal]
            self._block_weights, self._iterations = V.diagonal, 0
        d = V(model.variances * residual) - residual
        remainder = model.reduce(d)
        z = self._precondition(remainder)
        p, rz = centred(z), np.vdot(z, remainder)
        target = rz * (_EXACT_FORCING if model.is_exact else _FORCING) ** 2
        for _ in range(_MAX_ITERATIONS):
            if rz <= max(target, 0):
                break
            change = V(model.expand(p))
            Hp = model.reduce(change) + self._penalty * p
            if (pHp := np.vdot(p, Hp)) <= 0:
                break
            d -= rz / pHp * change
            remainder = centred(remainder - rz / pHp * Hp)
            z = self._precondition(remainder)
            previous_rz, rz = rz, np.vdot(z, remainder)
            p = centred(z) + rz / previous_rz * p
            self._iterations += 1
        # The remainder is G d - J u, an error that K would magnify. This leaves B^-1 times it.
        return centred(d - self._block_weights * model.expand(z))

    def _precondition(self, vectors: Array) -> Array:
        pairs = zip(self._blocks, vectors, strict=True)
        return np.array([cho_solve((block, False), v, check_finite=False) for block, v in pairs])

    def _factorise(self, weights: Array) -> Array:
        """Return the Cholesky factor of J + G diag(weights) G'."""
        G, block = self.model.rows, np.diag(self._penalty)
        # Lower weights would change nothing, but bring slow subnormal numbers into BLAS.
        roots = np.sqrt(weights.clip(min=1e-20 * weights.max() + 1e-300)).astype(G.dtype)
        for columns in column_slices(*G.shape):
            scaled = G[:, columns] * roots[columns]
            block += scaled @ scaled.T
        diagonal, jitter = block.diagonal() + 1e-300, float(np.finfo(G.dtype).eps)
        while True:
            np.fill_diagonal(block, diagonal * (1 + jitter))
            try:
                return np.linalg.cholesky(block).T
            except np.linalg.LinAlgError:
                if (jitter := 10 * jitter) > 1:
                    raise FloatingPointError from None
