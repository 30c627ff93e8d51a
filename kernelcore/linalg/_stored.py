"""A Gram matrix that is computed once and then read."""

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs

# The lower triangle of a Python kernel's matrix is computed in at least this many bands of rows.
# Each band extends past the diagonal, which adds 1 / (2 bands) of the matrix in total.
_MIN_BANDS, _MIN_BAND_ROWS, _MAX_BAND_ROWS = 16, 32, 384
# The symmetry of that matrix is also tested on this many whole rows.
_TESTED_ROWS = 8
# In that test, two entries count as equal within this many times the machine epsilon.
_SYMMETRY_ULPS = 256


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


def store_if_cheaper(
    operator: core.Operator, passes: float, max_bytes: float | None = None
) -> core.Operator:
    """Return a stored operator if that makes `passes` passes cheaper, and else the given one."""
    saving = passes * operator.rows**2 * (operator.cost - costs.READ)
    worthwhile = can_store(operator, max_bytes) and saving > costs.storing(operator)
    return stored(operator) if worthwhile else operator


def stored(operator: core.Operator) -> core.Operator:
    """Compute a square operator's matrix, and return an operator that reads it from memory.

    If there is not enough memory, return the given operator.
    """
    try:
        if operator.symmetric:
            return core.stored(operator, operator.block(mirrored=True), mirrored=True)
        matrix, mirrored = _user_matrix(operator)
    except MemoryError:
        return operator
    return core.stored(operator, matrix, mirrored=mirrored)


def _user_matrix(operator: core.Operator) -> tuple[Array, bool]:
    """Compute the matrix of a kernel that may be asymmetric, and say whether it was mirrored.

    The lower triangle is mirrored into the upper one if the two agree on the diagonal blocks, which
    involve every sample, and on a few whole rows. Otherwise both triangles are computed.
    """
    size, all_samples = operator.rows, np.arange(operator.rows)
    height = min(max(size // _MIN_BANDS, _MIN_BAND_ROWS), _MAX_BAND_ROWS)
    bands = [slice(first, min(first + height, size)) for first in range(0, size, height)]
    matrix = np.empty((size, size))
    for band in bands:
        matrix[band, : band.stop] = operator.block(all_samples[band], all_samples[: band.stop])
    norms, tolerance = (
        np.sqrt(np.abs(matrix.diagonal())),
        _SYMMETRY_ULPS * machine_epsilon_of(operator),
    )

    def agree(values: Array, rows: Array | slice, columns: slice) -> bool:
        scale = np.maximum(np.outer(norms[rows], norms[columns]), np.abs(values))
        return bool((np.abs(values / 2 - matrix[columns, rows].T / 2) <= tolerance * scale).all())

    mirrored = all(agree(matrix[band, band], band, band) for band in bands)
    for band in bands:
        matrix[: band.start, band] = matrix[band, : band.start].T
    if mirrored and len(bands) > 1:
        tested = all_samples[:: -(-size // _TESTED_ROWS)]
        mirrored = agree(operator.block(tested, all_samples), tested, slice(None))
    for band in bands:
        if mirrored:
            matrix[band, band] = np.tril(matrix[band, band]) + np.tril(matrix[band, band], -1).T
        elif band.stop < size:
            matrix[band, band.stop :] = operator.block(all_samples[band], all_samples[band.stop :])
    return matrix, mirrored
