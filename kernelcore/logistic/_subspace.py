"""Minimises the objective over the intercepts and the span of the last directions.

The products of these directions with K are known, so this takes no pass over the matrix. It takes
the place of a line search. On a quadratic it does what conjugate gradients would, but it need not
start again when the curvature changes.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg import costs
from kernelcore.logistic._loss import LogLoss

# The subspace has this many directions, unless they take more memory than a factor may.
_MAX_DIRECTIONS = 24
# Newton's method in the subspace ends once a step gains this fraction of what the first one did.
_MIN_GAIN, _MAX_STEPS = 0.02, 10
# A Newton step that changes no decision value by more than this is sure to lower the objective,
# since the curvature then changes by at most a factor of e. Rounding would defeat a test.
_SAFE_CHANGE = 0.5
# A step is first shortened until it changes no decision value by more than this.
_MAX_CHANGE = 100.0
# A combination of the directions is left out if its curvature is below this share of theirs.
_MIN_CURVATURE = 1e-12


@dataclass(frozen=True)
class Iterate:
    """The coefficients a, their products K a, and the intercepts, for the weighted `counts`."""

    counts: Array
    a: Array
    Ka: Array
    intercepts: Array

    @cached_property
    def loss(self) -> LogLoss:
        return LogLoss(self.counts, self.Ka + self.intercepts[:, None])

    @cached_property
    def objective(self) -> float:
        return float(np.vdot(self.a, self.Ka)) / 2 + self.loss.total

    @cached_property
    def residual(self) -> Array:
        return self.a + self.loss.slopes

    @property
    def is_plausible(self) -> bool:
        """Whether a' K a is not far below zero, as it is once errors in K a have been exploited."""
        return self.objective > self.loss.total / 2

    def gradient_norm(self, rKr: float) -> float:
        """Return the relative norm that `LogisticFit` defines, given r' K r for the residual r."""
        scale = 2 * max(self.objective, self.loss.total, 1e-300)
        _require_finite(rKr, scale)
        return math.hypot(math.sqrt(abs(rKr) / scale), *self.loss.slopes.sum(axis=1) / scale)

    def moved(self, length: float, d: Array, Kd: Array, b: Array) -> "Iterate":
        a, Ka = self.a + length * d, self.Ka + length * Kd
        return Iterate(self.counts, a, Ka, self.intercepts + length * b)


class Subspace:
    """The last directions D, each flattened to a row of this `size`, with K D and D K D'."""

    def __init__(self, size: int) -> None:
        capacity = min(_MAX_DIRECTIONS, max(4, costs.MAX_FACTOR_ENTRIES // size // 2))
        self._D, self._KD = np.empty((2, capacity, size))
        self._DKD, self._added = np.empty((capacity, capacity)), 0

    def add(self, d: Array, Kd: Array, noise: float) -> None:
        """Add a direction, in the place of the oldest if there is no room.

        K is raised by `noise` times the identity. Otherwise rounding errors in its null space would
        pass for a way to lower the objective, and the coefficients would grow without bound there.
        """
        row, self._added = self._added % len(self._D), self._added + 1
        self._D[row], self._KD[row] = d.ravel(), (Kd + noise * d).ravel()
        products = self._D[: self._added] @ self._KD[row]
        self._DKD[row, : self._added] = self._DKD[: self._added, row] = products

    def minimise(self, point: Iterate) -> Iterate:
        D, KD = self._D[: self._added], self._KD[: self._added]
        first_gain = 0.0
        for _ in range(_MAX_STEPS):
            gradient = np.r_[KD @ point.residual.ravel(), point.loss.slopes.sum(axis=1)]
            step = -_solve_semidefinite(self._hessian(point), gradient)
            weights, b, gain = step[: len(D)], step[len(D) :], -float(gradient @ step)
            d, Kd = (weights @ D).reshape(len(b), -1), (weights @ KD).reshape(len(b), -1)
            point, first_gain = _line_search(point, d, Kd, b, gain), first_gain or gain
            if gain <= _MIN_GAIN * first_gain:
                break
        return point

    def _hessian(self, point: Iterate) -> Array:
        KD, W = self._KD[: self._added], point.loss.curvature
        count = len(KD)
        hessian = np.zeros((count + len(point.a),) * 2)
        for row, Kd in enumerate(KD):
            WKd = W(Kd.reshape(point.a.shape))
            hessian[row:count, row] = self._DKD[row:count, row] + KD[row:] @ WKd.ravel()
            hessian[count:, row] = WKd.sum(axis=1)
        hessian[count:, count:] = W.of_intercepts()
        return hessian


def _require_finite(*values: Array | float) -> None:
    """An overflow in BLAS can escape `np.errstate`."""
    if not all(np.isfinite(each).all() for each in values):
        raise FloatingPointError


def _solve_semidefinite(lower: Array, rhs: Array) -> Array:
    """Solve a symmetric system, given its lower triangle, where it is clearly positive definite."""
    _require_finite(lower, rhs)
    diagonal = lower.diagonal()
    scales = np.where(diagonal > 1e-300, diagonal, np.inf) ** -0.5
    values, vectors = np.linalg.eigh(lower * scales * scales[:, None])
    kept = values > _MIN_CURVATURE
    return scales * (vectors[:, kept] @ ((scales * rhs) @ vectors[:, kept] / values[kept]))


def _line_search(point: Iterate, d: Array, Kd: Array, b: Array, gain: float) -> Iterate:
    """Halve a Newton step, whose slope is -gain, until it meets Armijo's condition."""
    change = float(np.abs(Kd + b[:, None]).max())
    _require_finite(change)
    length = _MAX_CHANGE / max(change, _MAX_CHANGE)
    while True:
        moved = point.moved(length, d, Kd, b)
        if (
            length * change <= _SAFE_CHANGE
            or moved.objective <= point.objective - length * gain / 10
        ):
            return moved
        length /= 2
