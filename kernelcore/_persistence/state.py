"""Conversion between an object's attributes and its declared state, for files and pickles."""

import importlib
from typing import Any

from kernelcore._persistence.migrations import VERSION, migrate
from kernelcore._persistence.schema import SCHEMAS, Schema, State

_SAVED_NAMES = {f"kernelcore.{schema.location}": name for name, schema in SCHEMAS.items()}
# A pickled state holds its format version under this key. Version 1 had no such key.
_VERSION_KEY = "_kernelcore_format"
# What a model derives for prediction lies under this attribute, which is no part of its state.
CACHE_KEY = "_prediction_cache"


def saved_name(cls: type) -> str | None:
    """Return the name of a class in files, or None for an undeclared one, such as a user's."""
    return _SAVED_NAMES.get(f"{cls.__module__}.{cls.__qualname__}")


def saved_class(name: str) -> Any:
    """Import and return the class that has this name in files."""
    if name not in SCHEMAS:
        raise ValueError(f"it has a model of the unknown class {name!r}.")
    module, _, attribute = SCHEMAS[name].location.rpartition(".")
    return getattr(importlib.import_module(f"kernelcore.{module}"), attribute)


def _declared_base_name(cls: type) -> str | None:
    """Return the saved name of the first declared class in the method resolution order."""
    return next(filter(None, map(saved_name, cls.__mro__)), None)


def state_of(cls: type, attributes: dict[str, Any]) -> State:
    """Return the attributes under their keys. One that a user added keeps its own name."""
    schema = SCHEMAS.get(_declared_base_name(cls) or "", Schema(""))
    keys = {attribute: key for key, attribute in schema.renamed.items()}
    state = {keys.get(attribute, attribute): value for attribute, value in attributes.items()}
    state.pop(CACHE_KEY, None)
    # A kernel without parameters had an empty pickle in version 1, which runs no migration. The
    # parameters that it has gained since then come from its class.
    for key in schema.parameters.split() if saved_name(cls) else ():
        if key not in state and hasattr(cls, key):
            state[key] = getattr(cls, key)
    return state


def attributes_of(cls: type, state: State, version: int) -> dict[str, Any]:
    """Migrate a state from `version`, check its required keys, and return the attributes.

    A user's subclass is migrated too, but it decides for itself which keys it needs.
    """
    name, state = _declared_base_name(cls), dict(state)
    # Until version 4, a function got dates in their own unit. A BlockKernel has no declared base.
    if version < 4 and hasattr(cls, "_as_argument"):
        state["_reads_ticks"] = True
    if name is None:
        return state
    migrate(name, state, version)
    schema = SCHEMAS[name]
    if saved_name(cls) and (missing := schema.missing_keys(state)):
        raise ValueError(f"the saved {name} lacks {', '.join(missing)}.")
    attributes = {schema.renamed.get(key, key): value for key, value in state.items()}
    # Version 4 changed the distances of empty samples, and only a model can evaluate its kernel.
    if version < 4 and hasattr(cls, "_recomputed"):
        attributes |= cls._recomputed(attributes)
    return attributes


def is_foreign_state(cls: type, pickled: Any) -> bool:
    """Tell whether a pickled state is one that no version of the declared class has written."""
    state, _ = _split_slots(pickled)
    if _VERSION_KEY in state:
        return False
    try:
        attributes_of(cls, state, version=1)
    except ValueError:
        return True
    return False


def require_readable(version: int, source: object) -> None:
    if version > VERSION:
        raise ValueError(
            f"{source} is from a newer kernelcore: it has format version {version}, and this "
            f"one reads up to {VERSION}. Upgrade kernelcore."
        )
    if version < 1:
        raise ValueError(f"{source} is damaged: there is no format version {version}.")


class DeclaredState:
    """A mixin that makes pickle, joblib and copy go through the schema.

    It must come before `BaseEstimator` among the base classes.
    """

    def __getstate__(self) -> Any:
        attributes, slots = _split_slots(super().__getstate__())
        state = state_of(type(self), attributes) | {_VERSION_KEY: VERSION}
        return (state, slots) if slots else state

    def __setstate__(self, pickled: Any) -> None:
        state, slots = _split_slots(pickled)
        version = state.pop(_VERSION_KEY, 1)
        require_readable(version, f"This pickled {type(self).__name__}")
        attributes = attributes_of(type(self), state, version)
        # An estimator's other base classes may define __setstate__. Those of a kernel do not.
        getattr(super(), "__setstate__", vars(self).update)(attributes)
        for name, value in slots.items():
            setattr(self, name, value)


def _split_slots(state: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split the result of `object.__getstate__` into the attributes and the slots.

    That result is None, a dict or, for a subclass with `__slots__`, a pair of those.
    """
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    return dict(attributes or {}), slots or {}
