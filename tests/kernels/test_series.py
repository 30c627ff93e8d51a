"""The global alignment kernel against a recursion in logarithms, and against tslearn's values."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

import kernelcore as kc
from kernelcore.kernels import GlobalAlignment, White

RANDOM = np.random.default_rng(0)


def log_kernel(x, z, sigma):
    """The recursion, one antidiagonal at a time."""
    t = -cdist(x.reshape(len(x), -1), z.reshape(len(z), -1), "sqeuclidean") / (2 * sigma**2)
    local, M = t - np.log(2 - np.exp(t)), np.full((len(x) + 1, len(z) + 1), -np.inf)
    M[0, 0] = 0
    for total in range(2, len(x) + len(z) + 1):
        i = np.arange(max(1, total - len(z)), min(len(x), total - 1) + 1)
        j = total - i
        before = np.logaddexp.reduce([M[i - 1, j], M[i, j - 1], M[i - 1, j - 1]])
        M[i, j] = local[i - 1, j - 1] + before
    return M[-1, -1]


def log_normalized(X, sigma):
    logs = np.array([[log_kernel(x, z, sigma) for z in X] for x in X])
    return logs, logs - (logs.diagonal()[:, None] + logs.diagonal()) / 2


def walks(lengths, channels=1):
    return [RANDOM.normal(size=(length, channels)).cumsum(axis=0) for length in lengths]


@pytest.mark.parametrize("sigma", [0.3, 3, 300])
@pytest.mark.parametrize("channels", [1, 3])
def test_ragged_series_follow_the_recursion_in_any_batch(target, sigma, channels):
    X = walks([1, 1, 2, *RANDOM.integers(3, 14, 16)], channels)
    (logs, normalized), kernel = log_normalized(X, sigma), GlobalAlignment(sigma)
    assert_allclose(kernel(X), np.exp(logs), rtol=1e-11, atol=1e-300)
    assert_allclose(kernel.diag(X), np.exp(logs.diagonal()), rtol=1e-11)
    K = kernel.normalized()(X, X)
    assert_allclose(K, np.exp(normalized), rtol=1e-11, atol=1e-300)
    assert_array_equal(K.diagonal(), 1)
    assert_array_equal(K, K.T)
    assert_array_equal(kernel.normalized()(X[5:6], X), K[5:6])
    assert_array_equal(kernel.normalized()(X, X[5:6]), K[:, 5:6])


@pytest.mark.parametrize("sigma", [0.02, 0.5, 50])
@pytest.mark.slow
def test_long_series_neither_overflow_nor_underflow(target, sigma):
    X = [np.sin(np.linspace(0, 9, length) ** 1.1) for length in (380, 400, 900, 1000)]
    expected = np.exp(log_normalized(X, sigma)[1])
    assert_allclose(GlobalAlignment(sigma).normalized()(X), expected, rtol=1e-9, atol=1e-300)


def test_cells_far_below_their_rows_greatest_still_count(target):
    """All paths pass through the corner at the first jump, where the row is tiny."""
    x = np.r_[np.zeros(600), np.full(3, 50.0), np.zeros(5)]
    z = np.r_[np.zeros(5), np.full(3, 50.0), np.zeros(2500)]
    assert GlobalAlignment(1)([x], [z])[0, 0] == pytest.approx(np.exp(log_kernel(x, z, 1)), 1e-9)


def test_constant_series_count_their_alignments():
    kernel, long = GlobalAlignment(1), np.zeros((2, 500))
    assert kernel(np.zeros((1, 3))) == 13
    assert 2 * kernel._bind_normalized(long, None).left[0] == pytest.approx(875.946876)
    assert_array_equal(kernel.normalized()(np.zeros((2, 5000))), 1)
    with pytest.raises(kc.KernelOverflowError, match="normalized"):
        kernel(long)


def test_values_of_tslearn():
    X = [[1, 2, 3], [1, 2, 2, 3], [0, -1]]
    expected = [0.75999650978713007, 2.1445993076800365e-06, 7.6915274224335153e-08]
    assert_allclose(GlobalAlignment(1).normalized()(X)[np.triu_indices(3, 1)], expected, 1e-12)
    assert_allclose(GlobalAlignment(2)(X)[0], [8.4435063027, 15.3581899985, 0.0505577076], 1e-8)
    pair = [[[0, 1], [1, 1], [2, 0]], [[0, 0], [2, 1]]]
    assert GlobalAlignment(1.5).normalized()(pair)[0, 1] == pytest.approx(0.28710559676712455)


def padded(series, length):
    return np.array(
        [np.pad(x, [(0, length - len(x)), (0, 0)], constant_values=np.nan) for x in series]
    )


def test_padding_equals_ragged_lists_and_queries_may_have_any_length():
    X, y, queries = walks(RANDOM.integers(3, 9, 20)), np.arange(20) % 2, walks([2, 12])
    model = kc.SVC(kernel=GlobalAlignment(2).normalized())
    expected = model.fit(X, y).decision_function(queries)
    for form in (lambda A: A, lambda A: A[..., 0], lambda A: A[..., 0].tolist()):
        model.fit(form(padded(X, 9)), y)
        assert_array_equal(model.decision_function(form(padded(queries, 12))), expected)
    column = pd.Series([x[:, 0] for x in X])
    for table in (column, column.to_frame("series")):
        assert_array_equal(model.kernel(table), model.kernel(X))


def test_the_default_sigma_follows_the_median_rule_and_is_fixed_at_the_fit():
    X, y, kernel = walks([9, 16, 4, 7], 2), [0, 1, 0, 1], GlobalAlignment().normalized()
    sigma = 4 * np.median(pdist(np.concatenate(X)))
    assert_allclose(kernel(X), GlobalAlignment(sigma).normalized()(X))
    model = kc.SVC(kernel=kernel).fit(X, y)
    assert (model.kernel_.kernel.sigma, kernel.kernel.sigma) == (pytest.approx(sigma), None)
    assert "The default sigma depends on the samples" in str(kc.bounds.certify(model, X, y))
    process = kc.GaussianProcessRegressor(kernel + White(), optimizer=None).fit(X, y)
    assert process.kernel_.k1.kernel.sigma == pytest.approx(sigma)
    with pytest.warns(UserWarning, match="the default sigma"):
        kc.bounds.prediction_interval(kc.KernelRidge(kernel=kernel).fit(X, y), X, 0.5)


def test_two_sets_with_different_default_sigmas_are_refused():
    P, Q, kernel = [[0, 1]], [[0, 8], [0, 8]], GlobalAlignment().normalized()
    for call in (kernel, kernel.operator, (kernel + 1).compose(list)):
        with pytest.raises(ValueError, match=r"sigma is 1\.414.* for X but 11\.31.* for Y"):
            call(P, Q)
    assert_allclose(kernel(Q, np.array(Q)), kernel(Q))


@pytest.mark.parametrize(("X", "sigma"), [([[0, 0, 0, 0], [0, 0, 0, 3]], 6), ([[5]], 1)])
def test_the_default_sigma_is_positive_where_most_steps_are_equal(X, sigma):
    model = kc.KernelRidge(kernel=GlobalAlignment()).fit(X, np.zeros(len(X)))
    assert model.kernel_.sigma == pytest.approx(sigma)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1.0, 2.0], "Put a single series in a list"),
        ([[1, np.nan, 2]], "NaN or infinity within series 0"),
        ([[[1, 2], [3, np.nan]]], "NaN or infinity within"),
        ([[1], [np.inf, 1]], "NaN or infinity within series 1"),
        ([[1], []], "series 1 of X has none"),
        ([[np.nan]], "has none"),
        ([np.ones((3, 1)), np.ones((3, 2))], "same channels"),
        ([np.ones((3, 2))], "X has 2 channels, but Y has 1"),
        (["123"], "series 0 of X is str"),
        (np.ones((1, 2, 2, 2)), r"shape \(n_steps,\)"),
        (sp.csr_array([[1]]), "must be dense"),
    ],
)
def test_bad_series_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        GlobalAlignment(1)(X, [[1, 2]])


def test_a_bad_sigma_is_named():
    with pytest.raises(ValueError, match="sigma must be"):
        GlobalAlignment(0)([[1]])
