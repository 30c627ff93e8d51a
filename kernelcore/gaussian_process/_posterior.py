"""Predictions of a fitted Gaussian process, in the units of its normalised targets."""

from functools import cached_property
from typing import Any

import numpy as np

from kernelcore._base.expansion import KernelExpansion
from kernelcore._native import core
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.query_chunks import query_chunks
from kernelcore._validation.samples import take
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._exact import ExactUncertainty, chunks, factorise_cheaply
from kernelcore.gaussian_process._prior import Prior
from kernelcore.gaussian_process._small import MAX_WORK, small_process
from kernelcore.gaussian_process._translation import as_native
from kernelcore.gaussian_process._variance_bound import BoundedUncertainty
from kernelcore.kernels import Kernel, Linear
from kernelcore.kernels._derivatives import matmul
from kernelcore.kernels._input_gradient import Weights, input_gradients, weighted_gradients

# Rounding does not make a variance more negative than this fraction of the prior's.
_MAX_NEGATIVE = 0.01


class Posterior:
    """What a model derives from its attributes. The uncertainty is built on first use.

    `kernel` applies to the queries. The user may have changed it, so that it differs from the one
    that made the matrix of the training samples.
    """

    def __init__(self, model: Any) -> None:
        self.kernel = as_native(model.kernel_)
        # This kernel reads samples as that one does. An expression is slow to say how.
        self.reader = Linear() if self.kernel._traits.takes_vectors else self.kernel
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
        if (found := self._quickly(X, gradients=False)) is not None:
            return found[:, 0], found[:, 1, 0]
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

    def gradients(self, X: Samples, with_deviations: bool) -> list[Array]:
        """Return those of the means, and perhaps of the deviations, as (queries, features, .)."""
        if with_deviations and not self._is_exact:
            raise ValueError(
                'The gradient of the deviation needs solver="cholesky". The iterative solver has '
                "only a bound, which jumps where a query's neighbours change."
            )
        if with_deviations and (found := self._quickly(X, gradients=True)) is not None:
            by_variance = _by_deviation(found[:, 1, 1:], found[:, 1, 0])
            return [found[:, 0, 1:, None], by_variance]
        kernel, samples = self._prior.signal, self.means._references
        parts = input_gradients(kernel, X, samples, self._dual_coef.T)
        by_mean = np.concatenate([gradients for _, gradients in parts])
        if not with_deviations:
            return [by_mean]
        assert isinstance(self.uncertainty, ExactUncertainty)
        by_variance, cross = self._prior.variance_gradients(X), self.means.operator(X)
        for rows in chunks(cross):
            solved = self.uncertainty.factor.solve(cross.block(rows).T).T
            weights = Weights(np.ones((1, cross.columns)), solved, scale=-2)
            by_variance[rows] += weighted_gradients(kernel, take(X, rows), samples, weights)[..., 0]
        return [by_mean, _by_deviation(by_variance, self.means_and_variances(X)[1])]

    @cached_property
    def _small(self) -> core.SmallProcess | None:
        if not self._is_exact or self._prior.constant_noise is None:
            return None
        assert isinstance(self.uncertainty, ExactUncertainty)
        return small_process(self._prior.signal, self._X, self.uncertainty.factor, self._dual_coef)

    def _quickly(self, X: Samples, *, gradients: bool) -> Array | None:
        """Answer few queries in one call of the core, unless their variances need a check."""
        if (
            type(X) is not np.ndarray
            or len(X) * len(self._noise) ** 2 > MAX_WORK
            or not self._small
        ):
            return None
        found = self._small.evaluate(np.ascontiguousarray(X, float), gradients)
        if not (min(found[:, 1, 0].tolist()) >= 0 and core.all_finite(found)):
            return None
        found[:, 1, 0] += self._prior.constant_noise
        return found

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


def _by_deviation(by_variance: Array, variances: Array) -> Array:
    """Turn gradients of the variances into those of their roots, which are zero at a zero."""
    halves = 0.5 * np.sqrt(variances) / (variances + 5e-324)
    return (by_variance * halves[:, None])[:, :, None]
