"""The view of a fitted SVM through which `robust_radius` evaluates it."""

from typing import Any

from kernelcore._validation.types import Array, Samples


class DecisionFunctions:
    def __init__(self, model: Any) -> None:
        self._model = model

    @property
    def predicts_by_probability(self) -> bool:
        return self._model._predicts_by_probability()

    def values(self, X: Samples) -> Array:
        expansion, X = self._for(X)
        return expansion(X)

    def dual_coef(self) -> Array:
        return self._model._dense_dual_coef()

    def pair_indices(self, labels: Array) -> Array:
        return self._model._expansion().pair_indices(labels)

    def vote(self, X: Samples) -> Array:
        expansion, X = self._for(X)
        return expansion.vote(X, break_ties=self._model.break_ties)

    def margins(self, X: Samples, labels: Array) -> Array:
        expansion, X = self._for(X)
        return expansion.margins(X, labels)

    def _for(self, X: Samples) -> tuple[Any, Samples]:
        if hasattr(self._model, "n_features_in_"):
            return self._model._expansion(), X
        return self._model._expansion_for(X)
