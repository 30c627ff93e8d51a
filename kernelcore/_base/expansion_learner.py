"""The base class of the estimators whose fitted model is a `KernelExpansion`."""

from dataclasses import replace
from typing import Any

import numpy as np

from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.kernel_factory import reads_gamma
from kernelcore._base.learner import KernelLearner
from kernelcore._base.offsets import without_recentring
from kernelcore._base.prediction_cache import get_or_build
from kernelcore._persistence import fields
from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError
from kernelcore.kernels import Kernel
from kernelcore.kernels._data_defaults import is_from_a_fit, unset_defaults


def _is_recentring(model: Any, pair: Any) -> Any:
    match pair:
        case (Kernel(), np.ndarray() as intercepts) if intercepts.dtype.kind == "f":
            return (
                intercepts.shape == (np.size(model.intercept_),) and np.isfinite(intercepts).all()
            )
    return False


class ExpansionLearner(KernelLearner):
    """Base class of the models f(x) = sum_i dual_coef_[i] kernel_(z_i, x) + intercept_.

    A fit ends with `_set_expansion`, which spreads its result over the public attributes. Users may
    assign to those, so they are the state, and `_expansion` puts them together again.

    `kernel_` and `intercept_` refer to the user's origin, so that w.x + intercept_ is the model's
    value. Far from zero, those terms cancel. The expansion therefore has the kernel and the
    intercepts of the fit's own origin, which `_recentred` keeps.
    """

    dual_coef_: Any
    _recentred: tuple[Kernel, Array] | None = None
    _predicts_from: tuple[str, ...] = ("dual_coef_", "intercept_")
    _overflow_remedy = "Scale the data."
    _declared_fields = fields.declare(
        agreement_=fields.value(required=False),  # Only a model that `compress` made has it.
        _recentred=fields.value(
            may_be_none=True, should_be=("a kernel and its intercepts", _is_recentring)
        ),
    )

    @property
    def intercept_(self) -> Any:
        """The constant term of each function."""
        if "intercept_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'intercept_'")
        return vars(self)["intercept_"]

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        if self._recentred:
            kernel, intercepts = self._recentred
            self._recentred = kernel, intercepts + (value - self.intercept_)
        self.__dict__["intercept_"] = value

    def _evaluate(self, X: Samples) -> Array:
        """Validate the queries, and return f(x) with the axes of `intercept_` after their own."""
        X = self._validate_queries(X)
        return self._expansion()(X).reshape(-1, *self.dual_coef_.shape[1:])

    def _expansion(self) -> Any:
        """Return what `_read_terms` makes of the attributes, cached until the model changes."""
        names = self._samples_attribute, *self._predicts_from
        return get_or_build(self, names, None, self._make_expansion)

    def _make_expansion(self) -> KernelExpansion:
        kernel, intercepts = self._recentred or (self.kernel_, self.intercept_)
        expansion = self._read_terms(kernel, self._references(), np.atleast_1d(intercepts))
        return replace(expansion, zero_sum=True) if self._recentred else expansion

    def _set_expansion(self, expansion: KernelExpansion, *, scalar: bool = False) -> None:
        """Set the samples, `dual_coef_`, `intercept_` and `kernel_`, which marks the model fitted.

        With `scalar=True` there is one function, and the attributes have no axis for it.
        """
        kernel, intercepts = expansion.kernel, expansion.intercepts
        if not (np.isfinite(expansion.coefficients).all() and np.isfinite(intercepts).all()):
            raise KernelOverflowError(f"The coefficients overflow float64. {self._overflow_remedy}")
        self._write_terms(expansion)
        self._recentred = (kernel, intercepts) if expansion.is_recentred else None
        if self._recentred:
            kernel, intercepts = without_recentring(kernel), expansion.intercepts_at_zero()
        self.__dict__["intercept_"] = float(intercepts[0]) if scalar else intercepts
        if scalar:
            self.__dict__["dual_coef_"] = self.dual_coef_[:, 0]
        self.kernel_ = kernel

    def _settings_from_data(self) -> list[str]:
        """Name the kernel's settings that a fit takes from the samples, as the bounds must know."""
        if isinstance(self.kernel, str):
            return ['gamma="scale"'] if reads_gamma(self.kernel) and self.gamma == "scale" else []
        learned = ["the fitted Tabular kernel"] * is_from_a_fit(self.kernel)
        return [*learned, *(f"the default {name}" for name in unset_defaults(self.kernel))]

    # A learner whose attributes have another layout overrides these two.

    def _read_terms(self, kernel: Kernel, samples: Samples, intercepts: Array) -> KernelExpansion:
        return KernelExpansion.of_columns(kernel, samples, self.dual_coef_, intercepts)

    def _write_terms(self, expansion: KernelExpansion) -> None:
        setattr(self, self._samples_attribute, expansion.samples)
        self.dual_coef_ = np.ascontiguousarray(expansion.coefficients.T)
