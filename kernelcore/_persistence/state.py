"""Conversion between an object's attributes and its declared state, for files and pickles."""

import functools
import inspect
from typing import Any, ClassVar

from kernelcore._persistence.fields import Field
from kernelcore._persistence.migrations import VERSION, State, migrate, require_readable
from kernelcore._persistence.names import PickledByName, saved_name

# A pickled state holds its format version under this key. Version 1 had no such key.
_VERSION_KEY = "_kernelcore_format"
# What a model derives for prediction lies under this attribute, which is no part of its state.
CACHE_KEY = "_prediction_cache"


class DeclaredState(PickledByName):
    """A mixin for a class whose state is its constructor's arguments and its `_declared_fields`.

    It must come before `BaseEstimator` among the base classes.
    """

    # What a fit sets, besides what the base classes declare. A model that has the first is fitted.
    _declared_fields: ClassVar[dict[str, Field]] = {}
    # Those declarations together, in the order in which they are checked.
    _saved_fields: ClassVar[dict[str, Field]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._saved_fields = {}
        for base in reversed(cls.__mro__):
            cls._saved_fields |= vars(base).get("_declared_fields", {})

    def __getstate__(self) -> Any:
        attributes, slots = _split_slots(super().__getstate__())
        state = state_of(type(self), attributes) | {_VERSION_KEY: VERSION}
        return (state, slots) if slots else state

    def __setstate__(self, pickled: Any) -> None:
        state, slots = _split_slots(pickled)
        version = state.pop(_VERSION_KEY, 1)
        require_readable(version, f"This pickled {type(self).__name__}")
        restore(self, state, version)
        for name, value in slots.items():
            setattr(self, name, value)


@functools.cache
def parameters_of(cls: type) -> tuple[str, ...]:
    return tuple(inspect.signature(cls).parameters)


def declared_attributes(cls: Any) -> set[str]:
    """Return the names of all that a saved class may hold, unless a user has added to it."""
    # Only a model from an older version has the first, and only one of dates has the second.
    return {*parameters_of(cls), *cls._saved_fields, "_reads_ticks", "_fitted_on_times"}


def fitted_fields(model: Any) -> dict[str, Field]:
    """Return the declarations that apply to the model, which are none before its fit."""
    return model._saved_fields if next(iter(model._saved_fields), None) in vars(model) else {}


def state_of(cls: Any, attributes: dict[str, Any]) -> State:
    """Return the attributes under their keys. One that a user added keeps its own name."""
    state = {_key(cls, name): value for name, value in attributes.items() if name != CACHE_KEY}
    # A kernel without parameters had an empty pickle in version 1, which runs no migration. The
    # parameters that it has gained since then come from its class.
    for key in parameters_of(cls) if saved_name(cls) else ():
        if key not in state and hasattr(cls, key):
            state[key] = getattr(cls, key)
    return state


def restore(model: Any, state: State, version: int) -> None:
    """Migrate a state from `version`, give it to a blank model, and check that it is whole.

    A user's subclass is migrated too, but it decides for itself which keys it needs.
    """
    cls: Any = type(model)
    if version < VERSION:
        migrate(cls, state, version)
    names = {field.key: name for name, field in cls._saved_fields.items() if field.key}
    vars(model).update({names.get(key, key): value for key, value in state.items()})
    if saved_name(cls) and (missing := _missing_keys(model)):
        raise ValueError(f"the saved {cls.__name__} lacks {', '.join(missing)}.")
    # Version 4 changed the distances of empty samples, and only a model can evaluate its kernel.
    if version < 4 and hasattr(cls, "_recomputed"):
        vars(model).update(cls._recomputed(vars(model)))


def _key(cls: Any, name: str) -> str:
    return (name in cls._saved_fields and cls._saved_fields[name].key) or name


def _missing_keys(model: Any) -> list[str]:
    required = [
        name
        for name, field in fitted_fields(model).items()
        if (field.required(model) if callable(field.required) else field.required)
    ]
    cls: Any = type(model)
    return [_key(cls, name) for name in (*parameters_of(cls), *required) if name not in vars(model)]


def _split_slots(state: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split the result of `object.__getstate__` into the attributes and the slots.

    That result is None, a dict or, for a subclass with `__slots__`, a pair of those.
    """
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    return dict(attributes or {}), slots or {}
