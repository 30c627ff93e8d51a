"""One fitted model of each kind, with its queries. Running this file adds the missing fixtures."""

import json
import pickle
import struct
import tempfile
import zlib
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from reference import blobs, dna, rings_and_paths
from sklearn.base import clone
from sklearn.gaussian_process import kernels as sk
from sklearn.model_selection import RepeatedKFold

import kernelcore as kc
from kernelcore import kernels as k
from kernelcore._persistence.migrations import MIGRATIONS, VERSION

FIXTURES = Path(__file__).parent / "io" / "saved"

# Saved fixtures answer these queries, so this part may grow but never change.
X, y = blobs(24, 3, 3, spread=0.5)
names = np.array(["fig", "pêche", "kiwi"], dtype=object)[y]
strings, graphs = dna(24)[0], rings_and_paths(24)[0]
table = pd.DataFrame({"text": strings, "a": X[:, 0], "b": X[:, 1]})
timed = np.c_[X, 1.7e9 + np.arange(24) % 5]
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
    "svc_binary": (kc.SVC(C=30, tol=1e-4, class_weight="balanced"), X, y == 0),
    "svr": (kc.SVR(C=3, epsilon=0.3, gamma=0.2), X, y),
    "svccv_default_gammas": (
        kc.SVCCV(Cs=[9], cv=2, scoring=["accuracy", "f1"], refit="f1"),
        X,
        y == 0,
    ),
    "autoencoder": (kc.layers.Autoencoder(2, n_epochs=3, random_state=0), X, y),
    "stack": (clone(stack).set_params(n_epochs=3), X, y),
    # What these store about the training rows is in units that depend on the kernel's form.
    "neighbors_linear": (kc.KernelNeighborsClassifier(3, kernel=k.Linear()), X + 3, y),
    "neighbors_scaled": (kc.KernelNeighborsRegressor(3, kernel=2 * k.Linear()), X + 3, y),
    "k_means_linear": (kc.KernelKMeans(3, kernel=k.Linear(), random_state=0), X + 3, y),
    "k_means_scaled": (kc.KernelKMeans(3, kernel=2 * k.Linear(), random_state=0), X + 3, y),
    "pca_far_from_origin": (kc.KernelPCA(2), np.c_[X, 1.7e9 + y], y),
    "process": (
        kc.GaussianProcessRegressor(1.0 * sk.Matern([1, 1, 1]) + sk.WhiteKernel(), optimizer=None),
        X,
        y,
    ),
    "process_iterative": (
        kc.GaussianProcessRegressor(
            k.Bounded(0.1 * k.Spectrum(2), {"coefficient": "fixed"}) + k.White(),
            normalize_y=True,
            solver="iterative",
        ),
        strings,
        np.c_[y, y**2],
    ),
    "svc_bits": (kc.SVC(kernel=k.Tanimoto()), X > 0, y),
    "svr_dna": (
        kc.SVR(
            kernel=k.GappedKmer(5, 3, 2).normalized()
            + k.WeightedDegree().normalized()
            + k.Mismatch(3, reverse_complement=True, ignore_case=True).normalized()
        ),
        [string[:9] for string in strings],
        y,
    ),
    "svc_series": (
        kc.SVC(kernel=k.GlobalAlignment().normalized()),
        [row[: 1 + i % 3] for i, row in enumerate(X)],
        y,
    ),
    "svc_bonds": (
        kc.SVC(kernel=k.WeisfeilerLehman(node_label=None, edge_label="b", optimal_assignment=True)),
        [
            nx.Graph([(j, j + 1, {"b": j % (1 + i % 3)}) for j in range(2 + i // 3)])
            for i in range(24)
        ],
        y,
    ),
    "ridge_far_from_origin": (kc.KernelRidge(fit_intercept=True), timed, np.c_[y, y**2]),
    "ridge_cv_far_from_origin": (
        kc.KernelRidgeCV(kernel=k.RBF(0.1) + 2 * k.Linear(), fit_intercept=True),
        timed,
        y,
    ),
    "nystroem_ridge_far_from_origin": (
        kc.NystroemRidge(kernel="linear", n_components=8, fit_intercept=True, random_state=0),
        timed,
        y,
    ),
    "k_means_far_from_origin": (kc.KernelKMeans(3, kernel="linear", random_state=0), timed, y),
    "neighbors_far_from_origin": (kc.KernelNeighborsRegressor(3, kernel="linear"), timed, y),
    "ridge_linear": (kc.KernelRidge(), X, y),
    "svc_linear": (kc.SVC(kernel="linear"), X + 3, y),
    "svr_offset": (kc.SVR(), X + np.array([0, 0, 100]), y),
    "one_class": (kc.OneClassSVM(nu=0.3), X, y),
    "svrcv_default_grid": (kc.SVRCV(cv=2), X, y),
}

# Near the origin each class wins one pair, and LIBSVM gives the tie to the first label in the file.
_TIED = """svm_type c_svc
kernel_type linear
nr_class 3
total_sv 3
rho -0.5 0.5 -0.5
label 2 0 1
{}nr_sv 1 1 1
SV
0.25 0.25 1:1
-0.25 0.25 2:1
-0.25 -0.25 3:1
"""
IMPORTED = {
    "libsvm_ties": _TIED.format(""),
    "libsvm_probabilities": _TIED.format("probA -1.5 -2 -3\nprobB 0.1 -0.2 0.3\n"),
    "libsvm_svr": "svm_type epsilon_svr\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\n"
    "rho -1\nSV\n1 1:1 3:-1\n-1 2:0.5\n",
}
NAMES = [*CASES, *IMPORTED]
# A new estimator gets a case with its default parameters, which the next release freezes.
NEW_ESTIMATORS = [
    kind
    for kind in (getattr(kc, name) for name in kc.__all__)
    if hasattr(kind, "fit") and kind not in {type(model) for model, _, _ in CASES.values()}
]
CASES |= {kind.__name__: (kind(), X, y) for kind in NEW_ESTIMATORS}
# Whether its pickle opens would depend on the versions of pandas and pyarrow.
NOT_PICKLED = {"svc_table"}


def data_of(name):
    return CASES[name][1:] if name in CASES else (X, y)


def fresh(name):
    """The model of this name, fitted or imported just now."""
    if name in CASES:
        return clone(CASES[name][0]).fit(*data_of(name))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model").write_text(IMPORTED[name])
        return kc.io.read_libsvm_model(Path(folder, "model"))


def results(model, data, targets):
    """All that a fitted model says about these data, by name. A refusal is the result "refused"."""
    calls = {
        "predict": lambda: model.predict(data),
        "predict_proba": lambda: model.predict_proba(data),
        "decision_function": lambda: model.decision_function(data),
        "score_samples": lambda: model.score_samples(data),
        "transform": lambda: model.transform(data),
        "inverse_transform": lambda: model.inverse_transform(model.transform(data)),
        "free_energy": lambda: model.free_energy(data),
        "kneighbors": lambda: model.kneighbors(data, 2)[0][:, 1],
        "score": lambda: model.score(data, targets),
    }
    calls = {name: call for name, call in calls.items() if hasattr(model, name)}
    if hasattr(getattr(model, "best_estimator_", model), "support_"):
        calls |= {
            "margins": lambda: kc.bounds.margins(model, data, targets),
            "weight_norm": lambda: kc.bounds.weight_norm(model),
            "bounds": lambda: _numbers(kc.bounds.certify(model, data, targets)),
            "assumptions": lambda: _words(kc.bounds.certify(model, data, targets)),
        }
        if data is X:
            calls["held_out"] = lambda: _numbers(
                kc.bounds.certify(model, X + 0.25, targets, held_out=True)
            )
    if isinstance(model, kc.KernelRidge):
        calls["interval"] = lambda: kc.bounds.prediction_interval(model, data)
    if hasattr(model, "sample_y"):
        calls["std"] = lambda: model.predict(data, return_std=True)[1]
    found = {}
    for name, call in calls.items():
        try:
            found[name] = np.asarray(call()).tolist()
        except ValueError:
            found[name] = "refused"
    return found


def _numbers(certificate):
    values = [bound.value for bound in certificate.bounds]
    return [*values, certificate.training_error, certificate.n_candidates]


def _words(certificate):
    return [certificate.rule, *certificate.assumptions]


def answers(model, queries):
    for method in ("predict_proba", "decision_function", "transform", "predict", "score_samples"):
        if hasattr(model, method):
            return getattr(model, method)(queries)
    if isinstance(model, kc.SpectralClustering):  # It takes no queries.
        return np.c_[model.labels_, model.embedding_, model.affinity_matrix_]
    raise TypeError(model)


class Unpickler(pickle.Unpickler):
    """Opens the frozen pickles, which NumPy 2 wrote, on every supported NumPy."""

    def find_class(self, module, name):
        if np.__version__ == "1.26.0":  # Every later release has this module.
            module = module.replace("numpy._core", "numpy.core")
        if module.startswith("numpy.random") and np.__version__.startswith("1."):
            pytest.skip("NumPy 1 cannot unpickle a RandomState of NumPy 2")
        return super().find_class(module, name)


def load(path):
    if path.suffix == ".kc":
        return kc.load(path)
    with path.open("rb") as file:
        return Unpickler(file).load()


def file_of(document, arrays=b"", version=1):
    """Written from docs/saved-models.md."""
    text = document if isinstance(document, bytes) else json.dumps(document).encode()
    body = b"\x89KCORE\r\n" + struct.pack("<IQQ", version, len(text), len(arrays)) + text + arrays
    return body + struct.pack("<I", zlib.crc32(body))


def current_fixture(name):
    """The case's newest file, unless a class in it has changed since. Then the file to be added."""
    for version in range(VERSION, 2, -1):
        if (path := FIXTURES / f"v{version}_{name}.kc").exists():
            changed = {kind for since in range(version, VERSION) for kind in MIGRATIONS[since]}
            if not any(f'"{kind}"'.encode() in path.read_bytes() for kind in changed):
                return path
    return FIXTURES / f"v{VERSION}_{name}.kc"


def add_missing_fixtures():
    """For each model: its file, its pickle and its results, from the installed kernelcore."""
    for name in (*CASES, *IMPORTED):
        path = current_fixture(name)
        if path.with_suffix(".json").exists():
            continue
        if not path.exists():
            kc.save(fresh(name), path)
        # A loaded model holds no NetworkX graphs, whose pickles depend on that library's version.
        model = kc.load(path)
        if name not in NOT_PICKLED:
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=4))
        text = json.dumps(results(model, *data_of(name)))
        rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.8g}"))
        path.with_suffix(".json").write_text(json.dumps(rounded, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    add_missing_fixtures()
