"""The posterior mean without a factorisation of the whole matrix."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernelcore._runtime.progress import Report
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._exact import jitter_limit, not_positive_definite, warn_of_jitter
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
    for fraction in (0, *_JITTERS) if noise.any() else (0,):
        jitter = fraction and fraction * np.abs(signal._bind(X, None).diagonal()).sum()
        if jitter > jitter_limit(y):
            break
        try:
            dual_coef, residual = _solve(signal, X, y, noise + jitter, report)
        except NotPositiveDefinite:
            continue
        if residual > _MAX_RESIDUAL:
            continue
        if jitter:
            warn_of_jitter(noise, jitter)
        if residual > _QUIET_RESIDUAL:
            warn_at_caller(
                f"The mean was solved only to a relative residual of {residual:.3g}, "
                f"because a noise variance of {noise.min():g} is too small. Raise alpha.",
                ConvergenceWarning,
            )
        return dual_coef, noise + jitter
    raise not_positive_definite(noise)


def _solve(
    signal: Kernel, X: Samples, y: Array, noise: Array, report: Report | None
) -> tuple[Array, float]:
    """Solve as weighted ridge regression, and return the coefficients and their residual."""
    scale = 1.0
    while isinstance(signal, Scaled) and signal.coefficient > 0:  # The bare kernel is faster.
        scale *= signal.coefficient
        signal = signal._inner
    matrix = gram_matrix(signal, X, noise_weights(noise), centred=False)
    alphas, rhs = np.full(y.shape[1], noise.max() / scale), y.T * matrix.sqrt_weights
    solution = solve_shifted(matrix, alphas, rhs, MEAN_TOL, report, definite=True)
    if report:
        report(0, solution.residual)
    return (solution.x * matrix.sqrt_weights / scale).T, solution.residual


def noise_weights(noise: Array) -> Array:
    """Return the w with which the noise is max(noise) / w."""
    if not noise.any():
        return np.ones(len(noise))
    return 1 / (noise / noise.max()).clip(min=_MIN_NOISE_RATIO)
