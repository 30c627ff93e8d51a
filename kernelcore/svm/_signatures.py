"""A hash of each sample, by which `certify` finds training samples among held-out ones.

A row's signature is the dot product of its values, rounded to float32, with fixed random weights.
So it is the same for dense and sparse rows in either precision, and it moves little when a scaler
rounds differently. Saved models hold signatures: any change here needs a new format version.
"""

import functools
import zlib
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._backends.chunks import Chunks
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._graph_input import read_graph

# A model keeps 4,096 signatures (32 kB), or 4 for each support vector if that is more.
_DEFAULT_SIGNATURES, _SIGNATURES_PER_SUPPORT_VECTOR = 4096, 4
# It keeps fewer, down to the minimum, if computing them would read more entries of X than this.
_MAX_ENTRIES, _MIN_SIGNATURES = 2**19, 256
# Reading one graph takes about as long as this many entries of a dense row.
_GRAPH_ENTRIES = 2**13
# The weights repeat after this many columns.
_WEIGHT_TABLE_SIZE = 2**16


def sampled_signatures(X: Samples, positions: Array, n_support: int) -> Array:
    """Return the signatures of the samples at `positions`, or of a random subset of them."""
    affordable = _MAX_ENTRIES // max(_entries_per_sample(X), 1)
    wanted = max(_DEFAULT_SIGNATURES, _SIGNATURES_PER_SUPPORT_VECTOR * n_support)
    size = min(wanted, max(affordable, _MIN_SIGNATURES))
    chosen = positions[random_subset(len(positions), size)]
    is_all_here = len(chosen) == num_samples(X) and not isinstance(X, Chunks)
    return signatures(X if is_all_here else take(X, chosen))


def random_subset(count: int, size: int) -> Array:
    """Choose at most `size` of the indices below `count`, the same ones on every call.

    They are the indices with the smallest random weights.
    """
    if count <= size:
        return np.arange(count)
    keys = _random_weights(count)
    return np.flatnonzero(keys <= np.partition(keys, size - 1)[size - 1])[:size]


def signatures(X: Samples) -> Array:
    """Return a finite number for each sample. It is zero for an object of an unknown kind."""
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(X, list):
            return _random_projection(_object_signatures(X)[:, None])
        if sp.issparse(X):
            rows = (
                _zero_nonfinite(X.data.astype(np.float32)),
                X.indices & (_WEIGHT_TABLE_SIZE - 1),
                X.indptr,
            )
            return sp.csr_array(rows, (X.shape[0], _WEIGHT_TABLE_SIZE)) @ _weight_table()
        table = np.asarray(X).reshape(num_samples(X), -1)
        if table.dtype.kind not in "biuf":
            table = np.array([_object_signatures(column) for column in table.T.tolist()]).T
        return _random_projection(table)


def _entries_per_sample(X: Samples) -> int:
    if isinstance(X, list):
        return 1 if isinstance(X[0], str) else _GRAPH_ENTRIES
    return int(X.nnz if sp.issparse(X) else np.prod(X.shape)) // num_samples(X)


@functools.cache
def _weight_table() -> Array:
    """Return the fixed weights. NumPy promises never to change the stream of `RandomState`."""
    return np.random.RandomState(0).uniform(-1, 1, _WEIGHT_TABLE_SIZE)


def _random_weights(count: int) -> Array:
    return (
        _weight_table()[:count]
        if count <= _WEIGHT_TABLE_SIZE
        else np.resize(_weight_table(), count)
    )


def _zero_nonfinite(values: Array) -> Array:
    """Replace missing and infinite values by zero."""
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, 0)


def _random_projection(rows: Array) -> Array:
    """Multiply the rows by the weights. Unlike `@`, einsum does not wake BLAS's threads."""
    weights = _random_weights(rows.shape[1])
    rounded = rows.astype(np.float32, copy=False)
    sums = np.einsum("ij,j->i", rounded, weights)
    return (
        sums if np.isfinite(sums).all() else np.einsum("ij,j->i", _zero_nonfinite(rounded), weights)
    )


def _object_signatures(items: list[Any]) -> Array:
    return np.array([_object_signature(item) for item in items], np.float64)


def _object_signature(item: Any) -> float:
    if isinstance(item, str):
        item = item.encode(errors="surrogatepass")
    if isinstance(item, bytes):
        return zlib.crc32(item) / 2**32
    if isinstance(item, np.timedelta64):  # It counts as a Real, but most units have no float.
        item = item.item()
    if isinstance(item, Real):
        return float(item)
    if isinstance(item, np.ndarray) and item.dtype.kind in "biuf":
        return float(_random_projection(item.reshape(1, -1))[0])
    try:
        starts, neighbours, labels = read_graph(item, 0)
    except (ValueError, TypeError):  # It is not a graph, but an object for a user's own kernel.
        return 0.0
    # The order in which a node lists its neighbours must not matter.
    edges = np.repeat(np.arange(len(labels)), np.diff(starts)) * len(labels) + neighbours
    text = " ".join(map(str, labels)).encode(errors="surrogatepass")
    return zlib.crc32(np.sort(edges).astype("<i8").tobytes(), zlib.crc32(text)) / 2**32
