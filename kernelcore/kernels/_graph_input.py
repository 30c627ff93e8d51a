"""Validates the user's graphs and converts them to flat arrays."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelcore._persistence.names import PickledByName
from kernelcore._validation.samples import is_networkx as is_networkx
from kernelcore._validation.types import Array
from kernelcore.kernels._graph_labels import (
    check_edge_data,
    check_edge_labels,
    check_node_labels,
    has_edge_labels,
    refusal,
)

_EXPECTED = "a NetworkX graph or a pair (adjacency, labels)"


class LabelNames(NamedTuple):
    """The attributes that hold the labels of nodes and of edges. None means that none are read."""

    node: str | None = "label"
    edge: str | None = None


@dataclass(frozen=True)
class AttributedGraph(PickledByName):
    """What a saved model keeps of a NetworkX graph whose kernels read attributes by name.

    Each attribute has a value, or None, for each node or for each entry of `neighbours`.
    """

    starts: Array
    neighbours: Array
    node_attributes: dict[str, list[Any]]
    edge_attributes: dict[str, list[Any]]

    @classmethod
    def of(cls, graph: Any, names: Collection[LabelNames]) -> "AttributedGraph":
        starts, neighbours, _ = read_graph(graph, 0)
        nodes = sorted({"label", *(each.node for each in names if each.node is not None)})
        edges = sorted({each.edge for each in names if each.edge is not None})
        return cls(
            starts,
            neighbours,
            {name: _node_attribute(graph, name) for name in nodes},
            {name: _edge_attribute(graph, name) for name in edges},
        )


@dataclass(frozen=True)
class Graphs:
    """The disjoint union of several graphs, as compressed adjacency lists.

    Graph g has the nodes from graph_starts[g] up to graph_starts[g + 1]. Node i has the neighbours
    neighbours[edge_starts[i] : edge_starts[i + 1]] and the label whose entry in `node_numbers` is
    labels[i]. If the labels of edges are read, `edge_labels` has one for each of the `neighbours`.
    """

    graph_starts: Array
    edge_starts: Array
    neighbours: Array
    labels: Array
    node_numbers: dict[Any, int]
    edge_labels: Array
    edge_numbers: dict[Any, int]

    @classmethod
    def of(
        cls,
        graphs: list[Any],
        n_queries: int | None,
        names: LabelNames,
        *,
        strict: bool,
        others: "Graphs | None" = None,
    ) -> "Graphs":
        """Join the graphs, of which the first `n_queries` are compared with the rest.

        None means that all are compared with all. `others` are any further graphs with which the
        queries will be compared. Both serve only the refusals that `strict` asks for.
        """
        read = [read_graph(graph, i, names.node, strict=strict) for i, graph in enumerate(graphs)]
        starts, neighbours, labels = zip(*read, strict=True)
        nodes = _encode_labels(labels, "node")
        edges = np.empty(0, np.intp), dict[Any, int]()
        other_labels, other_edge_labels = others._label_examples if others else ([], [])
        if names.edge is not None:
            by_graph = tuple(
                _edge_labels(graph, index, names.edge, *read[index][:2])
                for index, graph in enumerate(graphs)
            )
            edges = _encode_labels(by_graph, "edge")
            if strict:
                check_edge_labels((*by_graph, other_edge_labels), n_queries)
        if strict and names.node is not None:
            check_node_labels([*graphs, None], (*labels, other_labels), n_queries)
        if strict:
            check_edge_data(graphs, names.edge, uses_labels=names.node is not None)
        graph_starts = np.cumsum([0, *map(len, labels)])
        edge_counts = list(map(len, neighbours))
        shifts = np.repeat(np.cumsum([0, *edge_counts[:-1]]), np.diff(graph_starts))
        ends = np.concatenate([each[1:] for each in starts]) + shifts
        edge_starts = np.concatenate([[0], ends, ends[-1:] if len(ends) else [0]])
        joined = np.concatenate(neighbours) + np.repeat(graph_starts[:-1], edge_counts)
        return cls(graph_starts, edge_starts, joined, *nodes, *edges)

    @cached_property
    def _label_examples(self) -> list[list[Any]]:
        """One label of each type, for the nodes and for the edges, which is enough for refusals."""
        both = self.node_numbers, self.edge_numbers
        return [list({type(label): label for label in labels}.values()) for labels in both]

    def numbers_of_labels(self, other: "Graphs") -> Array:
        """Return the number that each label of the other's nodes has here, or -1 if it has none."""
        return np.array([self.node_numbers.get(label, -1) for label in other.node_numbers], np.intp)

    def adjacency(self) -> sp.csr_array:
        nodes = len(self.labels)
        entries = np.ones(len(self.neighbours)), self.neighbours, self.edge_starts[: nodes + 1]
        return sp.csr_array(entries, (nodes, nodes))


def read_graph(
    graph: Any, index: int, name: str | None = "label", *, strict: bool = False
) -> tuple[Array, Array, Any]:
    """Return one graph's CSR row pointers, its CSR column indices, and its nodes' labels."""
    if is_networkx(graph):
        position = dict(zip(graph, itertools.count()))
        rows = list(map(dict(graph.adjacency()).__getitem__, position))
        flat = np.fromiter(map(position.__getitem__, itertools.chain.from_iterable(rows)), np.intp)
        starts = np.fromiter(itertools.accumulate(map(len, rows), initial=0), np.intp)
        labels = None if name is None else _node_attribute(graph, name)
    elif isinstance(graph, AttributedGraph):
        starts, flat = graph.starts, graph.neighbours
        labels = (
            None if name is None else graph.node_attributes.get(name, [None] * (len(starts) - 1))
        )
    else:
        return _read_tuple(graph, index, reads_labels=name is not None, strict=strict)
    if labels and name != "label" and any(label is None for label in labels):
        raise ValueError(
            f"node_label is {name!r}, but a node of graph {index} lacks that attribute."
        )
    return starts, flat, labels or [None] * (len(starts) - 1)


def _read_tuple(
    graph: Any, index: int, *, reads_labels: bool, strict: bool
) -> tuple[Array, Array, Any]:
    is_sequence = isinstance(graph, tuple | list)
    if not is_sequence or not (len(graph) == 2 or has_edge_labels(graph)):
        triple = " A third item must be a dict from each edge (i, j) to its label."
        advice = triple if is_sequence and len(graph) == 3 else ""
        raise ValueError(
            f"A graph is {_EXPECTED}; sample {index} is {type(graph).__name__}.{advice}"
        )
    starts, neighbours = _edges(graph[0], index, strict=strict)
    nodes = len(starts) - 1
    labels = [None] * nodes if graph[1] is None else graph[1]
    if isinstance(labels, dict | set) or not hasattr(labels, "__len__") or len(labels) != nodes:
        raise ValueError(f"Graph {index} needs a sequence of {nodes} labels, one for each node.")
    return starts, neighbours, labels if reads_labels else [None] * nodes


def _node_attribute(graph: Any, name: str) -> list[Any]:
    return [attributes.get(name) for _, attributes in graph.nodes(data=True)]


def _edge_attribute(graph: Any, name: str) -> list[Any]:
    """List an attribute in the order of `read_graph`. Parallel edges give the set of theirs."""
    adjacent = dict(graph.adjacency())
    edges = (edge for node in graph for edge in adjacent[node].values())
    if not graph.is_multigraph():
        return [edge.get(name) for edge in edges]
    by_edge = ({each.get(name) for each in parallel.values()} for parallel in edges)
    return [None if None in found else _as_one_label(found) for found in by_edge]


def _as_one_label(labels: set[Any]) -> Any:
    return labels.pop() if len(labels) == 1 else tuple(sorted(labels, key=repr))


def _edge_labels(graph: Any, index: int, name: str, starts: Array, neighbours: Array) -> list[Any]:
    if is_networkx(graph):
        labels = _edge_attribute(graph, name)
    elif isinstance(graph, AttributedGraph):
        labels = graph.edge_attributes.get(name, [None])
    else:
        given = graph[2] if has_edge_labels(graph) else {}
        sources = np.repeat(np.arange(len(starts) - 1), np.diff(starts)).tolist()
        pairs = zip(sources, neighbours.tolist(), strict=True)
        labels = [given[i, j] if (i, j) in given else given.get((j, i)) for i, j in pairs]
    if any(label is None for label in labels):
        raise ValueError(
            f"edge_label is {name!r}, but an edge of graph {index} has no label. In NetworkX it "
            "needs that attribute. A pair (adjacency, labels) needs a third item, a dict from each "
            "edge (i, j) to its label, as read_tu(folder, edge_labels=True) gives."
        )
    return labels


def _edges(adjacency: Any, index: int, *, strict: bool) -> tuple[Array, Array]:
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
        starts, values = np.searchsorted(rows, np.arange(shape[0] + 1)), adjacency[rows, neighbours]
    else:
        if (
            adjacency.format != "csr"
            or not adjacency.has_canonical_format
            or np.count_nonzero(adjacency.data) < len(adjacency.data)
        ):
            adjacency = sp.csr_array(adjacency, copy=True)
            adjacency.sum_duplicates()
            adjacency.eliminate_zeros()
        starts, neighbours, values = adjacency.indptr, adjacency.indices, adjacency.data
    if values.dtype.kind != "b" and np.count_nonzero(values != 1):
        if np.isnan(values).any():
            raise ValueError(f"The adjacency matrix of graph {index} contains NaN.")
        if strict:
            raise refusal(
                f"The adjacency matrix of graph {index} has weights, such as "
                f"{values[values != 1][0]:g}, which no graph kernel reads",
                "Pass only zeros and ones",
            )
    return starts, neighbours


def _encode_labels(labels: tuple[Any, ...], owner: str) -> tuple[Array, dict[Any, int]]:
    """Return the number of each label, and the distinct labels in order, each with its number."""
    if all(
        type(each) is np.ndarray and each.ndim == 1 and each.dtype.kind == "i" for each in labels
    ):
        distinct, positions = np.unique(np.concatenate(labels), return_inverse=True)
        return positions, dict(zip(distinct.tolist(), itertools.count()))
    numbers: dict[Any, int] = {}
    try:
        found = [numbers.setdefault(label, len(numbers)) for each in labels for label in each]
    except TypeError as error:
        raise ValueError(
            f"{owner.capitalize()} labels must be hashable, such as numbers or text: {error}."
        ) from None
    if any(label != label for label in numbers):
        raise ValueError(f"{'An' if owner == 'edge' else 'A'} {owner} label is NaN.")
    return np.array(found, np.intp), numbers
