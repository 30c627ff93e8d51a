"""The sparse inverse Cholesky factor, alone and in the preconditioner."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import dna, plain_gram, wave

from kernelcore.kernels import RBF, Matern, Polynomial, Sigmoid, Spectrum
from kernelcore.linalg import (
    ConjugateGradients,
    GramMatrix,
    Preconditioner,
    pivoted_cholesky,
    solve_shifted,
)
from kernelcore.linalg._ordering import conditioning_sets
from kernelcore.linalg._sparse_inverse import sparse_inverse_cholesky
from kernelcore.linalg._system import ShiftedSystem
from kernelcore.linalg._woodbury import WoodburyInverse

SIZE = 900
X, y = wave(SIZE, 3)
ROUGH = Matern(1.0, 1.5)


def matrix_of(kernel, data=X, weights=None, centred=False):
    weights = np.ones(len(data)) if weights is None else weights
    return GramMatrix(kernel._bind(data, None), weights, centred=centred)


def iterate(matrix, alpha, rank, set_size):
    rhs = matrix.project(np.array([y, y**2])[:, matrix.samples])
    method = ConjugateGradients(Preconditioner(rank, set_size))
    found = solve_shifted(matrix, np.full(2, alpha), rhs, 1e-8, method=method)
    A = matrix.block(slice(None), slice(None)) + alpha * np.eye(matrix.size)
    assert (np.linalg.norm(found.x @ A - rhs, axis=1) <= 1e-8 * np.linalg.norm(rhs, axis=1)).all()
    return found.iterations


@pytest.mark.parametrize(
    ("kernel", "data"),
    [(RBF(), X), (RBF(1e6), X), (RBF(), 0 * X), (Polynomial(3, coef0=0), X * (X[:, :1] > 0))],
    ids=["ordinary", "underflows", "equal samples", "zero and negative"],
)
def test_each_sample_is_in_one_block_and_its_neighbours_are_earlier(kernel, data):
    earlier = []
    for block, samples in conditioning_sets(matrix_of(kernel, data), 50, 150, float32=True):
        assert 0 < len(block) <= 50
        assert_array_equal(samples[-len(block) :], block)
        assert len(set(samples[: -len(block)]) & set(earlier)) == min(150, len(earlier))
        earlier += block.tolist()
    assert sorted(earlier) == list(range(SIZE))


@pytest.mark.parametrize("centred", [False, True])
def test_the_factor_is_exact_if_every_earlier_sample_is_a_neighbour(centred):
    matrix = matrix_of(ROUGH, X[:200], np.linspace(0.5, 2, 200), centred)
    F = pivoted_cholesky(matrix, 10, np.random.default_rng(0)).factor
    sparse, whitened = sparse_inverse_cholesky(matrix, F, 0.1, 260)
    E = matrix.block(slice(None), slice(None)) - F.T @ F + 0.1 * np.eye(200)
    assert len(sparse.blocks) > 2
    assert_allclose(sparse.multiply_transposed(sparse.multiply(E)), np.eye(200), atol=1e-9)
    assert_allclose(whitened, sparse.multiply(F), atol=1e-12)


@pytest.mark.parametrize("alpha", [1e-2, 1e-6], ids=["float32", "float64"])
@pytest.mark.parametrize("weighted_and_centred", [False, True])
def test_it_saves_most_iterations_on_a_rough_kernel(alpha, weighted_and_centred):
    weights = np.arange(SIZE) % 4 * 1.0 if weighted_and_centred else None
    matrix = matrix_of(ROUGH, X, weights, weighted_and_centred)
    assert iterate(matrix, alpha, 30, 160) < iterate(matrix, alpha, 30, 0) / 3


def test_it_needs_only_blocks_and_so_serves_strings():
    matrix = matrix_of(Spectrum(5).normalized(), dna(SIZE)[0])
    assert iterate(matrix, 1e-2, 0, 400) < iterate(matrix, 1e-2, 0, 0)


def test_an_indefinite_matrix_has_no_such_factor():
    assert sparse_inverse_cholesky(matrix_of(Sigmoid(1, -1)), np.empty((0, SIZE)), 0.1, 80) is None


@pytest.mark.parametrize(
    ("kernel", "alphas", "is_sparse"),
    [(ROUGH, [1e-3], True), (RBF(0.05), [1e-3], False), (ROUGH, [1e-3, 1e-2], False)],
)
def test_the_design_suits_the_kernel_and_fits_the_memory(kernel, alphas, is_sparse):
    size = 100_000
    rhs = np.eye(len(alphas), size)
    system = ShiftedSystem(matrix_of(kernel, wave(size, 4)[0]), np.array(alphas), rhs, 1e-6, 1e-6)
    design = Preconditioner().design(system)
    assert (design.set_size > 0) == is_sparse
    width = design.set_size + design.rank * (5 if is_sparse else 1)
    assert size * width * (4 if design.float32 else 8) <= 8e8


def test_a_factor_in_float32_is_inverted_along_its_longest_rows_too():
    matrix = matrix_of(RBF(0.05))
    F = pivoted_cholesky(matrix, 40, np.random.default_rng(0), block_size=8, float32=True).factor
    M, leading = F.T @ F.astype(float), np.linalg.eigh(plain_gram(RBF(0.05), X))[1][:, -1]
    found = WoodburyInverse(F, np.array([1e-4]))(leading[None], np.zeros(1, int))[0] / 1e-4
    assert (M @ found + 1e-4 * found) @ leading == pytest.approx(1, abs=0.01)
