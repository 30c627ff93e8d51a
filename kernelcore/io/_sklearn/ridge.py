"""Conversion of kernel ridge regression.

scikit-learn's KernelRidge has no intercept, and skl2onnx cannot convert it. Its SVR evaluates the
same function, sum_i c_i k(x_i, x) + b, and has neither limit. A model therefore becomes an SVR
wherever an SVR can hold it.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import StandardScaler

from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.offsets import without_recentring
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array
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
    samples_to_store,
    sklearn_class,
)
from kernelcore.io._sklearn.svm import set_expansion
from kernelcore.kernels import Linear
from kernelcore.kernels._functions import Precomputed
from kernelcore.kernels._translated import is_plain_linear


def export_ridge(model: Any) -> Any:
    """Convert a KernelRidge, KernelRidgeCV or NystroemRidge, fitted or not."""
    template = _unfitted_ridge(model)
    if not model.__sklearn_is_fitted__():
        return _centring_wrapper(template) if model.fit_intercept else template

    expansion = _portable(model._expansion())
    kernel, intercepts, targets = expansion.kernel, expansion.intercepts, model.dual_coef_.shape[1:]
    if len(intercepts) == 1 and is_libsvm_kernel(kernel) and type(kernel) is not Precomputed:
        parameters = svm_parameters(model, kernel, "SVR")
        svr = sklearn_class("SVR")(epsilon=0.0, **parameters)
        copy_interface(model, svr)
        support = np.arange(expansion.coefficients.size)
        set_expansion(svr, parameters.get("gamma"), support, expansion)
        return _as_one_column(svr) if targets else svr

    ridge = _unfitted_ridge(model)
    copy_interface(model, ridge)
    ridge.X_fit_ = pairwise_samples(model, kernel, expansion.samples)
    ridge.dual_coef_ = expansion.coefficients.T.reshape(-1, *targets)
    if type(kernel) is Precomputed:  # scikit-learn has a coefficient for every column.
        ridge.dual_coef_ = np.zeros((model.n_features_in_, *targets))
        ridge.dual_coef_[expansion.samples] = model.dual_coef_
    return _with_intercepts(template, ridge, intercepts) if intercepts.any() else ridge


def _portable(expansion: KernelExpansion) -> KernelExpansion:
    """Restate the functions so that scikit-learn evaluates them without cancellation.

    The terms of a linear model are far larger than their sum, so its weights stand for them.
    """
    if not is_plain_linear(expansion.kernel):
        return expansion.without_translation()
    count, weights = len(expansion.intercepts), expansion.weights
    samples = expansion.from_origin(expansion.samples)
    if weights is None and sp.issparse(samples):
        # Many weight vectors can be far larger than the sparse rows that they combine.
        if (count - 1) * samples.shape[1] > samples.nnz:
            return expansion.without_translation()
        weights = (sp.csr_array(expansion.coefficients) @ samples).sorted_indices()
    elif weights is None:  # These have the rounding of the model's own predictions.
        sums = KernelExpansion(Linear(), samples, expansion.coefficients, np.zeros(count))
        weights = sums(as_vectors(sp.eye_array(samples.shape[1], format="csr"))).T
    intercepts = replace(expansion, weights=weights).intercepts_at_zero()
    rows = sp.csr_array(weights) if sp.issparse(samples) else weights
    return KernelExpansion(Linear(), rows, np.eye(count), intercepts)


def _unfitted_ridge(model: Any) -> Any:
    parameters = pairwise_parameters(model, without_recentring(kernel_of(model)), "KernelRidge")
    alpha = getattr(model, "alpha_", getattr(model, "alpha", 1))
    parameters = {"degree": model.degree, "coef0": model.coef0} | parameters
    return sklearn_class("KernelRidge")(alpha=alpha, **parameters)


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


def import_ridge(model: Any, result: Any) -> None:
    """Give our KernelRidge the fit of scikit-learn's."""
    kernel = fitted_kernel(result, model.gamma)
    samples, dual_coef = samples_to_store(kernel, model.X_fit_), float64_rows(model.dual_coef_)
    expansion = KernelExpansion.of_columns(kernel, samples, dual_coef)
    result._set_expansion(expansion, scalar=dual_coef.ndim == 1)
    # scikit-learn solves by Cholesky factorisation, and does not record the residual.
    result.solver_, result.residual_, result.n_iter_ = "cholesky", math.nan, 0
    result._fit_record = None
