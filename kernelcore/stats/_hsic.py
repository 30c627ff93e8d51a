"""The test of independence by the Hilbert-Schmidt independence criterion."""

import itertools
import math
from typing import Any

import numpy as np

from kernelcore._native import core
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
# The blocks of a Gram matrix may have this many entries in all, unless they would get too small.
_ENTRIES, _MIN_BLOCK = 6_250_000, 100
# A permutation may take this many multiplications, unless the factors would get too small.
_WORK = 4e7
_MIN_RANK, _MAX_RANK = 16, 1000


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

    Beyond 2,500 rows, the test combines blocks of the matrices with factors of low rank, so time
    and memory grow linearly. That keeps the level, but may miss a weak dependence. Beyond 20,000
    rows, the reported statistic is that of the factors.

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
    random_state : int, RandomState, Generator or None, default=None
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
    # With the second pool's rows in the order of the first, the identity is what was observed.
    paired = take(second.rows, pairing := np.argsort(second.order)[first.order])
    n_blocks = math.ceil(size / max(_MIN_BLOCK, _ENTRIES // size))
    blocks = np.array_split(np.arange(size), n_blocks)
    factors = _Factors(first, second, pairing, rng) if n_blocks > 1 else None
    parts, columns = row_slices(count + 1, size // 3 + 1), []
    with counting_bar(verbose, "hsic_test", len(parts) * n_blocks, "block") as done:
        for part in parts:
            orders = np.tile(np.arange(size), (len(range(count + 1)[part]), 1))
            within: Any = 0
            for block in blocks:
                own = orders[:, block[0] : block[-1] + 1]
                rng.permuted(drawn := own[int(part.start == 0) :], axis=1, out=drawn)
                K, L = (
                    _stacked(first.kernels, first.rows, block),
                    _stacked(second.kernels, paired, block),
                )
                within = within + _products(K, L, own - block[0])
                done()
            found = [within[:, : len(first.kernels), : len(second.kernels)]]
            columns.append(np.stack([*found, factors(orders)] if factors else found, axis=1))
    statistics = np.concatenate(columns)
    pvalue, best = combine(statistics.reshape(count + 1, -1).T)
    _, a, b = np.unravel_index(best, statistics.shape[1:])
    if size <= MAX_FOR_EXACT_STATISTIC:
        statistic = _trace(first.kernels[a], first.rows, second.kernels[b], paired)
    else:
        assert factors is not None
        statistic = statistics[0, 1, a, b] * factors.scales[a, b]
    kernels, ignored = (first.public[a], second.public[b]), [*first.ignored, *second.ignored]
    return HSICResult(float(statistic) / size**2, pvalue, count, ignored, kernels)


def _stacked(kernels: list[Kernel], rows: Samples, block: Array) -> Array:
    """Return the centred matrices of a block, in stacks that the core takes.

    Each is divided by its largest entry, which keeps float32 in range and changes no p-value.
    """
    depth, samples = core.STACKED_MATRICES, take(rows, block)
    stacks = np.zeros((math.ceil(len(kernels) / depth), len(block), len(block), depth), np.float32)
    for k, kernel in enumerate(kernels):
        K = kernel._bind(samples, None).block(mirrored=True)
        size = np.abs(K.diagonal()).max()
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        if (largest := max(K.max(), -K.min())) > 1e-14 * size:  # Otherwise the samples are equal.
            stacks[k // depth, :, :, k % depth] = K / largest
    return stacks


def _products(K: Array, L: Array, orders: Array) -> Array:
    return np.block([[core.permuted_products(each, other, orders) for other in L] for each in K])


class _Factors:
    """The statistics of all rows under factors of low rank, but for the constant `scales`."""

    def __init__(self, first: Pool, second: Pool, pairing: Array, rng: np.random.Generator) -> None:
        G, self._g_starts, g_scales = self._of(second, math.sqrt(_WORK / len(pairing)), rng)
        self._F, self._f_starts, f_scales = self._of(first, _WORK / len(pairing) / len(G), rng)
        self._G, self.scales = G.T[pairing], np.outer(f_scales, g_scales)

    def __call__(self, orders: Array) -> Array:
        found = []
        for order in orders:
            squares = np.square(self._F @ self._G.take(order, axis=0), dtype=float)
            found.append(
                np.add.reduceat(np.add.reduceat(squares, self._f_starts), self._g_starts, 1)
            )
        return np.array(found)

    @staticmethod
    def _of(
        pool: Pool, total_rank: float, rng: np.random.Generator
    ) -> tuple[Array, list[int], Any]:
        """Return the factors of all kernels as one matrix, their first rows, and their scales."""
        rank = int(np.clip(total_rank / len(pool.kernels), _MIN_RANK, _MAX_RANK))
        pairs = (centred_factor(each, pool.rows, rank, rng) for each in pool.kernels)
        factors, scales = zip(*pairs, strict=True)
        return np.vstack(factors), [0, *itertools.accumulate(map(len, factors[:-1]))], scales


def _trace(first: Kernel, X: Samples, second: Kernel, Y: Samples) -> float:
    """Return trace(K H L H), from a few rows of the centred matrices at a time."""
    operators = first._bind(X, None), second._bind(Y, None)
    K, L = (GramMatrix(each, np.ones(each.rows), centred=True) for each in operators)
    parts = row_slices(K.size, 4 * K.size)
    return sum(
        float(np.vdot(K.block(part, slice(None)), L.block(part, slice(None)))) for part in parts
    )
