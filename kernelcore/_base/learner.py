"""The base class of the kernel estimators, which validates samples and builds the kernel."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelcore._backends.placement import warn_that_it_stays
from kernelcore._base.digits import require_significant_digits
from kernelcore._base.estimator import Estimator
from kernelcore._base.kernel_factory import (
    is_precomputed,
    make_kernel,
    parameters_ignored_by_kernel,
    reader_of,
    warn_of_ignored_kernel_params,
)
from kernelcore._base.offsets import recentred
from kernelcore._base.ownership import OwnedAttribute
from kernelcore._persistence import fields
from kernelcore._validation.ignored import warn_if_set
from kernelcore._validation.kinds import ChunkedSamples, GramRows, SampleSet
from kernelcore._validation.numeric import holds_times
from kernelcore._validation.references import samples_of
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.tables import on_host
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.kernels._functions import Precomputed
from kernelcore.kernels._owned import take_owned


class KernelLearner(Estimator):
    """Base class of the estimators with the parameters kernel, gamma, degree and coef0.

    If a subclass also has kernel_params, a plain function given as `kernel` maps two samples to a
    number, as it does in scikit-learn's estimators with that parameter. Otherwise it maps two
    batches of samples to a block of the Gram matrix.
    """

    kernel: Any
    gamma: Any
    degree: Any
    coef0: Any
    kernel_: Kernel
    # The classes that `kernel_` may have.
    _kernel_types: tuple[type, ...] = (Kernel,)
    # Whether kernel_params also reach a kernel that is given by name, as in Nystroem.
    _names_take_kernel_params = False
    # Whether a fit evaluates its kernel on the chosen device.
    _fits_on_device = False
    # The fitted attribute that holds the samples which the model keeps.
    _samples_attribute: str
    # The one that holds their positions among the training samples, or None if it keeps them all.
    _positions_attribute: str | None = None
    _declared_fields = fields.declare(
        kernel_=fields.value(
            should_be=("a kernel", lambda model, k: isinstance(k, model._kernel_types))
        ),
        # Vectors have a number of features. Strings and graphs do not.
        n_features_in_=fields.value(
            required=lambda model: (
                getattr(vars(model).get(model._samples_attribute), "ndim", 1) == 2
            )
        ),
        feature_names_in_=fields.array("features", required=False),
    )

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, field in vars(cls).get("_declared_fields", {}).items():
            if field.kind == "samples":
                cls._samples_attribute = name
                setattr(cls, name, OwnedAttribute(name))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed()
        tags.input_tags.sparse = not self._is_precomputed()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kernel_")

    def _is_compressed(self) -> bool:
        """Tell whether the coefficients come from `compress`, and so are no optimum of a fit."""
        return hasattr(self, "agreement_")

    def _is_precomputed(self) -> bool:
        return is_precomputed(self.kernel)

    def _begin_fit(self, X: Samples) -> SampleSet:
        """Begin a fit: forget the last one, warn of ignored parameters, and validate `X`."""
        for attribute in (*KernelLearner._declared_fields, "agreement_", "_fitted_on_times"):
            self.__dict__.pop(attribute, None)
        warn_if_set(self, self._ignored_parameters())
        warn_of_ignored_kernel_params(self)
        if not self._fits_on_device:
            warn_that_it_stays(f"The fit of {type(self).__name__}")
        samples: Samples
        if isinstance(X := on_host(X), ChunkedSamples):  # Each chunk is validated where it lies.
            samples, self.n_features_in_, has_times = X, X.shape[1], X.holds_times
        else:
            samples = self._validate_samples(X, self.kernel, reset=True)
            has_times = holds_times(samples if isinstance(samples, list) else samples_of(X))
        if has_times:  # scikit-learn would misread them, so the exports refuse the model.
            self._fitted_on_times = True
        return GramRows.of(samples) if self._is_precomputed() else samples

    def _ignored_parameters(self) -> dict[str, str]:
        """Map each parameter that the others leave without effect, on any data, to the reason."""
        return parameters_ignored_by_kernel(self)

    def _validate_queries(self, X: Samples) -> SampleSet:
        """Check that the estimator is fitted, and validate the samples to predict."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._validate_samples(X, self.kernel_, reset=False)

    def _validate_samples(self, X: Samples, kernel: Any, *, reset: bool) -> Samples:
        """Convert `X` to the form that the kernel reads, and check its features.

        As in scikit-learn, `reset` records the number and names of the features. Without it, they
        are compared with the recorded ones.
        """
        has_column_names = hasattr(X, "columns")
        if has_column_names:
            validate_data(self, X := on_host(X), skip_check_array=True, reset=reset)
        read = reader_of(kernel)
        X = as_vectors(X, ticks=self._reads_ticks) if read is as_vectors else read(X)
        if not has_column_names and getattr(X, "ndim", 1) == 2:
            # validate_data takes as long as a small prediction, so it runs only when it is needed.
            # A model that was read from a LIBSVM file may have no n_features_in_.
            n_features = vars(self).get("n_features_in_", X.shape[1])
            if reset and (type(X) is np.ndarray or sp.issparse(X)):
                self.n_features_in_ = X.shape[1]
            elif reset or X.shape[1] != n_features or hasattr(self, "feature_names_in_"):
                validate_data(self, X, skip_check_array=True, reset=reset)
        return X

    def _make_kernel(self, X: SampleSet, weights: Array, *, checked: bool = True) -> Kernel:
        """Return the kernel of a fit: a private copy, with its defaults computed for `X`.

        If the data lie far from zero and the learner allows it, the origin is moved into them. If
        the kernel's digits are lost even so, the fit is refused, unless `checked` is False.
        """
        kernel = make_kernel(self, X, weights)
        if self._is_translation_invariant():
            kernel = recentred(kernel, X, weights)
        if checked and self._needs_kernel_values(kernel, X):
            require_significant_digits(kernel, X, weights)
        return kernel

    def _is_translation_invariant(self) -> bool:
        """Tell whether the model stays the same if all samples move alike in feature space."""
        return True

    def _needs_kernel_values(self, kernel: Kernel, X: SampleSet) -> bool:
        """Tell whether the fit rests on the kernel's values, and not on the samples themselves."""
        return True

    def _samples_to_store(self, X: SampleSet, positions: Array) -> Samples:
        """Return a copy of the training samples at `positions`, to be stored for prediction.

        With a precomputed kernel, `X` holds kernel values and no samples, so the result is empty.
        """
        return np.empty((0, 0)) if self._is_precomputed() else take_owned(X, positions)

    def _stored_samples(self) -> Samples:
        """Return the samples that the model keeps, without the copy that their attribute makes."""
        return vars(self)[self._samples_attribute]

    def _references(self) -> Samples:
        """Return the kernel's second argument in a prediction: the samples that the model keeps.

        Those of a precomputed kernel are indices into the queries' kernel values.
        """
        if type(self.kernel_) is not Precomputed:
            return self._stored_samples()
        name = self._positions_attribute
        return getattr(self, name) if name else np.arange(self.n_features_in_)
