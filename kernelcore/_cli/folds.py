"""Folds for cross-validation.

They are the folds that `svm-train -v` draws on Linux, so that a user who moves over can compare the
two programs' rates directly.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from kernelcore._cli.messages import warn
from kernelcore._validation.types import Array


def draw_folds(groups: Array, n_folds: int) -> Array:
    """Assign each sample to a fold, so that each group is spread evenly over the folds.

    `groups` holds class indices, or zeros where the folds are not to be stratified.
    """
    n_samples = len(groups)
    if n_samples < 2:
        raise ValueError("cross-validation needs at least two samples.")
    if n_folds > n_samples:
        warn(f"there are only {n_samples} samples, so each is one fold.")
    if n_folds >= n_samples:
        return np.arange(n_samples)
    folds, random_numbers = np.empty(n_samples, np.intp), _glibc_rand()
    for group in range(groups.max() + 1):
        members = np.flatnonzero(groups == group).tolist()
        for i in range(len(members)):  # the Fisher-Yates shuffle
            j = i + next(random_numbers) % (len(members) - i)
            members[i], members[j] = members[j], members[i]
        sizes = np.diff(np.arange(n_folds + 1) * len(members) // n_folds)
        folds[members] = np.repeat(np.arange(n_folds), sizes)
    return folds


def splits(folds: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the training rows and the held-out rows of each fold that is not empty."""
    for fold in np.unique(folds):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def _glibc_rand() -> Iterator[int]:
    """Return the numbers of the GNU C library's `rand` under its default seed.

    It is the lagged Fibonacci generator r[i] = r[i - 31] + r[i - 3] modulo 2^32, started from the
    powers of 16807 modulo 2^31 - 1. It drops its first 310 numbers, and the lowest bit of the rest.
    """

    def numbers() -> Iterator[int]:
        state = deque((pow(16807, i, 2**31 - 1) for i in range(31)), maxlen=31)
        state.rotate(-3)
        while True:
            state.append((state[0] + state[-3]) % 2**32)
            yield state[-1] >> 1

    return islice(numbers(), 310, None)
