"""The base class of RBM, Autoencoder and Stack."""

from abc import ABC, abstractmethod

from sklearn.utils.validation import check_is_fitted, validate_data

from kernelcore._base.estimator import Estimator
from kernelcore._base.transformer import FeatureTransformer
from kernelcore._persistence import fields
from kernelcore._validation.samples import as_vectors
from kernelcore._validation.tables import on_host
from kernelcore._validation.types import Array, Samples
from kernelcore.layers._network import Dense, forward

# The fitted attributes of a single layer.
WEIGHTS = fields.declare(
    components_=fields.numbers(
        "units", "features", should_be=("at least one filter", lambda _, W: W.size)
    ),
    intercept_hidden_=fields.numbers("units"),
    intercept_visible_=fields.numbers("features"),
)


class Layer(FeatureTransformer, Estimator, ABC):
    """A transformer whose encoder and decoder are each a list of dense layers."""

    _declared_fields = fields.declare(
        loss_curve_=fields.value(),
        n_features_in_=fields.value(),
        feature_names_in_=fields.array("features", required=False),
    )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "loss_curve_")

    def transform(self, X: Samples) -> Array:
        """Compute the activations of the hidden units for each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, on the scale of the training data.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The activations; for a `Stack`, those of its last layer. An `RBM` gives the probability
            that each hidden unit is 1. They are float32 if `X` is, and otherwise float64.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid, has other features than the training data, or has a value outside
            [0, 1] for an `RBM`'s Bernoulli units.
        TypeError
            If `X` is sparse.
        """
        X = self._validate_samples(X, reset=False)
        return forward(self._encoder(), X)

    def inverse_transform(self, X: Samples) -> Array:
        """Reconstruct samples from the activations of the hidden units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Activations, such as `transform` returns.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The reconstructions, on the scale of the training data. An `RBM` gives the means of its
            visible units. They are float32 if `X` is, and otherwise float64.

        Raises
        ------
        NotFittedError
            If the estimator has not been fitted.
        ValueError
            If `X` is invalid or does not have one column for each hidden unit.
        TypeError
            If `X` is sparse.
        """
        check_is_fitted(self)
        codes = as_vectors(X, sparse=False)
        width, n_units = codes.shape[1], self._n_features_out
        if width != n_units:
            raise ValueError(f"X has {width} features, but there are {n_units} hidden units.")
        return forward(self._decoder(), codes)

    @property
    def _n_features_out(self) -> int:
        return len(self._encoder()[-1].biases)

    def _validate_samples(self, X: Samples, *, reset: bool) -> Array:
        """Validate X. `reset` starts a fit, and records the features."""
        if not reset:
            check_is_fitted(self)
        table = on_host(X)
        X = as_vectors(table, sparse=False, ticks=self._reads_ticks)
        validate_data(self, table, skip_check_array=True, reset=reset)
        if self._needs_unit_interval() and not 0 <= X.min() <= X.max() <= 1:
            raise ValueError(
                f"Bernoulli units take values in [0, 1], but X ranges from {X.min():g} to "
                f"{X.max():g}. Scale it with MinMaxScaler(clip=True), or use "
                "RBM(visible='gaussian')."
            )
        return X

    def _needs_unit_interval(self) -> bool:
        return False

    @abstractmethod
    def _encoder(self) -> list[Dense]: ...

    @abstractmethod
    def _decoder(self) -> list[Dense]: ...
