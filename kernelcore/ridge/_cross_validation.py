"""The held-out squared errors of kernel ridge regression under one kernel, for several alphas.

A result has a row for each alpha, and a column for each fold or each sample that was left out. The
columns are scaled so that the mean of a row is the weighted mean squared error.
"""

from collections.abc import Callable

import numpy as np

from kernelcore._native import core
from kernelcore._search.subsets import Splits
from kernelcore._validation.targets import as_weights
from kernelcore._validation.types import Array
from kernelcore.linalg import (
    Eigenpairs,
    FactoredMatrix,
    Method,
    NotPositiveDefinite,
    Solution,
    inverse_diagonal_cost,
    require_solved,
    solve_shifted,
    solve_with_inverse_diagonal,
    warn_if_inexact,
)
from kernelcore.ridge._primal import decompose, solve_ridge
from kernelcore.ridge._system import RidgeSystem

# Solving one fold takes about as long as this many products with the whole matrix.
_PASSES_PER_FOLD = 20
# One minus a sample's leverage has lost six digits at this size.
_MIN_NULL_DIAGONAL = 1e-6
# An alpha of this many times the rounding errors of the matrix leaves Cholesky enough digits.
MIN_ALPHA_TO_NOISE = 1e4


class CrossValidation:
    """Scores alphas, and then solves the whole system with what the scoring has left."""

    def __init__(self, system: RidgeSystem, tol: float, on_fit: Callable[[], None]) -> None:
        self.system, self._tol, self._on_fit = system, tol, on_fit
        self._decomposition: tuple[Eigenpairs, Method] | None = None
        self._solutions: dict[float, Array] = {}

    def fold_errors(self, alphas: Array, splits: Splits) -> Array:
        """Score on splits into training and test samples.

        A fold is the same matrix with a weight of zero on the samples that it does not train on.
        All its alphas are solved together, so that they share each pass over the matrix.
        """
        matrix, y, weights, tol = self.system.matrix, self.system.y, self.system.weights, self._tol
        if not (test_weight := sum(weights[test].sum() for _, test in splits)):
            raise ValueError("cv holds out no sample of non-zero weight.")
        passes = _PASSES_PER_FOLD * sum((len(train) / len(y)) ** 2 for train, _ in splits)
        matrix.prepare_products(passes, len(alphas), float32=True)
        errors = []
        for train, test in splits:
            fold_weights = as_weights(weights * np.bincount(train, minlength=len(y)), len(y))
            fold = RidgeSystem(matrix.reweighted(fold_weights), y, fold_weights)
            solution = solve_ridge(fold, alphas.repeat(y.shape[1]), tol)
            coefficients, intercepts = fold.coefficients_and_intercepts(solution)
            if isinstance(matrix, FactoredMatrix) and solution.primal_weights is not None:
                sums = matrix.X[test] @ solution.primal_weights.T
            else:
                warn_if_inexact(solution, tol)
                used = fold.matrix.samples
                sums = matrix.operator.apply(core.Coefficients(coefficients[:, used]), test, used)
            residuals = (sums + intercepts).reshape(-1, len(alphas), y.shape[1]) - y[test][:, None]
            errors.append(weights[test] @ (residuals**2).mean(axis=2))
            self._on_fit()
        return np.transpose(errors) * (len(splits) / test_weight)

    def leave_one_out_errors(self, alphas: Array) -> Array:
        """Score by one eigendecomposition, or by a Cholesky factor for each alpha if cheaper.

        With G = P (A + alpha I)^-1 P, the weighted held-out residual of sample i is (G b)_i / G_ii.
        """
        matrix = self.system.matrix
        if (squares := self._squares_by_cholesky(alphas)) is None:
            self._decomposition = self._decomposition or decompose(matrix, alphas)
            squares = _squares_by_eigenpairs(self.system, self._decomposition[0], alphas)
        self._on_fit()
        return squares * (matrix.size / (matrix.sqrt_weights**2).sum())

    def _squares_by_cholesky(self, alphas: Array) -> Array | None:
        matrix, squares = self.system.matrix, []
        if (
            self._decomposition
            or matrix.eigenpairs_cost(matrix.size) < len(alphas) * inverse_diagonal_cost(matrix)
            or alphas.min() < MIN_ALPHA_TO_NOISE * matrix.noise_floor
        ):
            return None
        for alpha in alphas.tolist():
            try:
                x, diagonal = solve_with_inverse_diagonal(matrix, alpha, self.system.rhs)
            except NotPositiveDefinite:
                return None
            self._solutions[alpha] = x
            squares.append(((x / diagonal) ** 2).mean(axis=0))
        return np.array(squares)

    def solve(self, alpha: float) -> Solution:
        system, tol, alphas = self.system, self._tol, np.full(len(self.system.rhs), alpha)
        if alpha in self._solutions:
            return Solution(self._solutions[alpha], "cholesky", np.full(len(alphas), np.nan))
        if self._decomposition:
            method = self._decomposition[1]
            solution = solve_shifted(system.matrix, alphas, system.rhs, tol, method=method)
        else:
            solution = solve_ridge(system, alphas, tol)
        if solution.singular or not self._decomposition:
            require_solved(solution, alphas, tol)
        return solution


def _squares_by_eigenpairs(system: RidgeSystem, pairs: Eigenpairs, alphas: Array) -> Array:
    """Return the squared leave-one-out residuals, from all non-zero eigenpairs of the matrix.

    The code multiplies both G b and G_ii by alpha, and uses

        alpha G = sum_j alpha / (value_j + alpha) v_j v_j' + N,

    where N projects onto the part of the range of P that the given eigenvectors do not span.
    """
    matrix = system.matrix
    vectors = matrix.project(pairs.vectors)
    coordinates, squared_vectors = system.rhs @ vectors.T, vectors**2
    # These are the diagonal of N, and N b for each target.
    null_diagonal, null_rhs = np.zeros(matrix.size), np.zeros_like(system.rhs)
    if len(pairs.values) < matrix.max_rank:
        null_diagonal = 1 - squared_vectors.sum(axis=0) - (0 if matrix.u is None else matrix.u**2)
        null_rhs = system.rhs - coordinates @ vectors
        # These differences cancel for an outlier. As N = N N', its row of N gives them accurately.
        outliers = np.flatnonzero(null_diagonal < _MIN_NULL_DIAGONAL)
        rows = matrix.project(1.0 * (outliers[:, None] == np.arange(matrix.size)))
        rows -= vectors[:, outliers].T @ vectors
        null_diagonal[outliers], null_rhs[:, outliers] = (rows**2).sum(axis=1), null_rhs @ rows.T
    # An indefinite kernel can have the eigenvalue -alpha. The error of that alpha is infinite.
    with np.errstate(divide="ignore", invalid="ignore"):
        filters = alphas[:, None] / (pairs.values + alphas[:, None])
        diagonals = filters @ squared_vectors + null_diagonal
        squares = sum(
            ((filters * Vb @ vectors + Nb) / diagonals) ** 2
            for Vb, Nb in zip(coordinates, null_rhs, strict=True)
        )
    return np.nan_to_num(squares / len(coordinates), nan=np.inf, posinf=np.inf)
