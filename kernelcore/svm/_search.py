"""SVMs that choose C and gamma by cross-validation. The work is done in the package `_cv`."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernelcore._base.estimator import Estimator
from kernelcore._base.kernel_factory import reads_gamma
from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._search.subsets import as_positions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_if_set
from kernelcore._validation.kinds import GramRows
from kernelcore._validation.samples import num_samples
from kernelcore._validation.targets import as_weights
from kernelcore._validation.types import Array, Samples
from kernelcore.linalg import can_store, stored
from kernelcore.svm._base import BaseSVM, TrainingData
from kernelcore.svm._classifier import SVC
from kernelcore.svm._cv.candidates import has_default_gammas, search_adaptively, search_grid
from kernelcore.svm._cv.folds import Folds, estimator_at
from kernelcore.svm._cv.routing import build_router, route
from kernelcore.svm._cv.scoring import ScorerData, Scoring, refit_metric
from kernelcore.svm._docstrings import SEARCH_DESCRIPTIONS
from kernelcore.svm._regressor import SVR

# SVR's default, which suits standardised targets.
_EPSILON = 0.1


def _best_estimator_has(method: str) -> Callable[[Any], bool]:
    """Return the condition for `available_if` that the refitted SVM has this method."""

    def available(search: Any) -> bool:
        if not getattr(search, "_refitted", search.refit):
            raise AttributeError(f"{method} is not available when refit=False")
        return hasattr(getattr(search, "best_estimator_", None) or search._make_estimator(), method)

    return available


def _was_refitted(search: Any) -> bool:
    return bool(vars(search).get("_refitted"))


def _stored_python_kernel(estimator: BaseSVM, data: TrainingData) -> Any:
    """Return the stored Gram operator, if the kernel calls Python and `cache_size` allows."""
    kernel = estimator._make_kernel(data.X, data.weights, checked=False)
    if not kernel._traits.is_in_python:
        return None
    operator = kernel._bind(data.X, None)
    # Three copies must fit: the stored matrix, the array that the search works on, and the rows of
    # the folds' test samples.
    max_bytes = check.real("cache_size", estimator.cache_size, above=0) * 2**20 / 3
    return stored(operator) if not operator.symmetric and can_store(operator, max_bytes) else None


class BaseSearch(Estimator):
    """Base class of SVCCV and SVRCV."""

    # The search has no use for groups itself. It passes them on if its splitter requests them.
    __metadata_request__fit: ClassVar = {"groups": False}

    _estimator_class: type[BaseSVM]
    # The values of C for a grid of which only the gammas are given.
    _default_Cs: tuple[float, ...]
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: Any
    _declared_fields = fields.declare(
        **dict.fromkeys(("cv_results_", "n_splits_", "_n_candidates"), fields.value()),
        **dict.fromkeys(("_scoring", "_metric", "_refitted"), fields.value()),
        search_path_=fields.value(),
        **dict.fromkeys(("best_index_", "best_params_"), fields.value(required=_was_refitted)),
        best_estimator_=fields.value(
            required=_was_refitted,
            should_be=("an SVM", lambda search, best: type(best) is search._estimator_class),
        ),
        best_score_=fields.value(required=False),
        n_features_in_=fields.value(required=False),
        feature_names_in_=fields.array("features", required=False),
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._make_estimator()).input_tags
        return tags

    def _make_estimator(self) -> BaseSVM:
        """Create an unfitted SVM with the parameters that all candidates have in common."""
        search_only = ("Cs", "gammas", "cv", "scoring", "refit")
        return self._estimator_class(
            **{k: v for k, v in self.get_params(deep=False).items() if k not in search_only}
        )

    def fit(
        self,
        X: Samples,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **metadata: Any,
    ) -> Self:
        """Score candidates by cross-validation, and then refit the best one.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_samples samples
            The training samples: rows of features, or whatever the kernel takes, such as strings or
            graphs. With `kernel="precomputed"`, their Gram matrix.
        y : array-like of shape (n_samples,)
            The class labels for a classifier, or the targets for a regressor.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            A weight for each sample, which counts in the fits and in the scores.
        groups : array-like of shape (n_samples,) or None, default=None
            A group label for each sample, for a splitter such as `GroupKFold`.
        **metadata : dict
            Further arguments for the splitter and the scorers. They need scikit-learn's metadata
            routing to be enabled, and go where they are requested.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, or a candidate cannot be fitted on some fold.
            A failed fit is never scored as NaN.

        Warns
        -----
        ConvergenceWarning
            If the solver stops before it meets `tol`, for any candidate or the final model.
        IgnoredParameterWarning
            If a parameter is set that the others leave without effect.
        UserWarning
            If the scorer gives NaN for a candidate.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

        # Validate the data, and route the metadata.
        estimator = self._make_estimator()
        scoring = Scoring(estimator, self.scoring)
        samples = estimator._begin_fit(X)
        if sample_weight is not None:
            sample_weight = as_weights(sample_weight, num_samples(samples))
        metadata |= {"sample_weight": sample_weight, "groups": groups}
        weights, for_splitter, for_scorers = route(self, scoring, "fit", metadata)
        data = estimator._training_data(samples, y, weights)
        estimator._layout(data)  # This raises on a single class before the splitter does.

        # List the folds.
        targets = data.y if data.classes is None else data.classes[data.y]
        is_series = hasattr(y, "iloc") and np.ndim(y) == 1
        rows = X if hasattr(X, "columns") else data.X
        scorer_data = ScorerData(rows, y if is_series else targets, for_scorers)
        splitter = check_cv(self.cv, targets, classifier=data.classes is not None)
        splits = list(splitter.split(scorer_data.X, scorer_data.y, **for_splitter))
        if scoring.has_several:
            refit_metric(scoring.scorers, self.refit)  # This raises on a bad refit before any fit.
        unit = self._adapt_to_targets(estimator, data)
        if not reads_gamma(self.kernel):
            warn_if_set(self, {"gammas": f"with kernel={self.kernel!r}, which takes no gamma"})

        # Score the candidates. A Python kernel is replaced by its precomputed matrix, unless the
        # user's own scorer must see the samples and the kernel as given.
        cv_estimator = copy.copy(estimator)
        if estimator._wants_probabilities() and not scoring.uses_probabilities():
            cv_estimator.set_params(probability=False)
        may_store = scoring.has_only_named_scorers and self.gammas is None
        stored_gram = _stored_python_kernel(estimator, data) if may_store else None
        if stored_gram is not None:
            K, cv_estimator = stored_gram.block(), clone(cv_estimator)
            cv_estimator.set_params(kernel="precomputed").n_features_in_ = len(K)
            data, scorer_data = replace(data, X=GramRows.of(K)), replace(scorer_data, X=K)
        folds = Folds(cv_estimator, data, as_positions(splits, len(data.y)), scoring, scorer_data)
        if self.Cs is None and self.gammas is None:
            outcome = search_adaptively(folds, unit, self.refit)
        else:
            Cs = [C * unit for C in self._default_Cs] if self.Cs is None else self.Cs
            outcome = search_grid(folds, Cs, self.gammas)

        # Choose the best candidate, and refit it on all the data.
        metric = self._select_best(outcome.results)
        if self.refit:
            best = estimator_at(estimator, **self.best_params_)
            best._stored_gram = stored_gram
            self.best_estimator_ = best.fit(X, targets, weights)
            # The bounds must know what the search took from the training data.
            best._n_candidates = outcome.n_candidates
            best._gamma_from_data |= self.gammas is None and has_default_gammas(estimator)
            if unit != 1:
                best._unit = unit

        # Name the results.
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(estimator, name):
                setattr(self, name, getattr(estimator, name))
        if data.classes is not None:
            self.classes_ = data.classes
        # `score` uses the measure that chose the model, whatever the parameters are by then.
        self._scoring, self._metric = copy.copy(self.scoring), metric
        self._refitted = bool(self.refit)
        self.n_splits_, self.cv_results_ = len(splits), outcome.results
        self.search_path_, self._n_candidates = outcome.path, outcome.n_candidates
        return self

    def _adapt_to_targets(self, estimator: Any, data: TrainingData) -> float:
        """Fill in the estimator's defaults, and return the unit of C."""
        return 1.0

    def _select_best(self, results: dict[str, Any]) -> str | None:
        """Set the best index, score and parameters. Return the metric that chose them, if any."""
        ranks = [key for key in results if key.startswith("rank_test_")]
        metric = refit_metric([key.removeprefix("rank_test_") for key in ranks], self.refit)
        if callable(self.refit):
            self.best_index_ = int(self.refit(results))
        elif metric is not None:
            self.best_index_ = int(results[f"rank_test_{metric}"].argmin())
            self.best_score_ = float(results[f"mean_test_{metric}"][self.best_index_])
        if hasattr(self, "best_index_"):
            self.best_params_ = results["params"][self.best_index_]
        return metric

    def _best_estimator(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    @property
    def n_iter_(self) -> Any:
        """The number of steps that the solver took for `best_estimator_`."""
        return self._best_estimator().n_iter_

    @available_if(_best_estimator_has("predict"))
    def predict(self, X: Samples) -> Array:
        """Predict with `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,)
            The predicted classes or targets.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return self._best_estimator().predict(X)

    def score(
        self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **metadata: Any
    ) -> float:
        """Score `best_estimator_` by the measure that chose it.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.
        y : array-like of shape (n_queries,)
            The true class labels or targets.
        sample_weight : array-like of shape (n_queries,) or None, default=None
            A weight for each sample in the score.
        **metadata : dict
            Further arguments for the scorers of the search. They need scikit-learn's metadata
            routing to be enabled, and go where they are requested.

        Returns
        -------
        float
            The score, where greater is better. By default it is the accuracy of a classifier, and
            the coefficient of determination of a regressor.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        scoring = Scoring(self._best_estimator(), self._scoring)
        *_, for_scorers = route(self, scoring, "score", metadata | {"sample_weight": sample_weight})
        scores = scoring(self._best_estimator(), ScorerData(X, y, for_scorers))
        return scores[self._metric or next(iter(scores))]

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe which metadata the search, its splitter and its scorers request.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
            The requests, for scikit-learn's metadata routing.
        """
        return build_router(self, Scoring(self._make_estimator(), self.scoring))


@with_descriptions(SEARCH_DESCRIPTIONS)
class SVCCV(ClassifierMixin, BaseSearch):
    """Support vector classification with C and gamma chosen by cross-validation.

    {how_it_searches}

    Parameters
    ----------
    Cs : list of float or None, default=None
        The values of the penalty C to try. With `gammas`, None means 0.1, 1, 10, 100 and 1000.
    gammas : list or None, default=None
        {gammas}
    cv : int, splitter, iterable or None, default=None
        {cv}
    scoring : str, callable, list, dict or None, default=None
        {scoring}
    refit : bool, str or callable, default=True
        {refit}
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    degree : int, default=3
        {degree}
    coef0 : float, default=0.0
        {coef0}
    shrinking : bool, default=True
        {shrinking}
    probability : bool, default=False
        {probability}
    tol : float, default=1e-3
        {tol}
    cache_size : float, default=200
        {cache_size}
    class_weight : dict, "balanced" or None, default=None
        {class_weight}
    verbose : bool, default=False
        {verbose}
    max_iter : int, default=-1
        {max_iter}
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        {decision_function_shape}
    break_ties : bool, default=False
        {break_ties}
    random_state : int, RandomState or None, default=None
        {random_state}

    Attributes
    ----------
    best_estimator_ : SVC
        {best_estimator_}
    best_params_ : dict
        {best_params_}
    best_score_ : float
        {best_score_}
    best_index_ : int
        {best_index_}
    cv_results_ : dict
        {cv_results_}
    search_path_ : dict or None
        {search_path_}
    n_splits_ : int
        {n_splits_}
    n_iter_ : ndarray of shape (n_pairs,)
        {n_iter_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}
    classes_ : ndarray of shape (n_classes,)
        {classes_}

    See Also
    --------
    SVC : The classifier whose parameters are searched.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernelcore import SVCCV
    >>> X, y = load_iris(return_X_y=True)
    >>> search = SVCCV(Cs=[0.01, 10], gammas=[0.1, 100], cv=3).fit(X, y)
    >>> search.best_params_
    {'C': 10, 'gamma': 0.1}
    >>> search.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    _estimator_class = SVC
    _default_Cs = 0.1, 1.0, 10.0, 100.0, 1000.0
    _declared_fields = fields.declare(classes_=fields.value())

    def __init__(
        self,
        *,
        Cs: ArrayLike | None = None,
        gammas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    score = BaseSearch.score

    @available_if(_best_estimator_has("decision_function"))
    def decision_function(self, X: Samples) -> Array:
        """Compute the decision values of `best_estimator_`.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries,), (n_queries, n_classes) or (n_queries, n_pairs)
            The values that `SVC.decision_function` describes.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return self._best_estimator().decision_function(X)

    @available_if(_best_estimator_has("predict_proba"))
    def predict_proba(self, X: Samples) -> Array:
        """Estimate class probabilities with `best_estimator_`, given `probability=True`.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The probabilities, in the order of `classes_`. Each row sums to 1.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return self._best_estimator().predict_proba(X)

    @available_if(_best_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Samples) -> Array:
        """Estimate log-probabilities with `best_estimator_`, given `probability=True`.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence of n_queries samples
            Samples of the kind that `fit` was given. With `kernel="precomputed"`, their kernel
            values against all training samples.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The natural logarithm of `predict_proba`.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or has other features than the training data.
        """
        return self._best_estimator().predict_log_proba(X)


@with_descriptions(SEARCH_DESCRIPTIONS)
class SVRCV(RegressorMixin, BaseSearch):
    """Support vector regression with C and gamma chosen by cross-validation.

    {how_it_searches}

    Parameters
    ----------
    Cs : list of float or None, default=None
        The values of the penalty C to try. None searches as on standardised targets: their standard
        deviation is the unit of C and of `tol`. With `gammas`, None means 0.1, 1, 10 and 100 units.
    gammas : list or None, default=None
        {gammas}
    cv : int, splitter, iterable or None, default=None
        {cv}
    scoring : str, callable, list, dict or None, default=None
        {scoring}
    refit : bool, str or callable, default=True
        {refit}
    kernel : str, Kernel or callable, default="rbf"
        {kernel}
    degree : int, default=3
        {degree}
    coef0 : float, default=0.0
        {coef0}
    tol : float, default=1e-3
        {tol}
    epsilon : float or None, default=None
        The half-width of the tube within which an error costs nothing, in the units of the targets.
        It is the same for all candidates. None means 0.1 standard deviations of the targets. With
        your own `Cs` it means 0.1, as in `SVR`, unless their standard deviation is less than that.
    shrinking : bool, default=True
        {shrinking}
    cache_size : float, default=200
        {cache_size}
    verbose : bool, default=False
        {verbose}
    max_iter : int, default=-1
        {max_iter}

    Attributes
    ----------
    best_estimator_ : SVR
        {best_estimator_}
    best_params_ : dict
        {best_params_}
    best_score_ : float
        {best_score_}
    best_index_ : int
        {best_index_}
    cv_results_ : dict
        {cv_results_}
    search_path_ : dict or None
        {search_path_}
    n_splits_ : int
        {n_splits_}
    n_iter_ : int
        {n_iter_}
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    SVR : The regressor whose parameters are searched.

    Examples
    --------
    >>> import numpy as np
    >>> from kernelcore import SVRCV
    >>> X = np.random.default_rng(0).uniform(0, 6, size=(100, 1))
    >>> search = SVRCV(Cs=[0.01, 10], gammas=[0.001, 1]).fit(X, np.sin(X[:, 0]))
    >>> search.best_params_
    {'C': 10, 'gamma': 1}
    """

    _estimator_class = SVR
    _default_Cs = 0.1, 1.0, 10.0, 100.0

    def __init__(
        self,
        *,
        Cs: ArrayLike | None = None,
        gammas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        epsilon: float | None = None,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    score = BaseSearch.score

    def _adapt_to_targets(self, estimator: Any, data: TrainingData) -> float:
        """C, epsilon and tol all have the unit of the targets, and so follow their spread."""
        unit = _standard_deviation(data.y, data.weights) or 1.0
        if self.Cs is not None and (self.epsilon is not None or unit > _EPSILON):
            unit = 1.0
        estimator.tol = check.real("tol", self.tol, above=0) * unit
        if self.epsilon is None:
            estimator.epsilon = _EPSILON * unit
        return unit


def _standard_deviation(values: Array, weights: Array) -> float:
    values, shares = values[weights > 0], weights[weights > 0] / weights.sum()
    values = values - values[0]
    return float(np.hypot.reduce(np.sqrt(shares) * (values - (shares * values).sum())))
