"""The base class of the models f(x) = sum_i c_i kernel_(z_i, x) + intercept_."""

from typing import Any

import numpy as np

from kernelcore._base.learner import KernelLearner
from kernelcore._base.offsets import intercept_correction, is_recentred, without_recentring
from kernelcore._base.predictor import Expansions
from kernelcore._persistence import fields
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel


def _is_recentring(model: Any, pair: Any) -> Any:
    match pair:
        case (Kernel(), np.ndarray() as intercepts) if intercepts.dtype.kind == "f":
            return (
                intercepts.shape == (np.size(model.intercept_),) and np.isfinite(intercepts).all()
            )
    return False


class ExpansionWithIntercept(KernelLearner):
    """A kernel expansion whose intercept makes up for a move of the origin.

    `kernel_` and `intercept_` refer to the user's origin, so that w.x + intercept_ is the model's
    value. Far from zero, those terms cancel. The model therefore computes with `_working_kernel`
    and `_working_intercepts`, which give the same function around the origin of the fit.
    """

    _recentred: tuple[Kernel, Array] | None = None
    _fitted = fields.declare(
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

    def _working_kernel(self) -> Kernel:
        return self._recentred[0] if self._recentred else self.kernel_

    def _working_intercepts(self) -> Array:
        return self._recentred[1] if self._recentred else np.atleast_1d(self.intercept_)

    def _set_fitted_kernel(self, kernel: Kernel, samples: Samples) -> None:
        """Set `kernel_` as the user gave it, and move `intercept_` to the user's origin.

        The coefficients and intercepts must have been set for `kernel`. If that is recentred, the
        coefficients of each function must add up to zero.
        """
        if not is_recentred(kernel):
            self.kernel_ = kernel
            return
        intercepts = self.intercept_
        moved = intercepts + intercept_correction(kernel, samples, self._functions())
        self.kernel_ = without_recentring(kernel)
        self.intercept_ = moved if np.ndim(intercepts) else float(moved[0])
        self._recentred = kernel, np.atleast_1d(intercepts)

    def _functions(self) -> Expansions:
        """Return the coefficients in the form that `Predictor` takes."""
        raise NotImplementedError
