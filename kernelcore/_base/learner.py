"""What learners share: checking their samples, and binding their kernel to them."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelcore._base import prediction_cache
from kernelcore._base.kernel_factory import ignored_by_kernel, make_kernel, warn_of_ignored_options
from kernelcore._base.predictor import Functions, Predictor
from kernelcore._persistence.state import DeclaredState
from kernelcore._validation.ignored import warn_if_set
from kernelcore._validation.samples import as_collection, as_vectors, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.kernels._functions import Precomputed


class KernelLearner(DeclaredState, BaseEstimator):
    """An estimator with the parameters kernel, gamma, degree and coef0.

    In one that also has kernel_params, a bare callable maps two samples to a number, as it does in
    scikit-learn's learners with that parameter. In the others it maps two batches to a block.
    """

    kernel: Any
    gamma: Any
    degree: Any
    coef0: Any
    kernel_: Kernel
    # Whether kernel_params also reach a kernel that is given by name, as in Nystroem.
    _names_take_kernel_params = False
    # The fitted attributes that `_make_predictor` reads, besides `kernel_`.
    _predicts_from: tuple[str, ...] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in vars(cls).get("_predicts_from", ()):
            setattr(cls, name, prediction_cache.Watched(name))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed()
        tags.input_tags.sparse = not self._is_precomputed()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kernel_")

    def _is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _training_samples(self, X: Samples) -> Samples:
        """Starts a fit. Until it sets `kernel_`, the learner counts as not fitted."""
        prediction_cache.drop(self)
        for stale in ("kernel_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        warn_if_set(self, self._ignored_parameters())
        warn_of_ignored_options(self)
        return self._checked(X, self.kernel, reset=True)

    def _ignored_parameters(self) -> dict[str, str]:
        """Those that have no effect beside the others, whatever the data, with the reasons."""
        return ignored_by_kernel(self)

    def _queries(self, X: Samples) -> Samples:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._checked(X, self.kernel_, reset=False)

    def _checked(self, X: Samples, kernel: Any, *, reset: bool) -> Samples:
        named = hasattr(X, "columns")
        if named:
            validate_data(self, X, skip_check_array=True, reset=reset)
        if type(kernel) is Precomputed or (reset and self._is_precomputed()):
            X = as_vectors(X, sparse=False)
        elif not callable(kernel) or getattr(kernel, "_takes_vectors", False):
            X = as_vectors(X)
        else:
            X = as_collection(X)
        if not named and getattr(X, "ndim", 1) == 2:
            # validate_data takes as long as a small prediction, so it runs only if it has work.
            width = vars(self).get("n_features_in_", X.shape[1])  # a LIBSVM model has none
            if reset and (type(X) is np.ndarray or sp.issparse(X)):
                self.n_features_in_ = X.shape[1]
            elif reset or X.shape[1] != width or hasattr(self, "feature_names_in_"):
                validate_data(self, X, skip_check_array=True, reset=reset)
        return X

    def _make_kernel(self, X: Samples, weights: Array) -> Kernel:
        """A private copy of the kernel, with gamma worked out for these samples."""
        return make_kernel(self, X, weights)

    def _kept(self, X: Samples, positions: Array) -> Samples:
        """A copy of the training samples that predictions need. Kernel values are not samples."""
        return np.empty((0, 0)) if self._is_precomputed() else take(X, positions)

    def _references(self, queries: Samples, kept: Samples, positions: Array | None) -> Samples:
        """What to bind queries against, for kept samples that were at `positions` (None: all)."""
        if not isinstance(self.kernel_, Precomputed):
            return kept
        return np.arange(queries.shape[1]) if positions is None else positions

    def _predictor(self) -> Predictor:
        """It is made on first use, and kept until the model changes."""
        return prediction_cache.kept(self, self._predicts_from, None, self._make_predictor)

    def _make_predictor(self) -> Predictor:
        raise NotImplementedError

    def _predictor_of(
        self, kernel: Kernel, kept: Samples, positions: Array | None, functions: Functions
    ) -> Predictor:
        """For kept samples that were at `positions` among the training samples (None: all)."""
        if isinstance(kernel, Precomputed):
            kept = np.arange(self.n_features_in_) if positions is None else positions
        return Predictor(kernel, kept, functions)
