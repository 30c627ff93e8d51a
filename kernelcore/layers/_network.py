"""A chain of dense layers, its reconstruction loss, and the gradient of that."""

from typing import NamedTuple

import numpy as np

from kernelcore._validation.types import Array

ACTIVATIONS = ("sigmoid", "tanh", "relu", "linear")


class Dense(NamedTuple):
    """x -> activation(x weights + biases)"""

    weights: Array
    biases: Array
    activation: str

    def __call__(self, X: Array) -> Array:
        sums = X @ self.weights.astype(X.dtype, copy=False)
        sums += self.biases
        if self.activation == "sigmoid":
            return sigmoid(sums)
        if self.activation == "linear":
            return sums
        return (
            np.tanh(sums, out=sums) if self.activation == "tanh" else np.maximum(sums, 0, out=sums)
        )

    def slope(self, outputs: Array) -> Array | float:
        if self.activation == "sigmoid":
            return outputs * (1 - outputs)
        if self.activation == "linear":
            return 1.0
        return 1 - outputs**2 if self.activation == "tanh" else outputs > 0

    def after(self, scale: Array | float, shift: Array) -> "Dense":
        """x -> self(scale x + shift)"""
        return self._replace(
            weights=(self.weights.T * scale).T, biases=self.biases + shift @ self.weights
        )

    def before(self, scale: Array | float, shift: Array) -> "Dense":
        """x -> scale self(x) + shift, for a linear layer."""
        return self._replace(weights=self.weights * scale, biases=self.biases * scale + shift)


class Sparsity(NamedTuple):
    """weight times the mean over the first layer's units of KL(target || mean activation)."""

    target: float
    weight: float

    def penalty(self, hidden: Array) -> tuple[float, Array]:
        """The penalty, and its gradient for each row of `hidden`."""
        p, q = self.target, hidden.mean(axis=0).clip(1e-6, 1 - 1e-6)
        divergence = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
        return self.weight * float(divergence.mean()), self.weight / hidden.size * (q - p) / (
            q * (1 - q)
        )


def sigmoid(sums: Array) -> Array:
    """In place, through tanh, which NumPy vectorises and which cannot overflow."""
    sums *= 0.5
    np.tanh(sums, out=sums)
    sums *= 0.5
    sums += 0.5
    return sums


def run(layers: list[Dense], X: Array) -> Array:
    for layer in layers:
        X = layer(X)
    return X


def loss_and_gradients(
    layers: list[Dense], inputs: Array, targets: Array, sparsity: Sparsity | None
) -> tuple[float, list[Array]]:
    """The mean squared error plus the penalty, and its gradient for all weights and biases."""
    values = [inputs]
    for layer in layers:
        values.append(layer(values[-1]))
    upstream = values[-1] - targets
    loss = float(np.einsum("ij,ij", upstream, upstream)) / upstream.size
    upstream *= 2 / upstream.size
    gradients: list[Array] = []
    for depth, layer in reversed(list(enumerate(layers))):
        if depth == 0 and sparsity:
            penalty, pull = sparsity.penalty(values[1])
            loss, upstream = loss + penalty, upstream + pull
        upstream *= layer.slope(values[depth + 1])
        gradients[:0] = values[depth].T @ upstream, upstream.sum(axis=0)
        if depth:
            upstream = upstream @ layer.weights.T
    return loss, gradients
