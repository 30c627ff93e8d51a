"""k-means in feature space."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._native import core
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.kinds import SampleSet
from kernelcore._validation.query_chunks import query_chunks
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.cluster._clusterer import CLUSTER_DESCRIPTIONS, Clusterer
from kernelcore.cluster._lloyd import Centres, cluster_sums, lloyd
from kernelcore.cluster._low_rank import LowRankSamples, low_rank_cost
from kernelcore.cluster._seeding import kmeans_plusplus
from kernelcore.kernels._distances import (
    distance_operator,
    distance_scores,
    has_empty_samples,
    query_diagonal,
)
from kernelcore.linalg import costs, store_if_cheaper

# In one run, the initial sums take one pass over the matrix, and the updates about half a pass.
_PASSES_PER_RUN = 1.5


@with_descriptions(CLUSTER_DESCRIPTIONS)
class KernelKMeans(Clusterer):
    """K-means clustering in the feature space of a kernel.

    The fit looks for the clusters that minimise the inertia `sum_i w_i d(x_i, C_i)^2`, where `w_i`
    is the sample's weight and `C_i` is its cluster. The centre of a cluster `C` is the weighted
    mean of its samples in feature space, and the squared distance to it is ::

        d(x, C)^2 = k(x, x) - 2 sum_j s_j k(x, x_j) + sum_jl s_j s_l k(x_j, x_l),

    where `j` and `l` run over `C`, and `s_j` is `w_j` divided by the total weight of `C`. A centre
    is in general not the image of any sample, so the model has no `cluster_centers_`.

    Lloyd's algorithm assigns each sample to its nearest centre and updates the centres, until no
    sample moves. That gives a local minimum, so the fit keeps the best of `n_init` runs. The time
    grows as `n_samples ** 2`. Equal samples always share a cluster. If there are fewer distinct
    samples than clusters, the other clusters stay empty, and the fit warns.

    On large data the runs use a low-rank factor of the Gram matrix, if one describes it well. Only
    the best of them goes on with exact iterations, from which the labels and the inertia come.

    Parameters
    ----------
    n_clusters : int, default=8
        {n_clusters}
        Samples of zero weight are not counted.
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    gamma : float, "scale", "auto" or None, default=None
        {gamma}
    degree : float, default=3
        {degree}
    coef0 : float, default=1
        {coef0}
    init : "k-means++" or n_clusters samples, default="k-means++"
        The first centres. "k-means++" draws training samples that are far apart in feature space.
        Otherwise give samples of the same kind as `X`, which is not possible with a precomputed
        kernel. There is then a single run.
    n_init : int, default=5
        The number of runs, each from its own k-means++ initialisation. The run with the least
        inertia is kept. It has no effect if `init` gives the first centres.
    max_iter : int, default=1000
        The greatest number of iterations in a run. If the best run stops at this limit while
        samples are still moving, the fit gives a `ConvergenceWarning`.
    random_state : int, RandomState or None, default=None
        {random_state}
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each training sample, from 0 to `n_clusters - 1`. It equals `predict(X)`,
        even if `max_iter` cut the fit short.
    inertia_ : float
        The weighted sum of the training samples' squared distances to their centres.
    n_iter_ : int
        The number of iterations in the run that was kept.
    X_fit_ : ndarray, sparse matrix or list of n_samples samples
        {X_fit_}
    kernel_ : Kernel
        {translated_kernel_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    KernelKMedoids : Clustering in which each centre is one of the samples.

    Examples
    --------
    >>> from kernelcore import KernelKMeans
    >>> X = [[0, 0], [0, 1], [1, 0], [5, 5], [5, 6], [6, 5]]
    >>> model = KernelKMeans(2, gamma=0.1, init=[[0, 0], [5, 5]]).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> model.predict([[6, 6], [1, 1]]).tolist()
    [1, 0]
    """

    _declared_fields = fields.declare(
        _squared_norms=fields.numbers("clusters", key="_norms"),
        labels_=fields.indices("n", below="clusters"),
        X_fit_=fields.samples("n"),
        _members=fields.indices("n", below="clusters"),
        _weight_fractions=fields.numbers("n", key="_shares"),
        inertia_=fields.value(),
        n_iter_=fields.value(),
    )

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
        """Cluster the samples by Lloyd's algorithm.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix.
        y : object, default=None
            It is ignored, and is accepted so that the estimator fits into a pipeline.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            A weight for each sample, which must not be negative. A sample of zero weight gets a
            label, but has no influence on the centres.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, for example if they hold NaN.
            Also if fewer than `n_clusters` samples have a non-zero weight.
        KernelOverflowError
            If the kernel values overflow float64.

        Warns
        -----
        ConvergenceWarning
            If samples are still moving after `max_iter` iterations, or if some clusters stay empty.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        """
        X = self._begin_fit(X)
        weights = as_weights(sample_weight, num_samples(X))
        n_clusters, max_iter, random = self._checked_parameters(int(np.count_nonzero(weights)))
        n_init = check.integer("n_init", self.n_init, at_least=1)
        n_runs = 1
        if isinstance(self.init, str):
            check.choice("init", self.init, ["k-means++"])
            n_runs = n_init
        operator, diagonal = self._fit_kernel(X, weights)
        low_rank = self._low_rank(operator, weights, n_runs) if max_iter > 1 else None
        operator = store_if_cheaper(operator, _PASSES_PER_RUN * (1 if low_rank else n_runs))

        def starts(count_run: Callable[[], None]) -> Iterator[Array]:
            for _ in range(n_runs):
                if isinstance(self.init, str):
                    seeds = kmeans_plusplus(operator, diagonal, weights, n_clusters, random)
                    yield distance_scores(diagonal[seeds], operator.block(None, seeds))
                else:
                    yield self._scores_for_init(X, n_clusters)
                count_run()

        by_inertia = attrgetter("inertia")
        with progress.counting_bar(self.verbose, self, n_runs, "run") as count_run:
            exact_starts, n_used = starts(count_run), 0
            if low_rank:
                rough = min((low_rank.run(s, max_iter - 1) for s in exact_starts), key=by_inertia)
                exact_starts = iter([low_rank.exact_start(rough, diagonal)])
                n_used = rough.iterations
            runs = (lloyd(operator, diagonal, weights, s, max_iter - n_used) for s in exact_starts)
            best = min(runs, key=by_inertia)

        centres, self.labels_, self.inertia_, n_exact, n_moving = best
        self.n_iter_ = n_used + n_exact
        self._members, self._weight_fractions, self._squared_norms = centres
        self.X_fit_ = self._samples_to_store(X, np.arange(len(weights)))
        unfinished = f"{n_moving} samples were still changing cluster after max_iter={max_iter}"
        self._warn_if_short(self._members[weights > 0], unfinished if n_moving else None)
        return self

    def predict(self, X: Samples) -> Array:
        """Assign each sample to the cluster with the nearest centre.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            The cluster of each sample, numbered as in `labels_`.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return np.concatenate([scores.argmin(axis=1) for scores, _ in self._scores_by_chunk(X)])

    def score(self, X: Samples, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Compute minus the inertia of the samples, so that a greater score is better.

        Scores of models with different kernels are not comparable, since each kernel has its own
        distance.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given.
        y : object, default=None
            It is ignored, and is accepted so that the estimator fits into a pipeline.
        sample_weight : array-like of shape (n_queries,) or None, default=None
            A weight for each sample, which must not be negative. None means 1 for each.

        Returns
        -------
        float
            Minus the weighted sum of the squared distances to the nearest centres.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` or `sample_weight` is invalid, or `X` has other features than the training data.
            Also with a precomputed kernel, whose matrix lacks the `k(x, x)` that distances need.
        """
        parts = [
            query_diagonal(self.kernel_, operator) + scores.min(axis=1)
            for scores, operator in self._scores_by_chunk(X)
        ]
        squared_distances = np.concatenate(parts).clip(min=0)
        return -float(squared_distances @ as_weights(sample_weight, len(squared_distances)))

    def _low_rank(
        self, operator: core.Operator, weights: Array, n_runs: int
    ) -> LowRankSamples | None:
        """Return a factor for the runs, if it is accurate and saves more than it costs."""
        saved = (n_runs - 1) * _PASSES_PER_RUN * costs.product(operator, len(weights), 2)
        cost = low_rank_cost(len(weights), self.n_clusters, n_runs, operator.cost)
        if cost >= saved or not self.kernel_.is_pds:
            return None
        samples = LowRankSamples(operator, weights, self.n_clusters)
        return samples if samples.is_accurate else None

    def _ignored_parameters(self) -> dict[str, str]:
        reasons = super()._ignored_parameters()
        if not isinstance(self.init, str) and self.n_init != 1:
            reasons["n_init"] = "where init gives the start: there is one run"
        return reasons

    def _scores_by_chunk(self, X: Samples) -> Iterator[tuple[Array, core.Operator]]:
        """Yield d(x, centre)^2 - k(x, x) for each chunk of the queries, and its operator."""
        X = self._validate_queries(X)
        references = self._references()
        centres = Centres(self._members, self._weight_fractions, self._squared_norms)
        for _, chunk in query_chunks(X):
            operator = distance_operator(self.kernel_, chunk, references)
            yield centres.scores(operator), operator

    def _scores_for_init(self, X: SampleSet, n_clusters: int) -> Array:
        """Return d(x, z)^2 - k(x, x) for the training samples x and the centres z in `init`."""
        if self._is_precomputed():
            raise ValueError("init must be 'k-means++' with a precomputed kernel.")
        try:
            operator = distance_operator(self.kernel_, self.init, X)
        except (TypeError, ValueError) as error:
            raise ValueError(f"init must be 'k-means++' or samples like X. {error}") from error
        if operator.rows != n_clusters:
            raise ValueError(f"init has {operator.rows} samples for n_clusters={n_clusters}.")
        return distance_scores(operator.diagonal(), operator.block().T)

    @classmethod
    def _recomputed(cls, saved: dict[str, Any]) -> dict[str, Any]:
        """Return the centres' norms, if the model was saved with empty samples at the origin."""
        if "kernel_" not in saved or not has_empty_samples(saved["kernel_"], saved["X_fit_"]):
            return {}
        operator = distance_operator(saved["kernel_"], saved["X_fit_"])
        members, fractions = saved["_members"], saved["_weight_fractions"]
        count = len(saved["_squared_norms"])
        _, norms = cluster_sums(operator, members, fractions, count)
        is_used = np.bincount(members, fractions, count) > 0
        return {"_squared_norms": np.where(is_used, norms, saved["_squared_norms"])}
