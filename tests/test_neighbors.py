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
    _tree,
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


def spy_on_tree(monkeypatch):
    used, nearest = [], _tree.Tree.nearest
    monkeypatch.setattr(
        _tree.Tree, "nearest", lambda *given: used.append(found := nearest(*given)) or found
    )
    return used


@pytest.mark.parametrize(
    "kernel",
    [RBF(0.3), RBF([2, 0.1]), Laplacian(3), 2 * Matern(0.7) ** 2, RBF(2).on([1])],
    ids=repr,
)
@pytest.mark.parametrize("data", ["plain", "offset", "float32", "ties"])
def test_a_tree_finds_the_neighbours_that_comparing_all_rows_does(monkeypatch, kernel, data):
    X = np.random.default_rng(0).normal(size=(12_200, 2))
    X = {"plain": X, "offset": X + 1e9, "float32": X.astype("f"), "ties": X // 0.125}[data]
    if data == "ties" and np.ndim(getattr(kernel, "gamma", 0)):
        X[:, 0] = np.arange(len(X)) % 200 * 1000  # Then no tie depends on how a scale rounds.
        X[:, 1] = 0
    (queries, X), used = np.split(X, [200]), spy_on_tree(monkeypatch)
    monkeypatch.setattr(_tree, "_PER_ROW", 100)
    model = kc.KernelNeighborsRegressor(6, kernel=kernel).fit(X, X[:, 0])
    distances, positions = model.kneighbors(queries)
    assert_array_equal(model.kneighbors(queries[7:8])[0], distances[7:8])
    assert len(used) == 2
    assert all(used)
    monkeypatch.setattr(_tree, "_MAX_FEATURES", 0)
    expected = copy.deepcopy(model).kneighbors(queries)
    assert len(used) == 2
    assert_array_equal(positions, expected[1])
    assert_allclose(distances, expected[0], rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(
    ("d", "repeats", "is_used"), [(2, 1, True), (14, 1, False), (2, 5000, False)]
)
def test_a_tree_is_used_only_where_it_prunes(monkeypatch, d, repeats, is_used):
    X = np.random.default_rng(0).normal(size=(20_000 // repeats, d)).repeat(repeats, axis=0)
    used = spy_on_tree(monkeypatch)
    model = kc.KernelNeighborsRegressor(3).fit(X, X[:, 0])
    model.predict(X[:5])
    assert bool(used[0]) == is_used
    assert model.kneighbors(1e120 * X[:1])[1].shape == (1, 3)
    assert not used[1]


def test_the_tree_follows_a_change_of_the_kernel():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    model = kc.KernelNeighborsRegressor(1, kernel=RBF([1, 1e-12])).fit(X, X[:, 0])
    assert model.kneighbors([[0, 0]])[1] == np.abs(X[:, 0]).argmin()
    model.kernel_.set_params(gamma=[1e-12, 1])
    assert model.kneighbors([[0, 0]])[1] == np.abs(X[:, 1]).argmin()
