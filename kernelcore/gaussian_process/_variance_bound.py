"""An upper bound on the posterior variance, which needs no factorisation of the whole matrix.

Conditioning on any linear functions of the targets, instead of on all targets, leaves at least the
exact variance. We condition on two kinds. Global projections B y capture the leading eigenvectors
of the Gram matrix, which many distant samples determine together. The targets of each query's most
informative samples then capture the local detail.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas, lapack, qr

from kernelcore._native import core
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._exact import chunks, not_positive_definite
from kernelcore.gaussian_process._iterative_mean import noise_weights
from kernelcore.kernels import Kernel
from kernelcore.kernels._derivatives import matmul
from kernelcore.linalg import gram_matrix, pivoted_cholesky, serial_blas

# The numbers of global projections and of neighbours. The projections have at most this many
# entries, which take 270 MB.
_MAX_RANK, _NEIGHBOURS, _MAX_ENTRIES = 1024, 256, 2**25
_BLOCK_SIZE = 64
# If the trace that the low-rank factor leaves is below this fraction of the noise, then neighbours
# could lower no variance by more than about that fraction.
_NEGLIGIBLE_TRACE = 1e-3


def _orthonormalised(rows: Array) -> Array:
    """Orthonormalise rows in place, by block Gram-Schmidt, in steps that Ctrl-C can interrupt."""
    for first in range(0, len(rows), _BLOCK_SIZE):
        done, block = rows[:first], rows[first : first + _BLOCK_SIZE]
        for _ in range(2):
            if first:
                block -= matmul(matmul(block, done.T), done)
            block[:] = qr(block.T, mode="economic", check_finite=False)[0].T
    return rows


class _Conditioned(NamedTuple):
    """What conditioning gives for some queries, with a row for each.

    `coordinates` are the covariances with the whitened global projections. `covariances` are those
    that then remain with the targets of the `neighbours`, and `weights` give the best prediction
    from these.
    """

    coordinates: Array
    neighbours: Array
    covariances: Array
    weights: Array


class BoundedUncertainty:
    """A lower bound on what the training samples explain. It has the methods of `ExactUncertainty`.

    Let A = K + diag(noise), and B A B' = L L'. After conditioning on B y, the targets have the
    covariance A - G' G, where G = L^-1 B A.
    """

    def __init__(self, signal: Kernel, X: Samples, noise: Array) -> None:
        weights, size = noise_weights(noise), len(noise)
        matrix = gram_matrix(signal, X, weights, centred=False)
        self._operator, negligible = matrix.operator, _NEGLIGIBLE_TRACE * noise.max()
        rank = max(1, min(_MAX_RANK, _MAX_ENTRIES // size, size))
        low_rank = pivoted_cholesky(matrix, rank, np.random.default_rng(0), negligible, _BLOCK_SIZE)
        is_enough = low_rank.exhausted or low_rank.residual_trace <= negligible
        self._n_neighbours = 0 if is_enough else min(_NEIGHBOURS, size)
        # More noise keeps the bound valid. This much outweighs the rounding errors of B A B'.
        self._noise = (noise + matrix.noise_floor / weights).clip(min=np.finfo(float).tiny)
        self._B = _orthonormalised(low_rank.factor if len(low_rank.factor) else np.ones((1, size)))
        self._B *= np.sqrt(weights)
        self._G, gram = np.empty(self._B.shape, order="F"), np.zeros((len(self._B),) * 2)
        parts = [slice(rows[0], rows[-1] + 1) for rows in chunks(self._operator)]
        for part in parts:
            AB = matmul(self._operator.block(np.arange(size)[part]), self._B.T)
            AB += self._noise[part, None] * self._B[:, part].T
            self._G[:, part], gram = AB.T, gram + matmul(self._B[:, part], AB)
        self._L, failed = lapack.dpotrf(gram, lower=True)
        if failed:
            raise not_positive_definite(noise)
        for part in parts:
            blas.dtrsm(1, self._L, self._G[:, part], lower=True, overwrite_b=True)
        prior = matrix.kernel_diagonal + self._noise
        self._variances = np.maximum(prior - np.einsum("ij,ij->j", self._G, self._G), self._noise)

    def block(self, cross: core.Operator, rows: Array) -> Array:
        return cross.block(rows)

    def _condition(self, residual: Array) -> _Conditioned:
        """Condition on the data, given a block of K*, which is overwritten."""
        coordinates = blas.dtrsm(1, self._L, matmul(residual, self._B.T).T, lower=True).T
        count = self._n_neighbours
        neighbours = np.empty((len(residual), count), int)
        weights = np.empty(neighbours.shape)
        if count:
            blas.dgemm(-1, self._G, coordinates.T, 1, residual.T, trans_a=True, overwrite_c=True)
            with serial_blas():
                for i, covariances in enumerate(residual):
                    gains = covariances**2 / self._variances
                    neighbours[i] = chosen = np.sort(np.argpartition(gains, -count)[-count:])
                    weights[i] = self._solve_locally(chosen, covariances[chosen])
        covariances = np.take_along_axis(residual, neighbours, axis=1)
        return _Conditioned(coordinates, neighbours, covariances, weights)

    def _solve_locally(self, chosen: Array, covariances: Array) -> Array:
        """Solve with the conditioned covariance of some targets.

        A target that the projections already determine makes it singular. Further noise on the
        chosen targets mends that, and only makes the bound a little looser.
        """
        matrix = self._operator.block(chosen, chosen, mirrored=self._operator.symmetric).T
        blas.dsyrk(-1, self._G[:, chosen], 1, matrix, trans=True, overwrite_c=True)
        diagonal = matrix.diagonal().copy()
        for excess in (1e-4, 1, 1e4):
            np.fill_diagonal(matrix, diagonal + (1 + excess) * self._noise[chosen])
            _, weights, failed = lapack.dposv(matrix, covariances)
            if not failed:
                return weights
        raise not_positive_definite(self._noise)

    def explained_variances(self, block: Array) -> Array:
        found = self._condition(block)
        return (found.coordinates**2).sum(axis=1) + (found.covariances * found.weights).sum(axis=1)

    def subtract_explained(self, cross: core.Operator, covariance: Array) -> None:
        """Leave the covariance of the errors of the queries' own predictors.

        That is positive semidefinite, and exceeds the exact covariance by a matrix that is too.
        """
        parts = [self._condition(cross.block(rows)) for rows in chunks(cross)]
        coordinates = np.concatenate([part.coordinates for part in parts])
        covariance -= matmul(coordinates, coordinates.T)
        if not self._n_neighbours:
            return
        neighbours = np.concatenate([part.neighbours for part in parts])
        used, columns = np.unique(neighbours.ravel(), return_inverse=True)
        values = np.concatenate([part.weights for part in parts]).ravel()
        starts = np.arange(0, len(values) + 1, self._n_neighbours)
        W, G = sp.csr_array((values, columns, starts)), self._G[:, used]
        WG, mixed = W @ G.T, np.empty_like(covariance)
        for rows in chunks(cross):
            # With the residual covariances R, the errors lose W R' + R W' - W (A - G' G) W'.
            own = W[rows].toarray()
            WA = self._operator.apply(core.Coefficients(own), used, used).T
            WA += own * self._noise[used]
            half = cross.block(rows, used) - matmul(coordinates[rows] - WG[rows] / 2, G) - WA / 2
            mixed[rows] = half @ W.T
        covariance -= mixed + mixed.T
