"""Fitting and scoring candidates on all folds, with kernel values shared between the fits.

A training fold is the whole data set with the weights of its held-out samples set to zero. All
folds therefore have the same variables, and one solver with one cache serves them for every C.
"""

import copy
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import clone

from kernelcore._search.gammas import gamma_parameter
from kernelcore._search.lattice import Candidate
from kernelcore._search.subsets import Splits, restricted
from kernelcore._validation.kinds import GramRows
from kernelcore._validation.samples import take
from kernelcore._validation.types import Array
from kernelcore.svm._base import BaseSVM, TrainingData
from kernelcore.svm._cv.path import RegularizationPath, solve_paths
from kernelcore.svm._cv.scoring import ScorerData, Scoring

# It maps "fit_time", "score_time" and "test_" with each score's name to a value for each fold.
FoldResults = dict[str, Array]


def estimator_at(estimator: BaseSVM, C: float = 1.0, **gamma: Any) -> BaseSVM:
    """Return a clone of the estimator with one candidate's parameters."""
    settings = {gamma_parameter(estimator): value for value in gamma.values()}
    return clone(estimator).set_params(C=C, **settings)


@dataclass(frozen=True)
class Folds:
    """The folds of a cross-validation. `splits` holds positions in `data` and in `scorer_data`."""

    estimator: BaseSVM
    data: TrainingData
    splits: Splits
    scoring: Scoring
    scorer_data: ScorerData

    def on_subset(self, size: int) -> "Folds":
        """Return the same folds, but trained on about `size` of the samples."""
        data, estimator, scorer_data = self.data, copy.copy(self.estimator), self.scorer_data
        labels = None if data.classes is None else data.y
        splits = restricted(self.splits, size, data.weights, labels)
        used = np.unique(np.concatenate([train for train, _ in splits]))
        if estimator._is_precomputed():
            columns = np.asarray(data.X).take(used, axis=1)
            X, scorer_data = GramRows.of(columns[used]), replace(scorer_data, X=columns)
            estimator.__dict__.pop("feature_names_in_", None)
            estimator.n_features_in_ = len(used)
        else:
            X = take(data.X, used)
        subset = replace(data, X=X, y=data.y[used], weights=data.weights[used])
        splits = [(np.searchsorted(used, train), test) for train, test in splits]
        return Folds(estimator, subset, splits, self.scoring, scorer_data)

    def score(self, candidates: list[Candidate], on_fit: Callable[[], None]) -> list[FoldResults]:
        """Fit and score each candidate on each fold."""
        n_splits = len(self.splits)
        results: list[FoldResults] = [defaultdict(lambda: np.empty(n_splits)) for _ in candidates]
        with solve_paths(self._paths(candidates)) as solved:
            for position, fold, model, fit_time in chain.from_iterable(solved):
                start_time, result = time.perf_counter(), results[position]
                for name, score in self.scoring.score_fold(model, self._test_sets[fold]).items():
                    result[f"test_{name}"][fold] = score
                result["fit_time"][fold] = fit_time
                result["score_time"][fold] = time.perf_counter() - start_time
                on_fit()
        return results

    def _paths(self, candidates: list[Candidate]) -> list[RegularizationPath]:
        """Group the fits by their kernel."""
        by_gamma = defaultdict(list)
        for position, candidate in enumerate(candidates):
            # A gamma may be an array, and equal values of a list or of an axis are one object.
            by_gamma[id(candidate.get("gamma"))].append(position)
        estimator, folds, paths = self.estimator, self._training_sets, []
        for positions in by_gamma.values():
            Cs, first = {i: candidates[i]["C"] for i in positions}, candidates[positions[0]]
            # gamma="scale" depends on the training samples, so it gives each fold its own kernel.
            is_per_fold = isinstance(gamma := first.get("gamma"), str) and gamma == "scale"
            for numbers in np.split(np.arange(len(folds)), len(folds) if is_per_fold else 1):
                template = estimator_at(estimator, **first).set_params(verbose=False)
                # The folds' models skip the validation that sets the names and number of features.
                vars(template).update(item for item in vars(estimator).items() if "_in_" in item[0])
                own_folds = {number: folds[number] for number in numbers}
                paths.append(RegularizationPath(template, self.data, own_folds, Cs))
        return paths

    @cached_property
    def _test_sets(self) -> list[ScorerData]:
        return [self.scorer_data.subset(test) for _, test in self.splits]

    @cached_property
    def _training_sets(self) -> list[TrainingData]:
        """Multiply each sample's weight by the number of times that a fold trains on it."""
        folds = []
        for train, _ in self.splits:
            weights = self.data.weights * np.bincount(train, minlength=len(self.data.weights))
            if not weights.any():
                raise ValueError("Every sample weight is zero in one training fold.")
            folds.append(replace(self.data, weights=weights))
            self.estimator._layout(folds[-1])  # This raises if the fold has a single class.
        return folds
