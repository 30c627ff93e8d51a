"""Our kernels for scikit-learn's names of kernels, and their products with coefficients."""

from typing import Any

from kernelcore._base.expansion import KernelExpansion
from kernelcore._patch.wrapper import Declined, decline_if
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array
from kernelcore.kernels import RBF, Chi2, Kernel, Laplacian, Linear, Polynomial, Sigmoid


def require_formula(model: Any) -> None:
    has_none = callable(model.kernel) or model.kernel == "precomputed"
    decline_if(has_none, "the kernel is precomputed or a function")


def named_kernel(name: Any, gamma: float, degree: float, coef0: float) -> Kernel:
    match name:
        case "linear":
            return Linear()
        case "cosine":
            return Linear().normalized()
        case "poly" | "polynomial" if degree == int(degree):
            return Polynomial(degree=int(degree), gamma=gamma, coef0=coef0)
        case "sigmoid":
            return Sigmoid(gamma=gamma, coef0=coef0)
        case "rbf":
            return RBF(gamma)
        case "laplacian":
            return Laplacian(gamma)
        case "chi2":
            return Chi2(gamma)
    raise Declined("kernelcore computes this kernel differently")


def require_definite(model: Any) -> None:
    is_polynomial = model.kernel in ("poly", "polynomial")
    is_indefinite = model.kernel == "sigmoid" or (is_polynomial and model.coef0 < 0)
    decline_if(is_indefinite, "the kernel is indefinite, so the solution depends on the solver")


def kernel_product(kernel: Kernel, queries: Any, stored: Any, coefficients: Array) -> Array:
    """Return K(queries, stored) @ coefficients, without storing the matrix."""
    expansion = KernelExpansion.of_columns(kernel, as_vectors(stored), coefficients.astype(float))
    return expansion(as_vectors(queries)).reshape(-1, *coefficients.shape[1:])
