"""The search for hyperparameters reaches scikit-learn's maximum, and leaves its plateaus."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import dna
from scipy.optimize import minimize
from sklearn import gaussian_process
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import kernels as sk

from kernelcore import GaussianProcessRegressor
from kernelcore import kernels as k
from kernelcore.gaussian_process import _learning, _newton


def problem(size, features=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (size, features))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] ** 2 / 4 + random.normal(0, 0.2, size)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "signal",
    [
        sk.RBF([1.0] * 3),
        sk.Matern([1.0] * 3, nu=0.5),
        sk.Matern(nu=2.5) + sk.DotProduct(),
        sk.RationalQuadratic(alpha_bounds=(1e-5, 1e15)),
        sk.RBF(length_scale_bounds=(0, np.inf)),
    ],
    ids=repr,
)
def test_the_fit_reaches_scikit_learns_likelihood(signal, seed):
    (X, y), kernel = problem(90, seed=seed), 1.0 * signal + sk.WhiteKernel()
    before = kernel.theta
    model = GaussianProcessRegressor(kernel).fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        theirs = gaussian_process.GaussianProcessRegressor(kernel).fit(X, y)
    assert_allclose(kernel.theta, before)
    assert theirs.log_marginal_likelihood(model.kernel_.theta) == pytest.approx(
        model.log_marginal_likelihood_value_
    )
    assert model.log_marginal_likelihood_value_ > theirs.log_marginal_likelihood_value_ - 1e-3


def test_both_families_learn_the_same_model():
    X, y = problem(150, 2)
    ours = GaussianProcessRegressor(1.0 * k.RBF([1, 1]) + k.White()).fit(X, y)
    theirs = GaussianProcessRegressor(1.0 * sk.RBF([1, 1]) + sk.WhiteKernel()).fit(X, y)
    assert isinstance(ours.kernel_, k.Sum)
    assert_allclose(ours.kernel_.k1.kernel.gamma, 0.5 / theirs.kernel_.k1.k2.length_scale**2, 1e-3)
    assert ours.kernel_.k2.noise == pytest.approx(0.04, rel=0.3)
    assert_allclose(ours.log_marginal_likelihood(ours.kernel_.theta, True)[1], 0, atol=1e-3)


def test_a_default_gamma_starts_from_the_columns_that_the_kernel_sees():
    X, y = problem(30, 4)
    kernel = k.RBF().on([0, 1]) + k.Laplacian()
    model = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y)
    assert_allclose(np.exp(model.kernel_.theta), [1 / 2, 1 / 4])
    assert kernel.k2.gamma is None


def test_a_string_kernels_scale_and_noise_are_learned():
    strings, random = dna(300)[0], np.random.default_rng(0)
    y = random.multivariate_normal(np.zeros(300), (0.05 * k.Spectrum(3) + k.White(0.5))(strings))
    model = GaussianProcessRegressor(1.0 * k.Spectrum(3) + k.White()).fit(strings, y)
    assert_allclose(np.exp(model.kernel_.theta), [0.05, 0.5], rtol=0.4)


WIDE = np.linspace(0, 5000, 30)[:, None]


class OwnRBF(sk.RBF):
    def diag(self, X):  # which keeps it from being translated
        return super().diag(X)


@pytest.mark.parametrize("kernel", [sk.RBF(1), OwnRBF(1), k.RBF(0.5), k.RBF([0.5])], ids=repr)
def test_a_start_on_a_plateau_is_left(kernel):
    model = GaussianProcessRegressor(kernel, alpha=1e-4).fit(WIDE, np.sin(WIDE[:, 0] / 800))
    value = np.exp(model.kernel_.theta[0])
    length_scale = (0.5 / value) ** 0.5 if isinstance(kernel, k.Kernel) else value
    assert length_scale == pytest.approx(1680, rel=0.01)
    assert model.log_marginal_likelihood_value_ == pytest.approx(77.66, abs=0.01)


@pytest.mark.filterwarnings("ignore:The fit left")
@pytest.mark.parametrize("units", [[1e4, 1e4], [1e-4, 1e-4], [1e4, 1e-3]])
@pytest.mark.parametrize("make", [k.RBF, k.Matern, k.RationalQuadratic])
def test_the_units_of_the_features_do_not_change_the_maximum(make, units):
    (X, y), kernel = problem(80, 2), 1.0 * make([1, 1]) + k.White()
    scaled, plain = (GaussianProcessRegressor(kernel).fit(rows, y) for rows in (X * units, X))
    assert scaled.log_marginal_likelihood() == pytest.approx(plain.log_marginal_likelihood(), 0.01)


@pytest.mark.filterwarnings("ignore:The fit left")
def test_a_term_whose_variance_vanished_on_its_plateau_is_brought_back():
    X, y = problem(100, 2)
    kernel = 1.0 * k.RBF(1e10) + k.Linear() + k.White()
    model = GaussianProcessRegressor(k.Bounded(kernel, {"k2__noise": (1, 1e9)}))
    model.set_params(kernel__kernel__k1__k1__coefficient=1e-10)
    good = GaussianProcessRegressor(1.0 * k.RBF() + k.Linear() + k.White()).fit(X, 40 * y)
    assert model.fit(X, 40 * y).log_marginal_likelihood() == pytest.approx(
        good.log_marginal_likelihood(), abs=1e-3
    )


def test_a_plateau_that_cannot_be_left_gives_a_warning():
    model = GaussianProcessRegressor(sk.RBF(1, (0.1, 2)), alpha=1e-4)
    with pytest.warns(ConvergenceWarning, match="flat in length_scale"):
        model.fit(WIDE, np.sin(WIDE[:, 0] / 800))


def test_a_feature_whose_length_scale_starts_far_too_long_is_brought_back():
    X, y = problem(100, 2)
    far, near = (
        GaussianProcessRegressor(1.0 * sk.RBF([1, start]) + sk.WhiteKernel()).fit(X, y)
        for start in (1e5, 1)
    )
    assert_allclose(far.kernel_.theta, near.kernel_.theta, atol=1e-3)


def test_bounds_hold_and_a_binding_one_gives_a_warning():
    kernel = k.Bounded(k.RBF(1), (2, 5)) + k.Bounded(k.White(0.3))
    with pytest.warns(ConvergenceWarning, match="k1__kernel__gamma at its lower bound 2"):
        model = GaussianProcessRegressor(kernel).fit(*problem(60))
    assert [each.value for each in model.kernel_.hyperparameters] == pytest.approx([2, 0.3])


@pytest.mark.filterwarnings("ignore:The fit left")
def test_restarts_find_a_period_that_one_start_misses():
    X = np.random.default_rng(0).uniform(0, 10, (60, 1))
    y, periodic = np.sin(2 * np.pi * X[:, 0] / 1.7), sk.ExpSineSquared(1, 2.9, "fixed", (1, 3))
    single, several = (
        GaussianProcessRegressor(periodic, alpha=0.3, n_restarts_optimizer=n, random_state=0)
        for n in (0, 15)
    )
    assert abs(single.fit(X, y).kernel_.periodicity - 1.7) > 0.1
    assert several.fit(X, y).kernel_.periodicity == pytest.approx(1.7, abs=0.01)


def simplex(objective, theta, bounds):
    result = minimize(objective, theta, args=(False,), method="Nelder-Mead", bounds=bounds)
    assert_allclose(objective(result.x)[1], 0, atol=0.05)
    return result.x, result.fun


class OwnOptimiser(GaussianProcessRegressor):
    def _constrained_optimization(self, objective, theta, bounds):
        return theta + 1, objective(theta + 1)[0]


def test_a_users_optimiser_decides():
    (X, y), kernel = problem(60), sk.RBF() + sk.WhiteKernel()
    own = GaussianProcessRegressor(kernel, optimizer=simplex).fit(X, y)
    assert_allclose(
        own.kernel_.theta, GaussianProcessRegressor(kernel).fit(X, y).kernel_.theta, 0.01
    )
    assert_allclose(OwnOptimiser(kernel).fit(X, y).kernel_.theta, [1, 1])
    with pytest.raises(ValueError, match="must return a pair"):
        GaussianProcessRegressor(kernel, optimizer=lambda *_, bounds: None).fit(X, y)


def test_many_hyperparameters_are_learned_without_newtons_method(monkeypatch):
    X, y = problem(80, 2)
    model = GaussianProcessRegressor(1.0 * k.RBF([1, 1]) + k.White())
    expected = model.fit(X, y).log_marginal_likelihood()
    monkeypatch.setattr(_learning, "_MAX_FOR_NEWTON", 3)
    assert model.fit(1e4 * X, y).log_marginal_likelihood() == pytest.approx(expected, abs=1e-3)


def test_a_search_that_runs_out_of_steps_gives_a_warning(monkeypatch):
    monkeypatch.setattr(_newton, "MAX_ITERATIONS", 1)
    with pytest.warns(ConvergenceWarning, match="stopped after"):
        GaussianProcessRegressor(1.0 * k.RBF() + k.White()).fit(*problem(200))


def test_a_likelihood_that_overflows_is_refused():
    X, y = problem(20)
    with pytest.raises(ValueError, match="cannot be learned"):
        GaussianProcessRegressor(k.RBF(), alpha=0.1).fit(X, 1e200 * y)


FAMILIES = [1.0 * k.RBF() + k.White(), 1.0 * sk.RBF() + sk.WhiteKernel()]


@pytest.mark.parametrize("kernel", [*FAMILIES, 1.0 * OwnRBF() + sk.WhiteKernel()], ids=repr)
@pytest.mark.parametrize(("origin", "hour"), [(1.7e9, 3600), (0, 0.01)])
def test_a_daily_cycle_on_a_trend_is_not_taken_for_noise(kernel, origin, hour):
    def signal(hours):
        return np.sin(2 * np.pi * hours[:, 0] / 24) + hours[:, 0] / 30

    hours = np.arange(300.0)[:, None]
    y = signal(hours) + np.random.default_rng(0).normal(0, 0.05, 300)
    model = GaussianProcessRegressor(kernel).fit(origin + hour * hours, y)
    assert model.score(origin + hour * (hours + 0.5), signal(hours + 0.5)) > 0.999


@pytest.mark.parametrize("kernel", [*FAMILIES, 1.0 * k.Laplacian() + k.White(0.1)], ids=repr)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-12, 1), (1e12, 1), (1, 1e8), (1e-12, 1e-3)])
def test_default_bounds_follow_the_units_of_the_data(kernel, x_unit, y_unit):
    X, y = problem(120, 1)
    expected = GaussianProcessRegressor(kernel).fit(X, y).predict(X + 0.1, return_std=True)
    model = GaussianProcessRegressor(kernel).fit(x_unit * X, y_unit * y)
    found = model.predict(x_unit * (X + 0.1), return_std=True)
    assert_allclose(np.divide(found, y_unit), expected, atol=2e-3)


@pytest.mark.parametrize("kernel", [k.Bounded(k.Matern(), (1e-12, 9)), sk.RBF(1, (1e-12, 9))])
def test_a_users_bounds_hold_in_any_units(kernel):
    X, y = problem(40, 1)
    with pytest.warns(ConvergenceWarning, match="lower bound 1e-12"):
        GaussianProcessRegressor(kernel, alpha=0.1).fit(1e-13 * X, y)


@pytest.mark.parametrize("unit", [1e-8, 1e3, 1e6])
@pytest.mark.parametrize("kernel", [None, 1.0 * k.RBF()])
def test_exact_targets_of_any_size_are_interpolated(kernel, unit):
    X, queries = problem(200, 1)[0], np.linspace(-1.9, 1.9, 50)[:, None]
    model = GaussianProcessRegressor(kernel).fit(X, unit * np.sin(2 * X[:, 0]))
    mean, std = np.divide(model.predict(queries, return_std=True), unit)
    assert_allclose(mean, np.sin(2 * queries[:, 0]), atol=1e-5)
    assert std.max() < 1e-4


def test_a_newton_step_whose_model_has_overflowed_ends():
    step = _newton._best_step(np.full(3, np.nan), np.eye(3), np.tile([-1.0, 1], (3, 1)), 1)
    assert np.isnan(step).all()


@pytest.mark.parametrize(
    ("kernel", "form"),
    [
        (None, np.asarray),
        (1.0 * sk.RBF(), np.asarray),
        (1.0 * sk.RBF(), sp.csr_array),
        (1.0 * OwnRBF(), np.asarray),
        (1.0 * k.RBF().on([0, 1]), lambda X: np.c_[X, np.arange(len(X))]),
    ],
)
def test_repeated_measurements_without_a_noise_term_teach_what_their_means_do(kernel, form):
    (X, y), queries = problem(30, 2), form(problem(50, 2, seed=1)[0])
    measured = y[:, None] + np.random.default_rng(0).normal(0, 0.1, (30, 4))
    model = GaussianProcessRegressor(kernel).fit(form(X.repeat(4, axis=0)), measured.ravel())
    means = GaussianProcessRegressor(kernel).fit(form(X), measured.mean(axis=1))
    # The default kernel gains a noise term here, which is that of a measurement and not of a mean.
    with_std = kernel is not None
    assert_allclose(model.predict(queries, with_std), means.predict(queries, with_std), atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("sites", "features", "repeats", "apart"),
    [(30, 2, 4, 1e-7), (30, 2, 4, 1e-3), (25, 2, 12, 1e-5), (150, 1, 1, 0), (80, 1, 3, 0)],
)
def test_the_default_learns_noise_where_it_would_collapse(sites, features, repeats, apart, form):
    def signal(X):
        return np.sin(X[:, 0]) + np.cos(X[:, -1])

    random = np.random.default_rng(0)
    X, queries = random.uniform(-3, 3, (2, sites, features))
    X = X.repeat(repeats, axis=0) + random.normal(0, apart, (sites * repeats, features))
    model = GaussianProcessRegressor().fit(form(X), signal(X) + random.normal(0, 0.1, len(X)))
    assert model.score(form(queries), signal(queries)) > 0.95
    assert model.kernel_.k2.noise_level == pytest.approx(0.1**2, rel=0.35)


@pytest.mark.parametrize("signal", [np.sin, np.abs, np.sign, lambda x: np.sin(50 * x)])
def test_the_default_interpolates_exact_data(signal):
    X = np.linspace(-3, 3, 200)[:, None]
    default, plain = (
        GaussianProcessRegressor(kernel).fit(X, signal(X)) for kernel in (None, 1.0 * sk.RBF())
    )
    assert default.kernel_ == plain.kernel_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "choice", [{"kernel": 1.0 * sk.RBF()}, {"alpha": 1e-9}, {"optimizer": None}], ids=str
)
def test_a_users_choice_gains_no_noise_term(choice):
    assert isinstance(GaussianProcessRegressor(**choice).fit(*problem(60, 1)).kernel_, sk.Product)


class OwnWhite(sk.WhiteKernel):
    def diag(self, X):  # which keeps it from being translated
        return super().diag(X)


@pytest.mark.parametrize("kernel", [1.0 * sk.RBF(), 1.0 * sk.RBF() + OwnWhite()])
def test_repeats_of_unequal_noise_keep_scikit_learns_maximum(kernel):
    (X, y), random = problem(20, 1), np.random.default_rng(0)
    rows, alpha = random.integers(20, size=60), random.uniform(0.01, 0.1, 60)
    X, y = X[rows], y[rows] + random.normal(0, 0.4, 60)
    ours = GaussianProcessRegressor(kernel, alpha=alpha).fit(X, y)
    theirs = gaussian_process.GaussianProcessRegressor(ours.kernel_, alpha=alpha).fit(X, y)
    assert_allclose(ours.kernel_.theta, theirs.kernel_.theta, atol=1e-3)


@pytest.mark.parametrize(
    "signal", [k.RBF([1, 1]), k.Matern(), sk.Matern([1, 1]), sk.Matern(nu=2)], ids=repr
)
def test_a_column_far_from_zero_does_not_change_a_stationary_process(signal):
    (X, y), offset = problem(60, 2), np.array([1.7e9, 0])
    kernel = 1.0 * signal + (k.White() if isinstance(signal, k.Kernel) else sk.WhiteKernel())
    near, far = (GaussianProcessRegressor(kernel).fit(X + o, y) for o in (0, offset))
    assert_allclose(far.predict(X + offset, True), near.predict(X, True), atol=1e-3)


@pytest.mark.parametrize("optimizer", ["fmin_l_bfgs_b", None])
@pytest.mark.parametrize("solver", ["cholesky", "iterative"])
@pytest.mark.parametrize("spread", [1, 1e8])
@pytest.mark.parametrize(
    "kernel", [1.0 * k.Linear() + 1.0 * k.RBF() + k.White(), sk.DotProduct() + sk.WhiteKernel()]
)
def test_a_dot_product_that_loses_a_column_to_rounding_is_refused(
    kernel, spread, solver, optimizer
):
    X, y = problem(60, 2)
    with pytest.raises(ValueError, match=r"[Ss]tandard"):
        GaussianProcessRegressor(kernel, solver=solver, optimizer=optimizer).fit(
            X * [1, spread] + [0, 1.7e9], y
        )
