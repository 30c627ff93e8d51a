"""Time scikit-learn's classes under `patch_sklearn`, and print Markdown tables.

The group `svm` compares them with kernelcore's own classes on the race's SVM rows. The group
`small` compares them with the unpatched classes, at the sizes around which the patch steps in. The
status is 1 if a patched call takes more than 1.15 times as long as the other, plus 2 ms.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from real_data import Folder
from sklearn import svm
from sklearn.base import clone
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from suite import generated_rows, real_rows
from timing import Stopwatch

import kernelcore as kc

FACTOR, ALLOWANCE = 1.15, 0.002
# The name of a call, the call without the patch, and the call with it.
Pair = tuple[str, Callable[[], Any], Callable[[], Any]]
SETTINGS: dict[str, dict[str, Any]] = {
    "casp": {"C": 1},
    "two-poly": {"C": 1, "kernel": "poly", "coef0": 1},
    "higgs": {"C": 100},
}
SMALL_MODELS = {
    "SVC": svm.SVC(),
    "SVC, linear": svm.SVC(kernel="linear", C=0.1),
    "SVC, probabilities": svm.SVC(probability=True, random_state=0),
    "NuSVC": svm.NuSVC(),
    "SVR": svm.SVR(),
    "NuSVR": svm.NuSVR(),
    "OneClassSVM": svm.OneClassSVM(),
    "KernelRidge": KernelRidge(kernel="rbf"),
    "KernelRidge, linear": KernelRidge(),
    "KernelPCA": KernelPCA(5, kernel="rbf", random_state=0),
    "KernelPCA, 20 components": KernelPCA(20, kernel="rbf"),
    "Nystroem": Nystroem(n_components=200, random_state=0),
    "GaussianProcessRegressor": GaussianProcessRegressor(RBF(3) + WhiteKernel(), optimizer=None),
}


def svm_pairs(data: Path | None) -> Iterator[Pair]:
    for row in real_rows(Folder(data)) if data else generated_rows():
        if row.group != "svm":
            continue
        split = row.load()
        X, y = split.X, split.y
        name = "SVR" if y.dtype.kind == "f" and (y % 1).any() else "SVC"
        settings = {"C": 10, "gamma": 1 / (X.shape[1] * X.var())} | SETTINGS.get(row.name, {})
        models = [getattr(library, name)(**settings) for library in (kc, svm)]
        yield f"{row.name}, fit", *(partial(model.fit, X, y) for model in models)
        yield f"{row.name}, predict", *(partial(model.predict, split.X_test) for model in models)


def small_pairs(sizes: list[int]) -> Iterator[Pair]:
    rng = np.random.default_rng(0)
    for size in sizes:
        for form, features in [("dense", 5), ("dense", 300), ("sparse", 5000)]:
            X = rng.normal(size=(2 * size, features))
            y = (X[:, :200].sum(axis=1) + rng.normal(size=len(X)) > 0).astype(int)[:size]
            X = sp.csr_array(X * (rng.random(X.shape) < 0.01)) if form == "sparse" else X
            for name, template in SMALL_MODELS.items():
                is_process = isinstance(template, GaussianProcessRegressor)
                if is_process and form == "sparse":
                    continue
                model, title = clone(template), f"{name}, {size} x {features} {form}"
                calls = {"fit": methodcaller("fit", X[:size], y)}
                if is_process:
                    calls["gradient"] = methodcaller("log_marginal_likelihood", np.ones(2), True)
                method = next(
                    m for m in ("transform", "predict_proba", "predict") if hasattr(model, m)
                )
                for count in (1, 30, size):
                    calls[f"{method} {count}"] = methodcaller(method, X[-count:])
                for label, call in calls.items():
                    # The method is looked up in each call, since the patch replaces it.
                    yield f"{title}, {label}", partial(call, model), partial(call, model)


def compare(pairs: Iterator[Pair], other: str, stopwatch: Stopwatch, *, brief: bool) -> int:
    """Print the times, and return the number of calls that are too slow."""
    print(f"\n| call | {other} (ms) | patched (ms) | verdict |\n|---|---|---|---|")
    verdicts = []
    for name, plain, patched in pairs:
        best = [np.inf, np.inf]
        for _ in range(3):  # A call that seems too slow is measured again.
            for position, switch in enumerate((kc.unpatch_sklearn, kc.patch_sklearn)):
                switch()
                best[position] = min(best[position], stopwatch((plain, patched)[position])[0])
            if not (is_slow := best[1] > FACTOR * best[0] + ALLOWANCE):
                break
        verdicts.append(is_slow)
        if is_slow or not brief:
            verdict = "TOO SLOW" if is_slow else "ok"
            print(f"| {name} | {1e3 * best[0]:.2f} | {1e3 * best[1]:.2f} | {verdict} |", flush=True)
    print(f"\n{sum(verdicts)} of {len(verdicts)} calls are too slow.")
    return sum(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--group", choices=("svm", "small"), help="both when none is named")
    add("--data", type=Path, help="a folder as real_data.py describes; else data are generated")
    add("--sizes", type=int, nargs="+", default=[40, 350, 1050, 1600], help="of the group small")
    add("--all", action="store_true", help="also list the small calls that are fast enough")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    n_slow = 0
    if arguments.group != "small":
        n_slow += compare(
            svm_pairs(arguments.data), "kernelcore", Stopwatch(7, 1.5, 0), brief=False
        )
    if arguments.group != "svm":
        pairs = small_pairs(arguments.sizes)
        n_slow += compare(pairs, "unpatched", Stopwatch(5, 0.1, 0), brief=not arguments.all)
    sys.exit(n_slow > 0)


if __name__ == "__main__":
    main()
