"""The time and the peak memory of large fits, each in a process of its own."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from operator import methodcaller
from typing import Any

import problems
from problems import Split
from real_data import Folder
from sklearn.base import is_classifier, is_regressor
from tables import header, line

import kernelcore as kc
from kernelcore.kernels import RBF, Matern, White

TEST_ROWS = 10_000
# Each title has an estimator, and the function that takes its data from the folder.
WORKLOADS: dict[str, tuple[Any, Callable[[Folder], Split]]] = {
    "`SVC(C=10)` on Fashion-MNIST in float32": (kc.SVC(C=10), Folder.fashion),
    "`SVC(C=10)` on flights": (kc.SVC(C=10), Folder.late_flights),
    "`SVCCV()` on magic": (kc.SVCCV(), methodcaller("classification", "magic")),
    '`KernelRidgeCV(kernel="rbf")` on california': (
        kc.KernelRidgeCV(kernel="rbf"),
        methodcaller("regression", "california"),
    ),
    "`KernelRidge(0.001, kernel=Matern(3, 2.5))` on kin40k": (
        kc.KernelRidge(0.001, kernel=Matern(3, 2.5)),
        methodcaller("regression", "kin40k"),
    ),
    '`KernelRidge(0.1, kernel="rbf")` on casp': (
        kc.KernelRidge(0.1, kernel="rbf"),
        methodcaller("regression", "casp"),
    ),
    '`KernelPCA(10, kernel="rbf")` on cod-rna': (
        kc.KernelPCA(10, kernel="rbf"),
        methodcaller("classification", "cod_rna_std"),
    ),
    "`KernelKMeans(8)` on cod-rna": (
        kc.KernelKMeans(8, random_state=0),
        methodcaller("classification", "cod_rna_std"),
    ),
    "a Gaussian process that learns eight length scales on kin40k": (
        kc.GaussianProcessRegressor(1.0 * RBF([0.5] * 8) + White(0.1)),
        methodcaller("regression", "kin40k"),
    ),
    "`NystroemRidge(n_components=1000)` on generated data": (
        kc.NystroemRidge(n_components=1000, random_state=0),
        lambda folder: problems.regression(1_250_000),
    ),
}


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measure(title: str, folder: Folder, rows: int | None) -> str:
    model, load = WORKLOADS[title]
    data = load(folder).first(rows, rows or TEST_ROWS)
    start = time.perf_counter()
    model.fit(data.X, data.y)
    seconds, peak = time.perf_counter() - start, peak_gigabytes()
    score = "-"
    if is_classifier(model) or is_regressor(model):
        name = "accuracy" if is_classifier(model) else "R^2"
        score = f"{name} {model.score(data.X_test, data.y_test):.3f}"
    return line(f"{title}, {data.shape}", f"{seconds:.1f} s", f"{peak:.2f} GB", score)


def table(folder: Folder, rows: int | None) -> str:
    """Call this while the process is small, since a child's peak starts at its parent's size."""
    lines = [header("work", "fit", "peak memory", "test score")]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for title in WORKLOADS:
            lines.append(pool.submit(measure, title, folder, rows).result())
            print(lines[-1], file=sys.stderr, flush=True)
    return "\n".join(lines)
