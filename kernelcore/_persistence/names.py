"""The names by which files and pickles know our classes, so that a class is free to move.

A class is stored under its own name if one of the packages below provides it.
"""

import functools
import importlib
import inspect
from typing import Any, SupportsIndex

_PACKAGES = "_public", "bounds", "kernels", "layers", "svm", "tabular"


class PickledByName:
    """A mixin that makes a pickle hold the name of the class, and not that of its module."""

    __slots__ = ()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        reduced: Any = super().__reduce_ex__(2)
        name = saved_name(type(self))
        return (_new, (name, *reduced[1][1:]), *reduced[2:]) if name else reduced


@functools.cache
def saved_classes() -> dict[str, Any]:
    return {
        name: cls
        for package in _PACKAGES
        for name, cls in vars(importlib.import_module(f"kernelcore.{package}")).items()
        if isinstance(cls, type) and issubclass(cls, PickledByName) and not inspect.isabstract(cls)
    }


def saved_name(cls: type) -> str | None:
    """Return the name of a class in files, or None for one that has none, such as a user's."""
    return cls.__name__ if saved_classes().get(cls.__name__) is cls else None


def _new(name: str, *arguments: Any) -> Any:
    """Make an object for a pickle to fill in. Pickles call this as `kernelcore._new`."""
    if (cls := saved_classes().get(name)) is None:
        raise ValueError(f"This pickled {name} is from a newer kernelcore. Upgrade kernelcore.")
    return cls.__new__(cls, *arguments)


_new.__module__ = "kernelcore"
