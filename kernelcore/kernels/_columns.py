"""Picking columns of a table, for `Kernel.on`."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.samples import as_objects
from kernelcore._validation.tables import NamedArray, column_names, is_pandas
from kernelcore._validation.types import Samples


def pick_columns(
    X: Samples, columns: Any, other: Samples | None, *, as_rows: bool = False
) -> Samples:
    """Select columns of a table. A single column of objects, such as text, becomes a list.

    `other` is the kernel's other argument. If X has no column names but as many columns, it takes
    the names of `other`. That happens when a model fitted on a DataFrame is given an array.

    `as_rows` is for a kernel on vectors. Only a column of vectors then becomes a list, and an array
    remembers which columns it has, so that an error can name them.
    """
    if isinstance(X, list) and all(isinstance(row, list | tuple) for row in X):
        X = np.array(X, dtype=object)
    if getattr(X, "ndim", 1) != 2:
        raise ValueError("on() expects a table: a 2-D array, a sparse matrix or a DataFrame.")
    names, positions = _names_of(X, other), positions_in(X, columns, other)
    is_scalar = isinstance(columns, str | Integral)
    table = X.iloc[:, positions] if is_pandas(X) else X[:, positions]
    if is_scalar and not sp.issparse(table) and np.asarray(table).dtype.kind in "OUT":
        objects = as_objects(table)
        if _is_vector(objects[0]) if as_rows else not isinstance(objects[0], Real):
            return objects
    if (isinstance(X, NamedArray) and names) or (as_rows and isinstance(X, np.ndarray)):
        return NamedArray.of(table, [names[j] for j in positions] if names else positions)
    return table


def positions_in(X: Samples, columns: Any, other: Samples | None) -> list[int]:
    """Return the positions of the columns that `pick_columns` selects in a table."""
    listed = [columns] if isinstance(columns, str | Integral) else columns
    return _column_positions(listed, X.shape[1], _names_of(X, other))


def _names_of(X: Samples, other: Samples | None) -> list[Any]:
    if (names := column_names(X)) or len(column_names(other)) != X.shape[1]:
        return names
    return column_names(other)


def _is_vector(item: object) -> bool:
    return hasattr(item, "__len__") and not isinstance(item, str)


def is_one_column(columns: Any) -> bool:
    """Return whether `columns` selects exactly one column, whatever the table."""
    return not isinstance(columns, slice) and np.size(columns) == 1


def _column_positions(columns: Any, n_columns: int, names: list[Any]) -> list[int]:
    if isinstance(columns, slice):
        parts = columns.start, columns.stop, columns.step
        if not all(part is None or isinstance(part, Integral) for part in parts):
            raise ValueError(f"on() expects a slice of positions; got {columns!r}. List the names.")
        return list(range(n_columns)[columns])
    if np.ndim(columns) != 1 or len(columns) == 0:
        raise ValueError(f"on() expects a column, a list of columns or a slice; got {columns!r}.")
    return [_position(column, n_columns, names) for column in columns]


def _position(column: Any, n_columns: int, names: list[Any]) -> int:
    if isinstance(column, str) and names.count(column) == 1:
        return names.index(column)
    is_number = isinstance(column, Integral) and not isinstance(column, bool)
    if is_number and -n_columns <= column < n_columns:
        return int(column)
    known = f"the names {names}" if names else "no names (those need a DataFrame)"
    raise ValueError(f"on() cannot pick column {column!r}: X has {n_columns} columns and {known}.")
