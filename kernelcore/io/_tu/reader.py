"""Reading a folder of graphs in the TU Dortmund format."""

import itertools
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._files.lines import open_text, read_lines
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array

# These files have a line for each edge, node or graph, whether or not their values are used.
_PER_EDGE, _PER_NODE = ("edge_labels", "edge_attributes"), ("node_labels", "node_attributes")
_PER_GRAPH = ("graph_attributes",)


def read_tu(
    folder: str | os.PathLike[str], *, edge_labels: bool = False
) -> tuple[list[tuple[Any, ...]], Array]:
    """Read a collection of graphs, and their targets, in the TU Dortmund format.

    The nodes of the whole collection are numbered from 1, and so are the graphs. These files are
    read, where `NAME` is the name of the collection:

    - `NAME_A.txt` has an edge `i, j` on each line. Edges are undirected, and may be listed in one
      direction or in both.
    - `NAME_graph_indicator.txt` has a line for each node, with the number of its graph.
    - `NAME_node_labels.txt` has a line for each node, with its integer label. Without this file,
      all labels are 0. Labels of several columns become tuples.
    - `NAME_graph_labels.txt` has a line for each graph, with its integer class. Without this file,
      `NAME_graph_attributes.txt` gives real targets for regression.
    - `NAME_edge_labels.txt`, which is read only on request, has a line for each line of
      `NAME_A.txt`, with that edge's label.

    Edge attributes and node attributes are not returned.

    Parameters
    ----------
    folder : str or path-like
        The folder that holds the files of one collection.
    edge_labels : bool, default=False
        Whether to read the labels of the edges too, for `WeisfeilerLehman(edge_label="label")`.

    Returns
    -------
    graphs : list of tuple
        A pair `(adjacency, labels)` for each graph, as the graph kernels take it. `adjacency` is a
        symmetric `scipy.sparse.csr_array` of zeros and ones, and `labels` is an array with a label
        for each node. With `edge_labels`, a third item maps each listed edge `(i, j)` to its label.
    y : ndarray of shape (n_graphs,) or (n_graphs, n_targets)
        The classes or the targets. It has two dimensions only if a graph has several attributes.

    Raises
    ------
    ValueError
        If the folder does not hold exactly one `NAME_A.txt`, if another file that is needed is
        missing, if two files that describe the same edges, nodes or graphs differ in length, or if
        a file is damaged or contradicts another. The message names the file.
    OSError
        If the folder or a file cannot be read.

    See Also
    --------
    kernelcore.kernels.WeisfeilerLehman : A kernel on such graphs.

    Examples
    --------
    This collection has a path of three nodes and a single edge.

    >>> from pathlib import Path
    >>> from kernelcore.io import read_tu
    >>> folder = Path("TOY")
    >>> folder.mkdir()
    >>> _ = (folder / "TOY_A.txt").write_text("1, 2\\n2, 3\\n4, 5\\n")
    >>> _ = (folder / "TOY_graph_indicator.txt").write_text("1\\n1\\n1\\n2\\n2\\n")
    >>> _ = (folder / "TOY_graph_labels.txt").write_text("1\\n-1\\n")
    >>> graphs, y = read_tu(folder)
    >>> adjacency, labels = graphs[0]
    >>> adjacency.toarray().tolist(), labels.tolist()
    ([[0, 1, 0], [1, 0, 1], [0, 1, 0]], [0, 0, 0])
    >>> y.tolist()
    [1, -1]
    """
    folder, edge_labels = Path(folder), check.flag("edge_labels", edge_labels)
    # Case is ignored, as on Windows. Otherwise NAME_node_labels.TXT would be silently missed.
    names = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    paths = {name.lower(): folder / name for name in names}
    found = [name for name in names if name.endswith(("_A.txt", "_A.TXT"))]
    if len(found) != 1:
        raise ValueError(f"{folder} must hold one file named NAME_A.txt; it has {len(found)}.")

    def path_of(kind: str) -> Path:
        path = folder / f"{found[0][: -len('A.txt')]}{kind}.txt"
        return paths.get(path.name.lower(), path)

    if path_of("graph_attributes").exists() and not path_of("graph_labels").exists():
        targets = _Table(path_of("graph_attributes"), float, None)
    else:
        targets = _Table(path_of("graph_labels"), int, 1)
    indicator = _Table(path_of("graph_indicator"), int, 1)
    y, node_graph = targets.values, _graph_of_each_node(indicator, targets)
    edge_table, n_nodes = _Table(path_of("A"), int, 2), len(node_graph)
    edges, source = edge_table.values - 1, indicator.path.name
    are_nodes = ((edges >= 0) & (edges < n_nodes)).all(axis=1)
    edge_table.require(are_nodes, f"expected nodes from 1 to {n_nodes}, as many as {source} has")
    owners, others = node_graph[edges].T
    edge_table.require(owners == others, f"the edge joins two different graphs of {source}")
    for table, kinds in (edge_table, _PER_EDGE), (indicator, _PER_NODE), (targets, _PER_GRAPH):
        for path in filter(Path.is_file, map(path_of, kinds)):
            _require_same_length(path, table)
    labels = np.zeros(n_nodes, np.int64)
    if path_of("node_labels").exists():
        labels = _Table(path_of("node_labels"), int, None).labels()

    order = np.argsort(node_graph, kind="stable")
    endpoints = np.argsort(order)[np.concatenate([edges, edges[:, ::-1]])]
    adjacency = sp.csr_array((np.ones(len(endpoints), bool), endpoints.T), (n_nodes, n_nodes))
    adjacency = adjacency.astype(np.int64)
    starts = np.searchsorted(node_graph[order], np.arange(len(y) + 1)).tolist()
    graphs: list[tuple[Any, ...]]
    graphs = [(adjacency[i:j, i:j], labels[order[i:j]]) for i, j in itertools.pairwise(starts)]
    if edge_labels:
        label_table = _Table(path_of("edge_labels"), int, None)
        graphs = [(*graph, {}) for graph in graphs]
        local = (endpoints[: len(edges)] - np.array(starts)[owners, None]).tolist()
        for line, owner, (i, j), label in zip(
            label_table.lines, owners, local, label_table.labels().tolist(), strict=True
        ):
            known = graphs[owner][2]
            if known.setdefault((i, j), label) != label or known.get((j, i), label) != label:
                raise line.error("this edge was listed before with another label")
    return graphs, y[:, 0] if y.shape[1] == 1 else y


class _Table:
    """A file with `width` numbers on each line. With None, the first line sets the width."""

    def __init__(self, path: Path, kind: type, width: int | None) -> None:
        if not path.is_file():
            raise ValueError(f"{path} is missing.")
        self.path, self.lines, rows = path, read_lines(path), []
        is_valid = _is_integer if kind is int else math.isfinite
        for line in self.lines:
            fields = line.text.removesuffix(",").split("," if "," in line.text[:-1] else None)
            width = width or len(fields) or 1
            try:
                row = [float(field) for field in fields]
            except ValueError:
                row = []
            if len(row) != width or not all(map(is_valid, row)):
                noun = "whole number" if kind is int else "number"
                raise line.error(f"expected {width} {noun}{'s' * (width > 1)}")
            rows.append(row)
        self.values: Array = np.array(rows, kind).reshape(len(rows), width or 1)

    def require(self, is_valid: Any, problem: str) -> None:
        """Raise an error that names the first line where `is_valid` is false."""
        if not is_valid.all():
            raise self.lines[is_valid.argmin()].error(problem)

    def labels(self) -> Array:
        if self.values.shape[1] == 1:
            return self.values[:, 0]
        # Numbering the distinct rows would give the same number to different labels in two folders.
        return np.fromiter(map(tuple, self.values.tolist()), object, len(self.lines))


def _is_integer(value: float) -> bool:
    """Test the value and not its spelling, since `numpy.savetxt` writes integers as 1.0e+00."""
    return abs(value) < 2**53 and value.is_integer()


def _graph_of_each_node(indicator: _Table, targets: _Table) -> Array:
    """Return the graph that each node belongs to, numbered from 0."""
    node_graph, n_graphs, lines = indicator.values[:, 0] - 1, len(targets.lines), indicator.lines
    indicator.require(
        (node_graph >= 0) & (node_graph < n_graphs),
        f"expected one of the {n_graphs} graphs that have a target in {targets.path.name}",
    )
    if not lines or node_graph.max() != n_graphs - 1:
        last = lines[-1].number if lines else 1
        raise ValueError(
            f"{indicator.path}, line {last}: the file ends with no node of graph {n_graphs}, which "
            f"has a target in {targets.path.name}."
        )
    return node_graph


def _require_same_length(path: Path, table: _Table) -> None:
    with open_text(path) as file:
        count = sum(not line.isspace() for line in file)
    if count != len(table.lines):
        raise ValueError(
            f"{path} has {count} lines, but {table.path.name} has {len(table.lines)}. They must "
            "match line for line, so one is cut short or belongs to another collection."
        )
