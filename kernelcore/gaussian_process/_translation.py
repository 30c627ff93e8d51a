"""The translation of scikit-learn's kernels, and of their theta, to native ones."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process import kernels as theirs

from kernelcore import kernels as ours
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array
from kernelcore.gaussian_process._foreign import Foreign
from kernelcore.kernels._hyperparameters import (
    with_positive_entries,
)

# A native parameter is kept within these limits, outside of which its kernel would refuse it. The
# kernel's values no longer change there.
_LIMITS, _LIMITS_BY_NAME = (1e-150, 1e300), {"alpha": (1e-12, 1e12)}


@dataclass(frozen=True)
class Slot:
    """`size` entries of theta, which set a native parameter to exp(slope theta + offset)."""

    kernel: Any
    name: str
    size: int
    slope: float = 1.0
    offset: float = 0.0

    def assign(self, theta: Array) -> None:
        if isinstance(self.kernel, Foreign):
            self.kernel.kernel.theta = theta
            return
        low, high = _LIMITS_BY_NAME.get(self.name, _LIMITS)
        old, logs = getattr(self.kernel, self.name), self.slope * theta + self.offset
        if np.ndim(old):
            new = with_positive_entries(old, np.exp(logs.clip(math.log(low), math.log(high))))
        else:
            new = min(max(math.exp(min(logs[0], 700)), low), high)
        setattr(self.kernel, self.name, new)


def translate(kernel: Any, slots: list[Slot]) -> ours.Kernel:
    """Return the native kernel of one of scikit-learn's, and append its slots in theta's order.

    Only the exact classes are translated, since a subclass may change their formulas.
    """
    kind = type(kernel)

    def learn(native: Any, own_name: str, name: str, slope: float = 1, offset: float = 0) -> Any:
        hyperparameter = getattr(kernel, f"hyperparameter_{own_name}")
        if not hyperparameter.fixed:
            slots.append(Slot(native, name, hyperparameter.n_elements, slope, offset))
        return native

    if kind is theirs.Sum:
        return ours.Sum(translate(kernel.k1, slots), translate(kernel.k2, slots))
    if kind is theirs.Product:
        return _product(translate(kernel.k1, slots), translate(kernel.k2, slots), slots)
    if is_whole_power(kernel):
        return ours.Power(translate(kernel.kernel, slots), int(kernel.exponent))
    if kind is theirs.ConstantKernel:
        if isinstance(kernel.constant_value, ours.Kernel):  # Their operators take it for a number.
            raise ValueError(
                f"kernelcore's {kernel.constant_value!r} cannot be mixed with scikit-learn's "
                "kernels. Build the whole expression from one of the two libraries."
            )
        value = _number("constant_value", kernel.constant_value, at_least=0)
        return learn(ours.Constant(value), "constant_value", "value")
    if kind is theirs.WhiteKernel:
        noise = _number("noise_level", kernel.noise_level, at_least=0)
        return learn(ours.White(noise), "noise_level", "noise")
    if kind is theirs.RBF or (kind is theirs.Matern and kernel.nu == math.inf):
        gamma = (0.5 / _lengths(kernel.length_scale) ** 2).clip(*_LIMITS)
        return learn(ours.RBF(gamma[()]), "length_scale", "gamma", -2, math.log(0.5))
    if kind is theirs.Matern and kernel.nu in (0.5, 1.5, 2.5):
        matern = ours.Matern(_lengths(kernel.length_scale)[()], kernel.nu)
        return learn(matern, "length_scale", "length_scale")
    if kind is theirs.RationalQuadratic:
        alpha = np.clip(_number("alpha", kernel.alpha, above=0), *_LIMITS_BY_NAME["alpha"])
        native = ours.RationalQuadratic(
            _number("length_scale", kernel.length_scale, above=0), alpha
        )
        return learn(learn(native, "alpha", "alpha"), "length_scale", "length_scale")
    if kind is theirs.ExpSineSquared:
        periodic = ours.Periodic(
            _number("length_scale", kernel.length_scale, above=0),
            _number("periodicity", kernel.periodicity, above=0),
        )
        return learn(learn(periodic, "length_scale", "length_scale"), "periodicity", "period")
    if kind is theirs.DotProduct:
        constant = ours.Constant(_number("sigma_0", kernel.sigma_0) ** 2)
        return ours.Sum(ours.Linear(), learn(constant, "sigma_0", "value", 2))
    foreign = Foreign(clone(kernel))
    if kernel.n_dims:
        slots.append(Slot(foreign, "theta", kernel.n_dims))
    return foreign


def is_whole_power(kernel: Any) -> bool:
    """Any other power magnifies the values near underflow, which the core rounds to zero."""
    if type(kernel) is not theirs.Exponentiation:
        return False
    exponent = check.real("exponent", kernel.exponent)
    return exponent >= 1 and exponent.is_integer()


def _product(first: ours.Kernel, second: ours.Kernel, slots: list[Slot]) -> ours.Kernel:
    """Multiply two kernels. A constant factor becomes a coefficient, which needs no matrix."""
    constant, other = (second, first) if type(second) is ours.Constant else (first, second)
    if type(constant) is not ours.Constant:
        return ours.Product(first, second)
    scaled = ours.Scaled(constant.value, other)
    slots[:] = [Slot(scaled, "coefficient", 1) if s.kernel is constant else s for s in slots]
    return scaled


def _number(name: str, value: Any, **limits: float) -> float:
    return check.real(name, np.ravel(value)[0] if np.size(value) == 1 else value, **limits)


def _lengths(value: Any) -> Array:
    lengths = [check.real("length_scale", x, above=0, at_most=math.inf) for x in np.ravel(value)]
    return np.reshape(lengths, -1 if len(lengths) > 1 else ()).clip(1e-150, 1e150)
