import contextlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import blobs, dna, plain_gram, rings_and_paths
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import kernelcore as kc
from kernelcore.cluster import _lloyd, _means
from kernelcore.kernels import RBF, Polynomial, Spectrum, WeisfeilerLehman

LEARNERS = [kc.KernelKMeans, kc.KernelKMedoids]


@pytest.mark.parametrize(("kernel", "offset"), [("linear", 0), ("linear", 1e8), (Polynomial(2), 0)])
def test_k_means_equals_lloyd_from_the_same_start(kernel, offset):
    X, weights = blobs(400, 3, 4)[0], np.random.default_rng(0).random(400)
    features = X if kernel == "linear" else kernel.features(X)
    theirs = KMeans(5, init=features[:5], tol=0).fit(features, sample_weight=weights)
    ours = kc.KernelKMeans(5, kernel=kernel, init=X[:5] + offset).fit(
        X + offset, sample_weight=weights
    )
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(X + offset), theirs.labels_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(X + offset) == pytest.approx(theirs.score(features))


def test_restarts_keep_the_best():
    X = blobs(300, 2, 6)[0]
    once, often = (kc.KernelKMeans(12, n_init=n, random_state=0).fit(X).inertia_ for n in (1, 10))
    assert often < once


@pytest.mark.parametrize("k", [1, 2, 7])
@pytest.mark.parametrize("kernel", [RBF(), Polynomial(2)], ids=repr)
def test_no_swap_improves_the_medoids(k, kernel):
    X = blobs(130, 2, 3)[0]
    K = plain_gram(kernel, X)
    D = np.sqrt((K.diagonal() + K.diagonal()[:, None] - 2 * K).clip(min=0))
    model = kc.KernelKMedoids(k, kernel=kernel, random_state=0).fit(X)
    medoids = model.medoid_indices_
    assert_array_equal(model.labels_, D[medoids].argmin(axis=0))
    assert model.inertia_ == pytest.approx(D[medoids].min(axis=0).sum(), abs=1e-5)
    for leaving in range(k):
        rest = D[np.delete(medoids, leaving)].min(axis=0, initial=np.inf)
        assert np.minimum(D, rest).sum(axis=1).min() >= model.inertia_ - 1e-5


def test_medoids_label_by_distance_where_the_kernel_underflows():
    X = 1000 * blobs(60, 2)[0]
    model = kc.KernelKMedoids(4, random_state=0).fit(X)
    assert_array_equal(model.labels_, cdist(X, model.cluster_centers_).argmin(axis=1))


@pytest.mark.filterwarnings("ignore:The kernel's values are near 1")  # a constant matrix
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "precomputed"])
@pytest.mark.parametrize("distinct", [1, 3, 5])
@pytest.mark.parametrize("max_iter", [1, 100])
def test_equal_rows_share_a_cluster_and_too_few_warn(learner, kernel, distinct, max_iter):
    which = np.arange(40) % distinct
    X = blobs(5)[0][which]
    X = plain_gram(RBF(), X) if kernel == "precomputed" else X
    model = learner(5, kernel=kernel, max_iter=max_iter, random_state=0)
    warning = pytest.warns(ConvergenceWarning, match=f"Only {distinct} distinct clusters")
    with warning if distinct < 5 else contextlib.nullcontext():
        model.fit(X)
    assert adjusted_rand_score(model.labels_, which) == 1
    assert_array_equal(model.predict(X), model.labels_)
    assert len(set(getattr(model, "medoid_indices_", range(5)))) == 5
    assert model.inertia_ == pytest.approx(0, abs=1e-5)


def test_an_empty_cluster_takes_equal_rows_together_and_is_never_predicted():
    X = np.repeat([[0.0], [1], [5]], 4, axis=0)
    weights = np.r_[np.ones(12), 0]
    model = kc.KernelKMeans(4, kernel="linear", init=np.zeros((4, 1)))
    with pytest.warns(ConvergenceWarning, match="Only 3 distinct"):
        model.fit(np.r_[X, [[9]]], sample_weight=weights)
    assert adjusted_rand_score(model.labels_, [*X[:, 0].astype(int), 5]) == 1
    assert set(model.predict(np.linspace(-99, 99, 999)[:, None])) == set(model.labels_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("max_iter", [1, 2, 100])
def test_the_labels_are_the_predictions_even_at_ties(learner, kernel, max_iter):
    grid = 0.1 * np.indices((7, 7)).reshape(2, -1).T
    for seed in range(10):
        model = learner(4, kernel=kernel, max_iter=max_iter, random_state=seed).fit(grid)
        assert_array_equal(model.predict(grid), model.labels_)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("data", "kernel"), [(dna, Spectrum(5).normalized()), (rings_and_paths, WeisfeilerLehman(1))]
)
def test_strings_and_graphs_cluster_as_their_matrix_does(learner, data, kernel):
    X = data()[0]
    ours = learner(2, kernel=kernel, random_state=0).fit(X)
    matrix = learner(2, kernel="precomputed", random_state=0).fit(kernel(X))
    assert adjusted_rand_score(ours.predict(X), matrix.predict(kernel(X))) == 1


@pytest.mark.parametrize("learner", LEARNERS)
def test_too_many_clusters_are_refused_and_too_few_iterations_warn(learner):
    with pytest.raises(ValueError, match="n_clusters=8"):
        learner().fit(np.eye(3))
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        learner(max_iter=1, random_state=0).fit(blobs(300)[0])


@pytest.mark.parametrize("factor", [1e3, 1e6])
def test_a_far_outlier_does_not_stop_k_means_early(factor):
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[0] *= factor
    model = kc.KernelKMeans(6, kernel="poly", init=X[:6]).fit(X)
    without = kc.KernelKMeans(5, kernel="poly", init=X[1:6]).fit(X[1:])
    assert without.n_iter_ > 1
    assert model.labels_.tolist() == [0, *(without.labels_ + 1)]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("max_iter", [2, 300])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_runs_on_a_low_rank_factor_end_with_exact_clusters(monkeypatch, weighted, max_iter):
    X, kernel = blobs(900, 4, 6)[0], RBF(0.1)
    weights = np.random.default_rng(0).integers(4, size=900) * 1.0 if weighted else np.ones(900)
    options = {"kernel": kernel, "max_iter": max_iter, "random_state": 0}
    monkeypatch.setattr(_means, "low_rank_cost", lambda *_: np.inf)
    exact = kc.KernelKMeans(6, **options).fit(X, sample_weight=weights)
    runs = []
    monkeypatch.setattr(_means, "low_rank_cost", lambda *_: 0)
    monkeypatch.setattr(_means, "lloyd", lambda *given: runs.append(1) or _lloyd.lloyd(*given))
    model = kc.KernelKMeans(6, **options).fit(X, sample_weight=weights)
    assert len(runs) == 1
    assert model.n_iter_ <= max_iter
    assert_array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == pytest.approx(-model.score(X, sample_weight=weights), rel=1e-10)
    if max_iter > 2:
        assert model.inertia_ <= 1.002 * exact.inertia_
        members = (model.labels_ == np.arange(6)[:, None]) * weights
        within = np.einsum("ci,ij,cj->c", members, plain_gram(kernel, X), members)
        assert model.inertia_ == pytest.approx(weights.sum() - (within / members.sum(1)).sum())


def test_a_factor_that_misses_most_of_the_variance_is_not_used():
    operator = RBF(100)._bind(np.random.default_rng(0).normal(size=(2000, 5)), None)
    assert not _means.LowRankSamples(operator, np.ones(2000), 3).is_accurate
