"""What the race's measurements have in common."""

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
class Heat:
    """One piece of work, done by kernelcore and by each peer."""

    seconds: float
    result: Any
    peer_seconds: dict[str, float]
    peer_results: dict[str, Any]


@dataclass(frozen=True)
class Stage:
    """A row's fit, prediction, matrix or product; `size` describes its data."""

    name: str
    size: str
    heat: Heat
    check: Check


@dataclass(frozen=True)
class Rules:
    dtype: str
    most_rows: int | None
    with_peers: bool
    stopwatch: Stopwatch

    def prepared(self, data: Split) -> Split:
        return data.first(self.most_rows, self.most_rows).astype(self.dtype)

    def limit(self, float64: float, float32: float) -> float:
        return float64 if self.dtype == "float64" else float32

    def peer(self, module: str) -> ModuleType | None:
        """An optional peer, if it is installed and wanted."""
        try:
            return importlib.import_module(module) if self.with_peers else None
        except ImportError:
            return None

    def run(self, ours: Callable[[], Any], peers: Calls, keep_results: bool = True) -> Heat:
        heat = Heat(*self.stopwatch(ours), {}, {})
        for name, call in peers.items() if self.with_peers else ():
            heat.peer_seconds[name], heat.peer_results[name] = self.stopwatch(call)
            if not keep_results:
                del heat.peer_results[name]
        return heat
