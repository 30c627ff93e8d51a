"""Cross-validation over a grid of C and gamma, with kernel values shared between the fits.

A training fold is the whole data set with the weights of its held-out samples set to zero. All
folds therefore have the same variables, and one solver with one cache serves them for every C.
"""

import dataclasses
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone

from kernelcore._base.kernel_factory import gamma_for_variance
from kernelcore._base.offsets import without_recentring
from kernelcore._base.variance import variances
from kernelcore._runtime import progress
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array
from kernelcore.kernels import Kernel
from kernelcore.svm._base import BaseSVM, TrainingData
from kernelcore.svm._cv.path import RegularizationPath, solve_paths
from kernelcore.svm._cv.scoring import ScorerData, Scoring


@dataclass(frozen=True)
class Grid:
    """The candidates of a search: every combination of `Cs` and `gammas`."""

    Cs: list[float]
    gammas: list[Any]  # [None] if gamma is not searched
    gamma_name: str | None  # the estimator's parameter, such as "gamma" or "kernel__gamma"

    @classmethod
    def build(cls, estimator: BaseSVM, data: TrainingData, Cs: Any, gammas: Any) -> "Grid":
        """Validate the search's `Cs` and `gammas`, and fill in the default gammas."""
        Cs = _as_candidate_list("Cs", Cs)
        for C in Cs:
            check.real("Each of Cs", C, above=0)
        kernel = without_recentring(estimator._make_kernel(data.X, data.weights, checked=False))
        names = [name for name in kernel.get_params() if name.split("__")[-1] == "gamma"]
        if not isinstance(estimator.kernel, Kernel):
            if gammas is None and names:
                variance = variances(data.X, data.weights).of_columns
                middle = gamma_for_variance(estimator.kernel, data.X.shape[1], variance)
                gammas = [middle * 4.0**power for power in range(-3, 2)]
            return (
                cls(Cs, [None], None)
                if gammas is None
                else cls(Cs, _as_candidate_list("gammas", gammas), "gamma")
            )
        if gammas is None:
            return cls(Cs, [None], None)
        if len(names) != 1:
            raise ValueError(
                f"gammas needs a kernel with one gamma, but {kernel!r} has {len(names)}. "
                "Leave gammas out, or use GridSearchCV."
            )
        return cls(Cs, _as_candidate_list("gammas", gammas), f"kernel__{names[0]}")

    def require_significant_digits(self, estimator: BaseSVM, data: TrainingData) -> None:
        """Refuse if the digits of every candidate's kernel are lost. One tiny gamma may stay."""
        for position, gamma in enumerate(self.gammas, 1):
            candidate = self.estimator_at(estimator, {"C": 1.0, "gamma": gamma})
            try:
                candidate._make_kernel(data.X, data.weights)
                return
            except ValueError:
                if position == len(self.gammas):
                    raise

    def params(self) -> list[dict[str, Any]]:
        """List the candidates in the order of `GridSearchCV`."""
        return [
            {"C": C} | ({"gamma": gamma} if self.gamma_name else {})
            for C in self.Cs
            for gamma in self.gammas
        ]

    def estimator_at(self, estimator: BaseSVM, params: dict[str, Any]) -> BaseSVM:
        """Return a clone of the estimator with one candidate's parameters."""
        settings = {self.gamma_name: params["gamma"]} if self.gamma_name else {}
        return clone(estimator).set_params(C=params["C"], **settings)


def _as_candidate_list(name: str, values: Any) -> list[Any]:
    if (
        not isinstance(values, list | tuple | range | np.ndarray)
        or getattr(values, "ndim", 1) == 0
        or len(values) == 0
    ):
        raise ValueError(f"{name} must be a list of values to try; got {values!r}.")
    return list(values)


def cross_validate(
    estimator: BaseSVM,
    data: TrainingData,
    grid: Grid,
    splits: list[tuple[Array, Array]],
    scoring: Scoring,
    scorer_data: ScorerData,
) -> dict[str, Any]:
    """Fit and score every candidate on every fold, and return `cv_results_`."""
    if not splits:
        raise ValueError("cv gives no splits.")
    indices = np.arange(len(data.weights))
    folds = [_training_fold(estimator, data, indices[train]) for train, _ in splits]
    test_sets = [scorer_data.subset(indices[test]) for _, test in splits]
    paths = _plan_paths(estimator, data, grid, folds)
    # The folds' models skip validation, so they take n_features_in_ and feature_names_in_ here.
    input_attributes = {
        name: value for name, value in vars(estimator).items() if name.endswith("_in_")
    }

    shape = len(grid.Cs), len(grid.gammas), len(splits)
    table: dict[str, Array] = defaultdict(lambda: np.empty(shape))
    n_done = 0
    with (
        progress.progress_bar(estimator.verbose, "Search", int(np.prod(shape)), "fit") as report,
        solve_paths([path for _, _, path in paths]) as solved,
    ):
        for (gamma_index, fold_indices, _), fits in zip(paths, solved, strict=True):
            for C_index, position, model, fit_time in fits:
                fold, start_time = fold_indices[position], time.perf_counter()
                cell = C_index, gamma_index, fold
                model.__dict__.update(input_attributes)
                for name, score in scoring.score_fold(model, test_sets[fold]).items():
                    table[f"test_{name}"][cell] = score
                table["fit_time"][cell] = fit_time
                table["score_time"][cell] = time.perf_counter() - start_time
                n_done += 1
                if report:
                    report(n_done, 0)
    by_candidate = {name: values.reshape(-1, len(splits)) for name, values in table.items()}
    return _cv_results(grid, by_candidate)


def _training_fold(estimator: BaseSVM, data: TrainingData, train: Array) -> TrainingData:
    """Multiply each sample's weight by the number of times that it occurs in `train`."""
    weights = data.weights * np.bincount(train, minlength=len(data.weights))
    if not weights.any():
        raise ValueError("Every sample weight is zero in one training fold.")
    fold = dataclasses.replace(data, weights=weights)
    estimator._layout(fold)  # This raises if the fold has a single class.
    return fold


def _plan_paths(
    estimator: BaseSVM, data: TrainingData, grid: Grid, folds: list[TrainingData]
) -> list[tuple[int, Array, RegularizationPath]]:
    """Return one path for each distinct kernel, with the indices of its gamma and its folds."""
    paths = []
    for gamma_index, gamma in enumerate(grid.gammas):
        # gamma="scale" depends on the training samples, so it gives each fold its own kernel.
        n_kernels = len(folds) if isinstance(gamma, str) and gamma == "scale" else 1
        for fold_indices in np.split(np.arange(len(folds)), n_kernels):
            template = grid.estimator_at(estimator, {"C": 1.0, "gamma": gamma})
            template.set_params(verbose=False)
            path = RegularizationPath(template, data, [folds[i] for i in fold_indices], grid.Cs)
            paths.append((gamma_index, fold_indices, path))
    return paths


def _cv_results(grid: Grid, table: dict[str, Array]) -> dict[str, Any]:
    """Summarise arrays of shape (n_candidates, n_splits) under the keys of `GridSearchCV`."""
    params = grid.params()
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        values = table.pop(name)
        results[f"mean_{name}"], results[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)
    for name in params[0]:
        column = np.empty(len(params), object)
        column[:] = [each[name] for each in params]
        numeric = all(np.isscalar(value) and not isinstance(value, str) for value in column)
        results[f"param_{name}"] = np.ma.masked_array(
            np.array(column.tolist()) if numeric else column, mask=False
        )
    results["params"] = params
    for name, values in table.items():
        results |= {f"split{f}_{name}": scores.copy() for f, scores in enumerate(values.T)}
        means = results[f"mean_{name}"] = values.mean(axis=1)
        results[f"std_{name}"] = values.std(axis=1)
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), "min")
        results[f"rank_{name}"] = ranks.astype(np.int32)
    return results
