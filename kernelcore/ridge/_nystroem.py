"""Explicit features whose dot products approximate a kernel."""

from typing import Any, Self

import numpy as np

from kernelcore._base.learner import KernelLearner
from kernelcore._base.transformer import FeatureTransformer
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import N_JOBS_REASON
from kernelcore._validation.samples import are_float32, cast_result, num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.ridge._docstrings import NYSTROEM_DESCRIPTIONS
from kernelcore.ridge._landmarks import choose_landmarks, kernel_blocks


@with_descriptions(NYSTROEM_DESCRIPTIONS)
class Nystroem(FeatureTransformer, KernelLearner):
    """The Nystroem approximation: explicit features whose dot products approximate a kernel.

    The fit chooses `n_components` training samples `z_1, ..., z_m`, the landmarks. With their Gram
    matrix `L`, the features of a sample are ::

        phi(x) = (k(x, z_1), ..., k(x, z_m)) L^(-1/2).

    For a positive definite kernel, `phi(x).phi(z)` approximates `k(x, z)`, and equals it if either
    sample is a landmark. A linear model on these features therefore approximates a kernel model.
    Eigenvalues of `L` that are negative or mere rounding noise are left out of `L^(-1/2)`.

    The estimator accepts all parameters of scikit-learn's `Nystroem`.

    Parameters
    ----------
    kernel : str, Kernel or callable, default="rbf"
        {pairwise_kernel}
    gamma : float, "scale", "auto" or None, default=None
        {gamma}
    coef0 : float or None, default=None
        {coef0}
        None means 1.
    degree : float or None, default=None
        {degree}
        None means 3.
    kernel_params : dict or None, default=None
        {kernel_params}
    n_components : int, default=100
        {n_components}
    landmarks : {"uniform", "pivoted"}, default="uniform"
        {landmarks}
    random_state : int, RandomState or None, default=None
        {random_state}
    n_jobs : int or None, default=None
        {n_jobs}
    verbose : bool, default=False
        Whether `transform` shows a progress bar on standard error.

    Attributes
    ----------
    components_ : ndarray, sparse matrix or list of n_landmarks samples
        {landmark_samples}
        There are `n_landmarks = min(n_components, n_samples)` landmarks.
    component_indices_ : ndarray of shape (n_landmarks,)
        {component_indices_}
    normalization_ : ndarray of shape (n_landmarks, n_landmarks)
        The inverse square root `L^(-1/2)` of the landmarks' Gram matrix.
    kernel_ : Kernel
        {kernel_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    NystroemRidge : Ridge regression on these features, without storing them.
    kernelcore.decomposition.KernelPCA : Features along the directions of greatest variance.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore import Nystroem
    >>> from kernelcore.kernels import RBF
    >>> X = np.linspace(0, 3, 200)[:, None]
    >>> features = Nystroem(RBF(gamma=0.5), n_components=20, random_state=0).fit_transform(X)
    >>> features.shape
    (200, 20)
    >>> np.allclose(features @ features.T, RBF(gamma=0.5)(X), atol=1e-3)
    True
    """

    _names_take_kernel_params = True
    _positions_attribute = "component_indices_"
    _declared_fields = fields.declare(
        component_indices_=fields.indices("n"),
        components_=fields.samples("n"),
        normalization_=fields.numbers("n", "n"),
        _n_features_out=fields.value(),
    )

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float | str | None = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        landmarks: str = "uniform",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.landmarks = landmarks
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Choose the landmarks, and compute the inverse square root of their Gram matrix.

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
            Also if there would be more than 10,000 landmarks, or if the scales of the columns
            differ so much that dot products lose the small ones.
        KernelOverflowError
            If the kernel values overflow float64.

        Warns
        -----
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        UserWarning
            If `n_components` exceeds the number of samples, or if the landmarks' Gram matrix has
            significant negative eigenvalues.
        """
        check.verbosity(self.verbose)
        check.jobs(self.n_jobs)
        X = self._begin_fit(X)

        landmarks = choose_landmarks(self, X)

        self.components_ = landmarks.samples
        self.component_indices_ = landmarks.positions
        self.normalization_ = landmarks.whitener @ landmarks.vectors
        self._n_features_out = len(landmarks.positions)
        self.kernel_ = landmarks.kernel
        return self

    def _ignored_parameters(self) -> dict[str, str]:
        return super()._ignored_parameters() | {"n_jobs": N_JOBS_REASON}

    def transform(self, X: Samples) -> Array:
        """Compute the approximate features of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples, and not only against the landmarks.

        Returns
        -------
        ndarray of shape (n_queries, n_landmarks)
            The features `phi(x)`. They are float32 if `X` is, and otherwise float64.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        X = self._validate_queries(X)
        landmarks = self._references()
        shape, float32 = (num_samples(X), len(self.component_indices_)), are_float32(X)
        features = np.empty(shape, np.float32 if float32 else np.float64)
        with progress.progress_bar(self.verbose, self, len(features), "row") as report:
            for rows, block in kernel_blocks(self.kernel_, X, landmarks):
                features[rows] = cast_result(block @ self.normalization_, float32=float32)
                if report:
                    report(rows[-1] + 1, 0)
        return features

    def _is_translation_invariant(self) -> bool:
        return False
