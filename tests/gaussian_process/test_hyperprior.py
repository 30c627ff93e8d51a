"""A prior of the hyperparameters, against a direct maximisation of scikit-learn's likelihood."""

from pathlib import Path

import numpy as np
import pytest
from saved_models import load
from scipy import stats
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor as Theirs
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from kernelcore import GaussianProcessRegressor
from kernelcore.kernels import Matern, White

KERNEL = 1.0 * sk.Matern([1, 1], nu=2.5) + sk.WhiteKernel(0.1)
random = np.random.default_rng(0)
X = random.normal(size=(150, 2))
y = np.sin(2 * X[:, 0]) + random.normal(0, 0.2, 150)
LENGTHS, NOISE = stats.gamma([3, 5], scale=0.3), stats.lognorm(0.5, scale=0.2)
PRECISION = 20 * np.eye(4) + 100


def by_name(theta):
    return LENGTHS.logpdf(np.exp(theta[1:3])).sum() + NOISE.logpdf(np.exp(theta[3]))


def correlated(theta):
    return -theta @ PRECISION @ theta / 2


def mode(log_density, size):
    reference = Theirs(KERNEL, optimizer=None).fit(X[:size], y[:size])

    def objective(theta):
        return -reference.log_marginal_likelihood(theta) - log_density(theta)

    return minimize(objective, KERNEL.theta, method="BFGS").x, reference


@pytest.mark.parametrize("size", [12, 150])
@pytest.mark.parametrize(
    ("prior", "log_density"),
    [
        ({"k1__k2__length_scale": LENGTHS, "noise_level": NOISE}, by_name),
        (correlated, correlated),
        (lambda theta: (correlated(theta), -PRECISION @ theta), correlated),
    ],
    ids=["distributions", "function", "gradient"],
)
def test_the_fit_finds_the_mode_of_the_posterior(prior, log_density, size):
    model = GaussianProcessRegressor(KERNEL, prior=prior).fit(X[:size], y[:size])
    theta, reference = mode(log_density, size)
    np.testing.assert_allclose(model.kernel_.theta, theta, atol=1e-3)
    value = reference.log_marginal_likelihood(model.kernel_.theta)
    assert model.log_marginal_likelihood_value_ == pytest.approx(value)


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "iterative"},
        {"n_restarts_optimizer": 2, "random_state": 0},
        {"optimizer": lambda f, x, bounds: (r := minimize(f, x, jac=True)) and (r.x, r.fun)},
    ],
    ids=["iterative", "restarts", "optimizer"],
)
def test_the_prior_reaches_every_search_of_a_native_kernel(settings):
    kernel, prior = (
        1.0 * Matern([1, 1], 2.5) + White(0.1),
        {"length_scale": LENGTHS, "noise": NOISE},
    )
    model = GaussianProcessRegressor(kernel, prior=prior, **settings).fit(X[:40], y[:40])
    np.testing.assert_allclose(model.kernel_.theta, mode(by_name, 40)[0], atol=1e-3)


def test_the_longer_name_takes_precedence():
    prior = {"length_scale": stats.norm(2, 1e-3), "k2__length_scale": stats.norm(3, 1e-3)}
    model = GaussianProcessRegressor(sk.RBF(2) + sk.Matern(2), alpha=0.1, prior=prior)
    np.testing.assert_allclose(np.exp(model.fit(X, y).kernel_.theta), [2, 3], rtol=1e-3)


def test_a_uniform_prior_acts_as_bounds():
    prior = {"noise_level": stats.uniform(0.5, 1)}
    with pytest.warns(ConvergenceWarning, match="noise_level at its lower bound 0.5"):
        model = GaussianProcessRegressor(1.0 * sk.RBF() + sk.WhiteKernel(0.1), prior=prior).fit(
            X, y
        )
    expected = Theirs(1.0 * sk.RBF() + sk.WhiteKernel(0.5, "fixed")).fit(X, y)
    np.testing.assert_allclose(model.kernel_.theta[:2], expected.kernel_.theta, atol=1e-3)


def test_a_function_that_excludes_values_is_refused():
    model = GaussianProcessRegressor(KERNEL, prior=lambda theta: 0 if theta[3] > -2.5 else -np.inf)
    with pytest.raises(ValueError, match=r"returned -inf .* kernels\.Bounded"):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (NOISE, "a dict from the names"),
        ({"scale": NOISE}, "k1__k2__length_scale"),
        ({"noise_level": stats.gamma}, "frozen"),
        ({"noise_level": stats.poisson(1)}, "continuous"),
        ({"noise_level": stats.gamma(-1)}, "valid parameters"),
        ({"length_scale": stats.gamma([1, 2, 3])}, "each of its 2 values"),
        ({"noise_level": stats.uniform(-2, 1)}, "allows no value"),
        (lambda theta: theta, "one log density"),
        (lambda theta: (0, theta[:2]), "gradient of 4"),
        (lambda theta: np.nan, "must be finite"),
    ],
)
def test_an_invalid_prior_is_refused(prior, message):
    with pytest.raises(ValueError, match=message):
        GaussianProcessRegressor(KERNEL, prior=prior).fit(X, y)


def test_distributions_are_saved_and_functions_refused(tmp_path):
    prior = {"length_scale": LENGTHS, "noise_level": NOISE}
    model = GaussianProcessRegressor(KERNEL, prior=prior).fit(X[:20], y[:20])
    kc.save(model, path := tmp_path / "model.kc")
    assert clone(kc.load(path)).fit(X[:20], y[:20]).kernel_ == model.kernel_
    with pytest.raises(ValueError, match=r"prior is a Python function.*dict"):
        kc.save(model.set_params(prior=correlated), path)


@pytest.mark.parametrize("version", [3, 4])
def test_an_older_model_has_no_prior_and_takes_more_samples(version):
    path = Path(__file__).parents[1] / "io" / "saved" / f"v{version}_process.kc"
    for model in (kc.load(path), load(path.with_suffix(".pickle"))):
        assert model.prior is None
        model.partial_fit(np.full((1, 3), 50.0), [1.0])
        assert model.predict(np.full((1, 3), 50.0)) == pytest.approx(0.5)
