"""Parsing of LIBSVM's style of arguments.

argparse cannot read it: a flag may hold a label, as in `-w-1 5`, and a value may start with a dash,
as in `-log2c -5,15,2`.
"""

import math
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The flag under which the help lists the class weights, such as `-w3 5`.
WEIGHT_FLAG = "-wi"


@dataclass(frozen=True)
class Kind:
    """What a flag's value must be. `convert` raises a ValueError for text of the wrong form."""

    description: str
    convert: Callable[[str], Any]
    is_valid: Callable[[Any], bool] = lambda value: True

    def read(self, flag: str, text: str) -> Any:
        try:
            if self.is_valid(value := self.convert(text)):
                return value
        except ValueError:
            pass
        raise ValueError(f"{flag} needs {self.description}; got {text!r}.")


def number(condition: str = "", is_valid: Callable[[float], bool] = lambda value: True) -> Kind:
    description = f"a finite number {condition}".strip()
    return Kind(description, float, lambda value: math.isfinite(value) and is_valid(value))


def integer(low: int, high: int = 2**31 - 1) -> Kind:
    limits = f"of at least {low}" if high == 2**31 - 1 else f"from {low} to {high}"
    return Kind(f"an integer {limits}", _whole_number, lambda value: low <= value <= high)


def _whole_number(text: str) -> int:
    """Convert "2", or "2.0" as a script may print it. LIBSVM would truncate "2.5" and "2e1"."""
    return int(re.sub(r"\.0*$", "", text))


# As in LIBSVM, the value of a flag that has no effect need not be in range.
_UNUSED = Kind("a number", float)


@dataclass(frozen=True)
class Option:
    """A flag, with one value for each word of `value_names`. A flag without values is a switch.

    `used_with` names another flag, and the values of it under which this one has an effect.
    """

    flag: str
    value_names: str
    help: str
    kind: Kind = field(default_factory=number)
    default: Any = None
    used_with: tuple[str, tuple[int, ...]] | None = None

    def paragraphs(self) -> list[str]:
        """Return the lines of the help. The first also gives `used_with` and a numeric default."""
        first, *others = self.help.splitlines()
        if self.used_with:
            first += f", for {self.used_with[0]} {'/'.join(map(str, self.used_with[1]))}"
        if isinstance(self.default, int | float):
            first += f" (default {self.default:g})"
        return [first, *others]


@dataclass(frozen=True)
class Command:
    """The interface of a subcommand. A file name in brackets is optional.

    `refused` maps each flag of LIBSVM's that is not offered to the reason.
    """

    name: str
    files: str
    summary: str
    options: list[Option]
    refused: dict[str, str] = field(default_factory=dict)

    def help(self) -> str:
        usage = f"Usage: kernelcore {self.name} [options] {self.files}"
        lines = [usage, "", textwrap.fill(self.summary, 80), "", "options:"]
        for option in self.options:
            head = f"  {option.flag} {option.value_names}".ljust(26)
            for paragraph in option.paragraphs():
                lines += textwrap.wrap(
                    paragraph, 80, initial_indent=head, subsequent_indent=" " * 26
                )
                head = " " * 26
        return "\n".join(lines)


@dataclass(frozen=True)
class Arguments:
    """The parsed arguments. `arguments["-c"]` is a flag's value, or else its default."""

    files: list[Path]
    values: dict[str, Any]
    options: dict[str, Option]

    def __getitem__(self, flag: str) -> Any:
        return self.values.get(flag, self.options[flag].default)

    def uses(self, flag: str) -> bool:
        """Tell whether the flag has an effect, given the others."""
        condition = self.options[flag].used_with
        return condition is None or self[condition[0]] in condition[1]


def parse(command: Command, words: list[str]) -> Arguments:
    """Parse the words. As in LIBSVM, the last of a repeated flag counts, and weights multiply."""
    options = {option.flag: option for option in command.options}
    files: list[Path] = []
    texts: dict[str, list[str]] = {}
    weights: list[tuple[str, str]] = []
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("-"):
            files.append(Path(word))
        elif WEIGHT_FLAG in options and word.startswith("-w"):
            weights.append((word, next(remaining, "")))
        elif word in options:
            texts[word] = [next(remaining, "") for _ in options[word].value_names.split()]
        elif word in command.refused:
            raise ValueError(f"{word} is not supported: {command.refused[word]}.")
        else:
            raise ValueError(f"unknown option {word}. See kernelcore {command.name} --help.")

    arguments = Arguments(files, {}, options)

    def read(flag: str, word: str, text: str) -> Any:
        return (options[flag].kind if arguments.uses(flag) else _UNUSED).read(word, text)

    # A command lists each option after those that decide whether it is used.
    for flag in filter(texts.__contains__, options):
        values = [read(flag, flag, text) for text in texts[flag]]
        arguments.values[flag] = values[0] if len(values) == 1 else tuple(values) or True
    for word, text in weights:
        try:
            label = _whole_number(word[2:])
        except ValueError:
            raise ValueError(f"{word} must end with an integer label, as in -w1 or -w-1.") from None
        by_label = arguments.values.setdefault(WEIGHT_FLAG, {})
        by_label[label] = by_label.get(label, 1.0) * read(WEIGHT_FLAG, word, text)
    names = command.files.split()
    if not sum(not name.startswith("[") for name in names) <= len(files) <= len(names):
        given = " ".join(map(str, files)) or "none"
        raise ValueError(f"expected the file names {command.files}; got {given}.")
    return arguments
