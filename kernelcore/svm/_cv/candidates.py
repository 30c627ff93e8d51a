"""Cross-validation over a grid of C and gamma, with kernel values shared between the fits.

A training fold is the whole data set with the weights of its held-out samples set to zero. All
folds therefore have the same variables, and one solver with one cache serves them for every C.
"""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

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
        is_object = isinstance(estimator.kernel, Kernel)
        if gammas is None and names and not is_object:
            variance = variances(data.X, data.weights).of_columns
            middle = gamma_for_variance(estimator.kernel, data.X.shape[1], variance)
            gammas = [middle * 4.0**power for power in range(-3, 2)]
        if gammas is None:
            return cls(Cs, [None], None)
        if is_object and len(names) != 1:
            raise ValueError(
                f"gammas needs a kernel with one gamma, but {kernel!r} has {len(names)}. "
                "Leave gammas out, or use GridSearchCV."
            )
        gamma_name = f"kernel__{names[0]}" if is_object else "gamma"
        return cls(Cs, _as_candidate_list("gammas", gammas), gamma_name)

    def require_significant_digits(self, estimator: BaseSVM, data: TrainingData) -> None:
        """Refuse if the digits of every candidate's kernel are lost. One tiny gamma may stay."""
        for position, gamma in enumerate(self.gammas, 1):
            candidate = self.estimator_at(estimator, gamma=gamma)
            try:
                candidate._make_kernel(data.X, data.weights)
                return
            except ValueError:
                if position == len(self.gammas):
                    raise

    def estimator_at(self, estimator: BaseSVM, C: float = 1.0, gamma: Any = None) -> BaseSVM:
        """Return a clone of the estimator with one candidate's parameters."""
        settings = {self.gamma_name: gamma} if self.gamma_name else {}
        return clone(estimator).set_params(C=C, **settings)


def _as_candidate_list(name: str, values: Any) -> list[Any]:
    is_list = isinstance(values, list | tuple | range | np.ndarray)
    if not is_list or getattr(values, "ndim", 1) == 0 or len(values) == 0:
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
    paths = []
    for gamma_index, gamma in enumerate(grid.gammas):
        # gamma="scale" depends on the training samples, so it gives each fold its own kernel.
        n_kernels = len(folds) if isinstance(gamma, str) and gamma == "scale" else 1
        for numbers in np.split(np.arange(len(folds)), n_kernels):
            template = grid.estimator_at(estimator, gamma=gamma).set_params(verbose=False)
            # The folds' models skip validation, which sets n_features_in_ and feature_names_in_.
            vars(template).update((k, v) for k, v in vars(estimator).items() if k.endswith("_in_"))
            own_folds = {number: folds[number] for number in numbers}
            paths.append(RegularizationPath(template, data, own_folds, grid.Cs, gamma_index))

    shape = len(grid.Cs), len(grid.gammas), len(splits)
    table: dict[str, Array] = defaultdict(lambda: np.empty(shape))
    with (
        progress.progress_bar(estimator.verbose, "Search", int(np.prod(shape)), "fit") as report,
        solve_paths(paths) as solved,
    ):
        for n_done, (cell, model, fit_time) in enumerate(chain.from_iterable(solved), 1):
            start_time = time.perf_counter()
            for name, score in scoring.score_fold(model, test_sets[cell[2]]).items():
                table[f"test_{name}"][cell] = score
            table["fit_time"][cell] = fit_time
            table["score_time"][cell] = time.perf_counter() - start_time
            if report:
                report(n_done, 0)
    by_candidate = {name: values.reshape(-1, len(splits)) for name, values in table.items()}
    return _cv_results(grid, by_candidate)


def _training_fold(estimator: BaseSVM, data: TrainingData, train: Array) -> TrainingData:
    """Multiply each sample's weight by the number of times that it occurs in `train`."""
    weights = data.weights * np.bincount(train, minlength=len(data.weights))
    if not weights.any():
        raise ValueError("Every sample weight is zero in one training fold.")
    fold = replace(data, weights=weights)
    estimator._layout(fold)  # This raises if the fold has a single class.
    return fold


def _cv_results(grid: Grid, table: dict[str, Array]) -> dict[str, Any]:
    """Summarise arrays of shape (n_candidates, n_splits) under the keys of `GridSearchCV`."""
    axes = {"C": grid.Cs} | ({"gamma": grid.gammas} if grid.gamma_name else {})
    params = list(ParameterGrid(axes))
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        values = table.pop(name)
        results[f"mean_{name}"], results[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)
    for name, candidates in axes.items():
        column = np.fromiter((each[name] for each in params), object)
        if all(isinstance(value, Real) for value in candidates):
            column = np.array(column.tolist())
        results[f"param_{name}"] = np.ma.masked_array(column, mask=False)
    results["params"] = params
    for name, values in table.items():
        results |= {f"split{f}_{name}": scores.copy() for f, scores in enumerate(values.T)}
        means = results[f"mean_{name}"] = values.mean(axis=1)
        results[f"std_{name}"] = values.std(axis=1)
        ranks = rankdata(np.where(np.isnan(means), np.inf, -means), "min")
        results[f"rank_{name}"] = ranks.astype(np.int32)
    return results
