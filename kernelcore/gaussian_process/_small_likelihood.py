"""The likelihood of a few hundred samples, as in Bayesian optimisation, in one call of the core."""

import math
from contextlib import suppress

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.gaussian_process._covariance import Covariance
from kernelcore.gaussian_process._likelihood import MAX_CURVATURE_TARGETS, Likelihood, Observations
from kernelcore.gaussian_process._translation import LOG_LIMITS
from kernelcore.kernels._derivatives.terms import Radial

# The core's routines use one thread and no blocking for the cache. BLAS on one thread catches up
# with them at 600 samples of 8 features, and at 400 samples of 256.
MAX_SAMPLES, _MAX_FEATURES = 400, 64
# The core squares a difference before it weighs it, so a feature's range must not be extreme.
_MAX_RANGE = 1e100


class SmallLikelihood(Likelihood):
    """The same function as `Likelihood`, which still serves wherever the core's does not apply.

    That includes a matrix whose pivots show it to be nearly singular.
    """

    def __init__(self, covariance: Covariance, data: Observations) -> None:
        super().__init__(covariance, data)
        self._core: core.SmallLikelihood | None = None
        # This is the core's likelihood if that has answered the last call.
        self._answered: core.SmallLikelihood | None = None
        if len(data.y) <= MAX_SAMPLES and data.y.shape[1] <= MAX_CURVATURE_TARGETS:
            with suppress(KernelOverflowError):
                self._core = self._in_the_core(data)

    def _in_the_core(self, data: Observations) -> core.SmallLikelihood | None:
        if (terms := self._subsets[0].node.terms()) is None:
            return None
        slopes, offsets = self.covariance.slopes, self.covariance.offsets
        result = core.SmallLikelihood(data.y, data.noise, slopes, offsets, LOG_LIMITS)
        for matrix, amplitude in terms:
            if matrix is None:
                result.add_identity(amplitude)
            elif not isinstance(matrix, Radial):
                result.add_matrix(amplitude, matrix)
            elif _suits_the_core(matrix.X):
                result.add_radial(amplitude, *matrix)
            else:
                return None
        return result

    def misleads_at(self, theta: Array) -> bool:
        """Tell whether the core accepts a matrix that the fit, which rounds otherwise, refuses."""
        if not self._core or math.isnan(self._core.evaluate(theta)):
            return False
        return super()._value(theta) == -math.inf

    def _value(self, theta: Array) -> float:
        if self._core and not math.isnan(value := self._core.evaluate(theta)):
            self._answered = self._core
            return value
        self._answered = None
        return super()._value(theta)

    def _derivatives(self, curvature: bool) -> tuple[Array, Array] | None:
        if self._answered:
            return self._answered.derivatives(curvature)
        return super()._derivatives(curvature)

    def _dual_coef(self) -> Array:
        return self._answered.dual_coefficients() if self._answered else super()._dual_coef()


def _suits_the_core(X: Array) -> bool:
    if X.shape[1] > _MAX_FEATURES or np.abs(X).max() > np.float64(_MAX_RANGE):
        return False
    ranges = np.ptp(X.astype(np.float64), axis=0)
    return bool(ranges.min(initial=1, where=ranges > 0) > 1 / _MAX_RANGE)
