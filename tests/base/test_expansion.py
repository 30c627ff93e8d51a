"""Predictions are the same for any batch and any route, and need little memory."""

import copy
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from base.prediction_cases import MODELS, prediction_method, problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import kernelcore as kc
from kernelcore._native import core
from kernelcore.kernels import (
    RBF,
    Laplacian,
    Linear,
    Polynomial,
)


def vote(decisions, classes):
    if classes == 2:
        return (decisions >= 0).astype(int)
    first, second = np.triu_indices(classes, 1)
    return np.array([np.bincount(np.where(row > 0, first, second)).argmax() for row in decisions])


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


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


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_a_linear_model_predicts_without_its_samples(monkeypatch, name, form):
    X, y, Q = problem(features=20, form=form)
    model = MODELS[name](kernel="linear").fit(X, y)
    by_samples = copy.deepcopy(model)
    by_samples.kernel_ = 1.0 * Linear()
    expected = prediction_method(by_samples)(Q)
    monkeypatch.setattr(Linear, "_bind", None)
    assert_allclose(prediction_method(model)(Q), expected, atol=1e-9)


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


def sparse_rows(count, density, seed=0):
    rng = np.random.default_rng(seed)
    return sp.random_array((count, 4000), density=density, format="csr", random_state=rng)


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
    X = sparse_rows(20, density=0.25)
    Q = sp.vstack([sparse_rows(6000, density=0.002, seed=1), X], format="csr")
    answer, found = getattr(clone(model).fit(X, np.arange(20) % 4), method), []
    assert peak_bytes(lambda: found.append(answer(Q))) < 80e6  # of 192 MB
    assert_allclose(found[0][-20:], answer(X), atol=1e-12)


def test_landmark_ridge_adds_up_its_chunks_of_sparse_rows():
    X = sparse_rows(2500, density=0.15)
    y = np.random.default_rng(0).normal(size=2500)
    model = kc.NystroemRidge(n_components=20, gamma=0.005, random_state=0)
    assert_allclose(clone(model).fit(X, y).dual_coef_, model.fit(X.toarray(), y).dual_coef_)
