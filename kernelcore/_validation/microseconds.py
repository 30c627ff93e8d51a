"""Dates and durations in microseconds, which is how users' functions receive them.

They stay dates and durations, so a function can still subtract them or ask for the hour. In
nanoseconds, the difference of two dates would overflow at 292 years.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcore._validation.samples import as_collection
from kernelcore._validation.tables import NamedArray, column_names
from kernelcore._validation.types import Samples

# The names of the dtypes of pandas that have a unit: its own, and those that pyarrow backs.
_DTYPES_WITH_UNIT = "datetime64", "timedelta64", "timestamp", "duration"


class CallsFunction:
    """A mixin for the kernels that hand their samples to a user's function."""

    # Whether an older release or scikit-learn made the kernel, whose function then expects dates in
    # the unit in which they are passed.
    _reads_ticks = False

    def _as_argument(self, X: Samples, name: str = "X") -> Samples:
        X = as_collection(X, name)
        return X if self._reads_ticks else in_microseconds(X)


def in_microseconds(value: Any) -> Any:
    """Convert the dates and durations in containers of any depth. Without any, return `value`."""
    convert = _converter(type(value))
    return convert(value) if convert else value


def _converter(kind: type) -> Callable[[Any], Any] | None:
    if issubclass(kind, np.ndarray | np.datetime64 | np.timedelta64):
        return _from_numpy
    if issubclass(kind, list | tuple):
        return _from_sequence
    if kind is dict:
        return _from_dict
    if hasattr(kind, "iloc"):
        return _from_pandas
    return _with_unit if hasattr(kind, "as_unit") else None  # A Timestamp or Timedelta of pandas.


def _from_numpy(values: Any) -> Any:
    if values.dtype.kind == "O":
        if (converted := _from_sequence(items := values.ravel().tolist())) is not items:
            result = np.fromiter(converted, object, values.size).reshape(values.shape)
            return NamedArray.of(result, names) if (names := column_names(values)) else result
        return values
    if values.dtype.kind not in "mM":
        return values
    converted = values.astype(f"{values.dtype.char}8[us]")
    if values.dtype.kind == "m":
        has_length = np.datetime_data(values.dtype)[0] not in ("Y", "M")
        _require(has_length and np.array_equal(converted, values, equal_nan=True))
    return converted


def _from_sequence(items: Any) -> Any:
    if not any(map(_converter, set(map(type, items)))):
        return items
    converted = list(map(in_microseconds, items))
    if all(new is old for new, old in zip(converted, items, strict=True)):
        return items
    return getattr(items, "_make", type(items))(converted)


def _from_dict(items: dict[Any, Any]) -> dict[Any, Any]:
    converted = _from_sequence(values := list(items.values()))
    return items if converted is values else dict(zip(items, converted, strict=True))


def _from_pandas(table: Any) -> Any:
    if table.ndim == 1:
        return _from_series(table)
    result = table
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind in "mMO" and (new := _from_series(old := table.iloc[:, j])) is not old:
            result = result.copy(deep=False)
            result.isetitem(j, new.array if new.dtype != object else new)
    return result


def _from_series(column: Any) -> Any:
    if str(column.dtype).startswith(_DTYPES_WITH_UNIT):
        converted = column.dt.as_unit("us")
        _require(column.dtype.kind == "M" or (converted.dropna() == column.dropna()).all())
        return converted
    if str(column.dtype) == "category" and column.cat.categories.dtype.kind in "mM":
        return column.cat.rename_categories(_from_series(column.cat.categories.to_series()).array)
    if column.dtype == object and (new := _from_numpy(old := column.to_numpy())) is not old:
        return type(column)(new, column.index, object, column.name)
    return column


def _with_unit(time: Any) -> Any:
    converted = time.as_unit("us")
    _require(hasattr(time, "year") or np.all(converted == time))
    return converted


def _require(is_exact: Any) -> None:
    if not is_exact:
        raise ValueError(
            "A kernel's function receives durations in microseconds, and these are no whole number "
            "of them. Round them to microseconds, or pass numbers in the unit that you want."
        )
