"""Kernels on sequences of graphs.

A graph is a NetworkX graph, with labels in the node attribute "label", or a pair (adjacency,
labels) of a square matrix, dense or sparse, and a sequence or None. A non-zero entry is an edge;
weights are not used. In a directed graph, a node's neighbours are those that its edges lead to.
"""

import dataclasses
import math
from abc import abstractmethod

import numpy as np

from kernelcore import _parameters as check
from kernelcore._native import core
from kernelcore._samples import as_objects
from kernelcore._types import Array, Samples
from kernelcore.kernels._algebra import Kernel
from kernelcore.kernels._graphs import Graphs
from kernelcore.kernels._rows import bind_features, count_rows, sorted_rows

MOST_DEPTH = 1000
# decay times the squared spectral radius. At this value the series needs 20,000 terms.
MOST_WALK_RATIO = 0.998


class _GraphKernel(Kernel):
    _uses_labels = True

    @abstractmethod
    def _features(self, graphs: Graphs) -> Samples: ...

    def _bind(self, X: Samples, Y: Samples | None) -> core.Operator:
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
        depth = check.whole("depth", self.depth, at_least=0, at_most=MOST_DEPTH)
        rounds, bound = [], 0
        for done in range(depth + 1):
            if done:
                graphs = dataclasses.replace(graphs, labels=core.refined_labels(graphs))
            rounds.append(graphs.labels + bound)
            bound += int(graphs.labels.max(initial=-1)) + 1
        return count_rows(np.column_stack(rounds).ravel(), graphs.graph_starts * len(rounds), bound)


class ShortestPath(_GraphKernel):
    """The dot product of counts of (label, label, distance) over ordered pairs of nodes."""

    def _features(self, graphs: Graphs) -> Samples:
        return sorted_rows(*core.shortest_path_counts(graphs))


class RandomWalk(_GraphKernel):
    """The sum of all entries of (I - decay A)^-1, where A is the product graph's adjacency matrix.

    It counts pairs of walks of equal length t, weighted by decay^t; labels are not used. The graphs
    must be undirected, and for each, decay times its squared spectral radius must be below 0.998.
    """

    _uses_labels = False

    def __init__(self, decay: float = 0.01) -> None:
        self.decay = decay

    def _features(self, graphs: Graphs) -> Samples:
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
        # The kernel is at least 1, so later terms, below 1e-19 and falling, do not change its bits.
        while features[-1].max() > 3e-10:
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
