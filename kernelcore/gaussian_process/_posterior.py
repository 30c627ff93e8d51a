"""Predictions of a fitted Gaussian process, in the units of its normalised targets."""

from functools import cached_property
from typing import Any

import numpy as np

from kernelcore._base.expansion import KernelExpansion
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.query_chunks import query_chunks
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._exact import ExactUncertainty, chunks, factorise_cheaply
from kernelcore.gaussian_process._prior import Prior
from kernelcore.gaussian_process._translation import as_native
from kernelcore.gaussian_process._variance_bound import BoundedUncertainty
from kernelcore.kernels import Kernel
from kernelcore.kernels._derivatives import matmul

# Rounding does not make a variance more negative than this fraction of the prior's.
_MAX_NEGATIVE = 0.01


class Posterior:
    """What a model derives from its attributes. The uncertainty is built on first use.

    `kernel` applies to the queries. The user may have changed it, so that it differs from the one
    that made the matrix of the training samples.
    """

    def __init__(self, model: Any) -> None:
        self.kernel = as_native(model.kernel_)
        self._prior, self._is_exact = Prior(self.kernel), model.solver_ == "cholesky"
        self._kernel_of_fit = model._kernel_of_fit
        self._X, self._noise = model._stored_samples(), model._noise
        self._dual_coef = model.alpha_.reshape(len(self._noise), -1)
        self.means = KernelExpansion.of_columns(self._prior.signal, self._X, self._dual_coef)

    @property
    def system(self) -> tuple[Kernel, Samples, Array]:
        """The signal's kernel, the samples and the noise that make up the matrix of the fit."""
        return Prior(as_native(self._kernel_of_fit)).signal, self._X, self._noise

    @cached_property
    def uncertainty(self) -> ExactUncertainty | BoundedUncertainty:
        if self._is_exact:
            return ExactUncertainty(factorise_cheaply(*self.system)[0])
        return BoundedUncertainty(*self.system)

    def means_and_variances(self, X: Samples) -> tuple[Array, Array]:
        """Compute both from the same kernel values."""
        means, variances, uncertainty = [], [], self.uncertainty
        for _, queries in query_chunks(X):
            cross, explained = self.means.operator(queries), []
            for rows in chunks(cross):
                block = uncertainty.block(cross, rows)
                means.append(matmul(block, self._dual_coef))
                explained.append(uncertainty.explained_variances(block))
            left = (priors := cross.diagonal()) - np.concatenate(explained)
            self._check_sign(left, priors)
            variances.append(left.clip(min=0) + self._prior.noise(queries))
        return np.concatenate(means), np.concatenate(variances)

    def covariance(self, X: Samples) -> Array:
        matrix = self._prior.covariance(X)
        priors, noise = matrix.diagonal().copy(), self._prior.noise(X)
        self.uncertainty.subtract_explained(self.means.operator(X), matrix)
        self._check_sign(matrix.diagonal() - noise, priors)
        np.copyto(matrix, matrix.T, where=~np.tri(len(matrix), dtype=bool))
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), noise))
        return matrix

    def _check_sign(self, variances: Array, priors: Array) -> None:
        if not (variances < -_MAX_NEGATIVE * np.abs(priors)).any():
            return
        found = f"A predicted variance is {variances.min():.3g}"
        if not self._prior.signal.is_pds:
            raise np.linalg.LinAlgError(
                f"{found}, so the kernel is not positive definite on these samples, or kernel_ has "
                "changed since the fit. Fit again with a positive definite kernel."
            )
        warn_at_caller(
            f"{found}, and is set to 0. Either kernel_ has changed since the fit, or alpha is too "
            "small.",
            UserWarning,
        )
