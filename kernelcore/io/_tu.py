"""The TU Dortmund format for collections of graphs."""

import itertools
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._types import Array
from kernelcore.io._lines import Line, read_lines


def read_tu(folder: str | os.PathLike[str]) -> tuple[list[tuple[sp.csr_array, Array]], Array]:
    """The graphs of a folder, as pairs (adjacency, labels), and their targets.

    It reads NAME_A.txt (an edge "i, j" a line, nodes numbered from 1), NAME_graph_indicator.txt
    (each node's graph), NAME_node_labels.txt (without it, all labels are 0) and
    NAME_graph_labels.txt or, for regression, NAME_graph_attributes.txt. Edges are undirected. Other
    files are not read.
    """
    folder = Path(folder)
    found = [path.name for path in folder.iterdir() if path.name.endswith("_A.txt")]
    found = [name for name in found if not name.startswith(".")]
    if len(found) != 1:
        raise ValueError(f"{folder} must hold one file named NAME_A.txt; it has {len(found)}.")

    def path_of(kind: str) -> Path:
        return folder / f"{found[0].removesuffix('A.txt')}{kind}.txt"

    if path_of("graph_attributes").exists() and not path_of("graph_labels").exists():
        y = _table(path_of("graph_attributes"), float, None)[0]
    else:
        y = _table(path_of("graph_labels"), int, 1)[0]
    owner = _owners(path_of("graph_indicator"), len(y))
    labels = _labels(path_of("node_labels"), len(owner))
    edges = _edges(path_of("A"), owner)

    order = np.argsort(owner, kind="stable")
    ends = np.argsort(order)[np.concatenate([edges, edges[:, ::-1]])]
    adjacency = sp.csr_array((np.ones(len(ends), bool), ends.T), (len(owner), len(owner)))
    adjacency = adjacency.astype(np.int64)
    starts = np.searchsorted(owner[order], np.arange(len(y) + 1)).tolist()
    graphs = [(adjacency[i:j, i:j], labels[order[i:j]]) for i, j in itertools.pairwise(starts)]
    return graphs, y[:, 0] if y.shape[1] == 1 else y


def _table(path: Path, kind: type, width: int | None) -> tuple[Array, list[Line]]:
    """Lines of `width` numbers; if that is None, of as many as the first has."""
    if not path.is_file():
        raise ValueError(f"{path} is missing.")
    lines, rows = read_lines(path), []
    for line in lines:
        fields = line.text.replace(",", " ").split()
        width = width or len(fields) or 1
        try:
            row = [float(field) for field in fields]
        except ValueError:
            row = []
        if len(row) != width or not all(map(_is_whole if kind is int else math.isfinite, row)):
            raise line.error(
                f"expected {width} {'whole ' * (kind is int)}number{'s' * (width > 1)}"
            )
        rows.append(row)
    return np.array(rows, kind).reshape(len(rows), width or 1), lines


def _is_whole(value: float) -> bool:
    """`numpy.savetxt` writes whole numbers as 1.0e+00."""
    return abs(value) < 2**53 and value.is_integer()


def _require(good: Any, lines: list[Line], problem: str) -> None:
    if not good.all():
        raise lines[good.argmin()].error(problem)


def _owners(path: Path, graphs: int) -> Array:
    table, lines = _table(path, int, 1)
    owner = table[:, 0] - 1
    _require(
        (owner >= 0) & (owner < graphs),
        lines,
        f"expected one of the {graphs} graphs that have a target",
    )
    if not lines or owner.max() != graphs - 1:
        last = lines[-1].number if lines else 1
        raise ValueError(
            f"{path}, line {last}: the file ends with no node of graph {graphs}, which has a "
            "target."
        )
    return owner


def _labels(path: Path, nodes: int) -> Array:
    if not path.exists():
        return np.zeros(nodes, np.int64)
    table, lines = _table(path, int, None)
    if len(lines) != nodes:
        last = lines[min(nodes, len(lines) - 1)].number if lines else 1
        raise ValueError(f"{path}, line {last}: there are {len(lines)} labels for {nodes} nodes.")
    return (
        table[:, 0]
        if table.shape[1] == 1
        else np.unique(table, axis=0, return_inverse=True)[1].ravel()
    )


def _edges(path: Path, owner: Array) -> Array:
    table, lines = _table(path, int, 2)
    edges = table - 1
    _require(
        ((edges >= 0) & (edges < len(owner))).all(axis=1),
        lines,
        f"expected nodes from 1 to {len(owner)}",
    )
    _require(owner[edges[:, 0]] == owner[edges[:, 1]], lines, "the edge joins two different graphs")
    return edges
