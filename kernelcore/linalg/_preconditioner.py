"""The preconditioner of conjugate gradients: M = F' F + S, which approximates A + alpha I.

F is a pivoted Cholesky factor. S is a multiple of the identity, or has a sparse inverse Cholesky
factor L. Then M^-1 = L' (I + G' G)^-1 L for G = F L', which has low rank again.
"""

import math
from collections.abc import Callable

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas_if_brief
from kernelcore.linalg._design import (
    Design,
    first_rank,
    larger_designs,
    present_design,
    rank_of_end,
    sparse_designs,
    suits,
    trace_tolerance,
)
from kernelcore.linalg._direct import DirectCholesky
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._pivoted import BLOCK_SIZE, LowRankFactor, pivoted_cholesky
from kernelcore.linalg._sparse_inverse import sparse_inverse_cholesky
from kernelcore.linalg._system import ShiftedSystem
from kernelcore.linalg._woodbury import WoodburyInverse

# The first factor has this many blocks, so that the last one shows the next eigenvalues.
_FIRST_BLOCKS = 4
# Testing whether the eigenvalues end may cost this share of the solve.
_GUESS_SHARE = 0.1
# A factor that may solve a singular system may cost this many passes, and this share of Cholesky.
_MAX_PASSES, _MAX_SHARE = 30, 0.15


class Preconditioner:
    """Computes a small factor F at its first use, and chooses the rest from that by cost.

    It keeps its F, which may serve later systems of the same kernel and samples, with other alphas
    and weights. A `rank` or a `set_size` that is given replaces the choice.
    """

    def __init__(self, rank: int | None = None, set_size: int | None = None) -> None:
        self._rank, self._set_size = rank, set_size
        self._kept: LowRankFactor | None = None
        self._samples: Array = np.empty(0)
        self._sqrt_weights: Array = np.empty(0)

    def design(self, system: ShiftedSystem, max_cost: float = math.inf) -> Design | None:
        """Return the cheapest design, with F grown to it, or None if it exceeds `max_cost`.

        Each new F corrects the prediction, which may then call for another design.
        """
        matrix, count, may_guess = system.matrix, len(system.alphas), self._rank is None
        sparse = list(sparse_designs(system, self._factor(system), self._set_size))
        if sparse and self._set_size:
            return sparse[0]
        while True:
            designs = [present_design(system, self._factor(system)), *sparse]
            designs += larger_designs(system, self._factor(system)) if self._rank is None else []
            best = min(designs, key=lambda design: design.cost)
            if best.cost <= max_cost:
                matrix.prepare_products(best.iterations + 2, count, float32=best.float32_products)
                if self._grow(system, best.rank, float32=best.float32):
                    may_guess = False
                    continue
            # No power law foresees that the eigenvalues end, as those of a polynomial kernel do.
            rank = rank_of_end(self._factor(system))
            budget = may_guess * _GUESS_SHARE * min(best.cost, max_cost)
            if matrix.affordable_rank(budget, rank) < rank or not self._grow(system, rank):
                return best if best.cost <= max_cost else None
            may_guess = False

    def eigenpairs(self, system: ShiftedSystem) -> Eigenpairs | None:
        """Return the non-zero eigenpairs of A, if an affordable factor reproduces it."""
        matrix, direct_cost = system.matrix, DirectCholesky().cost(system)
        budget = min(_MAX_PASSES * matrix.product_cost(1), _MAX_SHARE * direct_cost)
        rank = self._rank or matrix.affordable_rank(budget, matrix.size // 3)
        if 0 < rank_of_end(self._factor(system)) < 2 * rank:
            self._grow(system, rank)
        return self._factor(system).eigenpairs()

    def inverse(self, system: ShiftedSystem, design: Design) -> Callable[[Array, Array], Array]:
        """Return a multiple of M^-1, as a function of vectors and of the rows of their systems."""
        matrix, low_rank = system.matrix, self._factor(system)
        if design.set_size:
            factor = low_rank.factor[: design.rank].astype(
                np.float32 if design.float32 else float, copy=False
            )
            if found := sparse_inverse_cholesky(matrix, factor, system.alphas[0], design.set_size):
                L, woodbury = found[0], _woodbury(found[1], np.ones(len(system.alphas)))
                return lambda vectors, rows: matrix.project(
                    L.multiply_transposed(woodbury(L.multiply(vectors), rows))
                )
        # A shift far below the error of the approximation would only add rounding errors.
        min_shift = max(low_rank.residual_trace / matrix.size, 100 * matrix.noise_floor, 1e-300)
        return _woodbury(low_rank.factor, np.maximum(system.alphas, min_shift))

    def _factor(self, system: ShiftedSystem) -> LowRankFactor:
        """Return the kept factor for the system's weights, or else a first one."""
        matrix, kept = system.matrix, self._kept
        if not (kept and np.array_equal(self._samples, matrix.samples) and suits(kept, system)):
            rank = first_rank(system) if self._rank is None else self._rank
            kept = _pivoted(system, rank, min(BLOCK_SIZE, rank // _FIRST_BLOCKS + 1), float32=False)
        elif not np.array_equal(self._sqrt_weights, matrix.sqrt_weights):
            # Other weights scale each sample's column, and move the centre.
            ratios = matrix.sqrt_weights / self._sqrt_weights
            factor = matrix.project(kept.factor * ratios).astype(kept.factor.dtype, copy=False)
            trace, gain = np.mean(ratios**2) * np.array([kept.residual_trace, kept.last_gain])
            kept = LowRankFactor(factor, kept.pivots, False, trace, gain)
        self._kept, self._samples, self._sqrt_weights = kept, matrix.samples, matrix.sqrt_weights
        return kept

    def _grow(self, system: ShiftedSystem, rank: int, *, float32: bool = False) -> bool:
        """Replace F by a factor of this rank if that is larger, and return whether it is."""
        if is_larger := rank > len(self._factor(system).pivots):
            self._kept = None  # This frees its memory.
            self._kept = _pivoted(system, rank, BLOCK_SIZE, float32=float32)
        return is_larger


def _pivoted(system: ShiftedSystem, rank: int, block_size: int, *, float32: bool) -> LowRankFactor:
    matrix, rng, tolerance = system.matrix, np.random.default_rng(0), trace_tolerance(system)
    with serial_blas_if_brief(costs.matmul(matrix.size, rank, rank)):
        return pivoted_cholesky(matrix, rank, rng, tolerance, block_size, float32=float32)


def _woodbury(factor: Array, shifts: Array) -> WoodburyInverse:
    with serial_blas_if_brief(costs.matmul(factor.shape[1], len(factor), len(factor))):
        return WoodburyInverse(factor, shifts)
