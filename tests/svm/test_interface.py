"""SVC and SVR as scikit-learn's users know them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, wave
from sklearn import svm
from sklearn.exceptions import NotFittedError

import kernelcore as kc


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_attributes_and_predictions_are_scikit_learns(kernel, classes):
    X, y = blobs(100, 4, classes) if classes else wave(100, 4)
    name, options = ("SVC", {"class_weight": {1: 2}}) if classes else ("SVR", {})
    ours, theirs = (
        getattr(m, name)(kernel=kernel, tol=1e-8, **options).fit(X, y) for m in (kc, svm)
    )
    for attribute in ("support_", "support_vectors_", "n_support_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute))
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert hasattr(ours, "coef_") == (kernel == "linear")
    if kernel == "linear":
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    for shape in ("ovr", "ovo") if classes else ():
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize("learner", [kc.SVC, kc.SVR, kc.KernelRidge])
@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        lambda X: X.astype(np.int16),
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=0)[::2],
        read_only,
        lambda X: pd.DataFrame(X, columns=list("abcd")),
    ],
)
def test_every_form_of_the_same_numbers_gives_the_same_model(learner, form):
    X, y = blobs(60, 4, 3)
    X = np.round(10 * X)
    expected, model = learner().fit(X, y), learner().fit(form(X), y.tolist())
    assert_array_equal(model.dual_coef_, expected.dual_coef_)
    assert_array_equal(model.predict(form(X)), expected.predict(X))


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_has_the_same_bits_alone_and_in_a_batch(target, classes, dtype):
    X, y = blobs(400, 6, classes) if classes else wave(400, 6)
    X[::7] += 300  # far from the centre, where entries are repaired
    X = X.astype(dtype)
    model = (kc.SVC if classes else kc.SVR)(gamma=0.2).fit(X, y)
    for predict in (model.predict, getattr(model, "decision_function", model.predict)):
        assert_array_equal(np.concatenate([predict(x[None]) for x in X[:60]]), predict(X)[:60])


@pytest.mark.parametrize("classes", [2, 4])
def test_votes_are_right_within_a_hair_of_the_boundary(classes):
    X, y = blobs(600, 5, classes)
    model = kc.SVC(C=100).fit(X, y)
    inside, outside = X[:300].copy(), X[300:].copy()
    for _ in range(30):
        middle = (inside + outside) / 2
        same = np.concatenate(
            [model.predict(part) for part in np.split(middle, 3)]
        ) == model.predict(X[:300])
        inside[same], outside[~same] = middle[same], middle[~same]
    for queries in (inside, outside):
        assert_array_equal(model.predict(queries), [model.predict(x[None])[0] for x in queries])
    assert (model.predict(inside) != model.predict(outside)).sum() > 50


def test_a_tube_that_holds_every_target_has_no_support_vectors():
    X = np.arange(4.0)[:, None]
    model = kc.SVR(epsilon=0.1).fit(X, [0.04, 0.16, 0.1, 0.05])
    assert model.support_vectors_.shape == (0, 1)
    assert_allclose(model.predict(X), 0.10)


def test_labels_may_be_text():
    X, y = blobs(60, 4, 3, spread=0.1)
    names = np.array(["pear", "apple", "fig"])[y]
    assert_array_equal(kc.SVC().fit(X, names).predict(X), names)


def test_a_fitted_model_does_not_follow_later_changes_to_its_kernel_or_data():
    X, y = blobs()
    kernel, queries = kc.kernels.RBF(0.5), X.copy()
    models = [kc.SVR(kernel=kernel).fit(X, y), kc.KernelRidge(kernel=kernel).fit(X, y)]
    before = [model.predict(queries) for model in models]
    kernel.gamma, X[:] = 9, 0
    assert_array_equal([model.predict(queries) for model in models], before)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[0], [np.nan]], [0, 1], "NaN"),
        ([[0], [np.inf]], [0, 1], "infinity"),
        ([[0], [1]], [0, np.nan], "y contains NaN"),
        (np.empty((0, 2)), [], "0 sample"),
        ([[0], [1]], [0, 1, 1], "inconsistent numbers of samples"),
        ([[0], [1]], None, "y is None"),
        ([0, 1], [0, 1], "2D"),
    ],
)
@pytest.mark.parametrize("learner", [kc.SVC, kc.SVR, kc.KernelRidge])
def test_bad_data_names_its_cause(learner, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        learner().fit(X, y)


@pytest.mark.parametrize(
    ("y", "cause"), [([1, 1], "1 class"), ([0.5, 1.5], "continuous"), (["a", None], "missing")]
)
def test_bad_labels_name_their_cause(y, cause):
    with pytest.raises(ValueError, match=cause):
        kc.SVC().fit([[0], [1]], y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("C", 0),
        ("C", np.nan),
        ("C", "1"),
        ("kernel", "cubic"),
        ("gamma", -1),
        ("gamma", "big"),
        ("degree", 2.5),
        ("coef0", np.inf),
        ("tol", 0),
        ("cache_size", 0),
        ("max_iter", -2),
        ("shrinking", "yes"),
        ("class_weight", "even"),
        ("class_weight", {0: -1}),
        ("class_weight", {7: 1}),
        ("decision_function_shape", "all"),
        ("epsilon", -1),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        (kc.SVR if name == "epsilon" else kc.SVC)(**{name: value}).fit(*blobs())


def test_predicting_needs_a_fit_and_the_same_features():
    X, y = blobs()
    with pytest.raises(NotFittedError):
        kc.SVC().predict(X)
    with pytest.raises(ValueError, match="3 features"):
        kc.SVC().fit(X, y).predict(X[:, :3])


@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_matrix])
@pytest.mark.parametrize("interface", ["sparray", "spmatrix"])
def test_sparse_attributes_follow_the_sparse_interface(form, interface):
    if "sparse_interface" not in sklearn.get_config():
        pytest.skip("this scikit-learn has no such setting")
    X, y = form(np.eye(4)), [0, 0, 1, 1]
    with sklearn.config_context(sparse_interface=interface):
        ours, theirs = (cls(kernel="linear").fit(X, y) for cls in (kc.SVC, sklearn.svm.SVC))
        for name in ("support_vectors_", "dual_coef_", "coef_"):
            assert type(getattr(ours, name)) is type(getattr(theirs, name)), name
