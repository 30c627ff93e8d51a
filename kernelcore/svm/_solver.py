"""The call to the core's solver."""

from dataclasses import dataclass

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.svm._dual import Dual, Layout


@dataclass(frozen=True)
class CacheInfo:
    """Statistics of the kernel cache during one SVM fit.

    A row holds the kernel values of one sample against one class. The counts cover the row cache
    and the stored blocks of small classes. All are zero where the kernel is so cheap that the
    solver computes rows again and keeps none.

    Attributes
    ----------
    hits : int
        The number of times that a row was read from memory.
    misses : int
        The number of times that a row had to be computed.
    evictions : int
        The number of rows that were dropped to make room for others. If there are many, a greater
        `cache_size` may speed up the fit.
    peak_bytes : int
        The most memory that the kept rows took at one time.
    """

    hits: int
    misses: int
    evictions: int
    peak_bytes: int


@dataclass(frozen=True)
class Solution:
    """`a` and `sums` are laid out as the start was. The rest have an entry for each problem."""

    a: Array
    kernel_sums: Array  # K a, within tol, for the variables that the dual has scored; empty if none
    gaps: Array  # never less than what float64's rounding could hide
    rounding_errors: Array  # the rounding error in a typical support vector's gradient
    rho: Array  # the slope that each of the two groups' free variables share
    b_up: Array  # the least slope in the first group of a variable that can rise
    n_iter: Array
    tols: Array
    hit_max_iter: Array  # by max_iter


class Solver:
    """Solves problems on one operator and layout. They share one cache.

    One that is `reused` for several calls keeps more of the matrix that it has computed.
    """

    def __init__(
        self,
        operator: core.Operator,
        layout: Layout,
        *,
        cache_size: float,
        max_iter: int,
        shrinking: bool,
        reused: bool,
    ) -> None:
        cache_bytes = int(min(cache_size * 2**20, 2**60))
        self.operator, self.layout = operator, layout
        self._trainer = core.Trainer(operator, layout.samples, layout.starts, cache_bytes, reused)
        self._max_iter, self._shrinking = max_iter, shrinking

    def solve(
        self,
        duals: list[Dual],
        starts: list[Array],
        tols: list[Array],
        report: Report | None = None,
        n_iter_used: int = 0,
    ) -> list[Solution]:
        """Solve duals of one shape side by side, from starts that may be overwritten.

        `spent` steps of max_iter are already used.
        """
        limit = self._max_iter - n_iter_used if self._max_iter >= 0 else -1
        first, n_duals = duals[0], len(duals)
        a = starts[0][None] if n_duals == 1 else np.stack(starts)
        offsets = np.arange(n_duals)[:, None, None, None] * [0, len(first.p), a[0].size]
        terms = ([getattr(dual, name) for dual in duals] for name in ("p", "lower", "upper"))
        p, lower, upper = (
            arrays[0] if n_duals == 1 else np.concatenate(arrays) for arrays in terms
        )
        flags = [dual.needs_sums for dual in duals if dual.needs_sums is not None]
        sums = np.zeros(a.shape if flags else (n_duals, 0))
        outcome = self._trainer.solve(
            first.parts + offsets,
            p,
            lower,
            upper,
            a,
            np.concatenate(tols),
            epsilon=first.epsilon,
            grouped=first.group_sums is not None,
            step_limit=limit,
            shrinking=self._shrinking,
            exact_outcomes=first.is_reported,
            scored=np.concatenate(flags) if flags else None,
            sums=sums,
            progress=report,
        )
        gaps, n_iter = outcome[0], outcome[-1]
        hit_max_iter = (n_iter >= limit) & (limit >= 0) & (gaps > np.concatenate(tols))
        fields = (values.reshape(n_duals, -1, *values.shape[1:]) for values in outcome)
        return list(map(Solution, a, sums, *fields, tols, hit_max_iter.reshape(n_duals, -1)))

    def cache_info(self) -> CacheInfo:
        return CacheInfo(**self._trainer.cache_counts())
