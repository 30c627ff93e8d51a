"""Kernel ridge regression, solved exactly."""

import warnings
from typing import Any, Self

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from kernelcore import _parameters as check
from kernelcore._learner import KernelLearner
from kernelcore._native import core
from kernelcore._samples import count_of
from kernelcore._targets import as_targets, as_weights
from kernelcore._types import Array, Samples
from kernelcore.linalg._cholesky import Cholesky


class KernelRidge(MultiOutputMixin, RegressorMixin, KernelLearner):
    """f(x) = sum_i dual_coef_[i] k(X_fit_[i], x), with (K + alpha I) dual_coef_ = y.

    The parameters are those of scikit-learn's `KernelRidge`; `kernel` may also be a kernel object.
    `alpha` is one number, or one for each target.
    """

    def __init__(
        self,
        alpha: float | ArrayLike = 1,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X = self._training_samples(X)
        y = as_targets(y, count_of(X), numeric=True, many=True)
        weights = as_weights(sample_weight, count_of(X))
        targets = y.reshape(len(y), -1)
        alphas = _alphas(self.alpha, targets.shape[1])
        kernel = self._make_kernel(X, weights)
        operator, roots = kernel._bind(X, None), np.sqrt(weights)[:, None]
        coefficients = np.empty_like(targets)
        for alpha in np.unique(alphas):
            same = alphas == alpha
            coefficients[:, same] = roots * _solve(operator, roots, alpha, roots * targets[:, same])
        if not np.isfinite(coefficients).all():
            raise ValueError("The coefficients overflow float64. Scale y or raise alpha.")
        self.dual_coef_ = coefficients.reshape(y.shape)
        self.X_fit_ = self._kept(X, np.arange(len(y)))
        self.kernel_ = kernel
        return self

    def predict(self, X: Samples) -> Array:
        X = self._queries(X)
        lines = self.dual_coef_.reshape(len(self.dual_coef_), -1).T
        predictions = self._against(X, self.X_fit_, None).apply(core.Coefficients(lines))
        return predictions.reshape(-1, *self.dual_coef_.shape[1:])


def _alphas(alpha: float | ArrayLike, targets: int) -> Array:
    values = [check.real("alpha", a, at_least=0) for a in np.ravel(alpha).tolist()]
    if len(values) not in (1, targets):
        raise ValueError(f"alpha has {len(values)} values for {targets} targets.")
    return np.broadcast_to(values, targets)


def _solve(operator: core.Operator, roots: Array, alpha: float, right: Array) -> Array:
    """x with (R K R + alpha I) x = right, where R is the diagonal of `roots`."""
    size = len(right)

    def columns(first: int, last: int) -> Array:
        panel = operator.block(np.arange(first, size), np.arange(first, last))
        if (roots != 1).any():
            panel *= roots[first:]
            panel *= roots[first:last].T
        panel[np.diag_indices(last - first)] += alpha
        return panel

    try:
        return Cholesky(columns, size).solve(right)
    except np.linalg.LinAlgError:
        values, vectors = scipy.linalg.eigh(columns(0, size), overwrite_a=True)
    kept = np.abs(values) > size * np.finfo(float).eps * np.abs(values).max()
    if not kept.all():
        warnings.warn(
            "K + alpha I is singular, so this is the least-squares solution. Raise alpha.",
            scipy.linalg.LinAlgWarning,
            stacklevel=3,
        )
    basis: Array = vectors[:, kept]
    return basis @ (basis.T @ right / values[kept, None])
