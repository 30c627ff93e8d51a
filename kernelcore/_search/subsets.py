"""The folds of a cross-validation, restricted to a random subset of the samples.

A restricted fold is part of the user's own fold, so groups stay apart and time keeps its order.
"""

import numpy as np

from kernelcore._search.lattice import GROWTH
from kernelcore._validation.types import Array

Splits = list[tuple[Array, Array]]

# Each side of a fold keeps this many samples of each class, or all that it has.
_MIN_PER_CLASS = 8


def restricted(splits: Splits, size: int, weights: Array, labels: Array | None = None) -> Splits:
    """Return folds that train on about `size` of the samples of non-zero weight.

    The subsets are nested, and the same in every run. Testing is cheap, so the folds test on the
    next larger subset, which halves the noise of their scores.
    """
    share = size / np.count_nonzero(weights)
    priorities = np.random.default_rng(0).random(len(weights))
    # Samples of zero weight are a class of their own, since an unweighted scorer may count them.
    classes = np.where(weights > 0, 0 if labels is None else labels, -1)

    def keep(samples: Array, share: float) -> Array:
        order = np.lexsort((priorities[samples], classes[samples]))
        sorted_classes = classes[samples[order]]
        ranks = np.arange(len(order)) - np.searchsorted(sorted_classes, sorted_classes)
        is_kept = (ranks < _MIN_PER_CLASS) | (priorities[samples[order]] < share)
        return samples[np.sort(order[is_kept])]

    return [(keep(train, share), keep(test, GROWTH * share)) for train, test in splits]


def as_positions(splits: Splits, n_samples: int) -> Splits:
    """Turn the masks, lists or negative indices that a splitter may give into positions."""
    if not splits:
        raise ValueError("cv gives no splits.")
    positions = np.arange(n_samples)
    return [(positions[train], positions[test]) for train, test in splits]
