"""Support vector classifiers."""

import dataclasses
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernelcore import _parameters as check
from kernelcore._progress import Report
from kernelcore._types import Array
from kernelcore.kernels import Kernel
from kernelcore.svm import _pairs
from kernelcore.svm._base import Fitted, Task
from kernelcore.svm._dual import Dual, Layout
from kernelcore.svm._one_versus_one import BaseSVC
from kernelcore.svm._solver import Solution, Solver

# NuSVC divides its solution by the margin, and the gap with it. The gap must be below this share.
_GAP_OVER_MARGIN = 0.02
_MOST_REFINEMENTS = 6
# A margin below this many times a gradient's rounding error may be nothing but that.
_NOISE_FACTOR = 16


class SVC(BaseSVC):
    """C-support vector classification; one-versus-one for more than two classes.

    The parameters and attributes are those of scikit-learn's `SVC`. `kernel` may also be a kernel
    object, and with `warm_start=True` a fit starts from the last one. A fitted model also has
    `kkt_gap_`, `cache_info_` and `kernel_`.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.warm_start = warm_start

    def _dual(self, task: Task, layout: Layout) -> Dual:
        return self._signed_boxes(task, layout, margin=1.0)


class NuSVC(BaseSVC):
    """Classification where `nu` bounds the share of margin errors from above, and that of support
    vectors from below.

    The parameters and attributes are those of scikit-learn's `NuSVC`. `kernel` may also be a kernel
    object, and with `warm_start=True` a fit starts from the last one. A fitted model also has
    `kkt_gap_`, `cache_info_` and `kernel_`.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.warm_start = warm_start

    def _capacity(self) -> float:
        return 1.0

    def _dual(self, task: Task, layout: Layout) -> Dual:
        dual, most = self._statement(task, layout)
        if self.nu > most * (1 + 1e-12):
            raise ValueError(
                f"specified nu is infeasible: nu={self.nu:g}, but it can be at most {most:.6g}, "
                "twice the smaller class's share of the weight in a pair of classes."
            )
        return dual

    def _fold_dual(self, task: Task, layout: Layout) -> Dual:
        return self._statement(task, layout)[0]

    def _statement(self, task: Task, layout: Layout) -> tuple[Dual, float]:
        """The dual, with nu lowered in each pair to what is feasible; and the least such limit."""
        nu = check.real("nu", self.nu, above=0, at_most=1)
        dual = self._signed_boxes(task, layout, margin=0.0)
        mass = np.array(
            [dual.high[i:j].sum() for i, j in zip(layout.starts, layout.starts[1:], strict=False)]
        )
        first, second = (mass[side] for side in _pairs.pair_classes(len(mass)))
        smaller, both = np.minimum(first, second), first + second
        most = (2 * smaller[smaller > 0] / both[smaller > 0]).min(initial=1)
        return dataclasses.replace(dual, totals=np.minimum(nu * both / 2, smaller)), most

    def _tols(self, dual: Dual) -> Array:
        assert dual.totals is not None
        return self.tol * np.where(dual.totals > 0, np.minimum(1, 2 * dual.totals), 1)

    def _solve(
        self, solver: Solver, duals: list[Dual], starts: list[Array], report: Report | None = None
    ) -> list[Solution]:
        solutions = super()._solve(solver, duals, starts, report)
        return [_refined(solver, *each) for each in zip(duals, solutions, strict=True)]

    def _marginless(self, layout: Layout, solution: Solution) -> Array:
        """The pairs whose solution is w = 0. A fit that max_iter cut short is not judged."""
        # A gap above tol may be the rounding of one far outlier, which says nothing of the margin.
        gaps = np.minimum(solution.gaps, solution.tols)
        unresolved = _margins(solution) <= gaps + _resolution(solution)
        return _trained(layout) & unresolved & ~solution.cut_short

    def _fitted(self, layout: Layout, solution: Solution) -> Fitted:
        """Divided by the margin. A pair that has none votes for its larger class."""
        margins, sizes = np.abs(_margins(solution)), layout.sizes
        usable = _trained(layout) & ~self._marginless(layout, solution) & (margins > 0)
        margins[~usable] = np.inf
        first, second = _pairs.pair_classes(len(sizes))
        intercepts = np.where(
            usable, -solution.levels.mean(axis=1) / margins, np.sign(sizes[first] - sizes[second])
        )
        return Fitted(
            layout.samples,
            layout.starts,
            solution.a / _pairs.by_coefficient(margins, sizes),
            intercepts,
        )

    def _finish(self, task: Task, kernel: Kernel, solver: Solver, solution: Solution) -> None:
        if lost := self._marginless(solver.layout, solution).sum():
            cause = (
                f"nu={self.nu:g} leaves no margin, as the classes overlap by more than that share "
                "(or the kernel's values differ too little for float64 to show one)"
            )
            if lost == _trained(solver.layout).sum():
                raise ValueError(f"{cause}: there is no solution. Raise nu, or use SVC.")
            message = f"In {lost} pair(s) of classes, {cause}. They vote by size. Raise nu."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self._last_margins = np.abs(_margins(solution))
        super()._finish(task, kernel, solver, solution)

    def _last_solution(self) -> Array:
        return super()._last_solution() * _pairs.by_coefficient(self._last_margins, self.n_support_)


def _margins(solution: Solution) -> Array:
    return (solution.levels[:, 0] - solution.levels[:, 1]) / 2


def _trained(layout: Layout) -> Array:
    """Whether both classes of a pair have samples."""
    first, second = _pairs.pair_classes(len(layout.sizes))
    return (layout.sizes[first] > 0) & (layout.sizes[second] > 0)


def _resolution(solution: Solution) -> Array:
    """The least margin that can be told from rounding."""
    return np.maximum(_NOISE_FACTOR * solution.noise, 1e-13 * np.abs(solution.levels).max(axis=1))


def _refined(solver: Solver, dual: Dual, last: Solution) -> Solution:
    """Go on where the gap is not yet small beside the margin."""
    for _ in range(_MOST_REFINEMENTS):
        wanted = np.maximum(
            _GAP_OVER_MARGIN * np.maximum(_margins(last), last.gaps), _resolution(last)
        )
        rough = (last.gaps > wanted) & (last.gaps <= last.tols) & ~last.cut_short
        if not rough.any():
            break
        tols = np.where(rough, wanted / 2, np.maximum(last.tols, 2 * last.gaps))
        (better,) = solver.solve([dual], [last.a], [tols], spent=int(last.steps[rough].max()))
        last = dataclasses.replace(
            better,
            steps=better.steps + last.steps,
            tols=last.tols,
            cut_short=better.cut_short | last.cut_short,
        )
    return last
