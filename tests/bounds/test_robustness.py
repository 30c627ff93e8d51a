"""No search finds another label within `robust_radius`, and the radius is not much too small."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from saved_models import fresh
from sklearn.pipeline import make_pipeline

import kernelcore as kc
from kernelcore.bounds import robust_radius
from kernelcore.kernels import RBF, Laplacian, Linear

RANDOM = np.random.default_rng(0)
QUERIES = RANDOM.normal(0, 1.5, (60, 3))


def strength(model, points, labels):
    if isinstance(model, kc.OneClassSVM):
        return labels * model.decision_function(points)
    return kc.bounds.margins(model, points, labels)


def finds_another_label(model, points, radii):
    """Descend along the gradient within each ball, from the centre and from random starts."""
    labels, found = model.predict(points), np.zeros(len(points), bool)

    def unit(vectors):
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-300)

    for start in (0, 1, 1):
        change = start * unit(RANDOM.normal(size=points.shape))
        for _ in range(20):
            at = points + radii[:, None] * change
            found |= model.predict(at) != labels
            slopes = [
                strength(model, at + h, labels) - strength(model, at - h, labels)
                for h in 1e-5 * np.eye(3)
            ]
            change = change - 0.5 * unit(np.transpose(slopes))
            change /= np.linalg.norm(change, axis=1, keepdims=True).clip(min=1)
    return found


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        kc.SVC(C=10, gamma=0.1),
        kc.SVC(C=100, gamma=2, break_ties=True),
        kc.SVC(kernel=3 * RBF([0.05, 0.3, 0])),
        kc.SVC(kernel=0.1 * Linear()),
        kc.NuSVC(gamma=0.2),
        kc.OneClassSVM(gamma=0.2),
    ],
)
def test_no_label_changes_within_the_radius(model, classes):
    model.fit(*blobs(150, 3, classes))
    radii = robust_radius(model, QUERIES)
    assert not finds_another_label(model, QUERIES, radii).any()
    if model.gamma != 2:  # A narrow kernel has small radii far from the data.
        assert finds_another_label(model, QUERIES, 4 * radii).mean() > 0.6


def test_under_the_linear_kernel_it_is_the_distance_to_the_boundary():
    model = kc.SVC(kernel="linear").fit(*blobs(100, 3, 2))
    distances = np.abs(model.decision_function(QUERIES)) / np.linalg.norm(model.coef_)
    assert_allclose(robust_radius(model, QUERIES), distances, rtol=1e-8)


def test_two_points_have_the_radius_of_the_formula():
    """With f(x) = a (k(x, 1) - k(x, -1)), every quantity has a closed form at x = 0.5."""
    model = kc.SVC(C=100, gamma=0.5, tol=1e-12).fit([[-1], [1]], [0, 1])
    a, near, far = 1 / (1 - np.exp(-2)), np.exp(-0.125), np.exp(-1.125)
    h, g = a * (near - far), a * (0.5 * near + 1.5 * far)
    (r,) = robust_radius(model, [[0.5]])
    rest = np.sqrt((2 * a - h**2 - g**2) * (1 - np.exp(-(r**2)) * (1 + r**2)))
    assert 0.4 < r < 0.5
    assert np.exp(-(r**2) / 2) * (h - r * g) == pytest.approx(rest)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_form_of_the_data_does_not_matter(kernel, tmp_path):
    X, y = blobs(100, 3, 3)
    model = kc.SVC(kernel=kernel, gamma=0.2, tol=1e-7)
    expected = robust_radius(model.fit(X, y), QUERIES)
    assert_allclose(robust_radius(model, sp.csr_array(QUERIES)), expected, atol=1e-7)
    kc.io.write_libsvm_model(model, tmp_path / "model")
    imported = kc.io.read_libsvm_model(tmp_path / "model")
    assert_allclose(robust_radius(imported, np.c_[QUERIES, np.zeros(60)]), expected, atol=1e-7)
    assert_allclose(robust_radius(model.fit(sp.csr_array(X), y), QUERIES), expected, atol=1e-5)
    assert_allclose(robust_radius(model.fit(X + 1e3, y), QUERIES + 1e3), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.2), RBF(np.linspace(0.1, 0.3, 12))])
def test_sparse_rows_with_unused_columns_have_the_radii_of_dense_ones(kernel):
    rows = RANDOM.normal(size=(90, 12)) * (RANDOM.random((90, 12)) < 0.4)
    rows[:, [0, 5]], rows[:60, [2, 11]] = 0, 0
    dense, sparse = (
        robust_radius(kc.SVC(kernel=kernel, tol=1e-9).fit(form(rows[:60]), np.arange(60) % 3), rows)
        for form in (np.asarray, sp.csr_array)
    )
    assert (dense[60:] > 0).sum() > 20
    assert_allclose(sparse, dense, atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_memory_does_not_grow_with_the_number_of_sparse_columns(kernel):
    X, y = blobs(60, 3, 2)
    narrow = sp.csr_array(X)
    wide = sp.csr_array((narrow.data, narrow.indices << 20, narrow.indptr), (60, 2**22))
    expected = robust_radius(kc.SVC(kernel=kernel, gamma=0.2, tol=1e-9).fit(narrow, y), narrow)
    model = kc.SVC(kernel=kernel, gamma=0.2, tol=1e-9).fit(wide, y)
    model.decision_function(wide)
    tracemalloc.start()
    radii, peak = robust_radius(model, wide), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21
    assert_allclose(radii, expected, atol=1e-6)


def test_a_class_that_wins_only_a_tied_vote_has_no_radius():
    model = fresh("libsvm_ties")
    assert robust_radius(model, [[0, 0, 0], [9, 0, 0]]).tolist() == [0, pytest.approx(4.95, 0.01)]


def test_a_model_with_one_label_has_an_infinite_radius():
    X, _ = blobs(100, 3, 2)
    model = kc.SVC(C=1e-3).fit(X, np.arange(100) < 5)
    assert_array_equal(robust_radius(model, QUERIES), np.inf)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (kc.SVC(kernel=Laplacian()), r"got Laplacian\(\)"),
        (kc.SVC(kernel="poly"), "got Polynomial"),
        (kc.SVC(kernel=RBF() + Linear()), r"got RBF\(\) \+ Linear"),
        (kc.SVC(probability=True), "follows the probabilities"),
        (kc.SVR(), "got an SVR"),
        (kc.KernelRidge(), "got KernelRidge"),
    ],
)
def test_other_models_are_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        robust_radius(model.fit(*blobs(40, 3, 2)), QUERIES)


def test_a_pipeline_is_refused_with_advice():
    with pytest.raises(ValueError, match="Pass its last step"):
        robust_radius(make_pipeline(kc.SVC()).fit(*blobs(40, 3)), QUERIES)
