"""Chooses the rank of the model by its cost and that of the passes which it saves."""

import math
from dataclasses import dataclass

import numpy as np

from kernelcore.linalg import GramMatrix, costs
from kernelcore.logistic._direction import GramModel

# This is one block of pivots, which shows how large the eigenvalues of the rest are.
FIRST_RANK = 128
# Those eigenvalues fell about as this power of the rank, for rough kernels on four real tables.
_DECAY = 1.3
# A step applies the factor about this many times, and the blocks are factorised this many times.
_APPLICATIONS, _REFRESHES = 10, 2
# The minimisation in the subspace costs this much for each coefficient.
_SUBSPACE_COST = 1000


@dataclass(frozen=True)
class Plan:
    """The costs of a fit of `n_functions` functions on `matrix`."""

    matrix: GramMatrix
    n_functions: int
    float32: bool

    @property
    def max_rank(self) -> int:
        """The old factor and two copies of the new one coexist, and each function has a block."""
        size, room = self.matrix.operator.rows, costs.MAX_FACTOR_ENTRIES // 3
        by_factor = room * (1 + self.float32) // size
        return max(1, min(size, by_factor, math.isqrt(room // self.n_functions)))

    def best_rank(self, first: GramModel, curvature: float, tol: float) -> tuple[int, float]:
        """Return the rank of least total cost and its passes, given the samples' mean curvature.

        The passes grow with the square root of the condition number that the model leaves. The
        rule was fitted to the same tables, with C from 3 to 300.
        """
        digits, options = 3 - math.log10(min(max(tol, 1e-16), 1)), []
        for rank in np.geomspace(first.max_rank, self.max_rank, 24).round().astype(int).tolist():
            eigenvalue = first.next_eigenvalue * (first.max_rank / rank) ** _DECAY
            passes = digits * (0.25 + 0.5 * math.sqrt(1 + curvature * eigenvalue))
            cost = self._steps_cost(rank, passes) + (rank > first.max_rank) * self._model_cost(rank)
            options.append((cost, rank, passes))
        return min(options)[1:]

    def next_rank(self, model: GramModel, steps: int) -> int:
        """Return twice the rank if the `steps` with this model have cost as much, and else 0."""
        rank = min(2 * model.max_rank, self.max_rank)
        if model.is_exact or rank <= model.max_rank:
            return 0
        spent = self._steps_cost(model.max_rank, steps)
        return rank if spent > self._model_cost(rank) else 0

    def _model_cost(self, rank: int) -> float:
        size = self.matrix.size
        block = costs.SERIAL_SLOWDOWN * (costs.matmul(size, rank, rank) / 2 + costs.cholesky(rank))
        factor = costs.pivoted_cholesky(size, rank, self.matrix.operator.cost)
        return (factor + _REFRESHES * self.n_functions * block) / (1 + self.float32)

    def _steps_cost(self, rank: int, steps: float) -> float:
        size, count = self.matrix.size, self.n_functions
        products = self.matrix.cost_of_products(steps, 2 * count, float32=self.float32)
        applying = (size * rank * costs.READ + costs.matmul(size, rank, count)) / (1 + self.float32)
        rest = _APPLICATIONS * (applying + costs.STEP_OVERHEAD) + _SUBSPACE_COST * size * count
        return products + steps * rest
