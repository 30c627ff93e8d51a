"""Checks of the learners that use distances in feature space: clusters, medoids and neighbours."""

from dataclasses import dataclass

import numpy as np
import pytest
from differential.checks import at_most, close, fitting, predictions
from differential.data import pick
from differential.rounding import DOCUMENTED_ACCURACY, EPS
from numpy.testing import assert_array_equal
from sklearn import neighbors

import kernelcore as kc
from kernelcore.kernels import Normalized

TOO_FEW_POINTS = "distinct"


@dataclass(frozen=True)
class Distances:
    """Squared distances to the training rows, and a bound on the error of each."""

    squares: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, problem, *, queries=False):
        problem = problem.centred
        gram = problem.query_gram if queries else problem.gram
        diagonal, diagonal_errors = problem.gram.values.diagonal(), problem.gram.errors.diagonal()
        if problem.precomputed and set(diagonal) == {0, 1}:
            pytest.skip("such a matrix seems to hide empty samples, and is refused")
        own = problem.query_diagonal.values if queries else diagonal
        own_errors = problem.query_diagonal.errors if queries else diagonal_errors
        squares = (own[:, None] + diagonal - 2 * gram.values).clip(min=0)
        if isinstance(problem.kernel, Normalized):  # Empty rows have an axis of their own.
            squares += (own == 0)[:, None] != (diagonal == 0)
        errors = own_errors[:, None] + diagonal_errors + 2 * gram.errors
        # The library's squared distances between rows have the accuracy of its Gaussian kernel.
        return cls(
            squares, errors + DOCUMENTED_ACCURACY * (own[:, None] + diagonal) * problem.linear
        )

    @property
    def lower_bound(self):
        return np.sqrt((self.squares - self.errors).clip(min=0))

    @property
    def upper_bound(self):
        return np.sqrt(self.squares + self.errors)


def check_nearest(chosen, lower_bound, upper_bound, what):
    """No other column is surely nearer than the chosen one."""
    at_most(lower_bound[np.arange(len(chosen)), chosen], upper_bound.min(axis=1), what)


def draw_clustering(name, rng, problem):
    count = min(pick(rng, [1, 2, 3, 5, 9]), int(np.count_nonzero(problem.weights)))
    return getattr(kc, name)(count, random_state=0, **problem.kernel_parameters)


def check_equal_rows(model, problem, distances, diagnostics):
    """Equal rows share a cluster, and too few distinct ones get a warning."""
    rows = np.flatnonzero(problem.weights)
    _, first, kinds = np.unique(problem.X[rows], axis=0, return_index=True, return_inverse=True)
    if diagnostics.take(TOO_FEW_POINTS):
        apart, separate = [], distances.lower_bound > 0
        for row in rows[first]:
            if len(apart) < model.n_clusters and separate[row, apart].all():
                apart.append(row)
        assert len(apart) < model.n_clusters, "it warned, but there are enough distinct rows"
    else:
        assert len(first) >= model.n_clusters, "too few distinct rows, and no warning"
        assert len(set(model.labels_[rows])) == model.n_clusters, "a cluster is empty"
    # A precomputed matrix need not have equal values for equal rows.
    if not problem.precomputed:
        labels = model.labels_[rows]
        assert_array_equal(labels, labels[first][kinds], "equal rows have different labels")
    assert_array_equal(model.predict(problem.training_input()), model.labels_, "predict(X)")


def check_k_means(name, rng, problem):
    """Lloyd's algorithm has converged: each row is nearest to the mean of its own cluster."""
    model, distances = draw_clustering(name, rng, problem), Distances.of(problem)
    with fitting(problem, model) as diagnostics:
        assert not diagnostics.refused
        check_equal_rows(model, problem, distances, diagnostics)
    weights, labels = problem.weights, model.labels_
    members = weights[:, None] * (labels[:, None] == np.arange(model.n_clusters))
    empty = ~members.any(axis=0)
    centre_weights = members / np.where(empty, 1, members.sum(axis=0))
    sizes = np.abs(problem.centred.gram.values.diagonal()) @ centre_weights

    def to_centres(of):
        spread = (centre_weights * (distances.squares @ centre_weights)).sum(axis=0) / 2
        errors = (
            of.errors @ centre_weights
            + (centre_weights * (distances.errors @ centre_weights)).sum(axis=0) / 2
        )
        squares = np.where(empty, np.inf, of.squares @ centre_weights - spread)
        errors += (DOCUMENTED_ACCURACY + len(labels) * EPS) * (sizes + of.squares @ centre_weights)
        return squares - errors, squares + errors

    lower_bound, upper_bound = to_centres(distances)
    check_nearest(labels, lower_bound, upper_bound, "the squared distance to a row's own centre")
    own = np.arange(len(labels)), labels
    at_most(weights @ lower_bound[own], model.inertia_, "the true inertia against inertia_")
    at_most(model.inertia_, weights @ upper_bound[own], "inertia_ against the true inertia")
    lower_bound, upper_bound = to_centres(Distances.of(problem, queries=True))
    check_nearest(
        predictions(problem, model.predict), lower_bound, upper_bound, "that to a query's centre"
    )


def check_k_medoids(name, rng, problem):
    """No swap of a medoid with another row lowers the total distance."""
    model, distances = draw_clustering(name, rng, problem), Distances.of(problem)
    with fitting(problem, model) as diagnostics:
        assert not diagnostics.refused
        check_equal_rows(model, problem, distances, diagnostics)
    medoids, lower_bound, upper_bound = (
        model.medoid_indices_,
        distances.lower_bound,
        distances.upper_bound,
    )
    check_nearest(
        model.labels_, lower_bound[:, medoids], upper_bound[:, medoids], "a row's own medoid"
    )
    total = lower_bound[:, medoids].min(axis=1).sum()
    at_most(total, model.inertia_, "the true inertia against inertia_")
    own = upper_bound[np.arange(len(lower_bound)), medoids[model.labels_]].sum()
    at_most(model.inertia_, own, "inertia_ against the true inertia")
    for leaving in range(len(medoids)):
        others = upper_bound[:, np.delete(medoids, leaving)].min(axis=1, initial=np.inf)
        swapped = np.minimum(upper_bound, others[:, None]).sum(axis=0)
        at_most(total, swapped, "the total distance, beside that after a swap")
    check_nearest_medoid_of_queries(model, problem)


def check_nearest_medoid(name, rng, problem):
    model, distances = kc.NearestMedoid(**problem.kernel_parameters), Distances.of(problem)
    with fitting(problem, model, problem.labels) as diagnostics:
        assert not diagnostics.refused
    for label, medoid in enumerate(model.medoid_indices_):
        assert problem.labels[medoid] == label
        members = problem.labels == label
        best = distances.upper_bound[np.ix_(members, members)].sum(axis=0).min()
        at_most(distances.lower_bound[members, medoid].sum(), best, "a medoid's total distance")
    check_nearest_medoid_of_queries(model, problem)


def check_nearest_medoid_of_queries(model, problem):
    queries, medoids = Distances.of(problem, queries=True), model.medoid_indices_
    chosen = predictions(problem, model.predict)
    check_nearest(
        chosen, queries.lower_bound[:, medoids], queries.upper_bound[:, medoids], "a query's medoid"
    )


def check_neighbours(name, rng, problem):
    count = min(pick(rng, [1, 3, 5, 40]), len(problem.X) - 1)
    # The distances of queries need k(x, x), which a precomputed matrix does not hold.
    weights = "uniform" if problem.precomputed else pick(rng, ["uniform", "distance"])
    model = getattr(kc, name)(count, weights=weights, **problem.kernel_parameters)
    y = problem.labels if "Classifier" in name else problem.targets
    with fitting(problem, model, y) as diagnostics:
        assert not diagnostics.refused
    distances = Distances.of(problem, queries=True)
    lower_bound, upper_bound = distances.lower_bound, distances.upper_bound
    positions = model.kneighbors(problem.query_input(), return_distance=False)
    assert (np.diff(np.sort(positions)) > 0).all(), "a neighbour is listed twice"
    lower, upper = (
        np.take_along_axis(each, positions, axis=1) for each in (lower_bound, upper_bound)
    )
    at_most(lower, np.sort(upper_bound)[:, :count], "the distance of the k-th neighbour")
    if not problem.precomputed:
        found, _ = model.kneighbors(problem.query_input())
        at_most(np.maximum(lower - found, found - upper), 0, "the error of a distance")

    method = "predict_proba" if "Classifier" in name else "predict"
    predicted = predictions(problem, getattr(model, method))
    if "Classifier" in name:
        assert_array_equal(predictions(problem, model.predict), predicted.argmax(axis=1))
    # A query is clear if its neighbours are certain, and so are their weights.
    clear = upper.max(axis=1) < np.sort(lower_bound)[:, count]
    relative = np.zeros(len(clear))
    if weights == "distance":
        clear &= lower.min(axis=1) > 0
        relative[clear] = (upper[clear] / lower[clear] - 1).max(axis=1)
    peer = getattr(neighbors, name.replace("Kernel", "K"))(
        count, weights=weights, metric="precomputed"
    )
    peer.fit(np.zeros((len(y), len(y))), y)
    expected = getattr(peer, method)(np.sqrt(distances.squares))
    tolerance = 2 * (relative + (count + 2) * EPS) * max(1, np.abs(y).max())
    close(predicted[clear].T, expected[clear].T, tolerance[clear], "predictions of clear queries")
