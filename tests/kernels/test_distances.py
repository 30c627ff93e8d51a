"""An empty sample is as far from the others as two samples with nothing in common."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import kernelcore as kc
from kernelcore.kernels import RBF, Bounded, Custom, Linear, Spectrum, Subsequence, Tanimoto

COSINE = Linear().normalized()


def fingerprints(count, seed=0):
    """Two classes of sparse bits, in which even neighbours have a similarity below one half."""
    y = np.arange(count) % 2
    X = np.random.default_rng(seed).random((count, 200)) < 0.15
    return (X & (np.arange(200) % 2 == y[:, None])).astype(float), y


def with_a_bit_of_their_own(X):
    """Rows in which the empty ones have something, but nothing in common with the others."""
    return np.c_[X, ~X.any(axis=1)]


@pytest.mark.parametrize(
    "kernel",
    [
        Tanimoto(),
        COSINE,
        3 * Tanimoto(),
        Tanimoto() + 0.5 * COSINE + 2,
        Tanimoto() * COSINE,
        Tanimoto() ** 2,
        COSINE.exp(),
        (Tanimoto() + 1).normalized(),
        Bounded(Tanimoto()).on(slice(None)),
        COSINE.compose(abs),
    ],
    ids=repr,
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, np.float32])
@pytest.mark.parametrize("empty", [[3, 20, 21], [3], [20]], ids=["both", "query", "training"])
def test_distances_are_as_if_empty_rows_had_a_bit_of_their_own(kernel, form, empty):
    X, y = fingerprints(40)
    X[empty] = 0
    K = kernel(with_a_bit_of_their_own(X))
    squares = K.diagonal()[:10, None] + K.diagonal()[10:] - 2 * K[:10, 10:]
    model = kc.KernelNeighborsClassifier(30, kernel=kernel).fit(form(X[10:]), y[10:])
    distances, positions = model.kneighbors(form(X[:10]))
    assert_allclose(distances**2, np.take_along_axis(squares, positions, 1), atol=1e-12)
    assert_allclose(distances**2, np.sort(squares), atol=1e-12)


def test_a_term_on_some_columns_has_its_own_empty_samples():
    X = np.array([[1, 0, 5], [0, 1, 5], [0, 0, 5]])
    model = kc.KernelNeighborsRegressor(3, kernel=Tanimoto().on([0, 1]) * RBF(1).on(2)).fit(X, X)
    assert_allclose(model.kneighbors(X)[0], [[0, 2**0.5, 2**0.5]] * 3)


@pytest.mark.parametrize("kernel", [Spectrum(3), Subsequence(3)], ids=repr)
def test_a_string_shorter_than_k_is_not_the_nearest(kernel):
    model = kc.KernelNeighborsClassifier(3, kernel=kernel.normalized())
    distances, positions = model.fit(["AC", "GGGG", "ACGTTTT"], [0, 1, 2]).kneighbors(["ACGACC"])
    assert positions[0, 0] == 2
    assert_allclose(distances[0, 1:], 2**0.5)


@pytest.mark.parametrize("kernel", [Tanimoto(), "cosine"], ids=repr)
@pytest.mark.parametrize(
    "learner",
    [
        kc.KernelNeighborsClassifier(),
        kc.NearestMedoid(),
        kc.KernelKMedoids(3, random_state=0),
        kc.KernelKMeans(3, random_state=0),
    ],
    ids=repr,
)
def test_empty_samples_attract_no_others(learner, kernel):
    (X, y), (queries, _) = fingerprints(203), fingerprints(50, seed=1)
    X[[0, 2, 4]] = 0
    learner.set_params(kernel=kernel)
    filled = learner.fit(with_a_bit_of_their_own(X), y)
    expected = filled.predict(with_a_bit_of_their_own(np.r_[X, queries]))
    assert_array_equal(learner.fit(X, y).predict(np.r_[X, queries]), expected)


def test_the_score_of_k_means_counts_an_empty_query_at_unit_length():
    model = kc.KernelKMeans(1, kernel="cosine").fit([[2, 0], [0, 3]])
    assert_allclose(-model.score([[0, 0]]), cdist([[0.5, 0.5, 0]], [[0, 0, 1]]) ** 2)


def test_values_from_the_user_that_hide_empty_samples_are_refused():
    X, y = fingerprints(20)
    X[7] = 0
    K, function = Tanimoto()(X), Custom(Tanimoto().__call__)
    for kernel, samples in [("precomputed", K), (function, X)]:
        with pytest.raises(ValueError, match="0 for sample 7"):
            kc.NearestMedoid(kernel=kernel).fit(samples, y)
    expected = kc.NearestMedoid(kernel=Tanimoto()).fit(X, y).medoid_indices_
    K[7, 7] = 1
    for kernel, samples in [("precomputed", K), (function.normalized(), X)]:
        assert_array_equal(
            kc.NearestMedoid(kernel=kernel).fit(samples, y).medoid_indices_, expected
        )


@pytest.mark.parametrize(
    ("learner", "key"),
    [
        (kc.KernelNeighborsClassifier(1), "_diagonal"),
        (kc.KernelNeighborsRegressor(1), "_diagonal"),
        (kc.NearestMedoid(), "_diagonal"),
        (kc.KernelKMedoids(2, random_state=0), "_diagonal"),
        (kc.KernelKMeans(2, init=[[0, 0, 0, 0], [1, 1, 1, 1]], n_init=1), "_norms"),
    ],
    ids=repr,
)
def test_a_model_of_version_3_moves_its_empty_samples_from_the_origin(learner, key):
    learner.set_params(kernel=Tanimoto()).fit([[0, 0, 0, 0], [1, 1, 1, 1]], [0, 1])
    old = object.__new__(type(learner))
    old.__setstate__(learner.__getstate__() | {"_kernelcore_format": 3, key: np.array([0.0, 1.0])})
    assert old.predict([[1, 0, 0, 0], [0, 0, 0, 0]]).tolist() == [1, 0]


@pytest.mark.parametrize(
    "learner",
    [kc.KernelNeighborsClassifier(), kc.NearestMedoid(), kc.KernelKMedoids(2), kc.KernelKMeans(2)],
    ids=repr,
)
def test_negative_squared_distances_are_refused_but_a_conditionally_definite_matrix_is_not(learner):
    X, y = np.arange(1.0, 9)[:, None] / 8 + np.repeat([[0], [1]], 4, axis=0), [0] * 4 + [1] * 4
    with pytest.raises(ValueError, match="gives them no distances"):
        learner.set_params(kernel="sigmoid").fit(X, y)
    K = -cdist(X, X, "sqeuclidean") / 2
    labels = learner.set_params(kernel="precomputed").fit(K, y).predict(K)
    assert_array_equal(labels != labels[0], y)
