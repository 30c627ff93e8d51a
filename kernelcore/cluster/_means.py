"""k-means in feature space."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from kernelcore import _parameters as check
from kernelcore import _progress
from kernelcore._chunks import query_chunks
from kernelcore._distances import own_values
from kernelcore._learner import KernelLearner
from kernelcore._native import core
from kernelcore._offsets import recentred, warn_if_digits_are_lost
from kernelcore._samples import count_of
from kernelcore._targets import as_weights
from kernelcore._types import Array, Samples
from kernelcore.cluster._lloyd import Centres, lloyd
from kernelcore.cluster._seeding import cluster_count, spread_seeds, warn_if_empty
from kernelcore.kernels import Kernel
from kernelcore.linalg._stored import stored_for

# The first sums take one pass over the matrix, and the moves of samples about half of one.
_PASSES_PER_RUN = 1.5


class KernelKMeans(ClusterMixin, KernelLearner):
    """Lloyd's algorithm, with each centre the mean of its samples in feature space.

    It runs `n_init` times from a k-means++ start and keeps the best; `init` may instead be
    `n_clusters` samples to start from. A fitted model has `labels_` (which equal `predict(X)`),
    `inertia_` (the weighted sum of squared distances to the centres) and `n_iter_`. With fewer
    distinct samples than clusters, the other clusters stay empty, with a warning.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        init: Any = "k-means++",
        n_init: int = 5,
        max_iter: int = 1000,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters; y is not used."""
        X = self._training_samples(X)
        weights = as_weights(sample_weight, count_of(X))
        count = cluster_count(self.n_clusters, int(np.count_nonzero(weights)))
        runs, max_iter = (
            check.whole("n_init", self.n_init, at_least=1),
            check.whole("max_iter", self.max_iter, at_least=1),
        )
        check.seed(self.random_state)
        random = check_random_state(self.random_state)
        kernel = recentred(self._make_kernel(X, weights), X, weights)
        runs = runs if isinstance(self.init, str) else 1
        operator = stored_for(kernel._for_distances(X, None), _PASSES_PER_RUN * runs)
        diagonal, best = operator.diagonal(), None
        warn_if_digits_are_lost(kernel, X, operator, diagonal)
        with _progress.counting(check.verbosity(self.verbose), self, runs, "run") as report:
            for done in range(1, runs + 1):
                if isinstance(self.init, str):
                    check.choice("init", self.init, ["k-means++"])
                    seeds = spread_seeds(operator, diagonal, weights, count, random)
                    scores = diagonal[seeds] - 2 * operator.block(None, seeds)
                else:
                    scores = self._scores_of_init(kernel, X, count)
                run = lloyd(operator, diagonal, weights, scores, max_iter)
                best = run if best is None or run.inertia < best.inertia else best
                if report:
                    report(done, 0)
        assert best is not None
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.iterations
        centres = best.centres
        self._members, self._shares, self._norms = centres.members, centres.shares, centres.norms
        self.X_fit_ = self._kept(X, np.arange(len(weights)))
        self.kernel_ = kernel
        warn_if_empty(centres.members[weights > 0], count)
        if best.moving:
            warnings.warn(
                f"{best.moving} samples were still changing cluster after max_iter={max_iter}, at "
                f"an inertia of {best.inertia:.6g}. Raise max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: Samples) -> Array:
        """The cluster with the nearest centre."""
        return np.concatenate([scores.argmin(axis=1) for scores, _ in self._scores(X)])

    def score(self, X: Samples, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        parts = [
            own_values(self.kernel_, operator) + scores.min(axis=1)
            for scores, operator in self._scores(X)
        ]
        squares = np.concatenate(parts).clip(min=0)
        return -float(squares @ as_weights(sample_weight, len(squares)))

    def _ignored_parameters(self) -> dict[str, str]:
        reasons = super()._ignored_parameters()
        if not isinstance(self.init, str) and self.n_init != 1:
            reasons["n_init"] = "where init gives the start: there is one run"
        return reasons

    def _scores(self, X: Samples) -> Iterator[tuple[Array, core.Operator]]:
        """Squared distances to the centres, less k(x, x), for each chunk of the queries."""
        X = self._queries(X)
        references = self._references(X, self.X_fit_, None)
        centres = Centres(self._members, self._shares, self._norms)
        for _, chunk in query_chunks(X):
            operator = self.kernel_._for_distances(chunk, references)
            yield centres.scores(operator), operator

    def _scores_of_init(self, kernel: Kernel, X: Samples, count: int) -> Array:
        if self._is_precomputed():
            raise ValueError("init must be 'k-means++' with a precomputed kernel.")
        try:
            operator = kernel._for_distances(self.init, X)
        except (TypeError, ValueError) as error:
            raise ValueError(f"init must be 'k-means++' or samples like X. {error}") from error
        if operator.rows != count:
            raise ValueError(f"init has {operator.rows} samples for n_clusters={count}.")
        return operator.diagonal() - 2 * operator.block().T
