"""A conversion gives the original's answers or is refused, also for columns far from zero."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import decomposition, kernel_approximation, kernel_ridge, svm
from sklearn.base import clone
from sklearn.ensemble import VotingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelcore as kc
from kernelcore.io import from_sklearn, to_sklearn
from kernelcore.kernels import RBF

RNG = np.random.default_rng(0)
X, QUERIES = RNG.uniform(0, 100, (2, 80, 1))
y = np.sin(X[:, 0] / 10)
TARGETS = np.c_[y, y**2]
UNIX = 1.7e9
GAUSSIAN = {"kernel": "rbf", "gamma": 0.01}
RIDGE = kc.KernelRidge(0.01, **GAUSSIAN)
PCA = kc.KernelPCA(3, **GAUSSIAN)
# scikit-learn evaluates these by products of the samples.
LOSSY = {
    "ridge": (to_sklearn, RIDGE, TARGETS),
    "intercept": (to_sklearn, clone(RIDGE).set_params(fit_intercept=True), TARGETS),
    "landmarks": (to_sklearn, kc.NystroemRidge(n_components=9, **GAUSSIAN), TARGETS),
    "pca": (to_sklearn, PCA, y),
    "nystroem": (to_sklearn, kc.Nystroem(n_components=9, random_state=0, **GAUSSIAN), y),
    "search": (to_sklearn, GridSearchCV(RIDGE, {"alpha": [0.1]}, cv=2), TARGETS),
    "ensemble": (to_sklearn, VotingRegressor([("a", make_pipeline(PCA, kc.SVR()))]), y),
    "imported ridge": (from_sklearn, kernel_ridge.KernelRidge(**GAUSSIAN), y),
    "imported pca": (from_sklearn, decomposition.KernelPCA(3, **GAUSSIAN), y),
    "imported nystroem": (
        from_sklearn,
        kernel_approximation.Nystroem(gamma=0.01, n_components=9),
        y,
    ),
}


def values(model, queries):
    methods = ("decision_function", "predict", "transform")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(queries)


@pytest.mark.filterwarnings("ignore:Singular matrix")
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("convert", "model", "targets"), LOSSY.values(), ids=LOSSY)
def test_unix_times_are_refused_and_the_advice_works(convert, model, targets, form):
    far = clone(model).fit(form(X + UNIX), targets)
    with pytest.raises(ValueError, match=r"far from zero.*StandardScaler.*rtol"):
        convert(far)
    assert convert(far, rtol=1e12) is not far
    centred = make_pipeline(StandardScaler(with_std=False), clone(model)).fit(X + UNIX, targets)
    queries = QUERIES + UNIX
    assert_allclose(values(convert(centred), queries), values(centred, queries), atol=1e-9)


@pytest.mark.parametrize(
    ("convert", "model", "targets"),
    [
        (to_sklearn, RIDGE, y),
        (to_sklearn, kc.SVC(**GAUSSIAN), y > 0),
        (to_sklearn, kc.OneClassSVM(**GAUSSIAN), y),
        (to_sklearn, kc.GaussianProcessRegressor(RBF(0.01), alpha=0.01, optimizer=None), y),
        (from_sklearn, svm.SVR(**GAUSSIAN, max_iter=1000), y),
    ],
)
def test_models_that_subtract_the_samples_convert_on_unix_times(convert, model, targets):
    model, queries = clone(model).fit(X + UNIX, targets), QUERIES + UNIX
    assert_allclose(values(convert(model), queries), values(model, queries), atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_targets", [1, 2])
@pytest.mark.parametrize(("scale", "offset"), [(1e4, 0), (1e8, 0), (1, UNIX), (1e7, UNIX)])
def test_linear_ridge_on_a_huge_column_keeps_its_weights(scale, offset, n_targets, form):
    """Without noise, and with a tiny alpha, the model is the function that made the targets."""
    rows = np.round(1024 * np.random.default_rng(0).normal(size=(300, 3))) / 1024
    targets = (rows @ [[1, 3], [2, -1], [-1, 1]] + 5)[:, :n_targets]
    rows = form(rows * [scale, 1, 1] + [0, offset, 0])
    full = kc.KernelRidge(1e-4, fit_intercept=True).fit(rows, targets)
    small = kc.compress(full, 20, random_state=0)
    for model in (small, to_sklearn(full), to_sklearn(small)):
        assert_allclose(model.predict(rows), targets, atol=1e-4)


def test_a_narrow_kernel_is_compared_between_the_samples_too():
    """These samples' products are exact, so only a point near one of them shows the difference."""
    times = 2.0**30 + 1024 * np.arange(80.0)[:, None]
    with pytest.raises(ValueError, match="far from zero"):
        to_sklearn(clone(RIDGE).fit(times, TARGETS))


def test_a_wide_component_does_not_hide_the_errors_of_narrow_ones():
    rows = np.random.default_rng(0).normal(size=(200, 3)) * [1e9, 1, 1]
    with pytest.raises(ValueError, match="scales differ greatly"):
        to_sklearn(kc.KernelPCA(3).fit(rows))


def test_the_check_sees_scikit_learns_own_values_under_the_patch():
    model = clone(RIDGE).fit(X + UNIX, TARGETS)
    kc.patch_sklearn()
    try:
        with pytest.raises(ValueError, match="far from zero"):
            to_sklearn(model)
    finally:
        kc.unpatch_sklearn()


@pytest.mark.parametrize("option", [{"rtol": -1}, {"rtol": "small"}])
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        to_sklearn(clone(RIDGE).fit(X, y), **option)
