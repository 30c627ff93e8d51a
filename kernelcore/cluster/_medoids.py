"""k-medoids in feature space."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from kernelcore import _parameters as check
from kernelcore import _progress
from kernelcore._distances import nearest
from kernelcore._learner import KernelLearner
from kernelcore._native import core
from kernelcore._offsets import recentred, warn_if_digits_are_lost
from kernelcore._samples import count_of
from kernelcore._types import Array, Samples
from kernelcore.cluster._seeding import cluster_count, spread_seeds, warn_if_empty
from kernelcore.linalg._stored import stored_for

# The swap search usually takes this many passes over the matrix.
_PASSES = 3


class KernelKMedoids(ClusterMixin, KernelLearner):
    """The samples whose clusters have the least total distance in feature space.

    From a k-means++ start, it makes passes of FasterPAM's swap search until no swap of a medoid
    with another sample helps. A fitted model has `medoid_indices_` (always distinct),
    `cluster_centers_` (those samples), `labels_`, `inertia_` (the sum of distances) and `n_iter_`.
    With fewer distinct samples than clusters, the first of equal medoids takes their samples, with
    a warning.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        max_iter: int = 100,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Find the medoids; y is not used."""
        X = self._training_samples(X)
        weights = np.ones(count_of(X))
        count, max_iter = (
            cluster_count(self.n_clusters, len(weights)),
            check.whole("max_iter", self.max_iter, at_least=1),
        )
        check.seed(self.random_state)
        kernel = recentred(self._make_kernel(X, weights), X)
        operator = stored_for(kernel._for_distances(X, None), 1 if count == 1 else _PASSES)
        diagonal = operator.diagonal()
        warn_if_digits_are_lost(kernel, X, operator, diagonal)
        medoids = spread_seeds(
            operator, diagonal, weights, count, check_random_state(self.random_state)
        )
        with _progress.counting(check.verbosity(self.verbose), self, None, "pass") as report:
            for passes in range(1, max_iter + 1):
                if count == 1:
                    medoids, swaps = np.array([core.best_medoid(operator, None)]), 0
                else:
                    medoids, swaps = core.swap_medoids(operator, medoids)
                if report:
                    report(passes, 0)
                if swaps == 0:
                    break

        self.medoid_indices_, self.n_iter_ = np.sort(medoids), passes
        self.cluster_centers_, self._diagonal = (
            self._kept(X, self.medoid_indices_),
            diagonal[self.medoid_indices_],
        )
        self.kernel_ = kernel
        self.labels_ = self._nearest(X)
        own = operator.block(None, self.medoid_indices_)[np.arange(len(weights)), self.labels_]
        self.inertia_ = float(
            np.sqrt((diagonal + self._diagonal[self.labels_] - 2 * own).clip(min=0)).sum()
        )
        warn_if_empty(self.labels_, count)
        if swaps:
            message = (
                f"Swaps were still helping after max_iter={max_iter} passes, at an inertia of "
                f"{self.inertia_:.6g}. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Samples) -> Array:
        """The cluster with the nearest medoid."""
        return self._nearest(self._queries(X))

    def _nearest(self, X: Samples) -> Array:
        references = self._references(X, self.cluster_centers_, self.medoid_indices_)
        return nearest(self.kernel_, X, references, self._diagonal, 1, distances=False)[0][:, 0]
