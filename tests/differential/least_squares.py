"""Linear ridge regression by QR factorisations, which never square the columns' scales."""

import numpy as np
from differential.rounding import EPS, OTHER_OPERATIONS
from scipy.linalg import qr, solve_triangular


def linear_ridge(problem, weights, alpha, intercept):
    """The predictions for the queries, and how far rounding each column can move them.

    With H = F'F + alpha I and r = b - F w, a change of F and b moves w by
    H^-1 (dF' r - F' dF w + F' db), to first order.
    """
    rows = np.flatnonzero(weights)
    X, y, roots = problem.X[rows], problem.targets[rows], np.sqrt(weights[rows])
    shares = intercept * weights[rows] / weights.sum()
    centre, mean = shares @ X, shares @ y
    F, b, queries = roots[:, None] * (X - centre), roots * (y - mean), problem.queries - centre
    sizes = np.linalg.norm(roots[:, None] * X, axis=0)

    # w lies in the span of the rows. Sorting and pivoting make QR accurate for each column of F.
    order = np.argsort(-np.abs(F).max(axis=0))
    basis, reduced, pivots = qr(F[:, order].T, mode="economic", pivoting=True)
    basis, reduced = basis[np.argsort(order)], reduced[:, np.argsort(pivots)].T
    Q, R = qr(np.vstack([reduced, np.sqrt(alpha) * np.eye(basis.shape[1])]), mode="economic")
    Q = Q[: len(rows)]
    w = basis @ solve_triangular(R, b @ Q)
    residual = np.linalg.norm(b - Q @ (b @ Q))

    half = solve_triangular(R, (queries @ basis).T, trans="T")
    inverse = basis @ solve_triangular(R, half)  # H^-1 times each query
    if basis.shape[1] < len(basis):
        inverse += (queries - queries @ basis @ basis.T).T / alpha
    influence = np.linalg.norm(Q @ half, axis=0) + intercept / np.linalg.norm(roots)
    moved = residual * (sizes @ np.abs(inverse)) + np.abs(problem.queries) @ np.abs(w)
    moved += influence * (sizes @ np.abs(w) + np.linalg.norm(roots * y))
    return queries @ w + mean, (len(w) + OTHER_OPERATIONS) * EPS * moved
