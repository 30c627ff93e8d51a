"""What a fitted model keeps between predictions: the same answers, for less work."""

import copy
import gc
import pickle
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import kernelcore as kc
from kernelcore._native import core
from kernelcore._validation.references import References
from kernelcore.kernels import (
    RBF,
    Laplacian,
    Linear,
    Mismatch,
    Polynomial,
    RandomWalk,
    ShortestPath,
    Spectrum,
    WeisfeilerLehman,
)
from kernelcore.kernels._graph_input import Graphs
from kernelcore.kernels._string_input import Texts


def problem(classes=3, rows=330, features=7, form="dense"):
    rng = np.random.default_rng(0)
    y = np.arange(rows + 300) % classes
    X = rng.normal(size=(len(y), features)) + 0.7 * rng.normal(size=(classes, features))[y]
    if form == "sparse":
        X = sp.csr_array(X * (rng.random(X.shape) < 6 / features))
    X = X.astype(np.float32) if form == "float32" else X
    return X[:rows], y[:rows], X[rows:]


def vote(decisions, classes):
    if classes == 2:
        return (decisions >= 0).astype(int)
    first, second = np.triu_indices(classes, 1)
    return np.array([np.bincount(np.where(row > 0, first, second)).argmax() for row in decisions])


@pytest.mark.parametrize(
    "kernel",
    [
        RBF(0.1),
        Linear(),
        Laplacian(0.1),
        RBF(0.1) + 0.1 * Linear() + 1,
        Polynomial(2).normalized(),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("form", "features"), [("dense", 7), ("float32", 70), ("sparse", 400)])
@pytest.mark.parametrize("classes", [2, 11])
def test_a_row_has_the_same_bits_alone_and_in_any_batch(target, kernel, form, features, classes):
    X, y, Q = problem(classes, features=features, form=form)
    model = kc.SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    whole = model.decision_function(Q)
    for count in (1, 2, 5, 19, 50):
        assert_array_equal(model.decision_function(Q[7 : 7 + count]), whole[7 : 7 + count])
    assert_array_equal(model.predict(Q), vote(whole, classes))
    if classes == 2:
        K = kernel(Q.astype(float), X[model.support_].astype(float))
        assert_allclose(whole, (model.dual_coef_ @ K.T)[0] + model.intercept_, atol=1e-10)


@pytest.mark.parametrize("C", [1, 1000])
@pytest.mark.parametrize("classes", [2, 4])
def test_queries_on_a_boundary_get_the_vote_of_float64(target, classes, C):
    X, y, Q = problem(classes, features=30)
    model = kc.SVC(C=C, decision_function_shape="ovo").fit(X / 3 + X[::-1], y)
    inside, outside = Q, np.roll(Q, 1, axis=0)
    labels = model.predict(inside)
    for _ in range(35):
        middle = (inside + outside) / 2
        found = model.predict(middle)
        assert_array_equal(found, vote(model.decision_function(middle), classes))
        same = (found == labels)[:, None]
        inside, outside = np.where(same, middle, inside), np.where(same, outside, middle)


@pytest.mark.parametrize("outputs", [1, 2, 7, 8, 9, 17, 25, 33, 50])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_weights_multiply_dense_and_sparse_rows_alike(target, outputs, dtype):
    rng = np.random.default_rng(outputs)
    X = (rng.normal(size=(29, 13)) * (rng.random((29, 13)) < 0.3)).astype(dtype)
    W, rows = rng.normal(size=(13, outputs)), sp.csr_array(X)
    dense = core.Weights(W).predict(X, core.Readout())
    assert_allclose(dense, X @ W, atol=1e-13)
    for integer in (np.int32, np.int64):
        rows.indices, rows.indptr = rows.indices.astype(integer), rows.indptr.astype(integer)
        assert_array_equal(core.Weights(W).predict(rows, core.Readout()), dense)


@pytest.mark.parametrize(
    ("indices", "starts", "canonical"),
    [
        ([1, 2, 0, 3], [0, 2, 2, 4], True),
        ([1, 2, 2, 3], [0, 0, 2, 4], True),
        ([1, 1, 0, 3], [0, 2, 2, 4], False),
        ([0, 1, 3, 2], [0, 2, 2, 4], False),
        ([1, 2, 0, 4], [0, 2, 2, 4], False),
        ([1, 2, -1, 3], [0, 2, 2, 4], False),
        ([0, 1, 2, 3], [0, 3, 2, 4], False),
        ([0, 1, 2, 3], [0, 9, 2, 4], False),
    ],
)
def test_only_canonical_sparse_rows_go_around_the_full_check(target, indices, starts, canonical):
    rows = sp.csr_array((3, 4))
    rows.data, rows.indices, rows.indptr = np.ones(4), np.array(indices), np.array(starts)
    assert core.is_canonical(rows) == canonical


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


MODELS = {
    "SVC": lambda **p: kc.SVC(**p),
    "SVR": lambda **p: kc.SVR(**p),
    "OneClassSVM": lambda **p: kc.OneClassSVM(**p),
    "KernelRidge": lambda **p: kc.KernelRidge(**p),
    "KernelPCA": lambda **p: kc.KernelPCA(3, **p),
}


def asker(model):
    names = ("transform", "decision_function", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))


@pytest.mark.parametrize("name", MODELS)
def test_samples_are_packed_once_and_that_is_never_saved(monkeypatch, name):
    X, y, Q = problem()
    model = MODELS[name](kernel="rbf").fit(X, y)
    pickled, names = pickle.dumps(model), set(vars(model))
    sides = count_calls(monkeypatch, core, "DenseSide")
    for rows in (Q[:1], Q, Q[:1]):
        asker(model)(rows)
    assert len(sides) == 1
    assert set(vars(model)) == names
    assert pickle.dumps(model) == pickled
    model.fit(X[:200], y[:200])
    assert_array_equal(asker(model)(Q), asker(copy.deepcopy(model))(Q))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_a_linear_model_predicts_without_its_samples(monkeypatch, name, form):
    X, y, Q = problem(features=20, form=form)
    model = MODELS[name](kernel="linear").fit(X, y)
    by_samples = copy.deepcopy(model)
    by_samples.kernel_ = 1.0 * Linear()
    expected = asker(by_samples)(Q)
    monkeypatch.setattr(Linear, "_bind", None)
    assert_allclose(asker(model)(Q), expected, atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_weights_keep_their_digits_on_a_column_with_an_offset(form):
    X, y, _ = problem(2)
    model = kc.SVC(kernel="linear").fit(X, y)
    vectors, query = model.support_vectors_ + 1e7 * np.eye(7)[2], X[:1] + 1e7 * np.eye(7)[2]
    exact = np.vectorize(Fraction, otypes=[object])
    expected = exact(model.dual_coef_[0]) @ exact(vectors) @ exact(query[0])
    model.support_vectors_ = form(vectors)
    found = model.decision_function(form(query)) - model.intercept_
    assert_allclose(found, float(expected), rtol=0, atol=1e-6)


def test_wide_sparse_rows_of_many_classes_get_no_weights():
    X, y, Q = problem(12, features=40, form="sparse")
    X, Q = (sp.csr_array((A.data, A.indices, A.indptr), (A.shape[0], 10**7)) for A in (X, Q))
    model = kc.SVC(kernel="linear").fit(X, y)
    assert peak_bytes(lambda: model.predict(Q)) < 5e6


def scale_coefficients(model):
    model.dual_coef_ *= 2


def move_a_support_vector(model):
    model.support_vectors_[0] += 1


def move_the_intercept(model):
    model.intercept_[0] += 1


def replace_the_vectors(model):
    vars(model)["support_vectors_"] = vars(model)["support_vectors_"] + 1


def change_the_kernel(model):
    model.kernel_.set_params(gamma=0.5)


@pytest.mark.parametrize(
    "edit",
    [
        scale_coefficients,
        move_a_support_vector,
        move_the_intercept,
        replace_the_vectors,
        change_the_kernel,
    ],
)
def test_predictions_follow_an_edited_model(edit):
    X, y, Q = problem(2)
    model = kc.SVC(gamma=0.1).fit(X, y)
    before = model.decision_function(Q[:1])
    edit(model)
    after = model.decision_function(Q[:1])
    K = rbf_kernel(Q[:1], model.support_vectors_, model.kernel_.gamma)
    assert_allclose(after, K @ model.dual_coef_[0] + model.intercept_)
    assert after != before


def test_what_a_model_keeps_goes_with_it():
    X, y, Q = problem()
    model = kc.SVC().fit(X, y)
    vectors = weakref.ref(model.support_vectors_)
    model.predict(Q)
    del model
    gc.collect()
    assert vectors() is None


def test_threads_may_share_the_first_prediction():
    X, y, Q = problem()
    model = kc.SVC().fit(X, y)
    expected = copy.deepcopy(model).decision_function(Q)
    sizes = [1, 300, 3, 40] * 8
    with ThreadPoolExecutor(4) as pool:
        for size, found in zip(
            sizes, pool.map(lambda size: model.decision_function(Q[:size]), sizes), strict=True
        ):
            assert_array_equal(found, expected[:size])


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (kc.SVR(), "predict"),
        (kc.Nystroem(n_components=20), "transform"),
        (kc.KernelKMeans(3, random_state=0), "predict"),
        (kc.KernelKMedoids(3, random_state=0), "predict"),
        (kc.NearestMedoid(), "predict"),
        (kc.KernelNeighborsRegressor(weights="distance"), "predict"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_sparse_queries_are_made_dense_a_chunk_at_a_time(model, method):
    X = sp.random_array((20, 4000), density=0.25, format="csr", rng=0)
    Q = sp.vstack([sp.random_array((6000, 4000), density=0.002, rng=1), X], format="csr")
    answer, found = getattr(clone(model).fit(X, np.arange(20) % 4), method), []
    assert peak_bytes(lambda: found.append(answer(Q))) < 80e6  # of 192 MB
    assert_allclose(found[0][-20:], answer(X), atol=1e-12)


def test_landmark_ridge_adds_up_its_chunks_of_sparse_rows():
    X = sp.random_array((2500, 4000), density=0.15, format="csr", rng=0)
    y = np.random.default_rng(0).normal(size=2500)
    model = kc.NystroemRidge(n_components=20, gamma=0.005, random_state=0)
    assert_allclose(clone(model).fit(X, y).dual_coef_, model.fit(X.toarray(), y).dual_coef_)


@pytest.mark.parametrize("width", [5, 7, 9])
def test_a_model_from_libsvm_is_packed_once(monkeypatch, tmp_path, width):
    X, y, _ = problem(2)
    kc.io.write_libsvm_model(kc.SVC(gamma=0.1).fit(X, y), tmp_path / "model")
    model, Q = kc.io.read_libsvm_model(tmp_path / "model"), np.ones((1, width))
    sides = count_calls(monkeypatch, core, "DenseSide")
    found = [model.decision_function(Q) for _ in range(3)]
    assert len(sides) == 1
    vectors = np.pad(model.support_vectors_.toarray(), [(0, 0), (0, 2)])
    K = rbf_kernel(np.pad(Q, [(0, 0), (0, 9 - width)]), vectors, 0.1)
    assert_allclose(found[-1], (model.dual_coef_ @ K.T)[0] + model.intercept_)


def strings(count, letters, seed):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(letters), rng.integers(0, 90))) for _ in range(count)]


def graphs(count, labels, seed):
    rng = np.random.default_rng(seed)
    upper = [np.triu(rng.random((n, n)) < 0.3, 1) for n in rng.integers(1, 9, count)]
    return [(A + A.T, rng.choice(list(labels), len(A)).tolist()) for A in upper]


STRUCTURED = [
    *((Spectrum(k), strings(30, "ACT", 0), strings(9, "ACGT", 1)) for k in (1, 3, 9, 45, 100)),
    (Mismatch(4, 1), strings(30, "ACT", 0), strings(9, "ACGT", 1)),
    *(
        (kernel, graphs(30, "bc", 0), graphs(9, "abc", 1))
        for kernel in (WeisfeilerLehman(3), ShortestPath(), RandomWalk(0.01))
    ),
]


@pytest.mark.parametrize(("kernel", "Y", "X"), STRUCTURED, ids=lambda value: repr(value)[:12])
def test_kept_features_give_the_values_of_a_joint_count(kernel, Y, X):
    X, references = X + Y[:5], References(Y)
    for each in (kernel, kernel.normalized()):
        whole = each._bind(X, references).block()
        assert_allclose(whole, each(X, Y), rtol=1e-14)
        for i in (0, 3, 12):
            assert_array_equal(each._bind(X[i : i + 1], references).block()[0], whole[i])


@pytest.mark.parametrize(("kernel", "Y", "X"), STRUCTURED[2::2], ids=lambda value: repr(value)[:12])
def test_one_string_or_graph_is_the_only_one_read(monkeypatch, kernel, Y, X):
    model = kc.SVC(kernel=kernel.normalized() + 1).fit(Y, np.arange(len(Y)) % 2)
    model.predict(X[:1])
    read = count_calls(monkeypatch, Texts if isinstance(X[0], str) else Graphs, "of")
    model.predict(X[1:2])
    assert [len(arguments[0]) for arguments in read] == [1]
