"""Kernel ridge regression on landmarks, in one pass over the rows."""

from functools import partial
from typing import Any, Self

import numpy as np

from kernelcore._base.distributed import lazy_predictions, streamed
from kernelcore._base.expansion import KernelExpansion
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_if_set
from kernelcore._validation.kinds import SampleSet
from kernelcore._validation.samples import num_samples, sum_chunks
from kernelcore._validation.tables import is_dask, unlabelled
from kernelcore._validation.targets import as_targets, as_weights
from kernelcore._validation.types import Samples
from kernelcore.kernels import Kernel
from kernelcore.ridge._base import BaseRidge, alpha_per_target
from kernelcore.ridge._docstrings import NYSTROEM_DESCRIPTIONS
from kernelcore.ridge._landmarks import choose_landmarks
from kernelcore.ridge._moments import Moments, NormalEquations


@with_descriptions(NYSTROEM_DESCRIPTIONS)
class NystroemRidge(BaseRidge):
    """Kernel ridge regression with the Nystroem approximation, for very many samples.

    The fit chooses `n_components` training samples `z_j`, the landmarks, and restricts the model to
    `f(x) = sum_j c_j k(z_j, x) + b`. With the landmarks' Gram matrix `L` and the sample weights
    `w_i`, it solves ::

        minimise    sum_i w_i (y_i - f(x_i))^2 + alpha c' L c

    over all training samples. This is the model of `Nystroem` followed by scikit-learn's `Ridge`,
    but it is computed in one pass over chunks of rows, without storing the features. The time is
    linear in the number of samples, and the memory grows as `n_components ** 2`.

    `fit` and `predict` also take Dask arrays, whose chunks may be dense or SciPy sparse matrices.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1
        {alpha}
    kernel : str, Kernel or callable, default="rbf"
        {pairwise_kernel}
    gamma : float, "scale", "auto" or None, default=None
        {gamma}
    degree : float, default=3
        {degree}
    coef0 : float, default=1
        {coef0}
    kernel_params : dict or None, default=None
        {kernel_params}
    n_components : int, default=100
        {n_components}
    landmarks : {"uniform", "pivoted"}, default="uniform"
        {landmarks}
    random_state : int, RandomState or None, default=None
        {random_state}
    fit_intercept : bool, default=True
        {fit_intercept}
    verbose : bool, default=False
        {verbose}
        It has no effect on a Dask array, for which Dask has progress bars of its own.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_landmarks,) or (n_landmarks, n_targets)
        The coefficients `c_j` of the `n_landmarks = min(n_components, n_samples)` landmarks.
    intercept_ : float or ndarray of shape (n_targets,)
        {intercept_}
    X_fit_ : ndarray, sparse matrix or list of n_landmarks samples
        {landmark_samples}
    component_indices_ : ndarray of shape (n_landmarks,)
        {component_indices_}
    kernel_ : Kernel
        {translated_kernel_}
        The origin is moved only with `fit_intercept=True`.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}
    agreement_ : float
        {agreement_}

    See Also
    --------
    KernelRidge : The exact model, which has a coefficient for every sample.
    Nystroem : The approximate features themselves, for use with any linear model.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore import NystroemRidge
    >>> X = np.linspace(0, 6, 10_000)[:, None]
    >>> model = NystroemRidge(alpha=1e-3, n_components=30, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.dual_coef_.shape
    (30,)
    >>> model.predict([[np.pi / 6], [3 * np.pi / 2]]).round(2).tolist()
    [0.5, -1.0]
    """

    _names_take_kernel_params = _fits_on_workers = True
    _positions_attribute = "component_indices_"
    _declared_fields = fields.declare(component_indices_=fields.indices("n"))

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        landmarks: str = "uniform",
        random_state: Any = None,
        fit_intercept: bool = True,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.landmarks = landmarks
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.verbose = verbose

    def fit(self, X: Samples, y: Any, sample_weight: Any = None) -> Self:
        """Choose the landmarks, and fit the model in one pass over the samples.

        Parameters
        ----------
        X : array-like, sparse matrix, Dask array or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix. For a Dask array, the landmarks
            are fetched first, each worker then sums over its own chunks, and `fit` waits for them.
        y : array-like or Dask array of shape (n_samples,) or (n_samples, n_targets)
            The target values, with a column for each target if there are several.
        sample_weight : array-like or Dask array of shape (n_samples,) or None, default=None
            The weight of each sample's squared error, which must not be negative. Zero equals
            dropping the sample. The weights also count in `gamma="scale"` and in the choice of
            "pivoted" landmarks.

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
            If the kernel values or the coefficients overflow float64.

        Warns
        -----
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        UserWarning
            If `n_components` exceeds the number of samples, or if the landmarks' Gram matrix has
            significant negative eigenvalues.
        """
        intercept = check.flag("fit_intercept", self.fit_intercept)
        verbose = check.verbosity(self.verbose)
        if is_dask(unlabelled(X)):
            warn_if_set(self, {"verbose": "on a Dask array. Dask has progress bars of its own"})
            verbose = False
        X, y, weights = streamed(self.kernel, X, y=y, sample_weight=sample_weight)
        n_samples = num_samples(X := self._begin_fit(X))
        y = y if is_dask(y) else as_targets(y, n_samples, numeric=True, multi_output=True)
        alphas = alpha_per_target(self.alpha, int(np.prod(y.shape[1:])))
        if weights is None or np.isscalar(weights):
            row_weights, weights = None, as_weights(weights, 1)[0]
            total_weight = weights * n_samples
        else:
            row_weights = as_weights(weights, n_samples)
            total_weight, weights = row_weights.sum(), weights if is_dask(weights) else row_weights

        landmarks = choose_landmarks(self, X, row_weights, alphas.min() / total_weight)
        equations = NormalEquations(landmarks, n_samples, total_weight, alphas.min())

        with progress.progress_bar(verbose, self, n_samples, "row") as report:
            of_chunk = partial(equations.moments, report=report)
            if is_dask(y) or is_dask(weights):
                of_chunk = partial(_validated_moments, equations)
            moments = sum_chunks(of_chunk, X, y, weights)
        coefficients, intercepts = equations.solve(moments, alphas, intercept=intercept)

        self.component_indices_ = landmarks.positions
        expansion = KernelExpansion(landmarks.kernel, landmarks.samples, coefficients, intercepts)
        self._set_expansion(expansion, scalar=y.ndim == 1)
        return self

    def predict(self, X: Samples) -> Any:
        """Predict the targets of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix, Dask array or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples, and not only against the landmarks.

        Returns
        -------
        ndarray or Dask array of shape (n_queries,) or (n_queries, n_targets)
            The values `f(x)`, with a column for each target if `y` had two dimensions. If `X` is a
            Dask array, so is the result, and nothing is predicted until it is computed.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return lazy_predictions(self, X) if is_dask(X := unlabelled(X)) else super().predict(X)

    def _needs_kernel_values(self, kernel: Kernel, X: SampleSet) -> bool:
        return True


def _validated_moments(equations: NormalEquations, X: Samples, y: Any, weights: Any) -> Moments:
    """Return the moments of a chunk whose targets and weights a worker has just computed."""
    y = as_targets(y, num_samples(X), numeric=True, multi_output=True)
    return equations.moments(X, y, as_weights(weights, len(y)) if np.any(weights) else 0.0)
