"""The encoding of a table's rows as numbers, which a fit fixes.

An encoded row has a position for each coordinate, and then a code for each category. A position
counts the coordinate's knots: 2.5 lies halfway between knots 2 and 3. A code is the number of a
level among those of all categories.

The pieces between two knots and the levels are together called pieces. Each has one weight in a
`WarpedKernel`, in this order: as many pieces for each coordinate as the longest has, then the
levels.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelcore._persistence.state import DeclaredState
from kernelcore._runtime.slices import row_slices
from kernelcore._validation.raw_columns import (
    Column,
    RawTable,
    read_column,
    split_columns,
)
from kernelcore._validation.text_columns import parse
from kernelcore._validation.types import Array, Samples

# A column of dates gives these numbers. Any other column that is no category gives only the first.
PARTS = "value", "weekday", "day of the year", "hour"
_DAY = 86_400
# Beyond this, differences could overflow.
_LARGEST = 1e307
# What each kind of column may be given at prediction. Gaps turn booleans into numbers.
_ACCEPTED = {
    "number": ("number", "boolean"),
    "boolean": ("number", "boolean"),
    "date": ("date",),
    "duration": ("duration",),
    "text": ("text",),
}
_PLURALS = {"text": "text", "mixed": "values of several kinds"}


@dataclass(eq=False, repr=False)
class TableEncoding(DeclaredState):
    """How each column of a table is read.

    Attributes:
        names: The names of the columns, or an empty list for an array.
        kinds: The kind of each column's values, as `Column` names them.
        markers: For each column of dates or numbers that came as text, the texts of its gaps.
        levels: For each category, by its column, the codes of its frequent levels.
        other_codes: For each category, the code of all its other levels.
        sources: For each coordinate, its place among the `numbers_of` a table and their gaps.
        knots: The knots of each coordinate, padded with infinity.
        fills: The value that stands for a gap in each coordinate.
        owners: The column of each piece.
        start_weights: The weight of each piece before any learning, which is 0 for padding.
    """

    names: list[Any]
    kinds: list[str]
    markers: dict[int, list[str]]
    levels: dict[int, dict[Any, int]]
    other_codes: list[int]
    sources: Array
    knots: Array
    fills: Array
    owners: Array
    start_weights: Array

    def __call__(self, X: Samples, reader: str = "Tabular") -> Array:
        """Encode the rows of a table. `reader` is the class that an error names."""
        table = split_columns(X)
        places, labels = self._places_in(table, reader), self.labels()
        columns = [self._read(table.columns[at], j, labels[j]) for j, at in enumerate(places)]
        return self.encode(columns, table.n_rows)

    def encode(self, columns: list[Column], n_rows: int) -> Array:
        """Encode columns that have been read as the kinds of this encoding."""
        count = len(self.sources)
        rows = np.empty((n_rows, count + len(self.levels)), order="F")
        for k, (j, codes) in enumerate(self.levels.items()):
            other = self.other_codes[k]
            rows[:, count + k] = [codes.get(level, other) for level in levels_of(columns[j])]
        numbers = numbers_of(columns, self.parts(), n_rows)
        for part in row_slices(n_rows, self.knots.size + 1):
            values = np.hstack([numbers[part], np.isnan(numbers[part])])[:, self.sources]
            rows[part, :count] = self._positions(np.where(np.isnan(values), self.fills, values))
        return np.ascontiguousarray(rows)

    def labels(self) -> list[Any]:
        """Return the names of the columns, or else their positions."""
        return self.names or list(range(len(self.kinds)))

    def owners_of_values(self) -> Array:
        """Return the column behind each value of an encoded row."""
        length = self.knots.shape[1] - 1
        return np.array([*self.owners[: len(self.knots) * length : length], *self.levels], np.intp)

    def parts(self) -> list[tuple[int, int]]:
        """List the column, and the position in `PARTS`, of each of the `numbers_of` a table."""
        return parts_of(self.kinds, self.levels)

    def is_used(self) -> Array:
        """Tell for each column whether any two rows can differ in it."""
        return np.bincount(self.owners, self.start_weights, len(self.kinds)) > 0

    def _positions(self, values: Array) -> Array:
        """Return the positions of finite values, which stop at the first and the last knot."""
        coordinates, knots = np.arange(len(self.knots)), self.knots
        pieces = (values[:, :, None] >= knots[:, 1:-1]).sum(axis=2)
        low, high = knots[coordinates, pieces], knots[coordinates, pieces + 1]
        return pieces + (np.minimum(np.maximum(values, low), high) - low) / (high - low)

    def _places_in(self, table: RawTable, reader: str) -> Any:
        """Find the columns by their names if both tables have names, and otherwise by order."""
        if self.names and table.names and self.names != table.names:
            places = {name: j for j, name in enumerate(table.names)}
            if missing := [name for name in self.names if name not in places]:
                raise ValueError(
                    f"X lacks the column{'s' * (len(missing) > 1)} "
                    f"{', '.join(map(repr, missing))}, which {reader} was fitted with."
                )
            return [places[name] for name in self.names]
        if len(table.columns) != len(self.kinds):
            raise ValueError(
                f"X has {len(table.columns)} features, but {reader} is expecting "
                f"{len(self.kinds)} features as input."
            )
        return range(len(self.kinds))

    def _read(self, values: Any, j: int, label: Any) -> Column:
        column, kind = read_column(values, label), self.kinds[j]
        if j in self.markers or (kind == "date" and j not in self.levels):
            column = parse(column, kind, self.markers.get(j, ()))
        elif kind == "text" and column.kind == "number":
            # Of codes such as "10" and "A7", a few rows may have only those that look like numbers.
            codes = [None if level is None else f"{level:.15g}" for level in levels_of(column)]
            if all(code is None or code in self.levels[j] for code in codes):
                return Column(kind, codes)
        if column.kind != "empty" and kind in _ACCEPTED and column.kind not in _ACCEPTED[kind]:
            found, fitted = (_PLURALS.get(each, f"{each}s") for each in (column.kind, kind))
            raise ValueError(f"Column {label!r} holds {found}, but it held {fitted} at the fit.")
        return column


def levels_of(column: Column) -> list[Any]:
    """Return a column's values as keys of a dict, with None for a gap."""
    if isinstance(column.values, list):
        return column.values
    return np.where(np.isnan(column.values), np.array(None), column.values).tolist()


def parts_of(kinds: list[str], categories: Any) -> list[tuple[int, int]]:
    """List the column and the part of each number that the columns besides the categories give."""
    counts = {"number": 1, "boolean": 1, "duration": 1, "date": len(PARTS)}
    return [
        (j, part)
        for j, kind in enumerate(kinds)
        if j not in categories
        for part in range(counts.get(kind, 0))
    ]


def numbers_of(columns: list[Column], parts: list[tuple[int, int]], n_rows: int) -> Array:
    """Return those numbers as the columns of a matrix, with NaN for a gap."""
    numbers = np.empty((n_rows, len(parts)), order="F")
    for k, (j, part) in enumerate(parts):
        numbers[:, k] = _calendar(numbers[:, k - part], part) if part else columns[j].values
    return numbers.clip(-_LARGEST, _LARGEST, out=numbers)


def _calendar(seconds: Array, part: int) -> Array:
    days = np.floor(seconds / _DAY)
    if PARTS[part] == "weekday":
        return (days + 3) % 7  # 1970 began on a Thursday, and Monday is 0.
    if PARTS[part] == "hour":
        return (seconds - days * _DAY) / 3600
    dates = np.nan_to_num(days).astype(np.int64).astype("M8[D]")
    return days + 1 - dates.astype("M8[Y]").astype("M8[D]").astype(np.int64)
