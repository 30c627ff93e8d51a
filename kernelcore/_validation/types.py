"""Type aliases that the whole package uses."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# The input of a kernel is a dense or sparse matrix, or a sequence of other objects.
Samples: TypeAlias = Any
