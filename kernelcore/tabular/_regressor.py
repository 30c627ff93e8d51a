"""Regression on raw tables."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from kernelcore._base.expansion import KernelExpansion
from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.raw_columns import split_columns
from kernelcore._validation.targets import as_targets
from kernelcore._validation.types import Array, Samples
from kernelcore.linalg import gram_matrix, require_solved, solve_shifted
from kernelcore.ridge._system import RidgeSystem
from kernelcore.tabular._base import TabularModel
from kernelcore.tabular._batch import JITTERS
from kernelcore.tabular._deviations import local_variances
from kernelcore.tabular._docstrings import TABULAR_DESCRIPTIONS
from kernelcore.tabular._likelihoods import Gaussian, weight_unit

# The relative residual of the solve. A smaller one changes the test error by under 0.1%.
_TOL = 2e-3
# One row in this many calibrates the deviations, up to a limit, and is kept from the search.
_HELD_OUT_EVERY, _MAX_HELD_OUT = 10, 1000
# They form groups of at most one row in this many, each of which costs one right-hand side.
_PROBE_EVERY = 20
# The process's own scale of the deviations counts as much as this many held-out rows.
_PRIOR_ROWS = 10


@with_descriptions(TABULAR_DESCRIPTIONS)
class TabularRegressor(RegressorMixin, TabularModel):
    """Regression on a table as it is read, with nothing to encode, scale or tune.

    The fit learns a warp of each column, and then solves kernel ridge regression under the
    resulting `kernels.Tabular`.

    {table}

    Parameters
    ----------
    effort : float, default=1.0
        {effort}
    categorical : list of str or int, default=None
        {categorical}
    random_state : int, RandomState or None, default=None
        {random_state}
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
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
    alpha_ : float
        The learned ratio of the noise's variance to the kernel's, as `KernelRidge` takes it.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    TabularClassifier : The same for classes.
    kernelcore.plot.warps : Draws what the model has learned of each column.

    Examples
    --------
    >>> import kernelcore as kc
    >>> rows = [[size, town] for size in range(40, 100) for town in ("Ayr", "Bath")]
    >>> prices = [size * (2 if town == "Ayr" else 5) for size, town in rows]
    >>> model = kc.TabularRegressor(random_state=0).fit(rows, prices)
    >>> model.predict([[70, "Bath"], [None, "Ayr"]]).round(-1)
    array([350., 140.])
    >>> model.column_kinds_
    {0: 'number', 1: 'category'}
    """

    _declared_fields = fields.declare(
        alpha_=fields.numbers(),
        _weights=fields.numbers("n"),
        # The targets' mean and spread, and the deviation for a variance of 1 under the kernel.
        _scales=fields.numbers(3),
    )

    def __init__(
        self,
        *,
        effort: float = 1.0,
        categorical: Any = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.effort = effort
        self.categorical = categorical
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the kernel, and fit the model under it.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The table.
        y : array-like of shape (n_samples,)
            The targets, in any unit.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A weight of 2 gives the same model as repeating the row.
            Weights that are not all whole numbers are scaled to a mean of 1.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        table = split_columns(X, with_types=True)
        y = as_targets(y, table.n_rows, numeric=True)
        encoding, weights, positions = self._read(table, sample_weight)
        totals, means, scatter, centre, spread = _merged(y, weights, positions)
        unit = weight_unit(totals, scatter > 0)
        self._weights, scatter = totals / unit, scatter / unit

        rng = self._generator()
        order = rng.permutation(len(means))
        held_out, rest = np.split(order, [min(len(order) // _HELD_OUT_EVERY, _MAX_HELD_OUT)])
        likelihood = Gaussian(means[rest], self._weights[rest], scatter[rest])
        _, amplitude, noise = self._learn(encoding, self._rows[rest], likelihood, rng)
        self.alpha_ = noise / amplitude + JITTERS[0]  # The search saw that as noise too.

        errors = [
            self._fit_cell(cell, members, means[members], scatter[members], own, rng)
            for cell, members, own in self._each_cell(1, held_out, rng)
        ]
        self._scales = np.array([centre, spread, _deviation(np.concatenate(errors), amplitude)])
        return self

    def predict(self, X: Samples, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Predict the target of each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_queries, n_features)
            A table with the columns of the fit.
        return_std : bool, default=False
            Whether to return the deviations too.

        Returns
        -------
        mean : ndarray of shape (n_queries,)
            The predictions.
        std : ndarray of shape (n_queries,)
            The deviation of a new target from each prediction, noise included. It is scaled so that
            95% of held-out targets lie within 1.96 deviations.
        """
        rows = self._encode(X)
        mean = self._means(rows)[:, 0]
        if not check.flag("return_std", return_std):
            return mean
        variances = np.empty(len(rows))
        for cell, expansion, positions in self._expansions(rows):
            noise = self.alpha_ / self._weights[self._cells.members[cell]]
            local = local_variances(expansion, noise, rows[positions])
            variances[positions] = (local.function + self.alpha_) * local.error_size
        return mean, self._scales[1:].prod() * np.sqrt(variances)

    def _means(self, rows: Array) -> Array:
        """Return the predictions for encoded rows, as a column."""
        return self._scales[0] + self._scales[1] * self._functions(rows)

    def _fit_cell(
        self,
        cell: int,
        members: Array,
        y: Array,
        scatter: Array,
        own: Array,
        rng: np.random.Generator,
    ) -> Array:
        """Solve a cell, and return the standardised leave-one-out errors of its rows `own`.

        Row i has the error c_i / d_i, where d is the diagonal of (K + noise)^-1. The solution for
        random signs on rows that lie far apart shows their d_i, and shares the solve's passes.
        """
        kernel, rows, weights = self._warps(), self._rows[members], self._weights[members]
        groups = np.arange(len(own)) * _PROBE_EVERY // len(y)
        signs = rng.choice([-1.0, 1.0], len(own))
        targets = np.zeros((len(y), 2 + groups.max(initial=-1)))
        targets[:, 0], targets[own, 1 + groups] = y, signs
        system = RidgeSystem(gram_matrix(kernel, rows, weights, centred=True), targets, weights)
        alphas = np.full(len(system.rhs), self.alpha_)
        solution = solve_shifted(system.matrix, alphas, system.rhs, _TOL)
        require_solved(solution, alphas, _TOL)
        c, b = system.coefficients_and_intercepts(solution)
        self._coefficients[cell], self._intercepts[cell] = c[0], b[0]
        if not len(own):
            return np.empty(0)
        noise = self.alpha_ / weights
        local = local_variances(KernelExpansion(kernel, rows, c[:1], b[:1]), noise, rows[own], own)
        variances = local.function + noise[own]
        # All rows explain more than the neighbours do, and less than everything but the noise.
        d = (signs * c[1 + groups, own]).clip(1 / variances, 1 / noise[own])
        squares = (c[0, own] / d) ** 2 + scatter[own] / weights[own]
        return np.sqrt(squares / ((local.function + self.alpha_) * local.error_size))


def _merged(y: Array, weights: Array, positions: Array) -> tuple[Array, Array, Array, float, float]:
    """Standardise the targets, and merge those of equal rows.

    Return each row's weight, mean and sum of squares about that, and the centre and the spread.
    Equal pairs are merged first, so that the sums do not depend on the order or on repeats.
    """
    pairs, inverse = np.unique(np.c_[positions, y][weights > 0], axis=0, return_inverse=True)
    weights, rows = np.bincount(inverse.ravel(), weights[weights > 0]), pairs[:, 0].astype(np.intp)
    unit = np.abs(pairs[:, 1]).max() or 1.0  # which keeps the squares in range
    y = pairs[:, 1] / unit
    centre = y[0] + np.average(y - y[0], weights=weights)
    spread = np.sqrt(np.average((y - centre) ** 2, weights=weights))
    y, totals = (y - centre) / (spread or 1), np.bincount(rows, weights)
    means = np.bincount(rows, weights * y) / totals
    scatter = np.bincount(rows, weights * (y - means[rows]) ** 2) * (np.bincount(rows) > 1)
    return totals, means, scatter, unit * centre, unit * spread


def _deviation(errors: Array, amplitude: float) -> float:
    """Return the scale at which 95% of the standardised errors lie within 1.96."""
    measured = np.quantile(np.abs(errors), 0.95, method="weibull") / 1.96 if len(errors) else 0
    return (len(errors) * measured + _PRIOR_ROWS * amplitude**0.5) / (len(errors) + _PRIOR_ROWS)
