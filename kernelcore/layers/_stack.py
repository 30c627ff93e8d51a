"""Layers trained one by one."""

from typing import Any, Self

from sklearn.base import clone

from kernelcore import _parameters as check
from kernelcore._types import Samples
from kernelcore.layers._base import Layer
from kernelcore.layers._network import Dense, run
from kernelcore.layers._training import generator, reconstruct


class Stack(Layer):
    """Trains copies of `layers` in turn, each on the output of the last; they end up in `layers_`.

    With `fine_tune=True` the whole is then unrolled into one autoencoder and trained for
    reconstruction, by the remaining parameters, which are those of `Autoencoder`. That changes
    `transform` and `inverse_transform` and fills `loss_curve_`; `layers_` stay as they were.
    `random_state` and `verbose` also serve the layers that have none of their own.
    """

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
        """Learn the layers; y is not used."""
        if not (
            isinstance(self.layers, list | tuple)
            and self.layers
            and all(isinstance(each, Layer) for each in self.layers)
        ):
            raise ValueError(
                f"layers must be a list of RBMs and autoencoders; got {self.layers!r}."
            )
        fine_tune, rng = check.flag("fine_tune", self.fine_tune), generator(self.random_state)
        self.layers_: list[Layer] = []
        codes = X = self._checked(X, reset=True)
        for given in self.layers:
            layer = clone(given).set_params(verbose=given.verbose or check.verbosity(self.verbose))
            if layer.random_state is None:
                layer.set_params(random_state=int(rng.integers(2**31)))
            self.layers_.append(layer.fit(codes))
            codes = run(layer._encoder(), codes)
        self._tuned: list[tuple[Any, ...]] = []
        losses: list[float] = []
        if fine_tune:
            trained = reconstruct(self, self._encoder() + self._decoder(), X, rng)
            self._tuned, losses = [tuple(layer) for layer in trained.layers], trained.losses
        self.loss_curve_ = losses
        return self

    def _ignored_parameters(self) -> dict[str, str]:
        if self.fine_tune:
            return {}
        tuning = ("learning_rate", "weight_decay", "batch_size", "n_epochs", "early_stopping")
        return dict.fromkeys(tuning, "without fine_tune=True. Each layer has its own")

    def _needs_unit_range(self) -> bool:
        return bool(self.layers_) and self.layers_[0]._needs_unit_range()

    def _encoder(self) -> list[Dense]:
        tuned = [Dense(*layer) for layer in self._tuned[: len(self._tuned) // 2]]
        return tuned or [step for layer in self.layers_ for step in layer._encoder()]

    def _decoder(self) -> list[Dense]:
        tuned = [Dense(*layer) for layer in self._tuned[len(self._tuned) // 2 :]]
        return tuned or [step for layer in reversed(self.layers_) for step in layer._decoder()]
