"""Means, variances and draws from the Cholesky solver, and the estimator's interface."""

import inspect
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import dna
from scipy.linalg import LinAlgWarning
from sklearn import gaussian_process
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from kernelcore import GaussianProcessRegressor
from kernelcore import kernels as k
from kernelcore.gaussian_process import _exact, _foreign, _subsets
from kernelcore.linalg import Cholesky

RANDOM = np.random.default_rng(0)
X, QUERIES = RANDOM.normal(size=(300, 3)), RANDOM.normal(size=(20, 3))
y = np.sin(X[:, 0]) + RANDOM.normal(0, 0.1, 300)


def fixed(kernel, **settings):
    return GaussianProcessRegressor(kernel, optimizer=None, **settings)


@pytest.mark.parametrize(
    ("kernel", "samples", "queries"),
    [
        (2 * k.RBF(0.3) + k.White(0.1), X, QUERIES),
        (2 * k.RBF(0.3) + k.White(0.1), sp.csr_array(X), sp.csr_array(QUERIES)),
        ((k.Matern() + k.White(0.1)).normalized() * k.Linear(), X, QUERIES),
        (k.White(0.1), X, QUERIES),
        (k.Spectrum(2).normalized() + k.White(0.1), dna(300)[0], dna(320)[0][300:]),
        (
            k.RBF(1).on("b") + k.White(0.1),
            *(pd.DataFrame(A, columns=[*"abc"]) for A in (X, QUERIES)),
        ),
    ],
)
def test_predictions_follow_the_formulas(kernel, samples, queries, monkeypatch):
    monkeypatch.setattr(_exact, "_CHUNK_ENTRIES", 300 * 19)  # which leaves a chunk of one query
    model = fixed(kernel, alpha=0.05).fit(samples, y)
    A, cross = kernel(samples) + 0.05 * np.eye(300), kernel(queries, samples)
    covariance = kernel(queries) - cross @ np.linalg.solve(A, cross.T)
    assert_allclose(model.predict(queries), cross @ np.linalg.solve(A, y), atol=1e-10)
    assert_allclose(model.predict(queries, return_cov=True)[1], covariance, atol=1e-10)
    assert_allclose(model.predict(queries, return_std=True)[1] ** 2, covariance.diagonal())
    assert_allclose(model.L_, np.linalg.cholesky(A), atol=1e-10)


def both_variances(model, query):
    mean, std = model.predict([[query]], return_std=True)
    return mean[0], std[0] ** 2, model.predict([[query]], return_cov=True)[1][0, 0]


@pytest.mark.parametrize("kernel", [k.Linear(), sk.DotProduct(0, "fixed")])
def test_a_variance_thirteen_digits_below_the_prior_is_right_to_one_percent(kernel):
    model = fixed(kernel, alpha=1e-8).fit([[100], [200], [300]], [1, 2, 3])
    mean, *variances = both_variances(model, 400)
    assert mean == pytest.approx(4)
    assert_allclose(variances, 1.143e-8, rtol=0.01)


def test_repeated_samples_need_noise():
    model = fixed(sk.RBF(1), alpha=0.1).fit([[0], [0]], [1, 3])
    assert_allclose(both_variances(model, 0), [1.904762, 0.047619, 0.047619], rtol=1e-5)
    with pytest.raises(np.linalg.LinAlgError, match=r"noise variance of 0\. Raise alpha"):
        model.set_params(alpha=0).fit([[0], [0]], [1, 3])
    assert both_variances(model, 0)[0] == pytest.approx(1.904762)  # The last fit is kept.


def test_too_little_noise_gets_a_jitter_that_the_warning_states():
    with pytest.warns(LinAlgWarning, match="jitter of up to 1e-14"):
        model = fixed(sk.RBF(1), alpha=1e-20).fit([[0], [0]], [1, 3])
    assert_allclose(both_variances(pickle.loads(pickle.dumps(model)), 0), [2, 0, 0], atol=0.05)


def test_an_indefinite_kernel_is_refused():
    with pytest.raises(np.linalg.LinAlgError, match="kernel itself is positive definite"):
        fixed(k.Periodic(), alpha=1e-3).fit(X, y)


@pytest.mark.parametrize("option", ["return_std", "return_cov"])
def test_a_negative_variance_of_an_indefinite_kernel_is_refused(option):
    rows = [[0, 0], [0.5, 0]]  # They are half a period apart, and a whole one from the query.
    query = [[0.25, (1 - 0.25**2) ** 0.5]]
    model = fixed(k.Periodic(1, 1), alpha=0.01).fit(rows, [0, 1])
    with pytest.raises(ValueError, match=r"variance is -0\.746"):  # 1 - 2 / (1.01 + exp(-2))
        model.predict(query, **{option: True})


def test_draws_need_a_positive_definite_kernel():
    with pytest.raises(ValueError, match="no process has this covariance"):
        fixed(k.Periodic()).sample_y(QUERIES)
    rows = np.linspace(0, 0.9, 30)[:, None]
    model = fixed(k.Periodic(), normalize_y=True).fit(rows, 1e6 * np.sin(2 * np.pi * rows[:, 0]))
    assert_allclose(model.sample_y(rows) / 1e6, np.sin(2 * np.pi * rows), atol=1e-3)


class KnownVariances(sk.Kernel):
    def __init__(self, variances):
        self.variances = variances

    def __call__(self, X, Y=None, eval_gradient=False):
        return np.diag(self.variances) if Y is None else np.zeros((len(X), len(Y)))

    def diag(self, X):
        return self.variances if len(X) == len(self.variances) else np.zeros(len(X))

    def is_stationary(self):
        return False


class FirstVariances(KnownVariances):
    def __call__(self, X, Y=None, eval_gradient=False):
        return super().__call__(X, Y)[: len(X), : len(X if Y is None else Y)]


VARIANCES = RANDOM.uniform(0.01, 0.5, 300)


@pytest.mark.parametrize("solver", ["cholesky", "iterative"])
@pytest.mark.parametrize("kind", [KnownVariances, FirstVariances])
def test_a_kernel_of_known_variances_acts_as_alpha_does(kind, solver):
    model = GaussianProcessRegressor(sk.RBF() + kind(VARIANCES), solver=solver).fit(X, y)
    expected = gaussian_process.GaussianProcessRegressor(sk.RBF(), alpha=VARIANCES).fit(X, y)
    assert_allclose(model.predict(QUERIES, True), expected.predict(QUERIES, True), atol=1e-3)
    at_samples = expected.predict(X, True)[1] ** 2 + VARIANCES
    assert_allclose(model.predict(X, True)[1] ** 2, at_samples, atol=1e-3)


@pytest.mark.parametrize("kind", [KnownVariances, FirstVariances])
@pytest.mark.parametrize(
    ("module", "limit"), [(_foreign, "MAX_FOR_ONE_CALL"), (_subsets, "_RANDOM_SIZE")]
)
def test_a_kernel_of_known_variances_is_never_evaluated_in_parts(kind, module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(ValueError, match="passed as alpha"):
        fixed(sk.RBF() + kind(VARIANCES), solver="iterative").fit(X, y)


def test_showing_a_model_does_not_build_its_factor(monkeypatch):
    model = fixed(k.RBF(), alpha=0.1).fit(X, y)
    monkeypatch.setattr(Cholesky, "lower_triangle", lambda _: pytest.fail("L_ was built"))
    assert "alpha_" in dict(inspect.getmembers(model))
    assert "GaussianProcessRegressor" in model._repr_html_()


def test_no_variance_is_negative_at_the_training_samples():
    model = fixed(k.Matern(nu=0.5), alpha=0).fit(X, y)
    for variances in (
        model.predict(X, return_std=True)[1] ** 2,
        model.predict(X, return_cov=True)[1].diagonal(),
    ):
        assert 0 <= variances.min() <= variances.max() < 1e-12


@pytest.mark.parametrize("level", [0.1, 0, -3e200])
def test_a_constant_target_keeps_the_priors_spread(level):
    model = fixed(sk.RBF(1), normalize_y=True).fit([[0], [1], [2]], [level] * 3)
    assert both_variances(model, 50) == (level, 1, 1)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_normalised_targets_may_have_any_unit(unit):
    model = fixed(k.RBF(), alpha=0.1, normalize_y=True)
    expected = model.fit(X, y).predict(QUERIES, return_std=True)
    assert_allclose(np.divide(model.fit(X, unit * y).predict(QUERIES, True), unit), expected)


@pytest.mark.parametrize("targets", [None, y, y[:, None], np.c_[y, 5 - y]])
def test_shapes_and_draws_are_scikit_learns_before_and_after_a_fit(targets):
    settings = {"alpha": 0.1, "optimizer": None, "normalize_y": True}
    settings["n_targets"] = 3 if targets is None else None
    ours, theirs = (
        library.GaussianProcessRegressor(sk.Matern() + sk.WhiteKernel(0.01), **settings)
        for library in (kc, gaussian_process)
    )
    if targets is not None:
        assert_allclose(ours.fit(X, targets).alpha_, theirs.fit(X, targets).alpha_, atol=1e-9)
        assert_allclose(ours.y_train_, theirs.y_train_)
    for call in (
        lambda model: model.predict(QUERIES),
        lambda model: model.predict(QUERIES, return_std=True)[1],
        lambda model: model.predict(QUERIES, return_cov=True)[1],
        lambda model: model.sample_y(QUERIES, 4000).std(axis=-1),
    ):
        assert call(ours).shape == call(theirs).shape
        assert_allclose(call(ours), call(theirs), rtol=0.07, atol=1e-9)
    assert_array_equal(ours.sample_y(QUERIES, 2, 5), ours.sample_y(QUERIES, 2, 5))


def test_draws_have_the_posteriors_mean_and_covariance():
    model = fixed(k.RBF(0.3), alpha=0.1).fit(X[:9], y[:9])
    mean, covariance = model.predict(QUERIES, return_cov=True)
    draws = model.sample_y(QUERIES, 50_000)
    assert_allclose(draws.mean(axis=1), mean, atol=0.02)
    assert_allclose(np.cov(draws), covariance, atol=0.02)


def test_removing_the_fitted_white_noise_gives_the_variance_of_the_signal():
    model = fixed(sk.RBF() + sk.WhiteKernel(0.3)).fit(X, y)
    noisy = model.predict(QUERIES, return_std=True)[1]
    model.kernel_.k2.noise_level = 0
    assert_allclose(model.predict(QUERIES, return_std=True)[1] ** 2, noisy**2 - 0.3)


@pytest.mark.parametrize("solver", ["cholesky", "iterative"])
@pytest.mark.parametrize("kernel", [sk.RBF(5) + sk.RBF(0.5), k.RBF(0.02) + k.RBF(2)])
def test_one_term_of_the_fitted_kernel_keeps_the_matrix_of_the_fit(kernel, solver, tmp_path):
    rows = [[0], [1], [2]]
    model = fixed(kernel, alpha=0.01, solver=solver).fit(rows, [1, 3, 2])
    A, cross = kernel(rows) + 0.01 * np.eye(3), kernel.k1([[1]], rows)[0]
    variance = 1 - cross @ np.linalg.solve(A, cross)
    assert variance**0.5 == pytest.approx(0.538, abs=5e-4)
    model.kernel_ = model.kernel_.k1
    kc.save(model, tmp_path / "model")
    for each in (model, kc.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        expected = cross @ np.linalg.solve(A, [1, 3, 2]), variance, variance
        assert_allclose(both_variances(each, 1), expected)


@pytest.mark.filterwarnings("ignore:Predicted variances smaller")
def test_an_edited_parameter_gives_scikit_learns_predictions():
    ours, theirs = (
        library.GaussianProcessRegressor(2 * sk.RBF(), alpha=0.1, optimizer=None).fit(X, y)
        for library in (kc, gaussian_process)
    )
    ours.kernel_.k1.constant_value = theirs.kernel_.k1.constant_value = 1
    assert_allclose(ours.predict(QUERIES, True), theirs.predict(QUERIES, True))
    assert_allclose(ours.L_, theirs.L_, atol=1e-12)
    ours.kernel_.k1.constant_value = theirs.kernel_.k1.constant_value = 4
    with pytest.warns(UserWarning, match="set to 0"):
        assert_allclose(ours.predict(QUERIES, True), theirs.predict(QUERIES, True))


def test_the_model_keeps_its_own_data_unless_told_otherwise():
    rows, targets, alpha = X.copy(), y.copy(), np.full(300, 0.1)
    model = fixed(k.RBF(), alpha=alpha).fit(rows, targets)
    expected = fixed(k.RBF(), alpha=0.1).fit(X, y)
    rows[:], targets[:], alpha[:] = 0, 0, 9
    assert_allclose(model.predict(QUERIES, True), expected.predict(QUERIES, True))
    assert model.log_marginal_likelihood([0]) == expected.log_marginal_likelihood([0])
    assert np.shares_memory(fixed(k.RBF(), alpha=0.1, copy_X_train=False).fit(X, y).y_train_, y)


def test_many_queries_never_store_their_block():
    model, queries = fixed(k.RBF(), alpha=0.1).fit(X, y), RANDOM.normal(size=(100_000, 3))
    tracemalloc.start()
    model.predict(queries, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300 * 100_000 / 2


@pytest.mark.parametrize("solver", ["cholesky", "iterative"])
@pytest.mark.parametrize(
    "kernel",
    [None, k.Bounded(k.RBF(), (0.1, 9)) + k.White(), sk.Matern(nu=2) ** 2 + sk.WhiteKernel()],
)
def test_a_saved_model_gives_the_same_uncertainty(kernel, solver, tmp_path):
    model = fixed(kernel, alpha=0.1, solver=solver).fit(X[:50], y[:50])
    kc.save(model, tmp_path / "model")
    loaded = kc.load(tmp_path / "model")
    assert repr(loaded.kernel_) == repr(model.kernel_)
    assert_allclose(loaded.predict(QUERIES, True), model.predict(QUERIES, True))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be an object"),
        ({"kernel": sk.RBF([1, 2])}, "length_scale has 2 values for 3 features"),
        ({"kernel": k.RBF() + sk.WhiteKernel()}, "cannot be mixed"),
        ({"kernel": sk.RBF() * k.RBF()}, "cannot be mixed"),
        ({"kernel": sk.RBF(0)}, "length_scale must be"),
        ({"kernel": sk.WhiteKernel(-1)}, "noise_level must be"),
        ({"kernel": sk.RBF(1, (3, 2))}, "lower bound of length_scale exceeds"),
        ({"kernel": k.RBF(-1)}, "gamma must be"),
        ({"kernel": k.Matern("wide")}, "length_scale must be"),
        ({"kernel": k.RBF() + k.White(np.nan)}, "noise must be"),
        ({"kernel": sk.RBF(1, (1, np.inf)), "n_restarts_optimizer": 1}, "all bounds are finite"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": [0.1, 0.2]}, "same number of entries as y"),
        ({"alpha": [np.nan] * 300}, "alpha contains NaN"),
        ({"optimizer": "adam"}, "optimizer must be"),
        ({"n_restarts_optimizer": -1}, "n_restarts_optimizer must be"),
        ({"normalize_y": "yes"}, "normalize_y must be"),
        ({"n_targets": 2}, "is 1, but n_targets=2"),
        ({"solver": "cg"}, "solver must be"),
    ],
)
def test_a_bad_parameter_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        GaussianProcessRegressor(**settings).fit(X, y)


def test_misuse_after_or_before_a_fit_is_named():
    with pytest.raises(NotFittedError):
        GaussianProcessRegressor().log_marginal_likelihood()
    model = fixed(sk.RBF(), alpha=0.1, solver="iterative").fit(X, y)
    assert not hasattr(model, "L_")
    with pytest.raises(RuntimeError, match="At most one"):
        model.predict(X, return_std=True, return_cov=True)
    with pytest.raises(ValueError, match="1 finite numbers"):
        model.log_marginal_likelihood([0, 0])
    with pytest.warns(kc.exceptions.IgnoredParameterWarning, match="n_restarts_optimizer"):
        model.set_params(n_restarts_optimizer=2).fit(X, y)


def test_the_mauna_loa_forecast_has_scikit_learns_values(data_folder):
    weeks = pd.read_csv(data_folder / "mauna_loa_co2.csv")
    past, future = weeks[weeks.year < 1992], weeks[weeks.year >= 1992]
    kernel = 50**2 * sk.RBF(50) + 2**2 * sk.RBF(100) * sk.ExpSineSquared(1, 1)
    kernel += 0.5**2 * sk.RationalQuadratic(1, 1) + 0.1**2 * sk.RBF(0.1)
    model = fixed(kernel, alpha=0.1).fit(past[["year"]], past.co2 - past.co2.mean())
    mean, std = model.predict(future[["year"]], return_std=True)
    assert model.log_marginal_likelihood_value_ == pytest.approx(-739.350468825709, abs=1e-6)
    assert_allclose([mean[0] + past.co2.mean(), std[0]], [355.63889092, 0.13610392648], atol=1e-7)


@pytest.mark.parametrize("power", [sk.RBF(30) ** -1, sk.RBF(0.05) ** 0.001, sk.RBF() ** 2.0])
def test_any_power_of_a_kernel_gives_the_answers_of_scikit_learn(power):
    X, queries = np.random.default_rng(0).normal(size=(2, 100, 3))
    ours, theirs = (
        make(power + sk.WhiteKernel(100), optimizer=None).fit(X, X[:, 0]).predict(queries)
        for make in (GaussianProcessRegressor, gaussian_process.GaussianProcessRegressor)
    )
    assert_allclose(ours, theirs, atol=1e-10)
