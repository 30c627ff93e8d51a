"""Gradients of a model's output in the features."""

from typing import Any

import numpy as np
from sklearn.preprocessing import MinMaxScaler

from kernelcore._base.estimator import with_attributes
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.explain._models import output_names, output_of, transformed, unwrap
from kernelcore.explain._pipelines import SCALERS
from kernelcore.gaussian_process import GaussianProcessRegressor
from kernelcore.kernels._input_gradient import input_gradients
from kernelcore.tabular._base import TabularModel


def gradients(model: Any, X: Samples, return_std: bool = False) -> Array | tuple[Array, Array]:
    """Compute the gradient of a model's output in the features of each query.

    The output is that of `shapley_values`. The kernel may be any on vectors but `Tanimoto`, and any
    expression of those without `compose`. At a cusp, as where `Laplacian` compares two equal
    values, the slope counts as zero. For a date, the slope is per second.

    Parameters
    ----------
    model : estimator
        A fitted SVM, ridge or logistic regression, or Gaussian process. It may be the best model of
        a search, or end a `Pipeline` of scikit-learn's linear scalers, such as `StandardScaler`.
    X : array-like or sparse matrix of shape (n_queries, n_features)
        The queries.
    return_std : bool, default=False
        Whether to return the gradient of a Gaussian process's standard deviation too. It needs the
        solver "cholesky".

    Returns
    -------
    gradients : ndarray of shape (n_queries, n_features) or (n_queries, n_features, n_outputs)
        The gradients, as a dense array. A single output has no axis of its own.
    std_gradients : ndarray of the same shape
        Those of the deviation, only with `return_std`. They are zero where the deviation is.

    Raises
    ------
    ValueError
        If the model, a step of its pipeline or its kernel has no known gradient, or if `X` is
        invalid.

    See Also
    --------
    shapley_values : Divides an output among the features.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelcore as kc
    >>> X = np.linspace(0, 6, 30)[:, None]
    >>> model = kc.GaussianProcessRegressor(kc.kernels.RBF()).fit(X, np.sin(X[:, 0]))
    >>> kc.explain.gradients(model, [[1.0], [3.0]]).round(3)  # the cosine
    array([[ 0.54],
           [-0.99]])
    """
    steps, model = unwrap(model)
    if isinstance(model, TabularModel):
        raise ValueError(
            f"{type(model).__name__} has no gradient, since it reads categories and gaps. Use "
            "shapley_values."
        )
    model, factors = with_attributes(type(model), vars(model)), list(map(_slopes_of, steps))
    is_process = isinstance(model, GaussianProcessRegressor)
    if check.flag("return_std", return_std) and not is_process:
        raise ValueError(f"return_std needs a Gaussian process; got {type(model).__name__}.")
    if is_process:
        posterior, scales = model._posterior(), model._y_train_std
        X = model._validate_samples(transformed(steps, X), posterior.reader, reset=False)
        found = [each * scales for each in posterior.gradients(X, return_std)]
    else:
        expansion, X, _, _ = output_of(model, transformed(steps, X))
        found = [np.zeros((*X.shape, len(expansion.intercepts)))]
        if expansion.weights is not None:
            found[0][:] = expansion.weights.T
        elif num_samples(expansion.samples):
            terms = expansion._references, expansion.matrix()
            for part, values in input_gradients(expansion.kernel, X, *terms):
                found[0][part] = values
    for factor in factors:
        found = [each * factor[:, None] for each in found]
    if output_names(model, found[0].shape[2]) is None:
        found = [each[:, :, 0] for each in found]
    return (found[0], found[1]) if return_std else found[0]


def _slopes_of(step: Any) -> Array:
    if type(step) not in SCALERS or getattr(step, "clip", False):
        raise ValueError(
            f"The gradient of the step {step!r} is not known. It is for StandardScaler, "
            "RobustScaler, MinMaxScaler and MaxAbsScaler, without clipping."
        )
    if step.scale_ is None:
        return np.ones(1)
    return step.scale_ if isinstance(step, MinMaxScaler) else 1 / step.scale_
