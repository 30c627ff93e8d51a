"""The test of independence by the Hilbert-Schmidt independence criterion."""

import itertools
import math
from typing import Any

import numpy as np

from kernelcore._runtime.progress import counting_bar
from kernelcore._runtime.slices import row_slices
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.linalg import GramMatrix
from kernelcore.stats._permutations import MAX_FOR_EXACT_STATISTIC, centred_factor, checked, combine
from kernelcore.stats._results import HSICResult
from kernelcore.stats._samples import Pool, pooled

_BANDWIDTHS = 3
# A permutation may take this many multiplications, unless the factors would get too small.
_WORK = 4e7
_MIN_RANK, _MAX_RANK = 24, 1000


def hsic_test(
    X: Samples,
    Y: Samples,
    kernel: Any = None,
    *,
    kernel_y: Any = None,
    n_permutations: int = 999,
    random_state: Any = None,
    verbose: bool = False,
) -> HSICResult:
    """Test whether two paired variables are independent.

    The statistic is the Hilbert-Schmidt independence criterion (HSIC), in its biased form
    `trace(K H L H) / n^2`. Here `K` and `L` are the Gram matrices of `X` and `Y`, and `H` centres
    them. It is compared with its values when the rows are paired at random. The level is exact if
    the pairs are exchangeable, which those of a time series are not.

    The permutations use factors of the matrices, whose rank falls as the rows grow, so time and
    memory grow linearly. That keeps the level, but may miss a fine dependence. Beyond 20,000 rows,
    the reported statistic is that of the factors too.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame or sequence of n_samples samples
        The first variable. A sequence of numbers or of labels is one column.
    Y : array-like, sparse matrix, DataFrame or sequence of n_samples samples
        The second variable, which may be of another kind. Its rows are paired with those of `X` by
        their positions.
    kernel : Kernel, list of Kernel or None, default=None
        The kernel on `X`, or several that are combined in one test. None means three bandwidths:
        of `RBF` on an array of numbers, whose columns are scaled alike, and of `Tabular` on a table
        or on labels. Strings, graphs and series need a kernel.
    kernel_y : Kernel, list of Kernel or None, default=None
        The same for `Y`.
    n_permutations : int, default=999
        The number of permutations, at most 100,000. The least p-value is 1 / (n_permutations + 1).
    random_state : int, RandomState or None, default=None
        The source of the permutations.
    verbose : bool, default=False
        Whether to show a progress bar on standard error.

    Returns
    -------
    HSICResult
        The `statistic` and the `pvalue`. It prints as a sentence.

    Raises
    ------
    ValueError
        If an argument is invalid, or if `X` and `Y` differ in length.

    See Also
    --------
    mmd_test : Tests whether two samples come from one distribution.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore.stats import hsic_test
    >>> angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 200)
    >>> hsic_test(np.sin(angle), np.cos(angle), random_state=0)  # They are uncorrelated.
    At the 5% level, X and Y depend on each other (p = 0.001 from 999 permutations).
    """
    count, rng = checked(n_permutations, random_state)
    verbose = check.verbosity(verbose)
    first, second = pooled([X], kernel, _BANDWIDTHS, rng), pooled([Y], kernel_y, _BANDWIDTHS, rng)
    if (size := len(first.order)) != len(second.order):
        raise ValueError(f"X has {size} samples, but Y has {len(second.order)}.")
    # Row i of the first pool is paired with row pairing[i] of the second.
    pairing = np.argsort(second.order)[first.order]
    G, g_starts, g_scales = _factors(second, math.sqrt(_WORK / size), rng)
    F, f_starts, f_scales = _factors(first, _WORK / size / len(G), rng)
    G, statistics = np.ascontiguousarray(G.T), np.empty((count + 1, len(f_scales), len(g_scales)))
    with counting_bar(verbose, "hsic_test", count + 1, "permutation") as done:
        for k in range(count + 1):
            covariances = F @ G.take(rng.permutation(size) if k else pairing, axis=0)
            squares = np.add.reduceat(np.square(covariances, dtype=float), f_starts)
            statistics[k] = np.add.reduceat(squares, g_starts, axis=1)
            done()
    pvalue, best = combine(statistics.reshape(count + 1, -1).T)
    a, b = divmod(best, len(g_scales))
    statistic = statistics[0, a, b] * f_scales[a] * g_scales[b]
    if size <= MAX_FOR_EXACT_STATISTIC:
        statistic = _trace(
            first.kernels[a], first.rows, second.kernels[b], take(second.rows, pairing)
        )
    return HSICResult(
        float(statistic) / size**2, pvalue, count, (first.public[a], second.public[b])
    )


def _factors(
    pool: Pool, total_rank: float, rng: np.random.Generator
) -> tuple[Array, list[int], Any]:
    """Return the factors of all kernels as one matrix, the first row of each, and their scales."""
    rank = int(np.clip(total_rank / len(pool.kernels), _MIN_RANK, _MAX_RANK))
    factors, scales = zip(
        *(centred_factor(each, pool.rows, rank, rng) for each in pool.kernels), strict=True
    )
    return np.vstack(factors), [0, *itertools.accumulate(map(len, factors[:-1]))], scales


def _trace(first: Kernel, X: Samples, second: Kernel, Y: Samples) -> float:
    """Return trace(K H L H), from a few rows of the centred matrices at a time."""
    operators = first._bind(X, None), second._bind(Y, None)
    K, L = (GramMatrix(each, np.ones(each.rows), centred=True) for each in operators)
    parts = row_slices(K.size, 4 * K.size)
    return sum(
        float(np.vdot(K.block(part, slice(None)), L.block(part, slice(None)))) for part in parts
    )
