"""What a fitted model keeps between predictions, and when that is dropped.

It is held outside the model, so that nothing saves, copies or compares it.
"""

import operator
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from kernelcore._native import core
from kernelcore.kernels._configurable import Configurable

_Value = TypeVar("_Value")


class _Entry(NamedTuple):
    model: weakref.ref[Any]  # drops the entry when the model goes
    sources: list[Any]
    variant: tuple[Any, ...]
    value: Any


_ENTRIES: dict[int, _Entry] = {}  # by id, since a user's subclass need not be hashable


def kept(model: Any, names: tuple[str, ...], variant: Any, make: Callable[[], _Value]) -> _Value:
    """make(), which is called again only if the variant or one of these attributes has changed."""
    key, attributes = id(model), vars(model)
    sources = [*map(attributes.get, names), *_settings(attributes["kernel_"])]
    variant = variant, len(sources), core.active_target()  # each target packs in its own way
    entry = _ENTRIES.get(key)
    if not (entry and entry.variant == variant and all(map(operator.is_, entry.sources, sources))):
        forget = _ENTRIES.pop
        entry = _Entry(weakref.ref(model, lambda _: forget(key, None)), sources, variant, make())
        _ENTRIES[key] = entry
    value: _Value = entry.value
    return value


def drop(model: Any) -> None:
    _ENTRIES.pop(id(model), None)


def _settings(kernel: Configurable) -> list[Any]:
    """The kernel and the values of its parameters, those of its terms included."""
    found: list[Any] = [kernel]
    for value in vars(kernel).values():
        found += _settings(value) if isinstance(value, Configurable) else (value,)
    return found


class Watched:
    """An instance attribute that drops what its model keeps whenever it is touched.

    Reading counts too, because whoever reads an array may go on to change it in place.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, kind: type | None = None) -> Any:
        if model is None:
            return self
        if self._name not in vars(model):
            raise AttributeError(f"{type(model).__name__!r} object has no attribute {self._name!r}")
        drop(model)
        return vars(model)[self._name]

    def __set__(self, model: Any, value: Any) -> None:
        drop(model)
        vars(model)[self._name] = value

    def __delete__(self, model: Any) -> None:
        self.__get__(model)
        del vars(model)[self._name]
