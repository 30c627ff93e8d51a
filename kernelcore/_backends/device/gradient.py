"""Keeps the SVM solver's gradient on the device. csrc/smo/gradient_keeper.hpp has the contract.

Each transfer waits for the device. So an update is held back until the gradient is read, and the
two then share one array in each direction. Positions travel in it as float64, which is exact.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from kernelcore._backends.device.expression import upload
from kernelcore._validation.types import Array
from kernelcore.exceptions import KernelOverflowError

_Result = TypeVar("_Result")

# This is the hash by which csrc/smo/selection.cpp breaks ties.
_POSITION_HASH = 0x9E3779B1
# A variable has two slopes: the gradient plus its right subgradient, and minus the gradient plus
# its left one. With these signs, the worst violators have the least slopes in both rows.
_SIGNS = np.array([[1.0], [-1.0]])
_NO_UPDATE, _NO_POSITIONS = np.empty((4, 0)), np.empty(0)


class _Gram(Protocol):
    device: torch.device

    def guarded(self, work: Callable[[], _Result]) -> _Result: ...
    def product(self, outer: Tensor, summed: Tensor, vectors: Tensor, float32: bool) -> Tensor: ...


class _State(NamedTuple):
    samples: Tensor
    gradient: Tensor
    signed_subgradients: Tensor
    signs: Tensor
    hashes: Tensor


class DeviceGradient:
    def __init__(self, gram: _Gram) -> None:
        self._gram = gram
        self._state: _State

    def keep(self, samples: Array, gradient: Array, subgradients: Array, split: int) -> None:
        hashes = (np.arange(len(samples), dtype=np.uint32) * _POSITION_HASH).view(np.int32)
        arrays = samples, gradient, _SIGNS * subgradients, _SIGNS, hashes
        self._state = self._gram.guarded(
            lambda: _State(*(upload(each, self._gram.device) for each in arrays))
        )
        ends = (0, split), (split, len(samples))
        self._groups = {group: slice(a, b) for group, (a, b) in enumerate(ends) if a < b}
        self._update, self._float32 = _NO_UPDATE, False

    def update(
        self, positions: Array, changes: Array, subgradients: Array, *, float32: bool
    ) -> None:
        if self._update.size:
            self._read(_whole)
        self._update = np.vstack([positions, changes, _SIGNS * subgradients])
        self._float32 = float32

    def survey(self, wanted: Array, count: int) -> tuple[Array, int, Array, Array]:
        report = self._read(functools.partial(self._survey, count=count), wanted)
        summary, chosen = np.split(report, [3 * len(self._groups)])
        # Each row has a group's b_up, its -b_low, and the size of its active set.
        groups = np.array([[np.inf, np.inf, 0]] * 2)
        groups[list(self._groups)] = summary.reshape(-1, 3)
        positions, gradient = chosen.reshape(2, -1)
        distinct, first = np.unique(positions.astype(np.int64), return_index=True)
        return groups[:, :2] * _SIGNS.T, int(groups[:, 2].sum()), distinct, gradient[first]

    def fetch(self) -> Array:
        gradient = self._read(_whole)
        del self._state
        return gradient

    def _read(
        self, report: Callable[[Tensor, Tensor], Tensor], wanted: Array = _NO_POSITIONS
    ) -> Array:
        """Apply the update, and return `report(gradient, wanted)`.

        A gradient that is not finite must put NaN or -inf into the report.
        """
        state, size = self._state, self._update.size

        def work() -> tuple[Tensor, Array]:
            sent = upload(np.concatenate([self._update.ravel(), wanted]), self._gram.device)
            gradient, integers = state.gradient, sent.long()
            if size:
                update, moved = sent[:size].view(4, -1), integers[: size // 4]
                state.signed_subgradients[:, moved] = update[2:]
                terms = state.samples[moved], update[1, :, None], self._float32
                gradient = gradient + self._gram.product(state.samples, *terms)[:, 0]
            return gradient, report(gradient, integers[size:]).cpu().numpy()

        gradient, values = self._gram.guarded(work)
        if (values > -np.inf).all():
            self._state, self._update = state._replace(gradient=gradient), _NO_UPDATE
            return values
        if not self._float32:
            raise KernelOverflowError(
                "The kernel's values overflow float64 or are undefined. Scale the data."
            )
        self._float32 = False
        return self._read(report, wanted)

    def _survey(self, gradient: Tensor, wanted: Tensor, count: int) -> Tensor:
        state, summary, chosen = self._state, [], [wanted]
        all_slopes = torch.addcmul(state.signed_subgradients, state.signs, gradient)
        for group in self._groups.values():
            slopes = all_slopes[:, group]
            least = slopes.amin(dim=1, keepdim=True)
            is_active = (slopes <= -least.flip(0)).any(dim=0)
            summary += [least[:, 0], is_active.sum(dim=0, keepdim=True, dtype=torch.float64)]
            # A key is a distance whose low half is replaced by the hash. No two are equal, so the
            # choice does not depend on how the device sorts.
            keys = (slopes - least).view(torch.int64)
            keys.view(torch.int32)[:, ::2] = state.hashes[group]
            worst = keys.topk(min(count, keys.shape[1]), largest=False, sorted=False).indices
            chosen.append(worst.ravel() + group.start if group.start else worst.ravel())
        positions = torch.cat(chosen)
        return torch.cat([*summary, positions.double(), gradient[positions]])


def _whole(gradient: Tensor, wanted: Tensor) -> Tensor:
    return gradient.nan_to_num(nan=np.nan, posinf=np.nan, neginf=np.nan)
