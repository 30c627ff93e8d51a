"""Overlapping cells in the learned metric, which make the cost of a large table linear in its rows.

A balanced tree cuts the rows along their principal directions. Each leaf is the core of a cell,
which has an exact model of its own and answers the queries that fall into that core. A cell also
holds the rows nearest to its core, so that a query at the border has neighbours on all sides, and
some rows from everywhere, which carry the trend.

The node that divides the cells `low` to `high - 1` is known by its middle, `(low + high) // 2`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from kernelcore._persistence.state import DeclaredState
from kernelcore._runtime.slices import row_slices
from kernelcore._validation.types import Array
from kernelcore.kernels._tabular.warped import WarpedKernel, WarpedRows

# Up to this many rows form one cell.
MAX_EXACT_ROWS = 50_000
# The cells of a larger table cost as much as that one in all, until they have shrunk to this size.
_MIN_CELL_SIZE = 10_000
# These shares of a cell are its core, and the rows from everywhere.
_CORE_SHARE, _TREND_SHARE = 0.4, 0.075
# A principal direction is estimated from at most this many rows.
_PROBE_SIZE = 2000


@dataclass(eq=False, repr=False)
class Cells(DeclaredState):
    """The tree and its cells.

    Attributes:
        members: The positions of each cell's rows, in rising order.
        directions: The direction along which each node divides.
        thresholds: The projection from which on a row goes to the node's upper half.
    """

    members: Array
    directions: Array
    thresholds: Array

    @classmethod
    def of(cls, kernel: WarpedKernel, rows: Array, needed: Array, rng: np.random.Generator) -> Self:
        """Divide encoded rows. Those at the positions `needed` belong to every cell."""
        if len(rows) <= MAX_EXACT_ROWS:
            return cls(np.arange(len(rows))[None], np.empty((0, 0)), np.empty(0))
        size = max(_MIN_CELL_SIZE, int(_CORE_SHARE * MAX_EXACT_ROWS**2 / len(rows)))
        points, count = _points(kernel, rows), math.ceil(len(rows) / (_CORE_SHARE * size))
        shared = np.r_[needed, rng.choice(len(rows), int(_TREND_SHARE * size), replace=False)]
        members = np.empty((count, size), np.intp)
        cells = cls(members, np.zeros((count - 1, points.shape[1])), np.zeros(count - 1))
        everything = np.arange(len(rows))
        cells._divide(points, shared, 0, count, everything, np.full(len(rows), -np.inf))
        return cells

    def _divide(
        self, points: Array, shared: Array, low: int, high: int, near: Array, outside: Array
    ) -> None:
        """Fill in a node. `outside` says how far the rows `near` lie beyond its borders."""
        size = self.members.shape[1]
        if high - low == 1:
            ranked = np.r_[shared, near[np.argsort(outside, kind="stable")]]
            firsts = np.sort(np.unique(ranked, return_index=True)[1])
            self.members[low] = np.sort(ranked[firsts[:size]])
            return
        middle, is_inside = (low + high) // 2, outside <= max(0, outside.min())
        probes = points[near[is_inside][:: 1 + is_inside.sum() // _PROBE_SIZE]]
        direction = np.linalg.svd(probes - probes.mean(axis=0), full_matrices=False)[2][0]
        projections = _project(points[near], direction)
        threshold = np.quantile(projections[is_inside], (middle - low) / (high - low))
        self.directions[middle - 1], self.thresholds[middle - 1] = direction, threshold
        for first, last, sign in (low, middle, 1), (middle, high, -1):
            beyond = np.maximum(outside, sign * (projections - threshold))
            kept = np.argsort(beyond, kind="stable")[: (last - first + 1) * size]
            self._divide(points, shared, first, last, near[kept], beyond[kept])

    def __len__(self) -> int:
        return len(self.members)

    def group(self, kernel: WarpedKernel, rows: Array) -> Iterator[tuple[int, Array]]:
        """Yield each cell that answers some of these encoded rows, and their positions."""
        points = _points(kernel, rows) if len(self) > 1 else rows
        pending = [(0, len(self), np.arange(len(rows)))]
        while pending:
            low, high, positions = pending.pop()
            if len(positions) and high - low == 1:
                yield low, positions
            elif len(positions):
                middle = (low + high) // 2
                projections = _project(points[positions], self.directions[middle - 1])
                is_upper = projections >= self.thresholds[middle - 1]
                pending += [
                    (middle, high, positions[is_upper]),
                    (low, middle, positions[~is_upper]),
                ]


def _points(kernel: WarpedKernel, rows: Array) -> Array:
    """Return the coordinates of both terms, scaled by about the distance that each adds."""
    scales = math.sqrt(kernel.share), math.sqrt(1 - kernel.share)
    parts = [WarpedRows(kernel, rows[part]).coordinates for part in row_slices(*rows.shape)]
    return np.block([[scales[0] * rough, scales[1] * smooth] for rough, smooth in parts])


def _project(points: Array, direction: Array) -> Array:
    """Unlike a matrix product, this gives a row the same bits in any batch."""
    return (points * direction).sum(axis=1)
