"""Kernel logistic regression, with a softmax for more than two classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from kernelcore._base.descriptions import LEARNER_DESCRIPTIONS
from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.expansion_learner import ExpansionLearner
from kernelcore._persistence import fields
from kernelcore._runtime import progress
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.labels import class_weights, encode_labels
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.targets import as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.logistic._loss import logits
from kernelcore.logistic._newton import require_two_classes, require_within_limits, solve_logistic

# A problem of at most this many samples takes milliseconds, so it is solved to this tolerance.
_SMALL_PROBLEM_SIZE, _SMALL_PROBLEM_TOL = 100, 1e-10


@with_descriptions(LEARNER_DESCRIPTIONS)
class KernelLogisticRegression(ClassifierMixin, ExpansionLearner):
    """Logistic regression in feature space: a classifier that is fitted to give probabilities.

    Each function is `f(x) = sum_i c_i k(x_i, x) + b`. Two classes have one function, the log-odds
    of the second class. More classes have one each, and their probabilities are the softmax of the
    functions. With the weights `s_i` of the samples, the fit solves ::

        minimise    J = |w|^2 / 2 - C sum_i s_i log p(y_i | x_i),

    where `|w|^2` is the sum of `c' K c` over the functions. The intercepts are not penalised. With
    the linear kernel, this is the problem of scikit-learn's `LogisticRegression`.

    The fit takes inexact Newton steps. Each is one product with the Gram matrix, in time
    proportional to `n_samples ** 2`, and the matrix need not be stored. The model keeps every
    sample, but `kernelcore.compress` can make it smaller.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the log loss beside the penalty. It must be positive. A greater value fits the
        training samples more closely, and takes more steps.
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    tol : float, default=1e-4
        The fit ends once `gradient_norm_` is at most this. A problem of at most 100 samples is
        solved to 1e-10 if it can be.
    gamma : float, "scale" or "auto", default="scale"
        {gamma}
    degree : int, default=3
        {degree}
    coef0 : float, default=0.0
        {coef0}
    class_weight : dict, "balanced" or None, default=None
        A factor for the weights of each class's samples, by label. "balanced" gives all classes the
        same total weight. A class of weight zero stays in `classes_`, with a probability below
        1e-17.
    max_iter : int, default=300
        The greatest number of Newton steps.
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in sorted order.
    dual_coef_ : ndarray of shape (n_samples, n_functions)
        The coefficients `c` of each function, which add up to zero. `n_functions` is 1 for two
        classes, and otherwise `n_classes`.
    intercept_ : ndarray of shape (n_functions,)
        The constant term of each function.
    X_fit_ : ndarray, sparse matrix or list of n_samples samples
        {X_fit_}
    kernel_ : Kernel
        {kernel_}
    gradient_norm_ : float
        The relative norm of the gradient at the result, computed in float64. It is
        `hypot(|dJ/dw| / sqrt(2 J), |dJ/db| / (2 J))`, with the origin of the feature space at the
        samples' weighted mean. The second term is negligible, and `J` then exceeds its minimum by
        at most the fraction `gradient_norm_ ** 2` of itself.
    n_iter_ : int
        The number of Newton steps.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}
    agreement_ : float
        {agreement_}

    See Also
    --------
    kernelcore.svm.SVC : A classifier whose model keeps only some of the samples.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernelcore import KernelLogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KernelLogisticRegression(C=10).fit(X, y)
    >>> model.predict(X[[0, 50, 100]]).tolist()
    [0, 1, 2]
    >>> model.predict_proba(X[[50]]).round(1).tolist()
    [[0.0, 0.9, 0.1]]
    """

    _fits_on_device = True
    _declared_fields = fields.declare(
        classes_=fields.array("classes"),
        X_fit_=fields.samples("n"),
        dual_coef_=fields.numbers("n", "functions"),
        intercept_=fields.numbers("functions"),
        gradient_norm_=fields.value(),
        n_iter_=fields.value(),
    )

    def __init__(
        self,
        C: float = 1.0,
        kernel: Any = "rbf",
        tol: float = 1e-4,
        *,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        max_iter: int = 300,
        verbose: bool | int = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.tol = tol
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model by Newton's method.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix.
        y : array-like of shape (n_samples,)
            The class labels.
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
            If a parameter or the data are invalid, or fewer than 2 classes have a positive weight.
            Also if the kernel proves to be indefinite, since `J` then has no minimum, or if there
            are more than 1,000 classes, or classes times samples exceed 2e7.
        KernelOverflowError
            If the kernel values or the objective overflow float64.

        Warns
        -----
        ConvergenceWarning
            If `max_iter` or rounding errors end the fit at a gradient norm above `tol`.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        """
        X = self._begin_fit(X)
        C, tol = check.real("C", self.C, above=0), check.real("tol", self.tol, above=0)
        max_iter = check.integer("max_iter", self.max_iter, at_least=1)
        verbose, size = check.verbosity(self.verbose), num_samples(X)
        self.classes_, labels = encode_labels(y, size)
        weights = as_weights(sample_weight, size)
        counts = self._counts(labels, weights)
        kept = np.flatnonzero(counts.any(axis=1))
        kernel = self._make_kernel(X, weights * counts.any(axis=1))

        target = min(tol, _SMALL_PROBLEM_TOL) if len(kept) <= _SMALL_PROBLEM_SIZE else tol
        with progress.convergence_bar(verbose, self, "gradient", tol) as report:
            samples = X if len(kept) == size else take(X, kept)
            fit = solve_logistic(
                kernel, samples, counts[kept], C, target, max_iter=max_iter, report=report
            )

        self.gradient_norm_, self.n_iter_ = fit.gradient_norm, fit.steps
        coefficients = np.zeros((len(fit.intercepts), size))
        coefficients[:, kept] = fit.coefficients
        samples = self._samples_to_store(X, np.arange(size))
        expansion = KernelExpansion(kernel, samples, coefficients, fit.intercepts, zero_sum=True)
        self._set_expansion(expansion)
        if fit.gradient_norm > tol:
            cause = f"max_iter={max_iter}" if fit.steps == max_iter else "rounding errors"
            remedy = "max_iter" if fit.steps == max_iter else "tol"
            warn_at_caller(
                f"The fit ended at a relative gradient of {fit.gradient_norm:.3g}, above "
                f"tol={tol:g}, because of {cause}. Raise {remedy}, lower C, or scale the data.",
                ConvergenceWarning,
            )
        return self

    def _counts(self, labels: Array, weights: Array) -> Array:
        """Return the weight of each sample (row) in each class (column)."""
        size, n_classes = len(labels), len(self.classes_)
        require_within_limits(n_classes, size)
        factors = class_weights(self.class_weight, self.classes_, np.bincount(labels, weights))
        counts = np.zeros((size, n_classes))
        counts[np.arange(size), labels] = weights * factors[labels]
        require_two_classes(counts)
        return counts

    def decision_function(self, X: Samples) -> Array:
        """Evaluate the model's functions.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_classes)
            With two classes, the log-odds of the second. Otherwise each class's logit.
        """
        values = self._evaluate(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict(self, X: Samples) -> Array:
        """Predict the class of each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given.

        Returns
        -------
        ndarray of shape (n_queries,)
            The most probable class.
        """
        winners = self._logits(X).argmax(axis=1)
        return self.classes_.take(winners)

    def predict_proba(self, X: Samples) -> Array:
        """Estimate the probability of each class for each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return softmax(self._logits(X), axis=1)

    def predict_log_proba(self, X: Samples) -> Array:
        """Estimate the logarithm of the probability of each class for each sample.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The logarithms, which are finite even where a probability rounds to zero.
        """
        return log_softmax(self._logits(X), axis=1)

    def _logits(self, X: Samples) -> Array:
        return np.ascontiguousarray(logits(self._evaluate(X).T).T)
