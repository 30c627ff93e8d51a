"""The derivatives of the kernels on vectors, with respect to the logarithms of their parameters."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.kernels._derivatives.blocks import Band, Block, Dense, PerFeature
from kernelcore.kernels._derivatives.node import (
    Binding,
    Derivative,
    LengthScale,
    Node,
    band_of,
    differentiates,
)
from kernelcore.kernels._rows import Formula, bind_rows
from kernelcore.kernels._vector import (
    RBF,
    Chi2,
    Laplacian,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
)

# The typical distance between samples is estimated from this many of them.
_DISTANCE_SAMPLE = 256


class _VectorNode(Node):
    """A kernel of the core's table. Its derivatives are built from other formulas of that table."""

    def __init__(self, kernel: Any, binding: Binding) -> None:
        self._kernel, self._X = kernel, kernel._rows(binding.X, "X")
        self._positions = {
            name: position
            for (owner, name), position in binding.positions.items()
            if owner is kernel
        }

    def update(self) -> None:
        self._formula: Formula = self._kernel._formula(self._X.shape[1])
        self._operators: dict[tuple[Any, ...], core.Operator] = {}
        self._last: tuple[Band, Array] | None = None

    def _operator(self, **changes: Any) -> core.Operator:
        """Return the operator of the kernel's own formula, with some of its fields changed."""
        if (key := tuple(changes.items())) not in self._operators:
            self._operators[key] = bind_rows(self._formula._replace(**changes), self._X, self._X)
        return self._operators[key]

    def _values(self, band: Band) -> Array:
        if self._last is None or self._last[0] != band:
            self._last = band, band_of(self._operator(), band)
        return self._last[1]

    def terms(self, band: Band) -> list[Block]:
        return [Dense(band, self._values(band))]

    def derivatives(self, band: Band) -> Iterator[Derivative]:
        for name, position in self._positions.items():
            yield position, self._derivative(name, band)

    @abstractmethod
    def _derivative(self, name: str, band: Band) -> Block: ...


class _DistanceNode(_VectorNode):
    """A kernel f(s) of a sum s = sum_f s_f over the features, which a length scale rescales.

    Attributes:
        _scale: The name of the parameter that does so.
        _rate: d log s / d log(that parameter).
        _power: As in `LengthScale`.
    """

    _scale, _rate, _power = "length_scale", -2.0, 1.0

    def update(self) -> None:
        super().update()
        self._features: Array | None = None

    def _negated_sums(self) -> core.Operator:
        return self._operator(name="minus_squared")

    @abstractmethod
    def _slope(self, band: Band) -> Dense:
        """Return -f'(s)."""

    def _steepness(self, slope: Dense) -> float:
        return 1.0

    def _scaled_features(self) -> Array:
        """Return the centred features, in units in which their squared differences are the s_f."""
        if self._features is None:
            assert self._formula.gammas is not None
            learned = np.asarray(getattr(self._kernel, self._scale)) > 0
            X = self._X[:, learned]
            X = (X.toarray() if sp.issparse(X) else X).astype(np.float64)
            self._features = (X - X.mean(axis=0)) * np.sqrt(self._formula.gammas[learned])
        return self._features

    def _derivative(self, name: str, band: Band) -> Block:
        slope = self._slope(band)
        if self._formula.gammas is None:
            return slope.times(band_of(self._negated_sums(), band)).scaled(self._rate)
        return PerFeature(
            band,
            slope.values,
            -self._rate * slope.scale,
            features=self._scaled_features(),
            steepness=self._steepness(slope),
        )

    def length_scales(self) -> Iterator[LengthScale]:
        if self._scale not in self._positions:
            return
        # At the typical value, s has the mean 1, and the features have equal shares in it.
        if self._formula.gammas is None:
            some = np.arange(0, self._X.shape[0], -(-self._X.shape[0] // _DISTANCE_SAMPLE))
            means = -self._negated_sums().block(some, some).mean(keepdims=True)[0]
        else:
            variances = self._scaled_features().var(axis=0)
            means = 2 * variances * np.count_nonzero(variances)
        values = np.ravel(getattr(self._kernel, self._scale))
        typical = (
            np.log(values[values > 0]) - np.log(np.where(means > 0, means, np.nan)) / self._rate
        )
        yield LengthScale(self._positions[self._scale], typical, self._power, self._distances)

    def _distances(self, rows: Array) -> Array:
        return np.abs(self._negated_sums().block(rows)) ** (-1 / (self._rate * self._power))


@differentiates(Laplacian, Chi2)
class _Exponential(_DistanceNode):
    """f(s) = exp(-s), where s is gamma times a distance."""

    _scale, _rate, _power = "gamma", 1.0, -1.0

    def _negated_sums(self) -> core.Operator:
        exponent = self._kernel._exponent(self._X.shape[1])
        return self._operator(name=exponent.name, gamma=exponent.gamma)

    def _slope(self, band: Band) -> Dense:
        return Dense(band, self._values(band))


@differentiates(RBF)
class _Gaussian(_Exponential):
    _power = -2.0


@differentiates(Matern)
class _Matern(_DistanceNode):
    """With s = r^2, -f'(s) is exp(-r) / (2 r), exp(-r) / 2 or (1 + r) exp(-r) / 6."""

    def _slope(self, band: Band) -> Dense:
        if self._formula.name == "matern52":
            return Dense(band, band_of(self._operator(name="matern32"), band), 1 / 6)
        if self._formula.name == "matern32":
            return Dense(band, band_of(self._operator(name="matern12"), band), 1 / 2)
        r = np.sqrt(-band_of(self._negated_sums(), band))
        return Dense(band, np.divide(self._values(band), r, out=r, where=r > 0), 1 / 2)

    def _steepness(self, slope: Dense) -> float:
        return float(slope.values.max()) if self._formula.name == "matern12" else 1.0


@differentiates(RationalQuadratic)
class _RationalQuadratic(_DistanceNode):
    """f(s) = (1 + u)^-alpha, where u = s / (2 alpha)."""

    def _slope(self, band: Band) -> Dense:
        alpha, factor = self._formula.parameters
        return Dense(band, band_of(self._operator(parameters=(alpha + 1, factor)), band), 1 / 2)

    def _derivative(self, name: str, band: Band) -> Block:
        if name == "length_scale":
            return super()._derivative(name, band)
        alpha, factor = self._formula.parameters
        u = band_of(self._negated_sums(), band) * -factor
        return Dense(band, self._values(band) * (u / (1 + u) - np.log1p(u)), alpha)


@differentiates(Periodic)
class _Periodic(_VectorNode):
    """k = exp(-2 sin^2(phase) / length_scale^2), where the phase is pi d / period."""

    def _derivative(self, name: str, band: Band) -> Block:
        values = self._values(band)
        if name == "length_scale":
            return Dense(band, values * np.log(values.clip(min=np.finfo(float).tiny)), -2)
        twice_phase = 2 * np.pi * np.sqrt(-band_of(self._operator(name="minus_squared"), band))
        scale = self._formula.parameters[0] ** 2
        return Dense(band, values * twice_phase * np.sin(twice_phase), scale)


@differentiates(Polynomial)
class _Polynomial(_VectorNode):
    def _derivative(self, name: str, band: Band) -> Block:
        coef0, degree = self._formula.parameters
        lower = self._operator(name="polynomial", parameters=(coef0, degree - 1 if degree else 0))
        slope = Dense(band, band_of(lower, band), degree)
        if name == "coef0":
            return slope.scaled(coef0)
        dots = band_of(self._operator(name="linear", gamma=1.0, parameters=()), band)
        return slope.times(dots).scaled(self._formula.gamma)
