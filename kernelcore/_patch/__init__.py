"""Speeds up scikit-learn's own kernel estimators, by wrapping some of their methods.

A wrapper first calls an accelerator, which takes the method's arguments and does on our core what
the method would do. An accelerator raises `Declined`, before it has changed anything, wherever it
would be slower or could give another result. The wrapper then calls the original method.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

from sklearn.cluster import SpectralClustering
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KernelDensity
from sklearn.svm._base import BaseLibSVM, BaseSVC
from sklearn.utils._set_output import _wrap_method_output
from sklearn.utils.parallel import _FuncWrapper

from kernelcore._patch import density, gaussian_process, pairwise, spectral, svm_fit, svm_predict
from kernelcore._patch.old_pickles import set_state
from kernelcore._patch.wrapper import accelerated

# The accelerators, by the class and the name of its method. The SVMs are wrapped where they call
# LIBSVM, so scikit-learn itself validates their input and works out gamma.
_ACCELERATORS: list[tuple[type, str, Callable[..., Any]]] = [
    (BaseLibSVM, "_dense_fit", svm_fit.fit),
    (BaseLibSVM, "_sparse_fit", svm_fit.fit),
    (BaseLibSVM, "_dense_predict", svm_predict.predict),
    (BaseLibSVM, "_sparse_predict", svm_predict.predict),
    (BaseLibSVM, "_dense_decision_function", svm_predict.decision_values),
    (BaseLibSVM, "_sparse_decision_function", svm_predict.decision_values),
    (BaseSVC, "_dense_predict_proba", svm_predict.probabilities),
    (BaseSVC, "_sparse_predict_proba", svm_predict.probabilities),
    (KernelDensity, "score_samples", density.score_samples),
    (KernelRidge, "fit", pairwise.fit_ridge),
    (KernelRidge, "predict", pairwise.predict_ridge),
    (KernelPCA, "fit", pairwise.fit_pca),
    (KernelPCA, "transform", pairwise.transform_pca),
    (Nystroem, "fit", pairwise.fit_nystroem),
    (Nystroem, "transform", pairwise.transform_nystroem),
    (SpectralClustering, "fit", spectral.fit),
    (GaussianProcessRegressor, "predict", gaussian_process.predict),
    (GaussianProcessRegressor, "log_marginal_likelihood", gaussian_process.log_marginal_likelihood),
]

# For each attribute that the patch has set: its old value, or None if it was inherited, and ours.
_replaced: dict[tuple[type, str], tuple[Any, Any]] = {}
_lock = threading.RLock()


def patch_sklearn() -> None:
    """Speed up scikit-learn's kernel estimators, in this process and in scikit-learn's workers.

    `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `KernelRidge`, `Nystroem`, `KernelPCA`,
    `SpectralClustering`, `KernelDensity` and `GaussianProcessRegressor` stay scikit-learn's
    classes, and give its results to within the solver's tolerance. A call runs on kernelcore where
    that is faster, and otherwise as before. This applies to classes that you have already imported
    and to models that are already fitted. An SVM whose fit was accelerated also has `kkt_gap_`. A
    second call changes nothing.

    See Also
    --------
    unpatch_sklearn : Restore scikit-learn's own methods.

    Examples
    --------
    >>> import kernelcore as kc
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> kc.patch_sklearn()
    >>> model = SVC().fit(*load_digits(return_X_y=True))
    >>> model.kkt_gap_ <= model.tol
    True
    >>> kc.unpatch_sklearn()
    """
    with _lock:
        if _replaced:
            return
        for cls, name, accelerator in _ACCELERATORS:
            if (original := vars(cls).get(name)) is None:  # A later scikit-learn has dropped it.
                continue
            method = accelerated(original, accelerator, name)
            if name == "transform":  # `set_output` converts its result.
                inner = accelerated(original.__wrapped__, accelerator, name)
                method = _wrap_method_output(inner, name)
            _replace(cls, name, method)
        for cls in {cls for cls, *_ in _ACCELERATORS} - {
            BaseSVC,
            KernelDensity,
            SpectralClustering,
        }:
            _replace(cls, "__setstate__", functools.partialmethod(set_state, cls))
        _replace(_FuncWrapper, "__getstate__", _state_of_task)


def unpatch_sklearn() -> None:
    """Restore the methods that `patch_sklearn` wrapped.

    One call undoes any number of calls of `patch_sklearn`, and does nothing if there were none.
    Models that were fitted in between keep working.

    See Also
    --------
    patch_sklearn : Speed up scikit-learn's kernel estimators.

    Examples
    --------
    >>> import kernelcore as kc
    >>> from sklearn.kernel_ridge import KernelRidge
    >>> original = KernelRidge.fit
    >>> kc.patch_sklearn()
    >>> kc.unpatch_sklearn()
    >>> KernelRidge.fit is original
    True
    """
    with _lock:
        while _replaced:
            (cls, name), (original, ours) = _replaced.popitem()
            if vars(cls).get(name) is not ours:  # Someone else has replaced it since.
                continue
            if original is None:
                delattr(cls, name)
            else:
                setattr(cls, name, original)


def _replace(cls: type, name: str, value: Any) -> None:
    _replaced[cls, name] = vars(cls).get(name), value
    setattr(cls, name, value)


def _state_of_task(task: Any) -> dict[str, Any]:
    """Make a task of scikit-learn's `Parallel` take the patch along to another process."""
    return vars(task) | {"function": functools.partial(_call_patched, task.function)}


def _call_patched(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Patch a worker for one task only, because it can outlive the patch of its parent."""
    if _replaced:
        return function(*args, **kwargs)
    patch_sklearn()
    try:
        return function(*args, **kwargs)
    finally:
        unpatch_sklearn()
