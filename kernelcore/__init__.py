"""Fast kernel methods on a C++ core."""

from kernelcore import bounds, kernels, ridge, svm
from kernelcore._config import __version__, show_config
from kernelcore.ridge import KernelRidge
from kernelcore.svm import SVC, SVR

__all__ = [
    "SVC",
    "SVR",
    "KernelRidge",
    "__version__",
    "bounds",
    "kernels",
    "ridge",
    "show_config",
    "svm",
]
