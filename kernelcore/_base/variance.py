"""The variance behind gamma="scale"."""

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.types import Array, Samples


def variance(X: Samples, weights: Array) -> float:
    """Of all entries, with each row counted by its weight; in float64, and without copying X."""
    shares = weights / weights.max()
    shares /= shares.sum() * X.shape[1]
    moment = _sparse_moment if sp.issparse(X) else _dense_moment
    origin = float(X[np.argmax(weights), 0])  # so that constant data give exactly zero
    with np.errstate(over="ignore", invalid="ignore"):
        result = moment(X, shares, origin + moment(X, shares, origin, 1), 2)
    if not np.isfinite(result) or 0 < result < 1e-300:
        raise ValueError("The variance of X is outside the range of float64. Scale the data.")
    return result


def _dense_moment(X: Array, shares: Array, centre: float, power: int) -> float:
    step, total = max(1, 2**15 // X.shape[1]), 0.0
    for first in range(0, len(X), step):
        deviations = np.subtract(X[first : first + step], centre, dtype=np.float64)
        sums = (
            np.einsum("ij->i", deviations)
            if power == 1
            else np.einsum("ij,ij->i", deviations, deviations)
        )
        total += _weighted(sums, shares[first : first + step])
    return total


def _sparse_moment(X: sp.csr_array, shares: Array, centre: float, power: int) -> float:
    stored = np.diff(X.indptr)
    deviations = np.subtract(X.data, centre, dtype=np.float64)
    of_zeros = np.float64(-centre) ** power * _weighted(X.shape[1] - stored.astype(float), shares)
    return _weighted(deviations**power, np.repeat(shares, stored)) + float(of_zeros)


def _weighted(values: Array, shares: Array) -> float:
    """Not by BLAS, whose sums depend on its number of threads."""
    return float((values * shares).sum(where=shares > 0))
