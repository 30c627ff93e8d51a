"""The variances of the data, which gamma="scale" and the searches' default gammas need.

They are computed in float64, without a copy of dense data, and without BLAS, whose sums depend on
its thread count.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelcore._runtime.slices import slices
from kernelcore._validation.samples import map_chunks
from kernelcore._validation.types import Array, Samples

# scikit-learn's variance of all entries also counts the differences between the columns' means,
# which distances do not see. It is capped at this multiple of the columns' own mean variance. That
# keeps gamma continuous in the data, and leaves ordinary data as in scikit-learn.
_MAX_VARIANCE_RATIO = 10


class Variances(NamedTuple):
    """The variance of all entries of a matrix, and the mean of the variances of its columns."""

    of_entries: float
    of_columns: float

    @property
    def capped(self) -> float:
        """The variance that gamma="scale" uses."""
        return min(self.of_entries, _MAX_VARIANCE_RATIO * self.of_columns)


class _Moments(NamedTuple):
    """The columns' weighted means, which are origin + shifts, and the sum of their variances.

    The origin is one of the rows, which makes the variance of a constant column exactly zero.
    """

    origin: Array
    shifts: Array
    total_variance: float


def variances(X: Samples, weights: Array) -> Variances:
    """Return the variances of `X`, with each row counted by its weight."""
    n_features, weights = X.shape[1], weights / weights.max()
    if sp.issparse(X) and X.nnz < n_features:  # Leave out the empty columns.
        columns, indices = np.unique(X.indices, return_inverse=True)
        X = sp.csr_array((X.data, indices, X.indptr), (X.shape[0], len(columns) + 1))
    with np.errstate(over="ignore", invalid="ignore"):
        origin, shifts, within = _merged(map_chunks(_weight_and_moments, X, weights))
        means = origin - (origin[0] if len(origin) == n_features else 0) + shifts
        centre = means.sum() / n_features
        between = ((means - centre) ** 2).sum() + (n_features - len(means)) * centre**2
    result = Variances(float(within + between) / n_features, float(within) / n_features)
    if not np.isfinite(result.of_columns) or 0 < result.of_columns < 1e-300:
        raise ValueError("The variance of X is outside the range of float64. Scale the data.")
    return result


def _weight_and_moments(X: Samples, weights: Array) -> tuple[float, _Moments] | None:
    if not (total := weights.sum()):
        return None
    shares = weights / total
    with np.errstate(over="ignore", invalid="ignore"):
        if not sp.issparse(X):
            return total, _dense_moments(X, shares)
        return total, _sparse_moments(X if shares.all() else X[shares > 0], shares[shares > 0])


def _dense_moments(X: Array, shares: Array) -> _Moments:
    rows = np.flatnonzero(shares)
    parts: list[Any] = slices(len(rows), 2**15 // X.shape[1])
    if len(rows) < len(X):
        parts = [rows[part] for part in parts]
    origin = X[rows[0]].astype(np.float64)
    shifts: Any = sum(np.einsum("i,ij", shares[part], X[part] - origin) for part in parts)
    means, total = origin + shifts, 0.0
    for part in parts:
        deviations = X[part] - means
        total += (np.einsum("ij,ij->i", deviations, deviations) * shares[part]).sum()
    return _Moments(origin, shifts, total)


def _sparse_moments(X: sp.csr_array, shares: Array) -> _Moments:
    entry_shares, (n_samples, width) = np.repeat(shares, np.diff(X.indptr)), X.shape
    columns = X.indices.astype(np.intp)
    is_full = np.bincount(columns, minlength=width) == n_samples
    origin = np.where(is_full, X[:1].toarray()[0], 0).astype(np.float64)
    shifts = np.bincount(columns, entry_shares * (X.data - origin[columns]), width)
    means, zero_shares = origin + shifts, 1 - np.bincount(columns, entry_shares, width)
    of_zeros = (zero_shares.clip(min=0) * means**2).sum(where=~is_full)
    of_entries = (entry_shares * (X.data - means[columns]) ** 2).sum()
    return _Moments(origin, shifts, of_entries + of_zeros)


def _merged(chunks: list[tuple[float, _Moments] | None]) -> _Moments:
    """Add the variance of the chunks' means to the mean of their variances."""
    totals, found = zip(*filter(None, chunks), strict=True)
    if len(found) == 1:
        return found[0]
    origins, shifts, within = map(np.array, zip(*found, strict=True))
    shares = np.array(totals) / sum(totals)
    first, further, between = _dense_moments(origins - origins[0] + shifts, shares)
    return _Moments(origins[0], first + further, between + (shares * within).sum())
