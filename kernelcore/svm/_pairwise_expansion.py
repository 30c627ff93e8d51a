"""The decision functions of a one-versus-one classifier, and their votes and margins."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from kernelcore._base.expansion import KernelExpansion
from kernelcore._native import core
from kernelcore._runtime.slices import slices
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.svm import _pairs

# Margins are evaluated in batches of at most this many decision values, which limits the memory
# when there are many pairs of classes.
_BATCH_ENTRIES = 2**22


@dataclass(frozen=True, eq=False, kw_only=True)
class PairwiseExpansion(KernelExpansion):
    """A function for each pair of classes, whose `coefficients` have the layout of _pairs.py.

    A sample belongs to n_classes - 1 pairs. Its margins in these form a row of an array of shape
    (n_samples, n_classes - 1), in the order of the rows of `coefficients`. A label is the index of
    a class.

    Attributes:
        sizes: The number of samples in each class.
        sign: 1 if the functions are positive for the first class of their pair, and otherwise -1.
        tie_order: The classes in the order in which they win ties, if that is not their own.
    """

    sizes: Array
    sign: int = 1
    tie_order: Array | None = None

    @property
    def labels(self) -> Array:
        """The class of each sample z_i."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def matrix(self) -> Any:
        return _pairs.by_pair(self.coefficients, self.sizes)

    def pair_indices(self, labels: Any) -> Array:
        """Return the pair that each margin of samples with these labels belongs to."""
        return _pairs.pair_index_table(len(self.sizes))[labels]

    def entries(self, first: int, second: int) -> tuple[Array, Array]:
        """Return the rows and columns of `coefficients` that make up the pair of two classes."""
        ends, classes = np.cumsum(self.sizes), np.array([first, second])
        columns = np.concatenate([np.arange(ends[c] - self.sizes[c], ends[c]) for c in classes])
        return np.repeat(classes[::-1] - (classes[::-1] > classes), self.sizes[classes]), columns

    def vote(self, X: Samples, *, break_ties: bool = False) -> Array:
        """Return the class that wins the vote. `break_ties` lets the decision values settle it."""
        if len(self.sizes) == 1:  # Only a LIBSVM file gives such a model.
            return np.zeros(num_samples(X), np.intp)
        if break_ties and len(self.sizes) > 2:
            return self.one_versus_rest(X).argmax(axis=1)
        return self._read_out(X, self._winner)

    def one_versus_rest(self, X: Samples) -> Array:
        """Return each class's votes, plus a term below 1/3 that grows with its decision values."""
        return self._read_out(X, self._readout("one_versus_rest"))

    def probabilities(self, X: Samples, A: Array, B: Array) -> Array:
        """Couple the pairs' probabilities, which Platt's sigmoids with these parameters give."""
        return self._read_out(X, self._readout("probabilities", sigmoids=(A, B)))

    def margins(self, X: Samples, labels: Array, *, float32: bool = False) -> Array:
        """Return y f(x) for each sample in each of its own pairs.

        With `float32=True`, the result is a lower bound: the sums are computed in float32, and a
        bound on their rounding error is subtracted.
        """
        margins, positions = np.empty((len(labels), len(self.sizes) - 1)), np.arange(len(labels))
        for part in slices(len(labels), max(1, _BATCH_ENTRIES // len(self.intercepts))):
            pairs = self.pair_indices(labels[part])
            batch = X if len(pairs) == len(labels) else take(X, positions[part])
            error_bounds: Any = 0
            if float32:
                operator = self.operator(batch)
                values = operator.apply(self._packed, float32=True) + self.intercepts
                pair_factors, sample_factors = core.float32_errors(operator, self._packed)
                error_bounds = pair_factors[pairs] * sample_factors[:, None]
            else:
                values = self(batch)
            own_values = np.take_along_axis(values, pairs, axis=1)
            margins[part] = self._signs(labels[part]) * own_values - error_bounds
        return margins

    def squared_norms(self, margins: Array | None = None) -> Array:
        """Return |w|^2 for each pair, from the margins of the samples z_i if they are known.

        It uses c'Kc = sum_i c_i (f(z_i) - b), where f(z_i) is y_i times the margin.
        """
        labels = self.labels
        margins = self.margins(self.samples, labels) if margins is None else margins
        pairs = self.pair_indices(labels)
        terms = self.coefficients.T * (self._signs(labels) * margins - self.intercepts[pairs])
        return np.bincount(pairs.ravel(), terms.ravel(), len(self.intercepts))

    def _signs(self, labels: Array) -> Array:
        """Return y for each margin. Class c is the first of the pairs in rows c and later."""
        return np.where(np.arange(len(self.sizes) - 1) >= labels[:, None], self.sign, -self.sign)

    def _readout(
        self, answer: Literal["winner", "one_versus_rest", "probabilities"], **options: Any
    ) -> core.Readout:
        return core.Readout(answer, self.intercepts, len(self.sizes), self.sign, **options)

    @cached_property
    def _winner(self) -> core.Readout:
        ranks = None if self.tie_order is None else self.tie_order.argsort()
        return self._readout("winner", ranks=ranks)

    @cached_property
    def _packed(self) -> core.Coefficients:
        starts, pairs = [0, *self.sizes.cumsum().tolist()], self.pair_indices(slice(None))
        return core.Coefficients(self.coefficients, starts, pairs, math.comb(len(self.sizes), 2))


def libsvm_expansion(
    kernel: Kernel, vectors: Samples, dual_coef: Array, intercepts: Array, sizes: Array
) -> Any:
    """Return the expansion of an SVM in LIBSVM's form, whose vectors lie in groups of `sizes`.

    A classifier has a group for each class, and the other machines have one.
    """
    terms = kernel, vectors, dual_coef, intercepts
    return PairwiseExpansion(*terms, sizes=sizes) if len(sizes) > 1 else KernelExpansion(*terms)
