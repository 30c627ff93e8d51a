import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import plain_gram, wave
from scipy.linalg import LinAlgWarning
from sklearn import kernel_ridge

import kernelcore as kc


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("n", [1, 50, 512, 1100])
def test_it_equals_scikit_learn(kernel, n):
    X, y = wave(n)
    targets, weights = np.c_[y, y**2, -y], np.random.default_rng(0).random(n)
    ours, theirs = (
        module.KernelRidge([0.1, 2, 0.1], kernel=kernel).fit(X, targets, weights)
        for module in (kc, kernel_ridge)
    )
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-8)


def test_the_linear_kernel_gives_primal_ridge():
    X, y = wave()
    w = np.linalg.solve(X.T @ X + 3 * np.eye(3), X.T @ y)
    assert_allclose(kc.KernelRidge(3).fit(X, y).predict(X), X @ w, atol=1e-12)


def test_a_singular_matrix_gives_least_squares():
    X, y = wave()
    with pytest.warns(LinAlgWarning, match="least-squares"):
        model = kc.KernelRidge(0).fit(X, y)
    assert_allclose(model.predict(X), X @ np.linalg.lstsq(X, y)[0], atol=1e-10)


def test_an_indefinite_kernel_still_solves_its_system():
    X, y = wave()
    kernel = kc.kernels.Sigmoid(1, -1)
    coefficients = kc.KernelRidge(0.1, kernel=kernel).fit(X, y).dual_coef_
    assert_allclose(plain_gram(kernel, X) @ coefficients + 0.1 * coefficients, y, atol=1e-9)


@pytest.mark.parametrize("alpha", [-1, np.nan, [1, 2], "big"])
def test_a_bad_alpha_is_named(alpha):
    with pytest.raises(ValueError, match="alpha"):
        kc.KernelRidge(alpha).fit(*wave())
