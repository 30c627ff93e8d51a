"""Parameters whose default comes from the training samples, and is fixed by a fit."""

import numpy as np

from kernelcore._validation.samples import take
from kernelcore._validation.types import Samples
from kernelcore.kernels._kernel import Kernel
from kernelcore.kernels._tabular.kernel import Tabular
from kernelcore.kernels._vector import VectorKernel


def unset_defaults(kernel: object) -> list[str]:
    """Name the parameters of an expression that a fit will take from its samples."""
    parts = kernel._parts() if isinstance(kernel, Kernel) else []
    return [name for part in parts for name in part._data_defaults if getattr(part, name) is None]


def is_from_a_fit(kernel: object) -> bool:
    """Tell whether an expression holds a part that can only have come from some samples."""
    parts = kernel._parts() if isinstance(kernel, Kernel) else []
    return any(isinstance(part, Tabular) and part.encoding is not None for part in parts)


def fix_defaults(kernel: Kernel, X: Samples) -> None:
    """Give those parameters their values for these samples, in place."""
    for leaf, samples in kernel._leaves(X) if unset_defaults(kernel) else ():
        for name in unset_defaults(leaf):
            setattr(leaf, name, leaf._data_defaults[name](samples))


def fix_gammas(kernel: Kernel, X: Samples) -> None:
    """Replace each gamma of None by the value that it has on rows as long as these, in place."""
    for leaf, rows in kernel._leaves(take(X, np.arange(1))):
        if isinstance(leaf, VectorKernel) and getattr(leaf, "gamma", 0) is None:
            vars(leaf)["gamma"] = leaf._formula_and_rows(rows, None)[0].gamma
