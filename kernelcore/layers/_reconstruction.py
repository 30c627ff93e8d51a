"""Training a network to reconstruct its input, by Adam with early stopping."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array
from kernelcore.layers._network import Dense, Sparsity, forward, loss_and_gradients
from kernelcore.layers._training import Schedule, divergence_error, mean_and_scale

# Early stopping holds out a tenth of the samples, if there are at least this many. It stops after
# this many epochs without an improvement.
_MIN_TO_HOLD_OUT, _PATIENCE = 200, 15

# A function that adds noise to standardised rows. Its second argument is the standardised form of
# a row of zeros, which masking noise needs.
Corruption = Callable[[Array, Array], Array]


class _Adam:
    """The Adam optimiser with beta1 = 0.9 and beta2 = 0.999. It updates the parameters in place."""

    def __init__(self, parameters: list[Array]) -> None:
        # Each parameter comes with its two moments, m and v.
        self._state = [(each, np.zeros_like(each), np.zeros_like(each)) for each in parameters]
        self._steps = 0

    def step(self, gradients: list[Array], rate: float) -> None:
        """Take one step, using `gradients` as scratch space.

        With m = 0.9 m + g and v = 0.999 v + g^2, the step is rate m / (sqrt(v) + 1e-9). The usual
        factors 0.1 and 0.001 of g and g^2 are folded into the rate together with the bias
        corrections, which saves two passes over the arrays.
        """
        self._steps += 1
        rate *= 0.1 / (1 - 0.9**self._steps) * math.sqrt((1 - 0.999**self._steps) / 0.001)
        for (parameter, m, v), gradient in zip(self._state, gradients, strict=True):
            # This keeps the moments of dead units from becoming slow subnormal numbers.
            gradient += 1e-15
            m *= 0.9
            m += gradient
            gradient *= gradient
            v *= 0.999
            v += gradient
            np.sqrt(v, out=gradient)
            gradient += 1e-9
            np.divide(m, gradient, out=gradient)
            gradient *= rate
            parameter -= gradient


def train_to_reconstruct(
    learner: Any,
    layers: list[Dense],
    X: Array,
    rng: np.random.Generator,
    corrupt: Corruption | None = None,
    sparsity: Sparsity | None = None,
) -> tuple[list[Dense], list[float], list[float]]:
    """Train copies of the layers to reproduce X, with the learner's training parameters.

    Return those copies, and each epoch's loss on the training samples and on the held-out ones.
    The layers that are given and returned apply to the data as they are. Training is in float32 on
    standardised data, so the first and last layers are converted before it and converted back
    after.
    """
    rate = check.real("learning_rate", learner.learning_rate, above=0)
    decay = check.real("weight_decay", learner.weight_decay, at_least=0)
    early_stopping = check.flag("early_stopping", learner.early_stopping)

    mean, scale = mean_and_scale(X)
    inputs = ((X - mean.astype(X.dtype)) / scale).astype(np.float32, copy=False)
    zero = (-mean / scale).astype(np.float32)
    linear_output = layers[-1].activation == "linear"
    targets = inputs if linear_output else X.astype(np.float32, copy=False)
    layers = [layers[0].with_input_map(scale, mean), *layers[1:]]
    layers[-1] = layers[-1].with_output_map(1 / scale, -mean / scale)
    layers = _copy_as(layers, np.float32)
    # Losses are reported, and the penalty is weighted, in units of the targets' variance.
    variance = 1.0 if linear_output else scale**2
    max_loss = 2 + (sparsity.weight if sparsity else 0)
    sparsity = sparsity._replace(weight=sparsity.weight * variance) if sparsity else None

    hold_out = early_stopping and len(X) >= _MIN_TO_HOLD_OUT
    validation, training = np.split(rng.permutation(len(X)), [len(X) // 10 * hold_out])
    corrupt = corrupt or (lambda rows, zero: rows)
    validation_inputs = corrupt(inputs[validation], zero)
    schedule = Schedule(learner, len(training))
    adam, best = _Adam([array for layer in layers for array in layer[:2]]), layers
    initial_loss = loss_and_gradients(layers, inputs[:256], targets[:256], sparsity)[0] / variance
    losses: list[float] = []
    validation_losses: list[float] = []
    with np.errstate(over="ignore", invalid="ignore"):
        for epoch in schedule:
            epoch_loss = 0.0
            for batch, rate_factor in schedule.batches(epoch, rng):
                rows = training[batch]
                noisy = corrupt(inputs[rows], zero)
                loss, gradients = loss_and_gradients(layers, noisy, targets[rows], sparsity)
                adam.step(gradients, rate_factor * rate)
                for layer in layers if decay else ():
                    layer.weights[:] *= math.exp(-rate_factor * rate * decay)
                epoch_loss += loss / variance * len(rows) / len(training)
            losses.append(epoch_loss)
            # Predicting the mean for every row has a loss of 1. A saturated sigmoid output stays
            # at a few times that, so the last epoch has a tight limit.
            slack = 1 if epoch == schedule.epochs - 1 else 50
            if not epoch_loss < max(max_loss, 2 * initial_loss) * slack:
                raise divergence_error(rate)
            if hold_out:
                penalty = sparsity.penalty(layers[0](validation_inputs))[0] if sparsity else 0
                error = ((forward(layers, validation_inputs) - targets[validation]) ** 2).mean()
                validation_losses.append(float(error + penalty) / variance)
                if validation_losses[-1] == min(validation_losses):
                    best = _copy_as(layers, np.float32)
                elif np.argmin(validation_losses) <= epoch - _PATIENCE:
                    break

    best = for_raw_data(_copy_as(best, np.float64), mean, scale)
    return _copy_as(best, X.dtype), losses, validation_losses


def for_raw_data(layers: list[Dense], mean: Array, scale: float) -> list[Dense]:
    """Convert a network that reconstructs standardised data into one for the data as they are."""
    first, *middle, last = layers
    first = first.with_input_map(1 / scale, -mean / scale)
    return [first, *middle, last.with_output_map(scale, mean)]


def _copy_as(layers: list[Dense], dtype: Any) -> list[Dense]:
    return [
        Dense(np.array(weights, dtype, order="C"), biases.astype(dtype), activation)
        for weights, biases, activation in layers
    ]
