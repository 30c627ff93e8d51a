"""Features learned one layer at a time, for `kernel.compose(layer.transform)`."""

from kernelcore.layers._autoencoder import Autoencoder
from kernelcore.layers._rbm import RBM
from kernelcore.layers._stack import Stack

__all__ = ["RBM", "Autoencoder", "Stack"]
