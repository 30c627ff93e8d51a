"""The kinds of validated samples.

Most samples are a plain container: an array, a CSR matrix, a DataFrame or a list. The two classes
here are the others. A learner does not ask which kind it has, because `num_samples`, `take`,
`map_chunks` and `gathered` in samples.py serve them all.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeAlias, TypeVar

import scipy.sparse as sp

from kernelcore._validation.tables import LabelledArray
from kernelcore._validation.types import Array, Samples

_Result = TypeVar("_Result")


class GramRows(LabelledArray):
    """Samples that are known only as indices into a precomputed Gram matrix, with their rows of it.

    Their kernel values among themselves are the columns at `indices`. None stands for all.
    """

    indices: Array | None = None

    @classmethod
    def of(cls, matrix: Array) -> Self:
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(
                "Precomputed matrix must be a square matrix. Input is a "
                f"{matrix.shape[0]}x{matrix.shape[1]} matrix."
            )
        return matrix.view(cls)

    def rows(self, positions: Array) -> Self:
        rows: Self = super().rows(positions)
        rows.indices = positions if self.indices is None else self.indices[positions]
        return rows


class ChunkedSamples(ABC):
    """A matrix whose chunks of rows lie elsewhere, such as on Dask's workers.

    A `column` has an entry for each row, such as its weight, or is one number for all rows.
    """

    shape: tuple[int, int]
    holds_times: bool

    @abstractmethod
    def rows(self, positions: Array) -> Samples:
        """Return some rows in this process's memory, which share nothing with the user's data."""

    @abstractmethod
    def map_chunks(self, function: Callable[..., _Result], *columns: Any) -> list[_Result]:
        """Return `function(chunk, *its parts of the columns)` for each chunk, in order."""

    @abstractmethod
    def sum_chunks(self, function: Callable[..., _Result], *columns: Any) -> _Result:
        """Return the sum of the results of `map_chunks`, without holding them all."""


# Validated samples of any kind. A DataFrame counts as an array, since pandas is no dependency.
SampleSet: TypeAlias = Array | sp.csr_array | list[Any] | ChunkedSamples
