"""Signs that a file of a TU folder was cut short. The format states no counts to check."""

from pathlib import Path

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.io._lines import Line, read_lines

# Among this many nodes that all have edges, it is no chance that the very last one has none.
_MIN_CONNECTED_NODES = 100


def may_lack_digits(lines: list[Line]) -> bool:
    """Whether the file ends inside a number that is shorter than others in its column."""
    if lines[-1].ending:
        return False
    numbers = [line.text.replace(",", " ").split()[-1].lstrip("+-") for line in lines]
    if numbers[-1] == "0" and all(map(str.isdigit, numbers)):
        return False
    return len(numbers[-1]) < max(map(len, numbers))


def sign_of_lost_edges(edges: Array, owner: Array, companions: list[Path]) -> str | None:
    """A reason to think that edges are missing from the end of the list, if there is one.

    `owner` has each node's graph. The `companions` that exist have a line for each edge.
    """
    for path in filter(Path.is_file, companions):
        if (count := len(read_lines(path))) > len(edges):
            return f"it has {len(edges)} lines, but {path.name} has {count}"
    return _bare_tail(edges, owner) or _missing_reverses(edges, len(owner))


def _bare_tail(edges: Array, owner: Array) -> str | None:
    """Edges come graph by graph, so a cut leaves the last nodes without any."""
    # The node of a graph that has no other is not expected to have an edge.
    nodes = np.flatnonzero(np.bincount(owner)[owner] > 1)
    connected = np.flatnonzero(np.isin(nodes, edges))
    # The lengths of the runs of isolated nodes, of which the last ends the collection.
    runs = np.diff(connected, prepend=-1, append=len(nodes)) - 1
    longest_before = runs[:-1].max(initial=0)
    if runs[-1] <= longest_before:
        return None
    spans_a_graph = owner[nodes[-1]] not in owner[edges[:, 0]]
    if spans_a_graph or (longest_before == 0 and len(connected) >= _MIN_CONNECTED_NODES):
        first = nodes[-runs[-1]]
        return f"no node from {first + 1} on, starting in graph {owner[first] + 1}, has an edge"
    return None


def _missing_reverses(edges: Array, nodes: int) -> str | None:
    """A whole file lists every edge in both directions, or every edge in one."""
    edges = edges[edges[:, 0] != edges[:, 1]]
    one_way = ~np.isin(edges[:, 1] * nodes + edges[:, 0], edges[:, 0] * nodes + edges[:, 1])
    # Cutting a shuffled list of both directions in half leaves half of it without a reverse.
    if 0 < one_way.sum() < 0.75 * len(edges):
        i, j = edges[one_way.argmax()] + 1
        return (
            f"it lists some edges in both directions, but {one_way.sum()} in one only, such as "
            f"'{i}, {j}'. All are read as undirected"
        )
    return None
