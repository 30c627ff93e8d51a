"""Ordinary problems of random shape. A seed fixes the estimator, its data and its parameters."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from problems import Matrix, Split
from sklearn.preprocessing import normalize

T = TypeVar("T")

ROWS, FEATURES, QUERIES = (200, 7000), (3, 3000), 1000
# Rows squared times features, so that scikit-learn takes seconds and not minutes.
MAX_WORK = 6e9
LATENT_DIMENSIONS = 12
NON_ZEROS = 30  # in a sparse row
SVMS = ("SVC", "SVR", "OneClassSVM")


@dataclass(frozen=True)
class Problem:
    estimator: str
    parameters: dict[str, Any]
    data: Split
    description: str


def _one_of(rng: np.random.Generator, *options: T) -> T:
    return options[rng.integers(len(options))]


def _log_uniform(rng: np.random.Generator, low: int, high: int) -> int:
    return int(low * (high / low) ** rng.random())


def _features(rng: np.random.Generator, y: NDArray, width: int, kind: str) -> Matrix:
    """A noisy linear image of classes that overlap in a space of few dimensions."""
    centres = rng.normal(0, 1.2, (y.max() + 1, LATENT_DIMENSIONS))
    X = rng.normal(rng.normal(centres[y]) @ rng.normal(0, 0.2, (LATENT_DIMENSIONS, width)), 0.5)
    match kind:
        case "unit":
            return normalize(X)
        case "binary":
            return np.where(X > 0.5, 1.0, 0.0)
        case "sparse":
            threshold = np.quantile(X, max(0.5, 1 - NON_ZEROS / width))
            return sp.csr_matrix(np.where(threshold < X, X, 0))
        case "padded":  # a twentieth of the features, and then copies of the last of them
            return np.ascontiguousarray(X[:, np.arange(width).clip(max=max(1, width // 20 - 1))])
    return X


def _parameters(rng: np.random.Generator, estimator: str, X: Matrix) -> dict[str, Any]:
    sample = X[:200].toarray() if sp.issparse(X) else X[:200]
    variance = float(sample.var(axis=0).sum())
    kernel = _one_of(rng, "rbf", "rbf", "linear", "poly")
    parameters: dict[str, Any] = {"kernel": kernel}
    if kernel != "linear":
        parameters["gamma"] = _one_of(rng, 0.3, 1, 3) / variance
    if kernel == "poly":
        parameters["coef0"] = 1.0
    if estimator in ("SVC", "SVR"):
        parameters["C"] = _one_of(rng, 0.1, 1, 10, 100) / (variance if kernel == "linear" else 1)
    match estimator:
        case "SVC" if rng.random() < 0.25:
            parameters |= {"probability": True, "random_state": 0}
        case "OneClassSVM":
            parameters["nu"] = _one_of(rng, 0.05, 0.5)
        case "KernelRidge":
            parameters["alpha"] = _one_of(rng, 1e-4, 1e-2, 1.0)
        case "KernelPCA":
            parameters["n_components"] = min(_one_of(rng, 2, 20, 200), X.shape[0] // 4, X.shape[1])
    return parameters


def draw(seed: int, dtype: str | None = None, max_rows: int | None = None) -> Problem:
    """`dtype` replaces the drawn precision of an SVM's data.

    The other estimators always get float64: scikit-learn would solve them in float32, which is less
    work and gives fewer digits.
    """
    rng = np.random.default_rng(seed)
    estimator = _one_of(rng, "SVC", "SVC", *SVMS, "KernelRidge", "KernelPCA")
    width = _log_uniform(rng, *FEATURES)
    rows = min(_log_uniform(rng, *ROWS), math.isqrt(int(MAX_WORK / width)), max_rows or ROWS[1])
    kind = _one_of(rng, "normal", "unit", "binary", "sparse", "padded")
    drawn_dtype = _one_of(rng, "float64", "float32")
    dtype = (dtype or drawn_dtype) if estimator in SVMS else "float64"
    classes = max(2, min(_one_of(rng, 2, 2, 5, 30, 100), rows // 10)) if estimator == "SVC" else 5
    y = np.arange(rows + QUERIES) % classes
    X = _features(rng, y, width, kind)
    if estimator in ("SVR", "KernelRidge"):
        y = rng.normal(np.sin(y), 0.2)
    data = Split(X[:rows], y[:rows], X[rows:], y[rows:]).astype(dtype)
    parameters = _parameters(rng, estimator, data.X)
    settings = [
        f"{name}={value:.2g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in parameters.items()
        if name not in ("coef0", "random_state")
    ]
    description = f"`{estimator}({', '.join(settings)})`, {data.shape}, {kind}, {dtype}"
    if estimator == "SVC":
        description += f", {classes} classes"
    return Problem(estimator, parameters, data, description)
