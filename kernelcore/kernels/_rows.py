"""A formula on rows of numbers, dense or sparse, as an operator of the core."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.types import Array, Samples

# Rows with more features than this are never made dense.
MAX_DENSE_FEATURES = 4096
# Rows with this share of non-zeros overlap in its square, or more, of their features. From there on
# the dense engine is faster at any width, and its rows take about as much memory as sparse ones.
_FULL_SHARE = 0.3
# Rows enough to estimate how many features two of them share.
_OVERLAP_SAMPLE = 256
# Ctrl-C cannot interrupt a sort in NumPy or SciPy. This many entries take under 0.1 s.
_SORT_PIECE = 2**18


class Formula(NamedTuple):
    """A kernel of the table in csrc/gram/kernel_table_target.cpp, with values for its constants.

    `gamma` multiplies the dot product or the distance, and `parameters` are the c[0], c[1], ... of
    the kernel's row. `gammas` holds a factor on each feature's squared difference.
    """

    name: str
    gamma: float = 1.0
    parameters: tuple[float, ...] = ()
    gammas: Array | None = None


def bind_rows(formula: Formula, X: Samples, Y: Samples) -> core.Operator:
    """Y alone decides which engine runs, so that a row's result does not depend on its batch."""
    if not sp.issparse(X) and not sp.issparse(Y):
        return core.dense(formula, X, Y)
    overlap = _overlap(Y)
    if _is_dense_faster(Y.shape[1], overlap):
        left = X.toarray() if sp.issparse(X) else X
        right = left if Y is X else Y.toarray() if sp.issparse(Y) else Y
        return core.dense(formula, left, right)
    left = X if sp.issparse(X) else sp.csr_array(X)
    return core.sparse(formula, left, Y if sp.issparse(Y) else sp.csr_array(Y), overlap)


def _is_dense_faster(features: int, overlap: float) -> bool:
    """Compares the cycles for an entry in either engine, the dense one at mixed precision."""
    return features <= MAX_DENSE_FEATURES and (features + 12) / 12 < 4 + 2 * overlap


class _Compressed(NamedTuple):
    """The arrays of a CSR matrix. SciPy's constructor takes longer than a small prediction."""

    data: Array
    indices: Array
    indptr: Array

    @classmethod
    def of(cls, rows: Array) -> "_Compressed":
        row, column = np.nonzero(rows != 0)
        return cls(rows[row, column], column, row.searchsorted(np.arange(len(rows) + 1)))


class RowsSide:
    """As `bind_rows`, for one Y and many X. Y is converted, surveyed and packed only once."""

    def __init__(self, formula: Formula, Y: Samples) -> None:
        self.features = Y.shape[1]
        self._formula, self._Y, self._overlap = formula, Y, _overlap(Y)
        self._dense: core.DenseSide | None = None
        self._sparse: core.SparseSide | None = None
        self._always_dense = _is_dense_faster(self.features, self._overlap)

    def against(self, X: Samples) -> core.Operator:
        Y, is_dense = self._Y, isinstance(X, np.ndarray)
        if self._always_dense or (is_dense and isinstance(Y, np.ndarray)):
            if self._dense is None:
                self._dense = core.DenseSide(self._formula, Y.toarray() if sp.issparse(Y) else Y)
            return self._dense.against(X if is_dense else X.toarray())
        if self._sparse is None:
            right = Y if sp.issparse(Y) else sp.csr_array(Y)
            self._sparse = core.SparseSide(self._formula, right, self._overlap)
        return self._sparse.against(_Compressed.of(X) if is_dense else X)


def bind_features(features: Samples, left_count: int | None) -> core.Operator:
    """Dot products of the first `left_count` rows with the rest; if None, of all with all."""
    if left_count is None:
        # Sums of counts are exact in either engine, so here the choice may depend on both sides.
        if sp.issparse(features) and features.nnz > _FULL_SHARE * math.prod(features.shape):
            features = features.toarray()
        return bind_rows(Formula("linear"), features, features)
    return bind_rows(Formula("linear"), features[:left_count], features[left_count:])


class FeatureSide:
    """Dot products with fixed CSR rows of features, for queries that may have others too."""

    def __init__(self, rows: sp.csr_array) -> None:
        self.width = rows.shape[1]
        wider = sp.csr_array(
            (rows.data, rows.indices, rows.indptr), (rows.shape[0], self.width + 1)
        )
        self._side = RowsSide(Formula("linear"), wider)

    def against(self, rows: sp.csr_array) -> core.Operator:
        """Features from `width` on are new. They count only in a query's own norm, so one feature
        that the fixed rows lack stands for them all.
        """
        count, values, features, starts = rows.shape[0], rows.data, rows.indices, rows.indptr
        if (new := features >= self.width).any():
            owners = np.repeat(np.arange(count), np.diff(starts))[new]
            norms = np.sqrt(np.bincount(owners, values[new] ** 2, count))
            ends = starts[1:] - np.cumsum(np.bincount(owners, minlength=count))
            values = np.insert(values[~new], ends, norms)
            features = np.insert(features[~new], ends, self.width)
            starts = np.concatenate([[0], ends]) + np.arange(count + 1)
        return self._side.against(sp.csr_array((values, features, starts), (count, self.width + 1)))


def _overlap(rows: Samples) -> float:
    if not sp.issparse(rows):
        return float(rows.shape[1])
    # SciPy's own slicing takes as long as a small fit.
    step = -(-rows.shape[0] // _OVERLAP_SAMPLE)
    firsts, sizes = rows.indptr[:-1:step], np.diff(rows.indptr)[::step]
    entries = np.arange(sizes.sum()) + np.repeat(firsts - (sizes.cumsum() - sizes), sizes)
    counts, count = np.unique(rows.indices[entries], return_counts=True)[1], len(sizes)
    return float((counts * (counts - 1)).sum() / max(1, count * (count - 1)))


def positions_in(distinct: Array, values: Array) -> Array:
    """Each value's position in a rising array, or -1."""
    if len(distinct) == 0:
        return np.full(len(values), -1)
    positions = np.searchsorted(distinct, values).clip(max=len(distinct) - 1)
    return np.where(distinct[positions] == values, positions, -1)


def count_rows(features: Array, starts: Array, bound: int) -> sp.csr_array:
    """Row i counts how often each feature is in features[starts[i] : starts[i + 1]]."""
    shape = len(starts) - 1, max(bound, 1)
    rows = sp.csr_array((np.ones(len(features)), features.copy(), starts.copy()), shape)
    rows.sum_duplicates()
    return rows


def sorted_rows(values: Array, features: Array, starts: Array) -> sp.csr_array:
    """Row i has the values of the features[starts[i] : starts[i + 1]], which are in any order.

    If the distinct features are few enough for dense rows, they are renumbered from 0.
    """
    distinct = _few_distinct(features)
    width = int(features.max()) + 1 if distinct is None else max(len(distinct), 1)
    cuts = np.searchsorted(starts, np.arange(0, len(features), _SORT_PIECE))
    sorted_values, sorted_columns = np.empty(len(values)), np.empty_like(features)
    for first, last in itertools.pairwise(sorted({0, *cuts.tolist(), len(starts) - 1})):
        piece = slice(starts[first], starts[last])
        columns = features[piece] if distinct is None else distinct.searchsorted(features[piece])
        entries = values[piece], columns, starts[first : last + 1] - piece.start
        block = sp.csr_array(entries, (last - first, width)).sorted_indices()
        sorted_values[piece], sorted_columns[piece] = block.data, block.indices
    return sp.csr_array((sorted_values, sorted_columns, starts), (len(starts) - 1, width))


def _few_distinct(features: Array) -> Array | None:
    """The distinct features in rising order, or None if they are too many for dense rows."""
    distinct = features[:0]
    for start in range(0, len(features), _SORT_PIECE):
        # Sorting is several times faster here than the hash table of np.unique.
        merged = np.sort(np.concatenate([distinct, features[start : start + _SORT_PIECE]]))
        distinct = merged[np.diff(merged, prepend=-1) > 0]
        if len(distinct) > MAX_DENSE_FEATURES:
            return None
    return distinct
