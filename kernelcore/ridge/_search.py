"""Kernel ridge regression that chooses alpha and gamma by cross-validation."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from kernelcore._base.kernel_factory import reads_gamma
from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._runtime.progress import counting_bar
from kernelcore._search.gammas import as_candidate_list, gamma_axis, gamma_parameter
from kernelcore._search.lattice import Axis
from kernelcore._search.subsets import Splits, as_positions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import gathered, num_samples
from kernelcore._validation.targets import as_targets, as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.linalg import MAX_FOR_EIGENVECTORS
from kernelcore.ridge._base import FIT_RECORD, BaseRidge
from kernelcore.ridge._candidates import Search, default_splits
from kernelcore.ridge._cross_validation import CrossValidation
from kernelcore.ridge._docstrings import RIDGE_DESCRIPTIONS


@with_descriptions(RIDGE_DESCRIPTIONS)
class KernelRidgeCV(BaseRidge):
    """Kernel ridge regression that chooses `alpha`, and `gamma` if asked, by cross-validation.

    The model is that of `KernelRidge`: `f(x) = sum_i c_i k(x_i, x) + b`, which minimises
    `sum_i w_i (y_i - f(x_i))^2 + alpha c' K c` for the Gram matrix `K` and the sample weights
    `w_i`. For each candidate, the fit computes the held-out mean squared error ::

        sum_i w_i (y_i - g_i(x_i))^2 / sum_i w_i,

    where the sums run over the held-out samples of all folds, and `g_i` is the model fitted without
    the fold that holds sample `i`. It then fits all the data with the candidate whose error is
    least. Several targets share one candidate, and their errors are averaged.

    A list of values is searched whole. Otherwise the search is adaptive: it climbs a lattice of
    values on growing subsets of the samples, and scores only the last ones on all of them.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,) or None, default=None
        The strengths of the penalty to try, which must be positive. None searches among two values
        in each decade from 1e-8 to 1e6.
    gammas : list, "auto" or None, default=None
        The values of gamma to try. "auto" searches among powers of two times `gamma="scale"`, or
        times the own gamma of a kernel object, which must have exactly one. None keeps `gamma`.
    cv : int, splitter, iterable or None, default=None
        None means exact leave-one-out cross-validation. Above 6,000 samples of non-zero weight, and
        on the subsets of an adaptive search, it means 5 folds, shuffled with a fixed seed.
        Otherwise give a number of folds (which are not shuffled), a scikit-learn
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
        The alpha of the candidate with the least error; the first of them if several are equal.
    gamma_ : float or None
        That candidate's gamma, or None without `gammas`.
    alphas_ : ndarray of shape (n_candidates,)
        The alpha of each candidate that was scored on all samples. Given values keep their order,
        and are repeated for each gamma.
    gammas_ : list or None
        The gamma of each of those candidates, or None without `gammas`.
    cv_errors_ : ndarray of shape (n_candidates,)
        Their held-out mean squared errors.
    search_path_ : dict or None
        {search_path_}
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
        **dict.fromkeys(("alpha_", "gamma_", "alphas_", "gammas_"), fields.value()),
        **dict.fromkeys(("cv_errors_", "best_score_", "search_path_"), fields.value()),
        _fit_record=FIT_RECORD,
    )

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        *,
        gammas: Any = None,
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
        self.gammas = gammas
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
        """Choose a candidate by cross-validation, and fit all the data with it.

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
        alphas, tol = self._given_alphas(), check.real("tol", self.tol, above=0)
        verbose = check.verbosity(self.verbose)
        X = self._begin_fit(X)
        y = as_targets(y, num_samples(X), numeric=True, multi_output=True)
        weights = as_weights(sample_weight, len(y))
        splits, gammas = self._splits(X, y, weights, groups), self._gammas(X, weights)
        latest: list[Any] = []  # Only one kernel's matrix is in memory at a time.

        def validation_at(gamma: Any) -> CrossValidation:
            if not latest or latest[0] is not gamma:
                latest.clear()
                kernel, system = self._at_gamma(gamma)._linear_system(X, y, weights)
                latest.extend((gamma, kernel, CrossValidation(system, tol, on_fit)))
            return latest[2]

        # Score the candidates, and then solve the whole problem with the best one.
        n_fits = None  # An adaptive search does not know it.
        if alphas is not None and isinstance(gammas, list):
            n_fits = len(gammas) * len(splits or [None]) + 1
        with counting_bar(verbose, self, n_fits, "fit") as on_fit:
            search = Search(validation_at, weights, splits)
            self.search_path_ = search.run(alphas, gammas)
            self.gamma_, self.alpha_, error = min(search.scored, key=lambda each: each[2])
            validation = validation_at(self.gamma_)
            solution = validation.solve(self.alpha_)
            on_fit()

        scored_gammas, scored_alphas, errors = zip(*search.scored, strict=True)
        self.gammas_ = None if self.gamma_ is None else list(scored_gammas)
        self.alphas_, self.cv_errors_ = np.array(scored_alphas), np.array(errors)
        self.best_score_ = -error
        best = np.full(len(solution.x), self.alpha_)
        self._record_fit(best, weights, is_searched=len(errors) > 1 or n_fits is None)
        self.X_fit_ = self._samples_to_store(X, np.arange(len(y)))
        self._set_solution(latest[1], validation.system, solution, y)
        return self

    def _given_alphas(self) -> Array | None:
        if self.alphas is None:
            return None
        given = np.array(self.alphas, object).ravel().tolist() or [None]
        return np.array([check.real("Each of alphas", alpha, above=0) for alpha in given])

    def _gammas(self, X: Samples, weights: Array) -> list[Any] | Axis:
        """Return the gammas to search. The value None stands for the estimator's own kernel."""
        if self.gammas is None or not reads_gamma(self.kernel):
            return [None]
        if isinstance(self.gammas, str):
            if self.gammas != "auto":
                raise ValueError(f"gammas must be a list, 'auto' or None; got {self.gammas!r}.")
            return gamma_axis(self, gathered(X), weights)
        gammas = as_candidate_list("gammas", self.gammas)
        if any(gamma is None for gamma in gammas):
            raise ValueError(f"gammas must not hold None; got {self.gammas!r}.")
        return gammas

    def _at_gamma(self, gamma: Any) -> Self:
        """Return a copy of the estimator whose kernel has this gamma."""
        if gamma is None:
            return self
        estimator = copy.copy(self)
        estimator.kernel = clone(self.kernel, safe=False)
        return estimator.set_params(**{gamma_parameter(self): gamma})

    def _ignored_parameters(self) -> dict[str, str]:
        reasons = super()._ignored_parameters()
        if not reads_gamma(self.kernel):
            reasons["gammas"] = f"with kernel={self.kernel!r}, which takes no gamma"
        elif self.gammas is not None:
            reasons["gamma"] = "beside gammas"
        return reasons

    def _splits(self, X: Samples, y: Array, weights: Array, groups: Any) -> Splits | None:
        """Return the folds, or None for the leave-one-out error."""
        if (size := np.count_nonzero(weights)) < 2:
            raise ValueError("Cross-validation needs 2 samples of non-zero weight; got 1 sample.")
        if groups is not None and not hasattr(self.cv, "split"):
            message = "groups is ignored, because cv is not a splitter. Pass cv=GroupKFold()."
            warn_at_caller(message, UserWarning)
            groups = None
        if self.cv is None:
            return None if size <= MAX_FOR_EIGENVECTORS else default_splits(len(y))
        return as_positions(list(check_cv(self.cv).split(X, y, groups)), len(y))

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
