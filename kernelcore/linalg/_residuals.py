"""The error and the warnings for a solution of (A + alpha I) x = b that is not exact."""

from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array
from kernelcore.linalg._system import Solution

# A relative residual up to this size still leaves a useful model.
_MAX_RESIDUAL = 1e-3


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
