"""The names that `import kernelcore` provides."""

from kernelcore import (
    bounds,
    cluster,
    decomposition,
    density,
    exceptions,
    explain,
    gaussian_process,
    io,
    kernels,
    layers,
    logistic,
    mercer,
    neighbors,
    plot,
    ridge,
    stats,
    svm,
    tabular,
)
from kernelcore._backends.config import config_context, get_config, set_config
from kernelcore._compression import compress
from kernelcore._patch import patch_sklearn, unpatch_sklearn
from kernelcore._runtime.config import __version__, show_config
from kernelcore.cluster import KernelKMeans, KernelKMedoids, SpectralClustering
from kernelcore.decomposition import KernelPCA
from kernelcore.density import KernelDensity
from kernelcore.exceptions import KernelOverflowError
from kernelcore.gaussian_process import GaussianProcessRegressor
from kernelcore.io import load, save
from kernelcore.logistic import KernelLogisticRegression
from kernelcore.neighbors import KernelNeighborsClassifier, KernelNeighborsRegressor, NearestMedoid
from kernelcore.ridge import KernelRidge, KernelRidgeCV, Nystroem, NystroemRidge
from kernelcore.svm import SVC, SVCCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM
from kernelcore.tabular import TabularClassifier, TabularRegressor

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "GaussianProcessRegressor",
    "KernelDensity",
    "KernelKMeans",
    "KernelKMedoids",
    "KernelLogisticRegression",
    "KernelNeighborsClassifier",
    "KernelNeighborsRegressor",
    "KernelOverflowError",
    "KernelPCA",
    "KernelRidge",
    "KernelRidgeCV",
    "NearestMedoid",
    "NuSVC",
    "NuSVR",
    "Nystroem",
    "NystroemRidge",
    "OneClassSVM",
    "SpectralClustering",
    "TabularClassifier",
    "TabularRegressor",
    "__version__",
    "bounds",
    "cluster",
    "compress",
    "config_context",
    "decomposition",
    "density",
    "exceptions",
    "explain",
    "gaussian_process",
    "get_config",
    "io",
    "kernels",
    "layers",
    "load",
    "logistic",
    "mercer",
    "neighbors",
    "patch_sklearn",
    "plot",
    "ridge",
    "save",
    "set_config",
    "show_config",
    "stats",
    "svm",
    "tabular",
    "unpatch_sklearn",
]
