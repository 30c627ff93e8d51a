"""The white noise kernel, and its separation from the rest of an expression."""

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import are_float32, as_collection, num_samples
from kernelcore._validation.types import Samples
from kernelcore.kernels._bounded import Bounded
from kernelcore.kernels._expressions import Product, Scaled, Sum
from kernelcore.kernels._hyperparameters import Learnable
from kernelcore.kernels._input_maps import _InputMap
from kernelcore.kernels._kernel import Kernel, Traits
from kernelcore.kernels._rows import Formula


class White(Kernel):
    """Independent noise on each observation: `k(X)` is `noise` times the identity matrix.

    Add it to a kernel so that a `GaussianProcessRegressor` learns the variance of the noise and
    includes it in its standard deviations. Two observations have independent noise even if their
    samples are equal. So `k(X, Y)` is zero, and `k(X, X)` differs from `k(X)`. The samples may be
    of any kind, since only their number is used.

    Other learners see the noise on the diagonal of the Gram matrix of their training samples or,
    in the Nystroem method, of their landmarks. The bounds that depend on a kernel refuse it.

    Parameters
    ----------
    noise : float, default=1.0
        The variance of the noise, at least 0. In the kernel `k + White()` it is addressed as
        `k2__noise`.

    See Also
    --------
    Constant : The same value for every pair of samples.

    Examples
    --------
    >>> from kernelcore.kernels import White
    >>> White(0.5)(["any", "samples"])
    array([[0.5, 0. ],
           [0. , 0.5]])
    >>> White(0.5)(["any"], ["any"])
    array([[0.]])
    """

    _traits = Traits(reader=None, is_thread_safe=True)
    _learnable = (Learnable("noise"),)

    def __init__(self, noise: float = 1.0) -> None:
        self.noise = noise

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        noise = check.real("noise", self.noise, at_least=0)
        dtype, n_rows = np.float32 if are_float32(X, Y) else np.float64, _count(X)
        # The kernel is the dot product of unit vectors: one for each sample of X alone, and
        # otherwise one for each side.
        if Y is None:
            identity = sp.eye_array(n_rows, dtype=dtype, format="csr")
            operator = core.sparse(Formula("linear"), identity, identity, 0)
            operator.recipe = ("identity",)
            return core.power(operator, noise, 1)
        left, right = np.eye(2, dtype=dtype)
        sides = np.tile(left, (n_rows, 1)), np.tile(right, (_count(Y), 1))
        return core.power(core.dense(Formula("linear"), *sides), noise, 1)

    def _max_diagonal(self) -> float:
        return self.noise


def _count(X: Samples) -> int:
    return num_samples(as_collection(X))


def split_noise(kernel: Kernel) -> tuple[Kernel | None, Kernel | None]:
    """Write a kernel as signal + noise, where the noise has a diagonal matrix. None means zero.

    A `White` within a power, an exponential or a normalisation stays in the signal.
    """
    if isinstance(kernel, White):
        return None, kernel
    if isinstance(kernel, Bounded):
        return split_noise(kernel._inner)
    if isinstance(kernel, Scaled | _InputMap):
        signal, noise = split_noise(kernel._inner)
        return signal and kernel._with_children([signal]), noise and kernel._with_children([noise])
    if isinstance(kernel, Sum | Product):
        (signal1, noise1), (signal2, noise2) = map(split_noise, kernel._children())
        if isinstance(kernel, Sum):
            return _sum(signal1, signal2), _sum(noise1, noise2)
        noise = _sum(_product(noise1, kernel.k2), _product(signal1, noise2))
        return _product(signal1, signal2), noise
    return kernel, None


def _sum(first: Kernel | None, second: Kernel | None) -> Kernel | None:
    return Sum(first, second) if first and second else first or second


def _product(first: Kernel | None, second: Kernel | None) -> Kernel | None:
    return Product(first, second) if first and second else None
