"""Probabilities for a one-class SVM, by LIBSVM's binning of the decision values by density.

The sorted decision values of the training samples are split into ten bins, five on each side of
zero, and the bins of one side are equally full. A mark is the middle of a bin. A query that exceeds
k marks is normal with the probability k / 10.
"""

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.io._libsvm.text_format import N_DENSITY_MARKS

BINS_PER_SIDE = N_DENSITY_MARKS // 2
# Beyond the outermost marks, a probability stays this far from 0 and from 1.
_MIN_PROBABILITY = 0.001


def density_marks(values: Array) -> Array | None:
    """Return the marks for the training samples' decision values, or None if a side has too few."""
    negative, positive = np.sort(values[values < 0]), np.sort(values[values >= 0])
    if min(len(negative), len(positive)) < BINS_PER_SIDE:
        return None
    bins = np.arange(BINS_PER_SIDE)
    lower_edges = negative[bins * len(negative) // BINS_PER_SIDE]
    upper_edges = positive[(bins + 1) * len(positive) // BINS_PER_SIDE - 1]
    edges = np.r_[lower_edges, 0, upper_edges]
    return (edges[:-1] + edges[1:]) / 2


def inlier_probabilities(values: Array, marks: Array) -> Array:
    fractions = np.searchsorted(marks, values, side="right") / len(marks)
    return np.clip(fractions, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
