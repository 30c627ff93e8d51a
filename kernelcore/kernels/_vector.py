"""Kernels on rows of numbers. A gamma of None means 1 / n_features, as in scikit-learn."""

from abc import abstractmethod
from typing import NamedTuple

from kernelcore import _parameters as check
from kernelcore._native import core
from kernelcore._samples import as_vectors
from kernelcore._types import Samples
from kernelcore.kernels._base import Kernel


class Formula(NamedTuple):
    """A form of csrc/gram/formula.hpp, with its constants."""

    form: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: float = 1.0


class VectorKernel(Kernel):
    @abstractmethod
    def _formula(self, features: int) -> Formula:
        """Check the parameters, and state the kernel for rows of this length."""

    @property
    def is_pds(self) -> bool:
        return True

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        X = as_vectors(X)
        Y = X if Y is None else as_vectors(Y, "Y")
        if X.shape[1] != Y.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but Y has {Y.shape[1]}.")
        return core.dense(self._formula(X.shape[1]), X, Y)


def _gamma(gamma: object, features: int) -> float:
    return 1 / features if gamma is None else check.real("gamma", gamma, at_least=0)


class Linear(VectorKernel):
    """k(x, z) = x.z"""

    def _formula(self, features: int) -> Formula:
        return Formula("linear")


class Polynomial(VectorKernel):
    """k(x, z) = (gamma x.z + coef0)^degree

    It is positive definite for a whole degree and coef0 >= 0. A gamma of None is 1 / n_features.
    """

    def __init__(self, degree: float = 3, gamma: float | None = None, coef0: float = 1.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def is_pds(self) -> bool:
        formula = self._formula(1)
        return formula.coef0 >= 0 and formula.degree.is_integer()

    def _formula(self, features: int) -> Formula:
        return Formula(
            "polynomial",
            _gamma(self.gamma, features),
            check.real("coef0", self.coef0),
            check.real("degree", self.degree, at_least=0),
        )


class RBF(VectorKernel):
    """k(x, z) = exp(-gamma |x - z|^2), the Gaussian kernel of width sigma = 1 / sqrt(2 gamma).

    A gamma of None is 1 / n_features.
    """

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    def _formula(self, features: int) -> Formula:
        return Formula("gaussian", _gamma(self.gamma, features))


class Sigmoid(VectorKernel):
    """k(x, z) = tanh(gamma x.z + coef0)

    It is not positive definite, whatever its parameters: learners accept it, bounds refuse it.
    A gamma of None is 1 / n_features.
    """

    def __init__(self, gamma: float | None = None, coef0: float = 1.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def is_pds(self) -> bool:
        return False

    def _formula(self, features: int) -> Formula:
        return Formula("sigmoid", _gamma(self.gamma, features), check.real("coef0", self.coef0))
