"""Validates time series, which may be ragged or padded with NaN."""

import numpy as np
import scipy.sparse as sp

from kernelcore._validation.numeric import holds_times
from kernelcore._validation.samples import as_collection
from kernelcore._validation.types import Array, Samples

MAX_STEPS = 100_000
_EXPECTED = "an array of numbers of shape (n_steps,) or (n_steps, n_channels)"


def as_series(X: Samples, name: str = "X") -> list[Array]:
    """Return each series as a float64 array of shape (n_steps, n_channels), without padding."""
    if np.ma.is_masked(X):
        raise ValueError(f"{name} has masked values. Pad series with NaN, as in X.filled(np.nan).")
    X = as_collection(X, name)
    if sp.issparse(X):
        raise ValueError(f"Time series must be dense, but {name} is sparse. Use toarray().")
    items = X if isinstance(X, list) else np.asarray(X)
    if not isinstance(items, list) and items.dtype == object and items.shape[1:] == (1,):
        items = items[:, 0] if np.ndim(items[0, 0]) else items  # a column that holds whole series
    series = [_without_padding(item, f"series {i} of {name}") for i, item in enumerate(items)]
    for i, each in enumerate(series):
        if each.shape[1] != series[0].shape[1]:
            raise ValueError(
                f"All series need the same channels, but series {i} of {name} has {each.shape[1]} "
                f"and the first has {series[0].shape[1]}. The shape is (n_steps, n_channels)."
            )
    return series


def _without_padding(item: object, name: str) -> Array:
    try:
        given = np.asarray(item)
        are_numbers = given.dtype.kind in "biufO" and not holds_times(given)
        values = given.astype(np.float64) if are_numbers else np.empty(())
    except (TypeError, ValueError):
        values = np.empty(())
    if values.ndim not in (1, 2) or np.ma.is_masked(item):
        advice = " Put a single series in a list." * isinstance(item, int | float | np.number)
        raise ValueError(f"A series is {_EXPECTED}; {name} is {type(item).__name__}.{advice}")
    values = values[:, None] if values.ndim == 1 else values
    if not np.isfinite(values).all():
        values = values[: np.flatnonzero(~np.isnan(values).all(axis=1)).max(initial=-1) + 1]
        if not np.isfinite(values).all():
            raise ValueError(
                f"There is NaN or infinity within {name}. Only whole steps of NaN at the end count "
                "as padding. Fill in or remove missing values."
            )
    if not values.size:
        raise ValueError(f"A series needs at least one value, but {name} has none.")
    if len(values) > MAX_STEPS:
        raise ValueError(f"A series may have at most {MAX_STEPS} steps; {name} has {len(values)}.")
    return values
