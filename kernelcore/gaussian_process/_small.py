"""A process on few samples as one object of the core, which answers single queries quickly."""

from typing import Any

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Bounded, Constant, Kernel, Scaled, Sum
from kernelcore.kernels._vector import _DecayingKernel
from kernelcore.linalg import Cholesky

# Each query costs the core the square of the samples. Beyond this, the operators are faster.
MAX_WORK = 200_000


def small_process(
    kernel: Kernel, X: Samples, factor: Any, dual_coef: Array
) -> core.SmallProcess | None:
    """Return the process, if its kernel is a constant and one function of a Euclidean distance."""
    terms = _terms(kernel, 1.0)
    others = [(scale, term) for scale, term in terms if not isinstance(term, Constant)]
    if not (
        type(X) is np.ndarray
        and isinstance(factor, Cholesky)
        and dual_coef.shape[1] == len(others) == 1
    ):
        return None
    scale, term = others[0]
    if not isinstance(term, _DecayingKernel):
        return None
    formula, X, _ = term._formula_and_rows(X, None)
    if formula.metric != "squared":
        return None
    constant = sum(scale * term.value for scale, term in terms if isinstance(term, Constant))
    arrays = X.T, factor.lower_triangle(), dual_coef[:, 0]
    return core.SmallProcess(
        formula, scale, constant, *(np.ascontiguousarray(a, float) for a in arrays)
    )


def _terms(kernel: Kernel, scale: float) -> list[tuple[float, Kernel]]:
    if not isinstance(kernel, Sum | Scaled | Bounded):
        return [(scale, kernel)]
    scale *= kernel._factor if isinstance(kernel, Scaled) else 1
    return [term for child in kernel._children() for term in _terms(child, scale)]
