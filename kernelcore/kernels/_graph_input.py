"""Users' graphs as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.samples import is_networkx as is_networkx
from kernelcore._validation.types import Array
from kernelcore.kernels._graph_labels import warn_of_edge_data, warn_of_node_labels

_EXPECTED = "a NetworkX graph or a pair (adjacency, labels)"


@dataclass(frozen=True)
class Graphs:
    """Many graphs as one, whose nodes are numbered graph by graph and labelled from 0."""

    graph_starts: Array
    edge_starts: Array
    neighbours: Array
    labels: Array
    label_names: Sequence[Any]  # by number

    @classmethod
    def of(
        cls,
        graphs: list[Any],
        split: int | None,
        *,
        uses_labels: bool,
        other_labels: Sequence[Any] = (),
    ) -> "Graphs":
        """The first `split` graphs are queries; None means that all are compared with all.

        `other_labels` has examples of the labels in any further graphs that the queries meet.
        """
        starts, neighbours, labels = zip(*map(read_graph, graphs, range(len(graphs))), strict=True)
        names, numbers = _numbered(labels)
        warn_of_edge_data(graphs, uses_labels=uses_labels)
        if uses_labels:
            warn_of_node_labels([*graphs, None], (*labels, other_labels), split)
        graph_starts = np.cumsum([0, *map(len, labels)])
        edge_counts = list(map(len, neighbours))
        shifts = np.repeat(np.cumsum([0, *edge_counts[:-1]]), np.diff(graph_starts))
        ends = np.concatenate([own[1:] for own in starts]) + shifts
        return cls(
            graph_starts,
            np.concatenate([[0], ends, ends[-1:] if len(ends) else [0]]),
            np.concatenate(neighbours) + np.repeat(graph_starts[:-1], edge_counts),
            numbers,
            names,
        )

    def adjacency(self) -> sp.csr_array:
        nodes = len(self.labels)
        entries = np.ones(len(self.neighbours)), self.neighbours, self.edge_starts[: nodes + 1]
        return sp.csr_array(entries, (nodes, nodes))


def read_graph(graph: Any, number: int) -> tuple[Array, Array, Any]:
    """Compressed lists of neighbours, and the nodes' labels."""
    if is_networkx(graph):
        position = {node: i for i, node in enumerate(graph)}
        adjacent = dict(graph.adjacency())
        lists = [[position[other] for other in adjacent[node]] for node in graph]
        flat = np.array([other for around in lists for other in around], np.intp)
        labels = [label for _, label in graph.nodes(data="label")]
        return np.cumsum([0, *map(len, lists)]), flat, labels
    if not isinstance(graph, tuple | list) or len(graph) != 2:
        raise ValueError(f"A graph is {_EXPECTED}; sample {number} is {type(graph).__name__}.")
    starts, neighbours = _edges(graph[0], number)
    nodes = len(starts) - 1
    labels = [None] * nodes if graph[1] is None else graph[1]
    if isinstance(labels, dict | set) or not hasattr(labels, "__len__") or len(labels) != nodes:
        raise ValueError(f"Graph {number} needs a sequence of {nodes} labels, one for each node.")
    return starts, neighbours, labels


def _edges(adjacency: Any, number: int) -> tuple[Array, Array]:
    if not sp.issparse(adjacency):
        adjacency = np.asarray(adjacency)
    shape = adjacency.shape
    if len(shape) != 2 or shape[0] != shape[1] or adjacency.dtype.kind not in "biuf":
        raise ValueError(
            f"A graph is {_EXPECTED}, with a square matrix of numbers; sample {number} has shape "
            f"{shape} and type {adjacency.dtype}."
        )
    if not sp.issparse(adjacency):
        rows, neighbours = np.nonzero(adjacency)
        starts, values = np.searchsorted(rows, np.arange(shape[0] + 1)), adjacency
    else:
        if (
            adjacency.format != "csr"
            or not adjacency.has_canonical_format
            or not adjacency.data.all()
        ):
            adjacency = sp.csr_array(adjacency, copy=True)
            adjacency.sum_duplicates()
            adjacency.eliminate_zeros()
        starts, neighbours, values = adjacency.indptr, adjacency.indices, adjacency.data
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise ValueError(f"The adjacency matrix of graph {number} contains NaN.")
    return starts, neighbours


def _numbered(labels: tuple[Any, ...]) -> tuple[list[Any], Array]:
    """The distinct labels, and each node's position among them."""
    if all(type(own) is np.ndarray and own.ndim == 1 and own.dtype.kind == "i" for own in labels):
        distinct, positions = np.unique(np.concatenate(labels), return_inverse=True)
        return distinct.tolist(), positions
    numbers: dict[Any, int] = {}
    try:
        found = [numbers.setdefault(label, len(numbers)) for own in labels for label in own]
    except TypeError as error:
        raise ValueError(
            f"Node labels must be hashable, such as numbers or text: {error}."
        ) from None
    if any(label != label for label in numbers):
        raise ValueError("A node label is NaN.")
    return list(numbers), np.array(found, np.intp)
