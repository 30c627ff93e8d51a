"""Copies of samples for a fitted model, which later edits of the originals do not reach."""

from collections.abc import Hashable
from copy import copy, deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.kinds import GramRows
from kernelcore._validation.samples import is_networkx, take
from kernelcore._validation.tables import is_pandas
from kernelcore._validation.types import Array, Samples

_IMMUTABLE = frozenset({str, bytes, int, float, bool, type(None)})


def take_owned(X: Samples, positions: Array) -> Samples:
    """Like `take`, but also copy the objects in a list or a table, such as graphs."""
    taken = take(np.asarray(X) if isinstance(X, GramRows) else X, positions)
    return owned(taken) if isinstance(taken, list) else _with_owned_entries(taken)


def owned(value: Any) -> Any:
    """Copy containers, arrays and graphs to any depth, and other objects unless they are hashable.

    A hashable object either does not change or is known by its identity. In the second case a copy
    would not equal the original, as a label or as a key of a table that a user's kernel reads.
    """
    kind = type(value)
    if kind is list or kind is tuple:
        return kind(value if _IMMUTABLE.issuperset(map(type, value)) else map(owned, value))
    if kind is dict:
        if _IMMUTABLE.issuperset(map(type, value.values())):
            return value.copy()
        return {key: owned(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) or is_pandas(value):
        return _with_owned_entries(value.copy())
    if sp.issparse(value):  # SciPy's own copy validates the matrix, which takes most of its time.
        vars(matrix := copy(value)).update(owned(vars(value)))
        return matrix
    if is_networkx(value):
        return _owned_graph(value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(owned, value))
    return value if isinstance(value, Hashable) else deepcopy(value)


def _with_owned_entries(table: Any) -> Any:
    """Replace the objects in a new array or DataFrame by copies."""
    if isinstance(table, np.ndarray) and table.dtype == object:
        table.flat[:] = np.fromiter(map(owned, table.flat), object, table.size)
    elif is_pandas(table) and table.ndim == 2:
        for column in np.flatnonzero(table.dtypes == np.dtype(object)):
            table.iloc[:, column] = _with_owned_entries(table.iloc[:, column].to_numpy(copy=True))
    return table


def _owned_graph(graph: Any) -> Any:
    """Copy the dicts in which NetworkX keeps a graph.

    `graph.copy()` takes as long as a whole fit, and shares the values of attributes.
    """
    result = object.__new__(kind := type(graph))
    # Left out are cached views, which are properties of the class, and the graph behind a subgraph.
    kept = {name: item for name, item in vars(graph).items() if not hasattr(kind, name)}
    vars(result).update(kept, _graph=None, __networkx_cache__={}, graph=owned(graph.graph))
    result._node = {node: owned(data) if data else {} for node, data in graph._node.items()}
    # Both ends of an edge hold the same dict of its attributes.
    rows: dict[Any, dict[Any, Any]] = {}
    earlier = {} if graph.is_directed() else rows
    for u, row in graph.adjacency():
        rows[u] = {
            v: earlier[v][u] if v in earlier else owned(dict(data)) if data else {}
            for v, data in row.items()
        }
    result._adj = rows
    if graph.is_directed():
        result._succ = rows
        result._pred = {v: {u: rows[u][v] for u in row} for v, row in graph._pred.items()}
    return result
