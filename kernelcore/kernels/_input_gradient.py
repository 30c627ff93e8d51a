"""The gradient of a weighted sum of kernel values in the features of a sample.

For k = f(u), it is sum_j weight_j f'(u_j) du_j/dx. The core's table gives f', and the metric du/dx.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._runtime.slices import slices
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._rows import Formula, as_dense, bind_mapped_rows

# The rows are taken in chunks of this many slopes or entries of the gradient.
_CHUNK_ENTRIES = 2**21


def input_gradients(
    formula: Formula, X: Samples, Y: Samples, weights: Array
) -> Iterator[tuple[slice, Array]]:
    """Yield chunks of X, with the gradient in each x_i of sum_j weights_ij k(x_i, y_j)."""
    X, Y = (formula.transform.rows_for_core(rows).astype(float, copy=False) for rows in (X, Y))
    operator, metric = bind_mapped_rows(formula, X, Y), formula.metric
    gammas = 1.0 if formula.gammas is None else formula.gammas
    factors = formula.gamma ** core.gamma_power(formula.name) * gammas
    # The squared metric's differences are expanded, which cancels far from the origin.
    centre = Y.mean(axis=0) if metric == "squared" and not sp.issparse(Y) else None
    Y = Y if centre is None else Y - centre
    weights = np.broadcast_to(weights, (operator.rows, operator.columns))
    for part in slices(operator.rows, max(1, _CHUNK_ENTRIES // max(Y.shape))):
        slopes = core.slope_block(operator, np.arange(operator.rows)[part])
        slopes *= weights[part]
        rows = X[part] if centre is None else as_dense(X[part]) - centre
        gradients = _METRICS[metric](slopes, rows, Y)
        gradients *= factors
        yield part, formula.transform.pull_back(gradients)


def _of_squares(slopes: Array, X: Samples, Y: Samples) -> Array:
    gradients, totals = slopes @ Y, slopes.sum(axis=1)
    if sp.issparse(X):
        entries = X.tocoo()
        gradients[entries.row, entries.col] -= totals[entries.row] * entries.data
    else:
        gradients -= totals[:, None] * X
    gradients *= -2
    return gradients


def _of_manhattan(slopes: Array, X: Samples, Y: Samples) -> Array:
    return np.transpose([(slopes * np.sign(x - y)).sum(axis=1) for x, y in _features(X, Y)])


def _of_chi_squared(slopes: Array, X: Samples, Y: Samples) -> Array:
    """The term (x - y)^2 / (x + y) has the slope q (2 - q), where q = (x - y) / (x + y)."""
    ratios = ((x - y) / (x + y).clip(min=5e-324) for x, y in _features(X, Y))
    return np.transpose([(slopes * q * (2 - q)).sum(axis=1) for q in ratios])


def _features(X: Samples, Y: Samples) -> Iterator[tuple[Array, Array]]:
    """Yield each feature of X as a column, and of Y as a row."""
    return zip(as_dense(X).T[:, :, None], as_dense(Y).T, strict=True)


# Each gives sum_j slopes_ij ds(x_i, y_j)/dx_i for the metric's sum s.
_METRICS = {
    "dot": lambda slopes, X, Y: slopes @ Y,
    "squared": _of_squares,
    "manhattan": _of_manhattan,
    "chi_squared": _of_chi_squared,
}
