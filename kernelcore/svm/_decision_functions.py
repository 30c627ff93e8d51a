"""A read-only view of a fitted SVM, through which the package `bounds` evaluates it.

`BaseSVM._decision_functions` returns the view. Except for `validate`, its methods take samples that
have been validated already.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelcore._native import core
from kernelcore._validation.samples import take
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array, Samples
from kernelcore.svm import _pairs

# Samples are evaluated in batches of at most this many decision values, which limits the memory
# when there are many pairs of classes.
_BATCH_ENTRIES = 2**22


class DecisionFunctions:
    """The functions f(x) = sum_i a_i k(x_i, x) + b of a fitted SVM."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def validate(self, X: Samples) -> Samples:
        """Check and convert samples as `predict` does."""
        return self._model._validate_queries(X)

    def values(self, X: Samples) -> Array:
        """Return f(x) with shape (n_samples, n_functions)."""
        return self._model._decision_values(X, checked=True)

    def dual_coef(self) -> Array:
        """Return `dual_coef_` as a dense array."""
        return self._model._dense_dual_coef()

    def squared_norms(self) -> Array:
        """Return |w|^2 = a'Ka for each function. Rounding can make it slightly negative."""
        model = self._model
        if len(model.support_) == 0:
            return np.zeros(len(model.intercept_))
        a, gram = self.dual_coef(), model._working_kernel()._bind(model.support_vectors_, None)
        return a @ gram.apply_symmetric(core.Coefficients(a))[:, 0]


class RegressionFunction(DecisionFunctions):
    """The single function of an SVR or a NuSVR."""

    @property
    def epsilon(self) -> float:
        """The half-width of the tube at the time of the fit."""
        return self._model._fitted_epsilon()


class PairwiseFunctions(DecisionFunctions):
    """The functions of a classifier, one for each pair of classes.

    A sample belongs to n_classes - 1 pairs. Its margins in these form a row of an array of shape
    (n_samples, n_classes - 1), in the order of the rows of `dual_coef_` (see _pairs.py).
    """

    @property
    def predicts_by_probability(self) -> bool:
        """Whether `predict` follows `predict_proba`, and not the vote."""
        return self._model._predicts_by_probability()

    def class_indices(self, y: ArrayLike | None, n_samples: int) -> Array:
        """Validate the labels, and convert them to indices into `classes_`."""
        y, classes = as_targets(y, n_samples, numeric=False), self._model.classes_
        if not np.isin(y, classes).all():
            raise ValueError(
                f"y has labels that are not among the training data's, {classes.tolist()[:10]}."
            )
        return np.searchsorted(classes, y)

    def support_labels(self) -> Array:
        """Return the class index of each support vector."""
        return np.repeat(np.arange(len(self._model.classes_)), self._model.n_support_)

    def pair_indices(self, labels: Array) -> Array:
        """Return the pair that each margin of these samples belongs to."""
        return _pairs.pair_index_table(len(self._model.classes_))[labels]

    def vote(self, X: Samples) -> Array:
        """Return the index of the class that wins the vote, for each sample."""
        return self._model._vote(X, checked=True)

    def float32_is_faster(self, X: Samples) -> bool:
        """Tell whether `margins` is faster with `float32=True` for samples like these."""
        return bool(self._model._operator(X).float32_is_faster)

    def margins(self, X: Samples, labels: Array, *, float32: bool = False) -> Array:
        """Return y f(x) for each sample in each of its own pairs.

        With `float32=True`, the result is a lower bound: the sums are computed in float32, and a
        bound on their rounding error is subtracted.
        """
        model = self._model
        rows = np.arange(len(model.classes_) - 1)
        margins = np.empty((len(labels), len(rows)))
        coefficients = model._functions().coefficients
        batch_size = max(1, _BATCH_ENTRIES // len(model.intercept_))
        for start in range(0, len(labels), batch_size):
            batch_labels = labels[start : start + batch_size]
            pairs, size = self.pair_indices(batch_labels), len(batch_labels)
            batch = X if size == len(labels) else take(X, start + np.arange(size))
            error_bounds: Any = 0
            if float32:
                operator = model._operator(batch)
                values = operator.apply(coefficients, float32=True)
                values += model._working_intercepts()
                pair_factors, sample_factors = core.float32_errors(operator, coefficients)
                error_bounds = pair_factors[pairs] * sample_factors[:, None]
            else:
                values = self.values(batch)
            # Class c is the first, and so the positive, class of the pairs in rows c and later.
            y = model._libsvm_sign() * np.where(rows >= batch_labels[:, None], 1, -1)
            own_values = np.take_along_axis(values, pairs, axis=1)
            margins[start : start + size] = y * own_values - error_bounds
        return margins

    def squared_norms(self) -> Array:
        if len(self._model.support_) == 0:
            return super().squared_norms()
        support_margins = self.margins(self._model.support_vectors_, self.support_labels())
        return self.squared_norms_from(support_margins)

    def squared_norms_from(self, support_margins: Array) -> Array:
        """Return |w|^2 for each pair, given the margins of the support vectors.

        It uses a'Ka = sum_i a_i (f(x_i) - b), where f(x_i) is y_i times the margin.
        """
        model = self._model
        n_pairs, rows = len(model.intercept_), np.arange(len(model.classes_) - 1)
        pairs = _pairs.by_coefficient(np.arange(n_pairs), model.n_support_)
        y = model._libsvm_sign() * np.where(rows[:, None] >= self.support_labels(), 1, -1)
        terms = self.dual_coef() * (y * support_margins.T - model._working_intercepts()[pairs])
        return np.bincount(pairs.ravel(), terms.ravel(), n_pairs)
