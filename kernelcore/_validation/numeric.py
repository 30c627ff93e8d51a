"""Reading the columns of any container as numbers, with errors that name the column."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from kernelcore._validation.dates import TIME_TYPES, as_times, seconds
from kernelcore._validation.tables import (
    column_names,
    columns_of,
    is_arrow,
    is_pandas,
    is_table,
    with_missing_marked,
)
from kernelcore._validation.types import Array

# The missing values of Python and pandas. The others, NaN and NumPy's NaT, differ from themselves.
MISSING_TYPES = {"NoneType", "NAType", "NaTType"}


def as_numbers(values: Any, name: str) -> Any:
    """Return a table or a column with dates and durations in seconds, and NaN where it is missing.

    What holds only numbers, or has the wrong shape, is left for `check_array` to convert or refuse.
    """
    values = _as_table_or_array(values)
    if not (columns := _columns_to_convert(values)):
        return values
    names, numbers = column_names(values) if len(values.shape) == 2 else [], []
    for j, column in enumerate(columns):
        try:
            numbers.append(_column_as_numbers(column))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            if len(values.shape) == 1:
                raise kind(f"{name} must be numbers: {error}.") from None
            label = names[j] if names else j
            raise kind(
                f"Column {label!r} of {name} cannot be read as numbers: {error}. The kernel "
                "kernels.Tabular() reads a table with text, dates and gaps as it is. Or drop the "
                "column, or convert categories with OneHotEncoder and dates with to_datetime. "
                f"Strings and graphs need a kernel of their own, such as Spectrum().on({label!r})."
            ) from None
    return np.column_stack(numbers).reshape(values.shape)


def in_ticks(X: Any) -> Any:
    """Read dates and durations as earlier releases did, in the unit of their container."""
    if not holds_times(X):
        return X
    try:
        ticks = check_array(X, dtype=np.float64, ensure_all_finite=False)
    except TypeError:
        raise ValueError(
            "This model was fitted when dates were read as ticks of their own unit, and these have "
            "none. Pass them as they were at the fit, or fit the model again."
        ) from None
    return np.where(ticks == np.iinfo(np.int64).min, np.nan, ticks)  # That is NaT.


def holds_times(values: Any) -> bool:
    """Return whether a table, a column or nested lists hold any dates or durations."""
    if isinstance(values, list | tuple):  # Their items may be of any kind and length.
        kinds, nested = set(map(type, values)), (list, tuple, np.ndarray)
        if any(issubclass(kind, nested) for kind in kinds):
            return any(holds_times(item if isinstance(item, nested) else [item]) for item in values)
        return _any_times(kinds)
    return any(map(_any_times, map(_types_in, _columns_to_convert(_as_table_or_array(values)))))


def is_missing(items: Array) -> Array:
    """Tell for each entry of an array of objects or times whether it is missing."""
    if items.dtype.kind in "mM":
        return np.isnat(items)
    if set(map(type, items.flat)) <= {str, int, bool}:
        return np.zeros(items.shape, bool)
    flags = [
        type(item).__name__ in MISSING_TYPES or (np.isscalar(item) and item != item)
        for item in items.flat
    ]
    return np.array(flags, bool).reshape(items.shape)


def not_finite_error(rows: Array, name: str, names: Sequence[Any]) -> ValueError:
    """Return the error for a matrix that is not finite. `names` are its columns', if any."""
    problem, remedy = "NaN or another missing value", "fill them in, as SimpleImputer does"
    if not (is_bad := np.isnan(rows)).any():
        is_bad, problem, remedy = np.isinf(rows), "infinity", "clip the values"
    labels = [repr(names[j] if names else j) for j in np.flatnonzero(is_bad.any(axis=0)).tolist()]
    more = f" and {len(labels) - 5} more" * (len(labels) > 5)
    return ValueError(
        f"Input {name} contains {problem} in column{'s' * (len(labels) > 1)} "
        f"{', '.join(labels[:5])}{more}, in {is_bad.any(axis=1).sum()} of {len(rows)} rows. "
        f"Drop those rows or columns, or {remedy}."
    )


def _as_table_or_array(values: Any) -> Any:
    values = with_missing_marked(values)
    if isinstance(values, np.ndarray) or sp.issparse(values) or is_table(values):
        return values
    array = np.asarray(values)
    if not isinstance(values, list | tuple):
        return array if array.ndim else values
    if array.dtype.kind in "mMO" and array.ndim in (1, 2):
        # NumPy gives a duration's unit to the integers beside it, and turns rows of dates to ticks.
        items = values if array.ndim == 1 else (item for row in values for item in row)
        return np.fromiter(items, object).reshape(array.shape)
    return array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array


def _columns_to_convert(values: Any) -> list[Array]:
    """Return all the columns, or none if their types show that they are all numbers."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "biufc" or values.ndim not in (1, 2) or not values.size:
            return []
        return columns_of(np.asarray(values).reshape(len(values), -1))
    if not is_table(values):
        return []
    if is_pandas(values):
        are_numbers = all(dtype.kind in "biufc" for dtype in set(values.dtypes))
    else:
        are_numbers = not is_arrow(values) and all(kind.is_numeric() for kind in values.dtypes)
    return [] if are_numbers else columns_of(values)


def _types_in(column: Array) -> set[type]:
    return set(map(type, column)) if column.dtype.kind == "O" else {column.dtype.type}


def _any_times(types: Iterable[type]) -> bool:
    return any(issubclass(kind, TIME_TYPES) for kind in types)


def _column_as_numbers(column: Array) -> Array:
    if column.ndim > 1 or column.dtype.kind == "c":
        raise ValueError("it holds vectors or complex numbers")
    if column.dtype.kind in "mM":
        return seconds(column)
    types = _types_in(column)
    if not _any_times(types) and MISSING_TYPES.isdisjoint(kind.__name__ for kind in types):
        return column.astype(np.float64, copy=False)
    numbers, is_present = np.full(len(column), np.nan), ~is_missing(column)
    present = column[is_present]
    numbers[is_present] = seconds(as_times(present)) if _any_times(_types_in(present)) else present
    return numbers
