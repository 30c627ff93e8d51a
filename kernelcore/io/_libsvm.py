"""Fitted machines to and from LIBSVM's model files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from kernelcore import _parameters as check
from kernelcore._types import Array
from kernelcore.io._atomic import write_atomically
from kernelcore.io._libsvm_text import ModelText, format_model, parse_model
from kernelcore.kernels import RBF, Linear, Polynomial, Sigmoid
from kernelcore.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, _pairs

_MACHINES = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "one_class": OneClassSVM,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
}
_KERNELS = {"linear": Linear, "polynomial": Polynomial, "rbf": RBF, "sigmoid": Sigmoid}


def read_libsvm_model(
    path: str | os.PathLike[str], *, n_features: int | None = None, zero_based: bool | str = "auto"
) -> Any:
    """A fitted machine from a file that `svm-train` wrote.

    The file does not say how many features there are, so without `n_features` the model takes rows
    of any length. Feature numbers start at 1, unless `zero_based` is True, or is "auto" and the
    file has a feature 0. C, nu and epsilon are not in the file, and keep their defaults.
    """
    if zero_based != "auto":
        check.flag("zero_based", zero_based)
    text = parse_model(Path(path))
    vectors = text.vectors
    if zero_based != "auto" and not zero_based and (vectors.indices == 0).any():
        raise ValueError(f"{path} has a feature 0, but zero_based is False.")
    first = 0 if (zero_based != "auto" and zero_based) or (vectors.indices == 0).any() else 1
    width = max(vectors.shape[1] - first, 1)
    if n_features is not None:
        width = check.whole("n_features", n_features, at_least=width)
    vectors = sp.csr_array(
        (vectors.data, vectors.indices - first, vectors.indptr), (vectors.shape[0], width)
    )

    name = "poly" if text.kernel_type == "polynomial" else text.kernel_type
    model = _MACHINES[text.svm_type](kernel=name, **text.constants)
    support, sizes = np.arange(vectors.shape[0]), text.sizes
    lines, intercepts = text.lines, -text.rho
    if text.labels is not None:
        order = np.argsort(text.labels)
        moved = _pairs.Reordering(order)
        support, sizes, lines = moved.coefficients(lines, sizes)
        intercepts = moved.signed(intercepts)
        model.classes_, model.class_weight_ = text.labels[order], np.ones(len(order))
        model.probability = text.probA is not None
        model.probA_ = np.empty(0) if text.probA is None else moved.unsigned(text.probA)
        model.probB_ = np.empty(0) if text.probB is None else moved.signed(text.probB)
        if (order != np.arange(len(order))).any():
            model._tie_order = np.argsort(order)
    model._set_expansion(support, vectors[support], sizes, lines, intercepts)
    if n_features is not None:
        model.n_features_in_ = n_features
    model.shape_fit_, model.fit_status_ = vectors.shape, 0
    model.kernel_ = _KERNELS[text.kernel_type](**text.constants)
    return model


def write_libsvm_model(
    model: Any, path: str | os.PathLike[str], *, zero_based: bool = False
) -> None:
    """Write a fitted machine, atomically, as a file that `svm-predict` reads.

    LIBSVM has only the linear, polynomial, RBF and sigmoid kernels, and whole numbers for labels.
    """
    model = getattr(model, "best_estimator_", model)
    svm_type = next((name for name, kind in _MACHINES.items() if isinstance(model, kind)), None)
    if svm_type is None:
        raise ValueError(f"LIBSVM's files hold kernelcore's five SVMs; got {type(model).__name__}.")
    check_is_fitted(model)
    kernel_type, constants = _kernel_of(model)
    vectors = sp.csr_array(model.support_vectors_, dtype=np.float64)
    first = 0 if check.flag("zero_based", zero_based) else 1
    vectors = sp.csr_array(
        (vectors.data, vectors.indices + first, vectors.indptr),
        (vectors.shape[0], vectors.shape[1] + first),
    )
    if not hasattr(model, "classes_"):
        text = ModelText(
            svm_type,
            kernel_type,
            constants,
            vectors,
            model._lines(),
            -model.intercept_,
            model.n_support_,
        )
    else:
        order = np.arange(len(model.classes_)) if model._tie_order is None else model._tie_order
        moved, sign, calibrated = _pairs.Reordering(order), model._sign(), len(model.probA_) > 0
        support, sizes, lines = moved.coefficients(sign * model._lines(), model.n_support_)
        text = ModelText(
            svm_type,
            kernel_type,
            constants,
            vectors[support],
            lines,
            moved.signed(-sign * model.intercept_),
            sizes,
            _whole_labels(model.classes_)[order],
            moved.unsigned(model.probA_) if calibrated else None,
            moved.signed(model.probB_) if calibrated else None,
        )
    write_atomically(path, (f"{line}\n".encode() for line in format_model(text)))


def _kernel_of(model: Any) -> tuple[str, dict[str, float]]:
    kernel = model.kernel_
    for name, kind in _KERNELS.items():
        if type(kernel) is kind:
            formula = kernel._formula(model.support_vectors_.shape[1])
            if formula.gammas is None and formula.degree.is_integer():
                return name, {key: getattr(formula, key) for key in kernel.get_params()}
    raise ValueError(
        f"LIBSVM has no kernel {kernel!r}; it has {', '.join(_KERNELS)}. Use kernelcore.save."
    )


def _whole_labels(classes: Array) -> Array:
    labels = classes.tolist()
    if not all(isinstance(c, int | float) and c == int(c) and abs(c) < 2**31 for c in labels):
        raise ValueError(
            f"LIBSVM's labels are 32-bit integers, but the classes are {labels[:5]}. "
            "Encode them with LabelEncoder before fitting, or use kernelcore.save."
        )
    return np.array(labels, np.int64)
