"""The base class of the ridge regressors, which holds the fitted model and predicts from it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from kernelcore._base.distributed import on_workers
from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.expansion_learner import ExpansionLearner
from kernelcore._persistence import fields
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import gathered
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.kernels._translated import is_plain_linear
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


class BaseRidge(MultiOutputMixin, RegressorMixin, ExpansionLearner):
    """Base class of the models f(x) = sum_i dual_coef_[i] kernel_(X_fit_[i], x) + intercept_."""

    fit_intercept: bool
    verbose: bool | int
    X_fit_: Samples
    # The settings of an exact fit that `prediction_interval` needs, or None if they are not known.
    _fit_record: dict[str, Any] | None = None
    # The weights w of a linear model, a row for each target, if X_fit_' dual_coef_ would cancel.
    _primal_weights: Array | None = None
    _overflow_remedy = "Scale y or raise alpha."
    _declared_fields = fields.declare(
        dual_coef_=fields.numbers("n", fields.TARGETS),
        X_fit_=fields.samples("n"),
        intercept_=fields.numbers(fields.TARGETS),
        _primal_weights=fields.numbers(
            lambda model: np.size(model.intercept_), "features", may_be_none=True
        ),
    )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("X_fit_", "dual_coef_"):  # The weights belong to their old values.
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
        return self._evaluate(X)

    def _read_terms(self, kernel: Kernel, samples: Samples, intercepts: Array) -> KernelExpansion:
        expansion = super()._read_terms(kernel, samples, intercepts)
        return replace(expansion, weights=self._primal_weights)

    def _write_terms(self, expansion: KernelExpansion) -> None:
        super()._write_terms(expansion)
        self._primal_weights = expansion.weights

    def _is_translation_invariant(self) -> bool:
        return check.flag("fit_intercept", self.fit_intercept)

    def _needs_kernel_values(self, kernel: Kernel, X: Samples) -> bool:
        return not (is_plain_linear(kernel) and can_decompose(X))

    def _linear_system(self, X: Samples, y: Array, weights: Array) -> tuple[Kernel, RidgeSystem]:
        """Return the kernel and the linear system of an exact fit."""
        kernel = self._make_kernel(gathered(X), weights)  # The model will keep all the samples.
        matrix = gram_matrix(kernel, X, weights, centred=self._is_translation_invariant())
        return kernel, RidgeSystem(matrix, y, weights)

    def _record_fit(self, alphas: Array, weights: Array, *, is_searched: bool = False) -> None:
        """Record the settings of this fit, which `set_params` may change afterwards."""
        self._fit_record = {
            "alphas": np.array(alphas, float),
            "has_intercept": bool(self.fit_intercept),
            "is_weighted": bool((weights != 1).any()),
            "tuned_by": ["the search for alpha"] * is_searched + self._settings_from_data(),
        }

    def _set_solution(
        self, kernel: Kernel, system: RidgeSystem, solution: Solution, y: Array
    ) -> None:
        """Set the model from a solution of the system."""
        terms = *system.coefficients_and_intercepts(solution), solution.primal_weights
        expansion = KernelExpansion(kernel, self._stored_samples(), *terms, self.fit_intercept)
        self._set_expansion(expansion, scalar=y.ndim == 1)


def alpha_per_target(alpha: float | ArrayLike, n_targets: int) -> Array:
    """Validate `alpha`, and return one value for each target."""
    values = [check.real("alpha", a, at_least=0) for a in np.array(alpha, object).flat]
    if len(values) not in (1, n_targets):
        raise ValueError(f"alpha has {len(values)} values for {n_targets} targets.")
    return np.resize(values, n_targets)
