"""Solves (A + alpha I) x = b for a Gram matrix A, by the methods that `plan` chooses."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._cholesky import NotPositiveDefinite
from kernelcore.linalg._conjugate import ConjugateGradients
from kernelcore.linalg._design import first_rank
from kernelcore.linalg._direct import DirectCholesky, Eigendecomposition
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._preconditioner import Preconditioner
from kernelcore.linalg._primal import PrimalCholesky
from kernelcore.linalg._system import Method, ShiftedSystem, Solution

# With an accurate preconditioner, conjugate gradients take about the first number of iterations.
# A small alpha can make them cost as much as the second, with their preconditioner.
_FEW_ITERATIONS, _MANY_ITERATIONS = 8, 150
# Cholesky would not improve on this residual.
_CHOLESKY_RESIDUAL = 1e-12
# A small problem is solved as accurately as a direct solve would, whichever method is planned.
# Between these sizes the target relaxes to `tol`, so slowly that a larger problem is never quicker.
_SMALL_PROBLEM_TOL, _SMALL_PROBLEM_SIZES = 1e-10, (4000, 6000)


def solve_shifted(
    matrix: GramMatrix,
    alphas: Array,
    rhs: Array,
    tol: float,
    report: Report | None = None,
    *,
    method: Method | Sequence[Method] | None = None,
    start: Array | None = None,
    preconditioner: Preconditioner | None = None,
    definite: bool = False,
) -> Solution:
    """Solve (A + alphas[i] I) x = rhs[i] for each i. Each row b of `rhs` must satisfy P b = b.

    `method` replaces the plan by one method, or by several that are tried in turn. An iteration
    begins at `start`. To keep the plan's `preconditioner`, pass the same one to each solve.

    A system that proves singular or indefinite is solved by an eigendecomposition. If it is too
    large for that, or the caller needs it to be `definite`, the error is `NotPositiveDefinite`.
    """
    norms = np.hypot.reduce(rhs, axis=1, keepdims=True, initial=0)
    divisors = np.where(norms > 0, norms, 1)
    target = tol if method else _target(matrix.size, tol)
    start = None if start is None else start / divisors
    system = ShiftedSystem(matrix, alphas, rhs / divisors, tol, target, start, report)
    method = method or plan(system, preconditioner or Preconditioner())
    try:
        solution = _run(method if isinstance(method, Sequence) else [method], system)
    except NotPositiveDefinite:
        if definite or matrix.eigenpairs_cost(matrix.size) == math.inf:
            raise NotPositiveDefinite(
                "K + alpha I is not positive definite: the kernel is indefinite, or alpha is too "
                f"small. That is solved for at most {costs.MAX_FOR_EIGENVECTORS} samples. Raise "
                "alpha, or use a positive definite kernel."
            ) from None
        solution = _run([Eigendecomposition(lambda _: matrix.eigenpairs(matrix.size))], system)
    if definite and solution.method == "eigen":
        raise NotPositiveDefinite("K + alpha I is singular to within rounding. Raise alpha.")
    weights = None if solution.primal_weights is None else solution.primal_weights * norms
    return replace(solution, x=solution.x * norms, primal_weights=weights)


def plan(system: ShiftedSystem, preconditioner: Preconditioner) -> list[Method]:
    """Return the methods to try in turn, from their expected costs. This makes no pass."""
    matrix, iteration = system.matrix, ConjugateGradients(preconditioner, hands_over=True)
    direct_cost, count = DirectCholesky().cost(system), len(system.alphas)
    step_cost = matrix.product_cost(count) + costs.STEP_OVERHEAD
    methods: list[Method] = []
    if PrimalCholesky().cost(system) < min(direct_cost, _MANY_ITERATIONS * step_cost):
        methods.append(PrimalCholesky())
    # The iteration begins with a small factor, which shows whether it is worth going on.
    if first_rank(system) == 0 or _FEW_ITERATIONS * step_cost >= direct_cost / 2:
        return [*methods, DirectCholesky()]
    can_decompose = matrix.size <= costs.MAX_FOR_EIGENVECTORS
    if system.alphas.min() <= matrix.noise_floor:  # The system may be singular.
        methods.append(Eigendecomposition(preconditioner.eigenpairs))
        if can_decompose:
            return [*methods, DirectCholesky()]
    methods += [iteration] if direct_cost == math.inf else [iteration, DirectCholesky()]
    if direct_cost < math.inf and not can_decompose:  # Nothing else could follow a failed Cholesky.
        methods.append(replace(iteration, hands_over=False))
    return methods


def _run(methods: Sequence[Method], system: ShiftedSystem) -> Solution:
    """Try the methods in turn. Each takes the systems that an earlier iteration left unsolved."""
    best, remaining, rows = None, system, np.empty(0, int)
    for method in methods:
        try:
            found = method.solve(remaining)
        except (MemoryError, NotPositiveDefinite):
            if best is None or method is methods[-1]:
                raise
            continue
        if found is None:
            continue
        best = best.improved_by(found, rows) if best else found
        if found.method != "cg":
            break
        acceptable = system.attainable_residuals(best.x).clip(max=system.tol)
        rows = np.flatnonzero(best.residuals > acceptable.clip(min=_CHOLESKY_RESIDUAL))
        if len(rows) == 0:
            break
        remaining = system.part(rows, start=best.x[rows])
    if best is None:
        raise ValueError(f"None of these methods suits the system: {methods}.")
    return best


def _target(size: int, tol: float) -> float:
    logarithm = np.interp(size, _SMALL_PROBLEM_SIZES, np.log([_SMALL_PROBLEM_TOL, tol]))
    return min(tol, math.exp(logarithm))
