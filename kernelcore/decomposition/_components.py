"""Which of the eigenpairs become components, and with which signs."""

import numpy as np

from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array
from kernelcore.linalg import Eigenpairs, GramMatrix


def select_components(
    pairs: Eigenpairs,
    matrix: GramMatrix,
    *,
    is_exact: bool,
    padded_to: int,
    refuses_negative: bool,
) -> tuple[Array, Array]:
    """Return the eigenvalues that are not rounding noise, and their eigenvectors as columns.

    Zeros follow until there are `padded_to`, unless the kernel has proved indefinite. That gives a
    warning, or with `refuses_negative` an error if one of the given eigenvalues is negative.
    """
    greatest = max(pairs.values.max(initial=0), -pairs.min_rayleigh)
    noise_floor = max(matrix.noise_floor, 1e-13 * greatest)
    if pairs.min_rayleigh < -max(100 * noise_floor, 1e-9 * greatest):
        message = (
            f"There are significant negative eigenvalues (down to {pairs.min_rayleigh:.3g}; "
            f"the greatest is {pairs.values.max():.3g}): the kernel is not positive definite."
        )
        if refuses_negative and pairs.values.min() < -100 * noise_floor:
            raise ValueError(f"{message} Lower n_components, or see mercer.nearest_psd.")
        warn_at_caller(f"{message} Only positive components are kept.", UserWarning)
        padded_to = 0
    count = int(np.count_nonzero(pairs.values > (0 if is_exact else noise_floor)))
    values = np.zeros(max(count, padded_to))
    vectors = np.zeros((matrix.size, len(values)))
    values[:count] = pairs.values[:count]
    vectors[:, :count] = _with_signs(matrix.project(pairs.vectors[:count])).T
    return values, vectors


def _with_signs(vectors: Array) -> Array:
    """Make each vector's largest entry positive.

    Among entries of nearly equal magnitude the first one counts, so that rounding errors do not
    decide the sign.
    """
    magnitudes = np.abs(vectors)
    largest = (magnitudes >= (1 - 1e-6) * magnitudes.max(axis=1, keepdims=True)).argmax(axis=1)
    return vectors * np.sign(vectors[np.arange(len(vectors)), largest])[:, None]
