"""Support vector machines with scikit-learn's interface."""

from kernelcore.svm._classifier import SVC, NuSVC
from kernelcore.svm._one_class import OneClassSVM
from kernelcore.svm._regressor import SVR, NuSVR
from kernelcore.svm._search import SVCCV, SVRCV
from kernelcore.svm._solver import CacheInfo

__all__ = ["SVC", "SVCCV", "SVR", "SVRCV", "CacheInfo", "NuSVC", "NuSVR", "OneClassSVM"]

# The machines by the names that LIBSVM's files and scikit-learn give them.
_LIBSVM_TYPES = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "one_class": OneClassSVM,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
}
