"""A search with a Python kernel computes the Gram matrix once, and treats it as precomputed."""

import dataclasses

from sklearn.base import clone

from kernelcore._native import core
from kernelcore._validation import parameters as check
from kernelcore.linalg import can_store, stored
from kernelcore.svm._base import BaseSVM, TrainingData
from kernelcore.svm._cv.scoring import ScorerData


def stored_python_kernel(estimator: BaseSVM, data: TrainingData) -> core.Operator | None:
    """Compute and store the Gram matrix, if the kernel calls Python and `cache_size` allows."""
    kernel = estimator._make_kernel(data.X, data.weights, checked=False)
    if not kernel._traits.is_in_python:
        return None
    operator = kernel._bind(data.X, None)
    # Three copies must fit: the stored matrix, the array that the search works on, and the rows of
    # the folds' test samples.
    max_bytes = check.real("cache_size", estimator.cache_size, above=0) * 2**20 / 3
    return stored(operator) if not operator.symmetric and can_store(operator, max_bytes) else None


def as_precomputed(
    operator: core.Operator, estimator: BaseSVM, data: TrainingData, scorer_data: ScorerData
) -> tuple[BaseSVM, TrainingData, ScorerData]:
    """Restate the search with kernel="precomputed", so that no fit or score calls the kernel."""
    matrix, estimator = operator.block(), clone(estimator).set_params(kernel="precomputed")
    estimator.n_features_in_ = len(matrix)
    return (
        estimator,
        dataclasses.replace(data, X=matrix),
        dataclasses.replace(scorer_data, X=matrix),
    )
