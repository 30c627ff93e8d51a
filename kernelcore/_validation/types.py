"""Names for the types that the package passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# Whatever a kernel takes: a table of numbers, dense or sparse, or a sequence of other objects.
Samples: TypeAlias = Any
