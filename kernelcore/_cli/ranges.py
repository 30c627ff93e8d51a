"""The linear maps of `kernelcore scale`, and svm-scale's file format for them.

A range file has an optional part for the targets, and then one for the features:

    y
    lower upper
    minimum maximum
    x
    lower upper
    index minimum maximum    (one line for each feature that is not constant)
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._files.lines import Line, read_lines
from kernelcore._validation.types import Array


class Scaling:
    """Maps the range of each feature onto the interval. The targets count as a single feature.

    `ranges` has a row (index, minimum, maximum) for each feature, in the order of the indices.
    """

    def __init__(self, interval: tuple[float, ...], ranges: ArrayLike) -> None:
        self.interval, self.ranges = interval, np.reshape(ranges, (-1, 3))
        self.indices = self.ranges[:, 0].astype(int)

    def apply(self, values: Array, positions: Array | int) -> Array:
        """Scale values whose features are at these positions in `indices`.

        A result that overflows is NaN or infinite.
        """
        lower, upper = self.interval
        low, high = self.ranges[:, 1][positions], self.ranges[:, 2][positions]
        with np.errstate(all="ignore"):
            # svm-scale's order of operations gives its rounding, and so its exact zeros.
            scaled = lower + (upper - lower) * (values - low) / (high - low)
            scaled = np.where(np.isinf(high - low), np.nan, scaled)
        return np.where(values == low, lower, np.where(values == high, upper, scaled))


def format_ranges(features: Scaling, targets: Scaling | None) -> Iterator[bytes]:
    if targets is not None:
        yield b"y\n%.17g %.17g\n" % targets.interval
        yield b"%.17g %.17g\n" % tuple(targets.ranges[0, 1:])
    yield b"x\n%.17g %.17g\n" % features.interval
    for index, low, high in features.ranges:
        yield b"%d %.17g %.17g\n" % (index, low, high)


def read_ranges(path: Path) -> tuple[Scaling, Scaling | None]:
    """Return the scaling of the features, and that of the targets if the file has one."""
    lines = read_lines(path, comments=True, terminated=True)
    x_position = 3 if lines and lines[0].text == "y" else 0
    if len(lines) < x_position + 2:
        number = lines[-1].number if lines else 1
        raise ValueError(f"{path}, line {number}: the file ends before its line 'x' and interval.")
    targets = None
    if x_position:
        interval, ends = _numbers(lines[1], "lower upper"), _numbers(lines[2], "minimum maximum")
        targets = Scaling(interval, [(0, *ends)])
    if lines[x_position].text != "x":
        raise lines[x_position].error("expected the line 'x' of a range file")

    entries: dict[float, list[float]] = {}
    for line in lines[x_position + 2 :]:
        index, *limits = _numbers(line, "index minimum maximum")
        if not (index.is_integer() and 0 <= index < 2**31) or index in entries:
            raise line.error("expected the index of a feature that no earlier line has")
        entries[index] = limits
    varying = [[index, low, high] for index, (low, high) in sorted(entries.items()) if low != high]
    return Scaling(_numbers(lines[x_position + 1], "lower upper"), varying), targets


def _numbers(line: Line, names: str) -> tuple[float, ...]:
    """Parse one finite number for each name. The last two must not decrease."""
    try:
        values = [float(field) for field in line.text.split()]
    except ValueError:
        values = []
    if len(values) != len(names.split()) or not all(map(math.isfinite, values)):
        raise line.error(f"expected the numbers '{names}'")
    if values[-2] > values[-1]:
        raise line.error("the lower end exceeds the upper end")
    return tuple(values)
