"""The check that a converted estimator gives the answers of its original.

The libraries evaluate one formula in different ways. For example, scikit-learn expands |x - z|^2
into products, which cancel for columns far from zero. So each pair of estimators is compared.
"""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._runtime.acceleration import unaccelerated
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process import GaussianProcessRegressor
from kernelcore.io._sklearn.kernel_names import kernel_name
from kernelcore.io._sklearn.state import float64_rows
from kernelcore.kernels import Chi2
from kernelcore.kernels._vector import AdditiveChi2
from kernelcore.svm._one_versus_one import BaseSVC

_N_SAMPLES = 16
# Adding an intercept may change a value by this fraction of either.
_ROUNDING = 1e-13
# An output is judged by the widest range of any, but by no more than this many times its own. The
# last components of a non-linear PCA are near rounding, and differ by up to 4% on ordinary data.
_SPREAD_RATIO, _LINEAR_SPREAD_RATIO = 1e5, 300
# The vote may differ from the likeliest class for this share of the training samples.
_MAX_CHANGED_LABELS = 0.01
# Predicting this many support vectors is quick, and shows how often two decision rules differ.
_N_COMPARED_VECTORS = 500


def require_same_values(ours: Any, theirs: Any, rtol: float) -> None:
    """Raise if two fitted estimators differ by more than `rtol` times the range of their values."""
    if (queries := _queries(ours)) is None:
        return
    expected = _values(ours, queries)
    with unaccelerated():
        errors = np.abs(_values(theirs, queries) - expected).max(axis=0)
    spreads = np.ptp(expected, axis=0)
    ratio = _LINEAR_SPREAD_RATIO if kernel_name(ours.kernel_) == "linear" else _SPREAD_RATIO
    size = np.abs(np.r_[expected.ravel(), getattr(ours, "intercept_", 0)]).max()
    allowed = rtol * np.minimum(spreads.max(initial=0), ratio * spreads) + _ROUNDING * size
    if not (is_close := errors <= allowed).all():
        error, spread = errors[~is_close][0], spreads[~is_close][0]
        raise ValueError(
            f"On this {type(ours).__name__}'s own samples, scikit-learn's values differ from "
            f"kernelcore's by up to {error:.2g}, where they span {spread:.2g}. Rounding does that "
            "if columns lie far from zero, as Unix times do, if their scales differ greatly, or if "
            "the coefficients are huge. Fit the model in a Pipeline after a StandardScaler, "
            f"regularise it more, or pass a greater rtol than {rtol:g}."
        )


def warn_if_labels_differ(ours: Any) -> None:
    """Warn if the likeliest class, which we predict, often differs from scikit-learn's vote.

    The two rules differ near the decision boundary, where all training samples are support vectors.
    """
    if not (isinstance(ours, BaseSVC) and len(ours.support_) and ours._predicts_by_probability()):
        return
    extent = "some samples"
    if count := num_samples(ours.support_vectors_):  # A precomputed kernel stores none.
        step, expansion = -(-count // _N_COMPARED_VECTORS), ours._expansion()
        vectors = take(ours.support_vectors_, np.arange(0, count, step))
        likeliest = expansion.probabilities(vectors, ours.probA_, ours.probB_).argmax(axis=1)
        differs = likeliest != expansion.vote(vectors, break_ties=ours.break_ties)
        if (share := differs.mean() * count / ours.shape_fit_[0]) <= _MAX_CHANGED_LABELS:
            return
        extent = f"about {share:.0%} of the training samples"
    warn_at_caller(
        f"With probability=True, kernelcore's {type(ours).__name__} predicts the likeliest class, "
        f"and scikit-learn's the vote. They differ for {extent}. The argmax of predict_proba gives "
        "the likeliest class in both, and set_params(probability=False) gives the vote in both.",
        UserWarning,
    )


def _queries(model: Any) -> Samples | None:
    """Return some of the model's own samples and points near them, or None if it stores none."""
    stored = getattr(model, model._samples_attribute)
    if not (count := num_samples(stored)):
        return None
    samples = take(stored, np.linspace(0, count - 1, min(count, _N_SAMPLES)).astype(np.intp))
    is_process = isinstance(model, GaussianProcessRegressor)
    if sp.issparse(samples) and (is_process or isinstance(model.kernel_, Chi2 | AdditiveChi2)):
        samples = samples.toarray()
    if kernel_name(model.kernel_) is None:  # A user's function may take only the samples as given.
        return samples
    # A narrow kernel is sensitive only near a sample, so steps of all sizes lead towards the next.
    rows = np.arange(num_samples(samples))
    own, steps = np.eye(len(rows)), 4.0 ** -rows[:, None]
    mixtures = np.r_[own, (1 - steps) * own + steps * np.roll(own, 1, axis=1)]
    queries = sp.csr_array(mixtures) @ float64_rows(samples)
    return float64_rows(queries.sorted_indices() if sp.issparse(queries) else queries)


def _values(model: Any, queries: Samples) -> Array:
    """Return the transformed features, the decision values or the predictions, in columns."""
    model = _without_names(model)
    if hasattr(model, "decision_function_shape"):
        model.decision_function_shape = "ovo"  # The other shape holds votes, which jump.
    method = next(m for m in ("transform", "decision_function", "predict") if hasattr(model, m))
    return np.asarray(getattr(model, method)(queries), float).reshape(num_samples(queries), -1)


def _without_names(model: Any) -> Any:
    """Return a shallow copy that expects no column names, since stored samples have none."""
    model = copy.copy(model.estimators_[0] if hasattr(model, "estimators_") else model)
    vars(model).pop("feature_names_in_", None)
    if hasattr(model, "regressor_"):
        model.regressor_ = _without_names(model.regressor_)
    return model
