"""The linear kernel's Gram matrix, K = X X', through its factor X."""

import functools
import math

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas, qr
from sklearn.utils.extmath import row_norms

from kernelcore._backends.binding import bind
from kernelcore._native import core
from kernelcore._validation.samples import gathered
from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError
from kernelcore.kernels import Kernel
from kernelcore.kernels._translated import Translated, is_plain_linear
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._eigenpairs import Eigenpairs, dense_eigenpairs
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._svd import CENTRING_ULPS, can_make_dense, singular_triplets

# The eigenvectors F w lose orthogonality in proportion to eps times the ratio of the eigenvalues.
# Above this ratio, a QR factorisation restores it.
_MAX_EIGENVALUE_RATIO = 1e3


def gram_matrix(kernel: Kernel, X: Samples, weights: Array, *, centred: bool) -> GramMatrix:
    """Return the weighted Gram matrix of validated samples, in the form that suits the kernel."""
    if is_plain_linear(kernel):
        operator = bind(kernel, X := gathered(X))
        factor = kernel._map_arguments(X, None)[0] if isinstance(kernel, Translated) else X
        return FactoredMatrix(operator, factor, weights, centred=centred)
    matrix = GramMatrix(bind(kernel, X), weights, centred=centred)
    # Every solver makes at least two passes over the matrix.
    matrix.prepare_products(2, 1)
    return matrix


class FactoredMatrix(GramMatrix):
    """The linear kernel's matrix A = F F', where F = P R X with P and R as in `GramMatrix`.

    The primal matrix F' F has the same non-zero eigenvalues as A, and is smaller if there are fewer
    features than samples. Each method uses whichever of the two is cheaper.
    """

    has_faster_float32 = False

    def __init__(
        self, operator: core.Operator, X: Samples, weights: Array, *, centred: bool
    ) -> None:
        super().__init__(operator, weights, centred=centred)
        self.X, self.n_features, self.dtype = X, X.shape[1], X.dtype
        rows = X if self.size == operator.rows else X[self.samples]
        rows = rows.astype(np.float64, copy=False)
        self.rows = sp.diags_array(self.sqrt_weights) @ rows if self._weighted else rows  # R X
        self.has_small_primal = self.n_features <= min(self.size - 1, costs.MAX_FOR_EIGENVECTORS)

    def reweighted(self, weights: Array) -> GramMatrix:
        return FactoredMatrix(self.operator, self.X, weights, centred=self.u is not None)

    @functools.cached_property
    def kernel_diagonal(self) -> Array:
        if sp.issparse(self.X):
            return self.operator.diagonal()
        return _finite(np.einsum("ij,ij->i", self.X, self.X, dtype=np.float64))

    @functools.cached_property
    def column_norms(self) -> Array:
        """The norms of the columns of R X."""
        return row_norms(self.rows.T)

    def _factor_product_cost(self, vectors: int) -> float:
        if sp.issparse(self.rows):
            return self.rows.nnz * costs.SPARSE_TERM * (2 + vectors)
        arithmetic = costs.matmul(self.size, self.n_features, vectors)
        return 2 * costs.SERIAL_SLOWDOWN * (self.rows.size * costs.READ + arithmetic)

    def product_cost(self, vectors: int, *, float32: bool = False) -> float:
        return min(self._factor_product_cost(vectors), super().product_cost(vectors))

    def _uncentred_product(self, vectors: Array, *, float32: bool) -> Array:
        if self._factor_product_cost(len(vectors)) > super().product_cost(len(vectors)):
            return super()._uncentred_product(vectors, float32=float32)
        with np.errstate(over="ignore", invalid="ignore"):
            return _finite((self.rows @ (vectors @ self.rows).T).T)

    def primal_matrix_cost(self) -> float:
        """Estimate the cost of forming F' F."""
        if not sp.issparse(self.rows):
            return self.rows.size * costs.WRITE + self._dense_primal_cost()
        return min(self._sparse_primal_cost(), self._dense_primal_cost())

    def _dense_primal_cost(self) -> float:
        copy = self.size * self.n_features * costs.WRITE
        return copy + costs.matmul(self.n_features, self.size, self.n_features) / 2

    def _sparse_primal_cost(self) -> float:
        pairs = float((np.diff(self.rows.indptr).astype(float) ** 2).sum())
        return 6 * costs.SPARSE_TERM * pairs + self.n_features**2 * 2 * costs.WRITE

    @functools.cached_property
    def _factor(self) -> tuple[Samples, Array]:
        """The pair (rows, means) with F = rows - u means'.

        Dense rows are centred explicitly, which loses fewer digits, and their `means` are then
        zero.
        """
        rows, means = self.rows, np.zeros(self.n_features)
        if sp.issparse(rows):
            if not can_make_dense(rows) or self._sparse_primal_cost() <= self._dense_primal_cost():
                return rows, means if self.u is None else self.u @ rows
            rows = rows.toarray()
        if self.u is None:
            return rows, means
        centred = np.multiply.outer(self.u, np.einsum("i,ij", self.u, rows))
        return np.subtract(rows, centred, out=centred), means

    def primal_matrix(self) -> Array:
        """Return a new matrix in Fortran order whose lower triangle is that of F' F."""
        rows, means = self._factor
        if not sp.issparse(rows):
            return _finite(blas.dsyrk(1, rows.T, lower=True))
        gram = _finite((rows.T @ rows).toarray(order="F"))
        return blas.dsyr(-1, means, a=gram, lower=True, overwrite_a=True)

    def to_features(self, vectors: Array) -> Array:
        """Return F' v for each vector v, which must satisfy P v = v."""
        return vectors @ self._factor[0]

    def to_samples(self, vectors: Array) -> Array:
        """Return F w for each vector w."""
        return self.project((self._factor[0] @ vectors.T).T)

    def _primal_eigenpairs_cost(self, count: int) -> float:
        if not self.has_small_primal:
            return math.inf
        count = min(count, self.n_features)
        mapping = costs.matmul(self.size, self.n_features, count)
        return self.primal_matrix_cost() + costs.eigenpairs(self.n_features, count) + mapping

    def eigenpairs_cost(self, count: int) -> float:
        return min(self._primal_eigenpairs_cost(count), super().eigenpairs_cost(count))

    def eigenpairs(self, count: int) -> Eigenpairs:
        if self._primal_eigenpairs_cost(count) >= super().eigenpairs_cost(count):
            return super().eigenpairs(count)
        primal = dense_eigenpairs(self.primal_matrix(), count)
        # If F' F w = value w, then F w / sqrt(value) is a unit eigenvector of A. That fails for an
        # eigenvalue at the level of the rounding errors, so those are left out.
        kept = primal.values > max(self.noise_floor, 1e-15 * primal.values[0])
        values = primal.values[kept]
        with serial_blas():
            vectors = self.to_samples(primal.vectors[kept]) / np.sqrt(values)[:, None]
        if len(values) and values[0] > _MAX_EIGENVALUE_RATIO * values[-1]:
            vectors = qr(vectors.T, overwrite_a=True, mode="economic", check_finite=False)[0].T
        return Eigenpairs(values, vectors, 0.0)

    @functools.cached_property
    def singular_triplets(self) -> tuple[Array, Array, Array]:
        """The singular values and vectors of F, accurate whatever the scales of its columns."""
        rows = self.rows.toarray() if sp.issparse(self.rows) else self.rows
        errors = CENTRING_ULPS * np.finfo(float).eps * self.column_norms
        return singular_triplets(self.project(rows.T).T, errors)

    def eigenpairs_by_svd(self, count: int) -> Eigenpairs:
        values, vectors, _ = self.singular_triplets
        return Eigenpairs(values[:count] ** 2, vectors[:count], 0.0)


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise KernelOverflowError("The kernel's values overflow float64. Scale the data.")
    return values
