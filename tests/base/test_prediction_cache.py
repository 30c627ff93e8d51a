"""What a fitted model caches between predictions saves work and changes no result."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from base.prediction_cases import MODELS, prediction_method, problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

import kernelcore as kc
from kernelcore._native import core
from kernelcore._validation.references import References
from kernelcore.kernels import (
    Mismatch,
    RandomWalk,
    ShortestPath,
    Spectrum,
    WeisfeilerLehman,
)
from kernelcore.kernels._graph_input import Graphs
from kernelcore.kernels._string_input import Texts


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


@pytest.mark.parametrize("name", MODELS)
def test_samples_are_packed_once_and_that_is_never_saved(monkeypatch, name):
    X, y, Q = problem()
    model = MODELS[name](kernel="rbf").fit(X, y)
    pickled, names = pickle.dumps(model), set(vars(model))
    sides = count_calls(monkeypatch, core, "DenseSide")
    for rows in (Q[:1], Q, Q[:1]):
        prediction_method(model)(rows)
    assert len(sides) == 1
    assert set(vars(model)) == names
    assert pickle.dumps(model) == pickled
    model.fit(X[:200], y[:200])
    assert_array_equal(prediction_method(model)(Q), prediction_method(copy.deepcopy(model))(Q))


def scale_coefficients(model):
    model.dual_coef_ = 2 * model.dual_coef_


def move_a_support_vector(model):
    model.support_vectors_ = model.support_vectors_ + np.eye(len(model.support_), 1)


def move_the_intercept(model):
    model.intercept_ = model.intercept_ + 1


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


def test_the_cache_is_freed_with_its_model():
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
def test_cached_features_give_the_values_of_a_joint_count(kernel, Y, X):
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
