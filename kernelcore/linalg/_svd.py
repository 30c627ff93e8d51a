"""A singular value decomposition that is accurate whatever the scales of the columns."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from kernelcore._validation.types import Array, Samples
from kernelcore.linalg import _costs as costs

# Centring leaves an error of less than this many machine epsilons in each entry.
CENTRING_ULPS = 32


def can_make_dense(rows: Samples) -> bool:
    return not sp.issparse(rows) or 8 * rows.shape[0] * rows.shape[1] <= costs.MAX_STORED_BYTES


def singular_triplets(F: Array, errors: Array) -> tuple[Array, Array, Array]:
    """Return the singular values of F, the greatest first, and its left and right vectors as rows.

    `errors` holds the norm of each column's rounding errors. A value that they could explain is
    left out.
    """
    is_wide = F.shape[0] < F.shape[1]
    # LAPACK's Jacobi method needs a tall matrix. joba=0 allows for scaled columns, and 2 for rows.
    values, left, right, work, _, info = lapack.dgejsv(
        F.T if is_wide else F, joba=2 if is_wide else 0, jobu=0, jobv=0, jobt=0, jobp=0
    )
    if info:
        raise np.linalg.LinAlgError("The singular value decomposition did not converge.")
    left, right = (right.T, left.T) if is_wide else (left.T, right.T)
    values = values * (work[0] / work[1])
    kept = values > np.abs(right) @ errors
    return values[kept], left[kept], right[kept]
