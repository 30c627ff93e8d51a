"""Checks of fitted models in float64, from their coefficients and scikit-learn's kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from problems import Matrix
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels

# Twice the solvers' default tolerance.
MAX_KKT_GAP = 2e-3
# A decision value this near zero may fall on either side.
TIE = 1e-7
BLOCK_ROWS = 500


@dataclass(frozen=True)
class Check:
    passed: bool
    note: str

    def __and__(self, other: "Check") -> "Check":
        return Check(self.passed and other.passed, f"{self.note}, {other.note}")


def at_most(name: str, value: float, limit: float) -> Check:
    """Check that `value` is at most `limit`. NaN fails."""
    return Check(bool(value <= limit), f"{name} {value:.2g}")


def close(found: NDArray, exact: NDArray, limit: float) -> Check:
    return at_most("relative error", abs(found - exact).max() / abs(exact).max(), limit)


def log_loss_near_peer(
    y: NDArray, ours: NDArray, theirs: NDArray, classes: NDArray, ratio: float, slack: float = 0
) -> Check:
    """Compare our probabilities with a peer's, which differ by chance since their folds do."""
    known = np.isin(y, classes)
    loss, other = (log_loss(y[known], P[known], labels=classes) for P in (ours, theirs))
    return Check(bool(loss <= ratio * other + slack), f"log loss {loss:.3f} against {other:.3f}")


def kernel_blocks(model: Any, A: Matrix, B: Matrix) -> Iterator[NDArray]:
    """The kernel matrix in blocks of rows. The model's `gamma` must be a number, if it is used."""
    constants = {name: getattr(model, name) for name in ("gamma", "degree", "coef0")}
    B = B.astype(float)
    for start in range(0, A.shape[0], BLOCK_ROWS):
        rows = A[start : start + BLOCK_ROWS].astype(float)
        yield pairwise_kernels(rows, B, model.kernel, filter_params=True, **constants)


def kernel_product(model: Any, A: Matrix, B: Matrix, coefficients: NDArray) -> NDArray:
    return np.concatenate([K @ coefficients for K in kernel_blocks(model, A, B)])


def _dual_coef(model: Any) -> NDArray:
    dual_coef = model.dual_coef_
    return np.asarray(dual_coef.toarray() if sp.issparse(dual_coef) else dual_coef, float)


def _expansion(model: Any, X: Matrix, queries: Matrix) -> NDArray:
    """The decision function of a regressor or a one-class SVM."""
    return (
        kernel_product(model, queries, X[model.support_], _dual_coef(model)[0])
        + model.intercept_[0]
    )


def _sign_convention(model: Any) -> int:
    """With two classes, scikit-learn's signs favour the second; with more, a pair's first."""
    return -1 if len(model.classes_) == 2 else 1


def _pair_values(model: Any, X: Matrix, queries: Matrix) -> Iterator[NDArray]:
    """Blocks of (pair, query) decision values, which are positive for a pair's first class."""
    cuts = np.cumsum(model.n_support_)[:-1]
    first, second = np.triu_indices(len(model.classes_), 1)
    class_coefs = np.split(_dual_coef(model), cuts, axis=1)
    for K in kernel_blocks(model, queries, X[model.support_]):
        parts = zip(class_coefs, np.split(K.T, cuts), strict=True)
        sums = np.array([dual_coef @ values for dual_coef, values in parts])
        values = sums[first, second - 1] + sums[second, first] + model.intercept_[:, None]
        yield _sign_convention(model) * values


def _kkt_conditions(
    gradient: NDArray,
    coef: NDArray,
    low: NDArray,
    box_width: float,
    problem: NDArray,
    total: float = 0,
) -> Check:
    """Check the KKT conditions of variables in [low, low + box_width].

    Within each problem they must sum to `total`. `gradient` is the dual's gradient plus the
    intercept. At the optimum it is at most zero where a variable can decrease, and at least zero
    where it can increase.
    """
    position = (coef - low) / box_width
    sums = np.bincount(problem, coef)
    if not (
        abs(position - 0.5).max() <= 0.5 + 1e-6 and abs(sums - total).max() <= 1e-4 * box_width
    ):
        return Check(False, "infeasible coefficients")
    too_high, too_low = np.full((2, len(sums)), -np.inf)
    np.maximum.at(too_high, problem[position > 1e-12], gradient[position > 1e-12])
    np.maximum.at(too_low, problem[position < 1 - 1e-12], -gradient[position < 1 - 1e-12])
    return at_most("KKT gap", np.max([too_high + too_low, too_high, too_low]), MAX_KKT_GAP)


def _classifier_fit(model: Any, X: Matrix, y: NDArray) -> Check:
    # A sample has one variable against each other class, in the order of the rows of dual_coef_.
    count, own = len(model.classes_), np.searchsorted(model.classes_, y)
    other = np.arange(count - 1)[:, None] + (np.arange(count - 1)[:, None] >= own)
    numbers = np.zeros((count, count), int)
    numbers[np.triu_indices(count, 1)] = np.arange(count * (count - 1) // 2)
    pair, sign = (numbers + numbers.T)[own, other], np.sign(other - own)
    coef = np.zeros(pair.shape)
    coef[:, model.support_] = _sign_convention(model) * _dual_coef(model)
    pieces = np.split(pair, np.arange(BLOCK_ROWS, len(y), BLOCK_ROWS), axis=1)
    blocks = zip(_pair_values(model, X, X), pieces, strict=True)
    gradient = np.hstack([np.take_along_axis(values, piece, 0) for values, piece in blocks]) - sign
    low = model.C * np.minimum(sign, 0)
    return _kkt_conditions(gradient.ravel(), coef.ravel(), low.ravel(), model.C, pair.ravel())


def svm_fit(model: Any, X: Matrix, y: NDArray) -> Check:
    """The optimality of an SVR, a OneClassSVM, or the worst pair of classes of an SVC."""
    if hasattr(model, "classes_"):
        return _classifier_fit(model, X, y)
    n, values = len(y), _expansion(model, X, X)
    coef = np.zeros(n)
    coef[model.support_] = _dual_coef(model)[0]
    if type(model).__name__ == "OneClassSVM":
        return _kkt_conditions(values, coef, np.zeros(n), 1, np.zeros(n, int), model.nu * n)
    gradient = np.concatenate([values - y + model.epsilon, values - y - model.epsilon])
    both = np.concatenate([np.maximum(coef, 0), np.minimum(coef, 0)])
    return _kkt_conditions(
        gradient, both, np.repeat([0, -model.C], n), model.C, np.zeros(2 * n, int)
    )


def svm_predictions(model: Any, X: Matrix, queries: Matrix, predictions: NDArray) -> Check:
    """The results of `predict` against those that the coefficients give."""
    if type(model).__name__ == "SVR":
        return at_most("error", abs(predictions - _expansion(model, X, queries)).max(), 1e-4)
    if type(model).__name__ == "OneClassSVM":
        wrong = np.sum(~(predictions * _expansion(model, X, queries) >= -TIE))
        return Check(not wrong, f"{wrong} wrong labels")
    count, winners, ties = len(model.classes_), [], []
    first, second = np.triu_indices(count, 1)
    for values in _pair_values(model, X, queries):
        votes = np.where(values.T > 0, first, second)
        winners += [np.bincount(own, minlength=count).argmax() for own in votes]
        ties.append((abs(values) <= TIE).any(axis=0))
    wrong = np.sum((predictions != model.classes_[winners]) & ~np.concatenate(ties))
    return Check(not wrong, f"{wrong} wrong labels")


def ridge_fit(model: Any, X: Matrix, y: NDArray, alpha: float, limit: float) -> Check:
    residual = kernel_product(model, X, X, model.dual_coef_) + alpha * model.dual_coef_ - y
    return at_most("residual", np.linalg.norm(residual) / np.linalg.norm(y), limit)


def pca_fit(model: Any, X: Matrix, limit: float) -> Check:
    """The pairs must be eigenpairs of the centred matrix, and no larger one may be left in it."""
    K = np.empty((X.shape[0], X.shape[0]))
    for number, block in enumerate(kernel_blocks(model, X, X)):
        K[number * BLOCK_ROWS :][:BLOCK_ROWS] = block
    K -= K.mean(axis=0)
    K -= K.mean(axis=1, keepdims=True)
    vectors, values = model.eigenvectors_.astype(float), model.eigenvalues_.astype(float)
    residual = abs(K @ vectors - vectors * values).max() / values[0]

    # The shift lets ARPACK's relative tolerance be met where nothing is left.
    def deflated(v: NDArray) -> NDArray:
        return (K @ v - vectors @ (values * (vectors.T @ v))) / values[0] + v

    start = np.random.default_rng(0).normal(size=len(K))
    largest_remaining = (
        eigsh(LinearOperator(K.shape, deflated, dtype=float), 1, v0=start, tol=1e-4)[0][0] - 1
    )
    missed = max(largest_remaining - values[-1] / values[0], 0)
    return at_most("residual", residual, limit) & at_most("missed eigenvalue", missed, 1e-3)


def pca_projections(
    model: Any, X: Matrix, queries: Matrix, predictions: NDArray, limit: float
) -> Check:
    vectors, values = model.eigenvectors_.astype(float), model.eigenvalues_
    vectors -= vectors.mean(axis=0)
    training_mean = kernel_product(model, X, X, vectors).mean(axis=0)
    exact = kernel_product(model, queries, X, vectors) - training_mean
    return at_most("error", abs(predictions * np.sqrt(values) - exact).max() / values[0], limit)
