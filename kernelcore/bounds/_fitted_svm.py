"""The margins and the weight norm of a fitted SVM."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from kernelcore._backends.alignment import with_aligned_arguments
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._arguments import class_indices, described, require_pds
from kernelcore.svm import OneClassSVM
from kernelcore.svm._base import BaseSVM
from kernelcore.svm._one_versus_one import BaseSVC


@with_aligned_arguments
def margins(model: Any, X: Samples, y: ArrayLike | None = None) -> Array:
    """Compute the functional margin of each sample under a fitted SVM.

    A margin is positive for a sample on the correct side, and is in the units of the decision
    function `f`:

    - With two classes it is `y f(x)`, where `y` is 1 for `classes_[1]` and -1 for `classes_[0]`.
      Divide it by `weight_norm` for the distance from the boundary in feature space.
    - With more classes it is the least such value over the pairs that include the sample's class.
    - For a regressor it is `epsilon - |y - f(x)|`, where `epsilon` is the tube's half width.
    - For a `OneClassSVM` it is `f(x)`.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        A fitted SVM of this library, or a fitted search whose `best_estimator_` is one.
    X : array-like, sparse matrix or sequence of n_samples samples
        Samples of the kind that the model takes. They need not be its training samples.
    y : array-like of shape (n_samples,) or None, default=None
        Their class labels or targets. Only a `OneClassSVM` does not need them, and ignores them.

    Returns
    -------
    ndarray of shape (n_samples,)
        The margins.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If the model is not one of this library's SVMs, if `X` or `y` is invalid or missing, or if
        `y` has a label that the model does not know. Also for a `NuSVR` from a LIBSVM file or
        from scikit-learn, which do not record the width of the tube.

    See Also
    --------
    weight_norm : The norm of the weight vector.
    kernelcore.plot.margins : Draws a histogram of the margins.

    Examples
    --------
    The decision function here is `f(x) = x`, so the last sample is on the wrong side.

    >>> from kernelcore import SVC
    >>> from kernelcore.bounds import margins
    >>> model = SVC(kernel="linear").fit([[-1], [1]], ["no", "yes"])
    >>> margins(model, [[-1], [3], [0.5]], ["no", "yes", "no"]).round(2).tolist()
    [1.0, 3.0, -0.5]
    """
    svm = _svm_of(model)
    if isinstance(svm, OneClassSVM):
        return svm.decision_function(X)
    expansion, X = svm._expansion_for(X)
    if isinstance(svm, BaseSVC):
        return expansion.margins(X, class_indices(svm.classes_, y, num_samples(X))).min(axis=1)
    residuals = as_targets(y, num_samples(X), numeric=True) - expansion(X)[:, 0]
    return svm._fitted_epsilon() - np.abs(residuals)


def weight_norm(model: Any) -> Any:
    """Compute the norm of a fitted SVM's weight vector in feature space.

    For the decision function `f(x) = sum_i a_i k(x_i, x) + b`, it is ::

        |w| = sqrt(sum_ij a_i a_j k(x_i, x_j)).

    The intercept `b` is not included. A classifier's geometric margin is `1 / |w|`. This norm
    depends on the training data, so it is not a valid `norm` for `margin_bound`; use `certify`.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        A fitted SVM of this library, or a fitted search whose `best_estimator_` is one.

    Returns
    -------
    float or ndarray of shape (n_pairs,)
        The norm. With more than two classes there is one for each pair of classes, in the order
        (0, 1), (0, 2), ..., (1, 2), ...

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If the model is not one of this library's SVMs, or its kernel is not known to be positive
        definite, as a precomputed one is not.

    See Also
    --------
    margins : The functional margin of each sample.

    Examples
    --------
    Both samples are at a distance of 2 from the boundary.

    >>> from kernelcore import SVC
    >>> from kernelcore.bounds import weight_norm
    >>> round(weight_norm(SVC(kernel="linear").fit([[-2], [2]], [0, 1])), 2)
    0.5
    """
    svm = _svm_of(model)
    require_pds(svm.kernel_)
    norms = np.sqrt(svm._expansion().squared_norms().clip(min=0))
    return float(norms[0]) if len(norms) == 1 else norms


def _svm_of(model: Any) -> Any:
    """Return the model itself or, for a search, its best estimator. It must be a fitted SVM."""
    svm = getattr(model, "best_estimator_", model)
    check_is_fitted(svm)
    if hasattr(svm, "cv_results_") and not getattr(svm, "refit", True):
        raise ValueError("This search holds no fitted SVM, since it was run with refit=False.")
    if isinstance(svm, Pipeline):
        raise ValueError(
            "Expected one of kernelcore's support vector machines; got a Pipeline. Pass its last "
            "step, `model[-1]`, and samples as that step sees them, `model[:-1].transform(X)`. The "
            "result is then in the units of the transformed samples."
        )
    if not isinstance(svm, BaseSVM):
        raise ValueError(
            f"Expected one of kernelcore's support vector machines; got {described(model)}."
        )
    return svm
