"""Problems on which rounding or ties could make an SVM report what is not so."""

import warnings

import numpy as np
import pytest
from reference import blobs, plain_gram
from scipy.stats import chi2
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

import kernelcore as kc


def gap_of_nu_regressor(model, X, y):
    """In extended precision, with a positive and a negative variable for each sample."""
    a = np.zeros(len(y))
    a[model.support_] = model.dual_coef_[0]
    gradient = plain_gram(model.kernel_, X).astype(np.longdouble) @ a - y
    return max(
        gradient[falls].max(initial=-np.inf) - gradient[rises].min(initial=np.inf)
        for falls, rises in [(a > 0, a < model.C), (a > -model.C, a < 0)]
    )


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("seed", range(30))
def test_a_nu_regressor_with_a_huge_c_never_understates_its_gap(kernel, seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 12)
    X, y = rng.normal(size=(n, 2)) * 10.0 ** (seed % 3) + 100, 3 * rng.normal(size=n)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = kc.NuSVR(C=1e8, nu=0.9, kernel=kernel, max_iter=20_000).fit(X, y)
    assert gap_of_nu_regressor(model, X, y) <= 3 * model.kkt_gap_ + 1e-9
    assert [each.category for each in caught] == [ConvergenceWarning] * (model.kkt_gap_ > model.tol)


def test_a_nu_regressor_whose_tube_has_no_width_interpolates_with_a_huge_c():
    X, y = np.array([[100.0], [101.0]]), np.array([1.0, -2.0])
    model = kc.NuSVR(C=1e8, kernel="poly").fit(X, y)
    assert model.predict(X) == pytest.approx(y, abs=1e-3)


def test_a_far_outlier_among_the_first_rows_does_not_stall_a_nu_regressor():
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = X[:, 1].copy()
    X[0] *= 1e3
    model = kc.NuSVR(kernel="poly", gamma=0.3, coef0=1, max_iter=300_000).fit(X, y)
    assert gap_of_nu_regressor(model, X, y) <= model.tol


def separable_with_outlier(count, distance):
    y = np.arange(count) % 2
    X = 0.4 * np.random.default_rng(0).normal(size=(count, 3))
    X[:, 0] += 4 * y - 2
    X[0] = distance * np.array([-1, 0.3, 0.1])
    return X, y


@pytest.mark.parametrize("distance", [1e4, 1e8, 1e14])
@pytest.mark.parametrize("count", [100, 600])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_one_far_outlier_does_not_hide_the_margin(kernel, count, distance):
    X, y = separable_with_outlier(count, distance)
    assert kc.NuSVC(nu=0.2, kernel=kernel, gamma=0.3).fit(X, y).score(X, y) == 1


@pytest.mark.filterwarnings("ignore:Solver stalled")  # as it must if the outlier is on the margin
def test_an_outlier_whose_own_gradient_is_mostly_rounding_does_not_hide_the_margin():
    X, y = separable_with_outlier(100, 1e8)
    model = kc.NuSVC(nu=0.2, kernel="poly", gamma=0.3, coef0=1).fit(X, y)
    assert model.score(X[1:], y[1:]) == 1


@pytest.mark.parametrize("nu", [0.1, 0.5])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("seed", range(3))
def test_one_class_rejects_at_most_nu_of_tied_rows(kernel, nu, seed):
    X = np.random.default_rng(seed).integers(2, size=(200, 4))
    model = kc.OneClassSVM(nu=nu, kernel=kernel).fit(X)
    assert (model.predict(X) == -1).mean() <= nu


@pytest.mark.parametrize(("scale", "gamma"), [(1e-3, "auto"), (1, 1e-6)])
def test_one_class_finds_outliers_under_a_flat_kernel(scale, gamma):
    """Such a kernel describes a ball around the data, which holds 90% of a standard normal."""
    X, far = np.random.default_rng(0).normal(size=(2, 1000, 3)) * [[[scale]], [[3 * scale]]]
    model = kc.OneClassSVM(nu=0.1, gamma=gamma).fit(X)
    outside = (far**2).sum(axis=1) > chi2(3).ppf(0.9) * scale**2
    assert ((model.predict(far) < 0) == outside).mean() > 0.97
    assert 0.09 < (model.predict(X) < 0).mean() <= 0.1


def test_one_class_rejects_far_samples_where_scores_are_as_small_as_tol():
    X = np.arange(500.0)[:, None]
    model = kc.OneClassSVM(nu=0.003, gamma=100, tol=0.003).fit(X)
    assert (model.predict(X) == -1).mean() <= 0.003
    assert model.predict([[1e4]]) == -1


@pytest.mark.parametrize("estimator", [kc.SVC(), kc.NuSVC(nu=0.7)], ids=repr)
def test_class_weights_do_not_reweight_the_calibration(estimator):
    X, y = blobs(12_000, 4)
    kept = (y == 0) | (np.arange(len(y)) % 20 == 0)
    X, y = X[kept], y[kept]
    estimator.set_params(class_weight="balanced", probability=True, random_state=0)
    probabilities = estimator.fit(X[:2000], y[:2000]).predict_proba(X[2000:])[:, 1]
    assert probabilities.mean() == pytest.approx(y.mean(), abs=0.015)
    assert log_loss(y[2000:], probabilities) < log_loss(
        y[2000:], np.full(len(probabilities), y.mean())
    )
    estimator.set_params(class_weight=None).fit(X[:2000], y[:2000], 1 + 19 * y[:2000])
    assert estimator.predict_proba(X[2000:])[:, 1].mean() > 4 * y.mean()


@pytest.mark.parametrize("model", [kc.SVC(kernel="poly"), kc.SVR(kernel="poly")], ids=repr)
def test_a_fit_that_stalls_far_from_the_optimum_is_refused(model):
    X = np.random.default_rng(0).normal(size=(60, 3))
    y, X = np.sign(X.sum(axis=1)), X[:, :2] + np.array([1e4, 0])
    with pytest.raises(ValueError, match=r"stalled.*Scale the data.*max_iter"):
        model.fit(X, y)
    with pytest.warns(ConvergenceWarning):
        assert model.set_params(max_iter=1000).fit(X, y).fit_status_ == 1


def test_a_linear_one_class_svm_says_when_the_origin_lies_within_the_data():
    X = np.random.default_rng(0).normal(size=(200, 3))
    with pytest.warns(UserWarning, match="surround the origin"):
        kc.OneClassSVM(kernel="linear").fit(X)
    assert kc.OneClassSVM(kernel="linear").fit(X + 3).predict([[0, 0, 0]]) == -1
