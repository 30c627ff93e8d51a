"""The leading eigenpairs of a Gram matrix, by block Lanczos with thick restarts.

Most products are in float32. Once the eigenvectors are nearly found, their images are computed
afresh in float64. Later products add only small corrections, whose rounding is as small.
"""

import contextlib
from dataclasses import dataclass

import numpy as np

from kernelcore._progress import Report
from kernelcore._types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._krylov import KrylovSpace
from kernelcore.linalg._matrix import GramMatrix

# A float32 product is relied on to this share of the greatest eigenvalue.
_SINGLE_ERROR = 1e-5
# Float32 can hold the residual up, or keep mixing eigenvectors that it cannot tell apart. So it is
# checked after this many passes at the latest, and has this many checks to get there.
_MOST_UNCHECKED, _MOST_CHECKS = 16, 2
# `tol` is a share of the greatest eigenvalue, which would let a small one be wholly wrong. So a
# residual is also at most this times `tol` times its own eigenvalue.
_SMALL_SLACK = 1e5
# Starting from this many rows saved one or two passes in ten; twice as many saved no time.
_START_ROWS = 128


@dataclass(frozen=True)
class Eigenpairs:
    values: Array  # the greatest first
    vectors: Array
    least: float  # the least eigenvalue that was seen
    error: float = 0.0  # the greatest |A v - value v| over the greatest value, if above the goal


@serial_blas()
def leading_eigenpairs(
    matrix: GramMatrix, count: int, *, tol: float, most_passes: int, report: Report | None = None
) -> Eigenpairs:
    """For a `count` below a fifth of the size."""
    search, passes, checks, least = _Search(matrix, count), 0, [0], np.inf
    while True:
        search.solve()
        shares = np.abs(search.values[: len(search.errors)]) / search.scale
        goals = np.minimum(tol, np.maximum(_SMALL_SLACK * tol * shares, 1e-12))
        goals = np.maximum(goals, matrix.noise / search.scale)
        error, hidden = search.errors[:count].max(), search.unsure[:count].max()
        met = (search.errors <= goals)[:count].all()
        ended = met or passes == most_passes
        if report:
            report(passes, error)
        if search.single:
            held_up = hidden > tol / 2 and error <= 4 * hidden
            overdue = passes == checks[-1] + _MOST_UNCHECKED
            never_checked = len(checks) == 1
            if never_checked if ended else (held_up or overdue):
                search.check(last=len(checks) > _MOST_CHECKS)
                checks.append(passes)
                continue
        if not search.single or len(checks) > 1:
            least = min(least, search.values[-1] + search.unsure[-1] * search.scale)
        if ended:
            return Eigenpairs(
                search.values[:count], search.vectors[:count], least, 0.0 if met else error
            )
        search.grow(goals)
        passes += 1


class _Search:
    """A Krylov space with a doubt on each image, and its best approximations to the eigenpairs."""

    def __init__(self, matrix: GramMatrix, count: int) -> None:
        self._matrix, self._count, self._block = matrix, count, min(max(count, 4), 32)
        self._width, rng = max(count, self._block), np.random.default_rng(0)
        self._most_basis = min(matrix.size - self._block, 3 * count + 10 * self._block)
        self._space = KrylovSpace(self._multiply, matrix.size, self._most_basis + self._block, rng)
        self.single = matrix.operator.symmetric and matrix.operator.single_is_faster
        self._space.grow(_start(matrix, self._width, rng))
        self._doubts = np.full(self._width, _SINGLE_ERROR * self.single)

    def solve(self) -> None:
        """Errors and doubts are shares of `scale`. `errors` include `unsure`."""
        values, mixes = np.linalg.eigh(self._space.projection)
        self.values, self._mixes = values[::-1], mixes.T[::-1]
        self.scale = max(np.abs(values).max(), 1e-300)
        wanted = self._mixes[: self._width]
        self.vectors, self._images = wanted @ self._space.basis, wanted @ self._space.images
        self._residuals = self._images - self.values[: self._width, None] * self.vectors
        self.unsure = np.sqrt(self._mixes**2 @ self._doubts**2)
        self.errors = self._lengths(self._residuals) + self.unsure[: self._width]

    def grow(self, goals: Array) -> None:
        if len(self._space.basis) > self._most_basis:
            self._restart()
        fresh = self._residuals[self.errors > goals][: self._block]
        self._doubts = np.append(self._doubts, [_SINGLE_ERROR * self.single] * len(fresh))
        self._space.grow(fresh)

    def check(self, *, last: bool) -> None:
        """Make the wanted images exact; or all, and leave float32, if it is not good enough."""
        count = self._count
        if not last and self.values[count - 1] > 10 * _SINGLE_ERROR * self.scale:
            exact = self._matrix.multiply(self.vectors[:count])
            if self._lengths(exact - self._images[:count]).max() <= _SINGLE_ERROR / 10:
                return self._restart(exact)
        self.single, kept = False, self._mixes[: count + 3 * self._block]
        self._space.restart(kept, self._matrix.multiply(kept @ self._space.basis))
        self._doubts = np.zeros(len(kept))

    def _restart(self, exact: Array | None = None) -> None:
        full = len(self._space.basis) > self._most_basis
        kept = self._count + 3 * self._block if full else len(self._mixes)
        self._space.restart(self._mixes[:kept], exact)
        self._doubts = self.unsure[:kept].copy()
        self._doubts[: 0 if exact is None else len(exact)] = 0

    def _multiply(self, vectors: Array) -> Array:
        if self.single:
            with contextlib.suppress(KernelOverflowError):
                return self._matrix.multiply(vectors, single=True)
        return self._matrix.multiply(vectors)

    def _lengths(self, vectors: Array) -> Array:
        with np.errstate(over="ignore"):  # where float32 underflows, the scale is far too small
            return np.linalg.norm(vectors / self.scale, axis=1)


def _start(matrix: GramMatrix, width: int, rng: np.random.Generator) -> Array:
    """The leading directions of a few rows of the matrix, with noise for whatever those miss."""
    rows = matrix.block(
        rng.choice(matrix.size, min(matrix.size, max(_START_ROWS, width)), replace=False),
        slice(None),
    )
    rows /= max(np.abs(rows).max(), 1e-300)
    leading = np.linalg.eigh(rows @ rows.T)[1].T[-width:] @ rows
    return leading + 0.01 * leading.std(axis=1, keepdims=True) * rng.standard_normal(leading.shape)
