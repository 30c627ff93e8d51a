"""Print the table of docs/bounds.md: the bounds of `certified_fit` beside the error on a test set.

The folder is the one that real_data.py describes. Only the last column depends on timing.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from tables import header, line

import kernelcore as kc


def one_split(X: NDArray, y: NDArray, seed: int) -> list[float]:
    """Return the test error, four bounds, two further test errors, and two times."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
    model = kc.SVC(C=10, gamma="auto")
    start = time.perf_counter()
    ladder = kc.bounds.certified_fit(model, X, y)
    middle = time.perf_counter()
    model.fit(X, y)
    end = time.perf_counter()
    holdout = kc.bounds.certified_fit(model, X, y, method="holdout")
    whole = kc.bounds.certified_fit(model, X, y, unlabelled=X_test)
    error, *others = (1 - m.score(X_test, y_test) for m in (model, ladder.model, holdout.model))
    fitted = kc.bounds.certify(model, X, y)
    bounds = [result.error_bound for result in (ladder, whole, holdout, fitted)]
    return [error, *bounds, *others, middle - start, end - middle]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["cod_rna_std", "magic", "letter", "spam"])
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--splits", type=int, default=20)
    arguments = parser.parse_args()
    theorems = "ladder", "with unlabelled", "hold-out", "`certify`"
    extra = "extra error, ladder", "extra error, hold-out"
    print(header("data", "m", "test error", *theorems, *extra, "time"))
    for name in arguments.names:
        with np.load(arguments.data / f"{name}.npz") as file:
            X, y = scale(file["X"].astype(float)), file["y"]
        means = np.mean([one_split(X, y, seed) for seed in range(arguments.splits)], axis=0)
        error, bounds, others, (certified, plain) = means[0], means[1:5], means[5:7], means[7:]
        cells = [f"{bound:.1%} ({bound / error:.2f})" for bound in bounds]
        cells += [f"{100 * (other - error):.2f}" for other in others]
        size = f"{int(0.8 * len(y)):,}"
        print(line(name, size, f"{error:.2%}", *cells, f"{certified / plain:.1f}"), flush=True)


if __name__ == "__main__":
    main()
