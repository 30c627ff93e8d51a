"""The declaration of a fitted attribute: its kind, its shape, and when a model must have it.

A length in a shape is a number, a name that must stand for the same number throughout the model,
or a function of the model. The last may be `TARGETS`, an axis that is absent for a single target.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

TARGETS = "targets"


@dataclass(frozen=True)
class Field:
    """One attribute of a fitted model. docs/saved-models.md has the rules for changing it."""

    kind: str
    shape: tuple[int | str | Callable[[Any], int], ...]
    # Whether every fitted model has the attribute, or a test of the model that says so.
    required: bool | Callable[[Any], bool] = True
    may_be_none: bool = False
    # What else the value should be, in words and as a test of the model and the value.
    should_be: tuple[str, Callable[[Any, Any], Any]] | None = None
    # The name of the length that indices stay below.
    below: str | None = None
    # The key in files and pickles, if the attribute has been renamed since.
    key: str | None = None


def _field(kind: str, *shape: Any, **options: Any) -> Field:
    return Field(kind, shape, **options)


value = partial(_field, "value")
array = partial(_field, "array")
numbers = partial(_field, "numbers")  # They must be finite.
indices = partial(_field, "indices")
samples = partial(_field, "samples")


def declare(**attributes: Field) -> dict[str, Field]:
    """Return the value of a class's `_declared_fields`."""
    return attributes
