"""The number of clusters, and their first centres by greedy k-means++ in feature space."""

import math
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernelcore._native import core
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array

# A table of distances from every sample to every cluster takes 8 GB at this size.
MAX_DISTANCES = 10**9


def cluster_count(n_clusters: object, samples: int) -> int:
    count = check.whole("n_clusters", n_clusters, at_least=1)
    if count > samples:
        raise ValueError(f"n_samples={samples} should be >= n_clusters={count}.")
    if count * samples > MAX_DISTANCES:
        raise ValueError(f"n_clusters times n_samples must be at most {MAX_DISTANCES:.0e}.")
    return count


def warn_if_empty(labels: Array, count: int) -> None:
    if (found := len(np.unique(labels))) < count:
        warnings.warn(
            f"Only {found} distinct clusters were found for n_clusters={count}, because X has no "
            "more samples that the kernel tells apart. Lower n_clusters.",
            ConvergenceWarning,
            stacklevel=3,
        )


def spread_seeds(
    operator: core.Operator,
    diagonal: Array,
    weights: Array,
    count: int,
    random: np.random.RandomState,
) -> Array:
    """Distinct samples, each the best of a few drawn far from the earlier ones."""
    seeds: list[int] = []
    trials = 2 + int(math.log(count))
    free, closest = weights.copy(), np.full(len(weights), np.inf)
    for _ in range(count):
        chances = free * closest if seeds else free
        totals = np.cumsum(chances if chances.any() else free)
        drawn = np.searchsorted(
            totals, random.random(trials if seeds else 1) * totals[-1], side="right"
        )
        squares = (diagonal[drawn, None] + diagonal - 2 * operator.block(drawn)).clip(0, closest)
        best = (squares * weights).sum(axis=1).argmin()
        seeds.append(drawn[best])
        free[drawn[best]], closest = 0, squares[best]
    return np.array(seeds)
