"""Linear ridge is right whatever the scales and offsets of the columns."""

import copy
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.linalg import LinAlgWarning
from sklearn.model_selection import KFold, LeaveOneOut

import kernelcore as kc

COLUMNS = {
    "offset": (1, 1.7e9),
    "scale": (1e8, 0),
    "middling scale": (1e5, 0),
    "timestamps": (3e7, 1.7e9),
    "nanoseconds": (1e15, 1.7e18),
}


def problem(scale, offset, n=40, d=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + 10, d))
    y = X[:, :4] @ [1, -2, 3, 1] + 0.3 * rng.normal(size=n + 10) + 5
    X[:, 1] = scale * X[:, 1] + offset
    return X[:n], y[:n], X[n:]


def exact_predictions(X, y, queries, alpha, intercept, weights=1):
    """Solve the normal equations in rational arithmetic."""
    exact = np.vectorize(Fraction)
    X, queries = (exact(np.c_[Z, np.ones((len(Z), int(intercept)))]) for Z in (X, queries))
    penalty = exact(alpha * np.diag(np.arange(X.shape[1]) < X.shape[1] - intercept))
    A = np.c_[(X.T * weights) @ X + penalty, (X.T * weights) @ exact(y)]
    for i in range(len(A)):
        A[i] /= A[i, i]
        others = np.arange(len(A)) != i
        A[others] -= np.outer(A[others, i], A[i])
    return (queries @ A[:, -1]).astype(float)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(40, 4), (6, 9)], ids=["tall", "wide"])
@pytest.mark.parametrize("column", COLUMNS)
def test_predictions_are_those_of_exact_arithmetic(column, shape, intercept, form, tmp_path):
    X, y, queries = problem(*COLUMNS[column], *shape)
    weights = np.arange(len(y)) % 4
    model = kc.KernelRidge([1, 5], fit_intercept=intercept).fit(form(X), np.c_[y, y], weights)
    expected = [exact_predictions(X, y, queries, a, intercept, weights) for a in (1.0, 5.0)]
    kc.save(model, tmp_path / "model")
    for each in (model, kc.load(tmp_path / "model"), copy.deepcopy(model)):
        assert_allclose(each.predict(form(queries)).T, expected, atol=1e-5)
    at_zero = exact_predictions(X, y, 0 * queries[:1], 1.0, intercept, weights)
    assert_allclose(model.intercept_[0], at_zero, rtol=1e-5)


@pytest.mark.parametrize("cv", [None, KFold(3)], ids=["leave-one-out", "folds"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("column", ["offset", "scale", "timestamps"])
def test_a_search_scores_and_fits_as_in_exact_arithmetic(column, intercept, cv):
    X, y, queries = problem(*COLUMNS[column], n=12)
    model = kc.KernelRidgeCV([0.01, 30], cv=cv, fit_intercept=intercept).fit(X, y)
    errors = [
        sum(
            np.sum((exact_predictions(X[train], y[train], X[test], a, intercept) - y[test]) ** 2)
            for train, test in (cv or LeaveOneOut()).split(X)
        )
        for a in (0.01, 30.0)
    ]
    assert_allclose(model.cv_errors_ * len(y), errors, rtol=1e-5)
    expected = exact_predictions(X, y, queries, model.alpha_, intercept)
    assert_allclose(model.predict(queries), expected, atol=1e-5)


@pytest.mark.parametrize("cv", [LeaveOneOut(), None], ids=["folds", "leave-one-out"])
def test_wide_samples_of_low_rank_are_solved(cv):
    X, y, queries = problem(1, 0, n=8)
    X, queries = np.tile(X, 3), np.tile(queries, 3)
    expected = exact_predictions(X, y, queries, 1e-13, False)
    assert_allclose(kc.KernelRidge(1e-13).fit(X, y).predict(queries), expected)
    search = kc.KernelRidgeCV([1e-13], cv=cv).fit(X, y)
    assert_allclose(search.predict(queries), expected)
    held_out = [
        exact_predictions(X[train], y[train], X[test], 1e-13, False)[0]
        for train, test in LeaveOneOut().split(X)
    ]
    assert_allclose(search.cv_errors_, np.mean((held_out - y) ** 2))


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(12, 4), (6, 9)], ids=["tall", "wide"])
def test_leaving_out_an_outlier_gives_its_exact_error(shape, intercept):
    X, y, _ = problem(1, 0, *shape)
    X[3] *= 1e8
    held_out = [
        exact_predictions(X[train], y[train], X[test], 0.1, intercept)[0]
        for train, test in LeaveOneOut().split(X)
    ]
    search = kc.KernelRidgeCV([0.1], fit_intercept=intercept).fit(X, y)
    assert_allclose(search.cv_errors_, np.mean((held_out - y) ** 2), rtol=1e-5)


def test_a_tiny_alpha_gives_least_squares():
    X, y, queries = problem(1, 0)
    expected = queries @ np.linalg.lstsq(X, y, rcond=None)[0]
    assert_allclose(kc.KernelRidge(1e-14).fit(X, y).predict(queries), expected)
    with pytest.warns(LinAlgWarning, match="least-squares"):
        model = kc.KernelRidge(0).fit(X * [1, 1e9, 1, 1], y)
    assert_allclose(model.predict(queries * [1, 1e9, 1, 1]), expected)


def test_new_coefficients_replace_the_weights():
    X, y, queries = problem(1e8, 0)
    model = kc.KernelRidge().fit(X, y)
    model.dual_coef_ = np.eye(len(y))[0]
    assert_allclose(model.predict(queries), queries @ X[0])
