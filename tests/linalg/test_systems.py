"""The implicit matrix and the solvers of (A + alpha I) x = b, against the stored matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import plain_gram, wave

from kernelcore._runtime import slices
from kernelcore.kernels import RBF, Linear, Polynomial
from kernelcore.linalg import _conjugate, _costs, _direct, _shifted
from kernelcore.linalg._cholesky import NotPositiveDefinite, factorise
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._pivoted import pivoted_cholesky

SIZE = 300
X, y = wave(SIZE, 4)
RHS = y[None] / np.linalg.norm(y)


def matrix_of(kernel, data=X):
    return GramMatrix(kernel._bind(data, None), np.ones(len(data)), centred=False)


def residuals(kernel, alphas, x, data=X):
    differences = x @ plain_gram(kernel, data) + np.reshape(alphas, (-1, 1)) * x - RHS
    return np.linalg.norm(differences, axis=1)


def plain_iteration(matrix, alpha, tol=1e-9):
    alphas = np.array([alpha])
    identity = _conjugate.Preconditioner(np.zeros((1, SIZE)), alphas, 0)
    return _conjugate.conjugate_gradients(matrix, alphas, RHS, identity, tol)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("product_first", [False, True])
def test_the_implicit_matrix_equals_the_stored_one(centred, product_first):
    weights = np.random.default_rng(0).integers(0, 4, SIZE).astype(float)
    roots = np.sqrt(weights[weights > 0])
    P = np.eye(len(roots)) - centred * np.outer(roots, roots) / weights.sum()
    A = P @ (plain_gram(RBF(), X[weights > 0]) * np.outer(roots, roots)) @ P
    matrix = GramMatrix(RBF()._bind(X, None), weights, centred=centred)
    if product_first:
        assert_allclose(matrix.multiply(np.eye(len(A))[:3]), A[:3], atol=1e-12)
    assert_allclose(matrix.block(slice(5, 50), slice(None)), A[5:50], atol=1e-12)
    assert_allclose(matrix.diagonal(), A.diagonal(), atol=1e-12)
    assert_allclose(matrix.eigenpairs(SIZE).values, np.linalg.eigvalsh(A)[::-1], atol=1e-11)


@pytest.mark.parametrize("size", [1, 512, 513, 1100])
def test_cholesky_by_panels_solves_the_system(size):
    data, rhs = wave(size)
    K, diagonal = plain_gram(RBF(), data), np.linspace(1, 2, size)
    x = factorise(lambda *block: K[block].copy(), diagonal).solve(rhs[:, None])
    assert_allclose(x[:, 0], np.linalg.solve(K + np.diag(diagonal), rhs), atol=1e-11)


@pytest.mark.parametrize(("last", "floor"), [(-1e-9, 0), (1e-9, 1e-8)])
def test_cholesky_refuses_a_pivot_that_is_negative_or_below_its_floor(last, floor):
    with pytest.raises(NotPositiveDefinite):
        factorise(lambda *block: np.ones((2, 2))[block], np.array([0, last]), floor)


@pytest.mark.parametrize("size", [1, 16, 17, 70])
def test_cholesky_by_panels_gives_the_determinant_the_whitening_and_the_inverse(size):
    A = plain_gram(RBF(), wave(size)[0]) + 0.1 * np.eye(size)
    factor = factorise(lambda *block: A[block].copy(), np.zeros(size), width=16)
    L = np.linalg.cholesky(A)
    assert_allclose(factor.lower_triangle(), L, atol=1e-12)
    assert factor.log_determinant() == pytest.approx(np.linalg.slogdet(A)[1])
    for count in (1, 3):
        assert_allclose(factor.whiten(A[:count].copy()), L[:count], atol=1e-12)
    for (j, k), band in zip(factor.ranges, factor.into_inverse(), strict=True):
        assert_allclose(band, np.linalg.inv(A)[j:, j:k], atol=1e-11)


@pytest.mark.parametrize(("float32", "tolerance"), [(False, 1e-10), (True, 1e-3)])
def test_the_factor_and_its_preconditioner_are_right_across_slices(monkeypatch, float32, tolerance):
    monkeypatch.setattr(slices, "_MAX_ENTRIES", 700)
    weights = np.random.default_rng(0).uniform(0.5, 2, SIZE)
    roots = np.sqrt(weights)
    P = np.eye(SIZE) - np.outer(roots, roots) / weights.sum()
    A = P @ (plain_gram(RBF(), X) * np.outer(roots, roots)) @ P
    matrix = GramMatrix(RBF()._bind(X, None), weights, centred=True)
    low_rank = pivoted_cholesky(matrix, 24, np.random.default_rng(0), block_size=8, float32=float32)
    columns = A[:, low_rank.pivots]
    nystroem = columns @ np.linalg.solve(columns[low_rank.pivots], columns.T)
    assert_allclose(low_rank.factor.T @ low_rank.factor, nystroem, atol=tolerance)
    assert_allclose(low_rank.residual_trace, np.trace(A - nystroem), rtol=tolerance)
    precondition = _conjugate.Preconditioner(low_rank.factor, np.ones(1), 0)
    expected = np.linalg.solve(nystroem + np.eye(SIZE), RHS[0])
    assert_allclose(precondition(RHS, np.zeros(1, int))[0], expected, atol=tolerance)


def test_pivoted_cholesky_exhausts_a_matrix_of_low_rank():
    low_rank = pivoted_cholesky(matrix_of(Polynomial(2)), 200, np.random.default_rng(0))
    assert low_rank.exhausted
    assert_allclose(low_rank.factor.T @ low_rank.factor, plain_gram(Polynomial(2), X), atol=1e-9)


@pytest.mark.parametrize(
    ("kernel", "data", "alpha"),
    [
        (RBF(), X, 0.1),
        (Linear(), X * 1e-25, 1e-50),
        (Linear(), X * 1e20, 1e40),
        (Linear(), X + 100, 10),
    ],
    ids=["float32 serves", "underflows", "overflows", "cancels"],
)
def test_conjugate_gradients_hold_in_float64_whatever_float32_does(kernel, data, alpha):
    found = plain_iteration(matrix_of(kernel, data), alpha)
    true = residuals(kernel, alpha, found.x, data)
    assert true <= 1e-9
    assert_allclose(found.residuals, true, atol=1e-11)


def test_more_iterations_never_give_a_greater_residual(monkeypatch):
    """Here the residual of plain conjugate gradients rises far above 1."""
    found = []
    for max_iterations in [1, 2, 3, 5, 10, 20, 49, 50, 51, 100, 101, 200]:
        monkeypatch.setattr(_conjugate, "MAX_ITERATIONS", max_iterations)
        found.append(plain_iteration(matrix_of(RBF()), 1e-9))
    true = np.concatenate([residuals(RBF(), 1e-9, each.x) for each in found])
    assert_allclose([each.residuals[0] for each in found], true, rtol=1e-8)
    assert true[0] < 1
    assert (np.diff(true) <= 0).all()


@pytest.fixture
def iterative(monkeypatch):
    """Small problems start with conjugate gradients."""
    monkeypatch.setattr(_shifted, "_iterative_cost", lambda matrix, alphas: 0)
    monkeypatch.setattr(_shifted, "_preconditioner_rank", lambda matrix, alphas: SIZE // 3)
    monkeypatch.setattr(_shifted, "_effective_tol", lambda size, tol: tol)


def solve(alphas):
    alphas = np.array(alphas, float)
    return _shifted.solve_shifted(matrix_of(RBF()), alphas, RHS.repeat(len(alphas), 0), 1e-6)


@pytest.mark.usefixtures("iterative")
@pytest.mark.parametrize("eigenvectors", [SIZE - 1, SIZE])
@pytest.mark.parametrize(
    ("alphas", "method"), [([1], "cg"), ([1e-8], "cholesky"), ([1, 1e-8, 1e-7], "cholesky")]
)
def test_slow_iterations_hand_over_to_cholesky(alphas, method, eigenvectors, monkeypatch):
    monkeypatch.setattr(_costs, "MAX_FOR_EIGENVECTORS", eigenvectors)
    solved = solve(alphas)
    assert solved.method == method
    assert 0 < solved.iterations < 50
    assert (residuals(RBF(), alphas, solved.x) <= 1e-6).all()


@pytest.mark.usefixtures("iterative")
@pytest.mark.parametrize("obstacle", ["size", MemoryError, np.linalg.LinAlgError])
def test_the_iteration_goes_on_where_cholesky_cannot_take_over(obstacle, monkeypatch):
    def failing(*arguments):
        raise AssertionError if obstacle == "size" else obstacle

    monkeypatch.setattr(_direct, "Cholesky", failing)
    monkeypatch.setattr(_costs, "MAX_FOR_EIGENVECTORS", SIZE - 1)
    monkeypatch.setattr(_shifted, "_MAX_FOR_CHOLESKY", SIZE - (obstacle == "size"))
    solved = solve([1e-5])
    assert solved.method == "cg"
    assert residuals(RBF(), 1e-5, solved.x) <= 1e-6
