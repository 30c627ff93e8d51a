"""The solver's promises, checked from the fitted coefficients alone."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, kkt_gap, plain_gram, wave
from sklearn.base import clone
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import MinMaxScaler
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore.kernels import RBF, Linear, Polynomial, Sigmoid


@given(
    kernel=st.sampled_from([RBF(), RBF(5), Linear(), Polynomial(3), Sigmoid(0.1, -0.5)]),
    n=st.sampled_from([4, 17, 150, 800]),
    d=st.sampled_from([1, 3, 20, 130]),
    classes=st.sampled_from([0, 2, 4]),
    C=st.sampled_from([1e-3, 1, 20]),
    tol=st.sampled_from([1e-2, 1e-3, 1e-5, 1e-7]),
    dtype=st.sampled_from([np.float32, np.float64]),
    shrinking=st.booleans(),
)
def test_every_fit_meets_tol_in_float64(target, kernel, n, d, classes, C, tol, dtype, shrinking):
    X, y = blobs(n, d, classes, seed=n + d) if classes else wave(n, d)
    X = X.astype(dtype)
    estimator = kc.SVC if classes else kc.SVR
    model = estimator(kernel=kernel, C=C, tol=tol, shrinking=shrinking).fit(X, y)
    gap = kkt_gap(model, plain_gram(kernel, X), y)
    assert gap <= tol
    assert model.kkt_gap_ == pytest.approx(max(gap, 0), abs=1e-9)


@pytest.mark.parametrize("d", [4, 600])
@pytest.mark.parametrize("cache_size", [200, 0.5])
@pytest.mark.parametrize("kernel", [RBF(), Linear(), RBF() + 0.01 * Polynomial(2)])
def test_every_pair_of_uneven_classes_meets_tol(kernel, cache_size, d):
    sizes = [90, 1, 600, 150, 2, 200, 170, 33, 160, 180, 140, 190, 5]
    rng = np.random.default_rng(d)
    y = rng.permutation(np.repeat(range(len(sizes)), sizes))
    X = (rng.normal(size=(len(y), d)) + 4 * rng.normal(size=(len(sizes), d))[y] / d**0.5) / d**0.5
    model = kc.SVC(kernel=kernel, tol=1e-5, cache_size=cache_size).fit(X, y)
    gap = kkt_gap(model, plain_gram(model.kernel_, X), y)
    assert gap <= 1e-5
    assert model.kkt_gap_ == pytest.approx(gap, abs=1e-9)


@pytest.mark.parametrize("kernel", [RBF(), Polynomial(2)])
def test_heavy_tails_do_not_hide_a_violation(kernel):
    rng = np.random.default_rng(0)
    X = rng.standard_t(2, size=(2500, 5))
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X)) > 0
    model = kc.SVC(kernel=kernel, C=3, tol=1e-4).fit(X, y)
    assert kkt_gap(model, plain_gram(kernel, X), y) <= 1e-4


@pytest.mark.parametrize(
    ("d", "classes", "sparse"),
    [
        (6, 2, False),
        (6, 4, False),
        (150, 2, False),
        (150, 4, False),
        (300, 4, False),
        (400, 3, True),
        (6, 0, False),
        (6, 40, False),
        (500, 12, False),
        (400, 30, True),
    ],
)
def test_models_have_the_same_bits_with_any_threads_and_cache(d, classes, sparse):
    X, y = blobs(2400, d, classes) if classes else wave(2400, d)
    if sparse:
        X = sp.csr_array(X * (np.quantile(X, 0.99) < X))
    results = []
    for threads, cache_size in [(1, 200), (2, 1), (7, 0.001)]:
        with threadpool_limits(threads, user_api="kernelcore"):
            model = (kc.SVC if classes else kc.SVR)(C=3, cache_size=cache_size).fit(X, y)
            coefficients = model.dual_coef_.toarray() if sparse else model.dual_coef_
            results.append([coefficients, model.intercept_, model.n_iter_, model.predict(X)])
    for other in results[1:]:
        for ours, first in zip(other, results[0], strict=True):
            assert_array_equal(ours, first)


@pytest.mark.parametrize(
    ("estimator", "d", "positive_share"),
    [
        (kc.SVC(C=30, kernel=RBF(0.5)), 4, 0.5),
        (kc.SVC(C=3, kernel=RBF(0.05), tol=1e-8, shrinking=False), 30, 0.5),
        (kc.SVC(C=100, kernel=RBF(0.5), class_weight="balanced"), 3, 0.002),
        (kc.SVC(kernel=Linear()), 8, 0.3),
        (kc.SVR(C=5, kernel=RBF(0.3)), 4, None),
    ],
    ids=["large C", "tight", "rare class", "linear", "regression"],
)
def test_a_problem_large_enough_for_stripes_meets_tol_with_the_same_bits(
    estimator, d, positive_share
):
    X, y = wave(5000, d)
    y = y if positive_share is None else y > np.quantile(y, 1 - positive_share)
    with threadpool_limits(1, user_api="kernelcore"):
        alone = clone(estimator).fit(X, y)
    with threadpool_limits(5, user_api="kernelcore"):
        model = clone(estimator).set_params(cache_size=2).fit(X, y)
    assert_array_equal(model.dual_coef_, alone.dual_coef_)
    weights = 1 if positive_share is None else model.class_weight_[y.astype(int)]
    assert kkt_gap(model, model.kernel(X), y, weights) <= model.tol


@pytest.mark.parametrize(("n", "classes"), [(2400, 3), (3000, 30)])
def test_the_cache_keeps_to_its_size_and_reports(n, classes):
    X, y = blobs(n, 200, classes)
    large_cache, small_cache = (kc.SVC(cache_size=size).fit(X, y).cache_info_ for size in (200, 1))
    assert large_cache.hits > 0
    assert large_cache.evictions == 0 < small_cache.evictions
    assert small_cache.misses > large_cache.misses > 0
    assert small_cache.peak_bytes <= 2**20 < large_cache.peak_bytes


@pytest.mark.parametrize(
    ("scaled", "C", "gamma", "right", "objective", "rho"),
    [
        (False, 1, 0.25, 2677, -1061.528918, -0.495266),
        (True, 1, 0.25, 3846, -507.307046, 2.627039),
        (True, 2, 2, 3875, -595.595777, 0.055853),
    ],
)
def test_libsvms_runs_on_svmguide1(data_folder, scaled, C, gamma, right, objective, rho):
    """The figures are those that LIBSVM 3.24's svm-train and svm-predict print."""
    (X, y), (X_test, y_test) = (
        load_svmlight_file(data_folder / name) for name in ("svmguide1", "svmguide1.t.gz")
    )
    X, X_test = X.toarray(), X_test.toarray()
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    model = kc.SVC(C=C, gamma=gamma).fit(X, y)
    a = model.dual_coef_[0]
    K = plain_gram(RBF(gamma), model.support_vectors_)
    # In the second run one point lies 2e-4 from the optimal boundary, so tol decides its side.
    undecided = (np.abs(model.decision_function(X_test)) < model.tol).sum()
    assert abs((model.predict(X_test) == y_test).sum() - right) <= min(undecided, 1)
    assert a @ K @ a / 2 - np.abs(a).sum() == pytest.approx(objective, rel=1e-6)
    assert -model.intercept_[0] == pytest.approx(rho, abs=5e-3)


def test_two_points_with_a_huge_shared_coordinate():
    X = [[1, 1e5], [2, 1e5]]
    model = kc.SVC(kernel="poly", degree=2, gamma=0.5).fit(X, [0, 1])
    assert_allclose(model.decision_function(X), [-1, 1], atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_past_the_range_of_float32_are_solved_in_float64(dtype):
    X, y = blobs(40, 3)
    X = (X * 100).astype(dtype)
    kernel = Polynomial(10, 1, 0)
    assert plain_gram(kernel, X).max() > 5e38
    X /= np.linalg.norm(X, axis=1, keepdims=True) / 100
    model = kc.SVC(kernel=kernel).fit(X, y)
    assert kkt_gap(model, plain_gram(kernel, X), y) <= 1e-3


def test_values_past_the_range_of_float64_suggest_scaling():
    X, y = blobs()
    with pytest.raises(ValueError, match=r"overflow.*Scale"):
        kc.SVC(kernel="poly", degree=10, gamma=1).fit(X * 1e20, y)


def test_huge_kernel_values_do_not_make_the_solver_oscillate_for_ever():
    X, y = blobs(30, 2)
    rows = (X + 100).astype("f4")
    model = kc.SVC(kernel="poly", gamma=4000).fit(rows, y)
    K = (4000 * rows.astype(np.longdouble) @ rows.T) ** 3
    assert kkt_gap(model, K, y) <= model.tol
    assert np.isfinite(model.decision_function(X + 100)).all()


@pytest.mark.parametrize("C", [1e4, 1e8])
def test_a_singular_problem_with_a_huge_c_converges(C):
    X, y = blobs(400, 4)
    model = kc.SVC(kernel="linear", C=C).fit(X, y)
    assert kkt_gap(model, X @ X.T, y) <= 1e-3


def test_a_tolerance_below_rounding_ends_with_a_warning():
    X, y = blobs(300)
    with pytest.warns(ConvergenceWarning, match="stalled.*raise tol"):
        model = kc.SVC(tol=1e-30).fit(X, y)
    assert 1e-30 < model.kkt_gap_ < 1e-12


@pytest.mark.parametrize("max_iter", [0, 1, 25])
def test_max_iter_ends_the_fit_and_reports_the_true_gap(max_iter):
    X, y = blobs(300)
    with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}"):
        model = kc.SVC(kernel=RBF(), max_iter=max_iter).fit(X, y)
    assert model.n_iter_.tolist() == [max_iter]
    assert model.kkt_gap_ == pytest.approx(kkt_gap(model, plain_gram(RBF(), X), y))
    assert set(model.predict(X)) <= {0, 1}


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2), RBF(0.05)], ids=repr)
@pytest.mark.parametrize("estimator", [kc.SVC, kc.SVR])
def test_a_singular_matrix_and_a_huge_C_reach_the_tolerance(target, estimator, kernel):
    X, y = blobs(500, 3, spread=0.3)
    model = estimator(kernel=kernel, C=1e6).fit(X, y)
    assert kkt_gap(model, plain_gram(kernel, X), y) <= 1e-3


@pytest.mark.parametrize("estimator", [kc.SVC, kc.SVR])
def test_a_rank_above_the_size_of_a_working_set_does_not_stall_a_large_C(estimator):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(700, 200)), rng.integers(2, size=700)
    model = estimator(kernel="linear", C=1000, max_iter=3_000_000).fit(X, y)
    assert kkt_gap(model, X @ X.T, y) <= 1e-3


def test_single_precision_does_not_wander_where_rounding_makes_the_matrix_indefinite(target):
    for seed in range(40):
        X = np.random.default_rng(seed).normal(size=(550, 6))[:, np.arange(150).clip(max=5)]
        with pytest.warns(UserWarning, match="surround the origin"):
            model = kc.OneClassSVM(kernel="linear", nu=0.05).fit(X)
        assert model.kkt_gap_ <= 1e-3
        assert model.n_iter_ < 700_000  # a round that wanders to its end takes over a million


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("d", "density", "sparse"),
    [(5, 1, False), (203, 1, False), (150, 0.02, False), (9000, 0.002, True)],
)
@pytest.mark.parametrize("estimator", [kc.SVC, kc.SVR])
def test_linear_fits_through_the_factor_meet_tol(target, estimator, d, density, sparse, dtype):
    rng = np.random.default_rng(d)
    X = sp.random_array((1400, d), density=density, random_state=rng, dtype=dtype, format="csr")
    y = X @ rng.normal(size=d) + 0.3 * rng.normal(size=X.shape[0])
    y = y > np.median(y) if estimator is kc.SVC else y
    model = estimator(kernel="linear", tol=1e-4).fit(X if sparse else X.toarray(), y)
    gap = kkt_gap(model, (X.astype(float) @ X.astype(float).T).toarray(), y)
    assert gap <= 1e-4
    assert model.kkt_gap_ == pytest.approx(gap, abs=1e-9)
