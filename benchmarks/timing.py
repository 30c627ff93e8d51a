"""How a call is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Stopwatch:
    """Takes the best of up to `runs` runs, and starts no new one after `seconds` in all.

    It first waits for `pause` seconds, since the threads of the library that ran last may still be
    spinning.
    """

    runs: int
    seconds: float
    pause: float

    def __call__(self, call: Callable[[], T]) -> tuple[float, T]:
        time.sleep(self.pause)
        times: list[float] = []
        while True:
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
            if len(times) >= self.runs or sum(times) >= self.seconds:
                return min(times), result
            del result  # so that the next run can use the same memory


# For a trial on a few rows, whose times mean nothing.
ONCE = Stopwatch(runs=1, seconds=0, pause=0)
