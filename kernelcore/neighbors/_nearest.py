"""Classification and regression by the k nearest neighbours in feature space."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS
from kernelcore._base.distance_learner import DistanceLearner
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.kinds import SampleSet
from kernelcore._validation.labels import encode_labels
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.kernels._distances import nearest
from kernelcore.kernels._owned import take_owned

_NEIGHBOR_DESCRIPTIONS = LEARNER_DESCRIPTIONS | {
    "search": """
    The search is exact, and compares each query with every training sample. With the kernel "rbf"
    the neighbours are those by Euclidean distance for any positive `gamma`, which then matters only
    with `weights="distance"`.
    """,
    "n_neighbors": """
    The number of neighbours, which must not exceed the number of training samples. A greater value
    gives smoother predictions. It can be changed without fitting again.
    """,
    "weights": """
    The weight `w_i` of each neighbour: 1 with "uniform", and `1 / d(x, x_i)` with "distance". In
    the second case, if some neighbours are at distance zero, they alone count, and equally.
    "distance" cannot predict from a precomputed matrix, which lacks `k(x, x)` of the queries. The
    parameter can be changed without fitting again.
    """,
    "verbose": """
    Whether `kneighbors` and the predictions show a progress bar on standard error.
    """,
    "X_fit_": """
    A copy of the training samples, in their own form: rows, strings or graphs. With a precomputed
    kernel it is their Gram matrix.
    """,
    "n_samples_fit_": """
    The number of training samples.
    """,
}


class _Neighbors(DistanceLearner):
    """Base class of the two neighbours estimators. It stores the samples and searches them."""

    _declared_fields = fields.declare(
        _diagonal=fields.numbers("n"),
        X_fit_=fields.samples("n"),
        n_samples_fit_=fields.value(
            should_be=("the number of samples", lambda model, n: n == len(model._diagonal))
        ),
    )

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
        """Find the nearest training samples of each query, by distance in feature space.

        For `RBF`, `Laplacian`, `Matern` and `Chi2`, neighbours are ranked by the metric underlying
        the kernel, so that their order stays right where the kernel values underflow.

        Parameters
        ----------
        X : array-like, sparse matrix, sequence of n_queries samples or None, default=None
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples. None means the training samples, each of which is
            then left out of its own neighbours.
        n_neighbors : int or None, default=None
            The number of neighbours to find. None means the estimator's `n_neighbors`.
        return_distance : bool, default=True
            Whether to return the distances as well. It must be False for a precomputed `X`, which
            lacks the `k(x, x)` that distances need.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            The distances `sqrt(k(x, x) + k(z, z) - 2 k(x, z))` from each query `x` to its
            neighbours `z`. With `return_distance=False`, only `positions` is returned.
        positions : ndarray of shape (n_queries, n_neighbors)
            The positions of the neighbours in the training data, the nearest first.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data, if distances are
            requested for a precomputed `X`, or if `n_neighbors` is not between 1 and the number of
            training samples (one fewer with `X=None`).
        """
        queries = None if X is None and self.__sklearn_is_fitted__() else self._validate_queries(X)
        exclude_self = queries is None
        n_available = self.n_samples_fit_ - exclude_self
        count = check.integer(
            "n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors, at_least=1
        )
        if count > n_available:
            raise ValueError(
                f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {count}, n_samples_fit "
                f"= {n_available}."
            )
        references = self._searched(for_themselves=exclude_self)
        n_queries = self.n_samples_fit_ if exclude_self else num_samples(queries)
        with progress.progress_bar(self.verbose, self, n_queries, "row") as report:
            positions, distances = nearest(
                self.kernel_,
                queries,
                references,
                self._diagonal,
                count + exclude_self,
                distances=return_distance,
                report=report,
            )
            if report:
                report(n_queries, 0)
        # Drop each sample from its own neighbours. One that has many duplicates may not be among
        # them, and then its last neighbour is dropped.
        if exclude_self:
            kept = positions != np.arange(n_queries)[:, None]
            kept[kept.all(axis=1), -1] = False
            positions = positions[kept].reshape(n_queries, count)
            distances = None if distances is None else distances[kept].reshape(n_queries, count)
        return (distances, positions) if return_distance else positions

    def _store_samples(self, X: SampleSet) -> None:
        check.integer("n_neighbors", self.n_neighbors, at_least=1)
        check.choice("weights", self.weights, ("uniform", "distance"))
        check.verbosity(self.verbose)
        self.n_samples_fit_ = num_samples(X)
        _, self._diagonal = self._fit_kernel(X, np.ones(self.n_samples_fit_))
        self.X_fit_ = take_owned(X, np.arange(self.n_samples_fit_))

    def _needs_kernel_values(self, kernel: Kernel, X: SampleSet) -> bool:
        return kernel._surrogate_distance(X, None) is None

    def _neighbor_weights(self, X: Samples | None) -> tuple[Array, Array]:
        """Return the positions of each query's neighbours, and their weights, which sum to 1.

        With inverse-distance weights, neighbours at distance zero get all of the weight.
        """
        if check.choice("weights", self.weights, ("uniform", "distance")) == "uniform":
            positions = self.kneighbors(X, return_distance=False)
            return positions, np.full(positions.shape, 1 / positions.shape[1])
        distances, positions = self.kneighbors(X)
        weights = np.divide(
            distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0
        )
        return positions, weights / weights.sum(axis=1, keepdims=True)


@with_descriptions(_NEIGHBOR_DESCRIPTIONS)
class KernelNeighborsClassifier(ClassifierMixin, _Neighbors):
    """Classification by a vote of the nearest training samples in feature space.

    The neighbours of a sample `x` are the `n_neighbors` training samples `x_i` with the least
    distance `d(x, x_i)`. Each class `c` gets a fraction of their votes, and the greatest fraction
    wins ::

        d(x, z)^2 = k(x, x) + k(z, z) - 2 k(x, z)
        p(c | x)  = sum_i w_i [y_i = c] / sum_i w_i

    The sums run over the neighbours, and `weights` defines `w_i`.

    {search}

    Parameters
    ----------
    n_neighbors : int, default=5
        {n_neighbors}
    weights : {"uniform", "distance"}, default="uniform"
        {weights}
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    gamma : float, "scale", "auto" or None, default=None
        {gamma}
    degree : float, default=3
        {degree}
    coef0 : float, default=1
        {coef0}
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    X_fit_ : ndarray, sparse matrix or list of n_samples samples
        {X_fit_}
    n_samples_fit_ : int
        {n_samples_fit_}
    kernel_ : Kernel
        {translated_kernel_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    KernelNeighborsRegressor : The same method for numerical targets.
    NearestMedoid : Keeps only one sample of each class.

    Examples
    --------
    >>> from kernelcore import KernelNeighborsClassifier
    >>> from kernelcore.kernels import Spectrum
    >>> X = ["ATATAT", "TATATA", "ATATTA", "GCGCGC", "CGCGCG", "GCGCCG"]
    >>> model = KernelNeighborsClassifier(3, kernel=Spectrum(2)).fit(X, ["AT"] * 3 + ["GC"] * 3)
    >>> model.predict(["TATAAT", "GCGCAT"]).tolist()
    ['AT', 'GC']
    """

    _declared_fields = fields.declare(
        classes_=fields.array("classes"), _labels=fields.indices("n", below="classes")
    )

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        """Store the training samples and their labels.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix.
        y : array-like of shape (n_samples,)
            The class labels.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, for example if they hold NaN.
        KernelOverflowError
            If the kernel values overflow float64.

        Warns
        -----
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        """
        X = self._begin_fit(X)
        self.classes_, self._labels = encode_labels(y, num_samples(X))
        self._store_samples(X)
        return self

    def predict_proba(self, X: Samples | None) -> Array:
        """Estimate the probability of each class as its fraction of the neighbours' votes.

        Parameters
        ----------
        X : array-like, sparse matrix, sequence of n_queries samples or None
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples. None means the training samples, each of which is
            then left out of its own neighbours.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The fractions, in the order of `classes_`. Each row sums to 1.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data, or if `n_neighbors`
            exceeds the number of training samples available. Also with `weights="distance"` and a
            precomputed `X`, which lacks the `k(x, x)` that distances need.
        """
        positions, weights = self._neighbor_weights(X)
        votes = np.zeros((len(positions), len(self.classes_)))
        np.add.at(votes, (np.arange(len(votes))[:, None], self._labels[positions]), weights)
        return votes

    def predict(self, X: Samples | None) -> Array:
        """Predict the class of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix, sequence of n_queries samples or None
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples. None means the training samples, each of which is
            then left out of its own neighbours.

        Returns
        -------
        ndarray of shape (n_queries,)
            The class with the most votes. A tie goes to the first in `classes_`.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data, or if `n_neighbors`
            exceeds the number of training samples available. Also with `weights="distance"` and a
            precomputed `X`, which lacks the `k(x, x)` that distances need.
        """
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


@with_descriptions(_NEIGHBOR_DESCRIPTIONS)
class KernelNeighborsRegressor(MultiOutputMixin, RegressorMixin, _Neighbors):
    """Regression by the mean target of the nearest training samples in feature space.

    The neighbours of a sample `x` are the `n_neighbors` training samples `x_i` with the least
    distance `d(x, x_i)`. The prediction `f(x)` is the weighted mean of their targets ::

        d(x, z)^2 = k(x, x) + k(z, z) - 2 k(x, z)
        f(x)      = sum_i w_i y_i / sum_i w_i

    The sums run over the neighbours, and `weights` defines `w_i`.

    {search}

    Parameters
    ----------
    n_neighbors : int, default=5
        {n_neighbors}
    weights : {"uniform", "distance"}, default="uniform"
        {weights}
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    gamma : float, "scale", "auto" or None, default=None
        {gamma}
    degree : float, default=3
        {degree}
    coef0 : float, default=1
        {coef0}
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    X_fit_ : ndarray, sparse matrix or list of n_samples samples
        {X_fit_}
    n_samples_fit_ : int
        {n_samples_fit_}
    kernel_ : Kernel
        {translated_kernel_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    KernelNeighborsClassifier : The same method for class labels.
    kernelcore.ridge.KernelRidge : Kernel regression by penalised least squares.

    Examples
    --------
    >>> from kernelcore import KernelNeighborsRegressor
    >>> model = KernelNeighborsRegressor(2).fit([[0], [1], [2], [3]], [0, 10, 20, 30])
    >>> model.kneighbors([[1.2]], return_distance=False).tolist()
    [[1, 2]]
    >>> model.predict([[1.2]]).tolist()
    [15.0]
    """

    _declared_fields = fields.declare(_targets=fields.numbers("n", fields.TARGETS))

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        """Store the training samples and their targets.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target values, with a column for each target if there are several.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, for example if they hold NaN.
        KernelOverflowError
            If the kernel values overflow float64.

        Warns
        -----
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        """
        X = self._begin_fit(X)
        self._targets = as_targets(y, num_samples(X), numeric=True, multi_output=True).copy()
        self._store_samples(X)
        return self

    def predict(self, X: Samples | None) -> Array:
        """Predict the targets of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix, sequence of n_queries samples or None
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples. None means the training samples, each of which is
            then left out of its own neighbours.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_targets)
            The weighted mean of the neighbours' targets, with a column for each target if `y` had
            two dimensions.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data, or if `n_neighbors`
            exceeds the number of training samples available. Also with `weights="distance"` and a
            precomputed `X`, which lacks the `k(x, x)` that distances need.
        """
        positions, weights = self._neighbor_weights(X)
        return np.einsum("ij,ij...->i...", weights, self._targets[positions])
