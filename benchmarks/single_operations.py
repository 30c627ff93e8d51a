"""Measure the single operations that docs/performance.md lists apart from the race.

The groups are matmul (NumPy's matrix product, beside a stored Gram matrix), magic (SVM operations),
certify and layers. The folder is the one that real_data.py describes, and certify also reads
sonar.npz. A group whose files are missing is left out.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from at_scale import all_of_fashion
from real_data import Folder
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.neural_network import BernoulliRBM
from tables import header, line
from threadpoolctl import threadpool_limits
from timing import ONCE, Stopwatch

import kernelcore as kc
from kernelcore.kernels import RBF, Linear
from kernelcore.layers import RBM, Autoencoder, Stack

STOPWATCH = Stopwatch(runs=3, seconds=10, pause=0.3)
Results = Iterator[tuple[str, str]]


def seconds(rows: int | None, function, *arguments) -> float:
    return (ONCE if rows else STOPWATCH)(partial(function, *arguments))[0]


def matmul(folder: Folder, rows: int | None) -> Results:
    n, rng = rows or 2000, np.random.default_rng(0)
    for dtype in ("float64", "float32"):
        A, B = rng.normal(size=(2, n, n)).astype(dtype)
        X, Y = rng.normal(size=(2, n, 784)).astype(dtype)
        with threadpool_limits(1):
            rate = 2e-9 * n**3 / seconds(rows, np.matmul, A, B)
            ratio = seconds(rows, RBF(), X, Y) / seconds(rows, np.matmul, X, Y.T)
        yield f"NumPy's matrix product on one thread, {dtype}", f"{rate:.0f} GFLOP/s"
        yield f"a stored RBF matrix of 784 features, {dtype}", f"{ratio:.1f} times `X @ Y.T`"


def magic(folder: Folder, rows: int | None) -> Results:
    data = folder.classification("magic").first(rows)
    X, y = data.X, data.y
    for name in ("NuSVC", "NuSVR", "OneClassSVM"):
        ours, peer = (seconds(rows, getattr(library, name)().fit, X, y) for library in (kc, svm))
        yield f"fitting `{name}`", f"{peer / ours:.0f} times as fast as scikit-learn"
    plain, calibrated = (seconds(rows, kc.SVC(probability=p).fit, X, y) for p in (False, True))
    yield "fitting with `probability=True`", f"{calibrated / plain:.1f} plain fits"
    ours, peer = (seconds(rows, library.SVC().fit(X, y).predict, X[:1]) for library in (kc, svm))
    yield "predicting one row", f"{1000 * ours:.3f} ms; scikit-learn {1000 * peer:.3f} ms"
    X32, v = X.astype(np.float32), np.ones(len(X), np.float32)
    both, one = (seconds(rows, k.operator(X32).dot, v) for k in (RBF() + 0.1 * Linear(), RBF()))
    yield "a float32 product with `RBF() + 0.1 * Linear()`", f"{both / one:.1f} times `RBF()`"


def certify(folder: Folder, rows: int | None) -> Results:
    for name in ("magic", "spam", "satellite", "letter", "usps", "cod_rna_std", "sonar"):
        data = folder.classification(name).first(rows)
        model = kc.SVC(C=10).fit(data.X, data.y)
        certifying = seconds(rows, kc.bounds.certify, model, data.X, data.y)
        ratio = certifying / seconds(rows, model.predict, data.X)
        yield f"`certify` on {name}, {data.shape}", f"{ratio:.1f} predictions of the training set"


def layers(folder: Folder, rows: int | None) -> Results:
    data = all_of_fashion(folder.path).first(rows, rows)
    stack = Stack([Autoencoder(256), Autoencoder(32)], fine_tune=True, random_state=0)
    yield "fitting the stack", f"{ONCE(partial(stack.fit, data.X))[0]:.0f} s"
    for name, model in {"the stack": stack, "PCA": PCA(32, random_state=0).fit(data.X)}.items():
        error = np.mean((model.inverse_transform(model.transform(data.X_test)) - data.X_test) ** 2)
        yield f"squared error of {name} on the test images", f"{error:.4f}"
    for dtype in ("float32", "float64"):
        rbms = RBM(256, batch_size=100, n_epochs=1), BernoulliRBM(256, batch_size=100, n_iter=1)
        ours, peer = (seconds(rows, rbm.fit, data.X.astype(dtype)) for rbm in rbms)
        yield f"an epoch of `RBM(256)`, {dtype}", f"{peer / ours:.1f} times as fast as scikit-learn"
    for name, features in {"pixels": np.asarray, "the stack's features": stack.transform}.items():
        search = kc.SVCCV().fit(features(data.X[:1000]), data.y[:1000])
        accuracy = search.score(features(data.X_test), data.y_test)
        yield f"`SVCCV` with 1,000 labels on {name}", f"test accuracy {accuracy:.3f}"


GROUPS = {group.__name__: group for group in (matmul, magic, certify, layers)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="groups; all when none is named")
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of data sets")
    parser.add_argument("--rows", type=int, help="a trial: this many samples, and one run of each")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(GROUPS):
        parser.error(f"no group {', '.join(sorted(unknown))}; there are {', '.join(GROUPS)}")
    print(header("operation", "result"))
    for name in arguments.names or GROUPS:
        try:
            for result in GROUPS[name](Folder(arguments.data), arguments.rows):
                print(line(*result), flush=True)
        except FileNotFoundError as error:
            print(f"{name} is left out, for lack of {error.filename}", file=sys.stderr)


if __name__ == "__main__":
    main()
