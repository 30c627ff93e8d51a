"""Fitted machines to and from LIBSVM's model files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array
from kernelcore.io._atomic import write_atomically
from kernelcore.io._libsvm.text_format import ModelText, format_model, parse_model
from kernelcore.kernels import RBF, Linear, Polynomial, Sigmoid
from kernelcore.kernels._functions import Precomputed
from kernelcore.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM, _pairs

_MACHINES = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "one_class": OneClassSVM,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
}
_KERNELS = {
    "linear": Linear,
    "polynomial": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "precomputed": Precomputed,
}
_SERIALS_START_AT_ONE = (
    "zero_based=True does not apply to a precomputed kernel, whose samples LIBSVM numbers from 1."
)


def read_libsvm_model(
    path: str | os.PathLike[str], *, n_features: int | None = None, zero_based: bool | str = "auto"
) -> Any:
    """Read a fitted SVM from a LIBSVM model file, such as `svm-train` writes.

    The file may hold any of LIBSVM's five kinds of SVM, with the linear, polynomial, RBF, sigmoid
    or precomputed kernel. For LIBSVM's data files, use `sklearn.datasets.load_svmlight_file`.

    Parameters
    ----------
    path : str or path-like
        The model file.
    n_features : int or None, default=None
        The number of features, which the file does not state. With None, the model takes rows of
        any length. A precomputed kernel needs it, and there it is the number of training samples:
        the model takes that many columns of kernel values, without the serial numbers that
        LIBSVM's data files begin with.
    zero_based : bool or "auto", default="auto"
        Whether the file numbers its features from 0, and not from 1. "auto" means from 0 if the
        file has a feature 0. It must not be True for a precomputed kernel.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM
        The fitted model, with sparse support vectors. `C`, `nu` and `epsilon` are not in the file,
        and keep their defaults. Nor are `n_iter_`, `kkt_gap_` and `cache_info_`, which are absent.

    Raises
    ------
    ValueError
        If the file is damaged, in which case the message gives the line; if `n_features` is too
        small, or is missing for a precomputed kernel; if `zero_based` contradicts the file; or if
        the model is one of the unsupported ones in the notes.
    OSError
        If the file cannot be read.

    Warns
    -----
    UserWarning
        If the file ends without a newline, and its last line could have been cut short.

    See Also
    --------
    write_libsvm_model : Writes such a file.

    Notes
    -----
    As in LIBSVM, a tied vote goes to the label that the file lists first. A classifier with
    probabilities predicts as `svm-predict -b 1` does; set `probability=False` for the vote. A
    regressor's noise scale and a one-class model's density marks are not read.

    A classifier of one class, and a `rho` of NaN, are not supported. An infinite `rho` becomes a
    finite intercept that gives the same predictions. It is not supported in a regressor, with
    probabilities, or where the sum of kernel values is unbounded, as for a one-class model with
    the linear or polynomial kernel.

    Examples
    --------
    >>> from kernelcore import SVC
    >>> from kernelcore.io import read_libsvm_model, write_libsvm_model
    >>> write_libsvm_model(SVC().fit([[0, 0], [1, 1]], [-1, 1]), "model.txt")
    >>> model = read_libsvm_model("model.txt", n_features=2)
    >>> model.predict([[0.1, 0.2], [0.9, 0.8]]).tolist()
    [-1, 1]
    """
    if zero_based != "auto":
        check.flag("zero_based", zero_based)
    text = parse_model(Path(path))

    name = "poly" if text.kernel_type == "polynomial" else text.kernel_type
    model = _MACHINES[text.svm_type](kernel=name, **text.constants)
    support, sizes = np.arange(text.vectors.shape[0]), text.sizes
    lines, intercepts = text.lines, -_finite_rho(path, text)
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
    if text.kernel_type == "precomputed":
        support = _training_positions(path, text, n_features, zero_based)[support]
        vectors, model.shape_fit_ = np.empty((0, 0)), (n_features, n_features)
    else:
        vectors = _numbered_from_zero(path, text.vectors, n_features, zero_based)[support]
        model.shape_fit_ = vectors.shape
    model._set_expansion(support, vectors, sizes, lines, intercepts)
    if n_features is not None:
        model.n_features_in_ = n_features
    model.fit_status_ = 0
    model.kernel_ = _KERNELS[text.kernel_type](**text.constants)
    return model


def _numbered_from_zero(
    path: object, vectors: sp.csr_array, n_features: int | None, zero_based: bool | str
) -> sp.csr_array:
    has_zero = (vectors.indices == 0).any()
    if zero_based != "auto" and not zero_based and has_zero:
        raise ValueError(f"{path} has a feature 0, but zero_based is False.")
    first = 0 if (zero_based != "auto" and zero_based) or has_zero else 1
    width = max(vectors.shape[1] - first, 1)
    if n_features is not None:
        width = check.whole("n_features", n_features, at_least=width)
    return sp.csr_array(
        (vectors.data, vectors.indices - first, vectors.indptr), (vectors.shape[0], width)
    )


def _training_positions(
    path: object, text: ModelText, n_features: int | None, zero_based: bool | str
) -> Array:
    """The columns of a precomputed matrix that the support vectors stand for."""
    if n_features is None:
        # Only the width can show that queries still have the serial numbers in their first column.
        raise ValueError(
            f"{path} has a precomputed kernel, which is supported only with n_features. Pass the "
            "number of training samples, and predict from that many columns of kernel values: "
            "drop the column of serial numbers that LIBSVM's data files begin with."
        )
    if zero_based != "auto" and zero_based:
        raise ValueError(_SERIALS_START_AT_ONE)
    serials = text.vectors.data.astype(np.intp)
    check.whole("n_features", n_features, at_least=int(serials.max(initial=1)))
    return serials - 1


def _finite_rho(path: object, text: ModelText) -> Array:
    """An infinite rho fixes a decision's sign, and so does any that the sum can never reach."""
    infinite = np.isinf(text.rho)
    if not infinite.any():
        return text.rho
    magnitudes = np.abs(text.lines)
    by_pair = magnitudes if text.labels is None else _pairs.by_pair(magnitudes, text.sizes)
    reach = by_pair.sum(axis=1)
    is_bounded = text.kernel_type in ("rbf", "sigmoid") or not reach[infinite].any()
    if text.svm_type.endswith("svr") or not is_bounded:
        raise ValueError(
            f"{path} has an infinite rho, which is not supported in a {text.svm_type} model with "
            f"the {text.kernel_type} kernel. Such a model gives one answer to every query; "
            "svm-train writes it for nu = 1, so train again with a smaller nu."
        )
    return np.where(infinite, np.copysign(reach + 1, text.rho), text.rho)


def write_libsvm_model(
    model: Any, path: str | os.PathLike[str], *, zero_based: bool = False
) -> None:
    """Write a fitted SVM as a LIBSVM model file, which `svm-predict` can read.

    The file holds the kernel, the support vectors, their coefficients, the intercepts and, for a
    classifier, the labels and any sigmoids for probabilities. It does not hold `C`, `nu`,
    `epsilon` or the number of features.

    Parameters
    ----------
    model : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        A fitted SVM of this library, or a fitted search whose `best_estimator_` is one. Its kernel
        must be linear, polynomial with a whole degree, RBF with a single gamma, sigmoid or
        precomputed. Class labels must be whole numbers that fit in 32 bits.
    path : str or path-like
        The file to write. An existing file is replaced atomically, so that it holds either its old
        content or all of the new. A pipe or a device is written to directly.
    zero_based : bool, default=False
        Whether to number the features from 0, and not from 1. It must match the data files that
        `svm-predict` will be given. With True, the file always has a feature 0, so that
        `read_libsvm_model` detects the numbering. It must be False for a precomputed kernel.

    Raises
    ------
    NotFittedError
        If the model has not been fitted.
    ValueError
        If the model is not one of this library's SVMs, if the format cannot hold its kernel or its
        labels, or if `zero_based` is invalid.
    OSError
        If the file cannot be written.

    See Also
    --------
    read_libsvm_model : Reads such a file.
    save : Writes any estimator or kernel of this library.

    Examples
    --------
    >>> from pathlib import Path
    >>> from kernelcore import SVC
    >>> from kernelcore.io import write_libsvm_model
    >>> write_libsvm_model(SVC(gamma=0.5).fit([[0], [1]], [-1, 1]), "model.txt")
    >>> Path("model.txt").read_text().splitlines()[:3]
    ['svm_type c_svc', 'kernel_type rbf', 'gamma 0.5']
    """
    model = getattr(model, "best_estimator_", model)
    svm_type = next((name for name, kind in _MACHINES.items() if isinstance(model, kind)), None)
    if svm_type is None:
        raise ValueError(f"LIBSVM's files hold kernelcore's five SVMs; got {type(model).__name__}.")
    check_is_fitted(model)
    kernel_type, constants = _kernel_of(model)
    vectors = _vectors_of(model, zero_based=check.flag("zero_based", zero_based))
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
    content = format_model(text, zero_based=zero_based)
    write_atomically(path, (f"{line}\n".encode() for line in content))


def _vectors_of(model: Any, *, zero_based: bool) -> sp.csr_array:
    """The support vectors, with features numbered as in the file."""
    if isinstance(model.kernel_, Precomputed):
        if zero_based:
            raise ValueError(_SERIALS_START_AT_ONE)
        return sp.csr_array(model.support_[:, None] + 1)
    vectors = sp.csr_array(model.support_vectors_, dtype=np.float64)
    first = 0 if zero_based else 1
    return sp.csr_array(
        (vectors.data, vectors.indices + first, vectors.indptr),
        (vectors.shape[0], vectors.shape[1] + first),
    )


def _kernel_of(model: Any) -> tuple[str, dict[str, float]]:
    kernel = model.kernel_
    if isinstance(kernel, Precomputed):
        return "precomputed", {}
    for name, kind in _KERNELS.items():
        if type(kernel) is kind:
            formula = kernel._formula(model.support_vectors_.shape[1])
            constants = dict(zip(("coef0", "degree"), formula.parameters, strict=False))
            constants["gamma"] = formula.gamma
            if formula.gammas is None and constants.get("degree", 1.0).is_integer():
                return name, {key: constants[key] for key in kernel.get_params()}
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
