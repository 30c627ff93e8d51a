"""A column far from zero changes nothing where it need not, and is refused where it must."""

import pickle

import numpy as np
import pandas as pd
import pytest
import saved_models
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import plain_gram
from scipy.spatial.distance import cdist
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge, RidgeCV

import kernelcore as kc
from kernelcore._persistence.names import saved_classes
from kernelcore._persistence.state import parameters_of
from kernelcore.kernels import RBF, Constant, Linear, Polynomial, White

OFFSET = np.array([0, 0, 0, 0, 0, 1.7e9])


def data(n=200):
    """The same rows, exactly, near the origin and far from it; and a target."""
    rng = np.random.default_rng(0)
    far = rng.normal(size=(n, 6)) * [1, 2, 3, 4, 5, 6] + OFFSET
    near = far - OFFSET
    return near, far, near @ rng.normal(size=6) + rng.normal(size=n)


NEAR, FAR, y = data()
EXPRESSIONS = [
    2 * Linear(),
    Linear() + 1,
    Polynomial(1),
    Constant(3) * Linear() ** 1,
    Linear().on([0, 5]) + RBF(0.01),
    Linear().compose(np.negative),
]
LEARNERS = [
    kc.KernelPCA(3),
    kc.KernelRidge(fit_intercept=True),
    kc.KernelRidgeCV([1, 100], fit_intercept=True),
    kc.KernelRidgeCV([1, 100], fit_intercept=True, cv=3),
    kc.NystroemRidge(n_components=200, random_state=0),
    kc.KernelKMeans(4, random_state=0),
    kc.KernelKMedoids(4, random_state=0),
    kc.NearestMedoid(),
    kc.KernelNeighborsRegressor(),
    kc.KernelNeighborsClassifier(),
    kc.SVC(tol=1e-8),
    kc.NuSVC(tol=1e-8),
    kc.SVR(C=0.1, tol=1e-8),
    kc.NuSVR(C=0.1, tol=1e-8),
    kc.SVCCV(Cs=[0.1, 1], cv=2, tol=1e-8),
    kc.SVRCV(Cs=[0.01, 0.1], cv=2, tol=1e-8),
]
# The results of these depend on the origin, whatever the kernel.
ANCHORED = [kc.Nystroem(n_components=20, random_state=0), kc.OneClassSVM(), kc.KernelRidge()]
for new in (kind() for kind in saved_models.NEW_ESTIMATORS if "coef0" in parameters_of(kind)):
    if isinstance(new, kc.SpectralClustering):  # It has an affinity instead, and tests of its own.
        continue
    (LEARNERS if new._is_translation_invariant() else ANCHORED).append(new)


def answers(learner, X, **parameters):
    model = clone(learner).set_params(**parameters)
    model.fit(X, np.digitize(y, [-3, 3]) if is_classifier(model) else y)
    return saved_models.answers(pickle.loads(pickle.dumps(model)), X)


def test_the_lists_have_every_kernel_learner():
    listed = {type(learner).__name__ for learner in LEARNERS + ANCHORED}
    with_kernel = {
        name
        for name, kind in saved_classes().items()
        if getattr(kind, "_saved_fields", None) and "coef0" in parameters_of(kind)
    }
    assert listed == with_kernel - {"SpectralClustering"}


@pytest.mark.parametrize("n", [200, 900])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array, sp.csr_matrix, pd.DataFrame])
def test_linear_pca_is_ordinary_pca(n, layout):
    near, far, _ = data(n)
    ours, theirs = kc.KernelPCA(3).fit(layout(far)), PCA(3).fit(near)
    assert_allclose(ours.eigenvalues_, theirs.singular_values_**2)
    found, expected = ours.transform(layout(far[:50] + 1)), theirs.transform(near[:50] + 1)
    assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=1e-6)


def test_a_saved_model_keeps_its_origin(tmp_path):
    kc.save(kc.KernelRidge(fit_intercept=True).fit(FAR, y), tmp_path / "model")
    expected = Ridge().fit(NEAR, y).predict(NEAR)
    assert_allclose(kc.load(tmp_path / "model").predict(FAR), expected, atol=1e-8)


def test_the_inverse_transform_keeps_the_kernel_as_it_was_given():
    model = kc.KernelPCA(2, kernel=Linear() + 1, fit_inverse_transform=True)
    Z = model.fit_transform(FAR)
    K = Z @ Z.T + 1
    expected = K @ np.linalg.solve(K + np.eye(len(K)), FAR)
    assert_allclose(model.inverse_transform(Z), expected, atol=1e-8, rtol=1e-9)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (kc.KernelRidge(fit_intercept=True), Ridge()),
        (kc.KernelRidgeCV([1, 100], fit_intercept=True), RidgeCV([1, 100])),
        (kc.NystroemRidge(kernel="linear", n_components=20, random_state=0), Ridge()),
    ],
)
def test_linear_ridge_with_an_intercept_is_ordinary_ridge(ours, theirs):
    expected = theirs.fit(NEAR, y).predict(NEAR)
    assert_allclose(ours.fit(FAR, y).predict(FAR), expected, atol=1e-8)
    if not isinstance(ours, kc.NystroemRidge):
        assert ours.intercept_ == pytest.approx(theirs.intercept_ - theirs.coef_ @ OFFSET)


@pytest.mark.parametrize("kernel", EXPRESSIONS, ids=repr)
def test_the_coefficients_and_intercepts_are_for_the_kernel_as_given(kernel):
    X = NEAR + 1e5 * (OFFSET > 0)
    model = kc.KernelRidge(1e3, kernel=kernel, fit_intercept=True).fit(X, np.c_[y, -y])
    assert model._expansion().is_recentred
    assert repr(model.kernel_) == repr(kernel)
    expansion = plain_gram(kernel, X) @ model.dual_coef_ + model.intercept_
    assert_allclose(expansion, model.predict(X), atol=1e-3)


def test_rows_of_zero_weight_do_not_choose_the_origin():
    X, weights = np.r_[0 * FAR, 0 * FAR, FAR], np.arange(600) >= 400
    model = kc.KernelRidge(fit_intercept=True).fit(X, np.tile(y, 3), weights)
    assert_allclose(model.predict(FAR), Ridge().fit(NEAR, y).predict(NEAR), atol=1e-8)


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
@pytest.mark.parametrize("kernel", EXPRESSIONS, ids=repr)
def test_an_offset_changes_nothing_under_a_linear_term(learner, kernel):
    expected = answers(learner, NEAR, kernel=kernel)
    assert_allclose(answers(learner, FAR, kernel=kernel), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", [Linear(), 2 * Linear()], ids=repr)
def test_wide_sparse_rows_keep_their_neighbours(kernel):
    wide = sp.hstack([sp.csr_array((200, 10_000)), sp.csr_array(FAR)])
    positions = kc.KernelNeighborsRegressor(kernel=kernel).fit(wide, y).kneighbors(wide)[1]
    assert_array_equal(positions, cdist(NEAR, NEAR).argsort(axis=1)[:, :5])


def test_data_near_the_origin_keep_their_kernel():
    model = kc.KernelPCA(2).fit(NEAR + 2000)
    assert type(model.kernel_) is Linear


@pytest.mark.parametrize("learner", LEARNERS + ANCHORED, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("kernel", ["poly", "cosine", "precomputed", RBF(1e-18)], ids=str)
def test_digits_that_are_really_lost_are_refused(learner, kernel):
    if isinstance(kernel, RBF) and hasattr(learner, "kneighbors"):  # These rank by distance.
        assert_allclose(answers(learner, FAR, kernel=kernel), answers(learner, NEAR, kernel="rbf"))
        return
    with pytest.raises(ValueError, match=r"lost to rounding.*large offset"):
        answers(learner, FAR @ FAR.T if kernel == "precomputed" else FAR, kernel=kernel)


@pytest.mark.parametrize("learner", ANCHORED, ids=lambda model: type(model).__name__)
def test_a_learner_that_depends_on_the_origin_refuses_a_linear_term(learner):
    with pytest.raises(ValueError, match="large offset"):
        answers(learner, FAR, kernel=Linear() + RBF())


@pytest.mark.parametrize("kernel", [Linear(), Linear().normalized(), Polynomial(2)], ids=repr)
def test_a_gaussian_process_refuses_lost_digits_alike(kernel):
    with pytest.raises(ValueError, match=r"lost to rounding.*large offset"):
        kc.GaussianProcessRegressor(1.0 * kernel + White()).fit(FAR, y)


def test_an_outlier_that_flattens_the_default_kernel_is_refused():
    with pytest.raises(ValueError, match="tiny gamma"):
        kc.SVC().fit(np.r_[NEAR[1:], np.full((1, 6), 1e10)], y > 0)


@pytest.mark.parametrize(
    "kernel", [RBF(0), Constant(), RBF().on([0]), lambda X, Z: 1.0 * (X[:, :1] == Z[:, 0])]
)
def test_a_kernel_that_is_constant_by_design_is_not_refused(kernel):
    X = np.c_[np.arange(200) == 199, NEAR]
    assert np.ptp(kc.SVR(kernel=kernel).fit(X, y).predict(X[:199])) < 1e-12


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("offset", [1e2, 1e3, 1e4, 1e5, 1.7e9])
@pytest.mark.parametrize("svm", [kc.SVC, kc.NuSVC, kc.SVR, kc.NuSVR])
def test_a_linear_svm_has_the_weights_of_centred_data(svm, offset, form):
    X, targets = NEAR + offset * (OFFSET > 0), y > 0 if is_classifier(svm()) else y
    near, far = (svm(kernel="linear", tol=1e-6).fit(form(rows), targets) for rows in (NEAR, X))
    w, expected = (sp.csr_array(model.coef_).toarray()[0] for model in (far, near))
    assert_allclose(w, expected, rtol=1e-3, atol=1e-5)
    assert type(far.kernel_) is Linear
    assert_allclose(X @ w + far.intercept_, saved_models.answers(far, form(X)), atol=1e-4)


@pytest.mark.parametrize("model", [kc.SVR(kernel="linear"), kc.KernelRidge(fit_intercept=True)])
def test_a_new_intercept_moves_the_predictions(model):
    expected = model.fit(FAR, y).predict(FAR) + 2
    model.intercept_ = model.intercept_ + 2
    assert_allclose(model.predict(FAR), expected, atol=1e-6)


@pytest.mark.parametrize("others", [0, 5])
def test_equal_rows_are_not_taken_for_lost_digits(others):
    X = np.r_[np.ones((100, 6)), NEAR[:others]]
    assert kc.KernelPCA(1, kernel="poly").fit(X).eigenvalues_.any() == bool(others)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_components_that_a_column_of_a_far_greater_spread_would_drown_are_found(form):
    X = np.random.default_rng(0).normal(size=(500, 6)) * [1, 1, 1, 1, 1, 3e7] + OFFSET
    assert kc.KernelPCA(1).fit(form(X)).eigenvalues_ == pytest.approx(500 * X[:, 5].var())
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:3] ** 2
    assert_allclose(kc.KernelPCA(3).fit(form(X)).eigenvalues_, expected, rtol=1e-6)
