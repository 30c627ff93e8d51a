"""What the conformance test does not ask of these two kernels."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import kernels as reference

import kernelcore as kc
from kernelcore.kernels import RBF, Periodic, RationalQuadratic

X = np.random.default_rng(0).normal(size=(70, 3))


def test_published_values():
    assert Periodic(1.3, 2)([[0]], [[0.4]]) == pytest.approx(0.66440347, abs=1e-8)
    assert RationalQuadratic(1.3, 0.7)([[0]], [[0.4]]) == pytest.approx(0.95522785, abs=1e-8)


@pytest.mark.parametrize("scale", [0.05, 1, 40])
@pytest.mark.parametrize("second", [0.01, 1, 50])
def test_they_equal_scikit_learns(target, scale, second):
    expected = reference.RationalQuadratic(scale, second)(X)
    assert_allclose(RationalQuadratic(scale, second)(X), expected, rtol=0, atol=1e-13)
    expected = reference.ExpSineSquared(scale, second)(X)
    assert_allclose(
        Periodic(scale, second)(X), expected, rtol=0, atol=1e-13 / min(1, scale * second)
    )


def test_a_huge_alpha_gives_the_gaussian(target):
    assert_allclose(RationalQuadratic(2, 1e12)(X), RBF(1 / 8)(X), rtol=0, atol=1e-11)


def test_each_feature_can_have_its_own_length_scale():
    scales = np.array([0.5, 2, 30])
    expected = reference.RationalQuadratic(1, 0.3)(X / scales)
    assert_allclose(RationalQuadratic(scales, 0.3)(X), expected, rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_timestamps_keep_their_phase(target, dtype):
    seconds = (1.7e9 + 128 * np.arange(0, 100_000, 997)).astype(dtype)[:, None]
    phases = (seconds.astype(float) - seconds.T) % 86_400 / 86_400
    expected = np.exp(-2 * np.sin(np.pi * phases) ** 2)
    accuracy = 1e-6 if dtype == np.float32 else 1e-12
    assert_allclose(Periodic(period=86_400)(seconds), expected, rtol=0, atol=accuracy)


def test_an_svm_on_timestamps_equals_one_on_their_phases():
    seconds = 1.7e9 + np.random.default_rng(0).uniform(0, 3e7, (1500, 1))
    y, kernel = seconds[:, 0] % 86_400 < 30_000, Periodic(period=86_400)
    first, second = (
        kc.SVC(kernel=kernel, tol=1e-6).fit(rows, y) for rows in (seconds, seconds % 86_400)
    )
    assert_allclose(first.decision_function(seconds), second.decision_function(seconds), atol=1e-4)
    assert_array_equal(first.predict(seconds), first.decision_function(seconds) > 0)


def test_the_periodic_kernel_is_positive_definite_on_one_feature_only():
    assert not kc.mercer.check(Periodic()(X[:, :2]))
    assert kc.mercer.check(Periodic()(X[:, :1]))
    for kernel in (Periodic().on(1), (RBF() * Periodic() + 1).on(["t"]), Periodic().on(0).exp()):
        assert kernel.is_pds
    spread = Periodic().compose(lambda t: np.hstack([t, t**2]))
    for kernel in (Periodic(), Periodic().on([0, 1]), Periodic().on(slice(2)), spread.on(0)):
        assert not kernel.is_pds


def test_a_column_of_vectors_is_not_one_feature():
    table = pd.DataFrame({"vectors": list(X)})
    assert_array_equal(RBF().on("vectors")(table), RBF()(X))
    with pytest.raises(ValueError, match="holds vectors of 3 numbers"):
        Periodic().on("vectors")(table)


def test_the_bounds_take_the_periodic_kernel_on_one_column_only():
    y = np.sin(2 * np.pi * X[:, 0]) > 0
    assert 0 < kc.bounds.certify(kc.SVC(kernel=Periodic().on(0)).fit(X, y), X, y).error_bound <= 1
    with pytest.raises(ValueError, match="not known to be positive definite"):
        kc.bounds.rademacher_bound(Periodic(), X)


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        (Periodic(period=0), "period"),
        (Periodic(length_scale=-1), "length_scale"),
        (Periodic(length_scale=[1, 2, 3]), "length_scale"),
        (RationalQuadratic(alpha=0), "alpha"),
        (RationalQuadratic(alpha=np.inf), "alpha"),
        (RationalQuadratic([1, 2]), "length_scale"),
        (RBF().on(slice("a", "b")), "slice of positions"),
    ],
)
def test_a_bad_parameter_is_named(kernel, name):
    with pytest.raises(ValueError, match=name):
        kernel(X)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_samples_whose_phase_rounding_would_lose_are_refused(form):
    kernel, near, far = Periodic(period=3), form([[0.0], [1.0]]), form([[2.0**54]])
    model = kc.KernelRidge(kernel=kernel).fit(near, [0, 1])
    for call in (lambda: kernel(near, far), lambda: model.predict(far)):
        with pytest.raises(kc.KernelOverflowError, match=r"span 6e\+15 periods"):
            call()
    assert_allclose(kernel(far, form([[2.0**54 + 4]])), np.exp(-1.5))
