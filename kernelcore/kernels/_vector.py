"""Kernels on rows of numbers, dense or sparse."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from kernelcore import _parameters as check
from kernelcore._native import core
from kernelcore._references import References
from kernelcore._samples import as_vectors
from kernelcore._types import Array, Samples
from kernelcore.kernels._algebra import Kernel
from kernelcore.kernels._monomials import monomials
from kernelcore.kernels._nearness import Nearness
from kernelcore.kernels._rows import Formula, RowsSide, bind_rows
from kernelcore.kernels._unit import Unit


class VectorKernel(Kernel):
    _takes_vectors = True

    @abstractmethod
    def _formula(self, features: int) -> Formula:
        """Check the parameters, and state the kernel for rows of this length."""

    def _rows(self, X: Samples, name: str) -> Samples:
        return as_vectors(X, name)

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        if not isinstance(Y, References):
            return self._bind_as(self._formula, X, Y)
        X, side = self._rows(X, "X"), Y.derived(self, self._side)
        _require_same_width(X.shape[1], side.features)
        return side.against(X)

    def _side(self, Y: Samples) -> RowsSide:
        Y = self._rows(Y, "Y")
        return RowsSide(self._formula(Y.shape[1]), Y)

    def _bind_as(
        self, formula: Callable[[int], Formula], X: Samples, Y: Samples | None
    ) -> core.Operator:
        X = self._rows(X, "X")
        Y = X if Y is None else self._rows(Y, "Y")
        _require_same_width(X.shape[1], Y.shape[1])
        return bind_rows(formula(X.shape[1]), X, Y)


def _require_same_width(left: int, right: int) -> None:
    if left != right:
        raise ValueError(f"X has {left} features, but Y has {right}.")


class _ExponentialKernel(VectorKernel):
    """exp(-gamma metric)"""

    def _ceiling(self) -> float:
        return 1.0

    def _nearness(self, X: Samples, Y: Samples | None) -> Nearness:
        def exponent(features: int) -> Formula:
            own = self._formula(features)
            if own.form == "gaussian":
                return own._replace(form="minus_squared", gamma=math.sqrt(own.gamma))
            return own._replace(form="additive_chi2" if own.form == "chi2" else "minus_manhattan")

        return Nearness(self._bind_as(exponent, X, Y))


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, list | tuple) and np.ndim(value) == 0


def _per_feature(name: str, value: Any, features: int) -> Array:
    """A copy of a parameter that has a finite number for each feature."""
    values = check_array(value, ensure_2d=False, dtype=np.float64, copy=True, input_name=name)
    if values.ndim != 1:
        raise ValueError(f"{name} must be one number, or one for each feature; got {value!r}.")
    if len(values) != features:
        raise ValueError(f"{name} has {len(values)} values for {features} features.")
    return values


def _gamma(gamma: object, features: int) -> float:
    return 1 / features if gamma is None else check.real("gamma", gamma, at_least=0)


class Linear(VectorKernel):
    """k(x, z) = x.z"""

    def _formula(self, features: int) -> Formula:
        return Formula("linear")

    def _for_distances(self, X: Samples, Y: Samples | None) -> core.Operator:
        """-|x - z|^2 / 2, which does not cancel far from the origin."""
        return core.power(self._bind_as(lambda _: Formula("minus_squared"), X, Y), 0.5, 1)


class Polynomial(VectorKernel):
    """k(x, z) = (gamma x.z + coef0)^degree

    It is positive definite for a whole degree and coef0 >= 0. A gamma of None is 1 / n_features.
    """

    def __init__(self, degree: float = 3, gamma: float | None = None, coef0: float = 1.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def is_pds(self) -> bool:
        formula = self._formula(1)
        return formula.coef0 >= 0 and formula.degree.is_integer()

    def features(self, X: Samples) -> Array:
        """The explicit feature map: `features(X) @ features(Y).T` equals `k(X, Y)`.

        There is a column for each monomial of the features and sqrt(coef0), weighted by the root of
        its multinomial coefficient. With coef0 = 0, those that would be zero are left out.
        """
        if not self.is_pds:
            raise ValueError(
                f"{self!r} has no real features: they need a whole degree and coef0 >= 0."
            )
        X = as_vectors(X)
        formula = self._formula(X.shape[1])
        return monomials(X, int(formula.degree), formula.gamma, formula.coef0)

    def _formula(self, features: int) -> Formula:
        return Formula(
            "polynomial",
            _gamma(self.gamma, features),
            check.real("coef0", self.coef0),
            check.real("degree", self.degree, at_least=0),
        )

    def _unit(self, X: Samples, Y: Samples | None) -> Unit:
        if not self.is_pds or self.degree <= 1:
            return super()._unit(X, Y)
        base = Polynomial(1, self.gamma, self.coef0)
        if isinstance(Y, References):  # which know a kernel by its identity
            base = Y.derived((self, "base"), lambda _: base)
        return base._unit(X, Y).power(self.degree)


class RBF(_ExponentialKernel):
    """k(x, z) = exp(-gamma |x - z|^2), the Gaussian kernel of width sigma = 1 / sqrt(2 gamma).

    A gamma of None is 1 / n_features. With one for each feature, the exponent is
    -sum_k gamma_k (x_k - z_k)^2.
    """

    def __init__(self, gamma: float | ArrayLike | None = None) -> None:
        self.gamma = gamma

    def _formula(self, features: int) -> Formula:
        if _is_scalar(self.gamma):
            return Formula("gaussian", _gamma(self.gamma, features))
        gammas = _per_feature("gamma", self.gamma, features)
        if gammas.min() < 0:
            raise ValueError(
                f"gamma must be one number >= 0, or one for each feature; got {self.gamma!r}."
            )
        return Formula("gaussian", gammas=gammas)

    def _bind_accurately(self, X: Samples, Y: Samples | None) -> core.Operator:
        """The core itself computes again the entries whose error could show."""
        return self._bind(X, Y)


class Sigmoid(VectorKernel):
    """k(x, z) = tanh(gamma x.z + coef0)

    It is not positive definite, whatever its parameters: learners accept it, bounds refuse it.
    A gamma of None is 1 / n_features.
    """

    def __init__(self, gamma: float | None = None, coef0: float = 1.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    @property
    def is_pds(self) -> bool:
        return False

    def _formula(self, features: int) -> Formula:
        return Formula("sigmoid", _gamma(self.gamma, features), check.real("coef0", self.coef0))


class Laplacian(_ExponentialKernel):
    """k(x, z) = exp(-gamma |x - z|_1)

    A gamma of None is 1 / n_features.
    """

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    def _formula(self, features: int) -> Formula:
        return Formula("laplacian", _gamma(self.gamma, features))


class Matern(VectorKernel):
    """k(x, z) = p(r) exp(-r), with r = sqrt(2 nu) |x - z| / length_scale.

    p is 1 for nu = 0.5, 1 + r for nu = 1.5, and 1 + r + r^2 / 3 for nu = 2.5. With a
    length scale for each feature, each difference x_k - z_k is divided by its own.
    """

    def __init__(self, length_scale: float | ArrayLike = 1.0, nu: float = 1.5) -> None:
        self.length_scale = length_scale
        self.nu = nu

    def _formula(self, features: int) -> Formula:
        forms = {0.5: "matern12", 1.5: "matern32", 2.5: "matern52"}
        if check.real("nu", self.nu) not in forms:
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5; got {self.nu!r}.")
        form, scale = forms[self.nu], self.length_scale
        if not _is_scalar(scale) and len(np.ravel(scale)) == 1:
            # As in scikit-learn, a sequence of one scale serves all features.
            scale = np.ravel(scale)[0]
        if _is_scalar(scale):
            scale = check.real("length_scale", scale, above=0)
            return Formula(form, math.sqrt(2 * self.nu) / scale)
        scales = _per_feature("length_scale", scale, features)
        # The core takes a factor on each squared difference, which must not overflow.
        if scales.min() < 1e-150:
            raise ValueError(f"Each length_scale must be at least 1e-150; got {scale!r}.")
        return Formula(form, gammas=2 * self.nu * (1 / scales) ** 2)

    def _ceiling(self) -> float:
        return 1.0

    def _nearness(self, X: Samples, Y: Samples | None) -> Nearness:
        def log_fall(minus_squares: Array) -> Array:
            r = np.sqrt(-minus_squares)
            return np.log1p((self.nu > 1) * r + (self.nu > 2) * r**2 / 3) - r

        squares = self._bind_as(lambda d: self._formula(d)._replace(form="minus_squared"), X, Y)
        return Nearness(squares, log_fall)


class _HistogramKernel(VectorKernel):
    def _rows(self, X: Samples, name: str) -> Samples:
        X = as_vectors(X, name)
        if (least := (X.data if sp.issparse(X) else X).min(initial=0)) < 0:
            raise ValueError(
                f"{type(self).__name__} expects values >= 0, such as histograms. "
                f"Negative values in data: {name} contains {least:g}."
            )
        return X


class Chi2(_HistogramKernel, _ExponentialKernel):
    """k(x, z) = exp(-gamma sum_k (x_k - z_k)^2 / (x_k + z_k)), for values >= 0."""

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma

    def _formula(self, features: int) -> Formula:
        return Formula("chi2", check.real("gamma", self.gamma, at_least=0))


class AdditiveChi2(_HistogramKernel):
    """k(x, z) = -sum_k (x_k - z_k)^2 / (x_k + z_k): what `kernel="additive_chi2"` means."""

    @property
    def is_pds(self) -> bool:
        return False

    def _formula(self, features: int) -> Formula:
        return Formula("additive_chi2")
