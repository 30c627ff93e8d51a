"""The two-sample test by the maximum mean discrepancy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kernelcore._base.expansion import KernelExpansion
from kernelcore._native import core
from kernelcore._runtime.progress import counting_bar
from kernelcore._runtime.slices import row_slices
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.stats._permutations import MAX_FOR_EXACT_STATISTIC, centred_factor, checked, combine
from kernelcore.stats._results import MMDResult
from kernelcore.stats._samples import pooled

_BANDWIDTHS = 5
# The kernels together may have this many entries, or their factors if the matrices have more.
_ENTRIES = 1.3e8
_MIN_RANK, _MAX_RANK = 256, 1000
# The permutations take a bit for each sample.
_MAX_BITS = 10**10


def mmd_test(
    X: Samples,
    Y: Samples,
    kernel: Any = None,
    *,
    n_permutations: int = 999,
    random_state: Any = None,
    verbose: bool = False,
) -> MMDResult:
    """Test whether two samples come from one distribution.

    The statistic is the squared maximum mean discrepancy (MMD), in its biased form ::

        mean(k(X, X)) + mean(k(Y, Y)) - 2 mean(k(X, Y)).

    It is compared with its values when the rows are dealt to the two samples at random. The level
    is exact if the rows are exchangeable, which those of a time series are not.

    Beyond about 5,000 rows in all, or 11,000 with a single kernel, the permutations use a factor of
    low rank, so time and memory grow linearly. That keeps the level, but may miss fine differences.
    Beyond 20,000 rows, the reported statistic is that of the factor too.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame or sequence of n_X samples
        The first sample. A sequence of numbers is one feature.
    Y : array-like, sparse matrix, DataFrame or sequence of n_Y samples
        The second sample, of the same kind.
    kernel : Kernel, list of Kernel or None, default=None
        The kernel, or several that are combined in one test. None means five bandwidths, from the
        pooled rows: of `RBF` on an array, whose columns are scaled alike, and of `Tabular` on a
        table. Strings, graphs and series need a kernel.
    n_permutations : int, default=999
        The number of permutations, at most 100,000. The least p-value is 1 / (n_permutations + 1).
    random_state : int, RandomState, Generator or None, default=None
        The source of the permutations.
    verbose : bool, default=False
        Whether to show a progress bar on standard error.

    Returns
    -------
    MMDResult
        The `statistic`, the `pvalue` and the `witness` function. It prints as a sentence.

    Raises
    ------
    ValueError
        If an argument is invalid, if the samples differ in kind, or if samples times permutations
        exceed 1e10.

    See Also
    --------
    hsic_test : Tests whether two variables are independent.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore.stats import mmd_test
    >>> rng = np.random.default_rng(0)
    >>> mmd_test(rng.normal(size=(200, 3)), 1.5 * rng.normal(size=(300, 3)), random_state=0)
    At the 5% level, the two samples differ (p = 0.001 from 999 permutations).
    """
    count, rng = checked(n_permutations, random_state)
    verbose, pool = check.verbosity(verbose), pooled([X, Y], kernel, _BANDWIDTHS, rng)
    if (size := len(pool.order)) * count > _MAX_BITS:
        raise ValueError(f"Samples times permutations must be at most {_MAX_BITS:.0e}.")
    is_first = pool.order < pool.sizes[0]
    bits = np.packbits([is_first], axis=1).repeat(count + 1, axis=0)
    for row in bits[1:]:
        row[:] = np.packbits(rng.permutation(is_first))
    by_sample = np.array([-1 / pool.sizes[1], 1 / pool.sizes[0]])

    def weights(part: slice, dtype: type) -> Array:
        return by_sample.astype(dtype).take(np.unpackbits(bits[part], axis=1, count=size))

    rank, rows = int(_ENTRIES / len(pool.kernels) / size), []
    with counting_bar(verbose, "mmd_test", len(pool.kernels), "kernel") as done:
        for each in pool.kernels:
            if rank >= size:
                rows.append(_exactly(each, pool.rows, weights, count + 1))
            else:
                factor, scale = centred_factor(
                    each, pool.rows, np.clip(rank, _MIN_RANK, _MAX_RANK), rng
                )
                means = [
                    factor @ weights(part, np.float32).T
                    for part in row_slices(count + 1, size // 2)
                ]
                rows.append(scale * (np.hstack(means).astype(float) ** 2).sum(axis=0))
            done()
    pvalue, best = combine(np.array(rows))
    witness = KernelExpansion(pool.kernels[best], pool.rows, weights(slice(1), float), np.zeros(1))
    statistic = rows[best][0] if size > MAX_FOR_EXACT_STATISTIC else witness.squared_norms()[0]
    return MMDResult(
        float(statistic),
        pvalue,
        count,
        pool.ignored,
        pool.public[best],
        replace(witness),
        pool.read,
    )


def _exactly(kernel: Kernel, rows: Samples, weights: Callable[..., Array], count: int) -> Array:
    operator, found = kernel._bind(rows, None), []
    for part in row_slices(count, operator.rows):
        W = weights(part, float)
        found.append(np.einsum("ij,ji->i", W, operator.apply_symmetric(core.Coefficients(W))))
    # What lies below the rounding of the sums is zero, so that equal samples tie.
    statistics = np.concatenate(found)
    return statistics * (np.abs(statistics) > 1e-14 * np.abs(operator.diagonal()).mean())
