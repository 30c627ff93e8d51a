"""Model selection: the problem that the search for hyperparameters is given, and what is kept.

The default noise is scaled to the targets, repeated samples are merged, and a large set is replaced
by subsets. The default kernel gains a noise term where it would collapse without one.
"""

import math
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.utils import check_random_state

from kernelcore._runtime.progress import progress_bar
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._covariance import FAR_FROM_ONE, Covariance
from kernelcore.gaussian_process._exact import MAX_FOR_QUICK_CHOLESKY
from kernelcore.gaussian_process._hyperprior import make_hyperprior
from kernelcore.gaussian_process._learning import Result, Search
from kernelcore.gaussian_process._likelihood import Likelihood, Observations
from kernelcore.gaussian_process._repeats import merge_repeats
from kernelcore.gaussian_process._small_likelihood import SmallLikelihood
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


def learn(model: Any, kernel: Any, data: Observations, known: Array | float) -> tuple[Any, Array]:
    """Return the best kernel that a regressor's settings find, and the alpha of each sample.

    The noise of `data` is the given alpha. The `known` variances are added to it.
    """
    n_restarts = check.integer("n_restarts_optimizer", model.n_restarts_optimizer, at_least=0)
    check.seed(model.random_state)
    if model.optimizer is not None and not callable(model.optimizer):
        check.choice("optimizer", model.optimizer, ("fmin_l_bfgs_b",))
    if model.optimizer is None:
        return kernel, data.noise
    covariance = Covariance(kernel)
    prior = make_hyperprior(model.prior, covariance.labels)
    if not covariance.labels:
        return kernel, data.noise
    if prior:
        covariance.bounds = prior.restrict(covariance.bounds)
        covariance.theta = covariance.theta.clip(*covariance.bounds.T)
        if prior(covariance.theta) == -math.inf:
            raise ValueError(
                "The log density of prior is not finite at the kernel's hyperparameters. Start "
                "from a kernel that the prior allows."
            )
    if n_restarts and not np.isfinite(covariance.bounds).all():
        raise ValueError("n_restarts_optimizer requires that all bounds are finite.")
    # Subclasses of scikit-learn's estimator commonly replace this method.
    optimizer = getattr(model, "_constrained_optimization", model.optimizer)
    random, alpha, unit = check_random_state(model.random_state), data.noise, _squared_unit(data.y)
    has_defaults = not callable(optimizer) and (alpha == DEFAULT_ALPHA).all()
    if unit != 1 and has_defaults and covariance.follows_the_targets():
        alpha = alpha * unit
    data = data._replace(noise=alpha + known)
    if not callable(optimizer):
        data = merge_repeats(covariance.native, data)
    is_large = model.solver == "auto" and len(data.y) > MAX_FOR_QUICK_CHOLESKY

    def search(likelihood: Likelihood, starts: list[Array]) -> Result:
        with progress_bar(model.verbose, model, None, " evaluations") as report:
            likelihood.report, likelihood.prior = report, prior
            if callable(optimizer):
                return Search(likelihood).run_with(optimizer, starts)
            return Search(likelihood).run(starts, are_targets_tiny=unit < 1)

    def fit(kernel: Any, covariance: Covariance) -> Result:
        restarts = (random.uniform(*covariance.bounds.T) for _ in range(n_restarts))
        starts = [covariance.theta, *restarts]
        if is_large or model.solver_ == "iterative":
            result = search(Likelihood(covariance, data, in_subsets=True), starts)
        else:
            result = search(small := SmallLikelihood(covariance, data), starts)
            if small.misleads_at(result.theta):
                result = search(Likelihood(covariance, data), starts)
        set_theta(kernel, result.theta)
        return result

    best = fit(kernel, covariance)
    may_add_noise = model.kernel is None and has_defaults and not prior and not np.any(known)
    if may_add_noise and _has_collapsed(as_native(kernel.k2), data.X):
        noisy = default_kernel() + WhiteKernel()
        other = fit(noisy, Covariance(noisy))
        if other.value > best.value + _MIN_GAIN_FOR_NOISE:
            # The search saw the means of any repeats, which are less noisy than the samples.
            noisy.k2.noise_level *= float(np.mean(alpha) / np.mean(data.noise))
            kernel, best = noisy, other
    for message in best.doubts:
        warn_at_caller(message, ConvergenceWarning)
    return kernel, alpha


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
