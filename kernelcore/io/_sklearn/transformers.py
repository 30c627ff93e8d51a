"""Conversion of KernelPCA and Nystroem."""

from typing import Any

import numpy as np
from sklearn.preprocessing import KernelCenterer

from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.offsets import without_recentring
from kernelcore._validation.types import Array
from kernelcore.io._sklearn.kernel_names import (
    PCA_KERNELS,
    fitted_kernel,
    kernel_of,
    pairwise_parameters,
    pairwise_samples,
)
from kernelcore.io._sklearn.state import float64_rows, new_like, samples_to_store, sklearn_class
from kernelcore.kernels._functions import Precomputed

# What None means in Nystroem's parameters.
_NYSTROEM_DEFAULTS = {"degree": 3, "coef0": 1}


def export_pca(model: Any) -> Any:
    """Convert our KernelPCA, fitted or not, to scikit-learn's."""
    given_kernel = without_recentring(kernel_of(model))
    parameters = pairwise_parameters(model, given_kernel, "KernelPCA", PCA_KERNELS)
    result = new_like(model, sklearn_class("KernelPCA"), **parameters)
    if not model.__sklearn_is_fitted__():
        return result

    terms = model._projection_coefficients(), -model._centring_offsets
    expansion = KernelExpansion(model.kernel_, model.X_fit_, *terms).without_translation()
    kernel = expansion.kernel
    result.X_fit_ = pairwise_samples(model, kernel, expansion.samples)
    result.gamma_ = 1 / model.n_features_in_ if result.gamma is None else result.gamma
    result.eigenvalues_, result.eigenvectors_ = model.eigenvalues_, model.eigenvectors_
    result._centerer = _centerer(model, -expansion.intercepts)
    result.fit_inverse_transform = hasattr(model, "dual_coef_")
    if result.fit_inverse_transform:
        if getattr(kernel, "gamma", 0) is None:
            raise ValueError(
                f"With fit_inverse_transform=True, {kernel!r} has one gamma for the samples and "
                "another for their coordinates, whereas scikit-learn's KernelPCA has one for both. "
                "Give the kernel a gamma, or give it by name."
            )
        result.dual_coef_, result.X_transformed_fit_ = model.dual_coef_, model.X_transformed_fit_
    return result


def _centerer(model: Any, offsets: Array) -> Any:
    """Return a KernelCenterer whose effect is to subtract `offsets` from the coordinates.

    scikit-learn subtracts the row means m of the training Gram matrix from a query's kernel values.
    We keep only their projections v_j.m / sqrt(lambda_j), and any m with those projections will do.
    The eigenvectors are orthonormal, so V V'm is one. A second pass removes its rounding error.
    """
    vectors, projections = model.eigenvectors_, offsets * np.sqrt(model.eigenvalues_)
    means = vectors @ projections
    means += vectors @ (projections - means @ vectors)
    centerer = KernelCenterer().set_output(transform="default")
    centerer.K_fit_rows_, centerer.K_fit_all_ = means, means.mean()
    centerer.n_features_in_ = len(means)
    return centerer


def import_pca(model: Any, result: Any) -> None:
    """Give our KernelPCA the fit of scikit-learn's."""
    result.kernel_ = kernel = fitted_kernel(result, model.gamma_)
    result.X_fit_, result.gamma_ = samples_to_store(kernel, model.X_fit_), model.gamma_
    result._float32 = bool(model.X_fit_.dtype == np.float32)
    # scikit-learn skips the components whose eigenvalue is zero, and we need zero vectors there.
    result.eigenvalues_ = model.eigenvalues_.astype(np.float64)
    # It divides the others by the roots in the precision of its fit, and that rounding is kept.
    scaled = model.eigenvectors_ / np.sqrt(np.where(model.eigenvalues_ > 0, model.eigenvalues_, 1))
    result.eigenvectors_ = float64_rows(scaled) * np.sqrt(result.eigenvalues_)
    means = model._centerer.K_fit_rows_.astype(np.float64) - model._centerer.K_fit_all_
    result._centring_offsets = result._projection_coefficients() @ means
    # It also centres each query's kernel values. Centring the eigenvectors has the same effect.
    result.eigenvectors_ -= result.eigenvectors_.mean(axis=0)
    if model.fit_inverse_transform and hasattr(model, "dual_coef_"):
        result.dual_coef_ = float64_rows(model.dual_coef_)
        result.X_transformed_fit_ = float64_rows(model.X_transformed_fit_)


def export_nystroem(model: Any) -> Any:
    """Convert our Nystroem, fitted or not, to scikit-learn's."""
    kernel = kernel_of(model)
    parameters = pairwise_parameters(model, kernel, "Nystroem")
    for name, default in _NYSTROEM_DEFAULTS.items():
        if getattr(model, name) is None and parameters.get(name) == default:
            parameters[name] = None
    if callable(parameters["kernel"]) or isinstance(kernel, Precomputed):
        parameters |= dict.fromkeys(("gamma", "degree", "coef0"))  # scikit-learn refuses any value.
    result = new_like(model, sklearn_class("Nystroem"), **parameters)
    if not model.__sklearn_is_fitted__():
        return result

    result.components_ = pairwise_samples(model, kernel, model.components_)
    result.component_indices_ = model.component_indices_
    result._n_features_out = model._n_features_out
    # scikit-learn multiplies by the transpose of this matrix, and we by the matrix itself.
    result.normalization_ = model.normalization_.T
    if isinstance(kernel, Precomputed):
        # It also multiplies all the columns of a precomputed matrix, and not only the landmarks'.
        result.normalization_ = np.zeros((model._n_features_out, model.n_features_in_))
        result.normalization_[:, model.component_indices_] = model.normalization_.T
    return result


def import_nystroem(model: Any, result: Any) -> None:
    """Give our Nystroem the fit of scikit-learn's."""
    result.kernel_ = kernel = fitted_kernel(result, model.gamma)
    result.components_ = samples_to_store(kernel, model.components_)
    landmarks, normalization = model.component_indices_, model.normalization_.T
    result.component_indices_, result._n_features_out = landmarks, len(landmarks)
    rows = normalization[landmarks] if isinstance(kernel, Precomputed) else normalization
    result.normalization_ = float64_rows(rows)
