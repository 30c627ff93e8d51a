"""The designs that a preconditioner could have, with their predicted iterations and costs.

A small pivoted Cholesky factor shows how fast the eigenvalues of A fall. A power law extends that
to larger ranks. The rules for the iterations were fitted to twenty real problems, and were right
to within a factor of two.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kernelcore.linalg import _costs as costs
from kernelcore.linalg._direct import DirectCholesky
from kernelcore.linalg._pivoted import BLOCK_SIZE, FLOAT32_EPS, LowRankFactor
from kernelcore.linalg._sparse_inverse import sparse_inverse_cost
from kernelcore.linalg._system import ShiftedSystem

# The first factor's rank, and the usual size of a block with its neighbours, are these multiples of
# sqrt(n). Each then costs a fixed number of passes.
_FIRST_RANK, _USUAL_SET_SIZE = 2.5, 9
# A factor is accurate enough once trace(A - F' F) is this many times alpha, which bounds the
# preconditioned condition number.
_RESIDUAL_TRACE_RATIO = 200
# In float32, the sparse factor needs an alpha of this many times the mean of the diagonal.
_MIN_FLOAT32_ALPHA = 4000 * FLOAT32_EPS
# While the sparse factor is built, the low-rank one takes this many times its memory.
_COPIES = 5
# Larger sets would gain little, and make Ctrl-C wait.
_MAX_SET_SIZE = 3000


class Design(NamedTuple):
    """The rank of F and the set size of the sparse factor, or 0, and what is predicted of them.

    `step_cost` is that of one iteration, and `cost` that of the whole solve.
    """

    rank: int
    set_size: int
    float32: bool
    float32_products: bool
    iterations: float
    step_cost: float
    cost: float


def first_rank(system: ShiftedSystem) -> int:
    matrix, budget = system.matrix, costs.LOW_RANK_FRACTION * DirectCholesky().cost(system)
    room = costs.MAX_FACTOR_ENTRIES // matrix.size // _COPIES
    return matrix.affordable_rank(
        budget, min(matrix.size, room, int(_FIRST_RANK * matrix.size**0.5))
    )


def rank_of_end(known: LowRankFactor) -> int:
    """Return the rank at which the eigenvalues would end if they fell linearly, or else 0."""
    if known.exhausted or known.last_gain <= 0:
        return 0
    return len(known.pivots) + int(min(2.5 * known.residual_trace / known.last_gain, 1e9))


def trace_tolerance(system: ShiftedSystem) -> float:
    return _RESIDUAL_TRACE_RATIO * float(system.alphas.min())


def suits(low_rank: LowRankFactor, system: ShiftedSystem) -> bool:
    """Return whether a factor is precise enough for the system."""
    return low_rank.factor.dtype == np.float64 or _suits_float32(system, low_rank.last_gain)


def present_design(system: ShiftedSystem, known: LowRankFactor) -> Design:
    """Return the design that uses a factor as it is."""
    trace, gain, float32 = known.residual_trace, known.last_gain, known.factor.dtype == np.float32
    iterations = _iterations(
        system, trace, min(gain, trace / 10) if _is_final(system, known) else gain
    )
    return _design(system, len(known.factor), 0, float32, iterations, trace, 0)


def larger_designs(system: ShiftedSystem, known: LowRankFactor) -> Iterator[Design]:
    """Yield the designs that replace a factor by a larger one."""
    matrix, trace, gain = system.matrix, known.residual_trace, known.last_gain
    rank, max_rank = len(known.pivots), matrix.affordable_rank(math.inf, matrix.size // 3)
    if _is_final(system, known) or not 0 < rank < max_rank:
        return
    # If the eigenvalues fall as rank^-power, then their tail sums to gain rank / (power - 1).
    power, n_squares = 1 + gain * rank / trace, 2 + len(np.unique(system.alphas))
    for larger in np.geomspace(rank, max_rank, 16)[1:].round().astype(int).tolist():
        next_trace = trace * (rank / larger) ** (power - 1)
        next_gain = max(gain * (rank / larger) ** power, next_trace / matrix.size)
        float32 = _suits_float32(system, next_gain)
        # Beside the factor are a block of pivot rows, and square matrices: one for each alpha.
        entries = matrix.size * (larger / (1 + float32) + 3 * BLOCK_SIZE) + n_squares * larger**2
        if entries > costs.MAX_FACTOR_ENTRIES and larger > 3 * BLOCK_SIZE:
            continue
        building = costs.pivoted_cholesky(matrix.size, larger, matrix.operator.cost) / (1 + float32)
        iterations = _iterations(system, next_trace, next_gain)
        yield _design(system, larger, 0, float32, iterations, next_trace, building)


def sparse_designs(
    system: ShiftedSystem, known: LowRankFactor, set_size: int | None
) -> Iterator[Design]:
    """Yield the designs that add a sparse factor: that of `set_size`, or all that have room."""
    matrix, alpha, rank = system.matrix, float(system.alphas.min()), len(known.factor)
    # Each alpha would need a sparse factor of its own.
    if set_size == 0 or not system.alphas.max() == alpha > 1000 * matrix.noise_floor:
        return
    float32 = 1e-12 < _MIN_FLOAT32_ALPHA * matrix.trace / matrix.size < alpha < 1e12
    room = costs.MAX_FACTOR_ENTRIES * (1 + float32) // matrix.size - _COPIES * rank
    usual, largest = _USUAL_SET_SIZE * matrix.size**0.5, min(room, _MAX_SET_SIZE, matrix.size // 4)
    sizes = np.minimum(usual * np.geomspace(0.25, 2, 10), largest).astype(int)
    without = present_design(system, known).iterations
    for each in [set_size] if set_size else sizes[sizes >= 64].tolist():
        building = sparse_inverse_cost(matrix, rank, each, float32=float32)
        iterations = min(without, 2.2 * (without * _digits(system)) ** 0.5 * (usual / each) ** 0.8)
        yield _design(system, rank, each, float32, iterations, known.residual_trace, building)


def _is_final(system: ShiftedSystem, known: LowRankFactor) -> bool:
    return known.exhausted or known.residual_trace <= trace_tolerance(system)


def _digits(system: ShiftedSystem) -> float:
    """Return the digits that the iteration must gain, relative to the usual six."""
    return -math.log10(min(max(system.target, 1e-16), 0.1)) / 6


def _iterations(system: ShiftedSystem, trace: float, gain: float) -> float:
    """Predict the iterations from the condition number of A - F' F + alpha I, given its trace."""
    matrix = system.matrix
    # The nearer the largest eigenvalues lie to their mean, the nearer lie the smallest.
    smallest = 0.1 * trace / matrix.size * min(1, trace / matrix.size / gain) if gain > 0 else 0
    smallest += max(float(system.alphas.min()), matrix.noise_floor, 1e-300)
    return _digits(system) * (3 + 7.5 * math.sqrt(min(max(gain, 0) / smallest, 1e12)))


def _suits_float32(system: ShiftedSystem, gain: float) -> bool:
    """The rounding errors of a factor must lie below alpha, or below what the factor leaves."""
    rounding = max(FLOAT32_EPS * system.matrix.trace, system.matrix.noise_floor)
    alpha = float(system.alphas.min())
    return 1e-12 < 4 * rounding < max(alpha, min(gain, 10 * alpha)) < 1e12


def _design(
    system: ShiftedSystem,
    rank: int,
    set_size: int,
    float32: bool,
    iterations: float,
    trace: float,
    building: float,
) -> Design:
    matrix, count, precision = system.matrix, len(system.alphas), 0.5 if float32 else 1
    # With a nearly exact preconditioner, float32 would save less than its verifications cost. And
    # it stalls the iteration unless its random errors lie below alpha.
    alpha = float(system.alphas.min())
    float32_products = matrix.has_faster_float32 and trace > alpha > matrix.typical_float32_error
    width = rank + set_size
    with_factors = matrix.size * width * costs.READ + costs.matmul(matrix.size, width, count)
    applying = costs.STEP_OVERHEAD + 2 * costs.SERIAL_SLOWDOWN * precision * with_factors
    products = matrix.cost_of_products(iterations + 2, count, float32=float32_products)
    step_cost = applying + products / (iterations + 2)
    building += precision * costs.matmul(matrix.size, rank, rank) / 2
    cost = building + (iterations + 2) * step_cost
    return Design(rank, set_size, float32, float32_products, iterations, step_cost, cost)
