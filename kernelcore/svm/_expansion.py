"""The state of a fitted SVM, and the evaluation of its decision functions."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from kernelcore._base.intercept import ExpansionWithIntercept
from kernelcore._base.prediction_cache import get_or_build
from kernelcore._base.predictor import Expansions, Predictor
from kernelcore._native import core
from kernelcore._validation.query_chunks import MAX_DENSE_FEATURES
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Linear
from kernelcore.kernels._translated import Translated


class KernelExpansion(ExpansionWithIntercept):
    """A model of the form f(x) = sum_i dual_coef_[i] k(support_vectors_[i], x) + intercept_."""

    _predicts_from = ("support_", "support_vectors_", "n_support_", "dual_coef_")

    def _set_expansion(
        self, support: Array, vectors: Samples, sizes: Array, dual_coef: Array, intercepts: Array
    ) -> None:
        """Set the attributes that define f. `sizes` counts the support vectors of each class."""
        self.support_ = support.astype(np.int32)
        if sp.issparse(vectors):
            is_array = get_config().get("sparse_interface") == "sparray"
            vectors = (sp.csr_array if is_array else sp.csr_matrix)(vectors)
        self.support_vectors_ = vectors
        self.n_support_ = sizes.astype(np.int32)
        self.dual_coef_ = _match_sparsity(vectors, dual_coef)
        self._recentred, self.intercept_ = None, intercepts

    def _dense_dual_coef(self) -> Array:
        return self.dual_coef_.toarray() if sp.issparse(self.dual_coef_) else self.dual_coef_

    def _functions(self) -> Expansions:
        return Expansions.of(self._dense_dual_coef())

    def _make_predictor(self, width: int | None = None) -> Predictor:
        vectors = self._stored_samples()
        if width is not None:
            vectors = _pad_features(vectors, width)
        kernel = self._working_kernel()
        return self._build_predictor(kernel, vectors, self.support_, self._functions())

    def _predictor_for(self, queries: Samples) -> tuple[Predictor, Samples]:
        """Return the cached predictor, and the queries with as many features as it expects."""
        if hasattr(self, "n_features_in_") or not sp.issparse(self._stored_samples()):
            return self._predictor(), queries
        # A LIBSVM file does not say how many features there are; those not listed are zero.
        width = max(queries.shape[1], self.support_vectors_.shape[1])
        predictor = get_or_build(
            self, self._predicts_from, width, lambda: self._make_predictor(width)
        )
        return predictor, _pad_features(queries, width)

    def _operator(self, queries: Samples) -> core.Operator:
        """Return the Gram operator K(queries, support vectors)."""
        predictor, queries = self._predictor_for(queries)
        return predictor.operator(queries)

    def _apply_readout(self, queries: Samples, readout: core.Readout) -> Array:
        """Compute the kernel sums, which `readout` turns into values, votes or probabilities."""
        predictor, queries = self._predictor_for(queries)
        return predictor(queries, readout)

    def _decision_values(self, X: Samples, *, checked: bool = False) -> Array:
        """Return f(x) with shape (n_queries, n_functions). `checked` skips the validation of X."""
        X = X if checked else self._validate_queries(X)
        return self._apply_readout(X, core.Readout("values", self._working_intercepts()))

    def _coefficient_matrix(self) -> Any:
        """Return the coefficients with a row for each function."""
        return self.dual_coef_

    def _portable_vectors(self) -> Samples:
        """Return support vectors that give f with `kernel_` and `intercept_`, without cancellation.

        The coefficients add up to zero, so a linear model stays the same if its vectors move alike.
        """
        kernel, vectors = self._working_kernel(), self._stored_samples()
        if isinstance(kernel, Translated) and len(self.support_):
            return kernel._translated(vectors, "X")
        return vectors

    @property
    def coef_(self) -> Any:
        """The weights `w` in `f(x) = w.x + b`, which only a model with the linear kernel has."""
        check_is_fitted(self)
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._coefficient_matrix() @ self._portable_vectors()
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


def _match_sparsity(vectors: Samples, dual_coef: Array) -> Any:
    """Make `dual_coef` sparse, with explicit zeros, if the vectors are, as scikit-learn does."""
    if not sp.issparse(vectors):
        return dual_coef
    height, width = dual_coef.shape
    columns = np.tile(np.arange(width, dtype=np.int32), height)
    starts = np.arange(height + 1, dtype=np.int32) * width
    return type(vectors)((dual_coef.ravel(), columns, starts), dual_coef.shape)
