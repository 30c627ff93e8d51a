"""Kernel ridge regression that chooses alpha by cross-validation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import KFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_targets, as_weights
from kernelcore._validation.types import Samples
from kernelcore.linalg import MAX_FOR_EIGENVECTORS, require_solved, solve_shifted
from kernelcore.ridge._base import FIT_RECORD, BaseRidge
from kernelcore.ridge._cross_validation import fold_errors, leave_one_out_errors
from kernelcore.ridge._docstrings import RIDGE_DESCRIPTIONS
from kernelcore.ridge._primal import decompose, solve_ridge


@with_descriptions(RIDGE_DESCRIPTIONS)
class KernelRidgeCV(BaseRidge):
    """Kernel ridge regression that chooses `alpha` by cross-validation.

    The model is that of `KernelRidge`: `f(x) = sum_i c_i k(x_i, x) + b`, which minimises
    `sum_i w_i (y_i - f(x_i))^2 + alpha c' K c` for the Gram matrix `K` and the sample weights
    `w_i`. For each value in `alphas`, the fit computes the held-out mean squared error ::

        sum_i w_i (y_i - g_i(x_i))^2 / sum_i w_i,

    where the sums run over the held-out samples of all folds, and `g_i` is the model fitted without
    the fold that holds sample `i`. It then fits all the data with the value whose error is least.
    Several targets share one `alpha`, and their errors are averaged. The kernel is not searched.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,) or None, default=None
        The strengths of the penalty to try, which must be positive. None means 13 values from 1e-4
        to 100, evenly spaced on a logarithmic scale.
    cv : int, splitter, iterable or None, default=None
        None means exact leave-one-out cross-validation, for which one eigendecomposition serves all
        of `alphas`. Above 6,000 samples of non-zero weight, None means 5 folds, shuffled with a
        fixed seed. Otherwise give a number of folds (which are not shuffled), a scikit-learn
        splitter, or pairs of training and test positions. Folds are solved as in `KernelRidge`.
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
        It has no effect on a fit by the leave-one-out error, which is direct.
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    alpha_ : float
        The value of `alphas` with the least error; the first of them if several are equal.
    cv_errors_ : ndarray of shape (n_alphas,)
        The held-out mean squared error of each value, in the order of `alphas`.
    best_score_ : float
        Minus the least of `cv_errors_`. It is not on the scale of `score`, which returns R^2.
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        {dual_coef_}
    intercept_ : float or ndarray of shape (n_targets,)
        {intercept_}
    X_fit_ : ndarray, sparse matrix or list of n_samples samples
        {X_fit_}
    kernel_ : Kernel
        {kernel_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}
    agreement_ : float
        {agreement_}

    See Also
    --------
    KernelRidge : The same model with a given `alpha`.

    Examples
    --------
    These targets have no noise, so the weakest penalty predicts them best.

    >>> import numpy as np
    >>> from kernelcore import KernelRidgeCV
    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = KernelRidgeCV([0.001, 0.1, 10], kernel="rbf").fit(X, np.sin(X[:, 0]))
    >>> model.alpha_
    0.001
    >>> model.predict([[np.pi / 2]]).round(2).tolist()
    [1.0]
    """

    _fits_on_device = True
    _declared_fields = fields.declare(
        alpha_=fields.value(),
        cv_errors_=fields.value(),
        best_score_=fields.value(),
        _fit_record=FIT_RECORD,
    )

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        *,
        cv: Any = None,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        tol: float = 1e-6,
        verbose: bool | int = False,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.verbose = verbose

    def fit(
        self,
        X: Samples,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose `alpha` by cross-validation, and fit all the data with it.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target values, with a column for each target if there are several.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            A weight for each sample, which must not be negative. It applies both to the fits and to
            the held-out errors. A sample is held out with all of its weight.
        groups : array-like of shape (n_samples,) or None, default=None
            The group of each sample, which is passed to a splitter such as `cv=GroupKFold()`.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, for example if they hold NaN.
            Also if fewer than 2 samples have a non-zero weight, if `cv` holds out no such sample,
            or if `K + alpha I` proves not to be positive definite for more than 6,000 samples.
        KernelOverflowError
            If the kernel values or the coefficients overflow float64.

        Warns
        -----
        ConvergenceWarning
            If conjugate gradients end at a relative residual above `tol`, or a direct solve at one
            above both `tol` and 1e-3.
        LinAlgWarning
            If `K + alpha I` is singular. The result is then the least-squares solution.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        UserWarning
            If `groups` is given and `cv` is not a splitter.
        """
        given = np.logspace(-4, 2, 13) if self.alphas is None else np.array(self.alphas, object)
        alphas = np.array(
            [check.real("Each of alphas", a, above=0) for a in given.ravel().tolist() or [None]]
        )
        tol = check.real("tol", self.tol, above=0)
        verbose = check.verbosity(self.verbose)
        X = self._begin_fit(X)
        y = as_targets(y, num_samples(X), numeric=True, multi_output=True)
        weights = as_weights(sample_weight, len(y))

        kernel, system = self._linear_system(X, y, weights)
        matrix = system.matrix
        if matrix.size < 2:
            raise ValueError("Cross-validation needs 2 samples of non-zero weight; got 1 sample.")
        leave_one_out = self.cv is None and matrix.size <= MAX_FOR_EIGENVECTORS
        if groups is not None and not hasattr(self.cv, "split"):
            message = "groups is ignored, because cv is not a splitter. Pass cv=GroupKFold()."
            warn_at_caller(message, UserWarning)
            groups = None
        splitter = KFold(5, shuffle=True, random_state=0) if self.cv is None else check_cv(self.cv)
        splits = [] if leave_one_out else list(splitter.split(X, y, groups))

        # Score each alpha, and then solve the whole problem with the best one.
        with progress.progress_bar(verbose, self, len(splits) + 1, "fit") as report:
            if leave_one_out:
                pairs, method = decompose(matrix, alphas)
                errors = leave_one_out_errors(system, pairs, alphas)
            else:
                errors = fold_errors(system, alphas, splits, tol, report)
            best = np.full(len(system.rhs), alphas[np.argmin(errors)])
            if leave_one_out:
                solution = solve_shifted(matrix, best, system.rhs, tol, method=method)
            else:
                solution = solve_ridge(system, best, tol)
            if solution.singular or not leave_one_out:
                require_solved(solution, best, tol)
            if report:
                report(len(splits) + 1, 0)

        self.alpha_ = float(best[0])
        self.cv_errors_ = errors
        self.best_score_ = -float(errors.min())
        self._record_fit(best, weights, is_searched=len(alphas) > 1)
        self.X_fit_ = self._samples_to_store(X, np.arange(len(y)))
        self._set_solution(kernel, system, solution, y)
        return self

    def get_metadata_routing(self) -> Any:
        """Say which metadata the methods request under scikit-learn's metadata routing.

        `fit` requests `groups` if the splitter in `cv` does, unless `set_fit_request` has said
        otherwise.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRequest
            The requests of each method.
        """
        request = super().get_metadata_routing()
        if request.fit.requests.get("groups") is None:
            splitter_requests = get_routing_for_object(self.cv).split.requests
            request.fit.add_request(param="groups", alias=splitter_requests.get("groups", False))
        return request
