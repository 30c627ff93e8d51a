"""A Gram matrix with weights and centring, which is stored only where that saves time."""

import bisect
import copy
import functools
import math

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.slices import column_slices
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._eigenpairs import Eigenpairs, dense_eigenpairs
from kernelcore.linalg._stored import can_store, machine_epsilon_of, require_symmetric, stored

# The symmetric product adds at most 768 terms in float32 (csrc/gram/apply.cpp), and rounds weights.
_MAX_ROUNDINGS = 770


class GramMatrix:
    """The matrix A = P R K R P, restricted to the samples whose weight is not zero.

    K is the kernel's Gram matrix, and R = diag(sqrt_weights). If `centred`, then P = I - u u' for
    the unit vector u along `sqrt_weights`, which centres the samples in feature space. Otherwise P
    = I and `u` is None. "Uncentred" refers to R K R, without P.

    `samples` holds the positions in the operator of the `size` samples of non-zero weight.
    `max_rank` is the rank of P.
    """

    def __init__(self, operator: core.Operator, weights: Array, *, centred: bool) -> None:
        self.operator, self.samples = operator, np.flatnonzero(weights)
        self._weights = weights[self.samples]
        self.size, self.sqrt_weights = len(self.samples), np.sqrt(self._weights)
        self._weighted = bool((self.sqrt_weights != 1).any())
        self.u = self.sqrt_weights / math.sqrt(self._weights.sum()) if centred else None
        self.max_rank = self.size - centred
        self._uncentred_Au: Array | None = None

    def reweighted(self, weights: Array) -> "GramMatrix":
        return GramMatrix(self.operator, weights, centred=self.u is not None)

    @functools.cached_property
    def kernel_diagonal(self) -> Array:
        return self.operator.diagonal()

    @functools.cached_property
    def _diagonal(self) -> Array:
        return self.kernel_diagonal[self.samples] * self._weights

    @functools.cached_property
    def trace(self) -> float:
        """The trace of |R K R|. For a positive semidefinite K, it bounds the norm of A."""
        return float(np.abs(self._diagonal).sum())

    @property
    def noise_floor(self) -> float:
        """Roughly how far rounding errors can move an eigenvalue."""
        return 8 * machine_epsilon_of(self.operator) * self.trace

    @property
    def pivot_floor(self) -> float:
        """The size up to which a Cholesky pivot may consist entirely of rounding errors."""
        return self.noise_floor / math.sqrt(self.size)

    @property
    def has_faster_float32(self) -> bool:
        """Whether products in float32 save time."""
        return self.operator.symmetric and self.operator.float32_is_faster

    @functools.cached_property
    def float32_error(self) -> float:
        """The worst-case error of a float32 product with a unit vector, for a definite kernel.

        The errors of the entries add up to the first term. The sums round the magnitudes, and the
        norm of |R K R| is at most its trace.
        """
        entry_error = (
            self.operator.max_float32_error() + float(np.finfo(np.float32).tiny) * self.size
        )
        return entry_error * float(self._weights.sum()) + _MAX_ROUNDINGS * 2.0**-24 * self.trace

    @functools.cached_property
    def typical_float32_error(self) -> float:
        """The size of the random errors in that product, which grow with the entries' mean square.

        The factor covers the rounding of the sums, and was measured on nearly constant kernels.
        """
        some = np.arange(0, self.size, 1 + self.size // 64)
        entries = self.uncentred_block(some[::2], some[1::2]).ravel()
        rms = np.hypot.reduce(entries, initial=0) / math.sqrt(max(1, len(entries)))
        return 6 * 2.0**-23 * (float(rms) * math.sqrt(self.size) + self.trace / self.size)

    def uncentred(self) -> "GramMatrix":
        """Return R K R. Its entries need no pass over the matrix, as the centred ones do."""
        matrix = copy.copy(self)
        matrix.u, matrix.max_rank = None, self.size
        return matrix

    def product_cost(self, vectors: int, *, float32: bool = False) -> float:
        return costs.product(self.operator, self.size, vectors, float32=float32)

    def cost_of_products(self, passes: float, vectors: int, *, float32: bool = False) -> float:
        """Estimate the total cost of `passes` products, if `prepare_products` is called first."""
        computed = passes * self.product_cost(vectors, float32=float32)
        if not can_store(self.operator):
            return computed
        read = costs.storing(self.operator) + passes * costs.stored_product(self.size, vectors)
        return min(computed, read)

    def prepare_products(self, passes: float, vectors: int, *, float32: bool = False) -> None:
        """Store the kernel's matrix if that makes `passes` products cheaper in total."""
        computed = passes * self.product_cost(vectors, float32=float32)
        if self.cost_of_products(passes, vectors, float32=float32) < computed:
            self.operator = stored(self.operator)

    def affordable_rank(self, budget: float, max_rank: int) -> int:
        """Return the largest rank of a pivoted Cholesky factor that fits the budget and memory."""
        ranks = range(1, 1 + min(max_rank, costs.MAX_FACTOR_ENTRIES // self.size))
        cost = functools.partial(costs.pivoted_cholesky, self.size, entry_cost=self.operator.cost)
        return bisect.bisect(ranks, budget, key=cost)

    @property
    def uncentred_Au(self) -> Array:
        """The product R K R u. The first float64 product computes it too, which saves a pass."""
        if self._uncentred_Au is None:
            self.multiply(np.empty((0, self.size)))
        assert self._uncentred_Au is not None
        return self._uncentred_Au

    @functools.cached_property
    def v(self) -> Array:
        """The vector v = M u - (u' M u) u / 2 for M = R K R, with which A = M - u v' - v u'."""
        assert self.u is not None
        return self.uncentred_Au - (self.u * self.uncentred_Au).sum() * self.u / 2

    def project(self, vectors: Array) -> Array:
        """Return P v for each vector v."""
        if self.u is None:
            return vectors
        return vectors - np.einsum("ij,j", vectors, self.u)[:, None] * self.u

    def multiply(self, vectors: Array, *, float32: bool = False) -> Array:
        """Return A v for each vector v, in one pass. The caller must verify a `float32` result."""
        vectors = self.project(vectors)
        if self.u is None or float32 or self._uncentred_Au is not None:
            return self.project(self._uncentred_product(vectors, float32=float32))
        products = self._uncentred_product(np.vstack([self.u, vectors]), float32=False)
        self._uncentred_Au = products[0].copy()
        return self.project(products[1:])

    def _uncentred_product(self, vectors: Array, *, float32: bool) -> Array:
        coefficients = core.Coefficients(vectors * self.sqrt_weights if self._weighted else vectors)
        if self.operator.symmetric:
            sums = self.operator.apply_symmetric(coefficients, self.samples, float32=float32)
        else:
            sums = self.operator.apply(coefficients, self.samples, self.samples)
        return sums.T * self.sqrt_weights if self._weighted else sums.T

    def diagonal(self) -> Array:
        return self._diagonal - (0 if self.u is None else 2 * self.u * self.v)

    def uncentred_block(
        self, rows: Array | slice, columns: Array | slice, *, float32: bool = False
    ) -> Array:
        """Return a submatrix of R K R."""
        row_samples, column_samples = self.samples[rows], self.samples[columns]
        mirrored = self.operator.symmetric and np.array_equal(row_samples, column_samples)
        values = self.operator.block(
            row_samples, column_samples, float32=float32, mirrored=mirrored
        )
        if self._weighted:
            row_scales, column_scales = self.sqrt_weights[rows, None], self.sqrt_weights[columns]
            for part in column_slices(*values.shape):
                values[:, part] *= row_scales
                values[:, part] *= column_scales[part]
        return values

    def block(self, rows: Array | slice, columns: Array | slice) -> Array:
        """Return a submatrix of A."""
        values = self.uncentred_block(rows, columns)
        if self.u is not None:
            left = np.c_[self.u[rows], self.v[rows]]
            right = np.c_[self.v[columns], self.u[columns]]
            for part in column_slices(*values.shape):
                values[:, part] -= left @ right[part].T
        return values

    def eigenpairs_cost(self, count: int) -> float:
        if self.size > costs.MAX_FOR_EIGENVECTORS:
            return math.inf
        entries = self.size**2 * (self.operator.cost / 2 + 2 * costs.WRITE)
        return entries + costs.eigenpairs(self.size, count)

    @property
    def has_cheap_eigenpairs(self) -> bool:
        """Whether all eigenpairs cost no more than a few Cholesky factors and the steps around."""
        few_factors = 4 * costs.cholesky(self.size) + 500 * costs.STEP_OVERHEAD
        return self.eigenpairs_cost(self.size) <= few_factors

    def eigenpairs(self, count: int) -> Eigenpairs:
        """Find the leading eigenpairs by a direct method. Those of eigenvalue 0 may be left out."""
        symmetric = self.operator.symmetric
        dense = self.operator.block(self.samples, self.samples, mirrored=symmetric)
        if not symmetric:
            require_symmetric(dense)
        if self.u is not None:
            # Subtracting column and row means loses fewer digits than subtracting u v' + v u'.
            weight_fractions = self._weights / self._weights.sum()
            # einsum does not wake NumPy's BLAS threads, which would compete with SciPy's below.
            means = np.einsum("i,ij", weight_fractions, dense)
            self._uncentred_Au = self.sqrt_weights * means * math.sqrt(self._weights.sum())
            dense -= means
            dense -= np.einsum("ij,j", dense, weight_fractions)[:, None]
        if self._weighted:
            dense *= self.sqrt_weights
            dense *= self.sqrt_weights[:, None]
        return dense_eigenpairs(dense.T if symmetric else dense, count)
