"""Conversion of kernel ridge regression.

scikit-learn's KernelRidge has no intercept, and skl2onnx cannot convert it. Its SVR evaluates the
same function, sum_i c_i k(x_i, x) + b, and has neither limit. A model therefore becomes an SVR
wherever an SVR can hold it.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import StandardScaler

from kernelcore._base.offsets import without_recentring
from kernelcore._base.predictor import Predictor
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array, Samples
from kernelcore.io._sklearn.kernel_names import (
    fitted_kernel,
    is_libsvm_kernel,
    kernel_of,
    pairwise_parameters,
    pairwise_samples,
    svm_parameters,
)
from kernelcore.io._sklearn.state import (
    copy_interface,
    float64_rows,
    new_like,
    samples_to_store,
    sklearn_class,
)
from kernelcore.io._sklearn.svm import set_expansion
from kernelcore.io._sklearn.translation import without_translation
from kernelcore.kernels import Kernel, Linear
from kernelcore.kernels._functions import Precomputed
from kernelcore.kernels._translated import Translated


def export_ridge(model: Any) -> Any:
    """Convert a KernelRidge, KernelRidgeCV or NystroemRidge, fitted or not."""
    template = _unfitted_ridge(model)
    if not model.__sklearn_is_fitted__():
        return _centring_wrapper(template) if model.fit_intercept else template

    kernel, samples, coefficients, intercepts = _expansion(model)
    if len(coefficients) == 1 and is_libsvm_kernel(kernel) and type(kernel) is not Precomputed:
        svr = _as_svr(model, kernel, samples, coefficients, intercepts)
        return svr if model.dual_coef_.ndim == 1 else _as_one_column(svr)

    ridge = _unfitted_ridge(model)
    copy_interface(model, ridge)
    ridge.X_fit_ = pairwise_samples(model, kernel, samples)
    ridge.dual_coef_ = coefficients.T.reshape(-1, *model.dual_coef_.shape[1:])
    if type(kernel) is Precomputed and (landmarks := model._training_positions()) is not None:
        ridge.dual_coef_ = np.zeros((model.n_features_in_, *model.dual_coef_.shape[1:]))
        ridge.dual_coef_[landmarks] = model.dual_coef_
    return _with_intercepts(template, ridge, intercepts) if intercepts.any() else ridge


def _expansion(model: Any) -> tuple[Kernel, Samples, Array, Array]:
    """Return a kernel, its samples, a row of coefficients for each target, and the intercepts."""
    working, intercepts = model._working_kernel(), model._working_intercepts()
    coefficients = model.dual_coef_.reshape(len(model.dual_coef_), -1).T
    kernel, samples, constants = without_translation(working, model.X_fit_, coefficients)
    weights, is_sparse = model._primal_weights, sp.issparse(samples)
    # Many weight vectors can be far larger than the sparse rows that they combine.
    is_large = is_sparse and (len(coefficients) - 1) * samples.shape[1] > samples.nnz
    if type(kernel) is not Linear or (weights is None and is_large):
        return kernel, samples, coefficients, intercepts + constants

    # The terms of a linear model are far larger than their sum, so the weights stand for them.
    if weights is None and is_sparse:
        weights = (sp.csr_array(coefficients) @ samples).sorted_indices()
    elif weights is None:  # These have the rounding of the model's own predictions.
        units = as_vectors(sp.eye_array(samples.shape[1], format="csr"))
        weights = Predictor(kernel, samples, model._functions())(units).T
    if isinstance(working, Translated):
        intercepts = intercepts - weights[:, working.columns] @ working.origin
    return (
        kernel,
        sp.csr_array(weights) if is_sparse else weights,
        np.eye(len(intercepts)),
        intercepts,
    )


def _unfitted_ridge(model: Any) -> Any:
    parameters = pairwise_parameters(model, without_recentring(kernel_of(model)), "KernelRidge")
    alpha = getattr(model, "alpha_", getattr(model, "alpha", 1))
    parameters = {"degree": model.degree, "coef0": model.coef0} | parameters
    return sklearn_class("KernelRidge")(alpha=alpha, **parameters)


def _as_svr(
    model: Any, kernel: Kernel, samples: Samples, coefficients: Array, intercepts: Array
) -> Any:
    parameters = svm_parameters(model, kernel, "SVR")
    svr = sklearn_class("SVR")(epsilon=0.0, **parameters)
    copy_interface(model, svr)
    support = np.arange(coefficients.shape[1])
    set_expansion(svr, parameters.get("gamma"), support, samples, coefficients, intercepts)
    return svr


def _as_one_column(svr: Any) -> Any:
    """Wrap an SVR so that it predicts a column, as a model that was fitted to a column does."""
    # At the top of the module, this import would slow down every import of kernelcore.
    from sklearn.multioutput import MultiOutputRegressor

    result = MultiOutputRegressor(type(svr)(**svr.get_params()))
    result.estimators_ = [svr]
    copy_interface(svr, result)
    return result


def _centring_wrapper(template: Any) -> Any:
    """Wrap a KernelRidge so that a constant is taken off its targets and added to its results."""
    # At the top of the module, this import would slow down every import of kernelcore.
    from sklearn.compose import TransformedTargetRegressor

    return TransformedTargetRegressor(template, transformer=StandardScaler(with_std=False))


def _with_intercepts(template: Any, ridge: Any, intercepts: Array) -> Any:
    scaler = StandardScaler(with_std=False).set_output(transform="default")
    scaler.mean_, scaler.var_, scaler.scale_ = intercepts, None, None
    scaler.n_features_in_, scaler.n_samples_seen_ = len(intercepts), len(ridge.dual_coef_)
    result = _centring_wrapper(template)
    result.regressor_, result.transformer_ = ridge, scaler
    result._training_dim = ridge.dual_coef_.ndim
    if hasattr(ridge, "feature_names_in_"):
        result.feature_names_in_ = ridge.feature_names_in_
    return result


def import_ridge(model: Any, cls: type) -> Any:
    """Convert scikit-learn's KernelRidge, fitted or not, to ours."""
    result = new_like(model, cls)
    if not hasattr(model, "X_fit_"):
        return result
    kernel = fitted_kernel(result, model.gamma)
    result.X_fit_ = samples_to_store(kernel, model.X_fit_)
    # scikit-learn solves by Cholesky factorisation, and does not record the residual.
    result.solver_, result.residual_, result.n_iter_ = "cholesky", math.nan, 0
    result._fit_record = None
    coefficients = float64_rows(model.dual_coef_.reshape(len(model.dual_coef_), -1).T)
    intercepts = np.zeros(len(coefficients))
    result._set_exact_model(kernel, coefficients, intercepts, model.dual_coef_.shape[1:])
    return result
