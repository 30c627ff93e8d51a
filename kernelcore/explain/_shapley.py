"""Interventional Shapley values of a model's output."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from kernelcore._base.estimator import with_attributes
from kernelcore._runtime.progress import counting_bar
from kernelcore._runtime.slices import row_slices
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.samples import as_collection, num_samples
from kernelcore._validation.tables import column_names
from kernelcore._validation.types import Array, Samples
from kernelcore.explain._games import Exact, Opaque, Rows, Sampled, Term
from kernelcore.explain._models import output_names, output_of, transformed, unwrap
from kernelcore.explain._pipelines import sources_after
from kernelcore.explain._result import ShapleyValues
from kernelcore.explain._terms import terms_of
from kernelcore.tabular import TabularRegressor
from kernelcore.tabular._base import TabularModel

# A standard error rests on at least this many pairs of orders, and two for each background row.
_MIN_PAIRS = 64
# The sampling ends after this many pairs, whatever its error is.
_MAX_PAIRS = 20_000


def shapley_values(
    model: Any,
    X: Samples,
    background: Samples,
    *,
    tol: float = 0.02,
    random_state: Any = 0,
    verbose: bool = False,
) -> ShapleyValues:
    """Divide a model's output for each query among the columns.

    These are the interventional Shapley values, which SHAP's `KernelExplainer` estimates. A column
    that is left out takes its value from a background row, and the results are averaged over those
    rows. The output that is explained depends on the model ::

        regressors, Gaussian processes    predict, with an output for each target
        two classes, OneClassSVM          decision_function
        SVC and NuSVC, more classes       decision_function with decision_function_shape="ovo",
                                          which is positive for the first class of each pair
        logistic and table classifiers,   decision_function, which has a score for each class
        more classes

    The values are exact for `RBF`, `Laplacian`, `Chi2` and their products, for `Linear`, and for
    sums, multiples and `on` of those. For other kernels and the table models, orders of the
    columns are sampled, and the result has standard errors. It adds up to the output either way.

    Parameters
    ----------
    model : estimator
        A fitted SVM, ridge or logistic regression, Gaussian process or table model. It may be the
        best model of a search, or end a `Pipeline` whose steps work column by column, such as
        scalers, imputers and encoders. The values then belong to the pipeline's own columns.
    X : array-like, sparse matrix or DataFrame of shape (n_queries, n_features)
        The queries.
    background : array-like, sparse matrix or DataFrame of shape (n_background, n_features)
        The rows to compare with, such as 50 training rows. The time grows with their number.
    tol : float, default=0.02
        Sampling goes on until every standard error of a query is at most this share of its largest
        value, or until it has drawn 20,000 pairs of orders.
    random_state : int, RandomState or None, default=0
        The source of the sampled orders.
    verbose : bool, default=False
        Whether to show a progress bar on standard error.

    Returns
    -------
    ShapleyValues
        The values, the base values and the standard errors.

    Raises
    ------
    ValueError
        If the model, a step of its pipeline or its kernel cannot be explained, or if the samples
        are invalid.

    Warns
    -----
    ConvergenceWarning
        If the sampling ends before it has reached `tol`.

    See Also
    --------
    gradients : The local slopes of the same outputs.
    kernelcore.plot.contributions : Draws the values of one query.
    kernelcore.plot.shapley_summary : Draws those of all.

    Examples
    --------
    >>> import numpy as np
    >>> import kernelcore as kc
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> model = kc.KernelRidge(1e-3, kernel="rbf", gamma=0.1).fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    >>> result = kc.explain.shapley_values(model, [[1, 2, -1]], background=[[0, 0, 0]])
    >>> result.values.round(1)  # The first two columns share their product.
    array([[ 1.,  1., -1.]])
    """
    tol, verbose = check.real("tol", tol, above=0), check.verbosity(verbose)
    check.seed(random_state)
    seed, (steps, model) = check_random_state(random_state).randint(2**31 - 1), unwrap(model)
    model = with_attributes(type(model), vars(model))
    data, names = _as_data(X, steps[0] if steps else model)
    if len(given := getattr(background, "shape", None) or np.array(background, object).shape) != 2:
        raise ValueError(
            "background must be a table of rows like those of X, such as 50 training rows; got a "
            f"{type(background).__name__} of the shape {given}."
        )
    inputs, width = (transformed(steps, X), transformed(steps, background)), data.shape[1]
    sources = sources_after(steps, np.arange(width))
    make_terms = _of_table_model if isinstance(model, TabularModel) else _of_expansion
    terms, base, scales = make_terms(model, *inputs, sources)

    values, errors = (np.zeros((data.shape[0], width, len(base))) for _ in range(2))
    n_background = num_samples(as_collection(background))
    with counting_bar(verbose, "shapley_values", len(values), "row") as count:
        for i in range(len(values)):
            rng = np.random.default_rng(seed)  # A query's values do not depend on the others.
            players, found, error = _combine(terms, i, n_background, tol, rng)
            values[i, players], errors[i, players] = scales * found, scales * error
            count()
    if (missed := errors.max(axis=1) > tol * np.abs(values).max(axis=1)).any():
        warn_at_caller(
            f"The standard errors of {missed.any(axis=1).sum()} queries are still above "
            f"tol={tol:g} after {_MAX_PAIRS:,} pairs of orders. See the result's standard_errors.",
            ConvergenceWarning,
        )
    outputs, bases = output_names(model, len(base)), np.tile(base, (len(values), 1))
    if outputs is None:
        values, bases, errors = values[..., 0], bases[..., 0], errors[..., 0]
    return ShapleyValues(values, bases, errors, data, list(map(str, names)) or None, outputs)


def _as_data(X: Samples, reader: Any) -> tuple[Any, list[Any]]:
    """Return a copy of the queries and their columns' names, in the order of the reader's fit."""
    if sp.issparse(rows := as_collection(X)):
        return rows.copy(), []
    if (data := np.array(rows, object if isinstance(rows, list) else None)).ndim != 2:
        raise ValueError(
            "X must be a table with a row for each query, so pass one row as X[:1]. "
            "Strings, graphs and series cannot be explained, unless they are a column of a table."
        )
    given, names = column_names(X), list(getattr(reader, "feature_names_in_", ()))
    if isinstance(reader, TabularModel):
        names = reader._encoding().names
    if missing := [name for name in names if given and name not in given]:
        raise ValueError(f"X lacks the columns {missing}, which the model was fitted with.")
    if names and given and given != names:
        data = data[:, [given.index(name) for name in names]]
    return data, names or given


def _of_expansion(
    model: Any, X: Samples, background: Samples, sources: Array
) -> tuple[list[Term], Array, Array | float]:
    """Return the terms of the output, its base values, and the factors on the terms."""
    expansion, queries, scales, offsets = output_of(model, X)
    try:
        others = output_of(model, background).queries
    except ValueError as error:
        raise ValueError(f"background is invalid. {error}") from None
    if not queries.shape[1] == others.shape[1] == len(sources):  # A LIBSVM model pads short rows.
        raise ValueError("X and background must both have all the features of the model.")
    base = offsets + scales * expansion(others).mean(axis=0)
    return terms_of(expansion, queries, others, sources), base, scales


def _of_table_model(
    model: Any, X: Samples, background: Samples, sources: Array
) -> tuple[list[Term], Array, Array | float]:
    function: Callable[[Array], Array] = model._functions
    if isinstance(model, TabularRegressor):
        function = model._means
    owners = sources[model._encoding().owners_of_values()]
    rows = Rows(model._encode(X), model._encode(background), owners)
    return [Opaque(rows, function)], function(rows.background).mean(axis=0), 1.0


def _combine(
    terms: list[Term], i: int, n_background: int, tol: float, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return the players of query i, their values and their standard errors.

    Each round draws one pair of orders for every background row. The error comes from the spread of
    each row's own results, so the differences between those rows add nothing to it.
    """
    parts = [term.at(i) for term in terms]
    players = np.unique(np.concatenate([np.empty(0, np.intp), *(part.players for part in parts)]))
    exact: Any = np.zeros((len(players), 1))
    for part in parts:
        if isinstance(part, Exact):
            exact = exact + _spread(part.values[None], part.players, players)[0]
    if not (sampled := [part for part in parts if isinstance(part, Sampled) and len(part.players)]):
        return players, exact, 0 * exact
    chunks = row_slices(n_background, 16 * len(players))
    means: Any = 0.0
    squares: Any = 0.0
    for rounds in range(1, 2 + _MAX_PAIRS // n_background + 1):
        drawn = sum(
            _spread(np.concatenate([draw(chunk, rng) for chunk in chunks]), own, players)
            for own, draw in sampled
        )
        step = drawn - means
        means = means + step / rounds
        squares = squares + (step * (drawn - means)).sum(axis=0)
        if rounds >= max(2, math.ceil(_MIN_PAIRS / n_background)):
            values = exact + means.mean(axis=0)
            errors = np.sqrt(squares.clip(min=0) / (rounds * (rounds - 1))) / n_background
            if (errors.max(axis=0) <= tol * np.abs(values).max(axis=0)).all():
                break
    return players, values, errors


def _spread(values: Array, own: Array, players: Array) -> Array:
    """Add up values of the shape (rows, own players, outputs) by their place among all players."""
    if np.array_equal(own, players):
        return values
    result = np.zeros((len(values), len(players), values.shape[2]))
    np.add.at(result.swapaxes(0, 1), players.searchsorted(own), values.swapaxes(0, 1))
    return result
