"""Kernels on sequences of graphs.

A graph is a NetworkX graph, or a pair (adjacency, labels) of a square matrix, dense or sparse, and
a sequence or None. A non-zero entry is an edge. In a directed graph, a node's neighbours are
those that its edges lead to.
"""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.references import References
from kernelcore._validation.samples import as_objects
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._feature_counts import (
    FeatureSide,
    UnaryCode,
    bind_features,
    count_rows,
    positions_in,
    sorted_rows,
)
from kernelcore.kernels._graph_input import Graphs, LabelNames
from kernelcore.kernels._kernel import Kernel

MAX_DEPTH = 1000
# This is the limit on decay times the squared spectral radius. At it, the series needs 20,000
# terms.
MAX_WALK_RATIO = 0.998
# The random walk kernel is at least 1, so decreasing terms below 1e-19 do not change its bits. A
# term is the product of two graphs' features. If both sides are counted together, both factors are
# below the first number. If one side is counted alone, its factor is below the second number, and
# the other factor is at most a graph's number of nodes.
_NEGLIGIBLE_WALKS, _NEGLIGIBLE_WALKS_ONE_SIDE = 3e-10, 1e-24

_QueryFeatures = Callable[[Graphs], sp.csr_array]


class _GraphKernel(Kernel):
    """Base class of the graph kernels, each of which is a dot product of explicit features."""

    # These defaults serve the kernels, and users' subclasses, whose constructors lack the
    # arguments.
    node_label: str | None = "label"
    edge_label: str | None = None
    strict = False

    @property
    def _label_names(self) -> LabelNames:
        for name in ("node_label", "edge_label"):
            if not isinstance(value := getattr(self, name), str | None):
                raise ValueError(
                    f"{name} must be the name of an attribute, or None; got {value!r}."
                )
        return LabelNames(self.node_label, self.edge_label)

    def _read(self, graphs: list[Any], n_queries: int | None, others: Graphs | None) -> Graphs:
        strict = check.flag("strict", self.strict)
        return Graphs.of(graphs, n_queries, self._label_names, strict=strict, others=others)

    @abstractmethod
    def _features(self, graphs: Graphs) -> Samples: ...

    @abstractmethod
    def _reference_features(self, references: Graphs) -> tuple[sp.csr_array, _QueryFeatures]:
        """Return the references' features, and a function that computes those of queries.

        A feature that only the queries have must be numbered after all those of the references.
        """

    def _query_binder(self, Y: Samples) -> Callable[[list[Any]], core.Operator]:
        """Compute Y's features once, and return a function from queries to their operator."""
        references = Graphs.of(as_objects(Y), 0, self._label_names, strict=False)
        rows, query_features = self._reference_features(references)
        side = FeatureSide(rows)

        def bind(samples: list[Any]) -> core.Operator:
            return side.against(query_features(self._read(samples, len(samples), references)))

        return bind

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        if isinstance(Y, References):
            return Y.derived(self, self._query_binder)(as_objects(X))
        samples, n_queries = as_objects(X), None
        if Y is not None:
            samples, n_queries = samples + as_objects(Y), len(samples)
        return bind_features(self._features(self._read(samples, n_queries, None)), n_queries)


@with_descriptions(KERNEL_DESCRIPTIONS)
class WeisfeilerLehman(_GraphKernel):
    """The Weisfeiler-Lehman subtree kernel, which compares graphs by their nodes' neighbourhoods.

    In round 0, the nodes have their given labels. Each further round gives a node a new label that
    stands for its label together with the multiset of its neighbours' labels. The kernel is ::

        k(G, H) = sum over rounds r = 0, ..., depth and labels l of count(r, l, G) count(r, l, H),

    where `count(r, l, G)` is the number of nodes of `G` that have the label `l` in round `r`. It is
    positive definite. In a directed graph, a node's neighbours are those that its edges lead to.

    {graphs}

    {evaluation}

    Parameters
    ----------
    depth : int, default=3
        The number of rounds of relabelling, from 0 to 1,000. A label of round `r` describes the
        graph up to `r` edges from its node. With 0, only the counts of the given labels matter.
    node_label : str or None, default="label"
        {node_label}
    edge_label : str or None, default=None
        The attribute that holds the labels of NetworkX edges, such as the types of bonds. Every
        edge must have it. Each neighbour's label is then paired with that of the edge that leads to
        it. For graphs that are given as triples, any name selects the third item. None ignores the
        labels of edges.
    optimal_assignment : bool, default=False
        Whether to take the lesser of the two counts, in place of their product. That is the score
        of the best matching between the two graphs' nodes (Kriege, Giscard and Wilson, 2016). It is
        positive definite too, and keeps frequent labels from dominating.
    strict : bool, default=True
        {strict}

    See Also
    --------
    ShortestPath : Compares the distances between labelled nodes.
    kernelcore.io.read_tu : Reads graphs in the TU Dortmund format.

    Examples
    --------
    For the paths C-O and C-O-C, round 0 gives `1 * 2` for C and `1 * 1` for O. In round 1, they
    share only the label of a C next to an O, which gives `1 * 2`.

    >>> from kernelcore.kernels import WeisfeilerLehman
    >>> short = ([[0, 1], [1, 0]], ["C", "O"])
    >>> long = ([[0, 1, 0], [1, 0, 1], [0, 1, 0]], ["C", "O", "C"])
    >>> WeisfeilerLehman(depth=1)([short], [long])
    array([[5.]])
    """

    optimal_assignment = False

    def __init__(
        self,
        depth: int = 3,
        *,
        node_label: str | None = "label",
        edge_label: str | None = None,
        optimal_assignment: bool = False,
        strict: bool = True,
    ) -> None:
        self.depth = depth
        self.node_label = node_label
        self.edge_label = edge_label
        self.optimal_assignment = optimal_assignment
        self.strict = strict

    def _unary_code(self, counts: sp.csr_array) -> UnaryCode | None:
        is_unary = check.flag("optimal_assignment", self.optimal_assignment)
        return UnaryCode(counts) if is_unary else None

    def _features(self, graphs: Graphs) -> Samples:
        features, offsets = _by_round(graphs, self._refinements(graphs))
        counts = _label_counts(graphs, features, offsets[-1])
        return unary(counts) if (unary := self._unary_code(counts)) else counts

    def _refinements(self, graphs: Graphs) -> Iterator[core.WeisfeilerLehmanStep]:
        for _ in range(check.integer("depth", self.depth, at_least=0, at_most=MAX_DEPTH)):
            yield (refinement := core.WeisfeilerLehmanStep(graphs))
            graphs = dataclasses.replace(graphs, labels=refinement.labels)

    def _reference_features(self, references: Graphs) -> tuple[sp.csr_array, _QueryFeatures]:
        refinements = list(self._refinements(references))
        features, offsets = _by_round(references, refinements)
        rows = _label_counts(references, features, offsets[-1])
        width, unary = rows.shape[1], self._unary_code(rows)

        def query_features(queries: Graphs) -> sp.csr_array:
            edge_numbers = references.edge_numbers
            known = [edge_numbers.get(name, len(edge_numbers)) for name in queries.edge_numbers]
            edge_labels = np.array(known, np.intp)[queries.edge_labels]
            renumbered = dataclasses.replace(queries, edge_labels=edge_labels)
            recognised = [references.numbers_of_labels(queries)[queries.labels]]
            for refinement in refinements:
                recognised.append(refinement.relabel(renumbered, recognised[-1]))
            shared = np.column_stack(recognised)
            own, own_offsets = _by_round(queries, self._refinements(queries))
            features = np.where(shared < 0, own + width, shared + offsets[:-1])
            counts = _label_counts(queries, features, width + own_offsets[-1])
            return unary(counts) if unary else counts

        return unary(rows) if unary else rows, query_features


def _by_round(graphs: Graphs, steps: Iterable[core.WeisfeilerLehmanStep]) -> tuple[Array, Array]:
    """Return each node's feature in each round, and where each round's features begin and end."""
    rounds = [graphs.labels, *(step.labels for step in steps)]
    offsets = np.cumsum([0, *(labels.max(initial=-1) + 1 for labels in rounds)])
    features = np.column_stack(rounds)
    features += offsets[:-1]
    return features, offsets


def _label_counts(graphs: Graphs, features: Array, bound: int) -> sp.csr_array:
    return count_rows(features.ravel(), graphs.graph_starts * features.shape[1], int(bound))


@with_descriptions(KERNEL_DESCRIPTIONS)
class ShortestPath(_GraphKernel):
    """The shortest-path kernel, which compares graphs by the distances between labelled nodes.

    With `count(a, b, d, G)` as the number of ordered pairs of distinct nodes of `G` that have the
    labels `a` and `b` and a shortest path of `d` edges from the first to the second, it is ::

        k(G, H) = sum over all a, b and d of count(a, b, d, G) count(a, b, d, H).

    Pairs that no path connects are not counted, and in a directed graph a path follows the edges'
    direction. The kernel is positive definite. It visits all pairs of nodes in a graph, so it suits
    small graphs.

    {graphs}

    `k(X, Y)` returns the Gram matrix, and `k(X)` means `k(X, X)`. Invalid graphs raise a
    `ValueError`. So does a batch in which the squared number of distinct labels, times the total
    number of nodes, exceeds `2^62`.

    Parameters
    ----------
    node_label : str or None, default="label"
        {node_label}
    strict : bool, default=True
        {strict}

    See Also
    --------
    WeisfeilerLehman : Compares the neighbourhoods of nodes, and suits larger graphs.
    kernelcore.io.read_tu : Reads graphs in the TU Dortmund format.

    Examples
    --------
    A path of three nodes has 4 ordered pairs at distance 1, and 2 at distance 2. A triangle has 6
    at distance 1.

    >>> from kernelcore.kernels import ShortestPath
    >>> path = ([[0, 1, 0], [1, 0, 1], [0, 1, 0]], None)
    >>> triangle = ([[0, 1, 1], [1, 0, 1], [1, 1, 0]], None)
    >>> ShortestPath()([path, triangle])
    array([[20., 24.],
           [24., 36.]])
    """

    def __init__(self, *, node_label: str | None = "label", strict: bool = True) -> None:
        self.node_label = node_label
        self.strict = strict

    def _features(self, graphs: Graphs) -> Samples:
        return sorted_rows(*core.shortest_path_counts(graphs))

    def _reference_features(self, references: Graphs) -> tuple[sp.csr_array, _QueryFeatures]:
        """The core encodes a path as ((distance - 1) * n_labels + first) * n_labels + second.

        Here `first` and `second` are the labels of its ends. The queries number their labels
        differently, so their paths are decoded and encoded again.
        """
        counts, triples, starts = core.shortest_path_counts(references)
        distinct, features = np.unique(triples, return_inverse=True)
        width, n_labels = max(len(distinct), 1), len(references.node_numbers)

        def query_features(queries: Graphs) -> sp.csr_array:
            reference_labels = references.numbers_of_labels(queries)
            counts, triples, starts = core.shortest_path_counts(queries)
            rest, second = np.divmod(triples, len(reference_labels))
            steps, first = np.divmod(rest, len(reference_labels))
            first, second = reference_labels[first], reference_labels[second]
            features = positions_in(distinct, (steps * n_labels + first) * n_labels + second)
            unseen = (features < 0) | (first < 0) | (second < 0)
            features[unseen] = width + np.arange(np.count_nonzero(unseen))
            return _csr_rows(counts, features, starts, width + len(features))

        return _csr_rows(counts, features, starts, width), query_features


def _csr_rows(counts: Array, features: Array, starts: Array, width: int) -> sp.csr_array:
    rows = sp.csr_array((counts.astype(np.float64), features, starts), (len(starts) - 1, width))
    rows.sort_indices()
    return rows


@with_descriptions(KERNEL_DESCRIPTIONS)
class RandomWalk(_GraphKernel):
    """The geometric random walk kernel, which counts pairs of walks of equal length in two graphs.

    With `walks(t, G)` as the number of walks of `t` edges in `G`, it is ::

        k(G, H) = sum over t = 0, 1, 2, ... of decay^t walks(t, G) walks(t, H).

    This equals the sum of all entries of `(I - decay A)^-1`, where `A` is the adjacency matrix of
    the direct product of the two graphs. The kernel is positive definite. It does not use the
    nodes' labels. The graphs must be undirected: an adjacency matrix that is not symmetric raises a
    `ValueError`.

    {graphs}

    {evaluation}

    Parameters
    ----------
    decay : float, default=0.01
        The factor for each step of a walk, at least 0. A greater value gives long walks more
        weight. For the series to converge, `decay` times each graph's squared spectral radius must
        be below 0.998, or a `ValueError` is raised. The spectral radius is at most the largest
        degree, so the default is safe for degrees up to 9.
    strict : bool, default=True
        Whether to raise a `ValueError` for parallel edges, and for weights other than 1. With
        False, such edges count as one plain edge.

    See Also
    --------
    WeisfeilerLehman : A graph kernel that uses the nodes' labels.
    kernelcore.io.read_tu : Reads graphs in the TU Dortmund format.

    Examples
    --------
    A single edge has 2 walks of every length, so its value with itself is `2 * 2 / (1 - decay)`.

    >>> from kernelcore.kernels import RandomWalk
    >>> edge = ([[0, 1], [1, 0]], None)
    >>> RandomWalk(decay=0.5)([edge]).round(6)
    array([[8.]])
    """

    node_label = None

    def __init__(self, decay: float = 0.01, *, strict: bool = True) -> None:
        self.decay = decay
        self.strict = strict

    def _features(self, graphs: Graphs) -> Samples:
        return self._walk_counts(graphs, _NEGLIGIBLE_WALKS)

    def _reference_features(self, references: Graphs) -> tuple[sp.csr_array, _QueryFeatures]:
        def query_features(graphs: Graphs) -> sp.csr_array:
            return sp.csr_array(self._walk_counts(graphs, _NEGLIGIBLE_WALKS_ONE_SIDE))

        return query_features(references), query_features

    def _walk_counts(self, graphs: Graphs, negligible: float) -> Array:
        """Return the features: number t is decay^(t / 2) times the number of walks of length t."""
        decay = check.real("decay", self.decay, at_least=0)
        adjacency, n_graphs = graphs.adjacency(), len(graphs.graph_starts) - 1
        if (adjacency != adjacency.T).nnz:
            raise ValueError("RandomWalk expects undirected graphs, whose adjacency is symmetric.")
        graph_of_node = np.repeat(np.arange(n_graphs), np.diff(graphs.graph_starts))

        def sum_by_graph(values: Array) -> Array:
            return np.bincount(graph_of_node, values, n_graphs).astype(np.float64)

        walks = np.ones(len(graph_of_node))
        features, squared_norms = [sum_by_graph(walks)], sum_by_graph(walks)
        while features[-1].max() > negligible:
            walks = adjacency @ walks
            # For a symmetric matrix, this ratio rises to the squared spectral radius.
            growth = sum_by_graph(walks**2) / np.maximum(squared_norms, 1e-200)
            if decay * growth.max() >= MAX_WALK_RATIO:
                raise ValueError(
                    f"decay={decay:g} is too large: the walks of graph {growth.argmax()} do not "
                    f"converge. It must be below {MAX_WALK_RATIO} over the squared spectral "
                    f"radius, which is at least {growth.max():.4g} and at most the largest degree "
                    "squared."
                )
            walks *= math.sqrt(decay)
            features.append(sum_by_graph(walks))
            squared_norms = sum_by_graph(walks**2)
        return np.column_stack(features)


def label_names_of(kernel: Kernel) -> set[LabelNames]:
    """Collect the attributes that the graph kernels within an expression read."""
    return {part._label_names for part in kernel._parts() if isinstance(part, _GraphKernel)}
