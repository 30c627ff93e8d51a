"""Text files line by line, with errors that say where."""

from pathlib import Path
from typing import NamedTuple


class Line(NamedTuple):
    path: Path
    number: int
    text: str

    def error(self, problem: str) -> ValueError:
        return ValueError(
            f"{self.path}, line {self.number}: {problem}; the line is {self.text[:60]!r}."
        )


def read_lines(path: Path) -> list[Line]:
    """The lines that are not blank, without the spaces around them."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    return [Line(path, i, text) for i, line in enumerate(lines, 1) if (text := line.strip())]
