"""Conjugate gradients for (A + alpha I) x = b, with a preconditioner.

The residual of conjugate gradients can rise by orders of magnitude before it falls. We therefore
apply minimal residual smoothing: the result is a running combination of the iterates, whose
residual never rises.

Products are computed in float32 for as long as that works, but they only propose iterates. An
iterate becomes the result when its true residual, recomputed in float64, is the smallest so far.
Only that residual is compared with `tol` and reported. It bounds the error however the iterate was
found, so the errors of float32 can cost extra passes but cannot go unnoticed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._cholesky import NotPositiveDefinite
from kernelcore.linalg._direct import DirectCholesky
from kernelcore.linalg._preconditioner import Preconditioner
from kernelcore.linalg._system import ShiftedSystem, Solution

# The true residual is recomputed in float64 each time the residual has fallen by this factor, and
# after this many iterations at the latest. That corrects the recursively updated residual, and
# shows whether float32 is still accurate enough.
_VERIFY_REDUCTION, _MAX_UNVERIFIED_ITERATIONS = 0.02, 50
# The convergence rate is not judged from fewer iterations, however cheap the direct solve is.
_MIN_ITERATIONS_FOR_RATE = 6
# A prediction may fall short, and an iteration that then hands over has wasted its time.
_MAX_SHARE_OF_DIRECT = 0.7


@dataclass(frozen=True)
class ConjugateGradients:
    """Iterates on all systems together, so that they share each pass over the matrix.

    With `hands_over`, it gives up on the systems that Cholesky is predicted to solve sooner, either
    before it builds the preconditioner or while it iterates.
    """

    preconditioner: Preconditioner = field(default_factory=Preconditioner)
    hands_over: bool = False
    max_iterations: int = 2000

    def solve(self, system: ShiftedSystem) -> Solution | None:
        max_cost = _MAX_SHARE_OF_DIRECT * self._hand_over_cost(system)
        if (design := self.preconditioner.design(system, max_cost)) is None:
            return None
        precondition = self.preconditioner.inverse(system, design)
        budget = self._hand_over_cost(system.part(slice(1))) / design.step_cost
        with serial_blas():
            state = _Iterates(system, precondition, design.float32_products)
            return self._iterate(system, state, budget)

    def _hand_over_cost(self, system: ShiftedSystem) -> float:
        return DirectCholesky().cost(system) if self.hands_over else math.inf

    def _iterate(self, system: ShiftedSystem, state: "_Iterates", budget: float) -> Solution:
        """Return the best solutions that were verified.

        `budget` is the cost of a direct solve for one alpha, measured in iterations. Once a quarter
        of that has been spent, the loop gives up on the systems that are predicted to need the
        whole budget. It gives up sooner on those that would need several times as much.
        """
        tol, first_norms, iteration = system.target, state.best_norms.copy(), 0
        rows, first_rate_check = np.flatnonzero(first_norms > tol), _MIN_ITERATIONS_FOR_RATE
        while len(rows) and iteration < self.max_iterations:
            iteration += 1
            norms = state.step(rows)
            break_even = budget * len(np.unique(system.alphas[rows]))
            allowed_iterations = break_even * max(1, break_even / 4 / iteration)
            # At its mean convergence rate so far, a residual that has fallen by the factor r would
            # fall by r^(1 + allowed_iterations / iteration) in the allowed iterations.
            reductions = (norms / first_norms[rows]).clip(max=1)
            slow = first_norms[rows] * reductions ** (1 + allowed_iterations / iteration) > tol
            slow &= iteration >= max(break_even / 10, first_rate_check)
            milestones = _VERIFY_REDUCTION * state.best_norms[rows] if state.float32 else 0
            due = norms <= np.maximum(milestones, 0.9 * tol)
            overdue = iteration % _MAX_UNVERIFIED_ITERATIONS == 0
            if due.any() or slow.any() or overdue or iteration == self.max_iterations:
                was_float32 = state.float32
                stagnated = state.verify(rows)
                # If float32 has just been abandoned, the rate so far says nothing about float64.
                if was_float32 and not state.float32:
                    slow[:], first_rate_check = False, iteration + _MIN_ITERATIONS_FOR_RATE
                rows = rows[(state.best_norms[rows] > tol) & ~stagnated & ~slow]
            if system.report:
                system.report(iteration, float(norms.max()))
        return Solution(state.best, "cg", state.best_norms, iteration)


class _Iterates:
    """The state of each system: its iterate, its smoothed iterate and its best verified solution.

    The methods take the `rows` of the systems that are still being solved.
    """

    def __init__(
        self, system: ShiftedSystem, precondition: Callable[[Array, Array], Array], float32: bool
    ) -> None:
        self._system, self._precondition, rhs = system, precondition, system.rhs
        self._x, self._residual = np.zeros_like(rhs), rhs.copy()
        self._smooth_x, self._smooth_residual = np.zeros_like(rhs), rhs.copy()
        self._direction, self._previous_rz = np.zeros_like(rhs), np.ones(len(rhs))
        self.best, self.best_norms, self.float32 = np.zeros_like(rhs), _norms(rhs), False
        if system.start is not None:
            self._x[:] = self._smooth_x[:] = system.matrix.project(system.start)
            self.verify(np.arange(len(rhs)))
        self.float32 = float32 and system.matrix.has_faster_float32

    def step(self, rows: Array) -> Array:
        """Take one step, and return the norms of the smoothed residuals, which are estimates.

        With the residual r and the preconditioner M, the step is

            z = M r,    p = z + (r' z / previous r' z) p,    Ap = (A + alpha I) p,
            x = x + t p,    r = r - t Ap,    where t = r' z / p' Ap.
        """
        z = self._precondition(self._residual[rows], rows)
        rz = _dots(z, self._residual[rows])
        p = z + (rz / self._previous_rz[rows])[:, None] * self._direction[rows]
        self._direction[rows], self._previous_rz[rows] = p, rz
        try:
            Ap = self._system.matrix.multiply(p, float32=self.float32)
            Ap = Ap + self._system.alphas[rows, None] * p
        except KernelOverflowError:
            if not self.float32:
                raise
            Ap = np.zeros_like(p)
        curvature = _dots(p, Ap)
        if (curvature > 0).all():
            self._x[rows] += (rz / curvature)[:, None] * p
            self._residual[rows] -= (rz / curvature)[:, None] * Ap
            self._smooth(rows)
        elif self.float32:  # It has overflowed or given p' Ap <= 0, so float64 starts from x = 0.
            self.float32 = False
            self._x[rows] = self._smooth_x[rows] = self._direction[rows] = 0
            self._residual[rows] = self._smooth_residual[rows] = self._system.rhs[rows]
        else:
            raise NotPositiveDefinite("The matrix is not positive definite.")
        return _norms(self._smooth_residual[rows])

    def verify(self, rows: Array) -> Array:
        """Replace both residuals by their true values, in one float64 pass.

        Return a mask of the systems that have stagnated because of rounding errors.
        """
        iterates = self._system.matrix.project(np.vstack([self._x[rows], self._smooth_x[rows]]))
        twice = self._system.part(np.concatenate([rows, rows]))
        residual, smooth_residual = np.split(twice.residuals(iterates), 2)
        drifted = _norms(residual - self._residual[rows]) > 0.5 * _norms(self._residual[rows])
        self._residual[rows], self._smooth_residual[rows] = residual, smooth_residual
        norms, previous_norms = _norms(smooth_residual), self.best_norms[rows]
        better = norms < previous_norms
        self.best[rows[better]] = iterates[len(rows) :][better]
        self.best_norms[rows[better]] = norms[better]
        # If the updated residual drifts from the true one even in float64, and the true one has not
        # halved, the iteration has reached its attainable accuracy.
        stagnated = drifted & (norms > 0.5 * previous_norms) & (not self.float32)
        self._direction[rows[drifted]] = 0
        self.float32 = self.float32 and not drifted.any()
        return stagnated

    def _smooth(self, rows: Array) -> None:
        """Move the smoothed iterate to the point of smallest residual on the line to the iterate.

        For the smoothed residual s, |s + eta (r - s)| is smallest at eta = -s' (r - s) / |r - s|^2.
        """
        change = self._residual[rows] - self._smooth_residual[rows]
        squares = _dots(change, change)
        eta = -_dots(self._smooth_residual[rows], change) / np.where(squares > 0, squares, np.inf)
        self._smooth_residual[rows] += eta[:, None] * change
        self._smooth_x[rows] += eta[:, None] * (self._x[rows] - self._smooth_x[rows])


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)


def _norms(vectors: Array) -> Array:
    return np.sqrt(_dots(vectors, vectors))
