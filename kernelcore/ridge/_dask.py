"""The pass of NystroemRidge over a Dask array."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcore._backends.alignment import have_common_tasks, is_lazy
from kernelcore._backends.dask_arrays import by_chunk, stack
from kernelcore._validation.samples import as_vectors, num_samples, take
from kernelcore._validation.tables import unlabelled
from kernelcore._validation.targets import as_targets, as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.ridge._moments import Moments, NormalEquations

# The chunks' moments are added in a reduction tree, this many at each node.
_TREE_FAN_IN = 4


def targets_and_weights(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any]:
    """Return both as Dask arrays with the row chunks of X. The workers validate those of Dask."""
    da = importlib.import_module("dask.array")
    y = y if is_lazy(y) else as_targets(y, len(X), numeric=True, multi_output=True)
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = da.full(len(X), as_weights(sample_weight, 1)[0], chunks=X.chunks[:1])
    elif not is_lazy(sample_weight):
        sample_weight = as_weights(sample_weight, len(X))
    y, weights = (da.asarray(unlabelled(values)) for values in (y, sample_weight))
    if weights.ndim != 1:
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({len(X)},).")
    have_common_tasks([X, y, weights])  # This refuses what cannot be kept together.
    return _rechunk_like(X, y, "y"), _rechunk_like(X, weights, "sample_weight")


def _rechunk_like(X: Any, values: Any, name: str) -> Any:
    if np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if values.shape[:1] != X.shape[:1]:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {len(X)} and {name} has shape "
            f"{values.shape}."
        )
    return values.rechunk((X.chunks[0], *values.shape[1:]))


def fetch(X: Any, positions: Array) -> Samples:
    """Return the rows at these positions.

    They are selected within each chunk, because Dask's indexing fails on some sparse formats.
    """
    dask, order = importlib.import_module("dask"), np.argsort(positions)
    chunks, groups = X.to_delayed().ravel(), by_chunk(X.chunks[0], positions[order])
    picks = [dask.delayed(_chunk_rows)(chunks[index], group) for index, group in groups.items()]
    return as_vectors(stack(*dask.compute(*picks))[np.argsort(order)])


def moments(equations: NormalEquations, X: Any, y: Any, weights: Any) -> Moments:
    """Sum the moments of all chunks. Every task is pure, so Dask can rerun one that is lost."""
    delayed = importlib.import_module("dask").delayed
    shared = delayed(equations, traverse=False)
    # If the tasks of each array were fused, a source that they share would be read once for each.
    blocks = (array.to_delayed(optimize_graph=False).ravel() for array in (X, y, weights))
    chunks = zip(*blocks, strict=True)
    sums = [delayed(_chunk_moments)(shared, *chunk) for chunk in chunks]
    while len(sums) > 1:
        sums = [
            delayed(_add)(*sums[i : i + _TREE_FAN_IN]) for i in range(0, len(sums), _TREE_FAN_IN)
        ]
    return sums[0].compute()


def map_rows(predict: Callable[[Array], Array], X: Any, target_shape: tuple[int, ...]) -> Any:
    """Apply `predict` to each chunk of rows.

    A single target is predicted as a column, because dropping an axis makes Dask concatenate.
    """
    chunks, meta = (X.chunks[0], target_shape or (1,)), np.empty((0, 0))
    columns = X.map_blocks(_as_columns, predict, chunks=chunks, meta=meta)
    return columns if target_shape else columns[:, 0]


def _as_columns(X: Samples, predict: Callable[[Array], Array]) -> Array:
    return predict(X).reshape(num_samples(X), -1)


def _chunk_rows(X: Samples, positions: Array) -> Samples:
    return take(as_vectors(X), positions)


def _chunk_moments(equations: NormalEquations, X: Samples, y: Array, weights: Array) -> Moments:
    count = num_samples(X)
    checked = as_weights(weights, count) if weights.any() else weights.astype(np.float64)
    return equations.moments(
        as_vectors(X), as_targets(y, count, numeric=True, multi_output=True), checked
    )


def _add(first: Moments, *rest: Moments) -> Moments:
    return sum(rest, first)
