"""Clustering by distance in feature space, and by the eigenvectors of a graph."""

from kernelcore.cluster._means import KernelKMeans
from kernelcore.cluster._medoids import KernelKMedoids
from kernelcore.cluster._spectral import SpectralClustering

__all__ = ["KernelKMeans", "KernelKMedoids", "SpectralClustering"]
