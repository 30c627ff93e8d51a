"""The normalised affinity matrix A = D^-1/2 W D^-1/2 of a graph, in the form that the solvers take.

W holds the weights of the edges and has a zero diagonal. D holds its row sums, the degrees. The
normalised Laplacian is I - A. An isolated sample has a row of zeros in A, as in scikit-learn.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from kernelcore._native import core
from kernelcore._runtime.slices import row_slices, slices
from kernelcore._validation.types import Array
from kernelcore.linalg import (
    Eigenpairs,
    EigenProblem,
    GramMatrix,
    Lanczos,
    costs,
    dense_eigenpairs,
    factorise,
    leading_eigenpairs,
    require_symmetric,
)

# Subtracting k(x, x) from a sum loses too many digits if the degree is below this fraction of it.
# Such rows are summed without it, in groups of the second number.
_FAINT_DEGREE, _GROUP_SIZE = 1e-3, 256
# A kernel is narrow if a typical sample has a degree below this share of the greatest possible.
_NARROW_SHARE = 0.01
# Beyond this scale, a sample's affinities come near to underflowing in float32.
_MAX_FLOAT32_SCALE = 1e14
# A value counts as negative beyond this fraction of the greatest one.
_ROUNDING = 1e-12
# The inverse of the Laplacian plus this shift is iterated to this tolerance, in about so many
# steps.
_SHIFT, _INVERSE_TOL, _INVERSE_STEPS = 1e-5, 1e-12, 20


def require_non_negative(values: Array) -> None:
    if (least := values.min(initial=0)) < -_ROUNDING * values.max(initial=0):
        raise ValueError(
            f"The affinity must not be negative, but it is {least:.3g} for one pair of samples. "
            'Use a kernel without negative values, such as "rbf", or the exp() of this one.'
        )


class _Products(GramMatrix):
    """A symmetric matrix that is known by its products, without a kernel's operator."""

    has_faster_float32, noise_floor, u = False, 0.0, None

    def __init__(self, size: int, product: Callable[[Array], Array]) -> None:
        self.size, self._product = size, product

    def multiply(self, vectors: Array, *, float32: bool = False) -> Array:
        return self._product(vectors)

    def product_cost(self, vectors: int, *, float32: bool = False) -> float:
        return costs.stored_product(self.size, vectors)

    def cost_of_products(self, passes: float, vectors: int, *, float32: bool = False) -> float:
        return passes * self.product_cost(vectors)

    def prepare_products(self, passes: float, vectors: int, *, float32: bool = False) -> None:
        pass


class Affinity(GramMatrix):
    """The matrix A. `scales` is the diagonal of D^-1/2, with 1 for an isolated sample.

    Lanczos iteration on A is slow if its leading eigenvalues crowd near 1. So its direct method,
    to which the solver then turns, iterates on the inverse of the Laplacian, which separates them.
    """

    degrees: Array
    max_passes: int
    factor_cost: float
    noise_floor = 1e-13

    def sums(self, vectors: Array, rows: Array) -> Array:
        """Return these entries of W v for each vector v, without cancellation."""
        raise NotImplementedError

    def pieces(self) -> Array:
        """Return the number of each sample's connected component."""
        raise NotImplementedError

    def is_crowded(self, count: int) -> bool:
        """Tell whether `count` eigenvalues should lie so near 1 that iterating on A is wasted."""
        return False

    def _dense(self) -> Array:
        raise NotImplementedError

    def _inverse(self) -> Callable[[Array], Array]:
        """Return the function that multiplies by the inverse of (1 + shift) I - A."""
        raise NotImplementedError

    @functools.cached_property
    def scales(self) -> Array:
        if not np.isfinite(self.degrees.sum()):
            raise ValueError("The sum of the affinities overflows float64. Scale them down.")
        return 1 / np.sqrt(np.where(self.degrees > 0, self.degrees, 1))

    def _inverse_cost(self, count: int) -> float:
        step = 4 * (self.product_cost(count) + costs.STEP_OVERHEAD)
        return self.factor_cost + _INVERSE_STEPS * step if 5 * count < self.size else math.inf

    def eigenpairs_cost(self, count: int) -> float:
        fits = self.size <= costs.MAX_FOR_EIGENVECTORS
        dense_cost = costs.eigenpairs(self.size, count) if fits else math.inf
        return min(dense_cost, self._inverse_cost(count))

    def eigenpairs(self, count: int) -> Eigenpairs:
        if self.eigenpairs_cost(count) < self._inverse_cost(count):
            return dense_eigenpairs(self._dense().T, count)
        problem = EigenProblem(_Products(self.size, self._inverse()), count, _INVERSE_TOL, 100)
        pairs = leading_eigenpairs(problem, Lanczos(count))
        values = 1 + _SHIFT - 1 / pairs.values
        residuals = self.multiply(pairs.vectors) - values[:, None] * pairs.vectors
        return replace(pairs, values=values, residual=np.linalg.norm(residuals, axis=1).max())


class KernelAffinity(Affinity):
    """The graph whose weights are a kernel's values, which are stored only if that saves time."""

    max_passes = 300

    def __init__(self, operator: core.Operator, *, is_non_negative: bool) -> None:
        super().__init__(operator, np.ones(operator.rows), centred=False)
        self.prepare_products(12, 8, float32=True)
        for band in [] if is_non_negative else row_slices(self.size, self.size):
            values = self.operator.block(self.samples[band], self.samples[: band.stop])
            require_non_negative(values)
            if not self.operator.symmetric:
                require_symmetric(values[:, band])
        ones = np.ones((1, self.size))
        degrees = super().multiply(ones)[0] - self.kernel_diagonal
        self._faint = np.flatnonzero(degrees < _FAINT_DEGREE * self.kernel_diagonal)
        degrees[self._faint] = self.sums(ones, self._faint)[0]
        self.degrees = degrees.clip(min=0)
        fits = 8 * self.size**2 <= costs.MAX_STORED_BYTES
        self.factor_cost = costs.cholesky(self.size) if fits else math.inf

    def sums(self, vectors: Array, rows: Array) -> Array:
        sums = np.empty((len(vectors), len(rows)))
        for part in slices(len(rows), _GROUP_SIZE):
            group, outside = rows[part], vectors.copy()
            outside[:, group] = 0
            np.fill_diagonal(within := self.operator.block(group, group), 0)
            sums[:, part] = self.operator.apply(core.Coefficients(outside), group).T
            sums[:, part] += vectors[:, group] @ within.T
        return sums

    def multiply(self, vectors: Array, *, float32: bool = False) -> Array:
        scaled = vectors * self.scales
        sums = super().multiply(scaled, float32=float32) - scaled * self.kernel_diagonal
        sums[:, self._faint] = self.sums(scaled, self._faint)
        return sums * self.scales

    def is_crowded(self, count: int) -> bool:
        """Under a narrow kernel, faint samples come with small groups that are almost cut off."""
        is_narrow = float(np.median(self.degrees)) < _NARROW_SHARE * self.trace
        return is_narrow and len(self._faint) > count

    @property
    def has_faster_float32(self) -> bool:
        return super().has_faster_float32 and bool(self.scales.max() < _MAX_FLOAT32_SCALE)

    def uncentred_block(
        self, rows: Array | slice, columns: Array | slice, *, float32: bool = False
    ) -> Array:
        values = super().uncentred_block(rows, columns, float32=float32).astype(float, copy=False)
        values[self.samples[rows, None] == self.samples[columns]] = 0
        values *= self.scales[rows, None]
        values *= self.scales[columns]
        return values

    def pieces(self) -> Array:
        """Search breadth first. That reads each entry at most once, and usually just one row."""
        pieces, unseen = self.samples.copy(), np.flatnonzero(self.degrees)
        while len(unseen):
            front, unseen = unseen[:1], unseen[1:]
            while len(front) and len(unseen):
                ones = core.Coefficients(np.ones((1, len(front))))
                reached = self.operator.apply(ones, unseen, front)[:, 0] > 0
                pieces[unseen[reached]] = pieces[front[0]]
                front, unseen = unseen[reached], unseen[~reached]
        return np.unique(pieces, return_inverse=True)[1]

    def _dense(self) -> Array:
        matrix = np.empty((self.size, self.size))
        for band in row_slices(self.size, self.size):
            matrix[band] = self.uncentred_block(band, slice(None))
        return matrix

    def _inverse(self) -> Callable[[Array], Array]:
        def laplacian(rows: slice, columns: slice) -> Array:
            return -self.uncentred_block(rows, columns)

        factor = factorise(laplacian, np.full(self.size, 1 + _SHIFT))
        return lambda vectors: factor.solve(vectors.T).T


class SparseAffinity(Affinity, _Products):
    """The graph of a symmetric sparse matrix."""

    max_passes = 3000

    def __init__(self, weights: Any) -> None:
        require_non_negative(weights.data)
        self._edges = sp.csr_array(weights - sp.diags_array(weights.diagonal())).maximum(0)
        self._edges.eliminate_zeros()
        self.degrees = self._edges.sum(axis=1)
        scaling = sp.diags_array(self.scales)
        matrix = self._matrix = sp.csr_array(scaling @ self._edges @ scaling)
        super().__init__(len(self.degrees), lambda vectors: (matrix @ vectors.T).T)
        # The widths of the rows of a banded factor estimate the size of the factor that we make.
        order = reverse_cuthill_mckee(self._edges, symmetric_mode=True)
        edges, ranks, widths = self._edges.tocoo(), np.argsort(order), np.zeros(self.size)
        np.maximum.at(widths, edges.row, 1.0 * ranks[edges.row] - ranks[edges.col])
        fits = 24 * widths.sum() <= costs.MAX_STORED_BYTES
        self.factor_cost = float((widths**2).sum()) if fits else math.inf

    def sums(self, vectors: Array, rows: Array) -> Array:
        return np.asarray(self._edges[rows] @ vectors.T).T

    def product_cost(self, vectors: int, *, float32: bool = False) -> float:
        return float(costs.SPARSE_TERM * self._matrix.nnz * vectors)

    def pieces(self) -> Array:
        return np.asarray(connected_components(self._edges, directed=False)[1])

    def _dense(self) -> Array:
        return np.asarray(self._matrix.toarray())

    def _inverse(self) -> Callable[[Array], Array]:
        laplacian = sp.csc_array(sp.diags_array(np.full(self.size, 1 + _SHIFT)) - self._matrix)
        laplacian.indices, laplacian.indptr = (
            each.astype(np.intc) for each in (laplacian.indices, laplacian.indptr)
        )
        factor = splu(laplacian, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        return lambda vectors: factor.solve(vectors.T).T
