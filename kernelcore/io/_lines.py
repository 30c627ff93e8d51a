"""Text files line by line, with errors that say where."""

import warnings
from pathlib import Path
from typing import NamedTuple


class Line(NamedTuple):
    path: Path
    number: int
    text: str
    # The white space after the text of a file's last line, if no newline ends it.
    ending: str = "\n"

    def error(self, problem: str) -> ValueError:
        return ValueError(
            f"{self.path}, line {self.number}: {problem}; the line is {self.text[:60]!r}."
        )

    def warn_of_cut(self) -> None:
        warnings.warn(
            f"{self.path}, line {self.number}: the file may be cut short, since it ends with "
            f"{self.text[-30:]!r} and no newline. If it is whole, add the newline.",
            stacklevel=2,
        )


def read_lines(path: Path) -> list[Line]:
    """The lines that are not blank, without the spaces around them."""
    *whole, rest = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    lines = [Line(path, i, text) for i, line in enumerate(whole, 1) if (text := line.strip())]
    if rest.strip():
        lines.append(Line(path, len(whole) + 1, rest.strip(), rest[len(rest.rstrip()) :]))
    return lines
