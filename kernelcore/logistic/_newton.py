"""Inexact Newton steps for kernel logistic regression.

Each function is f = K a + b on the samples, and the objective is

    J = a' K a / 2 + C sum(counts * log loss),

where a' K a = |w|^2, summed over the functions. Its gradient in w is the expansion whose
coefficients are the residual r = a + C dloss/df, so the squared norm of that gradient is r' K r.
The coefficients of each function add up to zero at the minimum, and so do those of every iterate.

A step takes one pass over the matrix, which all classes share:

1. `_direction.py` solves Newton's equations with a low-rank model in the place of K.
2. The pass multiplies that direction by K, in float32 if that is faster.
3. `_subspace.py` minimises J over the last directions, with the exact Hessian.

The model also estimates r' K r. Once that meets the tolerance, a pass in float64 recomputes K a and
the gradient. Only that gradient ends the iteration and is reported, so the errors of float32 and of
the model can cost passes but cannot go unnoticed.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.progress import Report
from kernelcore._validation.kinds import SampleSet
from kernelcore._validation.types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.kernels import Kernel
from kernelcore.linalg import (
    GramMatrix,
    NotPositiveDefinite,
    costs,
    gram_matrix,
    require_symmetric,
    serial_blas,
)
from kernelcore.logistic._direction import GramModel, NewtonDirections
from kernelcore.logistic._subspace import Iterate, Subspace

# The intercept of a class without counts. Its probability is then below the rounding error of 1.
ABSENT_INTERCEPT = -40.0
# The subspace has this many directions, unless they take more memory than a factor may.
_MAX_DIRECTIONS = 8
# The first factor may cost this many passes, and has at least this rank.
_FIRST_PASSES, _MIN_RANK = 2.0, 128
# A factor of twice the rank replaces it once the steps since have cost this many times as much.
_GROWTH_RATIO = 2.0
# The matrix is stored if that pays within this many passes, or within as many as have been made.
_USUAL_PASSES = 8
# The iteration has stalled after this many steps that lower neither the gradient nor the objective.
_PATIENCE = 6
_FLOAT32_EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class _Reusable:
    """What a later fit of the same kernel and samples need not compute again."""

    kernel: Kernel
    matrix: GramMatrix
    model: GramModel


@dataclass(frozen=True)
class LogisticFit:
    """The functions f = K a + b: one for two classes, and otherwise one for each class.

    It holds the low-rank factor, and the Gram matrix if that was stored, so do not keep it long.

    Attributes:
        coefficients: The a, of shape (n_functions, n_samples). Each row adds up to zero.
        intercepts: The b, of shape (n_functions,).
        values: The f, of the same shape as a, in float64. Samples without counts have them too.
        gradient_norm: hypot(|dJ/dw| / sqrt(2 J), |dJ/db| / (2 J)), in float64, with the origin of
            the feature space at the samples' weighted mean. The fit makes dJ/db negligible, and
            J then exceeds its minimum by at most the fraction gradient_norm^2 of itself.
        steps: The number of Newton steps. Each took one pass, as did each check of the gradient.
    """

    coefficients: Array
    intercepts: Array
    values: Array
    gradient_norm: float
    steps: int
    _reusable: _Reusable | None = field(default=None, repr=False, compare=False)


def solve_logistic(
    kernel: Kernel,
    X: SampleSet,
    counts: Array,
    C: float,
    tol: float,
    *,
    max_iter: int = 100,
    start: LogisticFit | None = None,
    report: Report | None = None,
) -> LogisticFit:
    """Minimise |w|^2 / 2 + C sum(counts * log loss), until `gradient_norm` is at most `tol`.

    `counts` has the weight with which each sample (row) was seen in each class (column). A class
    without counts gets the constant function `ABSENT_INTERCEPT`. `start` is a fit on the same X,
    whose factor and products are used again if it had the same kernel object.

    The caller must compare `gradient_norm` with `tol`, since `max_iter` or rounding errors may end
    the iteration sooner. A kernel that proves indefinite raises `NotPositiveDefinite`.
    """
    classes, samples = np.flatnonzero(counts.any(axis=0)), np.flatnonzero(counts.any(axis=1))
    require_two_classes(counts)
    is_binary = counts.shape[1] == 2
    functions = np.arange(1) if is_binary else classes
    kept = start._reusable if start else None
    kept = kept if kept and kept.kernel is kernel else None
    whole = kept.matrix if kept else gram_matrix(kernel, X, np.ones(len(counts)), centred=False)
    try:
        with (
            serial_blas(),
            np.errstate(over="raise", invalid="raise", divide="raise", under="ignore"),
        ):
            weighted = C * np.ascontiguousarray(counts[np.ix_(samples, classes)].T, float)
            solver = _Solver(whole, samples, weighted, len(functions), is_pds=kernel.is_pds)
            point = solver.begin(start, functions, kept)
            point, gradient_norm = solver.run(point, tol, max_iter, report)
    except NotPositiveDefinite:
        raise NotPositiveDefinite(
            "The kernel is indefinite on these samples, so the penalised log loss has no minimum. "
            "Use a positive definite kernel."
        ) from None
    except FloatingPointError:
        raise KernelOverflowError(
            f"The fit leaves the range of float64 with C={C:g}. Bring C and the weights closer to "
            "1, or scale the data."
        ) from None

    coefficients, values = np.zeros((2, 1 if is_binary else counts.shape[1], len(counts)))
    intercepts = np.full(len(values), ABSENT_INTERCEPT)
    intercepts[functions] = point.intercepts - (0 if is_binary else point.intercepts.mean())
    coefficients[np.ix_(functions, samples)], values[np.ix_(functions, samples)] = point.a, point.Ka
    if len(others := np.flatnonzero(~counts.any(axis=1))):
        sums = solver.matrix.operator.apply(core.Coefficients(point.a), others, samples)
        values[np.ix_(functions, others)] = sums.T
    values += intercepts[:, None]
    reusable = _Reusable(kernel, solver.whole, solver.model)
    return LogisticFit(coefficients, intercepts, values, gradient_norm, solver.steps, reusable)


def require_two_classes(counts: Array) -> None:
    if (found := np.count_nonzero(counts.any(axis=0))) < 2:
        raise ValueError(f"At least 2 classes must have a positive weight; got {found} class.")


class _Solver:
    """The iteration on the `samples` that have counts, which are already multiplied by C.

    `whole` and `model` cover all samples, for the sake of a later fit.
    """

    def __init__(
        self, whole: GramMatrix, samples: Array, counts: Array, n_functions: int, *, is_pds: bool
    ) -> None:
        self.whole, self._samples, self._counts, self._is_pds = whole, samples, counts, is_pds
        self._n_functions, totals = n_functions, counts.sum(axis=0)
        self._shares, self.steps, self._factorised_at = totals / totals.sum(), 0, 0
        self.matrix = whole
        if len(samples) < whole.size:
            self.matrix = whole.reweighted(np.isin(whole.samples, samples).astype(float))
        if not whole.operator.symmetric:
            some = samples[:: 1 + len(samples) // _MIN_RANK]
            require_symmetric(whole.uncentred_block(some, some))
        # The rounding errors of the loss's Hessian must lie below that of the penalty, which is 1.
        stiffness = totals @ np.abs(whole.kernel_diagonal[samples]) / 4
        in_range = all(1e-9 < size < 1e9 for size in (totals.max(), whole.trace / whole.size))
        self._float32 = bool(is_pds and in_range and stiffness * _FLOAT32_EPS < 1)

    def begin(self, start: LogisticFit | None, functions: Array, kept: _Reusable | None) -> Iterate:
        """Make or adopt the model, and return the first iterate."""
        self._store_if_cheaper()
        if kept and (self._float32 or kept.model.rows.dtype == float):
            self._adopt(kept.model)
        else:
            rank = self.whole.affordable_rank(_FIRST_PASSES * self._pass_cost(), self._max_rank())
            self._factorise(min(max(rank, _MIN_RANK), self._max_rank()), np.ones(self.whole.size))
        shape, logarithms = (len(functions), len(self._samples)), np.log(self._counts.sum(axis=1))
        intercepts = np.diff(logarithms) if len(functions) == 1 else logarithms - logarithms.mean()
        cold = Iterate(self._counts, np.zeros(shape), np.zeros(shape), intercepts)
        if start is None:
            return cold
        part = np.ix_(functions, self._samples)
        a, intercepts = start.coefficients[part], start.intercepts[functions]
        if kept and np.count_nonzero(a) == np.count_nonzero(start.coefficients):
            Ka = start.values[part] - intercepts[:, None]
        else:
            a = self._balanced(a - a.mean(axis=0) if len(a) > 1 else a)
            Ka = self.matrix.multiply(a, float32=self._float32_products)
        return min(cold, Iterate(self._counts, a, Ka, intercepts), key=lambda each: each.objective)

    def run(
        self, point: Iterate, tol: float, max_iter: int, report: Report | None
    ) -> tuple[Iterate, float]:
        """Return the last iterate and its true gradient norm."""
        capacity = min(_MAX_DIRECTIONS, max(2, costs.MAX_FACTOR_ENTRIES // point.a.size // 2))
        subspace, watch, bias = Subspace(capacity, point.a.size), _Stalls(), 1.0
        while True:
            norm = bias * self._estimate(point)
            has_stalled = watch.has_stalled(norm, point.objective)
            if norm <= tol or has_stalled or self.steps >= max_iter:
                point, norm = self._verify(point)
                if norm <= tol or self.steps >= max_iter or (has_stalled and not self._float32):
                    if report:
                        report(self.steps, norm)
                    return point, norm
                if has_stalled:
                    self._float32, watch = False, _Stalls()
                    subspace = Subspace(capacity, point.a.size)
                    self._factorise(self.model.max_rank, self._pivot_weights(point))
                watch.replace_estimate(norm)
                bias = max(1, norm / max(self._estimate(point), 1e-3 * norm))
            if report:
                report(self.steps, norm)
            self._store_if_cheaper()
            self._grow_if_cheaper(point)
            point = self._step(point, subspace, with_gradient=watch.idle_steps > 0)

    def _step(self, point: Iterate, subspace: Subspace, *, with_gradient: bool) -> Iterate:
        """The model's direction may not descend. The gradient does, and can share its pass."""
        directions = [self._directions(point.loss.curvature, point.residual)]
        directions += [point.residual] if with_gradient else []
        D = self._balanced(np.vstack(directions))
        D /= np.abs(D).max() or 1
        KD = self.matrix.multiply(D, float32=self._float32_products)
        noise = self.matrix.noise_floor if not self._is_pds else math.inf
        for d, Kd in zip(np.split(D, len(directions)), np.split(KD, len(directions)), strict=True):
            if d.any():
                subspace.add(d, Kd, noise)
        self.steps += 1
        return subspace.minimise(point)

    # The gradient

    def _balanced(self, vectors: Array) -> Array:
        """Make each vector add up to zero. That takes the mean sample off each of its terms."""
        return vectors - vectors.sum(axis=1, keepdims=True) * self._shares

    def _relative_norm(self, point: Iterate, rKr: float) -> float:
        scale = max(2 * point.objective, np.finfo(float).tiny)
        slope = float(np.linalg.norm(point.loss.slopes.sum(axis=1) / scale))
        return math.hypot(math.sqrt(abs(rKr) / scale), slope)

    def _estimate(self, point: Iterate) -> float:
        rKr = self._directions.model.squared_norm(self._balanced(point.residual))
        return self._relative_norm(point, rKr)

    def _verify(self, point: Iterate) -> tuple[Iterate, float]:
        """Recompute K a and the gradient norm in float64, usually in one pass.

        The pass also multiplies the residual r as it was. The true one is r + e, whose squared norm
        is (r + 2 e)' K r + e' K e. A bound stands for the last term if that is negligible.
        """
        a, r = self._balanced(point.a), self._balanced(point.residual)
        Ka, Kr = np.split(self.matrix.multiply(np.vstack([a, r])), 2)
        point = replace(point, a=a, Ka=np.ascontiguousarray(Ka))
        e = self._balanced(point.residual) - r
        rKr = float(np.vdot(r + 2 * e, Kr))
        eKe = float(((np.abs(e) @ np.sqrt(np.abs(self.matrix.diagonal()))) ** 2).sum())
        if eKe > 0.01 * rKr or not self._is_pds:
            eKe = float(np.vdot(e, self.matrix.multiply(e)))
        return point, self._relative_norm(point, rKr + eKe)

    # The choices by cost

    @property
    def _float32_products(self) -> bool:
        return self._float32 and self.matrix.has_faster_float32

    def _pass_cost(self) -> float:
        product = self.matrix.product_cost(self._n_functions, float32=self._float32_products)
        return product + 10 * costs.STEP_OVERHEAD

    def _store_if_cheaper(self) -> None:
        passes = max(_USUAL_PASSES, self.steps)
        self.matrix.prepare_products(passes, self._n_functions, float32=self._float32_products)
        self.whole.operator = self.matrix.operator

    def _max_rank(self) -> int:
        """The factor exists twice for a moment, and each function has a square block."""
        room = costs.MAX_FACTOR_ENTRIES // 2
        by_blocks = math.isqrt(room // self._n_functions)
        return max(1, min(self.whole.size, room // self.whole.size, by_blocks))

    def _grow_if_cheaper(self, point: Iterate) -> None:
        size, rank = self.whole.size, min(2 * self.model.max_rank, self._max_rank())
        if self.model.is_exact or rank <= self.model.max_rank:
            return
        cost = costs.pivoted_cholesky(size, rank, self.whole.operator.cost)
        cost += self._n_functions * costs.matmul(size, rank, rank)
        if (self.steps - self._factorised_at) * self._pass_cost() > _GROWTH_RATIO * cost:
            self._factorise(rank, self._pivot_weights(point))

    def _pivot_weights(self, point: Iterate) -> Array:
        """Favour the samples of large curvature, since the model's errors count most there."""
        weights, curvatures = (
            np.full(self.whole.size, 0.01),
            point.loss.curvature.diagonal.sum(axis=0),
        )
        weights[self._samples] += curvatures / (curvatures.mean() or 1)
        return weights

    def _factorise(self, rank: int, weights: Array) -> None:
        # Some kernels are positive definite only once they are centred, which is all that a model
        # with an intercept needs. Centring costs a pass, so the others do without it.
        matrix = GramMatrix(self.whole.operator, weights, centred=not self._is_pds)
        self._adopt(GramModel.of(matrix, rank, float32=self._float32))

    def _adopt(self, model: GramModel) -> None:
        self.model, self._factorised_at = model, self.steps
        self._directions = NewtonDirections(model.restricted(self._samples))


class _Stalls:
    """Counts the steps since the gradient norm or the objective last fell to a new low."""

    def __init__(self) -> None:
        self._norm = self._earlier_norm = self._objective = math.inf
        self.idle_steps = self._earlier_idle_steps = 0

    def has_stalled(self, norm: float, objective: float) -> bool:
        self._earlier_norm, self._earlier_idle_steps = self._norm, self.idle_steps
        has_fallen = norm < 0.9 * self._norm or objective < (1 - 1e-9) * self._objective
        self.idle_steps = 0 if has_fallen else self.idle_steps + 1
        self._norm, self._objective = min(norm, self._norm), min(objective, self._objective)
        return self.idle_steps >= _PATIENCE

    def replace_estimate(self, norm: float) -> None:
        self._norm = min(norm, self._earlier_norm)
        self.idle_steps = 0 if norm < 0.9 * self._earlier_norm else self._earlier_idle_steps + 1
