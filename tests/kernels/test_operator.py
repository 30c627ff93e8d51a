import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import plain_gram
from scipy.sparse.linalg import eigsh

from kernelcore.kernels import RBF, Polynomial

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(900, 4)), rng.normal(size=(130, 4))


@pytest.mark.parametrize("right", [None, Y])
def test_the_operator_behaves_as_its_matrix(right):
    operator, K = Polynomial(2).operator(X, right), plain_gram(Polynomial(2), X, right)
    u, V = rng.normal(size=len(X)), rng.normal(size=(K.shape[1], 3))
    assert operator.shape == K.shape
    assert_allclose(operator @ V, K @ V, atol=1e-10)
    assert_allclose(operator @ (1j * V[:, 0]), K @ (1j * V[:, 0]), atol=1e-10)
    assert_allclose(operator.T @ u, K.T @ u, atol=1e-10)
    assert_allclose(operator.rmatvec(u), K.T @ u, atol=1e-10)
    assert_allclose(operator.diagonal(), K.diagonal(), atol=1e-12)
    assert_allclose(operator.block([5, -1, 5], slice(3, 60, 2)), K[[5, -1, 5], 3:60:2], atol=1e-12)
    assert_allclose(operator.block(u > 0, None), K[u > 0], atol=1e-12)
    assert operator.block([], None).shape == (0, K.shape[1])
    assert operator.block(None, []).shape == (len(K), 0)


def test_scipy_finds_its_eigenvalues():
    found = eigsh(RBF().operator(X), 3, return_eigenvectors=False)
    assert_allclose(np.sort(found), np.linalg.eigvalsh(plain_gram(RBF(), X))[-3:])


def test_bad_positions_and_vectors_are_refused():
    operator = RBF().operator(X, Y)
    with pytest.raises(ValueError, match="columns must pick among 130"):
        operator.block([0], [130])
    with pytest.raises(ValueError, match="NaN"):
        operator @ np.full(130, np.nan)
