"""Prediction from the nearest samples in feature space."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from kernelcore import _parameters as check
from kernelcore import _progress
from kernelcore._distances import nearest
from kernelcore._labels import encode_labels
from kernelcore._learner import KernelLearner
from kernelcore._native import core
from kernelcore._offsets import recentred, warn_if_digits_are_lost
from kernelcore._samples import count_of, take
from kernelcore._targets import as_targets
from kernelcore._types import Array, Samples

__all__ = ["KernelNeighborsClassifier", "KernelNeighborsRegressor", "NearestMedoid"]


class NearestMedoid(ClassifierMixin, KernelLearner):
    """Each class is stood for by its medoid: the member with the least total distance to the rest.

    A fitted model has `medoid_indices_` and `medoids_`, in the order of `classes_`.
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        verbose: bool | int = False,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        """Find each class's medoid."""
        X = self._training_samples(X)
        self.classes_, labels = encode_labels(y, count_of(X))
        kernel = recentred(self._make_kernel(X, np.ones(len(labels))), X)
        operator, medoids = kernel._for_distances(X, None), []
        diagonal = operator.diagonal()
        warn_if_digits_are_lost(kernel, X, operator, diagonal)
        with _progress.counting(
            check.verbosity(self.verbose), self, len(self.classes_), "class"
        ) as report:
            for label in range(len(self.classes_)):
                medoids.append(core.best_medoid(operator, np.flatnonzero(labels == label)))
                if report:
                    report(label + 1, 0)
        self.medoid_indices_ = np.array(medoids)
        self.medoids_, self._diagonal = (
            self._kept(X, self.medoid_indices_),
            diagonal[medoids],
        )
        self.kernel_ = kernel
        return self

    def predict(self, X: Samples) -> Array:
        """The class of the nearest medoid."""
        X = self._queries(X)
        references = self._references(X, self.medoids_, self.medoid_indices_)
        return self.classes_[
            nearest(self.kernel_, X, references, self._diagonal, 1, distances=False)[0][:, 0]
        ]


class _Neighbors(KernelLearner):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        verbose: bool | int = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.verbose = verbose

    def kneighbors(
        self, X: Samples | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """(distances, positions) of each query's nearest training samples, the nearest first.

        Without X, the queries are the training samples, and none is its own neighbour.
        """
        queries = None if X is None and self.__sklearn_is_fitted__() else self._queries(X)
        own, available = queries is None, self.n_samples_fit_ - (queries is None)
        count = check.whole(
            "n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors, at_least=1
        )
        if count > available:
            raise ValueError(
                f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {count}, n_samples_fit "
                f"= {available}."
            )
        references = self.X_fit_ if own else self._references(queries, self.X_fit_, None)
        total = self.n_samples_fit_ if own else count_of(queries)
        with _progress.counting(self.verbose, self, total, "row") as report:
            positions, distances = nearest(
                self.kernel_,
                queries,
                references,
                self._diagonal,
                count + own,
                distances=return_distance,
                report=report,
            )
            if report:
                report(total, 0)
        others = np.ones(positions.shape, bool)
        if own:  # among enough equal samples, a sample may not have found itself
            others = positions != np.arange(total)[:, None]
            others[others.all(axis=1), -1] = False
        positions = positions[others].reshape(total, count)
        return (
            positions if distances is None else (distances[others].reshape(total, count), positions)
        )

    def _remember(self, X: Samples) -> None:
        check.whole("n_neighbors", self.n_neighbors, at_least=1)
        check.choice("weights", self.weights, ("uniform", "distance"))
        check.verbosity(self.verbose)
        self.n_samples_fit_ = count_of(X)
        kernel = recentred(self._make_kernel(X, np.ones(self.n_samples_fit_)), X)
        operator = kernel._for_distances(X, None)
        self._diagonal = operator.diagonal()
        if kernel._nearness(X, None) is None:  # otherwise the kernel's values are not used
            warn_if_digits_are_lost(kernel, X, operator, self._diagonal)
        self.X_fit_ = take(X, np.arange(self.n_samples_fit_))
        self.kernel_ = kernel

    def _shares(self, X: Samples | None) -> tuple[Array, Array]:
        """The neighbours, and their shares of the say. Those at distance zero have it all."""
        if check.choice("weights", self.weights, ("uniform", "distance")) == "uniform":
            positions = self.kneighbors(X, return_distance=False)
            return positions, np.full(positions.shape, 1 / positions.shape[1])
        distances, positions = self.kneighbors(X)
        weights = np.divide(
            distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0
        )
        return positions, weights / weights.sum(axis=1, keepdims=True)


class KernelNeighborsClassifier(ClassifierMixin, _Neighbors):
    """A vote of the `n_neighbors` nearest samples: "uniform", or by inverse "distance"."""

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        """Remember the samples."""
        X = self._training_samples(X)
        self.classes_, self._labels = encode_labels(y, count_of(X))
        self._remember(X)
        return self

    def predict_proba(self, X: Samples | None) -> Array:
        """Each class's share of the vote, in the order of `classes_`."""
        positions, shares = self._shares(X)
        votes = np.zeros((len(positions), len(self.classes_)))
        np.add.at(votes, (np.arange(len(votes))[:, None], self._labels[positions]), shares)
        return votes

    def predict(self, X: Samples | None) -> Array:
        """The class with the greatest share; among equals, the first."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


class KernelNeighborsRegressor(MultiOutputMixin, RegressorMixin, _Neighbors):
    """The mean target of the `n_neighbors` nearest samples: "uniform", or by inverse "distance"."""

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        """Remember the samples."""
        X = self._training_samples(X)
        self._targets = as_targets(y, count_of(X), numeric=True, many=True).copy()
        self._remember(X)
        return self

    def predict(self, X: Samples | None) -> Array:
        """The neighbours' weighted mean."""
        positions, shares = self._shares(X)
        return np.einsum("ij,ij...->i...", shares, self._targets[positions])
