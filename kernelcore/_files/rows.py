"""Lines of the form "label index:value index:value", as in LIBSVM's data files and models."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from kernelcore._files.lines import Line, open_text
from kernelcore._native import core
from kernelcore._validation.types import Array

# One chunk takes at most about 0.1 s to parse or to format, which bounds the wait for Ctrl-C.
_CHUNK_CHARACTERS = 2**22
_CHUNK_FIELDS = 2**17


@dataclass(frozen=True)
class Rows:
    """Sparse rows that were read from a file, with its own numbering of the features.

    Attributes:
        path: The file.
        leading: The numbers that precede the features, with shape (n_rows, n_leading): a label in a
            data file, and the dual coefficients in a model. They may be NaN or infinite.
        indptr, indices, values: The features, in CSR form.
        line_numbers: The line of each row, counted from 1.
    """

    path: Path
    leading: Array
    indptr: Array
    indices: Array
    values: Array
    line_numbers: Array

    @classmethod
    def parse(cls, path: Path, text: str, first_line: int, n_leading: int, name: str) -> Self:
        """Parse whole lines. `name` describes the leading numbers in an error."""
        try:
            *arrays, positions = core.parse_rows(text.encode(), n_leading, name)
        except ValueError as error:
            problem, position = error.args
            line = Line(path, first_line + position, text.split("\n")[position].strip())
            raise line.error(problem) from None
        leading, indptr, indices, values = arrays
        return cls(path, leading, indptr, indices, values, first_line + positions)

    @classmethod
    def concatenate(cls, chunks: list[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(chunk.indptr) for chunk in chunks)])
        leading, indices, values, line_numbers = (
            np.concatenate([getattr(chunk, name) for chunk in chunks])
            for name in ("leading", "indices", "values", "line_numbers")
        )
        return cls(chunks[0].path, leading, np.cumsum(lengths), indices, values, line_numbers)

    def __len__(self) -> int:
        return len(self.leading)

    @property
    def labels(self) -> Array:
        return self.leading[:, 0]

    @property
    def max_index(self) -> int:
        return int(self.indices.max(initial=0))

    def require(self, is_valid: Array, problem: str) -> None:
        """Raise an error that names the line of the first row that is not valid, if any."""
        if not is_valid.all():
            number = self.line_numbers[is_valid.argmin()]
            raise ValueError(f"{self.path}, line {number}: {problem}.")


def read_data_chunks(path: Path) -> Iterator[Rows]:
    """Read a data file in chunks, none of which is empty."""
    first_line, is_empty = 1, True
    with open_text(path) as file:
        while text := file.read(_CHUNK_CHARACTERS) + file.readline():
            if rows := Rows.parse(path, text, first_line, 1, "a numeric label"):
                is_empty = False
                yield rows
            first_line += text.count("\n")
    if is_empty:
        raise ValueError(f"{path} has no samples.")


def row_ranges(fields_per_row: Array) -> Iterator[tuple[int, int]]:
    """Divide rows into consecutive ranges that are small enough to format at once."""
    chunk_of_row = np.cumsum(fields_per_row) // _CHUNK_FIELDS
    starts = np.flatnonzero(np.diff(chunk_of_row, prepend=-1))
    return pairwise([*starts.tolist(), len(fields_per_row)])


def format_rows(leading: Array, indptr: Array, indices: Array, values: Array) -> Iterator[bytes]:
    """Format rows with all their digits."""
    for start, stop in row_ranges(np.diff(indptr) + leading.shape[1]):
        entries = slice(indptr[start], indptr[stop])
        starts = indptr[start : stop + 1] - indptr[start]
        yield core.format_rows(leading[start:stop], starts, indices[entries], values[entries], 0, 0)
