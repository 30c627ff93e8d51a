"""Helpers for Dask arrays. Dask is imported only after the user has passed one in."""

import importlib
import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.numeric import holds_times
from kernelcore._validation.types import Array, Samples

_GRAPH_SIZE_SETTING = "distributed.admin.large-graph-warning-threshold"


def with_known_shape(X: Any) -> Any:
    """Return X with the sizes of its chunks, which an array from a frame or a filter lacks."""
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X


def rechunk_by_rows(X: Any) -> Any:
    """Return X in chunks that hold whole rows and have known sizes."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array of samples by features; got {X.ndim}D.")
    if 0 in (X := with_known_shape(X)).shape:
        raise ValueError(f"X has shape {X.shape}; at least 1 sample and 1 feature are required.")
    if X.numblocks[1] > 1:
        # `rechunk` would join the columns, but Dask 2024 cannot concatenate SciPy's sparse arrays.
        X = importlib.import_module("dask.array").blockwise(
            _join_columns, "ik", X, "ij", new_axes={"k": X.shape[1]}, meta=X._meta
        )
    return X.rechunk({0: tuple(size for size in X.chunks[0] if size)})


def row_blocks(X: Any, *, alone: bool = True) -> list[Any]:
    """Return the chunks of whole rows as delayed objects, whatever shapes they declare.

    Unless X is computed `alone`, its tasks are not fused, so that other arrays can share them.
    """
    delayed = importlib.import_module("dask").delayed
    rows = X.to_delayed(optimize_graph=alone)
    return [row[0] if len(row) == 1 else delayed(_join_columns)(list(row)) for row in rows]


def tasks(function: Callable[..., Any], *blocks: Iterable[Any]) -> list[Any]:
    """Return `map(function, *blocks)` as delayed calls. The graph holds the function only once."""
    delayed = importlib.import_module("dask").delayed
    shared = delayed(function, traverse=False)
    return [delayed(operator.call)(shared, *arguments) for arguments in zip(*blocks, strict=True)]


def computed(collections: Iterable[Any]) -> list[Any]:
    """Compute the collections in one graph."""
    with large_graphs_allowed:
        return list(importlib.import_module("dask").compute(*collections))


def chunks_hold_times(X: Any) -> bool:
    """Return whether X holds dates or durations. Only an array of objects is computed for that."""
    if X.dtype.kind != "O":
        return X.dtype.kind in "mM"
    return any(computed(tasks(holds_times, row_blocks(X))))


def _join_columns(parts: list[Samples]) -> Samples:
    return sp.hstack(parts, "csr") if any(map(sp.issparse, parts)) else np.hstack(parts)


def by_chunk(sizes: Sequence[int], positions: Array) -> dict[int, Array]:
    """Map each chunk that holds some of the sorted positions to those rows, counted within it."""
    starts = np.cumsum([0, *sizes])
    groups = np.split(positions, np.searchsorted(positions, starts[1:-1]))
    return {index: group - starts[index] for index, group in enumerate(groups) if len(group)}


def stack(*parts: Samples) -> Samples:
    """Join blocks of rows. The result is sparse if any of them is."""
    if len(parts) == 1:
        return parts[0]
    sparse_type = next((type(part) for part in parts if sp.issparse(part)), None)
    return sp.vstack(list(map(sparse_type, parts)), "csr") if sparse_type else np.vstack(parts)


class _LargeGraphsAllowed:
    """Silences the advice against graphs that carry data. A model or a working set must travel.

    Dask's configuration is global, so the first thread to enter sets it and the last restores it.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._setting = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            config = importlib.import_module("dask").config
            # The setting exists once `distributed` is imported. If it is made before that, undoing
            # it deletes the whole section, with the defaults that an import has added meanwhile.
            if self._users == 0 and config.get(_GRAPH_SIZE_SETTING, None) is not None:
                self._setting.enter_context(config.set({_GRAPH_SIZE_SETTING: "1 PB"}))
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._setting.close()


large_graphs_allowed = _LargeGraphsAllowed()
