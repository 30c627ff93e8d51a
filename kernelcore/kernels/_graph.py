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

from kernelcore import _parameters as check
from kernelcore._native import core
from kernelcore._references import References
from kernelcore._samples import as_objects
from kernelcore._types import Array, Samples
from kernelcore.kernels._algebra import Kernel
from kernelcore.kernels._graphs import Graphs
from kernelcore.kernels._rows import (
    FeatureSide,
    bind_features,
    count_rows,
    positions_in,
    sorted_rows,
)

MOST_DEPTH = 1000
# decay times the squared spectral radius. At this value the series needs 20,000 terms.
MOST_WALK_RATIO = 0.998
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


class WeisfeilerLehman(_GraphKernel):
    """The sum over rounds 0 to `depth` of the dot product of label counts.

    Each round gives a node a new label for its label together with its neighbours' labels.
    """

    def __init__(self, depth: int = 3) -> None:
        self.depth = depth

    def _features(self, graphs: Graphs) -> Samples:
        rounds = [graphs.labels, *(each.labels for each in self._refinements(graphs))]
        return _label_counts(graphs, rounds)

    def _refinements(self, graphs: Graphs) -> Iterator[core.Refinement]:
        for _ in range(check.whole("depth", self.depth, at_least=0, at_most=MOST_DEPTH)):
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


class ShortestPath(_GraphKernel):
    """The dot product of counts of (label, label, distance) over ordered pairs of nodes."""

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


class RandomWalk(_GraphKernel):
    """The sum of all entries of (I - decay A)^-1, where A is the product graph's adjacency matrix.

    It counts pairs of walks of equal length t, weighted by decay^t; labels are not used. The graphs
    must be undirected, and for each, decay times its squared spectral radius must be below 0.998.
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
            if decay * growth.max() >= MOST_WALK_RATIO:
                raise ValueError(
                    f"decay={decay:g} is too large: the walks of graph {growth.argmax()} do not "
                    f"converge. It must be below {MOST_WALK_RATIO} over the squared spectral "
                    f"radius, which is at least {growth.max():.4g} and at most the largest degree "
                    "squared."
                )
            walks *= math.sqrt(decay)
            features.append(by_graph(walks))
            energy = by_graph(walks**2)
        return np.column_stack(features)
