"""Benchmarks of kernel matrices on vectors, strings and graphs."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import checks
import numpy as np
from measurement import Calls, Settings, Stage
from numpy.typing import NDArray
from problems import Graph, Split
from scipy.sparse.csgraph import shortest_path
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from kernelcore import kernels

# A matrix on vectors is checked in every 50th row, and one on other samples in 12 of them.
CHECK_EVERY, CHECKED_SAMPLES = 50, 12


def _numpy_rbf(X: NDArray, Y: NDArray, gamma: float) -> NDArray:
    """Compute the RBF kernel with one matrix product, and then only operations in place."""
    exponents = (X * (2 * gamma)) @ Y.T
    exponents -= gamma * np.einsum("ij,ij->i", X, X)[:, None]
    exponents -= gamma * np.einsum("ij,ij->i", Y, Y)
    return np.exp(exponents, out=exponents)


def _exact_rows(X: NDArray, Y: NDArray, gamma: float) -> NDArray:
    return rbf_kernel(X[::CHECK_EVERY].astype(float), Y.astype(float), gamma)


def rbf_matrix(settings: Settings, features: int) -> Iterator[Stage]:
    sides = np.random.default_rng(0).normal(size=(2, 10_000, features))
    (X, Y), gamma = sides[:, : settings.max_rows].astype(settings.dtype), 1 / features
    peers = {"scikit-learn": rbf_kernel, "NumPy": _numpy_rbf}
    calls: Calls = {name: partial(peer, X, Y, gamma) for name, peer in peers.items()}
    timings = settings.run(partial(kernels.RBF(gamma), X, Y), calls, keep_peer_results=False)
    limit = settings.limit(1e-12, 1e-5)
    check = checks.close(timings.result[::CHECK_EVERY], _exact_rows(X, Y, gamma), limit)
    yield Stage("matrix", f"{len(X):,} x {features}", timings, check)


def rbf_product(settings: Settings, data: Split, vectors: tuple[int, ...] = ()) -> Iterator[Stage]:
    data = settings.prepared(data)
    X, gamma = data.X, 1 / data.X.shape[1]
    v = np.random.default_rng(0).normal(size=(len(X), *vectors)).astype(settings.dtype)

    def in_blocks() -> list[NDArray]:
        step = 1024 if vectors else 64
        return [_numpy_rbf(X[at : at + step], X, gamma) @ v for at in range(0, len(X), step)]

    timings = settings.run(lambda: kernels.RBF(gamma).operator(X) @ v, {"NumPy": in_blocks})
    limit = settings.limit(1e-11, 1e-4)
    check = checks.close(timings.result[::CHECK_EVERY], _exact_rows(X, X, gamma) @ v, limit)
    yield Stage("product", data.shape, timings, check)


def _normalised_matrix(
    settings: Settings,
    kernel: kernels.Kernel,
    samples: Sequence[Any],
    peers: Calls,
    features_of: Callable[[Any], Counter[Any]],
) -> Iterator[Stage]:
    """Times the matrix, and checks it against the features that the kernel's definition gives."""
    timings = settings.run(partial(kernel.normalized(), samples), peers, keep_peer_results=False)
    chosen = np.linspace(0, len(samples) - 1, CHECKED_SAMPLES, dtype=int)
    features = [features_of(samples[i]) for i in chosen]
    K = np.array([[sum(a[key] * b[key] for key in a) for a in features] for b in features], float)
    exact = K / np.sqrt(np.outer(K.diagonal(), K.diagonal()))
    check = checks.close(timings.result[np.ix_(chosen, chosen)], exact, 1e-12)
    noun = "strings" if isinstance(samples[0], str) else "graphs"
    yield Stage("matrix", f"{len(samples):,} {noun}", timings, check)


def spectrum(settings: Settings, strings: list[str], k: int = 5) -> Iterator[Stage]:
    strings = strings[: settings.max_rows]

    def with_scikit_learn() -> NDArray:
        counts = CountVectorizer(analyzer="char", ngram_range=(k, k)).fit_transform(strings)
        unit = normalize(counts)
        return (unit @ unit.T).toarray()

    def words(text: str) -> Counter[Any]:
        return Counter(text[at : at + k] for at in range(len(text) - k + 1))

    peers: Calls = {"scikit-learn": with_scikit_learn}
    return _normalised_matrix(settings, kernels.Spectrum(k), strings, peers, words)


def mismatch(settings: Settings, strings: list[str], k: int = 10) -> Iterator[Stage]:
    def neighbours(text: str) -> Counter[Any]:
        found: Counter[Any] = Counter()
        for word in (text[at : at + k] for at in range(len(text) - k + 1)):
            near = {word[:at] + letter + word[at + 1 :] for at in range(k) for letter in "ACGT"}
            found.update(near)
        return found

    strings = [text for text in strings if set(text) <= set("ACGT")][:1000][: settings.max_rows]
    return _normalised_matrix(settings, kernels.Mismatch(k, 1), strings, {}, neighbours)


def subsequence(
    settings: Settings, strings: list[str], length: int = 3, decay: float = 0.5
) -> Iterator[Stage]:
    strings, peers = strings[:500][: settings.max_rows], {}
    if strkernels := settings.peer("strkernels"):
        # It runs the same recursion, but adds up all lengths, so its values differ.
        peer = strkernels.SubsequenceStringKernel(maxlen=length, ssk_lambda=decay)
        peers["strkernels"] = lambda: peer(np.array(strings), np.array(strings))

    def subsequences(text: str) -> Counter[Any]:
        weights: Counter[Any] = Counter()
        for places in itertools.combinations(range(len(text)), length):
            weights["".join(text[at] for at in places)] += decay ** (places[-1] - places[0] + 1)
        return weights

    kernel = kernels.Subsequence(length, decay)
    return _normalised_matrix(settings, kernel, strings, peers, subsequences)


def _grakel(settings: Settings, name: str, graphs: list[Graph], **parameters: int) -> Calls:
    if not (grakel := settings.peer("grakel")):
        return {}
    edge_lists = [
        [set(map(tuple, np.transpose(edges.nonzero()).tolist())), dict(enumerate(labels.tolist()))]
        for edges, labels in graphs
    ]
    peer = getattr(grakel, name)(normalize=True, **parameters)
    return {"GraKeL": partial(peer.fit_transform, edge_lists)}


def weisfeiler_lehman(settings: Settings, graphs: list[Graph], depth: int = 5) -> Iterator[Stage]:
    graphs = graphs[: settings.max_rows]
    numbers: dict[Any, int] = {}

    def subtrees(graph: Graph) -> Counter[Any]:
        neighbours, labels = graph[0].tolil().rows, graph[1].tolist()
        counts = Counter((0, label) for label in labels)
        for level in range(1, depth + 1):
            signatures = [
                (own, *sorted(labels[other] for other in around))
                for own, around in zip(labels, neighbours, strict=True)
            ]
            labels = [numbers.setdefault(each, len(numbers)) for each in signatures]
            counts.update((level, label) for label in labels)
        return counts

    peers = _grakel(settings, "WeisfeilerLehman", graphs, n_iter=depth)
    return _normalised_matrix(settings, kernels.WeisfeilerLehman(depth), graphs, peers, subtrees)


def shortest_paths(settings: Settings, graphs: list[Graph]) -> Iterator[Stage]:
    graphs = graphs[: settings.max_rows]

    def paths(graph: Graph) -> Counter[Any]:
        lengths, labels = shortest_path(graph[0].toarray(), unweighted=True), graph[1]
        connected = np.argwhere(np.isfinite(lengths) & (lengths > 0))
        return Counter((labels[i], labels[j], lengths[i, j]) for i, j in connected)

    peers = _grakel(settings, "ShortestPath", graphs)
    return _normalised_matrix(settings, kernels.ShortestPath(), graphs, peers, paths)
