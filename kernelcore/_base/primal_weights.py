"""The weights w = sum_i c_i z_i of an expansion under the linear kernel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.types import Array, Samples

# Primal weights are dense even for sparse samples, so their number is limited to the greater of a
# fixed size and a multiple of the nonzeros that the model already stores.
_MAX_WEIGHTS, _MAX_WEIGHTS_PER_NONZERO = 2**22, 4
# A kernel entry on sparse samples takes as long as one on dense samples with this many features.
_SPARSE_ENTRY_COST = 50
# A batch of queries on a device has at most this many numbers, which take 128 MB.
_ENTRIES_PER_UPLOAD = 2**24


def weights_if_cheaper(
    samples: Samples, n_functions: int, n_nonzero: int, matrix: Callable[[], Any]
) -> core.Weights | None:
    """Return the weights, or None if the dual form takes less time or far less memory.

    `matrix` returns the coefficients, which have a row for each function and `n_nonzero` entries.
    """
    n_samples, n_features = samples.shape
    if sp.issparse(samples):
        max_weights = max(_MAX_WEIGHTS, _MAX_WEIGHTS_PER_NONZERO * (samples.nnz + n_nonzero))
        if n_features * n_functions > max_weights:
            return None
        primal_cost = n_functions * samples.nnz / n_samples
        dual_cost = n_samples * min(n_features, _SPARSE_ENTRY_COST + samples.nnz / n_samples)
    else:
        primal_cost, dual_cost = n_functions * n_features, n_samples * n_features
    if primal_cost > dual_cost + n_nonzero:
        return None
    dual_coef = matrix()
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
    return core.Weights(samples).predict(dual_coef, core.Readout()).T


def _offset_columns(samples: Samples) -> Array:
    """Return the columns whose values all lie within a factor of two of each other.

    Differences of such values are exact in floating point (Sterbenz's lemma).
    """
    if sp.issparse(samples):
        dense_columns = np.flatnonzero(np.bincount(samples.indices) == samples.shape[0])
        return dense_columns[_offset_columns(samples[:, dense_columns].toarray())]
    low, high = samples.min(axis=0), samples.max(axis=0)
    return np.flatnonzero(((low > 0) & (high / 2 <= low)) | ((high < 0) & (low / 2 >= high)))
