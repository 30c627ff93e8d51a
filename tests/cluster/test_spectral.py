"""Spectral clustering gives scikit-learn's embedding, on any non-negative kernel."""

import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import dna, rings_and_paths
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import spectral_embedding
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import kernelcore as kc
from kernelcore import kernels as k
from kernelcore.cluster._affinity import KernelAffinity
from kernelcore.exceptions import IgnoredParameterWarning
from kernelcore.linalg import EigenProblem, Lanczos, costs

X, y = make_blobs(300, 3, centers=4, center_box=(-4, 4), random_state=0)
DISTANCES = cdist(X, X)
WEIGHTS = np.exp(-0.3 * DISTANCES**2)
NEIGHBORS = {"affinity": "precomputed_nearest_neighbors", "n_neighbors": 25}
CASES = {
    "rbf": (X, {"gamma": 0.3}),
    "float32": (X.astype(np.float32), {"gamma": 0.3}),
    "sparse rows": (sp.csr_array(X), {"gamma": 0.3}),
    "laplacian": (X, {"affinity": "laplacian"}),
    "poly": (X, {"affinity": "poly", "degree": 2, "coef0": 3}),
    "function": (
        X[:60],
        {"affinity": lambda x, z, c: 1 / (c + abs(x - z).sum()), "kernel_params": {"c": 2}},
    ),
    "neighbours": (X, {"affinity": "nearest_neighbors", "n_neighbors": 25}),
    "precomputed": (WEIGHTS, {"affinity": "precomputed"}),
    "no diagonal": (WEIGHTS - np.eye(300), {"affinity": "precomputed"}),
    "sparse weights": (sp.coo_array(WEIGHTS * (WEIGHTS > 0.01)), {"affinity": "precomputed"}),
    "distances": (DISTANCES, NEIGHBORS),
    "sparse distances": (kneighbors_graph(X, 40, mode="distance", include_self=True), NEIGHBORS),
}


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def assert_embeds(model, weights):
    count = model.embedding_.shape[1]
    expected = spectral_embedding(weights, n_components=count, drop_first=False, random_state=0)
    assert_allclose(model.embedding_, expected, atol=1e-7 * abs(expected).max())


@pytest.mark.filterwarnings("ignore:Precomputed sparse input was not sorted")
@pytest.mark.parametrize("name", CASES)
def test_each_affinity_gives_scikit_learns_results_and_survives_saving(name, tmp_path):
    data, options = CASES[name]
    ours = kc.SpectralClustering(4, random_state=0, **options).fit(data)
    theirs = cluster.SpectralClustering(4, random_state=0, **options).fit(data)
    assert_embeds(ours, theirs.affinity_matrix_)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.98
    models = [ours]
    if name != "function":
        kc.save(ours, tmp_path / "model")
        models += [kc.load(tmp_path / "model"), pickle.loads(pickle.dumps(ours))]
    for model in models:
        assert_array_equal(model.labels_, ours.labels_)
        assert_allclose(dense(model.affinity_matrix_), dense(theirs.affinity_matrix_), atol=1e-10)


@pytest.mark.parametrize("method", ["discretize", "cluster_qr"])
@pytest.mark.parametrize(("seed", "count"), [(0, 2), (1, 4), (2, 7)])
def test_the_roundings_give_scikit_learns_labels(method, seed, count):
    options = {"gamma": 0.3, "assign_labels": method, "random_state": seed}
    expected = cluster.SpectralClustering(count, **options).fit_predict(X)
    assert_array_equal(kc.SpectralClustering(count, **options).fit_predict(X), expected)


@pytest.mark.parametrize(
    ("kernel", "samples"),
    [
        (k.Spectrum(3), dna(60)[0]),
        (k.WeisfeilerLehman(), rings_and_paths(40)[0]),
        (k.Tabular(), pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.array(list("pqrs"))[y]})),
    ],
    ids=["strings", "graphs", "table"],
)
def test_any_kernel_is_an_affinity(kernel, samples):
    model = kc.SpectralClustering(2, affinity=kernel, random_state=0).fit(samples)
    assert_embeds(model, kernel(samples))


@pytest.mark.parametrize("float32", [False, True])
def test_lanczos_finds_the_pairs_of_the_matrix_without_its_diagonal(float32):
    rows = np.vstack([X, X[:1] + 8, X[:1] - 9])
    weights = np.exp(-0.3 * cdist(rows, rows, "sqeuclidean")) - np.eye(len(rows))
    roots = np.sqrt(weights.sum(axis=1))
    expected = np.linalg.eigvalsh(weights / np.outer(roots, roots))[::-1][:5]
    graph = KernelAffinity(k.RBF(0.3)._bind(rows, None), is_non_negative=True)
    pairs = Lanczos(5, float32=float32).solve(EigenProblem(graph, 5, 1e-10))
    assert_allclose(pairs.values, expected, rtol=1e-12)


@pytest.mark.parametrize("offsets", [[20], [20, 40.5, 65]])
def test_far_outliers_get_the_coordinates_of_their_neighbours(offsets):
    """The random walk's equation W u = value D u holds in each row, however small its degree."""
    rows = make_blobs(1500, 3, center_box=(-3, 3), random_state=0)[0]
    rows = np.vstack([rows, rows[rows[:, 0].argmax()] + np.outer(offsets, [1, 0, 0])])
    U = kc.SpectralClustering(3, gamma=0.3, random_state=0).fit(rows).embedding_
    weights = np.exp(-0.3 * cdist(rows, rows, "sqeuclidean")) - np.eye(len(rows))
    degrees, values = weights.sum(axis=1), np.diag(U.T @ weights @ U)
    assert degrees[-1] < 1e-40
    assert abs(U[1500:]).max() < 100 * abs(U[:1500]).max()
    assert_allclose(weights @ U / degrees[:, None], U * values, atol=1e-7 * abs(U).max())


@pytest.mark.parametrize("options", [{"gamma": 3000}, {"affinity": "nearest_neighbors"}], ids=str)
def test_crowded_eigenvalues_are_resolved(options):
    rows = np.random.default_rng(0).random((1200, 2)) * [3, 0.1]
    model = kc.SpectralClustering(4, random_state=0, **options).fit(rows)
    assert_embeds(model, model.affinity_matrix_)


def test_a_solver_that_stops_short_warns(monkeypatch):
    monkeypatch.setattr(KernelAffinity, "eigenpairs_cost", lambda *_: math.inf)
    monkeypatch.setattr(KernelAffinity, "max_passes", 2)
    with pytest.warns(ConvergenceWarning, match="stopped at a residual"):
        kc.SpectralClustering(4).fit(X)


def test_a_large_matrix_is_not_stored_and_eigen_tol_applies(monkeypatch):
    monkeypatch.setattr(costs, "MAX_STORED_BYTES", 10**6)
    rows = make_blobs(3000, 3, center_box=(-3, 3), random_state=0)[0]
    tracemalloc.start()
    exact, rough = (
        kc.SpectralClustering(3, gamma=0.3, eigen_tol=tol).fit(rows) for tol in ("auto", 1e-2)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(rows) ** 2
    assert not np.array_equal(exact.embedding_, rough.embedding_)


@pytest.mark.parametrize("method", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize("affinity", ["rbf", "nearest_neighbors"])
def test_pieces_become_clusters_and_too_many_of_them_warn(affinity, method):
    rows, truth = make_blobs(200, centers=100 * np.eye(5), cluster_std=0.3, random_state=0)
    model = kc.SpectralClustering(5, affinity=affinity, assign_labels=method, random_state=0)
    assert adjusted_rand_score(model.fit_predict(rows), truth) == 1
    finer = model.set_params(n_clusters=7).fit_predict(rows)
    assert len(set(zip(finer, truth, strict=True))) == len(set(finer))
    with pytest.warns(UserWarning, match="falls into 5 pieces.*the 3 clusters"):
        coarser = model.set_params(n_clusters=3).fit_predict(rows)
    assert len(set(zip(coarser, truth, strict=True))) == 5


def test_pieces_with_negligible_edges_and_isolated_samples_warn():
    rows = make_blobs(200, centers=8 * np.eye(5), cluster_std=0.3, random_state=0)[0]
    with pytest.warns(UserWarning, match="at least 4 pieces with negligible"):
        kc.SpectralClustering(3).fit(rows)
    with pytest.warns(UserWarning, match="20 pieces"):
        kc.SpectralClustering(2, affinity="precomputed", assign_labels="discretize").fit(np.eye(20))


def test_two_moons_are_told_apart():
    rows, truth = make_moons(400, noise=0.05, random_state=0)
    assert adjusted_rand_score(kc.SpectralClustering(2, gamma=50).fit_predict(rows), truth) == 1


def test_an_asymmetric_matrix_is_averaged_with_a_warning():
    with pytest.warns(UserWarning, match="not symmetric"):
        model = kc.SpectralClustering(3, affinity="precomputed").fit(np.triu(WEIGHTS))
    assert_embeds(model, WEIGHTS / 2)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"affinity": "linear"}, X, "must not be negative"),
        ({"affinity": k.Linear() + k.RBF()}, X, "must not be negative"),
        ({"affinity": "precomputed"}, WEIGHTS - 0.1, "must not be negative"),
        ({"affinity": "precomputed"}, sp.csr_array(-WEIGHTS), "must not be negative"),
        ({"affinity": "precomputed"}, X, "square"),
        ({"affinity": k.Custom(lambda A, B: np.exp(A[:, :1] - B[:, 0]))}, X, "not symmetric"),
        (NEIGHBORS, -DISTANCES, "distances"),
        (NEIGHBORS, kneighbors_graph(X, 3), "only 3 distances"),
        ({"affinity": "nearest_neighbors", "n_neighbors": 301}, X, "n_neighbors"),
        ({"affinity": "poly"}, X + 1e9, "lost to rounding"),
        ({"affinity": "gauss"}, X, "affinity must be one of"),
        ({"assign_labels": "qr"}, X, "assign_labels"),
        ({"eigen_tol": -1}, X, "eigen_tol"),
        ({"n_components": 301}, X, "n_components"),
        ({"n_clusters": 1}, X[:1], "at least 2 samples"),
    ],
)
def test_bad_input_is_refused(options, data, message):
    with pytest.raises(ValueError, match=message):
        kc.SpectralClustering(**options).fit(data)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"affinity": k.RBF(), "gamma": 2}, "Set affinity__gamma instead"),
        ({"affinity": "nearest_neighbors", "gamma": 2}, "gamma=2"),
        ({"assign_labels": "cluster_qr", "n_init": 2}, "n_init=2"),
        ({"assign_labels": "cluster_qr", "n_components": 3}, "n_clusters=4"),
    ],
)
def test_a_parameter_without_effect_warns(options, text):
    with pytest.warns(IgnoredParameterWarning, match=text):
        kc.SpectralClustering(4, **options).fit(X)


def test_a_second_fit_forgets_the_neighbours_of_the_first():
    model = kc.SpectralClustering(4, affinity="nearest_neighbors").fit(X)
    assert_allclose(model.set_params(affinity="rbf", gamma=0.3).fit(X).affinity_matrix_, WEIGHTS)


def test_a_sample_without_any_edge_gives_a_warning():
    rows = np.r_[np.random.default_rng(0).normal(size=(100, 2)), [[500, 0]]]
    with pytest.warns(UserWarning, match="1 of the samples have no affinity"):
        kc.SpectralClustering(2, random_state=0).fit(rows)
