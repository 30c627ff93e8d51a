"""One test for every kernel, and for random expressions of them."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import plain_gram
from sklearn.base import clone

from kernelcore import kernels as k
from kernelcore import testing


def first_feature(X):
    return X[:, 0]


def dot(X, Y):
    return X @ Y.T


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
    (k.Chi2(), testing.vectors(low=0)),
    (k.RBF([1, 0, 0.1]), testing.vectors(3)),
    (k.Matern([1, 5, 0.3]), testing.vectors(3)),
    (k.RBF(), testing.vectors().map(lambda X: sp.csr_array(np.pad(X, [(0, 0), (0, 5000)])))),
    (k.Spectrum(2), testing.strings("aé😀")),
    (k.Mismatch(3, 1), testing.strings()),
    (k.Subsequence(2, 0.7), testing.strings()),
    (k.Subsequence().normalized() * k.Spectrum(1) + 1, testing.strings()),
    (k.WeisfeilerLehman(), testing.graphs()),
    (k.ShortestPath(), testing.graphs()),
    (k.RandomWalk(), testing.graphs()),
    (k.Sum(k.RBF(), k.Linear()), testing.vectors()),
    (k.Product(k.RBF(), k.Linear()), testing.vectors()),
    (k.Scaled(2, k.Laplacian()), testing.vectors()),
    (k.Power(k.Linear(), 2), testing.vectors()),
    (k.Exp(k.RBF()), testing.vectors()),
    (k.Normalized(k.Polynomial(2)), testing.vectors()),
    (k.Composed(k.RBF(), np.tanh), testing.vectors()),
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


def test_no_public_kernel_is_left_out():
    tested = {type(kernel).__name__ for kernel, _ in CASES}
    assert set(k.__all__) - tested == {"Kernel", "GramOperator", "Sigmoid"}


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
