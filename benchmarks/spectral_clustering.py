"""Spectral clustering beside scikit-learn's: the time, the embedding, and the memory on large data.

python benchmarks/spectral_clustering.py FOLDER   # real_data.py describes the folder
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.typing import NDArray
from real_data import Folder
from scipy.linalg import subspace_angles
from sklearn.cluster import SpectralClustering, _spectral
from sklearn.metrics import adjusted_rand_score
from tables import header, line
from timing import ONCE, Stopwatch

import kernelcore as kc

TIMED = Stopwatch(runs=3, seconds=2, pause=0.2)


def problem(folder: Path, name: str, rows: int) -> tuple[NDArray, dict]:
    split = Folder(folder).plain(name).standardised()
    X = np.vstack([split.X, split.X_test])[:rows]
    return X, {"n_clusters": 8, "gamma": 1 / X.shape[1], "random_state": 0}


def compare(folder: Path, name: str, rows: int) -> str:
    X, options = problem(folder, name, rows)
    seconds, ours = TIMED(partial(kc.SpectralClustering(**options).fit, X))
    # scikit-learn does not keep its embedding, but passes it to k-means.
    with mock.patch.object(_spectral, "k_means", wraps=_spectral.k_means) as k_means:
        peer, labels = ONCE(partial(SpectralClustering(**options).fit_predict, X))
    angle = subspace_angles(ours.embedding_, k_means.call_args.args[0]).max()
    agreement = adjusted_rand_score(ours.labels_, labels)
    cells = f"{seconds:.2f}", f"{peer:.1f}", f"{peer / seconds:.1f}", f"{angle:.0e}"
    return line(f"{name}, {len(X):,} x {X.shape[1]}", *cells, f"{agreement:.3f}", "-")


def alone(folder: Path, name: str, rows: int) -> str:
    """The peak memory is that of the whole process, which must be a new one."""
    X, options = problem(folder, name, rows)
    start = time.perf_counter()
    kc.SpectralClustering(**options).fit(X)
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return line(f"{name}, {len(X):,} x {X.shape[1]}", f"{seconds:.1f}", *"----", f"{peak:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=10_000, help="the rows of each comparison")
    parser.add_argument("--large", type=int, default=50_000, help="the rows of the large fit")
    arguments = parser.parse_args()
    # A child inherits its parent's peak memory, so this comes before the comparisons.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        large = pool.submit(alone, arguments.folder, "cod_rna_std", arguments.large).result()
    titles = "kernelcore, s", "scikit-learn, s", "ratio", "angle between embeddings"
    print(header("data", *titles, "adjusted Rand index", "peak memory, GB"))
    for name in ("letter", "magic", "casp"):
        print(compare(arguments.folder, name, arguments.rows), flush=True)
    print(large)


if __name__ == "__main__":
    main()
