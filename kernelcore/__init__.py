"""Fast kernel methods on a C++ core."""

from kernelcore import bounds, io, kernels, mercer, ridge, svm
from kernelcore._config import __version__, show_config
from kernelcore.io import load, save
from kernelcore.ridge import KernelRidge
from kernelcore.svm import SVC, SVCCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "KernelRidge",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "__version__",
    "bounds",
    "io",
    "kernels",
    "load",
    "mercer",
    "ridge",
    "save",
    "show_config",
    "svm",
]
