"""The dual problem that every machine states, and feasible points of it.

minimise a'Ka / 2 + p'a + epsilon |a|_1
subject to low <= a <= high, with the sum of a fixed within each group
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kernelcore._types import Array

# One problem on the first segment.
WHOLE_SEGMENT = np.array([[[0, 0, 0], [-1, 0, 0]]])
# What differs from a bound, or from a sum, by less than this share is rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Layout:
    """The samples that have variables, in segments such as classes."""

    samples: Array
    starts: Array

    @classmethod
    def of(cls, *segments: Array) -> "Layout":
        return cls(np.concatenate(segments), np.cumsum([0, *map(len, segments)]))

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)


@dataclass(frozen=True)
class Dual:
    """Problems over the segments of one layout.

    parts[problem, 0 or 1] is (segment, where its p, low and high begin, where its a begins). A
    segment of -1 means that there is no second part. `a` has lines over the layout's samples.

    Without `totals`, a problem's variables add up to zero. With them, each part is a group: the
    first adds up to the problem's total, and the second to minus that.
    """

    parts: Array
    p: Array
    low: Array
    high: Array
    lines: int = 1
    epsilon: float = 0.0
    totals: Array | None = None

    def start(self, layout: Layout, guess: Array | None = None) -> Array:
        """A feasible point that keeps as much of `guess` as it can."""
        if guess is None and self.totals is None:
            return np.zeros((self.lines, len(layout.samples)))
        a = (
            np.zeros((self.lines, len(layout.samples)))
            if guess is None
            else np.ascontiguousarray(guess)
        )
        for problem in range(len(self.parts)):
            parts = list(self._parts(problem, layout, a))
            for values, low, high in parts:
                np.copyto(values, high, where=values >= high * (1 - _ROUNDING))
                np.copyto(values, low, where=values <= low * (1 - _ROUNDING))
            if self.totals is not None:
                for sign, (values, low, high) in zip((1, -1), parts, strict=False):
                    _shift(values, low, high, sign * self.totals[problem] - values.sum())
                continue
            for values, _, _ in parts:
                excess = sum(part[0].sum() for part in parts)
                _shift(values, values.clip(max=0), values.clip(min=0), -excess)
        return a

    def _parts(
        self, problem: int, layout: Layout, a: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        for segment, terms, first in self.parts[problem].tolist():
            if segment >= 0:
                size = layout.starts[segment + 1] - layout.starts[segment]
                box = slice(terms, terms + size)
                yield a.reshape(-1)[first : first + size], self.low[box], self.high[box]


def _shift(values: Array, low: Array, high: Array, amount: float) -> None:
    """Add `amount` to the sum, by moving as few values as possible, each to its limit."""
    if abs(amount) <= _ROUNDING * np.abs(values).sum():
        return
    limits = high if amount > 0 else low
    reach = np.cumsum(np.abs(limits - values))
    moved = np.searchsorted(reach, abs(amount) * (1 + _ROUNDING), side="right")
    values[:moved] = limits[:moved]
    rest = abs(amount) - (reach[moved - 1] if moved else 0)
    if moved < len(values) and rest > _ROUNDING * abs(amount):
        values[moved] += np.copysign(rest, amount)
