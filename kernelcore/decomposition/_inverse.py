"""The map from coordinates back to samples, which is a kernel ridge regression."""

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.samples import as_vectors
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.linalg import gram_matrix, require_solved, solve_shifted

_TOL = 1e-6


def check_inverse(kernel: Kernel, X: Samples, n_components: int) -> None:
    """Try what `fit_inverse` will need, on small coordinates of both signs."""
    if sp.issparse(X):
        raise NotImplementedError("Inverse transform not implemented for sparse matrices!")
    try:
        as_vectors(X)
        kernel._bind(np.outer([1e-9, -1e-9], np.ones(n_components)), None).block()
    except (TypeError, ValueError) as error:
        raise ValueError(
            "fit_inverse_transform=True needs rows of numbers, and a kernel that also takes "
            f"their coordinates as samples. With {kernel!r}: {error}"
        ) from error


def fit_inverse(kernel: Kernel, coordinates: Array, X: Array, alpha: float) -> Array:
    """Return the C with (K + alpha I) C = X, where K is the matrix of the coordinates."""
    matrix = gram_matrix(kernel, coordinates, np.ones(len(X)), centred=False)
    alphas = np.full(X.shape[1], float(alpha))
    solution = solve_shifted(matrix, alphas, X.T.astype(np.float64), _TOL)
    require_solved(solution, alphas, _TOL)
    return np.ascontiguousarray(solution.x.T)
