"""What the machines share: solver settings, fitted attributes and the kernel expansion."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from kernelcore import _parameters as check
from kernelcore._learner import KernelLearner
from kernelcore._native import core
from kernelcore._samples import count_of
from kernelcore._types import Array, Samples
from kernelcore.kernels import Kernel, Linear
from kernelcore.svm._dual import Layout, Solution, Solver


class BaseSVM(KernelLearner):
    """f(x) = sum_i dual_coef_[i] k(support_vectors_[i], x) + intercept_"""

    tol: float
    cache_size: float
    max_iter: int
    shrinking: bool
    verbose: bool | int
    dual_coef_: Any
    intercept_: Array

    def _solver(self, kernel: Kernel, X: Samples, layout: Layout) -> Solver:
        check.real("tol", self.tol, above=0)
        check.whole("degree", self.degree, at_least=0)
        return Solver(
            kernel._bind(X, None),
            layout,
            cache_size=check.real("cache_size", self.cache_size, above=0),
            max_iter=check.whole("max_iter", self.max_iter, at_least=-1),
            shrinking=check.flag("shrinking", self.shrinking),
        )

    def _keep_expansion(
        self,
        kernel: Kernel,
        X: Samples,
        layout: Layout,
        coefficients: Array,
        intercept: Array,
        sign: int = 1,
    ) -> None:
        """Keep the samples that have a non-zero coefficient in some line."""
        if not (np.isfinite(coefficients).all() and np.isfinite(intercept).all()):
            raise ValueError("The coefficients overflow float64. Scale the data or lower C.")
        used = np.flatnonzero(coefficients.any(axis=0))
        self.support_ = layout.samples[used].astype(np.int32)
        self.support_vectors_ = self._kept(X, self.support_)
        self.n_support_ = np.diff(np.searchsorted(used, layout.starts)).astype(np.int32)
        lines = sign * coefficients.take(used, axis=1)
        self.dual_coef_ = _in_format_of(self.support_vectors_, lines)
        self.intercept_ = sign * intercept
        self.shape_fit_ = getattr(X, "shape", (count_of(X),))
        self.kernel_ = kernel

    def _report(self, solver: Solver, solution: Solution) -> None:
        self.kkt_gap_ = float(solution.gaps.max())
        self.cache_info_ = solver.cache_info()
        self.fit_status_ = int(self.kkt_gap_ > self.tol)
        if self.fit_status_:
            if solution.steps[solution.gaps.argmax()] == self.max_iter:
                cause, remedy = f"terminated early (max_iter={self.max_iter})", "raise max_iter"
            else:
                cause, remedy = "stalled", "lower C or raise tol"
            warnings.warn(
                f"Solver {cause} at a KKT gap of {self.kkt_gap_:.3g}, above tol={self.tol:g}. "
                f"Scale the data (with StandardScaler, for example), or {remedy}.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _lines(self) -> Array:
        return self.dual_coef_.toarray() if sp.issparse(self.dual_coef_) else self.dual_coef_

    def _coefficients(self) -> core.Coefficients:
        return core.Coefficients(self._lines())

    def _decisions(self, X: Samples) -> Array:
        """f(x) for each query and each of the model's functions."""
        X = self._queries(X)
        if len(self.support_) == 0:
            return np.tile(self.intercept_, (count_of(X), 1))
        sums = self._against(X, self.support_vectors_, self.support_).apply(self._coefficients())
        sums += self.intercept_
        return sums

    def _weights_in_input_space(self) -> Array:
        return self.dual_coef_ @ self.support_vectors_

    @property
    def coef_(self) -> Array:
        """w in f(x) = w.x + b. Only a model with the linear kernel has it."""
        check_is_fitted(self, "kernel_")
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._weights_in_input_space()
        entries: Any = weights.data if sp.issparse(weights) else weights
        entries.flags.writeable = False
        return weights


def _in_format_of(vectors: Samples, lines: Array) -> Any:
    """As in scikit-learn, sparse support vectors have sparse coefficients, zeros included."""
    if not sp.issparse(vectors):
        return lines
    height, width = lines.shape
    columns, starts = (
        np.tile(np.arange(width, dtype=np.int32), height),
        np.arange(height + 1, dtype=np.int32) * width,
    )
    return type(vectors)((lines.ravel(), columns, starts), lines.shape)
