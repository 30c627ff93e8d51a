"""The scorers of a search."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing

from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.tables import is_arrow
from kernelcore._validation.types import Array, Samples
from kernelcore.svm._base import BaseSVM

# This maps each scorer's name to its keyword arguments.
ScorerArguments = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class ScorerData:
    """The arguments for the scorers. A user's DataFrame or Series is passed on as such."""

    X: Samples
    y: Any
    arguments: ScorerArguments

    def subset(self, positions: Array) -> "ScorerData":
        """Select samples, also from each keyword argument that has one entry per sample."""

        def select(value: Any) -> Any:
            # scikit-learn 1.6 cannot index a pyarrow Table, nor 1.9 a RecordBatch.
            if is_arrow(value):
                return value.take(positions) if len(value) == num_samples(self.y) else value
            shape = (len(value),) if isinstance(value, list | tuple) else np.shape(value)
            return (
                _safe_indexing(value, positions) if shape[:1] == (num_samples(self.y),) else value
            )

        return ScorerData(
            select(self.X) if hasattr(self.X, "columns") else take(self.X, positions),
            select(self.y),
            {
                name: {key: select(value) for key, value in arguments.items()}
                for name, arguments in self.arguments.items()
            },
        )


class Scoring:
    """The scorers of a search, by name.

    A single scorer has the name "score", and may return a dict of several scores.
    """

    def __init__(self, estimator: BaseSVM, scoring: Any) -> None:
        self.is_default = scoring is None
        self.has_several = isinstance(scoring, list | tuple | set | dict)
        if not self.has_several:
            scoring = {"score": scoring}
        named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        self.has_only_named_scorers = not any(map(callable, named.values()))
        self.scorers = {name: check_scoring(estimator, each) for name, each in named.items()}
        self._is_accuracy = self.is_default and is_classifier(estimator)

    def uses_probabilities(self) -> bool:
        """Tell whether a scorer asks for probabilities first. A plain function may ask for them."""
        return not self.is_default and any(
            "proba" in np.ravel(getattr(scorer, "_response_method", "predict_proba"))[0]
            for scorer in self.scorers.values()
        )

    def score_fold(self, model: BaseSVM, data: ScorerData) -> dict[str, float]:
        """Score a model on validated data.

        The default accuracy is computed directly, because scikit-learn's validation of y would take
        longer than the prediction.
        """
        weights = data.arguments["score"].get("sample_weight") if self._is_accuracy else None
        if self._is_accuracy and (weights is None or np.any(weights)):
            correct = model.predict(data.X) == np.asarray(data.y)
            return {"score": float(np.average(correct, weights=weights))}
        return self(model, data)

    def __call__(self, model: BaseSVM, data: ScorerData) -> dict[str, float]:
        scores = {
            name: scorer(model, data.X, data.y, **data.arguments[name])
            for name, scorer in self.scorers.items()
        }
        if not self.has_several and isinstance(scores["score"], dict):
            scores = scores["score"]
        for name, score in scores.items():
            if np.size(score) != 1 or np.asarray(score).dtype.kind not in "biuf":
                raise ValueError(f"scoring must return a number for {name!r}; got {score!r}.")
        return {name: float(np.asarray(score).item()) for name, score in scores.items()}


def refit_metric(names: Collection[str], refit: Any) -> str | None:
    """Return the name of the score that selects the best candidate, or None if none does."""
    if list(names) == ["score"]:
        return "score"
    if refit and not callable(refit) and refit not in names:
        raise ValueError(
            f"With several scorers, refit must be one of {list(names)}, a function or False."
        )
    return refit if isinstance(refit, str) else None
