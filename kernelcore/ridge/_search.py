"""Kernel ridge regression that chooses alpha by cross-validation."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import KFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from kernelcore import _parameters as check
from kernelcore import _progress
from kernelcore._native import core
from kernelcore._samples import count_of
from kernelcore._targets import as_targets, as_weights
from kernelcore._types import Array, Samples
from kernelcore.linalg._costs import MOST_FOR_EIGENVECTORS
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._shifted import (
    by_eigenpairs,
    solve_shifted,
    warn_if_inexact,
    warn_singular,
)
from kernelcore.ridge._base import BaseRidge
from kernelcore.ridge._system import RidgeSystem

# A fold's solve takes about as long as this many products with the whole matrix.
_PASSES_PER_FOLD = 20


class KernelRidgeCV(BaseRidge):
    """A `KernelRidge` with the one of `alphas` whose held-out squared error is least.

    With `cv=None` that is the exact leave-one-out error, for all alphas from one
    eigendecomposition; above 6,000 samples it is that of five shuffled folds, solved on the
    operator. Any other `cv` is a number of folds or a splitter. `alphas` defaults to 13 values from
    1e-4 to 100.

    A fitted model has `alpha_`, `cv_errors_` (the mean squared error of each alpha) and
    `best_score_` (minus the least of them).
    """

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        *,
        cv: Any = None,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        tol: float = 1e-6,
        verbose: bool | int = False,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.verbose = verbose

    def fit(
        self,
        X: Samples,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose alpha, one for all targets, and fit with it. `groups` go to the splitter."""
        given = np.logspace(-4, 2, 13) if self.alphas is None else np.array(self.alphas, object)
        alphas = np.array(
            [check.real("Each of alphas", a, above=0) for a in given.ravel().tolist() or [None]]
        )
        tol = check.real("tol", self.tol, above=0)
        X = self._training_samples(X)
        y = as_targets(y, count_of(X), numeric=True, many=True)
        weights = as_weights(sample_weight, len(y))
        kernel, system = self._system(X, y, weights)
        matrix = system.matrix
        if matrix.size < 2:
            raise ValueError("Cross-validation needs 2 samples of non-zero weight; got 1 sample.")

        exact = self.cv is None and matrix.size <= MOST_FOR_EIGENVECTORS
        if groups is not None and not hasattr(self.cv, "split"):
            message = "groups is ignored, because cv is not a splitter. Pass cv=GroupKFold()."
            warnings.warn(message, stacklevel=2)
            groups = None
        splitter = KFold(5, shuffle=True, random_state=0) if self.cv is None else check_cv(self.cv)
        splits = [] if exact else list(splitter.split(X, y, groups))
        with _progress.counting(
            check.verbosity(self.verbose), self, len(splits) + 1, "fit"
        ) as report:
            if exact:
                pairs = matrix.eigenpairs(matrix.size)
                values, vectors = pairs.values, pairs.vectors
                errors = _leave_one_out(system, values, vectors, alphas)
            else:
                errors = self._by_folds(matrix, y, weights, alphas, splits, report)
            best = np.full(len(system.right), alphas[np.argmin(errors)])
            if exact:
                x, singular = by_eigenpairs(matrix, values, vectors, best, system.right)
                x = matrix.project(x)
                if singular:
                    warn_singular()
            else:
                solved = solve_shifted(matrix, best, system.right, tol)
                warn_if_inexact(solved, tol)
                x = solved.x
            if report:
                report(len(splits) + 1, 0)
        self.alpha_, self.cv_errors_, self.best_score_ = (
            float(best[0]),
            errors,
            -float(errors.min()),
        )
        self.X_fit_ = self._kept(X, np.arange(len(y)))
        self._finish_exact(kernel, *system.model(x), y.shape[1:])
        return self

    def get_metadata_routing(self) -> Any:
        """Under metadata routing, `fit` asks for `groups` if its splitter does."""
        request = super().get_metadata_routing()
        if request.fit.requests.get("groups") is None:
            of_splitter = get_routing_for_object(self.cv).split.requests
            request.fit.add_request(param="groups", alias=of_splitter.get("groups", False))
        return request

    def _by_folds(
        self,
        matrix: GramMatrix,
        y: Array,
        weights: Array,
        alphas: Array,
        splits: list[tuple[Array, Array]],
        report: _progress.Report | None,
    ) -> Array:
        """All alphas of a fold share each pass over the operator."""
        everyone, targets = np.arange(len(y)), y.reshape(len(y), -1)
        sums, mass = np.zeros(len(alphas)), 0.0
        matrix.prepare_products(_PASSES_PER_FOLD * len(splits), len(alphas), single=True)
        for done, (train, test) in enumerate(splits, 1):
            own = as_weights(weights * np.bincount(everyone[train], minlength=len(y)), len(y))
            system = RidgeSystem(matrix.reweighted(own), y, own)
            right = np.tile(system.right, (len(alphas), 1))
            solved = solve_shifted(system.matrix, alphas.repeat(targets.shape[1]), right, self.tol)
            warn_if_inexact(solved, self.tol)
            lines, intercepts = system.model(solved.x)
            predicted = matrix.operator.apply(core.Coefficients(lines), everyone[test]) + intercepts
            misses = predicted.reshape(len(predicted), len(alphas), -1) - targets[test][:, None]
            sums += weights[test] @ (misses**2).mean(axis=2)
            mass += weights[test].sum()
            if report:
                report(done, 0)
        if mass == 0:
            raise ValueError("cv holds out no sample of non-zero weight.")
        return sums / mass


def _leave_one_out(system: RidgeSystem, values: Array, vectors: Array, alphas: Array) -> Array:
    """With G = P (A + alpha I)^-1 P, sample i's weighted held-out residual is (G b)_i / G_ii.

    Eigenvalues that are not given are zero.
    """
    matrix = system.matrix
    vectors = matrix.project(vectors)
    parts, squares = system.right @ vectors.T, vectors**2
    # What P and b have in the null space that is left out.
    null_diagonal, null_parts = np.zeros(matrix.size), np.zeros_like(system.right)
    if len(values) < matrix.size:
        null_diagonal = 1 - squares.sum(axis=0) - (0 if matrix.u is None else matrix.u**2)
        null_parts = system.right - parts @ vectors
    with np.errstate(divide="ignore", invalid="ignore"):  # an indefinite kernel can cancel an alpha
        # Both sides of the ratio are multiplied by alpha.
        inverses = alphas[:, None] / (values + alphas[:, None])
        diagonals = inverses @ squares + null_diagonal
        errors = sum(
            (((inverses * part @ vectors + null_part) / diagonals) ** 2).sum(axis=1)
            for part, null_part in zip(parts, null_parts, strict=True)
        )
    return np.nan_to_num(
        errors / len(parts) / (system.matrix.roots**2).sum(), nan=np.inf, posinf=np.inf
    )
