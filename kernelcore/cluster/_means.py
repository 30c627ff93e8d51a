"""k-means in feature space."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from kernelcore import _parameters as check
from kernelcore import _progress
from kernelcore._distances import own_values
from kernelcore._learner import KernelLearner
from kernelcore._native import core
from kernelcore._offsets import recentred, warn_if_digits_are_lost
from kernelcore._samples import count_of
from kernelcore._targets import as_weights
from kernelcore._types import Array, Samples
from kernelcore.cluster._seeding import cluster_count, spread_seeds
from kernelcore.kernels import Kernel


@dataclass(frozen=True)
class _Run:
    labels: Array
    norms: Array  # each centre's squared norm
    inertia: float
    iterations: int
    converged: bool


class KernelKMeans(ClusterMixin, KernelLearner):
    """Lloyd's algorithm, with each centre the mean of its samples in feature space.

    It runs `n_init` times from a k-means++ start and keeps the best; `init` may instead be
    `n_clusters` samples to start from. No cluster is ever empty. A fitted model has `labels_`,
    `inertia_` (the weighted sum of squared distances to the centres) and `n_iter_`.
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
        operator = kernel._for_distances(X, None)
        diagonal, best = operator.diagonal(), None
        warn_if_digits_are_lost(kernel, X, operator, diagonal)
        runs = runs if isinstance(self.init, str) else 1
        with _progress.counting(check.verbosity(self.verbose), self, runs, "run") as report:
            for done in range(1, runs + 1):
                if isinstance(self.init, str):
                    check.choice("init", self.init, ["k-means++"])
                    seeds = spread_seeds(operator, diagonal, weights, count, random)
                    scores = diagonal[seeds] - 2 * operator.block(None, seeds)
                else:
                    scores = self._scores_of_init(kernel, X, count)
                run = _lloyd(operator, diagonal, weights, scores, max_iter)
                best = run if best is None or run.inertia < best.inertia else best
                if report:
                    report(done, 0)
        assert best is not None
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.iterations
        self._shares = weights / np.bincount(best.labels, weights)[best.labels]
        self._norms, self.X_fit_ = best.norms, self._kept(X, np.arange(len(weights)))
        self.kernel_ = kernel
        if not best.converged:
            message = (
                f"Samples were still changing cluster after max_iter={max_iter}. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Samples) -> Array:
        """The cluster with the nearest centre."""
        return self._scores(X)[0].argmin(axis=1)

    def score(self, X: Samples, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the weighted sum of squared distances to the nearest centres."""
        scores, operator = self._scores(X)
        squares = (own_values(self.kernel_, operator) + scores.min(axis=1)).clip(min=0)
        return -float(squares @ as_weights(sample_weight, len(squares)))

    def _scores(self, X: Samples) -> tuple[Array, core.Operator]:
        """Squared distances to the centres, less k(x, x)."""
        X = self._queries(X)
        operator = self.kernel_._for_distances(X, self._references(X, self.X_fit_, None))
        lines = _by_cluster(self.labels_, self._shares, len(self._norms))
        return self._norms - 2 * operator.apply(core.Coefficients(lines)), operator

    def _scores_of_init(self, kernel: Kernel, X: Samples, count: int) -> Array:
        if self._is_precomputed():
            raise ValueError("init must be 'k-means++' with a precomputed kernel.")
        operator = kernel._for_distances(self.init, X)
        if operator.rows != count:
            raise ValueError(f"init has {operator.rows} samples for n_clusters={count}.")
        return operator.diagonal() - 2 * operator.block().T


def _by_cluster(labels: Array, values: Array, count: int) -> Array:
    lines = np.zeros((count, len(labels)))
    lines[labels, np.arange(len(labels))] = values
    return lines


def _lloyd(
    operator: core.Operator, diagonal: Array, weights: Array, scores: Array, max_iter: int
) -> _Run:
    """`sums[i, c]` is the weighted sum of k(x_i, z) over cluster c. Only moves change it."""
    count, everyone = scores.shape[1], np.arange(len(weights))
    labels = _without_empty(scores.argmin(axis=1), scores, diagonal, weights)
    sums = operator.apply(core.Coefficients(_by_cluster(labels, weights, count)))
    for iteration in range(1, max_iter + 1):
        mass = np.bincount(labels, weights)
        norms = np.bincount(labels, weights * sums[everyone, labels]) / mass**2
        scores = norms - sums * (2 / mass)
        own, best = scores[everyone, labels], scores.argmin(axis=1)
        # A gain within rounding moves nothing, or equal samples could trade places for ever.
        gains = own - scores[everyone, best] > 1e-12 * np.abs(norms).max()
        fresh = _without_empty(np.where(gains, best, labels), scores, diagonal, weights)
        moved = np.flatnonzero(fresh != labels)
        if len(moved) == 0 or iteration == max_iter:
            break
        change = _by_cluster(fresh[moved], weights[moved], count) - _by_cluster(
            labels[moved], weights[moved], count
        )
        sums += operator.apply(core.Coefficients(change), None, moved)
        labels = fresh
    # Not a dot product, which would leave BLAS's threads spinning through the next run.
    inertia = float((weights * (diagonal + own).clip(min=0)).sum())
    return _Run(labels, norms, inertia, iteration, len(moved) == 0)


def _without_empty(labels: Array, scores: Array, diagonal: Array, weights: Array) -> Array:
    """An empty cluster takes the sample farthest from its centre that can be spared."""
    sizes = np.bincount(labels[weights > 0], minlength=scores.shape[1])
    for empty in np.flatnonzero(sizes == 0):
        squares = diagonal + scores[np.arange(len(labels)), labels]
        farthest = np.where((sizes[labels] > 1) & (weights > 0), squares, -np.inf).argmax()
        sizes[labels[farthest]] -= 1
        labels[farthest], sizes[empty] = empty, 1
    return labels
