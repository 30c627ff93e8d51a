"""A Gram matrix that is expensive to compute is computed once, half of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, plain_gram
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore._native import core
from kernelcore.kernels import RBF, Custom
from kernelcore.linalg import _costs
from kernelcore.linalg._stored import store_if_cheaper, stored

SIZE = 1000
X, y = blobs(SIZE)


def counting(asked):
    def function(A, B):
        asked.append(len(A) * len(B))
        return rbf_kernel(A, B, gamma=0.3)

    return Custom(function)


@pytest.mark.parametrize(
    ("learner", "result"),
    [
        (kc.KernelPCA(3), "eigenvalues_"),
        (kc.KernelPCA(300), "eigenvalues_"),
        (kc.KernelKMeans(4, random_state=0), "inertia_"),
        (kc.KernelKMedoids(4, random_state=0), "inertia_"),
        (kc.KernelRidge(0.1), "dual_coef_"),
        (kc.KernelRidgeCV([0.1, 1]), "cv_errors_"),
        (kc.KernelRidgeCV([0.1, 1], cv=3), "cv_errors_"),
    ],
    ids=str,
)
def test_a_python_kernel_is_asked_for_about_half_of_its_matrix(learner, result):
    asked = []
    found = clone(learner).set_params(kernel=counting(asked)).fit(X, y)
    expected = clone(learner).set_params(kernel=RBF(0.3)).fit(X, y)
    assert sum(asked) < 0.6 * SIZE**2
    assert_allclose(getattr(found, result), getattr(expected, result), atol=1e-8)


@pytest.mark.parametrize("search", [kc.SVCCV(), kc.SVCCV(scoring="roc_auc"), kc.SVRCV()], ids=str)
def test_a_search_asks_for_half_of_the_matrix_for_its_folds_scores_and_refit(search):
    asked, search = [], clone(search).set_params(Cs=[0.1, 1, 10], tol=1e-6)
    found = clone(search).set_params(kernel=counting(asked)).fit(X, y)
    assert sum(asked) < 0.6 * SIZE**2
    expected = search.set_params(kernel=RBF(0.3)).fit(X, y)
    scores = (each.cv_results_["mean_test_score"] for each in (found, expected))
    assert_allclose(*scores, atol=1e-4)
    assert_allclose(found.predict(X + 0.1), expected.predict(X + 0.1), atol=1e-4)
    assert vars(found.best_estimator_).keys() == vars(expected.best_estimator_).keys()


def test_a_matrix_that_does_not_fit_or_is_cheap_is_not_stored(monkeypatch):
    cheap, expensive = RBF()._bind(X, None), counting([])._bind(X, None)
    assert store_if_cheaper(cheap, 100) is cheap
    assert store_if_cheaper(expensive, 100) is not expensive
    monkeypatch.setattr(_costs, "MAX_STORED_BYTES", 8 * SIZE**2 - 1)
    assert store_if_cheaper(expensive, 100) is expensive


@pytest.mark.parametrize("size", [1, 47, 400, 1000])
def test_stored_entries_and_sums_have_the_bits_of_computed_ones(size):
    random = np.random.default_rng(0)
    computed = RBF()._bind(random.normal(size=(size, 70)), None)
    read, picked = stored(computed), random.integers(size, size=size)
    coefficients = core.Coefficients(random.normal(size=(3, size)).clip(min=0))
    assert_array_equal(read.block(), computed.block())
    assert_array_equal(read.block(picked, picked[::2]), computed.block(picked, picked[::2]))
    assert_array_equal(read.diagonal(), computed.diagonal())
    assert_array_equal(read.apply(coefficients, picked), computed.apply(coefficients, picked))


@pytest.mark.parametrize("count", [0, 1, 3, 40])
@pytest.mark.parametrize("size", [1, 47, 49, 500, 1001])
def test_a_stored_product_is_right_and_the_same_on_any_number_of_threads(size, count):
    random = np.random.default_rng(0)
    data = random.normal(size=(size, 5))
    read, K = stored(RBF()._bind(data, None)), plain_gram(RBF(), data)
    for samples in (np.arange(size), random.integers(size, size=size), np.arange(0, size, 3)):
        vectors = random.normal(size=(count, len(samples)))
        product = read.apply_symmetric(core.Coefficients(vectors), samples)
        assert_allclose(product, K[np.ix_(samples, samples)] @ vectors.T, atol=1e-11)
        with threadpool_limits(1):
            assert_array_equal(read.apply_symmetric(core.Coefficients(vectors), samples), product)


@pytest.mark.parametrize(
    "learner", [kc.KernelRidge(), kc.KernelPCA(2), kc.KernelKMeans(2), kc.SVRCV()], ids=repr
)
def test_a_function_that_is_not_symmetric_is_refused(learner):
    kernel = Custom(lambda A, B: rbf_kernel(A, B) * (1 + 0.01 * np.tanh(A[:, :1] - B[:, 0])))
    with pytest.raises(ValueError, match="not symmetric"):
        learner.set_params(kernel=kernel).fit(X[:200], y[:200])


def test_a_matrix_that_is_not_symmetric_has_no_principal_components():
    with pytest.raises(ValueError, match="not symmetric"):
        kc.KernelPCA(2, kernel="precomputed").fit(np.tril(rbf_kernel(X[:50])))


def test_a_function_that_is_symmetric_but_for_rounding_is_stored_by_its_lower_triangle():
    numbers = np.arange(300.0)[:, None]
    kernel = Custom(lambda A, B: rbf_kernel(A, B) + 1e-9 * (A - B.T))
    lower = np.tril(kernel(numbers))
    assert_array_equal(stored(kernel._bind(numbers, None)).block(), lower + np.tril(lower, -1).T)
