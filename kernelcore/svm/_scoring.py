"""The scorers of a search."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from kernelcore._types import Array, Samples
from kernelcore.svm._base import BaseSVM


class Scoring:
    """One scorer, under the name "score", or several."""

    def __init__(self, machine: BaseSVM, scoring: Any, *, weighted: bool) -> None:
        self._several = isinstance(scoring, list | tuple | set | dict)
        if not self._several:
            scoring = {"score": scoring}
        named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        self._scorers = {name: check_scoring(machine, each) for name, each in named.items()}
        self._weighted = weighted
        self._accuracy = scoring == {"score": None} and is_classifier(machine)

    def deciding_metric(self, refit: Any) -> str | None:
        if not self._several:
            return "score"
        if refit and not callable(refit) and refit not in self._scorers:
            raise ValueError(
                f"With several scorers, refit must be one of {list(self._scorers)}, a function or "
                "False."
            )
        return refit if isinstance(refit, str) else None

    def of_fold(self, model: BaseSVM, X: Samples, y: Array, weights: Array) -> dict[str, float]:
        """For checked data. scikit-learn's checks of y would take longer than the prediction."""
        if self._accuracy and weights.any():
            return {"score": float(np.average(model.predict(X) == y, weights=weights))}
        return self(model, X, y, weights)

    def __call__(self, model: BaseSVM, X: Samples, y: Any, weights: Any) -> dict[str, float]:
        scores = {}
        for name, scorer in self._scorers.items():
            weighs = self._weighted and {"sample_weight", "kwargs"} & set(
                inspect.signature(scorer).parameters
            )
            scores[name] = float(
                scorer(model, X, y, **({"sample_weight": weights} if weighs else {}))
            )
        return scores
