"""The systems (A + alpha I) x = b, their solution, and what a method of solving them must offer."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._matrix import GramMatrix


@dataclass(frozen=True)
class Solution:
    """The solutions of (A + alpha I) x = b, one in each row of `x`.

    Attributes:
        method: "cholesky", "cg" or "eigen".
        residuals: |b - (A + alpha I) x| / |b| for each system, computed in float64.
        iterations: The number of iterations of conjugate gradients.
        singular: Whether a system is singular. Its x is the minimum-norm least-squares solution.
        primal_weights: The rows F' x for A = F F', if the method found them without that sum.
    """

    x: Array
    method: str
    residuals: Array
    iterations: int = 0
    singular: bool = False
    primal_weights: Array | None = None

    @property
    def residual(self) -> float:
        return float(self.residuals.max())

    def improved_by(self, other: "Solution", rows: Array) -> "Solution":
        """Keep the better solution of each system. `other` solves only the given rows."""
        better = other.residuals < self.residuals[rows]
        x, residuals = self.x.copy(), self.residuals.copy()
        x[rows[better]], residuals[rows[better]] = other.x[better], other.residuals[better]
        source = other if better.any() else self
        iterations = self.iterations + other.iterations
        return replace(source, x=x, residuals=residuals, iterations=iterations)


@dataclass(frozen=True)
class ShiftedSystem:
    """The systems (A + alphas[i] I) x = rhs[i], whose right-hand sides have the norm 1 or 0.

    Attributes:
        tol: The residual that the caller accepts.
        target: The residual at which an iteration stops, which is at most `tol`.
        start: A guess at each x, from which an iteration starts.
    """

    matrix: GramMatrix
    alphas: Array
    rhs: Array
    tol: float
    target: float
    start: Array | None = None
    report: Report | None = None

    def part(self, rows: Array | slice, start: Array | None = None) -> "ShiftedSystem":
        return replace(self, alphas=self.alphas[rows], rhs=self.rhs[rows], start=start)

    def residuals(self, x: Array) -> Array:
        """Return b - (A + alpha I) x for each system, which takes one pass in float64."""
        return self.rhs - self.matrix.multiply(x) - self.alphas[:, None] * x

    @serial_blas()
    def solution(self, x: Array, method: str, *, singular: bool = False) -> Solution:
        """Project x by P, and compute its residuals."""
        x = self.matrix.project(x)
        return Solution(x, method, np.linalg.norm(self.residuals(x), axis=1), singular=singular)

    def attainable_residuals(self, x: Array) -> Array:
        """Return the target, or eps trace(A) |x| if rounding in A x alone can cause that much."""
        return np.maximum(self.matrix.noise_floor / 8 * np.hypot.reduce(x, axis=1), self.target)


class Method(Protocol):
    """A way to solve a `ShiftedSystem`."""

    def solve(self, system: ShiftedSystem) -> Solution | None:
        """Return the solution, or None if the system turns out not to suit the method.

        A method that needs A + alpha I to be positive definite raises `NotPositiveDefinite`.
        """
