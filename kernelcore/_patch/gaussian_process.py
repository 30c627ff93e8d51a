"""The accelerators of scikit-learn's Gaussian process. Its search for hyperparameters stays."""

from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as theirs
from sklearn.utils.validation import validate_data

from kernelcore._patch import costs
from kernelcore._patch.kernels import kernel_product
from kernelcore._patch.samples import checked_rows
from kernelcore._patch.wrapper import decline_if
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array
from kernelcore.gaussian_process._covariance import Covariance
from kernelcore.gaussian_process._likelihood import Likelihood, Observations
from kernelcore.gaussian_process._subclasses import class_of_values
from kernelcore.gaussian_process._translation import as_native, is_whole_power

_FORMULAS = (
    theirs.ConstantKernel,
    theirs.DotProduct,
    theirs.ExpSineSquared,
    theirs.RationalQuadratic,
    theirs.RBF,
    theirs.WhiteKernel,
)
# Where the pivots of the factorisation differ by more than this factor, rounding shows in the
# likelihood, and could steer the search to another maximum.
_MAX_PIVOT_RATIO = 1e6


def log_marginal_likelihood(
    model: Any, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True
) -> tuple[float, Array]:
    decline_if(theta is None or not eval_gradient, "no gradient is asked for")
    X, y = model.X_train_, model.y_train_
    costs.likelihood(len(y))
    _require_native(model.kernel_, X)
    covariance, theta = Covariance(model.kernel_), np.asarray(theta, np.float64)
    decline_if(theta.shape != covariance.slopes.shape, "theta does not fit the kernel")
    noise = np.zeros(len(y)) + model.alpha
    targets = y.reshape(len(y), -1).astype(np.float64)
    # A quarter of the samples often show at little cost that the matrix is nearly singular.
    for part in (slice(len(y) // 4 + 1), slice(None)):
        data = Observations(as_vectors(X[part]), targets[part], noise[part])
        likelihood = Likelihood(covariance, data)
        value = likelihood(theta)
        is_reliable = np.isfinite(value) and _pivot_ratio(likelihood) < _MAX_PIVOT_RATIO
        decline_if(not is_reliable, "the matrix is nearly singular, so rounding decides the result")
    point = likelihood.point(theta, value, curvature=False)
    decline_if(point.value == -np.inf, "the gradient overflows")
    if not clone_kernel:
        model.kernel_.theta = theta
    return np.float64(value), point.gradient


def _pivot_ratio(likelihood: Any) -> float:
    panels = likelihood._subsets[0].factor._panels
    pivots = np.concatenate([panel.diagonal() for panel in panels]) ** 2
    return pivots.max() / pivots.min()


def predict(model: Any, X: Any, return_std: bool = False, return_cov: bool = False) -> Array:
    decline_if(return_std or return_cov, "a variance takes the same triangular solve")
    decline_if(not hasattr(model, "X_train_"), "the model is not fitted")
    stored, coefficients = model.X_train_, model.alpha_
    _require_native(model.kernel_, stored)
    kernel = as_native(model.kernel_)
    costs.kernel_matrix(X, stored, coefficients[0].size)
    _require_64_bits(queries := checked_rows(X, sparse=False))
    sums = kernel_product(kernel, queries, stored, coefficients)
    mean = model._y_train_std * sums + model._y_train_mean
    validate_data(model, X, skip_check_array=True, reset=False)
    return mean[:, 0] if mean.shape[1:] == (1,) else mean


def _require_native(kernel: Any, X: Array) -> None:
    decline_if(not _is_native(kernel), "kernelcore lacks a part of the kernel, such as a subclass")
    _require_64_bits(X)


def _require_64_bits(X: Array) -> None:
    """scikit-learn computes parts of its kernels in the type of the samples."""
    decline_if(X.dtype not in (np.float64, np.int64), f"X has the type {X.dtype}")


def _is_native(kernel: Any) -> bool:
    kind = class_of_values(kernel)
    if kind in (theirs.Sum, theirs.Product):
        return _is_native(kernel.k1) and _is_native(kernel.k2)
    if is_whole_power(kernel):
        return _is_native(kernel.kernel)
    return kind in _FORMULAS or (kind is theirs.Matern and kernel.nu in (0.5, 1.5, 2.5, np.inf))
