"""The accelerators of the estimators that call `pairwise_kernels`: ridge, PCA and Nystroem.

Each checks the values of its input first, and the names of the features last. That check can warn,
and a call that is declined after it would warn twice.
"""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import KernelCenterer
from sklearn.utils import check_random_state
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import _check_sample_weight, _num_samples, check_X_y, validate_data

from kernelcore._patch import costs
from kernelcore._patch.kernels import (
    kernel_product,
    named_kernel,
    require_definite,
    require_formula,
)
from kernelcore._patch.samples import checked_rows, require_numpy
from kernelcore._patch.wrapper import Declined, decline_if, require_inherited
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array
from kernelcore.kernels import Kernel
from kernelcore.linalg import EigenProblem, gram_matrix, leading_eigenpairs, solve_shifted
from kernelcore.ridge._base import alpha_per_target
from kernelcore.ridge._system import RidgeSystem

# The iterative solvers stop at this relative residual.
_TOL = 1e-9
# A call is declined if the worst case of scikit-learn's rounding changes this share of its result.
_MAX_ERROR = 1e-3
_TIE = "eigenvalues nearly tie, so their components are arbitrary"
_ROUNDING = "the result depends on scikit-learn's rounding"


def fit_ridge(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    require_formula(model)
    costs.ridge_fit(X, math.prod(np.shape(y)[1:]), model.kernel)
    require_inherited(model, KernelRidge, "_get_kernel")
    model._validate_params()
    require_numpy(X)
    rows, y = check_X_y(X, y, accept_sparse=("csr", "csc"), multi_output=True, y_numeric=True)
    is_plain = y.dtype.kind in "biuf" and np.can_cast(y.dtype, np.float64)
    decline_if(not is_plain, f"y has the type {y.dtype}")
    kernel = _kernel(model, model.gamma, rows)
    require_definite(model)
    weights = _check_sample_weight(sample_weight, rows)
    decline_if(weights.min() < 0 or not weights.any(), "the sample weights are invalid")
    alphas = alpha_per_target(model.alpha, y[0].size)
    matrix = gram_matrix(kernel, as_vectors(rows), weights.astype(np.float64), centred=False)
    dtype = _dtype(model, rows)
    decline_if(np.finfo(dtype).eps * matrix.trace >= _MAX_ERROR * alphas.min(), _ROUNDING)
    system = RidgeSystem(matrix, y.astype(np.float64), weights)
    solution = solve_shifted(matrix, alphas, system.rhs, _TOL)
    decline_if(not solution.residual <= _MAX_ERROR**2, "kernelcore's solver did not converge")
    dual_coef = system.coefficients_and_intercepts(solution)[0].T.reshape(y.shape)
    if (alphas == alphas[0]).all():  # Only then does scikit-learn promote the type.
        factors = () if sample_weight is None else (weights,)
        dtype = np.result_type(dtype, y, *factors)
    validate_data(model, X, skip_check_array=True)
    model.dual_coef_, model.X_fit_ = np.ascontiguousarray(dual_coef, dtype), rows
    return model


def predict_ridge(model: Any, X: Any) -> Array:
    queries, kernel, dtype = _queries(model, KernelRidge, X, model.gamma, model.dual_coef_)
    sums = kernel_product(kernel, queries, model.X_fit_, model.dual_coef_)
    validate_data(model, X, skip_check_array=True, reset=False)
    return sums.astype(np.result_type(dtype, model.dual_coef_), copy=False)


def fit_pca(model: Any, X: Any, y: Any = None) -> Any:
    model._validate_params()
    size, count = _num_samples(X), model.n_components
    decline_if(count is None, "n_components is None, which takes the same dense eigensolver")
    require_formula(model)
    costs.pca_fit(X, count)
    require_inherited(model, KernelPCA, "_get_kernel", "_fit_transform_in_place")
    approximate = model.eigen_solver == "randomized" or model.tol or model.max_iter
    decline_if(approximate, "eigen_solver, tol or max_iter asks for scikit-learn's approximation")
    rows = checked_rows(X, copy=model.copy_X)
    costs.pca_fit(rows, count)  # Only now is the type of a table known.
    rank = min(rows.shape) if model.kernel == "linear" else size
    decline_if(count > rank, _TIE)
    decline_if(model.fit_inverse_transform and sp.issparse(rows), "sparse X has no inverse")
    gamma = 1 / rows.shape[1] if model.gamma is None else model.gamma
    kernel, dtype = _kernel(model, gamma, rows), _dtype(model, rows)
    require_definite(model)
    matrix = gram_matrix(kernel, as_vectors(rows), np.ones(size), centred=True)
    # One more eigenvalue shows whether the last component stands apart from the rest.
    pairs = leading_eigenpairs(EigenProblem(matrix, min(count + 1, rank), _TOL, definite=True))
    decline_if(not pairs.converged, "kernelcore's solver did not converge")
    values, vectors = np.r_[pairs.values, 0][: count + 1], matrix.project(pairs.vectors[:count]).T
    # An eigenvector moves by the error in the matrix over the distance to the next eigenvalue.
    rounding = np.finfo(dtype).eps * matrix.kernel_diagonal.max() * np.sqrt(size)
    errors = (rounding + _TOL * values[0]) / np.abs(np.diff(values))
    decline_if(len(errors) < count or not errors.max() < _MAX_ERROR, _TIE)
    # scikit-learn makes the entry of greatest magnitude positive.
    signs = vectors.max(axis=0) + vectors.min(axis=0)
    decline_if((np.abs(signs) <= errors / size).any(), "the sign of a component is arbitrary")

    validate_data(model, X, skip_check_array=True)
    if model.eigen_solver == "arpack" or (
        model.eigen_solver == "auto" and size > 200 and count < 10
    ):
        check_random_state(model.random_state).uniform(size=size)  # ARPACK's start draws these.
    centerer = KernelCenterer().set_output(transform="default")
    centerer.K_fit_rows_ = (matrix.uncentred_Au / np.sqrt(size)).astype(dtype)
    centerer.K_fit_all_, centerer.n_features_in_ = centerer.K_fit_rows_.sum() / size, size
    model.gamma_, model._centerer = gamma, centerer
    model.eigenvalues_ = values[:count].astype(dtype)
    model.eigenvectors_ = (vectors * np.sign(signs)).astype(dtype)
    if model.fit_inverse_transform:
        model._fit_inverse_transform(model.eigenvectors_ * np.sqrt(model.eigenvalues_), rows)
    model.X_fit_ = rows
    return model


def transform_pca(model: Any, X: Any) -> Array:
    queries, kernel, dtype = _queries(model, KernelPCA, X, model.gamma_, model.eigenvectors_)
    decline_if(type(model._centerer) is not KernelCenterer, "it has a centerer of its own")
    values, means = model.eigenvalues_.astype(np.float64), model._centerer.K_fit_rows_
    rounding = np.finfo(dtype).eps * np.abs(means).max() * np.sqrt(len(means))
    decline_if(((values != 0) & (_MAX_ERROR * values <= rounding)).any(), _ROUNDING)
    # Centring each row of the kernel matrix is the same as centring the coefficients.
    A = model.eigenvectors_ / np.sqrt(np.where(values == 0, np.inf, values))
    sums = kernel_product(kernel, queries, model.X_fit_, A - A.mean(axis=0))
    sums -= np.einsum("i,ij->j", means - model._centerer.K_fit_all_, A)
    validate_data(model, X, skip_check_array=True, reset=False)
    return sums.astype(np.result_type(dtype, model.eigenvectors_), copy=False)


def fit_nystroem(model: Any, X: Any, y: Any = None) -> Any:
    raise Declined("its time goes into an SVD, which kernelcore would not make faster")


def transform_nystroem(model: Any, X: Any) -> Array:
    require_formula(model)
    costs.kernel_matrix(X, model.components_, 1, model.kernel)
    decline_if(model.kernel == "linear", "the linear kernel is one product in BLAS already")
    queries, landmarks = checked_rows(X), model.components_
    # The normalisation can magnify the rounding of the kernel values a million times.
    decline_if(_dtype(model, queries, landmarks) == np.float32, _ROUNDING)
    given = model._get_kernel_params()
    defaults = {"gamma": 1.0 if model.kernel == "chi2" else None, "degree": 3, "coef0": 1}
    settings = SimpleNamespace(**defaults | given | {"kernel": model.kernel})
    kernel = _kernel(settings, settings.gamma, queries, landmarks)
    features = kernel(queries, landmarks) @ model.normalization_.T
    validate_data(model, X, skip_check_array=True, reset=False)
    return features


def _queries(model: Any, cls: type, X: Any, gamma: Any, columns: Array) -> tuple[Any, Kernel, Any]:
    """Return the rows, the kernel and its type, for a product of K(X, X_fit_) with `columns`."""
    require_formula(model)
    costs.kernel_matrix(X, model.X_fit_, columns[0].size, model.kernel)
    require_inherited(model, cls, "_get_kernel")
    rows = checked_rows(X)
    return rows, _kernel(model, gamma, rows, model.X_fit_), _dtype(model, rows, model.X_fit_)


def _kernel(model: Any, gamma: float | None, *operands: Any) -> Kernel:
    """Return the model's kernel, unless `pairwise_kernels` treats these rows differently."""
    name, dense = model.kernel, not any(map(sp.issparse, operands))
    decline_if(any(rows.dtype.kind in "mM" for rows in operands), "X holds dates or durations")
    decline_if(name == "chi2" and not (dense and gamma), "chi2 needs dense rows and a gamma")
    gamma = 1 / operands[0].shape[1] if gamma is None else gamma
    kernel = named_kernel(name, gamma, model.degree, model.coef0)
    if name in ("rbf", "cosine"):
        norms = np.concatenate(
            [row_norms(rows.astype(np.float64, copy=False), squared=True) for rows in operands]
        )
        # It expands |x - z|^2 in float64, which cancels far from the origin.
        decline_if(name == "rbf" and not gamma * norms.max() < 1e7, _ROUNDING)
        decline_if(name == "cosine" and norms.min() < 1e-10, "a row is nearly zero")
    return kernel


def _dtype(model: Any, *operands: Any) -> Any:
    """Return the type in which scikit-learn computes the kernel."""
    single = model.kernel != "laplacian" and all(rows.dtype == np.float32 for rows in operands)
    return np.float32 if single else np.float64
