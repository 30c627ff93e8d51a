"""Building a kernel object from `kernel`, `gamma`, `degree`, `coef0` and `kernel_params`."""

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from sklearn.base import clone

from kernelcore._base.variance import variances
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import is_set, warn_ignored
from kernelcore._validation.samples import take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import RBF, Chi2, Custom, Kernel, Laplacian, Linear, Polynomial, Sigmoid
from kernelcore.kernels._data_defaults import fix_defaults, unset_defaults
from kernelcore.kernels._functions import Pairwise, Precomputed
from kernelcore.kernels._owned import owned
from kernelcore.kernels._vector import AdditiveChi2

_KERNEL_PARAMETERS = ("gamma", "degree", "coef0")
# Each of scikit-learn's kernel names maps to its class and to the parameters that the class takes.
_NAMED_KERNELS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "poly": (Polynomial, ("degree", "gamma", "coef0")),
    "polynomial": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (RBF, ("gamma",)),
    "sigmoid": (Sigmoid, ("gamma", "coef0")),
    "laplacian": (Laplacian, ("gamma",)),
    "chi2": (Chi2, ("gamma",)),
    "additive_chi2": (AdditiveChi2, ()),
    "cosine": (lambda: Linear().normalized(), ()),
    "precomputed": (Precomputed, ()),
}


def make_kernel(estimator: Any, X: Samples, weights: Array) -> Kernel:
    """Return a private copy of the estimator's kernel, with gamma computed for `X`."""
    kernel, parameters = estimator.kernel, _kernel_parameters(estimator)
    if isinstance(kernel, Kernel):
        if unset_defaults(kernel := clone(kernel)):
            fix_defaults(kernel, take(X, weights.nonzero()[0]))
        return kernel
    if isinstance(kernel, type):
        raise ValueError(f"kernel must be an object, not a class: write {kernel.__name__}().")
    if callable(kernel):
        # A later set_params(kernel__name=...) must not reach the fitted kernel.
        function = deepcopy(kernel) if hasattr(kernel, "set_params") else kernel
        if _is_pairwise_function(estimator):
            return Pairwise(function, owned(estimator.kernel_params))
        return Custom(function)
    kernel_class, names = _NAMED_KERNELS[check.choice("kernel", kernel, _NAMED_KERNELS)]
    gamma = parameters.get("gamma", None if kernel_class is Chi2 else "auto")
    if "gamma" in names and isinstance(gamma, str):
        variance = variances(X, weights).capped if gamma == "scale" else 1.0
        parameters["gamma"] = gamma_for_variance(kernel, X.shape[1], variance)
    return kernel_class(**{name: parameters[name] for name in names if name in parameters})


def is_precomputed(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def reader_of(kernel: Any) -> Callable[..., Samples]:
    """Return the function that validates samples for the kernel that this parameter stands for."""
    if isinstance(kernel, Kernel):
        return kernel._traits.read
    kernel_class = Custom if callable(kernel) else Precomputed if is_precomputed(kernel) else RBF
    return kernel_class._traits.read


def gamma_for_variance(kernel: str, n_features: int, variance: float) -> float:
    """Return the gamma that makes the named kernel independent of the data's unit."""
    # These two add up the differences themselves, and the others their squares or products.
    scale = math.sqrt(variance) if kernel in ("laplacian", "chi2") else variance
    return 1 / (n_features * scale) if scale else 1.0


def parameters_ignored_by_kernel(estimator: Any) -> dict[str, str]:
    """Map each parameter that the estimator's kernel does not read to the reason.

    As in scikit-learn, a kernel that is given by name ignores the parameters of other kernels
    without a warning.
    """
    kernel = estimator.kernel
    if isinstance(kernel, type) or not callable(kernel):
        if estimator._names_take_kernel_params:
            return {}
        return {"kernel_params": f"with kernel={kernel!r}. Set gamma, degree or coef0 instead"}
    if _is_pairwise_function(estimator):
        reason = "beside a kernel function. Pass it in kernel_params"
        return dict.fromkeys(_KERNEL_PARAMETERS, reason)
    if not hasattr(kernel, "get_params"):
        return dict.fromkeys(_KERNEL_PARAMETERS, "beside a kernel function")
    nested_names = [f"kernel__{name}" for name in kernel.get_params()]
    reasons = {"kernel_params": "beside a kernel object, which has parameters of its own"}
    for name in _KERNEL_PARAMETERS:
        instead = " or ".join(each for each in nested_names if each.endswith(f"__{name}"))
        advice = f". Set {instead} instead" if instead else f", which has no {name}"
        reasons[name] = f"beside the kernel object {kernel!r}{advice}"
    return reasons


def warn_of_ignored_kernel_params(estimator: Any) -> None:
    """Warn of the entries of `kernel_params` that a kernel given by name does not read."""
    for name in _named_kernel_params(estimator):
        setting = f"kernel_params[{name!r}]"
        if name not in _NAMED_KERNELS[check.choice("kernel", estimator.kernel, _NAMED_KERNELS)][1]:
            warn_ignored(estimator, setting, f"with kernel={estimator.kernel!r}")
        elif is_set(estimator, name):
            warn_ignored(estimator, setting, f"where {name} itself is set")


def reads_gamma(kernel: Any) -> bool:
    """Return whether `kernel` can be given a gamma."""
    if isinstance(kernel, str):
        return "gamma" in _NAMED_KERNELS[check.choice("kernel", kernel, _NAMED_KERNELS)][1]
    return isinstance(kernel, Kernel)


def _is_pairwise_function(estimator: Any) -> bool:
    """Return whether a callable `kernel` maps two single samples to a number.

    Kernel objects map two batches to a matrix instead, and so do scikit-learn's Gaussian-process
    kernels.
    """
    kernel = estimator.kernel
    is_object = isinstance(kernel, Kernel) or hasattr(kernel, "clone_with_theta")
    return hasattr(estimator, "kernel_params") and not is_object


def _named_kernel_params(estimator: Any) -> Mapping[str, Any]:
    """Return the entries of `kernel_params` that are meant for a kernel given by name."""
    kernel_params = getattr(estimator, "kernel_params", None)
    if kernel_params is not None and not isinstance(kernel_params, Mapping):
        raise ValueError(f"kernel_params must be a dict or None; got {kernel_params!r}.")
    applies = estimator._names_take_kernel_params and isinstance(estimator.kernel, str)
    return kernel_params if applies and kernel_params else {}


def _kernel_parameters(estimator: Any) -> dict[str, Any]:
    """Validate and return those of gamma, degree and coef0 that are not None.

    A parameter that is at its default may take its value from `kernel_params`.
    """
    parameters = {name: getattr(estimator, name) for name in _KERNEL_PARAMETERS}
    for name, value in _named_kernel_params(estimator).items():
        if name in parameters and not is_set(estimator, name):
            parameters[name] = value
    given = {name: value for name, value in parameters.items() if value is not None}
    for name, value in given.items():
        if name == "gamma" and isinstance(value, str):
            check.choice(name, value, ("scale", "auto"))
        else:
            check.real(name, value, at_least=None if name == "coef0" else 0)
    return given
