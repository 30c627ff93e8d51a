"""Novelty detection."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from kernelcore import _parameters as check
from kernelcore._progress import Report
from kernelcore._samples import count_of
from kernelcore._targets import as_weights
from kernelcore._types import Array, Samples
from kernelcore.svm._base import BaseSVM, Fitted, Task
from kernelcore.svm._dual import WHOLE_SEGMENT, Dual, Layout
from kernelcore.svm._solver import Solution, Solver

# Squared distances in feature space are near 1 for a well-scaled kernel. Below this, tol shrinks.
_LEAST_USUAL_DISTANCE = 0.1
_SURVEYED_ROWS = 24


class OneClassSVM(OutlierMixin, BaseSVM):
    """A region that holds all but a share `nu` of the samples.

    The parameters and attributes are those of scikit-learn's `OneClassSVM`. `kernel` may also be a
    kernel object, and with `warm_start=True` a fit starts from the last one. A fitted model also
    has `kkt_gap_`, `cache_info_` and `kernel_`.
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Samples, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the samples X; y is not used."""
        return super().fit(X, y, sample_weight)

    def decision_function(self, X: Samples) -> Array:
        """Positive inside the region, and negative outside."""
        return self._decisions(X)[:, 0]

    def score_samples(self, X: Samples) -> Array:
        """The decision function without its offset."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Samples) -> Array:
        """1 inside the region or on its boundary, and -1 outside."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    @property
    def offset_(self) -> Array:
        """Minus the intercept."""
        return -self.intercept_

    def _capacity(self) -> float:
        return 1.0

    def _task(self, X: Samples, y: Any, sample_weight: ArrayLike | None) -> Task:
        return Task(X, np.empty(0), as_weights(sample_weight, count_of(X)))

    def _dual(self, task: Task, layout: Layout) -> Dual:
        nu = check.real("nu", self.nu, above=0, at_most=1)
        room = task.weights[layout.samples]
        none = np.zeros(len(room))
        return Dual(WHOLE_SEGMENT, none, none, room, totals=np.array([nu * room.sum()]))

    def _solve(
        self, solver: Solver, duals: list[Dual], starts: list[Array], report: Report | None = None
    ) -> list[Solution]:
        """A flat kernel shrinks the differences between scores, so the goal shrinks with it."""
        flatness = min(1, _typical_squared_distance(solver) / _LEAST_USUAL_DISTANCE)
        return solver.solve(duals, starts, [flatness * self._tols(dual) for dual in duals], report)

    def _fitted(self, layout: Layout, solution: Solution) -> Fitted:
        """A row within the solver's tolerance of the boundary is inside.

        So a converged fit rejects only rows at their upper bound, a share nu at most.
        """
        levels = solution.levels[:, 0]
        offsets = levels - solution.tols
        # A narrow kernel's scores can be as small as the tolerance. The offset then stays above
        # zero, which is the score of samples far from all others.
        least = np.minimum(levels, solution.lowest)
        offsets = np.where(least > 0, np.maximum(offsets, least / 2), offsets)
        return Fitted(layout.samples, layout.starts, solution.a, -offsets)

    def _tols(self, dual: Dual) -> Array:
        """A tiny nu shrinks every gradient, so the goal shrinks with it."""
        assert dual.totals is not None
        return self.tol * np.minimum(1, dual.totals)


def _typical_squared_distance(solver: Solver) -> float:
    """The median in feature space, among a few samples that differ; infinite if none do."""
    samples = solver.layout.samples
    rows = samples[:: -(-len(samples) // _SURVEYED_ROWS)]
    K = solver.operator.block(rows, rows)
    halves = K.diagonal()[:, None] / 2 + K.diagonal() / 2
    distances = np.abs(halves - K)
    distinct = np.sort(distances[distances > 1e-14 * np.abs(halves)])
    return 2 * float(distinct[len(distinct) // 2]) if len(distinct) else np.inf
