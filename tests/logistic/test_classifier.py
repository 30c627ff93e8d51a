"""Kernel logistic regression against scikit-learn, and on awkward input."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dna, plain_gram
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import kernelcore as kc
from kernelcore import KernelLogisticRegression
from kernelcore.kernels import RBF, Laplacian, Spectrum


def peer(C=1.0, **options):
    return LogisticRegression(C=C, solver="newton-cg", tol=1e-12, max_iter=1000, **options)


def features_of(K):
    """Rows whose dot products are the entries of K."""
    values, vectors = np.linalg.eigh(K)
    return vectors * np.sqrt(values.clip(min=0))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("class_weight", [None, {0: 3.0}])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_linear_kernel_gives_scikit_learns_model(classes, class_weight, form):
    X, y = blobs(300, 5, classes, spread=2)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    expected = peer(0.5, class_weight=class_weight).fit(X, y, weights)
    model = KernelLogisticRegression(0.5, "linear", 1e-9, class_weight=class_weight)
    model.fit(form(X), y, weights)
    assert_allclose(model.dual_coef_.T @ X, expected.coef_, atol=1e-6)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-6)
    for method in "decision_function", "predict_proba", "predict_log_proba", "predict":
        assert_allclose(getattr(model, method)(form(X)), getattr(expected, method)(X), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "strings", "precomputed", "function"])
def test_any_kernel_gives_logistic_regression_on_its_features(name, classes):
    X, y = blobs(150, 3, classes, spread=2)
    kernel = {"laplacian": Laplacian(0.3), "strings": Spectrum(2)}.get(name, RBF(0.3))
    X = dna(150)[0] if name == "strings" else X
    K = kernel(X)
    expected = peer(5).fit(features := features_of(K), y).predict_proba(features)
    X = K if name == "precomputed" else X
    kernel = {"precomputed": "precomputed", "function": kernel.__call__}.get(name, kernel)
    model = KernelLogisticRegression(5, kernel, 1e-8).fit(X, y)
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)


def test_balanced_classes_have_equal_mean_probabilities():
    X, y = blobs(300, 3, 3, spread=3)
    y[:150] = 0
    model = KernelLogisticRegression(class_weight="balanced").fit(X, y)
    means = np.average(model.predict_proba(X), axis=0, weights=1 / np.bincount(y)[y])
    assert_allclose(means, 1 / 3, atol=1e-5)


def test_a_class_of_weight_zero_is_never_predicted():
    X, y = blobs(200, 3, 4, spread=2)
    model = KernelLogisticRegression(1, "linear", 1e-9, class_weight={1: 0}).fit(X, y)
    probabilities = model.predict_proba(10 * X)
    expected = peer().fit(X[y != 1], y[y != 1]).predict_proba(10 * X)
    assert_allclose(probabilities[:, [0, 2, 3]], expected, atol=1e-5)
    assert probabilities[:, 1].max() < 1e-17
    assert np.isfinite(model.predict_log_proba(10 * X)).all()
    with pytest.raises(ValueError, match="At least 2 classes must have a positive weight"):
        KernelLogisticRegression().fit(X, y, sample_weight=y == 2)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("classes", [2, 3])
def test_separable_classes_with_a_huge_c_meet_the_optimality_condition(classes, kernel):
    X, y = blobs(200, 2, classes, spread=0.05)
    X += 8 * np.eye(3)[y, :2]
    model = KernelLogisticRegression(1e10, kernel, 1e-6).fit(X, y)
    errors = model.predict_proba(X) * (1 - np.eye(classes)[y])
    slopes = errors - np.eye(classes)[y] * errors.sum(axis=1, keepdims=True)
    K, expected = plain_gram(model.kernel_, X), -1e10 * slopes[:, -len(model.intercept_) :]
    assert_allclose(K @ model.dual_coef_, K @ expected, atol=1e-3)


def test_a_c_beyond_the_digits_of_float64_warns_or_is_refused():
    X, y = blobs(200, 2, spread=5)
    with pytest.warns(ConvergenceWarning, match="rounding errors"):
        model = KernelLogisticRegression(1e14, "linear").fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()
    with pytest.raises(kc.KernelOverflowError, match="C=1e"):
        KernelLogisticRegression(1e307).fit(X, y)


def test_an_indefinite_or_asymmetric_kernel_is_refused():
    X, y = blobs(300, 3, spread=2)
    for kernel, samples in ("sigmoid", X), ("precomputed", -RBF()(X)):
        with pytest.raises(ValueError, match="indefinite"):
            KernelLogisticRegression(10, kernel).fit(samples, y)
    with pytest.raises(ValueError, match="not symmetric"):
        KernelLogisticRegression(kernel="precomputed").fit(np.triu(RBF()(X)), y)


def test_a_kernel_need_only_be_definite_once_centred_and_up_to_float32():
    X, y = blobs(300, 3, 3, spread=2)
    K, expected = X @ X.T, peer(10).fit(X, y).predict_proba(X)
    distances = K - K.diagonal() / 2 - K.diagonal()[:, None] / 2
    for matrix in distances, K.astype(np.float32).astype(float):
        model = KernelLogisticRegression(10, "precomputed").fit(matrix, y)
        assert_allclose(model.predict_proba(matrix), expected, atol=2e-3)


def test_stopping_short_warns_with_the_gradient_norm():
    X, y = blobs(400, 5, 3, spread=3)
    with pytest.warns(ConvergenceWarning, match="max_iter=2") as caught:
        model = KernelLogisticRegression(100, "laplacian", max_iter=2).fit(X, y)
    stated = re.search(r"gradient of (\S+),", str(caught[0].message))[1]
    assert float(stated) == pytest.approx(model.gradient_norm_, rel=5e-3)
    assert model.n_iter_ == 2


@pytest.mark.parametrize("classes", [2, 3])
def test_a_compressed_model_agrees_and_can_be_saved(classes, tmp_path):
    X, y = blobs(400, 2, classes, spread=2)
    model = KernelLogisticRegression(10).fit(X, y)
    small = kc.compress(model, 60, random_state=0)
    assert len(small.X_fit_) <= 60
    assert_allclose(small.predict_proba(X), model.predict_proba(X), atol=0.01)
    kc.save(small, tmp_path / "small.kc")
    assert_array_equal(kc.load(tmp_path / "small.kc").predict_proba(X), small.predict_proba(X))


def test_verbose_shows_the_gradient_falling(capsys):
    KernelLogisticRegression(verbose=True).fit(*blobs(200))
    assert re.search(r"KernelLogisticRegression: 100%.*gradient", capsys.readouterr().err)
