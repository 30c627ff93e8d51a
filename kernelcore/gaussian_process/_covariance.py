"""A user's kernel, of either family, as a native kernel and a map from theta to its parameters."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process import kernels as theirs

from kernelcore import kernels as ours
from kernelcore._validation.samples import as_collection, take
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._translation import Slot, translate
from kernelcore.kernels._data_defaults import fix_defaults
from kernelcore.kernels._hyperparameters import (
    free_hyperparameters,
    has_default_bounds,
    positive_entries,
)
from kernelcore.kernels._input_maps import _InputMap

# Where a native parameter x has little effect on the matrix, that effect is proportional to a power
# of x. It is 1 for all but these. A power of 0 means that there is no such limit, or none is known.
_VANISHING_POWERS = {"length_scale": -2, "alpha": -1, "period": 0, "theta": 0}
# Here a rational quadratic kernel is a Gaussian to eight digits. Beyond, scikit-learn's own formula
# for it loses more digits than that.
_MAX_USEFUL_ALPHA = 1e8
# These are scikit-learn's default bounds, which presume data of about unit size.
_THEIR_BOUNDS = 1e-5, 1e5
FAR_FROM_ONE = _THEIR_BOUNDS[1]


class Covariance:
    """A private, native copy of a kernel, whose free hyperparameters are set from theta.

    Attributes:
        native: The copy.
        slots: What the entries of theta stand for, in their order.
    """

    def __init__(self, kernel: Any) -> None:
        self._given, self.slots = kernel, list[Slot]()
        if isinstance(kernel, ours.Kernel):
            self.native = clone(kernel)
            parts = ((each, *each.get_params().values()) for each in (kernel, self.native))
            for given, copied in zip(*parts, strict=True):
                if getattr(given, "_reads_ticks", False):  # which is no parameter, so is not cloned
                    copied._reads_ticks = True
        else:
            self.native = translate(kernel, self.slots)

    @cached_property
    def positions(self) -> dict[tuple[ours.Kernel, str], int]:
        starts = np.cumsum([0, *(slot.size for slot in self._slots())]).tolist()
        return {(s.kernel, s.name): i for s, i in zip(self.slots, starts, strict=False)}

    def _slots(self) -> list[Slot]:
        if isinstance(self._given, ours.Kernel) and not self.slots:
            self.slots += _native_slots(self.native)
        return self.slots

    @cached_property
    def slopes(self) -> Array:
        return np.repeat([s.slope for s in self._slots()], [s.size for s in self.slots])

    @cached_property
    def rates(self) -> Array:
        """For each entry, the r for which its effect on the matrix vanishes like exp(r theta)."""
        by_slot = [_VANISHING_POWERS.get(slot.name, 1) for slot in self._slots()]
        return self.slopes * np.repeat(by_slot, [slot.size for slot in self.slots])

    @cached_property
    def offsets(self) -> Array:
        return np.repeat([s.offset for s in self._slots()], [s.size for s in self.slots])

    def _are_default(self, bounds: Array) -> Array:
        if isinstance(self._given, ours.Kernel):
            return has_default_bounds(self._given)
        return np.logical_and(*np.isclose(bounds, np.log(_THEIR_BOUNDS)).T)

    def _are_named(self, *names: str) -> Array:
        return np.repeat([s.name in names for s in self._slots()], [s.size for s in self.slots])

    def follows_the_targets(self, bounds: Array) -> bool:
        """Tell whether the search can give the signal any variance that the targets call for."""
        return bool((self._are_named("coefficient", "value") & self._are_default(bounds)).any())

    def useful_start(self, start: Array, typical: Array) -> Array:
        """Lower the variances if the targets are tiny, since the default noise is then tiny too."""
        return np.where(self._are_named("coefficient", "value"), np.fmin(start, typical), start)

    def useful_bounds(self, bounds: Array, start: Array, typical: Array) -> Array:
        """Adapt the bounds to the data, whose units suit the `typical` theta.

        Where that is far from 1, default bounds are extended to lie as far around it. And the alpha
        of a rational quadratic is not left to grow without effect.
        """
        if (is_far := np.abs(typical) > np.log(FAR_FROM_ONE)).any():
            moved = bounds + np.where(is_far & self._are_default(bounds), typical, 0)[:, None]
            bounds = np.sort(np.c_[bounds, moved])[:, [0, -1]]
        is_alpha = self._are_named("alpha")
        ceilings = np.where(is_alpha, np.maximum(np.log(_MAX_USEFUL_ALPHA), start), np.inf)
        return np.c_[bounds[:, 0], ceilings.clip(*bounds.T)]

    def assign(self, theta: Array) -> None:
        first = 0
        for slot in self._slots():
            slot.assign(theta[first : first + slot.size])
            first += slot.size


def _native_slots(kernel: ours.Kernel) -> Iterator[Slot]:
    for each in free_hyperparameters(kernel):
        *path, name = each.name.split("__")
        owner = kernel
        for step in path:
            owner = getattr(owner, step)
        yield Slot(owner, name, len(positive_entries(each.value)))


def search_space(kernel: Any) -> tuple[Array, Array, list[str]]:
    """Return a kernel's theta, the bounds of its entries as rows, and their names."""
    free: list[Any]
    if isinstance(kernel, ours.Kernel):
        free = free_hyperparameters(kernel)
        indices = [np.flatnonzero(np.ravel(each.value) > 0) for each in free]
        theta = ours.Kernel.theta.fget(kernel)  # type: ignore[attr-defined]
        bounds = np.log(np.repeat([each.bounds for each in free], list(map(len, indices)), axis=0))
    else:
        free = [each for each in kernel.hyperparameters if not each.fixed]
        indices = [np.arange(each.n_elements) for each in free]
        with np.errstate(divide="ignore", invalid="ignore"):  # A bound may be 0 or negative.
            theta, bounds = kernel.theta, np.fmax(kernel.bounds, -np.inf)
    names = [
        each.name if len(entries) == 1 else f"{each.name}[{index}]"
        for each, entries in zip(free, indices, strict=True)
        for index in entries
    ]
    bounds = bounds.reshape(-1, 2)
    if (reversed_bounds := bounds[:, 0] > bounds[:, 1]).any():
        raise ValueError(f"The lower bound of {names[reversed_bounds.argmax()]} exceeds the upper.")
    return theta, bounds, names


def set_theta(kernel: Any, theta: Array) -> None:
    if isinstance(kernel, ours.Kernel):  # whose subclass may have a parameter of that name
        ours.Kernel.theta.fset(kernel, theta)  # type: ignore[attr-defined]
    else:
        kernel.theta = theta


def adapt_to_samples(kernel: Any, X: Samples) -> None:
    """Check the kernel against the samples, and work out each parameter that is None."""
    if not isinstance(kernel, ours.Kernel):
        for part in (kernel, *kernel.get_params().values()):
            size = np.size(part.length_scale) if type(part) in (theirs.RBF, theirs.Matern) else 1
            if size not in (1, X.shape[1] if size > 1 else 1):
                raise ValueError(f"length_scale has {size} values for {X.shape[1]} features.")
    else:
        fix_defaults(kernel, X)
        kernel._bind(take(X, np.arange(1)), None)  # which checks the parameters
        _resolve_gammas(kernel, X)


def _resolve_gammas(kernel: Any, X: Samples) -> None:
    if all(each.value is not None for each in kernel._hyperparameters()):
        return
    if isinstance(kernel, _InputMap):
        X = kernel._map(as_collection(X), None)
    for name in kernel._operands:
        _resolve_gammas(getattr(kernel, name), X)
    if not kernel._operands:
        kernel.gamma = kernel._formula(kernel._rows(X, "X").shape[1]).gamma
