"""Lloyd's algorithm in feature space, where a centre is the weighted mean of its members.

A sample's score for a centre is their squared distance less k(x, x). Equal samples have equal
scores, and every step moves them together, so they always share a cluster.
"""

from dataclasses import dataclass

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array

# A cluster without members has this squared norm, so that it is never the nearest.
_NO_CENTRE = np.finfo(np.float64).max
# Differences below this share of the values that they come from may be rounding.
_ROUNDING = 1e-12
# An outlier that passes through a cluster leaves its rounding in the updated sums. So they are
# computed afresh once a cluster's total has shrunk by this factor.
_MAX_SHRINKAGE = 1e6


@dataclass(frozen=True)
class Centres:
    """Sample i counts towards the centre `members[i]` with the share `shares[i]`."""

    members: Array
    shares: Array
    norms: Array  # each centre's squared norm

    def scores(self, operator: core.Operator, rows: Array | None = None) -> Array:
        """For some rows of an operator whose columns are the samples; by default, for all."""
        lines = _by_cluster(self.members, self.shares, len(self.norms))
        return self.norms - 2 * operator.apply(core.Coefficients(lines), rows)


@dataclass(frozen=True)
class Run:
    centres: Centres
    labels: Array  # the nearest centres, which are the members' once no sample is `moving`
    inertia: float
    iterations: int
    moving: int


def lloyd(
    operator: core.Operator, diagonal: Array, weights: Array, scores: Array, max_iter: int
) -> Run:
    """Start from the centres that have these scores."""
    count, everyone = scores.shape[1], np.arange(len(weights))
    members = _refilled(scores.argmin(axis=1), scores, operator, diagonal, weights)
    # sums[i, c] is the weighted sum of k(x_i, z) over cluster c. Only moves change it.
    sums, totals = _cluster_sums(operator, members, weights, count)
    peaks = np.abs(totals)
    for iteration in range(1, max_iter + 1):
        mass = np.bincount(members, weights, count)
        divisors = np.where(mass > 0, mass, np.inf)
        norms = totals / divisors**2
        # Each centre has its own rounding, so that a far outlier's hides no other move.
        roundings = _ROUNDING * np.abs(norms)
        norms[mass == 0] = _NO_CENTRE
        scores = norms - sums * (2 / divisors)
        best = scores.argmin(axis=1)
        least = scores[everyone, best]
        rounding = roundings[members] + roundings[best] + _ROUNDING * np.abs(least)
        # A gain within rounding moves nothing, or samples could trade places for ever.
        gains = scores[everyone, members] > least + rounding
        fresh = _refilled(np.where(gains, best, members), scores, operator, diagonal, weights)
        moved = np.flatnonzero(fresh != members)
        if len(moved) == 0 or iteration == max_iter:
            break
        change = _by_cluster(fresh[moved], weights[moved], count)
        change -= _by_cluster(members[moved], weights[moved], count)
        sums += operator.apply(core.Coefficients(change), None, moved)
        members = fresh
        totals = np.bincount(members, weights * sums[everyone, members], count)
        peaks = np.maximum(peaks, np.abs(totals))
        if (peaks > _MAX_SHRINKAGE * np.abs(totals)).any():
            sums, totals = _cluster_sums(operator, members, weights, count)
            peaks = np.abs(totals)

    centres = Centres(members, weights / divisors[members], norms)
    # The updated sums round differently from those of `predict`, so its own settle near ties.
    near = least + 1e3 * rounding
    tied = np.flatnonzero((scores <= near[:, None]).sum(axis=1) > 1)
    if len(tied):
        best[tied] = centres.scores(operator, tied).argmin(axis=1)
    # Not a dot product, which would leave BLAS's threads spinning through the next run.
    inertia = float((weights * (diagonal + least).clip(min=0)).sum())
    return Run(centres, best, inertia, iteration, len(moved))


def _cluster_sums(
    operator: core.Operator, members: Array, weights: Array, count: int
) -> tuple[Array, Array]:
    """The weighted sums of k(x_i, z) over each cluster, and their weighted totals over it."""
    sums = operator.apply(core.Coefficients(_by_cluster(members, weights, count)))
    return sums, np.bincount(members, weights * sums[np.arange(len(members)), members], count)


def _by_cluster(labels: Array, values: Array, count: int) -> Array:
    lines = np.zeros((count, len(labels)))
    lines[labels, np.arange(len(labels))] = values
    return lines


def _refilled(
    labels: Array, scores: Array, operator: core.Operator, diagonal: Array, weights: Array
) -> Array:
    """An empty cluster takes the sample farthest from its centre, with all that equal it.

    It stays empty if every other cluster consists of equal samples.
    """
    counted = weights > 0
    empty = np.flatnonzero(np.bincount(labels[counted], minlength=scores.shape[1]) == 0).tolist()
    if not empty:
        return labels
    squares, available = diagonal + scores[np.arange(len(labels)), labels], counted.copy()
    while empty and available.any():
        farthest = np.where(available, squares, -np.inf).argmax()
        halves = diagonal[farthest] / 2 + diagonal / 2
        cluster = labels == labels[farthest]
        gaps = np.abs(halves - operator.block(np.array([farthest]))[0])
        equal = cluster & (gaps <= _ROUNDING * np.abs(halves))
        equal[farthest] = True
        available &= ~equal
        if (cluster & counted & ~equal).any():
            labels[equal] = empty.pop(0)
    return labels
