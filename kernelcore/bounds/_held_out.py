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
from kernelcore._base.row_hashes import row_hashes
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Samples
from kernelcore.bounds._arguments import final_step
from kernelcore.bounds._overlap import TRAINING_DATA_MESSAGE, count_shared, is_training_data
from kernelcore.neighbors import KernelNeighborsClassifier
from kernelcore.svm._base import BaseSVM

# Fewer distinct support vectors than this could lie at the same positions in new data by chance.
_MIN_DISTINCT_VECTORS = 8


def count_seen(model: Any, X: Samples) -> int | None:
    """Count the samples that a kernelcore model, alone or within wrappers, was trained on.

    It raises if they are too many. The result is None unless every part of the model has a record
    of its training samples, and otherwise the greatest count of any part.
    """
    if counts := [(count_seen(part, samples), part) for part, samples in _members(model, X)]:
        # A wrapper around a model that was fitted beforehand has training samples of its own.
        known = [n for n, part in counts if n is not None and not isinstance(part, FrozenEstimator)]
        is_prefit = isinstance(getattr(model, "cv", None), str)
        return None if is_prefit or len(known) < len(counts) else max(known)
    if isinstance(model, KernelNeighborsClassifier):
        return count_shared(row_hashes(model.X_fit_), row_hashes(model._validate_queries(X)))
    if not isinstance(model, BaseSVM):
        return None
    X, record = model._validate_queries(X), model._training_record()
    if record and record.hashes is not None:
        return count_shared(record.hashes, row_hashes(X), record.n_samples)
    # A model in format 1 has only the checksum of its whole training set.
    if is_training_data(record, X) if record else _has_the_support_vectors_in_place(model, X):
        raise ValueError(TRAINING_DATA_MESSAGE)
    return None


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
    elif hasattr(model, "estimators_features_"):
        if isinstance(final_step(model.estimator_), KernelLearner):
            rows = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
            for member, features in zip(model.estimators_, model.estimators_features_, strict=True):
                yield member, rows[:, features]
    elif hasattr(model, "calibrated_classifiers_"):
        yield from ((calibrated.estimator, X) for calibrated in model.calibrated_classifiers_)
    elif hasattr(model, "estimators_") and _passes_samples_on(model):
        yield from ((member, X) for member in model.estimators_)


def _has_the_support_vectors_in_place(svm: BaseSVM, X: Samples) -> bool:
    """Recognise the training data of an SVM that was trained elsewhere, and did not record them."""
    vectors = svm.support_vectors_
    if num_samples(X) != svm.shape_fit_[0] or not num_samples(vectors):
        return False
    expected = row_hashes(vectors)
    return len(np.unique(expected)) >= _MIN_DISTINCT_VECTORS and np.allclose(
        row_hashes(take(X, svm.support_)), expected, rtol=1e-9, atol=0
    )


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
