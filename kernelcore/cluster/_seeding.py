"""The k-means++ choice of the first centres."""

import math

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.kernels._distances import squared_distances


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
