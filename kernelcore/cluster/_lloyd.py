"""Lloyd's algorithm in feature space, where a centre is the weighted mean of its cluster.

For a cluster C of total weight W, the centre is m = sum_j w_j phi(x_j) / W over j in C. The score
of a sample x for that centre is their squared distance minus k(x, x):

    score = |m|^2 - 2 sum_j w_j k(x, x_j) / W,    |m|^2 = sum_jl w_j w_l k(x_j, x_l) / W^2.

Equal samples have equal scores, and every step moves them together, so they always share a cluster.
"""

from typing import NamedTuple

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.kernels._distances import distance_scores, relative_distances

# An empty cluster is given this squared norm, so that it is never the nearest.
_EMPTY_CLUSTER_NORM = np.finfo(np.float64).max
# A difference below this fraction of the values that it comes from may be a rounding error.
_RELATIVE_ROUNDING = 1e-12
# An outlier that passes through a cluster leaves its rounding errors in the updated sums. So the
# sums are recomputed once a cluster's total has shrunk from its peak by this factor.
_MAX_SHRINKAGE = 1e6


class Centres(NamedTuple):
    """Centre c is the sum of fractions[i] phi(x_i) over all i with members[i] = c."""

    members: Array
    fractions: Array
    norms: Array  # each centre's squared norm

    def scores(self, operator: core.Operator, rows: Array | None = None) -> Array:
        """Return the scores of the operator's `rows`, or of all. Its columns are the x_i."""
        coefficients = _indicator_matrix(self.members, self.fractions, len(self.norms))
        return distance_scores(self.norms, operator.apply(core.Coefficients(coefficients), rows))


class LloydResult(NamedTuple):
    """The result of one run.

    `labels` holds each sample's nearest centre. It differs from `centres.members` if the run
    stopped while `n_moving` samples were still changing cluster.
    """

    centres: Centres
    labels: Array
    inertia: float
    iterations: int
    n_moving: int


def lloyd(
    operator: core.Operator, diagonal: Array, weights: Array, scores: Array, max_iter: int
) -> LloydResult:
    """Run Lloyd's algorithm, given each sample's score for each initial centre."""
    n_clusters, all_samples = scores.shape[1], np.arange(len(weights))
    members = _fill_empty_clusters(scores.argmin(axis=1), scores, operator, diagonal, weights)
    # The sums are updated for the samples that move, so an iteration needs only their columns.
    sums, totals = cluster_sums(operator, members, weights, n_clusters)
    peak_totals = np.abs(totals)
    for iteration in range(1, max_iter + 1):
        cluster_weights = np.bincount(members, weights, n_clusters)
        divisors = np.where(cluster_weights > 0, cluster_weights, np.inf)
        norms = totals / divisors**2
        # Each centre has its own error estimate, so that a distant outlier's large one does not
        # block the moves between other clusters.
        centre_errors = _RELATIVE_ROUNDING * np.abs(norms)
        norms[cluster_weights == 0] = _EMPTY_CLUSTER_NORM
        scores = norms - sums * (2 / divisors)
        nearest = scores.argmin(axis=1)
        min_scores = scores[all_samples, nearest]
        score_errors = centre_errors[members] + centre_errors[nearest]
        score_errors += _RELATIVE_ROUNDING * np.abs(min_scores)
        # A sample moves only for a gain above the rounding error, or samples could swap for ever.
        improves = scores[all_samples, members] > min_scores + score_errors
        new_members = _fill_empty_clusters(
            np.where(improves, nearest, members), scores, operator, diagonal, weights
        )
        moved = np.flatnonzero(new_members != members)
        if len(moved) == 0 or iteration == max_iter:
            break
        change = _indicator_matrix(new_members[moved], weights[moved], n_clusters)
        change -= _indicator_matrix(members[moved], weights[moved], n_clusters)
        sums += operator.apply(core.Coefficients(change), None, moved)
        members = new_members
        totals = np.bincount(members, weights * sums[all_samples, members], n_clusters)
        peak_totals = np.maximum(peak_totals, np.abs(totals))
        if (peak_totals > _MAX_SHRINKAGE * np.abs(totals)).any():
            sums, totals = cluster_sums(operator, members, weights, n_clusters)
            peak_totals = np.abs(totals)

    centres = Centres(members, weights / divisors[members], norms)
    # The updated sums round differently from those in `predict`. Near-ties are decided by the
    # computation that `predict` uses, so that it agrees with the labels.
    tie_threshold = min_scores + 1e3 * score_errors
    tied = np.flatnonzero((scores <= tie_threshold[:, None]).sum(axis=1) > 1)
    if len(tied):
        nearest[tied] = centres.scores(operator, tied).argmin(axis=1)
    # A dot product here would leave BLAS's threads spinning during the next run.
    inertia = float((weights * (diagonal + min_scores).clip(min=0)).sum())
    return LloydResult(centres, nearest, inertia, iteration, len(moved))


def cluster_sums(
    operator: core.Operator, members: Array, weights: Array, n_clusters: int
) -> tuple[Array, Array]:
    """Return sums[i, c] = sum_j w_j k(x_i, x_j) and totals[c] = sum_j w_j sums[j, c].

    In both, j runs over cluster c.
    """
    if operator.symmetric:
        # In this order, a block of the matrix meets two clusters, and the product skips the rest.
        order, sums = np.argsort(members, kind="stable"), np.empty((len(members), n_clusters))
        indicators = _indicator_matrix(members[order], weights[order], n_clusters)
        sums[order] = operator.apply_symmetric(core.Coefficients(indicators), order)
    else:
        sums = operator.apply(core.Coefficients(_indicator_matrix(members, weights, n_clusters)))
    return sums, np.bincount(members, weights * sums[np.arange(len(members)), members], n_clusters)


def _indicator_matrix(labels: Array, values: Array, n_clusters: int) -> Array:
    """Return the matrix that has values[i] in row labels[i] of column i, and zeros elsewhere."""
    coefficients = np.zeros((n_clusters, len(labels)))
    coefficients[labels, np.arange(len(labels))] = values
    return coefficients


def _fill_empty_clusters(
    labels: Array, scores: Array, operator: core.Operator, diagonal: Array, weights: Array
) -> Array:
    """Give each empty cluster the sample farthest from its centre, and all samples equal to it.

    A cluster stays empty if every other cluster consists of equal samples. `labels` is changed in
    place and returned.
    """
    has_weight = weights > 0
    empty = np.flatnonzero(np.bincount(labels[has_weight], minlength=scores.shape[1]) == 0).tolist()
    if not empty:
        return labels
    squared_distances = diagonal + scores[np.arange(len(labels)), labels]
    available = has_weight.copy()
    while empty and available.any():
        farthest = np.where(available, squared_distances, -np.inf).argmax()
        cluster, row = labels == labels[farthest], operator.block(np.array([farthest]))[0]
        differs = relative_distances(diagonal[farthest], diagonal, row) > _RELATIVE_ROUNDING
        equal = cluster & ~differs
        equal[farthest] = True
        available &= ~equal
        if (cluster & has_weight & ~equal).any():
            labels[equal] = empty.pop(0)
    return labels
