"""Features that are learned from unlabelled data, one layer at a time.

`RBM` and `Autoencoder` each learn one layer, and `Stack` trains several in turn. All are
scikit-learn transformers on dense arrays. `kernel.compose(layer.transform)` is a kernel on a fitted
layer's features, and keeps the weights through `clone`, cross-validation and `kernelcore.save`.
"""

from kernelcore.layers._autoencoder import Autoencoder
from kernelcore.layers._rbm import RBM
from kernelcore.layers._stack import Stack

__all__ = ["RBM", "Autoencoder", "Stack"]
