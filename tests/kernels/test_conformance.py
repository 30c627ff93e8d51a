"""One test for every kernel, and for random expressions of them.

A new kernel on vectors needs one line in FORMULAS, which runs it through every check here.
"""

import inspect
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import plain_gram
from sklearn.base import clone

import kernelcore as kc
from kernelcore import kernels as k
from kernelcore import testing
from kernelcore._persistence.names import saved_classes
from kernelcore._validation.references import References
from kernelcore.kernels._input_gradient import Weights, weighted_gradients
from kernelcore.kernels._vector import AdditiveChi2, VectorKernel


def first_feature(X):
    return X[:, 0]


def dot(X, Y):
    return X @ Y.T


def dist(x, z):
    return np.linalg.norm(x - z)


def chi2(x, z):
    return np.sum((x - z) ** 2 / np.where(x + z > 0, x + z, 1))


# Each kernel of the core's table, with its definition for two samples.
FORMULAS = [
    (k.Linear(), lambda x, z: x @ z),
    (k.Polynomial(2, 0.5, 1), lambda x, z: (0.5 * x @ z + 1) ** 2),
    (k.Polynomial(3, 0.5, 0), lambda x, z: (0.5 * x @ z) ** 3),
    (k.Polynomial(2.5, 0.5, 2), lambda x, z: (0.5 * x @ z + 2) ** 2.5),
    (k.Sigmoid(0.5, 0.1), lambda x, z: np.tanh(0.5 * x @ z + 0.1)),
    (k.RBF(0.7), lambda x, z: np.exp(-0.7 * dist(x, z) ** 2)),
    (k.Laplacian(0.7), lambda x, z: np.exp(-0.7 * np.abs(x - z).sum())),
    (k.Matern(3, 0.5), lambda x, z: np.exp(-dist(x, z) / 3)),
    (k.Matern(3**0.5, 1.5), lambda x, z: (1 + (r := dist(x, z))) * np.exp(-r)),
    (k.Matern(5**0.5, 2.5), lambda x, z: (1 + (r := dist(x, z)) + r**2 / 3) * np.exp(-r)),
    (k.RationalQuadratic(3, 0.7), lambda x, z: (1 + (dist(x, z) / 3) ** 2 / 1.4) ** -0.7),
    (k.Periodic(2, 3), lambda x, z: np.exp(-2 * (np.sin(np.pi * dist(x, z) / 3) / 2) ** 2)),
    (k.Chi2(0.7), lambda x, z: np.exp(-0.7 * chi2(x, z))),
    (AdditiveChi2(), lambda x, z: -chi2(x, z)),
]
every_formula = pytest.mark.parametrize(
    ("kernel", "formula"), FORMULAS, ids=[repr(kernel) for kernel, _ in FORMULAS]
)

ON_VECTORS = [
    k.Linear(),
    k.Polynomial(2),
    k.RBF(),
    k.Laplacian(),
    k.Matern(nu=0.5),
    k.Matern(2.0),
    k.Matern(nu=2.5),
    k.Constant(0.5),
    k.Outer(first_feature),
    k.Custom(dot),
]
CASES = [
    *((kernel, testing.vectors()) for kernel in ON_VECTORS),
    *((kernel, testing.vectors(low=0)) for kernel, _ in FORMULAS if kernel.is_pds),
    (k.RationalQuadratic([1, 5, 0.3], 0.01), testing.vectors(3)),
    (k.Periodic(0.7, 1.3).on(0), testing.vectors()),
    ((2 * k.Periodic() * k.RBF() + 1).normalized().on([-1]), testing.vectors()),
    (k.RBF([1, 0, 0.1]), testing.vectors(3)),
    (k.Matern([1, 5, 0.3]), testing.vectors(3)),
    (k.RBF(), testing.vectors().map(lambda X: sp.csr_array(np.pad(X, [(0, 0), (0, 5000)])))),
    (k.Spectrum(2), testing.strings("aé😀")),
    (k.Mismatch(3, 1), testing.strings()),
    (k.Subsequence(2, 0.7), testing.strings()),
    (k.Subsequence().normalized() * k.Spectrum(1) + 1, testing.strings()),
    (k.WeisfeilerLehman(), testing.graphs()),
    (k.ShortestPath(), testing.graphs()),
    (k.WeisfeilerLehman(optimal_assignment=True), testing.graphs()),
    (k.Tanimoto(), testing.vectors(low=0)),
    (k.Tanimoto(), testing.vectors().map(lambda X: X > 0)),
    (k.Spectrum(2, reverse_complement=True, ignore_case=True), testing.strings("ACgt")),
    (k.WeightedDegree(), testing.strings().map(lambda X: [s.ljust(9, "A")[:9] for s in X])),
    (k.GappedKmer(4, 2, 2), testing.strings()),
    (k.GlobalAlignment(2), testing.vectors()),
    (
        k.GlobalAlignment(0.5).normalized(),
        testing.vectors().map(lambda X: [x[: 1 + i] for i, x in enumerate(X)]),
    ),
    (k.RandomWalk(), testing.graphs()),
    (k.Sum(k.RBF(), k.Linear()), testing.vectors()),
    (k.Product(k.RBF(), k.Linear()), testing.vectors()),
    (k.Scaled(2, k.Laplacian()), testing.vectors()),
    (k.Power(k.Linear(), 2), testing.vectors()),
    (k.Exp(k.RBF()), testing.vectors()),
    (k.Normalized(k.Polynomial(2)), testing.vectors()),
    (k.Composed(k.RBF(), np.tanh), testing.vectors()),
    (k.Bounded(k.Polynomial(2)), testing.vectors()),
    (k.OnColumns(k.RBF(), [0, -1]), testing.vectors()),
]

expressions = st.recursive(
    st.sampled_from(ON_VECTORS),
    lambda inner: st.one_of(
        st.builds(lambda a, b: a + b, inner, inner),
        st.builds(lambda a, b: a * b, inner, inner),
        st.builds(lambda c, a: c * a, st.sampled_from([0, 0.3, 2]), inner),
        st.builds(lambda a, n: a**n, inner, st.integers(0, 3)),
        inner.map(lambda a: a.normalized()),
        inner.map(lambda a: a.normalized().exp()),
        inner.map(lambda a: a.compose(np.tanh)),
        inner.map(lambda a: a.on([0, -1])),
    ),
    max_leaves=5,
)


def conforms(kernel, X):
    testing.assert_conforms(kernel, X)
    for copy in (clone(kernel), pickle.loads(pickle.dumps(kernel))):
        assert repr(copy) == repr(kernel)
        assert_array_equal(copy(X), kernel(X))


def vector_kernels(kind=VectorKernel):
    for child in kind.__subclasses__():
        if child.__module__.startswith("kernelcore.") and not inspect.isabstract(child):
            yield child
        yield from vector_kernels(child)


def test_no_public_kernel_is_left_out():
    tested = {type(kernel).__name__ for kernel, _ in CASES + FORMULAS}
    assert set(k.__all__) - tested == {
        "Kernel",
        "BlockKernel",
        "GramOperator",
        "Hyperparameter",
        "Tabular",  # whose samples are tables; see test_tabular.py
        "White",  # whose k(X) differs from k(X, X) by design; see test_hyperparameters.py
    }


@pytest.mark.parametrize("kind", dict.fromkeys(vector_kernels()))
def test_a_vector_kernel_is_exported_and_declared_and_has_its_formula_here(kind):
    name = kind.__name__
    assert kind in {type(kernel) for kernel, _ in FORMULAS}, f"Add {name} to FORMULAS."
    assert name in saved_classes(), f"Export {name} from kernelcore/kernels/__init__.py."
    if kind is not AdditiveChi2:
        assert name in k.__all__, f"Export {name} from kernelcore/kernels/__init__.py."


def samples(count, seed, dtype=np.float64):
    """Values in [0, 1], which every kernel takes, with many zeros and with repeated rows."""
    rows = np.random.default_rng(seed).uniform(-0.5, 1, (count, 5)).clip(0).astype(dtype)
    rows[0], rows[-1] = 0.5, 0
    return rows


def plain(formula, X, Y):
    return np.array([[formula(x, z) for z in Y.astype(float)] for x in X.astype(float)])


def wide_and_sparse(X):
    """So many columns that the sparse engine runs."""
    return sp.csr_array(np.pad(X, [(0, 0), (0, 5000)]))


@every_formula
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_vector_kernel_follows_its_formula(target, kernel, formula, dtype):
    X, Y = samples(11, 0, dtype), samples(101, 1, dtype)
    K = plain(formula, X, Y)
    accuracy = (1e-5 if dtype == np.float32 else 1e-13) * np.abs(K).max()
    for form in (np.asarray, wide_and_sparse):
        left, right = form(X), form(Y)
        assert kernel(left, right).dtype == dtype
        assert_allclose(kernel(left, right), K, rtol=0, atol=accuracy)
        assert_allclose(kernel(right, left), K.T, rtol=0, atol=accuracy)
        assert_allclose(kernel.diag(left), plain(formula, X, X).diagonal(), rtol=0, atol=accuracy)
        product = kernel.operator(left, right) @ Y[:, 0]
        assert_allclose(product, K @ Y[:, 0], rtol=0, atol=len(Y) * accuracy)


@every_formula
def test_a_vector_kernel_claims_only_what_its_formula_gives(kernel, formula):
    X, Y = samples(5, 0), 3 * samples(40, 1)
    K, left, right = plain(formula, X, Y), plain(formula, X, X), plain(formula, Y, Y)
    if (bound := kernel._max_diagonal()) < np.inf:
        assert right.diagonal().max() <= bound
    if kernel.is_pds:
        assert np.linalg.eigvalsh(right)[0] > -1e-12 * right.max(), "Override is_pds."
        squares = left.diagonal()[:, None] + right.diagonal() - 2 * K
        distances, _ = kc.KernelNeighborsRegressor(kernel=kernel).fit(Y, Y).kneighbors(X)
        assert_allclose(distances**2, np.sort(squares)[:, :5], rtol=0, atol=1e-12 * right.max())


@every_formula
@pytest.mark.parametrize("form", [np.asarray, wide_and_sparse])
def test_a_vector_kernels_gradient_in_its_inputs_is_that_of_its_formula(kernel, formula, form):
    X, Y = 0.01 + samples(4, 0), samples(53, 1)
    weights = np.random.default_rng(0).normal(size=(4, 53))
    changes = [plain(formula, X + h, Y) - plain(formula, X - h, Y) for h in 1e-6 * np.eye(5)]
    by_pair = Weights(np.ones((1, 53)), weights)
    gradients = weighted_gradients(kernel, form(X), References(form(Y)), by_pair)[..., 0]
    assert_allclose(gradients[:, :5], (weights * changes).sum(axis=2).T / 2e-6, rtol=0, atol=1e-6)


@every_formula
@pytest.mark.parametrize("form", [np.asarray, wide_and_sparse])
def test_a_vector_kernels_hyperparameters_have_the_slopes_of_its_values(kernel, formula, form):
    X, kernel = samples(30, 0), 1.5 * kernel
    model = kc.GaussianProcessRegressor(kernel, alpha=100, optimizer=None)
    likelihood, theta = model.fit(form(X), 100 * X[:, 0]).log_marginal_likelihood, kernel.theta
    changes = [likelihood(theta + h) - likelihood(theta - h) for h in 1e-5 * np.eye(len(theta))]
    assert_allclose(likelihood(theta, True)[1], np.divide(changes, 2e-5), rtol=1e-6, atol=1e-6)


@every_formula
def test_a_vector_kernel_trains_an_svm_that_can_be_saved(kernel, formula, tmp_path):
    X = samples(60, 0)
    model = kc.SVC(kernel=kernel).fit(X, X[:, 0] > X[:, 1])
    kc.save(model, tmp_path / "model.kc")
    expected = plain(formula, X, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(kc.load(tmp_path / "model.kc").decision_function(X), expected, atol=1e-10)


@pytest.mark.parametrize(("kernel", "batches"), CASES, ids=[repr(kernel) for kernel, _ in CASES])
@given(data=st.data())
def test_every_kernel_conforms(kernel, batches, data):
    conforms(kernel, data.draw(batches))


@given(expressions, testing.vectors(low=-1.5, high=1.5))
def test_every_expression_conforms(kernel, X):
    conforms(kernel, X)
    assert kernel.is_pds == ("Custom" not in repr(kernel))


@given(expressions, st.sampled_from([np.float32, np.float64]))
def test_every_expression_equals_its_definition(target, kernel, dtype):
    rng = np.random.default_rng(0)
    X, Y = (rng.uniform(-1, 1, (n, 3)).astype(dtype) for n in (101, 53))
    K, accuracy = plain_gram(kernel, X, Y), 1e-4 if dtype == np.float32 else 1e-12
    assert kernel(X, Y).dtype == dtype
    assert_allclose(kernel(X, Y), K, rtol=0, atol=accuracy * K.max())
    assert_allclose(
        kernel.operator(X, Y) @ Y[:, 0], K @ Y[:, 0], rtol=0, atol=53 * accuracy * K.max()
    )


def test_hypothesis_finds_the_sigmoids_counter_example():
    with pytest.raises(AssertionError, match="NOT positive semi-definite"):
        testing.check_kernel(k.Sigmoid(gamma=1, coef0=1))


def test_the_helper_passes_a_good_function_and_catches_one_that_depends_on_its_batch():
    testing.check_kernel(dot, max_examples=20)
    with pytest.raises(AssertionError, match="differs from k"):
        testing.check_kernel(lambda X, Y: dot(X - X.mean(0), Y - Y.mean(0)))
