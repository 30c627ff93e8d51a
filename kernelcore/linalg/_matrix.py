"""A Gram matrix with weights and centring, which is stored only where that saves time."""

import bisect
import functools
import math
import warnings

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._eigenpairs import Eigenpairs, dense_eigenpairs
from kernelcore.linalg._stored import can_store, precision_of, stored, stored_for

# A low-rank factor has at most this many entries: 800 MB.
_MAX_FACTOR_ENTRIES = 10**8
# A user's matrix may differ from its transpose by this share of its largest entry.
_ASYMMETRY = 1e-4


class GramMatrix:
    """A = P R K R P, over the samples whose weight is not zero.

    R is the diagonal of the weights' roots. If `centred`, P projects out the unit vector u along
    those roots, which centres the samples in feature space; otherwise it is the identity.
    Vectors are rows, here and in all of this package.
    """

    def __init__(self, operator: core.Operator, weights: Array, *, centred: bool) -> None:
        self.operator, self.samples = operator, np.flatnonzero(weights)
        self._weights = weights[self.samples]
        self.size, self.roots = len(self.samples), np.sqrt(self._weights)
        self._weighted = bool((self.roots != 1).any())
        self.u: Array | None = self.roots / math.sqrt(self._weights.sum()) if centred else None
        self._image_of_u: Array | None = None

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
        """That of R K R, in absolute values. It bounds the norm of A if the kernel is definite."""
        return float(np.abs(self._diagonal).sum())

    @property
    def noise(self) -> float:
        """Rounding can move an eigenvalue by about this much."""
        return 8 * precision_of(self.operator) * self.trace

    @property
    def has_faster_float32(self) -> bool:
        """Whether products in float32 save time."""
        return self.operator.symmetric and self.operator.float32_is_faster

    def product_cost(self, vectors: int, *, float32: bool = False) -> float:
        return costs.product(self.operator, self.size, vectors, float32=float32)

    def cost_of_products(self, passes: float, vectors: int, *, float32: bool = False) -> float:
        """That of so many products, after `prepare_products`."""
        computed = passes * self.product_cost(vectors, float32=float32)
        if not can_store(self.operator):
            return computed
        read = costs.storing(self.operator) + passes * costs.stored_product(self.size, vectors)
        return min(computed, read)

    def prepare_products(self, passes: float, vectors: int, *, float32: bool = False) -> None:
        """Store the kernel's matrix if so many products would repay that."""
        computed = passes * self.product_cost(vectors, float32=float32)
        if self.cost_of_products(passes, vectors, float32=float32) < computed:
            self.operator = stored(self.operator)

    def prepare_entries(self, count: float) -> None:
        """Store the kernel's matrix if a caller will ask for so many entries that it repays."""
        self.operator = stored_for(self.operator, count / self.operator.rows**2)

    def affordable_rank(self, budget: float, most: int) -> int:
        """The rank of the largest pivoted Cholesky factor that costs no more, and fits."""
        ranks = range(1, 1 + min(most, _MAX_FACTOR_ENTRIES // self.size))
        size, entry = self.size, self.operator.cost
        return bisect.bisect(ranks, budget, key=lambda r: costs.pivoted_cholesky(size, r, entry))

    @property
    def image_of_u(self) -> Array:
        """R K R u. It shares the first product in float64, unless it is needed before that."""
        if self._image_of_u is None:
            self.multiply(np.empty((0, self.size)))
        assert self._image_of_u is not None
        return self._image_of_u

    @functools.cached_property
    def _v(self) -> Array:
        """P M P = M - u v' - v u', with v = M u - (u' M u) u / 2."""
        assert self.u is not None
        return self.image_of_u - (self.u * self.image_of_u).sum() * self.u / 2

    def project(self, vectors: Array) -> Array:
        if self.u is None:
            return vectors
        return vectors - np.einsum("ij,j", vectors, self.u)[:, None] * self.u

    def multiply(self, vectors: Array, *, float32: bool = False) -> Array:
        """One pass over the matrix. With `float32`, the caller must verify the result."""
        vectors = self.project(vectors)
        if self.u is None or float32 or self._image_of_u is not None:
            return self.project(self._uncentred_product(vectors, float32=float32))
        images = self._uncentred_product(np.vstack([self.u, vectors]), float32=False)
        self._image_of_u = images[0].copy()
        return self.project(images[1:])

    def _uncentred_product(self, vectors: Array, *, float32: bool) -> Array:
        coefficients = core.Coefficients(vectors * self.roots if self._weighted else vectors)
        if self.operator.symmetric:
            sums = self.operator.apply_symmetric(coefficients, self.samples, float32=float32)
        else:
            sums = self.operator.apply(coefficients, self.samples, self.samples)
        return sums.T * self.roots if self._weighted else sums.T

    def diagonal(self) -> Array:
        return self._diagonal - (0 if self.u is None else 2 * self.u * self._v)

    def uncentred_block(
        self, rows: Array | slice, columns: Array | slice, *, float32: bool = False
    ) -> Array:
        """Entries of R K R."""
        down, across = self.samples[rows], self.samples[columns]
        mirrored = self.operator.symmetric and np.array_equal(down, across)
        values = self.operator.block(down, across, float32=float32, mirrored=mirrored)
        if self._weighted:
            values *= self.roots[rows, None]
            values *= self.roots[columns]
        return values

    def block(self, rows: Array | slice, columns: Array | slice) -> Array:
        values = self.uncentred_block(rows, columns)
        if self.u is not None:
            values -= (
                np.c_[self.u[rows], self._v[rows]] @ np.c_[self._v[columns], self.u[columns]].T
            )
        return values

    def eigenpairs_cost(self, count: int) -> float:
        if self.size > costs.MAX_FOR_EIGENVECTORS:
            return math.inf
        entries = self.size**2 * (self.operator.cost / 2 + 2 * costs.WRITE)
        return entries + costs.eigenpairs(self.size, count)

    def eigenpairs(self, count: int) -> Eigenpairs:
        """The leading ones, by a direct method. Some whose eigenvalue is zero may be left out."""
        symmetric = self.operator.symmetric
        whole = self.operator.block(self.samples, self.samples, mirrored=symmetric)
        if not symmetric and np.abs(whole - whole.T).max() > _ASYMMETRY * np.abs(whole).max():
            message = "The kernel's matrix is not symmetric. Only its lower triangle is used."
            warnings.warn(message, stacklevel=2)
        if self.u is not None:  # by means, which lose fewer digits than the terms in u and v
            shares = self._weights / self._weights.sum()
            # einsum leaves NumPy's BLAS threads asleep while SciPy's work.
            means = np.einsum("i,ij", shares, whole)
            self._image_of_u = self.roots * means * math.sqrt(self._weights.sum())
            whole -= means
            whole -= np.einsum("ij,j", whole, shares)[:, None]
        if self._weighted:
            whole *= self.roots
            whole *= self.roots[:, None]
        return dense_eigenpairs(whole.T if symmetric else whole, count)
