"""gamma="scale" is scikit-learn's on ordinary data, and a column's offset does not flatten it."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import kernelcore as kc

FORMS = [np.asarray, sp.csr_array, lambda X: da.from_array(X, chunks=(7, -1))]


@pytest.mark.parametrize("form", FORMS, ids=["dense", "sparse", "dask"])
@pytest.mark.parametrize("offset", [0, 1, 10, 2000, 1.7e9])
@pytest.mark.parametrize("n_empty", [0, 500])
def test_the_variance_of_all_entries_is_capped_at_ten_times_the_columns(form, offset, n_empty):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 4)) * (rng.random((40, 4)) < 0.6) + [0, offset, 0, 0]
    X, weights = np.pad(X, [(0, 0), (0, n_empty)]), rng.integers(0, 3, 40) * (np.arange(40) > 8)
    repeated = X.repeat(weights, axis=0)
    X[weights == 0] = 1e100
    variance = min(repeated.var(), 10 * repeated.var(axis=0).mean())
    model = kc.SVR().fit(form(X), np.arange(40), weights)
    assert_allclose(model.kernel_.gamma, 1 / (X.shape[1] * variance), rtol=1e-10)


@pytest.mark.parametrize("form", FORMS, ids=["dense", "sparse", "dask"])
def test_constant_columns_have_no_variance(form):
    assert kc.SVR().fit(form(np.tile([0.1, 0, 1e9 / 3], (30, 1))), np.arange(30)).kernel_.gamma == 1


@pytest.mark.parametrize("offset", [1, 100, 2000, 1e5, 1e9])
@pytest.mark.parametrize("model", [kc.SVC(), kc.NuSVC(), kc.SVR()], ids=repr)
def test_a_default_svm_is_right_at_every_offset(model, offset):
    X = np.random.default_rng(0).normal(size=(1400, 2))
    y, X = np.sign(X.sum(axis=1)), X + np.array([offset, 0])
    assert np.mean(np.sign(model.fit(X[:400], y[:400]).predict(X[400:])) == y[400:]) > 0.95


def test_a_search_takes_its_gammas_from_the_centred_data():
    X = np.random.default_rng(0).normal(size=(40, 2)) * [1, 3]
    search = kc.SVCCV(Cs=[1], cv=2).fit(X + np.array([0, 2000]), X[:, 0] > 0)
    expected = 4.0 ** np.arange(-3, 2) / X.var(axis=0).sum()
    assert_allclose(search.cv_results_["param_gamma"].data, expected)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "chi2"])
@pytest.mark.parametrize("model", [kc.SVR(tol=1e-8), kc.SVRCV(Cs=[1], cv=2, tol=1e-8)], ids=repr)
def test_the_default_gamma_makes_a_kernel_independent_of_the_unit(model, kernel):
    X = np.random.default_rng(0).random((40, 3))
    model.set_params(kernel=kernel)
    expected = model.fit(X, X.sum(axis=1)).predict(X)
    for unit in (1e-4, 1e5):
        assert_allclose(model.fit(unit * X, X.sum(axis=1)).predict(unit * X), expected, atol=1e-6)
