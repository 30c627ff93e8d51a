"""The base class of the ridge regressors, which holds the fitted model and predicts from it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from kernelcore._base.distributed import on_workers
from kernelcore._base.intercept import ExpansionWithIntercept
from kernelcore._base.kernel_factory import reads_gamma
from kernelcore._base.predictor import Expansions, Predictor
from kernelcore._persistence import fields
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import gathered
from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError
from kernelcore.kernels import Kernel
from kernelcore.kernels._data_defaults import unset_defaults
from kernelcore.kernels._translated import Translated, is_plain_linear
from kernelcore.linalg import Solution, gram_matrix
from kernelcore.ridge._primal import can_decompose
from kernelcore.ridge._system import RidgeSystem


def _is_record(model: Any, record: Any) -> Any:
    match record:
        case {
            "alphas": np.ndarray() as alphas,
            "has_intercept": bool(),
            "is_weighted": bool(),
            "tuned_by": list(),
        } if alphas.dtype.kind == "f":
            return alphas.shape == (np.size(model.intercept_),) and (alphas >= 0).all()
    return False


FIT_RECORD = fields.value(may_be_none=True, should_be=("the settings of the fit", _is_record))


class BaseRidge(MultiOutputMixin, RegressorMixin, ExpansionWithIntercept):
    """Base class of the models f(x) = sum_i dual_coef_[i] kernel_(X_fit_[i], x) + intercept_."""

    fit_intercept: bool
    verbose: bool | int
    X_fit_: Samples
    # The settings of an exact fit that `prediction_interval` needs, or None if they are not known.
    _fit_record: dict[str, Any] | None = None
    # The weights w of a linear model, a row for each target, if X_fit_' dual_coef_ would cancel.
    _primal_weights: Array | None = None
    _predicts_from = ("X_fit_", "dual_coef_")
    _fitted = fields.declare(
        dual_coef_=fields.numbers("n", fields.TARGETS),
        X_fit_=fields.samples("n"),
        intercept_=fields.numbers(fields.TARGETS),
        _primal_weights=fields.numbers(
            lambda model: np.size(model.intercept_), "features", may_be_none=True
        ),
    )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._predicts_from:  # The weights belong to the old samples and coefficients.
            self.__dict__["_primal_weights"] = None
        super().__setattr__(name, value)

    @on_workers
    def predict(self, X: Samples) -> Array:
        """Predict the targets of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_targets)
            The values `f(x)`, with a column for each target if `y` had two dimensions.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        X = self._validate_queries(X)
        sums = self._predictor()(X)
        sums += self._working_intercepts()
        return sums.reshape(-1, *self.dual_coef_.shape[1:])

    def _make_predictor(self) -> Predictor:
        kernel, positions = self._working_kernel(), self._training_positions()
        if self._primal_weights is not None:
            return Predictor(
                kernel, self._stored_samples(), self._functions(), self._primal_weights
            )
        return self._build_predictor(kernel, self._stored_samples(), positions, self._functions())

    def _functions(self) -> Expansions:
        return Expansions.of(self.dual_coef_.reshape(len(self.dual_coef_), -1).T)

    def _is_translation_invariant(self) -> bool:
        return check.flag("fit_intercept", self.fit_intercept)

    def _needs_kernel_values(self, kernel: Kernel, X: Samples) -> bool:
        return not (is_plain_linear(kernel) and can_decompose(X))

    def _training_positions(self) -> Array | None:
        """Return the positions of `X_fit_` among the training samples, or None if it is all."""
        return None

    def _linear_system(self, X: Samples, y: Array, weights: Array) -> tuple[Kernel, RidgeSystem]:
        """Return the kernel and the linear system of an exact fit."""
        kernel = self._make_kernel(gathered(X), weights)  # The model will keep all the samples.
        matrix = gram_matrix(kernel, X, weights, centred=self._is_translation_invariant())
        return kernel, RidgeSystem(matrix, y, weights)

    def _record_fit(self, alphas: Array, weights: Array, *, is_searched: bool = False) -> None:
        """Record the settings of this fit, which `set_params` may change afterwards."""
        uses_scale = isinstance(self.gamma, str) and self.gamma == "scale"
        uses_scale = uses_scale and isinstance(self.kernel, str) and reads_gamma(self.kernel)
        tuned_by = ["the search for alpha"] * is_searched + ['gamma="scale"'] * uses_scale
        self._fit_record = {
            "alphas": np.array(alphas, float),
            "has_intercept": bool(self.fit_intercept),
            "is_weighted": bool((weights != 1).any()),
            "tuned_by": tuned_by + [f"the default {name}" for name in unset_defaults(self.kernel)],
        }

    def _set_solution(
        self, kernel: Kernel, system: RidgeSystem, solution: Solution, y: Array
    ) -> None:
        """Set the model from a solution of the system."""
        coefficients, intercepts = system.coefficients_and_intercepts(solution)
        self._set_exact_model(kernel, coefficients, intercepts, y.shape[1:])
        self._primal_weights = weights = solution.primal_weights
        if weights is not None and isinstance(kernel, Translated):
            moved = intercepts - weights[:, kernel.columns] @ kernel.origin
            self.__dict__["intercept_"] = moved if y.ndim > 1 else float(moved[0])

    def _set_exact_model(
        self, kernel: Kernel, coefficients: Array, intercepts: Array, target_shape: tuple[int, ...]
    ) -> None:
        """Set a model whose coefficients add up to zero if its kernel is recentred."""
        self._set_model(kernel, coefficients, intercepts, target_shape)
        self._set_fitted_kernel(kernel, self._stored_samples())

    def _set_model(
        self, kernel: Kernel, coefficients: Array, intercepts: Array, target_shape: tuple[int, ...]
    ) -> None:
        """Set the fitted attributes. `coefficients` has a row for each target."""
        if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
            raise KernelOverflowError("The coefficients overflow float64. Scale y or raise alpha.")
        self.dual_coef_: Array = np.ascontiguousarray(coefficients.T).reshape(-1, *target_shape)
        self._recentred = None
        self.intercept_ = intercepts if target_shape else float(intercepts[0])
        self.kernel_ = kernel


def alpha_per_target(alpha: float | ArrayLike, n_targets: int) -> Array:
    """Validate `alpha`, and return one value for each target."""
    values = [check.real("alpha", a, at_least=0) for a in np.array(alpha, object).flat]
    if len(values) not in (1, n_targets):
        raise ValueError(f"alpha has {len(values)} values for {n_targets} targets.")
    return np.resize(values, n_targets)
