"""The result of solving (A + alpha I) x = b, its residuals, and the warnings about it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from kernelcore._validation.ignored import warn_at_caller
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
    """

    x: Array
    method: str
    residuals: Array
    iterations: int = 0
    singular: bool = False

    @property
    def residual(self) -> float:
        return float(self.residuals.max())


@serial_blas()
def with_residuals(
    matrix: GramMatrix, alphas: Array, rhs: Array, x: Array, method: str
) -> Solution:
    """Project x by P and compute its residuals, for right-hand sides of norm 1 or 0."""
    x = matrix.project(x)
    residuals = rhs - matrix.multiply(x) - alphas[:, None] * x
    return Solution(x, method, np.linalg.norm(residuals, axis=1))


def warn_singular() -> None:
    message = "K + alpha I is singular, so this is the least-squares solution. Raise alpha."
    warn_at_caller(message, LinAlgWarning)


def warn_if_inexact(solution: Solution, tol: float) -> None:
    if solution.singular:
        warn_singular()
    elif solution.residual > (tol if solution.method == "cg" else max(tol, 1e-3)):
        warn_at_caller(
            f"The solve ended at a relative residual of {solution.residual:.3g}, "
            f"above tol={tol:g}. Raise alpha or tol, or scale the data.",
            ConvergenceWarning,
        )
