"""Block Lanczos in float64, the direct method, and the choice between them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import plain_gram

from kernelcore._native import core
from kernelcore.kernels import RBF, Polynomial, Sigmoid
from kernelcore.linalg import (
    DenseEigenpairs,
    EigenProblem,
    GramMatrix,
    Lanczos,
    LowRankEigenpairs,
    leading_eigenpairs,
)
from kernelcore.linalg._eigenpairs import dense_eigenpairs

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
    assert_leading(A, leading_eigenpairs(EigenProblem(matrix, count, 1e-8), Lanczos(width)), count)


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


class Counting(GramMatrix):
    def __init__(self, A):
        super().__init__(core.precomputed(A, None), np.ones(len(A)), centred=False)
        self.passes = 0

    def multiply(self, vectors, **options):
        self.passes += 1
        return super().multiply(vectors, **options)


@pytest.mark.parametrize("float32", [False, True])
def test_lanczos_hands_over_once_it_has_cost_as_much_as_the_direct_method(float32):
    matrix = Counting(MATRICES["flat"])
    methods = [Lanczos(4, float32, budget=matrix.eigenpairs_cost(3)), DenseEigenpairs()]
    found = leading_eigenpairs(EigenProblem(matrix, 3, 1e-8), methods)
    assert_allclose(found.values, np.linspace(2, 1, SIZE)[:3], rtol=1e-12)
    assert not found.iterated
    assert 0 < matrix.passes < 40


@pytest.mark.parametrize(
    ("count", "prefer_direct", "iterates"), [(2, False, True), (2, True, False), (79, False, False)]
)
def test_only_a_few_components_of_a_small_matrix_are_found_by_iterating(
    count, prefer_direct, iterates
):
    matrix = Counting(A := with_spectrum(0.8 ** np.arange(SIZE)))
    found = leading_eigenpairs(EigenProblem(matrix, count, 1e-8, prefer_direct=prefer_direct))
    assert_leading(A, found, count)
    assert found.iterated == (matrix.passes > 0) == iterates


def test_a_factor_gives_the_eigenpairs_only_if_it_reproduces_the_matrix():
    A, method = MATRICES["low rank"], LowRankEigenpairs()
    found = leading_eigenpairs(EigenProblem(Counting(A), 4, 1e-8), method)
    assert_leading(A, found, 4)
    with pytest.raises(ValueError, match="None of these methods"):
        leading_eigenpairs(EigenProblem(Counting(MATRICES["decaying"]), 4, 1e-8), method)
