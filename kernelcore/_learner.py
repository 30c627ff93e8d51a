"""What learners share: from `kernel=`, `gamma=` and X to a kernel object bound to checked data."""

from copy import copy, deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelcore import _parameters as check
from kernelcore._native import core
from kernelcore._samples import as_collection, as_vectors, take
from kernelcore._state import DeclaredState
from kernelcore._types import Array, Samples
from kernelcore._variance import variance
from kernelcore.kernels import RBF, Chi2, Custom, Kernel, Laplacian, Linear, Polynomial, Sigmoid
from kernelcore.kernels._functions import Pairwise, Precomputed
from kernelcore.kernels._vector import AdditiveChi2

# scikit-learn's names, each with its kernel and the learner's parameters that it takes.
_NAMED: dict[str, tuple[Any, tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "poly": (Polynomial, ("degree", "gamma", "coef0")),
    "polynomial": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (RBF, ("gamma",)),
    "sigmoid": (Sigmoid, ("gamma", "coef0")),
    "laplacian": (Laplacian, ("gamma",)),
    "chi2": (Chi2, ("gamma",)),
    "additive_chi2": (AdditiveChi2, ()),
    "cosine": (lambda: Linear().normalized(), ()),
    "precomputed": (Precomputed, ()),
}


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
        for stale in ("kernel_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        return self._checked(X, self.kernel, reset=True)

    def _queries(self, X: Samples) -> Samples:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._checked(X, self.kernel_, reset=False)

    def _checked(self, X: Samples, kernel: Any, *, reset: bool) -> Samples:
        named = hasattr(X, "columns")
        if named:
            validate_data(self, X, skip_check_array=True, reset=reset)
        if isinstance(kernel, Precomputed) or (reset and self._is_precomputed()):
            X = as_vectors(X, sparse=False)
        elif not callable(kernel) or getattr(kernel, "_takes_vectors", False):
            X = as_vectors(X)
        else:
            X = as_collection(X)
        if not named and getattr(X, "ndim", 1) == 2:
            # validate_data takes as long as a small prediction, so it runs only if it has work.
            usual = X.shape[1] == vars(self).get("n_features_in_") and not hasattr(
                self, "feature_names_in_"
            )
            if not usual:
                validate_data(self, X, skip_check_array=True, reset=reset)
        return X

    def _make_kernel(self, X: Samples, weights: Array) -> Kernel:
        """A private copy of the kernel, with gamma worked out for these samples."""
        constants = {"degree": self.degree, "coef0": self.coef0, "gamma": self.gamma}
        if self.degree is not None:
            check.real("degree", self.degree, at_least=0)
        if self.coef0 is not None:
            check.real("coef0", self.coef0)
        if isinstance(self.gamma, str):
            check.choice("gamma", self.gamma, ("scale", "auto"))
        elif self.gamma is not None:
            check.real("gamma", self.gamma, at_least=0)
        if isinstance(self.kernel, Kernel):
            return clone(self.kernel)
        if isinstance(self.kernel, type):
            raise ValueError(
                f"kernel must be an object, not a class: write {self.kernel.__name__}()."
            )
        if callable(self.kernel):
            # A later set_params(kernel__name=...) must not reach the fitted kernel.
            function = deepcopy(self.kernel) if hasattr(self.kernel, "set_params") else self.kernel
            if hasattr(self, "kernel_params"):
                return Pairwise(function, copy(self.kernel_params))
            return Custom(function)
        kind, names = _NAMED[check.choice("kernel", self.kernel, _NAMED)]
        if "gamma" in names and (
            isinstance(self.gamma, str) or (self.gamma is None and kind is not Chi2)
        ):
            spread = variance(X, weights) if self.gamma == "scale" else 1.0
            constants["gamma"] = 1 / (X.shape[1] * spread) if spread else 1.0
        return kind(**{name: constants[name] for name in names if constants[name] is not None})

    def _kept(self, X: Samples, positions: Array) -> Samples:
        """A copy of the training samples that predictions need. Kernel values are not samples."""
        return np.empty((0, 0)) if self._is_precomputed() else take(X, positions)

    def _references(self, queries: Samples, kept: Samples, positions: Array | None) -> Samples:
        """What to bind queries against, for kept samples that were at `positions` (None: all)."""
        if not isinstance(self.kernel_, Precomputed):
            return kept
        return np.arange(queries.shape[1]) if positions is None else positions

    def _against(self, queries: Samples, kept: Samples, positions: Array | None) -> core.Operator:
        return self.kernel_._bind(queries, self._references(queries, kept, positions))
