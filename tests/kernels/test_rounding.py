"""The worst-case bound on float32's error, on which voting and the solver's screening rest."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, reject
from hypothesis import strategies as st
from reference import dna, plain_gram

import kernelcore as kc
from kernelcore import kernels as k
from kernelcore._native import core
from kernelcore.kernels._rows import Formula
from kernelcore.kernels._transform import InputTransform
from kernelcore.kernels._vector import AdditiveChi2

# Both sides of each change in how features are summed or listed, and the widest that is promised.
WIDTHS = st.sampled_from([1, 3, 8, 24, 33, 64, 65, 128, 129, 300, 2048, 2049, 4096, 20_000, 50_000])
SHAPES = ["noise", "constant", "padded", "repeated", "offset", "bits", "outlier", "dominant"]


def rows_of(shape, count, width, rng):
    X = rng.normal(size=(count, width))
    if shape == "constant":
        X[:] = rng.uniform(0.5, 2, (count, 1))
    elif shape == "padded":
        X = 5 + 0.3 * X
        X[:, 40:] = X[:, 39:40]
    elif shape == "repeated":
        X = X[:, np.arange(width) % 3]
    elif shape == "offset":
        X += 10.0 ** rng.integers(1, 7)
    elif shape == "bits":
        X = (rng.choice([-0.5, 0, 1]) < X) * rng.uniform(0.1, 1, (count, 1))
    elif shape == "outlier":
        X[rng.integers(count, size=3)] += 10.0 ** rng.integers(1, 12)
    elif shape == "dominant":  # each small term is just under half a unit of the sum's last place
        X[:] = 0.99 * 2.0**-12
        X[:, 0] = 1 + 1e-3 * rng.random(count)
    return X


@st.composite
def samples(draw, scales=(1e-25, 1e-4, 1, 1, 1, 1e6, 1e17)):
    """Queries and references, with some queries equal or near to references."""
    rng, width = np.random.default_rng(draw(st.integers(0, 2**32))), draw(WIDTHS)
    X = rows_of(draw(st.sampled_from(SHAPES)), 22 if width > 5000 else 70, width, rng)
    X[1], X[2] = X[-1], X[-2] * (1 + 1e-4)
    X = np.ascontiguousarray(X * draw(st.sampled_from(scales)), draw(st.sampled_from(["f4", "f8"])))
    return X[:11], X[11:]


def entries_and_bounds(operator):
    """Entries that overflow are detected where they are used, and are left out here."""
    try:
        exact, rounded = operator.block(), operator.block(float32=True)
    except kc.KernelOverflowError:
        reject()
    by_column, by_row = core.float32_errors(operator, core.Coefficients(np.eye(operator.columns)))
    with np.errstate(invalid="ignore", over="ignore"):
        return np.abs(rounded - exact), np.outer(by_row, by_column)


def assert_bounded(operator):
    errors, bounds = entries_and_bounds(operator)
    assert not (errors > bounds).any()


def gamma_for(name, X, sharpness):
    """Such that the map's argument is about `sharpness`."""
    X, metric = X.astype(float), core.kernel_metrics()[name]
    if metric == "dot":
        typical = np.median((X**2).sum(axis=1))
    elif name == "gaussian":
        typical = np.median(((X[1:] - X[:-1]) ** 2).sum(axis=1))
    elif metric == "squared":
        typical = np.median(np.linalg.norm(X[1:] - X[:-1], axis=1))
    else:
        typical = np.median(np.abs(X[1:] - X[:-1]).sum(axis=1))
    return sharpness / (typical or 1)


def parameters_for(name):
    """A kernel that is not listed here is given positive parameters."""
    coef0, degree = st.sampled_from([0, 1, -0.7]), st.sampled_from([0, 0.5, 1, 2, 3, 2.5, 7])
    listed = {"polynomial": st.tuples(coef0, degree), "sigmoid": st.tuples(coef0)}
    listed["square_or_cube"] = st.tuples(coef0, st.sampled_from([2, 3]))
    alphas = st.sampled_from([1e-12, 1e-3, 0.7, 30, 1e12])
    listed["rational_quadratic"] = alphas.map(lambda alpha: (alpha, 0.5 / alpha))
    return listed.get(name, st.tuples(*[st.sampled_from([1e-6, 0.03, 1, 7, 1e6])] * 4))


@pytest.mark.parametrize(("name", "metric"), core.kernel_metrics().items())
@given(
    data=samples(),
    sharpness=st.sampled_from([1e-3, 0.3, 2, 40]),
    variant=st.sampled_from(["plain", "plain", "scaled features", "sparse"]),
    more=st.data(),
)
def test_every_kernel_of_the_table_is_within_its_bound(
    target, name, metric, data, sharpness, variant, more
):
    X, Y = map(np.abs, data) if metric == "chi_squared" else data
    formula = Formula(name, gamma_for(name, Y, sharpness), more.draw(parameters_for(name)))
    if variant == "scaled features" and metric == "squared":
        squared = formula.gamma if name == "gaussian" else formula.gamma**2
        transform = InputTransform(gammas=squared * np.linspace(0, 2, X.shape[1]))
        formula = formula._replace(gamma=1, transform=transform)
    if variant == "sparse" and X.shape[1] <= 2049:
        assert_bounded(core.sparse(formula, sp.csr_array(X), sp.csr_array(Y), 1))
    else:
        assert_bounded(core.dense(formula, X, Y))


def near_duplicates():
    """Pairs of rows that float32 cannot tell apart, which expose a map that is steep near zero."""
    rng = np.random.default_rng(0)
    return np.repeat(rng.uniform(0.5, 2, (6, 3)), 10, axis=0) + 1e-8 * rng.normal(size=(60, 3))


@pytest.mark.parametrize("name", core.kernel_metrics())
@given(data=st.data())
def test_every_kernel_of_the_table_is_within_its_bound_on_near_duplicates(name, data):
    X = near_duplicates()
    formula = Formula(name, 1.0, data.draw(parameters_for(name)))
    errors, bounds = entries_and_bounds(core.dense(formula, X, X))
    assert (errors <= bounds).all()
    assert np.isfinite(bounds).all()


@pytest.mark.parametrize("name", core.kernel_metrics())
@pytest.mark.parametrize("width", [1, 8, 300])
def test_every_kernel_of_the_table_has_a_useful_bound(target, name, width):
    """The other tests pass where a bound is infinite, as it may be for extreme data."""
    X = np.abs(rows_of("noise", 40, width, np.random.default_rng(0)))
    formula = Formula(name, gamma_for(name, X, 0.5), (0.5, 2, 1, 1))
    for operator in (core.dense(formula, X, X), core.sparse(formula, *[sp.csr_array(X)] * 2, 1)):
        errors, bounds = entries_and_bounds(operator)
        assert (errors <= bounds).all()
        assert bounds.max() < 5e-6 * (10 + width) * np.abs(operator.block()).max()


def test_near_duplicates_expose_a_map_that_is_steeper_than_its_bound_assumes():
    X, too_steep = near_duplicates(), Formula("rational_quadratic", 1.0, (1, 1e14))
    errors, bounds = entries_and_bounds(core.dense(too_steep, X, X))
    assert (errors > bounds).any()


LEAVES = [k.Linear(), k.Polynomial(2), k.Polynomial(3, coef0=-1), k.RBF(), k.Sigmoid()]
LEAVES += [k.Laplacian(), k.Matern(30.0), k.Constant(0.3), k.Outer(lambda X: X[:, 0])]
EXPRESSIONS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        st.builds(lambda a, b: a + b, inner, inner),
        st.builds(lambda a, b: a * b, inner, inner),
        st.builds(lambda c, a: c * a, st.sampled_from([0, 1e-42, 1e-4, 0.3, 1e20]), inner),
        st.builds(lambda a, n: a**n, inner, st.integers(0, 5)),
        inner.map(lambda a: a.normalized() if a.is_pds else a),
        inner.map(lambda a: a.exp()),
        inner.map(lambda a: a.on([0, -1])),
    ),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("scale", [1e-22, 1e-2, 1])
@given(kernel=EXPRESSIONS, data=samples(scales=(1,)))
def test_every_expression_is_within_its_bound(target, scale, kernel, data):
    X, Y = data
    try:
        operator = kernel._bind(scale * X, scale * Y)
    except kc.KernelOverflowError:
        reject()
    assert_bounded(operator)


@given(
    kernel=st.sampled_from([k.Linear(), k.RBF(), k.Polynomial(), k.RBF() + 1e9 * k.Linear()]),
    shape=st.sampled_from(SHAPES),
    count=st.sampled_from([1, 7, 8, 95, 96, 97, 3000]),
    weights=st.sampled_from(["equal", "dominant", "signed"]),
    scale=st.sampled_from([1e-44, 1e-30, 1, 1e9]),
    outputs=st.sampled_from([1, 3]),
    seed=st.integers(0, 2**32),
)
def test_a_weighted_sum_is_within_its_bound(
    target, kernel, shape, count, weights, scale, outputs, seed
):
    rng = np.random.default_rng(seed)
    X, lines = rows_of(shape, 20, 2, rng), rng.normal(size=(outputs, count))
    if weights == "equal":
        lines[:] = lines[:, :1]
    elif weights == "dominant":
        lines[:] = np.where(np.arange(count) % 96 == 0, 1, 0.99 * 2.0**-24)
    operator = kernel._bind(X, np.repeat(X[:1], count, axis=0))
    coefficients = core.Coefficients(scale * lines)
    try:
        errors = np.abs(operator.apply(coefficients, float32=True) - operator.apply(coefficients))
    except kc.KernelOverflowError:
        reject()
    by_output, by_row = core.float32_errors(operator, coefficients)
    assert (errors <= np.outer(by_row, by_output)).all()


@pytest.mark.parametrize(
    "kernel",
    [k.Spectrum(2), k.Subsequence(), k.Subsequence(2).normalized() * k.Mismatch(3) + 1],
    ids=repr,
)
def test_string_kernels_are_within_a_small_bound(target, kernel):
    strings = dna(40)[0]
    errors, bounds = entries_and_bounds(kernel._bind(strings[:15], strings[10:]))
    assert (errors <= bounds).all()
    assert bounds.max() < 1e-4 * kernel.diag(strings).max()


@pytest.mark.parametrize("width", [8, 64, 784, 50_000])
@pytest.mark.parametrize("kernel", [k.Linear(), k.RBF(), k.Polynomial(2), k.Laplacian()], ids=repr)
def test_the_bound_stays_small_on_wide_rows(kernel, width):
    X = rows_of("noise", 12, width, np.random.default_rng(0))
    errors, bounds = entries_and_bounds(kernel._bind(X, None))
    assert 0 < errors.max() < bounds.max() < 5e-5 * kernel.diag(X).max()


def test_nothing_is_promised_of_a_python_kernel():
    X = rows_of("noise", 12, 3, np.random.default_rng(0))
    kernel = k.RBF() + k.Custom(lambda A, B: A @ B.T)
    assert not np.isfinite(entries_and_bounds(kernel._bind(X, None))[1]).any()


@pytest.mark.parametrize(
    "make",
    [
        lambda X: k.Linear(),
        lambda X: k.Polynomial(3, gamma_for("polynomial", X, 1)),
        lambda X: k.RBF(gamma_for("gaussian", X, 0.5)),
        lambda X: k.RBF(gamma_for("gaussian", X, 3)),
        lambda X: k.Laplacian(gamma_for("laplacian", X, 1)),
        lambda X: k.Matern(2 ** -np.round(np.log2(gamma_for("matern32", X, 1)))),  # divides exactly
        lambda X: k.Chi2(gamma_for("chi2", X, 1)),
    ],
)
@given(data=samples(scales=(1e-4, 1, 300)))
def test_matrices_have_their_documented_accuracy(target, make, data):
    X = np.abs(np.vstack(data))[:24]
    kernel = make(X)
    if isinstance(kernel, k.Polynomial):
        kernel.gamma = 1 / (X.astype(float) ** 2).sum(axis=1).max()
    exact = plain_gram(kernel, X)
    # The reference's own plain sums can be wrong by a rounding for each feature.
    accuracy = 1e-5 if X.dtype == np.float32 else max(1e-12, X.shape[1] * 2.0**-53)
    assert np.abs(kernel(X) - exact).max() <= accuracy * exact.diagonal().max()


def test_unit_rows_of_20000_bits_have_a_linear_kernel_right_to_1e_5(target):
    X = (np.random.default_rng(0).random((30, 20_000)) < 0.5).astype("f4")
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    assert np.abs(k.Linear()(X) - plain_gram(k.Linear(), X)).max() < 1e-5


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", AdditiveChi2()], ids=str)
def test_the_vote_on_padded_rows_is_that_of_float64_in_any_batch(target, kernel, classes):
    rng = np.random.default_rng(0)
    X = rows_of("padded", 800, 4000, rng)
    y = np.digitize(X[:, 0], np.quantile(X[:, 0], np.linspace(0, 1, classes + 1)[1:-1]))
    model = kc.SVC(kernel=kernel, C=10, decision_function_shape="ovo").fit(X[:100], y[:100])
    decisions = model.decision_function(X).reshape(len(X), -1) * (-1 if classes == 2 else 1)
    first, second = np.triu_indices(classes, 1)
    votes = np.eye(classes)[np.where(decisions > 0, first, second)].sum(axis=1)
    assert np.array_equal(model.predict(X), votes.argmax(axis=1))
    assert np.array_equal(model.predict(X[:200]), votes[:200].argmax(axis=1))


@pytest.mark.parametrize(("dtype", "offset", "accuracy"), [("f4", 1e4, 1e-5), ("f8", 1e9, 1e-12)])
def test_a_length_scale_for_each_feature_keeps_its_digits_beside_an_offset(dtype, offset, accuracy):
    X = (np.random.default_rng(0).normal(size=(40, 3)) + offset).astype(dtype)
    X[0], kernel = 0, k.Matern([0.7, 3, 1.1])
    expected = plain_gram(kernel, X[1:].astype(float) - offset)
    assert np.abs(kernel(X)[1:, 1:] - expected).max() < accuracy


@pytest.mark.parametrize(
    ("kernel", "scale"),
    [
        (k.Polynomial(10).normalized(), 1),
        (k.RBF(1e-4) ** 20, 1),
        (k.Linear().normalized() ** 50, 1),
        ((k.Linear() * (1 / 3000)).exp(), 1),
        (k.Sigmoid(1 / 25 / 3000, -1), 1),
        (k.Polynomial(3, 1e37), 1e-21),
    ],
    ids=repr,
)
def test_kernels_that_magnify_rounding_have_the_documented_accuracy_too(kernel, scale):
    X = (scale * rows_of("padded", 40, 3000, np.random.default_rng(0))).astype("f4")
    exact = plain_gram(kernel, X)
    for found in (kernel(X), kernel.operator(X).block(None, None)):
        assert found.dtype == np.float32
        assert np.abs(found - exact).max() <= 1e-5 * np.abs(exact.diagonal()).max()
