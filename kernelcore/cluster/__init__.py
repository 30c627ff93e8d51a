"""Clustering by distance in feature space."""

from kernelcore.cluster._means import KernelKMeans
from kernelcore.cluster._medoids import KernelKMedoids

__all__ = ["KernelKMeans", "KernelKMedoids"]
