"""Novelty detection."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from kernelcore._base.distributed import on_workers
from kernelcore._base.offsets import evenly_spaced
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._distances import half_squared_distances, relative_distances
from kernelcore.svm._base import BaseSVM, TrainingData
from kernelcore.svm._docstrings import SVM_DESCRIPTIONS
from kernelcore.svm._dual import SINGLE_PROBLEM, Dual, Layout
from kernelcore.svm._solver import Solution, Solver

# Squared distances in feature space are near 1 for a well-scaled kernel. If their median is below
# this value, tol is reduced in proportion.
_FLAT_KERNEL_SQUARED_DISTANCE = 0.1
# The median is estimated from at most this many samples.
_DISTANCE_SAMPLE_SIZE = 24


@with_descriptions(SVM_DESCRIPTIONS)
class OneClassSVM(OutlierMixin, BaseSVM):
    """Novelty detection by a region that holds all but a fraction nu of the training samples.

    The fit solves the dual problem ::

        minimise    1/2 sum_ij alpha_i alpha_j k(x_i, x_j)
        subject to  0 <= alpha_i <= w_i  and  sum_i alpha_i = nu sum_i w_i,

    where `w_i` is the sample's weight. A sample is inside the region if its decision value
    `f(x) = sum_i alpha_i k(x_i, x) - rho` is not negative. Samples within the solver's tolerance of
    the boundary count as inside.

    Parameters
    ----------
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    degree : int, default=3
        {degree}
    gamma : float, "scale" or "auto", default="scale"
        {gamma}
    coef0 : float, default=0.0
        {coef0}
    tol : float, default=1e-3
        {tol}
    nu : float, default=0.5
        An upper bound on the fraction of training samples outside the region, and a lower bound on
        the fraction of support vectors, in (0, 1].
    shrinking : bool, default=True
        {shrinking}
    cache_size : float, default=200
        {cache_size}
    verbose : bool, default=False
        {verbose}
    max_iter : int, default=-1
        {max_iter}
    warm_start : bool, default=False
        {warm_start}

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        {support_}
    support_vectors_ : ndarray, sparse matrix or list of n_SV samples
        {support_vectors_}
    n_support_ : ndarray of shape (1,)
        {n_support_}
    dual_coef_ : ndarray or sparse matrix of shape (1, n_SV)
        {dual_coef_}
    intercept_ : ndarray of shape (1,)
        {intercept_}
    offset_ : ndarray of shape (1,)
        The threshold `rho` on `score_samples`, which equals `-intercept_`.
    coef_ : ndarray or sparse matrix of shape (1, n_features)
        {coef_}
    kernel_ : Kernel
        {kernel_}
    n_iter_ : int
        {n_iter_}
    kkt_gap_ : float
        {kkt_gap_}
    fit_status_ : int
        {fit_status_}
    cache_info_ : CacheInfo
        {cache_info_}
    shape_fit_ : tuple of int
        {shape_fit_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}
    agreement_ : float
        {agreement_}

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore import OneClassSVM
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = OneClassSVM(nu=0.1, gamma=0.1).fit(X)
    >>> model.predict([[0, 0], [6, 6]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.warm_start = warm_start

    def fit(self, X: Samples, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the region that holds the training samples.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix.
        y : object, default=None
            Not used. It is accepted so that the estimator fits into a pipeline.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            A weight for each sample, which must not be negative. An integer weight equals repeating
            the sample, and zero equals dropping it.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, for example if they hold NaN.
        KernelOverflowError
            If the kernel values or the coefficients overflow float64.

        Warns
        -----
        ConvergenceWarning
            If the solver stops before it meets `tol`.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        """
        return super().fit(X, y, sample_weight)

    @on_workers
    def decision_function(self, X: Samples) -> Array:
        """Compute the decision value of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            `f(x)`, which is positive inside the region and negative outside it.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return self._evaluate(X)[:, 0]

    def score_samples(self, X: Samples) -> Array:
        """Score how typical each sample is.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            `sum_i alpha_i k(x_i, x)`, which is the decision value plus `offset_`.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: Samples) -> Array:
        """Tell inliers from outliers.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            1 inside the region or on its boundary, and -1 outside it.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return np.where(self.decision_function(X) >= 0, 1, -1)

    @property
    def offset_(self) -> Array:
        """The threshold on `score_samples`, which equals `-intercept_`."""
        return -self.intercept_

    def _is_translation_invariant(self) -> bool:
        """The boundary separates the samples from the origin."""
        return False

    def _C(self) -> float:
        return 1.0

    def _training_data(self, X: Samples, y: Any, sample_weight: ArrayLike | None) -> TrainingData:
        return TrainingData(X, np.empty(0), as_weights(sample_weight, num_samples(X)))

    def _dual_problem(self, data: TrainingData, layout: Layout) -> Dual:
        nu = check.real("nu", self.nu, above=0, at_most=1)
        upper_bounds = data.weights[layout.samples]
        zeros = np.zeros(len(upper_bounds))
        return Dual(
            SINGLE_PROBLEM,
            zeros,
            zeros,
            upper_bounds,
            group_sums=np.array([nu * upper_bounds.sum()]),
        )

    def _tolerances(self, solver: Solver, dual: Dual) -> Array:
        """Tighten tol for a nearly constant kernel, under which the scores differ very little.

        Also scale it by sum(alpha) if that is below 1, because a tiny nu shrinks every gradient.
        """
        assert dual.group_sums is not None
        tol_scale = min(1, _median_squared_distance(solver) / _FLAT_KERNEL_SQUARED_DISTANCE)
        return tol_scale * (self.tol * np.minimum(1, dual.group_sums))

    def _model_coefficients(self, layout: Layout, solution: Solution) -> tuple[Array, Array]:
        """Lower rho by the tolerance, so that samples that close to the boundary count as inside.

        A converged fit then rejects only training samples whose variable is at its upper bound, and
        these are at most a fraction nu of all.
        """
        rho = solution.rho[:, 0]
        offsets = rho - solution.tols
        # A narrow kernel's scores can be as small as the tolerance. The offset then stays above
        # zero, which is the score of samples far from all others.
        min_score = np.minimum(rho, solution.b_up)
        offsets = np.where(min_score > 0, np.maximum(offsets, min_score / 2), offsets)
        return solution.a, -offsets

    def _take_from_solution(self, data: TrainingData, solver: Solver, solution: Solution) -> None:
        # Scores as small as tol also come from a narrow kernel, whose values are never negative.
        rho = solution.rho[0, 0]
        if abs(rho) <= solution.tols[0] and (rho <= 0 or _sampled_block(solver).min() < 0):
            warn_at_caller(
                "The samples surround the origin of the feature space, so no hyperplane separates "
                "them from it, and all scores are zero to within tol. A linear or odd polynomial "
                'kernel does this on centred data. Use kernel="rbf".',
                UserWarning,
            )


def _sampled_block(solver: Solver) -> Array:
    rows = evenly_spaced(solver.layout.samples, _DISTANCE_SAMPLE_SIZE)
    return solver.operator.block(rows, rows)


def _median_squared_distance(solver: Solver) -> float:
    """Estimate the median squared distance in feature space between samples that differ.

    The result is infinite if all of the samples that were compared are equal.
    """
    K = _sampled_block(solver)
    values = K.diagonal()[:, None], K.diagonal(), K
    distinct = np.sort(np.abs(half_squared_distances(*values)[relative_distances(*values) > 1e-14]))
    return 2 * float(distinct[len(distinct) // 2]) if len(distinct) else np.inf
