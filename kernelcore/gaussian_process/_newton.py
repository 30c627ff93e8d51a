"""A trust-region Newton method that maximises a likelihood within bounds.

Its quadratic model uses the average information matrix. That matrix leaves out a part of the
Hessian, which symmetric rank-one updates estimate from the changes of the gradient. Each step uses
the estimate only if it would have predicted the previous step better, as NL2SOL does (Dennis, Gay
and Welsch, 1981).
"""

import math

import numpy as np
from scipy.linalg import lapack

from kernelcore._validation.types import Array
from kernelcore.gaussian_process._likelihood import Likelihood, Point

MAX_ITERATIONS = 300
# The radius is a length in theta, so the first step changes no parameter by more than a factor e.
_FIRST_RADIUS, _MAX_RADIUS, _MIN_RADIUS = 1.0, 4.0, 1e-5
# The last step is not even tried if it promises less than this fraction of the tolerance.
_NEGLIGIBLE = 0.01
# An entry of theta with less information than this has little effect. In a step, it may change by
# this many times the radius, and by this many times as much again to restore its effect.
_WEAK_INFORMATION, _WEAK_REACH, _RESTORING_REACH = 0.25, 4.0, 5.0


def predicted_gain(point: Point, bounds: Array, radius: float) -> float:
    """Return the most that the quadratic model expects of a step within the radius."""
    step = _best_step(point.gradient, point.information, bounds - point.theta[:, None], radius)
    return _gain(point.gradient, point.information, step)


def maximise(
    likelihood: Likelihood, point: Point, bounds: Array, rates: Array, tol: float
) -> tuple[Point, bool]:
    """Climb until a full step is predicted to gain less than `tol`. Also say if that was reached.

    Where rounding errors of the likelihood reject even the shortest step, that counts as reached.
    """
    radius, correction, is_corrected = _FIRST_RADIUS, np.zeros_like(point.information), False
    for _ in range(MAX_ITERATIONS):
        gradient, curvature = point.gradient, point.information + is_corrected * correction
        model = _Model(point, curvature, bounds, rates)
        step, length = model.best_step(radius)
        predicted = _gain(gradient, curvature, step)
        # The prediction is NaN if the model overflows.
        if not predicted > _NEGLIGIBLE * tol or radius < _MIN_RADIUS:
            return point, True
        theta = model.theta_after(step)
        value = likelihood(theta)
        gain = value - point.value
        if max(gain, predicted) < tol and (
            radius >= 1 or _gain(gradient, curvature, model.best_step(1)[0]) < tol
        ):
            return point._replace(theta=theta, value=value) if gain > 0 else point, True
        errors = [abs(gain - _gain(gradient, point.information + c, step)) for c in (0, correction)]
        is_corrected = errors[1] < errors[0]
        if gain <= 0 or (new := likelihood.point(theta, value)).value < value:
            radius = min(length, radius) / 4
            continue
        # The chain rule relates the model's variables to theta at the new point.
        slopes = 1 + model.rates * step
        squares = np.outer(slopes, slopes)
        mean_information = (point.information + new.information / squares) / 2
        missing = gradient - new.gradient / slopes - mean_information @ step
        point, correction = new, _updated(correction, step, missing, model.units) * squares
        if gain > predicted / 2:
            radius = min(max(radius, 2 * length), _MAX_RADIUS)
        elif gain < predicted / 4:
            radius = length / 2
    return point, False


class _Model:
    """The variables of the quadratic model at a point, and its best steps.

    A variable is the change s of an entry of theta, unless that entry has little effect, as a very
    long length scale has. The matrix is then linear in exp(rate s), so the variable is
    (exp(rate s) - 1) / rate. One step can thus remove the rest of the effect, or bring it back.
    """

    def __init__(self, point: Point, curvature: Array, bounds: Array, rates: Array) -> None:
        self._point, self._curvature, self._bounds = point, curvature, bounds
        relative_information = point.information.diagonal() / _WEAK_INFORMATION
        self.rates = np.where(relative_information < 1, rates, 0)
        # The trust region measures such a variable by its effect.
        self.units = np.where(self.rates, relative_information.clip(1e-60, 1) ** -0.5, 1)

    def _variables(self, changes: Array) -> Array:
        rates = self.rates[:, None]
        return np.divide(np.expm1(rates * changes), rates, out=changes.copy(), where=rates != 0)

    def best_step(self, radius: float) -> tuple[Array, float]:
        """Return the step, and the least radius that allows it."""
        reach, units = _WEAK_REACH * min(radius, 2), self.units
        # The effect itself limits a step that restores it.
        reaches = reach * np.where(np.outer(self.rates, [-1, 1]) > 0, _RESTORING_REACH, 1)
        changes = (self._bounds - self._point.theta[:, None]).clip(-reaches, reaches)
        scaled = _best_step(
            self._point.gradient * units,
            self._curvature * np.outer(units, units),
            self._variables(changes) / units[:, None],
            radius,
        )
        step = scaled * units
        change = self.theta_after(step) - self._point.theta
        change /= np.where(self.rates * change > 0, _RESTORING_REACH, 1)
        return step, max(math.hypot(*scaled), np.abs(change).max() / _WEAK_REACH)

    def theta_after(self, step: Array) -> Array:
        logs = np.log1p(self.rates * step)
        theta = self._point.theta + np.divide(logs, self.rates, step.copy(), where=self.rates != 0)
        # A step to a bound must land exactly on it.
        low, high = self._bounds.T
        return np.where(theta < low + 1e-9, low, np.where(theta > high - 1e-9, high, theta))


def _gain(gradient: Array, curvature: Array, step: Array) -> float:
    return float(gradient @ step - step @ curvature @ step / 2)


def _updated(correction: Array, step: Array, missing: Array, units: Array) -> Array:
    """Change the correction so that it maps the step to the unexplained change of the gradient."""
    if (old := abs(step @ correction @ step)) > 0:
        correction = correction * min(1, abs(step @ missing) / old)
    residual = missing - correction @ step
    if abs(residual @ step) <= 0.01 * math.hypot(*residual * units) * math.hypot(*step / units):
        return correction
    return correction + np.outer(residual, residual) / (residual @ step)


def _best_step(gradient: Array, curvature: Array, limits: Array, radius: float) -> Array:
    """Maximise the quadratic model within a ball and a box, by holding variables at the box."""
    step = np.zeros_like(gradient)
    is_free = ~(((limits[:, 0] >= 0) & (gradient <= 0)) | ((limits[:, 1] <= 0) & (gradient >= 0)))
    while is_free.any():
        slope = (gradient - curvature[:, ~is_free] @ step[~is_free])[is_free]
        target = step.copy()
        target[is_free] = _step_in_ball(slope, curvature[is_free][:, is_free], radius)
        clipped = target.clip(*limits.T)
        if not (is_outside := is_free & (clipped != target)).any():
            return target
        # Move towards the target until the first variable reaches its limit.
        fractions = np.full(len(step), np.inf)
        fractions[is_outside] = (clipped - step)[is_outside] / (target - step)[is_outside]
        first = fractions.argmin()
        step += fractions[first] * (target - step)
        step[first], is_free[first] = clipped[first], False
    return step


def _step_in_ball(gradient: Array, curvature: Array, radius: float) -> Array:
    """Return (curvature + shift I)^-1 gradient, for the least shift that keeps it in the ball."""
    values, vectors, _ = lapack.dsyevd(curvature)
    coordinates = vectors.T @ gradient
    values = values - min(values[0], 0)
    # The shift approaches its solution from below, by Newton's method on 1 / length.
    shift = max((np.abs(coordinates) / radius - values).max(), 1e-14 * values[-1], 1e-150)
    for _ in range(50):
        step = coordinates / (values + shift)
        if (length := math.hypot(*step)) <= 1.01 * radius:
            break
        shift += (length / radius - 1) * length**2 / (step**2 / (values + shift)).sum()
    return vectors @ step
