"""The leading eigenpairs of a Gram matrix, by block Lanczos with thick restarts.

A narrow block needs far fewer vectors in total than a block with one vector for each wanted
eigenpair. But the multiplicity that it can find for an eigenvalue is at most its width. So if it
finds that many copies of an eigenvalue, the search starts again with a block of `count` vectors.

Products in float32 spoil the Lanczos recurrence. With them, each block is instead the residuals of
the unconverged Ritz pairs, which span the same space in exact arithmetic.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._float32 import PROBES, START_ROWS, Float32Products, start_from_rows
from kernelcore.linalg._krylov import KrylovSpace
from kernelcore.linalg._ritz import EigenProblem, RitzPairs

# Eigenvalues that differ by less than this many times their residual tolerance may be equal.
_CLUSTER_FACTOR = 100
# With float32, a search usually takes this many passes in it, and this many in float64.
_FLOAT32_PASSES, _FLOAT64_PASSES = 12, 2


def full_width(count: int) -> int:
    """Return the width of a block that has a vector for each wanted pair, within reason."""
    return min(max(count, 4), 32)


@dataclass(frozen=True)
class Lanczos:
    """Adds `width` vectors in each pass. The count must be below a fifth of the matrix's size.

    Attributes:
        float32: Whether most products are in float32. The results are verified in float64.
        budget: The method gives no result once it has cost this much and is predicted to need as
            much again, or once it has cost twice as much.
    """

    width: int
    float32: bool = False
    budget: float = math.inf

    def cost(self, problem: EigenProblem) -> float:
        matrix, count, width = problem.matrix, problem.count, self.width
        if not self.float32:
            steps = self._expected_steps(count)
            basis_size = int(steps * width)
            growing = steps * _step_cost(matrix.size, basis_size / 2, width)
            checks = 3 * _check_cost(basis_size, count)
            return matrix.cost_of_products(steps, width) + growing + checks
        basis_size = 2 * count + 5 * width
        with_basis = 10 * matrix.size * basis_size * (costs.READ + count / 8)
        one_pass = matrix.product_cost(width, float32=True) + 3 * costs.STEP_OVERHEAD
        one_pass += costs.SERIAL_SLOWDOWN * (costs.all_eigenpairs(basis_size) + with_basis)
        start = costs.pivoted_cholesky(matrix.size, START_ROWS, matrix.operator.cost)
        verifications = _FLOAT64_PASSES * matrix.product_cost(count + PROBES)
        return start + _FLOAT32_PASSES * max(1, count / width) * one_pass + verifications

    def _expected_steps(self, count: int) -> float:
        """Later eigenvalues lie closer together, and take more steps."""
        return min(3 + count / 100, 5) * count / self.width + 8

    def solve(self, problem: EigenProblem) -> Eigenpairs | None:
        matrix, rng = problem.matrix, np.random.default_rng(0)
        if not self.float32:
            matrix.prepare_products(self._expected_steps(problem.count), self.width)
            start = matrix.project(rng.standard_normal((self.width, matrix.size)))
            return self._iterate(problem, start, rng)
        start, is_promising = start_from_rows(matrix, max(problem.count, self.width), rng)
        rounded, first = Float32Products(problem, rng), None
        if is_promising:
            with suppress(KernelOverflowError):
                first = self._iterate(problem, start, rng, rounded)
                if not rounded.has_failed or rounded.passes > problem.max_passes:
                    return first
        # The float32 basis is discarded, because it could lack a direction and still converge.
        rest = replace(problem, max_passes=max(0, problem.max_passes - rounded.passes))
        second = self._iterate(rest, start[-self.width :], rng)
        if first and second and not second.converged:
            return max(first, second, key=lambda pairs: pairs.values.sum())
        return second

    @serial_blas()
    def _iterate(
        self,
        problem: EigenProblem,
        block: Array,
        rng: np.random.Generator,
        rounded: Float32Products | None = None,
    ) -> Eigenpairs | None:
        """Grow a Krylov space from `block`. A narrow block is allowed more than `max_passes`."""
        matrix, count, width = problem.matrix, problem.count, self.width
        max_basis, restart_size = self._basis_sizes(problem)
        space = KrylovSpace((rounded or matrix).multiply, matrix.size, max_basis + width, rng)
        vectors_left = count + problem.max_passes * max(width, full_width(count))
        product_cost = matrix.product_cost(width, float32=bool(rounded))
        steps, spent, spent_at_check, min_rayleigh = 0, 0.0, 0.0, math.inf
        while spent <= 2 * self.budget:
            space.grow(block)
            steps, size = steps + 1, len(space.basis)
            vectors_left -= max(len(block), width)
            spent += product_cost + _step_cost(matrix.size, size, width)
            is_last, is_full = vectors_left <= 0, size > max_basis
            if rounded:
                if isinstance(ritz := rounded.check(space, width, is_last), Eigenpairs):
                    return ritz
                norms = ritz.residual_norms
                block = ritz.residuals[norms > ritz.tolerances][:width]
            else:
                block = space.next_block(width)
                is_due = self._is_check_due(count, size, spent - spent_at_check)
                if not (is_due or is_last or is_full):
                    continue
                n_kept = restart_size if is_full else count
                ritz = RitzPairs(problem, space, n_kept, count, min_rayleigh)
                norms, min_rayleigh = ritz.estimated_norms(block), ritz.min_rayleigh
                if is_last or (norms <= ritz.tolerances).all():
                    pairs = ritz.eigenpairs()
                    if pairs.converged and _may_miss_multiplicity(ritz, count, width):
                        return Lanczos(count, budget=self.budget).solve(problem)
                    if pairs.converged or is_last:
                        return pairs
            spent = spent_at_check = spent + _check_cost(size, count)
            if problem.report:
                problem.report(steps, norms[:count].max())
            # At its mean convergence rate so far, a residual r would fall to r^(1 + budget / spent)
            # if the budget were spent again.
            predicted = norms.clip(max=1) ** (1 + self.budget / spent)
            if spent > self.budget and (predicted > ritz.tolerances)[:count].any():
                break
            if is_full:
                space.restart(ritz.coefficients[:restart_size])
        return None

    def _is_check_due(self, count: int, size: int, spent_since_check: float) -> bool:
        """After a random start, the checks take at most a third of the time."""
        if self.float32:
            return size >= count
        is_large = size >= 1.5 * count + 2 * self.width
        return is_large and spent_since_check >= 2 * _check_cost(size, count)

    def _basis_sizes(self, problem: EigenProblem) -> tuple[int, int]:
        """Return the size above which the basis is restarted, and the size that it then keeps."""
        count, width, room = problem.count, self.width, problem.matrix.size - self.width
        if self.float32:  # Every step has a check, whose cost calls for a smaller basis.
            return min(room, 3 * count + 10 * width), count + 3 * width
        max_basis = min(room, 5 * count + max(2 * width, min(40 * width, 480)))
        return max_basis, (count + max_basis - width) // 2


def _step_cost(size: int, basis_size: float, width: int) -> float:
    """Estimate the three products with the basis and the QR factorisation in one step."""
    with_basis = size * basis_size * costs.READ + costs.matmul(size, basis_size, width)
    qr = 10 * costs.matmul(size, width, width)
    return costs.STEP_OVERHEAD + costs.SERIAL_SLOWDOWN * (3 * with_basis + qr)


def _check_cost(basis_size: int, count: int) -> float:
    """Estimate finding the leading eigenpairs of the projected matrix, on one thread."""
    all_pairs = 1.5 * costs.STEP_OVERHEAD + 0.6 * basis_size**3 + 500 * basis_size**2
    return min(all_pairs, 1.5 * costs.some_eigenpairs(basis_size, count))


def _may_miss_multiplicity(ritz: RitzPairs, count: int, width: int) -> bool:
    """Return whether `width` of the values are equal, and one more copy would displace the last."""
    first, values = np.arange(count - width), ritz.values[:count] / ritz.scale
    equal = values[first] - values[first + width - 1] <= _CLUSTER_FACTOR * ritz.tolerances[first]
    return bool((equal & (values[first] - values[-1] > 2 * ritz.tolerances[first])).any())
