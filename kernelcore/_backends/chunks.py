"""The rows of a Dask array as samples, which stay on its workers.

Every task is a pure function of a chunk and of its arguments, so Dask can run it again wherever it
likes, and recovers by itself from the loss of a worker.
"""

import functools
import importlib
import operator
import uuid
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._backends.alignment import as_task_graph
from kernelcore._backends.dask_arrays import (
    by_chunk,
    chunks_hold_times,
    computed,
    large_graphs_allowed,
    rechunk_by_rows,
    row_blocks,
    stack,
    tasks,
)
from kernelcore._runtime.slices import slices
from kernelcore._validation.kinds import ChunkedSamples
from kernelcore._validation.samples import take
from kernelcore._validation.tables import is_dask
from kernelcore._validation.types import Array, Samples

# The cycles that a call takes, and that each of its tasks adds, on a cluster and on threads.
_CLUSTER_LATENCY, _THREAD_LATENCY = (2e7, 3e6), (1e6, 5e5)
# Up to this many bytes in all, each task of a call carries its own copy of the rows that they
# share. More take less time if they pass from worker to worker, although that is two more steps.
_MAX_BYTES_IN_TASKS = 4 * 2**20
# The chunks' results are added in a reduction tree, this many at each node.
_TREE_FAN_IN = 4


class Chunks(ChunkedSamples):
    """A Dask matrix for a fit that makes few passes. Each pass computes and validates it anew.

    So it need not fit in the workers' memory. A column may be a Dask array too, and its rows then
    match the matrix's even if their common source returns them in another order each time.
    """

    sizes: Sequence[int]

    def __init__(self, X: Any, validate: Callable[[Samples], Samples]) -> None:
        self._array, self._validate = rechunk_by_rows(X), validate
        self.shape, self.sizes = self._array.shape, self._array.chunks[0]
        self.holds_times = chunks_hold_times(X)

    def _blocks(self, *, alone: bool) -> list[Any]:
        """Return the validated chunks as delayed objects. `alone` is that of `row_blocks`."""
        return tasks(self._validate, row_blocks(self._array, alone=alone))

    def rows(self, positions: Array) -> Samples:
        distinct, ranks = np.unique(positions, return_inverse=True)
        blocks, groups = self._blocks(alone=True), by_chunk(self.sizes, distinct)
        parts = computed(tasks(take, (blocks[i] for i in groups), groups.values()))
        return take(stack(*parts), ranks)

    def map_chunks(self, function: Callable[..., Any], *columns: Any) -> list[Any]:
        return computed(self._tasks(function, columns))

    def sum_chunks(self, function: Callable[..., Any], *columns: Any) -> Any:
        sums = self._tasks(function, columns)
        while len(sums) > 1:
            groups = [sums[group] for group in slices(len(sums), _TREE_FAN_IN)]
            sums = tasks(functools.partial(functools.reduce, operator.add), groups)
        return computed(sums)[0]

    def _tasks(self, function: Callable[..., Any], columns: Sequence[Any]) -> list[Any]:
        blocks = self._blocks(alone=not any(map(is_dask, columns)))
        return tasks(function, blocks, *map(self._cut, columns))

    def _cut(self, column: Any) -> Sequence[Any]:
        if is_dask(column):
            column = column.rechunk((tuple(self.sizes), *column.shape[1:]))
            return column.to_delayed(optimize_graph=False).ravel()
        if np.isscalar(column):
            return [column] * len(self.sizes)
        return np.split(column, np.cumsum(self.sizes)[:-1])


class KeptChunks(Chunks):
    """A Dask matrix for a fit that makes many passes. The workers validate it once and keep it.

    Each chunk is kept with a checksum, which tells whether it has come back as it was after a loss.
    The driver holds only the rows that were last asked for. The shape is that of the computed
    chunks, because the one that Dask declares may be unknown, or wrong after `map_blocks`.

    `companions` are Dask collections with an entry for each row, such as the targets. They are
    computed in one graph with the chunks, and the attribute of that name holds their values.
    """

    def __init__(
        self, X: Any, validate: Callable[[Samples], Samples], companions: Sequence[Any] = ()
    ) -> None:
        dask = importlib.import_module("dask")
        self._get = dask.base.get_scheduler(collections=[X])
        # The scheduler of dask.distributed is a method of its client.
        self._client = getattr(self._get, "__self__", None)
        self.holds_times = chunks_hold_times(X)
        chunks = tasks(functools.partial(_validated, validate), row_blocks(X, alone=not companions))
        persisted = dask.persist(
            *chunks, *map(as_task_graph, companions), optimize_graph=not companions
        )
        self._persisted: list[Any] = list(persisted[: len(chunks)])
        self._held_positions: Array = np.array([-1])  # No row has this position.
        self._held_rows: Samples = None
        try:
            self.companions = self._measure(persisted[len(chunks) :])
        except BaseException:
            self.release()
            raise
        per_call, per_task = _CLUSTER_LATENCY if self._client else _THREAD_LATENCY
        self.latency = per_call + per_task * len(self.sizes)

    def _measure(self, companions: Sequence[Any]) -> list[Any]:
        """Drop the empty chunks, and set `shape` and the other chunks' numbers of rows, `sizes`.

        The companions are fetched in the same call as the checksums, and are returned.
        """
        summaries = tasks(_shape_and_checksum, self._persisted)
        results = computed([*summaries, *companions])
        shapes, checksums = zip(*results[: len(summaries)], strict=True)
        if not (filled := [index for index, shape in enumerate(shapes) if shape[0]]):
            raise ValueError("X has 0 samples; at least 1 is required.")
        widths = sorted({shapes[index][1:] for index in filled})
        if len(widths) > 1 or len(widths[0]) != 1:
            raise ValueError(
                "The chunks of X must have the same features, but their rows have the shapes "
                f"{widths}."
            )
        self._persisted = [self._persisted[index] for index in filled]
        self._checksums = [checksums[index] for index in filled]
        self.sizes = [shapes[index][0] for index in filled]
        self.shape = sum(self.sizes), widths[0][0]
        return results[len(summaries) :]

    def release(self) -> None:
        """Free the workers' memory now, since a traceback may refer to this object for long."""
        if self._client and self._persisted:
            self._client.cancel(self._persisted)
        self._persisted, self._held_rows = [], None

    def _blocks(self, *, alone: bool) -> list[Any]:
        return tasks(_same_rows, self._checksums, self._persisted)

    def map(
        self, functions: Mapping[int, Callable[..., Any]], shared: Array | None = None
    ) -> list[Any]:
        """Return functions[i](chunk i) for some chunks, in one call to the scheduler.

        If sorted positions are `shared`, each function gets those rows as its second argument.
        """
        name, graph = f"kernelcore-{uuid.uuid4().hex}", dict[Any, Any]()
        arguments = [] if shared is None else [self._share(shared, len(functions), name, graph)]
        keys = [(name, index) for index in functions]
        for key, (index, function) in zip(keys, functions.items(), strict=True):
            graph[key] = self._task(function, index, graph, *arguments)
        with large_graphs_allowed:
            return list(self._get(graph, keys))

    def hold(self, positions: Array) -> None:
        """Make sure that the driver has these rows. It drops others, if it must fetch any."""
        is_held = self._is_held(positions)
        if is_held.all():
            return
        kept, missing = np.unique(positions[is_held]), np.unique(positions[~is_held])
        groups = by_chunk(self.sizes, missing)
        parts = self.map({index: _picking(group) for index, group in groups.items()})
        rows = stack(*parts, self.rows(kept)) if len(kept) else stack(*parts)
        positions = np.concatenate([missing, kept])
        self._held_rows = take(rows, np.argsort(positions)) if len(kept) else rows
        self._held_positions = np.sort(positions)

    def rows(self, positions: Array) -> Samples:
        self.hold(positions if len(positions) else np.zeros(1, np.intp))
        if np.array_equal(positions, self._held_positions):
            return self._held_rows
        return take(self._held_rows, self._held_positions.searchsorted(positions))

    def _is_held(self, positions: Array) -> Array:
        held = self._held_positions
        return held.take(held.searchsorted(positions), mode="clip") == positions

    def _task(
        self, function: Callable[..., Any], index: int, graph: dict[Any, Any], *arguments: Any
    ) -> Any:
        """Add a chunk to a graph, and return the task function(chunk, *arguments)."""
        graph.update(self._persisted[index].__dask_graph__())
        rows = functools.partial(_same_rows, self._checksums[index]), self._persisted[index].key
        return function, rows, *arguments

    def _share(self, positions: Array, n_tasks: int, name: str, graph: dict[Any, Any]) -> Any:
        """Return the argument of a task that stands for some rows."""
        if self._is_held(positions).all():
            rows = self.rows(positions)
            size = rows.data.nbytes + rows.indices.nbytes if sp.issparse(rows) else rows.nbytes
            if n_tasks * size <= _MAX_BYTES_IN_TASKS:
                return (functools.partial(stack, rows),)
        picks = []
        for index, group in by_chunk(self.sizes, positions).items():
            picks.append((f"pick-{name}", index))
            graph[picks[-1]] = self._task(_picking(group), index, graph)
        graph[f"stack-{name}"] = stack, *picks
        return f"stack-{name}"


def _validated(validate: Callable[[Samples], Samples], chunk: Samples) -> tuple[Samples, int]:
    """Return the validated rows and their checksum, which depends on their order."""
    if not chunk.shape[0]:
        return chunk, 0
    rows, checksum = validate(chunk), 0
    for part in (rows.data, rows.indices, rows.indptr) if sp.issparse(rows) else [np.asarray(rows)]:
        is_objects = part.dtype == object  # whose bytes are addresses
        content = repr(part.tolist()).encode() if is_objects else part.ravel().view("u1").data
        checksum = zlib.crc32(content, checksum)
    return rows, checksum


def _shape_and_checksum(chunk: tuple[Samples, int]) -> tuple[tuple[int, ...], int]:
    return chunk[0].shape, chunk[1]


def _same_rows(expected: int, chunk: tuple[Samples, int]) -> Samples:
    rows, checksum = chunk
    if checksum != expected:
        raise RuntimeError(
            "A chunk of X was lost with its worker, and Dask computed it again with other rows or "
            "in another order, as a shuffle or a query without an order may. Write X and y to "
            "files, and fit on what you read from those."
        )
    return rows


def _picking(positions: Array) -> Callable[[Samples], Samples]:
    return functools.partial(take, positions=positions)
