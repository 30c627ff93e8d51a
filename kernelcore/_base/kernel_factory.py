"""From a learner's `kernel`, `gamma`, `degree`, `coef0` and `kernel_params` to a kernel object."""

from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any

from sklearn.base import clone

from kernelcore._base.variance import variance
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import is_set, warn_ignored
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import RBF, Chi2, Custom, Kernel, Laplacian, Linear, Polynomial, Sigmoid
from kernelcore.kernels._functions import Pairwise, Precomputed
from kernelcore.kernels._vector import AdditiveChi2

CONSTANTS = ("gamma", "degree", "coef0")
# scikit-learn's names, each with its kernel and the learner's parameters that it takes.
_NAMED: dict[str, tuple[Any, tuple[str, ...]]] = {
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


def make_kernel(learner: Any, X: Samples, weights: Array) -> Kernel:
    """A private copy of the learner's kernel, with gamma worked out for these samples."""
    kernel, constants = learner.kernel, _constants(learner)
    if isinstance(kernel, Kernel):
        return clone(kernel)
    if isinstance(kernel, type):
        raise ValueError(f"kernel must be an object, not a class: write {kernel.__name__}().")
    if callable(kernel):
        # A later set_params(kernel__name=...) must not reach the fitted kernel.
        function = deepcopy(kernel) if hasattr(kernel, "set_params") else kernel
        if _is_pairwise(learner):
            return Pairwise(function, copy(learner.kernel_params))
        return Custom(function)
    kind, names = _NAMED[check.choice("kernel", kernel, _NAMED)]
    gamma = constants["gamma"]
    if "gamma" in names and (isinstance(gamma, str) or (gamma is None and kind is not Chi2)):
        spread = variance(X, weights) if gamma == "scale" else 1.0
        constants["gamma"] = 1 / (X.shape[1] * spread) if spread else 1.0
    return kind(**{name: constants[name] for name in names if constants[name] is not None})


def ignored_by_kernel(learner: Any) -> dict[str, str]:
    """The parameters that the learner's kernel does not read, with the reasons.

    As in scikit-learn, a kernel that is given by name passes over other kernels' constants quietly.
    """
    kernel = learner.kernel
    if isinstance(kernel, type) or not callable(kernel):
        if learner._names_take_kernel_params:
            return {}
        return {"kernel_params": f"with kernel={kernel!r}. Set gamma, degree or coef0 instead"}
    if _is_pairwise(learner):
        return dict.fromkeys(CONSTANTS, "beside a kernel function. Pass it in kernel_params")
    if not hasattr(kernel, "get_params"):
        return dict.fromkeys(CONSTANTS, "beside a kernel function")
    own = [f"kernel__{name}" for name in kernel.get_params()]
    reasons = {"kernel_params": "beside a kernel object, which has parameters of its own"}
    for name in CONSTANTS:
        instead = " or ".join(each for each in own if each.endswith(f"__{name}"))
        advice = f". Set {instead} instead" if instead else f", which has no {name}"
        reasons[name] = f"beside the kernel object {kernel!r}{advice}"
    return reasons


def warn_of_ignored_options(learner: Any) -> None:
    """Warn of the entries of `kernel_params` that a kernel given by name does not read."""
    for name in _options(learner):
        setting = f"kernel_params[{name!r}]"
        if name not in _NAMED[check.choice("kernel", learner.kernel, _NAMED)][1]:
            warn_ignored(learner, setting, f"with kernel={learner.kernel!r}")
        elif is_set(learner, name):
            warn_ignored(learner, setting, f"where {name} itself is set")


def reads_gamma(kernel: Any) -> bool:
    """Whether a gamma can reach this valid value of the parameter `kernel`."""
    if isinstance(kernel, str):
        return "gamma" in _NAMED[kernel][1]
    return isinstance(kernel, Kernel)


def _is_pairwise(learner: Any) -> bool:
    """Whether its callable maps two samples to a number. Gaussian-process kernels map batches."""
    is_object = isinstance(learner.kernel, Kernel) or hasattr(learner.kernel, "clone_with_theta")
    return hasattr(learner, "kernel_params") and not is_object


def _options(learner: Any) -> Mapping[str, Any]:
    """The `kernel_params` that are meant for a kernel given by name."""
    options = getattr(learner, "kernel_params", None)
    if options is not None and not isinstance(options, Mapping):
        raise ValueError(f"kernel_params must be a dict or None; got {options!r}.")
    applies = learner._names_take_kernel_params and isinstance(learner.kernel, str)
    return options if applies and options else {}


def _constants(learner: Any) -> dict[str, Any]:
    """gamma, degree and coef0, checked. One that is not set may come from `kernel_params`."""
    constants = {name: getattr(learner, name) for name in CONSTANTS}
    for name, value in _options(learner).items():
        if name in constants and not is_set(learner, name):
            constants[name] = value
    if constants["degree"] is not None:
        check.real("degree", constants["degree"], at_least=0)
    if constants["coef0"] is not None:
        check.real("coef0", constants["coef0"])
    if isinstance(constants["gamma"], str):
        check.choice("gamma", constants["gamma"], ("scale", "auto"))
    elif constants["gamma"] is not None:
        check.real("gamma", constants["gamma"], at_least=0)
    return constants
