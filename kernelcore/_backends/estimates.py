"""What a remote back end learns from the processor's operator on a few of its samples."""

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array

# Float32 is not used if it would keep fewer than three digits, or come close to overflowing.
_MAX_RELATIVE_ERROR, _MAX_MAGNITUDE = 1e-3, 1e30


def can_steer_in_float32(sample: core.Operator, diagonal: Array) -> bool:
    """Tell whether a solver should start in float32.

    This decides only its speed. It verifies every result of a remote back end in float64.
    """
    magnitudes = np.abs(diagonal)
    if not sample.float32_is_faster or magnitudes.max() >= _MAX_MAGNITUDE:
        return False
    return bool(sample.max_float32_error() < _MAX_RELATIVE_ERROR * magnitudes.max())
