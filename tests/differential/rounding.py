"""Bounds on float64 rounding, from which the checks take their tolerances."""

from dataclasses import dataclass

import numpy as np
from reference import plain_gram

from kernelcore import kernels

# Twice the unit roundoff, so a bound in EPS covers the library and the reference together.
EPS = float(np.finfo(np.float64).eps)
EPS32 = float(np.finfo(np.float32).eps)
# The manual promises this accuracy for kernels whose values are at most 1.
DOCUMENTED_ACCURACY = 1e-12
# The operations around a dot product, among them those that compute gamma="scale".
OTHER_OPERATIONS = 32


@dataclass(frozen=True)
class Gram:
    """Reference kernel values, and a bound on how far the library's may be from each."""

    values: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, kernel, X, Y):
        return cls(plain_gram(kernel, X, Y), entry_errors(kernel, X, Y))

    def block(self, rows, columns):
        index = np.ix_(rows, columns)
        return Gram(self.values[index], self.errors[index])

    def times(self, a):
        """K a, and a bound on the error of each sum."""
        terms = np.count_nonzero(a, axis=0).max(initial=0)
        errors = self.errors @ np.abs(a) + terms * EPS * (np.abs(self.values) @ np.abs(a))
        return self.values @ a, errors

    def noise(self):
        """The norm of the perturbation for which a backward stable factorisation is exact."""
        return np.linalg.norm(self.errors) + len(self.values) * EPS * np.linalg.norm(self.values)


def entry_errors(kernel, X, Y):
    """To first order. A dot product of d terms is within d EPS |x| |z|."""
    unit = (X.shape[1] + OTHER_OPERATIONS) * EPS
    lengths = np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(Y, axis=1))
    match kernel:
        case kernels.Linear():
            return unit * lengths
        case kernels.Polynomial():
            size = kernel.gamma * lengths + abs(kernel.coef0)
            return kernel.degree * unit * size**kernel.degree
        case kernels.Sigmoid():
            return DOCUMENTED_ACCURACY + unit * (kernel.gamma * lengths + abs(kernel.coef0))
        case kernels.RBF() | kernels.Laplacian() | kernels.Matern() | kernels.Chi2():
            return np.full(lengths.shape, DOCUMENTED_ACCURACY + unit)
        case kernels.Constant():
            return np.full(lengths.shape, unit * kernel.value)
        case kernels.Sum():
            return entry_errors(kernel.k1, X, Y) + entry_errors(kernel.k2, X, Y)
        case kernels.Product():
            first, second = Gram.of(kernel.k1, X, Y), Gram.of(kernel.k2, X, Y)
            return first.errors * np.abs(second.values) + second.errors * np.abs(first.values)
        case kernels.Scaled():
            return kernel.coefficient * entry_errors(kernel.kernel, X, Y)
        case kernels.Power():
            inner = Gram.of(kernel.kernel, X, Y)
            size = np.abs(inner.values) + inner.errors
            return kernel.exponent * size ** (kernel.exponent - 1) * inner.errors
        case kernels.OnColumns():
            return entry_errors(kernel.kernel, X[:, kernel.columns], Y[:, kernel.columns])
        case kernels.Normalized():
            # The value and the product of the two norms each have the inner relative error.
            degree = getattr(kernel.kernel, "degree", 1)
            return np.full(lengths.shape, 2 * degree * unit)
    raise NotImplementedError(kernel)
