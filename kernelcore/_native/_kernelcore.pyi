from collections.abc import Callable
from typing import Protocol

from numpy.typing import ArrayLike

from kernelcore._types import Array

class _Formula(Protocol):
    @property
    def form(self) -> str: ...
    @property
    def gamma(self) -> float: ...
    @property
    def coef0(self) -> float: ...
    @property
    def degree(self) -> float: ...

def thread_count() -> int: ...
def active_target() -> str: ...
def supported_targets() -> list[str]: ...
def select_target(name: str) -> None: ...
def all_finite(values: Array) -> bool: ...

class Coefficients:
    """Lines of coefficients; in segment s, line l adds to output targets[s, l]."""

    def __init__(
        self,
        values: ArrayLike,
        starts: ArrayLike | None = None,
        targets: ArrayLike | None = None,
        outputs: int | None = None,
    ) -> None: ...

class Operator:
    """K(left, right). Indices of None stand for all samples of a side."""

    rows: int
    columns: int
    single: bool  # whether all its data are float32
    cost: float  # cycles for one entry
    symmetric: bool  # whether K(x, z) = K(z, x) by construction
    def block(
        self,
        rows: ArrayLike | None = None,
        columns: ArrayLike | None = None,
        *,
        single: bool = False,
        mirrored: bool = False,
    ) -> Array: ...
    def diagonal(self, *, single: bool = False) -> Array: ...
    def apply(
        self,
        coefficients: Coefficients,
        outer: ArrayLike | None = None,
        summed: ArrayLike | None = None,
        *,
        single: bool = False,
        transposed: bool = False,
    ) -> Array: ...
    def apply_symmetric(
        self, vectors: Coefficients, samples: ArrayLike | None = None, *, single: bool = False
    ) -> Array: ...

def dense(formula: _Formula, left: Array, right: Array) -> Operator: ...

class Trainer:
    def __init__(
        self, operator: Operator, samples: ArrayLike, starts: ArrayLike, cache_bytes: int
    ) -> None: ...
    def cache_counts(self) -> dict[str, int]: ...
    def solve(
        self,
        parts: ArrayLike,
        p: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        a: Array,
        tols: ArrayLike,
        *,
        epsilon: float,
        grouped: bool,
        step_limit: int,
        shrinking: bool,
        progress: Callable[[int, float], None] | None = None,
    ) -> tuple[Array, Array, Array]: ...

def vote(operator: Operator, coefficients: Coefficients, intercepts: ArrayLike) -> Array: ...
