"""The search for the hyperparameters of greatest likelihood.

The likelihood often has several local maxima. L-BFGS-B chooses among them exactly as it does in
scikit-learn, but spends most of its evaluations on the last unit of log likelihood. So Newton's
method takes over as soon as little is left to gain. If both end on a plateau, where a length scale
has no effect, the search starts again from length scales that suit the data. If they take detail
for noise, it starts again from the distance between neighbours.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from kernelcore._validation.types import Array
from kernelcore.gaussian_process._likelihood import Likelihood, Point
from kernelcore.gaussian_process._newton import MAX_ITERATIONS, maximise, predicted_gain
from kernelcore.kernels._hyperparameters import as_theta

# Newton's method starts once its model expects at most this gain within this radius. On 24 real
# problems, a gain of 30 missed L-BFGS-B's maximum twice more, and a gain of 1 took 11% longer.
_HANDOVER_GAIN, _HANDOVER_RADIUS = 3.0, 2.0
# With more hyperparameters than this, Newton's steps cost more than they save. With fewer samples
# than this, so does watching for the moment to start them, and L-BFGS-B runs to its end.
_MAX_FOR_NEWTON, _MIN_SAMPLES_FOR_HANDOVER = 200, 100
# A hyperparameter's information is the inverse of the variance of its logarithm. Below the first
# value the data hardly determine it, and below the second it has no effect.
_WEAK_INFORMATION, _NO_INFORMATION = 0.5, 1e-6
# A search leaves a plateau from these multiples of the typical distance between samples.
_RESTART_WIDTHS = (1, 0.1, 0.01, 0.001)
# A length scale is far from that distance if it is this many times as wide or as narrow.
_FAR_WIDTH = 30
# Neighbours' residuals show unexplained detail above the first z-score. The search for it starts
# with a kernel whose width is the second number times the distance between neighbours.
_MIN_SCORE_OF_DETAIL, _WIDTH_FOR_DETAIL = 3.5, 3.0
# A bound is worth a warning if the likelihood still has this slope there.
_MIN_SLOPE_AT_BOUND = 1e-5


class Result(NamedTuple):
    """A theta, its log likelihood or NaN if that is unknown, and the warnings that it deserves."""

    theta: Array
    value: float
    doubts: list[str]


def _information(point: Point) -> Array:
    """Return what the data tell of each entry. Rounding can flip a sign near a singular matrix."""
    return np.abs(point.information.diagonal() - point.prior_information)


class _HandoverError(Exception):
    """Ends a run of L-BFGS-B."""


class Search:
    """Maximises a likelihood within the bounds of its covariance."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, self._bounds = likelihood, likelihood.covariance.bounds
        self._names = likelihood.covariance.labels
        self._uses_newton = len(self._bounds) <= _MAX_FOR_NEWTON
        # The curvature has only the diagonal of a prior's, so Newton's method then only finishes.
        self._trusts_newton = self._uses_newton and not likelihood.prior
        self._has_converged = True
        # A hundredth of a unit of log likelihood has no statistical meaning. A small problem is
        # solved to many more digits, since its evaluations cost next to nothing.
        self._tol = float(np.clip(1e-7 * (likelihood.n_samples / 100) ** 5, 1e-7, 1e-2))

    def run(self, starts: list[Array], *, are_targets_tiny: bool = False) -> Result:
        """Return the best theta that is found from these starts."""
        covariance, first = self._likelihood.covariance, starts[0].clip(-700, 700)
        self._typical, self._powers, self._lengths = self._likelihood.scales(first)
        self._bounds = covariance.useful_bounds(self._typical)
        if are_targets_tiny:
            starts = [covariance.useful_start(starts[0], self._typical), *starts[1:]]
        first, *others = (start.clip(*self._bounds.T).clip(-700, 700) for start in starts)
        self._fresh = np.where(np.isnan(self._typical), first, self._typical)
        best = self._leave_plateaus(first, self._climb(first))
        points = [self._look_for_detail(best), *map(self._climb, others)]
        best = max(points, key=lambda point: point.value)
        if best.value == -math.inf:
            raise np.linalg.LinAlgError(
                "The kernel cannot be learned, because its matrix is not positive definite or the "
                "likelihood overflows. Raise alpha or add a white kernel, standardise the features "
                "and set normalize_y=True. With optimizer=None, the kernel is kept as it is."
            )
        return Result(best.theta, best.value, self._doubts(best))

    def run_with(self, optimizer: Callable[..., Any], starts: list[Array]) -> Result:
        """Return the best theta that a user's minimiser finds from these starts."""

        def objective(theta: Array, eval_gradient: bool = True) -> Any:
            theta = as_theta(theta, len(self._bounds))
            if not eval_gradient:
                return -self._likelihood(theta)
            point = self._likelihood.point(theta, curvature=False)
            return -point.value, -point.gradient

        results = [optimizer(objective, start, bounds=self._bounds.copy()) for start in starts]
        if not all(isinstance(result, tuple | list) and len(result) == 2 for result in results):
            raise ValueError("optimizer must return a pair: the best theta, and its objective.")
        theta = as_theta(min(results, key=lambda result: result[1])[0], len(self._bounds))
        return Result(theta, math.nan, self._doubts_of_bounds(theta, np.ones(len(theta), bool)))

    def _climb(self, start: Array) -> Point:
        best: Point | None = None
        hands_over = self._trusts_newton and self._likelihood.n_samples >= _MIN_SAMPLES_FOR_HANDOVER

        def objective(theta: Array) -> tuple[float, Array]:
            nonlocal best
            point = self._likelihood.point(theta.copy(), curvature=hands_over)
            if best is None or point.value > best.value:
                best = point
                if hands_over and self._is_near_a_maximum(point):
                    raise _HandoverError
            return -point.value, -point.gradient

        with suppress(_HandoverError):
            minimize(objective, start, method="L-BFGS-B", jac=True, bounds=self._bounds)
        assert best is not None
        best = best if hands_over else self._likelihood.point(best.theta)
        return self._finish(best) if self._uses_newton else best

    def _is_near_a_maximum(self, point: Point) -> bool:
        # The whole likelihood of a few samples varies by only a few units.
        limit = min(_HANDOVER_GAIN, self._likelihood.n_samples / 100)
        return predicted_gain(point, self._bounds, _HANDOVER_RADIUS) < limit

    def _finish(self, point: Point) -> Point:
        rates = self._likelihood.covariance.rates
        point, has_converged = maximise(self._likelihood, point, self._bounds, rates, self._tol)
        self._has_converged &= has_converged
        return point

    def _leave_plateaus(self, start: Array, best: Point) -> Point:
        """Start again from length scales that suit the data, if the data do not determine ours.

        A kernel that is far too narrow looks like noise, and one that is far too wide like a
        constant. Neither has a slope towards a better length scale.
        """
        stuck, scales = best, self._doubtful_scales(start, best)
        if not scales:
            return best
        for width in _RESTART_WIDTHS:
            # Where rounding has defeated the start, a smaller variance would only hide that.
            theta = self._revived(stuck) if stuck.value > -math.inf else start.copy()
            for entries in scales:
                theta[entries] = self._typical[entries] + self._powers[entries] * math.log(width)
            best = self._better_of(best, theta)
            if best.value > -math.inf and not self._too_narrow(best):
                break
        if best.value > -math.inf:
            self._likelihood(best.theta)  # whose residuals `_look_for_detail` reads
        return best

    def _look_for_detail(self, best: Point) -> Point:
        """Start again from the distance between neighbours, if their residuals are correlated.

        A wide kernel that takes fast variation for noise can be a local maximum.
        """
        stuck = best
        details = self._likelihood.missed_details(best.theta) if best.value > -math.inf else []
        for entries, (score, distance) in zip(self._lengths, details, strict=False):
            if score > _MIN_SCORE_OF_DETAIL and distance < math.inf:
                theta = self._revived(stuck)
                log_width = math.log(_WIDTH_FOR_DETAIL * distance)
                theta[entries] = stuck.theta[entries] + self._powers[entries] * log_width
                best = self._better_of(best, theta)
        return best

    def _revived(self, stuck: Point) -> Array:
        """Reset what has no effect. A variance that has vanished would hide a new length scale."""
        return np.where(_information(stuck) < _NO_INFORMATION, self._fresh, stuck.theta)

    def _better_of(self, best: Point, start: Array) -> Point:
        """Climb from another start, and keep the result if it is clearly better."""
        start = np.where(np.isnan(start), best.theta, start).clip(*self._bounds.T)
        if np.array_equal(start, best.theta):
            return best
        if self._trusts_newton:
            point = self._finish(self._likelihood.point(start))
        else:
            point = self._climb(start)
        return point if point.value > best.value + max(self._tol, 1e-6) else best

    def _doubtful_scales(self, start: Array, point: Point) -> list[slice]:
        """List the length scales that the data hardly determine, or that are far too wide.

        One feature's scale alone does not count, since the feature may be irrelevant, unless it
        had no chance because its `start` was far from the typical value.
        """
        information, far = _information(point), math.log(_FAR_WIDTH)
        had_no_chance = (np.abs(self._log_widths(start)) > far) & (information < _WEAK_INFORMATION)
        return [
            entries
            for entries in self._lengths
            if information[entries].sum() < _WEAK_INFORMATION
            or had_no_chance[entries].any()
            or not (self._log_widths(point.theta)[entries] < far).any()
        ]

    def _too_narrow(self, point: Point) -> list[str]:
        """Name the length scales that have no effect because they are far below typical values."""
        is_narrow = self._log_widths(point.theta) < -1
        return [
            self._names[entries.start].partition("[")[0]
            for entries in self._lengths
            if _information(point)[entries].sum() < _NO_INFORMATION and is_narrow[entries].any()
        ]

    def _log_widths(self, theta: Array) -> Array:
        """Return log(a kernel's width / the typical one), or NaN where an entry gives no width."""
        return (theta - self._typical) / self._powers

    def _doubts(self, best: Point) -> list[str]:
        messages = self._doubts_of_bounds(best.theta, np.abs(best.gradient) > _MIN_SLOPE_AT_BOUND)
        if not self._has_converged:
            messages.append(
                f"A search for the hyperparameters stopped after {MAX_ITERATIONS} steps."
            )
        for name in self._too_narrow(best):
            messages.append(
                f"The likelihood is flat in {name}. The kernel is so narrow that it correlates no "
                "two samples, and no wider one within the bounds was better. Unless the targets "
                "are pure noise, standardise the features, widen the bounds or allow more noise."
            )
        return messages

    def _doubts_of_bounds(self, theta: Array, has_effect: Array) -> list[str]:
        is_at_bound = np.isclose(self._bounds, theta[:, None])
        is_at_bound &= (has_effect & (self._bounds[:, 0] < self._bounds[:, 1]))[:, None]
        reached = [
            f"{self._names[i]} at its {('lower', 'upper')[side]} bound {math.exp(theta[i]):.3g}"
            for i, side in np.argwhere(is_at_bound)
        ]
        if not reached:
            return []
        listed = ", ".join(reached[:5]) + f" and {len(reached) - 5} more" * (len(reached) > 5)
        return [f"The fit left {listed}. Wider bounds may give a greater likelihood."]
