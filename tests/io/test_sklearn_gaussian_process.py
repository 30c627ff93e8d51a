"""Gaussian processes convert to and from scikit-learn's without training."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import blobs
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

import kernelcore as kc
from kernelcore import kernels as k

X, _ = blobs(40, 3, 2)
Y = np.sin(X[:, :2])


def assert_same_predictions(first, second):
    for option in ({"return_std": True}, {"return_cov": True}):
        for a, b in zip(*(m.predict(X + 0.3, **option) for m in (first, second)), strict=True):
            assert_allclose(a, b, atol=1e-8)


@pytest.mark.parametrize("y", [Y, Y[:, 0]])
@pytest.mark.parametrize(
    "kernel",
    [
        None,
        sk.Matern(nu=2) + sk.WhiteKernel(),
        2 * k.RBF([1, 0, 2]) * k.Bounded(k.Periodic(3, 90)) + k.White(0.1) + 1,
        k.Matern([1, 2, 3]) ** 2 + k.RationalQuadratic(2, 3) + k.Linear() + k.Polynomial(2),
    ],
)
def test_a_process_converts_both_ways(kernel, y):
    model = kc.GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None, normalize_y=True)
    exported = kc.io.to_sklearn(model.fit(X, y))
    assert type(exported) is GaussianProcessRegressor
    assert b"kernelcore" not in pickle.dumps(exported)
    assert_same_predictions(exported, model)
    assert_same_predictions(kc.io.from_sklearn(exported.fit(X, -y)), exported)


def test_an_edited_kernel_is_exported_with_the_factor_of_its_fit_and_is_not_imported():
    model = kc.GaussianProcessRegressor(sk.RBF() + sk.WhiteKernel(), optimizer=None).fit(X, Y)
    model.kernel_ = model.kernel_.k1
    assert_same_predictions(exported := kc.io.to_sklearn(model), model)
    with pytest.raises(ValueError, match="edit kernel_ afterwards"):
        kc.io.from_sklearn(exported)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": 2 * k.Laplacian(1)}, "no kernel like Laplacian"),
        ({"solver": "iterative"}, "Chol"),
    ],
)
def test_what_scikit_learn_lacks_is_named(settings, message):
    model = kc.GaussianProcessRegressor(alpha=0.1, optimizer=None, **settings).fit(X, Y)
    with pytest.raises(ValueError, match=message):
        kc.io.to_sklearn(model)
