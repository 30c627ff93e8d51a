"""`prediction_interval` against refits with the query, and the models that it refuses."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import dna
from saved_models import FIXTURES
from scipy.stats import binom
from sklearn import kernel_ridge
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import kernelcore as kc
from kernelcore.bounds import _conformal, prediction_interval
from kernelcore.kernels import RBF, Linear, Spectrum

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(34, 3))
X, QUERIES, y = ROWS[:30], ROWS[30:], 3 + np.sin(ROWS[:30, 0]) + RANDOM.normal(0, 0.3, 30)


def conforms(K, targets, alpha, intercept, coverage):
    """Refit with the query, which is the last sample, and rank its score among the others'."""
    size = len(K)
    A = K + alpha * np.eye(size)
    if intercept:
        A = np.block([[A, np.ones((size, 1))], [np.ones((1, size)), np.zeros((1, 1))]])
    G = np.linalg.inv(A)[:size, :size]
    scores = np.abs(G @ targets) / np.sqrt(G.diagonal())
    return scores[-1] <= np.sort(scores[:-1])[math.ceil(coverage * size) - 1]


@pytest.mark.parametrize("coverage", [0.3, 0.9])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("kernel", "samples", "alpha"),
    [
        (RBF(0.5), ROWS, 0.1),
        (RBF(0.05), ROWS, 1e-6),
        (Linear(), sp.csr_array(ROWS), 2),
        (Spectrum(2).normalized(), dna(34)[0], 0.1),
    ],
)
def test_the_interval_is_the_set_that_refits_give(kernel, samples, alpha, intercept, coverage):
    model = kc.KernelRidge(alpha, kernel=kernel, fit_intercept=intercept).fit(samples[:30], y)
    K = kernel(samples)
    for query, low, high in zip(
        range(30, 34), *prediction_interval(model, samples[30:], coverage), strict=True
    ):
        own = K[np.ix_(*[np.r_[:30, query]] * 2)]
        for position in np.r_[-1e-5, 1e-5, 1 - 1e-5, 1 + 1e-5, np.linspace(-9, 9, 30)]:
            targets = np.r_[y, low + position * (high - low)]
            assert conforms(own, targets, alpha, intercept, coverage) == (0 < position < 1)


@pytest.mark.parametrize("intercept", [False, True])
def test_intervals_cover_as_often_as_they_claim(known_risks, intercept):
    misses = known_risks.interval_misses(19, 400, 0.8, intercept=intercept)
    assert binom.ppf(0.001, 400, 0.2) <= misses <= binom.ppf(0.999, 400, 0.2)


@pytest.mark.parametrize("intercept", [False, True])
def test_a_tied_rating_at_the_end_of_an_interval_is_within_it(intercept):
    """On unscaled features K is the identity, so a score depends on its target alone."""
    rng = np.random.default_rng(0)
    rows, ratings = rng.normal(0, 300, (65, 4)), np.arange(60) % 5 + 1
    for alpha in (1e-3, 0.1, 0.3, 0.7, 1):
        model = kc.KernelRidge(alpha, kernel="rbf", fit_intercept=intercept).fit(rows[:60], ratings)
        low, high = prediction_interval(model, rows[60:])
        # The worst fifth of the scores tie, so every rating conforms.
        assert (low <= 1).all()
        assert (high >= 5).all()
        assert_allclose(high, 5, rtol=0.02)


@pytest.mark.parametrize("alpha", [1e-6, 1e-3, 1])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("cls", [kc.KernelRidge, kc.KernelRidgeCV])
def test_one_price_for_each_category_is_covered_every_time(cls, kernel, intercept, alpha):
    """Each query ties with the eleven other samples of its category, so it never stands out."""
    rows, prices = np.tile(np.eye(5), (12, 1)), np.tile([9.99, 19.99, 4.5, 120, 33.3], 12)
    for query in range(5):
        others = np.arange(60) != query
        model = cls([alpha], kernel=kernel, fit_intercept=intercept)
        low, high = prediction_interval(model.fit(rows[others], prices[others]), rows[[query]])
        assert low[0] <= prices[query] <= high[0] < low[0] + 150 * alpha


def test_the_residual_of_the_fit_widens_the_intervals_enough():
    exact = kc.KernelRidge(0.1, kernel="rbf").fit(X, y)
    error = RANDOM.normal(0, 1e-5, 30)
    inexact = kc.KernelRidge(0.1, kernel="rbf").fit(X, y + error)
    inexact.residual_ = np.linalg.norm(error) / np.linalg.norm(y)
    expected, found = (np.array(prediction_interval(m, QUERIES)) for m in (exact, inexact))
    assert ((found - expected) * [[-1], [1]] > 0).all()
    assert_allclose(found, expected, atol=1e-3)


def test_each_target_has_its_own_alpha_and_chunks_change_nothing(monkeypatch):
    singles = [
        prediction_interval(kc.KernelRidge(alpha, kernel="rbf").fit(X, target), QUERIES)
        for alpha, target in ((0.1, y), (2, y**2))
    ]
    monkeypatch.setattr(_conformal, "_CHUNK_ENTRIES", 90)
    model = kc.KernelRidge([0.1, 2], kernel="rbf").fit(X, np.c_[y, y**2])
    assert_allclose(prediction_interval(model, QUERIES), np.stack(singles, axis=-1))


def test_a_linear_model_with_an_intercept_does_not_depend_on_the_origin():
    near, far = (
        prediction_interval(kc.KernelRidge(fit_intercept=True).fit(X + shift, y), QUERIES + shift)
        for shift in (0, 1e8)
    )
    assert_allclose(far, near, atol=1e-5)


def test_the_intervals_belong_to_the_latest_fit():
    model = kc.KernelRidge(0.1, kernel="rbf").fit(X, y)
    first = prediction_interval(model, QUERIES)
    model.set_params(alpha=5, fit_intercept=True)
    assert_array_equal(prediction_interval(pickle.loads(pickle.dumps(model)), QUERIES), first)
    fresh = kc.KernelRidge(5, kernel="rbf", fit_intercept=True).fit(X, y)
    assert_array_equal(*(prediction_interval(m, QUERIES) for m in (model.fit(X, y), fresh)))


def test_too_few_samples_give_infinite_intervals():
    assert np.isfinite(prediction_interval(kc.KernelRidge().fit(X[:9], y[:9]), QUERIES)).all()
    with pytest.warns(UserWarning, match="at most 8/9"):
        low, high = prediction_interval(kc.KernelRidge().fit(X[:8], y[:8]), QUERIES)
    assert_array_equal([low, high], [[-np.inf] * 4, [np.inf] * 4])


@pytest.mark.parametrize(
    ("model", "culprit"),
    [
        (kc.KernelRidgeCV(), "the search for alpha"),
        (kc.KernelRidge(kernel="rbf", gamma="scale"), 'gamma="scale"'),
        (GridSearchCV(kc.KernelRidge(), {"alpha": [1, 2]}), "the GridSearchCV"),
        (make_pipeline(StandardScaler(), kc.KernelRidge()), "the StandardScaler"),
    ],
)
def test_tuning_on_the_same_samples_is_named_unless_the_guarantee_is_waived(model, culprit):
    with pytest.warns(UserWarning, match=f"{culprit} looked at the training.*approximate=True"):
        prediction_interval(model.fit(X, y), QUERIES)
    low, high = prediction_interval(model, QUERIES, approximate=True)
    assert ((low < model.predict(QUERIES)) & (model.predict(QUERIES) < high)).all()


def test_a_table_gives_the_intervals_of_its_values():
    table = pd.DataFrame(ROWS, columns=[*"abc"])
    found = prediction_interval(kc.KernelRidge().fit(table[:30], y), table[30:])
    assert_allclose(found, prediction_interval(kc.KernelRidge().fit(X, y), QUERIES))


def test_a_fixed_transformation_keeps_the_guarantee():
    model = make_pipeline(FunctionTransformer(np.tanh), "passthrough", kc.KernelRidgeCV([1]))
    expected = prediction_interval(kc.KernelRidge().fit(np.tanh(X), y), np.tanh(QUERIES))
    assert_allclose(prediction_interval(model.fit(X, y), QUERIES), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kc.KernelRidge().fit(X, y, np.arange(30)), "with sample weights"),
        (lambda: kc.KernelRidge(kernel="precomputed").fit(X @ X.T, y), "precomputed"),
        (lambda: kc.KernelRidge(0.01, kernel="sigmoid").fit(X, y), "positive definite"),
        (lambda: kc.KernelRidge(0).fit(X, X[:, 0]), "positive definite"),
        (lambda: kc.KernelRidge().fit(X * [1e9, 1, 1], y), "scale and centre"),
        (lambda: kc.KernelRidge().fit(X * [2e6, 1, 1], y), "rounding would decide"),
        (lambda: kc.NystroemRidge().fit(X, y), "got NystroemRidge"),
        (lambda: kernel_ridge.KernelRidge().fit(X, y), "got scikit-learn's KernelRidge"),
        (lambda: kc.io.from_sklearn(kernel_ridge.KernelRidge().fit(X, y)), "Fit it again"),
        (lambda: kc.load(FIXTURES / "v1_ridge.kc"), "Fit it again"),
        (lambda: kc.load(FIXTURES / "v1_ridge_cv.kc"), "Fit it again"),
    ],
)
def test_a_model_outside_the_theorem_is_refused_with_the_reason(make, message):
    with pytest.raises(ValueError, match=message):
        prediction_interval(make(), QUERIES)


def test_bad_arguments_are_named():
    with pytest.raises(NotFittedError):
        prediction_interval(kc.KernelRidge(), QUERIES)
    model = kc.KernelRidge().fit(X, y)
    with pytest.raises(ValueError, match="coverage must be"):
        prediction_interval(model, QUERIES, 90)
    with pytest.raises(ValueError, match="2 features"):
        prediction_interval(model, QUERIES[:, :2])
    model.residual_ = 0.01
    with pytest.raises(ValueError, match=r"residual of 0\.01"):
        prediction_interval(model, QUERIES)


@pytest.mark.parametrize("alpha", [0.01, 0.1, 0.3, 0.7, 1])
def test_one_sample_under_an_intercept_excludes_no_target(alpha):
    model = kc.KernelRidge(alpha, kernel="rbf", fit_intercept=True).fit([[0]], [1])
    assert_array_equal(prediction_interval(model, [[1]], 0.5), [[-np.inf], [np.inf]])


@pytest.mark.parametrize(
    "selector",
    [
        SelectKBest(f_regression, k=1),
        SelectFromModel(Ridge()),
        make_pipeline(StandardScaler(), SelectKBest(f_regression, k=1)),
    ],
    ids=["by score", "by a model", "nested"],
)
def test_features_that_the_targets_chose_are_refused(selector):
    model = make_pipeline(selector, kc.KernelRidge()).fit(X, y)
    with pytest.raises(ValueError, match=r"approximate=True.*chosen by the targets"):
        prediction_interval(model, QUERIES)
    assert np.less(*prediction_interval(model, QUERIES, approximate=True)).all()
