import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from reference import plain_gram
from threadpoolctl import threadpool_limits

from kernelcore.kernels import RBF, Chi2, Laplacian, Linear, Matern, Polynomial, Sigmoid

ACCURACY = {np.float32: 1e-5, np.float64: 1e-12}
dtypes = st.sampled_from(list(ACCURACY))
gammas = st.none() | st.floats(1e-3, 3)
pds_kernels = st.one_of(
    st.just(Linear()),
    st.builds(RBF, gammas),
    st.builds(Laplacian, gammas),
    st.builds(Matern, st.floats(0.1, 30), st.sampled_from([0.5, 1.5, 2.5])),
    st.builds(Chi2, st.floats(1e-3, 1)).map(lambda k: k.compose(np.abs)),
    st.builds(Polynomial, st.integers(0, 5), gammas, st.floats(0, 2)),
)
kernels = pds_kernels | st.builds(Sigmoid, st.none(), st.floats(-1, 1))
awkward = st.sampled_from([1, 2, 3, 5, 7, 8, 9, 15, 17, 23, 25, 47, 48, 49, 97, 193])
layouts = st.sampled_from(
    [
        lambda X: X,
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        lambda X: np.frombuffer(b"." + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    ]
)


@given(kernels, awkward, awkward, awkward, dtypes, layouts)
def test_every_target_equals_the_definition(target, kernel, n, m, d, dtype, layout):
    rng = np.random.default_rng(n * m * d)
    X, Y = (rng.normal(size=(count, d)).astype(dtype) for count in (n, m))
    v = rng.normal(size=(m, 2)).astype(dtype)
    expected = plain_gram(kernel, X, Y)
    scale = max(1, *(np.abs(plain_gram(kernel, Z)).max() for Z in (X, Y)))
    K, operator = kernel(layout(X), layout(Y)), kernel.operator(layout(X), layout(Y))
    assert K.dtype == (operator @ v).dtype == dtype
    assert_allclose(K, expected, rtol=0, atol=ACCURACY[dtype] * scale)
    assert_allclose(operator @ v, expected @ v, rtol=0, atol=ACCURACY[dtype] * scale * m)
    assert_allclose(
        operator @ v[:, 0], expected @ v[:, 0], rtol=0, atol=ACCURACY[dtype] * scale * m
    )


@given(
    pds_kernels,
    arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 9)), elements=st.floats(-50, 50)),
)
def test_mercers_conditions_hold(kernel, X):
    K = kernel(X)
    assert_array_equal(K, K.T)
    assert_array_equal(K.diagonal(), kernel.diag(X))
    assert np.linalg.eigvalsh(K)[0] >= -1e-12 * len(K) * K.max() - 1e-300
    roots = np.sqrt(K.diagonal())
    assert (np.abs(K) <= np.outer(roots, roots) * (1 + 1e-12) + 1e-140).all()


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e8), (np.float32, 1e4)])
@pytest.mark.parametrize("signs", [[1], [1, -1], [1, 0, 0, 0, 0, 0, 0]])
def test_rbf_is_accurate_far_from_the_origin_and_from_the_mean(target, dtype, offset, signs):
    X = np.random.default_rng(0).normal(size=(150, 6)) + offset * np.resize(signs, (150, 1))
    X = X.astype(dtype)
    K = RBF(0.2)(X, X.copy())
    assert_allclose(K, plain_gram(RBF(0.2), X), rtol=0, atol=ACCURACY[dtype])
    assert K.max() == 1
    assert (K.diagonal() == 1).all()


@pytest.mark.parametrize("dtype", ACCURACY)
@pytest.mark.parametrize("d", [2, 50, 3000])
@pytest.mark.parametrize("distance", [1, 3, 10, 30, 1000])
def test_rbf_is_accurate_for_close_pairs_at_any_distance_from_the_centre(dtype, d, distance):
    rng = np.random.default_rng(d)
    X = np.repeat(rng.normal(size=(20, d)), 5, axis=0) * distance + 0.2 * rng.normal(size=(100, d))
    X = X.astype(dtype)
    assert_allclose(RBF()(X), plain_gram(RBF(), X), rtol=0, atol=ACCURACY[dtype])


def test_rbf_survives_norms_that_overflow(target):
    X = np.array([[1e200, 0], [1e200, 1], [-1e200, 0], [0, 0]])
    expected = np.eye(4)
    expected[0, 1] = expected[1, 0] = np.exp(-1)
    assert_allclose(RBF(1)(X), expected, atol=1e-15)


@pytest.mark.parametrize("d", [5, 100])
@pytest.mark.parametrize("dtype", ACCURACY)
def test_results_have_the_same_bits_on_any_number_of_threads(d, dtype):
    X = np.random.default_rng(0).standard_t(3, size=(1700, d)).astype(dtype)
    results = []
    for threads in (1, 2, 7):
        with threadpool_limits(threads, user_api="kernelcore"):
            k = RBF()
            results.append(
                [k(X), k(X[:300], X), k.operator(X) @ X[:, 0], k.operator(X, X) @ X[:, :3]]
            )
    for other in results[1:]:
        for ours, first in zip(other, results[0], strict=True):
            assert_array_equal(ours, first)
    assert_array_equal(results[0][0][:300], results[0][1])
    assert_array_equal(results[0][0], results[0][0].T)


def test_a_fractional_degree_is_a_real_power():
    X = np.random.default_rng(0).random((20, 3))
    assert_allclose(Polynomial(2.5)(X), (X @ X.T / 3 + 1) ** 2.5, rtol=1e-14)
    assert not Polynomial(2.5).is_pds


def test_only_float32_on_both_sides_gives_float32():
    X = np.arange(6).reshape(3, 2)
    assert Linear()(X).dtype == Linear()(X.astype("f4"), X).dtype == np.float64
    assert_array_equal(Linear()(X.astype(">f8"), X.tolist()), X @ X.T)


@pytest.mark.parametrize(
    ("kernel", "X", "Y", "cause"),
    [
        (RBF(), [[np.nan]], None, "NaN"),
        (RBF(), np.ones((1, 1)), np.array([[np.inf]]), "infinity"),
        (RBF(), np.empty((0, 2)), None, "0 sample"),
        (RBF(), np.empty((2, 0)), None, "0 feature"),
        (RBF(), [1, 2], None, "2D"),
        (RBF(), [[1, 2]], [[1]], "2 features"),
        (RBF(-1), [[1]], None, "gamma"),
        (RBF("scale"), [[1]], None, "gamma"),
        (Polynomial(-1), [[1]], None, "degree"),
        (RBF([1, 2]), [[1]], None, "2 values for 1 features"),
        (RBF([-1]), [[1]], None, "gamma"),
        (Matern(nu=2), [[1]], None, "nu must be 0.5, 1.5 or 2.5"),
        (Chi2(), [[1]], [[-2]], "expects values >= 0.*Y contains -2"),
        (RBF(), ["12", "34"], None, "rows of numbers, not str"),
        (Sigmoid(coef0=np.nan), [[1]], None, "coef0"),
        (Polynomial(10), [[1e40]], None, "overflow float64.*Scale"),
        (Linear(), np.float32([[1e30]]), None, "overflow float32"),
        (Polynomial(0.5, coef0=0), [[1], [-1]], None, "undefined"),
    ],
)
def test_bad_input_names_its_cause(kernel, X, Y, cause):
    with pytest.raises(ValueError, match=cause):
        kernel(X, Y)


def test_rbf_takes_a_gamma_for_each_feature():
    X = np.random.default_rng(0).normal(size=(60, 3)) * [1, 100, 1e6]
    kernel = RBF(np.array([0.5, 0.3, 0]))
    assert_allclose(kernel(X), plain_gram(kernel, X), atol=1e-12)


def test_the_quadratic_map_is_the_textbook_one():
    found = Polynomial(2, 1, 3).features([[2, 5]])[0]
    expected = [4, 25, np.sqrt(2) * 10, np.sqrt(6) * 2, np.sqrt(6) * 5, 3]
    assert_allclose(np.sort(found), np.sort(expected))


@given(st.integers(0, 6), st.integers(1, 5), st.sampled_from([0, 0.7]), gammas)
def test_explicit_features_give_the_polynomial_kernel(degree, d, coef0, gamma):
    X, kernel = np.random.default_rng(d).normal(size=(7, d)), Polynomial(degree, gamma, coef0)
    K = plain_gram(kernel, X)
    assert_allclose(kernel.features(X) @ kernel.features(X).T, K, atol=1e-13 * K.max())


def test_features_that_would_explode_or_not_exist_are_refused():
    with pytest.raises(ValueError, match=r"limit of 2e.08 entries"):
        Polynomial(10).features(np.ones((1, 100)))
    with pytest.raises(ValueError, match="coef0 >= 0"):
        Polynomial(coef0=-1).features([[1]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kernel", [RBF(0.3), RBF(30), Linear(), Polynomial(), Sigmoid()], ids=repr)
def test_rows_that_are_mostly_zeros_follow_the_formula(target, kernel, dtype):
    rng = np.random.default_rng(0)
    X, Y = (rng.normal(size=(n, 70)) * (rng.random((n, 70)) < 0.1) for n in (101, 59))
    X[0], X[1], X[2], X[:, 5], Y[:, 5] = 0, rng.normal(size=70), 1.01 * Y[0], 3, 3
    X, Y = X.astype(dtype), Y.astype(dtype)
    exact = plain_gram(kernel, X, Y)
    accuracy = (1e-12 if dtype == np.float64 else 1e-5) * max(1, abs(exact).max())
    assert abs(kernel(X, Y) - exact).max() < accuracy
    assert abs(kernel.operator(X, Y) @ np.ones(59, dtype) - exact.sum(axis=1)).max() < 59 * accuracy
    assert np.array_equal(kernel(X[3:4], Y), kernel(X, Y)[3:4])


@pytest.mark.parametrize(("dtype", "accuracy"), [(np.float64, 1e-12), (np.float32, 1e-5)])
@pytest.mark.parametrize("features", [2, 10, 300])
def test_the_gaussian_is_accurate_at_every_distance_from_the_centre(
    target, features, dtype, accuracy
):
    """Pairs at every scale, on both sides of where the norm expansion gives way to differences."""
    rng = np.random.default_rng(0)
    rays = rng.normal(size=(15, 1, features)) * np.geomspace(1, 3000, 15)[:, None, None]
    steps = rng.normal(size=(15, 16, features)) * np.geomspace(0.01, 5, 16)[:, None]
    X = ((rays + steps) / np.sqrt(features)).reshape(-1, features).astype(dtype)
    X = np.concatenate([X, -X])
    K = RBF(1)(X, X)
    assert abs(K - plain_gram(RBF(1), X)).max() < accuracy
    assert np.array_equal(K, K.T)
    assert (K.diagonal() == 1).all()
