"""The base class of the learners that compare samples by their distance in feature space."""

from typing import Any

from kernelcore._base.learner import KernelLearner
from kernelcore._base.prediction_cache import get_or_build
from kernelcore._native import core
from kernelcore._validation.kinds import SampleSet
from kernelcore._validation.references import References
from kernelcore._validation.types import Array
from kernelcore.kernels import _distances
from kernelcore.linalg import store_if_cheaper


class DistanceLearner(KernelLearner):
    """A learner whose `_diagonal`, if it has one, holds k(z, z) of the samples that it keeps."""

    _diagonal: Array

    def _fit_kernel(
        self, X: SampleSet, weights: Array, passes: float = 0
    ) -> tuple[core.Operator, Array]:
        """Set `kernel_`, and return the operator for the distances within X, and its diagonal.

        The matrix is stored if that pays for so many `passes` over it.
        """
        self.kernel_ = self._make_kernel(X, weights)
        operator = _distances.distance_operator(self.kernel_, X)
        if passes:
            operator = store_if_cheaper(operator, passes)
        return operator, _distances.training_diagonal(self.kernel_, operator)

    def _searched(self, *, for_themselves: bool = False) -> References:
        """Return the samples among which neighbours are sought, which may keep a tree."""
        samples = self._stored_samples if for_themselves else self._references
        names = tuple(filter(None, (self._samples_attribute, self._positions_attribute)))
        return get_or_build(self, names, for_themselves, lambda: References(samples()))

    def _nearest_stored(self, X: SampleSet) -> Array:
        """Return the position of each query's nearest sample among those that the model keeps."""
        kept = self._searched()
        positions, _ = _distances.nearest(self.kernel_, X, kept, self._diagonal, 1, distances=False)
        return positions[:, 0]

    @classmethod
    def _recomputed(cls, saved: dict[str, Any]) -> dict[str, Any]:
        samples = saved.get(cls._samples_attribute)
        return _distances.recomputed_diagonal(saved.get("kernel_"), samples)
