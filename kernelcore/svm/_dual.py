"""The dual problem that every machine states, and feasible points of it.

minimise a'Ka / 2 + p'a + epsilon |a|_1
subject to low <= a <= high, with the sum of a fixed within each group
"""

from dataclasses import dataclass

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array

# One problem on the first segment.
SINGLE_PROBLEM = np.array([[[0, 0, 0], [-1, 0, 0]]])


@dataclass(frozen=True)
class Layout:
    """The samples that have variables, in segments such as classes."""

    samples: Array
    starts: Array

    @classmethod
    def from_segments(cls, *segments: Array) -> "Layout":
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

    `scored` flags the terms for whose variables the solution also gives K a. A solution that is
    not `reported` to the user meets tol too, but its gap may be a bound and its levels float32's.
    """

    parts: Array
    p: Array
    lower: Array
    upper: Array
    n_coef_rows: int = 1
    epsilon: float = 0.0
    group_sums: Array | None = None
    needs_sums: Array | None = None
    is_reported: bool = True

    def feasible_start(self, layout: Layout, guess: Array | None = None) -> Array:
        """A feasible point that keeps as much of `guess` as it can."""
        shape = self.n_coef_rows, len(layout.samples)
        a = np.zeros(shape) if guess is None else np.ascontiguousarray(guess)
        if guess is not None or self.group_sums is not None:
            core.make_feasible(
                self.parts, layout.starts, self.lower, self.upper, a, self.group_sums
            )
        return a
