"""Columns of text that stand for dates or numbers, as readers of CSV files leave them."""

import datetime
import re
from collections.abc import Callable, Collection
from typing import Any

from kernelcore._validation.dates import as_times, seconds
from kernelcore._validation.raw_columns import Column

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d.*)?)?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# A few texts such as "?" mark gaps, if at least this many distinct values stand beside them.
_MAX_MARKERS, _MIN_VALUES = 2, 20


def recognise(column: Column, cells: Any) -> tuple[Column, list[str]] | None:
    """Return a column as dates or numbers and the texts that mark its gaps, or None if it is text.

    Plain digits are codes, since a reader would have made numbers of them unless it was told not
    to. They are numbers if a marker, or a stray space in the raw `cells`, explains why it has not.
    """
    if column.kind not in ("text", "mixed"):
        return None
    items = [item for item in dict.fromkeys(column.values) if item is not None]
    for kind in ("date", "number"):
        markers = []
        for item in items:
            if _PARSERS[kind](item) is None:
                markers.append(item)
                if len(markers) > _MAX_MARKERS or not isinstance(item, str):
                    break
        else:
            if markers and len(items) - len(markers) < _MIN_VALUES:
                continue
            are_codes = column.kind == "text" and all(item.isdigit() for item in items)
            if are_codes and not any(
                isinstance(cell, str) and cell != cell.strip() for cell in cells
            ):
                continue
            return parse(column, kind, markers), sorted(markers)
    return None


def parse(column: Column, kind: str, markers: Collection[str]) -> Column:
    """Return a column of text as dates or numbers, or as it is if some of it is neither."""
    if column.kind not in ("text", "mixed"):
        return column
    items = [item for item in dict.fromkeys(column.values) if item is not None]
    found = {item: _PARSERS[kind](item) for item in items if item not in markers}
    if None in found.values():
        return column
    if kind == "date" and found:
        found = dict(zip(found, seconds(as_times(found.values())).tolist(), strict=True))
    return Column(kind, list(map(found.get, column.values)))


def _date(item: Any) -> datetime.datetime | None:
    if not (isinstance(item, str) and _ISO_DATE.fullmatch(item)):
        return None
    try:  # A month stands for its first day.
        return datetime.datetime.fromisoformat(item + "-01" * (len(item) == 7))
    except ValueError:
        return None


def _number(item: Any) -> float | None:
    return float(item) if not isinstance(item, str) or _NUMBER.fullmatch(item) else None


_PARSERS: dict[str, Callable[[Any], Any]] = {"date": _date, "number": _number}
