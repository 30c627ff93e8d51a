"""Kernel ridge regression on landmarks, in one pass over the rows."""

import copy
from typing import Any, Self

import numpy as np

from kernelcore import _parameters as check
from kernelcore import _progress
from kernelcore._ignored import warn_if_set
from kernelcore._samples import count_of, take
from kernelcore._targets import as_targets, as_weights
from kernelcore._types import Array, Samples
from kernelcore.ridge import _dask
from kernelcore.ridge._base import BaseRidge, alphas_for
from kernelcore.ridge._landmarks import choose_landmarks
from kernelcore.ridge._moments import Plan


class NystroemRidge(BaseRidge):
    """The model of `Nystroem` followed by scikit-learn's `Ridge`, without storing the features.

    Time grows with the rows, and memory with `n_components` squared. `fit` and `predict` also take
    Dask arrays. A fitted model has its landmarks in `X_fit_` and their rows in
    `component_indices_`.
    """

    _names_take_kernel_params = True

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        landmarks: str = "uniform",
        random_state: Any = None,
        fit_intercept: bool = True,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.landmarks = landmarks
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.verbose = verbose

    def fit(self, X: Samples, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target or to a column for each, with one alpha or one for each."""
        intercept, verbose = (
            check.flag("fit_intercept", self.fit_intercept),
            check.verbosity(self.verbose),
        )
        if distributed := _dask.is_dask(X):
            warn_if_set(self, {"verbose": "on a Dask array. Dask has progress bars of its own"})
            X = _dask.whole_rows(X)
            self._training_samples(np.zeros((1, X.shape[1])))
            y = _dask.alongside(X, y, "y")
            weights = _dask.weights_for(X, sample_weight)
        else:
            X = self._training_samples(X)
            y = as_targets(y, count_of(X), numeric=True, many=True)
            weights = as_weights(sample_weight, len(y))
        alphas = alphas_for(self.alpha, int(np.prod(y.shape[1:])))
        fetch = _dask.fetch if distributed else take
        landmarks = choose_landmarks(
            self, len(y), lambda positions: fetch(X, positions), any_origin=intercept
        )
        mass = len(y) if sample_weight is None else float(weights.sum())
        plan = Plan.of(landmarks, len(y), mass, alphas.min())
        with _progress.counting(verbose and not distributed, self, len(y), "row") as report:
            moments = (
                _dask.moments(plan, X, y, weights)
                if distributed
                else plan.moments(X, y, weights, report)
            )
        self.X_fit_, self.component_indices_ = landmarks.samples, landmarks.positions
        self._finish(
            landmarks.kernel, *plan.solve(moments, alphas, intercept=intercept), y.shape[1:]
        )
        return self

    def predict(self, X: Samples) -> Any:
        """f(x) for each sample; for a Dask array, as a Dask array."""
        if not _dask.is_dask(X):
            return super().predict(X)
        X = _dask.whole_rows(X)
        self._queries(np.zeros((1, X.shape[1])))
        return _dask.map_rows(copy.copy(self).predict, X, self.dual_coef_.shape[1:])

    def _positions(self) -> Array:
        return self.component_indices_
