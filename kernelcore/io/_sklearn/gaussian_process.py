"""Conversion of Gaussian processes, whose fitted attributes are the same in both libraries."""

from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.gaussian_process import kernels as theirs

from kernelcore import kernels as ours
from kernelcore._validation.samples import as_collection
from kernelcore.gaussian_process._foreign import as_input
from kernelcore.gaussian_process._prior import Prior
from kernelcore.gaussian_process._translation import as_native
from kernelcore.io._sklearn.state import new_like, sklearn_class

_SHARED_ATTRIBUTES = ("alpha_", "y_train_", "log_marginal_likelihood_value_")


def export_process(model: Any) -> Any:
    if model.solver_ != "cholesky":
        raise ValueError(
            "scikit-learn's GaussianProcessRegressor needs a Cholesky factor, and this one was "
            'fitted without. Fit it with solver="cholesky".'
        )
    is_native = isinstance(model.kernel_, ours.Kernel)
    kernel = _sklearn_kernel(model.kernel_) if is_native else deepcopy(model.kernel_)
    given = deepcopy(kernel if is_native else model.kernel)
    alpha = model.alpha if np.ndim(model.alpha) == 0 else np.array(model.alpha, float)
    if model._sample_noise is not None:
        alpha = model._data().noise
    result = new_like(model, sklearn_class("GaussianProcessRegressor"), kernel=given, alpha=alpha)
    X = model.X_train_
    result.X_train_ = np.array(as_input(X.toarray() if sp.issparse(X) else X))
    result.kernel_, result.L_ = kernel, model.L_
    for name in (*_SHARED_ATTRIBUTES, "_y_train_mean", "_y_train_std"):
        setattr(result, name, deepcopy(getattr(model, name)))
    return result


def import_process(model: Any, result: Any) -> None:
    """Give our process the fit of scikit-learn's."""
    for name in _SHARED_ATTRIBUTES:
        setattr(result, name, np.array(getattr(model, name), float)[()])
    for name in ("_y_train_mean", "_y_train_std"):
        setattr(result, name, np.array(getattr(model, name), float, ndmin=1))
    result.X_train_ = X = deepcopy(as_collection(model.X_train_))
    result._alpha = np.resize(np.asarray(model.alpha, float), len(X))
    result._sample_noise = None
    prior = Prior(as_native(model.kernel_))
    result._noise = result._alpha + prior.noise(X)
    # The first column and the diagonal of L L' show whether L is still the factor of kernel_.
    operator, L = prior.signal._bind(X, None), model.L_
    found = np.r_[np.einsum("ij,ij->i", L, L), L[1:, 0] * L[0, 0]]
    expected = np.r_[operator.diagonal() + result._noise, operator.block(np.arange(1))[0, 1:]]
    if not np.allclose(found, expected, rtol=0, atol=1e-6 * found.max()):
        raise ValueError(
            "kernel_ or alpha has changed since this GaussianProcessRegressor was fitted. Convert "
            "it as it was fitted, and edit kernel_ afterwards."
        )
    result._kernel_of_fit = deepcopy(model.kernel_)
    result.kernel_, result.solver_ = deepcopy(model.kernel_), "cholesky"


def _sklearn_kernel(kernel: Any) -> Any:
    """Return scikit-learn's kernel with the same values. Bounds are not carried over."""
    kind = type(kernel)
    if kind in (ours.Sum, ours.Product):
        return getattr(theirs, kind.__name__)(*map(_sklearn_kernel, kernel._children()))
    if kind is ours.Scaled:
        return theirs.ConstantKernel(float(kernel.coefficient)) * _sklearn_kernel(kernel.kernel)
    if kind is ours.Power:
        return _sklearn_kernel(kernel.kernel) ** kernel.exponent
    if kind is ours.Bounded:
        return _sklearn_kernel(kernel.kernel)
    if kind is ours.Constant:
        return theirs.ConstantKernel(float(kernel.value))
    if kind is ours.White:
        return theirs.WhiteKernel(float(kernel.noise))
    if kind is ours.Linear:
        return theirs.DotProduct(0.0, "fixed")
    if kind is ours.Polynomial and kernel.is_pds and kernel.gamma > 0:
        base = float(kernel.gamma) * theirs.DotProduct(np.sqrt(kernel.coef0 / kernel.gamma))
        return base**kernel.degree
    if kind is ours.RBF:
        with np.errstate(divide="ignore"):
            return theirs.RBF(np.sqrt(0.5 / np.asarray(kernel.gamma, float)))
    if kind is ours.Matern:
        return theirs.Matern(deepcopy(kernel.length_scale), nu=kernel.nu)
    if kind is ours.RationalQuadratic and np.size(kernel.length_scale) == 1:
        return theirs.RationalQuadratic(np.ravel(kernel.length_scale)[0], kernel.alpha)
    if kind is ours.Periodic:
        return theirs.ExpSineSquared(kernel.length_scale, kernel.period)
    raise ValueError(f"scikit-learn's GaussianProcessRegressor has no kernel like {kernel!r}.")
