"""What both tests share: their arguments, factors of low rank, and one p-value for many kernels."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from kernelcore._validation import parameters as check
from kernelcore._validation.samples import num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.linalg import GramMatrix, pivoted_cholesky

_MAX_PERMUTATIONS = 100_000
# Up to this many rows, the reported statistic is the exact one. Beyond, it is the factors'.
MAX_FOR_EXACT_STATISTIC = 20_000
# Statistics that differ by less than this share of their mean tie. That covers float32's rounding.
_TIE = 2e-5
# A factor is whole once it leaves this share of the trace.
_NEGLIGIBLE_TRACE = 1e-6


def checked(n_permutations: Any, random_state: Any) -> tuple[int, np.random.Generator]:
    count = check.integer("n_permutations", n_permutations, at_least=1, at_most=_MAX_PERMUTATIONS)
    if isinstance(random_state, np.random.Generator):
        return count, random_state
    check.seed(random_state)
    return count, np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def centred_factor(
    kernel: Kernel, rows: Samples, rank: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Return a float32 F and a number s, for which s F'F approximates the centred Gram matrix."""
    matrix = GramMatrix(kernel._bind(rows, None), np.ones(num_samples(rows)), centred=False)
    rank, mean = min(rank, matrix.size), matrix.trace / matrix.size
    # A kernel whose diagonal is 1 cannot overflow, and its rows do not lie far from their mean.
    float32 = kernel._max_diagonal() == 1 and matrix.size > MAX_FOR_EXACT_STATISTIC
    tolerance = _NEGLIGIBLE_TRACE * matrix.trace * (kernel._max_diagonal() == 1)
    factor = pivoted_cholesky(
        matrix, rank, rng, tolerance, max(16, rank // 4), float32=float32
    ).factor
    factor -= factor.mean(axis=1, keepdims=True, dtype=float).astype(factor.dtype)
    scale = float(np.einsum("ij,ij", factor, factor, dtype=float)) / matrix.size
    if scale <= 1e-26 * mean:  # All samples are equal.
        return np.zeros((1, matrix.size), np.float32), 0.0
    factor /= scale**0.5
    return factor.astype(np.float32, copy=False), scale


def combine(statistics: Array) -> tuple[float, int]:
    """Return the p-value and the clearest kernel, from a row of statistics for each kernel.

    Column 0 holds the observed statistics, and the others those of the permutations. Each column is
    scored by its least p-value under any kernel, and ties by the product of its p-values. All
    columns are treated alike, so the rank of the first gives an exact level.
    """
    total, ties = statistics.shape[1], _TIE * np.abs(statistics).mean(axis=1)
    counts = total - np.array(
        [np.sort(row).searchsorted(row - tie) for row, tie in zip(statistics, ties, strict=True)]
    )
    least, product = counts.min(axis=0), np.log(np.sort(counts, axis=0)).sum(axis=0)
    is_as_extreme = (least < least[0]) | ((least == least[0]) & (product <= product[0] + 1e-9))
    excess = statistics[:, 0] - np.median(statistics, axis=1)
    spreads = np.abs(statistics - np.median(statistics, axis=1, keepdims=True)).mean(axis=1)
    clearest = np.lexsort((-excess / (spreads + 5e-324), counts[:, 0]))[0]
    return float(is_as_extreme.mean()), int(clearest)
