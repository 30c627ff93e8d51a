"""The weights w = sum_i c_i z_i of an expansion under the linear kernel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from kernelcore._base.offsets import evenly_spaced, find_offsets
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
    columns, origin = find_offsets(samples[evenly_spaced(np.arange(n_samples))])
    if len(columns):
        # The fit did not move the origin, as that of an imported model did not, and the terms
        # c_i z_i would cancel. With the origin o, w = sum_i c_i (z_i - o) + o sum_i c_i.
        values = samples[:, columns].astype(np.float64)
        values = values.toarray() if sp.issparse(values) else values
        coef_rows = (
            np.split(dual_coef.data, dual_coef.indptr[1:-1])
            if sp.issparse(dual_coef)
            else dual_coef
        )
        coef_sums = [math.fsum(row.tolist()) for row in coef_rows]
        weights[columns] = _linear_combinations(dual_coef, values - origin) + np.outer(
            origin, coef_sums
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
