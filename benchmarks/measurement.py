"""The settings and the results that all benchmarks of race.py have in common."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from checks import Check
from problems import Split
from timing import Stopwatch

Calls = dict[str, Callable[[], Any]]


@dataclass(frozen=True)
class Timings:
    """The time and the result of one call, for kernelcore and for each peer library."""

    seconds: float
    result: Any
    peer_seconds: dict[str, float]
    peer_results: dict[str, Any]


@dataclass(frozen=True)
class Stage:
    """One timed step of a benchmark, such as its fit or its prediction, with its check.

    `size` describes the data.
    """

    name: str
    size: str
    timings: Timings
    check: Check


@dataclass(frozen=True)
class Settings:
    """The options of one run of the benchmarks."""

    dtype: str
    max_rows: int | None
    with_peers: bool
    stopwatch: Stopwatch

    def prepared(self, data: Split) -> Split:
        return data.first(self.max_rows, self.max_rows).astype(self.dtype)

    def limit(self, float64: float, float32: float) -> float:
        """Return the tolerance for the precision of this run."""
        return float64 if self.dtype == "float64" else float32

    def peer(self, module: str) -> ModuleType | None:
        """Import an optional peer library. Return None if it is not installed or not wanted."""
        try:
            return importlib.import_module(module) if self.with_peers else None
        except ImportError:
            return None

    def run(self, ours: Callable[[], Any], peers: Calls, keep_peer_results: bool = True) -> Timings:
        timings = Timings(*self.stopwatch(ours), {}, {})
        for name, call in peers.items() if self.with_peers else ():
            timings.peer_seconds[name], timings.peer_results[name] = self.stopwatch(call)
            if not keep_peer_results:
                del timings.peer_results[name]
        return timings
