"""Targets and sample weights, checked."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, column_or_1d

from kernelcore._validation.types import Array


def as_weights(sample_weight: ArrayLike | None, count: int) -> Array:
    """One finite weight >= 0 for each sample, not all zero."""
    if sample_weight is None:
        return np.ones(count)
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights: Array = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({count},).")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weights.min()}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    return weights


def as_targets(y: ArrayLike | None, count: int, *, numeric: bool, many: bool = False) -> Array:
    """One finite target for each sample, or with `many` one line of them."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # check_array takes as long as a small fit, so a plain finite vector goes around it.
    if type(y) is np.ndarray and y.shape == (count,) and y.dtype.kind in "biuf":
        plain = y.astype(np.float64, copy=False) if numeric else y
        if y.dtype.kind != "f" or np.isfinite(plain).all():
            return plain
    targets: Array = check_array(
        y, ensure_2d=False, dtype=np.float64 if numeric else None, input_name="y"
    )
    if not many and targets.ndim != 1:
        targets = column_or_1d(targets, warn=True)
    if len(targets) != count:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {count} and y has {len(targets)}."
        )
    return targets
