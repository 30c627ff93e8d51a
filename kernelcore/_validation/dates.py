"""Dates and durations as numbers of seconds. A date counts from the start of 1970 in UTC."""

import datetime
from collections.abc import Iterable
from typing import Any

import numpy as np

from kernelcore._validation.types import Array

TIME_TYPES = np.datetime64, np.timedelta64, datetime.date, datetime.time, datetime.timedelta


def seconds(times: Array) -> Array:
    """Convert an array of datetime64 or timedelta64, in any unit, to float64. NaT becomes NaN."""
    if times.dtype.kind == "m" and np.datetime_data(times.dtype)[0] in ("Y", "M"):
        raise ValueError("months and years have no fixed length")
    # With the fraction divided on its own, equal times in any units give exactly equal numbers.
    whole = times.astype(f"{times.dtype.char}8[s]")
    return whole.astype(np.int64) + (times - whole) / np.timedelta64(1, "s")


def as_times(items: Iterable[Any]) -> Array:
    """Convert objects that are all dates, or all durations, to datetime64 or timedelta64."""
    times = [item if type(item) in TIME_TYPES[:2] else _as_scalar(item) for item in items]
    if len(set(map(type, times))) > 1:
        raise ValueError("it mixes dates with durations")
    return np.array(times)


def _as_scalar(item: Any) -> Any:
    if not isinstance(item, TIME_TYPES):
        raise ValueError(f"it mixes dates or durations with values such as {item!r}")
    if hasattr(item, "to_numpy"):  # Those of pandas have nanoseconds, which NumPy would drop.
        return item.to_numpy()
    if isinstance(item, datetime.time):  # It counts from midnight.
        item = datetime.datetime.combine(datetime.date.min, item) - datetime.datetime.min
    if isinstance(item, datetime.datetime) and item.tzinfo:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.timedelta64(item) if isinstance(item, datetime.timedelta) else np.datetime64(item)
