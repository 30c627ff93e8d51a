"""Model selection: the problem that the search for hyperparameters is given, and what is kept.

The default noise is scaled to the targets, repeated samples are merged, and a large set is replaced
by subsets. The default kernel gains a noise term where it would collapse without one.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from kernelcore._runtime.progress import Report
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._covariance import FAR_FROM_ONE, Covariance
from kernelcore.gaussian_process._learning import Result, Search
from kernelcore.gaussian_process._likelihood import Likelihood
from kernelcore.gaussian_process._repeats import merge_repeats
from kernelcore.gaussian_process._subsets import choose_subsets
from kernelcore.gaussian_process._translation import as_native, set_theta
from kernelcore.kernels import Kernel

DEFAULT_ALPHA = 1e-10
# The default kernel takes a noise term for this gain of log likelihood, as in a likelihood ratio
# test at the level of 2.5%.
_MIN_GAIN_FOR_NOISE = 1.92
# A collapse is tested at this many places. Most correlations are then below the second number, and
# most places lack a sample above the third. Exact data with a jump, on a grid, stay just above it.
_N_PLACES, _FAINT_CORRELATION, _CLOSE_CORRELATION = 64, 0.01, 0.9


def default_kernel() -> Any:
    return ConstantKernel() * RBF()


@dataclass(frozen=True)
class Selection:
    """Training data and settings. More than `max_for_whole` samples are replaced by subsets."""

    X: Samples
    y: Array
    noise: Array
    optimizer: str | Callable[..., Any]
    n_restarts: int
    random: np.random.RandomState
    max_for_whole: float
    progress_bar: Callable[[], AbstractContextManager[Report | None]]

    def learn(self, kernel: Any, *, is_default: bool) -> tuple[Any, Array]:
        """Return the kernel of the greatest likelihood that is found, and the samples' noise."""
        covariance, alpha = Covariance(kernel), self.noise
        if not covariance.labels:
            return kernel, alpha
        if self.n_restarts and not np.isfinite(covariance.bounds).all():
            raise ValueError("n_restarts_optimizer requires that all bounds are finite.")
        merged, unit = self, _squared_unit(self.y)
        has_defaults = not callable(self.optimizer) and (alpha == DEFAULT_ALPHA).all()
        if unit != 1 and has_defaults and covariance.follows_the_targets():
            alpha = alpha * unit
        if not callable(self.optimizer):
            X, y, noise = merge_repeats(covariance.native, self.X, self.y, alpha)
            merged = replace(self, X=X, y=y, noise=noise)
        best = merged._search(kernel, covariance, unit)
        if is_default and has_defaults and _has_collapsed(as_native(kernel.k2), merged.X):
            noisy = default_kernel() + WhiteKernel()
            other = merged._search(noisy, Covariance(noisy), unit)
            if other.value > best.value + _MIN_GAIN_FOR_NOISE:
                # The search saw the means of any repeats, which are less noisy than the samples.
                noisy.k2.noise_level *= float(np.mean(alpha) / np.mean(merged.noise))
                kernel, best = noisy, other
        for message in best.doubts:
            warn_at_caller(message, ConvergenceWarning)
        return kernel, alpha

    def _search(self, kernel: Any, covariance: Covariance, unit: float) -> Result:
        """Set the kernel to the best theta that is found."""
        restarts = (self.random.uniform(*covariance.bounds.T) for _ in range(self.n_restarts))
        starts = [covariance.theta, *restarts]
        subsets = choose_subsets(self.X) if len(self.y) > self.max_for_whole else None
        with self.progress_bar() as report:
            search = Search(Likelihood(covariance, self.X, self.y, self.noise, subsets, report))
            if callable(self.optimizer):
                result = search.run_with(self.optimizer, starts)
            else:
                result = search.run(starts, are_targets_tiny=unit < 1)
        set_theta(kernel, result.theta)
        return result


def _squared_unit(y: Array) -> float:
    """Return the targets' squared size if it is far from 1, and otherwise 1.

    The default noise would hide tiny targets, and be lost in the rounding errors of huge ones.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        variance, mean_square = y.var(axis=0).min(), np.mean(y**2)
    if FAR_FROM_ONE < variance < math.inf:
        return float(variance)
    return float(mean_square) if 0 < mean_square < 1 / FAR_FROM_ONE else 1.0


def _has_collapsed(correlation: Kernel, X: Samples) -> bool:
    """Tell whether a kernel is so narrow that predictions between the rows return to the prior."""
    random = np.random.default_rng(0)
    starts, ends = (take(X, rows) for rows in random.integers(num_samples(X), size=(2, _N_PLACES)))
    values = correlation(0.618 * starts + 0.382 * ends, X)  # Midpoints would fall on a grid.
    is_faint = np.median(values) < _FAINT_CORRELATION
    return bool(is_faint and np.median(values.max(axis=1)) < _CLOSE_CORRELATION)
