"""Platt scaling: a sigmoid for each pair of classes (Platt, 1999).

As in LIBSVM, a pair's first class has the probability 1 / (1 + exp(A f + B)).
"""

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.svm import _pairs
from kernelcore.svm._dual import Layout

N_FOLDS = 5
# In a pair with fewer samples than this, holding some out can shift the intercept so much that the
# held-out decision values no longer increase with the label.
_SMALL_PAIR_SIZE = 100


def assign_folds(layout: Layout, random_state: np.random.RandomState) -> Array:
    """Assign each sample to a random fold, stratified by class.

    The only sample of a class gets -1, and is never held out.
    """
    by_class = [
        random_state.permutation(size) % N_FOLDS if size > 1 else np.full(size, -1)
        for size in layout.sizes
    ]
    return np.concatenate(by_class)


def needs_training_values(layout: Layout) -> Array:
    """Flag the samples whose decision values under the full model `calibrate` may need."""
    sizes = layout.sizes
    return np.repeat((sizes == 1) | (sizes + sizes.min() < _SMALL_PAIR_SIZE), sizes)


def calibrate(
    layout: Layout, held_out: Array, training_values: Array, weights: Array
) -> tuple[Array, Array]:
    """Fit A and B for each pair to the decision values of held-out samples.

    These and the full model's `training_values` are laid out like `dual_coef`: entry [r, i] is the
    decision value of sample i in the pair that this entry belongs to.
    """
    sizes = layout.sizes
    first, second = _pairs.pair_classes(len(sizes))
    A, B = core.fit_sigmoids(held_out, weights, layout.starts, first, second)
    # The probability must increase with the decision value, so A must be negative. If it is not, a
    # small pair is fitted again to its training values. Platt's smoothed targets keep the result
    # from being overconfident.
    inverted = (A >= 0) & (sizes[first] + sizes[second] < _SMALL_PAIR_SIZE)
    if inverted.any():
        A[inverted], B[inverted] = core.fit_sigmoids(
            training_values, weights, layout.starts, first[inverted], second[inverted]
        )

    # A pair whose slope still has the wrong sign gets a nearly flat sigmoid at its class prior.
    class_totals = np.bincount(np.repeat(np.arange(len(sizes)), sizes), weights, len(sizes))
    class_totals = np.maximum(class_totals, 1e-300)
    prior_log_odds = np.log(class_totals[second]) - np.log(class_totals[first])
    no_signal = A >= 0
    A[no_signal], B[no_signal] = -1e-6, prior_log_odds[no_signal]

    # A class without samples gets a probability of about exp(-40) against a class that has some.
    absent = (sizes[first] == 0) | (sizes[second] == 0)
    A[absent], B[absent] = 0, 40.0 * np.sign(sizes[second] - sizes[first])[absent]
    return A, B
