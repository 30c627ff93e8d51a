"""Translation between kernel objects and scikit-learn's kernel, gamma, degree and coef0."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._base.kernel_factory import _NAMED_KERNELS, make_kernel
from kernelcore._validation.types import Samples
from kernelcore.io._sklearn.state import float64_rows
from kernelcore.kernels import Chi2, Custom, Kernel, Linear
from kernelcore.kernels._expressions import Normalized
from kernelcore.kernels._functions import Pairwise, Precomputed
from kernelcore.kernels._vector import AdditiveChi2

# The kernels that scikit-learn's estimators take by name.
LIBSVM_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
PCA_KERNELS = (*LIBSVM_KERNELS, "cosine")
PAIRWISE_KERNELS = (*PCA_KERNELS, "laplacian", "chi2", "additive_chi2")

# A subclass may compute something else, so only these exact classes have a name.
_NAMES = {cls: name for name, (cls, _) in _NAMED_KERNELS.items() if name in PAIRWISE_KERNELS}


def kernel_name(kernel: Any) -> str | None:
    """Return scikit-learn's name for a kernel object, or None if it has none."""
    if type(kernel) is Normalized and type(kernel.kernel) is Linear:
        return "cosine"
    if np.ndim(getattr(kernel, "gamma", 0)) > 0:
        return None
    return _NAMES.get(type(kernel))


def is_libsvm_kernel(kernel: Kernel) -> bool:
    """Tell whether LIBSVM has the kernel. Its polynomials have whole degrees only."""
    name = kernel_name(kernel)
    return name in LIBSVM_KERNELS and float(getattr(kernel, "degree", 1)).is_integer()


def kernel_of(model: Any) -> Kernel:
    """Return the kernel that the fit used or, without a fit, the one that the parameters give.

    In the second case gamma may depend on the data, and is then None.
    """
    if model.__sklearn_is_fitted__():
        return model.kernel_
    kernel = make_kernel(model, np.zeros((1, 1)), np.ones(1))
    is_named = isinstance(model.kernel, str) and kernel_name(kernel) != "chi2"
    gamma = model.gamma
    if gamma is None and model._names_take_kernel_params:
        gamma = (model.kernel_params or {}).get("gamma")
    if is_named and hasattr(kernel, "gamma") and (gamma is None or isinstance(gamma, str)):
        kernel.set_params(gamma=None)
    return kernel


def svm_parameters(model: Any, kernel: Kernel, owner: str) -> dict[str, Any]:
    """State the kernel for one of scikit-learn's SVMs. gamma is None if it is not yet known."""
    if type(kernel) is Custom:
        return {"kernel": kernel.function}
    if not is_libsvm_kernel(kernel):
        raise _no_such_kernel(kernel, owner, LIBSVM_KERNELS)
    parameters = named_parameters(model, kernel)
    if "degree" in parameters:
        parameters["degree"] = int(parameters["degree"])
    return parameters


def pairwise_parameters(
    model: Any, kernel: Kernel, owner: str, names: tuple[str, ...] = PAIRWISE_KERNELS
) -> dict[str, Any]:
    """State the kernel for an estimator of scikit-learn's that calls `pairwise_kernels`."""
    if type(kernel) is Pairwise:
        return {"kernel": kernel.function, "kernel_params": kernel.options, "gamma": None}
    # There, only a Gaussian-process kernel may be a function of two batches.
    if type(kernel) is Custom and hasattr(kernel.function, "clone_with_theta"):
        return {"kernel": kernel.function, "kernel_params": None, "gamma": None}
    if kernel_name(kernel) not in names:
        raise _no_such_kernel(kernel, owner, names)
    unused_gamma = None if isinstance(model.gamma, str) else model.gamma
    parameters = {"kernel_params": None, "gamma": unused_gamma} | named_parameters(model, kernel)
    # None stays where it means what the fit used, so that a refit on other features adapts.
    if model.gamma is None and type(kernel) is not Chi2 and has_default_gamma(model, parameters):
        parameters["gamma"] = None
    return parameters


def has_default_gamma(model: Any, parameters: dict[str, Any]) -> bool:
    """Tell whether gamma is 1 / n_features."""
    return hasattr(model, "n_features_in_") and parameters["gamma"] == 1 / model.n_features_in_


def pairwise_samples(model: Any, kernel: Kernel, stored: Samples) -> Samples:
    """Convert stored samples to the second argument of `pairwise_kernels`."""
    if isinstance(kernel, Precomputed):
        # scikit-learn reads only the number of rows, which must be that of the training samples.
        return np.zeros((model.n_features_in_, 1))
    table = stored if isinstance(stored, list) or sp.issparse(stored) else np.asarray(stored)
    if isinstance(table, list) or table.ndim != 2 or table.dtype.kind not in "biuf":
        raise ValueError(
            f"This {type(model).__name__} applies {kernel!r} to samples that are not rows of "
            "numbers, which scikit-learn's counterpart does not take."
        )
    needs_dense = sp.issparse(stored) and isinstance(kernel, Chi2 | AdditiveChi2)
    return float64_rows(stored.toarray() if needs_dense else stored)


def fitted_kernel(model: Any, gamma: Any) -> Kernel:
    """Build the kernel of an estimator of ours from its parameters and this value of gamma."""
    settings = copy.copy(model)
    settings.gamma = gamma
    no_samples = np.empty((0, getattr(model, "n_features_in_", 1)))
    return make_kernel(settings, no_samples, np.empty(0))


def named_parameters(model: Any, kernel: Kernel) -> dict[str, Any]:
    """Return the kernel's name, and the values of the parameters that it reads."""
    name = kernel_name(kernel)
    assert name is not None
    parameters = {key: getattr(kernel, key) for key in _NAMED_KERNELS[name][1]}
    if "gamma" in parameters and parameters["gamma"] is None and hasattr(model, "n_features_in_"):
        parameters["gamma"] = 1 / model.n_features_in_
    return {"kernel": name} | parameters


def _no_such_kernel(kernel: Kernel, owner: str, names: tuple[str, ...]) -> ValueError:
    return ValueError(
        f"scikit-learn's {owner} has no kernel {kernel!r}. It has {', '.join(names)}, with one "
        f"gamma for all features{' and a whole degree' * (names == LIBSVM_KERNELS)}. Use "
        "kernelcore.save, and serve the model with kernelcore."
    )
