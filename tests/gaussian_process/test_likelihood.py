"""The likelihood and its derivatives, against formulas, finite differences and scikit-learn."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import dna, rings_and_paths
from scipy.stats import multivariate_normal
from sklearn import gaussian_process
from sklearn.base import clone
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from kernelcore import kernels as k
from kernelcore.gaussian_process._covariance import Covariance
from kernelcore.gaussian_process._likelihood import Likelihood, Observations

RANDOM = np.random.default_rng(0)
# Three bands of the factor, and a repeated row.
X = RANDOM.uniform(0, 2, (270, 3))
X[200] = X[3]
Y = np.sin(2 * X[:, :2]) + RANDOM.normal(0, 0.3, (270, 2))
NOISE = RANDOM.uniform(0.1, 0.2, 270)
SCALES = [0.7, 2, 1.3]


def manhattan(A, B):
    return np.exp(-np.abs(A[:, None] - B).sum(axis=2))


NATIVE = [
    (kernel, X)
    for kernel in [
        k.RBF(0.7),
        k.RBF([0.7, 0, 2]),
        k.Laplacian(0.7),
        k.Chi2(0.7),
        *(k.Matern(scale, nu) for nu in (0.5, 1.5, 2.5) for scale in (0.7, SCALES)),
        k.RationalQuadratic(0.7, 1.3),
        k.RationalQuadratic(SCALES, 0.3),
        k.Periodic(0.8, 1.3).on(0),
        k.Polynomial(2, 0.3, 0.7),
        k.Polynomial(1, 0.3, 0.7),
        k.Constant(0.3) + k.White(0.2),
        0.5 * (k.RBF(SCALES) + k.White(0.2)) * (k.Constant(0.5) + k.Matern()),
        k.White(0.3) * k.Linear() + k.Constant(0.5) * k.Custom(manhattan),
        (0.5 * k.RBF(SCALES) + 0.2) ** 3 + k.RBF(0.3) ** 0,
        (0.5 * k.RBF(SCALES)).exp(),
        (k.Polynomial(2, 0.3) + 2 * k.RBF(SCALES) + k.White(0.5)).normalized(),
        0.7 * (0.5 * k.RBF(0.7) * k.Matern(SCALES) * k.Laplacian(0.2)) ** 2,
        0.7 * k.RBF(0.2) * (0.3 * (k.Polynomial(2, 0.3) + k.White(0.5)).normalized()).exp(),
        k.White(0.2) + 2 * k.White(0.1),
        k.Bounded(2 * k.RBF(0.7), {"coefficient": "fixed"}).compose(np.tanh),
    ]
]
NATIVE += [
    (2 * k.RBF(SCALES) + k.Matern(), sp.csr_array(X * (X > 1))),
    (2 * k.RBF(SCALES), X.astype(np.float32)),
    ((0.1 * k.Spectrum(2) + 2 * k.Subsequence()).normalized() + k.White(0.3), dna(40)[0]),
    (0.01 * k.WeisfeilerLehman() + k.White(0.3), rings_and_paths(40)[0]),
]


def matrix_at(kernel, theta, samples):
    kernel = clone(kernel)
    kernel.theta = theta
    K = kernel(samples.astype(float) if hasattr(samples, "astype") else samples)
    return K + np.diag(NOISE[: len(K)])


@pytest.mark.parametrize(("kernel", "samples"), NATIVE, ids=[repr(each) for each, _ in NATIVE])
def test_a_native_kernels_derivatives_match_finite_differences(kernel, samples):
    theta, A = kernel.theta, matrix_at(kernel, kernel.theta, samples)
    y, inverse = Y[: len(A)], np.linalg.inv(A)
    slopes = [
        (matrix_at(kernel, theta + h, samples) - matrix_at(kernel, theta - h, samples)) / 2e-5
        for h in 1e-5 * np.eye(len(theta))
    ]
    a = inverse @ y
    gradient = [((a @ a.T - 2 * inverse) * D).sum() / 2 for D in slopes]
    information = [[np.trace((D @ a).T @ inverse @ E @ a) / 2 for D in slopes] for E in slopes]

    likelihood = Likelihood(Covariance(kernel), Observations(samples, y, NOISE[: len(A)]))
    assert likelihood(theta) == pytest.approx(multivariate_normal(cov=A).logpdf(y.T).sum())
    found = likelihood.point(theta)
    assert_allclose(found.gradient, gradient, rtol=1e-6, atol=1e-5)
    assert_allclose(found.information, information, rtol=1e-6, atol=1e-5)


class Doubled(sk.RBF):
    def __call__(self, X, Y=None, eval_gradient=False):
        result = super().__call__(X, Y, eval_gradient)
        return tuple(2 * part for part in result) if eval_gradient else 2 * result

    def diag(self, X):
        return 2 * super().diag(X)


class OwnTheta(Doubled):
    """It has a theta, but lists no hyperparameter."""

    hyperparameters = ()
    bounds = np.log([[1e-2, 1e2]])

    @property
    def theta(self):
        return np.log([self.length_scale])

    @theta.setter
    def theta(self, theta):
        self.length_scale = np.exp(theta[0])


class OwnWhite(sk.WhiteKernel):
    def diag(self, X):  # which keeps it from being translated
        return super().diag(X)


THEIRS = [
    sk.ConstantKernel(2) * sk.RBF(SCALES) + sk.WhiteKernel(0.3),
    sk.RBF([0.7]) * 3 + sk.ConstantKernel(2) * sk.ConstantKernel(0.1),
    sk.ConstantKernel(2, "fixed") * sk.RBF(0.7, "fixed") + sk.WhiteKernel(0.3),
    *(sk.Matern(SCALES, nu=nu) for nu in (0.5, 1.5, 2.5, np.inf)),
    sk.RationalQuadratic(0.7, 1.3),
    sk.RationalQuadratic(0.7, 1.3, alpha_bounds="fixed"),
    sk.ExpSineSquared(3, 40) * sk.RBF(2),
    0.1 * sk.DotProduct(0.7) ** 2,
    sk.RBF(SCALES) ** 0.5 + (sk.RBF() + sk.WhiteKernel(0.3)) ** 2,
    sk.WhiteKernel(0.3) * sk.DotProduct() + sk.RBF(),
    2 * Doubled(SCALES) + OwnWhite(0.3) + sk.Matern(),
    OwnTheta(0.7) + sk.WhiteKernel(0.3),
    sk.ConstantKernel(2, "fixed") * sk.RBF(0.7, "fixed"),
    sk.Matern(0.7, "fixed", nu=3) + sk.WhiteKernel(0.3),
]


@pytest.mark.parametrize("solver", ["cholesky", "iterative"])
@pytest.mark.parametrize("kernel", THEIRS, ids=repr)
def test_a_kernel_of_scikit_learns_gives_its_likelihood_and_predictions(kernel, solver):
    settings = {"alpha": NOISE, "optimizer": None, "normalize_y": True}
    ours = kc.GaussianProcessRegressor(kernel, solver=solver, **settings).fit(X, Y)
    theirs = gaussian_process.GaussianProcessRegressor(kernel, **settings).fit(X, Y)
    assert ours.kernel_ == kernel
    assert ours.log_marginal_likelihood() == pytest.approx(theirs.log_marginal_likelihood())
    theta, queries = kernel.theta + 0.1, np.r_[X[:5], X[:5] + 0.3]
    found, expected = (model.log_marginal_likelihood(theta, True) for model in (ours, theirs))
    assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-7, atol=1e-7)
    for option in ({"return_std": True}, {"return_cov": True}):
        found, expected = (model.predict(queries, **option) for model in (ours, theirs))
        assert_allclose(found[0], expected[0], atol=1e-7)
        assert_allclose(found[1], expected[1], atol=1e-7 if solver == "cholesky" else 1e-4)


@pytest.mark.parametrize("nu", [0.5, np.inf])
def test_per_feature_gradients_survive_a_wide_range_and_near_duplicates(nu):
    rows = X + np.c_[1e7 * (np.arange(270) % 3), np.zeros((270, 2))]
    rows[100] = np.nextafter(rows[7], np.inf)
    kernel = sk.Matern([1.0, 2.0, 0.5], nu=nu)
    found, expected = (
        library.GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None)
        .fit(rows, Y)
        .log_marginal_likelihood(kernel.theta, True)[1]
        for library in (kc, gaussian_process)
    )
    assert_allclose(found, expected, rtol=1e-6)


def test_many_targets_keep_the_exact_gradient_and_roughly_the_information():
    targets, kernel = np.tile(Y, 10) + RANDOM.normal(0, 0.3, (270, 20)), 1.0 * k.RBF(0.7)

    def derivatives(y):
        likelihood = Likelihood(Covariance(kernel), Observations(X, y, NOISE))
        point = likelihood.point(kernel.theta)
        return point.gradient, point.information

    gradient, information = map(sum, zip(*map(derivatives, np.hsplit(targets, 4)), strict=True))
    assert_allclose(derivatives(targets)[0], gradient)
    assert_allclose(derivatives(targets)[1].diagonal(), information.diagonal(), rtol=0.7)


def test_a_singular_matrix_has_no_likelihood():
    model = kc.GaussianProcessRegressor(k.RBF(1e4), alpha=0, optimizer=None).fit(X[:50], Y[:50])
    assert model.log_marginal_likelihood([-20]) == -np.inf
    assert model.log_marginal_likelihood([-20], eval_gradient=True) == (-np.inf, [0])


def test_memory_does_not_grow_with_the_hyperparameters_times_the_matrix():
    rows, kernel = RANDOM.normal(size=(1000, 60)), k.RBF(np.full(60, 0.01)) + k.White()
    likelihood = Likelihood(Covariance(kernel), Observations(rows, rows[:, :1], np.zeros(1000)))
    tracemalloc.start()
    assert likelihood.point(kernel.theta).information.any()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 8 * 1000**2
