"""An autoencoder with one hidden layer."""

import math
from typing import Any, Self

import numpy as np
from scipy.special import logit

from kernelcore._persistence import fields
from kernelcore._runtime.docstrings import with_descriptions
from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_if_set
from kernelcore._validation.types import Array, Samples
from kernelcore.layers._base import WEIGHTS, Layer
from kernelcore.layers._docstrings import LAYER_DESCRIPTIONS
from kernelcore.layers._network import ACTIVATIONS, Dense, Sparsity
from kernelcore.layers._reconstruction import Corruption, for_raw_data, train_to_reconstruct
from kernelcore.layers._training import make_generator, mean_and_scale

_ACTIVATION = fields.value(should_be=("an activation", lambda _, name: name in ACTIVATIONS))


@with_descriptions(LAYER_DESCRIPTIONS)
class Autoencoder(Layer):
    """An autoencoder with one hidden layer, which can be sparse or denoising.

    `transform` computes the code `h = activation(x W + b)`, and `inverse_transform` computes the
    reconstruction `r = output(h V + c)`. The fit uses Adam on minibatches, in float32, to minimise
    the loss ::

        mean((r - x)^2) / s^2 + sparsity_weight * mean_j KL(sparsity, q_j).

    The first mean is over samples and features, and `s^2` is the mean variance of the features, so
    that always returning the mean sample costs 1. The second term is present only if `sparsity` is
    given. There `q_j` is the mean activation of unit `j` in the minibatch, and `KL` is the
    Kullback-Leibler divergence between two Bernoulli distributions.

    The fit centres the features and divides them all by `s`. The fitted weights include that step,
    and so apply to the data as they are.

    Parameters
    ----------
    n_components : int, default=32
        {n_components}
    activation : {"sigmoid", "tanh", "relu", "linear"}, default="sigmoid"
        The activation function of the hidden units.
    output : {"auto", "linear", "sigmoid"}, default="auto"
        The activation function of the reconstruction. "sigmoid" needs training data in [0, 1].
        "auto" chooses it for such data, unless `activation` is "linear", and otherwise chooses
        "linear". If all outputs are linear, neither a layer nor a stack can reconstruct better
        than PCA with as many components.
    sparsity : float or None, default=None
        The target for each hidden unit's mean activation, in (0, 1). It needs
        `activation="sigmoid"`. None means no sparsity penalty.
    sparsity_weight : float, default=30.0
        The weight of the sparsity penalty, which must not be negative. It needs `sparsity`.
    noise : {"masking", "gaussian"} or None, default=None
        How the input is corrupted during training, while the target stays clean. "masking" sets
        random values to zero, and "gaussian" adds normal noise. None leaves the input as it is.
    noise_level : float, default=0.3
        For "masking", the probability that a value is set to zero, in [0, 1). For "gaussian", the
        standard deviation of the noise as a multiple of `s`. It needs `noise`.
    learning_rate : float, default=0.003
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
        The seed of the initial weights, the held-out samples, the order of the samples and the
        noise. An integer makes the fit repeatable.
    verbose : bool, default=False
        {verbose}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights of the encoder, with a row for each hidden unit: the transpose of `W`.
    intercept_hidden_ : ndarray of shape (n_components,)
        The biases `b` of the encoder.
    decoder_ : ndarray of shape (n_components, n_features)
        The weights `V` of the decoder. They are not tied to those of the encoder.
    intercept_visible_ : ndarray of shape (n_features,)
        The biases `c` of the decoder.
    loss_curve_ : list of float
        The mean loss over the minibatches of each epoch, in units of the data's variance `s^2`.
    validation_curve_ : list of float
        The loss on the held-out samples after each epoch, in the same units. It is empty if no
        samples were held out for `early_stopping`.
    n_features_in_ : int
        {n_features_in_}
    feature_names_in_ : ndarray of shape (n_features,)
        {feature_names_in_}

    See Also
    --------
    RBM : A layer that models the distribution of the data.
    Stack : Trains several layers in turn.

    Examples
    --------
    Two hidden units are enough to reconstruct these two patterns.

    >>> from kernelcore.layers import Autoencoder
    >>> X = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
    >>> autoencoder = Autoencoder(2, random_state=0).fit(X)
    >>> codes = autoencoder.transform(X[:2])
    >>> codes.shape
    (2, 2)
    >>> autoencoder.inverse_transform(codes).round().tolist()
    [[1.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 1.0]]
    """

    _declared_fields = fields.declare(
        **WEIGHTS,
        decoder_=fields.numbers("units", "features"),
        validation_curve_=fields.value(),
        _activation=_ACTIVATION,
        _output=_ACTIVATION,
    )

    def __init__(
        self,
        n_components: int = 32,
        *,
        activation: str = "sigmoid",
        output: str = "auto",
        sparsity: float | None = None,
        sparsity_weight: float = 30.0,
        noise: str | None = None,
        noise_level: float = 0.3,
        learning_rate: float = 0.003,
        weight_decay: float = 0.0,
        batch_size: int | None = None,
        n_epochs: int | None = None,
        early_stopping: bool = True,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.activation = activation
        self.output = output
        self.sparsity = sparsity
        self.sparsity_weight = sparsity_weight
        self.noise = noise
        self.noise_level = noise_level
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.n_epochs = n_epochs
        self.early_stopping = early_stopping
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Samples, y: Any = None) -> Self:
        """Learn the encoder and the decoder by minimising the loss of reconstruction.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training samples. With `output="sigmoid"`, their values must be in [0, 1].
        y : object, default=None
            It is not used, and is accepted so that pipelines can pass it.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the data are invalid, or if the training diverges, which a lower
            `learning_rate` cures.
        TypeError
            If `X` is sparse.

        Warns
        -----
        IgnoredParameterWarning
            If `sparsity_weight` is set without `sparsity`, or `noise_level` without `noise`.
        """
        n_hidden = check.integer("n_components", self.n_components, at_least=1)
        self._activation = check.choice("activation", self.activation, ACTIVATIONS)
        X = self._validate_samples(X, reset=True)
        rng = make_generator(self.random_state)
        sparsity, self._output = self._sparsity(), self._output_activation(X)

        # The encoder and decoder start with the same random weights, on standardised data. The
        # biases start where the hidden units meet the sparsity target and the output is the mean.
        n_features = X.shape[1]
        mean, scale = mean_and_scale(X)
        weights = rng.normal(size=(n_features, n_hidden)) * (0.5 / math.sqrt(n_features + n_hidden))
        bias = logit(sparsity.target) if sparsity else 0.0
        biases = logit(mean.clip(0.01, 0.99)) if self._output == "sigmoid" else np.zeros(n_features)
        encoder = Dense(weights, np.full(n_hidden, bias), self._activation)
        layers = for_raw_data([encoder, Dense(weights.T, biases, self._output)], mean, scale)

        (encoder, decoder), self.loss_curve_, self.validation_curve_ = train_to_reconstruct(
            self, layers, X, rng, self._corruption(rng), sparsity
        )
        self.components_, self.intercept_hidden_ = encoder.weights.T, encoder.biases
        self.decoder_, self.intercept_visible_ = decoder.weights, decoder.biases
        return self

    def _output_activation(self, X: Array) -> str:
        output = check.choice("output", self.output, ("auto", "linear", "sigmoid"))
        in_unit_interval = 0 <= X.min() <= X.max() <= 1
        if output == "sigmoid" and not in_unit_interval:
            raise ValueError(
                "A sigmoid output needs values in [0, 1]. Scale X, or use output='linear'."
            )
        if output == "auto":
            return "sigmoid" if in_unit_interval and self.activation != "linear" else "linear"
        return output

    def _sparsity(self) -> Sparsity | None:
        if self.sparsity is None:
            warn_if_set(self, {"sparsity_weight": "without sparsity"})
            return None
        if self.activation != "sigmoid":
            raise ValueError(
                "sparsity is a mean activation in (0, 1), so it needs activation='sigmoid'."
            )
        return Sparsity(
            check.real("sparsity", self.sparsity, above=0, below=1),
            check.real("sparsity_weight", self.sparsity_weight, at_least=0),
        )

    def _corruption(self, rng: np.random.Generator) -> Corruption | None:
        if self.noise is None:
            warn_if_set(self, {"noise_level": "without noise"})
            return None
        masking = check.choice("noise", self.noise, ("masking", "gaussian")) == "masking"
        limit = 1 if masking else None
        level = check.real("noise_level", self.noise_level, at_least=0, below=limit)

        def corrupt(rows: Array, zero: Array) -> Array:
            if masking:
                return np.where(rng.random(rows.shape, np.float32) < level, zero, rows)
            return rows + level * rng.standard_normal(rows.shape, np.float32)

        return corrupt

    def _encoder(self) -> list[Dense]:
        return [Dense(self.components_.T, self.intercept_hidden_, self._activation)]

    def _decoder(self) -> list[Dense]:
        return [Dense(self.decoder_, self.intercept_visible_, self._output)]
