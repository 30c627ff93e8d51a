"""The held-out mean squared error of kernel ridge regression, for several values of alpha."""

from typing import Any

import numpy as np

from kernelcore._native import core
from kernelcore._runtime.progress import Report
from kernelcore._validation.targets import as_weights
from kernelcore._validation.types import Array
from kernelcore.linalg import Eigenpairs, FactoredMatrix, warn_if_inexact
from kernelcore.ridge._primal import solve_ridge
from kernelcore.ridge._system import RidgeSystem

# Solving one fold takes about as long as this many products with the whole matrix.
_PASSES_PER_FOLD = 20
# One minus a sample's leverage has lost six digits at this size.
_MIN_NULL_DIAGONAL = 1e-6


def fold_errors(
    system: RidgeSystem, alphas: Array, splits: list[Any], tol: float, report: Report | None
) -> Array:
    """Return the error of each alpha over the splits into training and test samples.

    A fold is the same matrix with a weight of zero on the samples that it does not train on. All
    its alphas are solved together, so that they share each pass over the matrix.
    """
    matrix, y, weights = system.matrix, system.y, system.weights
    all_samples = np.arange(len(y))
    squared_errors, test_weight = np.zeros(len(alphas)), 0.0
    matrix.prepare_products(_PASSES_PER_FOLD * len(splits), len(alphas), float32=True)
    for done, (train, test) in enumerate(splits, 1):
        multiplicities = np.bincount(all_samples[train], minlength=len(y))
        fold_weights = as_weights(weights * multiplicities, len(y))
        fold = RidgeSystem(matrix.reweighted(fold_weights), y, fold_weights)
        solution = solve_ridge(fold, alphas.repeat(y.shape[1]), tol)
        coefficients, intercepts = fold.coefficients_and_intercepts(solution)
        if isinstance(matrix, FactoredMatrix) and solution.primal_weights is not None:
            sums = matrix.X[all_samples[test]] @ solution.primal_weights.T
        else:
            warn_if_inexact(solution, tol)
            sums = matrix.operator.apply(core.Coefficients(coefficients), all_samples[test])
        residuals = (sums + intercepts).reshape(-1, len(alphas), y.shape[1]) - y[test][:, None]
        squared_errors += weights[test] @ (residuals**2).mean(axis=2)
        test_weight += weights[test].sum()
        if report:
            report(done, 0)
    if test_weight == 0:
        raise ValueError("cv holds out no sample of non-zero weight.")
    return squared_errors / test_weight


def leave_one_out_errors(system: RidgeSystem, pairs: Eigenpairs, alphas: Array) -> Array:
    """Return the leave-one-out error of each alpha, from all non-zero eigenpairs of the matrix.

    With G = P (A + alpha I)^-1 P, the weighted held-out residual of sample i is (G b)_i / G_ii.
    The code multiplies both by alpha, and uses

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
        squared_errors = sum(
            (((filters * Vb @ vectors + Nb) / diagonals) ** 2).sum(axis=1)
            for Vb, Nb in zip(coordinates, null_rhs, strict=True)
        )
    errors = squared_errors / len(coordinates) / (matrix.sqrt_weights**2).sum()
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
