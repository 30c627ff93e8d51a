"""Columns of very different scales, whose ratio a Gram matrix squares.

Beside a column with 1e8 times their spread, the others leave no digit in the dot products. The
linear kernel's principal components and ridge weights then come from the samples themselves. Any
other result that rests on the eigenvalues of such dot products is refused.
"""

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.samples import as_vectors, num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel, Linear, Polynomial
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._factored import FactoredMatrix
from kernelcore.linalg._svd import CENTRING_ULPS, column_norms

# Below this fraction of the greatest one, an eigenvalue of a Gram matrix has under six digits.
_MIN_EIGENVALUE_RATIO = 1e-10
# Below this fraction it has under three, and counts as lost.
_LOST_EIGENVALUE_RATIO = 1e-13
# Rounding leaves less than this part of the columns outside the span of such eigenvectors.
_MAX_REMAINDER = 1e-11
# The refusal looks at this many more samples than there are components.
_EXTRA_SAMPLES = 32
# It counts the directions of the scaled columns down to this fraction of the greatest spread. Where
# the scales differ by less than its inverse, no such direction can have been lost.
_MIN_DIRECTION = 1e-2


def has_small_eigenvalues(values: Array) -> bool:
    """Return whether a positive one is too small for a Gram matrix to give it accurately."""
    return bool(((values > 0) & (values < _MIN_EIGENVALUE_RATIO * values.max(initial=0))).any())


def eigenpairs_if_lost(matrix: FactoredMatrix, pairs: Eigenpairs, count: int) -> Eigenpairs | None:
    """Return the leading eigenpairs from an SVD of the samples, if `pairs` has lost some."""
    found = pairs.values > matrix.noise_floor
    is_small = has_small_eigenvalues(pairs.values[found])
    if not is_small and found.sum() >= min(count, matrix.size - 1, matrix.n_features):
        return None
    rows = matrix.rows
    norms = column_norms(rows)
    epsilon = CENTRING_ULPS * np.finfo(matrix.dtype).eps
    if not is_small:  # The rank may simply be low. A random sum of the scaled columns shows it.
        mixture = np.random.default_rng(0).normal(size=len(norms)) / np.where(norms, norms, np.inf)
        remainder, basis = matrix.project((rows @ mixture)[None])[0], pairs.vectors[found]
        remainder -= basis @ remainder @ basis
        tolerance = max(_MAX_REMAINDER, epsilon) * np.sqrt(np.count_nonzero(norms))
        if np.linalg.norm(remainder) <= tolerance:
            return None
    if sp.issparse(rows) and 8 * matrix.size * matrix.n_features > costs.MAX_STORED_BYTES:
        return None
    return matrix.eigenpairs_by_svd(count)


def principal_axes(coefficients: Array, X: Samples) -> Array:
    """Return the orthogonal directions c' X, for rows c in the order of decreasing eigenvalues.

    The sums cancel, which leaves errors along the earlier directions. Gram-Schmidt removes them.
    """
    axes = np.array(coefficients @ X)
    for j, axis in enumerate(axes):
        for _ in range(2):
            axis -= axes[:j] @ axis @ axes[:j]
    return axes


def require_all_columns(kernel: Kernel, X: Samples, values: Array, n_wanted: int) -> None:
    """Refuse if the eigenvalues that were found are fewer than the scaled columns would give."""
    n_found = int(np.count_nonzero(values > _LOST_EIGENVALUE_RATIO * values.max(initial=0)))
    if n_found >= n_wanted or not n_found:
        return
    count = min(num_samples(X), n_found + _EXTRA_SAMPLES)
    picked = take(X, np.random.default_rng(0).choice(num_samples(X), count, replace=False))
    parts = [
        as_vectors(rows)
        for term, rows in kernel._leaves(picked)
        if isinstance(term, Linear | Polynomial)
    ]
    if sum(part.shape[1] for part in parts) <= n_found:
        return
    table = np.hstack(
        [p[:, np.unique(p.indices)].toarray() if sp.issparse(p) else p for p in parts]
    )
    sizes = np.abs(table).max(axis=0)
    table = table - table.mean(axis=0, dtype=np.float64)
    # A column that varies by only its own rounding is constant.
    spreads = np.abs(table).max(axis=0)
    varies = spreads > CENTRING_ULPS * np.finfo(sizes.dtype).eps * sizes
    ratio = spreads.max(initial=0) / spreads[varies].min(initial=np.inf)
    if ratio * _MIN_DIRECTION < 1:
        return
    directions = np.linalg.svd(table[:, varies] / spreads[varies], compute_uv=False)
    if n_found < np.count_nonzero(directions > _MIN_DIRECTION * directions[0]):
        raise ValueError(
            f"The scales of the columns differ by a factor of {ratio:.1g}, so only {n_found} of "
            "their directions stand out from the rounding of the kernel's values. Scale the data "
            "(with StandardScaler, for example)."
        )
