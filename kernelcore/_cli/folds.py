"""Folds for cross-validation.

They are the folds that `svm-train -v` draws on Linux, so that a user who moves over can compare the
two programs' rates directly.
"""

from collections import deque
from collections.abc import Iterator
from itertools import count

import numpy as np
from sklearn.model_selection import PredefinedSplit

from kernelcore._cli.messages import warn
from kernelcore._validation.types import Array


def draw_folds(groups: Array, n_folds: int) -> PredefinedSplit:
    """Assign each sample to a fold, so that each group is spread evenly over the folds.

    `groups` holds class indices, or zeros where the folds are not to be stratified.
    """
    n_samples = len(groups)
    if n_samples < 2:
        raise ValueError("cross-validation needs at least two samples.")
    if n_folds > n_samples:
        warn(f"there are only {n_samples} samples, so each is one fold.")
    if n_folds >= n_samples:
        return PredefinedSplit(np.arange(n_samples))
    folds, random_numbers = np.empty(n_samples, np.intp), _glibc_rand()
    for group in range(groups.max() + 1):
        members = np.flatnonzero(groups == group).tolist()
        for i in range(len(members)):  # the Fisher-Yates shuffle
            j = i + next(random_numbers) % (len(members) - i)
            members[i], members[j] = members[j], members[i]
        sizes = np.diff(np.arange(n_folds + 1) * len(members) // n_folds)
        folds[members] = np.repeat(np.arange(n_folds), sizes)
    if (folds == folds[0]).all():
        raise ValueError("cross-validation needs a class that has more than one sample.")
    return PredefinedSplit(folds)


def _glibc_rand() -> Iterator[int]:
    """Yield the numbers of the GNU C library's `rand` under its default seed.

    It is the lagged Fibonacci generator r[i] = r[i - 31] + r[i - 3] modulo 2^32, started from the
    powers of 16807 modulo 2^31 - 1. It drops its first 310 numbers, and the lowest bit of the rest.
    """
    state = deque((pow(16807, i, 2**31 - 1) for i in range(31)), maxlen=31)
    state.rotate(-3)
    for position in count():
        state.append((state[0] + state[-3]) % 2**32)
        if position >= 310:
            yield state[-1] >> 1
