"""The size of an SVM's compression set, and the check that it was given its training data.

The compression set holds the training samples that determine the solution: those on or inside the
margin, or on or outside the tube. Throughout, a sample's `violation` is 1 - y f(x) for a classifier
and |y - f(x)| - epsilon for a regressor. Its positive part is the slack variable of the primal.
"""

import contextlib
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._arguments import class_indices
from kernelcore.bounds._old_checksum import checksum
from kernelcore.bounds._overlap import is_training_data
from kernelcore.exceptions import KernelOverflowError
from kernelcore.svm import SVC

# A sample counts as being on the margin within the fit's tol and this much more.
_ROUNDING = 1e-9


def summarize(model: Any, X: Samples, y: ArrayLike) -> tuple[int, int, Array]:
    """Return the size of an SVC's or SVR's compression set, its number of errors, and its margins.

    A classifier's margins are y f(x) for each sample in each of its pairs of classes. A value is
    exact wherever it matters to the compression set, and a lower bound elsewhere.
    """
    record = model._training_record()
    _require_training_data(is_training_data(record, X))
    # The hashes cannot tell a float32 copy from its original, but its margins can differ by tol.
    vectors = model._expansion().samples
    if not isinstance(vectors, list) and num_samples(vectors):
        given = take(X, model.support_)
        _require_training_data(math.isclose(checksum(given), checksum(vectors), rel_tol=1e-12))
    summary = _of_classifier if isinstance(model, SVC) else _of_regressor
    return summary(model, X, y, record.C, record.tol + _ROUNDING)


def _of_classifier(model: Any, X: Samples, y: Any, C: float, tol: float) -> tuple[int, int, Array]:
    expansion = model._expansion()
    labels, n_classes = class_indices(model.classes_, y, num_samples(X)), len(model.classes_)
    support, support_alphas = model.support_, np.abs(expansion.coefficients).T
    _require_training_data(np.array_equal(labels[support], expansion.labels))

    # These arrays have a row for each sample, and a column for each of its pairs of classes.
    alphas = np.zeros((len(labels), n_classes - 1))
    alphas[support] = support_alphas
    upper_bounds = (C * model.class_weight_[labels])[:, None]
    pairs = expansion.pair_indices(labels)
    # A free support vector determines its pair's intercept.
    is_free = _is_free(support_alphas, upper_bounds[support])
    has_free = np.bincount(pairs[support][is_free], minlength=len(model.intercept_)) > 0

    # Most samples are far from every margin, which a lower bound from float32 is enough to show.
    margins, others = np.zeros(alphas.shape), np.flatnonzero(~alphas.any(axis=1))
    if has_free.all() and len(others) and expansion.operator(take(X, others[:1])).float32_is_faster:
        with contextlib.suppress(KernelOverflowError):
            margins[others] = expansion.margins(take(X, others), labels[others], float32=True)
    near = np.flatnonzero(~(margins > 1 + tol).all(axis=1))
    margins[near] = expansion.margins(take(X, near), labels[near])
    _require_kkt_conditions(1 - margins, alphas, upper_bounds, max(tol, model.kkt_gap_))

    in_compression_set = (margins <= 1 + tol) | (alphas > 0)
    if not has_free.all():
        # Each of a pair's two classes limits the intercept from one side, and forms one group.
        rows, columns = np.nonzero(~has_free[pairs] & (alphas == 0))
        groups = labels[rows] * (n_classes - 1) + columns
        violations = 1 - margins[rows, columns]
        in_compression_set[rows, columns] |= _limits_intercept(violations, groups, tol)

    # A sample that wins all of its own pairs wins the vote, so only the others need a vote.
    losers = np.flatnonzero((margins <= 0).any(axis=1))
    n_errors = len(losers)
    if n_classes > 2 and n_errors:
        winners = expansion.vote(take(X, losers), break_ties=model.break_ties)
        n_errors = int((winners != labels[losers]).sum())
    return int(in_compression_set.any(axis=1).sum()), n_errors, margins


def _of_regressor(model: Any, X: Samples, y: Any, C: float, tol: float) -> tuple[int, int, Array]:
    expansion = model._expansion()
    residuals = as_targets(y, num_samples(X), numeric=True) - expansion(X)[:, 0]
    a = np.zeros(len(residuals))
    a[model.support_] = expansion.coefficients[0]
    # A support vector must be on the side of the tube that the sign of its coefficient says.
    misses = np.where(a == 0, np.abs(residuals), np.sign(a) * residuals)
    violations = misses - model._fitted_epsilon()
    _require_kkt_conditions(violations, np.abs(a), C, max(tol, model.kkt_gap_))

    in_compression_set = (violations >= -tol) | (a != 0)
    if not _is_free(np.abs(a), C).any():
        # The samples that limit the intercept are those nearest to each side of the tube.
        for side in residuals, -residuals:
            in_compression_set |= side >= side[a == 0].max(initial=-np.inf) - tol
    return int(in_compression_set.sum()), int((violations > 0).sum()), -violations


def _is_free(alphas: Array, upper_bounds: Any) -> Array:
    rounding = 1e-9 * alphas.max(initial=0)
    return (alphas > rounding) & (alphas < upper_bounds - rounding)


def _limits_intercept(violations: Array, groups: Array, tol: float) -> Array:
    """Flag the largest violation in each group, and those that tie with it within tol.

    Without a free support vector, the KKT conditions confine the intercept only to an interval.
    Among the samples that are not support vectors, these can determine an end of it, so they belong
    to the compression set.
    """
    largest = np.full(groups.max(initial=0) + 1, -np.inf)
    np.maximum.at(largest, groups, violations)
    return violations >= largest[groups] - tol


def _require_kkt_conditions(
    violations: Array, alphas: Array, upper_bounds: Any, tol: float
) -> None:
    """Check complementary slackness, which fails for other labels or another order of samples."""
    tol, rounding = 2 * tol, 1e-9 * alphas.max(initial=0)
    should_be_at_bound = (violations > tol) & (alphas < upper_bounds - rounding)
    should_be_zero = (violations < -tol) & (alphas > rounding)
    _require_training_data(not (should_be_at_bound | should_be_zero).any())


def _require_training_data(condition: bool) -> None:
    if not condition:
        raise ValueError(
            "X and y are not the training data of this model, in their order and precision. For "
            "data that it never saw, pass held_out=True."
        )
