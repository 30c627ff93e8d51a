"""Minibatch training: its schedule, and Adam on a network that reconstructs its input."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from kernelcore._runtime import progress
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array
from kernelcore.layers._network import Dense, Sparsity, loss_and_gradients, run

# By default there are epochs for about this many updates, so small data get more than large.
_UPDATES, _MIN_EPOCHS, _MAX_EPOCHS = 8000, 5, 200
# Early stopping holds out a tenth of the rows, if there are this many, and waits this many epochs.
_MIN_TO_HOLD_OUT, _PATIENCE = 200, 15


def generator(random_state: Any) -> np.random.Generator:
    check.seed(random_state)
    return np.random.Generator(np.random.SFC64(check_random_state(random_state).randint(2**31)))


def diverged(learning_rate: float) -> ValueError:
    return ValueError(
        f"The loss diverged. Lower learning_rate, from {learning_rate:g} to "
        f"{learning_rate / 10:g} or less."
    )


@dataclass(frozen=True)
class Schedule:
    rows: int
    batch_size: int
    epochs: int

    @classmethod
    def of(cls, learner: Any, rows: int) -> "Schedule":
        size, epochs = learner.batch_size, learner.n_epochs
        size = (
            min(max(rows // 50, 16), 128)
            if size is None
            else check.whole("batch_size", size, at_least=1)
        )
        if epochs is None:
            epochs = min(max(_UPDATES * size // rows, _MIN_EPOCHS), _MAX_EPOCHS)
        return cls(rows, min(size, rows), check.whole("n_epochs", epochs, at_least=1))

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[tuple[Array, float]]:
        """Rows, and a factor on the learning rate that falls to zero over the second half."""
        parts = np.array_split(rng.permutation(self.rows), -(-self.rows // self.batch_size))
        for i, rows in enumerate(parts):
            yield rows, min(1.0, 2 * (1 - (epoch + i / len(parts)) / self.epochs))


@dataclass(frozen=True)
class Trained:
    layers: list[Dense]
    losses: list[float]
    validation_losses: list[float]


class _Adam:
    def __init__(self, parameters: list[Array]) -> None:
        self._parameters, self._steps = parameters, 0
        self._moments = [np.zeros((2, *each.shape), np.float32) for each in parameters]

    def step(self, gradients: list[Array], rate: float) -> None:
        """The moments are kept without their factors 0.1 and 0.001, which saves two passes."""
        self._steps += 1
        rate *= 0.1 / (1 - 0.9**self._steps) * math.sqrt((1 - 0.999**self._steps) / 0.001)
        for parameter, gradient, (mean, square) in zip(
            self._parameters, gradients, self._moments, strict=True
        ):
            gradient += (
                1e-15  # keeps the moments of dead units from becoming slow, subnormal numbers
            )
            mean *= 0.9
            mean += gradient
            gradient *= gradient
            square *= 0.999
            square += gradient
            np.sqrt(square, out=gradient)
            gradient += 1e-9
            np.divide(mean, gradient, out=gradient)
            gradient *= rate
            parameter -= gradient


def standardising(X: Array) -> tuple[Array, float]:
    """A mean for each feature and one scale for all, which keeps the features' relative weights."""
    with np.errstate(over="ignore", invalid="ignore"):
        scale = math.sqrt(X.var(axis=0).mean(dtype=np.float64))
    if not math.isfinite(scale):
        raise ValueError(f"The variance of X overflows {X.dtype}. Scale the data.")
    return X.mean(axis=0, dtype=np.float64), scale or 1.0


def reconstruct(
    learner: Any,
    layers: list[Dense],
    X: Array,
    rng: np.random.Generator,
    corrupt: Callable[[Array, Array], Array] | None = None,
    sparsity: Sparsity | None = None,
) -> Trained:
    """Train the layers to give back X. `corrupt` takes standardised rows, and zero as standardised.

    Training is in float32, on standardised data; both ends of the network are adapted to match.
    """
    rate = check.real("learning_rate", learner.learning_rate, above=0)
    decay = check.real("weight_decay", learner.weight_decay, at_least=0)
    mean, scale = standardising(X)
    inputs, zero = (
        ((X - mean.astype(X.dtype)) / scale).astype(np.float32, copy=False),
        (-mean / scale).astype(np.float32),
    )
    linear_end = layers[-1].activation == "linear"
    targets = inputs if linear_end else X.astype(np.float32, copy=False)
    layers = [layers[0].after(scale, mean), *layers[1:]]
    # Losses are reported, and the penalty weighed, in units of the data's variance.
    unit = 1.0 if linear_end else scale**2
    most = 2 + (sparsity.weight if sparsity else 0)
    sparsity = sparsity._replace(weight=sparsity.weight * unit) if sparsity else None
    if linear_end:
        layers[-1] = layers[-1].before(1 / scale, -mean / scale)
    layers = _converted(layers, np.float32)

    stopping = check.flag("early_stopping", learner.early_stopping) and len(X) >= _MIN_TO_HOLD_OUT
    held, used = np.split(rng.permutation(len(X)), [len(X) // 10 * stopping])
    corrupt = corrupt or (lambda rows, zero: rows)
    held_inputs, schedule = corrupt(inputs[held], zero), Schedule.of(learner, len(used))
    adam, best = _Adam([array for layer in layers for array in layer[:2]]), layers
    start = loss_and_gradients(layers, inputs[:256], targets[:256], sparsity)[0] / unit
    losses: list[float] = []
    checks: list[float] = []
    with (
        progress.progress_bar(
            check.verbosity(learner.verbose), learner, schedule.epochs, "epoch"
        ) as report,
        np.errstate(over="ignore", invalid="ignore"),
    ):
        for epoch in range(schedule.epochs):
            total = 0.0
            for batch, factor in schedule.batches(epoch, rng):
                rows = used[batch]
                loss, gradients = loss_and_gradients(
                    layers, corrupt(inputs[rows], zero), targets[rows], sparsity
                )
                adam.step(gradients, factor * rate)
                for layer in layers if decay else ():
                    layer.weights[:] *= math.exp(-factor * rate * decay)
                total += loss / unit * len(rows) / len(used)
            losses.append(total)
            # Giving the mean for every row has a loss of 1. A saturated sigmoid stays a few times
            # that.
            if not total < max(most, 2 * start) * (1 if epoch == schedule.epochs - 1 else 50):
                raise diverged(rate)
            if report:
                report(epoch + 1, 0)
            if stopping:
                penalty = sparsity.penalty(layers[0](held_inputs))[0] if sparsity else 0
                checks.append(
                    float(((run(layers, held_inputs) - targets[held]) ** 2).mean() + penalty) / unit
                )
                if checks[-1] == min(checks):
                    best = _converted(layers, np.float32)
                elif np.argmin(checks) <= epoch - _PATIENCE:
                    break

    best = _converted(best, np.float64)
    best[0] = best[0].after(1 / scale, -mean / scale)
    if linear_end:
        best[-1] = best[-1].before(scale, mean)
    return Trained(_converted(best, X.dtype), losses, checks)


def _converted(layers: list[Dense], dtype: Any) -> list[Dense]:
    return [
        Dense(np.array(weights, dtype, order="C"), biases.astype(dtype), kind)
        for weights, biases, kind in layers
    ]
