"""What every kernel can do."""

from abc import ABC, abstractmethod

from sklearn.base import BaseEstimator

from kernelcore._native import core
from kernelcore._types import Array, Samples
from kernelcore.kernels._operator import GramOperator


class Kernel(BaseEstimator, ABC):
    """A function k(x, z) of two samples. Results are float32 if all the data are, else float64."""

    def __call__(self, X: Samples, Y: Samples | None = None) -> Array:
        """The Gram matrix K[i, j] = k(X[i], Y[j]), where Y defaults to X."""
        native = self._bind(X, Y)
        return native.block(single=native.single, mirrored=Y is None)

    def diag(self, X: Samples) -> Array:
        """k(x, x) for each sample."""
        return self.operator(X).diagonal()

    def operator(self, X: Samples, Y: Samples | None = None) -> GramOperator:
        """The Gram matrix as a SciPy `LinearOperator` that is never stored."""
        return GramOperator(self._bind(X, Y), square=Y is None)

    @property
    @abstractmethod
    def is_pds(self) -> bool:
        """Whether its construction proves it positive definite symmetric."""

    @abstractmethod
    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        """Check the parameters and the data, and hand them to the core.

        Row i of the result must depend on X[i] and Y alone, since X holds a model's queries.
        """
