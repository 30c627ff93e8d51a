"""The check that data given as held out are not a model's training data.

This module finds the kernelcore models within scikit-learn's meta-estimators, and the samples as
each of them sees them. The statistical test is in _overlap.py.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from kernelcore._base.learner import KernelLearner
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Samples
from kernelcore.bounds._compression_set import is_training_data
from kernelcore.bounds._overlap import TRAINING_DATA_MESSAGE, require_no_overlap
from kernelcore.neighbors import KernelNeighborsClassifier
from kernelcore.svm._base import BaseSVM
from kernelcore.svm._signatures import signatures

# Fewer distinct support vectors than this could lie at the same positions in new data by chance.
_MIN_DISTINCT_VECTORS = 8


def require_unseen(model: Any, X: Samples) -> bool:
    """Raise if a kernelcore model, alone or within scikit-learn's wrappers, was trained on X.

    Return whether every part of the model has a record of its training samples to compare X with.
    """
    # A wrapper around a model that was fitted beforehand has training samples of its own.
    are_checked = [
        require_unseen(member, samples) and not isinstance(member, FrozenEstimator)
        for member, samples in _members(model, X)
    ]
    if are_checked:
        return all(are_checked) and not isinstance(getattr(model, "cv", None), str)  # "prefit"
    if isinstance(model, KernelNeighborsClassifier):
        X = model._validate_queries(X)
        return require_no_overlap(signatures(model.X_fit_), model.n_samples_fit_, signatures(X))
    if isinstance(model, BaseSVM) and hasattr(model, "_fingerprint"):
        X = model._validate_queries(X)
        if model._row_signatures is not None:
            return require_no_overlap(model._row_signatures, model.shape_fit_[0], signatures(X))
        # A model saved in format version 1 has only the fingerprint of its whole training set.
        if is_training_data(model, X):
            raise ValueError(TRAINING_DATA_MESSAGE)
    elif isinstance(model, BaseSVM) and _has_the_support_vectors_in_place(model, X):
        raise ValueError(TRAINING_DATA_MESSAGE)
    return False


def _members(model: Any, X: Samples) -> Iterator[tuple[Any, Samples]]:
    """Yield the estimators directly within a wrapper, each with the samples as it sees them."""
    if isinstance(model, Pipeline):
        yield model[-1], _input_of_last_step(model, X)
    elif isinstance(model, FrozenEstimator):
        yield model.estimator, X
    elif hasattr(model, "best_estimator_"):
        yield model.best_estimator_, X
    elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        yield getattr(model, "estimator_", model.estimator), X
    elif hasattr(model, "estimators_features_") and _is_kernelcore_learner(model.estimator_):
        rows = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        for member, features in zip(model.estimators_, model.estimators_features_, strict=True):
            yield member, rows[:, features]
    elif hasattr(model, "calibrated_classifiers_"):
        yield from ((calibrated.estimator, X) for calibrated in model.calibrated_classifiers_)
    elif hasattr(model, "estimators_") and _passes_samples_on(model):
        yield from ((member, X) for member in model.estimators_)


def _has_the_support_vectors_in_place(svm: BaseSVM, X: Samples) -> bool:
    """Recognise the training data of an SVM that was trained elsewhere, and did not record them."""
    X, vectors = svm._validate_queries(X), svm.support_vectors_
    if num_samples(X) != svm.shape_fit_[0] or not num_samples(vectors):
        return False
    expected = signatures(vectors)
    return len(np.unique(expected)) >= _MIN_DISTINCT_VECTORS and np.allclose(
        signatures(take(X, svm.support_)), expected, rtol=1e-9, atol=0
    )


def _is_kernelcore_learner(model: Any) -> bool:
    return isinstance(model[-1] if isinstance(model, Pipeline) else model, KernelLearner)


def _passes_samples_on(ensemble: Any) -> bool:
    """Tell whether the ensemble's members are given X unchanged."""
    # At the top of the module, these imports would slow down every import of kernelcore.
    from sklearn.ensemble import StackingClassifier, VotingClassifier
    from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

    if isinstance(ensemble, OneVsOneClassifier):
        return ensemble.pairwise_indices_ is None
    return isinstance(ensemble, OneVsRestClassifier | StackingClassifier | VotingClassifier)


def _input_of_last_step(pipeline: Pipeline, X: Samples) -> Samples:
    """Apply the pipeline's transformers. Steps that resample act only during a fit."""
    for _, step in pipeline.steps[:-1]:
        if hasattr(step, "transform"):
            X = step.transform(X)
    return X
