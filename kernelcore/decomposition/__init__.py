"""Principal components in feature space."""

from kernelcore.decomposition._pca import KernelPCA

__all__ = ["KernelPCA"]
