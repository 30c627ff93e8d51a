"""Exact SVMs and ridge on Dask arrays, on threads and on a cluster of two processes."""

import os
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense, dna, kkt_gap, plain_gram, run_python, wave
from sklearn.base import clone, is_classifier

import kernelcore as kc
from kernelcore._backends import chunks, dask_gram
from kernelcore.kernels import RBF, Custom, Laplacian, Linear, Polynomial, Tanimoto, White
from kernelcore.linalg import ConjugateGradients, _costs, _shifted

X, labels = blobs(1500, 4)
targets = np.sin(X[:, 0]) + labels
SIZES = (400, 0, 37, 663, 400)
SVMS = [kc.SVC(C=3), kc.NuSVC(), kc.SVR(), kc.NuSVR(), kc.OneClassSVM(nu=0.2)]


@pytest.fixture(autouse=True)
def products(monkeypatch):
    """Sends every product to the workers, however small, and lists the size of each."""
    monkeypatch.setattr(dask_gram, "_TYPICAL_TERMS", 10**9)
    monkeypatch.setattr(dask_gram, "_MAX_TERMS_PER_CALL", 500)
    monkeypatch.setattr(chunks, "_THREAD_LATENCY", (1e4, 0))
    monkeypatch.setattr(chunks, "_CLUSTER_LATENCY", (3e5, 0))
    seen, original = [], chunks.KeptChunks.map

    def counted(self, functions, shared=None):
        if shared is not None:
            seen.append(len(shared))
        return original(self, functions, shared)

    monkeypatch.setattr(chunks.KeptChunks, "map", counted)
    return seen


def chunked(rows, layout=np.asarray):
    return da.from_array(rows, (SIZES, -1)).map_blocks(layout, meta=layout(rows[:1, :1]))


def targets_of(model):
    return labels if is_classifier(model) else targets


def values(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


def assert_same_model(remote, local, rows=X, atol=1e-4):
    assert vars(remote).keys() == vars(local).keys()
    assert_allclose(values(remote, rows), values(local, rows), atol=atol)


@pytest.mark.parametrize("first_call", ["model.predict(rows)", "model.fit(rows, X[:, 0] > 0)"])
def test_dask_keeps_its_configuration_if_our_call_is_its_first(first_call):
    """Dask imports `distributed`, which adds its defaults, within the first computation."""
    show = "import dask, distributed; pprint.pprint(dask.config.get('distributed'))"
    finished = run_python(f"""
        import pprint, dask.array as da, numpy as np, kernelcore as kc
        X = np.random.default_rng(0).normal(size=(90, 4))
        model, rows = kc.SVC().fit(X, X[:, 0] > 0), da.from_array(X, (30, 4))
        {first_call}
        assert (model.predict(rows) == model.predict(rows.compute())).all()
        {show}
    """)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout == run_python(f"import pprint; {show}").stdout


def test_a_dask_table_is_computed_whole():
    table = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame(X), npartitions=3)
    assert_array_equal(kc.SVC().fit(table, labels).dual_coef_, kc.SVC().fit(X, labels).dual_coef_)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix, np.float32])
@pytest.mark.parametrize("model", SVMS, ids=lambda model: type(model).__name__)
def test_each_svm_is_the_local_one(model, layout, products):
    weights, y = np.arange(len(X)) % 3, targets_of(model)
    model = clone(model).set_params(tol=1e-6)
    local = clone(model).fit(layout(X), y, weights)
    remote = model.fit(chunked(X, layout), da.from_array(y, 200), da.from_array(weights, 700))
    assert products
    assert remote.kkt_gap_ <= 1e-6
    assert remote.kernel_.gamma == pytest.approx(local.kernel_.gamma, rel=1e-12)
    assert type(remote.support_vectors_) is type(local.support_vectors_)
    assert_array_equal(dense(remote.support_vectors_), dense(layout(X))[remote.support_])
    assert_same_model(remote, local, atol=1e-3)


@pytest.mark.parametrize(
    "kernel",
    [RBF(0.3), Linear(), (Polynomial(2) + 1).normalized() * Laplacian(), RBF().on([0, 2]) + RBF()],
    ids=repr,
)
def test_the_gap_holds_in_float64(kernel, products):
    model = kc.SVC(kernel=kernel).fit(chunked(X), labels)
    assert products
    assert kkt_gap(model, kernel(X), labels) <= 1e-3


@pytest.mark.parametrize("n_classes", [3, 12])
def test_many_classes_with_probabilities_where_chunks_lack_a_class(n_classes):
    rows, y = blobs(1500, 4, n_classes)
    rows, y = rows[np.argsort(y)], np.sort(y).astype(str)
    model = kc.SVC(probability=True, class_weight="balanced", random_state=0, tol=1e-5)
    local, remote = clone(model).fit(rows, y), model.fit(chunked(rows), y)
    assert_allclose(remote.predict_proba(rows), local.predict_proba(rows), atol=1e-3)


def test_bits_stay_bits(products):
    bits = np.random.default_rng(0).random((len(X), 40)) < 0.2 + 0.1 * labels[:, None]
    model = kc.SVC(kernel=Tanimoto(), tol=1e-6)
    remote = clone(model).fit(chunked(bits), labels)
    assert products
    assert remote.support_vectors_.dtype == bool
    assert_same_model(remote, model.fit(bits, labels), bits)


@pytest.mark.parametrize("kernel", ["rbf", "linear", RBF() + Linear()], ids=str)
@pytest.mark.parametrize("is_large", [False, True])
def test_ridge_is_the_local_one(kernel, is_large, products, monkeypatch):
    if is_large:
        monkeypatch.setattr(_shifted, "plan", lambda *_: [ConjugateGradients()])
        monkeypatch.setattr(_costs, "MAX_STORED_BYTES", 0)
        monkeypatch.setattr(chunks, "_MAX_BYTES_IN_TASKS", 0)
    model, y = kc.KernelRidge(kernel=kernel, fit_intercept=True), np.c_[targets, labels]
    weights = np.arange(len(X)) % 3
    local, remote = clone(model).fit(X, y, weights), model.fit(chunked(X), y, weights)
    assert products or not is_large or kernel == "linear"
    assert_array_equal(remote.X_fit_, X)
    assert_same_model(remote, local, atol=1e-6)


def test_a_model_without_support_vectors():
    model = kc.SVR(epsilon=100).fit(chunked(X), targets)
    assert model.support_vectors_.shape == (0, 4)


def test_unknown_chunk_sizes_and_chunks_of_columns():
    rows, keep = da.from_array(X, (300, 3)), X[:, 0] > -1
    y = da.from_array(labels, 300)[rows[:, 0] > -1]
    remote = kc.SVC(tol=1e-6).fit(rows[rows[:, 0] > -1], y)
    assert_same_model(remote, kc.SVC(tol=1e-6).fit(X[keep], labels[keep]))


def test_the_shapes_of_the_computed_chunks_count_and_not_the_declared_ones():
    model = kc.SVC(tol=1e-6)
    wider = chunked(X).map_blocks(lambda rows: np.c_[rows, rows**2])
    local = clone(model).fit(np.c_[X, X**2], labels)
    assert_same_model(model.fit(wider, labels), local, wider)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        model.fit(chunked(X).map_blocks(lambda rows: np.r_[rows[:20], rows]), labels)
    with pytest.raises(ValueError, match="must have the same features"):
        model.fit(chunked(X).map_blocks(lambda rows: rows[:, : 2 + len(rows) % 2]), labels)
    for call in local.predict, lambda rows: model.fit(rows, labels):
        with pytest.raises(ValueError, match="0 samples"):
            call(chunked(X).map_blocks(lambda rows: rows[:0]))


def test_concurrent_predictions_leave_the_configuration_and_the_users_attributes_alone(client):
    model, setting = kc.SVC().fit(X, labels), "distributed.admin.large-graph-warning-threshold"
    model.lock, before = threading.Lock(), dask.config.get(setting, None)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict, [chunked(X)] * 12))
    assert_array_equal(results, [model.predict(X)] * 12)
    assert dask.config.get(setting, None) == before


def test_the_driver_solves_a_small_problem_itself(products, monkeypatch):
    monkeypatch.setattr(dask_gram, "_TYPICAL_TERMS", 1000)
    monkeypatch.setattr(chunks, "_THREAD_LATENCY", (1e8, 0))
    model = kc.SVC(gamma=0.3).fit(chunked(X), labels)
    assert not products
    assert kkt_gap(model, plain_gram(RBF(0.3), X), labels) <= 1e-3


def test_the_model_is_an_ordinary_one(tmp_path):
    model = kc.SVC(gamma=0.3).fit(chunked(X), labels)
    kc.save(model, tmp_path / "model.kc")
    assert b"dask" not in pickle.dumps(model)
    assert_array_equal(kc.load(tmp_path / "model.kc").predict(X), model.predict(X))
    assert kc.bounds.certify(model, X, labels).error_bound <= 1
    with pytest.raises(ValueError, match="training data"):
        kc.bounds.certify(model, X, labels, held_out=True)


@pytest.mark.parametrize(
    "model", [*SVMS, kc.SVC(probability=True), kc.KernelRidge(kernel="rbf")], ids=repr
)
def test_predictions_are_numpy_arrays_and_the_array_is_never_computed_whole(model, monkeypatch):
    model = clone(model).fit(X[:300], targets_of(model)[:300])
    monkeypatch.setattr(da.Array, "__array__", None)
    names = "predict", "decision_function", "score_samples", "predict_proba", "predict_log_proba"
    for method in (getattr(model, name) for name in names if hasattr(model, name)):
        result = method(chunked(X))
        assert type(result) is np.ndarray
        assert_array_equal(result, method(X))
    with pytest.raises(ValueError, match="3 features"):
        model.predict(chunked(X[:, :3]))


@pytest.mark.parametrize(
    ("kernel", "samples"),
    [
        ("precomputed", X[:60] @ X[:60].T),
        (Custom(lambda A, B: A @ B.T), X[:60]),
        (lambda A, B: A @ B.T, X[:60]),
        (RBF() + White(), X[:60]),
        (RBF().compose(np.tanh), X[:60]),
        (kc.kernels.Spectrum(2), np.array(dna(60)[0])),
        (kc.kernels.GlobalAlignment().normalized(), X[:60]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_kernels_take_the_whole_array(kernel, samples):
    model, lazy = kc.SVC(kernel=kernel), da.from_array(samples, 25)
    expected = clone(model).fit(samples, labels[:60]).decision_function(samples)
    assert_array_equal(model.fit(lazy, labels[:60]).decision_function(lazy), expected)


def test_progress_shows(capsys):
    kc.SVC(verbose=True).fit(chunked(X), labels)
    assert "KKT gap" in capsys.readouterr().err


@pytest.mark.parametrize("model", [kc.SVC(), kc.KernelRidge(kernel="rbf")], ids=repr)
@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")  # in older Dask
def test_a_cluster_gives_the_model_that_threads_give(client, model, monkeypatch):
    monkeypatch.setattr(_shifted, "plan", lambda *_: [ConjugateGradients()])
    monkeypatch.setattr(chunks, "_MAX_BYTES_IN_TASKS", 20_000)
    monkeypatch.setattr(chunks, "_THREAD_LATENCY", chunks._CLUSTER_LATENCY)
    rows = chunked(X, sp.csr_matrix)
    with dask.config.set(scheduler="threads"):
        expected = values(clone(model).fit(rows, labels), rows)
    assert_allclose(values(clone(model).fit(rows, labels), rows), expected, atol=1e-8)
    assert not kept_by_workers(client)


@pytest.mark.parametrize("model", [kc.SVC(), kc.SVR(gamma=1), kc.KernelRidge()], ids=repr)
def test_a_nan_on_a_worker_gives_the_usual_error(client, model):
    rows = X.copy()
    rows[1200, 1] = np.nan
    with pytest.raises(ValueError, match="Input X contains NaN"):
        model.fit(chunked(rows), labels)
    assert not kept_by_workers(client)


def kept_by_workers(client):
    """Waits until the workers hold nothing, or gives up and returns what they hold."""
    deadline = time.monotonic() + 30
    while (keys := client.who_has()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return keys


def at_second_product(monkeypatch, products, action):
    original = chunks.KeptChunks.map

    def interrupted(self, functions, shared=None):
        if shared is not None and len(products) == 1:
            action()
        return original(self, functions, shared)

    monkeypatch.setattr(chunks.KeptChunks, "map", interrupted)


def test_ctrl_c_frees_the_workers_although_its_traceback_lives(client, monkeypatch, products):
    def interrupt():
        assert client.who_has()
        raise KeyboardInterrupt

    at_second_product(monkeypatch, products, interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        kc.SVC().fit(chunked(X), labels)
    assert not kept_by_workers(client)
    assert caught.traceback


def test_a_fit_survives_the_loss_of_a_worker(client, monkeypatch, products):
    rows, y = wave(1500, 4)
    expected, killed = kc.SVR().fit(chunked(rows), y), []
    products.clear()

    def kill():
        address = next(address for address, keys in client.has_what().items() if keys)
        killed.append(client.run(os.getpid, workers=[address])[address])
        psutil.Process(killed[0]).kill()

    at_second_product(monkeypatch, products, kill)
    model = kc.SVR().fit(chunked(rows), y)
    assert killed
    assert_array_equal(model.dual_coef_, expected.dual_coef_)
    client.wait_for_workers(2)
