"""The linear kernel's components, where the scales of the columns hide some from the Gram matrix.

They then come from the samples themselves.
"""

import numpy as np

from kernelcore._validation.types import Array, Samples
from kernelcore.linalg import Eigenpairs, FactoredMatrix, GramMatrix
from kernelcore.linalg._svd import CENTRING_ULPS, can_make_dense

# Below this fraction of the greatest one, an eigenvalue of a Gram matrix has under six digits.
_MIN_EIGENVALUE_RATIO = 1e-10
# Rounding leaves less than this part of the columns outside the span of the eigenvectors.
_MAX_REMAINDER = 1e-11


def has_small_eigenvalues(values: Array) -> bool:
    """Return whether a positive one is too small for a Gram matrix to give it accurately."""
    return bool(((values > 0) & (values < _MIN_EIGENVALUE_RATIO * values.max(initial=0))).any())


def eigenpairs_if_lost(matrix: GramMatrix, pairs: Eigenpairs, count: int) -> Eigenpairs | None:
    """Return the leading eigenpairs from an SVD of the samples, if `pairs` has lost some."""
    if not isinstance(matrix, FactoredMatrix):
        return None
    found = pairs.values > matrix.noise_floor
    is_small = has_small_eigenvalues(pairs.values[found])
    if not is_small and found.sum() >= min(count, matrix.max_rank, matrix.n_features):
        return None
    rows, norms = matrix.rows, matrix.column_norms
    epsilon = CENTRING_ULPS * np.finfo(matrix.dtype).eps
    if not is_small:  # The rank may simply be low. A random sum of the scaled columns shows it.
        mixture = np.random.default_rng(0).normal(size=len(norms)) / np.where(norms, norms, np.inf)
        remainder, basis = matrix.project((rows @ mixture)[None])[0], pairs.vectors[found]
        remainder -= basis @ remainder @ basis
        tolerance = max(_MAX_REMAINDER, epsilon) * np.sqrt(np.count_nonzero(norms))
        if np.linalg.norm(remainder) <= tolerance:
            return None
    return matrix.eigenpairs_by_svd(count) if can_make_dense(rows) else None


def principal_axes(coefficients: Array, X: Samples) -> Array:
    """Return the orthogonal directions c' X, for rows c in the order of decreasing eigenvalues.

    The sums cancel, which leaves errors along the earlier directions. Gram-Schmidt removes them.
    """
    axes = np.array(coefficients @ X)
    for j, axis in enumerate(axes):
        for _ in range(2):
            axis -= axes[:j] @ axis @ axes[:j]
    return axes
