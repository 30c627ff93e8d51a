"""Callables and precomputed matrices."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, plain_gram, wave
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

import kernelcore as kc
from kernelcore.kernels import RBF, Custom, Outer


def test_a_callable_and_a_matrix_give_the_model_of_their_kernel():
    X, y = blobs(400, 4, 3)
    K = plain_gram(RBF(), X)
    K.flags.writeable = False
    expected = kc.SVC(kernel=RBF(), tol=1e-9).fit(X, y).decision_function(X[:70])
    for kernel, data in [
        (rbf_kernel, X),
        (0.5 * Custom(rbf_kernel) + 0.5 * RBF(), X),
        ("precomputed", K),
    ]:
        model = kc.SVC(kernel=kernel, tol=1e-9).fit(data, y)
        assert_allclose(model.decision_function(data[:70]), expected, atol=1e-7)
    assert_array_equal(
        cross_val_score(model, K, y), cross_val_score(kc.SVC(kernel=RBF(), tol=1e-9), X, y)
    )


def test_fifty_thousand_rows_train_from_small_blocks_on_the_calling_thread():
    X, y = blobs(50_000, 4, spread=0.1)
    sizes, threads = [], set()

    def dot(A, B):
        sizes.append(len(A) * len(B))
        threads.add(threading.get_ident())
        return A @ B.T

    model = kc.SVC(kernel=dot).fit(X, y)
    assert model.score(X, y) == 1
    assert max(sizes) < 2e6
    assert sum(sizes) < 50_000**2 / 20
    assert model.cache_info_.hits > 0
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize("machine", [kc.SVC, kc.SVR, kc.NuSVC])
def test_an_svm_asks_a_callable_for_about_half_of_a_matrix_that_fits_its_cache(machine):
    X, y = blobs(1500, 4, 2)
    sizes = []

    def gaussian(A, B):
        sizes.append(len(A) * len(B))
        return RBF(gamma=0.5)(A, B)

    model = machine(kernel=gaussian, tol=1e-8).fit(X, y)
    assert sum(sizes) < 0.65 * 1500**2
    assert len(sizes) < 60
    assert_allclose(model.dual_coef_, machine(gamma=0.5, tol=1e-8).fit(X, y).dual_coef_, atol=1e-3)


@pytest.mark.parametrize(("calls", "cache_size"), [(0, 200), (3, 200), (8, 0.1), (10, 0.1)])
def test_a_callables_exception_reaches_the_caller_unchanged(calls, cache_size):
    error, left = KeyError("mine"), iter(range(calls))

    def failing(A, B):
        if next(left, None) is None:
            raise error
        return A @ B.T

    with pytest.raises(KeyError) as caught:
        kc.SVC(kernel=failing, cache_size=cache_size).fit(*blobs(200, 4, 3))
    assert caught.value is error


def test_ridge_calls_a_bare_callable_on_two_samples():
    X, y = wave(30)
    model = kc.KernelRidge(kernel=lambda x, z, c: x @ z + c, kernel_params={"c": 2}).fit(X, y)
    expected = kc.KernelRidge(kernel="precomputed").fit(X @ X.T + 2, y).predict(X[:4] @ X.T + 2)
    assert_allclose(model.predict(X[:4]), expected)


def test_a_function_that_is_not_symmetric_is_shown_as_it_is():
    X = np.arange(5.0)[:, None]
    kernel = Custom(lambda A, B: A - B.T)
    assert_array_equal(kernel(X), X - X.T)
    assert_array_equal(kernel.operator(X) @ X, (X - X.T) @ X)
    assert_array_equal(kernel.operator(X).T @ X, (X.T - X) @ X)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (Custom(lambda A, B: 1.0), r"in shape \(3, 3\); got shape \(\)"),
        (Custom(lambda A, B: A @ B.T * np.nan), "got NaN"),
        (Custom(lambda A, B: A @ B.T * 1j), "real numbers"),
        (Outer(lambda X: X), "one number for each sample"),
        ("precomputed", "square"),
        (RBF, r"write RBF\(\)"),
    ],
)
def test_a_wrong_result_says_what_was_expected(kernel, cause):
    with pytest.raises(ValueError, match=cause):
        kc.SVC(kernel=kernel).fit(np.ones((3, 2)), [0, 1, 0])
