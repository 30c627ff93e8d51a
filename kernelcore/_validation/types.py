"""Type aliases that the whole package uses."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from kernelcore._native import core

Array: TypeAlias = NDArray[Any]
# The input of a kernel is a dense or sparse matrix, or a sequence of other objects.
Samples: TypeAlias = Any
# A kernel's `_bind`, which is all that a back end knows of it.
Bind: TypeAlias = Callable[[Samples, Samples | None], core.Operator]
