"""K-means on a low-rank factor of the Gram matrix, which finds the start of one exact run.

With K ~ F' F, the columns of F are ordinary vectors, and an iteration takes linear time.
"""

from typing import NamedTuple

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.slices import slices
from kernelcore._validation.types import Array
from kernelcore.linalg import GramMatrix, costs, pivoted_cholesky, serial_blas

# The rank of the factor is the first number, plus the second for each cluster.
_BASE_RANK, _RANK_PER_CLUSTER = 64, 4
# The factor must hold this share of the variance. On real data, half of it still gave clusters as
# good as those of exact runs.
_MIN_VARIANCE_SHARE = 0.1
# A run ends once at most this share of the samples move, which takes about so many iterations.
_SETTLED_SHARE, _USUAL_ITERATIONS = 2e-4, 40
_ROWS_PER_PRODUCT = 1024


class Run(NamedTuple):
    inertia: float
    centres: Array
    iterations: int


def low_rank_cost(n_samples: int, n_clusters: int, n_runs: int, entry_cost: float) -> float:
    rank = _rank(n_clusters)
    step = n_samples * rank * costs.READ / 2 + costs.matmul(n_samples, rank, n_clusters)
    return costs.pivoted_cholesky(n_samples, rank, entry_cost) + n_runs * _USUAL_ITERATIONS * step


def _rank(n_clusters: int) -> int:
    return _BASE_RANK + _RANK_PER_CLUSTER * n_clusters


class LowRankSamples:
    """The samples of non-zero weight, as centred and scaled vectors in float32."""

    @serial_blas()
    def __init__(self, operator: core.Operator, weights: Array, n_clusters: int) -> None:
        matrix = GramMatrix(operator, weights / weights.max(), centred=False)
        rank = min(_rank(n_clusters), matrix.size)
        low_rank = pivoted_cholesky(matrix, rank, np.random.default_rng(0), block_size=32)
        self._samples, self._weights = matrix.samples, matrix.sqrt_weights**2
        vectors = low_rank.factor / matrix.sqrt_weights
        vectors -= (vectors @ self._weights / self._weights.sum())[:, None]
        self._norms = np.einsum("ij,ij->j", vectors, vectors)
        variance = self._norms @ self._weights
        self.is_accurate = variance > _MIN_VARIANCE_SHARE * (variance + low_rank.residual_trace)
        self._scale = float(self._norms.max(initial=0)) or 1.0
        self._vectors = (vectors / np.sqrt(self._scale)).astype(np.float32).T

    @serial_blas()
    def run(self, scores: Array, max_iter: int) -> Run:
        """Run Lloyd's algorithm, given each sample's score for each initial centre."""
        vectors, weights, clusters = self._vectors, self._weights, np.arange(scores.shape[1])
        labels = scores[self._samples].argmin(axis=1)
        sums = ((clusters[:, None] == labels) * weights).astype(np.float32) @ vectors
        sums, everyone, iteration = sums.astype(float), np.arange(len(labels)), 0
        while True:
            totals = np.bincount(labels, weights, len(clusters))
            centres = sums / np.where(totals > 0, totals, np.inf)[:, None]
            scores = self._scores(centres)
            # NumPy finds the minima many times faster than their positions.
            least, own = scores.min(axis=0), scores.take(labels * len(labels) + everyone)
            moved, iteration = np.flatnonzero(least < own), iteration + 1
            if len(moved) <= _SETTLED_SHARE * len(labels) or iteration >= max_iter:
                return Run(float(weights @ least), centres, iteration)
            nearest = scores[:, moved].argmin(axis=0)
            gained, lost = clusters[:, None] == nearest, clusters[:, None] == labels[moved]
            sums += ((1.0 * gained - lost) * weights[moved]) @ vectors[moved]
            labels[moved] = nearest

    @serial_blas()
    def exact_start(self, run: Run, diagonal: Array) -> Array:
        """Return d(x, centre)^2 - k(x, x) for all samples. Those of zero weight get zeros."""
        scores = np.zeros((len(diagonal), len(run.centres)))
        offsets = self._norms - diagonal[self._samples]
        scores[self._samples] = (
            self._scale * self._scores(run.centres).T.astype(float) + offsets[:, None]
        )
        return scores

    def _scores(self, centres: Array) -> Array:
        """Return a row for each centre."""
        scores = np.empty((len(centres), len(self._vectors)), np.float32)
        # BLAS multiplies small matrices without packing them, which is faster for few centres.
        for part in slices(len(self._vectors), _ROWS_PER_PRODUCT):
            np.matmul((-2 * centres).astype(np.float32), self._vectors[part].T, out=scores[:, part])
        scores += (centres**2).sum(axis=1, keepdims=True).astype(np.float32)
        return scores
