"""A user's kernel, of either family, as a native kernel and a map from theta to its parameters."""

from functools import cached_property
from typing import Any

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.gaussian_process._translation import THEIR_BOUNDS, translate

# Where a native parameter x has little effect on the matrix, that effect is proportional to a power
# of x. It is 1 for all but these. A power of 0 means that there is no such limit, or none is known.
_VANISHING_POWERS = {"length_scale": -2, "alpha": -1, "period": 0, "theta": 0}
# Here a rational quadratic kernel is a Gaussian to eight digits. Beyond, scikit-learn's own formula
# for it loses more digits than that.
_MAX_USEFUL_ALPHA = 1e8
FAR_FROM_ONE = THEIR_BOUNDS[1]


class Covariance:
    """A private, native copy of a kernel, whose free hyperparameters are set from theta.

    Attributes:
        native: The copy.
        positions: Where each of its free hyperparameters begins in theta, by kernel and name.
        theta, labels, bounds: The user's values of the entries, their names, and their bounds.
        slopes, offsets: An entry sets its native parameter to exp(slope theta + offset).
    """

    def __init__(self, kernel: Any) -> None:
        self.native, self._slots = translate(kernel)
        self.positions, self.labels = {}, list[str]()
        for slot in self._slots:
            self.positions[slot.kernel, slot.name] = len(self.labels)
            self.labels += slot.labels
        self._entries = [slot for slot in self._slots for _ in slot.labels]
        self.theta = np.concatenate([[], *(slot.theta for slot in self._slots)])
        self.bounds = np.concatenate([np.empty((0, 2)), *(slot.bounds for slot in self._slots)])
        self.slopes = np.array([slot.slope for slot in self._entries])
        self.offsets = np.array([slot.offset for slot in self._entries])
        if (is_reversed := self.bounds[:, 0] > self.bounds[:, 1]).any():
            label = self.labels[is_reversed.argmax()]
            raise ValueError(f"The lower bound of {label} exceeds the upper.")

    def assign(self, theta: Array) -> None:
        for slot, first in zip(self._slots, self.positions.values(), strict=True):
            slot.assign(theta[first : first + len(slot.labels)])

    @cached_property
    def rates(self) -> Array:
        """For each entry, the r for which its effect on the matrix vanishes like exp(r theta)."""
        return self.slopes * [_VANISHING_POWERS.get(slot.name, 1) for slot in self._entries]

    def _have_default_bounds(self) -> Array:
        defaults = [slot.default_bounds for slot in self._entries]
        return np.logical_and(*np.isclose(self.bounds, defaults).T)

    def _are_named(self, *names: str) -> Array:
        return np.array([slot.name in names for slot in self._entries])

    def follows_the_targets(self) -> bool:
        """Tell whether the search can give the signal any variance that the targets call for."""
        return bool((self._are_named("coefficient", "value") & self._have_default_bounds()).any())

    def useful_start(self, start: Array, typical: Array) -> Array:
        """Lower the variances if the targets are tiny, since the default noise is then tiny too."""
        return np.where(self._are_named("coefficient", "value"), np.fmin(start, typical), start)

    def useful_bounds(self, typical: Array) -> Array:
        """Adapt the bounds to the data, whose units suit the `typical` theta.

        Where that is far from 1, default bounds are extended to lie as far around it. And the alpha
        of a rational quadratic is not left to grow without effect.
        """
        bounds = self.bounds
        if (is_far := np.abs(typical) > np.log(FAR_FROM_ONE)).any():
            moved = bounds + np.where(is_far & self._have_default_bounds(), typical, 0)[:, None]
            bounds = np.sort(np.c_[bounds, moved])[:, [0, -1]]
        is_alpha = self._are_named("alpha")
        ceilings = np.where(is_alpha, np.maximum(np.log(_MAX_USEFUL_ALPHA), self.theta), np.inf)
        return np.c_[bounds[:, 0], ceilings.clip(*bounds.T)]
