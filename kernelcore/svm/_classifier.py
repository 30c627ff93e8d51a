"""Support vector classifiers."""

import dataclasses
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array
from kernelcore.svm import _pairs
from kernelcore.svm._base import TrainingData, is_trained
from kernelcore.svm._docstrings import CLASSIFIER_DESCRIPTIONS
from kernelcore.svm._dual import Dual, Layout
from kernelcore.svm._one_versus_one import BaseSVC, n_pairs
from kernelcore.svm._solver import Solution, Solver

# NuSVC divides its solution by the margin, which also divides the KKT gap. The solver therefore
# continues until the gap is at most this fraction of the margin.
_MAX_GAP_TO_MARGIN_RATIO = 0.02
_MAX_REFINEMENTS = 6
# A margin of less than this many times a gradient's rounding error may be mere rounding error.
_MIN_MARGIN_TO_ROUNDING_RATIO = 16


@with_descriptions(CLASSIFIER_DESCRIPTIONS)
class SVC(BaseSVC):
    """C-support vector classification.

    For two classes with labels `y_i` of -1 and 1, the fit solves the dual problem ::

        minimise    1/2 sum_ij alpha_i alpha_j y_i y_j k(x_i, x_j) - sum_i alpha_i
        subject to  0 <= alpha_i <= C * w_i  and  sum_i y_i alpha_i = 0,

    where `w_i` is the sample's weight times its class's weight. The predicted class is the sign of
    `f(x) = sum_i y_i alpha_i k(x_i, x) + b`. With more classes there is one such problem for each
    of the `n_pairs = n_classes * (n_classes - 1) / 2` pairs of classes, and the pairs vote.

    Most kernels need features on a common scale, as `StandardScaler` gives them.

    Parameters
    ----------
    C : float, default=1.0
        {C}
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    degree : int, default=3
        {degree}
    gamma : float, "scale" or "auto", default="scale"
        {gamma}
    coef0 : float, default=0.0
        {coef0}
    shrinking : bool, default=True
        {shrinking}
    probability : bool, default=False
        {probability}
    tol : float, default=1e-3
        {tol}
    cache_size : float, default=200
        {cache_size}
    class_weight : dict, "balanced" or None, default=None
        {class_weight}
    verbose : bool, default=False
        {verbose}
    max_iter : int, default=-1
        {max_iter}
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        {decision_function_shape}
    break_ties : bool, default=False
        {break_ties}
    random_state : int, RandomState or None, default=None
        {random_state}
    warm_start : bool, default=False
        {warm_start}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        {classes_}
    class_weight_ : ndarray of shape (n_classes,)
        {class_weight_}
    support_ : ndarray of shape (n_SV,)
        {support_}
    support_vectors_ : ndarray, sparse matrix or list of n_SV samples
        {support_vectors_}
    n_support_ : ndarray of shape (n_classes,)
        {n_support_}
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_SV)
        {dual_coef_}
    intercept_ : ndarray of shape (n_pairs,)
        {intercept_}
    coef_ : ndarray or sparse matrix of shape (n_pairs, n_features)
        {coef_}
    kernel_ : Kernel
        {kernel_}
    n_iter_ : ndarray of shape (n_pairs,)
        {n_iter_}
    kkt_gap_ : float
        {kkt_gap_}
    fit_status_ : int
        {fit_status_}
    cache_info_ : CacheInfo
        {cache_info_}
    shape_fit_ : tuple of int
        {shape_fit_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}
    agreement_ : float
        {agreement_}
    probA_ : ndarray of shape (n_pairs,)
        {probA_}
    probB_ : ndarray of shape (n_pairs,)
        {probB_}

    See Also
    --------
    NuSVC : The same classifier, controlled by the fraction of margin errors.
    SVCCV : Chooses `C` and `gamma` by cross-validation.

    Examples
    --------
    >>> from kernelcore import SVC
    >>> X = [[0, 0], [1, 1], [0, 1], [1, 0]]
    >>> model = SVC(C=10, gamma=1).fit(X, ["even", "even", "odd", "odd"])
    >>> model.predict([[0.1, 0.9], [0.9, 0.9]]).tolist()
    ['odd', 'even']

    With a kernel object, the samples can be strings or graphs.

    >>> from kernelcore.kernels import Spectrum
    >>> model = SVC(kernel=Spectrum(2)).fit(["ATATAT", "TATATA", "GCGCGC", "CGCGCG"], [0, 0, 1, 1])
    >>> model.predict(["GCGCAT"]).tolist()
    [1]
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


@with_descriptions(CLASSIFIER_DESCRIPTIONS)
class NuSVC(BaseSVC):
    """Nu-support vector classification, which fixes the fraction of margin errors in place of C.

    For two classes with labels `y_i` of -1 and 1, the fit solves the dual problem ::

        minimise    1/2 sum_ij alpha_i alpha_j y_i y_j k(x_i, x_j)
        subject to  0 <= alpha_i <= w_i,  sum_i y_i alpha_i = 0  and  sum_i alpha_i = nu sum_i w_i,

    where `w_i` is the sample's weight times its class's weight. The solution is then divided by
    its margin, so that the decision function `f(x) = sum_i y_i alpha_i k(x_i, x) + b` is 1 or -1
    on the margin, as in `SVC`. With more classes there is one such problem for each of the
    `n_pairs = n_classes * (n_classes - 1) / 2` pairs of classes, and the pairs vote.

    Parameters
    ----------
    nu : float, default=0.5
        An upper bound on the fraction of margin errors, and a lower bound on the fraction of
        support vectors, in (0, 1]. `fit` raises a `ValueError` if it exceeds twice the smaller
        class's fraction of the weight in some pair of classes, or if it is so small that the
        overlap of the classes leaves no margin.
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    degree : int, default=3
        {degree}
    gamma : float, "scale" or "auto", default="scale"
        {gamma}
    coef0 : float, default=0.0
        {coef0}
    shrinking : bool, default=True
        {shrinking}
    probability : bool, default=False
        {probability}
    tol : float, default=1e-3
        {tol}
    cache_size : float, default=200
        {cache_size}
    class_weight : dict, "balanced" or None, default=None
        {class_weight}
    verbose : bool, default=False
        {verbose}
    max_iter : int, default=-1
        {max_iter}
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        {decision_function_shape}
    break_ties : bool, default=False
        {break_ties}
    random_state : int, RandomState or None, default=None
        {random_state}
    warm_start : bool, default=False
        {warm_start}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        {classes_}
    class_weight_ : ndarray of shape (n_classes,)
        {class_weight_}
    support_ : ndarray of shape (n_SV,)
        {support_}
    support_vectors_ : ndarray, sparse matrix or list of n_SV samples
        {support_vectors_}
    n_support_ : ndarray of shape (n_classes,)
        {n_support_}
    dual_coef_ : ndarray or sparse matrix of shape (n_classes - 1, n_SV)
        {dual_coef_}
    intercept_ : ndarray of shape (n_pairs,)
        {intercept_}
    coef_ : ndarray or sparse matrix of shape (n_pairs, n_features)
        {coef_}
    kernel_ : Kernel
        {kernel_}
    n_iter_ : ndarray of shape (n_pairs,)
        {n_iter_}
    kkt_gap_ : float
        {kkt_gap_}
    fit_status_ : int
        {fit_status_}
    cache_info_ : CacheInfo
        {cache_info_}
    shape_fit_ : tuple of int
        {shape_fit_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}
    agreement_ : float
        {agreement_}
    probA_ : ndarray of shape (n_pairs,)
        {probA_}
    probB_ : ndarray of shape (n_pairs,)
        {probB_}

    See Also
    --------
    SVC : The same classifier, controlled by the penalty `C`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernelcore import NuSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> model = NuSVC(nu=0.2).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    _declared_fields = fields.declare(_last_margins=fields.array(n_pairs, required=is_trained))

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

    def _C(self) -> float:
        """The nu formulation bounds each variable by its weight alone."""
        return 1.0

    def _dual_problem(self, data: TrainingData, layout: Layout, held_out: Any = None) -> Dual:
        """Drop the linear term, and fix the sum of each class's variables instead.

        One of Platt's folds may make nu infeasible in a pair, which then takes its greatest nu.
        """
        nu = check.real("nu", self.nu, above=0, at_most=1)
        dual = super()._dual_problem(data, layout, held_out)
        class_totals = np.array([dual.upper[i:j].sum() for i, j in pairwise(layout.starts)])
        first, second = (class_totals[side] for side in _pairs.pair_classes(len(class_totals)))
        smaller, pair_totals = np.minimum(first, second), first + second
        max_nu = (2 * smaller[smaller > 0] / pair_totals[smaller > 0]).min(initial=1)
        if held_out is None and nu > max_nu * (1 + 1e-12):
            raise ValueError(
                f"specified nu is infeasible: nu={nu:g}, but it can be at most {max_nu:.6g}, "
                "twice the smaller class's share of the weight in a pair of classes."
            )
        group_sums = np.minimum(nu * pair_totals / 2, smaller)
        return dataclasses.replace(dual, p=0 * dual.p, group_sums=group_sums)

    def _tolerances(self, solver: Solver, dual: Dual) -> Array:
        """Scale tol by sum(alpha) where that is below 1, because the gradients shrink with it."""
        assert dual.group_sums is not None
        return self.tol * np.where(dual.group_sums > 0, np.minimum(1, 2 * dual.group_sums), 1)

    def _refined(self, solver: Solver, dual: Dual, solution: Solution) -> Solution:
        """Continue to solve the pairs whose KKT gap is not yet small relative to their margin."""
        for _ in range(_MAX_REFINEMENTS):
            target_gaps = np.maximum(
                _MAX_GAP_TO_MARGIN_RATIO * np.maximum(_margins(solution), solution.gaps),
                _min_resolvable_margin(solution),
            )
            is_solved = (solution.gaps <= solution.tols) & ~solution.hit_max_iter
            is_coarse = is_solved & (solution.gaps > target_gaps)
            if not is_coarse.any():
                break
            tols = np.where(
                is_coarse, target_gaps / 2, np.maximum(solution.tols, 2 * solution.gaps)
            )
            solution = solver.resume(solution, dual, solution.a, tols, is_coarse)
        return solution

    def _lacks_margin(self, layout: Layout, solution: Solution) -> Array:
        """Flag the pairs whose solution is w = 0, except those that `max_iter` stopped early."""
        # A gap above tol may be due to rounding in the gradient of one distant outlier, which says
        # nothing about the margin.
        gaps = np.minimum(solution.gaps, solution.tols)
        unresolved = _margins(solution) <= gaps + _min_resolvable_margin(solution)
        return _has_both_classes(layout) & unresolved & ~solution.hit_max_iter

    def _model_coefficients(self, layout: Layout, solution: Solution) -> tuple[Array, Array]:
        """Divide the solution by the margin. A pair without a margin votes for its larger class."""
        margins, sizes = np.abs(_margins(solution)), layout.sizes
        usable = _has_both_classes(layout) & ~self._lacks_margin(layout, solution) & (margins > 0)
        margins[~usable] = np.inf
        first, second = _pairs.pair_classes(len(sizes))
        intercepts = np.where(
            usable, -solution.rho.mean(axis=1) / margins, np.sign(sizes[first] - sizes[second])
        )
        return solution.a / _pairs.by_coefficient(margins, sizes), intercepts

    def _take_from_solution(self, data: TrainingData, solver: Solver, solution: Solution) -> None:
        if n_without_margin := self._lacks_margin(solver.layout, solution).sum():
            cause = (
                f"nu={self.nu:g} leaves no margin, as the classes overlap by more than that share "
                "(or the kernel's values differ too little for float64 to show one)"
            )
            if n_without_margin == _has_both_classes(solver.layout).sum():
                raise ValueError(f"{cause}: there is no solution. Raise nu, or use SVC.")
            message = (
                f"In {n_without_margin} pair(s) of classes, {cause}. They vote by size. Raise nu."
            )
            warn_at_caller(message, ConvergenceWarning)
        self._last_margins = np.abs(_margins(solution))
        super()._take_from_solution(data, solver, solution)

    def _previous_solution(self) -> Array:
        margins = _pairs.by_coefficient(self._last_margins, self.n_support_)
        return super()._previous_solution() * margins


def _margins(solution: Solution) -> Array:
    """Return each pair's functional margin, which LIBSVM calls r."""
    return (solution.rho[:, 0] - solution.rho[:, 1]) / 2


def _has_both_classes(layout: Layout) -> Array:
    """Flag the pairs in which both classes have samples."""
    first, second = _pairs.pair_classes(len(layout.sizes))
    return (layout.sizes[first] > 0) & (layout.sizes[second] > 0)


def _min_resolvable_margin(solution: Solution) -> Array:
    """Return the smallest margin that can be distinguished from rounding error."""
    return np.maximum(
        _MIN_MARGIN_TO_ROUNDING_RATIO * solution.rounding_errors,
        1e-13 * np.abs(solution.rho).max(axis=1),
    )
