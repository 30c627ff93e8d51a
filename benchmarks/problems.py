"""Data that need no files: scikit-learn's bundled sets, and generated ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler, normalize, scale

Matrix = Any  # a NumPy array or a SciPy sparse matrix
Graph = tuple[sp.csr_array, NDArray]  # adjacency and node labels


@dataclass(frozen=True)
class Split:
    X: Matrix
    y: NDArray
    X_test: Matrix
    y_test: NDArray

    @classmethod
    def of(cls, X: Matrix, y: NDArray, training_rows: int | None = None) -> "Split":
        """Shuffled, with four fifths for training unless `training_rows` is given."""
        order = np.random.RandomState(0).permutation(len(y))
        train, test = np.split(order, [training_rows or int(0.8 * len(y))])
        return cls(X[train], y[train], X[test], y[test])

    def standardised(self) -> "Split":
        scaler = StandardScaler().fit(self.X.astype(float))
        X, X_test = (scaler.transform(part.astype(float)) for part in (self.X, self.X_test))
        return Split(X, self.y, X_test, self.y_test)

    def first(self, rows: int | None, test_rows: int | None = None) -> "Split":
        return Split(self.X[:rows], self.y[:rows], self.X_test[:test_rows], self.y_test[:test_rows])

    def astype(self, dtype: str) -> "Split":
        return Split(self.X.astype(dtype), self.y, self.X_test.astype(dtype), self.y_test)

    @property
    def shape(self) -> str:
        return "{:,} x {:,}".format(*self.X.shape)


def bundled(name: str) -> Split:
    return Split.of(*getattr(datasets, f"load_{name}")(return_X_y=True)).standardised()


def classification(rows: int, features: int = 20, count: int = 2) -> Split:
    X, y = datasets.make_classification(
        rows, features, n_informative=10, n_classes=count, flip_y=0.02, random_state=0
    )
    return Split.of(X, y).standardised()


def regression(rows: int) -> Split:
    X, y = datasets.make_friedman1(rows, noise=1, random_state=0)
    return Split.of(X, scale(y)).standardised()


def embeddings(rows: int = 10_000, features: int = 384, count: int = 60) -> Split:
    """Overlapping classes on the unit sphere, near a subspace of 40 dimensions."""
    rng = np.random.default_rng(0)
    hidden, y = datasets.make_blobs(rows, 40, centers=rng.normal(size=(count, 40)), random_state=0)
    X = hidden @ rng.normal(size=(40, features)) + 4 * rng.normal(size=(rows, features))
    return Split.of(normalize(X), y)


def documents(rows: int = 7000, words: int = 20_000, topics: int = 8, length: int = 80) -> Split:
    """TF-IDF rows of words that follow Zipf's law. A fifth of the words depend on the topic."""
    rng = np.random.default_rng(0)
    y = rng.integers(topics, size=rows)
    ranks = (words ** rng.random((rows, length))).astype(int)
    drawn = (ranks + 101 * y[:, None] * (rng.random(ranks.shape) < 0.2)) % words
    owners = np.repeat(np.arange(rows), length)
    counts = sp.csr_matrix((np.ones(drawn.size), (owners, drawn.ravel())), (rows, words))
    return Split.of(TfidfTransformer().fit_transform(counts), y)


def dna(count: int = 3000, length: int = 60) -> list[str]:
    return ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (count, length))]


def trees(count: int = 2000) -> list[Graph]:
    """Trees of 10 to 49 nodes with skewed labels, about as large as small molecules."""
    rng = np.random.default_rng(0)
    graphs = []
    for size in rng.integers(10, 50, count):
        children = np.arange(1, size)
        parents = rng.integers(np.maximum(children - 4, 0), children)
        edges = sp.csr_array((np.ones(size - 1), (children, parents)), (size, size))
        graphs.append(((edges + edges.T).tocsr(), rng.geometric(0.6, size)))
    return graphs


def fingerprints(count: int = 8000, bits: int = 2048) -> NDArray:
    return np.random.default_rng(0).random((count, bits)) < 0.02


def random_walks(count: int = 150, steps: int = 150) -> NDArray:
    return np.random.default_rng(0).normal(0, 0.2, (count, steps)).cumsum(axis=1)
