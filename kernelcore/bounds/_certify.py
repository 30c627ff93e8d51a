"""A proven bound on a fitted model's error. docs/bounds.md gives the theorems."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from kernelcore._backends.alignment import with_aligned_arguments
from kernelcore._validation import parameters as check
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Samples
from kernelcore.bounds._arguments import as_delta, require_pds
from kernelcore.bounds._certificate import Bound, Certificate
from kernelcore.bounds._compression_set import summarize
from kernelcore.bounds._constant import best_constant
from kernelcore.bounds._counting import compression_bound, holdout_bound
from kernelcore.bounds._fitted_svm import margins
from kernelcore.bounds._held_out import count_seen
from kernelcore.bounds._union_bounds import union_bounds
from kernelcore.svm import SVC, SVCCV, SVR, SVRCV
from kernelcore.svm._training_record import TrainingRecord

# The compression bound is nearly always the tightest, so it gets this fraction of delta. The
# PAC-Bayes and margin bounds each get half of the rest.
_COMPRESSION_DELTA_FRACTION = 0.8
# The compression theorem is about the exact optimum. A fit with a larger KKT gap is refused.
_MAX_KKT_GAP = 0.01
_IID_ASSUMPTION = "The samples and new data are independent draws from one distribution."
_ERROR_EVENT, _TUBE_EVENT = "the error", "the share of targets outside the tube"


@with_aligned_arguments
def certify(
    model: Any,
    X: Samples,
    y: ArrayLike,
    delta: float = 0.05,
    n_candidates: int = 1,
    held_out: bool = False,
) -> Certificate:
    """Bound a fitted model's error on new data, with probability at least `1 - delta`.

    For a classifier, the bound is on the probability of a wrong class. For an `SVR`, it is on the
    probability that a target falls outside the tube, `|y - f(x)| > epsilon`. The theorems depend
    on the model and the data:

    - A two-class `SVC` with its training data gets the sample compression bound, with 80% of
      `delta`, and the PAC-Bayes and margin bounds, with 10% each. The least of them counts.
    - An `SVC` of more classes, or an `SVR`, with its training data gets the compression bound.
    - Any classifier, or an `SVR`, with held-out data gets the Clopper-Pearson limit, which is
      usually far tighter.

    All assume that the samples and new data are independent draws from one distribution. The
    bounds from training data also assume that `C`, the kernel and any scaling of the data were
    fixed before the samples were seen, or chosen among `n_candidates` settings that were.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `SVR`, `SVCCV` or `SVRCV` of this library. With `held_out=True`, it may
        also be any classifier whose `predict` gives one label for each sample, such as a pipeline.
    X : array-like, sparse matrix or sequence of n_samples samples
        The model's training samples, in the order of the fit. With `held_out=True`, samples that
        played no part in making the model.
    y : array-like of shape (n_samples,)
        Their class labels or targets.
    delta : float, default=0.05
        The probability with which the bound may fail, in (0, 1). A smaller value gives a greater
        bound.
    n_candidates : int, default=1
        The number of models among which you chose this one by looking at `X` and `y`. `delta` is
        divided by it. On training data, an `SVCCV` or `SVRCV` multiplies it by the size of its own
        grid, and so does its `best_estimator_` until that is fitted again.
    held_out : bool, default=False
        Whether `X` and `y` are held-out data, and not the training data.

    Returns
    -------
    Certificate
        The bound, in `error_bound`, with each theorem's value, the assumptions and the error of
        the best constant answer. It prints as a short report.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If an argument is invalid, or the model is not of a kind named above. On training data,
        also if `X` and `y` are not those of the fit; if the kernel is not known to be positive
        definite, as a precomputed one is not; if the fit did not converge or its KKT gap exceeds
        0.01; if it had sample weights or a class weight of zero; or if the model came from a
        LIBSVM file or from scikit-learn. With `held_out=True`, also if the samples overlap the
        training data far more than the data's own rate of duplicates explains.

    See Also
    --------
    certified_fit : Fits a model with a far tighter bound.
    compression_bound : The sample compression theorem.
    pac_bayes_bound : The PAC-Bayes theorem.
    margin_bound : The margin theorem.
    holdout_bound : The Clopper-Pearson limit.
    kernelcore.plot.certificate : Draws the result.

    Notes
    -----
    The compression set holds every sample with `y f(x) <= 1 + tol` in any of its pairs of classes
    or, for an `SVR`, with `|y - f(x)| >= epsilon - tol`. If no support vector is free, the samples
    that fix the intercept count too. The theorem is about the exact optimum, for which the fit is
    assumed to stand.

    The PAC-Bayes and margin bounds treat the intercept `b` as the weight of a constant feature
    `c`, which gives the kernel `k + c^2` and the squared norm `|w|^2 + b^2 / c^2`. They are union
    bounds over 5 fixed values of `c` and, for the margin bound, 40 of `norm / rho`. A kernel with
    no known bound on `k(x, x)` gets the trace form of the margin bound.

    `gamma="scale"` and `class_weight="balanced"` depend on the samples but are treated as fixed,
    which the result's `assumptions` then say. A bound from training data covers the sign of the
    decision function or the vote, even if `predict` follows the probabilities.

    The check for overlap guards against mistakes, and is no proof. It covers this library's SVMs
    and `KernelNeighborsClassifier`, also within scikit-learn's pipelines, searches and common
    ensembles. For a model without a record of its training samples, the result's
    `overlap_unchecked` is True, and its report says so first.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from kernelcore import SVC
    >>> from kernelcore.bounds import certify
    >>> X, y = make_blobs(1000, centers=[[-3, 0], [3, 0]], cluster_std=0.5, random_state=0)
    >>> model = SVC(gamma=0.1).fit(X[:500], y[:500])
    >>> certificate = certify(model, X[:500], y[:500])
    >>> certificate.best.name, certificate.error_bound < 0.1
    ('sample compression', True)

    The other half of the data gives a tighter bound.

    >>> certificate = certify(model, X[500:], y[500:], held_out=True)
    >>> certificate.best.terms, round(certificate.error_bound, 3)
    ({'errors': 0, 'm': 500}, 0.006)
    """
    delta, n_candidates = as_delta(delta), check.integer("n_candidates", n_candidates, at_least=1)
    estimator = model._best_estimator() if isinstance(model, SVCCV | SVRCV) else model
    if check.flag("held_out", held_out):
        return _certify_on_held_out_data(estimator, X, y, delta, n_candidates)
    if obstacle := _obstacle(estimator):
        raise ValueError(f"{obstacle} Use held_out=True with data that the model never saw.")
    record = estimator._training_record()
    grid_size = record.n_candidates if estimator is model else model._n_candidates
    return _certify_on_training_data(estimator, record, X, y, delta, n_candidates * grid_size)


def _certify_on_training_data(
    svm: Any, record: TrainingRecord, X: Samples, y: ArrayLike, delta: float, n_candidates: int
) -> Certificate:
    X, m = svm._validate_queries(X), record.n_samples
    classes = tuple(svm.classes_.tolist()) if isinstance(svm, SVC) else ()
    k, n_errors, pair_margins = summarize(svm, X, y)

    # A union bound divides delta among the candidates, and then among the theorems.
    model_delta = delta / n_candidates
    fraction = _COMPRESSION_DELTA_FRACTION if len(classes) == 2 else 1
    value = compression_bound(k, m, fraction * model_delta)
    bounds = [Bound("sample compression", value, fraction * model_delta, {"k": k, "m": m})]
    if len(classes) == 2:
        bounds += union_bounds(svm, X, pair_margins, (1 - fraction) / 2 * model_delta)
    return Certificate(
        bounds=tuple(bounds),
        delta=delta,
        n_candidates=n_candidates,
        n_samples=m,
        training_error=n_errors / m,
        held_out=False,
        event=_ERROR_EVENT if classes else _TUBE_EVENT,
        rule=_describe_rule(svm),
        classes=classes,
        assumptions=_assumptions(svm, record, n_candidates),
        **_constant_fields(svm, y, m),
    )


def _certify_on_held_out_data(
    model: Any, X: Samples, y: ArrayLike, delta: float, n_candidates: int
) -> Certificate:
    if isinstance(model, SVR):
        is_wrong, event, rule = margins(model, X, y) < 0, _TUBE_EVENT, _describe_rule(model)
    elif hasattr(model, "predict") and (
        not hasattr(model, "__sklearn_tags__") or is_classifier(model)
    ):
        predicted = np.asarray(model.predict(X))
        if predicted.ndim != 1:
            raise ValueError("certify needs a classifier that predicts one label for each sample.")
        is_wrong = predicted != as_targets(y, len(predicted), numeric=False)
        event, rule = _ERROR_EVENT, "predict"
    else:
        raise ValueError(f"certify needs a classifier or an SVR; got {type(model).__name__}.")
    n_shared = count_seen(model, X)

    n_errors, m, model_delta = int(is_wrong.sum()), len(is_wrong), delta / n_candidates
    value = holdout_bound(n_errors, m, model_delta)
    usage = (
        f"These samples were used only to choose among {n_candidates} models."
        if n_candidates > 1
        else "These samples played no part in making or choosing the model."
    )
    return Certificate(
        bounds=(Bound("held-out data", value, model_delta, {"errors": n_errors, "m": m}),),
        delta=delta,
        n_candidates=n_candidates,
        n_samples=m,
        training_error=n_errors / m,
        held_out=True,
        event=event,
        rule=rule,
        classes=tuple(np.asarray(getattr(model, "classes_", ())).tolist()),
        assumptions=(_IID_ASSUMPTION, usage),
        overlap_unchecked=n_shared is None,
        n_shared=n_shared,
        **_constant_fields(model, y, m),
    )


def _constant_fields(model: Any, y: ArrayLike, n_samples: int) -> dict[str, Any]:
    tolerance = model._fitted_epsilon() if isinstance(model, SVR) else None
    # The targets have been validated, and any warning about their shape has been given.
    targets = as_targets(y, n_samples, numeric=tolerance is not None, multi_output=True)
    answer, error = best_constant(targets, tolerance)
    return {"constant_answer": answer, "constant_error": error}


def _obstacle(svm: Any) -> str | None:
    """Say why the model's training data cannot certify it, if they cannot."""
    if not isinstance(svm, SVC | SVR):
        return f"Training data certify only kernelcore's SVC and SVR; got {type(svm).__name__}."
    check_is_fitted(svm)
    if svm._is_compressed():
        return "A compressed model is not the optimum of a fit, which these bounds need."
    require_pds(svm.kernel_)
    if not (record := svm._training_record()):
        return "The training data of a model from a LIBSVM file or from scikit-learn are not known."
    if svm.fit_status_ or svm.kkt_gap_ > _MAX_KKT_GAP * (record.unit or 1):
        return (
            f"The model has not converged (its KKT gap is {svm.kkt_gap_:.2g}), and the compression "
            f"bound needs the optimum. Refit with tol <= {_MAX_KKT_GAP} and no max_iter."
        )
    if record.is_weighted or not np.all(getattr(svm, "class_weight_", 1)):
        return "The theorems do not cover sample weights, nor a class weight of zero."
    return None


def _describe_rule(svm: Any) -> str:
    """Describe the decision rule that the bound covers."""
    if isinstance(svm, SVR):
        return f"the tube of half width {svm._fitted_epsilon():g} around predict"
    rule = "the sign of decision_function" if len(svm.classes_) == 2 else "the one-versus-one vote"
    if svm._predicts_by_probability():
        return f"{rule}; not predict, which follows predict_proba when probability=True"
    return f"{rule}, which predict follows"


def _assumptions(svm: Any, record: TrainingRecord, n_candidates: int) -> tuple[str, ...]:
    chosen = f"were chosen among {n_candidates} candidates that " * (n_candidates > 1)
    assumptions = [
        _IID_ASSUMPTION,
        f"C, the kernel and any scaling of the data {chosen}were fixed before the samples were "
        "seen.",
        f"Compression: the fit (KKT gap {svm.kkt_gap_:.1g}) stands for the exact optimum; "
        "points within tol of the margin count.",
    ]
    has_gamma = "gamma" in svm.kernel_.get_params(deep=False)
    data_dependent = {
        'gamma="scale"' if has_gamma else "The default sigma": record.gamma_from_data,
        'class_weight="balanced"': record.is_balanced,
        "The unit of the search's C and epsilon": record.unit is not None,
    }
    assumptions += [
        f"{name} depends on the samples, and is treated as if it were fixed."
        for name, used in data_dependent.items()
        if used
    ]
    parameters = svm.kernel_.get_params().values()
    if any(callable(value) and not hasattr(value, "get_params") for value in parameters):
        assumptions.append("The functions inside the kernel were not fitted to these samples.")
    return tuple(assumptions)
