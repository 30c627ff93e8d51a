"""The leading eigenpairs of a Gram matrix, by block Lanczos with thick restarts.

Most products are in float32. Once the eigenvectors are nearly found, their images are computed
afresh in float64. Later products add only small corrections, whose rounding is as small.
"""

import contextlib
from dataclasses import dataclass

import numpy as np

from kernelcore._progress import Report
from kernelcore._types import Array
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._krylov import KrylovSpace
from kernelcore.linalg._matrix import GramMatrix

# A float32 product is relied on to this share of the greatest eigenvalue. It is given up if one is
# seen to be off by a tenth of that, or overflows.
_SINGLE_ERROR = 1e-5
# Should float32 hold the residual up, this many passes bring that to light.
_MOST_UNCHECKED = 12
# Starting from this many rows saved one or two passes in ten; twice as many saved no time.
_START_ROWS = 128


@dataclass(frozen=True)
class Eigenpairs:
    values: Array  # the greatest first
    vectors: Array
    least: float  # the least eigenvalue that was seen
    error: float = 0.0  # the greatest |A v - value v| over the greatest value, if above the goal


class _TooCoarseError(Exception):
    pass


@serial_blas()
def leading_eigenpairs(
    matrix: GramMatrix, count: int, *, tol: float, most_passes: int, report: Report | None = None
) -> Eigenpairs:
    """For a `count` below a fifth of the size."""
    if matrix.operator.symmetric and matrix.operator.single_is_faster:
        with contextlib.suppress(_TooCoarseError):
            return _iterate(matrix, count, tol, most_passes, report, single=True)
    return _iterate(matrix, count, tol, most_passes, report, single=False)


def _iterate(
    matrix: GramMatrix,
    count: int,
    tol: float,
    most_passes: int,
    report: Report | None,
    *,
    single: bool,
) -> Eigenpairs:
    def multiply(vectors: Array) -> Array:
        try:
            return matrix.multiply(vectors, single=single)
        except ValueError as error:
            raise _TooCoarseError if single else error from None

    block, rng = min(max(count, 4), 32), np.random.default_rng(0)
    width, most_basis = max(count, block), min(matrix.size - block, 3 * count + 10 * block)
    space = KrylovSpace(multiply, matrix.size, most_basis + block, rng)
    space.grow(_start(matrix, width, rng))
    doubts = np.full(width, _SINGLE_ERROR * single)  # each image's error, over the scale
    passes, checked_at, least = 0, None, np.inf
    while True:
        values, mixes = np.linalg.eigh(space.projection)
        values, mixes = values[::-1], mixes.T[::-1]
        scale = max(np.abs(values).max(), 1e-300)
        vectors, images = mixes[:width] @ space.basis, mixes[:width] @ space.images
        residuals, unsure = images - values[:width, None] * vectors, np.sqrt(mixes**2 @ doubts**2)
        errors = np.linalg.norm(residuals / scale, axis=1) + unsure[:width]
        error, hidden, goal = (
            errors[:count].max(),
            unsure[:count].max(),
            max(tol, matrix.noise / scale),
        )
        least = min(least, values[-1] + unsure[-1] * scale)
        if report:
            report(passes, error)
        ended = error <= goal or passes == most_passes
        due = hidden > goal / 2 and (
            error <= 4 * hidden or passes - (checked_at or 0) > _MOST_UNCHECKED
        )
        check = single and checked_at != passes and (checked_at is None if ended else due)
        if ended and not check:
            return Eigenpairs(
                values[:count], vectors[:count], least, error if error > goal else 0.0
            )
        exact = _exact_images(matrix, vectors[:count], images[:count], scale) if check else None
        if check or len(space.basis) > most_basis:
            kept = count + 3 * block if len(space.basis) > most_basis else len(mixes)
            space.restart(mixes[:kept], exact)
            doubts = unsure[:kept]
        if check:
            doubts[:count], checked_at = 0, passes
            continue
        space.grow(residuals[errors > goal][:block])
        doubts = np.append(doubts, [_SINGLE_ERROR * single] * (len(space.basis) - len(doubts)))
        passes += 1


def _exact_images(matrix: GramMatrix, vectors: Array, rough: Array, scale: float) -> Array:
    exact = matrix.multiply(vectors)
    if np.linalg.norm((exact - rough) / scale, axis=1).max() > _SINGLE_ERROR / 10:
        raise _TooCoarseError
    return exact


def _start(matrix: GramMatrix, width: int, rng: np.random.Generator) -> Array:
    """The leading directions of a few rows of the matrix, with noise for whatever those miss."""
    rows = matrix.block(
        rng.choice(matrix.size, min(matrix.size, max(_START_ROWS, width)), replace=False),
        slice(None),
    )
    rows /= max(np.abs(rows).max(), 1e-300)
    leading = np.linalg.eigh(rows @ rows.T)[1].T[-width:] @ rows
    return leading + 0.01 * leading.std(axis=1, keepdims=True) * rng.standard_normal(leading.shape)
