"""Conversion between fitted SVMs and the content of LIBSVM's model files."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from kernelcore._base.ownership import make_read_only
from kernelcore._files.lines import write_text
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array
from kernelcore.io._libsvm.text_format import ModelFile, format_model, parse_model
from kernelcore.io._sklearn.kernel_names import fitted_kernel, is_libsvm_kernel, named_parameters
from kernelcore.kernels._functions import Precomputed
from kernelcore.svm import _LIBSVM_TYPES, _pairs
from kernelcore.svm._pairwise_expansion import libsvm_expansion

_ZERO_BASED_PRECOMPUTED_MESSAGE = (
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
        The model file. A name that ends with .gz, .bz2 or .xz stands for a compressed file.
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
        If the file is not UTF-8 text; if it is damaged or lacks its last line end, in which case
        the message gives the line; if `n_features` is too small, or is missing for a precomputed
        kernel; if `zero_based` contradicts the file; or if the model is one of the unsupported
        ones in the notes.
    OSError
        If the file cannot be read.

    See Also
    --------
    write_libsvm_model : Writes such a file.

    Notes
    -----
    As in LIBSVM, a tied vote goes to the label that the file lists first. A classifier with
    probabilities predicts as `svm-predict -b 1` does; set `probability=False` for the vote. A
    regressor's noise scale and a one-class model's density marks are kept for `write_libsvm_model`.

    A classifier of one class always predicts it, with the probability 1, and has no decision
    function. A `rho` of NaN is not supported. An infinite `rho` becomes a finite intercept that
    gives the same predictions. It is not supported in a regressor, with probabilities, or where the
    sum of kernel values is unbounded, as for a one-class model with the linear or polynomial
    kernel.

    Examples
    --------
    >>> from kernelcore import SVC
    >>> from kernelcore.io import read_libsvm_model, write_libsvm_model
    >>> write_libsvm_model(SVC().fit([[0, 0], [1, 1]], [-1, 1]), "model.txt")
    >>> model = read_libsvm_model("model.txt", n_features=2)
    >>> model.predict([[0.1, 0.2], [0.9, 0.8]]).tolist()
    [-1, 1]
    """
    numbering = None if zero_based == "auto" else check.flag("zero_based", zero_based)
    return to_estimator(parse_model(Path(path)), path, n_features, numbering)


def to_estimator(
    file: ModelFile, path: object, n_features: int | None, zero_based: bool | None
) -> Any:
    """Build a fitted SVM. The arguments after `file` are those of `read_libsvm_model`.

    A `zero_based` of None stands for "auto".
    """
    name = "poly" if file.kernel_type == "polynomial" else file.kernel_type
    model = _LIBSVM_TYPES[file.svm_type](kernel=name, **file.kernel_parameters)
    support, n_support = np.arange(file.vectors.shape[0]), file.n_support
    dual_coef, intercepts = file.dual_coef, -_finite_rho(path, file)
    if file.labels is not None:
        order = np.argsort(file.labels)
        reordering = _pairs.ClassReordering(order)
        support, n_support, dual_coef = reordering.coefficients(dual_coef, n_support)
        intercepts = reordering.antisymmetric(intercepts)
        model.classes_, model.class_weight_ = file.labels[order], np.ones(len(order))
        model.probability = file.probA is not None
        model.probA_ = np.empty(0) if file.probA is None else reordering.symmetric(file.probA)
        model.probB_ = np.empty(0) if file.probB is None else reordering.antisymmetric(file.probB)
        if (order != np.arange(len(order))).any():
            model._tie_order = np.argsort(order)
    elif file.has_probabilities:
        model._libsvm_calibration = file.density_marks if file.probA is None else file.probA
    if file.kernel_type == "precomputed":
        support = _training_positions(path, file, n_features, zero_based)[support]
        vectors, model.shape_fit_ = np.empty((0, 0)), (n_features, n_features)
    else:
        vectors = _numbered_from_zero(path, file.vectors, n_features, zero_based)[support]
        model.shape_fit_ = vectors.shape
    kernel = fitted_kernel(model, model.gamma)
    model._set_support(support, libsvm_expansion(kernel, vectors, dual_coef, intercepts, n_support))
    if n_features is not None:
        model.n_features_in_ = n_features
    model.fit_status_ = 0
    make_read_only(vars(model))
    return model


def _numbered_from_zero(
    path: object, vectors: sp.csr_array, n_features: int | None, zero_based: bool | None
) -> sp.csr_array:
    has_zero = (vectors.indices == 0).any()
    if zero_based is False and has_zero:
        raise ValueError(f"{path} has a feature 0, but zero_based is False.")
    first_index = 0 if zero_based or has_zero else 1
    width = max(vectors.shape[1] - first_index, 1)
    if n_features is not None:
        width = check.integer("n_features", n_features, at_least=width)
    return _renumbered(vectors, -first_index, width)


def _renumbered(vectors: sp.csr_array, shift: int, width: int) -> sp.csr_array:
    entries = vectors.data, vectors.indices + shift, vectors.indptr
    return sp.csr_array(entries, (vectors.shape[0], width))


def _training_positions(
    path: object, file: ModelFile, n_features: int | None, zero_based: bool | None
) -> Array:
    """Return the index of each support vector among the columns of a precomputed matrix."""
    if n_features is None:
        # Only the width can show that queries still have the serial numbers in their first column.
        raise ValueError(
            f"{path} has a precomputed kernel, which is supported only with n_features. Pass the "
            "number of training samples, and predict from that many columns of kernel values: "
            "drop the column of serial numbers that LIBSVM's data files begin with."
        )
    if zero_based:
        raise ValueError(_ZERO_BASED_PRECOMPUTED_MESSAGE)
    serials = file.vectors.data.astype(np.intp)
    check.integer("n_features", n_features, at_least=int(serials.max(initial=1)))
    return serials - 1


def _finite_rho(path: object, file: ModelFile) -> Array:
    """Replace each infinite rho by a finite one that gives the same predictions.

    An infinite rho fixes the sign of the decision value. So does any rho that exceeds a bound on
    the sum of the kernel terms.
    """
    infinite = np.isinf(file.rho)
    if not infinite.any():
        return file.rho
    magnitudes = np.abs(file.dual_coef)
    by_pair = magnitudes if file.labels is None else _pairs.by_pair(magnitudes, file.n_support)
    max_sum = by_pair.sum(axis=1)
    is_bounded = file.kernel_type in ("rbf", "sigmoid") or not max_sum[infinite].any()
    if file.svm_type.endswith("svr") or not is_bounded:
        raise ValueError(
            f"{path} has an infinite rho, which is not supported in a {file.svm_type} model with "
            f"the {file.kernel_type} kernel. Such a model gives one answer to every query; "
            "svm-train writes it for nu = 1, so train again with a smaller nu."
        )
    return np.where(infinite, np.copysign(max_sum + 1, file.rho), file.rho)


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
        content or all of the new. A pipe or a device is written to directly. A name that ends with
        .gz, .bz2 or .xz gives a compressed file.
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
        If the file cannot be written, or exists without write permission.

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
    file = to_model_file(getattr(model, "best_estimator_", model), zero_based=zero_based)
    if zero_based:
        file = dataclasses.replace(file, vectors=_with_feature_zero(file.vectors))
    write_text(Path(path), format_model(file))


def to_model_file(model: Any, *, zero_based: bool) -> ModelFile:
    """Describe a fitted SVM in LIBSVM's terms."""
    svm_type = next((name for name, cls in _LIBSVM_TYPES.items() if isinstance(model, cls)), None)
    if svm_type is None:
        raise ValueError(f"LIBSVM's files hold kernelcore's five SVMs; got {type(model).__name__}.")
    check_is_fitted(model)
    kinds = svm_type, *_libsvm_kernel(model)
    vectors = _numbered_as_in_file(model, zero_based=check.flag("zero_based", zero_based))
    if not hasattr(model, "classes_"):
        dual_coef = model._dense_dual_coef()
        file = ModelFile(*kinds, vectors, dual_coef, -model.intercept_, model.n_support_)
        calibration = getattr(model, "_libsvm_calibration", None)
        if svm_type == "one_class":
            return dataclasses.replace(file, density_marks=calibration)
        return dataclasses.replace(file, probA=calibration)
    order = np.arange(len(model.classes_)) if model._tie_order is None else model._tie_order
    reordering, sign = _pairs.ClassReordering(order), model._libsvm_sign()
    dual_coef = sign * model._dense_dual_coef()
    support, n_support, dual_coef = reordering.coefficients(dual_coef, model.n_support_)
    rho = reordering.antisymmetric(-sign * model.intercept_)
    labels = _integer_labels(model.classes_)[order]
    file = ModelFile(*kinds, vectors[support], dual_coef, rho, n_support, labels)
    if len(model.probA_) or (len(order) == 1 and model._wants_probabilities()):
        A, B = reordering.symmetric(model.probA_), reordering.antisymmetric(model.probB_)
        return dataclasses.replace(file, probA=A, probB=B)
    return file


def constant_model_file(estimator: Any, label: int) -> ModelFile:
    """Describe the classifier that LIBSVM gives for one class. `estimator` need not be fitted."""
    svm_type = next(name for name, cls in _LIBSVM_TYPES.items() if isinstance(estimator, cls))
    kernel_type = "polynomial" if estimator.kernel == "poly" else estimator.kernel
    sigmoids = [np.empty(0) if estimator.probability else None] * 2
    kinds = svm_type, kernel_type, estimator.get_params()
    no_terms = sp.csr_array((0, 1)), np.empty((0, 0)), np.empty(0), np.zeros(1, int)
    return ModelFile(*kinds, *no_terms, np.array([label]), *sigmoids)


def _with_feature_zero(vectors: sp.csr_array) -> sp.csr_array:
    """Store a feature 0 even if it is zero, since nothing else shows where the numbering starts."""
    if vectors.shape[0] == 0 or (vectors.indices == 0).any():
        return vectors
    indptr = np.r_[0, vectors.indptr[1:] + 1]
    return sp.csr_array((np.r_[0, vectors.data], np.r_[0, vectors.indices], indptr), vectors.shape)


def _numbered_as_in_file(model: Any, *, zero_based: bool) -> sp.csr_array:
    """Return the support vectors, with their features numbered as in the file."""
    if isinstance(model.kernel_, Precomputed):
        if zero_based:
            raise ValueError(_ZERO_BASED_PRECOMPUTED_MESSAGE)
        return sp.csr_array(model.support_[:, None] + 1)
    expansion = model._expansion()
    vectors = sp.csr_array(expansion.from_origin(expansion.samples), dtype=np.float64)
    return vectors if zero_based else _renumbered(vectors, 1, vectors.shape[1] + 1)


def _libsvm_kernel(model: Any) -> tuple[str, dict[str, float]]:
    """Return LIBSVM's kernel_type for the fitted kernel, and that kernel's parameters."""
    if not is_libsvm_kernel(model.kernel_):
        raise ValueError(
            f"LIBSVM has no kernel {model.kernel_!r}; it has linear, polynomial, rbf, sigmoid, "
            "precomputed. Use kernelcore.save."
        )
    parameters = named_parameters(model, model.kernel_)
    name = parameters.pop("kernel").replace("poly", "polynomial")
    return name, {key: float(value) for key, value in parameters.items()}


def _integer_labels(classes: Array) -> Array:
    labels = classes.tolist()
    if not all(isinstance(c, int | float) and c == int(c) and abs(c) < 2**31 for c in labels):
        raise ValueError(
            f"LIBSVM's labels are 32-bit integers, but the classes are {labels[:5]}. "
            "Encode them with LabelEncoder before fitting, or use kernelcore.save."
        )
    return np.array(labels, np.int64)
