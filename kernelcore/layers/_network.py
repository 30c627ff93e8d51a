"""A feed-forward network of dense layers, its reconstruction loss, and backpropagation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelcore._validation.types import Array


def sigmoid(z: Array) -> Array:
    """Compute (1 + tanh(z / 2)) / 2 in place. NumPy vectorises tanh, and it cannot overflow."""
    z *= 0.5
    np.tanh(z, out=z)
    z *= 0.5
    z += 0.5
    return z


class Activation(NamedTuple):
    """A function that works in place, and its derivative in terms of the function's value."""

    function: Callable[[Array], Array]
    derivative: Callable[[Array], Array | float]


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, lambda h: h * (1 - h)),
    "tanh": Activation(lambda z: np.tanh(z, out=z), lambda h: 1 - h**2),
    "relu": Activation(lambda z: np.maximum(z, 0, out=z), lambda h: h > 0),
    "linear": Activation(lambda z: z, lambda h: 1.0),
}


class Dense(NamedTuple):
    """A fully connected layer, which computes activation(x @ weights + biases)."""

    weights: Array
    biases: Array
    activation: str

    def __call__(self, X: Array) -> Array:
        z = X @ self.weights.astype(X.dtype, copy=False)
        z += self.biases
        return ACTIVATIONS[self.activation].function(z)

    def with_input_map(self, scale: float, shift: Array) -> "Dense":
        """Return the layer that computes self(scale * x + shift)."""
        return Dense(self.weights * scale, self.biases + shift @ self.weights, self.activation)

    def with_output_map(self, scale: float, shift: Array) -> "Dense":
        """Return the layer that computes scale * self(x) + shift, or this one unless it is linear.

        A sigmoid gives values in [0, 1], which are never standardised.
        """
        if self.activation != "linear":
            return self
        return Dense(self.weights * scale, self.biases * scale + shift, self.activation)


class Sparsity(NamedTuple):
    """The penalty weight * mean_j KL(target || q_j), where q_j is unit j's mean activation."""

    target: float
    weight: float

    def penalty(self, hidden: Array) -> tuple[float, Array]:
        """Return the penalty, and its gradient, which is the same for each row of `hidden`."""
        p, q = self.target, hidden.mean(axis=0).clip(1e-6, 1 - 1e-6)
        divergence = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
        gradient = self.weight / hidden.size * (q - p) / (q * (1 - q))
        return self.weight * float(divergence.mean()), gradient


def forward(layers: list[Dense], X: Array) -> Array:
    for layer in layers:
        X = layer(X)
    return X


def loss_and_gradients(
    layers: list[Dense], inputs: Array, targets: Array, sparsity: Sparsity | None
) -> tuple[float, list[Array]]:
    """Return the mean squared error plus the first layer's sparsity penalty, and its gradients.

    The gradients are those of the first layer's weights, its biases, the second layer's weights,
    and so on.
    """
    activations = [inputs]
    for layer in layers:
        activations.append(layer(activations[-1]))
    delta = activations[-1] - targets
    loss = float(np.einsum("ij,ij", delta, delta)) / delta.size
    delta *= 2 / delta.size
    gradients: list[Array] = []
    for depth, layer in reversed(list(enumerate(layers))):
        if depth == 0 and sparsity:
            penalty, penalty_gradient = sparsity.penalty(activations[1])
            loss, delta = loss + penalty, delta + penalty_gradient
        delta *= ACTIVATIONS[layer.activation].derivative(activations[depth + 1])
        gradients[:0] = activations[depth].T @ delta, delta.sum(axis=0)
        if depth:
            delta = delta @ layer.weights.T
    return loss, gradients
