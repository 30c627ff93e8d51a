"""The log loss and its derivatives in the decision values.

Arrays have a row for each function or class, and a column for each sample. A single function f
stands for two classes with the logits (0, f).

Where a probability is close to 1, its complement has few digits. Every formula therefore works
with the probabilities of the other classes, which keeps a fit with a large C accurate.
"""

from functools import cached_property

import numpy as np

from kernelcore._validation.types import Array


def logits(values: Array) -> Array:
    """Return a row for each class, given a row for each function."""
    return np.vstack([np.zeros_like(values), values]) if len(values) == 1 else values


def centred(vectors: Array) -> Array:
    """Remove what the functions of a softmax have in common, which only adds to the penalty."""
    return vectors - vectors.mean(axis=0) if len(vectors) > 1 else vectors


class Curvature:
    """The block diagonal matrix W with the block diag(q) - q q' / sum(q) for each sample.

    The Hessian of the loss has this form, where `q` is the sample's weight times its probabilities.
    With a single function, each block is only its last entry.
    """

    def __init__(self, q: Array, n_functions: int) -> None:
        self._q, self._is_binary = q, n_functions == 1
        self._shares = q / q.sum(axis=0).clip(min=np.finfo(float).tiny)
        self._top = q.argmax(axis=0), np.arange(q.shape[1])
        complements, others = 1 - self._shares, self._shares.copy()
        others[self._top] = 0
        complements[self._top] = others.sum(axis=0)
        self.diagonal = (q * complements)[-n_functions:]

    def __call__(self, vectors: Array) -> Array:
        """Return W v."""
        if self._is_binary:
            return self.diagonal * vectors
        vectors = vectors - vectors[self._top]
        vectors -= np.einsum("ci,ci->i", self._shares, vectors)
        return np.multiply(vectors, self._q, out=vectors)

    def of_intercepts(self) -> Array:
        """Return the sum of the blocks."""
        total = np.zeros((1, 1)) if self._is_binary else -self._q @ self._shares.T
        np.fill_diagonal(total, self.diagonal.sum(axis=1))
        return total

    def damped(self, variances: Array) -> "Curvature":
        """Return W (I + D W)^-1, where D has one of the `variances` for each sample.

        On vectors that add up to zero over the classes, W^-1 is diag(1 / q), to which D is added.
        """
        variances = variances / 2 if self._is_binary else variances
        return Curvature(self._q / (1 + variances * self._q), len(self.diagonal))


class LogLoss:
    """The sum of -counts * log(probabilities) at the decision values `values`."""

    def __init__(self, counts: Array, values: Array) -> None:
        self.counts, self.values, shifted = counts, values, logits(values)
        self._top = shifted.argmax(axis=0), np.arange(values.shape[1])
        shifted = shifted - shifted[self._top]
        odds, totals = np.exp(shifted), counts.sum(axis=0)
        odds[self._top] = 0
        others = odds.sum(axis=0)
        odds[self._top] = 1
        self._expected = odds * (totals / (1 + others))
        self.total = float(totals @ np.log1p(others) - np.vdot(counts, shifted))

    @cached_property
    def slopes(self) -> Array:
        """The derivatives in the decision values."""
        slopes = self._expected - self.counts
        slopes[self._top] = 0
        slopes[self._top] = -slopes.sum(axis=0)
        return slopes[-len(self.values) :]

    @cached_property
    def curvature(self) -> Curvature:
        """The second derivatives."""
        return Curvature(self._expected, len(self.values))
