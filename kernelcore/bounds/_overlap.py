"""The check that data given as held out are not a model's training data.

Honest test data can share many rows with the training data, where the source repeats rows. So the
overlap is compared with the rate of duplicates within each set. If all rows are independent draws
from one distribution, each copy of a row is in the training set with the same chance q, and a row
with t copies is in both sets with chance 1 - q^t - (1 - q)^t.
"""

from typing import Any

import numpy as np
from scipy.stats import binom
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from kernelcore._base.learner import KernelLearner
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._compression_set import is_training_data
from kernelcore.neighbors import KernelNeighborsClassifier
from kernelcore.svm._base import BaseSVM
from kernelcore.svm._signatures import random_subset, signatures

# Signatures count as equal within these shares of their median size: one for the order of a sum,
# and one for rows that were rounded to float32 before a scaler.
_RESOLUTIONS = (2.0**-44, 2.0**-18)
# Independent draws are refused with at most this chance at each resolution.
_FALSE_REFUSAL = 5e-5
# Real splits are not quite random, so the odds of a row being in both sets must also be this many
# times the expected odds.
_MIN_ODDS_RATIO = 1.25
# Two independent sets have equal counts of each value with a chance of about a half at most.
_MIN_DISTINCT = 20
# A training set without duplicates may be what is left of this many times as many draws.
_MAX_DEDUPLICATION = 4
_ALL_SEEN = "These are the model's training data, so held_out=True would not be valid."


def require_unseen(model: Any, X: Samples) -> None:
    """Raise if a kernelcore model, alone or within scikit-learn's wrappers, was trained on X."""
    if isinstance(model, Pipeline):
        require_unseen(model[-1], _transformed(model, X))
    elif isinstance(model, FrozenEstimator):
        require_unseen(model.estimator, X)
    elif hasattr(model, "best_estimator_"):
        require_unseen(model.best_estimator_, X)
    elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        require_unseen(getattr(model, "estimator_", model.estimator), X)
    elif hasattr(model, "estimators_features_") and _is_ours(model.estimator_):  # bagging
        rows = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        for member, features in zip(model.estimators_, model.estimators_features_, strict=True):
            require_unseen(member, rows[:, features])
    elif hasattr(model, "calibrated_classifiers_"):
        for calibrated in model.calibrated_classifiers_:
            require_unseen(calibrated.estimator, X)
    elif hasattr(model, "estimators_") and _passes_samples_on(model):
        for member in model.estimators_:
            require_unseen(member, X)
    elif isinstance(model, KernelNeighborsClassifier):
        X = model._queries(X)
        _require_independent(signatures(model.X_fit_), model.n_samples_fit_, signatures(X))
    elif isinstance(model, BaseSVM) and hasattr(model, "_fingerprint"):
        X = model._queries(X)
        if model._row_signatures is not None:
            _require_independent(model._row_signatures, model.shape_fit_[0], signatures(X))
        # A model of format version 1 knows only its whole training set.
        elif is_training_data(model, X):
            raise ValueError(_ALL_SEEN)


def _is_ours(model: Any) -> bool:
    return isinstance(model[-1] if isinstance(model, Pipeline) else model, KernelLearner)


def _passes_samples_on(ensemble: Any) -> bool:
    """Whether its members see X as it is. Importing these would slow every import of kernelcore."""
    from sklearn.ensemble import StackingClassifier, VotingClassifier
    from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

    if isinstance(ensemble, OneVsOneClassifier):
        return ensemble.pairwise_indices_ is None
    return isinstance(ensemble, OneVsRestClassifier | StackingClassifier | VotingClassifier)


def _transformed(pipeline: Pipeline, X: Samples) -> Samples:
    """What the last step is given. Steps that resample act only during a fit."""
    for _, step in pipeline.steps[:-1]:
        if hasattr(step, "transform"):
            X = step.transform(X)
    return X


def _require_independent(training: Array, n_training: int, held_out: Array) -> None:
    """`training` has the signatures of all `n_training` rows, or of a random subset of them."""
    pooled = np.concatenate([training, held_out])
    if np.ptp(pooled) == 0:  # the samples are objects that signatures cannot tell apart
        return
    scale = np.median(np.unique(np.abs(pooled)))

    if len(held_out) == n_training:
        chosen = held_out[random_subset(n_training, len(training))]
        tolerance = max(_RESOLUTIONS) * min(scale, np.ptp(pooled))
        compared = [chosen, training]
        if len(np.unique(training)) >= _MIN_DISTINCT:  # else honest sets can be equal by chance
            compared = [np.sort(chosen), np.sort(training)]
        if np.abs(compared[0] - compared[1]).max() <= tolerance:
            raise ValueError(_ALL_SEEN)

    n_repeated = _repeated_beside_distinct(training, held_out)
    for resolution in _RESOLUTIONS:
        cells = np.round(pooled / scale / resolution)
        shared, expected, candidates = _overlap(cells, len(training))
        explained = n_repeated > 0 and _fits_deduplication(cells, len(training), n_repeated)
        if _is_far_beyond(shared, expected, candidates) and not explained:
            raise ValueError(
                "These samples overlap the model's training data far more than the data's own rate "
                f"of duplicates explains: of {len(training)} training rows compared, {shared} are "
                f"among them, where {expected:.1f} are expected. So held_out=True would not be "
                "valid. Pass only samples that the model never saw."
            )


def _overlap(values: Array, n_training: int) -> tuple[int, float, int]:
    """Among repeated values: how many are in both sets, how many should be, and how many there are.

    The first `n_training` values are the training set's. A value that is so frequent that it
    should be in both sets says nothing, and is left out.
    """
    _, inverse, copies = np.unique(values, return_inverse=True, return_counts=True)
    in_training = np.bincount(inverse[:n_training], minlength=len(copies))
    q = n_training / len(values)
    chances = 1 - q**copies - (1 - q) ** copies
    telling = (copies > 1) & (chances < 0.8)
    in_both = (in_training > 0) & (in_training < copies)
    return int((in_both & telling).sum()), float(chances[telling].sum()), int(telling.sum())


def _repeated_beside_distinct(training: Array, held_out: Array) -> int:
    """How many values are repeated among the held-out ones, if no training value is; else 0."""
    if len(np.unique(training)) < len(training):
        return 0
    return int((np.unique(held_out, return_counts=True)[1] > 1).sum())


def _fits_deduplication(values: Array, n_training: int, n_repeated: int) -> bool:
    """Whether the overlap is what the held-out set's own duplicates imply.

    Where duplicates were dropped from the training set, only the held-out set shows their rate. By
    Good and Turing's estimate, a value that it has once is among n other draws with a chance of at
    most n / m times 2 N2 / N1, where N1 and N2 of its m values occur once and twice.
    """
    distinct, copies = np.unique(values[n_training:], return_counts=True)
    # Random draws do not repeat most of their values equally often. Copies of one set do.
    if np.bincount(copies)[2:].max(initial=0) > len(distinct) / 2:
        return False
    shared = np.isin(distinct[copies == 1], values[:n_training]).sum()
    draws = _MAX_DEDUPLICATION * n_training
    return bool(shared <= 2 * n_repeated * draws / (len(values) - n_training))


def _is_far_beyond(shared: int, expected: float, candidates: int) -> bool:
    """A sum of unequal chances has a lighter tail than the binomial of the same mean."""
    if shared * (candidates - expected) <= _MIN_ODDS_RATIO * expected * (candidates - shared):
        return False
    return bool(binom.sf(shared - 1, candidates, expected / candidates) < _FALSE_REFUSAL)
