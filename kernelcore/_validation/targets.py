"""Validation of targets and sample weights."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, column_or_1d

from kernelcore._validation.numeric import as_numbers, holds_times, is_missing
from kernelcore._validation.tables import as_named_array, is_arrow, on_host, with_missing_marked
from kernelcore._validation.types import Array


def as_weights(sample_weight: ArrayLike | None, n_samples: int) -> Array:
    """Return a finite, non-negative weight for each sample. At least one must be positive."""
    if sample_weight is None:
        return np.ones(n_samples)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_samples, sample_weight)
    weights: Array = check_array(
        as_numbers(on_host(sample_weight), "sample_weight"),
        ensure_2d=False,
        dtype=np.float64,
        input_name="sample_weight",
    )
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_samples},).")
    if weights.min() < 0:
        raise ValueError(f"sample_weight must not be negative; got {weights.min()}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    return weights


def as_targets(
    y: ArrayLike | None, n_samples: int, *, numeric: bool, multi_output: bool = False
) -> Array:
    """Return a finite target for each sample or, if `multi_output`, possibly a row of them."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # check_array takes as long as a small fit, so a finite 1-D ndarray skips it.
    if type(y) is np.ndarray and y.shape == (n_samples,) and y.dtype.kind in "biuf":
        converted = y.astype(np.float64, copy=False) if numeric else y
        if y.dtype.kind != "f" or np.isfinite(converted).all():
            return converted
    y = with_missing_marked(on_host(y))
    targets: Array = check_array(
        _numeric_targets(y) if numeric else _complete_labels(y),
        ensure_2d=False,
        dtype=np.float64 if numeric else None,
        input_name="y",
    )
    if not multi_output and targets.ndim != 1:
        targets = column_or_1d(targets, warn=True)
    if len(targets) != n_samples:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_samples} and y has {len(targets)}."
        )
    return targets


def _numeric_targets(y: Any) -> Any:
    """scikit-learn's scores read times as ticks, so they would misjudge predictions in seconds."""
    if holds_times(y):
        raise ValueError(
            "y holds dates or durations, but predictions are plain numbers. Convert it to the unit "
            "that you want, as in (y - start) / np.timedelta64(1, 'h')."
        )
    return as_numbers(y, "y")


def _complete_labels(y: Any) -> Any:
    """Refuse NaT, and NaN among strings, which NumPy would turn into classes of their own."""
    y = np.asarray(as_named_array(y)) if is_arrow(y) else y
    labels = np.asarray(y, object if isinstance(y, list | tuple) else None)
    if labels.dtype.kind in "mMO" and (missing := np.flatnonzero(is_missing(labels))).size:
        raise ValueError(
            f"Input y contains NaN or another missing label, first at position {missing[0]}. Drop "
            "the samples that have no label."
        )
    return y
