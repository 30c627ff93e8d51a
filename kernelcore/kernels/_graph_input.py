"""Validates the user's graphs and converts them to flat arrays."""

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
    """The disjoint union of several graphs, as compressed adjacency lists.

    Graph g has the nodes from graph_starts[g] up to graph_starts[g + 1]. Node i has the neighbours
    neighbours[edge_starts[i] : edge_starts[i + 1]] and the label label_names[labels[i]].
    """

    graph_starts: Array
    edge_starts: Array
    neighbours: Array
    labels: Array
    label_names: Sequence[Any]

    @classmethod
    def of(
        cls,
        graphs: list[Any],
        n_queries: int | None,
        *,
        uses_labels: bool,
        other_labels: Sequence[Any] = (),
    ) -> "Graphs":
        """Join the graphs, of which the first `n_queries` are compared with the rest.

        None means that all are compared with all. `other_labels` has examples of the labels in any
        further graphs with which the queries will be compared. Both serve only the warnings.
        """
        starts, neighbours, labels = zip(*map(read_graph, graphs, range(len(graphs))), strict=True)
        names, numbers = _encode_labels(labels)
        warn_of_edge_data(graphs, uses_labels=uses_labels)
        if uses_labels:
            warn_of_node_labels([*graphs, None], (*labels, other_labels), n_queries)
        graph_starts = np.cumsum([0, *map(len, labels)])
        edge_counts = list(map(len, neighbours))
        shifts = np.repeat(np.cumsum([0, *edge_counts[:-1]]), np.diff(graph_starts))
        ends = np.concatenate([each[1:] for each in starts]) + shifts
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


def read_graph(graph: Any, index: int) -> tuple[Array, Array, Any]:
    """Return one graph's CSR row pointers, its CSR column indices, and its nodes' labels."""
    if is_networkx(graph):
        position = {node: i for i, node in enumerate(graph)}
        adjacent = dict(graph.adjacency())
        lists = [[position[other] for other in adjacent[node]] for node in graph]
        flat = np.array([other for adjacent_nodes in lists for other in adjacent_nodes], np.intp)
        labels = [label for _, label in graph.nodes(data="label")]
        return np.cumsum([0, *map(len, lists)]), flat, labels
    if not isinstance(graph, tuple | list) or len(graph) != 2:
        raise ValueError(f"A graph is {_EXPECTED}; sample {index} is {type(graph).__name__}.")
    starts, neighbours = _edges(graph[0], index)
    nodes = len(starts) - 1
    labels = [None] * nodes if graph[1] is None else graph[1]
    if isinstance(labels, dict | set) or not hasattr(labels, "__len__") or len(labels) != nodes:
        raise ValueError(f"Graph {index} needs a sequence of {nodes} labels, one for each node.")
    return starts, neighbours, labels


def _edges(adjacency: Any, index: int) -> tuple[Array, Array]:
    if not sp.issparse(adjacency):
        adjacency = np.asarray(adjacency)
    shape = adjacency.shape
    if len(shape) != 2 or shape[0] != shape[1] or adjacency.dtype.kind not in "biuf":
        raise ValueError(
            f"A graph is {_EXPECTED}, with a square matrix of numbers; sample {index} has shape "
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
        raise ValueError(f"The adjacency matrix of graph {index} contains NaN.")
    return starts, neighbours


def _encode_labels(labels: tuple[Any, ...]) -> tuple[list[Any], Array]:
    """Return the distinct labels, and the position of each node's label among them."""
    if all(
        type(each) is np.ndarray and each.ndim == 1 and each.dtype.kind == "i" for each in labels
    ):
        distinct, positions = np.unique(np.concatenate(labels), return_inverse=True)
        return distinct.tolist(), positions
    numbers: dict[Any, int] = {}
    try:
        found = [numbers.setdefault(label, len(numbers)) for each in labels for label in each]
    except TypeError as error:
        raise ValueError(
            f"Node labels must be hashable, such as numbers or text: {error}."
        ) from None
    if any(label != label for label in numbers):
        raise ValueError("A node label is NaN.")
    return list(numbers), np.array(found, np.intp)
