"""The fit of scikit-learn's SVMs, in the place of its call of LIBSVM."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.svm._base import BaseLibSVM
from sklearn.utils.extmath import row_norms

from kernelcore import svm
from kernelcore._base.expansion import KernelExpansion
from kernelcore._native import core
from kernelcore._patch import costs
from kernelcore._patch.kernels import require_definite, require_formula
from kernelcore._patch.svm_predict import kernel_and_rows
from kernelcore._patch.wrapper import decline_if, require_inherited
from kernelcore._persistence.state import parameters_of
from kernelcore._validation.samples import take
from kernelcore._validation.types import Array, Samples
from kernelcore.io._sklearn.state import float64_rows
from kernelcore.kernels import Kernel
from kernelcore.svm import _LIBSVM_TYPES, _pairs
from kernelcore.svm._base import TrainingData
from kernelcore.svm._dual import Dual, Layout
from kernelcore.svm._one_versus_one import MAX_CLASSES, MAX_COEFFICIENTS
from kernelcore.svm._solver import Solution, Solver
from kernelcore.svm._support_vectors import match_sparsity

# Each of our machines takes those of these that it has.
_PARAMETERS = {"C", "nu", "epsilon", "tol", "cache_size"}
_N_FOLDS = 5
# LIBSVM's decision values may be this far from the optimum's before we leave the fit to it. The
# default `tol` by itself allows a few thousandths.
_MAX_DEVIATION = 0.02
# This is the typical relative error of the kernel values that LIBSVM stores in float32.
_FLOAT32_ROUNDING = 3e-8
# The decision values are checked on this many samples, or on fewer if they would exceed this count.
_N_CHECKED, _MAX_CHECKED_VALUES = 96, 2**20
# This share of the samples may lie within `tol` of the boundary of OneClassSVM. Its free support
# vectors always do.
_MAX_SHARE_ON_BOUNDARY = 0.2


def fit(
    model: Any, X: Any, y: Array, weights: Array, solver_type: int, kernel: str, random_seed: int
) -> None:
    """Set the attributes that `_dense_fit` and `_sparse_fit` set."""
    require_formula(model)
    is_classifier = model._impl.endswith("svc")
    n_classes = len(model.classes_) if is_classifier else 2
    calibrated = getattr(model, "_effective_probability", getattr(model, "probability", False))
    costs.svm_fit(X)
    require_inherited(model, BaseLibSVM, "_warn_from_fit_status")
    decline_if(model.verbose, "verbose asks for LIBSVM's log")
    decline_if(model.max_iter != -1, "max_iter counts LIBSVM's iterations")
    require_definite(model)
    too_many = n_classes > MAX_CLASSES or (n_classes - 1) * len(y) > MAX_COEFFICIENTS
    decline_if(too_many, "there are more classes than kernelcore takes")

    native, rows = kernel_and_rows(model, X)
    data = _training_data(model, rows, y, weights, n_classes if is_classifier else None)
    if model._impl.endswith("svr"):
        is_coarse = model.tol > _MAX_DEVIATION * data.y.std()
        decline_if(is_coarse, "tol is too coarse for targets of so small a spread")
    support, expansion, solution = _solve(model, native, data)
    _require_distinct_values(model, data, expansion)
    sigmoids = np.empty((2, 0))
    if calibrated:
        costs.svm_folds(X, expansion.coefficients)
        sigmoids = _sigmoids(model, native, data, random_seed)

    vectors = float64_rows(expansion.samples)
    model.support_, model.support_vectors_ = support.astype(np.int32), vectors
    model._n_support = np.array(expansion.sizes if is_classifier else [len(support)] * 2, np.int32)
    model.dual_coef_ = match_sparsity(vectors, expansion.coefficients + 0.0)
    model.intercept_ = expansion.intercepts
    model._probA, model._probB = sigmoids.copy()
    model.fit_status_, model._num_iter = 0, solution.n_iter.astype(np.intc)
    model.kkt_gap_ = float(solution.gaps.max())


def _training_data(
    model: Any, X: Samples, y: Array, weights: Array, n_classes: int | None
) -> TrainingData:
    """Apply scikit-learn's weights: `support_` does not count the samples that they drop."""
    weights = weights if len(weights) else np.ones(len(y))
    usable = weights.shape == y.shape and weights.flags.c_contiguous and np.isfinite(weights).all()
    decline_if(not usable or weights.max() <= 0, "the sample weights are invalid")
    if weights.min() <= 0:
        kept = np.flatnonzero(weights > 0)
        X, y, weights = take(X, kept), y[kept], weights[kept]
    if n_classes is None:
        return TrainingData(X, y, weights)
    labels = y.astype(np.intp)
    if model._impl == "c_svc":  # NuSVC ignores its class weights.
        weights = weights * model.class_weight_[labels]
    totals = np.bincount(labels, weights, n_classes)
    decline_if(not (np.isfinite(totals) & (totals > 0)).all(), "a class has no weight")
    return TrainingData(X, labels, weights, np.arange(n_classes))


def _solve(model: Any, kernel: Kernel, data: TrainingData) -> tuple[Array, Any, Solution]:
    """Solve the dual with the steps of our own fit, and decline unless LIBSVM would agree.

    Return the positions of the support vectors, their expansion and the solution.
    """
    cls: Any = _LIBSVM_TYPES[model._impl]
    ours = cls(**{name: getattr(model, name) for name in _PARAMETERS & set(parameters_of(cls))})
    layout = ours._layout(data)
    dual = ours._dual_problem(data, layout)
    solver = Solver(ours, kernel, data.X, layout)
    start, tols = ours._start(solver, dual, None), ours._tolerances(solver, dual)
    (solution,) = solver.solve([dual], [start], [tols])
    if cls is svm.NuSVC:  # Dividing by the margin magnifies the error that `tol` leaves.
        margin = (solution.rho[:, 0] - solution.rho[:, 1]).min() / 2
        decline_if(model.tol > _MAX_DEVIATION * margin, "tol is too coarse for so small a margin")
    else:
        solution = ours._refined(solver, dual, solution)
    decline_if(not (solution.gaps <= solution.tols).all(), "kernelcore's solver did not converge")
    _require_unique_intercepts(layout, dual, solution)

    support, expansion = ours._support_and_expansion(data, kernel, layout, solution)
    decline_if(len(support) == 0, "there are no support vectors")
    if cls is svm.OneClassSVM:  # Ours moves its boundary outwards, and scikit-learn's does not.
        expansion = replace(expansion, intercepts=-solution.rho[:, 0])
    _require_harmless_rounding(model, data, expansion, solver.operator.diagonal()[support])
    return support, expansion, solution


def _require_distinct_values(model: Any, data: TrainingData, expansion: KernelExpansion) -> None:
    """Decline if the error that `tol` leaves decides the order or the signs of many values."""
    count = min(len(data.weights), _N_CHECKED, _MAX_CHECKED_VALUES // len(expansion.intercepts))
    queries = take(data.X, np.linspace(0, len(data.weights) - 1, count).astype(np.intp))
    values = expansion(queries)
    is_flat = model.tol > _MAX_DEVIATION * np.median(np.ptp(values, axis=0))
    decline_if(is_flat, "tol is too coarse for decision values that vary so little")
    if model._impl == "one_class":
        share = np.mean(np.abs(values) <= model.tol)
        decline_if(share > _MAX_SHARE_ON_BOUNDARY, "many samples lie within tol of the boundary")


def _require_harmless_rounding(
    model: Any, data: TrainingData, expansion: KernelExpansion, diagonal: Array
) -> None:
    """Decline if LIBSVM's kernel values are so coarse that it solves another problem."""
    rounding = _FLOAT32_ROUNDING
    if model.kernel == "rbf":  # It expands |x - z|^2, which cancels far from the origin.
        rounding += (
            np.finfo(float).eps * model._gamma * row_norms(expansion.samples, squared=True).max()
        )
    # Independent errors add up to sqrt(sum_i a_i^2 K_ij^2), where K_ij^2 <= K_ii K_jj.
    squares = np.einsum(
        "ri,ri,i->r", expansion.coefficients, expansion.coefficients, diagonal
    ).max()
    error, scale = rounding * np.sqrt(squares * diagonal.mean()), 1.0
    if data.classes is None:
        scale = abs(expansion.intercepts[0]) if model._impl == "one_class" else data.y.std()
    is_harmless = error <= _MAX_DEVIATION * max(scale, model.tol) and diagonal.max() < 1e38
    decline_if(not is_harmless, "LIBSVM's rounding changes the solution; scale the data or lower C")


def _require_unique_intercepts(layout: Layout, dual: Dual, solution: Solution) -> None:
    """Decline if an intercept is one of an interval of optima, where rounding makes the choice.

    A free variable fixes the threshold rho of its group. Without one, rho lies midway between two
    gradients, of which one is `b_up`. A variable within rounding of a bound hides that interval.
    LIBSVM takes the middle too, unless unequal bounds or its start leave it such a variable.
    """
    if dual.group_sums is None and np.ptp(dual.upper[: len(layout.samples)]) == 0:
        return
    rows, columns = np.nonzero(solution.a)
    a, size = solution.a[rows, columns], solution.a.shape[1]
    # A classifier lists each variable twice, first as a positive one and then as a negative one.
    upper, lower = dual.upper[columns], dual.lower[len(dual.lower) - size + columns]
    shares = a / np.where(a > 0, upper, lower)
    problems = np.zeros(len(a), np.intp)
    if len(dual.parts) > 1:
        classes = np.searchsorted(layout.starts, columns, "right") - 1
        problems = _pairs.pair_index_table(len(layout.sizes))[classes, rows]

    def has_any(flags: Array) -> Array:
        return np.bincount(problems[flags], minlength=len(dual.parts)) > 0

    free = (shares < 1 - 1e-9) & (np.abs(a) > 1e-9 * np.abs(a).max(initial=0))
    if dual.group_sums is not None and (a < 0).any():
        unique = has_any(free & (a > 0)) & has_any(free & (a < 0))
    else:
        is_narrow = np.abs(solution.rho[:, 0] - solution.b_up) <= solution.tols
        unique = has_any(free) | (is_narrow & ~has_any(shares < 1))
    decline_if(not unique.all(), "no support vector is free, so the intercept is not unique")


def _sigmoids(model: Any, kernel: Kernel, data: TrainingData, seed: int) -> Array:
    """Return Platt's A and B for each pair of classes, from the folds that LIBSVM would draw."""
    decline_if(data.classes is None, "only classifiers are calibrated")
    members = [np.flatnonzero(data.y == label) for label in data.classes]
    sigmoids = []
    for first, second in itertools.combinations(members, 2):
        rows = np.r_[first, second]
        X, weights, size = take(data.X, rows), data.weights[rows], len(rows)
        y, order = (np.arange(size) >= len(first)).astype(np.intp), _shuffled(size, seed)
        values = np.empty((1, size))
        for held_out in np.split(order, np.arange(1, _N_FOLDS) * size // _N_FOLDS):
            kept = np.delete(np.arange(size), held_out)
            fold = TrainingData(take(X, kept), y[kept], weights[kept], np.arange(2))
            _, expansion, _ = _solve(model, kernel, fold)
            values[0, held_out] = expansion(take(X, held_out))[:, 0]
        starts, pair = np.array([0, len(first), size]), _pairs.pair_classes(2)
        A, B = core.fit_sigmoids(values, np.ones(size), starts, *pair)
        decline_if(
            model.tol * abs(A[0]) > _MAX_DEVIATION, "tol is too coarse for so steep a sigmoid"
        )
        sigmoids.append((A, B))
    return np.hstack(sigmoids)


def _shuffled(size: int, seed: int) -> Array:
    """Shuffle as scikit-learn's LIBSVM does, which starts again from the seed for each pair.

    That is the shuffle of Fisher and Yates, on Lemire's bounded integers from a Mersenne Twister.
    """
    words = iter(
        np.random.RandomState(seed).randint(2**32, size=2 * size + 64, dtype="u4").tolist()
    )
    order = list(range(size))
    for i in range(size):
        span = size - i
        while (product := next(words) * span) % 2**32 < 2**32 % span:
            pass
        j = i + (product >> 32)
        order[i], order[j] = order[j], order[i]
    return np.array(order)
