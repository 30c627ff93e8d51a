"""Type aliases that the whole package uses."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from kernelcore._native import core

Array: TypeAlias = NDArray[Any]
# Samples as a user passes them, in any container. Validated ones are a `kinds.SampleSet`.
Samples: TypeAlias = Any
# A kernel's `_bind`, which is all that a back end knows of it.
Bind: TypeAlias = Callable[[Samples, Samples | None], core.Operator]
