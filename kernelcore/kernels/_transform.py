"""The affine map that rows of numbers go through before a formula sees them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.types import Array, Samples


class InputTransform(NamedTuple):
    """The map x -> sqrt(gammas) * ((x - origin) @ matrix). Each part may be None.

    `origin` is a pair: some columns, and the origin in those. It is zero in the others, so sparse
    rows stay sparse. `gammas` are left to the core, which applies them to the differences of two
    rows. That needs no copy of the rows, and keeps the digits of a feature with a large offset.
    """

    origin: tuple[Array, Array] | None = None
    matrix: Array | None = None
    gammas: Array | None = None

    def rows_for_core(self, X: Samples) -> Samples:
        """Apply the origin and the matrix to validated rows."""
        if self.origin is not None:
            X = _minus(X, *self.origin)
        if self.matrix is None:
            return X
        # BLAS may round a row differently in another batch.
        return X @ self.matrix if sp.issparse(X) else np.einsum("if,fg->ig", X, self.matrix)

    def pull_back(self, gradients: Array) -> Array:
        """Turn gradients in the rows that the core was given into gradients in the samples."""
        return gradients if self.matrix is None else gradients @ self.matrix.T


def _minus(X: Samples, columns: Array, origin: Array) -> Samples:
    n_samples, n_features = X.shape
    if sp.issparse(X):
        row = sp.csr_array((origin, columns, [0, columns.size]), (1, n_features), np.float64)
        return X - row[np.zeros(n_samples, int)]
    return X - np.bincount(columns, origin, n_features)
