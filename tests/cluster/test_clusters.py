import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import blobs, dna, plain_gram, rings_and_paths
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import kernelcore as kc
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


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("distinct", [1, 3, 5])
def test_repeated_points_leave_no_cluster_empty(learner, distinct):
    model = learner(5, random_state=0).fit((np.arange(40) % distinct)[:, None])
    assert set(model.labels_) == set(range(5))
    assert len(set(getattr(model, "medoid_indices_", range(5)))) == 5
    assert model.inertia_ == pytest.approx(0, abs=1e-12)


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
