"""Rebuilds one of the core's operators on a device, from the recipe that it records.

So the kernel objects decide what is computed, for the core and for a device alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kernelcore._backends.device.formulas import MAPS
from kernelcore._backends.device.terms import Part, Rows, term_of
from kernelcore._native import core
from kernelcore._validation.types import Array


def is_supported(operator: core.Operator) -> bool:
    if (recipe := operator.recipe) is None:
        return False
    if recipe[0] == "dense":
        return recipe[1].name in MAPS
    return all(is_supported(each) for each in recipe if isinstance(each, core.Operator))


def upload(array: Array, device: torch.device) -> Tensor:
    """Return a copy of the array on the device. Unlike `from_numpy`, it takes a read-only one."""
    if min(array.strides) < 0:  # NumPy calls a reversed axis of length 1 contiguous.
        array = array.copy()
    return torch.tensor(array, device=device)


class Uploads:
    """Copies each array of samples to the device once, however many terms read it.

    A fitted model passes a `cache` that outlives the operator, for the right sides alone.
    """

    def __init__(self, device: torch.device, cache: dict[Any, Any]) -> None:
        self.device, self._cache = device, cache
        # Each entry holds its array, so that no other can take its id.
        self._all: dict[Any, tuple[Array, Rows]] = dict(self._cache)
        self._right: dict[Any, tuple[Array, Rows]] = {}

    def rows(self, array: Array, *, is_right: bool) -> Rows:
        key = id(array), self.device
        if key not in self._all:
            self._all[key] = array, Rows(upload(array, self.device))
        if is_right:
            self._right[key] = self._all[key]
        return self._all[key][1]

    def max_features(self) -> int:
        return max((array.shape[1] for array, _ in self._all.values()), default=1)

    def update_cache(self) -> None:
        self._cache.clear()
        self._cache.update(self._right)


def build(operator: core.Operator, uploads: Uploads) -> Part:
    match operator.recipe:
        case "dense", formula, left, right:
            sides = uploads.rows(left, is_right=False), uploads.rows(right, is_right=True)
            return term_of(formula, *sides)
        case "sum", a, first, b, second:
            return _Sum([(a, build(first, uploads)), (b, build(second, uploads))])
        case "power", inner, factor, 1:
            return _Sum([(factor, build(inner, uploads))])
        case "power", inner, factor, exponent:
            base = build(inner, uploads)
            return _Entrywise(lambda i, j: factor * base.block(i, j) ** exponent)
        case "product", first, second:
            one, other = build(first, uploads), build(second, uploads)
            return _Entrywise(lambda i, j: one.block(i, j) * other.block(i, j))
        case "rescaled", inner, left, right:
            factors = upload(left, uploads.device), upload(right, uploads.device)
            return _Rescaled(build(inner, uploads), *factors)
        case "exponential", inner, left, right:
            part, s, t = build(inner, uploads), *(upload(x, uploads.device) for x in (left, right))
            return _Entrywise(lambda i, j: torch.exp(part.block(i, j) - s[i, None] - t[j]))
        case ("identity",):
            return _Entrywise(lambda i, j: (i[:, None] == j).double())
    raise AssertionError(f"The recipe {operator.recipe!r} is unknown.")


@dataclass
class _Entrywise(Part):
    compute: Callable[[Tensor, Tensor], Tensor]

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        return self.compute(rows, columns)


class _Sum(Part):
    """A weighted sum. Its product is the sum of its terms' products, which may each be fused."""

    def __init__(self, terms: list[tuple[float, Part]]) -> None:
        self._terms, self.is_fused = terms, all(part.is_fused for _, part in terms)

    def _total(self, values_of: Callable[[Part], Tensor]) -> Tensor:
        first, *others = (weight * values_of(part) for weight, part in self._terms)
        return sum(others, first)

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        return self._total(lambda part: part.block(rows, columns))

    def apply(self, outer: Tensor, summed: Tensor, vectors: Tensor, float32: bool) -> Tensor:
        return self._total(lambda part: part.apply(outer, summed, vectors, float32))


class _Rescaled(Part):
    """The kernel left(x) K(x, z) right(z)."""

    def __init__(self, inner: Part, left: Tensor, right: Tensor) -> None:
        self._inner, self._left, self._right = inner, left, right
        self.is_fused = inner.is_fused

    def block(self, rows: Tensor, columns: Tensor) -> Tensor:
        return self._inner.block(rows, columns) * self._left[rows, None] * self._right[columns]

    def apply(self, outer: Tensor, summed: Tensor, vectors: Tensor, float32: bool) -> Tensor:
        scaled = vectors * self._right[summed, None]
        return self._inner.apply(outer, summed, scaled, float32) * self._left[outer, None]
