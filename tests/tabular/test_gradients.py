"""Every gradient of the search agrees with finite differences of a plain definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from raw_tables import orders
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, norm

from kernelcore.kernels import Tabular
from kernelcore.kernels._tabular.warped import WarpedKernel, WarpedRows
from kernelcore.tabular import _learning, _likelihoods
from kernelcore.tabular._batch import JITTERS, BatchPosterior
from kernelcore.tabular._likelihoods import Batch, Gaussian, Probit

FRAME, MEAN = orders(61)
ENCODING = Tabular()._survey(FRAME)
ROWS = ENCODING(FRAME)


def defined(kernel, rows):
    """The kernel on explicit ramps and one-hot codes."""
    count, length = kernel.shape
    ramps = (rows[:, :count, None] - np.arange(length)).clip(0, 1)
    levels = (rows[:, count:, None] == np.arange(len(kernel.mixing) - count)).any(axis=1)
    u, v = (
        np.c_[(ramps * w[: count * length].reshape(count, -1)).sum(2), levels * w[count * length :]]
        for w in kernel.weights
    )
    r = np.sqrt(3) * cdist(*2 * [np.c_[v, v @ kernel.mixing]])
    rough = np.exp(-cdist(u, u, "cityblock"))
    return kernel.share * rough + (1 - kernel.share) * (1 + r) * np.exp(-r)


def random_kernel(rng):
    first = WarpedKernel.unlearned(ENCODING)
    weights = first.weights * rng.lognormal(size=first.weights.shape)
    return WarpedKernel(weights, rng.normal(0, 0.4, (len(first.mixing), 3)), 0.3, first.shape)


def difference(function, step=1e-6):
    return (function(step) - function(-step)) / (2 * step)


def symmetric(rng, size):
    return (half := rng.normal(size=(size, size))) + half.T


def test_the_kernel_on_codes_is_that_on_one_hot_columns(target):
    kernel = random_kernel(np.random.default_rng(0))
    expected = defined(kernel, ROWS)
    assert_allclose(kernel(ROWS), expected, atol=1e-13)
    assert_allclose(kernel(ROWS[:3], ROWS), expected[:3], atol=1e-13)
    assert_allclose(kernel._bind(ROWS, None).block(float32=True), expected, atol=1e-5)


@pytest.mark.parametrize("count", [1, 13, 48, 61])
def test_the_gradient_in_the_weights_and_the_mixtures(target, count):
    rng, rows = np.random.default_rng(count), ROWS[:count]
    kernel, W = random_kernel(rng), symmetric(rng, count).astype(np.float32)
    found = WarpedRows(kernel, rows).gradient(W)
    assert found.sums @ [0.3, 0.7] == pytest.approx(np.sum(W * defined(kernel, rows)), abs=1e-3)
    for _ in range(5):
        dw, dm = kernel.weights * rng.normal(size=(2, 1)), rng.normal(size=kernel.mixing.shape)
        dw *= rng.normal(size=dw.shape)

        def total(h, dw=dw, dm=dm):
            moved = WarpedKernel(kernel.weights + h * dw, kernel.mixing + h * dm, 0.3, kernel.shape)
            return np.sum(W * defined(moved, rows))

        slope = np.sum(found.weights * dw) + np.sum(found.mixing * dm)
        assert slope == pytest.approx(difference(total), abs=1e-3)


def leave_one_out(A, y):
    """The mean and the variance of each observation, given all the others."""
    found = []
    for i in range(len(y)):
        others = np.arange(len(y)) != i
        weights = np.linalg.solve(A[np.ix_(others, others)], A[others, i])
        found.append((weights @ y[others], A[i, i] - weights @ A[others, i]))
    return np.transpose(found)


def test_the_gradient_of_a_blend_of_the_likelihood_and_any_leave_one_out_loss():
    rng = np.random.default_rng(1)
    K, noise, y = defined(random_kernel(rng), ROWS), rng.uniform(0.2, 1, 61), rng.normal(size=61)
    by_mean, by_variance, dK = rng.normal(size=61), rng.normal(size=61), symmetric(rng, 61)
    W = BatchPosterior(K.astype(np.float32), noise, y).loss_slopes(0.4, by_mean, by_variance)

    def loss(h):
        A = K + h * dK + np.diag(noise + JITTERS[0])
        mean, variance = leave_one_out(A, y)
        surprise = -multivariate_normal(cov=A).logpdf(y)
        return 0.6 * surprise + 0.4 * (by_mean @ mean + by_variance @ variance)

    assert np.sum(W * dK) == pytest.approx(difference(loss), rel=1e-3)


def test_the_gradient_of_the_whole_regression_objective(monkeypatch):
    monkeypatch.setattr(_likelihoods, "_HALF_SHARE_ROWS", 61)
    rng, y = np.random.default_rng(2), (MEAN - MEAN.mean()) / MEAN.std()
    weights = rng.integers(1, 4, 61).astype(float)
    scatter, share = rng.random(61) * (weights > 1), _likelihoods._REGRESSION_SHARE / 2
    search = _learning.Search(ENCODING, ROWS, Gaussian(y, weights, scatter))
    free = [each + rng.normal(0, 0.3, each.shape) for each in search.start(rng)]
    first = search.start(rng).log_variances
    gradient = search.gradient(_learning.Parameters(*free), np.arange(61), 61, rng)

    def student(x, squared_scale, tail, tightness=1):
        return (tightness * np.log1p(tail * x * x)).sum() / (2 * tail * squared_scale)

    def loss(free):
        kernel, amplitude, noise = search.prior(free)
        A = amplitude * defined(kernel, ROWS) + np.diag(noise / weights + JITTERS[0] * amplitude)
        squares = np.mean(weights * (y - leave_one_out(A, y)[0]) ** 2)
        return (
            share * 61 * np.log(squares) / 2
            - (1 - share) * multivariate_normal(cov=A).logpdf(y)
            + ((weights - 1).sum() * np.log(noise) + scatter.sum() / noise) / 2
            + student(free.columns, *_learning._COLUMN_PRIOR)
            + student(free.pieces, *_learning._PIECE_PRIOR, search._piece_tightness)
            + (search._mixing_precision * free.mixing**2).sum() / 2
            + ((free.log_variances - first) ** 2).sum() / (2 * _learning._LOG_VARIANCE_PRIOR)
        )

    for k, slopes in enumerate(gradient):
        direction = rng.normal(size=slopes.shape)

        def along(h, k=k, direction=direction):
            return loss(_learning.Parameters(*free[:k], free[k] + h * direction, *free[k + 1 :]))

        assert np.sum(slopes * direction) == pytest.approx(difference(along), rel=5e-3, abs=5e-3)


def test_the_slopes_of_the_probit_probability():
    def logarithm(mean):
        return norm.logcdf(np.outer([1, -1], mean) / np.sqrt(8 / np.pi + variance))

    mean, variance = np.linspace(-8, 8, 9), np.linspace(0.1, 5, 9)
    slope, curvature = _likelihoods._log_probability_slopes(mean, variance)
    assert_allclose(slope, difference(lambda h: logarithm(mean + h)), atol=1e-7)
    second = difference(lambda h: difference(lambda g: logarithm(mean + h + g), 1e-4), 1e-4)
    assert_allclose(curvature, -second, atol=1e-5)


def test_expectation_propagation_gives_the_gradient_of_the_true_evidence(monkeypatch):
    """The evidence of two labels is an integral in two dimensions, which quadrature gives."""
    monkeypatch.setattr(_likelihoods, "_CLASSIFICATION_SHARE", 0)
    monkeypatch.setattr(_likelihoods, "_ROUNDS", 40)
    K, dK = np.array([[3.0, 1.0], [1.0, 3.0]]), np.array([[0.3, 1.0], [1.0, -0.2]])
    batch = Batch(np.arange(2), np.ones(2))
    W, _ = Probit(np.eye(2)).slopes(K.astype(np.float32), 0.0, batch)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)

    def surprise(h):
        factor = np.linalg.cholesky(K + h * dK + _likelihoods._INTERCEPT_VARIANCE)
        f = np.tensordot(factor, np.meshgrid(nodes, nodes), 1) / np.sqrt(8 / np.pi)
        return -np.log(weights @ (norm.cdf(-f[0]) * norm.cdf(f[1])) @ weights)

    assert np.sum(W * dK) == pytest.approx(difference(surprise, 1e-4), rel=0.03)
