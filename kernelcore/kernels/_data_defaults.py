"""Parameters whose default comes from the training samples, and is fixed by a fit."""

from kernelcore._validation.types import Samples
from kernelcore.kernels._kernel import Kernel


def unset_defaults(kernel: object) -> list[str]:
    """Name the parameters of an expression that a fit will take from its samples."""
    parts = kernel._parts() if isinstance(kernel, Kernel) else []
    return [name for part in parts for name in part._data_defaults if getattr(part, name) is None]


def fix_defaults(kernel: Kernel, X: Samples) -> None:
    """Give those parameters their values for these samples, in place."""
    for leaf, samples in kernel._leaves(X) if unset_defaults(kernel) else ():
        for name in unset_defaults(leaf):
            setattr(leaf, name, leaf._data_defaults[name](samples))
