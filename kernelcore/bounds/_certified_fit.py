"""Training a model together with a bound on its error. docs/bounds.md gives the proofs."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable

from kernelcore._backends.alignment import with_aligned_arguments
from kernelcore._runtime.progress import Report, progress_bar
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import as_collection, num_samples
from kernelcore._validation.tables import is_arrow
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._arguments import as_delta, final_step
from kernelcore.bounds._certified_model import CertifiedModel
from kernelcore.bounds._counting import holdout_bound
from kernelcore.bounds._ladder import ladder_bound, left_out_counts
from kernelcore.bounds._losses import Loss
from kernelcore.bounds._unlabelled import find_labelled_samples
from kernelcore.kernels._data_defaults import is_from_a_fit
from kernelcore.svm._base import BaseSVM

_HOLDOUT_PERCENT = 16


@with_aligned_arguments
def certified_fit(
    estimator: Any,
    X: Samples,
    y: ArrayLike,
    delta: float = 0.05,
    *,
    unlabelled: Samples | None = None,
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
    unlabelled : array-like, sparse matrix, sequence of samples or None, default=None
        Further samples from the same distribution, which are not among `X`. With them, the model
        is fitted on all of `X`, and the bound adds how often it differs from the model that was
        scored. The ladder needs about a tenth as many as in `X`, and the hold-out more. With a
        precomputed kernel, pass their kernel values against all of `X`.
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
        The fitted `model` and its `error_bound`. It prints as a few sentences.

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
    """
    delta, method = as_delta(delta), check.choice("method", method, ("ladder", "holdout"))
    n_candidates = check.integer("n_candidates", n_candidates, at_least=1)
    check.seed(random_state)
    loss = Loss(estimator, tolerance, compares_models=unlabelled is not None)
    parts = _parts_of(estimator)
    _check_fitted_parts(estimator, parts, check.flag("pretrained", pretrained))
    records = (part._training_record() for part in parts if isinstance(part, BaseSVM))
    n_candidates *= math.prod(record.n_candidates for record in records if record)
    data = _LabelledData(estimator, X, y, numeric=loss.tolerance is not None)
    is_labelled = None if unlabelled is None else find_labelled_samples(X, unlabelled)
    order = check_random_state(random_state).permutation(data.size)
    counts = [-(-data.size * _HOLDOUT_PERCENT // 100)]
    counts = left_out_counts(data.size) if method == "ladder" else counts

    n_fits = len(counts) + (unlabelled is not None)
    with progress_bar(check.verbosity(verbose), "certified_fit", n_fits, "fit") as report:
        model, errors = _fit_and_score(data, order, counts, loss, report)
        rows, disagreements = order[: -counts[-1]], None
        if is_labelled is not None:
            scored = model.predict(data.as_queries(unlabelled, rows))
            model = data.fit(rows := np.arange(data.size))
            disagreements = loss.disagreements(model.predict(unlabelled), scored) | is_labelled
            if report:
                report(n_fits, math.nan)

    if loss.tolerance is None and data.y.size == data.size:
        _warn_of_unseen_labels(data.y.ravel(), rows)
    theorem = ladder_bound if method == "ladder" else _holdout_bound
    return CertifiedModel(
        model=model,
        error_bound=min(max(theorem(errors, disagreements, delta / n_candidates), 0.0), 1.0),
        delta=delta,
        method=method,
        tolerance=loss.tolerance,
        training_indices=rows,
        n_samples=data.size,
        n_unlabelled=0 if is_labelled is None else len(is_labelled),
        n_candidates=n_candidates,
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


class _LabelledData:
    """Fits an estimator to some of the samples, which keep the form in which they were given."""

    def __init__(self, estimator: Any, X: Samples, y: ArrayLike, *, numeric: bool) -> None:
        self.size = num_samples(as_collection(X))
        self.y = as_targets(y, self.size, numeric=numeric, multi_output=True)
        if self.size < 2:
            raise ValueError("certified_fit needs at least 2 samples, to fit one and score one.")
        self._estimator, self._X = estimator, indexable(X)[0]
        has_tags = hasattr(estimator, "__sklearn_tags__")
        self._is_pairwise = has_tags and get_tags(estimator).input_tags.pairwise
        if self._is_pairwise and np.shape(X) != (self.size, self.size):
            raise ValueError(f"A precomputed kernel needs a square X; got the shape {np.shape(X)}.")

    def as_queries(self, samples: Samples, training_rows: Array) -> Samples:
        if not self._is_pairwise:
            return samples
        if np.shape(samples)[1:] != (self.size,):
            raise ValueError(f"unlabelled must have a column for each of the {self.size} samples.")
        matrix = as_collection(np.asarray(samples) if hasattr(samples, "iloc") else samples)
        return matrix[:, training_rows]

    def samples(self, rows: Array, training_rows: Array) -> Samples:
        chosen = self._X.take(rows) if is_arrow(self._X) else _safe_indexing(self._X, rows)
        return self.as_queries(chosen, training_rows)

    def fit(self, rows: Array) -> Any:
        model = clone(self._estimator)
        model.fit(self.samples(rows, rows), self.y[rows])
        return model


def _fit_and_score(
    data: _LabelledData, order: Array, counts: list[int], loss: Loss, report: Report | None
) -> tuple[Any, list[Array]]:
    """Return the last model, and the errors of each model on the samples that it left out."""
    errors: list[Array] = []
    failures = []
    for done, count in enumerate(counts, 1):
        training, left_out = order[:-count], order[-count:]
        model = None
        try:
            model = data.fit(training)
            predicted = model.predict(data.samples(left_out, training))
        except Exception as error:
            # Whether a fit fails depends only on its own samples, so the proof allows going on
            # without it. Whether a prediction fails depends on the samples that are scored.
            if model is None and isinstance(error, ValueError) and done < len(counts):
                failures.append(f"The fit on {len(training)} of the samples failed: {error}")
                continue
            error.add_note(
                f"certified_fit was trying a model on {len(training)} of the {data.size} samples, "
                "which may lack a rare class or category."
            )
            raise
        errors.append(loss.errors(predicted, data.y[left_out]))
        if report:
            report(done, math.nan)
    if failures:
        warn_at_caller(
            f"The bound holds, but is looser than it could be. {failures[-1]}", UserWarning
        )
    return model, errors


def _holdout_bound(errors: list[Array], disagreements: Array | None, delta: float) -> float:
    """Add the Clopper-Pearson limits of the two rates, with a union bound over all the limits."""
    parts = errors if disagreements is None else [*errors, disagreements]
    share = delta / len(parts) / len(errors[0])
    return min(
        sum(holdout_bound(int(row.sum()), len(row), share) for row in rows)
        for rows in zip(*parts, strict=True)
    )
