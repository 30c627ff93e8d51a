"""Gibbs sampling in a restricted Boltzmann machine, and its contrastive divergence update."""

import numpy as np
from scipy.linalg.blas import sgemm

from kernelcore._validation.types import Array
from kernelcore.layers._network import sigmoid


class GibbsSampler:
    """A float32 copy of an RBM's weights W, visible biases b and hidden biases c.

    The conditional distributions are

        p(h = 1 | v) = sigmoid(W v + c),
        p(v = 1 | h) = sigmoid(W' h + b) for Bernoulli units,  v ~ N(W' h + b, I) for Gaussian ones.

    All products use SciPy's BLAS, because its `sgemm` can update the weights in place.
    """

    def __init__(
        self, W: Array, b: Array, c: Array, gaussian: bool, rng: np.random.Generator
    ) -> None:
        self.weights = np.array(W, np.float32, order="C")
        self.visible_biases, self.hidden_biases = np.array(b, np.float32), np.array(c, np.float32)
        self._gaussian, self._rng = gaussian, rng

    def hidden_probabilities(self, v: Array) -> Array:
        z = sgemm(1, self.weights.T, v.T, trans_a=True).T
        z += self.hidden_biases
        return sigmoid(z)

    def reconstruction_error(self, v: Array, h: Array) -> float:
        """Return the mean squared difference between v and the visible units' means given h."""
        z = self._visible_inputs(h)
        means = z if self._gaussian else sigmoid(z)
        return float(((means - v) ** 2).mean())

    def run_chains(self, h: Array, n_steps: int) -> tuple[Array, Array]:
        """Take Gibbs steps from the hidden probabilities h. Return the last v and p(h = 1 | v)."""
        for _ in range(n_steps):
            z = self._visible_inputs(self._sample_bernoulli(h))
            if self._gaussian:
                v = z + self._rng.standard_normal(z.shape, np.float32)
            else:
                v = self._sample_bernoulli(sigmoid(z))
            h = self.hidden_probabilities(v)
        return v, h

    def update(self, data: tuple[Array, Array], model: tuple[Array, Array], rate: float) -> None:
        """Add rate * (mean of h v' over the data - mean over the model's samples) to W.

        Both arguments are pairs (v, h). The biases move likewise, by the means of v and of h.
        """
        n_data, n_model = len(data[0]), len(model[0])
        steps = np.array([rate / n_data, -rate / n_model], np.float32)
        coefficients = steps.repeat([n_data, n_model])
        v, h = np.concatenate([data[0], model[0]]), np.concatenate([data[1], model[1]])
        h *= coefficients[:, None]
        sgemm(1, v.T, h.T, 1, self.weights.T, trans_b=True, overwrite_c=True)
        self.visible_biases += np.einsum("i,ij->j", coefficients, v)
        self.hidden_biases += h.sum(axis=0)

    def _visible_inputs(self, h: Array) -> Array:
        z = sgemm(1, self.weights.T, h.T).T
        z += self.visible_biases
        return z

    def _sample_bernoulli(self, probabilities: Array) -> Array:
        uniform = self._rng.random(probabilities.shape, np.float32)
        return np.less(uniform, probabilities, out=uniform)
