"""One-versus-one: the order of class pairs, and LIBSVM's layout of their coefficients.

With k classes, coefficients form k - 1 lines over the samples, which are sorted by class. In pair
(i, j), i < j, class i is the positive one and has its coefficients in line j - 1; class j has its
own in line i.
"""

import functools
import math

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.types import Array


def pair_classes(n_classes: int) -> tuple[Array, Array]:
    first, second = np.nonzero(np.arange(n_classes)[:, None] < np.arange(n_classes))
    return first, second


@functools.lru_cache(maxsize=4)
def pair_index_table(n_classes: int) -> Array:
    """[class, line]: the pair that this line of the class's coefficients belongs to."""
    first, second = pair_classes(n_classes)
    pairs = np.empty((n_classes, n_classes - 1), np.intp)
    pairs[first, second - 1] = pairs[second, first] = np.arange(len(first))
    pairs.flags.writeable = False
    return pairs


def pair_parts(starts: Array) -> Array:
    """Each pair's parts, for terms that list all samples as positive and then all as negative."""
    first, second = pair_classes(len(starts) - 1)
    count = starts[-1]
    positive = first, starts[first], (second - 1) * count + starts[first]
    negative = second, count + starts[second], first * count + starts[second]
    return np.array([positive, negative]).transpose(2, 0, 1)


def by_coefficient(values: Array, sizes: Array) -> Array:
    """[line, sample]: the value of the pair that the coefficient there belongs to."""
    return np.repeat(values[pair_index_table(len(sizes)).T], sizes, axis=1)


def coefficients(dual_coef: Array, sizes: Array) -> core.Coefficients:
    """The lines, with one output for each pair."""
    starts = [0, *sizes.cumsum().tolist()]
    return core.Coefficients(
        dual_coef, starts, pair_index_table(len(sizes)), math.comb(len(sizes), 2)
    )


def by_pair(dual_coef: Array, sizes: Array) -> sp.csr_array:
    """The coefficients with one row for each pair, given how many samples each class has."""
    pairs = by_coefficient(np.arange(math.comb(len(sizes), 2)), sizes)
    row, sample = np.nonzero(dual_coef)
    shape = math.comb(len(sizes), 2), dual_coef.shape[1]
    return sp.csr_array((dual_coef[row, sample], (pairs[row, sample], sample)), shape)


class Reordering:
    """The same model with its classes in a new order: new class c is old class order[c]."""

    def __init__(self, order: Array) -> None:
        first, second = (order[side] for side in pair_classes(len(order)))
        self._order, self._signs = order, np.where(first < second, 1, -1)
        self._pairs = pair_index_table(len(order))[
            np.minimum(first, second), np.maximum(first, second) - 1
        ]

    def unsigned(self, by_old_pair: Array) -> Array:
        return by_old_pair[self._pairs]

    def signed(self, by_old_pair: Array) -> Array:
        """For values that change sign when a pair's classes change places."""
        return (by_old_pair[self._pairs].T * self._signs).T

    def coefficients(self, dual_coef: Array, sizes: Array) -> tuple[Array, Array, Array]:
        """The samples' old positions, the classes' sizes and the lines."""
        starts = np.cumsum(sizes) - sizes
        positions = [np.arange(starts[old], starts[old] + sizes[old]) for old in self._order]
        blocks = []
        for new, (old, own) in enumerate(zip(self._order, positions, strict=True)):
            others = np.delete(self._order, new)
            blocks.append(dual_coef[np.ix_(others - (others > old), own)])
        sizes = sizes[self._order]
        return (
            np.concatenate(positions),
            sizes,
            np.hstack(blocks) * by_coefficient(self._signs, sizes),
        )
