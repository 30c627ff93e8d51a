"""The iterative solver: the exact mean, a close upper bound on the variance, and subsets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import dna
from scipy.linalg import LinAlgWarning
from sklearn import gaussian_process
from sklearn.gaussian_process import kernels as sk

from kernelcore import GaussianProcessRegressor
from kernelcore import kernels as k
from kernelcore.gaussian_process import _exact, _regressor, _selection, _subsets, _variance_bound
from kernelcore.linalg import Cholesky, _costs

RANDOM = np.random.default_rng(0)


def both_solvers(kernel, X, y, **settings):
    return (
        GaussianProcessRegressor(kernel, optimizer=None, solver=solver, **settings).fit(X, y)
        for solver in ("iterative", "cholesky")
    )


def test_dense_samples_on_a_line_have_choleskys_variances():
    X, queries = np.linspace(0, 1, 5000)[:, None], np.linspace(-1, 2, 61)[:, None]
    models = both_solvers(k.RBF(0.5), X, np.sin(6 * X[:, 0]), alpha=1e-4)
    (mean, std), (exact_mean, exact_std) = (model.predict(queries, True) for model in models)
    assert_allclose(mean, exact_mean, atol=1e-6)
    assert_allclose(std**2, exact_std**2, rtol=0.01)


CUBE = RANDOM.uniform(size=(640, 3))
STRINGS = dna(640)[0]


@pytest.mark.parametrize(
    ("kernel", "samples", "alpha", "most"),
    [
        (3 * k.RBF(3), CUBE, 0.1, 1.05),
        (k.RBF(30) + k.White(0.05), CUBE, 0, 1.1),
        (k.Matern(0.3, 0.5), CUBE, RANDOM.uniform(0, 1, 600) * (np.arange(600) > 0), 1.05),
        (100 * k.RBF(3) + k.Matern(0.01), CUBE[:, :1], 0.1, 1.01),
        (k.RBF(1e4), CUBE, 1e-10, 1.0001),
        (k.Linear() + k.White(0.1), CUBE, 0, 1.0001),
        (k.White(0.1), CUBE, 0, 1.0001),
        (k.Spectrum(4).normalized(), STRINGS, 0.1, 1.7),
    ],
)
def test_the_covariance_is_a_close_upper_bound(kernel, samples, alpha, most, monkeypatch):
    monkeypatch.setattr(_variance_bound, "_MAX_RANK", 100)
    monkeypatch.setattr(_variance_bound, "_NEIGHBOURS", 60)
    X, queries, y = samples[:600], samples[600:], RANDOM.normal(size=(600, 2))
    model, exact = both_solvers(kernel, X, y, alpha=alpha)
    (mean, std), (exact_mean, exact_std) = (each.predict(queries, True) for each in (model, exact))
    assert_allclose(mean, exact_mean, atol=1e-5)
    assert 1 - 1e-9 <= (std / exact_std).min() <= (std / exact_std).max() <= most
    bound, covariance = (
        each.predict(queries, return_cov=True)[1][..., 0] for each in (model, exact)
    )
    assert np.linalg.eigvalsh(bound - covariance)[0] > -1e-9
    assert_allclose(bound.diagonal(), std[:, 0] ** 2, rtol=1e-3)
    assert_allclose(model.predict(queries[:1], True)[1], std[:1], rtol=1e-6)


def test_a_singular_matrix_names_the_noise():
    model = GaussianProcessRegressor(k.RBF(), alpha=0, optimizer=None, solver="iterative")
    with pytest.raises(np.linalg.LinAlgError, match="noise variance of 0"):
        model.fit([[0], [0]], [1, 3])
    with pytest.warns(LinAlgWarning, match="jitter of up to 8e-15"):
        model.set_params(alpha=1e-20).fit([[0], [0]], [2, 2])
    assert_allclose(model.predict([[0]], return_std=True), [[2], [0]], atol=1e-6)


def test_subsets_learn_variation_that_is_faster_than_a_random_subsets_spacing(monkeypatch):
    monkeypatch.setattr(_regressor, "_MAX_FOR_CHOLESKY", 1000)
    monkeypatch.setattr(_subsets, "_RANDOM_SIZE", 60)
    monkeypatch.setattr(_subsets, "_LOCAL_SIZE", 200)
    X = np.arange(3000.0)[:, None]
    y = np.sin(X[:, 0] / 3) + np.sin(X[:, 0] / 4.7) + RANDOM.normal(0, 0.1, 3000)
    model = GaussianProcessRegressor(1.0 * k.RBF() + k.White()).fit(X, y)
    assert model.solver_ == "iterative"
    assert model.kernel_.k2.noise == pytest.approx(0.01, rel=0.3)
    value, gradient = model.log_marginal_likelihood(model.kernel_.theta, eval_gradient=True)
    assert value == pytest.approx(model.log_marginal_likelihood_value_)
    assert_allclose(gradient, 0, atol=0.01)
    assert model.fit(X[:1000], y[:1000]).solver_ == "cholesky"


@pytest.mark.parametrize("solver", ["auto", "cholesky"])
@pytest.mark.parametrize(("features", "has_low_rank"), [(1, True), (8, False)])
def test_a_process_too_large_for_a_quick_factor_is_exact(
    features, has_low_rank, solver, monkeypatch
):
    for module in (_selection, _exact):
        monkeypatch.setattr(module, "MAX_FOR_QUICK_CHOLESKY", 100)
    monkeypatch.setattr(_subsets, "_RANDOM_SIZE", 100)
    monkeypatch.setattr(_subsets, "_LOCAL_SIZE", 100)
    monkeypatch.setattr(_costs, "LOW_RANK_FRACTION", 20 if has_low_rank else 2)
    random = np.random.default_rng(0)
    X, queries = random.uniform(-2, 2, (400, features)), random.uniform(-3, 3, (20, features))
    y, alpha = np.sin(X.sum(axis=1)) + random.normal(0, 0.1, 400), random.uniform(0.01, 0.02, 400)
    model = GaussianProcessRegressor(1.0 * sk.RBF(), alpha=alpha, solver=solver).fit(X, y)
    exact = gaussian_process.GaussianProcessRegressor(model.kernel_, alpha=alpha, optimizer=None)
    exact.fit(X, y)
    assert model.solver_ == "cholesky"
    assert isinstance(model._posterior().uncertainty.factor, Cholesky) != has_low_rank
    assert model.log_marginal_likelihood() == pytest.approx(exact.log_marginal_likelihood())
    assert_allclose(model.L_, exact.L_, atol=1e-9)
    for option in ({"return_std": True}, {"return_cov": True}):
        for pair in zip(*(m.predict(queries, **option) for m in (model, exact)), strict=True):
            assert_allclose(*pair, rtol=1e-6, atol=1e-7)
    slope = np.abs(exact.log_marginal_likelihood(model.kernel_.theta, True)[1]).max()
    assert (slope < 0.1) == (solver == "cholesky")  # "auto" has learned on subsets.


@pytest.mark.parametrize("samples", [RANDOM.normal(size=(9000, 2)), ["text"] * 9000])
def test_the_subsets_are_disjoint(samples):
    subsets = _subsets.choose_subsets(samples)
    assert list(map(len, subsets)) == [2000, 1000, 1000]
    assert len(np.unique(np.concatenate(subsets))) == 4000
