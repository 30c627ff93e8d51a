"""Picking columns of a table, for `Kernel.on`."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.samples import as_objects
from kernelcore._validation.tables import NamedArray, column_names, is_pandas
from kernelcore._validation.types import Samples


def pick_columns(X: Samples, columns: Any, other: Samples | None) -> Samples:
    """Some columns of a collection. A lone column of objects, such as text, becomes a list.

    `other` is the collection on the kernel's other side. It lends its names to a table that has as
    many columns and no names, as when a model fitted on a DataFrame is given an array.
    """
    if isinstance(X, list) and all(isinstance(row, list | tuple) for row in X):
        X = np.array(X, dtype=object)
    if getattr(X, "ndim", 1) != 2:
        raise ValueError("on() expects a table: a 2-D array, a sparse matrix or a DataFrame.")
    width, names = X.shape[1], column_names(X)
    if not names and len(column_names(other)) == width:
        names = column_names(other)
    lone = isinstance(columns, str | Integral)
    positions = _column_positions([columns] if lone else columns, width, names)
    table = X.iloc[:, positions] if is_pandas(X) else X[:, positions]
    if lone and not sp.issparse(table) and np.asarray(table).dtype.kind in "OUT":
        objects = as_objects(table)
        if not isinstance(objects[0], Real):
            return objects
    if isinstance(X, NamedArray) and names:
        return NamedArray.of(table, [names[position] for position in positions])
    return table


def is_one_column(columns: Any) -> bool:
    """Whether this picks a single column of any table."""
    return not isinstance(columns, slice) and np.size(columns) == 1


def _column_positions(columns: Any, width: int, names: list[Any]) -> list[int]:
    if isinstance(columns, slice):
        parts = columns.start, columns.stop, columns.step
        if not all(part is None or isinstance(part, Integral) for part in parts):
            raise ValueError(f"on() expects a slice of positions; got {columns!r}. List the names.")
        return list(range(width)[columns])
    if np.ndim(columns) != 1 or len(columns) == 0:
        raise ValueError(f"on() expects a column, a list of columns or a slice; got {columns!r}.")
    positions = []
    for column in columns:
        if isinstance(column, str) and names.count(column) == 1:
            positions.append(names.index(column))
        elif (
            isinstance(column, Integral)
            and not isinstance(column, bool)
            and -width <= int(column) < width
        ):
            positions.append(int(column))
        else:
            known = f"the names {names}" if names else "no names (those need a DataFrame)"
            raise ValueError(
                f"on() cannot pick column {column!r}: X has {width} columns and {known}."
            )
    return positions
