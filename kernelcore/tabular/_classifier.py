"""Classification on raw tables."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.labels import class_weights, encode_labels
from kernelcore._validation.raw_columns import split_columns
from kernelcore._validation.types import Array, Samples
from kernelcore.logistic._newton import (
    ABSENT_INTERCEPT,
    require_two_classes,
    require_within_limits,
    solve_logistic,
)
from kernelcore.tabular._base import TabularModel
from kernelcore.tabular._docstrings import TABULAR_DESCRIPTIONS
from kernelcore.tabular._likelihoods import Probit, weight_unit

# The gradient norms of the fit that calibrates and of the last one. At the second, the test loss is
# within 0.1% of that at the optimum. A fit that ends above the third is not to be trusted.
_CALIBRATION_TOL, _TOL, _ACCEPTED_NORM = 0.05, 0.02, 0.1
# The mode of a posterior is smoother than its mean. A larger C makes up for that.
_MODE_FACTOR = 2.0
# This share of the labels, up to a limit, finds the temperature and is kept from the search.
_HELD_OUT_SHARE, _MAX_HELD_OUT = 0.1, 5000
# The logarithm of the factor on the scores has a Gaussian prior, with this mean and deviation.
_PRIOR_MEAN, _PRIOR_DEVIATION = -0.1, 0.2
# A kernel that is learned from few labels is too sure. At this many, that mean is lower by 1 / 2.
_FEW_LABELS = 150
# Every cell has at least this many rows of each class, or fewer if the classes are many.
_ROWS_OF_CLASS, _MAX_NEEDED_ROWS = 20, 2000


@with_descriptions(TABULAR_DESCRIPTIONS)
class TabularClassifier(ClassifierMixin, TabularModel):
    """Classification of a table as it is read, with nothing to encode, scale or tune.

    The fit learns a warp of each column, and then solves kernel logistic regression under the
    resulting `kernels.Tabular`. Held-out rows calibrate the probabilities, and join the last fit.

    {table}

    Parameters
    ----------
    effort : float, default=1.0
        {effort}
    categorical : list of str or int, default=None
        {categorical}
    class_weight : dict or "balanced", default=None
        A factor on the weight of each class. It multiplies the class's odds, which is what the
        weighted log loss asks for, so the probabilities are calibrated only without it.
    random_state : int, RandomState or None, default=None
        {random_state}
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in sorted order. There may be up to 1,000.
    kernel_ : Tabular
        {kernel_}
    column_kinds_ : dict
        {column_kinds_}
    ignored_columns_ : list
        {ignored_columns_}
    feature_importances_ : ndarray of shape (n_features,)
        {feature_importances_}
    is_exact_ : bool
        {is_exact_}
    C_ : float
        The learned weight of the log loss, as `KernelLogisticRegression` takes it.
    temperature_ : float
        The number by which the scores of that model are divided.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    TabularRegressor : The same for real targets.
    kernelcore.plot.warps : Draws what the model has learned of each column.

    Examples
    --------
    >>> import kernelcore as kc
    >>> rows = [[f"2024-03-{day:02}", shop] for day in range(1, 32) for shop in "ABCD"]
    >>> is_open = [shop == "A" or int(date[-2:]) % 7 != 3 for date, shop in rows]  # Sundays
    >>> model = kc.TabularClassifier(random_state=0).fit(rows, is_open)
    >>> model.predict([["2024-04-07", "A"], ["2024-04-07", "B"], ["2024-04-08", "B"]])
    array([ True, False,  True])
    >>> model.column_kinds_
    {0: 'date', 1: 'category'}
    """

    _declared_fields = fields.declare(
        classes_=fields.array(lambda model: max(2, model._intercepts.shape[1])),
        C_=fields.numbers(),
        temperature_=fields.numbers(),
    )

    def __init__(
        self,
        *,
        effort: float = 1.0,
        categorical: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.effort = effort
        self.categorical = categorical
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel, and fit and calibrate the model under it.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The table.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 gives the same model as repeating the row.
            Weights that are not all whole numbers are scaled to a mean of 1.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        table = split_columns(X, with_types=True)
        self.classes_, labels = encode_labels(y, table.n_rows)
        require_within_limits(len(self.classes_), table.n_rows)
        encoding, weights, positions = self._read(table, sample_weight)
        counts = np.zeros((len(self._rows), len(self.classes_)))
        np.add.at(counts, (positions, labels), weights)
        factors = class_weights(self.class_weight, self.classes_, counts.sum(axis=0))
        require_two_classes(counts * factors)

        rng = self._generator()
        counts /= weight_unit(counts.sum(axis=1), np.count_nonzero(counts, axis=1) > 1)
        held_out = _held_out_counts(counts, rng)
        rest = np.maximum(counts - held_out, 0)
        seen = rest.any(axis=1)
        likelihood = Probit(rest[np.ix_(seen, counts.any(axis=0))])
        self.C_ = _MODE_FACTOR * self._learn(encoding, self._rows[seen], likelihood, rng).amplitude

        n_functions, scores, truths = 1 if len(factors) == 2 else len(factors), [], []
        rows, needed = np.flatnonzero(held_out.any(axis=1)), _rows_of_each_class(rest, rng)
        for cell, members, own in self._each_cell(n_functions, rows, rng, needed):
            scores.append(self._fit_cell(cell, members, rest[members], counts[members])[own])
            truths.append(held_out[members[own]])
        self.temperature_ = _temperature(np.vstack(scores), np.vstack(truths), counts.sum())
        offsets = np.log(np.maximum(factors / factors.max(), np.finfo(float).tiny))
        offsets += ABSENT_INTERCEPT * ~counts.any(axis=0)
        self._coefficients /= self.temperature_
        self._intercepts /= self.temperature_
        self._intercepts += np.diff(offsets) if n_functions == 1 else offsets
        return self

    def decision_function(self, X: Samples) -> Array:
        """Compute the calibrated scores, whose softmax gives the probabilities.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_queries, n_features)
            A table with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_classes)
            The score of each class or, for two classes, the log odds of the second.
        """
        values = self._functions(self._encode(X))
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_proba(self, X: Samples) -> Array:
        """Estimate the probability of each class for each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_queries, n_features)
            A table with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return self._outputs(self._encode(X))

    def predict(self, X: Samples) -> Array:
        """Predict the class of each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_queries, n_features)
            A table with the columns of the fit.

        Returns
        -------
        ndarray of shape (n_queries,)
            The likeliest class.
        """
        winners = _for_each_class(self._functions(self._encode(X))).argmax(axis=1)
        return self.classes_.take(winners)

    def _outputs(self, rows: Array) -> Array:
        return softmax(_for_each_class(self._functions(rows)), axis=1)

    def _fit_cell(self, cell: int, members: Array, rest: Array, counts: Array) -> Array:
        """Fit a cell to the `rest` and then to all `counts`, and return the first fit's scores."""
        kernel, rows = self._warps(), self._rows[members]
        first = solve_logistic(kernel, rows, rest, self.C_, _CALIBRATION_TOL)
        fit = solve_logistic(kernel, rows, counts, self.C_, _TOL, start=first)
        if fit.gradient_norm > _ACCEPTED_NORM:
            warn_at_caller(
                f"The logistic regression stopped at a gradient norm of {fit.gradient_norm:.2g}. "
                "Lower the largest sample weights.",
                ConvergenceWarning,
            )
        self._coefficients[cell], self._intercepts[cell] = fit.coefficients, fit.intercepts
        return _for_each_class(first.values.T)


def _for_each_class(values: Array) -> Array:
    return np.hstack([np.zeros_like(values), values]) if values.shape[1] == 1 else values


def _held_out_counts(counts: Array, rng: np.random.Generator) -> Array:
    """Draw the labels to hold out. Repeats of a row part, as they do between now and later."""
    repeats = np.maximum(counts.round(), 1).astype(np.int64)
    share = min(_HELD_OUT_SHARE, _MAX_HELD_OUT / len(counts))
    fractions = rng.binomial(repeats, share) / repeats
    # A class keeps all its labels if it would lose half.
    return counts * fractions * (2 * (counts * fractions).sum(axis=0) < counts.sum(axis=0))


def _rows_of_each_class(counts: Array, rng: np.random.Generator) -> Array:
    most = min(_ROWS_OF_CLASS, _MAX_NEEDED_ROWS // counts.shape[1])
    return np.concatenate([rng.permutation(np.flatnonzero(each))[:most] for each in counts.T])


def _temperature(scores: Array, counts: Array, n_labels: float) -> float:
    """Return the likeliest temperature for held-out labels, which are some of `n_labels`."""
    mean = _PRIOR_MEAN - _FEW_LABELS / (_FEW_LABELS + n_labels)

    def loss(log_factor: float) -> float:
        fit = np.sum(counts * log_softmax(scores * math.exp(log_factor), axis=1))
        return ((log_factor - mean) / _PRIOR_DEVIATION) ** 2 / 2 - fit

    return math.exp(-minimize_scalar(loss, bounds=(-5, 2)).x)
