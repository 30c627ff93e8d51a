"""The time of `KernelDensity` beside scikit-learn's, and the error of each one's logarithm.

python benchmarks/densities.py FOLDER   # real_data.py describes the folder

Each library fits up to 10,000 standardised rows, and scores 1,000 others. The error is the largest
difference from a plain sum in extended precision, at the 50 least dense queries and 50 others.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gamma
from sklearn import neighbors
from sklearn.preprocessing import scale
from tables import header, line
from timing import Stopwatch

import kernelcore as kc

Array = NDArray[np.float64]
TIMED = Stopwatch(runs=5, seconds=0.25, pause=0.1)
N_ROWS, N_QUERIES, N_CHECKED, MAX_ERROR = 10_000, 1000, 50, 1e-9
# The data, how many of their first features are used, the kernel and the bandwidth.
CASES = [
    ("casp", 1, "gaussian", "scott"),
    ("california", 2, "gaussian", "scott"),
    ("flights", 4, "gaussian", "scott"),
    ("cod_rna_std", 8, "gaussian", "scott"),
    ("magic", 10, "gaussian", "scott"),
    ("letter", 16, "gaussian", "scott"),
    ("higgs7500", 28, "gaussian", "scott"),
    ("california", 2, "gaussian", 0.02),
    ("letter", 16, "gaussian", 0.02),
    ("magic", 10, "exponential", "scott"),
    ("california", 2, "tophat", "scott"),
    ("magic", 10, "epanechnikov", 2),
]


def plain_log_density(kernel: str, h: float, X: Array, query: Array) -> float:
    d, r = X.shape[1], np.sqrt(((X.astype(np.longdouble) - query) ** 2).sum(axis=1)) / h
    ball = np.pi ** (d / 2) / gamma(d / 2 + 1)
    with np.errstate(divide="ignore"):
        logs, integral = {
            "gaussian": lambda: (-(r**2) / 2, (2 * np.pi) ** (d / 2)),
            "exponential": lambda: (-r, ball * gamma(d + 1)),
            "tophat": lambda: (np.log(1.0 * (r < 1)), ball),
            "epanechnikov": lambda: (np.log(np.maximum(1 - r**2, 0)), ball * 2 / (d + 2)),
        }[kernel]()
    return float(np.logaddexp.reduce(logs) - np.log(len(X) * integral * h**d))


def fit_and_score(model: Any, X: Array, queries: Array) -> Array:
    return model.fit(X).score_samples(queries)


def largest_error(found: Array, expected: Array) -> float:
    differ = found != expected
    return float(np.abs(found[differ] - expected[differ]).max(initial=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    times = "kernelcore, ms", "scikit-learn, ms", "ratio", "ratio of the patch"
    print(header("data", "features", "kernel", "bandwidth", *times, "error", "its error"))
    for name, d, kernel, bandwidth in CASES:
        rows = np.load(folder / f"{name}.npz")["X"][:, :d].astype(float)
        rows = np.random.default_rng(0).permutation(scale(rows))
        queries, X = rows[:N_QUERIES], rows[N_QUERIES:][:N_ROWS]
        model = kc.KernelDensity(kernel=kernel, bandwidth=bandwidth)
        peer = neighbors.KernelDensity(kernel=kernel, bandwidth=bandwidth)
        ours, found = TIMED(partial(fit_and_score, model, X, queries))
        theirs, found_by_peer = TIMED(partial(fit_and_score, peer, X, queries))
        kc.patch_sklearn()
        patched, found_by_patch = TIMED(partial(fit_and_score, peer, X, queries))
        kc.unpatch_sklearn()

        checked = np.r_[found.argsort()[:N_CHECKED], :N_CHECKED]
        density = partial(plain_log_density, kernel, model.bandwidth_, X)
        expected = np.array([density(query) for query in queries[checked]])
        errors = [largest_error(each[checked], expected) for each in (found, found_by_peer)]
        if not (errors[0] < MAX_ERROR and largest_error(found_by_patch, found_by_peer) < 1e-5):
            raise SystemExit(f"The {kernel} density of {name} is wrong.")
        cells = f"{1000 * ours:.1f}", f"{1000 * theirs:.0f}"
        ratios = f"{theirs / ours:.1f}", f"{theirs / patched:.1f}"
        print(line(name, d, kernel, bandwidth, *cells, *ratios, *(f"{e:.0e}" for e in errors)))


if __name__ == "__main__":
    main()
