"""Evaluation of a fitted model's kernel expansions, in the dual or the primal form."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._backends.placement import map_query_operators
from kernelcore._native import core
from kernelcore._validation.references import References
from kernelcore._validation.samples import as_vectors, num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.kernels._translated import Translated, is_plain_linear

# This readout returns the sums themselves, and not votes or probabilities.
_RAW_SUMS = core.Readout()
# Primal weights are dense even for sparse samples, so their number is limited to the greater of a
# fixed size and a multiple of the nonzeros that the model already stores.
_MAX_WEIGHTS, _MAX_WEIGHTS_PER_NONZERO = 2**22, 4
# A kernel entry on sparse samples takes as long as one on dense samples with this many features.
_SPARSE_ENTRY_COST = 50


@dataclass(frozen=True)
class Expansions:
    """The dual coefficients of `count` kernel expansions over the same samples."""

    coefficients: core.Coefficients
    count: int
    n_nonzero: int
    # Returns the coefficients as a dense or CSR matrix with a row for each expansion.
    matrix: Callable[[], Any]

    @classmethod
    def of(cls, dual_coef: Array) -> "Expansions":
        return cls(core.Coefficients(dual_coef), len(dual_coef), dual_coef.size, lambda: dual_coef)


class Predictor:
    """Evaluates several kernel expansions f(x) = sum_i c_i k(x, z_i) at once.

    The samples z_i are packed on first use. Under the linear kernel, the primal form f(x) = w.x is
    used instead where that is cheaper. The choice depends on the model alone, so that the result
    for a sample does not depend on its batch. A model that knows its rows w passes them as
    `weights`. With a precomputed kernel, the z_i are indices of training samples.
    """

    def __init__(
        self, kernel: Kernel, samples: Samples, functions: Expansions, weights: Array | None = None
    ) -> None:
        self._kernel, self._functions, self._is_empty = kernel, functions, num_samples(samples) == 0
        self._references = References(samples)
        self._expansion = core.Expansion(functions.coefficients)
        self._weights = None
        if self._is_empty:
            self._weights = core.Weights(np.zeros((1, functions.count)))
        elif weights is not None:
            self._weights = core.Weights(weights.T)
        elif is_plain_linear(kernel):
            self._weights = _primal_weights_if_cheaper(
                self._primal_input(as_vectors(samples, "Y")), functions
            )

    def __call__(self, X: Samples, readout: core.Readout = _RAW_SUMS) -> Array:
        """Evaluate the expansions on samples that the estimator has already validated."""
        if self._weights is not None:
            return self._weights.predict(self._primal_input(X), readout)
        bind, predict = self._kernel._bind, self._expansion.predict
        return map_query_operators(bind, X, self._references, predict, readout)

    def operator(self, X: Samples) -> core.Operator:
        """Return the Gram operator of the queries (rows) and the samples z_i (columns)."""
        return self._kernel._bind(X, self._references)

    def _primal_input(self, X: Samples) -> Samples:
        """Return the rows that the primal weights multiply."""
        if self._is_empty:
            return np.zeros((num_samples(X), 1))
        if isinstance(self._kernel, Translated):
            return as_vectors(self._kernel._translated(X, "X"))
        return X


def _primal_weights_if_cheaper(samples: Samples, functions: Expansions) -> core.Weights | None:
    """Return w = sum_i c_i z_i, or None if the dual form takes less time or far less memory."""
    n_samples, n_features = samples.shape
    if sp.issparse(samples):
        max_weights = max(
            _MAX_WEIGHTS, _MAX_WEIGHTS_PER_NONZERO * (samples.nnz + functions.n_nonzero)
        )
        if n_features * functions.count > max_weights:
            return None
        primal_cost = functions.count * samples.nnz / n_samples
        dual_cost = n_samples * min(n_features, _SPARSE_ENTRY_COST + samples.nnz / n_samples)
    else:
        primal_cost, dual_cost = functions.count * n_features, n_samples * n_features
    if primal_cost > dual_cost + functions.n_nonzero:
        return None
    dual_coef = functions.matrix()
    if dual_coef.shape[1] != n_samples:
        raise ValueError(f"There are {dual_coef.shape[1]} coefficients for {n_samples} samples.")
    weights = _linear_combinations(dual_coef, samples)
    if len(columns := _offset_columns(samples)):
        # The terms c_i z_i would cancel. With o = z_0, w = sum_i c_i (z_i - o) + o sum_i c_i.
        values = samples[:, columns].astype(np.float64)
        values = values.toarray() if sp.issparse(values) else values
        coef_rows = (
            np.split(dual_coef.data, dual_coef.indptr[1:-1])
            if sp.issparse(dual_coef)
            else dual_coef
        )
        coef_sums = [math.fsum(row.tolist()) for row in coef_rows]
        weights[columns] = _linear_combinations(dual_coef, values - values[0]) + np.outer(
            values[0], coef_sums
        )
    return core.Weights(weights)


def _linear_combinations(dual_coef: Any, samples: Samples) -> Array:
    """Return (dual_coef @ samples).T without BLAS, whose sums depend on its thread count."""
    if sp.issparse(samples):
        product = samples.astype(np.float64).T @ dual_coef.T
        return product.toarray() if sp.issparse(product) else product
    dual_coef = (
        dual_coef if sp.issparse(dual_coef) else np.require(dual_coef, np.float64, ["C", "A"])
    )
    return core.Weights(samples).predict(dual_coef, _RAW_SUMS).T


def _offset_columns(samples: Samples) -> Array:
    """Return the columns whose values all lie within a factor of two of each other.

    Differences of such values are exact in floating point (Sterbenz's lemma).
    """
    if sp.issparse(samples):
        dense_columns = np.flatnonzero(np.bincount(samples.indices) == samples.shape[0])
        return dense_columns[_offset_columns(samples[:, dense_columns].toarray())]
    low, high = samples.min(axis=0), samples.max(axis=0)
    return np.flatnonzero(((low > 0) & (high / 2 <= low)) | ((high < 0) & (low / 2 >= high)))
