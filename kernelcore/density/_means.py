"""The logarithm of a kernel's weighted mean over some rows, however small that mean is.

A kernel of unbounded support takes a product with the Gram operator. The few queries whose product
underflows are summed again, with their largest term factored out. A compact kernel takes blocks of
the distances between nearby queries and the rows that a k-d tree finds around them.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import logsumexp

from kernelcore._native import core
from kernelcore._runtime.progress import Report
from kernelcore._runtime.slices import row_slices, slices
from kernelcore._validation.types import Array
from kernelcore.density._profiles import Profile
from kernelcore.exceptions import KernelOverflowError
from kernelcore.kernels._rows import Formula, RowsSide
from kernelcore.kernels._transform import InputTransform

# The terms that underflow, below 1e-307, cannot change a mean of at least this.
_SMALLEST_MEAN = 1e-280
# A row that is more bandwidths than this from a query adds nothing to the Gaussian's product.
_GAUSSIAN_REACH = 38
# The relative error that the core's expansion of norms, or its scaling, may cause in a term.
_MAX_ERROR = 5e-10
# The core expands the norms about a mean of at least this many rows, or of all.
_ROWS_IN_CENTRE = 100
# Terms that add up to less than this share of the largest are not summed.
_NEGLIGIBLE = 1e-16
# A logarithm below this is that of the largest term, to rounding.
_LOWEST_SHIFT = -1e17
# Distances that are this close to the edge of a compact kernel are recomputed from the samples.
_EDGE = 1e-5
# The number of queries in a product, in one that leaves rows out, and in a search of the tree.
_BATCH, _LEFT_OUT_BATCH, _COMPACT_BATCH = 4096, 384, 64


class KernelMeans:
    """The function log sum_j w_j k(|x - z_j| / h), for weights that are scaled to sum to one."""

    def __init__(
        self, profile: Profile, bandwidth: float | Array, rows: Array, weights: Array
    ) -> None:
        if not (kept := weights > 0).all():
            rows, weights = rows[kept], weights[kept]
        self._profile, self._bandwidth, self._rows = profile, bandwidth, rows
        largest = weights.max()
        total = (weights / largest).sum()
        self._weights = weights / largest / total
        self._log_weights = np.log(weights) - np.log(largest) - np.log(total)
        # Given a bandwidth for each feature, the core scales the samples about this origin before
        # it subtracts them (csrc/gram/dense/feature_scaling.cpp). A distance then has this error
        # for each bandwidth between the query and the origin.
        self._origin = np.median(rows[np.arange(9) * len(rows) // 9], axis=0)
        self._scaling_error = 4e-16 * np.ndim(bandwidth)

    def logarithms(self, queries: Array | None, report: Report | None = None) -> Array:
        """Evaluate the function. If `queries` is None, do so at each row, without its own term."""
        leaves_out, X = queries is None, self._rows if queries is None else queries
        if self._profile.values is None:
            evaluate, order = self._unbounded, np.arange(len(X))
            size = _LEFT_OUT_BATCH if leaves_out else _BATCH
        else:
            evaluate, size = self._compact, _COMPACT_BATCH
            order = KDTree(self._scaled(X), size // 4).indices
        result = np.empty(len(X))
        with np.errstate(divide="ignore", over="ignore"):
            for part in slices(len(X), size):
                batch = order[part]
                result[batch] = evaluate(X[batch], batch if leaves_out else None)
                if report:
                    report(part.start + len(batch), 0)
        return result

    def _unbounded(self, X: Array, own: Array | None) -> Array:
        means, power = np.empty(len(X)), self._profile.power
        offsets = np.linalg.norm(self._scaled(X), axis=1)
        is_direct = offsets > (self._expansion_radius if power == 2 else np.inf)
        if (chosen := np.flatnonzero(~is_direct)).size:
            means[chosen] = self._product(self._kernel.against(X[chosen]), _at(own, chosen))
        if (chosen := np.flatnonzero(is_direct)).size:
            zeros = np.zeros(len(chosen)), np.zeros(len(self._rows))
            direct = core.exponential(self._exponents.against(X[chosen]), *zeros)
            means[chosen] = self._product(direct, _at(own, chosen))
        result = np.log(means)
        if (tail := np.flatnonzero(means < _SMALLEST_MEAN)).size:
            is_shifted = power == 2 and own is None
            result[tail] = self._shifted(X[tail]) if is_shifted else self._plain(X, own, tail)
        # The rows that matter lie at about this distance. Far out, its own rounding dominates.
        r = (power * np.abs(result) + 1) ** (1 / power)
        errors = self._scaling_error * (offsets - 2 * r) * r ** (power - 1)
        if (chosen := np.flatnonzero(errors > _MAX_ERROR)).size:
            result[chosen] = self._plain(X, own, chosen)
        return result

    def _product(self, operator: core.Operator, own: Array | None) -> Array:
        """Subtracting a row's own term could cancel, so it is never added."""
        weights, within = self._weights, 0
        if own is not None:
            block, weights = operator.block(None, own), weights.copy()
            np.fill_diagonal(block, 0)
            within, weights[own] = np.einsum("ij,j->i", block, weights[own]), 0
        return operator.apply(core.Coefficients(weights[None]))[:, 0] + within

    def _shifted(self, X: Array) -> Array:
        """Sum the Gaussian with each query's largest term factored out."""
        exponents, count = self._exponents.against(X), len(self._rows)
        largest = core.nearest(exponents, -self._log_weights, min(2, count))[1]
        result = largest[:, 0].copy()
        has_rivals = largest[:, -1] - result > np.log(_NEGLIGIBLE / count)
        if (chosen := np.flatnonzero(has_rivals & (result > _LOWEST_SHIFT))).size:
            terms = core.exponential(exponents, result.copy(), -self._log_weights)
            sums = terms.apply(core.Coefficients(np.ones((1, count))), chosen)
            result[chosen] += np.log(sums[:, 0])
        return result

    def _plain(self, X: Array, own: Array | None, chosen: Array) -> Array:
        """Follow the definition, in logarithms and from the differences of the samples."""
        result = np.empty(len(chosen))
        for part in row_slices(len(chosen), 8 * self._rows.size):
            r = self._distances(X[chosen[part], None] - self._rows)
            if np.isinf(r).any():
                raise KernelOverflowError(
                    "A query is so far from a sample that the squared distance overflows."
                )
            logs = self._profile.logarithm(r) + self._log_weights
            if own is not None:
                logs[np.arange(len(logs)), own[chosen[part]]] = -np.inf
            result[part] = logsumexp(logs, axis=1)
        return result

    def _compact(self, X: Array, own: Array | None) -> Array:
        assert self._profile.values is not None
        scaled, means = self._scaled(X), np.zeros(len(X))
        centre = (scaled.min(axis=0) + scaled.max(axis=0)) / 2
        radius = (np.linalg.norm(scaled - centre, axis=1).max() + 1) * (1 + _EDGE)
        radius += 1e-15 * np.abs(centre).sum()  # Scaling has rounded the coordinates.
        near = np.array(self._tree.query_ball_point(centre, radius, return_sorted=True), np.intp)
        exponents = self._exponents.against(X)
        edges = _EDGE + self._scaling_error / _MAX_ERROR * np.linalg.norm(scaled, axis=1)
        for part in row_slices(len(X), (32 + X.shape[1]) * len(near)) if len(near) else []:
            block = exponents.block(chosen := np.arange(len(X))[part], near)
            if own is not None:
                block[chosen - part.start, near.searchsorted(own[part])] = -np.inf
            inside = np.flatnonzero(is_inside := block > -0.5 - edges[part, None])
            starts = inside.searchsorted(np.arange(len(chosen) + 1) * len(near))
            r, counts = np.sqrt(-2 * block.take(inside)), np.diff(starts)
            on_edge = np.flatnonzero(r > np.repeat(1 - edges[part], counts))
            i, j = np.divmod(inside[on_edge], len(near))
            r[on_edge] = self._distances(X[part][i] - self._rows[near[j]])
            terms = self._profile.values(r)
            terms[on_edge[r[on_edge] >= 1]] = 0
            terms *= np.broadcast_to(self._weights[near], block.shape)[is_inside]
            means[chosen[counts > 0]] = np.add.reduceat(terms, starts[:-1][counts > 0])
        return np.log(means)

    def _distances(self, differences: Array) -> Array:
        """A distance of exactly one bandwidth, as on a grid, comes out as exactly one."""
        before, after = (self._bandwidth, 1) if np.ndim(self._bandwidth) else (1, self._bandwidth)
        distances: Array = np.linalg.norm(differences / before, axis=-1) / after
        return distances

    def _scaled(self, X: Array) -> Array:
        """Clipping moves no rows apart, and keeps the tree's squares finite."""
        with np.errstate(over="ignore"):
            return np.clip((X - self._origin) / self._bandwidth, -1e100, 1e100)

    def _side(self, name: str, factor: float) -> RowsSide:
        """Bind a formula whose argument is factor r^2."""
        gammas = factor / np.square(self._bandwidth)
        if np.ndim(gammas):
            return RowsSide(Formula(name, transform=InputTransform(gammas=gammas)), self._rows)
        return RowsSide(Formula(name, float(gammas) ** (1 / core.gamma_power(name))), self._rows)

    @cached_property
    def _kernel(self) -> RowsSide:
        return self._side(self._profile.formula, 1 / self._profile.power)

    @cached_property
    def _exponents(self) -> RowsSide:
        """The values -r^2 / 2, from direct differences."""
        return self._side("minus_squared", 0.5)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._scaled(self._rows), balanced_tree=False)

    @cached_property
    def _expansion_radius(self) -> float:
        """How many bandwidths from the origin a query may lie for the core's Gaussian to serve.

        That expands |x - z|^2 about a centre, and guards only the absolute error of its values. The
        relative error grows with the squared distance from the centre (csrc/gram/dense/dense.cpp).
        The centre is a mean of many rows, but may be zero in a feature that has zeros.
        """
        distances = np.sort(np.linalg.norm(self._scaled(self._rows), axis=1))
        to_zeros = self._origin * (self._rows == 0).any(axis=0) / self._bandwidth
        to_centre = distances[-_ROWS_IN_CENTRE:].mean() + np.linalg.norm(to_zeros)
        error = 2.0**-53 * (4 + self._rows.shape[1] / 3)
        return float(np.sqrt(_MAX_ERROR / error) - _GAUSSIAN_REACH - to_centre)


def _at(own: Array | None, positions: Array) -> Array | None:
    return None if own is None else own[positions]
