"""What learners share: from `kernel=`, `gamma=` and X to a kernel object bound to checked data."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelcore import _parameters as check
from kernelcore._samples import as_vectors
from kernelcore._types import Array, Samples
from kernelcore.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid

_NAMED: dict[str, tuple[type[Kernel], tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "poly": (Polynomial, ("degree", "gamma", "coef0")),
    "polynomial": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (RBF, ("gamma",)),
    "sigmoid": (Sigmoid, ("gamma", "coef0")),
}


class KernelLearner(BaseEstimator):
    """An estimator with the parameters kernel, gamma, degree and coef0."""

    kernel: Any
    gamma: Any
    degree: Any
    coef0: Any
    kernel_: Kernel

    def _training_samples(self, X: Samples) -> Samples:
        samples = as_vectors(X)
        validate_data(self, X if hasattr(X, "columns") else samples, skip_check_array=True)
        return samples

    def _queries(self, X: Samples) -> Samples:
        check_is_fitted(self, "kernel_")
        if hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True, reset=False)
            return as_vectors(X)
        return validate_data(self, as_vectors(X), skip_check_array=True, reset=False)

    def _make_kernel(self, X: Samples, weights: Array) -> Kernel:
        """A private copy of the kernel, with gamma worked out for these samples."""
        constants = {
            "degree": check.real("degree", self.degree, at_least=0),
            "coef0": check.real("coef0", self.coef0),
            "gamma": self.gamma,
        }
        if isinstance(self.gamma, str):
            check.choice("gamma", self.gamma, ("scale", "auto"))
        elif self.gamma is not None:
            check.real("gamma", self.gamma, at_least=0)
        if isinstance(self.kernel, Kernel):
            return clone(self.kernel)
        kind, names = _NAMED[check.choice("kernel", self.kernel, _NAMED)]
        if "gamma" in names and isinstance(self.gamma, str):
            spread = _variance(X, weights) if self.gamma == "scale" else 1.0
            constants["gamma"] = 1 / (X.shape[1] * spread) if spread else 1.0
        return kind(**{name: constants[name] for name in names})


def _variance(X: Array, weights: Array) -> float:
    """Of all entries, with each row counted by its weight; in float64, and without copying X."""
    shares = weights / weights.max()
    shares /= shares.sum() * X.shape[1]
    step = max(1, 2**16 // X.shape[1])
    pieces = [slice(i, i + step) for i in range(0, len(X), step)]
    origin = X[np.argmax(weights), 0]  # so that constant data give exactly zero

    def moment(piece: slice, centre: float, power: int) -> float:
        deviations = np.subtract(X[piece], centre, dtype=np.float64)
        deviations[shares[piece] == 0] = 0
        return float(np.einsum("ij,i->", deviations**power, shares[piece]))

    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(origin) + sum(moment(piece, origin, 1) for piece in pieces)
        variance = sum(moment(piece, mean, 2) for piece in pieces)
    if not np.isfinite(variance) or 0 < variance < 1e-300:
        raise ValueError("The variance of X is outside the range of float64. Scale the data.")
    return variance
