"""The scaling of the targets, the known variances of their noise, and the joining of samples."""

import importlib
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from kernelcore._validation import parameters as check
from kernelcore._validation.tables import NamedArray, is_pandas
from kernelcore._validation.types import Array, Samples


def variances_per_sample(name: str, given: Any, n_samples: int) -> Array:
    """Return a new vector of variances, from one for all samples or one for each."""
    if np.ndim(given) == 0:
        return np.full(n_samples, check.real(name, np.asarray(given).item(), at_least=0))
    values = check_array(given, ensure_2d=False, dtype=np.float64, input_name=name)
    # scikit-learn takes a sequence of one alpha for all samples.
    if values.shape != (n_samples,) and (name, values.shape) != ("alpha", (1,)):
        raise ValueError(
            f"{name} must be a scalar or an array with same number of entries as y; got the shape "
            f"{values.shape} for {n_samples} samples."
        )
    check.real(name, float(values.min()), at_least=0)
    return np.resize(values, n_samples)


def mean_and_scale(y: Array) -> tuple[Array, Array]:
    """Return each target's mean and standard deviation, or 1 where that is only rounding error."""
    y = y.reshape(len(y), -1)
    unit = np.ldexp(1.0, np.frexp(np.abs(y).max(axis=0))[1] - 1)  # which keeps squares in range
    mean, deviation = (y / unit).mean(axis=0) * unit, (y / unit).std(axis=0) * unit
    is_constant = np.ptp(y / unit, axis=0) <= 4 * np.finfo(float).eps
    return np.where(is_constant, y[0], mean), np.where(is_constant, 1, deviation)


def normalised_noise(noise: Array | None, scales: Array) -> Array | float:
    """Convert variances from the units of y to those of the targets divided by `scales`."""
    if noise is None or not noise.any():
        return 0.0
    if np.ptp(scales) > 1e-12 * scales[0]:
        raise ValueError(
            "With normalize_y=True, noise would differ between targets of different scales, but "
            "they share one matrix. Fit a model for each target, set normalize_y=False, or pass "
            "the variances of the normalised targets as alpha."
        )
    with np.errstate(over="ignore"):
        result = noise / scales[0] / scales[0]
    if not np.isfinite(result).all():
        raise ValueError("noise overflows float64 when it is divided by the variance of y.")
    return result


def joined_noise(old: Array | None, n_old: int, new: Any, n_new: int) -> Array | None:
    """Append a user's variances to the stored ones. None stands for zeros."""
    if old is None and new is None:
        return None
    added = variances_per_sample("noise", 0 if new is None else new, n_new)
    return np.concatenate([np.zeros(n_old) if old is None else old, added])


def joined_samples(old: Samples, new: Samples) -> Samples:
    """Append validated samples to stored ones, in the container of the stored ones."""
    if sp.issparse(old):
        return type(old)(sp.vstack([old, sp.csr_array(new)], format="csr"))
    if sp.issparse(new):
        new = new.toarray()
    if is_pandas(old):
        pandas = importlib.import_module("pandas")
        rows = new if is_pandas(new) else pandas.DataFrame(new).infer_objects()
        return pandas.concat([old, rows.set_axis(old.columns, axis=1)])
    if is_pandas(new):
        new = new.to_numpy()
    if isinstance(old, list) or isinstance(new, list) or old.shape[1:] != new.shape[1:]:
        return [*old, *new]
    rows = np.concatenate([np.asarray(old), np.asarray(new)])
    return NamedArray.of(rows, old.column_names) if isinstance(old, NamedArray) else rows
