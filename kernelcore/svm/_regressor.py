"""Support vector regressors."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from kernelcore._base.distributed import on_workers
from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_targets, as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.svm._base import BaseSVM, TrainingData, is_trained
from kernelcore.svm._docstrings import SVM_DESCRIPTIONS
from kernelcore.svm._dual import SINGLE_PROBLEM, Dual, Layout
from kernelcore.svm._solver import Solution, Solver


class BaseSVR(RegressorMixin, BaseSVM):
    """Base class of SVR and NuSVR."""

    _declared_fields = fields.declare(
        _half_width=fields.value(required=is_trained), _unit=fields.value(required=False)
    )

    @on_workers
    def predict(self, X: Samples) -> Array:
        """Predict the target of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            `f(x)` for each sample, in float64.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return self._evaluate(X)[:, 0]

    def _training_data(self, X: Samples, y: Any, sample_weight: ArrayLike | None) -> TrainingData:
        count = num_samples(X)
        return TrainingData(X, as_targets(y, count, numeric=True), as_weights(sample_weight, count))


@with_descriptions(SVM_DESCRIPTIONS)
class SVR(BaseSVR):
    """Epsilon-support vector regression, which ignores errors below epsilon.

    The fit solves the dual problem ::

        minimise    1/2 sum_ij a_i a_j k(x_i, x_j) - sum_i y_i a_i + epsilon sum_i |a_i|
        subject to  -C * w_i <= a_i <= C * w_i  and  sum_i a_i = 0,

    where `w_i` is the sample's weight. The prediction is `f(x) = sum_i a_i k(x_i, x) + b`. Only
    samples whose error is `epsilon` or more become support vectors.

    `C`, `epsilon` and `tol` are in the units of the targets, so their defaults suit targets with a
    spread near 1.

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
    C : float, default=1.0
        {C}
    epsilon : float, default=0.1
        The half-width of the tube around the function within which an error costs nothing. A
        greater value gives fewer support vectors. It must not be negative.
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

    See Also
    --------
    NuSVR : Finds `epsilon` from the fraction of errors that may exceed it.
    SVRCV : Chooses `C` and `gamma` by cross-validation.
    kernelcore.ridge.KernelRidge : Regression with the squared error.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore import SVR
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = SVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2], [7 * np.pi / 6]]).round(1).tolist()
    [1.0, -0.5]
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.warm_start = warm_start

    def _dual_problem(self, data: TrainingData, layout: Layout) -> Dual:
        epsilon = check.real("epsilon", self.epsilon, at_least=0)
        upper_bounds = self._upper_bounds(data.weights[layout.samples])
        return Dual(
            SINGLE_PROBLEM, -data.y[layout.samples], -upper_bounds, upper_bounds, epsilon=epsilon
        )

    def _take_from_solution(self, data: TrainingData, solver: Solver, solution: Solution) -> None:
        self._half_width = float(self.epsilon)

    def _fitted_epsilon(self) -> float:
        """Return the epsilon of the fit. A LIBSVM file has none, so the parameter is used then."""
        return getattr(self, "_half_width", self.epsilon)


@with_descriptions(SVM_DESCRIPTIONS)
class NuSVR(BaseSVR):
    """Nu-support vector regression, which finds the width of its tube from the data.

    The fit solves the dual problem ::

        minimise    1/2 sum_ij a_i a_j k(x_i, x_j) - sum_i y_i a_i
        subject to  -C * w_i <= a_i <= C * w_i,  sum_i a_i = 0  and  sum_i |a_i| <= C nu sum_i w_i,

    where `w_i` is the sample's weight. The prediction is `f(x) = sum_i a_i k(x_i, x) + b`. This is
    the solution of `SVR` for the `epsilon` at which a fraction of about `nu` of the targets lie
    outside the tube.

    Parameters
    ----------
    nu : float, default=0.5
        An upper bound on the fraction of targets outside the tube, in (0, 1]. While the tube has a
        width, it is also a lower bound on the fraction of support vectors.
    C : float, default=1.0
        {C}
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    degree : int, default=3
        {degree}
    gamma : float, "scale" or "auto", default="scale"
        {gamma}
    coef0 : float, default=0.0
        {coef0}
    shrinking : bool, default=True
        {shrinking}
    tol : float, default=1e-3
        {tol}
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

    See Also
    --------
    SVR : The same regressor, with a tube of fixed width.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore import NuSVR
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(scale=0.1, size=200)
    >>> model = NuSVR(nu=0.3).fit(X, y)
    >>> round(len(model.support_) / len(X), 1)
    0.3
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.warm_start = warm_start

    def _C(self) -> float:
        return check.real("C", self.C, above=0)

    def _layout(self, data: TrainingData) -> Layout:
        """Give each sample two variables, as LIBSVM does: a positive one and a negative one."""
        used = np.flatnonzero(data.weights)
        return Layout.from_segments(used, used)

    def _dual_problem(self, data: TrainingData, layout: Layout) -> Dual:
        nu, n_samples = check.real("nu", self.nu, above=0, at_most=1), layout.starts[1]
        upper_bounds = self._upper_bounds(data.weights[layout.samples[:n_samples]])
        zeros = np.zeros(n_samples)
        return Dual(
            np.array([[[0, 0, 0], [1, n_samples, n_samples]]]),
            p=-data.y[layout.samples],
            lower=np.concatenate([zeros, -upper_bounds]),
            upper=np.concatenate([upper_bounds, zeros]),
            group_sums=np.array([nu * upper_bounds.sum() / 2]),
        )

    def _start(self, solver: Solver, dual: Dual, guess: Array | None) -> Array:
        """Move the part of the starting point that cancels to the samples with the least k(x, x).

        A sample's coefficient is the sum of its positive and its negative variable, so this changes
        no coefficient. An outlier with a large k(x, x) needs a tiny coefficient, which would be
        lost to rounding in the difference of two large variables.
        """
        start = super()._start(solver, dual, guess)
        positive, negative = np.split(start[0], 2)
        cancelling_mass, net = np.minimum(positive, -negative).sum(), positive + negative
        rows, upper_bounds = solver.layout.samples[: len(net)], dual.upper[: len(net)]
        order = np.argsort(np.abs(solver.operator.diagonal()[rows]), kind="stable")
        headroom = (upper_bounds - np.abs(net))[order]
        moved = np.zeros(len(net))
        moved[order] = (cancelling_mass - (np.cumsum(headroom) - headroom)).clip(0, headroom)
        positive[:] = np.minimum(net.clip(min=0) + moved, upper_bounds)
        negative[:] = np.maximum(net.clip(max=0) - moved, -upper_bounds)
        return start

    def _refined(self, solver: Solver, dual: Dual, solution: Solution) -> Solution:
        """If the tube has zero width, finish the fit as the equivalent SVR with epsilon = 0.

        In that case sum |a_i| is less than nu allows, so some samples have both a positive and a
        negative variable that is not zero. With a large C the two nearly cancel, and their sum
        loses its significant digits. SVR has one variable for each sample, and so avoids this.
        """
        assert dual.group_sums is not None
        positive, negative = np.split(solution.a[0], 2)
        if not ((positive > 0) & (negative < 0)).any():
            return solution
        n = len(positive)
        svr_dual = Dual(SINGLE_PROBLEM, dual.p[:n], dual.lower[n:], dual.upper[:n])
        guess = np.r_[positive + negative, np.zeros(n)][None]
        start = svr_dual.feasible_start(solver.layout, guess)
        refined = solver.resume(solution, svr_dual, start, solution.tols)
        if np.abs(refined.a).sum() > 2 * dual.group_sums[0]:
            return solution
        return dataclasses.replace(refined, rho=refined.rho[:, [0, 0]])

    def _model_coefficients(self, layout: Layout, solution: Solution) -> tuple[Array, Array]:
        positive, negative = np.hsplit(solution.a, 2)
        return positive + negative, -solution.rho.mean(axis=1)

    def _take_from_solution(self, data: TrainingData, solver: Solver, solution: Solution) -> None:
        self._half_width = float(solution.rho[0, 1] - solution.rho[0, 0]) / 2

    def _fitted_epsilon(self) -> float:
        """Return the half-width of the tube that the fit found."""
        if not hasattr(self, "_half_width"):
            raise ValueError(
                "Neither a LIBSVM file nor scikit-learn's NuSVR holds the width of the tube."
            )
        return self._half_width
