"""KernelDensity against its formula, quadrature and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats
from sklearn import neighbors

import kernelcore as kc

COMPACT = {
    "tophat": lambda r: 1 + 0 * r,
    "epanechnikov": lambda r: 1 - r**2,
    "linear": lambda r: 1 - r,
    "cosine": lambda r: np.cos(np.pi * r / 2),
}
KERNELS = ["gaussian", "exponential", *COMPACT]
each_kernel = pytest.mark.parametrize("kernel", KERNELS)


def log_kernel(kernel, r):
    if kernel in COMPACT:
        with np.errstate(divide="ignore"):
            return np.log(np.where(r < 1, COMPACT[kernel](r), 0))
    return -(r**2) / 2 if kernel == "gaussian" else -r


def radial_mass(kernel, d, end=np.inf):
    end = min(end, 1 if kernel in COMPACT else 200)
    shell = lambda r: r ** (d - 1) * np.exp(log_kernel(kernel, r))  # noqa: E731
    return integrate.quad(shell, 0, end, epsabs=0, epsrel=1e-12, limit=200)[0]


def distances(A, B, h):
    return np.linalg.norm((A[:, None] - B) / h, axis=2)


def formula(kernel, h, X, queries, weights=None):
    d, weights = X.shape[1], np.ones(len(X)) if weights is None else weights
    with np.errstate(divide="ignore"):
        logs = log_kernel(kernel, distances(queries, X, h)) + np.log(weights)
        sums = special.logsumexp(logs, axis=1) - np.log(weights.sum())
    sphere = 2 * np.pi ** (d / 2) / special.gamma(d / 2)
    return sums - np.log(sphere * radial_mass(kernel, d)) - np.log(h * np.ones(d)).sum()


def assert_right(kernel, h, X, queries, weights=None):
    model = kc.KernelDensity(kernel=kernel, bandwidth=h).fit(X, sample_weight=weights)
    expected = formula(kernel, h, X.astype(float), queries.astype(float), weights)
    assert_allclose(model.score_samples(queries), expected, atol=1e-9, rtol=1e-14)


@each_kernel
@pytest.mark.parametrize("d", [1, 2, 4, 30])
@pytest.mark.parametrize("per_feature", [False, True])
def test_the_logarithm_is_right_from_the_centre_to_the_far_tails(kernel, d, per_feature):
    rng = np.random.default_rng(d)
    X, weights = rng.normal(size=(203, d)), rng.integers(4, size=203) / 2
    queries = X[:150] + rng.normal(size=(150, d)) * np.geomspace(1e-3, 1e11, 150)[:, None]
    h = rng.uniform(0.3, 2, d) if per_feature else 0.7
    assert_right(kernel, h, X, queries, weights)


@each_kernel
@pytest.mark.parametrize("gap", [0, 500, 1e4, 1e6, 1e9, 1e13])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_distant_clusters_and_offsets_cost_no_digits(kernel, gap, offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)) + gap * rng.integers(2, size=(300, 1)) + offset
    queries = X[:99] + rng.normal(size=(99, 3)) * np.geomspace(0.1, 40, 99)[:, None]
    assert_right(kernel, 0.9, X, queries)
    assert_right(kernel, np.array([0.9, 0.7, 1.3]), X, queries)


@each_kernel
def test_the_centre_that_the_core_picks_among_scattered_clusters_costs_no_digits(kernel):
    for rng in map(np.random.default_rng, range(25)):
        centres = rng.normal(size=(3, 2)) * 10 ** rng.uniform(2, 9)
        X = rng.choice(centres, 260) + rng.normal(size=(260, 2))
        queries = X[:30] + rng.normal(size=(30, 2)) * np.geomspace(0.05, 300, 30)[:, None]
        for h in (0.7, np.array([0.7, 1.9])):
            assert_right(kernel, h, X, queries)


@each_kernel
def test_extreme_weights_scales_and_types(kernel):
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(50, 2)) * 30, rng.normal(size=(70, 2)) * 30
    assert_right(kernel, 0.5, X, np.r_[queries, X], np.geomspace(1e-140, 1e140, 50))
    for scale in (1e-99, 1e99):
        assert_right(kernel, 9 * scale, X * scale, queries * scale)
    assert_right(kernel, 9, X.astype("f4"), queries.astype("f4"))
    assert_right(kernel, 9, X[:1], queries * 9)


@pytest.mark.parametrize("kernel", COMPACT)
@pytest.mark.parametrize("h", [1, 3, 5, 7, 49, np.array([3, 7])])
def test_a_row_at_exactly_one_bandwidth_is_outside(kernel, h):
    X = np.array([[1, 0], [0, 1], [-1, 0]]) * h + 11
    model = kc.KernelDensity(kernel=kernel, bandwidth=h).fit(X)
    assert model.score_samples([[11, 11]]) == -np.inf


@each_kernel
def test_a_query_gets_the_same_bits_alone_and_in_a_batch(kernel):
    rng = np.random.default_rng(0)
    queries = rng.normal(size=(4200, 2)) * rng.choice([1, 30, 3000], (4200, 1))
    model = kc.KernelDensity(kernel=kernel).fit(rng.normal(size=(130, 2)))
    alone = [model.score_samples(query[None])[0] for query in queries[::120]]
    assert_array_equal(model.score_samples(queries)[::120], alone)


@each_kernel
@pytest.mark.parametrize("bandwidth", [1.5, "scott", "silverman"])
def test_scikit_learn_gives_the_same_density(kernel, bandwidth):
    """Its cosine kernel integrates to one only in an odd number of dimensions."""
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 3)), rng.random(200)
    ours, theirs = (
        kind(kernel=kernel, bandwidth=bandwidth).fit(X, sample_weight=weights)
        for kind in (kc.KernelDensity, neighbors.KernelDensity)
    )
    assert ours.bandwidth_ == theirs.bandwidth_
    assert_allclose(ours.score_samples(X + 0.1), theirs.score_samples(X + 0.1), atol=1e-8)
    assert_allclose(ours.score(X), theirs.score(X))
    if kernel in ("gaussian", "tophat"):
        assert_allclose(ours.sample(50, 3), theirs.sample(50, 3), atol=1e-12)


@each_kernel
@pytest.mark.parametrize("d", [1, 4])
def test_samples_follow_the_kernel_and_the_weights(kernel, d):
    h, X = np.arange(1, d + 1) / 2, np.outer([0, 1000, 2000], np.ones(d))
    model = kc.KernelDensity(kernel=kernel, bandwidth=h).fit(X, sample_weight=[3, 0, 1])
    r = distances(samples := model.sample(20_000, random_state=0), X, h)
    assert_allclose(np.bincount(r.argmin(axis=1)) / len(r), [0.75, 0, 0.25], atol=0.01)
    assert stats.binomtest(int((samples[:, -1] % 1000 < 500).sum()), len(r)).pvalue > 1e-3
    shares = np.linspace(0.1, 0.9, 5)
    masses = [radial_mass(kernel, d, end) for end in np.quantile(r.min(axis=1), shares)]
    assert_allclose(np.divide(masses, radial_mass(kernel, d)), shares, atol=0.012)
    assert model.sample(0).shape == (0, d)


def left_out_likelihood(kernel, h, X, weights):
    r = distances(X, X, h)
    logs = np.where(r > 0, log_kernel(kernel, r), -np.inf) + np.log(weights)
    with np.errstate(divide="ignore"):
        return np.average(special.logsumexp(logs, axis=1), weights=weights) - X.shape[1] * np.log(h)


@each_kernel
@pytest.mark.parametrize("case", ["plain", "rounded", "pairs", "outlier"])
def test_loo_finds_the_greatest_likelihood(kernel, case):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(90, 2)), rng.uniform(0.5, 2, 90)
    if case == "rounded":
        X = X.round()
    elif case == "pairs":  # The likelihood has a second, lower peak at the scale of the cloud.
        X[45:] = X[:45] + rng.normal(size=(45, 2)) * 1e-4
    elif case == "outlier":  # Its term underflows at the best bandwidth.
        X[0], weights[0] = 900, 1e-6
    model = kc.KernelDensity(kernel=kernel, bandwidth="loo").fit(X, sample_weight=weights)
    best = max(left_out_likelihood(kernel, h, X, weights) for h in np.geomspace(1e-5, 1e4, 120))
    slack = 0.05 if kernel == "tophat" else 1e-3  # The tophat's likelihood jumps at each distance.
    assert left_out_likelihood(kernel, model.bandwidth_, X, weights) > best - slack


def test_loo_across_several_batches_is_a_peak_that_repeated_rows_do_not_move():
    X = np.random.default_rng(0).normal(size=(500, 2))
    h = kc.KernelDensity(bandwidth="loo").fit(X).bandwidth_
    around = [left_out_likelihood("gaussian", h * f, X, np.ones(500)) for f in (0.99, 1, 1.01)]
    assert np.argmax(around) == 1
    repeated = np.r_[X, X, X, [[50, 50]]]
    model = kc.KernelDensity(bandwidth="loo").fit(repeated, sample_weight=np.arange(1501) < 1500)
    assert_allclose(model.bandwidth_, h)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "manhattan"}, "metric must be one of 'euclidean', 'l2'; got 'manhattan'"),
        ({"kernel": "rbf"}, "kernel must be one of"),
        ({"bandwidth": "cv"}, "'scott', 'silverman', 'loo'"),
        ({"bandwidth": [1, 2, 3]}, "each of the 2 features"),
        ({"bandwidth": "loo"}, "two distinct rows"),
        *(({"bandwidth": h}, "bandwidth must be") for h in (0, np.nan, None, [1, -1], [1, "a"])),
    ],
)
def test_a_bad_parameter_is_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        kc.KernelDensity(**settings).fit(np.ones((4, 2)))


@each_kernel
def test_bad_data_are_refused(kernel):
    model = kc.KernelDensity(kernel=kernel).fit(pd.DataFrame(np.eye(2), columns=["a", "b"]))
    with pytest.raises(ValueError, match="feature names"):
        model.score_samples(pd.DataFrame(np.eye(2), columns=["b", "a"]))
    with pytest.raises(TypeError, match="dense"):
        model.fit(sp.eye_array(2))
    with pytest.raises(kc.KernelOverflowError):
        model.fit(np.eye(2)).score_samples([[0, 0], [1e200, 0]])


def test_the_model_owns_its_data_and_is_saved_whole(tmp_path):
    X, weights, h = np.eye(2), np.array([1.0, 2]), np.array([3.0, 4])
    model = kc.KernelDensity(kernel="cosine", bandwidth=h).fit(X, sample_weight=weights)
    expected = formula("cosine", h, X, np.eye(2), weights)
    X[0], weights[0], h[0] = 9, 9, 9
    kc.save(model, tmp_path / "model")
    for each in (model, kc.load(tmp_path / "model")):
        assert_allclose(each.score_samples(np.eye(2)), expected)


def test_progress_is_shown_on_request(capsys):
    X = np.arange(7.0)[:, None]
    kc.KernelDensity(bandwidth="loo").fit(X).score(X)
    assert not capsys.readouterr().err
    kc.KernelDensity(bandwidth="loo", verbose=True).fit(X).score(X)
    shown = capsys.readouterr().err
    assert "evaluations" in shown
    assert "7/7" in shown


def test_a_series_of_bandwidths_is_matched_by_name():
    frame, widths = pd.DataFrame({"a": [0, 1], "b": [0, 9]}), pd.Series({"b": 100.0, "a": 1.0})
    assert kc.KernelDensity(bandwidth=widths).fit(frame).bandwidth_.tolist() == [1, 100]
