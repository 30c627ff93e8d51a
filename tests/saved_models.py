"""One fitted model of each kind, with its queries. Running this file adds the missing fixtures."""

import json
import struct
import zlib
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
from reference import blobs, dna, rings_and_paths
from sklearn.model_selection import RepeatedKFold

import kernelcore as kc
from kernelcore import kernels as k

FIXTURES = Path(__file__).parent / "io" / "saved"

# Saved fixtures answer these queries, so this part may grow but never change.
X, y = blobs(24, 3, 3, spread=0.5)
names = np.array(["fig", "pêche", "kiwi"], dtype=object)[y]
strings, graphs = dna(24)[0], rings_and_paths(24)[0]
table = pd.DataFrame({"text": strings, "a": X[:, 0], "b": X[:, 1]})
wide = sp.csr_matrix(np.pad(X, [(0, 0), (5000, 0)]))
vectors = (k.Matern() + k.Laplacian() * k.RBF(np.arange(3))).exp() + k.Polynomial() ** 2 + 1
stack = kc.layers.Stack(
    [kc.layers.Autoencoder(4), kc.layers.RBM(2)], fine_tune=True, random_state=0
).fit(X)

CASES = {
    "svc": (kc.SVC(probability=True, random_state=np.random.RandomState(0)), X, names),
    "nusvc_sparse": (kc.NuSVC(class_weight={1: 1.5}), wide, y),
    "svr_float32": (kc.SVR(kernel=vectors.normalized(), C=np.inf), X.astype("f4"), y),
    "nusvr_strings": (kc.NuSVR(kernel=k.Mismatch(3) + 2 * k.Subsequence()), strings, y),
    "one_class_graphs": (kc.OneClassSVM(kernel=k.WeisfeilerLehman() + k.RandomWalk()), graphs, y),
    "svc_networkx": (
        kc.SVC(kernel=k.ShortestPath()),
        [nx.from_numpy_array(A) for A, _ in graphs],
        y,
    ),
    "svc_table": (kc.SVC(kernel=k.Spectrum().on("text") * k.Sigmoid().on(slice(1, 3))), table, y),
    "svc_precomputed": (kc.SVC(kernel="precomputed"), X @ X.T, y),
    "svccv": (kc.SVCCV(Cs=range(1, 3), gammas=["scale", 1], cv=2), X, names),
    "svrcv": (kc.SVRCV(Cs=(1,), cv=RepeatedKFold(n_splits=2, n_repeats=1, random_state=0)), X, y),
    "ridge": (kc.KernelRidge(kernel="chi2"), abs(X), np.c_[y, -y]),
    "ridge_cv": (kc.KernelRidgeCV(kernel="rbf", fit_intercept=True), X, y),
    "nystroem": (kc.Nystroem(k.Spectrum(2), n_components=5, random_state=0), strings, y),
    "nystroem_ridge": (kc.NystroemRidge(n_components=5, random_state=0), X, y),
    "pca": (kc.KernelPCA(2, kernel="rbf", fit_inverse_transform=True), X, y),
    "svc_on_pca": (kc.SVC(kernel=k.RBF().compose(kc.KernelPCA(2).fit(X).transform)), X, y),
    "rbm": (kc.layers.RBM(3, visible="gaussian", random_state=0), X, y),
    "svc_on_stack": (kc.SVC(kernel=k.RBF().compose(stack.transform)), X, y),
    "k_means": (kc.KernelKMeans(3, random_state=0), X, y),
    "k_medoids": (kc.KernelKMedoids(2, kernel=k.ShortestPath(), random_state=0), graphs, y),
    "nearest_medoid": (kc.NearestMedoid(), X, y),
    "neighbors_classifier": (kc.KernelNeighborsClassifier(), wide, names),
    "neighbors_regressor": (kc.KernelNeighborsRegressor(weights="distance"), X, y),
}


def answers(model, queries):
    for method in ("predict_proba", "decision_function", "transform", "predict"):
        if hasattr(model, method):
            return getattr(model, method)(queries)
    raise TypeError(model)


def file_of(document, arrays=b"", version=1):
    """Written from docs/saved-models.md."""
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    body = b"\x89KCORE\r\n" + struct.pack("<IQQ", version, len(text), len(arrays)) + text + arrays
    return body + struct.pack("<I", zlib.crc32(body))


if __name__ == "__main__":
    for name, (model, data, targets) in CASES.items():
        if not (path := FIXTURES / f"v{kc.io._saving.VERSION}_{name}.kc").exists():
            kc.save(model.fit(data, targets), path)
            np.save(path.with_suffix(".npy"), answers(model, data))
