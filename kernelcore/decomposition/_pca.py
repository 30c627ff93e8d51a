"""The estimator of kernel principal component analysis."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS
from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.learner import KernelLearner
from kernelcore._base.offsets import without_recentring
from kernelcore._base.prediction_cache import get_or_build
from kernelcore._base.transformer import FeatureTransformer
from kernelcore._native import core
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import N_JOBS_REASON, warn_at_caller, warn_if_set
from kernelcore._validation.samples import are_float32, as_vectors, cast_result, num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.decomposition._components import select_components
from kernelcore.decomposition._inverse import check_inverse, fit_inverse
from kernelcore.decomposition._linear import (
    eigenpairs_if_lost,
    has_small_eigenvalues,
    principal_axes,
)
from kernelcore.kernels import Kernel
from kernelcore.kernels._data_defaults import fix_gammas
from kernelcore.kernels._translated import is_plain_linear
from kernelcore.linalg import (
    Eigenpairs,
    EigenProblem,
    FactoredMatrix,
    GramMatrix,
    gram_matrix,
    leading_eigenpairs,
)
from kernelcore.linalg._scales import require_all_columns

_DEFAULT_TOL, _DEFAULT_PASSES = 1e-8, 1000
_SOLVERS = ("auto", "dense", "arpack", "randomized")


@with_descriptions(LEARNER_DESCRIPTIONS)
class KernelPCA(FeatureTransformer, KernelLearner):
    """Kernel principal component analysis: the directions of greatest variance in feature space.

    The fit finds the greatest eigenvalues `lambda_j`, and their unit eigenvectors `v_j`, of the
    centred Gram matrix `H K H`, where `H = I - 1 1' / n_samples`. The coordinate of a sample along
    component `j` is ::

        t_j(x) = sum_i v_ij (k(x_i, x) - m_i) / sqrt(lambda_j),

    where `m_i` is the mean of row `i` of `K`. For the training sample `x_i`, this equals
    `sqrt(lambda_j) * v_ij`. With the linear kernel the result is that of ordinary PCA, whatever
    the scales of the columns.

    Each eigenvector's sign makes its entry of greatest absolute value positive. A component that
    would be rounding noise is all zeros, or is left out if `remove_zero_eig=True` or
    `n_components=None`. If the fit finds significant negative eigenvalues, it warns and keeps only
    the positive components.

    The estimator has all parameters and attributes of scikit-learn's `KernelPCA`.

    Parameters
    ----------
    n_components : int or None, default=None
        The number of components to keep; at most `n_samples` are kept. None means all whose
        eigenvalue is positive. Above 6,000 samples it must be a number below a fifth of
        `n_samples`, unless the Gram matrix has a low rank.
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
    alpha : float, default=1.0
        The penalty of the ridge regression behind `inverse_transform`, which must not be negative.
        It has no effect without `fit_inverse_transform=True`.
    fit_inverse_transform : bool, default=False
        Whether `fit` also learns the map for `inverse_transform`. That needs dense rows of
        features, and a kernel that also accepts the coordinates as samples. "precomputed" and
        "chi2" do not, nor in general does a kernel with a scale for each feature, and `fit`
        refuses them at its start.
    eigen_solver : {"auto", "dense", "arpack", "randomized"}, default="auto"
        "auto", "arpack" and "randomized" all mean the method that is expected to cost less: a
        direct eigendecomposition, or block Lanczos iteration, which does not need to store `K`.
        "dense" means the direct method, unless the matrix is too large for it (above 6,000 samples,
        for most kernels). With `n_components=None` the method is always direct.
    tol : float, default=0
        Lanczos iteration stops when the residual of each eigenpair is at most `tol` times the
        greatest eigenvalue; far smaller eigenvalues are held to a smaller residual. 0 means 1e-8.
        It has no effect on the direct method.
    max_iter : int or None, default=None
        The limit on the passes of Lanczos iteration over the Gram matrix. None means 1,000. A fit
        that reaches the limit gives a `ConvergenceWarning`. It has no effect on the direct method.
    iterated_power : int or "auto", default="auto"
        It has no effect, and setting it gives an `IgnoredParameterWarning`.
    remove_zero_eig : bool, default=False
        Whether to leave out the components whose eigenvalue is zero to within rounding, so that
        there may be fewer than `n_components`. With `n_components=None` they are always left out.
    random_state : int, RandomState or None, default=None
        It has no effect, because the fit gives the same result every time.
    copy_X : bool, default=True
        It has no effect, because `X` is always copied. False gives an `IgnoredParameterWarning`.
    n_jobs : int or None, default=None
        {n_jobs}
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_kept,)
        The eigenvalues `lambda_j` of the `n_kept` components that were kept, the greatest first.
        Divided by `n_samples`, they are the variances of the training samples' coordinates.
    eigenvectors_ : ndarray of shape (n_samples, n_kept)
        The eigenvectors `v_j` as columns, in float64.
    X_fit_ : ndarray, sparse matrix or list of n_samples samples
        {X_fit_}
    dual_coef_ : ndarray of shape (n_samples, n_features)
        The coefficients of the ridge regression behind `inverse_transform`. It is present only with
        `fit_inverse_transform=True`.
    X_transformed_fit_ : ndarray of shape (n_samples, n_kept)
        The coordinates of the training samples. It is present only with
        `fit_inverse_transform=True`.
    gamma_ : float, array-like, str or None
        The gamma that the fit used, with "scale", "auto" and None worked out. It is None if the
        terms of an expression have different ones. If the kernel has no gamma, it is the parameter
        `gamma`, or `1 / n_features` in place of None; for strings and graphs it is then None.
    kernel_ : Kernel
        {translated_kernel_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    kernelcore.ridge.Nystroem : Features that approximate a kernel, in time linear in `n_samples`.

    Examples
    --------
    The first component of the RBF kernel separates two concentric circles.

    >>> from sklearn.datasets import make_circles
    >>> from kernelcore import KernelPCA
    >>> X, y = make_circles(100, factor=0.3, shuffle=False)
    >>> coordinates = KernelPCA(2, kernel="rbf", gamma=2).fit_transform(X)
    >>> coordinates.shape
    (100, 2)
    >>> outer, inner = coordinates[y == 0, 0], coordinates[y == 1, 0]
    >>> bool(outer.min() > 0 > inner.max())
    True
    """

    _predicts_from = ("X_fit_", "eigenvectors_", "eigenvalues_")

    _fits_on_device = True
    _declared_fields = fields.declare(
        eigenvectors_=fields.numbers("n", "components"),
        X_fit_=fields.samples("n"),
        eigenvalues_=fields.numbers("components"),
        gamma_=fields.value(),
        _centring_offsets=fields.numbers("components", key="_shift"),
        _float32=fields.value(key="_single"),
        dual_coef_=fields.numbers("n", "outputs", required=False),
        # In version 1, a refit without the inverse could leave this behind in another shape.
        X_transformed_fit_=fields.value(
            required=lambda model: hasattr(model, "dual_coef_"),
            should_be=(
                "the training samples' components",
                lambda model, Z: (
                    not hasattr(model, "dual_coef_")
                    or (Z.shape == model.eigenvectors_.shape and np.isfinite(Z).all())
                ),
            ),
        ),
    )

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Find the principal components of the samples in feature space.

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
            Also if `n_components` is too great for more than 6,000 samples, if the kernel does not
            suit `fit_inverse_transform=True`, if the scales of the columns hide components, or if
            the leading `n_components` eigenvalues of a precomputed matrix include significantly
            negative ones.
        KernelOverflowError
            If the kernel values overflow float64.
        NotImplementedError
            If `X` is sparse and `fit_inverse_transform=True`.

        Warns
        -----
        ConvergenceWarning
            If Lanczos iteration reaches `max_iter` before it meets `tol`, or if the ridge
            regression for `inverse_transform` is not solved accurately.
        LinAlgWarning
            If the linear system of that ridge regression is singular.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        UserWarning
            If there are significant negative eigenvalues.
        """
        inverse = check.flag("fit_inverse_transform", self.fit_inverse_transform)
        if inverse and self._is_precomputed():
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")
        self._check_unused_parameters()
        X = self._begin_fit(X)
        for stale in ("dual_coef_", "X_transformed_fit_"):
            self.__dict__.pop(stale, None)

        # The problem is H K H v = lambda v.
        count = size = num_samples(X)
        if self.n_components is not None:
            count = min(size, check.integer("n_components", self.n_components, at_least=1))
        kernel = self._make_kernel(X, np.ones(size))
        self._fix_gammas(kernel, X)
        if inverse:
            check_inverse(without_recentring(kernel), X, count)
        matrix = gram_matrix(kernel, X, np.ones(size), centred=True)

        pairs = self._eigenpairs(kernel, matrix, count)
        exact = eigenpairs_if_lost(matrix, pairs, count)
        if not (exact or pairs).converged:
            warn_at_caller(
                f"Lanczos ran out of passes at a relative residual of {pairs.residual:.3g}. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
            )
        self.eigenvalues_, self.eigenvectors_ = select_components(
            exact or pairs,
            matrix,
            is_exact=bool(exact),
            padded_to=count if self.n_components and not self.remove_zero_eig else 0,
            refuses_negative=bool(self.n_components) and self._is_precomputed(),
        )
        if not exact:
            require_all_columns(kernel, X, self.eigenvalues_, min(count, matrix.max_rank))

        self._centring_offsets = self._offsets(matrix)
        self.X_fit_ = self._samples_to_store(X, np.arange(size))
        self._float32 = are_float32(X)
        if inverse:
            self.X_transformed_fit_ = Z = self._training_coordinates()
            self.dual_coef_ = fit_inverse(without_recentring(kernel), Z, as_vectors(X), self.alpha)
        self.kernel_ = kernel
        return self

    def fit_transform(self, X: Samples, y: Any = None) -> Array:
        """Find the principal components, and return the coordinates of the training samples.

        The result equals that of `fit(X).transform(X)` to within the accuracy of the eigenvectors,
        but it needs no further pass over the Gram matrix. Errors and warnings are those of `fit`.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix.
        y : object, default=None
            It is ignored, and is accepted so that the estimator fits into a pipeline.

        Returns
        -------
        ndarray of shape (n_samples, n_kept)
            The coordinates `eigenvectors_ * sqrt(eigenvalues_)`. They are float32 if `X` is, and
            otherwise float64.
        """
        return cast_result(self.fit(X)._training_coordinates(), float32=self._float32)

    def transform(self, X: Samples) -> Array:
        """Project each sample onto the principal components.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples, which need not be centred.

        Returns
        -------
        ndarray of shape (n_queries, n_kept)
            The coordinates `t_j(x)`, with a column for each of `eigenvalues_`. They are float32 if
            `X` is, and otherwise float64.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        X = self._validate_queries(X)
        expansion = get_or_build(self, self._predicts_from, None, self._make_expansion)
        return cast_result(expansion(X), float32=are_float32(X))

    def _make_expansion(self) -> KernelExpansion:
        terms = self._projection_coefficients(), -self._centring_offsets
        expansion = KernelExpansion(self.kernel_, self._references(), *terms)
        if is_plain_linear(self.kernel_) and has_small_eigenvalues(self.eigenvalues_):
            # The sums over the samples would cancel, so the queries are projected onto the axes.
            axes = principal_axes(expansion.coefficients, expansion.from_origin(expansion.samples))
            return replace(expansion, weights=axes)
        return expansion

    def inverse_transform(self, X: Samples) -> Array:
        """Map coordinates back to approximate samples (pre-images) in the input space.

        The map is a kernel ridge regression from the training samples' coordinates to the samples
        themselves, with the same kernel, the penalty `alpha` and no intercept. It is not an exact
        inverse, and with the linear kernel it does not restore the mean of the data.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_kept)
            Coordinates along the components, such as `transform` returns.

        Returns
        -------
        ndarray of shape (n_queries, n_features)
            The reconstructed samples, in float64.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted with `fit_inverse_transform=True`.
        ValueError
            If `X` is invalid or does not have one column for each component.
        """
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        operator = without_recentring(self.kernel_)._bind(X, self.X_transformed_fit_)
        return operator.apply(core.Coefficients(self.dual_coef_.T))

    @property
    def _n_features_out(self) -> int:
        return len(self._centring_offsets)

    def _check_unused_parameters(self) -> None:
        """Validate the parameters that a fit may never read."""
        check.real("alpha", self.alpha, at_least=0)
        check.flag("remove_zero_eig", self.remove_zero_eig)
        check.flag("copy_X", self.copy_X)
        check.seed(self.random_state)
        check.jobs(self.n_jobs)
        if isinstance(self.iterated_power, str):
            check.choice("iterated_power", self.iterated_power, ["auto"])
        else:
            check.integer("iterated_power", self.iterated_power, at_least=0)

    def _ignored_parameters(self) -> dict[str, str]:
        reasons = super()._ignored_parameters()
        # scikit-learn documents that kernels given by name ignore kernel_params.
        if isinstance(self.kernel, str):
            del reasons["kernel_params"]
        reasons["n_jobs"] = N_JOBS_REASON
        reasons["copy_X"] = "here: X is always copied"
        reasons["iterated_power"] = "here: Lanczos goes on until it meets tol"
        if not self.fit_inverse_transform:
            reasons["alpha"] = "without fit_inverse_transform=True"
        if self.n_components is None:
            direct = "with n_components=None: all components are found directly"
            reasons |= dict.fromkeys(("tol", "max_iter"), direct)
            if self.eigen_solver != "dense":
                reasons["eigen_solver"] = direct
        return reasons

    def _training_coordinates(self) -> Array:
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    def _projection_coefficients(self) -> Array:
        """Return the rows v_j / sqrt(lambda_j), which turn kernel values into coordinates."""
        divisors = np.sqrt(np.where(self.eigenvalues_ > 0, self.eigenvalues_, 1))
        return (self.eigenvectors_ / divisors).T

    def _offsets(self, matrix: GramMatrix) -> Array:
        """Return the constants sum_i v_ij m_i / sqrt(lambda_j), where m = K u / sqrt(n_samples).

        Each v_j sums to zero, so centring a query's kernel values only subtracts these.
        """
        coefficients = self._projection_coefficients()
        if isinstance(matrix, FactoredMatrix) and has_small_eigenvalues(self.eigenvalues_):
            means = matrix.rows.T @ np.ones(matrix.size) / matrix.size
            return principal_axes(coefficients, matrix.rows) @ means
        # einsum does not wake BLAS's threads, which would slow a transform that follows.
        return np.einsum("ij,j", coefficients, matrix.uncentred_Au) / np.sqrt(matrix.size)

    def _eigenpairs(self, kernel: Kernel, matrix: GramMatrix, count: int) -> Eigenpairs:
        """Find the leading eigenpairs. Those whose eigenvalue is zero may be left out."""
        is_dense = check.choice("eigen_solver", self.eigen_solver, _SOLVERS) == "dense"
        tol = check.real("tol", self.tol, at_least=0) or _DEFAULT_TOL
        passes = _DEFAULT_PASSES if self.max_iter is None else self.max_iter
        passes = check.integer("max_iter", passes, at_least=1)
        verbose = check.verbosity(self.verbose)
        with progress.convergence_bar(verbose, self, "residual", tol) as report:
            problem = EigenProblem(
                matrix, count, tol, passes, report, definite=kernel.is_pds, prefer_direct=is_dense
            )
            pairs = leading_eigenpairs(problem)
            if report:
                report(0, pairs.residual)
        if is_dense and self.n_components and not pairs.iterated:
            warn_if_set(self, dict.fromkeys(("tol", "max_iter"), 'with eigen_solver="dense"'))
        return pairs

    def _fix_gammas(self, kernel: Kernel, X: Samples) -> None:
        """Set each default gamma from `X`, so that the coordinates get the same, and `gamma_`."""
        fix_gammas(kernel, X)
        gammas = [g for part in kernel._parts() if (g := getattr(part, "gamma", None)) is not None]
        self.gamma_: Any = None
        if gammas and all(np.array_equal(gamma, gammas[0]) for gamma in gammas):
            self.gamma_ = gammas[0]
        elif not gammas and getattr(X, "ndim", 1) == 2:
            self.gamma_ = 1 / X.shape[1] if self.gamma is None else self.gamma
