"""Block Lanczos against dense eigenvalues, with a float32 that is honest, poor or misleading."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import plain_gram

from kernelcore.exceptions import KernelOverflowError
from kernelcore.kernels import RBF, Linear, Polynomial, Sigmoid
from kernelcore.linalg import EigenProblem, GramMatrix, Lanczos, leading_eigenpairs
from kernelcore.linalg._lanczos import full_width

SIZE = 450
X = np.random.default_rng(0).normal(size=(SIZE, 8))


class Faulty(GramMatrix):
    """Its products in float32 are those of the matrix plus `fault`. It counts its passes."""

    def __init__(self, kernel, X, fault=None):
        super().__init__(kernel._bind(X, None), np.ones(len(X)), centred=True)
        self.fault, self.passes = fault, []

    def _uncentred_product(self, vectors, *, float32):
        self.passes.append(float32)
        products = super()._uncentred_product(vectors, float32=float32)
        return products + vectors @ self.fault if float32 and self.fault is not None else products


def mixed_lanczos(matrix, count, **options):
    return leading_eigenpairs(
        EigenProblem(matrix, count, **options), Lanczos(full_width(count), float32=True)
    )


def centred(K):
    K = K - K.mean(axis=0)
    return K - K.mean(axis=1, keepdims=True)


def true_residual(A, found):
    residuals = found.vectors @ A - found.values[:, None] * found.vectors
    return np.linalg.norm(residuals / found.values[0], axis=1).max()


def assert_leading(A, found, tol=1e-8):
    assert found.converged
    assert_allclose(found.values, np.linalg.eigvalsh(A)[::-1][: len(found.values)], rtol=1e-7)
    assert_allclose(found.vectors @ found.vectors.T, np.eye(len(found.values)), atol=1e-12)
    assert found.residual <= tol
    assert found.residual == pytest.approx(true_residual(A, found), rel=1e-3, abs=1e-10)


@pytest.mark.parametrize("count", [1, 5, 40])
@pytest.mark.parametrize("kernel", [RBF(), RBF(1), Polynomial(2)], ids=repr)
def test_ordinary_problems_take_few_passes_in_float64(kernel, count):
    matrix = Faulty(kernel, X)
    found = mixed_lanczos(matrix, count, tol=1e-8, max_passes=200)
    assert_leading(centred(plain_gram(kernel, X)), found)
    assert matrix.passes[-1] is False
    assert matrix.passes.count(False) <= 2 + matrix.passes.count(True) // 16


@pytest.mark.parametrize(
    ("kernel", "data"),
    [(Linear(), X * 1e-25), (Polynomial(), X * 1e8), (RBF(1e-6), X)],
    ids=["underflows", "overflows", "cancels"],
)
def test_no_pass_is_spent_on_a_useless_float32(kernel, data):
    matrix = Faulty(kernel, data)
    found = mixed_lanczos(matrix, 3, tol=1e-8, max_passes=200)
    assert_leading(centred(plain_gram(kernel, data)), found)
    assert True not in matrix.passes


@pytest.mark.parametrize("size", [1e-7, 1e-5, 1e-3, 1])
def test_the_result_holds_however_large_the_error_of_float32(size):
    A = centred(plain_gram(RBF(), X))
    fault = size * np.random.default_rng(1).normal(size=A.shape)
    found = mixed_lanczos(Faulty(RBF(), X, fault), 4, tol=1e-8, max_passes=200)
    assert_leading(A, found)


def test_an_overflow_in_a_later_pass_leaves_the_search_to_float64():
    class Overflowing(Faulty):
        def _uncentred_product(self, vectors, *, float32):
            if float32 and len(self.passes) > 2:
                raise KernelOverflowError
            return super()._uncentred_product(vectors, float32=float32)

    found = mixed_lanczos(Overflowing(RBF(), X), 4, tol=1e-8, max_passes=200)
    assert_leading(centred(plain_gram(RBF(), X)), found)


@pytest.mark.parametrize("lost", [0, 3])
def test_an_eigenvalue_that_float32_loses_is_found(lost):
    """All other eigenpairs are exact in float32, so no residual shows the loss."""
    A = centred(plain_gram(RBF(), X))
    values, vectors = np.linalg.eigh(A)
    fault = -values[-1 - lost] * np.outer(vectors[:, -1 - lost], vectors[:, -1 - lost])
    assert_leading(A, mixed_lanczos(Faulty(RBF(), X, fault), 4, tol=1e-4, max_passes=99), 1e-4)


@pytest.mark.parametrize("passes", [1, 4, 200])
def test_a_negative_eigenvalue_of_float32_alone_is_not_reported(passes):
    direction = np.random.default_rng(1).normal(size=SIZE)
    matrix = Faulty(RBF(), X, -np.outer(direction, direction))
    assert mixed_lanczos(matrix, 4, tol=1e-8, max_passes=passes).min_rayleigh > -1e-12


def test_a_true_negative_eigenvalue_is_reported_and_not_overstated():
    least = np.linalg.eigvalsh(centred(plain_gram(Sigmoid(1), X)))[0]
    found = mixed_lanczos(Faulty(Sigmoid(1), X), 4, tol=1e-8, max_passes=200)
    assert least * (1 + 1e-12) <= found.min_rayleigh < least / 2


@pytest.mark.parametrize("passes", [1, 3, 6])
def test_a_search_that_is_cut_short_reports_float64_figures(passes):
    A = centred(plain_gram(RBF(1), X))
    fault = 1e-4 * np.random.default_rng(1).normal(size=A.shape)
    found = mixed_lanczos(Faulty(RBF(1), X, fault), 4, tol=1e-8, max_passes=passes)
    assert not found.converged
    assert found.residual == pytest.approx(true_residual(A, found), rel=1e-8)
    assert_allclose(found.values, np.diag(found.vectors @ A @ found.vectors.T), rtol=1e-12)
