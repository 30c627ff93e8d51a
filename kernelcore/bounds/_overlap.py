"""Whether samples that are given as new were among the training samples.

Valid new samples can have many rows in common with the training samples, if the source repeats
rows. The rule is therefore that the shared rows may not be far more than the duplicates explain. If
all rows are independent draws from one distribution, each copy of a row is in the training set with
the same probability q, and a row with t copies is in both sets with probability
1 - q^t - (1 - q)^t.
"""

import math

import numpy as np
from scipy.special import bdtrc

from kernelcore._base.row_hashes import random_subset, recorded_hashes
from kernelcore._validation.samples import num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._old_checksum import checksum
from kernelcore.svm._training_record import TrainingRecord

# Hashes count as equal within these fractions of their median magnitude. The first allows for
# another order of summation, and the second for rows that were rounded to float32 before scaling.
_EQUAL, _NEARLY_EQUAL = 2.0**-44, 2.0**-18
# Independent draws are refused with at most this probability at each of those resolutions.
_SIGNIFICANCE_LEVEL = 5e-5
# Real splits are not quite random, so the odds of a row being in both sets must also be this many
# times the expected odds.
_MIN_ODDS_RATIO = 1.25
# Two independent sets have equal counts of a given row with a probability of about 1/2 at most.
# With this many distinct rows, they are very unlikely to have equal counts of all of them.
_MIN_DISTINCT = 20
# A training set without duplicates may have been up to this many times larger before they were
# removed.
_MAX_DEDUPLICATION_RATIO = 4

TRAINING_DATA_MESSAGE = "These are the model's training data, so held_out=True would not be valid."


def is_training_data(record: TrainingRecord, X: Samples) -> bool:
    """Tell whether these are all the samples of an SVM's fit."""
    if num_samples(X) != record.n_samples:
        return False
    if record.old_checksum is not None:
        return math.isclose(checksum(X), record.old_checksum, rel_tol=1e-12)
    hashes = recorded_hashes(X, np.ones(record.n_samples))
    return record.hashes is not None and _are_equal(hashes, record.hashes, _EQUAL)


def count_shared(training: Array, new: Array, n_training: int | None = None) -> int | None:
    """Count the new hashes that are among the training ones. Raise if they are too many.

    If `training` is only a random subset, `n_training` is the size of the whole. The result is None
    if the samples are objects that the hashes cannot tell apart.
    """
    pooled, n = np.concatenate([training, new]), len(training)
    if not n or np.ptp(pooled) == 0:
        return None
    if len(new) == (n_training or n):
        # With few distinct rows, only their order shows that they are the same set.
        order = np.sort if len(np.unique(training)) >= _MIN_DISTINCT else np.asarray
        if _are_equal(order(new[random_subset(len(new), n)]), order(training), _NEARLY_EQUAL):
            raise ValueError(TRAINING_DATA_MESSAGE)

    # Each distinct row has a number of copies in the training set, and one in the new set.
    equal, nearly_equal = (_copies(pooled, n, r) for r in (_EQUAL, _NEARLY_EQUAL))
    n_shared = int(equal[1][equal[0] > 0].sum())
    n_repeated = int((equal[1] > 1).sum()) if equal[0].max() == 1 else 0
    for old, fresh in equal, nearly_equal:
        if _shares_too_many(old, fresh) and not _was_deduplicated(old, fresh, n_repeated):
            raise ValueError(
                "These samples overlap the model's training data far more than the data's own rate "
                f"of duplicates explains: {fresh[old > 0].sum()} of the {len(new)} are among them. "
                "So held_out=True would not be valid. Pass only samples that the model never saw."
            )
    return n_shared


def _scale(hashes: Array) -> float:
    return float(np.median(np.unique(np.abs(hashes))))


def _are_equal(first: Array, second: Array, resolution: float) -> bool:
    """Compare in order. Under a large offset, the hashes' range is the finer scale."""
    tolerance = resolution * min(_scale(first), np.ptp(first))
    return len(first) == len(second) and np.allclose(first, second, _EQUAL, tolerance)


def _copies(pooled: Array, n_training: int, resolution: float) -> tuple[Array, Array]:
    distinct, rows = np.unique(np.round(pooled / _scale(pooled) / resolution), return_inverse=True)
    old, fresh = (np.bincount(r, minlength=len(distinct)) for r in np.split(rows, [n_training]))
    return old, fresh


def _shares_too_many(old: Array, fresh: Array) -> bool:
    """Test whether too many of the repeated rows are in both sets, and too few within one.

    A row so frequent that it is expected in both carries no information, and is left out. The test
    is conservative: a sum of Bernoulli variables with unequal probabilities has a lighter tail than
    the binomial distribution with the same mean.
    """
    copies, q = old + fresh, old.sum() / (old.sum() + fresh.sum())
    probabilities = 1 - q**copies - (1 - q) ** copies
    counts = (copies > 1) & (probabilities < 0.8)
    trials, found = counts.sum(), (counts & (old > 0) & (fresh > 0)).sum()
    expected = probabilities[counts].sum()
    if found * (trials - expected) <= _MIN_ODDS_RATIO * expected * (trials - found):
        return False
    return bool(bdtrc(found - 1, trials, expected / trials) < _SIGNIFICANCE_LEVEL)


def _was_deduplicated(old: Array, fresh: Array, n_repeated: int) -> bool:
    """Tell whether the new set's `n_repeated` rows explain the overlap with a set that has none.

    If duplicates were removed from the training set, only the new set shows their rate. Of its m
    rows, at most 2 n_repeated n / m that occur once are expected among n other draws.
    """
    # If most rows are repeated equally often, these are copies of one set and not random draws.
    if not n_repeated or np.bincount(fresh)[2:].max(initial=0) > np.count_nonzero(fresh) / 2:
        return False
    draws = _MAX_DEDUPLICATION_RATIO * old.sum()
    return bool(((old > 0) & (fresh == 1)).sum() <= 2 * n_repeated * draws / fresh.sum())
