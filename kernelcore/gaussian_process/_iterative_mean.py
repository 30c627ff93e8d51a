"""The posterior mean without a factorisation of the whole matrix."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernelcore._runtime.progress import Report
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._exact import jitter_limit, with_least_jitter
from kernelcore.kernels import Kernel, Scaled
from kernelcore.linalg import NotPositiveDefinite, gram_matrix, solve_shifted

# Conjugate gradients aim at the first relative residual, warn above the second, and have failed
# above the third. The mean is exact for targets that differ by that fraction.
MEAN_TOL, _QUIET_RESIDUAL, _MAX_RESIDUAL = 1e-7, 1e-6, 1e-3
# These multiples of the trace are added in turn if the noise is too small.
_JITTERS = 4e-15, 1e-13, 1e-11
# The noise of one sample counts as at least this fraction of the greatest, to keep weights finite.
_MIN_NOISE_RATIO = 1e-12


def solve_for_mean(
    signal: Kernel, X: Samples, y: Array, noise: Array, report: Report | None
) -> tuple[Array, Array]:
    """Return (K + diag(noise))^-1 y, and the noise that this took, with any jitter."""
    scale, bare = 1.0, signal
    while isinstance(bare, Scaled) and bare.coefficient > 0:  # The bare kernel is faster.
        scale, bare = scale * bare.coefficient, bare._inner

    def solve_as_weighted_ridge(noise: Array) -> tuple[Array, float]:
        matrix = gram_matrix(bare, X, noise_weights(noise), centred=False)
        alphas, rhs = np.full(y.shape[1], noise.max() / scale), y.T * matrix.sqrt_weights
        solution = solve_shifted(matrix, alphas, rhs, MEAN_TOL, report, definite=True)
        if report:
            report(0, solution.residual)
        if solution.residual > _MAX_RESIDUAL:
            raise NotPositiveDefinite
        return (solution.x * matrix.sqrt_weights / scale).T, solution.residual

    jitters = (fraction * np.abs(signal._bind(X, None).diagonal()).sum() for fraction in _JITTERS)
    found, total = with_least_jitter(solve_as_weighted_ridge, noise, jitters, jitter_limit(y))
    dual_coef, residual = found
    if residual > _QUIET_RESIDUAL:
        warn_at_caller(
            f"The mean was solved only to a relative residual of {residual:.3g}, "
            f"because a noise variance of {noise.min():g} is too small. Raise alpha.",
            ConvergenceWarning,
        )
    return dual_coef, total


def noise_weights(noise: Array) -> Array:
    """Return the w with which the noise is max(noise) / w."""
    if not noise.any():
        return np.ones(len(noise))
    return 1 / (noise / noise.max()).clip(min=_MIN_NOISE_RATIO)
