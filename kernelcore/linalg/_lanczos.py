"""The leading eigenpairs of a Gram matrix, by block Lanczos with thick restarts, in float64.

A narrow block needs far fewer vectors in total than a block with one vector for each wanted
eigenpair. But the multiplicity that it can find for an eigenvalue is at most its width. So if it
finds that many copies of an eigenvalue, the search starts again with a block of `count` vectors.
"""

import math

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._eigenpairs import Eigenpairs, dense_eigenpairs, residual_tolerances
from kernelcore.linalg._krylov import KrylovSpace
from kernelcore.linalg._matrix import GramMatrix

_BLOCK_WIDTHS = (4, 8, 16, 32, 64)
# Eigenvalues that differ by less than this many times their residual tolerance may be equal.
_CLUSTER_FACTOR = 100


def expected_steps(count: int, width: int) -> float:
    """Estimate the number of block steps. Later eigenvalues lie closer together and take more."""
    return min(3 + count / 100, 5) * count / width + 8


def lanczos_cost(matrix: GramMatrix, count: int) -> tuple[float, int]:
    """Return the smallest expected cost, and the block width that achieves it."""

    def cost(width: int) -> float:
        steps = expected_steps(count, width)
        basis_size = int(steps * width)
        products = matrix.cost_of_products(steps, width)
        checks = 3 * _rayleigh_ritz_cost(basis_size, count)
        return products + steps * _step_cost(matrix.size, basis_size / 2, width) + checks

    return min((cost(width), width) for width in _BLOCK_WIDTHS)


def _step_cost(size: int, basis_size: float, width: int) -> float:
    """Estimate the three products with the basis and the QR factorisation in one step."""
    with_basis = size * basis_size * costs.READ + costs.matmul(size, basis_size, width)
    return costs.STEP_OVERHEAD + costs.SERIAL_SLOWDOWN * (
        3 * with_basis + 10 * costs.matmul(size, width, width)
    )


def _rayleigh_ritz_cost(basis_size: int, count: int) -> float:
    """Estimate finding the leading eigenpairs of the projected matrix, on one thread."""
    all_pairs = 1.5 * costs.STEP_OVERHEAD + 0.6 * basis_size**3 + 500 * basis_size**2
    return min(all_pairs, 1.5 * costs.some_eigenpairs(basis_size, count))


@serial_blas()
def lanczos(
    matrix: GramMatrix,
    count: int,
    width: int,
    *,
    tol: float,
    max_vectors: int,
    budget: float = math.inf,
    report: Report | None = None,
) -> Eigenpairs | None:
    """Find the `count` leading eigenpairs. `count` must be below a fifth of the matrix's size.

    The iteration stops, converged or not, once it has multiplied `count + max_vectors` vectors. It
    gives up and returns None once it has cost `budget` and is predicted to need as much again, or
    once it has cost twice `budget`.
    """
    size, rng = matrix.size, np.random.default_rng(0)
    max_basis = min(size - width, 5 * count + max(2 * width, min(40 * width, 480)))
    space = KrylovSpace(matrix.multiply, size, max_basis + width, rng)
    block = matrix.project(rng.standard_normal((width, size)))
    steps, spent, spent_since_check, min_rayleigh = 0, 0.0, 0.0, math.inf
    while spent <= 2 * budget:
        space.grow(block)
        block, basis_size, steps = space.next_block(width), len(space.basis), steps + 1
        step_cost = matrix.product_cost(width) + _step_cost(size, basis_size, width)
        spent, spent_since_check = spent + step_cost, spent_since_check + step_cost
        is_last = steps * width >= count + max(max_vectors, width)
        # Convergence is checked so rarely that the Rayleigh-Ritz steps take at most a third of the
        # time.
        check_is_due = (
            basis_size >= 1.5 * count + 2 * width
            and spent_since_check >= 2 * _rayleigh_ritz_cost(basis_size, count)
        )
        if not (check_is_due or is_last or basis_size > max_basis):
            continue
        spent, spent_since_check = spent + _rayleigh_ritz_cost(basis_size, count), 0.0
        kept = (count + max_basis - width) // 2 if basis_size > max_basis else count
        # Rayleigh-Ritz: an eigenpair (value, s) of V A V' gives the Ritz pair (value, s V).
        ritz = dense_eigenpairs(space.projection.copy("F"), kept)
        min_rayleigh, values, ritz_coefficients = (
            min(min_rayleigh, ritz.min_rayleigh),
            ritz.values[:count],
            ritz.vectors,
        )
        scale = max(values[0], -min_rayleigh, 1e-300)
        tolerances = residual_tolerances(values, scale, tol, matrix.noise_floor)
        # In exact arithmetic, only the products of the last block have a part outside the space.
        # That gives a cheap estimate of the residuals, which is confirmed below.
        residual_norms = np.linalg.norm(
            ritz_coefficients[:count, -width:] @ (block / scale), axis=1
        )
        if report:
            report(steps, residual_norms.max())
        if is_last or (residual_norms <= tolerances).all():
            vectors = ritz_coefficients[:count] @ space.basis
            residuals = ritz_coefficients[:count] @ space.AV - values[:, None] * vectors
            residual_norms = np.linalg.norm(residuals / scale, axis=1)
            converged = bool((residual_norms <= tolerances).all())
            if converged and _may_miss_multiplicity(values / scale, tolerances, width):
                return lanczos(
                    matrix,
                    count,
                    count,
                    tol=tol,
                    max_vectors=max_vectors,
                    budget=budget,
                    report=report,
                )
            if converged or is_last:
                return Eigenpairs(values, vectors, min_rayleigh, residual_norms.max(), converged)
        # At its mean convergence rate so far, a residual r would fall to r^(1 + budget / spent) if
        # `budget` were spent again.
        if (
            spent > budget
            and (residual_norms.clip(max=1) ** (1 + budget / spent) > tolerances).any()
        ):
            break
        if basis_size > max_basis:
            space.restart(ritz_coefficients)
    return None


def _may_miss_multiplicity(values: Array, tolerances: Array, width: int) -> bool:
    """Return whether `width` of the values are equal, and one more copy would displace the last."""
    first = np.arange(len(values) - width)
    equal = values[first] - values[first + width - 1] <= _CLUSTER_FACTOR * tolerances[first]
    return bool((equal & (values[first] - values[-1] > 2 * tolerances[first])).any())
