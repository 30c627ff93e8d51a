"""The result of solving (A + alpha I) x = b, its residuals, and the warnings about it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._matrix import GramMatrix

# A relative residual up to this size still leaves a useful model.
_MAX_RESIDUAL = 1e-3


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


def require_solved(solution: Solution, alphas: Array, tol: float) -> None:
    """Refuse a solution that is too inexact for a model. With alpha = 0, least squares will do."""
    residual = solution.residuals[(alphas > 0) | (not solution.singular)].max(initial=0)
    if residual > max(tol, _MAX_RESIDUAL):
        raise ValueError(
            f"(K + alpha I) c = y could be solved only to a relative residual of {residual:.3g}, "
            f"because alpha={alphas.min():g} is too small beside the kernel's values. Scale the "
            "data or raise alpha. A ridge regressor also accepts the residual if tol is above it."
        )
    warn_if_inexact(solution, tol)


def warn_if_inexact(solution: Solution, tol: float) -> None:
    if solution.singular:
        message = "K + alpha I is singular, so this is the least-squares solution. Raise alpha."
        warn_at_caller(message, LinAlgWarning)
    elif solution.residual > (tol if solution.method == "cg" else max(tol, _MAX_RESIDUAL)):
        warn_at_caller(
            f"The solve ended at a relative residual of {solution.residual:.3g}, "
            f"above tol={tol:g}. Raise alpha or tol, or scale the data.",
            ConvergenceWarning,
        )
