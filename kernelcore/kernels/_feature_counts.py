"""Kernels that are dot products of explicit features, as most string and graph kernels are."""

import itertools
import math

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.query_chunks import MAX_DENSE_FEATURES
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._rows import Formula, RowsSide, bind_rows

# Two rows of this density have at least its square of their features in common. From there on the
# dense engine is faster at any width, and its rows take about as much memory as sparse ones.
_DENSE_DENSITY = 0.3
# Ctrl-C cannot interrupt a sort in NumPy or SciPy. This many entries take under 0.1 s.
_SORT_CHUNK = 2**18


def bind_features(features: Samples, left_count: int | None) -> core.Operator:
    """Dot products of the first `left_count` rows with the rest; if None, of all with all."""
    if left_count is None:
        # Sums of counts are exact in either engine, so here the choice may depend on both sides.
        if sp.issparse(features) and features.nnz > _DENSE_DENSITY * math.prod(features.shape):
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


class UnaryCode:
    """Writes each count c as c ones, so that a dot product becomes a sum of the lesser counts.

    Each feature gets as many places as its greatest count among the `references`. Other rows' ones
    that have no place are numbered after all those, as `FeatureSide` expects.
    """

    def __init__(self, references: sp.csr_array) -> None:
        self._places = np.zeros(references.shape[1] + 1, np.intp)  # The last is for new features.
        np.maximum.at(self._places, references.indices, references.data.astype(np.intp))
        self._firsts = np.cumsum(self._places) - self._places

    def __call__(self, rows: sp.csr_array) -> sp.csr_array:
        counts = rows.data.astype(np.intp)
        ends = np.concatenate([[0], np.cumsum(counts)])
        features = np.repeat(rows.indices.clip(max=len(self._places) - 1), counts)
        ranks = np.arange(ends[-1]) - np.repeat(ends[:-1], counts)
        columns, width = self._firsts[features] + ranks, max(int(self._firsts[-1]), 1)
        is_new = ranks >= self._places[features]
        columns[is_new] = width + np.arange(n_new := np.count_nonzero(is_new))
        entries = np.ones(len(columns)), columns, ends[rows.indptr]
        return sp.csr_array(entries, (rows.shape[0], width + n_new))


def positions_in(distinct: Array, values: Array) -> Array:
    """Each value's position in an ascending array, or -1."""
    if len(distinct) == 0:
        return np.full(len(values), -1)
    positions = np.searchsorted(distinct, values).clip(max=len(distinct) - 1)
    return np.where(distinct[positions] == values, positions, -1)


def count_rows(features: Array, starts: Array, bound: int) -> sp.csr_array:
    """Row i counts how often each feature is in features[starts[i] : starts[i + 1]]."""
    width = max(bound, 1)
    return sp.csr_array(core.feature_counts(features, starts, width), (len(starts) - 1, width))


def sorted_rows(values: Array, features: Array, starts: Array) -> sp.csr_array:
    """Row i has the values of the features[starts[i] : starts[i + 1]], which are in any order.

    If the distinct features are few enough for dense rows, they are renumbered from 0.
    """
    distinct = _few_distinct(features)
    width = int(features.max()) + 1 if distinct is None else max(len(distinct), 1)
    cuts = np.searchsorted(starts, np.arange(0, len(features), _SORT_CHUNK))
    sorted_values, sorted_columns = np.empty(len(values)), np.empty_like(features)
    for first, last in itertools.pairwise(sorted({0, *cuts.tolist(), len(starts) - 1})):
        piece = slice(starts[first], starts[last])
        columns = features[piece] if distinct is None else distinct.searchsorted(features[piece])
        entries = values[piece], columns, starts[first : last + 1] - piece.start
        block = sp.csr_array(entries, (last - first, width)).sorted_indices()
        sorted_values[piece], sorted_columns[piece] = block.data, block.indices
    return sp.csr_array((sorted_values, sorted_columns, starts), (len(starts) - 1, width))


def _few_distinct(features: Array) -> Array | None:
    """The distinct features in ascending order, or None if they are too many for dense rows."""
    distinct = features[:0]
    for start in range(0, len(features), _SORT_CHUNK):
        # Sorting is several times faster here than the hash table of np.unique.
        merged = np.sort(np.concatenate([distinct, features[start : start + _SORT_CHUNK]]))
        distinct = merged[np.diff(merged, prepend=-1) > 0]
        if len(distinct) > MAX_DENSE_FEATURES:
            return None
    return distinct
