"""The prior of a Gaussian process, as a signal and independent noise."""

from functools import cached_property

import numpy as np

from kernelcore._validation.samples import num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Constant, Kernel, Scaled, Sum, White
from kernelcore.kernels._input_gradient import diagonal_gradients
from kernelcore.kernels._noise import split_noise


class Prior:
    """A native kernel, split into `signal` and the variance of its white terms."""

    def __init__(self, kernel: Kernel) -> None:
        signal, self._white = split_noise(kernel)
        self.signal = signal or Constant(0)

    @cached_property
    def constant_noise(self) -> float | None:
        """The noise's variance, if its form shows that it is the same for all samples."""
        if self._white is None:
            return 0.0
        is_constant = all(isinstance(part, White | Sum | Scaled) for part in self._white._parts())
        return float(self._white._max_diagonal()) if is_constant else None

    def variance_gradients(self, X: Samples) -> Array:
        """Return the gradient of each sample's variance, noise included."""
        return diagonal_gradients(self.signal + _as_constant(self._white or Constant(0)), X)

    def noise(self, X: Samples) -> Array:
        if self._white is None:
            return np.zeros(num_samples(X))
        return self._white._bind(X, X).diagonal()

    def means(self, X: Samples) -> Array:
        return np.zeros((num_samples(X), 1))

    def means_and_variances(self, X: Samples) -> tuple[Array, Array]:
        return self.means(X), (self.signal._bind(X, X).diagonal() + self.noise(X)).clip(min=0)

    def covariance(self, X: Samples) -> Array:
        operator = self.signal._bind(X, None)
        matrix = operator.block(mirrored=operator.symmetric)
        matrix.flat[:: len(matrix) + 1] += self.noise(X)
        return matrix


def _as_constant(noise: Kernel) -> Kernel:
    """Return a kernel whose k(x, x) is the noise's variance, even between two sets of samples."""
    if isinstance(noise, White):
        return Constant(noise.noise)
    return noise._with_children(map(_as_constant, noise._children()))
