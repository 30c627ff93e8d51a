"""The problem of the leading eigenpairs, and its best approximate solution in a subspace."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from kernelcore._runtime.progress import Report
from kernelcore._validation.types import Array
from kernelcore.linalg._eigenpairs import Eigenpairs, dense_eigenpairs
from kernelcore.linalg._krylov import Subspace
from kernelcore.linalg._matrix import GramMatrix

# `tol` is relative to the largest eigenvalue, which would allow a small one to be entirely wrong.
# So a residual must also be at most this factor times `tol` times its own eigenvalue.
_RELATIVE_TOL_FACTOR = 1e5


@dataclass(frozen=True)
class EigenProblem:
    """The `count` leading eigenpairs of a matrix. `tol` and `max_passes` apply to an iteration.

    `definite` says that the kernel is known to be positive semidefinite. With `prefer_direct`, the
    plan iterates only if the matrix is too large for the direct method.
    """

    matrix: GramMatrix
    count: int
    tol: float
    max_passes: int = 1000
    report: Report | None = None
    definite: bool = False
    prefer_direct: bool = False


class RitzPairs:
    """The Rayleigh-Ritz step: an eigenpair (value, s) of V A V' gives the pair (value, s V).

    `values` and `coefficients` s describe the first `n_kept` pairs. The other arrays describe the
    first `n_watched`, which include the wanted ones. Residual norms and `tolerances` are relative
    to `scale`, the largest absolute Rayleigh quotient so far.
    """

    def __init__(
        self,
        problem: EigenProblem,
        space: Subspace,
        n_kept: int,
        n_watched: int,
        min_rayleigh: float = math.inf,
    ) -> None:
        self.basis, self._AV = space.basis, space.AV
        pairs = dense_eigenpairs(space.projection.copy("F"), n_kept)
        self.values, self.coefficients = pairs.values, pairs.vectors
        self._n_watched, self.min_rayleigh = n_watched, min(min_rayleigh, pairs.min_rayleigh)
        self.scale = max(self.values[0], -self.min_rayleigh, 1e-300)
        relative = _RELATIVE_TOL_FACTOR * problem.tol * np.abs(self.values[:n_watched]) / self.scale
        tolerances = np.minimum(problem.tol, np.maximum(relative, 1e-12))
        self.tolerances = np.maximum(tolerances, problem.matrix.noise_floor / self.scale)

    @functools.cached_property
    def vectors(self) -> Array:
        return self.coefficients[: self._n_watched] @ self.basis

    @functools.cached_property
    def residuals(self) -> Array:
        products = self.coefficients[: self._n_watched] @ self._AV
        return products - self.values[: self._n_watched, None] * self.vectors

    @functools.cached_property
    def residual_norms(self) -> Array:
        return self.relative_norms(self.residuals)

    def estimated_norms(self, next_block: Array) -> Array:
        """Estimate `residual_norms` cheaply, from the next block of the Lanczos recurrence.

        In exact arithmetic, only the last block's products have a part outside the space.
        """
        of_last_block = self.coefficients[: self._n_watched, -len(next_block) :]
        return self.relative_norms(of_last_block @ next_block)

    def relative_norms(self, vectors: Array) -> Array:
        # If float32 has underflowed, the scale is far too small and the quotients can overflow.
        with np.errstate(over="ignore"):
            return np.linalg.norm(vectors / self.scale, axis=1)

    def eigenpairs(self) -> Eigenpairs:
        values, norms = self.values[: self._n_watched], self.residual_norms
        converged = bool((norms <= self.tolerances).all())
        return Eigenpairs(values, self.vectors, self.min_rayleigh, norms.max(), converged, True)
