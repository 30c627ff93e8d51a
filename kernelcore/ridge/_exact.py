"""Kernel ridge regression, solved exactly."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelcore import _parameters as check
from kernelcore import _progress
from kernelcore._samples import count_of
from kernelcore._targets import as_targets, as_weights
from kernelcore._types import Samples
from kernelcore.linalg._shifted import solve_shifted, warn_if_inexact
from kernelcore.ridge._base import BaseRidge, alphas_for


class KernelRidge(BaseRidge):
    """Least squares in feature space with the penalty alpha |w|^2: (K + alpha I) dual_coef_ = y.

    The parameters are those of scikit-learn's `KernelRidge`; `kernel` may also be a kernel object.
    `fit_intercept` adds an unpenalised constant. The system is solved by Cholesky or, where that is
    expected to cost less, by conjugate gradients to the relative residual `tol`. A fitted model
    reports `solver_`, `n_iter_` and the `residual_` that it reached.
    """

    def __init__(
        self,
        alpha: float | ArrayLike = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        tol: float = 1e-6,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to one target or to a column for each, with one alpha or one for each."""
        X = self._training_samples(X)
        y = as_targets(y, count_of(X), numeric=True, many=True)
        weights = as_weights(sample_weight, len(y))
        alphas, tol = alphas_for(self.alpha, y[0].size), check.real("tol", self.tol, above=0)
        kernel, system = self._system(X, y, weights)
        with _progress.closing(check.verbosity(self.verbose), self, "residual", tol) as report:
            solved = solve_shifted(system.matrix, alphas, system.right, tol, report)
            if report:
                report(0, solved.residual)
        self.solver_, self.residual_, self.n_iter_ = (
            solved.method,
            solved.residual,
            solved.iterations,
        )
        self.X_fit_ = self._kept(X, np.arange(len(y)))
        self._finish_exact(kernel, *system.model(solved.x), y.shape[1:])
        warn_if_inexact(solved, tol)
        return self
