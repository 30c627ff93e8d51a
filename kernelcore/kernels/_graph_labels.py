"""Refusals of graphs that hold data which a kernel would not read, or labels that cannot match."""

import functools
from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any

import numpy as np

from kernelcore._validation.samples import is_networkx


def has_edge_labels(graph: Any) -> bool:
    """Tell whether the graph is a triple (adjacency, labels, labels of the edges)."""
    return isinstance(graph, tuple | list) and len(graph) == 3 and isinstance(graph[2], Mapping)


def refusal(problem: str, remedy: str) -> ValueError:
    return ValueError(f"{problem}. {remedy}, or give the kernel strict=False to ignore this.")


def check_edge_data(graphs: list[Any], edge_label: str | None, *, uses_labels: bool) -> None:
    """Refuse edges that say more than which nodes are joined, and than their `edge_label`.

    A weight of 1 says nothing more, and `networkx.from_numpy_array` gives it to every edge. Labels
    of edges matter only to a kernel that reads those of nodes, and has been told of none on edges.
    """
    uses_labels = uses_labels and edge_label is None
    if uses_labels and any(map(has_edge_labels, graphs)):
        raise refusal(
            "The graphs have labels on their edges, which the kernel would not read",
            'Use WeisfeilerLehman with edge_label="label"',
        )
    names: set[Any] = set()
    for graph in filter(is_networkx, graphs):
        edges = [edge for _, adjacent in graph.adjacency() for edge in adjacent.values() if edge]
        if graph.is_multigraph():
            if any(len(parallel) > 1 for parallel in edges):
                raise refusal(
                    "The graphs have parallel edges, which would count as one",
                    "Convert them with networkx.Graph or networkx.DiGraph",
                )
            edges = [edge for parallel in edges for edge in parallel.values()]
        if uses_labels:
            names.update(set().union(*edges) - {"weight"})
        if not all(_is_one(edge["weight"]) for edge in edges if "weight" in edge):
            names.add("weight")
    if names := names - {edge_label}:
        raise refusal(
            f"The graphs have the edge attributes {_listed(names)}, which the kernel does not read",
            "Name one as the edge_label of WeisfeilerLehman",
        )


def check_node_labels(graphs: list[Any], labels: tuple[Any, ...], n_queries: int | None) -> None:
    """Refuse labels that are missing from some nodes, or that another attribute may hold.

    `labels` has each graph's labels, with None for a node that has none. The first `n_queries`
    graphs are compared with the rest. None means that all are compared with all.
    """
    kinds = [_kinds(each) for each in labels]
    unlabelled = [i for i, each in enumerate(kinds) if "None" in each]
    names = {
        name
        for graph in filter(is_networkx, (graphs[i] for i in unlabelled))
        for _, attributes in graph.nodes(data=True)
        if attributes.get("label") is None
        for name in attributes
        if name != "label"
    }
    if names:
        raise ValueError(
            f"Nodes with the attributes {_listed(names)} have no 'label'. Name the attribute that "
            "holds the labels as node_label, or pass node_label=None to ignore them."
        )
    if unlabelled and set().union(*kinds) != {"None"}:
        first = unlabelled[0]
        is_query = n_queries is None or first < n_queries
        which = f"graph {first}" if is_query else "the training graphs"
        raise refusal(
            f"Some nodes have a label and others, as in {which}, have none", "Label every node"
        )
    if n_queries is not None:
        _check_kinds("node", kinds, n_queries)


def check_edge_labels(labels: tuple[Any, ...], n_queries: int | None) -> None:
    if n_queries is not None:
        _check_kinds("edge", [_kinds(each) for each in labels], n_queries)


def _check_kinds(owner: str, kinds: list[set[str]], n_queries: int) -> None:
    """Refuse labels whose types differ between the two sides."""
    queries, references = set().union(*kinds[:n_queries]), set().union(*kinds[n_queries:])
    if queries and references and queries.isdisjoint(references):
        raise refusal(
            f"The {owner} labels of the queries are {' and '.join(sorted(queries))}, but those of "
            f"the training graphs are {' and '.join(sorted(references))}, so none of them match",
            "Convert them to one type",
        )


def _kinds(labels: Any) -> set[str]:
    """Return the kinds of label in a graph. Labels of different kinds are never equal."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf":
        return {"numbers"} if len(labels) else set()
    return set(map(_kind, set(map(type, labels))))


@functools.lru_cache(maxsize=64)
def _kind(label_type: type) -> str:
    if issubclass(label_type, Number | np.bool_):
        return "numbers"
    if issubclass(label_type, str):
        return "strings"
    if issubclass(label_type, tuple):
        return "tuples"
    return "None" if label_type is type(None) else "objects"


def _is_one(weight: Any) -> bool:
    return isinstance(weight, (int, float, np.generic)) and bool(weight == 1)


def _listed(names: Iterable[Any]) -> str:
    return ", ".join(sorted(map(repr, names)))
