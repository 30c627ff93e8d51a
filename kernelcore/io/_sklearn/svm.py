"""Conversion of the five SVMs.

Both libraries lay out the public attributes alike. scikit-learn predicts from private copies of
them, which have LIBSVM's signs: the opposite of the public ones if there are two classes.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._base.expansion import KernelExpansion
from kernelcore._validation.samples import as_collection, take
from kernelcore._validation.types import Array
from kernelcore.io._sklearn.kernel_names import (
    fitted_kernel,
    has_default_gamma,
    kernel_of,
    svm_parameters,
)
from kernelcore.io._sklearn.state import float64_rows, new_like, sklearn_class
from kernelcore.svm import SVR, OneClassSVM
from kernelcore.svm._one_versus_one import BaseSVC
from kernelcore.svm._pairwise_expansion import libsvm_expansion
from kernelcore.svm._support_vectors import match_sparsity

# A fit records these parameters under other names, where `set_params` does not reach them.
_RECORDED_PARAMETERS = {"C": "_last_C", "tol": "_last_tol", "epsilon": "_half_width"}
# scikit-learn keeps the training samples under this name if the kernel is a function.
_TRAINING_SAMPLES = "_BaseLibSVM__Xfit"


def export_svm(model: Any) -> Any:
    """Convert one of our SVMs, fitted or not, to its namesake."""
    cls = sklearn_class(type(model).__name__)
    parameters = svm_parameters(model, kernel_of(model), cls.__name__)
    gamma = parameters.get("gamma")
    parameters["gamma"] = _gamma_parameter(model, parameters)
    if isinstance(model, BaseSVC):
        parameters["probability"] = _probability_parameter(model, cls)
    if not model.__sklearn_is_fitted__():
        return new_like(model, cls, **parameters)

    for name, recorded in _RECORDED_PARAMETERS.items():
        if hasattr(model, recorded):
            parameters[name] = getattr(model, recorded)
    result = new_like(model, cls, **parameters)
    # The coefficients add up to zero, so a linear model stays the same if its vectors move alike.
    expansion = model._expansion()
    vectors = expansion.from_origin(model.support_vectors_)
    portable = replace(expansion, samples=vectors, intercepts=model.intercept_)
    set_expansion(result, gamma, model.support_, portable)
    if not callable(result.kernel):
        result.shape_fit_ = model.shape_fit_
    result.fit_status_ = model.fit_status_
    if hasattr(model, "n_iter_"):
        result.n_iter_, result._num_iter = model.n_iter_, np.atleast_1d(model.n_iter_)
    if isinstance(model, BaseSVC):
        _export_classes(model, result)
    elif isinstance(model, OneClassSVM):
        result.offset_ = model.offset_
    return result


def set_expansion(
    result: Any, gamma: float | None, support: Array, expansion: KernelExpansion
) -> None:
    """Set the attributes that a fit of one of scikit-learn's SVMs would, as for a regressor."""
    vectors, dual_coef, intercepts = expansion.samples, expansion.coefficients, expansion.intercepts
    result.shape_fit_ = getattr(vectors, "shape", (len(support),))
    if callable(result.kernel):
        # The function is called on all the stored samples, and `support_` indexes its columns.
        setattr(result, _TRAINING_SAMPLES, vectors)
        support, vectors = np.arange(len(support)), np.empty((0, 0))
    result.support_ = support.astype(np.int32)
    result.support_vectors_ = vectors = float64_rows(vectors)
    result._sparse = sp.issparse(vectors)
    result._n_support = np.full(2, len(support), np.int32)
    result._dual_coef_ = result.dual_coef_ = match_sparsity(vectors, float64_rows(dual_coef))
    result._intercept_, result.intercept_ = np.array(intercepts), np.array(intercepts)
    result._gamma = float(gamma or 0)
    result._probA, result._probB = np.empty(0), np.empty(0)
    result._effective_probability = False
    result.fit_status_ = 0


def _export_classes(model: BaseSVC, result: Any) -> None:
    result.classes_ = model.classes_
    result.class_weight_ = np.asarray(model.class_weight_, np.float64)
    result._n_support = model.n_support_
    if model._libsvm_sign() < 0:
        result._dual_coef_, result._intercept_ = -result.dual_coef_, -result.intercept_
    if _has_probabilities(model):
        result._effective_probability = True
        result._probA, result._probB = model.probA_, model.probB_


def _has_probabilities(model: BaseSVC) -> bool:
    return model._wants_probabilities() and len(getattr(model, "probA_", [None])) > 0


def _probability_parameter(model: BaseSVC, cls: Any) -> Any:
    """Return scikit-learn's `probability`, which its version 1.11 removes."""
    defaults = cls().get_params()
    if not _has_probabilities(model):
        # Since scikit-learn 1.9, a fit warns of any value but the default, even of False.
        return defaults.get("probability")
    if "probability" not in defaults:
        raise ValueError(
            f"This version of scikit-learn has no probabilities in {cls.__name__}. To convert the "
            "model without them, call set_params(probability=False) first."
        )
    return True


def _gamma_parameter(model: Any, parameters: dict[str, Any]) -> float | str:
    """Return "scale" or "auto" if the fit's gamma came from that rule, and otherwise its value."""
    if "gamma" not in parameters:
        return "auto" if model.gamma is None else model.gamma
    if isinstance(model.kernel, str):
        if model.gamma == "scale" and getattr(model, "_gamma_from_data", True):
            return "scale"
        if model.gamma in ("auto", None) and has_default_gamma(model, parameters):
            return "auto"
    return "auto" if parameters["gamma"] is None else parameters["gamma"]


def import_svm(model: Any, result: Any) -> None:
    """Give one of our SVMs the fit of scikit-learn's.

    Like a model from a LIBSVM file, the result has no record of its training. It therefore has no
    `n_iter_` either, by which saved models show that they have such a record.
    """
    vectors, sizes = model.support_vectors_, np.array([len(model.support_)])
    if callable(model.kernel):
        vectors = take(as_collection(getattr(model, _TRAINING_SAMPLES)), model.support_)
        if getattr(vectors, "ndim", 1) == 2:
            result.n_features_in_ = vectors.shape[1]
    if isinstance(result, BaseSVC):
        _import_classes(model, result)
        sizes = model._n_support
    elif isinstance(result, SVR):
        result._half_width = float(model.epsilon)
    dual_coef = model._dual_coef_.toarray() if model._sparse else model._dual_coef_
    # scikit-learn's sparse `dual_coef_` has only one row if there are no support vectors.
    dual_coef = dual_coef.reshape(max(len(sizes) - 1, 1), len(model.support_))
    kernel = fitted_kernel(result, float(model._gamma))
    expansion = libsvm_expansion(kernel, vectors, dual_coef, model._intercept_, sizes)
    result._set_support(model.support_, expansion)
    result.shape_fit_, result.fit_status_ = model.shape_fit_, int(model.fit_status_)


def _import_classes(model: Any, result: BaseSVC) -> None:
    n_classes = len(model.classes_)
    if len(model._intercept_) != math.comb(n_classes, 2):
        raise ValueError(
            f"This {type(model).__name__} has {n_classes} classes, but coefficients for only "
            f"{len(model._n_support)}, so its own predictions are mislabelled. scikit-learn does "
            "that when all the samples of a class have zero weight. Refit without those samples."
        )
    result.classes_, result.class_weight_ = model.classes_, model.class_weight_
    result.probA_, result.probB_ = (getattr(model, n, np.empty(0)) for n in ("_probA", "_probB"))
    # A saved classifier without a record of its training must state the order that breaks ties.
    result._tie_order = np.arange(n_classes)
