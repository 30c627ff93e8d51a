"""The gradient of weighted sums of kernel values in the features of a sample.

For k = f(u), it is sum_j weight_j f'(u_j) du_j/dx. The core's table gives f', and the metric du/dx.
In an expression, the chain rule multiplies each f' by a factor, which is itself an operator.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._runtime.slices import slices
from kernelcore._validation.references import References
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._bounded import Bounded
from kernelcore.kernels._columns import positions_in
from kernelcore.kernels._expressions import Constant, Exp, Normalized, Power, Product, Scaled, Sum
from kernelcore.kernels._input_maps import OnColumns
from kernelcore.kernels._kernel import Kernel
from kernelcore.kernels._noise import White
from kernelcore.kernels._rows import Formula, as_dense
from kernelcore.kernels._translated import Translated
from kernelcore.kernels._vector import VectorKernel

# The rows are taken in chunks of this many slopes or entries of the gradient.
_CHUNK_ENTRIES = 2**21
# The gradient of k(x, x) is taken from the diagonals of blocks of this size.
_DIAGONAL_BLOCK = 96


class Weights(NamedTuple):
    """The weight of k(x_i, y_j) in sum m is coefficients[m, j] scale factor[i, j] by_pair[i, j].

    `coefficients` may be sparse. `factor` and `by_pair` may be None, which stands for ones.
    """

    coefficients: Any
    by_pair: Array | None = None
    factor: core.Operator | None = None
    scale: float = 1.0

    def times(self, factor: core.Operator) -> "Weights":
        return self._replace(factor=core.product(self.factor, factor) if self.factor else factor)


def input_gradients(
    kernel: Kernel, X: Samples, Y: References, coefficients: Any
) -> Iterator[tuple[slice, Array]]:
    """Yield chunks of X, with the gradients of each sum_j coefficients[m, j] k(x, y_j) there.

    They have the shape (rows, features, sums), and are dense and in float64.
    """
    count, width = X.shape[0], X.shape[1] * coefficients.shape[0]
    for part in slices(count, _CHUNK_ENTRIES // width):
        rows = X if part.stop - part.start >= count else take(X, np.arange(count)[part])
        yield part, weighted_gradients(kernel, rows, Y, Weights(coefficients))


def weighted_gradients(kernel: Kernel, X: Samples, Y: Samples, weights: Weights) -> Array:
    """Return those gradients for any weights. `Y` is `References`. A cusp has the slope 0."""
    if isinstance(kernel, VectorKernel):
        return _of_formula(kernel, X, Y, weights)
    if isinstance(kernel, Scaled):
        scaled = weights._replace(scale=weights.scale * kernel._factor)
        return weighted_gradients(kernel._inner, X, Y, scaled)
    if isinstance(kernel, Sum):
        return np.add(*(weighted_gradients(term, X, Y, weights) for term in kernel._children()))
    if isinstance(kernel, Product):
        first, second = kernel._children()
        return np.add(
            weighted_gradients(first, X, Y, weights.times(second._bind(X, Y))),
            weighted_gradients(second, X, Y, weights.times(first._bind(X, Y))),
        )
    if isinstance(kernel, Power):
        lower = weights.times(core.power(kernel._inner._bind(X, Y), 1, max(kernel.exponent - 1, 0)))
        scaled = lower._replace(scale=weights.scale * kernel.exponent)
        return weighted_gradients(kernel._inner, X, Y, scaled)
    if isinstance(kernel, Exp):
        return weighted_gradients(kernel._inner, X, Y, weights.times(kernel._bind(X, Y)))
    if isinstance(kernel, Normalized):
        return _of_normalized(kernel, X, Y, weights)
    if isinstance(kernel, Bounded | Translated):
        return weighted_gradients(kernel._inner, *kernel._map_arguments(X, Y), weights)
    gradients = np.zeros((*X.shape, weights.coefficients.shape[0]))
    if isinstance(kernel, OnColumns):
        left, right = kernel._map_arguments(X, Y)
        if isinstance(left, list) and not isinstance(kernel._inner, Constant | White):
            raise ValueError(f"{kernel!r} reads no column of numbers, so it has no gradient.")
        positions = positions_in(X, kernel.columns, Y.samples)
        inner = weighted_gradients(kernel._inner, left, right, weights)
        np.add.at(gradients.swapaxes(0, 1), positions, inner.swapaxes(0, 1))
    elif not isinstance(kernel, Constant | White):
        raise ValueError(
            f"The gradient of {kernel!r} is not known. It is for the kernels on vectors, and for "
            "their sums, products, powers, exponentials, normalisations and on()."
        )
    return gradients


def diagonal_gradients(kernel: Kernel, X: Samples) -> Array:
    """Return the gradient of each k(x, x), which is twice that in the first argument."""
    gradients = np.zeros(X.shape)
    leaves = [leaf for leaf in kernel._parts() if not leaf._operands]
    if any(np.isinf(leaf._max_diagonal()) for leaf in leaves):  # The others have a constant one.
        for part in slices(len(gradients), _DIAGONAL_BLOCK):
            count = num_samples(rows := take(X, np.arange(len(gradients))[part]))
            weights = Weights(np.ones((1, count)), np.eye(count), scale=2)
            gradients[part] = weighted_gradients(kernel, rows, References(rows), weights)[..., 0]
    return gradients


def _of_normalized(kernel: Normalized, X: Samples, Y: References, weights: Weights) -> Array:
    """With n = k / sqrt(k_xx k_zz), the gradient is k' / sqrt(k_xx k_zz) - n k_xx' / (2 k_xx)."""
    inner, ones = kernel._inner._bind(X, Y), core.power(kernel._bind(X, Y), 1, 0)
    left, right = (
        np.divide(1, np.sqrt(norms), out=np.zeros(len(norms)), where=norms > 0)
        for norms in (inner.diagonal().clip(min=0), inner.diagonal(right=True).clip(min=0))
    )
    scaled = weights.times(core.rescaled(ones, left, right))
    gradients = weighted_gradients(kernel._inner, X, Y, scaled)
    if (slopes := diagonal_gradients(kernel._inner, X) * left[:, None] ** 2 / 2).any():
        values = weights.times(kernel._bind(X, Y))
        assert values.factor is not None
        if weights.by_pair is None:
            sums = values.factor.apply(core.Coefficients(as_dense(weights.coefficients)))
        else:
            sums = (weights.coefficients @ (values.factor.block() * weights.by_pair).T).T
        gradients -= weights.scale * slopes[:, :, None] * sums[:, None]
    return gradients


class _Vectors(NamedTuple):
    """The rows y_j as the core sees them: as they are, and with the features as rows if dense."""

    formula: Formula
    rows: Samples
    transposed: Array | None

    @classmethod
    def of(cls, kernel: VectorKernel, Y: Samples) -> "_Vectors":
        formula, rows, _ = kernel._formula_and_rows(Y, None)
        rows = formula.transform.rows_for_core(rows).astype(float, copy=False)
        if sp.issparse(rows) and formula.metric in ("dot", "squared"):
            return cls(formula, rows, None)
        return cls(formula, rows, np.ascontiguousarray(as_dense(rows).T))


def _of_formula(kernel: VectorKernel, X: Samples, Y: References, weights: Weights) -> Array:
    slopes = weights.times(core.argument_slopes(kernel._bind(X, Y))).factor
    assert slopes is not None
    formula, rows, transposed = Y.derived((kernel, _Vectors), lambda own: _Vectors.of(kernel, own))
    X = formula.transform.rows_for_core(kernel._rows(X, "X")).astype(float, copy=False)
    metric, coefficients = formula.metric, weights.coefficients
    gradients = np.empty((coefficients.shape[0], *X.shape))
    # One product with the operator is cheapest, once the queries outnumber the vectors it needs.
    is_product = (
        metric in ("dot", "squared") and weights.by_pair is None and X.shape[0] > X.shape[1]
    )
    if is_product and transposed is not None:
        for m in range(len(gradients)):
            gradients[m] = _by_product(slopes, metric, as_dense(X), transposed, coefficients, m)
    else:
        for part in slices(X.shape[0], _CHUNK_ENTRIES // slopes.columns):
            S = slopes.block(np.arange(X.shape[0])[part])
            if weights.by_pair is not None:
                S *= weights.by_pair[part]
            for m in range(len(gradients)):
                c = np.ascontiguousarray(as_dense(coefficients[m : m + 1])[0])
                if transposed is None:
                    gradients[m, part] = _of_sparse(metric, X[part], S * c, rows)
                else:
                    queries = np.ascontiguousarray(as_dense(X[part]))
                    gradients[m, part] = core.metric_gradients(metric, queries, S, c, transposed)
    gammas = 1.0 if formula.gammas is None else formula.gammas
    gradients *= weights.scale * formula.gamma ** core.gamma_power(formula.name) * gammas
    return formula.transform.pull_back(gradients).transpose(1, 2, 0)


def _by_product(
    slopes: core.Operator, metric: str, X: Array, transposed: Array, coefficients: Any, m: int
) -> Array:
    """The squared metric's differences are expanded about the vectors' mean, lest they cancel."""
    c = as_dense(coefficients[m : m + 1])[0]
    used = np.flatnonzero(c)
    if not len(used):
        return np.zeros(X.shape)
    c, vectors = c[used], transposed[:, used]
    if metric == "dot":
        return slopes.apply(core.Coefficients(c * vectors), None, used)
    centre = vectors.mean(axis=1)
    sums = slopes.apply(
        core.Coefficients(np.vstack([c, c * (vectors - centre[:, None])])), None, used
    )
    return 2 * (sums[:, :1] * (X - centre) - sums[:, 1:])


def _of_sparse(metric: str, X: Samples, S: Array, Y: Samples) -> Array:
    gradients = S @ Y
    if metric == "squared":
        entries = sp.coo_array(X)
        gradients[entries.row, entries.col] -= S.sum(axis=1)[entries.row] * entries.data
        gradients *= -2
    return gradients
