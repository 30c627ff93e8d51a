"""Binds a formula to rows of numbers, in the core's dense or its sparse engine."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.query_chunks import MAX_DENSE_FEATURES
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels._transform import InputTransform

# This many rows are sampled to estimate how many features two rows have in common.
_OVERLAP_SAMPLE = 256
_METRICS = core.kernel_metrics()
_NEGATED = {
    "squared": "minus_squared",
    "manhattan": "minus_manhattan",
    "chi_squared": "additive_chi2",
}


class Formula(NamedTuple):
    """A kernel of the table in csrc/gram/kernel_table_target.cpp, with values for its constants.

    `gamma` multiplies the dot product or the distance, and `parameters` are the c[0], c[1], ... of
    the kernel's row. `transform` maps the samples first.
    """

    name: str
    gamma: float = 1.0
    parameters: tuple[float, ...] = ()
    transform: InputTransform = InputTransform()

    @property
    def gammas(self) -> Array | None:
        return self.transform.gammas

    @property
    def metric(self) -> str:
        return _METRICS[self.name]

    def negated_argument(self) -> "Formula":
        """Return the formula of -u, where this one is a function f(u) of a distance."""
        name = _NEGATED[self.metric]
        gamma = self.gamma ** (core.gamma_power(self.name) / core.gamma_power(name))
        return Formula(name, gamma, (), self.transform)


def require_same_width(left: int, right: int) -> None:
    if left != right:
        raise ValueError(f"X has {left} features, but Y has {right}.")


def bind_rows(formula: Formula, X: Samples, Y: Samples) -> core.Operator:
    left = formula.transform.rows_for_core(X)
    return bind_mapped_rows(formula, left, left if Y is X else formula.transform.rows_for_core(Y))


def bind_mapped_rows(formula: Formula, X: Samples, Y: Samples) -> core.Operator:
    """Y alone decides which engine runs, so that a row's result does not depend on its batch."""
    if not sp.issparse(X) and not sp.issparse(Y):
        return core.dense(formula, X, Y)
    if _is_dense_faster(Y.shape[1], overlap := _overlap(Y)):
        left = as_dense(X)
        return core.dense(formula, left, left if Y is X else as_dense(Y))
    return core.sparse(formula, _as_sparse(X), _as_sparse(Y), overlap)


def as_dense(X: Samples) -> Array:
    return X.toarray() if sp.issparse(X) else X


def _as_sparse(X: Samples) -> Samples:
    return X if sp.issparse(X) else sp.csr_array(X)


def _is_dense_faster(features: int, overlap: float) -> bool:
    return features <= MAX_DENSE_FEATURES and core.is_dense_faster(features, overlap)


class Compressed(NamedTuple):
    """The arrays of a CSR matrix. SciPy's constructor takes longer than a small prediction."""

    data: Array
    indices: Array
    indptr: Array

    @classmethod
    def of(cls, rows: Array) -> "Compressed":
        row, column = np.nonzero(rows != 0)
        return cls(rows[row, column], column, row.searchsorted(np.arange(len(rows) + 1)))


class RowsSide:
    """As `bind_rows`, for one Y and many X. Y is converted, surveyed and packed only once."""

    def __init__(self, formula: Formula, Y: Samples) -> None:
        self.features, Y = Y.shape[1], formula.transform.rows_for_core(Y)
        self._formula, self._Y, self._overlap = formula, Y, _overlap(Y)
        self._dense: core.DenseSide | None = None
        self._sparse: core.SparseSide | None = None
        self._always_dense = _is_dense_faster(Y.shape[1], self._overlap)

    def against(self, X: Samples) -> core.Operator:
        X = self._formula.transform.rows_for_core(X)
        Y, is_dense = self._Y, isinstance(X, np.ndarray)
        if self._always_dense or (is_dense and isinstance(Y, np.ndarray)):
            if self._dense is None:
                self._dense = core.DenseSide(self._formula, as_dense(Y))
            return self._dense.against(X if is_dense else X.toarray())
        if self._sparse is None:
            self._sparse = core.SparseSide(self._formula, _as_sparse(Y), self._overlap)
        return self._sparse.against(Compressed.of(X) if is_dense else X)


def _overlap(rows: Samples) -> float:
    """Estimate the mean number of non-zero features that two rows have in common."""
    if not sp.issparse(rows):
        return float(rows.shape[1])
    # SciPy's own slicing takes as long as a small fit.
    step = -(-rows.shape[0] // _OVERLAP_SAMPLE)
    firsts, sizes = rows.indptr[:-1:step], np.diff(rows.indptr)[::step]
    entries = np.arange(sizes.sum()) + np.repeat(firsts - (sizes.cumsum() - sizes), sizes)
    counts, count = np.unique(rows.indices[entries], return_counts=True)[1], len(sizes)
    return float((counts * (counts - 1)).sum() / max(1, count * (count - 1)))
