"""Training a model together with a bound on its error. docs/bounds.md gives the proofs."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

from kernelcore._backends.alignment import with_aligned_arguments
from kernelcore._runtime.progress import progress_bar
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._arguments import as_delta, final_step
from kernelcore.bounds._certified_model import CertifiedModel
from kernelcore.bounds._constant import best_constant
from kernelcore.bounds._groups import as_unlabelled_groups, group_means
from kernelcore.bounds._labelled_data import LabelledData, fit_and_score
from kernelcore.bounds._ladder import ladder_bound, left_out_counts
from kernelcore.bounds._losses import Loss
from kernelcore.bounds._per_class import class_bound, losses_of_draws
from kernelcore.bounds._single_split import single_split_bound, single_split_counts
from kernelcore.bounds._unlabelled import find_labelled_samples
from kernelcore.kernels._data_defaults import is_from_a_fit
from kernelcore.svm._base import BaseSVM

_METHODS = {
    "ladder": (left_out_counts, ladder_bound),
    "holdout": (single_split_counts, single_split_bound),
}


@with_aligned_arguments
def certified_fit(
    estimator: Any,
    X: Samples,
    y: ArrayLike,
    delta: float = 0.05,
    *,
    per_class: bool = False,
    groups: ArrayLike | None = None,
    unlabelled: Samples | None = None,
    unlabelled_groups: ArrayLike | None = None,
    method: str = "ladder",
    tolerance: float | None = None,
    n_candidates: int = 1,
    pretrained: bool = False,
    random_state: int | np.random.RandomState | None = 0,
    verbose: bool | int = False,
) -> CertifiedModel:
    """Fit a model, and bound its error on new data with probability at least `1 - delta`.

    The bound needs only that the samples and new data are independent draws from one distribution.
    It covers any learner, and everything that its `fit` does, such as scaling and a search. Choose
    all arguments before you see the result: the best of several calls has no guarantee.

    Parameters
    ----------
    estimator : estimator
        Any classifier or regressor, such as a `Pipeline` or a search. It is cloned for each fit,
        and left unchanged.
    X : array-like, sparse matrix or sequence of n_samples samples
        At least two samples of the kind that the estimator takes, or their square Gram matrix if
        its kernel is precomputed.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        Their labels or targets. With several, a sample is an error if any of them is.
    delta : float, default=0.05
        The probability with which the bound may fail, in (0, 1).
    per_class : bool, default=False
        Whether to bound the error of each class too, which is 1 minus its recall. These bounds and
        `error_bound` hold all at once, so each gets an equal part of `delta`. A class gets the
        bound 1 if the first fit or the last test lacks it. It needs a classifier with one target.
    groups : array-like of shape (n_samples,) or None, default=None
        The group of each sample, such as its patient, if only whole groups are independent draws.
        Groups are then left out whole. The bound is on the share of errors within a new group, on
        average over groups, so a large group counts no more than a small one. It needs many groups,
        and with fewer than thousands "holdout" is far tighter. A search whose splitter uses groups
        is given them, as is any other `fit` that takes them, also within a `Pipeline`. Under
        metadata routing, they go where `groups` is requested.
    unlabelled : array-like, sparse matrix, sequence of samples or None, default=None
        Further samples from the same distribution, which are not among `X`. With them, the model
        is fitted on all of `X`, and the bound adds how often it differs from the model that was
        scored. The ladder needs about a tenth as many as in `X`, and the hold-out more. With a
        precomputed kernel, pass their kernel values against all of `X`.
    unlabelled_groups : array-like of shape (n_unlabelled,) or None, default=None
        The group of each unlabelled sample, which is needed with both `groups` and `unlabelled`.
        These must be whole groups, and none of them may be among `groups`.
    method : {"ladder", "holdout"}, default="ladder"
        "ladder" fits five models, on 36% to 96% of the samples, scores each on the rest, and
        certifies the last. "holdout" fits one on 84%. Without `unlabelled`, its bound is tighter
        where the samples hold fewer than about 500 errors, but its model is a little worse.
    tolerance : float or None, default=None
        For a regressor, the greatest distance between a prediction and its target that does not
        count as an error. A classifier takes none.
    n_candidates : int, default=1
        The number of settings, fixed beforehand, among which you chose the estimator's by looking
        at these samples. `delta` is divided by it. The `best_estimator_` of an `SVCCV` or `SVRCV`
        multiplies it by the size of its grid or lattice. A search that is passed whole does not.
    pretrained : bool, default=False
        Whether the estimator may hold parts that cloning leaves fitted, such as a frozen
        transformer, a table model's `kernel_`, or a fitted model's method within a kernel. True
        states that they never saw these samples.
    random_state : int, RandomState or None, default=0
        The source of the order in which the samples are left out.
    verbose : bool, default=False
        Whether to show a progress bar on standard error.

    Returns
    -------
    CertifiedModel
        The fitted `model` and its `error_bound`, with any `class_bounds` and the error of the best
        constant answer. It prints as a few sentences.

    Raises
    ------
    ValueError
        If an argument is invalid, or `unlabelled` holds samples of `X` more often than the data's
        own rate of duplicates explains. Without `pretrained`, also if the estimator holds a fitted
        part that is not fitted again. The estimator's own errors are passed on.

    Warns
    -----
    UserWarning
        If one of the smaller fits of the ladder raises a `ValueError`, for example for lack of a
        class. The ladder then does without it, and the bound still holds. Also if a few of the
        unlabelled samples are among `X`. They then count against the model. Also if a class is so
        rare that the certified model's training samples lack it.

    See Also
    --------
    certify : Bounds the error of a model that is already fitted.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from kernelcore import SVC
    >>> from kernelcore.bounds import certified_fit
    >>> X, y = make_moons(20_000, noise=0.3, random_state=0)
    >>> result = certified_fit(SVC(), X, y)
    >>> X_new, y_new = make_moons(20_000, noise=0.3, random_state=1)
    >>> bool(1 - result.model.score(X_new, y_new) < result.error_bound < 0.1)
    True

    The recall of each class is at least 1 minus its bound.

    >>> result = certified_fit(SVC(), X, y, per_class=True, method="holdout")
    >>> {label: bound < 0.12 for label, bound in result.class_bounds.items()}
    {0: True, 1: True}
    """
    delta, method = as_delta(delta), check.choice("method", method, ("ladder", "holdout"))
    n_candidates = check.integer("n_candidates", n_candidates, at_least=1)
    check.seed(random_state)
    loss = Loss(estimator, tolerance, compares_models=unlabelled is not None)
    parts = _parts_of(estimator)
    _check_fitted_parts(estimator, parts, check.flag("pretrained", pretrained))
    records = (part._training_record() for part in parts if isinstance(part, BaseSVM))
    n_candidates *= math.prod(record.n_candidates for record in records if record)
    data = LabelledData(estimator, X, y, groups, numeric=loss.tolerance is not None)
    has_classes = loss.tolerance is None and data.y.size == data.size
    if check.flag("per_class", per_class) and not has_classes:
        raise ValueError(
            "per_class=True needs one class for each sample, which a regressor or several targets "
            "do not give. Certify a classifier for each target, and divide delta among them."
        )
    is_labelled = None if unlabelled is None else find_labelled_samples(X, unlabelled)
    new_groups = as_unlabelled_groups(unlabelled_groups, data.groups, is_labelled)
    plan, theorem = _METHODS[method]
    order, ranks, counts = data.split(plan, check_random_state(random_state))

    n_fits = len(counts) + (unlabelled is not None)
    with progress_bar(check.verbosity(verbose), "certified_fit", n_fits, "fit") as report:
        model, errors = fit_and_score(data, order, counts, loss, report)
        rows, disagreements = order[: -counts[-1]], None
        if is_labelled is not None:
            scored = model.predict(data.as_queries(unlabelled, rows))
            model = data.fit(rows := np.arange(data.size))
            final = model.predict(unlabelled)
            disagreements = group_means(loss.disagreements(final, scored) | is_labelled, new_groups)
            if report:
                report(n_fits, math.nan)

    if has_classes:
        _warn_of_unseen_labels(data.y.ravel(), rows)
    share, class_bounds = delta / n_candidates, None
    if per_class:
        # Only samples that are never scored may decide among which classes delta is divided.
        known, labels = np.split(data.y.ravel()[order], [-counts[0]])
        share /= len(classes := np.unique(known)) + 1
        class_bounds = dict.fromkeys(np.unique(data.y).tolist(), 1.0)
        for key, label in zip(classes.tolist(), classes, strict=True):
            is_lost = None
            if is_labelled is not None:
                is_lost = (np.ravel(scored) == label) & (np.ravel(final) != label) | is_labelled
                is_lost = group_means(is_lost[None], new_groups)[0] > 0
            class_bounds[key] = class_bound(theorem, errors, ranks, labels == label, is_lost, share)
    losses = losses_of_draws(errors, ranks, np.ones(counts[0], bool))
    weights = 1 / np.bincount(data.draws)[data.draws]
    constant_answer, constant_error = best_constant(data.y, loss.tolerance, weights)
    return CertifiedModel(
        model=model,
        error_bound=min(max(theorem(losses, disagreements, share), 0.0), 1.0),
        delta=delta,
        method=method,
        tolerance=loss.tolerance,
        training_indices=rows,
        n_samples=data.size,
        n_unlabelled=0 if is_labelled is None else len(is_labelled),
        n_candidates=n_candidates,
        class_bounds=class_bounds,
        n_groups=None if groups is None else data.n_draws,
        constant_answer=constant_answer,
        constant_error=constant_error,
    )


def _parts_of(estimator: Any) -> list[Any]:
    """List the estimator and its parameters at every depth, those in a search's grid included."""
    found, pending = {}, [estimator]
    while pending:
        if id(part := pending.pop()) in found:
            continue
        found[id(part)] = part
        if isinstance(part, Mapping):
            pending.extend(part.values())
        elif isinstance(part, list | tuple):
            pending.extend(part)
        elif hasattr(part, "get_params") and not isinstance(part, type):
            pending.append(part.get_params(deep=False))
    return list(found.values())


def _check_fitted_parts(estimator: Any, parts: list[Any], pretrained: bool) -> None:
    """Refuse parts that cloning leaves fitted, since they may have seen the samples."""
    if isinstance(final_step(estimator), FrozenEstimator):
        raise ValueError(
            "A FrozenEstimator is not fitted again, so it may have seen the samples that would "
            "score it. Use certify(model, X, y, held_out=True) with samples that it never saw."
        )
    for part in () if pretrained else parts:
        is_method = hasattr(getattr(part, "__self__", None), "fit")
        if is_method or isinstance(part, FrozenEstimator) or is_from_a_fit(part):
            raise ValueError(
                f"The estimator holds a {type(getattr(part, '__self__', part)).__name__} that is "
                "not fitted again, so it may have seen the samples that would score it. Make it an "
                "unfitted step of a Pipeline or, if it never saw them, pass pretrained=True."
            )


def _warn_of_unseen_labels(y: Array, training_rows: Array) -> None:
    seen = set(y[training_rows].tolist())
    if unseen := [label for label in dict.fromkeys(y.tolist()) if label not in seen]:
        warn_at_caller(
            f"The certified model never saw the labels {reprlib.repr(unseen)}, because all their "
            "samples were left out to score it. The bound holds, but the model cannot predict "
            "them. With `unlabelled`, the model is fitted on all samples.",
            UserWarning,
        )
