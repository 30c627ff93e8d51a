"""The implicit matrix and its factors, against the stored matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import plain_gram, wave

from kernelcore._runtime import slices
from kernelcore.kernels import RBF, Polynomial
from kernelcore.linalg import GramMatrix, NotPositiveDefinite, factorise, pivoted_cholesky
from kernelcore.linalg._woodbury import WoodburyInverse

SIZE = 300
X, y = wave(SIZE, 4)
RHS = y[None] / np.linalg.norm(y)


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
    precondition = WoodburyInverse(low_rank.factor, np.ones(1))
    expected = np.linalg.solve(nystroem + np.eye(SIZE), RHS[0])
    assert_allclose(precondition(RHS, np.zeros(1, int))[0], expected, atol=tolerance)


def test_pivoted_cholesky_exhausts_a_matrix_of_low_rank():
    matrix = GramMatrix(Polynomial(2)._bind(X, None), np.ones(SIZE), centred=False)
    low_rank = pivoted_cholesky(matrix, 200, np.random.default_rng(0))
    assert low_rank.exhausted
    assert_allclose(low_rank.factor.T @ low_rank.factor, plain_gram(Polynomial(2), X), atol=1e-9)
