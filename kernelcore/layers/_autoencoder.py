"""An autoencoder with one hidden layer."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from kernelcore import _parameters as check
from kernelcore._types import Array, Samples
from kernelcore.layers._base import Layer
from kernelcore.layers._network import ACTIVATIONS, Dense, Sparsity
from kernelcore.layers._training import generator, reconstruct, standardising


class Autoencoder(Layer):
    """h = activation(x W + b), trained by Adam so that output(h V + c) gives x back.

    `output` is "linear" or "sigmoid". "auto" takes the sigmoid for data in [0, 1], unless
    `activation` is linear: with linear outputs alone, no stack can reconstruct better than PCA.

    `sparsity` is a target for each sigmoid unit's mean activation. `noise` corrupts the input
    during training: "masking" sets a share `noise_level` of its values to zero, and "gaussian" adds
    that many standard deviations. `batch_size` and `n_epochs` follow the size of the data unless
    given. `early_stopping` holds out a tenth of the rows, if there are 200, and keeps the best
    epoch.
    `weight_decay` shrinks the weights at each step, by that times the learning rate.

    A fitted one has `components_` (one filter a row), `intercept_hidden_`, `decoder_`,
    `intercept_visible_`, and for each epoch `loss_curve_` and `validation_curve_`, in units of the
    data's variance.
    """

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
        """Learn the filters; y is not used."""
        units = check.whole("n_components", self.n_components, at_least=1)
        activation = check.choice("activation", self.activation, ACTIVATIONS)
        X, rng, sparsity = (
            self._checked(X, reset=True),
            generator(self.random_state),
            self._sparsity(),
        )
        mean, scale = standardising(X)
        weights = rng.normal(size=(X.shape[1], units)) * (0.5 / math.sqrt(X.shape[1] + units))
        bias = math.log(sparsity.target / (1 - sparsity.target)) if sparsity else 0.0
        first = Dense(weights, np.full(units, bias), activation).after(1 / scale, -mean / scale)
        last = Dense(weights.T, np.zeros(X.shape[1]), "linear").before(scale, mean)
        if self._output_for(X) == "sigmoid":
            chances = mean.clip(0.01, 0.99)
            last = Dense(weights.T, np.log(chances / (1 - chances)), "sigmoid")
        trained = reconstruct(self, [first, last], X, rng, self._corruption(rng), sparsity)
        first, last = trained.layers
        self.components_, self.intercept_hidden_, self._activation = (
            first.weights.T,
            first.biases,
            activation,
        )
        self.decoder_, self.intercept_visible_, self._output = last
        self.validation_curve_, self.loss_curve_ = trained.validation_losses, trained.losses
        return self

    def _ignored_parameters(self) -> dict[str, str]:
        reasons = {}
        if self.sparsity is None:
            reasons["sparsity_weight"] = "without sparsity"
        if self.noise is None:
            reasons["noise_level"] = "without noise"
        return reasons

    def _output_for(self, X: Array) -> str:
        output, within = (
            check.choice("output", self.output, ("auto", "linear", "sigmoid")),
            0 <= X.min() <= X.max() <= 1,
        )
        if output == "sigmoid" and not within:
            raise ValueError(
                "A sigmoid output needs values in [0, 1]. Scale X, or use output='linear'."
            )
        if output == "auto":
            return "sigmoid" if within and self.activation != "linear" else "linear"
        return output

    def _sparsity(self) -> Sparsity | None:
        if self.sparsity is None:
            return None
        if self.activation != "sigmoid":
            raise ValueError(
                "sparsity is a mean activation in (0, 1), so it needs activation='sigmoid'."
            )
        return Sparsity(
            check.real("sparsity", self.sparsity, above=0, below=1),
            check.real("sparsity_weight", self.sparsity_weight, at_least=0),
        )

    def _corruption(self, rng: np.random.Generator) -> Callable[[Array, Array], Array] | None:
        if self.noise is None:
            return None
        masking = check.choice("noise", self.noise, ("masking", "gaussian")) == "masking"
        level = check.real(
            "noise_level", self.noise_level, at_least=0, below=1 if masking else None
        )
        if masking:
            return lambda rows, zero: np.where(
                rng.random(rows.shape, np.float32) < level, zero, rows
            )
        return lambda rows, zero: rows + level * rng.standard_normal(rows.shape, np.float32)

    def _encoder(self) -> list[Dense]:
        return [Dense(self.components_.T, self.intercept_hidden_, self._activation)]

    def _decoder(self) -> list[Dense]:
        return [Dense(self.decoder_, self.intercept_visible_, self._output)]
