"""Kernels on sequences of graphs.

A graph is a NetworkX graph, with labels in the node attribute "label", or a pair (adjacency,
labels) of a square matrix, dense or sparse, and a sequence or None. A non-zero entry is an edge;
weights are not used. In a directed graph, a node's neighbours are those that its edges lead to.
"""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.references import References
from kernelcore._validation.samples import as_objects
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._algebra import Kernel
from kernelcore.kernels._docstrings import KERNEL_DESCRIPTIONS
from kernelcore.kernels._graph_input import Graphs
from kernelcore.kernels._rows import (
    FeatureSide,
    bind_features,
    count_rows,
    positions_in,
    sorted_rows,
)

MAX_DEPTH = 1000
# decay times the squared spectral radius. At this value the series needs 20,000 terms.
MAX_WALK_RATIO = 0.998
# The kernel is at least 1, so terms below 1e-19 and falling do not change its bits. Both factors of
# a term are below the first number where the two sides are counted together; else one is below the
# second, and the other at most a graph's number of nodes.
_NEGLIGIBLE_WALKS, _NEGLIGIBLE_WALKS_ALONE = 3e-10, 1e-24

# The features of queries, given the references' number for each of the queries' labels, or -1.
_QueryFeatures = Callable[[Graphs, Array], sp.csr_array]


class _GraphKernel(Kernel):
    _uses_labels = True

    @abstractmethod
    def _features(self, graphs: Graphs) -> Samples: ...

    @abstractmethod
    def _reference_features(self, references: Graphs) -> tuple[sp.csr_array, _QueryFeatures]:
        """Their features, and a way to find those of queries, as `FeatureSide` takes them."""

    def _binder(self, Y: Samples) -> Callable[[list[Any]], core.Operator]:
        references = Graphs.of(as_objects(Y), 0, uses_labels=self._uses_labels)
        rows, features_of = self._reference_features(references)
        side = FeatureSide(rows)
        numbers = {name: number for number, name in enumerate(references.label_names)}
        examples = list({type(name): name for name in numbers}.values())

        def bind(samples: list[Any]) -> core.Operator:
            queries = Graphs.of(
                samples, len(samples), uses_labels=self._uses_labels, other_labels=examples
            )
            known = np.array([numbers.get(name, -1) for name in queries.label_names], np.intp)
            return side.against(features_of(queries, known))

        return bind

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
        if isinstance(Y, References):
            return Y.derived(self, self._binder)(as_objects(X))
        samples, split = as_objects(X), None
        if Y is not None:
            samples, split = samples + as_objects(Y), len(samples)
        graphs = Graphs.of(samples, split, uses_labels=self._uses_labels)
        return bind_features(self._features(graphs), split)


@with_descriptions(KERNEL_DESCRIPTIONS)
class WeisfeilerLehman(_GraphKernel):
    """The Weisfeiler-Lehman subtree kernel, which compares graphs by their nodes' neighbourhoods.

    In round 0, the nodes have their given labels. Each further round gives a node a new label that
    stands for its label together with the multiset of its neighbours' labels. The kernel is ::

        k(G, H) = sum over rounds r = 0, ..., depth and labels l of count(r, l, G) count(r, l, H),

    where `count(r, l, G)` is the number of nodes of `G` that have the label `l` in round `r`. It is
    positive definite. In a directed graph, a node's neighbours are those that its edges lead to.

    {graphs}

    {graph_warnings}

    {evaluation}

    Parameters
    ----------
    depth : int, default=3
        The number of rounds of relabelling, from 0 to 1,000. A label of round `r` describes the
        graph up to `r` edges from its node. With 0, only the counts of the given labels matter.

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

    def __init__(self, depth: int = 3) -> None:
        self.depth = depth

    def _features(self, graphs: Graphs) -> Samples:
        rounds = [graphs.labels, *(each.labels for each in self._refinements(graphs))]
        return _label_counts(graphs, rounds)

    def _refinements(self, graphs: Graphs) -> Iterator[core.Refinement]:
        for _ in range(check.whole("depth", self.depth, at_least=0, at_most=MAX_DEPTH)):
            yield (refinement := core.Refinement(graphs))
            graphs = dataclasses.replace(graphs, labels=refinement.labels)

    def _reference_features(self, references: Graphs) -> tuple[sp.csr_array, _QueryFeatures]:
        refinements = list(self._refinements(references))
        rounds = [references.labels, *(each.labels for each in refinements)]
        rows, firsts = _label_counts(references, rounds), _first_features(rounds)
        width = rows.shape[1]

        def features_of(queries: Graphs, known: Array) -> sp.csr_array:
            own = [queries.labels, *(each.labels for each in self._refinements(queries))]
            recognised = [known[queries.labels]]
            for refinement in refinements:
                recognised.append(refinement.recognise(queries, recognised[-1]))
            theirs, new = np.column_stack(recognised), width + _first_features(own)
            features = np.where(theirs < 0, np.column_stack(own) + new[:-1], theirs + firsts[:-1])
            return count_rows(features.ravel(), queries.graph_starts * len(own), int(new[-1]))

        return rows, features_of


def _first_features(rounds: list[Array]) -> Array:
    """The feature of each round's label 0, and then the number of features."""
    return np.cumsum([0, *(labels.max(initial=-1) + 1 for labels in rounds)])


def _label_counts(graphs: Graphs, rounds: list[Array]) -> sp.csr_array:
    firsts = _first_features(rounds)
    features = np.column_stack(rounds)
    features += firsts[:-1]
    return count_rows(features.ravel(), graphs.graph_starts * len(rounds), int(firsts[-1]))


@with_descriptions(KERNEL_DESCRIPTIONS)
class ShortestPath(_GraphKernel):
    """The shortest-path kernel, which compares graphs by the distances between labelled nodes.

    With `count(a, b, d, G)` as the number of ordered pairs of distinct nodes of `G` that have the
    labels `a` and `b` and a shortest path of `d` edges from the first to the second, it is ::

        k(G, H) = sum over all a, b and d of count(a, b, d, G) count(a, b, d, H).

    Pairs that no path connects are not counted, and in a directed graph a path follows the edges'
    direction. The kernel has no parameters and is positive definite. It visits all pairs of nodes
    in a graph, so it suits small graphs.

    {graphs}

    {graph_warnings}

    `k(X, Y)` returns the Gram matrix, and `k(X)` means `k(X, X)`. Invalid graphs raise a
    `ValueError`. So does a batch in which the squared number of distinct labels, times the total
    number of nodes, exceeds `2^62`.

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

    def _features(self, graphs: Graphs) -> Samples:
        return sorted_rows(*core.shortest_path_counts(graphs))

    def _reference_features(self, references: Graphs) -> tuple[sp.csr_array, _QueryFeatures]:
        """The core numbers a triple ((distance - 1) labels + first) labels + second."""
        counts, triples, starts = core.shortest_path_counts(references)
        distinct, features = np.unique(triples, return_inverse=True)
        width, labels = max(len(distinct), 1), len(references.label_names)

        def features_of(queries: Graphs, known: Array) -> sp.csr_array:
            counts, triples, starts = core.shortest_path_counts(queries)
            rest, second = np.divmod(triples, len(known))
            steps, first = np.divmod(rest, len(known))
            first, second = known[first], known[second]
            features = positions_in(distinct, (steps * labels + first) * labels + second)
            new = (features < 0) | (first < 0) | (second < 0)
            features[new] = width + np.arange(np.count_nonzero(new))
            return _rows_of(counts, features, starts, width + len(features))

        return _rows_of(counts, features, starts, width), features_of


def _rows_of(counts: Array, features: Array, starts: Array, width: int) -> sp.csr_array:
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
    `ValueError`. The kernel warns of NetworkX edges that are parallel or have a "weight" other
    than 1.

    {graphs}

    {evaluation}

    Parameters
    ----------
    decay : float, default=0.01
        The factor for each step of a walk, at least 0. A greater value gives long walks more
        weight. For the series to converge, `decay` times each graph's squared spectral radius must
        be below 0.998, or a `ValueError` is raised. The spectral radius is at most the largest
        degree, so the default is safe for degrees up to 9.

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

    _uses_labels = False

    def __init__(self, decay: float = 0.01) -> None:
        self.decay = decay

    def _features(self, graphs: Graphs) -> Samples:
        return self._walk_counts(graphs, _NEGLIGIBLE_WALKS)

    def _reference_features(self, references: Graphs) -> tuple[sp.csr_array, _QueryFeatures]:
        def features_of(graphs: Graphs, _: Array | None = None) -> sp.csr_array:
            return sp.csr_array(self._walk_counts(graphs, _NEGLIGIBLE_WALKS_ALONE))

        return features_of(references), features_of

    def _walk_counts(self, graphs: Graphs, negligible: float) -> Array:
        """Feature t is decay^(t / 2) times the number of walks of length t."""
        decay = check.real("decay", self.decay, at_least=0)
        adjacency, count = graphs.adjacency(), len(graphs.graph_starts) - 1
        if (adjacency != adjacency.T).nnz:
            raise ValueError("RandomWalk expects undirected graphs, whose adjacency is symmetric.")
        owner = np.repeat(np.arange(count), np.diff(graphs.graph_starts))

        def by_graph(values: Array) -> Array:
            return np.bincount(owner, values, count).astype(np.float64)

        walks = np.ones(len(owner))
        features, energy = [by_graph(walks)], by_graph(walks)
        while features[-1].max() > negligible:
            walks = adjacency @ walks
            # For a symmetric matrix, this ratio rises to the squared spectral radius.
            growth = by_graph(walks**2) / np.maximum(energy, 1e-200)
            if decay * growth.max() >= MAX_WALK_RATIO:
                raise ValueError(
                    f"decay={decay:g} is too large: the walks of graph {growth.argmax()} do not "
                    f"converge. It must be below {MAX_WALK_RATIO} over the squared spectral "
                    f"radius, which is at least {growth.max():.4g} and at most the largest degree "
                    "squared."
                )
            walks *= math.sqrt(decay)
            features.append(by_graph(walks))
            energy = by_graph(walks**2)
        return np.column_stack(features)
