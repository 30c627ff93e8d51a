"""The interface to the SMO solver in the C++ core."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelcore._backends.binding import bind
from kernelcore._native import core
from kernelcore._persistence.names import PickledByName
from kernelcore._runtime.progress import Report
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.linalg import can_store, stored
from kernelcore.svm._dual import Dual, Layout


@dataclass(frozen=True)
class CacheInfo(PickledByName):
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
    """The solution of one `Dual`.

    `a` and `kernel_sums` have the shape of the starting point. Every other array has one entry for
    each problem.

    Attributes:
        a: The signed dual variables.
        kernel_sums: K a, accurate to the tolerance, for the variables flagged in
            `Dual.needs_sums`. It is empty if the dual has no such flags.
        gaps: The KKT gap. It is never less than what rounding in float64 could hide.
        rounding_errors: The rounding error in the gradient of a typical support vector.
        rho: For each of the two groups, the gradient that its free variables have in common.
        b_up: The smallest gradient among the first group's variables that can increase.
        n_iter: The number of SMO steps.
        tols: The tolerance on the KKT gap that the solver was given.
        hit_max_iter: Whether `max_iter` stopped the solver before it met the tolerance.
    """

    a: Array
    kernel_sums: Array
    gaps: Array
    rounding_errors: Array
    rho: Array
    b_up: Array
    n_iter: Array
    tols: Array
    hit_max_iter: Array


class Solver:
    """Solves dual problems that have the same Gram matrix and layout, with one kernel cache.

    With `reused=True` the solver expects several calls to `solve`, and keeps more of the kernel
    values that it has computed.
    """

    def __init__(
        self, svm: Any, kernel: Kernel, X: Samples, layout: Layout, *, reused: bool = False
    ) -> None:
        """Validate the SVM's parameters for the solver, and bind the kernel to the samples."""
        check.real("tol", svm.tol, above=0)
        check.integer("degree", svm.degree, at_least=0)
        check.verbosity(svm.verbose)
        cache_bytes = check.real("cache_size", svm.cache_size, above=0) * 2**20
        self._max_iter = check.integer("max_iter", svm.max_iter, at_least=-1)
        self._shrinking = check.flag("shrinking", svm.shrinking)
        # A search that has stored a Python kernel's Gram matrix leaves it on the SVM for its refit.
        operator = vars(svm).pop("_stored_gram", None) or bind(kernel, X)
        # For a Python kernel, computing one triangle of the Gram matrix in a few large calls is
        # cheaper than computing rows on demand in many small ones. Only such a kernel is not
        # known to be symmetric, apart from a precomputed one, which is stored already.
        if not operator.symmetric and can_store(operator, cache_bytes / 2):
            operator, cache_bytes = stored(operator), cache_bytes / 2
        self.operator, self.layout = operator, layout
        cache_bytes = int(min(cache_bytes, 2**60))
        self._trainer = core.Trainer(operator, layout.samples, layout.starts, cache_bytes, reused)

    def solve(
        self,
        duals: list[Dual],
        starts: list[Array],
        tols: list[Array],
        report: Report | None = None,
        n_iter_used: int = 0,
    ) -> list[Solution]:
        """Solve duals of the same shape in parallel. The starting points may be overwritten.

        `n_iter_used` is the number of steps that earlier calls have taken out of `max_iter`.
        """
        limit = self._max_iter - n_iter_used if self._max_iter >= 0 else -1
        first, n_duals = duals[0], len(duals)
        # The core takes one list of problems, so the duals' arrays are concatenated, and the
        # offsets in `parts` are shifted to match.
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
            f64_outcomes=first.is_reported,
            scored=np.concatenate(flags) if flags else None,
            sums=sums,
            progress=report,
        )
        gaps, n_iter = outcome[0], outcome[-1]
        hit_max_iter = (n_iter >= limit) & (limit >= 0) & (gaps > np.concatenate(tols))
        fields = (values.reshape(n_duals, -1, *values.shape[1:]) for values in outcome)
        return list(map(Solution, a, sums, *fields, tols, hit_max_iter.reshape(n_duals, -1)))

    def resume(
        self, last: Solution, dual: Dual, start: Array, tols: Array, problems: Any = 0
    ) -> Solution:
        """Solve further. The steps that `problems` took for `last` count towards `max_iter`."""
        (new,) = self.solve([dual], [start], [tols], n_iter_used=int(last.n_iter[problems].max()))
        n_iter, hit_max_iter = new.n_iter + last.n_iter, new.hit_max_iter | last.hit_max_iter
        return replace(new, n_iter=n_iter, tols=last.tols, hit_max_iter=hit_max_iter)

    def cache_info(self) -> CacheInfo:
        return CacheInfo(**self._trainer.cache_counts())
