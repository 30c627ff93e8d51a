"""A Gram matrix that is computed once and then read."""

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.slices import slices
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs

# The lower triangle of a Python kernel's matrix is computed in at least this many bands of rows.
# Each band extends past the diagonal, which adds 1 / (2 bands) of the matrix in total.
_MIN_BANDS, _MIN_BAND_ROWS, _MAX_BAND_ROWS = 16, 32, 384
# A user's matrix may differ from its transpose by this fraction of its largest entry.
_MAX_ASYMMETRY = 1e-4


def machine_epsilon_of(operator: core.Operator) -> float:
    """Return the machine epsilon of the operator's entries.

    The core computes its own kernels in float64. Values that come from the user, for which the
    operator is not marked symmetric, have the precision of the user's data.
    """
    return float(np.finfo(np.float32 if operator.float32 and not operator.symmetric else float).eps)


def can_store(operator: core.Operator, max_bytes: float | None = None) -> bool:
    """Return whether the matrix fits, and its entries cost clearly more to compute than to read."""
    max_bytes = costs.MAX_STORED_BYTES if max_bytes is None else max_bytes
    return 8 * operator.rows**2 <= max_bytes and operator.cost > 2 * costs.READ


def store_if_cheaper(operator: core.Operator, passes: float) -> core.Operator:
    """Return a stored operator if that makes `passes` passes cheaper, and else the given one."""
    saving = passes * operator.rows**2 * (operator.cost - costs.READ)
    worthwhile = can_store(operator) and saving > costs.storing(operator)
    return stored(operator) if worthwhile else operator


def stored(operator: core.Operator) -> core.Operator:
    """Compute a square operator's matrix, and return an operator that reads it from memory.

    If there is not enough memory, return the given operator.
    """
    try:
        matrix = operator.block(mirrored=True) if operator.symmetric else _user_matrix(operator)
    except MemoryError:
        return operator
    return core.stored(operator, matrix, mirrored=True)


def require_symmetric(block: Array) -> None:
    """Refuse a user's kernel values for some samples with each other, unless they are symmetric."""
    if np.abs(block / 2 - block.T / 2).max() > _MAX_ASYMMETRY / 2 * np.abs(block).max():
        raise ValueError(
            "The kernel is not symmetric: k(x, z) differs from k(z, x). Use the mean of the two, "
            "which is (K + K.T) / 2 for a matrix."
        )


def _user_matrix(operator: core.Operator) -> Array:
    """Compute the lower triangle of a user's kernel, which must be symmetric, and mirror it."""
    size, all_samples = operator.rows, np.arange(operator.rows)
    height = min(max(size // _MIN_BANDS, _MIN_BAND_ROWS), _MAX_BAND_ROWS)
    matrix = np.empty((size, size))
    for band in slices(size, height):
        matrix[band, : band.stop] = operator.block(all_samples[band], all_samples[: band.stop])
        require_symmetric(square := matrix[band, band])
        matrix[band, band] = np.tril(square) + np.tril(square, -1).T
        matrix[: band.start, band] = matrix[band, : band.start].T
    return matrix
