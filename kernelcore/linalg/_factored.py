"""The linear kernel's Gram matrix, K = X X', through its factor X."""

import functools
import math

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas, qr

from kernelcore._native import core
from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError
from kernelcore.kernels import Kernel, Linear
from kernelcore.kernels._translated import Translated
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._eigenpairs import Eigenpairs, dense_eigenpairs
from kernelcore.linalg._matrix import GramMatrix

# Eigenvectors F w lose orthogonality as eps times the ratio of the eigenvalues. Past this ratio it
# is restored.
_MAX_SPREAD = 1e3


def gram_matrix(kernel: Kernel, X: Samples, weights: Array, *, centred: bool) -> GramMatrix:
    """The kernel's matrix on checked samples, for a solver."""
    operator = kernel._bind(X, None)
    if isinstance(kernel, Translated) and type(kernel._inner) is Linear:
        return FactoredMatrix(operator, kernel._both(X, None)[0], weights, centred=centred)
    if type(kernel) is Linear:
        return FactoredMatrix(operator, X, weights, centred=centred)
    matrix = GramMatrix(operator, weights, centred=centred)
    matrix.prepare_products(2, 1)  # no solver takes fewer
    return matrix


class FactoredMatrix(GramMatrix):
    """A = F F', where F = P R X. Its eigenvalues are also those of F' F, but for zeros."""

    def __init__(
        self, operator: core.Operator, X: Samples, weights: Array, *, centred: bool
    ) -> None:
        super().__init__(operator, weights, centred=centred)
        self._X, self.features = X, X.shape[1]
        rows = X if self.size == operator.rows else X[self.samples]
        rows = rows.astype(np.float64, copy=False)
        self._rows = sp.diags_array(self.roots) @ rows if self._weighted else rows  # R X

    def reweighted(self, weights: Array) -> GramMatrix:
        return FactoredMatrix(self.operator, self._X, weights, centred=self.u is not None)

    @functools.cached_property
    def kernel_diagonal(self) -> Array:
        if sp.issparse(self._X):
            return self.operator.diagonal()
        return _finite(np.einsum("ij,ij->i", self._X, self._X, dtype=np.float64))

    def _factor_product_cost(self, vectors: int) -> float:
        if sp.issparse(self._rows):
            return self._rows.nnz * costs.SPARSE_TERM * (2 + vectors)
        each = self._rows.size * costs.READ + costs.matmul(self.size, self.features, vectors)
        return 2 * costs.SERIAL * each

    def product_cost(self, vectors: int, *, float32: bool = False) -> float:
        return min(self._factor_product_cost(vectors), super().product_cost(vectors))

    @property
    def has_faster_float32(self) -> bool:
        return False

    def _uncentred_product(self, vectors: Array, *, float32: bool) -> Array:
        if self._factor_product_cost(len(vectors)) > super().product_cost(len(vectors)):
            return super()._uncentred_product(vectors, float32=float32)
        with np.errstate(over="ignore", invalid="ignore"):
            return _finite((self._rows @ (vectors @ self._rows).T).T)

    def inner_cost(self) -> float:
        """That of F' F."""
        if not sp.issparse(self._rows):
            return self._rows.size * costs.WRITE + self._dense_inner_cost()
        return min(self._sparse_inner_cost(), self._dense_inner_cost())

    def _dense_inner_cost(self) -> float:
        copy = self.size * self.features * costs.WRITE
        return copy + costs.matmul(self.features, self.size, self.features) / 2

    def _sparse_inner_cost(self) -> float:
        pairs = float((np.diff(self._rows.indptr).astype(float) ** 2).sum())
        return 6 * costs.SPARSE_TERM * pairs + self.features**2 * 2 * costs.WRITE

    @functools.cached_property
    def _factor(self) -> tuple[Samples, Array]:
        """F = rows - u means'. Dense rows are centred outright, which loses fewer digits."""
        rows, means = self._rows, np.zeros(self.features)
        if sp.issparse(rows):
            fits = 8 * self.size * self.features <= costs.MAX_STORED_BYTES
            if not (fits and self._dense_inner_cost() < self._sparse_inner_cost()):
                return rows, means if self.u is None else self.u @ rows
            rows = rows.toarray()
        if self.u is None:
            return rows, means
        centred = np.multiply.outer(self.u, np.einsum("i,ij", self.u, rows))
        return np.subtract(rows, centred, out=centred), means

    def inner(self) -> Array:
        """A new matrix in Fortran order whose lower triangle is that of F' F."""
        rows, means = self._factor
        if not sp.issparse(rows):
            return _finite(blas.dsyrk(1, rows.T, lower=True))
        inner = _finite((rows.T @ rows).toarray(order="F"))
        return blas.dsyr(-1, means, a=inner, lower=True, overwrite_a=True)

    def to_features(self, vectors: Array) -> Array:
        """F' v for each vector, which is in the range of the projection."""
        return vectors @ self._factor[0]

    def to_samples(self, vectors: Array) -> Array:
        """F w for each vector."""
        return self.project((self._factor[0] @ vectors.T).T)

    def _inner_eigenpairs_cost(self, count: int) -> float:
        if self.features > costs.MAX_FOR_EIGENVECTORS or self.features >= self.size:
            return math.inf
        count = min(count, self.features)
        mapping = costs.matmul(self.size, self.features, count)
        return self.inner_cost() + costs.eigenpairs(self.features, count) + mapping

    def eigenpairs_cost(self, count: int) -> float:
        return min(self._inner_eigenpairs_cost(count), super().eigenpairs_cost(count))

    def eigenpairs(self, count: int) -> Eigenpairs:
        if self._inner_eigenpairs_cost(count) >= super().eigenpairs_cost(count):
            return super().eigenpairs(count)
        inner = dense_eigenpairs(self.inner(), count)
        # Where rounding has decided an eigenvalue, F w is no eigenvector.
        kept = inner.values > max(self.noise, 1e-15 * inner.values[0])
        values = inner.values[kept]
        with serial_blas():
            vectors = self.to_samples(inner.vectors[kept]) / np.sqrt(values)[:, None]
        if len(values) and values[0] > _MAX_SPREAD * values[-1]:
            vectors = qr(vectors.T, overwrite_a=True, mode="economic", check_finite=False)[0].T
        return Eigenpairs(values, vectors, 0.0)


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise KernelOverflowError("The kernel's values overflow float64. Scale the data.")
    return values
