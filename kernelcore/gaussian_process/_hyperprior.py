"""The prior of the hyperparameters: a log density of theta, with its derivatives."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelcore._validation.types import Array

# A central difference with this step in theta has an error of about 1e-9 of a typical gradient.
_STEP = 1e-4
# The search stays this far within the support of a distribution, whose density may vanish there.
_MARGIN = 1e-8


class Hyperprior(ABC):
    """A log density of theta."""

    @abstractmethod
    def __call__(self, theta: Array) -> float: ...

    @abstractmethod
    def derivatives(self, theta: Array, curvature: bool) -> tuple[Array, Array]:
        """Return the gradient and, at least if it is asked for, the negated Hessian's diagonal."""

    def restrict(self, bounds: Array) -> Array:
        """Return the part of the bounds of theta in which the density may be positive."""
        return bounds


def make_hyperprior(prior: Any, labels: list[str]) -> Hyperprior | None:
    """Interpret the parameter `prior` for a kernel whose entries of theta have these labels."""
    if prior is None:
        return None
    if isinstance(prior, Mapping):
        return _Distributions(prior, labels) if prior else None
    if callable(prior) and not hasattr(prior, "logpdf"):
        return _Function(prior)
    raise ValueError(
        "prior must be a function of theta, or a dict from the names of hyperparameters to "
        f'distributions, such as {{"length_scale": scipy.stats.gamma(3)}}; got {prior!r}.'
    )


def _differences(below: Array, at: Array | float, above: Array) -> tuple[Array, Array]:
    """Return slopes and negated second derivatives. Beside a wall of -inf, a slope is one-sided."""
    with np.errstate(invalid="ignore", over="ignore"):
        slopes = np.array([at - below, above - at]) / _STEP
        is_known = np.isfinite(slopes)
        slopes[~is_known] = 0
        mean = slopes.sum(axis=0) / is_known.sum(axis=0).clip(min=1)
        return mean, np.where(is_known.all(axis=0), (slopes[0] - slopes[1]) / _STEP, 0)


class _Function(Hyperprior):
    """A user's function of theta, which returns the log density alone or with its gradient."""

    def __init__(self, function: Callable[[Array], Any]) -> None:
        self._function = function

    def _evaluate(self, theta: Array) -> tuple[float, Array | None]:
        result = self._function(theta.copy())
        value, *rest = result if isinstance(result, tuple) and len(result) == 2 else [result]
        try:
            number = float(np.asarray(value).item())
            gradient = np.array(rest[0], np.float64).reshape(theta.shape) if rest else None
        except (TypeError, ValueError):
            raise ValueError(
                "prior must return one log density, or a tuple of that and its gradient of "
                f"{len(theta)} numbers; got {result!r}."
            ) from None
        if not math.isfinite(number):  # The search would stall there, far from the maximum.
            raise ValueError(
                f"prior returned {number} at theta={theta}, but must be finite within the kernel's "
                "bounds. To exclude values, narrow those bounds, as kernels.Bounded does."
            )
        return number, gradient

    def __call__(self, theta: Array) -> float:
        return self._evaluate(theta)[0]

    def derivatives(self, theta: Array, curvature: bool) -> tuple[Array, Array]:
        value, gradient = self._evaluate(theta)
        if gradient is not None and not curvature:
            return gradient, np.zeros(len(theta))
        steps = _STEP * np.eye(len(theta))
        below, above = (np.array([*map(self, theta + sign * steps)]) for sign in (-1, 1))
        slopes, bends = _differences(below, value, above)
        return slopes if gradient is None else gradient, bends


class _Distributions(Hyperprior):
    """Independent distributions of the hyperparameters themselves, and not of their logarithms."""

    def __init__(self, given: Mapping[Any, Any], labels: list[str]) -> None:
        names = [label.partition("[")[0] for label in labels]
        self._parts: list[tuple[str, Any, Array]] = []
        is_taken = np.zeros(len(names), bool)
        # A longer name is more specific, and so takes precedence.
        for key in sorted(given, key=lambda key: -len(str(key))):
            matches = np.array([name == key or name.endswith(f"__{key}") for name in names], bool)
            if not matches.any():
                raise ValueError(
                    f"prior names {key!r}, but the hyperparameters that are learned are "
                    f"{list(dict.fromkeys(names))}."
                )
            if len(entries := np.flatnonzero(matches & ~is_taken)):
                self._parts.append((key, _checked(key, given[key], len(entries)), entries))
            is_taken |= matches

    def _log_densities(self, thetas: Array) -> Array:
        """Return the share of each entry, for one theta or for several rows."""
        result = np.zeros_like(thetas)
        with np.errstate(all="ignore"):
            for _, distribution, entries in self._parts:
                result[..., entries] = distribution.logpdf(np.exp(thetas[..., entries]))
        return np.where(np.isfinite(result), result, -np.inf)

    def __call__(self, theta: Array) -> float:
        return float(self._log_densities(theta).sum())

    def derivatives(self, theta: Array, curvature: bool) -> tuple[Array, Array]:
        return _differences(*self._log_densities(theta + np.c_[[-_STEP, 0, _STEP]]))

    def restrict(self, bounds: Array) -> Array:
        bounds = bounds.copy()
        for key, distribution, entries in self._parts:
            with np.errstate(divide="ignore"):
                low, high = (np.log(np.maximum(end, 0)) for end in distribution.support())
            bounds[entries, 0] = np.maximum(bounds[entries, 0], low + _MARGIN)
            bounds[entries, 1] = np.minimum(bounds[entries, 1], high - _MARGIN)
            if not (bounds[entries, 0] <= bounds[entries, 1]).all():
                raise ValueError(f"The prior of {key} allows no value within the kernel's bounds.")
        return bounds


def _checked(key: str, distribution: Any, size: int) -> Any:
    # A family that is not frozen is callable.
    if callable(distribution) or not all(hasattr(distribution, m) for m in ("logpdf", "support")):
        raise ValueError(
            f"The prior of {key} must be a frozen, continuous distribution of one variable, such "
            f"as scipy.stats.gamma(3); got {distribution!r}."
        )
    ends = np.array(np.broadcast_arrays(*distribution.support()), np.float64)
    if np.isnan(ends).any() or ends.shape[1:] not in ((), (1,), (size,)):
        raise ValueError(
            f"The prior of {key} must have valid parameters, each of which is one number or one "
            f"for each of its {size} values."
        )
    return distribution
