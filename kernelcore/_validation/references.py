"""A model's own samples, with what kernels have derived from them."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from kernelcore._validation.types import Samples

_Value = TypeVar("_Value")


class References:
    """Samples that stand on a kernel's right side call after call, and do not change meanwhile.

    A kernel takes them in place of Y. It may keep here whatever depends on them alone, such as
    their packed rows or their features.
    """

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self._derived: dict[Hashable, Any] = {}

    def derived(self, key: Hashable, make: Callable[[Samples], _Value]) -> _Value:
        """make(samples), once for each key. Threads that race all get the first result."""
        if key not in self._derived:
            self._derived.setdefault(key, make(self.samples))
        value: _Value = self._derived[key]
        return value


def samples_of(Y: Samples) -> Samples:
    return Y.samples if isinstance(Y, References) else Y
