"""Classification by the nearest class medoid in feature space."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS
from kernelcore._base.distance_learner import DistanceLearner
from kernelcore._native import core
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.labels import encode_labels
from kernelcore._validation.samples import num_samples
from kernelcore._validation.types import Array, Samples


@with_descriptions(LEARNER_DESCRIPTIONS)
class NearestMedoid(ClassifierMixin, DistanceLearner):
    """A classifier that predicts the class whose medoid is nearest in feature space.

    The medoid of a class is the member `m` with the least total distance to the class's other
    members `x_i`, so it solves ::

        minimise    sum_i d(x_i, m),  where  d(x, z)^2 = k(x, x) + k(z, z) - 2 k(x, z).

    The time of a fit grows as the square of each class's size. The model keeps only the medoids,
    so a prediction compares a sample with just one sample of each class.

    Parameters
    ----------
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
    medoid_indices_ : ndarray of shape (n_classes,)
        The positions of the medoids in the training data, in the order of `classes_`.
    medoids_ : ndarray, sparse matrix or list of n_classes samples
        The medoids, in the order of `classes_` and in the form of the training samples: rows,
        strings or graphs. It is empty with a precomputed kernel.
    kernel_ : Kernel
        {translated_kernel_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    KernelNeighborsClassifier : A vote among the nearest of all training samples.
    kernelcore.cluster.KernelKMedoids : Finds medoids without class labels.

    Examples
    --------
    >>> from kernelcore import NearestMedoid
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> model = NearestMedoid(gamma=0.1).fit(X, ["low"] * 3 + ["high"] * 3)
    >>> model.classes_.tolist(), model.medoids_.tolist()
    (['high', 'low'], [[11.0], [1.0]])
    >>> model.predict([[3], [9]]).tolist()
    ['low', 'high']
    """

    _positions_attribute = "medoid_indices_"
    _declared_fields = fields.declare(
        medoid_indices_=fields.indices("classes"),
        medoids_=fields.samples("classes"),
        _diagonal=fields.numbers("classes"),
        classes_=fields.array("classes"),
    )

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
        """Find the medoid of each class.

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
        self.classes_, labels = encode_labels(y, num_samples(X))
        verbose = check.verbosity(self.verbose)
        operator, diagonal = self._fit_kernel(X, np.ones(len(labels)))

        medoids = []
        with progress.progress_bar(verbose, self, len(self.classes_), "class") as report:
            for label in range(len(self.classes_)):
                medoids.append(core.best_medoid(operator, np.flatnonzero(labels == label)))
                if report:
                    report(label + 1, 0)

        self.medoid_indices_ = np.array(medoids)
        self.medoids_ = self._samples_to_store(X, self.medoid_indices_)
        self._diagonal = diagonal[medoids]
        return self

    def predict(self, X: Samples) -> Array:
        """Predict the class of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            The class of the nearest medoid.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        positions = self._nearest_stored(self._validate_queries(X))
        return self.classes_[positions]
