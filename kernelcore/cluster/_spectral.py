"""Spectral clustering, on a kernel's graph or on a graph of nearest neighbours."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_symmetric

from kernelcore._base.kernel_factory import _NAMED_KERNELS
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._runtime.slices import row_slices
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import N_JOBS_REASON, warn_at_caller
from kernelcore._validation.references import References
from kernelcore._validation.samples import gathered, num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.cluster._affinity import Affinity, KernelAffinity, SparseAffinity
from kernelcore.cluster._clusterer import CLUSTER_DESCRIPTIONS, Clusterer
from kernelcore.cluster._embedding import (
    DEFAULT_TOL,
    Embedding,
    embed,
    labels_by_qr,
    labels_by_rotation,
)
from kernelcore.cluster._means import KernelKMeans
from kernelcore.kernels import RBF, Kernel, Polynomial
from kernelcore.kernels._distances import nearest
from kernelcore.kernels._functions import Precomputed
from kernelcore.kernels._owned import take_owned
from kernelcore.kernels._vector import _DecayingKernel
from kernelcore.linalg import MAX_FOR_EIGENVECTORS

_FROM_NEIGHBORS = ("nearest_neighbors", "precomputed_nearest_neighbors")
_FROM_MATRIX = ("precomputed", "precomputed_nearest_neighbors")
# An eigenvalue this close to 1 belongs to a piece whose edges to the rest are negligible.
_NEGLIGIBLE_CUT = 1e-10


@with_descriptions(CLUSTER_DESCRIPTIONS)
class SpectralClustering(Clusterer):
    """Clustering by the leading eigenvectors of a graph of affinities.

    Let `W` hold the affinities of all pairs of samples, with zeros on its diagonal, and let the
    diagonal matrix `D` hold its row sums. The fit finds the leading eigenvectors `v` of
    `D^-1/2 W D^-1/2`, which relax the problem of the normalised cut. It embeds the samples by the
    vectors `D^-1/2 v`, as scikit-learn does, and clusters them there.

    The eigensolver needs only products with `W`, so a large matrix is never stored. With a kernel
    the time grows as `n_samples ** 2`. The model cannot assign new samples.

    Parameters
    ----------
    n_clusters : int, default=8
        {n_clusters}
    eigen_solver : {"arpack", "lobpcg", "amg"} or None, default=None
        It has no effect, and setting it gives an `IgnoredParameterWarning`. The fit chooses
        between block Lanczos iteration and a factorisation by their expected costs.
    n_components : int or None, default=None
        The number of eigenvectors, or None for `n_clusters`. It must not exceed the number of
        samples. Beyond 6,000 samples, `n_components + 1` must be below a fifth of their number.
    random_state : int, RandomState or None, default=None
        The seed for the assignment of labels. The embedding does not depend on it.
    n_init : int, default=10
        The number of runs of k-means, of which the best is kept.
    gamma : float, "scale", "auto" or None, default=1.0
        The scale of the affinities "rbf", "poly", "sigmoid", "laplacian" and "chi2", as in
        `KernelKMeans`. A greater value gives a narrower kernel, whose graph is nearer to falling
        into pieces. A kernel object has a gamma of its own, such as `affinity__gamma`.
    affinity : str, Kernel or callable, default="rbf"
        The weights of the graph's edges, which must not be negative.

        - A kernel: an object from `kernelcore.kernels`, one of the names "rbf", "laplacian",
          "chi2", "linear", "poly" (or "polynomial"), "sigmoid" and "cosine", or a symmetric
          function `f(x, z, **kernel_params)` of two samples. It need not be positive definite.
        - "nearest_neighbors": 1 if each of two rows is among the other's `n_neighbors` nearest by
          Euclidean distance, and 1/2 if only one is.
        - "precomputed": `X` is the dense or sparse matrix of affinities. If it is not symmetric,
          the fit warns and takes its mean with its transpose.
        - "precomputed_nearest_neighbors": `X` is a matrix of distances, which gives the
          neighbours. In a sparse matrix, only the stored entries are candidates.
    n_neighbors : int, default=10
        The number of each sample's neighbours, among which it counts itself.
    eigen_tol : float or "auto", default="auto"
        The norm of the eigenvectors' residuals at which Lanczos iteration stops. "auto" and 0 mean
        1e-10. A factorisation, which small problems get, does not need it.
    assign_labels : {"kmeans", "discretize", "cluster_qr"}, default="kmeans"
        How the embedding becomes clusters: by k-means, by Yu and Shi's iterated rotation, or by a
        pivoted QR factorisation, which is deterministic. The last two give up to `n_components`
        clusters.
    degree : float, default=3
        {degree}
    coef0 : float, default=1
        {coef0}
    kernel_params : dict or None, default=None
        Keyword arguments for an `affinity` that is a function.
    n_jobs : int or None, default=None
        {n_jobs}
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each training sample.
    embedding_ : ndarray of shape (n_samples, n_components)
        The coordinates that were clustered. In each column, the entry of greatest magnitude is
        positive.
    affinity_matrix_ : ndarray or sparse matrix of shape (n_samples, n_samples)
        The affinities, with their diagonal. A kernel's matrix is computed on each access, and
        takes `8 * n_samples ** 2` bytes.
    X_fit_ : ndarray, sparse matrix or list of n_samples samples
        A copy of the training samples, or of the precomputed affinities. It is empty with
        "precomputed_nearest_neighbors".
    kernel_ : Kernel
        The kernel object that gave the affinities, or that ranked the neighbours.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    KernelKMeans : Clustering by distance in feature space, which can assign new samples.

    Examples
    --------
    >>> from kernelcore import SpectralClustering
    >>> from kernelcore.kernels import Spectrum
    >>> words = ["banana", "bandana", "cabana", "cluster", "bluster", "blister"]
    >>> model = SpectralClustering(2, affinity=Spectrum(2), assign_labels="cluster_qr")
    >>> labels = model.fit_predict(words)
    >>> (labels == labels[0]).tolist()
    [True, True, True, False, False, False]
    """

    _declared_fields = fields.declare(
        embedding_=fields.numbers("n", "components"),
        labels_=fields.indices("n", below="n"),
        X_fit_=fields.samples("n"),
        _neighbors=fields.indices("n", "neighbors", below="n", required=False),
    )

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        eigen_solver: str | None = None,
        n_components: int | None = None,
        random_state: Any = None,
        n_init: int = 10,
        gamma: float | str | None = 1.0,
        affinity: Any = "rbf",
        n_neighbors: int = 10,
        eigen_tol: float | str = "auto",
        assign_labels: str = "kmeans",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.eigen_solver = eigen_solver
        self.n_components = n_components
        self.random_state = random_state
        self.n_init = n_init
        self.gamma = gamma
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.eigen_tol = eigen_tol
        self.assign_labels = assign_labels
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Embed the samples and cluster them.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            Rows of features, or whatever the kernel takes, such as strings or graphs. With a
            precomputed `affinity`, the square matrix of affinities or of distances.
        y : object, default=None
            It is ignored, and is accepted so that the estimator fits into a pipeline.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, or if an affinity is negative.

        Warns
        -----
        UserWarning
            If the graph falls into more pieces than there are clusters.
        ConvergenceWarning
            If the eigensolver stops short of `eigen_tol`, or if k-means leaves a cluster empty.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        """
        tol = self._checked_tolerance()
        samples = gathered(self._begin_fit(X))
        if (size := num_samples(samples)) < 2:
            raise ValueError(f"Spectral clustering needs at least 2 samples; got {size} sample.")
        n_clusters, random = self._checked_clusters(size)
        count = n_clusters if self.n_components is None else self.n_components
        check.integer("n_components", count, at_least=1, at_most=size)
        if size > MAX_FOR_EIGENVECTORS and 5 * (count + 1) >= size:
            raise ValueError(
                f"{count} components would need the whole matrix, whose limit is "
                f"{MAX_FOR_EIGENVECTORS} samples. Set n_components below {(size - 1) // 5}."
            )
        with progress.convergence_bar(self.verbose, self, "residual", tol) as report:
            # Validation may drop stored zeros, which are distances here.
            keeps_zeros = sp.issparse(X) and self._is_one_of(_FROM_MATRIX)
            graph = self._graph(sp.csr_array(X, dtype=float) if keeps_zeros else samples)
            embedding = embed(graph, count, tol, report)
            if report:
                report(0, embedding.pairs.residual)
        self._warn_if_arbitrary(embedding, n_clusters if self.assign_labels == "kmeans" else count)
        self.embedding_ = embedding.coordinates
        random.uniform(size=size)  # scikit-learn draws these first, so a seed means the same here.
        self.labels_ = self._assign(self.embedding_ / (np.abs(self.embedding_).max() or 1), random)
        return self

    @property
    def affinity_matrix_(self) -> Any:
        """The affinities of the training samples, which are computed on each access."""
        if not self.__sklearn_is_fitted__():
            raise AttributeError("affinity_matrix_ exists only after a fit.")
        if hasattr(self, "_neighbors"):
            size, count = self._neighbors.shape
            edges = np.repeat(np.arange(size), count), self._neighbors.ravel()
            halves = sp.csr_matrix((np.full(size * count, 0.5), edges), shape=(size, size))
            return halves + halves.T
        if isinstance(self.kernel_, Precomputed):
            return self.X_fit_
        return self.kernel_._bind(self._stored_samples(), None).block(mirrored=True)

    @property
    def kernel(self) -> Any:
        """The affinity if it is a kernel, and otherwise "rbf", which reads rows of numbers."""
        return "rbf" if self._is_one_of(_FROM_NEIGHBORS + _FROM_MATRIX) else self.affinity

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_one_of(_FROM_MATRIX)
        return tags

    def _is_one_of(self, affinities: tuple[str, ...]) -> bool:
        return isinstance(self.affinity, str) and self.affinity in affinities

    def _is_translation_invariant(self) -> bool:
        return False

    def _checked_tolerance(self) -> float:
        """Check the parameters that do not depend on the data, and return the tolerance."""
        if not callable(self.affinity):
            check.choice("affinity", self.affinity, [*_NAMED_KERNELS, *_FROM_NEIGHBORS])
        if self.eigen_solver is not None:
            check.choice("eigen_solver", self.eigen_solver, ("arpack", "lobpcg", "amg"))
        check.choice("assign_labels", self.assign_labels, ("kmeans", "discretize", "cluster_qr"))
        check.integer("n_init", self.n_init, at_least=1)
        check.integer("n_neighbors", self.n_neighbors, at_least=1)
        check.jobs(self.n_jobs)
        if isinstance(self.eigen_tol, str):
            check.choice("eigen_tol", self.eigen_tol, ["auto"])
            return DEFAULT_TOL
        return check.real("eigen_tol", self.eigen_tol, at_least=0) or DEFAULT_TOL

    def _ignored_parameters(self) -> dict[str, str]:
        reasons = {
            name: reason.replace("kernel__", "affinity__").replace("kernel=", "affinity=")
            for name, reason in super()._ignored_parameters().items()
        }
        unread = [] if self._is_one_of(_FROM_NEIGHBORS) else ["n_neighbors"]
        if self._is_one_of(_FROM_NEIGHBORS + _FROM_MATRIX):
            unread += ["gamma", "degree", "coef0", "kernel_params"]
        reasons |= dict.fromkeys(unread, f"with affinity={self.affinity!r}")
        reasons |= {"n_jobs": N_JOBS_REASON, "eigen_solver": "here: the fit chooses its own solver"}
        if self.assign_labels != "kmeans":
            reasons["n_init"] = f"with assign_labels={self.assign_labels!r}"
            if self.n_components not in (None, self.n_clusters):
                reasons["n_clusters"] = f"{reasons['n_init']}, which finds n_components clusters"
        return reasons

    def _graph(self, X: Samples) -> Affinity:
        """Return the graph, and set the attributes from which `affinity_matrix_` is computed."""
        size = num_samples(X)
        self.__dict__.pop("_neighbors", None)
        if self._is_one_of(_FROM_MATRIX):
            if X.shape[1] != size:
                raise ValueError(f"A precomputed matrix must be square; got the shape {X.shape}.")
            self.kernel_ = Precomputed()
        elif self._is_one_of(_FROM_NEIGHBORS):
            self.kernel_ = RBF(gamma=1.0)
        else:
            self.kernel_ = self._make_kernel(X, np.ones(size))
        if self._is_one_of(("precomputed",)):
            X = check_symmetric(X)
        of_distances = self._is_one_of(("precomputed_nearest_neighbors",))
        self.X_fit_ = np.empty((0, 0)) if of_distances else take_owned(X, np.arange(size))
        if self._is_one_of(_FROM_NEIGHBORS):
            count = check.integer("n_neighbors", self.n_neighbors, at_least=1, at_most=size)
            self._neighbors = (
                _least_in_rows(X, count)
                if of_distances
                else nearest(
                    self.kernel_, None, References(X), np.ones(size), count, distances=False
                )[0]
            )
            return SparseAffinity(self.affinity_matrix_)
        if isinstance(self.kernel_, Precomputed) and sp.issparse(X):
            return SparseAffinity(X)
        return kernel_graph(self.kernel_, X)

    def _assign(self, coordinates: Array, random: np.random.RandomState) -> Array:
        if self.assign_labels == "cluster_qr":
            return labels_by_qr(coordinates)
        if self.assign_labels == "discretize":
            return labels_by_rotation(coordinates, random)
        # For this form of x.z, k-means works on the coordinates and not on pairs of samples.
        means = KernelKMeans(
            self.n_clusters,
            kernel=Polynomial(degree=1, gamma=1.0, coef0=0.0),
            n_init=self.n_init,
            random_state=random,
            verbose=self.verbose,
        )
        # With the origin among them, the bulk of the samples keep their digits beside outliers.
        return means.fit_predict(coordinates - np.median(coordinates, axis=0))

    def _warn_if_arbitrary(self, embedding: Embedding, n_clusters: int) -> None:
        pairs = embedding.pairs
        remedy = "Widen the kernel, for example by a smaller gamma, or remove outliers."
        if self._is_one_of(_FROM_NEIGHBORS):
            remedy = "Raise n_neighbors."
        n_nearly_apart = int((pairs.values > 1 - _NEGLIGIBLE_CUT).sum())
        if max(embedding.n_pieces, n_nearly_apart) > n_clusters:
            pieces = f"{embedding.n_pieces} pieces with no"
            if embedding.n_pieces <= n_clusters:
                pieces = f"at least {n_nearly_apart} pieces with negligible"
            warn_at_caller(
                f"The graph falls into {pieces} affinity between them, which is more than the "
                f"{n_clusters} clusters, so it is arbitrary which of them share one. {remedy}",
                UserWarning,
            )
        elif n_isolated := int((~embedding.coordinates.any(axis=1)).sum()):
            warn_at_caller(
                f"{n_isolated} of the samples have no affinity with the embedded ones. They lie at "
                f"the origin, and join some cluster instead of forming their own. {remedy}",
                UserWarning,
            )
        if not pairs.converged:
            warn_at_caller(
                f"The eigensolver stopped at a residual of {pairs.residual:.3g}, because the "
                f"leading eigenvalues lie close together. The embedding may be wrong. {remedy}",
                ConvergenceWarning,
            )


def kernel_graph(kernel: Kernel, X: Samples) -> KernelAffinity:
    is_non_negative = isinstance(kernel, _DecayingKernel)
    return KernelAffinity(kernel._bind(X, None), is_non_negative=is_non_negative)


def _least_in_rows(distances: Any, count: int) -> Array:
    """Return the columns of the `count` least entries in each row, of those that are stored."""
    if distances.min() < 0:
        raise ValueError("Negative values in data: X must hold distances.")
    if not sp.issparse(distances):
        bands = row_slices(*distances.shape)
        return np.vstack(
            [np.argpartition(distances[b], count - 1)[:, :count].copy() for b in bands]
        )
    if (fewest := np.diff(distances.indptr).min()) < count:
        raise ValueError(f"n_neighbors is {count}, but a row of X stores only {fewest} distances.")
    order = np.lexsort((distances.data, distances.tocoo().row))
    return np.asarray(distances.indices[order][distances.indptr[:-1, None] + np.arange(count)], int)
