"""How a call is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
_FIRST_RUN_FACTOR = 4


@dataclass(frozen=True)
class Stopwatch:
    """Takes the best of up to `runs` runs, and starts no new one after `seconds` in all.

    It first waits for `pause` seconds, since the threads of the library that ran last may still be
    spinning. A first run can wait long for fresh memory, so one that is not long gets a second.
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
            allowed = self.seconds * (_FIRST_RUN_FACTOR if len(times) == 1 else 1)
            if len(times) >= self.runs or sum(times) >= allowed:
                return min(times), result
            del result  # so that the next run can use the same memory


# For a trial on a few rows, whose times mean nothing.
ONCE = Stopwatch(runs=1, seconds=0, pause=0)
