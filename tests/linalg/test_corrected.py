"""The corrected eigenpairs of a low-rank factor, against dense eigenvalues."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kernelcore.kernels import RBF, Laplacian, Polynomial
from kernelcore.linalg import CorrectedEigenpairs, EigenProblem, GramMatrix, _corrected

SIZE = 1600
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(SIZE, 3)) * [2, 1, 0.5]


@pytest.fixture(autouse=True)
def _factor_is_affordable(monkeypatch):
    monkeypatch.setattr(_corrected, "_FACTOR_PASSES", 1000)


class Counting(GramMatrix):
    def __init__(self, kernel, X, weights=None, centred=True):
        weights = np.ones(len(X)) if weights is None else weights
        super().__init__(kernel._bind(X, None), weights, centred=centred)
        self.passes = []

    def _uncentred_product(self, vectors, *, float32):
        self.passes.append(float32)
        return super()._uncentred_product(vectors, float32=float32)


def solve(matrix, count, tol=1e-8):
    return CorrectedEigenpairs().solve(EigenProblem(matrix, count, tol, definite=True))


def assert_leading(matrix, found, tol=1e-8):
    A = matrix.block(slice(None), slice(None))
    assert_allclose(found.values, np.linalg.eigvalsh(A)[::-1][: len(found.values)], rtol=1e-8)
    assert_allclose(found.vectors @ found.vectors.T, np.eye(len(found.values)), atol=1e-12)
    residuals = np.linalg.norm(found.vectors @ A - found.values[:, None] * found.vectors, axis=1)
    assert residuals.max() / found.values[0] <= found.residual + 1e-14
    assert found.residual <= tol


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_smooth_kernel_takes_one_pass_in_float64(count, centred, weighted):
    weights = np.random.default_rng(1).integers(4, size=SIZE) * 1.0 if weighted else None
    matrix = Counting(RBF(0.2), X, weights, centred)
    found = solve(matrix, count)
    assert matrix.passes.count(False) == 1
    assert len(matrix.passes) <= 4
    assert_leading(matrix, found)


@pytest.mark.parametrize("tol", [1e-4, 1e-12])
def test_the_reported_residual_bounds_the_true_one_at_any_tolerance(tol):
    matrix = Counting(RBF(0.3), X)
    assert_leading(matrix, solve(matrix, 4, tol), tol)


@pytest.mark.parametrize("seed", range(4))
def test_isolated_clusters_with_nearly_equal_eigenvalues_are_told_apart(seed):
    """No product carries a vector from one cluster to another, so the factor must see them all."""
    random = np.random.default_rng(seed)
    data = random.normal(size=(SIZE, 2)) * 0.4 + 30 * (np.arange(SIZE) % 8)[:, None]
    matrix = Counting(RBF(0.5), data)
    assert_leading(matrix, solve(matrix, 3))


@pytest.mark.parametrize(
    ("kernel", "data"),
    [(RBF(50), X), (Laplacian(8), X), (Polynomial(2), X * 1e8), (RBF(1e-7), X)],
    ids=["flat", "rough", "overflows", "cancels"],
)
def test_an_unsuitable_matrix_is_declined_before_any_pass(kernel, data):
    matrix = Counting(kernel, data)
    assert solve(matrix, 4) is None
    assert not matrix.passes
