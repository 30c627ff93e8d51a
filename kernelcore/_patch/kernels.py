"""Our kernels for scikit-learn's names of kernels, and their products with coefficients."""

from typing import Any

from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.kernel_factory import _NAMED_KERNELS
from kernelcore._patch.wrapper import decline_if
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array
from kernelcore.kernels import Kernel


def require_formula(model: Any) -> None:
    has_none = callable(model.kernel) or model.kernel == "precomputed"
    decline_if(has_none, "the kernel is precomputed or a function")


def named_kernel(name: Any, gamma: float, degree: float, coef0: float) -> Kernel:
    is_ours = name in _NAMED_KERNELS and name not in ("additive_chi2", "precomputed")
    decline_if(not is_ours, "kernelcore computes this kernel differently")
    kernel_class, names = _NAMED_KERNELS[name]
    parameters = {"gamma": gamma, "coef0": coef0}
    if "degree" in names:
        decline_if(degree != int(degree), "the degree is not a whole number")
        parameters["degree"] = int(degree)
    return kernel_class(**{each: parameters[each] for each in names})


def require_definite(model: Any) -> None:
    is_polynomial = model.kernel in ("poly", "polynomial")
    is_indefinite = model.kernel == "sigmoid" or (is_polynomial and model.coef0 < 0)
    decline_if(is_indefinite, "the kernel is indefinite, so the solution depends on the solver")


def kernel_product(kernel: Kernel, queries: Any, stored: Any, coefficients: Array) -> Array:
    """Return K(queries, stored) @ coefficients, without storing the matrix."""
    expansion = KernelExpansion.of_columns(kernel, as_vectors(stored), coefficients.astype(float))
    return expansion(as_vectors(queries)).reshape(-1, *coefficients.shape[1:])
