import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense, dna, plain_gram
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

import kernelcore as kc
from kernelcore.kernels import RBF, Spectrum, White

X, labels = blobs(1200, 2, 3, spread=1.5)
targets = np.sin(X[:, 0]) + 0.3 * np.random.default_rng(0).normal(size=len(X))
QUERIES = X[::2] + 0.1
MODELS = {
    "svc": (kc.SVC(probability=True, random_state=0), labels == 0),
    "svc of three": (kc.SVC(probability=True, random_state=0), labels),
    "nusvc": (kc.NuSVC(nu=0.7), labels),
    "svr": (kc.SVR(), targets),
    "nusvr": (kc.NuSVR(), targets),
    "one class": (kc.OneClassSVM(), None),
    "ridge": (kc.KernelRidge(kernel="rbf", gamma=0.2, fit_intercept=True), np.c_[targets, labels]),
    "landmarks": (kc.NystroemRidge(gamma=0.2, n_components=200, random_state=0), targets),
}


def vectors_of(model):
    return model.support_vectors_ if hasattr(model, "support_") else model.X_fit_


def values(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.filterwarnings("ignore:With probability=True")
def test_a_small_model_agrees_saves_and_exports(name, layout, tmp_path):
    full = clone(MODELS[name][0]).fit(layout(X), MODELS[name][1])
    before, queries = pickle.dumps(full), layout(QUERIES)
    small = kc.compress(full, 60, random_state=0, X=queries)
    assert pickle.dumps(full) == before
    assert type(small) is type(full)
    assert vectors_of(small).shape[0] <= 60 < vectors_of(full).shape[0]

    expected, found = full.predict(queries), small.predict(queries)
    agreement = r2_score(expected, found) if is_regressor(full) else np.mean(expected == found)
    assert small.agreement_ == pytest.approx(agreement)
    assert agreement > 0.99
    if hasattr(full, "support_"):
        assert_array_equal(dense(small.support_vectors_), X[small.support_])
    if hasattr(full, "predict_proba"):
        assert np.abs(small.predict_proba(queries) - full.predict_proba(queries)).mean() < 0.01

    kc.save(small, tmp_path / "small.kc")
    assert kc.load(tmp_path / "small.kc").agreement_ == small.agreement_
    copies = [kc.load(tmp_path / "small.kc"), kc.io.to_sklearn(small)]
    for copy in copies:
        assert_allclose(values(copy, queries), values(small, queries), atol=1e-6)
    again = kc.compress(full, 60, random_state=0)
    assert_array_equal(dense(again.dual_coef_), dense(small.dual_coef_))


def test_the_coefficients_are_nearly_those_of_least_squares():
    full = kc.SVR(gamma=1).fit(X, targets)
    small = kc.compress(full, 20, random_state=0)
    K = plain_gram(RBF(1), full.support_vectors_, small.support_vectors_)
    wanted = full.predict(full.support_vectors_) - full.intercept_
    least = np.linalg.norm(K @ np.linalg.lstsq(K, wanted, rcond=None)[0] - wanted)
    assert least <= np.linalg.norm(K @ small.dual_coef_[0] - wanted) <= 1.1 * least


@pytest.mark.parametrize(
    ("model", "offset"),
    [
        (kc.SVC(kernel="linear", decision_function_shape="ovo"), 0),
        (kc.KernelRidge(), 0),
        (kc.KernelRidge(fit_intercept=True), 1e6),
    ],
)
def test_a_kernel_of_low_rank_loses_nothing(model, offset):
    full = model.fit(X + offset, labels if is_classifier(model) else targets)
    small = kc.compress(full, 30, random_state=0)
    assert_allclose(values(small, QUERIES + offset), values(full, QUERIES + offset), atol=1e-7)
    if offset:
        from_attributes = (QUERIES + offset) @ (small.X_fit_.T @ small.dual_coef_)
        assert_allclose(
            from_attributes + small.intercept_, full.predict(QUERIES + offset), atol=1e-3
        )


@pytest.mark.parametrize(
    ("model", "scale", "offset"),
    [
        (kc.KernelRidge(), 1e5, 0),
        (kc.KernelRidge(), 1, 1e5),
        (kc.KernelRidge(fit_intercept=True), 1e5, 1e7),
        (kc.NystroemRidge(kernel="linear", n_components=200, random_state=0), 1e5, 0),
        (kc.KernelRidge(kernel="poly", degree=2), 300, 0),
        (kc.KernelRidge(kernel="poly", degree=3), 30, 0),
        (kc.KernelRidge(kernel="poly", degree=2), 1, 300),
    ],
)
def test_a_feature_on_another_scale_does_not_erase_the_others(model, scale, offset):
    """These kernels have a rank of at most 35, so 100 vectors can hold the whole model."""
    rows = np.random.default_rng(0).normal(size=(500, 4))
    y, rows = rows.sum(axis=1), rows * [scale, 1, 1, 1] + [offset, 0, 0, 0]
    full = model.fit(rows[:400], y[:400])
    small = kc.compress(full, 100, random_state=0)
    assert small.agreement_ == pytest.approx(1, abs=1e-5)
    assert r2_score(full.predict(rows[400:]), small.predict(rows[400:])) > 1 - 1e-5


@pytest.mark.parametrize(
    ("kernel", "samples", "y"),
    [
        (Spectrum(2).normalized(), *dna(300)),
        (RBF(0.2) + White(), X, labels),
        ("sigmoid", X / 10, labels == 0),
        ("rbf", pd.DataFrame(X, columns=["a", "b"]), labels),
        (RBF(0.2).on(["a", "b"]), pd.DataFrame(X, columns=["a", "b"]), labels),
    ],
    ids=["strings", "noise", "indefinite", "table", "named columns"],
)
def test_other_kernels_and_samples(kernel, samples, y):
    full = kc.SVC(C=0.1, kernel=kernel).fit(samples, y)
    small = kc.compress(full, 50, random_state=0)
    assert len(small.support_) <= 50 < len(full.support_)
    assert np.mean(small.predict(samples) == full.predict(samples)) > 0.97
    assert small.agreement_ > 0.95


@pytest.mark.parametrize("epsilon", [0.5, 100])
def test_a_model_that_is_small_already_is_copied(epsilon):
    full = kc.SVR(epsilon=epsilon).fit(X, targets)
    small = kc.compress(full, 5000)
    assert_array_equal(small.dual_coef_, full.dual_coef_)
    assert small.agreement_ == 1


def test_certificates_that_need_an_optimum_refuse_it_until_it_is_fitted_again():
    small = kc.compress(kc.SVC(warm_start=True).fit(X, labels), 40, random_state=0)
    with pytest.raises(ValueError, match="compressed model is not the optimum"):
        kc.bounds.certify(small, X, labels)
    with pytest.raises(ValueError, match="training data"):
        kc.bounds.certify(small, X, labels, held_out=True)
    assert kc.bounds.certify(small, QUERIES, labels[::2], held_out=True).error_bound < 0.6
    assert kc.bounds.certify(small.fit(X, labels), X, labels).error_bound <= 1
    ridge = kc.compress(kc.KernelRidge(kernel="rbf").fit(X, targets), 40)
    with pytest.raises(ValueError, match="compressed model is not the solution"):
        kc.bounds.prediction_interval(ridge, QUERIES)


def test_the_norm_of_a_compressed_classifier_is_that_of_its_coefficients():
    small = kc.compress(kc.SVC(gamma=0.3).fit(X, labels == 0), 20, random_state=0)
    a, K = small.dual_coef_[0], plain_gram(RBF(0.3), small.support_vectors_)
    assert kc.bounds.weight_norm(small) == pytest.approx(np.sqrt(a @ K @ a))


def test_bad_arguments():
    model = kc.SVC().fit(X, labels)
    for arguments, message in [
        ((kc.KernelPCA(2).fit(X[:20]), 5), "got KernelPCA"),
        ((kc.SVC(kernel="precomputed").fit(X[:20] @ X[:20].T, labels[:20]), 5), "precomputed"),
        ((model, 0), "n_vectors must be"),
        ((model, 10_001), "n_vectors must be"),
        ((model, 2), "number of classes, 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            kc.compress(*arguments)
    with pytest.raises(ValueError, match="at least 2 samples"):
        kc.compress(model, 5, X=X[:1])
    with pytest.raises(NotFittedError):
        kc.compress(kc.SVC(), 5)
