"""The leading eigenpairs of a Gram matrix, by block Lanczos with thick restarts, in float64.

A narrow block needs far fewer vectors in all than one as wide as the number of eigenpairs. But it
finds at most as many copies of a repeated eigenvalue as it is wide. So where it finds that many,
the search starts again with a block that is wide enough for any.
"""

import math

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._eigenpairs import Eigenpairs, dense_eigenpairs, residual_goals
from kernelcore.linalg._krylov import KrylovSpace
from kernelcore.linalg._matrix import GramMatrix

_WIDTHS = (4, 8, 16, 32, 64)
# Eigenvalues closer than this many times their residual goal may be copies of one.
_SAME = 100


def expected_steps(count: int, width: int) -> float:
    """Later eigenvalues lie closer together, so each takes more vectors."""
    return min(3 + count / 100, 5) * count / width + 8


def lanczos_cost(matrix: GramMatrix, count: int) -> tuple[float, int]:
    """The least expected cost, and the width of block that has it."""

    def cost(width: int) -> float:
        steps = expected_steps(count, width)
        basis = int(steps * width)
        products = matrix.cost_of_products(steps, width)
        checks = 3 * _check_cost(basis, count)
        return products + steps * _step_cost(matrix.size, basis / 2, width) + checks

    return min((cost(width), width) for width in _WIDTHS)


def _step_cost(size: int, basis: float, width: int) -> float:
    """Three products with the basis, and a QR factorisation."""
    with_basis = size * basis * costs.READ + costs.matmul(size, basis, width)
    return costs.STEP + costs.SERIAL * (3 * with_basis + 10 * costs.matmul(size, width, width))


def _check_cost(basis: int, count: int) -> float:
    """The leading eigenpairs of the projection, on one thread."""
    whole = 1.5 * costs.STEP + 0.6 * basis**3 + 500 * basis**2
    return min(whole, 1.5 * costs.some_eigenpairs(basis, count))


@serial_blas()
def lanczos(
    matrix: GramMatrix,
    count: int,
    width: int,
    *,
    tol: float,
    most_vectors: int,
    budget: float = math.inf,
    report: Report | None = None,
) -> Eigenpairs | None:
    """For a `count` below a fifth of the size.

    It stops short after products with `most_vectors` vectors beyond the first `count`. It gives
    None once it has cost `budget` and would need as much again, or has cost twice that.
    """
    size, rng = matrix.size, np.random.default_rng(0)
    most_basis = min(size - width, 5 * count + max(2 * width, min(40 * width, 480)))
    space = KrylovSpace(matrix.multiply, size, most_basis + width, rng)
    fresh = matrix.project(rng.standard_normal((width, size)))
    steps, spent, unchecked, least = 0, 0.0, 0.0, math.inf
    while spent <= 2 * budget:
        space.grow(fresh)
        fresh, basis, steps = space.next_block(width), len(space.basis), steps + 1
        step_cost = matrix.product_cost(width) + _step_cost(size, basis, width)
        spent, unchecked = spent + step_cost, unchecked + step_cost
        last = steps * width >= count + max(most_vectors, width)
        # Looking at the Ritz pairs takes at most a third of the time.
        due = basis >= 1.5 * count + 2 * width and unchecked >= 2 * _check_cost(basis, count)
        if not (due or last or basis > most_basis):
            continue
        spent, unchecked = spent + _check_cost(basis, count), 0.0
        kept = (count + most_basis - width) // 2 if basis > most_basis else count
        ritz = dense_eigenpairs(space.projection.copy("F"), kept)
        least, values, mixes = min(least, ritz.least), ritz.values[:count], ritz.vectors
        scale = max(values[0], -least, 1e-300)
        goals = residual_goals(values, scale, tol, matrix.noise)
        # In exact arithmetic, only the last block's images reach out of the space.
        errors = np.linalg.norm(mixes[:count, -width:] @ (fresh / scale), axis=1)
        if report:
            report(steps, errors.max())
        if last or (errors <= goals).all():
            vectors = mixes[:count] @ space.basis
            misses = mixes[:count] @ space.images - values[:, None] * vectors
            errors = np.linalg.norm(misses / scale, axis=1)
            converged = bool((errors <= goals).all())
            if converged and _may_lack_copies(values / scale, goals, width):
                return lanczos(
                    matrix,
                    count,
                    count,
                    tol=tol,
                    most_vectors=most_vectors,
                    budget=budget,
                    report=report,
                )
            if converged or last:
                return Eigenpairs(values, vectors, least, errors.max(), converged)
        # At its mean rate so far, a residual r falls to r^(1 + budget / spent) within the budget.
        if spent > budget and (errors.clip(max=1) ** (1 + budget / spent) > goals).any():
            break
        if basis > most_basis:
            space.restart(mixes)
    return None


def _may_lack_copies(values: Array, goals: Array, width: int) -> bool:
    """Whether `width` of the values are equal, and a further copy would displace the last."""
    first = np.arange(len(values) - width)
    equal = values[first] - values[first + width - 1] <= _SAME * goals[first]
    return bool((equal & (values[first] - values[-1] > 2 * goals[first])).any())
