"""The basic kernels of an expression, each with the samples that it is given."""

from collections.abc import Iterator

from kernelcore._validation.types import Samples
from kernelcore.kernels._algebra import Kernel, _check_kernel, _InputMap
from kernelcore.kernels._translated import Translated


def leaves(kernel: Kernel, X: Samples) -> Iterator[tuple[Kernel, Samples]]:
    """Yield each kernel that has no operands, and `X` as the maps above that kernel leave it."""
    if isinstance(kernel, _InputMap | Translated):
        yield from leaves(kernel._inner, kernel._map_arguments(X, None)[0])
    elif kernel._operands:
        for name in kernel._operands:
            yield from leaves(_check_kernel(name, getattr(kernel, name)), X)
    else:
        yield kernel, X
