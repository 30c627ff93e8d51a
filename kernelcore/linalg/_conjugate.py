"""Conjugate gradients for (A + alpha I) x = b, preconditioned by a low-rank factor of A.

The residual of conjugate gradients can rise by orders of magnitude before it falls. So the result
is a running combination of the iterates whose residual only falls: minimal residual smoothing.

Products are in float32 while that works, but they only propose iterates. One becomes the result
when its residual, computed afresh in float64, is the least so far, and that residual alone is
compared with `tol` and reported. A float64 residual bounds the error whatever led to the iterate,
so float32 can cost passes but can hide nothing.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._matrix import GramMatrix

MAX_ITERATIONS = 2000
# Each time the residual falls by this factor, and after this many iterations at the latest, it is
# computed afresh in float64, which both corrects it and shows whether float32 still works.
_REFRESH, _MAX_UNVERIFIED = 0.02, 50
# Fewer iterations say little of the rate, however cheap the direct solve.
_MIN_FOR_RATE = 6


class Preconditioner:
    """(F' F + alpha I)^-1, up to a factor, by the Woodbury identity; each row has its own alpha."""

    def __init__(self, factor: Array, alphas: Array, least: float) -> None:
        inner, self._factor = (factor @ factor.T).astype(np.float64, copy=False), factor
        # A shift far below what the factor leaves out would only add rounding.
        self._shifts = np.maximum(alphas, least)
        self._roots = {
            shift: np.linalg.cholesky(inner + shift * np.eye(len(inner))).T
            for shift in np.unique(self._shifts).tolist()
        }

    def __call__(self, vectors: Array, rows: Array) -> Array:
        small = vectors.astype(self._factor.dtype, copy=False) @ self._factor.T
        for line, shift in zip(small, self._shifts[rows].tolist(), strict=True):
            line[:] = cho_solve((self._roots[shift], False), line, check_finite=False)
        return vectors - small @ self._factor


@dataclass(frozen=True)
class Iterated:
    x: Array
    residuals: Array  # |b - (A + alpha I) x| for each row, from a product in float64
    iterations: int


@serial_blas()
def conjugate_gradients(
    matrix: GramMatrix,
    alphas: Array,
    right: Array,
    precondition: Preconditioner,
    tol: float,
    report: Report | None = None,
    direct_cost: float = math.inf,
    *,
    float32: bool = True,
) -> Iterated:
    """The best x for each row of `right`, which has length 1 or 0.

    `direct_cost` is what a direct solve for one alpha would cost, in iterations. Once a quarter
    as many are spent, rows that would still need as many are given up; sooner, if they would need
    several times as many.

    Without `float32`, all products are in float64.

    Raises `numpy.linalg.LinAlgError` on meeting a direction of no positive curvature.
    """
    state, iteration = _Iterates(matrix, alphas, right, precondition), 0
    state.float32 &= float32
    rows, first_judged = np.flatnonzero(state.least > tol), _MIN_FOR_RATE
    while len(rows) and iteration < MAX_ITERATIONS:
        iteration += 1
        norms = state.step(rows)
        patience = direct_cost * len(np.unique(alphas[rows]))
        allowed = patience * max(1, patience / 4 / iteration)
        # At its mean rate so far, a residual r falls to r^(1 + allowed / iteration) in that time.
        slow = norms.clip(max=1) ** (1 + allowed / iteration) > tol
        slow &= iteration >= max(patience / 10, first_judged)
        due = norms <= np.maximum(_REFRESH * state.least[rows] * state.float32, 0.9 * tol)
        overdue = iteration % _MAX_UNVERIFIED == 0 or iteration == MAX_ITERATIONS
        if due.any() or slow.any() or overdue:
            was_float32 = state.float32
            stuck = state.verify(rows)
            if was_float32 and not state.float32:  # float32 was to blame, so the rate says nothing
                slow[:], first_judged = False, iteration + _MIN_FOR_RATE
            rows = rows[(state.least[rows] > tol) & ~stuck & ~slow]
        if report:
            report(iteration, float(norms.max()))
    return Iterated(state.best, state.least, iteration)


class _Iterates:
    """For each right side: the iterate, the smoothed iterate, and the `best` that was verified."""

    def __init__(
        self, matrix: GramMatrix, alphas: Array, right: Array, precondition: Preconditioner
    ) -> None:
        self._matrix, self._alphas, self._right = matrix, alphas, right
        self._precondition = precondition
        self.float32 = matrix.has_faster_float32
        self._x, self._residual = np.zeros_like(right), right.copy()
        self._smooth_x, self._smooth_residual = np.zeros_like(right), right.copy()
        self._direction, self._last_inner = np.zeros_like(right), np.ones(len(right))
        self.best, self.least = np.zeros_like(right), _norms(right)

    def step(self, rows: Array) -> Array:
        """One iteration. It gives the norms of the smoothed residuals, which are estimates."""
        z = self._precondition(self._residual[rows], rows)
        inner = _dots(z, self._residual[rows])
        p = z + (inner / self._last_inner[rows])[:, None] * self._direction[rows]
        self._direction[rows], self._last_inner[rows] = p, inner
        try:
            image = _shifted_product(self._matrix, self._alphas[rows], p, self.float32)
        except KernelOverflowError:
            if not self.float32:
                raise
            image = np.zeros_like(p)
        curvature = _dots(p, image)
        if (curvature > 0).all():
            self._x[rows] += (inner / curvature)[:, None] * p
            self._residual[rows] -= (inner / curvature)[:, None] * image
            self._smooth(rows)
        elif self.float32:
            self._start_in_float64(rows)
        else:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        return _norms(self._smooth_residual[rows])

    def verify(self, rows: Array) -> Array:
        """Compute both residuals in one float64 pass. It tells which rows rounding has stalled."""
        both = np.concatenate([rows, rows])
        iterates = self._matrix.project(np.vstack([self._x[rows], self._smooth_x[rows]]))
        images = _shifted_product(self._matrix, self._alphas[both], iterates, float32=False)
        true, smooth_true = np.split(self._right[both] - images, 2)
        drifted = _norms(true - self._residual[rows]) > 0.5 * _norms(self._residual[rows])
        self._residual[rows], self._smooth_residual[rows] = true, smooth_true
        norms, before = _norms(smooth_true), self.least[rows]
        better = norms < before
        self.best[rows[better]] = iterates[len(rows) :][better]
        self.least[rows[better]] = norms[better]
        # In float64, a residual that has drifted and is no better than before is all rounding.
        stuck = drifted & (norms > 0.5 * before) & (not self.float32)
        self._direction[rows[drifted]] = 0
        self.float32 = self.float32 and not drifted.any()
        return stuck

    def _smooth(self, rows: Array) -> None:
        """Go to the point of least residual on the line to the latest iterate."""
        change = self._residual[rows] - self._smooth_residual[rows]
        squares = _dots(change, change)
        share = -_dots(self._smooth_residual[rows], change) / np.where(squares > 0, squares, np.inf)
        self._smooth_residual[rows] += share[:, None] * change
        self._smooth_x[rows] += share[:, None] * (self._x[rows] - self._smooth_x[rows])

    def _start_in_float64(self, rows: Array) -> None:
        """Float32 overflowed or lost the curvature, so what it led to is dropped."""
        self.float32 = False
        self._x[rows] = self._smooth_x[rows] = self._direction[rows] = 0
        self._residual[rows] = self._smooth_residual[rows] = self._right[rows]


def _shifted_product(matrix: GramMatrix, alphas: Array, vectors: Array, float32: bool) -> Array:
    return matrix.multiply(vectors, float32=float32) + alphas[:, None] * vectors


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)


def _norms(vectors: Array) -> Array:
    return np.sqrt(_dots(vectors, vectors))
