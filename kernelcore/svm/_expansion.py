"""A fitted machine: its support vectors, and the sums over them."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from kernelcore._learner import KernelLearner
from kernelcore._native import core
from kernelcore._samples import count_of
from kernelcore._types import Array, Samples
from kernelcore.kernels import Linear


class KernelExpansion(KernelLearner):
    """f(x) = sum_i dual_coef_[i] k(support_vectors_[i], x) + intercept_"""

    def _set_expansion(
        self, support: Array, vectors: Samples, sizes: Array, lines: Array, intercepts: Array
    ) -> None:
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = vectors
        self.n_support_ = sizes.astype(np.int32)
        self.dual_coef_ = _in_format_of(vectors, lines)
        self.intercept_ = intercepts

    def _lines(self) -> Array:
        return self.dual_coef_.toarray() if sp.issparse(self.dual_coef_) else self.dual_coef_

    def _coefficients(self) -> core.Coefficients:
        return core.Coefficients(self._lines())

    def _operator(self, queries: Samples) -> core.Operator:
        vectors = self.support_vectors_
        if sp.issparse(vectors) and not hasattr(self, "n_features_in_"):
            # A LIBSVM file does not say how many features there are; those not listed are zero.
            width = max(queries.shape[1], vectors.shape[1])
            queries, vectors = (_widened(sp.csr_array(rows), width) for rows in (queries, vectors))
        return self._against(queries, vectors, self.support_)

    def _decisions(self, X: Samples, *, checked: bool = False) -> Array:
        """f(x) for each query and each of the model's functions."""
        X = X if checked else self._queries(X)
        if len(self.support_) == 0:
            return np.tile(self.intercept_, (count_of(X), 1))
        sums = self._operator(X).apply(self._coefficients())
        sums += self.intercept_
        return sums

    def _weights_in_input_space(self) -> Any:
        return self.dual_coef_ @ self.support_vectors_

    @property
    def coef_(self) -> Any:
        """w in f(x) = w.x + b. Only a model with the linear kernel has it."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._weights_in_input_space()
        if sp.issparse(weights):
            weights = type(self.support_vectors_)(weights)
            weights.sum_duplicates()
        entries: Any = weights.data if sp.issparse(weights) else weights
        entries.flags.writeable = False
        return weights


def _widened(rows: sp.csr_array, width: int) -> sp.csr_array:
    return sp.csr_array((rows.data, rows.indices, rows.indptr), (rows.shape[0], width))


def _in_format_of(vectors: Samples, lines: Array) -> Any:
    """As in scikit-learn, sparse support vectors have sparse coefficients, zeros included."""
    if not sp.issparse(vectors):
        return lines
    height, width = lines.shape
    columns = np.tile(np.arange(width, dtype=np.int32), height)
    starts = np.arange(height + 1, dtype=np.int32) * width
    return type(vectors)((lines.ravel(), columns, starts), lines.shape)
