"""The measures that LIBSVM's programs report, and their wording, which scripts parse."""

import numpy as np

from kernelcore._validation.types import Array

NOISE_MODEL = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)


def accuracy_percent(predictions: Array, y: Array) -> float:
    return 100 * np.count_nonzero(predictions == y) / len(y)


def mean_squared_error(predictions: Array, y: Array) -> float:
    return float(np.mean((predictions - y) ** 2))


def squared_correlation(predictions: Array, y: Array) -> float:
    """Return the square of Pearson's coefficient, which is NaN if either side is constant."""
    if not np.isfinite(y).all() or np.ptp(predictions) == 0 or np.ptp(y) == 0:
        return np.nan
    return float(np.corrcoef(predictions, y)[0, 1] ** 2)
