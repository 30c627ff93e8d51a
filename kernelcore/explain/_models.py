"""The output that is explained for each kind of model, and the steps in front of it."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.expansion_learner import ExpansionLearner
from kernelcore._validation.types import Array, Samples
from kernelcore.bounds._arguments import described
from kernelcore.gaussian_process import GaussianProcessRegressor
from kernelcore.svm._one_versus_one import BaseSVC
from kernelcore.svm._support_vectors import SupportVectorModel
from kernelcore.tabular._base import TabularModel


class Output(NamedTuple):
    """A model's output at validated `queries`, as `offsets + scales * expansion(queries)`."""

    expansion: KernelExpansion
    queries: Samples
    scales: Array | float = 1.0
    offsets: Array | float = 0.0


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers in front of a fitted model of ours, and that model."""
    steps: list[Any] = []
    while not isinstance(model, ExpansionLearner | GaussianProcessRegressor | TabularModel):
        if isinstance(model, Pipeline):
            steps, model = steps + [step for _, step in model.steps[:-1]], model[-1]
        elif isinstance(model, FrozenEstimator):
            model = model.estimator
        elif hasattr(model, "refit"):
            check_is_fitted(model)
            if not hasattr(model, "best_estimator_"):
                raise ValueError("This search holds no fitted model, since it had refit=False.")
            model = model.best_estimator_
        else:
            raise ValueError(
                f"{described(model)} cannot be explained. Expected one of kernelcore's SVMs, ridge "
                "or logistic regressions, Gaussian processes or table models, or a search or a "
                "Pipeline that ends in one. kernelcore.io.from_sklearn converts many models."
            )
    if not model.__sklearn_is_fitted__():
        raise ValueError(f"This {type(model).__name__} is not fitted yet. Call fit first.")
    return [step for step in steps if step not in (None, "passthrough")], model


def transformed(steps: list[Any], X: Samples) -> Samples:
    for step in steps:
        X = step.transform(X)
    return X


def output_of(model: Any, X: Samples) -> Output:
    """Validate the queries for a model that is one kernel expansion."""
    if isinstance(model, GaussianProcessRegressor):
        posterior = model._posterior()
        X = model._validate_samples(X, posterior.reader, reset=False)
        output = Output(posterior.means, X, model._y_train_std, model._y_train_mean)
    elif model._is_precomputed():
        raise ValueError("A model with a precomputed kernel has no features to explain.")
    elif isinstance(model, SupportVectorModel):
        output = Output(*model._expansion_for(X))
    else:
        output = Output(model._expansion(), model._validate_queries(X))
    if getattr(output.queries, "ndim", 1) != 2:
        raise ValueError(
            f"The samples of {model.kernel_!r} are no rows of a table, so cannot be explained."
        )
    if not len(output.expansion.intercepts):
        raise ValueError("A model of one class has no decision function to explain.")
    return output


def output_names(model: Any, count: int) -> list[str] | None:
    """Name a model's `count` outputs, or return None if its own methods have no axis for them."""
    if hasattr(model, "classes_"):
        classes = list(map(str, model.classes_))
        if isinstance(model, BaseSVC):
            classes = [f"{a} against {b}" for a, b in itertools.combinations(classes, 2)]
        return classes if count > 1 else None
    is_column = (
        not isinstance(model, SupportVectorModel) and np.ndim(vars(model).get("dual_coef_")) == 2
    )
    return [f"y{k}" for k in range(count)] if count > 1 or is_column else None
