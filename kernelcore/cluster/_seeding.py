"""What both clusterers share: the checks on the number of clusters, and k-means++ seeding."""

import math

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernelcore._native import core
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array
from kernelcore.kernels._distances import squared_distances

# A table of distances from every sample to every cluster takes 8 GB at this size.
MAX_DISTANCES = 10**9


def validate_n_clusters(n_clusters: object, n_samples: int) -> int:
    count = check.integer("n_clusters", n_clusters, at_least=1)
    if count > n_samples:
        raise ValueError(f"n_samples={n_samples} should be >= n_clusters={count}.")
    if count * n_samples > MAX_DISTANCES:
        raise ValueError(f"n_clusters times n_samples must be at most {MAX_DISTANCES:.0e}.")
    return count


def warn_if_empty(labels: Array, n_clusters: int) -> None:
    if (found := len(np.unique(labels))) < n_clusters:
        warn_at_caller(
            f"Only {found} distinct clusters were found for n_clusters={n_clusters}, because X "
            "has no more samples that the kernel tells apart. Lower n_clusters.",
            ConvergenceWarning,
        )


def kmeans_plusplus(
    operator: core.Operator,
    diagonal: Array,
    weights: Array,
    n_clusters: int,
    random: np.random.RandomState,
) -> Array:
    """Return the positions of `n_clusters` distinct samples, chosen by greedy k-means++.

    Each step draws a few candidates with probabilities in proportion to w_i D_i^2, where D_i is the
    distance to the nearest seed so far. It keeps the one that leaves the smallest sum of w_i D_i^2.
    """
    seeds: list[int] = []
    n_trials = 2 + int(math.log(n_clusters))
    unused_weights, closest_squared = weights.copy(), np.full(len(weights), np.inf)
    for _ in range(n_clusters):
        draw_weights = unused_weights * closest_squared if seeds else unused_weights
        cumulative = np.cumsum(draw_weights if draw_weights.any() else unused_weights)
        thresholds = random.random(n_trials if seeds else 1) * cumulative[-1]
        candidates = np.searchsorted(cumulative, thresholds, side="right")
        squared = squared_distances(
            diagonal[candidates, None], diagonal, operator.block(candidates), closest_squared
        )
        best = (squared * weights).sum(axis=1).argmin()
        seeds.append(candidates[best])
        unused_weights[candidates[best]], closest_squared = 0, squared[best]
    return np.array(seeds)
