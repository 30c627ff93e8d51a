"""A fitted kernel expansion, which evaluates itself in the dual or the primal form."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from kernelcore._backends.placement import map_query_operators
from kernelcore._base.offsets import intercept_correction, is_recentred
from kernelcore._base.primal_weights import weights_if_cheaper
from kernelcore._native import core
from kernelcore._validation.references import References
from kernelcore._validation.samples import as_vectors, num_samples
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel, Linear, Polynomial
from kernelcore.kernels._translated import Translated, is_plain_linear


@dataclass(frozen=True, eq=False)
class KernelExpansion:
    """The functions f_j(x) = sum_i c_ji k(z_i, x) + b_j, over the same samples z_i.

    The samples are packed on first use, and its methods take queries that have been validated.
    Under the linear kernel, the primal form f(x) = w.x + b is evaluated where that is cheaper. The
    choice depends on the expansion alone, so the result for a query does not depend on its batch.

    Attributes:
        kernel: The kernel k. For data far from zero its origin has been moved (see offsets.py).
        samples: The z_i. With a precomputed kernel, they are indices of training samples.
        coefficients: The c_ji, with a row for each function.
        intercepts: The b_j, which belong to the origin of `kernel`.
        weights: The rows w_j of a linear model, if they are more accurate than sum_i c_ji z_i.
        zero_sum: Whether the coefficients of each function are known to add up to zero.
    """

    kernel: Kernel
    samples: Samples
    coefficients: Array
    intercepts: Array
    weights: Array | None = None
    zero_sum: bool = False

    @classmethod
    def of_columns(
        cls, kernel: Kernel, samples: Samples, dual_coef: Array, intercepts: Any = 0.0
    ) -> Self:
        """Take coefficients of shape (n_samples,) or (n_samples, n_functions)."""
        coefficients = dual_coef.reshape(len(dual_coef), math.prod(dual_coef.shape[1:])).T
        return cls(kernel, samples, coefficients, np.zeros(len(coefficients)) + intercepts)

    def __call__(self, X: Samples) -> Array:
        """Return f(x), with shape (n_queries, n_functions)."""
        return self._read_out(X, self._values)

    def operator(self, X: Samples) -> core.Operator:
        """Return the Gram operator of the queries (rows) and the samples z_i (columns)."""
        return self.kernel._bind(X, self._references)

    def matrix(self) -> Any:
        """Return the coefficients as a dense or CSR matrix with a row for each function."""
        return self.coefficients

    def squared_norms(self) -> Array:
        """Return |w|^2 = c'Kc for each function. Rounding can make it slightly negative."""
        if not num_samples(self.samples):
            return np.zeros(len(self.intercepts))
        sums = self.kernel._bind(self.samples, None).apply_symmetric(self._packed)
        return np.einsum("ji,ij->j", self.coefficients, sums)

    # The origin

    @property
    def is_recentred(self) -> bool:
        """Whether the origin has been moved, and other intercepts would make up for the move."""
        return self.zero_sum and is_recentred(self.kernel)

    def intercepts_at_zero(self) -> Array:
        """Return the intercepts that give these functions if a recentred origin is moved back."""
        if self.weights is not None and isinstance(self.kernel, Translated):
            return self.intercepts - self.weights[:, self.kernel.columns] @ self.kernel.origin
        return self.intercepts + intercept_correction(self.kernel, self.samples, self._packed)

    def from_origin(self, X: Samples) -> Samples:
        """Return the rows as a linear kernel sees them, which is from its own origin."""
        if isinstance(self.kernel, Translated) and num_samples(X):
            return as_vectors(self.kernel._translated(X, "X"))
        return X

    def without_translation(self) -> Self:
        """Return the same functions under a plain linear kernel, for a library that has no other.

        With the origin o and z_i = x_i - o, the identity is (x - o).z_i = x.z_i - o.z_i. Keeping
        the samples translated leaves products of the order of |o|. Those of the original samples,
        of the order of |o|^2, would cancel.
        """
        kernel = self.kernel
        if not isinstance(kernel, Translated) or type(kernel.kernel) not in (Linear, Polynomial):
            return self
        inner, samples = kernel.kernel, self.from_origin(self.samples)
        if self.weights is not None:
            intercepts = self.intercepts_at_zero()
        else:
            slope = inner._formula(samples.shape[1]).gamma if type(inner) is Polynomial else 1.0
            moved = samples[:, kernel.columns]
            weights = self.matrix() @ (moved.toarray() if sp.issparse(moved) else moved)
            intercepts = self.intercepts - slope * (weights @ kernel.origin)
        return replace(self, kernel=inner, samples=samples, intercepts=intercepts)

    # Evaluation

    def _read_out(self, X: Samples, readout: core.Readout) -> Array:
        """Compute the kernel sums, which `readout` turns into values, votes or probabilities."""
        if (primal := self._primal) is not None:
            rows = self.from_origin(X) if self.coefficients.size else np.zeros((num_samples(X), 1))
            return primal.predict(rows, readout)
        bind, predict = self.kernel._bind, self._dual.predict
        return map_query_operators(bind, X, self._references, predict, readout)

    @cached_property
    def _packed(self) -> core.Coefficients:
        return core.Coefficients(self.coefficients)

    @cached_property
    def _values(self) -> core.Readout:
        return core.Readout("values", self.intercepts)

    @cached_property
    def _references(self) -> References:
        return References(self.samples)

    @cached_property
    def _dual(self) -> core.Expansion:
        return core.Expansion(self._packed)

    @cached_property
    def _primal(self) -> core.Weights | None:
        """The weights by which the queries are multiplied, or None if the dual form is used."""
        if not self.coefficients.size:
            return core.Weights(np.zeros((1, len(self.intercepts))))
        if self.weights is not None:
            return core.Weights(self.weights.T)
        if not is_plain_linear(self.kernel):
            return None
        rows = self.from_origin(as_vectors(self.samples, "Y"))
        n_nonzero = int(np.count_nonzero(self.coefficients))
        return weights_if_cheaper(rows, len(self.intercepts), n_nonzero, self.matrix)
