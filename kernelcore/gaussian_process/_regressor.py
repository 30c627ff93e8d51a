"""The estimator, which validates its input, learns the kernel and conditions on the data."""

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import kernels as sklearn_kernels
from sklearn.utils import Tags, check_random_state

from kernelcore._backends.placement import warn_that_it_stays
from kernelcore._base import prediction_cache
from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS
from kernelcore._base.digits import require_significant_digits
from kernelcore._base.learner import KernelLearner
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.microseconds import in_microseconds
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError
from kernelcore.gaussian_process._covariance import Covariance
from kernelcore.gaussian_process._exact import (
    ExactUncertainty,
    factorise_cheaply,
    factorise_with_jitter,
    jitter_limit,
    require_semidefinite,
)
from kernelcore.gaussian_process._extension import EarlierFit, alpha_after_adding, joined_data
from kernelcore.gaussian_process._iterative_mean import MEAN_TOL, solve_for_mean
from kernelcore.gaussian_process._likelihood import Likelihood, Observations, log_likelihood
from kernelcore.gaussian_process._posterior import Posterior
from kernelcore.gaussian_process._prior import Prior
from kernelcore.gaussian_process._selection import DEFAULT_ALPHA, default_kernel, learn
from kernelcore.gaussian_process._training_data import (
    mean_and_scale,
    normalised_noise,
    variances_per_sample,
)
from kernelcore.gaussian_process._translation import adapt_to_samples, as_native, set_theta
from kernelcore.kernels import Kernel, Linear, Polynomial
from kernelcore.kernels._hyperparameters import as_theta
from kernelcore.kernels._owned import take_owned
from kernelcore.linalg import Cholesky

# The factor of this many samples takes 2.3 GB, and about as long as the iterative solver's mean and
# projections together. It is the limit of ridge regression too.
_MAX_FOR_CHOLESKY = 24_000
_VARIANCES = fields.numbers("n", should_be=("at least 0", lambda _, values: (values >= 0).all()))
_PER_TARGET = fields.numbers(lambda model: math.prod(model.alpha_.shape[1:]))
# A covariance has at most this many entries, which take 800 MB. Sampling needs its singular value
# decomposition, which takes a minute for this many queries.
_MAX_COVARIANCE_ENTRIES, _MAX_SAMPLED_QUERIES = 10**8, 6000


@with_descriptions(LEARNER_DESCRIPTIONS)
class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, KernelLearner):
    """Gaussian process regression: predictions with error bars, from a kernel that is learned.

    The targets are modelled as `y ~ N(0, A)`, where `A = K + diag(alpha + noise)` and `K` is the
    kernel's Gram matrix. The fit chooses the kernel's hyperparameters to maximise the log marginal
    likelihood ::

        log p(y) = -y' A^-1 y / 2 - log det(A) / 2 - n_samples log(2 pi) / 2.

    With the kernel values `v` between a query `x` and the training samples, the prediction has the
    mean `v' A^-1 y`, as in kernel ridge regression, and the variance `k(x, x) - v' A^-1 v`. That
    variance includes the noise of a white kernel, but not `alpha` or the `noise` of `fit`.

    The estimator has the whole interface of scikit-learn's `GaussianProcessRegressor`.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or None, default=None
        The covariance of the prior: an object from `kernelcore.kernels`, such as
        `1.0 * RBF() + White()`, or from `sklearn.gaussian_process.kernels`. Its hyperparameters are
        the start of the search. None means scikit-learn's `ConstantKernel() * RBF()`. If that
        becomes too narrow to predict between the samples, with the default `alpha` and `optimizer`,
        a `WhiteKernel()` is added, and kept if the likelihood is clearly higher with it.
    alpha : float or array-like of shape (n_samples,), default=1e-10
        The known variance of the noise, at least 0, for all training samples or for each. It is not
        learned. With `normalize_y`, it is in the units of the normalised targets. While the
        kernel's variance is learned for targets whose own is outside 1e-5 to 1e5, the default is
        relative to theirs. For variances in the units of `y`, pass `noise` to `fit`.
    optimizer : "fmin_l_bfgs_b", callable or None, default="fmin_l_bfgs_b"
        How the hyperparameters are learned. The default runs L-BFGS-B, finishes with Newton steps,
        and starts again from scales that suit the data if it ends on a plateau or takes detail
        for noise. None keeps the kernel as it is.
        A function `optimizer(objective, theta, bounds)` must return the best
        theta and its objective, where `objective(theta, eval_gradient=True)` gives the negated log
        marginal likelihood and, if asked, its gradient.
    n_restarts_optimizer : int, default=0
        The number of further searches, whose starts are drawn uniformly within the bounds of
        theta. Those must be finite.
    normalize_y : bool, default=False
        Whether each target is scaled to mean 0 and variance 1 for the fit. Predictions are scaled
        back. Otherwise they tend to 0 far from the data.
    copy_X_train : bool, default=True
        Whether the model keeps a copy of the training data. With False it may keep the given
        arrays, which must then stay unchanged.
    n_targets : int or None, default=None
        The number of targets. It sets the shape of predictions before a fit, and `fit` checks it.
    random_state : int, RandomState or None, default=None
        The source of the starts of `n_restarts_optimizer`. Nothing else in the fit is random.
    solver : {"auto", "cholesky", "iterative"}, default="auto"
        "cholesky" factorises `A`, for at most 24,000 samples, and all its results are exact.
        "iterative" never needs `A` whole. Its mean is the exact one, to a relative residual of
        1e-7, but it learns the hyperparameters on subsets, and its variance is an upper bound on
        the exact one. "auto" is "cholesky" wherever that is allowed, but above 10,000 samples it
        learns the hyperparameters on subsets.
    prior : dict, callable or None, default=None
        A prior of the hyperparameters, whose log density is added to the likelihood that the fit
        maximises. A dict maps names to frozen distributions of `scipy.stats`, such as
        `{"length_scale": gamma(3)}`. These are densities of the values, not of their logarithms. A
        name is that in the kernel's `get_params`, or its end after any "__". A function
        `prior(theta)` returns a finite log density, or a tuple of that and its gradient in theta.
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    kernel_ : Kernel or scikit-learn kernel
        A copy of `kernel` with the learned hyperparameters. It may be edited or replaced, for
        example by one term of its sum, and then applies to the queries while `A` stays as it was.
    log_marginal_likelihood_value_ : float
        The log marginal likelihood of `kernel_`, summed over the targets. After the iterative
        solver it is the sum over some subsets of the samples. They depend on `X` alone, so it
        still compares kernels. It does not include `prior`.
    solver_ : {"cholesky", "iterative"}
        The solver that was used.
    alpha_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        The dual coefficients `A^-1 y`.
    L_ : ndarray of shape (n_samples, n_samples)
        The lower Cholesky factor of `A`, as a new array. The iterative solver has none.
    X_train_ : ndarray, sparse matrix or list of n_samples samples
        The training samples, in their own form: rows, strings or graphs.
    y_train_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        The training targets, normalised if `normalize_y` is set.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    kernelcore.kernels.White : Noise whose variance is learned.
    kernelcore.kernels.Bounded : Bounds or fixes the hyperparameters of a kernel.
    kernelcore.ridge.KernelRidge : The same mean, for a given kernel.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore import GaussianProcessRegressor
    >>> from kernelcore.kernels import RBF, White
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> model = GaussianProcessRegressor(1.0 * RBF() + White()).fit(X, y)
    >>> round(model.kernel_.k2.noise, 2)
    0.01
    >>> mean, std = model.predict([[np.pi / 2], [100]], return_std=True)
    >>> mean.round(1).tolist(), bool(std[1] > 5 * std[0])
    ([1.0, 0.0], True)
    """

    kernel_: Any
    _alpha: Array
    _kernel_types = Kernel, sklearn_kernels.Kernel

    _fits_on_device = True
    _declared_fields = fields.declare(
        alpha_=fields.numbers("n", fields.TARGETS),
        X_train_=fields.samples("n"),
        y_train_=fields.numbers("n", fields.TARGETS),
        solver_=fields.value(
            should_be=("a solver", lambda _, name: name in ("cholesky", "iterative"))
        ),
        log_marginal_likelihood_value_=fields.value(),
        _alpha=_VARIANCES,
        _noise=_VARIANCES,
        _sample_noise=replace(_VARIANCES, may_be_none=True),
        _kernel_of_fit=KernelLearner._declared_fields["kernel_"],
        _y_train_mean=_PER_TARGET,
        _y_train_std=_PER_TARGET,
    )

    def __init__(
        self,
        kernel: Any = None,
        *,
        alpha: float | ArrayLike = DEFAULT_ALPHA,
        optimizer: str | Callable[..., Any] | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        solver: str = "auto",
        prior: Mapping[str, Any] | Callable[[Array], Any] | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.normalize_y = normalize_y
        self.copy_X_train = copy_X_train
        self.n_targets = n_targets
        self.random_state = random_state
        self.solver = solver
        self.prior = prior
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Samples, y: ArrayLike, noise: ArrayLike | None = None) -> Self:
        """Learn the kernel's hyperparameters, and condition the process on the data.

        If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target values. Several targets are independent, and share the kernel.
        noise : float, array-like of shape (n_samples,) or None, default=None
            The known variance of each measurement, at least 0. It is in the squared units of `y`,
            also with `normalize_y`, and is added to `alpha`. Cross-validation splits it with the
            rows. With `normalize_y`, several targets must have the same standard deviation.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, for example if they hold NaN.
        LinAlgError
            If `A` is not positive definite, and either has no noise at all or needs a jitter that
            is not negligible.

        Warns
        -----
        ConvergenceWarning
            If a bound holds a hyperparameter back, if the search ends on a plateau, or if the
            iterative solver stalls.
        LinAlgWarning
            If `A` became positive definite only with a jitter, which the warning states.
        """
        return self._fit(X, y, noise)

    def partial_fit(self, X: Samples, y: ArrayLike, noise: ArrayLike | None = None) -> Self:
        """Add samples to the training data, and keep the kernel.

        The result is that of a fit on all the samples so far, with `kernel_` and `optimizer=None`.
        Each new sample takes O(n_samples^2) operations, because the Cholesky factor is extended.
        On a model that is not fitted, this is `fit`, and so learns the kernel, from at least four
        samples.

        If this fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_new samples
            The new samples, of the same kind as the earlier ones.
        y : array-like of shape (n_new,) or (n_new, n_targets)
            Their target values. With `normalize_y`, all targets are normalised anew.
        noise : float, array-like of shape (n_new,) or None, default=None
            The known variance of each new measurement, as in `fit`. None means 0.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If the data are invalid, or have other features or targets than the earlier ones.
        LinAlgError
            If `A` is not positive definite, as in `fit`.

        Notes
        -----
        The whole system is solved again if there is no Cholesky factor to extend, as in a loaded
        model or with the iterative solver. The same holds if the matrix of the earlier samples
        changes, as it does after an edit of `kernel_`, or if `noise` is used with `normalize_y`.

        Examples
        --------
        >>> from kernelcore import GaussianProcessRegressor
        >>> from kernelcore.kernels import RBF
        >>> model = GaussianProcessRegressor(RBF(1.0), optimizer=None).fit([[0], [1]], [0, 1])
        >>> model.partial_fit([[2]], [4]).predict([[2]]).round(3)
        array([4.])
        """
        if not self.__sklearn_is_fitted__():
            if self.optimizer is not None and np.shape(y)[:1] in [(1,), (2,), (3,)]:
                raise ValueError(
                    "The first call learns the kernel for good, and fewer than four samples cannot "
                    "show it. Begin with more, or keep the kernel as it is with optimizer=None."
                )
            return self._fit(X, y, noise)
        earlier = EarlierFit.of(self)
        X = self._validate_samples(X, as_native(self.kernel_), reset=False)
        X, y, noise = joined_data(self, X, self._checked_targets(X, y), noise)
        self._set_problem(self.kernel_, X, y, noise, alpha_after_adding(self, len(y)))
        return self._condition(self.kernel_, earlier)

    def predict(
        self, X: Samples, return_std: bool = False, return_cov: bool = False
    ) -> Array | tuple[Array, Array]:
        """Predict the mean of each sample's targets and, on request, their uncertainty.

        Before a fit, these are the prior's. A model that was loaded, copied or fitted by the
        iterative solver takes longer for its first uncertainty, and keeps what it has computed.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that the kernel takes.
        return_std : bool, default=False
            Whether to return the standard deviations too.
        return_cov : bool, default=False
            Whether to return the covariance matrix too, which may have at most 1e8 entries.

        Returns
        -------
        mean : ndarray of shape (n_queries,) or (n_queries, n_targets)
            The means. A single target has no axis of its own.
        std : ndarray of shape (n_queries,) or (n_queries, n_targets)
            The standard deviations, only with `return_std`.
        cov : ndarray of shape (n_queries, n_queries) or (n_queries, n_queries, n_targets)
            The covariances, only with `return_cov`.

        Raises
        ------
        RuntimeError
            If both `return_std` and `return_cov` are set.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        process: Prior | Posterior
        if self.__sklearn_is_fitted__():
            process = posterior = self._posterior()
            X = self._validate_samples(X, posterior.reader, reset=False)
            offsets, scales = self._y_train_mean, self._y_train_std
        else:
            kernel = self._initial_kernel()
            X = self._validate_samples(X, kernel, reset=False)
            adapt_to_samples(kernel, X)
            process, scales = Prior(as_native(kernel)), np.ones(self._n_targets())
            offsets = 0 * scales
        targets = 0 if len(scales) == 1 else slice(None)
        if return_std:
            means, variances = process.means_and_variances(X)
            deviations = np.sqrt(variances)[:, None] * scales
            return (means * scales + offsets)[:, targets], deviations[:, targets]
        if return_cov and num_samples(X) ** 2 * len(scales) > _MAX_COVARIANCE_ENTRIES:
            raise ValueError(
                f"The covariance of {num_samples(X)} queries would have more than "
                f"{_MAX_COVARIANCE_ENTRIES:.0e} entries. Use return_std, or fewer queries."
            )
        means = (process.means(X) * scales + offsets)[:, targets]
        if return_cov:
            return means, (process.covariance(X)[..., None] * scales**2)[..., targets]
        return means

    def sample_y(
        self, X: Samples, n_samples: int = 1, random_state: int | np.random.RandomState | None = 0
    ) -> Array:
        """Draw functions from the posterior or, before a fit, from the prior.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            The samples at which the functions are evaluated, at most 6,000.
        n_samples : int, default=1
            The number of functions.
        random_state : int, RandomState or None, default=0
            The source of the draws.

        Returns
        -------
        ndarray of shape (n_queries, n_samples) or (n_queries, n_targets, n_samples)
            The values, with the noise of any white kernel.

        Raises
        ------
        ValueError
            If an argument is invalid, or if the kernel is indefinite on these samples.
        """
        n_samples = check.integer("n_samples", n_samples, at_least=0)
        random = check_random_state(random_state)
        if (count := len(self.predict(X))) > _MAX_SAMPLED_QUERIES:
            raise ValueError(f"sample_y takes at most {_MAX_SAMPLED_QUERIES} queries; got {count}.")
        mean, covariance = self.predict(X, return_cov=True)
        covariance = covariance.reshape(count, count, -1)
        kernel = self.kernel_ if self.__sklearn_is_fitted__() else self._initial_kernel()
        if not as_native(kernel).is_pds:
            limit = jitter_limit(self._data().y) if self.__sklearn_is_fitted__() else 0
            scale = self._y_train_std[0] if limit else 1
            require_semidefinite(covariance[..., 0] / scale**2, limit)
        # Rounding can leave eigenvalues just below zero, which NumPy would warn of.
        draws = [
            random.multivariate_normal(m, c, n_samples, check_valid="ignore").T
            for m, c in zip(mean.reshape(count, -1).T, covariance.T, strict=True)
        ]
        return draws[0] if mean.ndim == 1 else np.stack(draws, axis=1)

    def log_marginal_likelihood(
        self, theta: ArrayLike | None = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """Compute the log marginal likelihood of the training data under other hyperparameters.

        Parameters
        ----------
        theta : array-like of shape (n_hyperparameters,) or None, default=None
            The logarithms of the hyperparameters that are not fixed, in the order of
            `kernel_.theta`. None gives `log_marginal_likelihood_value_`.
        eval_gradient : bool, default=False
            Whether to return the gradient too. It needs a `theta`.
        clone_kernel : bool, default=True
            With False, `kernel_.theta` is set to `theta`, as in scikit-learn. The model must then
            be fitted again before it predicts.

        Returns
        -------
        value : float
            The log marginal likelihood, or -inf if `A` is not positive definite. After the
            iterative solver, it is that of the subsets.
        gradient : ndarray of shape (n_hyperparameters,)
            Its gradient with respect to `theta`, only with `eval_gradient`.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `theta` has the wrong length, or is None although the gradient is asked for.
        """
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("log_marginal_likelihood needs training data. Call fit first.")
        if theta is None:
            if eval_gradient:
                raise ValueError("Gradient can only be evaluated for theta!=None.")
            return self.log_marginal_likelihood_value_
        likelihood = self._likelihood(self.kernel_)
        theta = as_theta(theta, len(likelihood.covariance.theta))
        if not clone_kernel:
            set_theta(self.kernel_, theta)
        if not eval_gradient:
            return likelihood(theta)
        point = likelihood.point(theta, curvature=False)
        return point.value, point.gradient

    @property
    def L_(self) -> Array:
        """The lower Cholesky factor of the training samples' covariance, as a new array."""
        if not self.__sklearn_is_fitted__() or self.solver_ != "cholesky":
            raise AttributeError('L_ exists only after a fit with the solver "cholesky".')
        uncertainty = self._posterior().uncertainty
        assert isinstance(uncertainty, ExactUncertainty)
        if not isinstance(factor := uncertainty.factor, Cholesky):
            factor = factorise_with_jitter(*self._posterior().system)[0]
        return factor.lower_triangle()

    def __dir__(self) -> list[str]:
        """Leave out `L_`, since notebooks read every attribute that is listed."""
        return [name for name in object.__dir__(self) if name != "L_" and hasattr(self, name)]

    def _fit(self, X: Samples, y: ArrayLike, noise: ArrayLike | None) -> Self:
        X = self._begin_fit(X)
        y = self._checked_targets(X, y)
        check.verbosity(self.verbose)
        adapt_to_samples(kernel := self._initial_kernel(), X)
        noise = None if noise is None else variances_per_sample("noise", noise, len(y))
        self._set_problem(kernel, X, y, noise, variances_per_sample("alpha", self.alpha, len(y)))
        known = normalised_noise(noise, self._y_train_std)
        kernel, self._alpha = learn(self, kernel, self._data()._replace(noise=self._alpha), known)
        return self._condition(kernel)

    def _checked_targets(self, X: Samples, y: ArrayLike) -> Array:
        y = as_targets(y, num_samples(X), numeric=True, multi_output=True)
        if self.n_targets is not None and self._n_targets() != y[0].size:
            raise ValueError(
                f"The number of targets seen in `y` is {y[0].size}, but n_targets={self.n_targets}."
            )
        return y

    def _set_problem(
        self, kernel: Any, X: Samples, y: Array, noise: Array | None, alpha: Array
    ) -> None:
        # The other terms may look flat until their length scales are learned.
        for term, rows in as_native(kernel)._leaves(X):
            if isinstance(term, Linear | Polynomial):
                require_significant_digits(term, rows, np.ones(len(y)))
        self.solver_ = self._choose_solver(len(y))
        if self.solver_ == "cholesky":
            warn_that_it_stays("The Cholesky solver of GaussianProcessRegressor")
        self._alpha, self._sample_noise = alpha, noise
        self._set_training_data(X, y)

    def _condition(self, kernel: Any, earlier: EarlierFit | None = None) -> Self:
        """Condition the process with this kernel on the training data."""
        prior, (X, targets, noise) = Prior(as_native(kernel)), self._data()
        noise = noise + prior.noise(X)
        if self.solver_ == "cholesky":
            factorise = earlier.factorise if earlier else factorise_cheaply
            factor, noise = factorise(prior.signal, X, noise, jitter_limit(targets))
            dual_coef = factor.solve(targets)
            value = log_likelihood(factor.log_determinant(), targets, dual_coef)
        else:
            verbose = check.verbosity(self.verbose)
            with progress.convergence_bar(verbose, self, "residual", MEAN_TOL) as report:
                dual_coef, noise = solve_for_mean(prior.signal, X, targets, noise, report)
            likelihood = self._likelihood(kernel)
            value = likelihood(likelihood.covariance.theta)
        if not np.isfinite(dual_coef).all():
            raise KernelOverflowError("The coefficients overflow float64. Scale y or raise alpha.")

        self.alpha_, self._noise = dual_coef.reshape(self.y_train_.shape), noise
        self.log_marginal_likelihood_value_ = value
        self.kernel_, self._kernel_of_fit = kernel, deepcopy(kernel)
        if self.solver_ == "cholesky":
            self._posterior().uncertainty = ExactUncertainty(factor)
        return self

    def _ignored_parameters(self) -> dict[str, str]:
        ignored = ("n_restarts_optimizer", "prior") if self.optimizer is None else ()
        return dict.fromkeys(ignored, "with optimizer=None")

    def _validate_samples(self, X: Samples, kernel: Any, *, reset: bool) -> Samples:
        if not isinstance(kernel, Kernel):
            kernel = as_native(self._initial_kernel())
        X = super()._validate_samples(X, kernel, reset=reset)
        is_native = isinstance(getattr(self, "kernel_", self.kernel), Kernel)
        return X if is_native or self._reads_ticks else in_microseconds(X)

    def _initial_kernel(self) -> Any:
        if self.kernel is None:
            return default_kernel()
        if not isinstance(self.kernel, self._kernel_types):
            raise ValueError(
                "kernel must be an object from kernelcore.kernels, such as 1.0 * RBF() + White(), "
                f"or from sklearn.gaussian_process.kernels; got {self.kernel!r}."
            )
        return clone(self.kernel)

    def _n_targets(self) -> int:
        if self.n_targets is None:
            return 1
        return check.integer("n_targets", self.n_targets, at_least=1)

    def _choose_solver(self, n_samples: int) -> str:
        solver = check.choice("solver", self.solver, ("auto", "cholesky", "iterative"))
        if solver == "cholesky" and n_samples > _MAX_FOR_CHOLESKY:
            raise ValueError(
                f'solver="cholesky" takes at most {_MAX_FOR_CHOLESKY} samples; got {n_samples}. '
                'Use solver="iterative".'
            )
        if solver == "auto":
            return "cholesky" if n_samples <= _MAX_FOR_CHOLESKY else "iterative"
        return solver

    def _set_training_data(self, X: Samples, y: Array) -> None:
        copies = check.flag("copy_X_train", self.copy_X_train)
        self.X_train_ = take_owned(X, np.arange(len(y))) if copies else X
        self._y_train_mean, self._y_train_std = np.zeros(y[0].size), np.ones(y[0].size)
        self.y_train_ = y.copy() if copies else y
        if check.flag("normalize_y", self.normalize_y):
            self._y_train_mean, self._y_train_std = mean_and_scale(y)
            self.y_train_ = (y - self._y_train_mean) / self._y_train_std

    def _data(self) -> Observations:
        targets = self.y_train_.reshape(len(self.y_train_), -1)
        noise = self._alpha + normalised_noise(self._sample_noise, self._y_train_std)
        return Observations(self._stored_samples(), targets, noise)

    def _likelihood(self, kernel: Any) -> Likelihood:
        return Likelihood(Covariance(kernel), self._data(), self.solver_ == "iterative")

    def _posterior(self) -> Posterior:
        make = partial(Posterior, self)
        return prediction_cache.get_or_build(self, ("X_train_", "alpha_"), None, make)
