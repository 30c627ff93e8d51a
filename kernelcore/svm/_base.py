"""The steps of a fit, which all five SVMs share."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from kernelcore._base.distributed import left_on_workers
from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.row_hashes import recorded_hashes
from kernelcore._persistence import fields
from kernelcore._persistence.migrations import was_trained
from kernelcore._runtime.progress import Report, convergence_bar, progress_bar
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.svm._dual import Dual, Layout
from kernelcore.svm._pairwise_expansion import PairwiseExpansion
from kernelcore.svm._solver import Solution, Solver
from kernelcore.svm._support_vectors import SupportVectorModel
from kernelcore.svm._training_record import TrainingRecord

# `support_` is int32, as in scikit-learn, and working set selection keeps indices in 32 bits.
MAX_SAMPLES = 2**31 - 1
# A fit that stalls is refused if its gap exceeds this share of the margin, or of half the targets'
# range. Below that it is a usable model, and warns.
_MAX_STALLED_GAP = 0.1


@dataclass(frozen=True)
class TrainingData:
    """The validated arguments of `fit`.

    `weights` are the sample weights. For a classifier, `y` holds indices into `classes`. For the
    other SVMs, `classes` is None.
    """

    X: Samples
    y: Array
    weights: Array
    classes: Any = None


def is_trained(model: Any) -> bool:
    """Return whether an SVM was fitted by this library, and not read from a LIBSVM file."""
    return was_trained(vars(model))


class BaseSVM(SupportVectorModel, ABC):
    """Base class of the five SVMs.

    A subclass validates its targets in `_training_data` and defines its dual problem in
    `_dual_problem`. This class solves the problem and sets the fitted attributes.
    """

    _fits_on_device = _fits_on_workers = True
    tol: float
    cache_size: float
    max_iter: int
    verbose: bool | int
    warm_start: bool
    _declared_fields = fields.declare(
        n_features_in_=fields.value(
            required=lambda model: (
                is_trained(model) and np.shape(vars(model).get("shape_fit_", ())) == (2,)
            )
        ),
        support_=fields.indices("n"),
        support_vectors_=fields.samples("n"),
        n_support_=fields.indices(
            lambda model: np.size(getattr(model, "classes_", 1)),
            should_be=(
                "the sizes of the classes",
                lambda model, sizes: sum(sizes.tolist()) == len(model.support_),
            ),
        ),
        dual_coef_=fields.numbers(1, "n"),
        intercept_=fields.numbers(1),
        shape_fit_=fields.value(),
        fit_status_=fields.value(),
        **dict.fromkeys(
            (
                "n_iter_",
                "kkt_gap_",
                "cache_info_",
                "_last_C",
                "_last_tol",
                "_weighted",
                "_n_candidates",
                "_gamma_from_data",
                "_balanced",
            ),
            fields.value(required=is_trained),
        ),
        _fingerprint=fields.value(required=is_trained, may_be_none=True),
        _row_hashes=fields.numbers(
            "hashes",
            key="_row_signatures",
            required=is_trained,
            may_be_none=True,
            should_be=("not empty", lambda _, values: len(values)),
        ),
        # A LIBSVM file may give a regressor a noise scale, and a one-class SVM density marks.
        _libsvm_calibration=fields.numbers("marks", required=False),
    )

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model by solving its dual problem.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix. A Dask array stays on its
            workers, which compute the kernel.
        y : array-like of shape (n_samples,)
            The class labels for a classifier, or the targets for a regressor.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            A weight for each sample, which must not be negative. An integer weight equals repeating
            the sample, and zero equals dropping it.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, for example if they hold NaN; if the kernel's
            values differ only by rounding; or if the solver stalls far from the optimum.
        KernelOverflowError
            If the kernel values or the coefficients overflow float64.

        Warns
        -----
        ConvergenceWarning
            If the solver stops before it meets `tol`.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        """
        is_warm = self._starts_warm()  # Validation marks the model as not fitted.

        _require_few_enough(X)  # before a Dask array is computed
        with left_on_workers(self.kernel, X, y, sample_weight) as (samples, y, sample_weight):
            # Validate the data.
            data = self._training_data(self._begin_fit(samples), y, sample_weight)
            kernel = self._make_kernel(data.X, data.weights)

            # State the dual problem.
            layout = self._layout(data)
            dual = self._dual_problem(data, layout)
            guess = self._guess(data, layout) if is_warm else None

            # Solve it. Platt's cross-validation uses the solver and its cache again.
            solver = Solver(self, kernel, data.X, layout, reused=self._wants_probabilities())
            solution = self._solve_with_progress(solver, dual, guess)
            self._require_near_optimum(dual, solution)

            # Name the results.
            self._record_training(data)
            self._set_fitted_attributes(data, kernel, solver, solution)
        return self

    # Validation

    def _begin_fit(self, X: Samples) -> Samples:
        _require_few_enough(X)
        return super()._begin_fit(X)

    @abstractmethod
    def _training_data(self, X: Samples, y: Any, sample_weight: ArrayLike | None) -> TrainingData:
        """Validate the targets and the sample weights. `X` has been validated already."""

    # The dual problem

    def _layout(self, data: TrainingData) -> Layout:
        """Give one dual variable to each sample whose weight is not zero."""
        return Layout.from_segments(np.flatnonzero(data.weights))

    @abstractmethod
    def _dual_problem(self, data: TrainingData, layout: Layout) -> Dual:
        """State the dual problem over the variables in `layout`."""

    def _C(self) -> float:
        """Return C, the upper bound on the dual variable of a sample of weight 1."""
        return check.real("C", self.C, above=0, at_most=math.inf)

    def _upper_bounds(self, weights: Array) -> Array:
        """Return C * w_i, the box constraint of each dual variable.

        It is 0 for w_i = 0, even if C is infinite.
        """
        with np.errstate(over="ignore"):
            return np.multiply(self._C(), weights, out=np.zeros(len(weights)), where=weights > 0)

    # Warm starts

    def _starts_warm(self) -> bool:
        """A model that was imported or compressed holds no solution of the dual to start from."""
        is_wanted = check.flag("warm_start", self.warm_start)
        is_solution = is_trained(self) and not self._is_compressed()
        return is_wanted and is_solution and self.__sklearn_is_fitted__()

    def _guess(self, data: TrainingData, layout: Layout) -> Array | None:
        """Return the previous solution rescaled to the new C, if its samples and classes fit."""
        has_same_classes = np.array_equal(getattr(self, "classes_", data.classes), data.classes)
        if self.shape_fit_[0] != num_samples(data.X) or not has_same_classes:
            return None
        dual_coef = np.zeros((self.dual_coef_.shape[0], num_samples(data.X)))
        dual_coef[:, self.support_] = self._previous_solution()
        return rescale_for_C(dual_coef[:, layout.samples], self._last_C, self._C())

    def _previous_solution(self) -> Array:
        """Convert `dual_coef_` back to the solver's variables for the support vectors."""
        return self._dense_dual_coef()

    # Solving

    def _wants_probabilities(self) -> bool:
        return False

    def _solve_with_progress(self, solver: Solver, dual: Dual, guess: Array | None) -> Solution:
        """Solve the dual. A verbose fit counts the class pairs, or follows a single KKT gap."""
        n_problems = len(dual.parts)
        if n_problems > 1:
            bar = progress_bar(self.verbose, self, n_problems, "pair")
        else:
            bar = convergence_bar(self.verbose, self, "KKT gap", self.tol)
        with bar as report:
            (solution,) = self._solve(solver, [dual], [guess], report)
            if report:
                report(n_problems, solution.gaps.max())
        return solution

    def _solve(
        self, solver: Solver, duals: list[Dual], guesses: list[Any], report: Report | None = None
    ) -> list[Solution]:
        """Solve several duals at once, such as those of the folds of a cross-validation.

        A guess at a solution may be None, and may be overwritten.
        """
        starts = [self._start(solver, *each) for each in zip(duals, guesses, strict=True)]
        tols = [self._tolerances(solver, dual) for dual in duals]
        solutions = solver.solve(duals, starts, tols, report)
        return [self._refined(solver, *each) for each in zip(duals, solutions, strict=True)]

    def _start(self, solver: Solver, dual: Dual, guess: Array | None) -> Array:
        return dual.feasible_start(solver.layout, guess)

    def _tolerances(self, solver: Solver, dual: Dual) -> Array:
        """Return the KKT gap at which each problem in `dual` counts as solved."""
        return np.full(len(dual.parts), float(self.tol))

    def _refined(self, solver: Solver, dual: Dual, solution: Solution) -> Solution:
        """Solve further, if meeting the tolerances is not enough for this machine."""
        return solution

    # The results

    def _model_coefficients(self, layout: Layout, solution: Solution) -> tuple[Array, Array]:
        """Return the coefficients of all samples, and the intercepts, which LIBSVM calls -rho."""
        return solution.a, -solution.rho[:, 0]

    def _support_and_expansion(
        self, data: TrainingData, kernel: Kernel, layout: Layout, solution: Solution
    ) -> tuple[Array, Any]:
        """Return the positions of the support vectors, and their expansion with LIBSVM's signs."""
        dual_coef, intercepts = self._model_coefficients(layout, solution)
        nonzero = np.flatnonzero(dual_coef.any(axis=0))
        support, dual_coef = layout.samples[nonzero], dual_coef.take(nonzero, axis=1)
        terms = kernel, self._samples_to_store(data.X, support), dual_coef, intercepts
        if data.classes is None:
            return support, KernelExpansion(*terms)
        sizes = np.diff(np.searchsorted(nonzero, layout.starts))
        return support, PairwiseExpansion(*terms, sizes=sizes)

    def _set_fitted_attributes(
        self, data: TrainingData, kernel: Kernel, solver: Solver, solution: Solution
    ) -> None:
        """Keep the support vectors and set the public attributes. This marks the model fitted."""
        self._take_from_solution(data, solver, solution)
        self._set_support(*self._support_and_expansion(data, kernel, solver.layout, solution))
        self.__dict__.pop("_libsvm_calibration", None)
        self.shape_fit_ = getattr(data.X, "shape", (num_samples(data.X),))
        self.n_iter_: Any = int(solution.n_iter[0]) if data.classes is None else solution.n_iter
        self.kkt_gap_ = float(solution.gaps.max())
        self.cache_info_ = solver.cache_info()
        self.fit_status_ = int((solution.gaps > solution.tols).any())
        self._last_C = self._C()
        if self.fit_status_:
            self._warn_unconverged(solution)

    def _take_from_solution(self, data: TrainingData, solver: Solver, solution: Solution) -> None:
        """Check the solution, and set the attributes that only this machine has."""

    def _require_near_optimum(self, dual: Dual, solution: Solution) -> None:
        """Refuse a solution that stalled at a gap as large as the margin or the targets' spread.

        A user who sets `max_iter` has asked for the last iterate. The nu formulations without a
        linear term have no such scale, and check their own solutions.
        """
        limit = _MAX_STALLED_GAP * np.ptp(dual.p) / 2
        if self.max_iter < 0 and limit and (solution.gaps > solution.tols.clip(min=limit)).any():
            raise ValueError(
                f"{self._describe_stop(solution, 'Solver')} Set max_iter to accept such a model."
            )

    def _warn_unconverged(self, solution: Solution, subject: str = "Solver") -> None:
        warn_at_caller(self._describe_stop(solution, subject), ConvergenceWarning)

    def _describe_stop(self, solution: Solution, subject: str) -> str:
        """Describe the problem whose KKT gap exceeds its tolerance by the most."""
        worst = np.argmax(solution.gaps - solution.tols)
        if solution.hit_max_iter[worst]:
            cause, remedy = f"terminated early (max_iter={self.max_iter})", "raise max_iter"
        else:
            cause = "stalled"
            remedy = f"{'raise nu' if hasattr(self, 'nu') else 'lower C'} or raise tol"
        return (
            f"{subject} {cause} at a KKT gap of {solution.gaps[worst]:.3g}, above the goal of "
            f"{solution.tols[worst]:.3g}. Scale the data (with StandardScaler, for example), or "
            f"{remedy}."
        )

    # What the package `bounds` uses

    def _training_record(self) -> TrainingRecord | None:
        """Return None for a model from a LIBSVM file or from scikit-learn."""
        if not is_trained(self):
            return None
        return TrainingRecord(
            n_samples=self.shape_fit_[0],
            hashes=self._row_hashes,
            old_checksum=self._fingerprint,
            C=self._last_C,
            tol=self._last_tol,
            is_weighted=self._weighted,
            is_balanced=self._balanced,
            gamma_from_data=self._gamma_from_data,
            n_candidates=self._n_candidates,
            unit=getattr(self, "_unit", None),
        )

    def _record_training(self, data: TrainingData) -> None:
        self._row_hashes, self._fingerprint = recorded_hashes(data.X, data.weights), None
        self._weighted = bool((data.weights != 1).any())
        self._last_tol = float(self.tol)
        self._n_candidates = 1
        self.__dict__.pop("_unit", None)
        self._balanced = getattr(self, "class_weight", None) == "balanced"
        self._gamma_from_data = bool(self._settings_from_data())


def _require_few_enough(X: Samples) -> None:
    count = next(iter(getattr(X, "shape", ())), 0)
    # A lazy table knows its length only once it is computed.
    if isinstance(count, Integral) and int(count) > MAX_SAMPLES:
        raise ValueError(f"X has {count} samples; an SVM takes at most 2^31 - 1.")


def rescale_for_C(a: Array, old_C: float, new_C: float) -> Array:
    """Adapt the solution for `old_C` as a warm start for `new_C`.

    Variables at their bound tend to stay at the bound, and free variables tend to keep their value.
    Multiplying all by new_C / old_C suits the first kind. On real data it was the faster start when
    at least 80% of the support vectors were at their bound. When C decreases, the variables are
    always scaled, which keeps them feasible.
    """
    mostly_bounded = np.count_nonzero(np.abs(a) >= old_C) >= 0.8 * np.count_nonzero(a)
    ratio = new_C / old_C
    return a * (ratio if 0 < ratio < (math.inf if mostly_bounded else 1) else 1.0)
