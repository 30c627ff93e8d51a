"""Reading a table of any library as columns of numbers, times or text, with gaps anywhere."""

from collections.abc import Collection, Mapping
from numbers import Number
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from kernelcore._validation.dates import TIME_TYPES, as_times, seconds
from kernelcore._validation.numeric import MISSING_TYPES
from kernelcore._validation.samples import as_collection
from kernelcore._validation.tables import (
    column_names,
    is_pandas,
    is_table,
    on_host,
    with_missing_marked,
)
from kernelcore._validation.types import Array, Samples

# Fetching a column costs as much as reading about this many of its values one by one.
_FEW_ROWS = 20


class NestedValueError(ValueError, TypeError):
    """A cell holds several values. scikit-learn's checks expect a TypeError of that."""


class Column(NamedTuple):
    """The values of a column, in which a gap is None or NaN. Times are in seconds.

    `kind` is "number", "boolean", "date", "duration", "text", "mixed" or "empty".
    """

    kind: str
    values: Array | list[Any]


class RawTable(NamedTuple):
    """Unread columns, their names if they have any, and those whose type is categorical."""

    names: list[Any]
    columns: list[Array | list[Any]]
    n_rows: int
    categorical: Collection[int] = ()


def split_columns(X: Samples, *, with_types: bool = False) -> RawTable:
    """Split a table or an array into columns. `categorical` is found only `with_types`."""
    frame: Any = nw.from_native(X := on_host(X), eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        rows = _as_rows(X)
        return _not_empty(RawTable(column_names(rows), list(np.asarray(rows).T), len(rows)))
    if len(frame) <= _FEW_ROWS and not with_types:
        cells = _rows_of_pandas(X) if is_pandas(X) else frame.rows()
        columns: list[Any] = list(map(list, zip(*cells, strict=True)))
        return _not_empty(RawTable(frame.columns, columns, len(cells)))
    dtypes = frame.schema.dtypes()
    columns = [
        column.to_numpy() if _suits_numpy(dtype) else column.to_list()
        for column, dtype in zip(frame.iter_columns(), dtypes, strict=True)
    ]
    categorical = [j for j, dtype in enumerate(dtypes) if dtype in (nw.Categorical, nw.Enum)]
    return _not_empty(RawTable(frame.columns, columns, len(frame), categorical))


def read_column(values: Array | list[Any], label: Any) -> Column:
    """Find the kind of a column, mark its gaps, and strip the spaces around its text."""
    if isinstance(values, np.ndarray):
        if (dtype := values.dtype.kind) in "biufmM":
            kind = {"b": "boolean", "M": "date", "m": "duration"}.get(dtype, "number")
            numbers = _seconds(values, label) if dtype in "mM" else values
            return Column("empty" if np.isnan(numbers).all() else kind, numbers)
        values = values.tolist()
    try:
        cells = {item: _read_cell(item) for item in dict.fromkeys(values)}
    except TypeError:
        raise NestedValueError(
            f"Column {label!r} holds nested values, such as lists or dicts. Each cell of this "
            "argument must be a string, a number, a boolean, a date or a duration. Drop the "
            "column, or spread it over several."
        ) from None
    except (ValueError, OverflowError) as error:
        raise ValueError(f"Column {label!r} cannot be read. {error}") from None
    kinds = {kind for kind, _ in cells.values()} - {"empty"}
    if len(kinds) > 1:
        kinds = {"number" if kinds == {"number", "boolean"} else "mixed"}
    return Column(kinds.pop() if kinds else "empty", [cells[item][1] for item in values])


def _rows_of_pandas(frame: Any) -> list[Any]:
    """narwhals would fetch these column by column, which takes several times as long."""
    # `iloc` is the quickest, but keeps each cell's type only in a row of objects.
    if len(frame) == 1 and (row := frame.iloc[0]).dtype == object:
        return [row.tolist()]
    return frame.to_numpy(object).tolist()


def _suits_numpy(dtype: Any) -> bool:
    return dtype.is_temporal() or (dtype.is_numeric() and dtype not in (nw.Int128, nw.UInt128))


def _read_cell(item: Any) -> tuple[str, Any]:
    if isinstance(item, str):
        return ("text", text) if (text := str.strip(item)) else ("empty", None)
    if type(item).__name__ in MISSING_TYPES or item != item:
        return "empty", None
    if isinstance(item, bool | np.bool_):
        return "boolean", bool(item)
    if isinstance(item, int | float):
        float(item)  # An integer may be too large.
        return "number", item
    if isinstance(item, TIME_TYPES):
        time = as_times([item])
        return "date" if time.dtype.kind == "M" else "duration", float(seconds(time)[0])
    if isinstance(item, complex | np.complexfloating):
        raise ValueError("Complex data not supported.")
    if isinstance(item, Number):
        return "number", int(item) if isinstance(item, np.integer) else float(item)  # type: ignore[arg-type]
    if isinstance(item, Collection) and not isinstance(item, bytes):
        raise TypeError
    return "text", str(item)


def _seconds(times: Array, label: Any) -> Array:
    try:
        return seconds(times)
    except ValueError as error:
        raise ValueError(f"Column {label!r} cannot be read: {error}.") from None


def _as_rows(X: Samples) -> Array:
    if sp.issparse(X):
        raise TypeError("X must be a table or a dense array, not sparse. Call X.toarray().")
    if isinstance(X, Mapping) or hasattr(type(X), "collect"):
        raise ValueError(
            f"X is a {type(X).__name__}. Make a DataFrame of it, which holds its rows."
        )
    is_array = hasattr(X, "__array__") and not is_table(X)
    rows = np.asanyarray(with_missing_marked(X)) if is_array else as_collection(X)
    if isinstance(rows, list):  # Without `object`, NumPy would turn numbers beside text into text.
        rows = np.array(rows, object)
    if rows.ndim != 2:
        raise ValueError(
            f"X must be a table, with rows of equal length; got the shape {rows.shape}. Reshape "
            "your data: a single row must still be 2-D, and records must be in a DataFrame."
        )
    return rows


def _not_empty(table: RawTable) -> RawTable:
    if not table.n_rows:
        raise ValueError("X has 0 samples; at least 1 is required.")
    if not table.columns:
        raise ValueError(
            f"X has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required."
        )
    return table
