"""Fast kernel methods on a C++ core."""

from kernelcore import bounds, io, kernels, mercer, ridge, svm
from kernelcore._config import __version__, show_config
from kernelcore.ridge import KernelRidge
from kernelcore.svm import SVC, SVR

__all__ = [
    "SVC",
    "SVR",
    "KernelRidge",
    "__version__",
    "bounds",
    "io",
    "kernels",
    "mercer",
    "ridge",
    "show_config",
    "svm",
]
