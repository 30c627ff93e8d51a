"""The mismatch kernel as a sum over pairs of words, which is faster than its features if they are
many. Two words add the number of their common neighbours, which depends only on their distance.
"""

import math

import numpy as np

from kernelcore._validation.types import Array

# These are cycles: to make and index a non-zero feature, to multiply one that two sparse rows
# share, to multiply a dense one, and to compare two words for four distances.
_PER_FEATURE, _PER_SHARED, _PER_DENSE, _PER_PAIR = 150, 1.5, 1 / 16, 0.07


def common_neighbours(k: int, m: int, base: int) -> Array:
    """Count the words within m substitutions of two words, for each distance at which any are.

    Such a word changes `both` of the letters in which the two agree. Where they differ, it takes
    `first` letters from the first word, `second` from the second, and others in the remainder.
    """
    counts = np.zeros(min(2 * m, k) + 1)
    for d, both, first, second in np.ndindex(len(counts), m + 1, 2 * m + 1, 2 * m + 1):
        if first + second <= d and both + d - min(first, second) <= m:
            ways = math.comb(k - d, both) * math.comb(d, first) * math.comb(d - first, second)
            counts[d] += ways * (base - 1) ** both * max(base - 2, 0) ** (d - first - second)
    return counts


def pairs_are_cheaper(k: int, m: int, base: int, neighbours: int, lengths: Array) -> bool:
    """Compare the estimated costs of the Gram matrix of strings of these lengths."""
    count, length = len(lengths), float(lengths.mean()) if len(lengths) else 0.0
    made = neighbours * max(length - k + 1, 0)
    non_zero = min(made, base**k)
    per_entry = min(_PER_SHARED * non_zero**2 / base**k, _PER_DENSE * base**k)
    by_pairs = _PER_PAIR * math.ceil(min(2 * m + 1, k) / 4) * length * (length + 32)
    return count * (by_pairs - per_entry) / 2 < _PER_FEATURE * non_zero + 10 * made
