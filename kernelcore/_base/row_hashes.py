"""A hash of each sample, by which `bounds` recognises training samples.

A row's hash is the dot product of its values, rounded to float32, with fixed random weights. So it
is the same for dense and sparse rows in either precision. Unlike a hash of the bits, it also moves
little when a scaler gets the rows in another precision. Saved models hold these hashes: any change
here needs a new format version.
"""

import functools
import math
import zlib
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._runtime.slices import slices
from kernelcore._validation.samples import map_chunks, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._graph_input import read_graph

# Reading every graph again would add 30% to a fit, so only this many graphs or series are recorded.
_MAX_OBJECTS = 256
# The weights repeat after this many columns.
_N_WEIGHTS = 2**16
# Dense rows are rounded in blocks of this many entries, which stay in the processor's cache.
_BLOCK_ENTRIES = 2**17


def recorded_hashes(X: Samples, weights: Array) -> Array:
    """Return the hashes that a model keeps of its training samples whose weight is not zero."""
    used = np.flatnonzero(weights)
    if isinstance(X, list) and not isinstance(X[0], str):
        return row_hashes(take(X, used[random_subset(len(used), _MAX_OBJECTS)]))
    return np.concatenate(map_chunks(row_hashes, X))[used]


def random_subset(count: int, size: int) -> Array:
    """Choose at most `size` of the indices below `count`, the same ones on every call."""
    if count <= size:
        return np.arange(count)
    keys = np.resize(_weights(), count)
    return np.flatnonzero(keys <= np.partition(keys, size - 1)[size - 1])[:size]


def row_hashes(X: Samples) -> Array:
    """Return a finite number for each sample. It is zero for an object of an unknown kind."""
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(X, list):
            return _project(_object_hashes(X)[:, None])
        if sp.issparse(X):
            rows = _finite(X.data.astype(np.float32)), X.indices & (_N_WEIGHTS - 1), X.indptr
            return sp.csr_array(rows, (X.shape[0], _N_WEIGHTS)) @ _weights()
        table = np.asarray(X).reshape(len(X), math.prod(X.shape[1:]))
        if table.dtype.kind not in "biuf":
            table = np.array([_object_hashes(column) for column in table.T.tolist()]).T
        return _project(table)


@functools.cache
def _weights() -> Array:
    """Return the fixed weights. NumPy promises never to change the stream of `RandomState`."""
    return np.random.RandomState(0).uniform(-1, 1, _N_WEIGHTS)


def _finite(values: Array) -> Array:
    """Replace missing and infinite values by zero."""
    return values if (is_finite := np.isfinite(values)).all() else np.where(is_finite, values, 0)


def _project(rows: Array) -> Array:
    """Multiply the rows by the weights. Unlike `@`, einsum does not wake BLAS's threads."""
    sums, width = np.empty(len(rows)), rows.shape[1]
    weights = _weights()[:width] if width <= _N_WEIGHTS else np.resize(_weights(), width)
    for part in slices(len(rows), _BLOCK_ENTRIES // max(width, 1)):
        rounded = rows[part].astype(np.float32, copy=False)
        if not np.isfinite(np.einsum("ij,j->i", rounded, weights, out=sums[part])).all():
            sums[part] = np.einsum("ij,j->i", _finite(rounded), weights)
    return sums


def _object_hashes(items: list[Any]) -> Array:
    return np.array([_object_hash(item) for item in items], np.float64)


def _object_hash(item: Any) -> float:
    if isinstance(item, str):
        item = item.encode(errors="surrogatepass")
    if isinstance(item, bytes):
        return zlib.crc32(item) / 2**32
    if isinstance(item, np.timedelta64):  # It counts as a Real, but most units have no float.
        item = item.item()
    if isinstance(item, Real):
        return float(item)
    if isinstance(item, np.ndarray) and item.dtype.kind in "biuf":
        return float(_project(item.reshape(1, -1))[0])
    try:
        starts, neighbours, labels = read_graph(item, 0)
    except (ValueError, TypeError):  # It is not a graph, but an object for a user's own kernel.
        return 0.0
    # The order in which a node lists its neighbours must not matter.
    edges = np.repeat(np.arange(len(labels)), np.diff(starts)) * len(labels) + neighbours
    text = " ".join(map(str, labels)).encode(errors="surrogatepass")
    return zlib.crc32(np.sort(edges).astype("<i8").tobytes(), zlib.crc32(text)) / 2**32
