"""A Gram matrix that is computed once and then read."""

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs

# A Python kernel's triangle is asked for in at least this many bands of rows. Each overshoots the
# diagonal, which adds 1 / (2 bands) of the matrix.
_MIN_BANDS, _MIN_BAND_ROWS, _MAX_BAND_ROWS = 16, 32, 384
# Its symmetry is also tested on this many whole rows.
_TESTED_ROWS = 8
# Two entries count as equal within this many roundings.
_ROUNDINGS = 256


def precision_of(operator: core.Operator) -> float:
    """The core computes its own kernels in float64; the user's values are as they came."""
    return float(np.finfo(np.float32 if operator.float32 and not operator.symmetric else float).eps)


def can_store(operator: core.Operator, most_bytes: float | None = None) -> bool:
    """Whether its matrix fits, and its entries cost clearly more to compute than to read."""
    most_bytes = costs.MAX_STORED_BYTES if most_bytes is None else most_bytes
    return 8 * operator.rows**2 <= most_bytes and operator.cost > 2 * costs.READ


def stored_for(
    operator: core.Operator, passes: float, most_bytes: float | None = None
) -> core.Operator:
    """The operator, stored if that is the cheaper way to visit all entries so many times."""
    saving = passes * operator.rows**2 * (operator.cost - costs.READ)
    worthwhile = can_store(operator, most_bytes) and saving > costs.storing(operator)
    return stored(operator) if worthwhile else operator


def stored(operator: core.Operator) -> core.Operator:
    """An operator of samples with themselves, read from memory; itself if there is too little."""
    try:
        if operator.symmetric:
            return core.stored(operator, operator.block(mirrored=True), mirrored=True)
        matrix, mirrored = _user_matrix(operator)
    except MemoryError:
        return operator
    return core.stored(operator, matrix, mirrored=mirrored)


def _user_matrix(operator: core.Operator) -> tuple[Array, bool]:
    """The matrix of a kernel that need not be symmetric, and whether it was taken to be.

    The lower triangle stands for the upper one if they agree on the squares along the diagonal,
    which involve every sample, and on a few whole rows. Otherwise both are computed.
    """
    size, everyone = operator.rows, np.arange(operator.rows)
    height = min(max(size // _MIN_BANDS, _MIN_BAND_ROWS), _MAX_BAND_ROWS)
    bands = [slice(first, min(first + height, size)) for first in range(0, size, height)]
    matrix = np.empty((size, size))
    for band in bands:
        matrix[band, : band.stop] = operator.block(everyone[band], everyone[: band.stop])
    roots, tolerance = np.sqrt(np.abs(matrix.diagonal())), _ROUNDINGS * precision_of(operator)

    def agree(values: Array, rows: Array | slice, columns: slice) -> bool:
        scale = np.maximum(np.outer(roots[rows], roots[columns]), np.abs(values))
        return bool((np.abs(values / 2 - matrix[columns, rows].T / 2) <= tolerance * scale).all())

    mirrored = all(agree(matrix[band, band], band, band) for band in bands)
    for band in bands:
        matrix[: band.start, band] = matrix[band, : band.start].T
    if mirrored and len(bands) > 1:
        tested = everyone[:: -(-size // _TESTED_ROWS)]
        mirrored = agree(operator.block(tested, everyone), tested, slice(None))
    for band in bands:
        if mirrored:
            matrix[band, band] = np.tril(matrix[band, band]) + np.tril(matrix[band, band], -1).T
        elif band.stop < size:
            matrix[band, band.stop :] = operator.block(everyone[band], everyone[band.stop :])
    return matrix, mirrored
