"""One-versus-one: the order of class pairs, and LIBSVM's layout of their coefficients.

With k classes, coefficients form k - 1 lines over the samples, which are sorted by class. In pair
(i, j), i < j, class i is the positive one and has its coefficients in line j - 1; class j has its
own in line i.
"""

import math

import numpy as np
import scipy.sparse as sp

from kernelcore._types import Array


def pair_classes(classes: int) -> tuple[Array, Array]:
    first, second = np.nonzero(np.arange(classes)[:, None] < np.arange(classes))
    return first, second


def pair_of_line(classes: int) -> Array:
    """[class, line]: the pair that this line of the class's coefficients belongs to."""
    first, second = pair_classes(classes)
    pairs = np.empty((classes, classes - 1), np.intp)
    pairs[first, second - 1] = pairs[second, first] = np.arange(len(first))
    return pairs


def pair_parts(starts: Array) -> Array:
    """Each pair's parts, for terms that list all samples as positive and then all as negative."""
    first, second = pair_classes(len(starts) - 1)
    count = starts[-1]
    positive = first, starts[first], (second - 1) * count + starts[first]
    negative = second, count + starts[second], first * count + starts[second]
    return np.array([positive, negative]).transpose(2, 0, 1)


def by_pair(lines: Array, sizes: Array) -> sp.csr_array:
    """The coefficients with one row for each pair, given how many samples each class has."""
    pairs = np.repeat(pair_of_line(len(sizes)), sizes, axis=0).T
    line, sample = np.nonzero(lines)
    shape = math.comb(len(sizes), 2), lines.shape[1]
    return sp.csr_array((lines[line, sample], (pairs[line, sample], sample)), shape)


def one_versus_rest(decisions: Array, classes: int) -> Array:
    """Each class's votes, plus its summed decision values squeezed into (-1/3, 1/3)."""
    votes, margins = np.zeros((2, classes, len(decisions)))
    for values, i, j in zip(decisions.T.copy(), *pair_classes(classes), strict=True):
        votes[i] += values >= 0
        votes[j] += values < 0
        margins[i] += values
        margins[j] -= values
    return np.ascontiguousarray((votes + margins / (3 * (np.abs(margins) + 1))).T)
