"""Choosing a table's encoding: the kind of each column, its knots and its frequent levels.

The choice depends on the total weight of each value, and not on the order of the rows. So a row
of weight 2 counts exactly as two rows do.
"""

from collections import defaultdict
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from kernelcore._validation.raw_columns import (
    Column,
    RawTable,
    read_column,
)
from kernelcore._validation.text_columns import recognise
from kernelcore._validation.types import Array
from kernelcore.kernels._tabular.encoding import TableEncoding, levels_of, numbers_of, parts_of

# A number has a knot at each of its values if they are at most twice this many, and otherwise at
# this many quantiles.
_QUANTILES = 32
# Rarer levels count as one.
_MIN_LEVEL_COUNT = 3
_MAX_COLUMNS = 10_000


def survey(table: RawTable, categorical: Any, weights: Array) -> tuple[TableEncoding, list[Column]]:
    """Return the encoding that suits a table, and its columns as that reads them."""
    if len(table.columns) > _MAX_COLUMNS:
        raise ValueError(f"X has {len(table.columns)} columns; the limit is {_MAX_COLUMNS:,}.")
    labels = table.names or list(range(len(table.columns)))
    forced = positions_of(categorical, labels)
    columns = [read_column(*pair) for pair in zip(table.columns, labels, strict=True)]
    markers = {}
    for j in sorted(set(range(len(columns))) - forced):
        parsed = recognise(columns[j], table.columns[j])
        if parsed and (parsed[0].kind == "date" or j not in table.categorical):
            columns[j], markers[j] = parsed
    kinds = [column.kind for column in columns]
    categories = [
        j
        for j, kind in enumerate(kinds)
        if kind in ("text", "mixed") or j in forced or (j in table.categorical and kind != "date")
    ]

    parts = parts_of(kinds, categories)
    numbers, is_kept = numbers_of(columns, parts, table.n_rows), weights > 0
    coordinates = [
        (source, *found)
        for source, values in enumerate([*numbers.T, *np.isnan(numbers.T)])
        if (found := _knots(values[is_kept].astype(float), weights[is_kept]))
    ]
    width = max((len(knots) for _, knots, _, _ in coordinates), default=2)
    padded = np.full((len(coordinates), width), np.inf)
    rises = np.zeros((len(coordinates), width - 1))
    for k, (_, knots, _, rise) in enumerate(coordinates):
        padded[k, : len(knots)], rises[k, : len(rise)] = knots, rise
    sources = np.array([source for source, *_ in coordinates], np.intp)
    owners = [parts[source % len(parts)][0] for source in sources for _ in range(width - 1)]

    levels, other_codes, level_weights = {}, [], list[float]()
    for j in categories:
        frequent, has_others = _frequent_levels(columns[j], weights)
        levels[j] = {level: len(level_weights) + code for code, level in enumerate(frequent)}
        other_codes.append(len(level_weights) + len(frequent))
        # Two levels lie 1 apart in the Manhattan metric, as the values of a boolean do.
        level_weights += [0.5 * (len(frequent) + has_others > 1)] * (len(frequent) + 1)
        owners += [j] * (len(frequent) + 1)

    fills = np.array([median for _, _, median, _ in coordinates])
    start = np.r_[rises.ravel(), level_weights]
    state = table.names, kinds, markers, levels, other_codes, sources, padded, fills
    return TableEncoding(*state, np.array(owners, np.intp), start), columns


def positions_of(columns: Any, labels: list[Any], parameter: str = "categorical") -> set[int]:
    """Return the positions of the columns that a parameter lists by name or by position."""
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        columns = [] if columns is None else [columns]
    positions, count = set(), len(labels)
    for each in columns:
        is_flag = isinstance(each, bool | np.bool_)
        if not is_flag and each in labels:
            positions.add(labels.index(each))
        elif not is_flag and isinstance(each, Integral) and -count <= int(each) < count:
            positions.add(int(each) % count)
        else:
            raise ValueError(
                f"{parameter} must list columns by name or position, but X has no column {each!r}."
            )
    return positions


def _knots(numbers: Array, weights: Array) -> tuple[Array, float, Array] | None:
    """Return a coordinate's knots, its median and its first rises, or None if it is constant."""
    is_known = ~np.isnan(numbers)
    values, inverse = np.unique(numbers[is_known], return_inverse=True)
    if len(values) < 2:
        return None
    shares = np.bincount(inverse, weights[is_known]) / weights[is_known].sum()
    below = np.cumsum(shares)

    def quantiles(levels: Any) -> Array:
        return np.minimum(np.searchsorted(below, levels), len(values) - 1)

    chosen = np.arange(len(values))
    if len(values) > 2 * _QUANTILES:
        # The quartiles of the distinct values serve a column in which one value is very common.
        quartiles = np.linspace(0, len(values) - 1, 5).astype(np.intp)
        chosen = np.union1d(quantiles([*np.linspace(0, 1, _QUANTILES + 1), 0.01, 0.99]), quartiles)
    knots, median = values[chosen], float(values[quantiles(0.5)])
    if len(values) == 2:
        return knots, median, np.ones(1)
    # A piece begins with a mixture of its share of the rows and its length. The spread leaves out
    # the tails, so that one wild value does not flatten the other pieces.
    core = values.clip(*values[quantiles([0.005, 0.995])]) - median
    unit = np.abs(core).max() or np.diff(knots).min()
    spread = unit * (np.cov(core / unit, aweights=shares, ddof=0) ** 0.5 or 1)
    mass = np.diff((below - shares / 2)[chosen])
    return knots, median, 1.5 * mass + 0.4 * np.minimum(np.diff(knots), spread) / spread


def _frequent_levels(column: Column, weights: Array) -> tuple[list[Any], bool]:
    """Return a category's frequent levels in sorted order, and whether it has any others."""
    totals: dict[Any, float] = defaultdict(float)
    for level, weight in zip(levels_of(column), weights.tolist(), strict=True):
        totals[level] += weight
    frequent = [level for level, total in totals.items() if total >= _MIN_LEVEL_COUNT]
    frequent.sort(key=lambda level: (level is None, isinstance(level, str), level or 0))
    return frequent, sum(total > 0 for total in totals.values()) > len(frequent)
