"""k-medoids in feature space."""

from typing import Any, Self

import numpy as np

from kernelcore._native import core
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation.samples import num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.cluster._clusterer import CLUSTER_DESCRIPTIONS, Clusterer
from kernelcore.cluster._seeding import kmeans_plusplus
from kernelcore.kernels._distances import squared_distances

# The swap search usually takes this many passes over the matrix.
_EXPECTED_PASSES = 3


@with_descriptions(CLUSTER_DESCRIPTIONS)
class KernelKMedoids(Clusterer):
    """K-medoids clustering in the feature space of a kernel.

    The fit looks for `n_clusters` training samples `m_c`, the medoids, that solve ::

        minimise    sum_i min_c d(x_i, m_c),  where  d(x, z)^2 = k(x, x) + k(z, z) - 2 k(x, z).

    Each sample belongs to the cluster of its nearest medoid. The distances are not squared, so
    outliers count for less than in k-means, and each centre is a real sample, even for strings and
    graphs.

    From a k-means++ initialisation, the fit makes passes of the FasterPAM swap search, until no
    exchange of a medoid for another sample lowers the sum. That gives a local minimum. The time of
    a pass grows as `n_samples ** 2`. If there are fewer distinct samples than clusters, the first
    of several equal medoids takes all their samples, and the fit warns.

    Parameters
    ----------
    n_clusters : int, default=8
        {n_clusters}
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    gamma : float, "scale", "auto" or None, default=None
        {gamma}
    degree : float, default=3
        {degree}
    coef0 : float, default=1
        {coef0}
    max_iter : int, default=100
        The greatest number of passes over the samples. If the last pass still made a swap, the fit
        gives a `ConvergenceWarning`.
    random_state : int, RandomState or None, default=None
        {random_state}
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        The positions of the medoids in the training data. They are distinct and in increasing
        order, and the clusters are numbered in that order.
    cluster_centers_ : ndarray, sparse matrix or list of n_clusters samples
        The medoids, in the form of the training samples: rows, strings or graphs. It is empty with
        a precomputed kernel.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each training sample, from 0 to `n_clusters - 1`. It equals `predict(X)`.
    inertia_ : float
        The sum of the training samples' distances (not squared) to their medoids.
    n_iter_ : int
        The number of passes that the swap search made.
    kernel_ : Kernel
        {translated_kernel_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    KernelKMeans : Clustering in which each centre is a mean in feature space.
    kernelcore.neighbors.NearestMedoid : A classifier with one medoid for each class.

    Examples
    --------
    >>> from kernelcore import KernelKMedoids
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> model = KernelKMedoids(2, kernel="linear", random_state=0).fit(X)
    >>> model.cluster_centers_.tolist()
    [[1.0], [11.0]]
    >>> model.predict([[3], [9]]).tolist()
    [0, 1]
    """

    _positions_attribute = "medoid_indices_"
    _declared_fields = fields.declare(
        medoid_indices_=fields.indices("clusters"),
        cluster_centers_=fields.samples("clusters"),
        _diagonal=fields.numbers("clusters"),
        labels_=fields.value(),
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
        """Find the medoids, and assign each sample to the nearest of them.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix.
        y : object, default=None
            It is ignored, and is accepted so that the estimator fits into a pipeline.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, for example if they hold NaN.
            Also if there are fewer than `n_clusters` samples.
        KernelOverflowError
            If the kernel values overflow float64.

        Warns
        -----
        ConvergenceWarning
            If pass number `max_iter` still made a swap, or if some clusters stay empty.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        """
        X = self._begin_fit(X)
        weights = np.ones(num_samples(X))
        n_clusters, max_iter, random = self._checked_parameters(len(weights))
        expected_passes = 1 if n_clusters == 1 else _EXPECTED_PASSES
        operator, diagonal = self._fit_kernel(X, weights, expected_passes)

        medoids = kmeans_plusplus(operator, diagonal, weights, n_clusters, random)
        with progress.progress_bar(self.verbose, self, None, "pass") as report:
            for passes in range(1, max_iter + 1):
                if n_clusters == 1:
                    medoids, swaps = np.array([core.best_medoid(operator, None)]), 0
                else:
                    medoids, swaps = core.swap_medoids(operator, medoids)
                if report:
                    report(passes, 0)
                if swaps == 0:
                    break

        self.medoid_indices_ = np.sort(medoids)
        self.n_iter_ = passes
        self.cluster_centers_ = self._samples_to_store(X, self.medoid_indices_)
        self._diagonal = diagonal[self.medoid_indices_]
        self.labels_ = self._nearest_stored(X)
        k_xm = operator.block(None, self.medoid_indices_)[np.arange(len(weights)), self.labels_]
        squared = squared_distances(diagonal, self._diagonal[self.labels_], k_xm)
        self.inertia_ = float(np.sqrt(squared).sum())
        unfinished = f"Swaps were still helping after max_iter={max_iter} passes"
        self._warn_if_short(self.labels_, unfinished if swaps else None)
        return self

    def predict(self, X: Samples) -> Array:
        """Assign each sample to the cluster with the nearest medoid.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            The cluster of each sample, as a position in `medoid_indices_`.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return self._nearest_stored(self._validate_queries(X))
