"""Dask arrays. Dask is imported only once one has been passed in."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcore._samples import as_vectors
from kernelcore._targets import as_targets, as_weights
from kernelcore._types import Array
from kernelcore.ridge._moments import Moments, Plan

# Sums are added up in a tree with this many branches.
_BRANCHES = 4


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__") and hasattr(X, "chunks")


def whole_rows(X: Any) -> Any:
    """X in chunks of whole rows, whose sizes are known."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array of samples by features; got {X.ndim}D.")
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    if 0 in X.shape:
        raise ValueError(f"X has shape {X.shape}; at least 1 sample and 1 feature are required.")
    return X.rechunk({0: tuple(size for size in X.chunks[0] if size), 1: -1})


def alongside(X: Any, values: Any, name: str) -> Any:
    """Targets or weights in the chunks of X."""
    values = importlib.import_module("dask.array").asarray(values)
    if np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if values.shape[:1] != X.shape[:1]:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {len(X)} and {name} has shape "
            f"{values.shape}."
        )
    return values.rechunk((X.chunks[0], *values.shape[1:]))


def fetch(X: Any, positions: Array) -> Array:
    order = np.argsort(positions)
    return as_vectors(X[positions[order]].compute()[np.argsort(order)])


def moments(plan: Plan, X: Any, y: Any, weights: Any) -> Moments:
    """Each worker sums its own chunks. Every task is pure, so a lost one is simply run again."""
    delayed = importlib.import_module("dask").delayed
    shared = delayed(plan, traverse=False)
    chunks = zip(*(array.to_delayed().ravel() for array in (X, y, weights)), strict=True)
    sums = [delayed(_chunk_moments)(shared, *chunk) for chunk in chunks]
    while len(sums) > 1:
        sums = [delayed(_add)(*sums[i : i + _BRANCHES]) for i in range(0, len(sums), _BRANCHES)]
    return sums[0].compute()


def map_rows(predict: Callable[[Array], Array], X: Any, target_shape: tuple[int, ...]) -> Any:
    meta = np.empty((0,) * (1 + len(target_shape)))
    if target_shape:
        return X.map_blocks(predict, chunks=(X.chunks[0], target_shape), meta=meta)
    return X.map_blocks(predict, drop_axis=1, meta=meta)


def _chunk_moments(plan: Plan, X: Array, y: Array, weights: Array) -> Moments:
    checked = as_weights(weights, len(X)) if weights.any() else weights
    return plan.moments(as_vectors(X), as_targets(y, len(X), numeric=True, many=True), checked)


def _add(first: Moments, *rest: Moments) -> Moments:
    return sum(rest, first)
