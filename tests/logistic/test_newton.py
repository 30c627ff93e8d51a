"""The solver against a plain objective, finite differences and a general optimiser."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import blobs, plain_gram
from scipy.optimize import minimize
from scipy.special import log_softmax

from kernelcore.kernels import RBF, Laplacian, Matern, Polynomial
from kernelcore.linalg import GramMatrix, costs
from kernelcore.logistic._loss import LogLoss
from kernelcore.logistic._newton import solve_logistic

ROUGH = 0.5 * Laplacian(0.1) + 0.5 * Matern(length_scale=5.0, nu=1.5)


def plain_loss(counts, values):
    """The log loss and its slopes. Both arguments have a row for each sample."""
    logits = np.c_[0 * values, values] if values.shape[1] == 1 else values
    logs = log_softmax(logits, axis=1)
    slopes = counts.sum(axis=1, keepdims=True) * np.exp(logs) - counts
    return -(counts * logs).sum(), slopes[:, -values.shape[1] :]


def objective_and_gradient_norm(K, counts, C, fit):
    a = fit.coefficients.T
    loss, slopes = plain_loss(C * counts, K @ a + fit.intercepts)
    objective, r = (a * (K @ a)).sum() / 2 + loss, a + slopes
    r -= np.outer(counts.sum(axis=1) / counts.sum(), r.sum(axis=0))
    in_w, in_b = (r * (K @ r)).sum() / (2 * objective), slopes.sum(axis=0) / (2 * objective)
    return objective, np.sqrt(in_w + in_b @ in_b)


def problem(n, classes, d=6):
    X, y = blobs(n, d, classes, spread=3)
    return X / X.std(), np.eye(classes)[y]


@pytest.fixture
def passes(monkeypatch):
    """Whether each pass was in float32. No matrix is stored."""
    found, multiply = [], GramMatrix.multiply

    def counting(self, vectors, *, float32=False):
        found.append(float32)
        return multiply(self, vectors, float32=float32)

    monkeypatch.setattr(GramMatrix, "multiply", counting)
    monkeypatch.setattr(costs, "MAX_STORED_BYTES", 0)
    return found


@pytest.mark.parametrize(("classes", "functions"), [(2, 1), (2, 2), (4, 4)])
def test_the_derivatives_of_the_loss_are_its_finite_differences(classes, functions):
    rng = np.random.default_rng(0)
    counts, (values, v) = rng.random((classes, 9)), rng.normal(size=(2, functions, 9))
    loss, above, below = (LogLoss(counts, values + step * v) for step in (0, 1e-5, -1e-5))
    assert loss.total == pytest.approx(plain_loss(counts.T, values.T)[0])
    assert np.vdot(loss.slopes, v) == pytest.approx((above.total - below.total) / 2e-5)
    W = loss.curvature
    assert_allclose(W(v), (above.slopes - below.slopes) / 2e-5, atol=1e-8)
    b = v[:, :1]
    assert_allclose(W.of_intercepts() @ b[:, 0], W(b + 0 * v).sum(axis=1))
    variances = rng.random(9)
    assert_allclose(W.damped(variances)(v + variances * W(v)), W(v))


@pytest.mark.parametrize("classes", [2, 3])
def test_counts_in_several_classes_or_none_give_the_minimum_of_a_general_optimiser(classes):
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(40, 3)), rng.poisson(0.7, (40, classes))
    K, functions = plain_gram(ROUGH, X), 1 if classes == 2 else classes
    features, penalised = np.c_[np.linalg.cholesky(K), np.ones(40)], np.arange(41)[:, None] < 40

    def objective(flat):
        w = flat.reshape(41, functions)
        loss, slopes = plain_loss(7 * counts, features @ w)
        return (penalised * w**2).sum() / 2 + loss, (penalised * w + features.T @ slopes).ravel()

    best = minimize(objective, np.zeros(41 * functions), jac=True, method="BFGS", tol=1e-9)
    fit = solve_logistic(ROUGH, X, counts, 7, 1e-9)
    assert not counts.any(axis=1).all()
    assert not fit.coefficients[:, ~counts.any(axis=1)].any()
    assert_allclose(fit.values.T, features @ best.x.reshape(41, functions), atol=1e-5)
    assert_allclose(fit.values, fit.coefficients @ K + fit.intercepts[:, None], atol=1e-10)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_gradient_norm_is_true_and_bounds_the_objective(classes, passes):
    X, counts = problem(700, classes)
    K = plain_gram(ROUGH, X)
    fits = [solve_logistic(ROUGH, X, counts, 50, 1e-8, max_iter=n) for n in (1, 2, 4, 8, 100)]
    objectives, norms = np.transpose([objective_and_gradient_norm(K, counts, 50, f) for f in fits])
    assert_allclose([fit.gradient_norm for fit in fits], norms, rtol=1e-3)
    assert (np.diff(objectives) < 0).all()
    assert (1 - objectives[-1] / objectives <= norms**2).all()
    assert norms[-1] <= 1e-8
    assert any(passes)
    assert not all(passes[-2:])


@pytest.mark.parametrize("kernel", [RBF(0.03), Polynomial(3, gamma=0.4)])
@pytest.mark.parametrize("C", [10, 1e3])
def test_rounding_errors_in_the_null_space_of_a_smooth_kernel_do_no_harm(kernel, C):
    X, counts = problem(500, 3, d=1)
    fit = solve_logistic(kernel, X, counts, C, 1e-4)
    assert objective_and_gradient_norm(plain_gram(kernel, X), counts, C, fit)[1] <= 1e-4


@pytest.mark.parametrize("classes", [2, 5])
def test_a_loose_fit_takes_few_passes_and_a_start_saves_some(classes, passes):
    X, counts = problem(2000, classes)
    cold = solve_logistic(ROUGH, X, counts, 30, 0.02)
    assert len(passes) <= 14
    first = solve_logistic(ROUGH, X, counts * (np.arange(2000) % 10 > 0)[:, None], 30, 0.02)
    warm = solve_logistic(ROUGH, X, counts, 30, 0.02, start=first)
    assert warm.steps < cold.steps
    assert_allclose(warm.values, cold.values, atol=0.1)
    assert solve_logistic(ROUGH, X, counts, 30, 0.03, start=warm).steps == 0


@pytest.mark.parametrize("change", ["fewer samples", "another kernel", "new class", "lost class"])
def test_any_start_leads_to_the_same_minimum(change):
    X, counts = problem(300, 3)
    before, after = counts.copy(), counts.copy()
    after[:100] *= change != "fewer samples"
    before[:, 1] *= change != "new class"
    after[:, 1] *= change != "lost class"
    start = solve_logistic(RBF(0.2) if change == "another kernel" else ROUGH, X, before, 10, 0.01)
    expected = solve_logistic(ROUGH, X, after, 10, 1e-8)
    fit = solve_logistic(ROUGH, X, after, 10, 1e-8, start=start)
    assert_allclose(fit.values, expected.values, atol=1e-5)


def test_a_large_fit_stores_no_square_matrix():
    X, counts = problem(12_000, 2, d=3)
    tracemalloc.start()
    try:
        solve_logistic(RBF(0.5), X, counts, 1, 0.01)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 12_000**2
