"""The methods for (A + alpha I) x = b, their plan and the loop that runs it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import plain_gram, wave

from kernelcore.kernels import RBF, Linear, Polynomial, Sigmoid
from kernelcore.linalg import (
    ConjugateGradients,
    DirectCholesky,
    Eigendecomposition,
    GramMatrix,
    NotPositiveDefinite,
    Preconditioner,
    PrimalCholesky,
    PrimalSVD,
    gram_matrix,
    solve_shifted,
)
from kernelcore.linalg._shifted import plan
from kernelcore.linalg._system import ShiftedSystem

SIZE = 300
X, y = wave(SIZE, 4)
RHS, ONES = y[None] / np.linalg.norm(y), np.ones(SIZE)


def matrix_of(kernel, data=X):
    return GramMatrix(kernel._bind(data, None), np.ones(len(data)), centred=False)


def solve(alphas, method, kernel=None, data=X, tol=1e-6, **options):
    matrix, rhs = matrix_of(kernel or RBF(), data), RHS.repeat(len(alphas), 0)
    return solve_shifted(matrix, np.array(alphas, float), rhs, tol, method=method, **options)


def residuals(kernel, alphas, x, data=X):
    differences = x @ plain_gram(kernel, data) + np.reshape(alphas, (-1, 1)) * x - RHS
    return np.linalg.norm(differences, axis=1)


def plain_iteration(**options):
    return ConjugateGradients(Preconditioner(0, 0), **options)


class Hopeful(Preconditioner):
    def design(self, system, max_cost):
        return (
            super().design(system)._replace(step_cost=DirectCholesky().cost(system.part([0])) / 20)
        )


def slow_iteration():
    return ConjugateGradients(Hopeful(SIZE // 3, 0), hands_over=True)


class Failing:
    def __init__(self, error):
        self.error = error

    def solve(self, system):
        raise self.error


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize(
    "make_method",
    [
        DirectCholesky,
        PrimalCholesky,
        PrimalSVD,
        ConjugateGradients,
        lambda: Eigendecomposition(lambda system: system.matrix.eigenpairs(SIZE)),
        lambda: Eigendecomposition(Preconditioner(20).eigenpairs),
    ],
)
def test_every_method_solves_a_weighted_system(make_method, centred):
    weights, alphas = np.linspace(0.5, 2, SIZE), np.array([1e-4, 2, 1e-4])
    P = np.eye(SIZE) - centred * np.sqrt(np.outer(weights, weights)) / weights.sum()
    F, rhs = P @ (np.sqrt(weights)[:, None] * X), np.array([y, 1e6 * y**2, 0 * y]) @ P
    matrix = gram_matrix(Linear(), X, weights, centred=centred)
    found = solve_shifted(matrix, alphas, rhs, 1e-8, method=make_method())
    for x, alpha, b in zip(found.x, alphas, rhs, strict=True):
        expected = np.linalg.solve(F @ F.T + alpha * np.eye(SIZE), b)
        assert_allclose(x, expected, atol=1e-8 * np.linalg.norm(expected))
    assert found.residual <= 1e-8


@pytest.mark.parametrize(
    ("kernel", "size", "alpha", "expected"),
    [
        (RBF(), 100, 1, [DirectCholesky]),
        (Linear(), 100, 1, [PrimalCholesky, DirectCholesky]),
        (RBF(), 5000, 1, [ConjugateGradients, DirectCholesky]),
        (RBF(), 5000, 0, [Eigendecomposition, DirectCholesky]),
        (RBF(), 10_000, 1, [ConjugateGradients, DirectCholesky, ConjugateGradients]),
        (RBF(), 24_001, 1, [ConjugateGradients]),
    ],
)
def test_the_plan_suits_the_size_and_takes_no_entry_off_the_diagonal(kernel, size, alpha, expected):
    matrix = gram_matrix(kernel, wave(size)[0], np.ones(size), centred=False)
    matrix.multiply = matrix.uncentred_block = None
    system = ShiftedSystem(matrix, np.array([alpha]), np.eye(1, size), 1e-6, 1e-6)
    assert list(map(type, plan(system, Preconditioner()))) == expected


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
    found = solve([alpha], plain_iteration(), kernel, data, tol=1e-9)
    true = residuals(kernel, alpha, found.x, data)
    assert true <= 1e-9
    assert_allclose(found.residuals, true, atol=1e-11)


def test_more_iterations_never_give_a_greater_residual():
    """Here the residual of plain conjugate gradients rises far above 1."""
    counts = [1, 2, 3, 5, 10, 20, 49, 50, 51, 100, 101, 200]
    found = [solve([1e-9], plain_iteration(max_iterations=count), tol=1e-9) for count in counts]
    true = np.concatenate([residuals(RBF(), 1e-9, each.x) for each in found])
    assert_allclose([each.residual for each in found], true, rtol=1e-8)
    assert true[0] < 1
    assert (np.diff(true) <= 0).all()


@pytest.mark.parametrize(
    ("alphas", "method"), [([1], "cg"), ([1e-8], "cholesky"), ([1, 1e-8, 1e-7], "cholesky")]
)
def test_slow_iterations_hand_over_to_cholesky(alphas, method):
    solved = solve(alphas, [slow_iteration(), DirectCholesky(), Failing(AssertionError)])
    assert solved.method == method
    assert 0 < solved.iterations < 50
    assert (residuals(RBF(), alphas, solved.x) <= 1e-6).all()


def test_a_tiny_alpha_is_solved_as_well_after_a_hand_over_as_directly():
    handed_over = solve([1e-11], [slow_iteration(), DirectCholesky()])
    direct = solve([1e-11], DirectCholesky())
    assert handed_over.iterations > direct.iterations == 0
    assert_allclose(handed_over.x, direct.x)


@pytest.mark.parametrize("error", [MemoryError, NotPositiveDefinite])
def test_the_iteration_goes_on_where_cholesky_cannot_take_over(error):
    first = slow_iteration()
    assert solve([1e-5], first).residual > 1e-6
    solved = solve([1e-5], [first, Failing(error), ConjugateGradients(first.preconditioner)])
    assert solved.method == "cg"
    assert residuals(RBF(), 1e-5, solved.x) <= 1e-6


@pytest.mark.parametrize(("kernel", "method"), [(Polynomial(2), "cg"), (RBF(), "cholesky")])
def test_no_iteration_is_spent_where_the_first_factor_predicts_too_many(kernel, method):
    data, target = wave(2000, 4)
    solved = solve_shifted(matrix_of(kernel, data), np.array([1e-6]), target[None], 1e-6)
    assert (solved.method, solved.iterations > 0) == (method, method == "cg")


def test_a_singular_system_gets_a_larger_factor_than_the_first(monkeypatch):
    data = np.random.default_rng(0).normal(size=(5000, 9))
    features, target = Polynomial(3).features(data), np.sin(data[:, 0])
    monkeypatch.delattr(GramMatrix, "eigenpairs")
    solved = solve_shifted(matrix_of(Polynomial(3), data), np.zeros(1), target[None], 1e-6)
    assert solved.singular
    fitted = features @ np.linalg.lstsq(features, target, rcond=None)[0]
    assert_allclose(solved.x[0] @ features @ features.T, fitted, atol=1e-7)


@pytest.mark.parametrize("method", [DirectCholesky, ConjugateGradients])
def test_an_indefinite_system_is_decomposed_unless_it_must_be_definite(method, monkeypatch):
    solved = solve([0.1], method(), Sigmoid(1, -1))
    assert solved.method == "eigen"
    assert residuals(Sigmoid(1, -1), 0.1, solved.x) <= 1e-10
    monkeypatch.delattr(GramMatrix, "eigenpairs")
    with pytest.raises(NotPositiveDefinite):
        solve([0.1], method(), Sigmoid(1, -1), definite=True)


def test_a_singular_system_of_low_rank_is_not_definite():
    method = Eigendecomposition(Preconditioner(20).eigenpairs)
    assert solve([0], method, Linear()).singular
    with pytest.raises(NotPositiveDefinite):
        solve([0], method, Linear(), definite=True)


def test_a_good_start_saves_iterations_and_a_bad_one_does_no_harm():
    rhs, alphas = 1e3 * RHS, np.array([0.1])
    exact = np.linalg.solve(plain_gram(RBF(), X) + 0.1 * np.eye(SIZE), rhs.T).T
    found = [
        solve_shifted(matrix_of(RBF()), alphas, rhs, 1e-8, method=plain_iteration(), start=start)
        for start in (exact, (1 + 1e-6) * exact, None, 1e4 * ONES[None])
    ]
    assert found[0].iterations == 0 < found[1].iterations < found[2].iterations / 2
    for each in found:
        assert residuals(RBF(), 0.1, each.x / 1e3) <= 1e-8


@pytest.mark.parametrize("centred", [False, True])
def test_a_kept_preconditioner_serves_other_weights_without_another_factor(centred):
    data, target = wave(2000, 2)
    operator, kept, found = RBF()._bind(data, None), Preconditioner(100, 0), []
    for seed, preconditioner in [(0, kept), (1, kept), (1, Preconditioner(100, 0))]:
        weights = np.random.default_rng(seed).uniform(0.01, 1, len(data))
        matrix = GramMatrix(operator, weights, centred=centred)
        if seed and preconditioner is kept:
            assert matrix.typical_float32_error > 0  # This takes the only entries that it may.
            matrix.uncentred_block = None
        rhs = matrix.project(target[None])
        method = ConjugateGradients(preconditioner)
        found.append(solve_shifted(matrix, np.full(1, 0.01), rhs, 1e-6, method=method))
    assert 0 < found[1].iterations <= 2.5 * found[2].iterations < 25
    assert_allclose(found[1].x, found[2].x, atol=2e-6 * np.linalg.norm(rhs) / 0.01)


@pytest.mark.parametrize(
    ("weights", "alpha"),
    [(np.arange(2000) % 2, 1), (np.ones(2000), 1e-7)],
    ids=["samples", "precision"],
)
def test_a_preconditioner_that_cannot_serve_is_computed_again(weights, alpha):
    (data, target), used = wave(2000, 4), ConjugateGradients()
    solve_shifted(matrix_of(RBF(), data), np.array([0.01]), target[None], 1e-6, method=used)
    assert used.preconditioner._kept.factor.dtype == np.float32
    matrix = GramMatrix(RBF()._bind(data, None), 1.0 * weights, centred=False)
    found, expected = (
        solve_shifted(matrix, np.array([alpha]), target[None, weights > 0], 1e-6, method=method).x
        for method in (used, ConjugateGradients())
    )
    assert_array_equal(found, expected)
