import copy

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dna, plain_gram, rings_and_paths
from scipy.spatial.distance import cdist
from sklearn import neighbors

import kernelcore as kc
from kernelcore.kernels import (
    RBF,
    Chi2,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Spectrum,
    WeisfeilerLehman,
)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2)], ids=repr)
def test_they_equal_ordinary_neighbours_on_explicit_features(kernel, weights):
    (X, y), queries = blobs(900, 3, 3), blobs(200, 3, seed=1)[0]
    lift = getattr(kernel, "features", np.asarray)
    ours = kc.KernelNeighborsClassifier(7, kernel=kernel, weights=weights).fit(X, y)
    theirs = neighbors.KNeighborsClassifier(7, weights=weights).fit(lift(X), y)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(lift(queries)), atol=1e-9)
    assert_allclose(ours.kneighbors(queries), theirs.kneighbors(lift(queries)), atol=1e-9)
    assert_allclose(ours.kneighbors(), theirs.kneighbors(), atol=1e-9)
    ours = kc.KernelNeighborsRegressor(7, kernel=kernel, weights=weights).fit(X, X)
    theirs = neighbors.KNeighborsRegressor(7, weights=weights, algorithm="kd_tree").fit(lift(X), X)
    assert_allclose(
        ours.predict(np.r_[queries, X[:5]]), theirs.predict(lift(np.r_[queries, X[:5]])), atol=1e-9
    )


RADIAL = [
    RBF(0.3),
    RBF([1, 0.1, 2]),
    Laplacian(),
    Matern(),
    Matern(2, 2.5),
    Chi2(),
    3 * RBF() ** 2,
    (2 * Matern(nu=0.5) ** 2).normalized(),
    RBF().on([0]) * Laplacian(),
    RBF() + Linear(),
]


@pytest.mark.parametrize("kernel", RADIAL, ids=repr)
def test_distances_are_those_of_feature_space(kernel):
    X = np.abs(blobs(80, 3)[0])
    K = plain_gram(kernel, X)
    D = np.sqrt(K.diagonal()[:20, None] + K.diagonal()[20:] - 2 * K[:20, 20:])
    distances, positions = (
        kc.KernelNeighborsRegressor(kernel=kernel).fit(X[20:], X[20:]).kneighbors(X[:20])
    )
    assert_array_equal(positions, D.argsort(axis=1)[:, :5])
    assert_allclose(distances, np.sort(D, axis=1)[:, :5])


@pytest.mark.parametrize("scale", [1e-12, 1e6])
@pytest.mark.parametrize(
    "kernel", [RBF(1), Matern(), 2 * RBF(1) * RBF(3), RBF(1).normalized()], ids=repr
)
@pytest.mark.parametrize(
    "form", [np.asarray, lambda X: sp.csr_array(np.pad(X, [(0, 0), (0, 5000)]))]
)
def test_neighbours_stay_right_where_values_round_to_one_or_underflow(scale, kernel, form):
    X, queries = scale * blobs(100)[0], scale * blobs(10, seed=1)[0]
    model = kc.KernelNeighborsRegressor(kernel=kernel).fit(form(X), X)
    assert_array_equal(model.kneighbors(form(queries))[1], cdist(queries, X).argsort(axis=1)[:, :5])


def test_a_sample_among_its_copies_is_not_its_own_neighbour():
    positions = kc.KernelNeighborsClassifier(2).fit(np.zeros((6, 1)), [0] * 6).kneighbors()[1]
    assert (positions != np.arange(6)[:, None]).all()


def test_a_class_medoid_has_the_least_total_distance():
    X, y = blobs(200, 3, 3)
    model = kc.NearestMedoid(kernel="linear").fit(X, y)
    expected = [X[y == c][cdist(X[y == c], X[y == c]).sum(axis=1).argmin()] for c in range(3)]
    assert_array_equal(model.medoids_, expected)
    assert_array_equal(model.predict(X), cdist(X, expected).argmin(axis=1))


@pytest.mark.parametrize(
    "learner", [kc.NearestMedoid, kc.KernelNeighborsClassifier, kc.KernelNeighborsRegressor]
)
@pytest.mark.parametrize(
    ("data", "kernel"), [(dna, Spectrum(3)), (rings_and_paths, WeisfeilerLehman())]
)
def test_strings_and_graphs_give_what_their_matrix_gives(learner, data, kernel):
    X, y = data()
    expected = learner(kernel="precomputed").fit(kernel(X[8:]), y[8:]).predict(kernel(X[:8], X[8:]))
    assert_array_equal(learner(kernel=kernel).fit(X[8:], y[8:]).predict(X[:8]), expected)


def test_what_cannot_be_answered_is_refused():
    model = kc.KernelNeighborsClassifier(2, kernel="precomputed").fit(np.eye(3), [0, 1, 1])
    with pytest.raises(ValueError, match=r"k\(x, x\) of each query"):
        model.kneighbors(np.eye(3))
    with pytest.raises(ValueError, match="n_neighbors = 4"):
        model.kneighbors(np.eye(3), 4)


@pytest.mark.parametrize(
    "learner", [kc.KernelNeighborsRegressor(1), kc.NystroemRidge(n_components=9)]
)
def test_an_edit_of_the_training_graphs_does_not_reach_the_model(learner):
    X, queries = ([nx.path_graph(n) for n in range(2, 12)] for _ in range(2))
    before = learner.set_params(kernel=WeisfeilerLehman()).fit(X, range(10)).predict(queries)
    for graph in X:
        graph.clear_edges()
    assert_array_equal(copy.deepcopy(learner).predict(queries), before)
