"""The translation of a kernel of either family into a native one, and of theta back into it."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process import kernels as theirs

from kernelcore import kernels as ours
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import take
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._foreign import Foreign
from kernelcore.gaussian_process._subclasses import class_of_values
from kernelcore.kernels import _hyperparameters as hyperparameters
from kernelcore.kernels._data_defaults import fix_defaults, fix_gammas
from kernelcore.kernels._expressions import _copy_of_parts

# A native parameter is kept within these limits, outside of which its kernel would refuse it. The
# kernel's values no longer change there.
_LIMITS, _LIMITS_BY_NAME = (1e-150, 1e300), {"alpha": (1e-12, 1e12)}
LOG_LIMITS = math.log(_LIMITS[0]), math.log(_LIMITS[1])
# These are scikit-learn's default bounds, which presume data of about unit size.
THEIR_BOUNDS = 1e-5, 1e5


class Slot(NamedTuple):
    """Some entries of theta, which set a native parameter to exp(slope theta + offset).

    `labels`, `theta` and the rows of `bounds` describe those entries as the user's kernel has them.
    `default_bounds` are those that it would have by default. Both are logarithms.
    """

    kernel: Any
    name: str
    labels: list[str]
    theta: Array
    bounds: Array
    slope: float = 1.0
    offset: float = 0.0
    default_bounds: Array = np.log(THEIR_BOUNDS)

    def assign(self, theta: Array) -> None:
        if isinstance(self.kernel, Foreign):
            self.kernel.kernel.theta = theta
            return
        # This rounds as `set_theta` and `translate` do. Otherwise a nearly singular matrix that the
        # search could factorise might need a jitter in the fit.
        reach = 700 / abs(self.slope)
        powers, factor = np.exp(theta.clip(-reach, reach)) ** abs(self.slope), math.exp(self.offset)
        entries = factor * powers if self.slope > 0 else factor / powers
        entries = entries.clip(*_LIMITS_BY_NAME.get(self.name, _LIMITS))
        old = getattr(self.kernel, self.name)
        new = (
            hyperparameters.with_positive_entries(old, entries) if np.ndim(old) else entries.item()
        )
        setattr(self.kernel, self.name, new)


def translate(kernel: Any) -> tuple[ours.Kernel, list[Slot]]:
    """Return a private, native copy of a kernel, and its slots in theta's order."""
    if isinstance(kernel, ours.Kernel):
        return (native := _copy_of_parts(kernel)), list(_native_slots(native))
    slots: list[Slot] = []
    return _translate(kernel, "", slots), slots


def as_native(kernel: Any) -> ours.Kernel:
    """Return the copy without making its slots, since a prediction needs none."""
    return _copy_of_parts(kernel) if isinstance(kernel, ours.Kernel) else _translate(kernel)


def set_theta(kernel: Any, theta: Array) -> None:
    if isinstance(kernel, ours.Kernel):  # whose subclass may have a parameter of that name
        ours.Kernel.theta.fset(kernel, theta)  # type: ignore[attr-defined]
    else:
        kernel.theta = theta


def adapt_to_samples(kernel: Any, X: Samples) -> None:
    """Check the kernel against the samples, and work out each parameter that is None."""
    if isinstance(kernel, ours.Kernel):
        fix_defaults(kernel, X)
        kernel._bind(take(X, np.arange(1)), None)  # which checks the parameters
        fix_gammas(kernel, X)
        return
    for part in (kernel, *kernel.get_params().values()):
        has_lengths = class_of_values(part) in (theirs.RBF, theirs.Matern)
        size = np.size(part.length_scale) if has_lengths else 1
        if size > 1 and size != X.shape[1]:
            raise ValueError(f"length_scale has {size} values for {X.shape[1]} features.")


def _labels(name: str, indices: Any) -> list[str]:
    return [name] if len(indices) == 1 else [f"{name}[{index}]" for index in indices]


def _native_slots(kernel: ours.Kernel) -> Iterator[Slot]:
    for each in hyperparameters.free_hyperparameters(kernel):
        *path, name = each.name.split("__")
        labels = _labels(each.name, np.flatnonzero(np.ravel(each.value) > 0))
        theta = np.log(hyperparameters.positive_entries(each.value))
        default = hyperparameters.with_default_bounds("", each.value, *hyperparameters.WITH_UNIT)
        bounds, owner = np.log([each.bounds] * len(labels)), reduce(getattr, path, kernel)
        yield Slot(owner, name, labels, theta, bounds, default_bounds=np.log(default.bounds))


def _foreign_slot(kernel: Any, prefix: str, foreign: Foreign) -> Slot:
    labels = []
    for each in kernel.hyperparameters:
        labels += [] if each.fixed else _labels(prefix + each.name, range(each.n_elements))
    with np.errstate(divide="ignore", invalid="ignore"):  # A bound may be 0 or negative.
        theta, bounds = kernel.theta, np.fmax(kernel.bounds, -np.inf)
    if len(labels) != len(theta):  # A subclass may define theta in its own way.
        labels = _labels(f"{prefix}theta", range(len(theta)))
    return Slot(foreign, "theta", labels, theta, bounds)


def _translate(kernel: Any, prefix: str = "", slots: list[Slot] | None = None) -> ours.Kernel:
    """Return the native kernel of one of scikit-learn's, and append its slots in theta's order.

    A subclass is translated only if it cannot have changed the formula.
    """
    kind = class_of_values(kernel)

    def child(name: str) -> ours.Kernel:
        return _translate(getattr(kernel, name), f"{prefix}{name}__", slots)

    def number(name: str, **limits: float) -> float:
        value = getattr(kernel, name)
        return check.real(name, np.ravel(value)[0] if np.size(value) == 1 else value, **limits)

    def learn(
        native: Any, own_name: str, name: str, slope: float = 1.0, offset: float = 0.0
    ) -> Any:
        if slots is not None and not (own := getattr(kernel, f"hyperparameter_{own_name}")).fixed:
            with np.errstate(divide="ignore", invalid="ignore"):  # A bound may be 0 or negative.
                theta, bounds = np.log(np.ravel(getattr(kernel, own_name))), np.log(own.bounds)
            labels = _labels(prefix + own_name, range(len(theta)))
            slots.append(Slot(native, name, labels, theta, np.fmax(bounds, -np.inf), slope, offset))
        return native

    if kind is theirs.Sum:
        return ours.Sum(child("k1"), child("k2"))
    if kind is theirs.Product:
        return _product(child("k1"), child("k2"), slots or [])
    if is_whole_power(kernel):
        return ours.Power(child("kernel"), int(kernel.exponent))
    if kind is theirs.ConstantKernel:
        if isinstance(kernel.constant_value, ours.Kernel):  # Their operators take it for a number.
            raise ValueError(
                f"kernelcore's {kernel.constant_value!r} cannot be mixed with scikit-learn's "
                "kernels. Build the whole expression from one of the two libraries."
            )
        return learn(ours.Constant(number("constant_value", at_least=0)), "constant_value", "value")
    if kind is theirs.WhiteKernel:
        return learn(ours.White(number("noise_level", at_least=0)), "noise_level", "noise")
    if kind is theirs.Matern:
        check.real("nu", kernel.nu, above=0, at_most=math.inf)
    if kind is theirs.RBF or (kind is theirs.Matern and kernel.nu == math.inf):
        gamma = (0.5 / _lengths(kernel.length_scale) ** 2).clip(*_LIMITS)
        return learn(ours.RBF(gamma[()]), "length_scale", "gamma", slope=-2, offset=math.log(0.5))
    if kind is theirs.Matern and kernel.nu in (0.5, 1.5, 2.5):
        matern = ours.Matern(_lengths(kernel.length_scale)[()], kernel.nu)
        return learn(matern, "length_scale", "length_scale")
    if kind is theirs.RationalQuadratic:
        alpha = np.clip(number("alpha", above=0), *_LIMITS_BY_NAME["alpha"])
        native = ours.RationalQuadratic(number("length_scale", above=0), alpha)
        return learn(learn(native, "alpha", "alpha"), "length_scale", "length_scale")
    if kind is theirs.ExpSineSquared:
        periodic = ours.Periodic(number("length_scale", above=0), number("periodicity", above=0))
        return learn(learn(periodic, "length_scale", "length_scale"), "periodicity", "period")
    if kind is theirs.DotProduct:
        constant = ours.Constant(number("sigma_0") ** 2)
        return ours.Sum(ours.Linear(), learn(constant, "sigma_0", "value", slope=2))
    foreign = Foreign(clone(kernel))
    if slots is not None and kernel.n_dims:
        slots.append(_foreign_slot(kernel, prefix, foreign))
    return foreign


def is_whole_power(kernel: Any) -> bool:
    """Any other power magnifies the values near underflow, which the core rounds to zero."""
    if class_of_values(kernel) is not theirs.Exponentiation:
        return False
    exponent = check.real("exponent", kernel.exponent)
    return exponent >= 1 and exponent.is_integer()


def _product(first: ours.Kernel, second: ours.Kernel, slots: list[Slot]) -> ours.Kernel:
    """Multiply two kernels. A constant factor becomes a coefficient, which needs no matrix."""
    constant, other = (second, first) if type(second) is ours.Constant else (first, second)
    if type(constant) is not ours.Constant:
        return ours.Product(first, second)
    scaled = ours.Scaled(constant.value, other)
    for index, slot in enumerate(slots):
        if slot.kernel is constant:
            slots[index] = slot._replace(kernel=scaled, name="coefficient")
    return scaled


def _lengths(value: Any) -> Array:
    lengths = [check.real("length_scale", x, above=0, at_most=math.inf) for x in np.ravel(value)]
    return np.reshape(lengths, -1 if len(lengths) > 1 else ()).clip(1e-150, 1e150)
