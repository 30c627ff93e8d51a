"""The state that all estimators share: parameters, input features and stored samples."""

import inspect
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import (
    decomposition,
    gaussian_process,
    get_config,
    kernel_approximation,
    kernel_ridge,
    svm,
)

from kernelcore._validation.samples import as_collection, as_vectors
from kernelcore._validation.types import Samples
from kernelcore.kernels import Kernel
from kernelcore.kernels._functions import Precomputed

_INTERFACE_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "_sklearn_output_config")
_MODULES = (svm, kernel_ridge, kernel_approximation, decomposition, gaussian_process)


def sklearn_class(name: str) -> Any:
    """Return scikit-learn's own class, even if scikit-learn-intelex has replaced it."""
    found = next(getattr(module, name) for module in _MODULES if hasattr(module, name))
    namesakes = (base for base in found.__mro__ if base.__name__ == name)
    return next(base for base in namesakes if base.__module__.startswith("sklearn."))


def new_like(model: Any, cls: Any, **overrides: Any) -> Any:
    """Create a `cls` with the model's input features, `set_output` choice and shared parameters."""
    parameters = model.get_params(deep=False) | overrides
    accepted = inspect.signature(cls).parameters
    result = cls(**{name: value for name, value in parameters.items() if name in accepted})
    copy_interface(model, result)
    return result


def copy_interface(source: Any, target: Any) -> None:
    """Copy the number and names of the input features, and the choice made by `set_output`."""
    for name in _INTERFACE_ATTRIBUTES:
        if name in vars(source):
            setattr(target, name, getattr(source, name))


def float64_rows(X: Samples) -> Samples:
    """Convert rows to the one form that scikit-learn's LIBSVM and skl2onnx both read.

    scikit-learn would compute the kernel of float32 rows in float32, whereas we never do.
    """
    if not sp.issparse(X):
        return np.ascontiguousarray(X, dtype=np.float64)
    # This constructor picks 32-bit indices wherever they suffice, which LIBSVM needs.
    rows = sp.csr_matrix((X.data, X.indices, X.indptr), X.shape, np.float64)
    return sp.csr_array(rows) if get_config().get("sparse_interface") == "sparray" else rows


def samples_to_store(kernel: Kernel, X: Samples) -> Samples:
    """Convert scikit-learn's training samples to the form in which our estimators store them."""
    if isinstance(kernel, Precomputed):
        return np.empty((0, 0))
    return as_vectors(X) if kernel._traits.takes_vectors else as_collection(X)
