"""The sums of a fitted model, in the form that answers queries fastest."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.references import References
from kernelcore._validation.samples import as_vectors, count_of
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel, Linear
from kernelcore.kernels._chunks import query_chunks
from kernelcore.kernels._functions import Precomputed
from kernelcore.kernels._translated import Translated

SUMS = core.Readout()
# Weights of sparse samples may have this many entries, or as many times those of the model.
_FEW_WEIGHTS, _WEIGHTS_PER_ENTRY = 2**22, 4
# The sparse engine takes as long for an entry as the dense one does for this many features.
_SPARSE_ENTRY_FEATURES = 50


@dataclass(frozen=True)
class Functions:
    """The coefficients of `count` functions over the same samples."""

    coefficients: core.Coefficients
    count: int
    nonzeros: int
    # The matrix with a row for each function, dense or CSR.
    matrix: Callable[[], Any]

    @classmethod
    def of(cls, lines: Array) -> "Functions":
        return cls(core.Coefficients(lines), len(lines), lines.size, lambda: lines)


class Predictor:
    """f(x) = sum_i c_i k(x, z_i), for several functions at once.

    The samples z_i are packed on first use. Under the linear kernel the sums are x.w instead, where
    that is cheaper. The model alone decides, so that a row does not depend on its batch. With a
    precomputed kernel, the z_i are positions among the training samples.
    """

    def __init__(self, kernel: Kernel, samples: Samples, functions: Functions) -> None:
        self._kernel, self._functions, self._is_empty = kernel, functions, count_of(samples) == 0
        self._references = samples if isinstance(kernel, Precomputed) else References(samples)
        self._expansion = core.Expansion(functions.coefficients)
        self._weights = None
        if self._is_empty:
            self._weights = core.Weights(np.zeros((1, functions.count)))
        elif type(kernel._inner if isinstance(kernel, Translated) else kernel) is Linear:
            self._weights = _weights_if_cheaper(self._rows(as_vectors(samples, "Y")), functions)

    def __call__(self, X: Samples, readout: core.Readout = SUMS) -> Array:
        """The answers to queries that the learner has checked."""
        if self._weights is not None:
            return self._weights.predict(self._rows(X), readout)
        parts = [self._expansion.predict(self.operator(Q), readout) for _, Q in query_chunks(X)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def operator(self, X: Samples) -> core.Operator:
        """K(queries, samples)"""
        return self._kernel._bind(X, self._references)

    def _rows(self, X: Samples) -> Samples:
        """What the weights multiply."""
        if self._is_empty:
            return np.zeros((count_of(X), 1))
        if isinstance(self._kernel, Translated):
            return as_vectors(self._kernel._translated(X, "X"))
        return X


def _weights_if_cheaper(samples: Samples, functions: Functions) -> core.Weights | None:
    """w = sum_i c_i z_i, unless the sums over the samples take less time or far less memory."""
    count, features = samples.shape
    if sp.issparse(samples):
        most = max(_FEW_WEIGHTS, _WEIGHTS_PER_ENTRY * (samples.nnz + functions.nonzeros))
        if features * functions.count > most:
            return None
        by_weights = functions.count * samples.nnz / count
        by_samples = count * min(features, _SPARSE_ENTRY_FEATURES + samples.nnz / count)
    else:
        by_weights, by_samples = functions.count * features, count * features
    if by_weights > by_samples + functions.nonzeros:
        return None
    matrix = functions.matrix()
    if matrix.shape[1] != count:
        raise ValueError(f"There are {matrix.shape[1]} coefficients for {count} samples.")
    weights = _combined(matrix, samples)
    if len(columns := _offset_columns(samples)):
        # The terms c_i z_i would cancel. With o = z_0, w = sum_i c_i (z_i - o) + o sum_i c_i.
        values = samples[:, columns].astype(np.float64)
        values = values.toarray() if sp.issparse(values) else values
        lines = np.split(matrix.data, matrix.indptr[1:-1]) if sp.issparse(matrix) else matrix
        totals = [math.fsum(line.tolist()) for line in lines]
        weights[columns] = _combined(matrix, values - values[0]) + np.outer(values[0], totals)
    return core.Weights(weights)


def _combined(matrix: Any, samples: Samples) -> Array:
    """(matrix samples)', without BLAS, whose sums depend on its number of threads."""
    if sp.issparse(samples):
        product = samples.astype(np.float64).T @ matrix.T
        return product.toarray() if sp.issparse(product) else product
    matrix = matrix if sp.issparse(matrix) else np.require(matrix, np.float64, ["C", "A"])
    return core.Weights(samples).predict(matrix, SUMS).T


def _offset_columns(samples: Samples) -> Array:
    """Those whose values are within a factor of two, so that their differences are exact."""
    if sp.issparse(samples):
        full = np.flatnonzero(np.bincount(samples.indices) == samples.shape[0])
        return full[_offset_columns(samples[:, full].toarray())]
    low, high = samples.min(axis=0), samples.max(axis=0)
    return np.flatnonzero(((low > 0) & (high / 2 <= low)) | ((high < 0) & (low / 2 >= high)))
