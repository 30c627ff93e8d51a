"""A proven bound on a fitted model's error. docs/bounds.md gives the theorems."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from kernelcore import _parameters as check
from kernelcore._targets import as_targets
from kernelcore._types import Samples
from kernelcore.bounds._arguments import as_delta, require_pds
from kernelcore.bounds._certificate import Bound, Certificate
from kernelcore.bounds._counting import compression_bound, holdout_bound
from kernelcore.bounds._evidence import classifier_evidence, regressor_evidence
from kernelcore.bounds._machines import margins, squared_norms
from kernelcore.bounds._overlap import require_unseen
from kernelcore.bounds._unions import Separator, margin_candidate, pac_bayes_candidate
from kernelcore.svm import SVC, SVCCV, SVR, SVRCV

# Compression is nearly always the least, so it gets most of delta. The others halve the rest.
_COMPRESSION_SHARE = 0.8
# A model this far from its optimum is not the one that the compression theorem speaks of.
_GREATEST_GAP = 0.01
_INDEPENDENT = "The samples and new data are independent draws from one distribution."
_ERROR, _TUBE = "the error", "the share of targets outside the tube"


def certify(
    model: Any,
    X: Samples,
    y: ArrayLike,
    delta: float = 0.05,
    n_candidates: int = 1,
    held_out: bool = False,
) -> Certificate:
    """A bound on the model's error on new data, which holds with probability 1 - delta.

    X and y are the training data of an `SVC`, an `SVR` or their searches; for `SVR`, the bound is
    on the chance that a target falls outside the tube. With `held_out=True` they are data that
    played no part in making the model, which may then be any classifier.

    If you chose the model among several by looking at X and y, `n_candidates` is how many there
    were. A search, or its `best_estimator_`, multiplies that by the size of its own grid.
    """
    delta, candidates = as_delta(delta), check.whole("n_candidates", n_candidates, at_least=1)
    machine = model._best() if isinstance(model, SVCCV | SVRCV) else model
    if check.flag("held_out", held_out):
        return _from_held_out(machine, X, y, delta, candidates)
    _require_certifiable(machine)
    candidates *= machine._n_candidates if machine is model else len(model.cv_results_["params"])
    X, each = machine._queries(X), delta / candidates
    classes = tuple(machine.classes_.tolist()) if isinstance(machine, SVC) else ()
    evidence = classifier_evidence(machine, X, y) if classes else regressor_evidence(machine, X, y)

    m, share = len(evidence.margins), _COMPRESSION_SHARE if len(classes) == 2 else 1
    value = compression_bound(evidence.qualifying, m, share * each)
    bounds = [Bound("sample compression", value, share * each, {"k": evidence.qualifying, "m": m})]
    if len(classes) == 2:
        separator = Separator(
            evidence.margins[:, 0],
            machine.kernel_._bind(X, None).diagonal(),
            max(0.0, squared_norms(machine, evidence.margins[machine.support_])[0]),
            machine.intercept_[0],
            machine.kernel_._ceiling(),
        )
        bounds += [
            theorem(separator, (1 - share) / 2 * each)
            for theorem in (pac_bayes_candidate, margin_candidate)
        ]
    assumptions = _assumptions(machine, candidates)
    return Certificate(
        tuple(bounds),
        delta,
        candidates,
        m,
        evidence.failures / m,
        False,
        _ERROR if classes else _TUBE,
        _rule(machine),
        classes,
        assumptions,
    )


def _from_held_out(
    model: Any, X: Samples, y: ArrayLike, delta: float, candidates: int
) -> Certificate:
    if isinstance(model, SVR):
        wrong, event, rule = margins(model, X, y) < 0, _TUBE, _rule(model)
    elif hasattr(model, "predict") and (
        not hasattr(model, "__sklearn_tags__") or is_classifier(model)
    ):
        predicted = np.asarray(model.predict(X))
        if predicted.ndim != 1:
            raise ValueError("certify needs a classifier that predicts one label for each sample.")
        wrong, event, rule = (
            predicted != as_targets(y, len(predicted), numeric=False),
            _ERROR,
            "predict",
        )
    else:
        raise ValueError(f"certify needs a classifier or an SVR; got {type(model).__name__}.")
    require_unseen(model, X)
    errors, m, each = int(wrong.sum()), len(wrong), delta / candidates
    bound = Bound("held-out data", holdout_bound(errors, m, each), each, {"errors": errors, "m": m})
    chosen = f"These samples were used only to choose among {candidates} models."
    assumptions = (
        _INDEPENDENT,
        chosen
        if candidates > 1
        else "These samples played no part in making or choosing the model.",
    )
    classes = tuple(np.asarray(getattr(model, "classes_", ())).tolist())
    return Certificate(
        (bound,), delta, candidates, m, errors / m, True, event, rule, classes, assumptions
    )


def _require_certifiable(machine: Any) -> None:
    advice = "Use held_out=True with data that the model never saw."
    if not isinstance(machine, SVC | SVR):
        raise ValueError(
            f"Training data certify only kernelcore's SVC and SVR; got {type(machine).__name__}. "
            f"{advice}"
        )
    check_is_fitted(machine)
    require_pds(machine.kernel_)
    if not hasattr(machine, "_fingerprint"):
        raise ValueError(f"The training data of a model from a LIBSVM file are not known. {advice}")
    if machine.fit_status_ or machine.kkt_gap_ > _GREATEST_GAP:
        raise ValueError(
            f"The model has not converged (its KKT gap is {machine.kkt_gap_:.2g}), and the "
            f"compression bound needs the optimum. Refit with tol <= {_GREATEST_GAP} and no "
            f"max_iter. {advice}"
        )
    if machine._weighted or not np.all(getattr(machine, "class_weight_", 1)):
        raise ValueError(
            f"The theorems do not cover sample weights, nor a class weight of zero. {advice}"
        )


def _rule(machine: Any) -> str:
    if isinstance(machine, SVR):
        return f"the tube of half width {machine._tube():g} around predict"
    rule = (
        "the sign of decision_function" if len(machine.classes_) == 2 else "the one-versus-one vote"
    )
    if machine._wants_probabilities() and len(machine.probA_):
        return f"{rule}; not predict, which follows predict_proba when probability=True"
    return f"{rule}, which predict follows"


def _assumptions(machine: Any, candidates: int) -> tuple[str, ...]:
    chosen = f"were chosen among {candidates} candidates that " * (candidates > 1)
    lines = [
        _INDEPENDENT,
        f"C, the kernel and any scaling of the data {chosen}were fixed before the samples were "
        "seen.",
        f"Compression: the fit (KKT gap {machine.kkt_gap_:.1g}) stands for the exact optimum; "
        "points within tol of the margin count.",
    ]
    dependent = {
        'gamma="scale"': machine._gamma_from_data,
        'class_weight="balanced"': machine._balanced,
    }
    lines += [
        f"{name} depends on the samples, and is treated as if it were fixed."
        for name, used in dependent.items()
        if used
    ]
    if any(
        callable(value) and not hasattr(value, "get_params")
        for value in machine.kernel_.get_params().values()
    ):
        lines.append("The functions inside the kernel were not fitted to these samples.")
    return tuple(lines)
