"""A feed-forward network of dense layers, its reconstruction loss, and backpropagation."""

from typing import NamedTuple

import numpy as np

from kernelcore._validation.types import Array

ACTIVATIONS = ("sigmoid", "tanh", "relu", "linear")


class Dense(NamedTuple):
    """A fully connected layer, which computes activation(x @ weights + biases)."""

    weights: Array
    biases: Array
    activation: str

    def __call__(self, X: Array) -> Array:
        z = X @ self.weights.astype(X.dtype, copy=False)
        z += self.biases
        if self.activation == "sigmoid":
            return sigmoid(z)
        if self.activation == "linear":
            return z
        return np.tanh(z, out=z) if self.activation == "tanh" else np.maximum(z, 0, out=z)

    def derivative(self, outputs: Array) -> Array | float:
        """Return the derivative of the activation function, expressed through its outputs."""
        if self.activation == "sigmoid":
            return outputs * (1 - outputs)
        if self.activation == "linear":
            return 1.0
        return 1 - outputs**2 if self.activation == "tanh" else outputs > 0

    def with_input_affine(self, scale: Array | float, shift: Array) -> "Dense":
        """Return the layer that computes self(scale * x + shift)."""
        return self._replace(
            weights=(self.weights.T * scale).T, biases=self.biases + shift @ self.weights
        )

    def with_output_affine(self, scale: Array | float, shift: Array) -> "Dense":
        """Return the layer that computes scale * self(x) + shift. This layer must be linear."""
        return self._replace(weights=self.weights * scale, biases=self.biases * scale + shift)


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


def sigmoid(z: Array) -> Array:
    """Compute (1 + tanh(z / 2)) / 2 in place. NumPy vectorises tanh, and it cannot overflow."""
    z *= 0.5
    np.tanh(z, out=z)
    z *= 0.5
    z += 0.5
    return z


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
        delta *= layer.derivative(activations[depth + 1])
        gradients[:0] = activations[depth].T @ delta, delta.sum(axis=0)
        if depth:
            delta = delta @ layer.weights.T
    return loss, gradients
