"""Our kernels for scikit-learn's names of kernels, and their products with coefficients."""

from typing import Any

import numpy as np

from kernelcore._base.predictor import Expansions, Predictor
from kernelcore._patch.wrapper import Declined
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array
from kernelcore.kernels import RBF, Chi2, Kernel, Laplacian, Linear, Polynomial, Sigmoid

NO_FORMULA = "the kernel is precomputed or a function"
INDEFINITE = "the kernel is indefinite, so the solution depends on the solver"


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
    raise Declined(NO_FORMULA if callable(name) or name == "precomputed" else "of its kernel")


def is_indefinite(model: Any) -> bool:
    is_polynomial = model.kernel in ("poly", "polynomial")
    return model.kernel == "sigmoid" or (is_polynomial and model.coef0 < 0)


def kernel_product(kernel: Kernel, queries: Any, stored: Any, coefficients: Array) -> Array:
    """Return K(queries, stored) @ coefficients, without storing the matrix."""
    functions = Expansions.of(coefficients.reshape(len(coefficients), -1).T.astype(np.float64))
    sums = Predictor(kernel, as_vectors(stored), functions)(as_vectors(queries))
    return sums.reshape(-1, *coefficients.shape[1:])
