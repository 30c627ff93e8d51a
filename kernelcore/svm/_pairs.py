"""One-versus-one classification: the order of the class pairs, and the layout of `dual_coef_`.

The layout is LIBSVM's. With k classes, `dual_coef` has k - 1 rows and a column for each sample, and
the samples are sorted by class. In the pair (i, j) with i < j, class i is the positive class and
has its coefficients in row j - 1, while class j has its coefficients in row i.

Throughout this module, `sizes` is the number of samples in each class.
"""

import functools
import math

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.types import Array


def pair_classes(n_classes: int) -> tuple[Array, Array]:
    """Return the two classes of each pair, in the order (0, 1), (0, 2), ..., (1, 2), ..."""
    first, second = np.nonzero(np.arange(n_classes)[:, None] < np.arange(n_classes))
    return first, second


@functools.lru_cache(maxsize=4)
def pair_index_table(n_classes: int) -> Array:
    """Return a table whose entry [c, r] is the pair of class c's coefficients in row r."""
    first, second = pair_classes(n_classes)
    pairs = np.empty((n_classes, n_classes - 1), np.intp)
    pairs[first, second - 1] = pairs[second, first] = np.arange(len(first))
    pairs.flags.writeable = False
    return pairs


def pair_parts(starts: Array) -> Array:
    """Return `Dual.parts` for all pairs of classes.

    The dual's p, lower and upper must list every sample twice: first all of them as members of a
    positive class, and then all of them as members of a negative class.
    """
    first, second = pair_classes(len(starts) - 1)
    n_samples = starts[-1]
    positive = first, starts[first], (second - 1) * n_samples + starts[first]
    negative = second, n_samples + starts[second], first * n_samples + starts[second]
    return np.array([positive, negative]).transpose(2, 0, 1)


def by_coefficient(values: Array, sizes: Array) -> Array:
    """Spread one value for each pair over an array that is laid out like `dual_coef`."""
    return np.repeat(values[pair_index_table(len(sizes)).T], sizes, axis=1)


def by_pair(dual_coef: Array, sizes: Array) -> sp.csr_array:
    """Convert `dual_coef` to a sparse matrix of shape (n_pairs, n_samples)."""
    pairs = by_coefficient(np.arange(math.comb(len(sizes), 2)), sizes)
    row, sample = np.nonzero(dual_coef)
    shape = math.comb(len(sizes), 2), dual_coef.shape[1]
    return sp.csr_array((dual_coef[row, sample], (pairs[row, sample], sample)), shape)


class ClassReordering:
    """Converts a model's arrays to a new order of classes: new class c is old class order[c]."""

    def __init__(self, order: Array) -> None:
        first, second = (order[side] for side in pair_classes(len(order)))
        self._order, self._signs = order, np.where(first < second, 1, -1)
        self._pairs = pair_index_table(len(order))[
            np.minimum(first, second), np.maximum(first, second) - 1
        ]

    def symmetric(self, by_old_pair: Array) -> Array:
        """Reorder per-pair values that stay the same when a pair's classes are swapped."""
        return by_old_pair[self._pairs]

    def antisymmetric(self, by_old_pair: Array) -> Array:
        """Reorder per-pair values that change sign when a pair's classes are swapped."""
        return (by_old_pair[self._pairs].T * self._signs).T

    def coefficients(self, dual_coef: Array, sizes: Array) -> tuple[Array, Array, Array]:
        """Return the old index of each sample, the new class sizes and the new `dual_coef`."""
        starts = np.cumsum(sizes) - sizes
        positions = [np.arange(starts[old], starts[old] + sizes[old]) for old in self._order]
        blocks = []
        for new, (old, columns) in enumerate(zip(self._order, positions, strict=True)):
            others = np.delete(self._order, new)
            blocks.append(dual_coef[np.ix_(others - (others > old), columns)])
        sizes = sizes[self._order]
        return (
            np.concatenate(positions),
            sizes,
            np.hstack(blocks) * by_coefficient(self._signs, sizes),
        )
