"""A statistical test of whether held-out samples overlap the training samples.

Valid test data can have many rows in common with the training data, if the source repeats rows. The
overlap is therefore compared with the rate of duplicates within each set. If all rows are
independent draws from one distribution, each copy of a row is in the training set with the same
probability q, and a row with t copies is in both sets with probability 1 - q^t - (1 - q)^t.
"""

import numpy as np
from scipy.stats import binom

from kernelcore._validation.types import Array
from kernelcore.svm._signatures import random_subset

# Signatures count as equal within these fractions of their median magnitude. The first allows for a
# different order of summation, and the second for rows that were rounded to float32 before scaling.
_RESOLUTIONS = (2.0**-44, 2.0**-18)
# Independent draws are refused with at most this probability at each resolution.
_SIGNIFICANCE_LEVEL = 5e-5
# Real splits are not quite random, so the odds of a row being in both sets must also be this many
# times the expected odds.
_MIN_ODDS_RATIO = 1.25
# Two independent sets have equal counts of a given value with a probability of about 1/2 at most.
# With this many distinct values, they are very unlikely to have equal counts of all of them.
_MIN_DISTINCT = 20
# A training set without duplicates may have been up to this many times larger before they were
# removed.
_MAX_DEDUPLICATION_RATIO = 4
TRAINING_DATA_MESSAGE = "These are the model's training data, so held_out=True would not be valid."


def require_no_overlap(training: Array, n_training: int, held_out: Array) -> bool:
    """Raise if the held-out signatures match the training signatures more often than by chance.

    `training` has the signatures of all `n_training` rows, or of a random subset of them. The
    result is False if the samples are objects that signatures cannot tell apart.
    """
    pooled = np.concatenate([training, held_out])
    if np.ptp(pooled) == 0:
        return False
    scale = np.median(np.unique(np.abs(pooled)))

    # The held-out set may be the whole training set, possibly in another order.
    if len(held_out) == n_training:
        chosen = held_out[random_subset(n_training, len(training))]
        tolerance = max(_RESOLUTIONS) * min(scale, np.ptp(pooled))
        compared = [chosen, training]
        if len(np.unique(training)) >= _MIN_DISTINCT:  # Otherwise they can match by chance.
            compared = [np.sort(chosen), np.sort(training)]
        if np.abs(compared[0] - compared[1]).max() <= tolerance:
            raise ValueError(TRAINING_DATA_MESSAGE)

    n_repeated = _count_held_out_only_duplicates(training, held_out)
    for resolution in _RESOLUTIONS:
        rounded = np.round(pooled / scale / resolution)
        n_shared, expected, n_trials = _count_overlap(rounded, len(training))
        explained = n_repeated > 0 and _is_explained_by_deduplication(
            rounded, len(training), n_repeated
        )
        if _is_significant(n_shared, expected, n_trials) and not explained:
            raise ValueError(
                "These samples overlap the model's training data far more than the data's own rate "
                f"of duplicates explains: of {len(training)} training rows compared, {n_shared} "
                f"are among them, where {expected:.1f} are expected. So held_out=True would not be "
                "valid. Pass only samples that the model never saw."
            )
    return True


def _count_overlap(values: Array, n_training: int) -> tuple[int, float, int]:
    """Count the repeated values that occur in both sets.

    It returns that count, its expectation under independence, and the number of repeated values
    that were considered. The first `n_training` values are the training set's. A value so frequent
    that it is expected in both sets carries no information, and is left out.
    """
    _, inverse, copies = np.unique(values, return_inverse=True, return_counts=True)
    in_training = np.bincount(inverse[:n_training], minlength=len(copies))
    q = n_training / len(values)
    probabilities = 1 - q**copies - (1 - q) ** copies
    informative = (copies > 1) & (probabilities < 0.8)
    in_both = (in_training > 0) & (in_training < copies)
    return (
        int((in_both & informative).sum()),
        float(probabilities[informative].sum()),
        int(informative.sum()),
    )


def _count_held_out_only_duplicates(training: Array, held_out: Array) -> int:
    """Count the repeated held-out values, or return 0 if the training set has duplicates too."""
    if len(np.unique(training)) < len(training):
        return 0
    return int((np.unique(held_out, return_counts=True)[1] > 1).sum())


def _is_explained_by_deduplication(values: Array, n_training: int, n_repeated: int) -> bool:
    """Tell whether the held-out set's own rate of duplicates explains the overlap.

    If duplicates were removed from the training set, only the held-out set shows their rate. Let N1
    of its m values occur once, and N2 twice. By the Good-Turing estimate, a value that occurs once
    is among n other draws with a probability of at most (n / m) 2 N2 / N1.
    """
    distinct, copies = np.unique(values[n_training:], return_counts=True)
    # If most values are repeated equally often, these are copies of one set and not random draws.
    if np.bincount(copies)[2:].max(initial=0) > len(distinct) / 2:
        return False
    n_shared = np.isin(distinct[copies == 1], values[:n_training]).sum()
    draws = _MAX_DEDUPLICATION_RATIO * n_training
    return bool(n_shared <= 2 * n_repeated * draws / (len(values) - n_training))


def _is_significant(n_shared: int, expected: float, n_trials: int) -> bool:
    """Tell whether the overlap is significantly larger than expected, by a binomial test.

    The test is conservative: a sum of Bernoulli variables with unequal probabilities has a lighter
    tail than the binomial distribution with the same mean.
    """
    if n_shared * (n_trials - expected) <= _MIN_ODDS_RATIO * expected * (n_trials - n_shared):
        return False
    return bool(binom.sf(n_shared - 1, n_trials, expected / n_trials) < _SIGNIFICANCE_LEVEL)
