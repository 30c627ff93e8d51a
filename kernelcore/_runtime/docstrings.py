"""Descriptions that several estimators' docstrings share, so that each is written once.

A docstring lists every parameter and attribute itself, with its type and default. Where the
description is a line such as `{gamma}`, the decorator `with_descriptions` puts in the shared text.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def with_descriptions(descriptions: Mapping[str, str]) -> Callable[[_Class], _Class]:
    """Make a class decorator that replaces each docstring line `{name}` by its description."""

    def description(line: re.Match[str]) -> str:
        return textwrap.indent(inspect.cleandoc(descriptions[line["name"]]).strip(), line["indent"])

    def decorate(cls: _Class) -> _Class:
        if cls.__doc__:  # `python -OO` removes docstrings.
            cls.__doc__ = re.sub(r"(?m)^(?P<indent> *)\{(?P<name>\w+)\}$", description, cls.__doc__)
        return cls

    return decorate
