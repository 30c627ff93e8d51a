"""The dual problem that every machine states, and the call to the solver.

minimise a'Ka / 2 + p'a + epsilon |a|_1
subject to low <= a <= high, with the sum of a fixed within each group
"""

from dataclasses import dataclass

import numpy as np

from kernelcore._native import core
from kernelcore._types import Array


@dataclass(frozen=True)
class CacheInfo:
    """What the kernel-row cache did during a fit. A row is one sample against one class.

    All are zero where the kernel is so cheap that computing a row beats reading it.
    """

    hits: int
    misses: int
    evictions: int
    peak_bytes: int


@dataclass(frozen=True)
class Layout:
    """The samples that have variables, in segments such as classes."""

    samples: Array
    starts: Array

    @classmethod
    def of(cls, *segments: Array) -> "Layout":
        return cls(np.concatenate(segments), np.cumsum([0, *map(len, segments)]))


@dataclass(frozen=True)
class Dual:
    """Problems over the segments of one layout.

    parts[problem, 0 or 1] is (segment, where its p, low and high begin, where its a begins). A
    segment of -1 means that there is no second part. With `grouped`, each part is a group.
    """

    parts: Array
    p: Array
    low: Array
    high: Array
    start: Array
    epsilon: float = 0.0
    grouped: bool = False


@dataclass(frozen=True)
class Solution:
    """`a` is laid out as the start was. The rest have one entry for each problem."""

    a: Array
    gaps: Array
    levels: Array  # the slope that each of the two groups' free variables share
    steps: Array


WHOLE_SEGMENT = np.array([[[0, 0, 0], [-1, 0, 0]]])


class Solver:
    """Solves problems on one operator and layout, which share one cache."""

    def __init__(
        self,
        operator: core.Operator,
        layout: Layout,
        *,
        cache_size: float,
        max_iter: int,
        shrinking: bool,
    ) -> None:
        cache_bytes = int(min(cache_size * 2**20, 2**60))
        self._trainer = core.Trainer(operator, layout.samples, layout.starts, cache_bytes)
        self._max_iter = max_iter
        self._shrinking = shrinking

    def solve(self, dual: Dual, tol: float | Array) -> Solution:
        """The solution takes the place of `dual.start`."""
        gaps, levels, steps = self._trainer.solve(
            dual.parts,
            dual.p,
            dual.low,
            dual.high,
            dual.start,
            tol,
            epsilon=dual.epsilon,
            grouped=dual.grouped,
            step_limit=self._max_iter,
            shrinking=self._shrinking,
        )
        return Solution(dual.start, gaps, levels, steps)

    def cache_info(self) -> CacheInfo:
        return CacheInfo(**self._trainer.cache_counts())
