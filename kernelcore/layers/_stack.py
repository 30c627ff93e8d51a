"""A stack of layers with greedy layer-wise training, and optional fine-tuning."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_if_set
from kernelcore._validation.types import Samples
from kernelcore.layers._base import Layer
from kernelcore.layers._docstrings import LAYER_DESCRIPTIONS
from kernelcore.layers._network import ACTIVATIONS, Dense, forward
from kernelcore.layers._reconstruction import train_to_reconstruct
from kernelcore.layers._training import make_generator

_TUNING_PARAMETERS = "learning_rate", "weight_decay", "batch_size", "n_epochs", "early_stopping"


def _are_layers(layers: Any) -> bool:
    is_listed = isinstance(layers, list | tuple) and len(layers) > 0
    return is_listed and all(isinstance(each, Layer) for each in layers)


def _are_fitted_layers(_: Any, layers: Any) -> bool:
    return _are_layers(layers) and all(each.__sklearn_is_fitted__() for each in layers)


def _fit_together(stack: Any, tuned: Any) -> bool:
    """Tell whether each map takes the width of the one before, and the last gives the input's."""
    width = stack.n_features_in_
    if not (isinstance(tuned, list) and all(isinstance(each, tuple) for each in tuned)):
        return False
    for weights, biases, activation in stack._encoder() + stack._decoder():
        are_finite = all(x.dtype.kind == "f" and np.isfinite(x).all() for x in (weights, biases))
        has_shapes = weights.shape == (width, biases.size) and biases.ndim == 1
        if not (are_finite and has_shapes and activation in ACTIVATIONS):
            return False
        width = biases.size
    return bool(width == stack.n_features_in_)


@with_descriptions(LAYER_DESCRIPTIONS)
class Stack(Layer):
    """A stack of layers that are trained one by one, each on the output of the one before.

    `transform` applies the layers' encoders in order, and `inverse_transform` applies their
    decoders in reverse order.

    With `fine_tune=True`, the encoders and decoders are then joined into one deep autoencoder,
    which Adam trains to minimise the mean squared error of reconstruction, with no noise and no
    sparsity penalty. `learning_rate`, `weight_decay`, `batch_size`, `n_epochs` and `early_stopping`
    apply only to this fine-tuning; each layer has its own parameters for its own training.

    Parameters
    ----------
    layers : list of RBM, Autoencoder or Stack
        At least one layer, starting at the input. Copies are trained, and these objects are left
        as they are. An `RBM` with Bernoulli units needs input in [0, 1], as sigmoid units give it.
    fine_tune : bool, default=False
        Whether to train the whole stack for reconstruction after the layers. That changes
        `transform` and `inverse_transform`, but not `layers_`.
    learning_rate : float, default=0.001
        {learning_rate}
    weight_decay : float, default=0.0
        {weight_decay}
    batch_size : int or None, default=None
        {batch_size}
    n_epochs : int or None, default=None
        {n_epochs}
    early_stopping : bool, default=True
        {early_stopping}
    random_state : int, RandomState or None, default=None
        The seed of the fine-tuning, and of each layer whose own `random_state` is None. An integer
        makes the fit repeatable.
    verbose : bool, default=False
        Whether `fit` shows a progress bar on standard error for each layer and for the
        fine-tuning. A layer whose own `verbose` is set shows one either way.

    Attributes
    ----------
    layers_ : list of RBM, Autoencoder or Stack
        The fitted copies of `layers`, as they were before any fine-tuning.
    loss_curve_ : list of float
        The mean squared error in each epoch of the fine-tuning, divided by the mean variance of
        the features. It is empty without `fine_tune=True`.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    RBM : A layer that is trained by contrastive divergence.
    Autoencoder : A layer that is trained to minimise the error of reconstruction.

    Examples
    --------
    >>> from kernelcore.layers import RBM, Autoencoder, Stack
    >>> X = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> stack = Stack([RBM(8), Autoencoder(2)], random_state=0).fit(X)
    >>> stack.transform(X).shape
    (100, 2)

    With a kernel on the learned features, an SVM can use them.

    >>> from kernelcore import SVC
    >>> from kernelcore.kernels import RBF
    >>> model = SVC(kernel=RBF().compose(stack.transform)).fit(X[:2], ["left", "right"])
    >>> model.predict([[0.9, 0.8, 0.1, 0.0]]).tolist()
    ['left']
    """

    _declared_fields = fields.declare(
        layers_=fields.value(should_be=("fitted layers", _are_fitted_layers)),
        _tuned=fields.value(should_be=("maps that fit together", _fit_together)),
    )

    def __init__(
        self,
        layers: list[Any],
        *,
        fine_tune: bool = False,
        learning_rate: float = 0.001,
        weight_decay: float = 0.0,
        batch_size: int | None = None,
        n_epochs: int | None = None,
        early_stopping: bool = True,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.layers = layers
        self.fine_tune = fine_tune
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.n_epochs = n_epochs
        self.early_stopping = early_stopping
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Train the layers in turn and then, with `fine_tune=True`, the whole stack.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples of the first layer.
        y : object, default=None
            It is not used, and is accepted so that pipelines can pass it.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If `layers` is not a list of at least one layer, if a parameter or a layer's input is
            invalid, or if the training diverges, which a lower learning rate cures.
        TypeError
            If `X` is sparse.

        Warns
        -----
        IgnoredParameterWarning
            If a parameter of the fine-tuning is set without `fine_tune=True`.
        """
        if not _are_layers(self.layers):
            raise ValueError(
                f"layers must be a list of RBMs and autoencoders; got {self.layers!r}."
            )
        fine_tune, rng = check.flag("fine_tune", self.fine_tune), make_generator(self.random_state)
        if not fine_tune:
            reason = "without fine_tune=True. Each layer has its own"
            warn_if_set(self, dict.fromkeys(_TUNING_PARAMETERS, reason))
        self.layers_: list[Layer] = []
        codes = X = self._validate_samples(X, reset=True)
        for given in self.layers:
            layer = clone(given).set_params(verbose=given.verbose or check.verbosity(self.verbose))
            if layer.random_state is None:
                layer.set_params(random_state=int(rng.integers(2**31)))
            self.layers_.append(layer.fit(codes))
            codes = forward(layer._encoder(), codes)

        # After fine-tuning, this holds the encoder's dense layers and then as many of the decoder.
        # They are plain tuples, which a saved file can hold.
        self._tuned: list[tuple[Any, ...]] = []
        self.loss_curve_: list[float] = []
        if fine_tune:
            network = self._encoder() + self._decoder()
            network, self.loss_curve_, _ = train_to_reconstruct(self, network, X, rng)
            self._tuned = [tuple(layer) for layer in network]
        return self

    def _needs_unit_interval(self) -> bool:
        return bool(self.layers_) and self.layers_[0]._needs_unit_interval()

    def _encoder(self) -> list[Dense]:
        tuned = [Dense(*layer) for layer in self._tuned[: len(self._tuned) // 2]]
        return tuned or [step for layer in self.layers_ for step in layer._encoder()]

    def _decoder(self) -> list[Dense]:
        tuned = [Dense(*layer) for layer in self._tuned[len(self._tuned) // 2 :]]
        return tuned or [step for layer in reversed(self.layers_) for step in layer._decoder()]
