"""The parameters of a kernel that a Gaussian process can learn, and their bounds."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._persistence.names import PickledByName
from kernelcore._validation.types import Array
from kernelcore.kernels._configurable import Configurable

# The default bounds. A parameter that has a unit must suit data of any scale.
WITH_UNIT, WITHOUT_UNIT = (1e-10, 1e10), (1e-5, 1e5)


class Learnable(NamedTuple):
    """An argument of a kernel's constructor that can be learned, with its default bounds.

    In a kernel on vectors, it sets one constant of the formula: `parameters[constant]` or, for
    None, gamma. That constant must be proportional to the argument raised to `power`.
    """

    name: str
    bounds: tuple[float, float] = WITH_UNIT
    constant: int | None = None
    power: float = 1.0


@dataclass(frozen=True)
class Hyperparameter(PickledByName):
    """A positive parameter of a kernel, which `GaussianProcessRegressor` can learn.

    `Kernel.hyperparameters` lists them, and `Bounded` changes their bounds.

    Attributes
    ----------
    name : str
        The parameter's name in the kernel's `get_params`, such as "k1__gamma".
    value : float, array-like of shape (n_features,) or None
        Its value. None stands for a default that depends on the data.
    bounds : tuple of two floats, or "fixed"
        The least and the greatest value that may be learned, or "fixed" if it is not learned.

    See Also
    --------
    Bounded : Sets the bounds of a kernel's hyperparameters, or fixes them.

    Examples
    --------
    >>> from kernelcore.kernels import White
    >>> White(0.1).hyperparameters
    (Hyperparameter(name='noise', value=0.1, bounds=(1e-10, 10000000000.0)),)
    """

    name: str
    value: Any
    bounds: tuple[float, float] | Literal["fixed"]


class Tunable(Configurable):
    """Lists a kernel's hyperparameters, and reads and writes them as one vector."""

    _learnable: tuple[Learnable, ...] = ()
    # The constructor's arguments that are kernels, to which the chain rule extends.
    _operands: tuple[str, ...] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A user's kernel may have an argument with the name of one of the properties below.
        for name in {"theta", "hyperparameters"} & inspect.signature(cls).parameters.keys():
            if getattr(cls, name) is getattr(Tunable, name):
                setattr(cls, name, None)

    @property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """The parameters that a Gaussian process can learn, from left to right.

        They are the scales of the vector kernels, the period of `Periodic`, the `alpha` of
        `RationalQuadratic`, the `coef0` of `Polynomial`, constants, coefficients and noise. They
        are learned on a logarithmic scale, so a value that is not positive stays as it is.
        """
        return tuple(self._hyperparameters())

    @property
    def theta(self) -> Array:
        """The natural logarithms of the hyperparameters that are not fixed, as one vector.

        Assigning to it changes the kernel in place. It is the argument of
        `GaussianProcessRegressor.log_marginal_likelihood`.
        """
        values = (positive_entries(each.value) for each in free_hyperparameters(self))
        return np.log(np.concatenate([[], *values]))

    @theta.setter
    def theta(self, theta: ArrayLike) -> None:
        free = free_hyperparameters(self)
        sizes = [len(positive_entries(each.value)) for each in free]
        parts = np.split(np.exp(as_theta(theta, sum(sizes))), np.cumsum(sizes, dtype=int))
        for each, part in zip(free, parts, strict=False):
            self.set_params(**{each.name: with_positive_entries(each.value, part)})

    def _hyperparameters(self) -> Iterator[Hyperparameter]:
        learnable = {each.name: each.bounds for each in self._learnable}
        for name, value in self.get_params(deep=False).items():
            if name in self._operands and isinstance(value, Tunable):
                for inner in value._hyperparameters():
                    yield replace(inner, name=f"{name}__{inner.name}")
            elif bounds := learnable.get(name):
                yield with_default_bounds(name, value, *bounds)


def with_default_bounds(name: str, value: Any, low: float, high: float) -> Hyperparameter:
    """Widen the bounds to include the value, so that the user's start is always feasible."""
    if value is None:
        return Hyperparameter(name, value, (low, high))
    if not len(entries := positive_entries(value)):
        return Hyperparameter(name, value, "fixed")
    bounds = float(entries.min(initial=low)), float(entries.max(initial=high))
    return Hyperparameter(name, value, bounds)


def positive_entries(value: ArrayLike) -> Array:
    entries = np.asarray(value, np.float64)
    return entries[entries > 0]


def with_positive_entries(value: ArrayLike, entries: Array) -> Array | float:
    """Return a copy of a parameter's value, in which `entries` replace the positive entries."""
    result = np.array(value, np.float64)
    result[result > 0] = entries
    return result if result.ndim else float(result)


def free_hyperparameters(kernel: Tunable) -> list[Hyperparameter]:
    """List the hyperparameters that are not fixed. Each must have a value."""
    free = [each for each in kernel._hyperparameters() if each.bounds != "fixed"]
    if unset := [each.name for each in free if each.value is None]:
        raise ValueError(
            f"{unset[0]} is None, which stands for a value that depends on the data. Give it a "
            "number, or read theta from a fitted model's kernel_."
        )
    return free


def as_theta(theta: ArrayLike, size: int) -> Array:
    """Return `theta` as a new vector of `size` finite numbers."""
    values = np.array(theta, dtype=np.float64, ndmin=1)
    if values.shape != (size,) or not np.isfinite(values).all():
        raise ValueError(
            f"theta must hold {size} finite numbers, the logarithms of the hyperparameters that "
            f"are not fixed; got {theta!r}."
        )
    return values
