"""Data for the benchmarks: a folder of .npz files, or scikit-learn's bundled and generated sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler, scale


@dataclass(frozen=True)
class Problem:
    name: str
    X: NDArray
    y: NDArray
    X_test: NDArray
    y_test: NDArray
    regression: bool

    @classmethod
    def of(cls, name: str, X: NDArray, y: NDArray, dtype: str) -> "Problem":
        """Shuffled, split 80/20 and standardised. A target with many values is a quantity."""
        regression = y.dtype.kind == "f" and len(np.unique(y)) > 26
        y = scale(y.astype(float)) if regression else y
        X, X_test, y, y_test = train_test_split(X.astype(float), y, test_size=0.2, random_state=0)
        scaler = StandardScaler().fit(X)
        X, X_test = (scaler.transform(part).astype(dtype) for part in (X, X_test))
        return cls(name, X, y, X_test, y_test, regression)


def classes(rows: int, features: int = 20, count: int = 2) -> tuple[NDArray, NDArray]:
    return datasets.make_classification(
        rows, features, n_informative=10, n_classes=count, flip_y=0.02, random_state=0
    )


def quantities(rows: int) -> tuple[NDArray, NDArray]:
    return datasets.make_friedman1(rows, noise=1, random_state=0)


def problems(folder: Path | None, dtype: str) -> Iterator[Problem]:
    if folder is None:
        yield Problem.of("breast cancer", *datasets.load_breast_cancer(return_X_y=True), dtype)
        yield Problem.of("digits", *datasets.load_digits(return_X_y=True), dtype)
        yield Problem.of("two classes", *classes(20_000), dtype)
        yield Problem.of("ten classes", *classes(8000, 200, 10), dtype)
        yield Problem.of("Friedman 1", *quantities(15_000), dtype)
        return
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as file:
            yield Problem.of(path.stem, file["X"], file["y"], dtype)
