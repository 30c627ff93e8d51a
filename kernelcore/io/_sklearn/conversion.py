"""`to_sklearn` and `from_sklearn`, which find the estimators in a model and convert each."""

from collections.abc import Callable, Collection
from types import FunctionType
from typing import Any

from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils.validation import check_is_fitted

from kernelcore._validation import parameters as check
from kernelcore.bounds._arguments import final_step
from kernelcore.decomposition import KernelPCA
from kernelcore.gaussian_process import GaussianProcessRegressor
from kernelcore.io._native_format.consistency import check_model
from kernelcore.io._sklearn.agreement import require_same_values, warn_if_labels_differ
from kernelcore.io._sklearn.gaussian_process import export_process, import_process
from kernelcore.io._sklearn.ridge import export_ridge, import_ridge
from kernelcore.io._sklearn.state import new_like, sklearn_class
from kernelcore.io._sklearn.substitution import copy_with_substitutions
from kernelcore.io._sklearn.svm import export_svm, import_svm
from kernelcore.io._sklearn.transformers import (
    export_nystroem,
    export_pca,
    import_nystroem,
    import_pca,
)
from kernelcore.kernels import Custom, Kernel
from kernelcore.ridge import KernelRidge, KernelRidgeCV, Nystroem, NystroemRidge
from kernelcore.svm import SVC, SVCCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM

_SVMS = (SVC, NuSVC, SVR, NuSVR, OneClassSVM)
_SEARCHES = (SVCCV, SVRCV)
# Both tables are keyed by our class.
_EXPORTERS: dict[type, Callable[[Any], Any]] = {
    **dict.fromkeys(_SVMS, export_svm),
    **dict.fromkeys((KernelRidge, KernelRidgeCV, NystroemRidge), export_ridge),
    GaussianProcessRegressor: export_process,
    KernelPCA: export_pca,
    Nystroem: export_nystroem,
}
# An importer copies a fit, which the original has if it has the attribute that is named here.
_IMPORTERS: dict[type, tuple[Callable[[Any, Any], None], str]] = {
    **dict.fromkeys(_SVMS, (import_svm, "_intercept_")),
    KernelRidge: (import_ridge, "X_fit_"),
    GaussianProcessRegressor: (import_process, "L_"),
    KernelPCA: (import_pca, "X_fit_"),
    Nystroem: (import_nystroem, "components_"),
}
_NAMESAKES = {sklearn_class(cls.__name__): cls for cls in _IMPORTERS}


def to_sklearn(model: Any, *, rtol: float = 1e-6) -> Any:
    """Convert a fitted model to scikit-learn's estimators, so that it works without kernelcore.

    Nothing is trained. The result gives the same predictions, and its pickle opens where kernelcore
    is not installed. skl2onnx can convert it to ONNX.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `KernelRidge`, `KernelRidgeCV`,
        `NystroemRidge`, `GaussianProcessRegressor`, `KernelPCA` or `Nystroem`; a fitted search over
        one of them; or a fitted `Pipeline` or other meta-estimator that holds them, at any depth.
        It is left unchanged.
    rtol : float, default=1e-6
        The greatest difference between an estimator and its replacement, as a fraction of the range
        of their values. They are compared on some of the estimator's own samples.

    Returns
    -------
    estimator
        A copy in which each of those estimators is replaced by its namesake in scikit-learn, and
        each search by its best estimator. Ridge regression of one target becomes an `SVR` if that
        has the kernel. Otherwise it becomes a `KernelRidge`, within a `TransformedTargetRegressor`
        if it has an intercept.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If the model has a kernel or an estimator that scikit-learn lacks, a subclass of one of the
        estimators above, or a search with `refit=False`; if it has nothing to convert; if an
        estimator was fitted on dates or durations; or if the result would differ by more than
        `rtol` allows.

    Warns
    -----
    UserWarning
        If a classifier has `probability=True`, and the likeliest class, which our `predict`
        returns, differs from scikit-learn's vote for over 1% of the training samples.

    See Also
    --------
    from_sklearn : Converts in the other direction.
    save : Writes any estimator or kernel of this library.

    Notes
    -----
    scikit-learn's probabilities come from an iteration that stops early, so they agree with ours
    to about two decimal places. The manual's page on serving lists the other differences.

    Examples
    --------
    >>> from kernelcore import SVC
    >>> from kernelcore.io import to_sklearn
    >>> served = to_sklearn(SVC().fit([[0, 0], [1, 1]], ["no", "yes"]))
    >>> type(served).__module__.startswith("sklearn")
    True
    >>> served.predict([[0.9, 0.8]]).tolist()
    ['yes']
    """
    result, ours, theirs = _convert(model, "kernelcore", _EXPORTERS, _export)
    _require_agreement(result, ours, theirs, rtol)
    return result


def from_sklearn(model: Any, *, rtol: float = 1e-6) -> Any:
    """Convert a fitted scikit-learn model to this library's estimators, without training.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `KernelRidge`,
        `GaussianProcessRegressor`, `KernelPCA` or `Nystroem` of scikit-learn; a fitted search over
        one of them; or a fitted `Pipeline` or other meta-estimator that holds them, at any depth.
        It is left unchanged.
    rtol : float, default=1e-6
        The greatest difference between an estimator and its replacement, as a fraction of the range
        of their values. They are compared on some of the estimator's own samples.

    Returns
    -------
    estimator
        A copy in which each of those estimators is replaced by its namesake in this library, and
        each search by its best estimator.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If the model has a subclass of one of the estimators above, a search with `refit=False`, or
        fitted attributes that do not fit together; if it has nothing to convert; or if the result
        would differ by more than `rtol` allows.

    Warns
    -----
    UserWarning
        If a classifier has `probability=True`, and the likeliest class, which our `predict`
        returns, differs from scikit-learn's vote for over 1% of the training samples.

    See Also
    --------
    to_sklearn : Converts in the other direction.

    Notes
    -----
    A converted SVM has no record of its training. It lacks `n_iter_`, `kkt_gap_` and `cache_info_`,
    and `bounds.certify` takes it only with `held_out=True`. A converted `KernelRidge` has a
    `residual_` of NaN. Like the original, a converted model reads dates and durations as counts of
    whatever unit they have, so pass them in the unit of its fit.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from kernelcore.io import from_sklearn
    >>> model = from_sklearn(SVC().fit([[0, 0], [1, 1]], ["no", "yes"]))
    >>> model.kernel_
    RBF(gamma=2.0)
    >>> model.predict([[0.9, 0.8]]).tolist()
    ['yes']
    """
    result, theirs, ours = _convert(model, "scikit-learn", _NAMESAKES, _import)
    _require_agreement(result, ours, theirs, rtol)
    return result


def _convert(
    model: Any, library: str, classes: Collection[type], convert: Callable[[Any], Any]
) -> tuple[Any, list[Any], list[Any]]:
    """Copy a model through `convert`. Return the copy, its parts of `classes`, and their copies.

    The model must be fitted. An estimator within it may be an unfitted template, which it clones.
    """
    if isinstance(model, type) or not hasattr(model, "fit"):
        given = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise ValueError(f"model must be a fitted estimator; got {given}.")
    check_is_fitted(model)
    originals = []

    def substitute(part: Any) -> Any:
        if type(part) in classes:
            originals.append(part)
        return _chosen_estimator(part) if isinstance(part, BaseSearchCV) else convert(part)

    # The list is copied after the model has filled it, so its copy holds the replacements.
    result, converted = copy_with_substitutions((model, originals), substitute)
    if not originals:
        raise ValueError(
            f"Expected one of {library}'s {', '.join(cls.__name__ for cls in classes)}, or a model "
            f"that holds one; got {_full_name(type(model))}."
        )
    return result, originals, converted


def _export(part: Any) -> Any:
    if type(part) in _EXPORTERS:
        _require_numbers(part)
        return _EXPORTERS[type(part)](part)
    if type(part) in _SEARCHES:
        return _chosen_estimator(part)
    _require_independence(part)
    return part


def _import(part: Any) -> Any:
    if not (cls := _NAMESAKES.get(type(part))):
        _refuse_subclass(part, _NAMESAKES)
        return part
    result, (importer, fitted_attribute) = new_like(part, cls), _IMPORTERS[cls]
    if cls in (SVC, NuSVC):
        result.probability = getattr(part, "probability", False) not in (False, "deprecated")
    if hasattr(part, fitted_attribute):
        importer(part, result)
    elif cls is GaussianProcessRegressor:
        raise ValueError("This GaussianProcessRegressor has not been fitted.")
    check_model(result)
    result._reads_ticks = True  # as the original reads dates
    if isinstance(kernel := getattr(result, "kernel_", None), Custom):
        kernel._reads_ticks = True
    return result


def _require_agreement(model: Any, ours: list[Any], theirs: list[Any], rtol: float) -> None:
    """Compare each of the model's fitted estimators with its counterpart."""
    # At the top of the module, these imports would slow down every import of kernelcore.
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.multiclass import OneVsRestClassifier

    rtol = check.real("rtol", rtol, at_least=0)
    # These two read only the scores of their members.
    reads_labels = not isinstance(final_step(model), CalibratedClassifierCV | OneVsRestClassifier)
    for our, their in zip(ours, theirs, strict=True):
        if our.__sklearn_is_fitted__():
            require_same_values(our, their, rtol)
            if reads_labels:
                warn_if_labels_differ(our)


def _chosen_estimator(search: Any) -> Any:
    """Return a search's best estimator or, if the search is an unfitted template, its estimator."""
    if hasattr(search, "best_estimator_"):
        return search.best_estimator_
    if hasattr(search, "cv_results_"):
        raise ValueError(
            f"This {type(search).__name__} holds no fitted model, since it was run with "
            "refit=False."
        )
    return search.estimator if isinstance(search, BaseSearchCV) else search._make_estimator()


def _require_numbers(model: Any) -> None:
    """Raise if scikit-learn would misread the samples that the model was fitted on."""
    if hasattr(model, "_fitted_on_times"):
        raise ValueError(
            f"This {type(model).__name__} was fitted on dates or durations, which scikit-learn "
            "would read as counts of whatever unit they have. Convert them to numbers, as in "
            "(t - start) / np.timedelta64(1, 's'), fit the model again, and give the exported "
            "model such numbers too."
        )


def _require_independence(part: Any) -> None:
    """Raise if an object, class or function cannot be unpickled without kernelcore."""
    definition = part if isinstance(part, type | FunctionType) else type(part)
    ancestors = getattr(definition, "__mro__", [definition])
    if not any(str(each.__module__).partition(".")[0] == "kernelcore" for each in ancestors):
        return
    _refuse_subclass(part, (*_EXPORTERS, *_SEARCHES))
    name = f"kernel {part!r}" if isinstance(part, Kernel) else definition.__name__
    raise ValueError(
        f"The model needs kernelcore's {name}, which has no counterpart in scikit-learn here. "
        "Serve the model with kernelcore."
    )


def _refuse_subclass(part: Any, classes: Collection[type]) -> None:
    if base := next((cls for cls in type(part).__mro__ if cls in classes), None):
        raise ValueError(
            f"{_full_name(type(part))} is a subclass of {_full_name(base)}, and may predict in "
            "another way. Only the class itself can be converted."
        )


def _full_name(cls: type) -> str:
    """Return a name such as sklearn.svm.SVC, which leaves out private modules."""
    public = [name for name in cls.__module__.split(".") if not name.startswith("_")]
    return ".".join([*public, cls.__name__])
