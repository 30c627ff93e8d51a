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
from kernelcore.linalg._svd import CENTRING_ULPS

# Below this fraction of the greatest one, an eigenvalue has under three digits, and counts as lost.
_LOST_EIGENVALUE_RATIO = 1e-13
# The refusal looks at this many more samples than there are components.
_EXTRA_SAMPLES = 32
# It counts the directions of the scaled columns down to this fraction of the greatest spread. Where
# the scales differ by less than its inverse, no such direction can have been lost.
_MIN_DIRECTION = 1e-2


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
    dense = [p[:, np.unique(p.indices)].toarray() if sp.issparse(p) else p for p in parts]
    table = np.hstack(dense)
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
