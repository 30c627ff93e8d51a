"""A formula on rows of numbers, dense or sparse, as an operator of the core."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._types import Array, Samples

# Rows with more features than this are never made dense.
_MOST_DENSE_FEATURES = 4096
# Rows enough to estimate how many features two of them share.
_OVERLAP_SAMPLE = 256
# Ctrl-C cannot interrupt a sort in NumPy or SciPy. This many entries take under 0.1 s.
_SORT_PIECE = 2**18


class Formula(NamedTuple):
    """A form of csrc/gram/formula.hpp, with its constants."""

    form: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: float = 1.0
    gammas: Array | None = None


def bind_rows(formula: Formula, X: Samples, Y: Samples) -> core.Operator:
    """Y alone decides which engine runs, so that a row's result does not depend on its batch."""
    features = Y.shape[1]
    if not sp.issparse(X) and not sp.issparse(Y):
        return core.dense(formula, X, Y)
    overlap = _overlap(Y) if sp.issparse(Y) else features
    # Cycles for an entry in either engine, the dense one at mixed precision.
    if features <= _MOST_DENSE_FEATURES and (features + 12) / 12 < 4 + 2 * overlap:
        left = X.toarray() if sp.issparse(X) else X
        right = left if Y is X else Y.toarray() if sp.issparse(Y) else Y
        return core.dense(formula, left, right)
    left = X if sp.issparse(X) else sp.csr_array(X)
    return core.sparse(formula, left, Y if sp.issparse(Y) else sp.csr_array(Y), overlap)


def bind_features(features: Samples, left_count: int | None) -> core.Operator:
    """Dot products of the first `left_count` rows with the rest; if None, of all with all."""
    if left_count is None:
        return bind_rows(Formula("linear"), features, features)
    return bind_rows(Formula("linear"), features[:left_count], features[left_count:])


def _overlap(rows: sp.csr_array) -> float:
    sample = rows[:: -(-rows.shape[0] // _OVERLAP_SAMPLE)]
    counts, count = np.unique(sample.indices, return_counts=True)[1], sample.shape[0]
    return float((counts * (counts - 1)).sum() / max(1, count * (count - 1)))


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
        if len(distinct) > _MOST_DENSE_FEATURES:
            return None
    return distinct
