"""Block Lanczos in float64, the direct method, and the choice between them."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import plain_gram

import kernelcore as kc
from kernelcore._native import core
from kernelcore.kernels import RBF, Polynomial, Sigmoid
from kernelcore.linalg import _leading
from kernelcore.linalg._eigenpairs import dense_eigenpairs
from kernelcore.linalg._lanczos import lanczos, lanczos_cost
from kernelcore.linalg._matrix import GramMatrix

SIZE = 400
X = np.random.default_rng(0).normal(size=(SIZE, 8))


def with_spectrum(values):
    basis = np.linalg.qr(np.random.default_rng(1).normal(size=(SIZE, SIZE)))[0]
    A = basis * values @ basis.T
    return (A + A.T) / 2


MATRICES = {
    "decaying": plain_gram(RBF(), X),
    "flat": with_spectrum(np.linspace(2, 1, SIZE)),
    "low rank": plain_gram(Polynomial(2), X[:, :2]),
    "indefinite": plain_gram(Sigmoid(1), X),
    "identity": np.eye(SIZE),
    "zero": np.zeros((SIZE, SIZE)),
    "repeated": with_spectrum(np.r_[9, [5] * 12, 0.5 ** np.arange(SIZE - 13)]),
    "tiny": 1e-200 * plain_gram(RBF(), X),
    "huge": 1e200 * plain_gram(RBF(), X),
}


def assert_leading(A, found, count):
    values, size = np.linalg.eigvalsh(A)[::-1], max(np.abs(A).max() * 10, 1e-300)
    assert found.converged
    assert_allclose(found.values / size, values[:count] / size, atol=1e-8)
    assert_allclose(found.vectors @ found.vectors.T, np.eye(count), atol=1e-11)
    residuals = (found.vectors @ A - found.values[:, None] * found.vectors) / size
    assert np.linalg.norm(residuals, axis=1).max() <= 1e-8 * np.abs(values).max() / size
    assert found.min_rayleigh >= values[-1] - 1e-10 * size


@pytest.mark.parametrize(("count", "width"), [(1, 4), (15, 4), (70, 8)])
@pytest.mark.parametrize("name", MATRICES)
def test_lanczos_finds_the_leading_eigenpairs(name, count, width):
    A = MATRICES[name]
    matrix = GramMatrix(core.precomputed(A, None), np.ones(SIZE), centred=False)
    assert_leading(A, lanczos(matrix, count, width, tol=1e-8, max_vectors=4000), count)


@pytest.mark.parametrize("count", [1, 15, SIZE - 1])
@pytest.mark.parametrize("name", MATRICES)
def test_the_direct_method_finds_them_and_a_negative_eigenvalue(name, count):
    A = MATRICES[name]
    found = dense_eigenpairs(np.asfortranarray(np.tril(A)), count)
    assert_leading(A, found, count)
    assert (
        abs(min(found.min_rayleigh, 0) - min(np.linalg.eigvalsh(A)[0], 0))
        <= 1e-10 * np.abs(A).max()
    )


def test_lanczos_hands_over_once_it_has_cost_as_much_as_the_direct_method(monkeypatch):
    A, products = MATRICES["flat"], []
    multiply = GramMatrix.multiply
    monkeypatch.setattr(_leading, "lanczos_cost", lambda matrix, count: (0, 4))
    monkeypatch.setattr(
        GramMatrix, "multiply", lambda self, vectors: products.append(1) or multiply(self, vectors)
    )
    model = kc.KernelPCA(3, kernel="precomputed").fit(A)
    P = np.eye(SIZE) - 1 / SIZE
    assert_allclose(model.eigenvalues_, np.linalg.eigvalsh(P @ A @ P)[:-4:-1], rtol=1e-12)
    assert 0 < len(products) < 40


def test_many_components_of_a_small_matrix_are_found_without_iterating():
    matrix = GramMatrix(RBF()._bind(np.zeros((2000, 256)), None), np.ones(2000), centred=True)
    assert lanczos_cost(matrix, 2)[0] < matrix.eigenpairs_cost(2) / 5
    assert matrix.eigenpairs_cost(399) < lanczos_cost(matrix, 399)[0] < math.inf
