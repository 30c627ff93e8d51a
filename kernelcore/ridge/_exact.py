"""Kernel ridge regression, solved exactly."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._base.distributed import left_on_workers
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_targets, as_weights
from kernelcore._validation.types import Samples
from kernelcore.linalg import require_solved
from kernelcore.ridge._base import FIT_RECORD, BaseRidge, alpha_per_target
from kernelcore.ridge._docstrings import RIDGE_DESCRIPTIONS
from kernelcore.ridge._primal import solve_ridge


@with_descriptions(RIDGE_DESCRIPTIONS)
class KernelRidge(BaseRidge):
    """Kernel ridge regression: least squares in feature space with a squared-norm penalty.

    The model is `f(x) = sum_i c_i k(x_i, x) + b`. With the Gram matrix `K` of the training samples
    and the sample weights `w_i`, the fit solves ::

        minimise    sum_i w_i (y_i - f(x_i))^2 + alpha c' K c,

    where `c' K c` is the squared norm of the weight vector in feature space. Without weights or an
    intercept, this is the linear system `(K + alpha I) c = y`. Each target is a separate problem.

    The system is solved by a Cholesky factorisation or, where that is expected to cost less, by
    preconditioned conjugate gradients, which do not need to store `K`. Each of their iterations
    takes time proportional to `n_samples ** 2`. Above 24,000 samples there is no full factorisation
    of `K` to fall back on if they stall.

    The estimator accepts all parameters of scikit-learn's `KernelRidge`.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1
        {alpha}
    kernel : str, Kernel or callable, default="linear"
        {pairwise_kernel}
    gamma : float, "scale", "auto" or None, default=None
        {gamma}
    degree : float, default=3
        {degree}
    coef0 : float, default=1
        {coef0}
    kernel_params : dict or None, default=None
        {kernel_params}
    fit_intercept : bool, default=False
        {fit_intercept}
    tol : float, default=1e-6
        {tol}
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        {dual_coef_}
    intercept_ : float or ndarray of shape (n_targets,)
        {intercept_}
    X_fit_ : ndarray, sparse matrix or list of n_samples samples
        {X_fit_}
    kernel_ : Kernel
        {kernel_}
    solver_ : {"cholesky", "cg", "eigen"}
        The method that gave the solution: a Cholesky factorisation, conjugate gradients, or an
        eigendecomposition, which is used if `K + alpha I` is singular or indefinite.
    n_iter_ : int
        The number of iterations of conjugate gradients, including those before a Cholesky
        factorisation took over. It is 0 if the solve was direct from the start.
    residual_ : float
        The relative residual of the linear system at the solution, computed in float64. Without
        weights or an intercept it is `norm(y - (K + alpha I) c) / norm(y)`. With several targets
        it is the greatest of theirs.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}
    agreement_ : float
        {agreement_}

    See Also
    --------
    KernelRidgeCV : Chooses `alpha` by cross-validation.
    NystroemRidge : An approximation whose time is linear in the number of samples.
    kernelcore.svm.SVR : Kernel regression whose model keeps only some of the samples.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore import KernelRidge
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = KernelRidge(alpha=1e-3, kernel="rbf", gamma=0.5).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 6], [3 * np.pi / 2]]).round(2).tolist()
    [0.5, -1.0]
    """

    _fits_on_device = _fits_on_workers = True
    _declared_fields = fields.declare(
        solver_=fields.value(),
        residual_=fields.value(),
        n_iter_=fields.value(),
        _fit_record=FIT_RECORD,
    )

    def __init__(
        self,
        alpha: float | ArrayLike = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        tol: float = 1e-6,
        verbose: bool | int = False,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model by solving its linear system.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix. Of a Dask array, the workers
            compute the products with the Gram matrix. The model still keeps every row.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target values, with a column for each target if there are several.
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
            Also if `K + alpha I` proves not to be positive definite and there are more than 6,000
            samples, which is the limit for an eigendecomposition, or if the relative residual stays
            above both `tol` and 1e-3, unless a system with `alpha=0` is singular.
        KernelOverflowError
            If the kernel values or the coefficients overflow float64.

        Warns
        -----
        ConvergenceWarning
            If conjugate gradients end at a relative residual above `tol`, but within 1e-3.
        LinAlgWarning
            If `K + alpha I` is singular. The result is then the least-squares solution.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        """
        with left_on_workers(self.kernel, X, y, sample_weight) as (samples, y, sample_weight):
            X = self._begin_fit(samples)
            y = as_targets(y, num_samples(X), numeric=True, multi_output=True)
            weights = as_weights(sample_weight, len(y))
            alphas = alpha_per_target(self.alpha, y[0].size)
            tol = check.real("tol", self.tol, above=0)
            verbose = check.verbosity(self.verbose)

            kernel, system = self._linear_system(X, y, weights)

            with progress.convergence_bar(verbose, self, "residual", tol) as report:
                solution = solve_ridge(system, alphas, tol, report)
                if report:
                    report(0, solution.residual)

            self.solver_ = solution.method
            self.residual_ = solution.residual
            self.n_iter_ = solution.iterations
            self._record_fit(alphas, weights)
            self.X_fit_ = self._samples_to_store(X, np.arange(len(y)))
            self._set_solution(kernel, system, solution, y)
        require_solved(solution, alphas, tol)
        return self
