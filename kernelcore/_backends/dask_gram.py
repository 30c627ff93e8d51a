"""The Gram matrix of rows that lie on Dask's workers.

A product is computed by the workers, each for the rows of its own chunks. A block is computed by
the driver, from the rows that it fetches.
"""

import functools

import numpy as np

from kernelcore._backends.chunks import KeptChunks
from kernelcore._backends.dask_arrays import by_chunk
from kernelcore._backends.estimates import can_steer_in_float32
from kernelcore._native import core
from kernelcore._validation.query_chunks import query_chunks
from kernelcore._validation.samples import take
from kernelcore._validation.types import Array, Bind, Samples
from kernelcore.exceptions import KernelOverflowError

# A round of the solver changes about this many coefficients.
_TYPICAL_TERMS = 1000
# A long sum is divided into several calls. The terms of one call take about this many cycles on the
# largest chunk, which bounds how long a task runs on after Ctrl-C, and the size of their rows.
_CYCLES_PER_TASK, _MIN_TERMS_PER_CALL, _MAX_TERMS_PER_CALL = 3e9, 2048, 2**16
_FLOAT32_RANGE = 1e-30, 1e30
# The cost and the rounding error of an entry are estimated on this many evenly spaced rows.
_SAMPLE_SIZE = 256


class DaskGram:
    """Answers the questions of csrc/gram/remote.hpp."""

    def __init__(self, bind: Bind, chunks: KeptChunks) -> None:
        self._bind, self._chunks = bind, chunks
        self._diagonal = np.concatenate(chunks.map_chunks(functools.partial(_diagonal_of, bind)))
        count = chunks.shape[0]
        sample = bind(chunks.rows(np.arange(0, count, -(-count // _SAMPLE_SIZE))), None)
        self.cost, self.latency = sample.cost, chunks.latency
        self.float32_is_faster = can_steer_in_float32(sample, self._diagonal)
        self._select(np.empty(0, np.intp))

    def diagonal(self, on_the_left: bool, positions: Array) -> Array:
        return self._diagonal[positions]

    def block(self, rows: Array, columns: Array, *, float32: bool) -> Array:
        return self._bind_here(rows, columns).block(float32=float32)

    def apply(
        self, vectors: Array, outer: Array, summed: Array, *, float32: bool, transposed: bool
    ) -> Array:
        """Both sides are the same samples, so `transposed` makes no difference."""
        # A problem that has shrunk far enough takes less time here than a call would. The floor on
        # both sizes limits the rows that the driver fetches for that.
        entries = max(len(outer), _TYPICAL_TERMS) * max(len(summed), _TYPICAL_TERMS)
        if entries * self.cost < self.latency:
            return _product(self._bind_here(outer, summed), vectors, float32)
        if not np.array_equal(outer, self._outer):
            self._select(outer)
        terms = _CYCLES_PER_TASK / (max(self._chunks.sizes) * self.cost)
        terms = int(np.clip(terms, _MIN_TERMS_PER_CALL, _MAX_TERMS_PER_CALL))
        sums = np.zeros((len(self._distinct), len(vectors)))
        for part in np.array_split(np.argsort(summed, kind="stable"), -(-len(summed) // terms)):
            task = functools.partial(_chunk_product, self._bind, vectors[:, part], float32)
            tasks = {i: functools.partial(task, mask) for i, mask in self._masks.items()}
            sums += np.concatenate(self._chunks.map(tasks, shared=summed[part]))
        return sums[self._ranks]

    def _bind_here(self, left: Array, right: Array) -> core.Operator:
        self._chunks.hold(np.concatenate([left, right]))
        return self._bind(self._chunks.rows(left), self._chunks.rows(right))

    def _select(self, outer: Array) -> None:
        """Note some rows, which may repeat. The solver asks for the same ones in many rounds.

        `_masks` has the packed bits of the chosen rows for each chunk that has any, and `_ranks`
        gives each position's place among the distinct ones.
        """
        self._distinct, self._ranks = np.unique(outer, return_inverse=True)
        groups = by_chunk(self._chunks.sizes, self._distinct)
        self._masks = {index: np.packbits(np.bincount(group)) for index, group in groups.items()}
        self._outer = outer


def _diagonal_of(bind: Bind, chunk: Samples) -> Array:
    return np.concatenate([bind(rows, None).diagonal() for _, rows in query_chunks(chunk)])


def _chunk_product(
    bind: Bind, vectors: Array, float32: bool, mask: Array, chunk: Samples, summed: Samples
) -> Array:
    positions = np.flatnonzero(np.unpackbits(mask))
    outer = chunk if len(positions) == chunk.shape[0] else take(chunk, positions)
    operators = (bind(rows, summed) for _, rows in query_chunks(outer))
    sums = np.concatenate([_product(operator, vectors, float32) for operator in operators])
    # Sums that are only as accurate as float32 travel in half as many bytes.
    fits = float32 and _FLOAT32_RANGE[0] < np.abs(sums).max() < _FLOAT32_RANGE[1]
    return sums.astype(np.float32) if fits else sums


def _product(operator: core.Operator, vectors: Array, float32: bool) -> Array:
    try:
        return operator.apply(core.Coefficients(vectors), float32=float32)
    except KernelOverflowError:
        if not float32:
            raise
    return _product(operator, vectors, float32=False)
