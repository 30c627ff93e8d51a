"""Support vector machines with scikit-learn's interface."""

from kernelcore.svm._classifier import SVC
from kernelcore.svm._dual import CacheInfo
from kernelcore.svm._regressor import SVR

__all__ = ["SVC", "SVR", "CacheInfo"]
