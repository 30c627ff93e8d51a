"""What a machine does on its training data, and the check that these are its training data."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._validation.samples import count_of, take
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._machines import class_positions, pair_margins
from kernelcore.exceptions import KernelOverflowError
from kernelcore.svm import SVC, SVR, _pairs
from kernelcore.svm._fingerprint import fingerprint


@dataclass(frozen=True)
class Evidence:
    margins: Array  # [sample, line]; exact where they matter to `qualifying`, else lower bounds
    qualifying: int  # the k of the compression bound
    failures: int


def is_training_data(model: Any, X: Samples) -> bool:
    return count_of(X) == model.shape_fit_[0] and math.isclose(
        fingerprint(X), model._fingerprint, rel_tol=1e-12
    )


def classifier_evidence(model: SVC, X: Samples, y: ArrayLike) -> Evidence:
    _require(is_training_data(model, X))
    labels, classes = class_positions(model, y, count_of(X)), len(model.classes_)
    support, coefficients = model.support_, np.abs(model._lines()).T
    _require(np.array_equal(labels[support], np.repeat(np.arange(classes), model.n_support_)))
    alphas = np.zeros((len(labels), classes - 1))
    alphas[support] = coefficients
    room = (model._last_C * model.class_weight_[labels])[:, None]
    pairs = _pairs.pair_index_table(classes)[labels]
    pinned = (
        np.bincount(
            pairs[support][_is_free(coefficients, room[support])], minlength=len(model.intercept_)
        )
        > 0
    )

    # Most samples are far from every margin, and float32 with its error bound can show that.
    margins, others = np.zeros(alphas.shape), np.flatnonzero(~alphas.any(axis=1))
    if pinned.all() and len(others) and model._operator(take(X, others[:1])).float32_is_faster:
        with contextlib.suppress(KernelOverflowError):
            margins[others] = pair_margins(model, take(X, others), labels[others], rough=True)
    near = np.flatnonzero(~(margins > 1 + _slack(model)).all(axis=1))
    margins[near] = pair_margins(model, take(X, near), labels[near])
    _require_optimal(model, 1 - margins, alphas, room)

    qualifies = margins <= 1 + _slack(model)
    for pair in np.flatnonzero(~pinned):
        for label in np.unique(labels[(pairs == pair).any(axis=1)]):
            qualifies |= _closest(
                model, 1 - margins, (pairs == pair) & (labels == label)[:, None] & (alphas == 0)
            )
    # A sample that wins all its own pairs wins the vote.
    doubtful = np.flatnonzero((margins <= 0).any(axis=1))
    failures = len(doubtful)
    if classes > 2 and failures:
        failures = int((model._vote(take(X, doubtful), checked=True) != labels[doubtful]).sum())
    return Evidence(margins, int(qualifies.any(axis=1).sum()), failures)


def regressor_evidence(model: SVR, X: Samples, y: ArrayLike) -> Evidence:
    _require(is_training_data(model, X))
    misses = (
        as_targets(y, count_of(X), numeric=True) - model._decision_values(X, checked=True)[:, 0]
    )
    a = np.zeros(len(misses))
    a[model.support_] = model._lines()[0]
    excess = np.where(a == 0, np.abs(misses), np.sign(a) * misses) - model._fitted_epsilon()
    _require_optimal(model, excess, np.abs(a), model._last_C)
    qualifies = excess >= -_slack(model)
    if not _is_free(np.abs(a), model._last_C).any():
        qualifies |= _closest(model, misses, a == 0) | _closest(model, -misses, a == 0)
    return Evidence(-excess[:, None], int(qualifies.sum()), int((excess > 0).sum()))


def _slack(model: Any) -> float:
    return float(model._last_tol) + 1e-9


def _is_free(alphas: Array, room: Any) -> Array:
    near = 1e-9 * alphas.max(initial=0)
    return (alphas > near) & (alphas < room - near)


def _closest(model: Any, excess: Array, among: Array) -> Array:
    """With no free variable, these fix one end of the intercept's interval; ties count too."""
    return among & (excess >= excess.max(initial=-np.inf, where=among) - _slack(model))


def _require_optimal(model: Any, excess: Array, alphas: Array, room: Any) -> None:
    """The optimality conditions. They fail for any labels or order but those of the fit."""
    slack, near = 2 * max(_slack(model), model.kkt_gap_), 1e-9 * alphas.max(initial=0)
    _require(
        not (
            ((excess > slack) & (alphas < room - near)) | ((excess < -slack) & (alphas > near))
        ).any()
    )


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError(
            "X and y are not the training data of this model, in their order. For data "
            "that it never saw, pass held_out=True."
        )
