"""Inexact Newton steps for kernel logistic regression.

Each function is f = K a + b on the samples, and the objective is

    J = a' K a / 2 + C sum(counts * log loss),

where a' K a = |w|^2, summed over the functions. Its gradient in w is the expansion whose
coefficients are the residual r = a + C dloss/df, so the squared norm of that gradient is r' K r.
The coefficients of each function add up to zero at the minimum, and so do those of every iterate.

A step takes one pass over the matrix, which all classes share:

1. `_direction.py` solves Newton's equations with a low-rank model in the place of K.
2. The pass multiplies that direction and r by K, in float32 if that is faster.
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
    gram_matrix,
    require_symmetric,
    serial_blas,
)
from kernelcore.logistic._direction import GramModel, NewtonDirections
from kernelcore.logistic._loss import centred
from kernelcore.logistic._plan import FIRST_RANK, Plan
from kernelcore.logistic._subspace import Iterate, Subspace

# The intercept of a class without counts. Its probability is then below the rounding error of 1.
ABSENT_INTERCEPT = -40.0
# The fit keeps a few dozen arrays with an entry for each class and sample.
_MAX_CLASSES, _MAX_ENTRIES = 1000, 2 * 10**7
# The minimisation under the model ends once a step gains less than this share of the objective.
_MIN_MODEL_GAIN, _MAX_MODEL_STEPS = 0.05, 6
# A sample without curvature has this share of the mean sample's weight in the draw of the pivots.
_MIN_PIVOT_WEIGHT = 0.01
# The iteration gives up float32, and then ends, after this many steps without progress.
_MAX_STALLS = 10
# A term of at most this share of the squared gradient norm need not come from a float64 pass.
_SMALL_SHARE = 0.01
# The errors of the updated K a show once the gradient has fallen by about these factors.
_FLOAT32_REDUCTION, _FLOAT64_REDUCTION = 3e-6, 1e-10
# What the factor leaves out of r' K r is taken to be at most this many times r' D r.
_MAX_REST_RATIO = 4
# Float32 serves only while the mean variance that the model leaves is this many times its errors.
_MIN_REST_TO_NOISE = 10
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
        with serial_blas(), np.errstate(over="raise", invalid="ignore", under="ignore"):
            weighted = C * np.ascontiguousarray(counts[np.ix_(samples, classes)].T, float)
            solver = _Solver(whole, samples, weighted, tol, is_pds=kernel.is_pds)
            point = solver.first_iterate(start, functions, same=kept is not None)
            direction = solver.prepare(point, kept.model if kept else None)
            point, gradient_norm = solver.run(point, direction, max_iter, report)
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
    intercepts[functions] = centred(point.intercepts)
    coefficients[np.ix_(functions, samples)], values[np.ix_(functions, samples)] = point.a, point.Ka
    if len(others := np.flatnonzero(~counts.any(axis=1))):
        sums = solver.matrix.operator.apply(core.Coefficients(point.a), others, samples)
        values[np.ix_(functions, others)] = sums.T
    values += intercepts[:, None]
    reusable = _Reusable(kernel, solver.whole, solver.model)
    return LogisticFit(coefficients, intercepts, values, gradient_norm, solver.steps, reusable)


def require_within_limits(n_classes: int, n_samples: int) -> None:
    if n_classes > _MAX_CLASSES or n_classes * n_samples > _MAX_ENTRIES:
        raise ValueError(
            f"Logistic regression takes at most {_MAX_CLASSES} classes, and classes times samples "
            f"at most {_MAX_ENTRIES:g}; got {n_classes} classes and {n_samples} samples."
        )


def require_two_classes(counts: Array) -> None:
    if (found := np.count_nonzero(counts.any(axis=0))) < 2:
        raise ValueError(f"At least 2 classes must have a positive weight; got {found} class.")


class _Solver:
    """The iteration on the `samples` that have counts, which are already multiplied by C.

    `whole` and `model` cover all samples, for the sake of a later fit.
    """

    def __init__(
        self, whole: GramMatrix, samples: Array, counts: Array, tol: float, *, is_pds: bool
    ) -> None:
        self.whole = self.matrix = whole
        if len(samples) < whole.size:
            self.matrix = whole.reweighted(np.isin(whole.samples, samples).astype(float))
        if not whole.operator.symmetric:
            some = samples[:: 1 + len(samples) // FIRST_RANK]
            require_symmetric(whole.uncentred_block(some, some))
        self._samples, self._counts, self._tol, self._is_pds = samples, counts, tol, is_pds
        totals = counts.sum(axis=0)
        self._shares, self.steps = totals / totals.sum(), 0
        # The rounding errors of the loss's Hessian must lie below that of the penalty, which is 1.
        stiffness = totals @ np.abs(whole.kernel_diagonal[samples]) / 4
        in_range = all(1e-9 < size < 1e9 for size in (totals.max(), whole.trace / whole.size))
        self._float32 = bool(is_pds and in_range and stiffness * _FLOAT32_EPS < 1)
        self._noise = self.matrix.pivot_floor
        # The true r' (K - F' F) r at the last step, over the model's r' D r.
        self._rest_ratio = 1.0

    def first_iterate(self, start: LogisticFit | None, functions: Array, *, same: bool) -> Iterate:
        """Return the best constant functions, or `start`, which may have had the `same` kernel."""
        zeros = np.zeros((len(functions), len(self._samples)))
        logs = np.log(self._counts.sum(axis=1))
        intercepts = np.diff(logs) if len(functions) == 1 else centred(logs)
        cold = Iterate(self._counts, zeros, zeros, intercepts)
        if start is None:
            return cold
        part = np.ix_(functions, self._samples)
        a, intercepts = start.coefficients[part], start.intercepts[functions]
        if same and np.count_nonzero(a) == np.count_nonzero(start.coefficients):
            Ka = start.values[part] - intercepts[:, None]
        else:
            Ka = self._multiply(a := self._balanced(a))
        return min(cold, Iterate(self._counts, a, Ka, intercepts), key=lambda each: each.objective)

    def prepare(self, point: Iterate, model: GramModel | None) -> Array | None:
        """Make the model or adopt an earlier one, and propose the first direction.

        The curvature at the start says little about that at the minimum. So the problem is first
        solved under a small model, which shows the rank that pays and where the pivots belong.
        """
        plan = self._plan(point)
        if model and (self._float32 or model.rows.dtype == float):
            self._float32 = model.rows.dtype != float
            self._adopt(model)
            return self._minimum_of_model(point).a - point.a
        self._factorise(min(FIRST_RANK, plan.max_rank), np.ones(self.whole.size))
        if self.model.is_exact:
            return None
        guess = self._minimum_of_model(point)
        curvature = float(guess.loss.curvature.diagonal.max(axis=0).mean())
        rank, passes = plan.best_rank(self.model, curvature, self._tol)
        self._store_if_cheaper(passes, point)
        if rank > self.model.max_rank:
            self._factorise(rank, self._pivot_weights(guess))
            d = guess.a - point.a
            Ka = point.Ka + self._directions.model.multiply(d)
            guess = self._minimum_of_model(replace(guess, Ka=Ka))
        return guess.a - point.a

    def run(
        self, point: Iterate, direction: Array | None, max_iter: int, report: Report | None
    ) -> tuple[Iterate, float]:
        """Return the last iterate and its true gradient norm."""
        subspace, stalls, verified = Subspace(point.a.size), _Stalls(), self._estimate(point)
        while True:
            norm, must_end = self._estimate(point), self.steps >= max_iter or stalls.are_too_many
            milestone = verified * (_FLOAT32_REDUCTION if self._float32 else _FLOAT64_REDUCTION)
            if norm <= max(self._tol, milestone) or must_end:
                point, verified = self._verify(point)
                norm = verified
            if report:
                report(self.steps, norm)
            if norm <= self._tol or self.steps >= max_iter or (must_end and not self._float32):
                return point, norm
            if must_end:
                self._float32, subspace, stalls = False, Subspace(point.a.size), _Stalls()
                self._factorise(self.model.max_rank, self._pivot_weights(point))
            elif rank := self._plan(point).next_rank(self.model, self.steps - self._adopted_at):
                self._factorise(rank, self._pivot_weights(point))
            self._store_if_cheaper(self.steps, point)
            stalls.record(norm, point.objective)
            moved, direction = self._step(point, direction, subspace), None
            if moved.is_plausible:
                point = moved
            else:
                subspace = Subspace(point.a.size)

    def _step(self, point: Iterate, d: Array | None, subspace: Subspace) -> Iterate:
        """The model's direction need not descend. The gradient does, and shares its pass."""
        d = self._directions(point.loss.curvature, point.residual) if d is None else d
        d, r = (_normalised(self._balanced(each)) for each in (d, point.residual))
        Kd, Kr = np.split(self._multiply(np.vstack([d, r])), 2)
        for vectors, products in (d, Kd), (r, Kr):
            self._require_definite(vectors, products)
            subspace.add(vectors, products, self._noise)
        low_rank, rest = self._directions.model.squared_norms(r)
        true_rest = max(float(np.vdot(r, Kr)) - low_rank, 0)
        self._rest_ratio = min(true_rest, _MAX_REST_RATIO * rest) / (rest or 1)
        self.steps += 1
        moved = subspace.minimise(point)
        self._require_definite(moved.a, moved.Ka)
        return moved

    def _minimum_of_model(self, point: Iterate) -> Iterate:
        """Take steps as if the changes in K a were those that the model predicts."""
        subspace = Subspace(point.a.size)
        for _ in range(_MAX_MODEL_STEPS):
            d = _normalised(self._balanced(self._directions(point.loss.curvature, point.residual)))
            subspace.add(d, self._directions.model.multiply(d), self._noise)
            if not (moved := subspace.minimise(point)).is_plausible:
                break
            before, point = point.objective, moved
            if point.objective > (1 - _MIN_MODEL_GAIN) * before:
                break
        return point

    def _multiply(self, vectors: Array) -> Array:
        return self.matrix.multiply(vectors, float32=self._has_float32_products)

    def _balanced(self, vectors: Array) -> Array:
        """Make each vector add up to zero. That takes the mean sample off each of its terms."""
        return vectors - vectors.sum(axis=1, keepdims=True) * self._shares

    def _require_definite(self, vectors: Array, products: Array) -> None:
        """Refuse a negative v' K v, unless rounding a user's values to float32 could cause it."""
        if self._is_pds or not vectors.any():
            return
        eigenvalue = float(np.vdot(vectors, products) / np.vdot(vectors, vectors))
        if eigenvalue < -max(self.matrix.noise_floor, _FLOAT32_EPS * self.matrix.trace):
            raise NotPositiveDefinite
        self._noise = max(self._noise, -2 * eigenvalue)

    # The gradient

    def _estimate(self, point: Iterate) -> float:
        low_rank, rest = self._directions.model.squared_norms(self._balanced(point.residual))
        return point.gradient_norm(low_rank + self._rest_ratio * rest)

    def _verify(self, point: Iterate) -> tuple[Iterate, float]:
        """Recompute K a and the gradient norm in float64, usually in one pass.

        The pass also multiplies the residual r as it was. The true one is r + e, whose squared norm
        is (r + 2 e)' K r + e' K e.
        """
        a, r = self._balanced(centred(point.a)), self._balanced(point.residual)
        Ka, Kr = np.split(self.matrix.multiply(np.vstack([a, r])), 2)
        self._require_definite(a, Ka)
        self._require_definite(r, Kr)
        point = replace(point, a=a, Ka=np.ascontiguousarray(Ka))
        e = self._balanced(point.residual) - r
        rKr = float(np.vdot(r + 2 * e, Kr))
        return point, point.gradient_norm(rKr + self._second_order_term(e, _SMALL_SHARE * rKr))

    def _second_order_term(self, e: Array, small: float) -> float:
        """Return e' K e: from the model if it is sure to be `small`, and else from a pass."""
        model = self._directions.model
        low_rank, rest = model.squared_norms(e)
        # No entry of the semidefinite K - F' F exceeds the geometric mean of its diagonal entries.
        bound = low_rank + float(((np.abs(e) @ np.sqrt(model.variances)) ** 2).sum())
        if self._is_pds and bound <= small:
            return low_rank + rest
        float32 = self._has_float32_products and low_rank + rest <= small
        scale = float(np.abs(e).max()) or 1
        return scale * float(np.vdot(e, self.matrix.multiply(e / scale, float32=float32)))

    # The model and the matrix

    @property
    def _has_float32_products(self) -> bool:
        return self._float32 and self.matrix.has_faster_float32

    def _plan(self, point: Iterate) -> Plan:
        return Plan(self.matrix, len(point.a), self._float32)

    def _store_if_cheaper(self, passes: float, point: Iterate) -> None:
        self.matrix.prepare_products(passes, 2 * len(point.a), float32=self._float32)
        self.whole.operator = self.matrix.operator

    def _pivot_weights(self, point: Iterate) -> Array:
        """Favour the samples of large curvature, since the model's errors count most there."""
        curvatures = point.loss.curvature.diagonal.sum(axis=0)
        weights = np.full(self.whole.size, _MIN_PIVOT_WEIGHT)
        weights[self._samples] += curvatures / (curvatures.mean() or 1)
        return weights

    def _factorise(self, rank: int, weights: Array) -> None:
        # Some kernels are positive definite only once they are centred, which is all that a model
        # with an intercept needs. Centring costs a pass, so the others do without it.
        matrix = GramMatrix(self.whole.operator, weights, centred=not self._is_pds)
        model = GramModel.of(matrix, rank, float32=self._float32)
        # If K has many eigenvalues below the errors of float32, the steps would chase those errors.
        noise = _FLOAT32_EPS * self.whole.trace / math.sqrt(self.whole.size)
        if self._float32 and (
            model.is_exact or model.variances.mean() < _MIN_REST_TO_NOISE * noise
        ):
            self._float32, model = False, GramModel.of(matrix, rank, float32=False)
        self._adopt(model)

    def _adopt(self, model: GramModel) -> None:
        self.model, self._adopted_at = model, self.steps
        self._directions = NewtonDirections(model.restricted(self._samples))


class _Stalls:
    """Counts the steps since the gradient norm or the objective last fell to a new low."""

    def __init__(self) -> None:
        self._norm, self._objective, self._count = math.inf, math.inf, 0

    @property
    def are_too_many(self) -> bool:
        return self._count >= _MAX_STALLS

    def record(self, norm: float, objective: float) -> None:
        self._count += 1
        if norm < 0.7 * self._norm:
            self._norm, self._count = norm, 0
        if objective < (1 - 1e-13) * self._objective:
            self._objective, self._count = objective, 0


def _normalised(vectors: Array) -> Array:
    """Scale a direction into the range of float32."""
    return vectors / (np.abs(vectors).max() or 1)
