"""The attributes in which a fitted SVM keeps its expansion, as scikit-learn lays them out."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from kernelcore._base.expansion import KernelExpansion
from kernelcore._base.expansion_learner import ExpansionLearner
from kernelcore._base.prediction_cache import get_or_build
from kernelcore._validation.query_chunks import MAX_DENSE_FEATURES
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel, Linear


class SupportVectorModel(ExpansionLearner):
    """A model of the form f(x) = sum_i dual_coef_[i] k(support_vectors_[i], x) + intercept_."""

    _predicts_from: tuple[str, ...] = ("support_", "n_support_", "dual_coef_", "intercept_")
    _positions_attribute = "support_"
    _overflow_remedy = "Scale the data or lower C."

    def _set_support(self, support: Array, expansion: KernelExpansion) -> None:
        """Set the model from the positions of its vectors, and from `libsvm_expansion`."""
        self.support_ = support.astype(np.int32)
        self._set_expansion(replace(expansion, zero_sum=self._is_translation_invariant()))

    def _write_terms(self, expansion: KernelExpansion) -> None:
        vectors, dual_coef = expansion.samples, expansion.coefficients
        if sp.issparse(vectors):
            is_array = get_config().get("sparse_interface") == "sparray"
            vectors = (sp.csr_array if is_array else sp.csr_matrix)(vectors)
        self.support_vectors_, self.dual_coef_ = vectors, match_sparsity(vectors, dual_coef)
        self.n_support_ = np.array(getattr(expansion, "sizes", dual_coef.shape[1:]), np.int32)

    def _read_terms(self, kernel: Kernel, samples: Samples, intercepts: Array) -> KernelExpansion:
        return KernelExpansion(kernel, samples, self._dense_dual_coef(), intercepts)

    def _dense_dual_coef(self) -> Array:
        return self.dual_coef_.toarray() if sp.issparse(self.dual_coef_) else self.dual_coef_

    def _expansion_for(self, X: Samples) -> tuple[Any, Samples]:
        """Validate the queries, and return the expansion that takes them, and the queries."""
        X = self._validate_queries(X)
        if hasattr(self, "n_features_in_") or not sp.issparse(vectors := self._stored_samples()):
            return self._expansion(), X
        # A LIBSVM file does not say how many features there are; those not listed are zero.
        width = max(X.shape[1], vectors.shape[1])

        def padded() -> KernelExpansion:
            expansion = self._make_expansion()
            return replace(expansion, samples=_pad_features(expansion.samples, width))

        expansion = get_or_build(self, ("support_vectors_", *self._predicts_from), width, padded)
        return expansion, _pad_features(X, width)

    def _evaluate(self, X: Samples) -> Array:
        """Return f(x) with shape (n_queries, n_functions)."""
        expansion, X = self._expansion_for(X)
        return expansion(X)

    @property
    def coef_(self) -> Any:
        """The weights `w` in `f(x) = w.x + b`, which only a model with the linear kernel has."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        expansion = self._expansion()
        # The coefficients add up to zero, so w is the same from any origin.
        weights = match_sparsity(expansion.samples, expansion.matrix())
        weights = weights @ expansion.from_origin(expansion.samples)
        if sp.issparse(weights):
            weights = type(self._stored_samples())(weights)
            weights.sum_duplicates()
        entries: Any = weights.data if sp.issparse(weights) else weights
        entries.flags.writeable = False
        return weights


def _pad_features(rows: Samples, width: int) -> Samples:
    """Append features that are zero until the rows have `width` of them."""
    if rows.shape[1] == width:
        return rows
    if sp.issparse(rows):
        return sp.csr_array((rows.data, rows.indices, rows.indptr), (rows.shape[0], width))
    if width > MAX_DENSE_FEATURES:
        return _pad_features(sp.csr_array(rows), width)
    padded = np.zeros((len(rows), width), rows.dtype)
    padded[:, : rows.shape[1]] = rows
    return padded


def match_sparsity(vectors: Samples, dual_coef: Any) -> Any:
    """Make `dual_coef` sparse, with explicit zeros, if the vectors are, as scikit-learn does."""
    if not sp.issparse(vectors) or sp.issparse(dual_coef):
        return dual_coef
    height, width = dual_coef.shape
    columns = np.tile(np.arange(width, dtype=np.int32), height)
    starts = np.arange(height + 1, dtype=np.int32) * width
    return type(vectors)((dual_coef.ravel(), columns, starts), dual_coef.shape)
