"""Machines that choose C and gamma by cross-validation."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernelcore._ignored import warn_if_set
from kernelcore._kernel_choice import reads_gamma
from kernelcore._samples import count_of
from kernelcore._state import DeclaredState
from kernelcore._targets import as_weights
from kernelcore._types import Array, Samples
from kernelcore.svm._base import BaseSVM
from kernelcore.svm._classifier import SVC
from kernelcore.svm._grid import Grid, cross_validate
from kernelcore.svm._regressor import SVR
from kernelcore.svm._routing import route, router_of
from kernelcore.svm._scoring import ScoredData, Scoring, deciding_metric
from kernelcore.svm._stored_search import as_precomputed, stored_python_kernel


def _best_has(method: str) -> Callable[[Any], bool]:
    def available(search: Any) -> bool:
        if not getattr(search, "_refitted", search.refit):
            raise AttributeError(f"{method} is not available when refit=False")
        return hasattr(getattr(search, "best_estimator_", None) or search._machine(), method)

    return available


class BaseSearch(DeclaredState, BaseEstimator):
    # The search has no use for groups itself. It passes them on if its splitter requests them.
    __metadata_request__fit: ClassVar = {"groups": False}

    _kind: type[BaseSVM]
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._machine()).input_tags
        return tags

    def _machine(self) -> BaseSVM:
        own = ("Cs", "gammas", "cv", "scoring", "refit")
        return self._kind(**{k: v for k, v in self.get_params(deep=False).items() if k not in own})

    def fit(
        self,
        X: Samples,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **metadata: Any,
    ) -> Self:
        """Score every candidate on every fold, then refit the best.

        `sample_weight` goes to the fits and the scorers, and `groups` to the splitter. With
        scikit-learn's metadata routing on, these and other `metadata` go where they are requested.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        machine = self._machine()
        scoring = Scoring(machine, self.scoring)
        samples = machine._training_samples(X)
        if sample_weight is not None:
            sample_weight = as_weights(sample_weight, count_of(samples))
        metadata |= {"sample_weight": sample_weight, "groups": groups}
        routed = route(self, scoring, "fit", metadata)
        task = machine._task(samples, y, routed.sample_weight)
        machine._layout(task)  # refuses a single class before the splitter can
        targets = task.y if task.classes is None else task.classes[task.y]
        scored = ScoredData(
            X if hasattr(X, "columns") else task.X,
            y if hasattr(y, "iloc") and np.ndim(y) == 1 else targets,
            routed.scorers,
        )
        splitter = check_cv(self.cv, targets, classifier=task.classes is not None)
        splits = list(splitter.split(scored.X, scored.y, **routed.splitter))
        if scoring.has_several:
            deciding_metric(scoring.scorers, self.refit)  # refuses a bad refit before the work
        grid = Grid.of(machine, task, self.Cs, self.gammas)
        if not reads_gamma(self.kernel):
            warn_if_set(self, {"gammas": f"with kernel={self.kernel!r}, which takes no gamma"})
        # A user's own scorer must see the samples and the kernel as they were given.
        may_store = scoring.is_by_name and not grid.gamma_name
        operator, searched = stored_python_kernel(machine, task) if may_store else None, machine
        if operator is not None:
            searched, task, scored = as_precomputed(operator, machine, task, scored)
        results = cross_validate(searched, task, grid, splits, scoring, scored)

        ranks = [key for key in results if key.startswith("rank_test_")]
        metric = deciding_metric([key.removeprefix("rank_test_") for key in ranks], self.refit)
        if callable(self.refit):
            self.best_index_ = int(self.refit(results))
        elif metric is not None:
            self.best_index_ = int(results[f"rank_test_{metric}"].argmin())
            self.best_score_ = float(results[f"mean_test_{metric}"][self.best_index_])
        if hasattr(self, "best_index_"):
            self.best_params_ = results["params"][self.best_index_]
        if self.refit:
            best = grid.machine_at(machine, self.best_params_)
            best._next_operator = operator
            self.best_estimator_ = best.fit(X, targets, routed.sample_weight)
            self.best_estimator_._record_search(
                len(results["params"]),
                gamma_from_data=self.gammas is None and grid.gamma_name is not None,
            )
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(machine, name):
                setattr(self, name, getattr(machine, name))
        if task.classes is not None:
            self.classes_ = task.classes
        # `score` uses the measure that chose the model, whatever the parameters are by then.
        self._scoring, self._metric = copy.copy(self.scoring), metric
        self._refitted = bool(self.refit)
        self.n_splits_, self.cv_results_ = len(splits), results
        return self

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    @property
    def n_iter_(self) -> Any:
        """That of `best_estimator_`."""
        return self._best().n_iter_

    @available_if(_best_has("predict"))
    def predict(self, X: Samples) -> Array:
        """That of `best_estimator_`."""
        return self._best().predict(X)

    def score(
        self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None, **metadata: Any
    ) -> float:
        """The score of `best_estimator_`, by the measure that chose it."""
        scoring = Scoring(self._best(), self._scoring)
        routed = route(self, scoring, "score", metadata | {"sample_weight": sample_weight})
        scores = scoring(self._best(), ScoredData(X, y, routed.scorers))
        return scores[self._metric or next(iter(scores))]

    def get_metadata_routing(self) -> MetadataRouter:
        """What the search, its splitter and its scorers request, for scikit-learn's routing."""
        return router_of(self, Scoring(self._machine(), self.scoring))


class SVCCV(ClassifierMixin, BaseSearch):
    """An `SVC` whose C and gamma are chosen from a grid, as `GridSearchCV` would choose them.

    Folds and values of C share packed samples and cached kernel rows, and each C starts from the
    solution for the one below it.

    `Cs` defaults to 0.1, 1, ..., 1000. For a named kernel, `gammas` defaults to gamma="scale" times
    1/64, 1/16, ..., 4. A kernel object keeps its own gamma unless `gammas` is given. `cv`,
    `scoring` and `refit` are those of `GridSearchCV`, and the other parameters those of `SVC`. A
    fitted search has `cv_results_`, `best_params_`, `best_score_`, `best_index_`, `best_estimator_`
    and `n_splits_`.
    """

    _kind = SVC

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

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Samples) -> Array:
        """That of `best_estimator_`."""
        return self._best().decision_function(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Samples) -> Array:
        """That of `best_estimator_`."""
        return self._best().predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Samples) -> Array:
        """That of `best_estimator_`."""
        return self._best().predict_log_proba(X)


class SVRCV(RegressorMixin, BaseSearch):
    """An `SVR` whose C and gamma are chosen from a grid.

    It is as `SVCCV`, except that `Cs` defaults to 0.1, 1, 10 and 100.
    """

    _kind = SVR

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
        epsilon: float = 0.1,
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
