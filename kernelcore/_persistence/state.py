"""Between an object's attributes and its declared state, for saved files and pickles alike."""

import importlib
from typing import Any

from kernelcore._persistence.migrations import VERSION, migrate
from kernelcore._persistence.schema import SCHEMAS, State

_NAMES = {f"kernelcore.{schema.location}": name for name, schema in SCHEMAS.items()}
# A pickled state holds its format version under this key. Version 1 had no such key.
_VERSION_KEY = "_kernelcore_format"


def saved_name(kind: type) -> str | None:
    """The name of a class in files, or None if it is not declared, as a user's subclass is not."""
    return _NAMES.get(f"{kind.__module__}.{kind.__qualname__}")


def saved_class(name: str) -> Any:
    if name not in SCHEMAS:
        raise ValueError(f"it has a model of the unknown class {name!r}.")
    module, _, attribute = SCHEMAS[name].location.rpartition(".")
    return getattr(importlib.import_module(f"kernelcore.{module}"), attribute)


def _nearest_name(kind: type) -> str | None:
    return next(filter(None, map(saved_name, kind.__mro__)), None)


def state_of(kind: type, attributes: dict[str, Any]) -> State:
    """The attributes under their keys. One that a user added is its own key."""
    name = _nearest_name(kind)
    renamed = SCHEMAS[name].renamed if name else {}
    keys = {attribute: key for key, attribute in renamed.items()}
    return {keys.get(attribute, attribute): value for attribute, value in attributes.items()}


def attributes_of(kind: type, state: State, version: int) -> dict[str, Any]:
    """The attributes for a state of this format version, which must have every required key.

    A user's subclass is migrated too, but it decides for itself which keys it needs.
    """
    name, state = _nearest_name(kind), dict(state)
    if name is None:
        return state
    migrate(name, state, version)
    schema = SCHEMAS[name]
    if saved_name(kind) and (missing := schema.missing_keys(state)):
        raise ValueError(f"the saved {name} lacks {', '.join(missing)}.")
    return {schema.renamed.get(key, key): value for key, value in state.items()}


def require_readable(version: int, source: object) -> None:
    if version > VERSION:
        raise ValueError(
            f"{source} is from a newer kernelcore: it has format version {version}, and this "
            f"one reads up to {VERSION}. Upgrade kernelcore."
        )
    if version < 1:
        raise ValueError(f"{source} is damaged: there is no format version {version}.")


class DeclaredState:
    """Makes pickle, joblib and copy go through the schema. It must precede `BaseEstimator`."""

    def __getstate__(self) -> Any:
        attributes, slots = _split(super().__getstate__())
        state = state_of(type(self), attributes) | {_VERSION_KEY: VERSION}
        return (state, slots) if slots else state

    def __setstate__(self, pickled: Any) -> None:
        state, slots = _split(pickled)
        version = state.pop(_VERSION_KEY, 1)
        require_readable(version, f"This pickled {type(self).__name__}")
        attributes = attributes_of(type(self), state, version)
        # An estimator's other base classes may have work to do. A kernel has none that do.
        getattr(super(), "__setstate__", vars(self).update)(attributes)
        for name, value in slots.items():
            setattr(self, name, value)


def _split(state: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Python's state is None, a dict or, for a subclass with `__slots__`, a pair of those."""
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    return dict(attributes or {}), slots or {}
