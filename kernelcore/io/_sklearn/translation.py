"""Removal of the translation that our linear kernels use for data far from the origin."""

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel, Linear, Polynomial
from kernelcore.kernels._translated import Translated


def without_translation(
    kernel: Kernel, stored: Samples, coefficients: Array
) -> tuple[Kernel, Samples, Array]:
    """Return k, z and b such that sum_i c_i kernel(x, stored_i) = sum_i c_i k(x, z_i) + b.

    `coefficients` has a row c for each function. With the origin o and z_i = stored_i - o, the
    identity is (x - o).z_i = x.z_i - o.z_i. Keeping the stored samples translated leaves products
    of the order of |o|. Those of the original samples, of the order of |o|^2, would cancel.
    """
    if not isinstance(kernel, Translated) or type(kernel.kernel) not in (Linear, Polynomial):
        return kernel, stored, np.zeros(len(coefficients))
    inner, translated = kernel.kernel, kernel._translated(stored, "X")
    slope = 1.0
    if isinstance(inner, Polynomial):  # It has degree 1.
        slope = inner._formula(stored.shape[1]).gamma
    shifted = translated[:, kernel.columns]
    weights = coefficients @ (shifted.toarray() if sp.issparse(shifted) else shifted)
    return inner, translated, -slope * (weights @ kernel.origin)
