"""Prediction from the nearest samples in feature space."""

from kernelcore.neighbors._medoid import NearestMedoid
from kernelcore.neighbors._nearest import KernelNeighborsClassifier, KernelNeighborsRegressor

__all__ = ["KernelNeighborsClassifier", "KernelNeighborsRegressor", "NearestMedoid"]
