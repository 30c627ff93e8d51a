import os

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import blobs, dna, plain_gram, rings_and_paths, wave
from scipy.stats import binom, norm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.tree import DecisionTreeClassifier

import kernelcore as kc
from kernelcore import bounds
from kernelcore.bounds import certify
from kernelcore.kernels import RBF, Linear, Spectrum, WeisfeilerLehman

TRIALS = int(os.environ.get("KERNELCORE_TRIALS", "200"))


def gaussian_classes(rng, m, d, shift):
    y = rng.choice([-1, 1], m)
    return rng.normal(size=(m, d)) + shift * y[:, None] * np.eye(d)[0], y


def true_error(model, shift):
    w, b = model.coef_[0], model.intercept_[0]
    return norm.sf((shift * w[0] + np.array([b, -b])) / np.linalg.norm(w)).mean()


@pytest.mark.parametrize(
    ("m", "d", "shift", "C"), [(100, 5, 3, 1e3), (150, 10, 1.2, 1), (60, 1, 4, 1e3)]
)
def test_each_bound_fails_no_more_often_than_it_may_and_a_wrong_one_does(m, d, shift, C):
    delta, rng, failures = 0.2, np.random.default_rng(0), []
    for _ in range(TRIALS):
        X, y = gaussian_classes(rng, m, d, shift)
        model = kc.SVC(kernel="linear", C=C).fit(X, y)
        certificate = certify(model, X, y, delta)
        held_out = certify(model, *gaussian_classes(rng, m, d, shift), delta, held_out=True)
        candidates = [*certificate.bounds, held_out.best]
        values = [certificate.error_bound, *(bound.value for bound in candidates)]
        # The deliberate mistake: training errors counted as if they were held out.
        wrong = bounds.holdout_bound(round(certificate.training_error * m), m, delta)
        failures.append(true_error(model, shift) > np.array([*values, wrong]))
    allowed = binom.ppf(0.999, TRIALS, [delta, *(bound.delta for bound in candidates), delta])
    counts = np.sum(failures, axis=0)
    assert (counts[:-1] <= allowed[:-1]).all()
    assert d < 10 or counts[-1] > allowed[-1]


def test_the_tube_bound_covers_the_true_probability():
    rng, failures = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        X = rng.normal(size=(80, 3))
        y = X[:, 0] + rng.normal(size=80)
        model = kc.SVR(kernel="linear", epsilon=2).fit(X, y)
        spread = np.sqrt(1 + ((model.coef_[0] - [1, 0, 0]) ** 2).sum())
        outside = norm.sf((2 + np.array([1, -1]) * model.intercept_) / spread).sum()
        failures += outside > certify(model, X, y, 0.2).error_bound
    assert failures <= binom.ppf(0.999, TRIALS, 0.2)


@pytest.mark.parametrize("m", [20, 300, 2000])
def test_random_labels_fitted_perfectly_are_vacuous(m):
    rng = np.random.default_rng(m)
    X, y = rng.normal(size=(m, 8)), rng.integers(2, size=m)
    certificate = certify(kc.SVC(C=1e4, gamma=1).fit(X, y), X, y)
    assert certificate.training_error == 0
    assert certificate.error_bound >= 0.5
    assert "This bound is vacuous" in str(certificate)


@pytest.mark.parametrize("classes", [2, 4])
def test_k_counts_every_row_on_or_inside_a_margin(classes):
    X, y = blobs(600, 4, classes, spread=0.5)
    X, y = np.r_[X, X], np.r_[y, y]
    model = kc.SVC(C=100, gamma=0.2, decision_function_shape="ovo").fit(X, y)
    f = model.decision_function(X).reshape(len(y), -1) * (-1 if classes == 2 else 1)
    i, j = np.triu_indices(classes, 1)
    min_margins = np.where(y[:, None] == i, f, np.where(y[:, None] == j, -f, np.inf)).min(axis=1)
    certificate = certify(model, X, y)
    assert_allclose(bounds.margins(model, X, y), min_margins)
    assert certificate.bounds[0].terms["k"] == (min_margins <= 1.001).sum() > len(model.support_)
    assert certificate.training_error == pytest.approx(1 - model.score(X, y))
    assert sum(bound.delta for bound in certificate.bounds) == pytest.approx(0.05)


def test_with_no_free_variable_the_ends_of_the_intercepts_interval_count():
    X, y = np.array([[-9.0], [-5], [-1], [1], [5], [9]]), [0, 0, 0, 1, 1, 1]
    assert certify(kc.SVC(kernel="linear", C=0.2).fit(X, y), X, y).bounds[0].terms["k"] == 4
    flat = [0.04, 0.16, 0.1, 0.1, 0.1, 0.1]
    assert certify(kc.SVR(gamma=1).fit(X, flat), X, flat).best.terms["k"] == 2


@pytest.mark.parametrize(
    ("kernel", "form"), [(2 * RBF() + 1, "radius"), (RBF() + Linear(), "trace")]
)
def test_the_certified_margin_bound_is_margin_bound_with_delta_divided_over_the_grid(kernel, form):
    X, y = blobs(200, spread=0.1)
    model = kc.SVC(kernel=kernel).fit(X, y)
    found = certify(model, X, y).bounds[2]
    c, rho = found.terms["c"], found.terms["rho"]
    size = np.hypot(bounds.weight_norm(model), model.intercept_[0] / c)
    fixed = {"margins": bounds.margins(model, X, y), "norm": size, "rho": rho, "delta": 0.005 / 200}
    expected = (
        bounds.margin_bound(radius=np.sqrt(3 + c**2), **fixed)
        if form == "radius"
        else bounds.margin_trace_bound(trace=(kernel.diag(X) + c**2).sum(), **fixed)
    )
    assert found.name == f"margin, {form} form"
    assert expected - 1e-9 <= found.value <= expected + 1e-3


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_every_svm_has_margins_and_a_norm(name):
    X, y = wave() if "SVR" in name else blobs()
    model = getattr(kc, name)(kernel=RBF(), tol=1e-8).fit(X, y)
    a, margins = model.dual_coef_[0], bounds.margins(model, X, y)
    assert bounds.weight_norm(model) == pytest.approx(
        np.sqrt(a @ plain_gram(RBF(), model.support_vectors_) @ a)
    )
    free = model.support_[np.abs(a) < 0.999 * np.abs(a).max()]
    assert_allclose(margins[free], 1 if "SVC" in name else 0, atol=1e-6)


@pytest.mark.parametrize(
    ("data", "kernel"), [(dna, Spectrum(7)), (rings_and_paths, WeisfeilerLehman(1))]
)
def test_strings_and_graphs_are_certified(data, kernel):
    X, y = data(200)
    model = kc.SVC(kernel=kernel).fit(X, y)
    assert certify(model, X, y).bounds[0].terms["k"] == (bounds.margins(model, X, y) <= 1.001).sum()


def test_a_search_divides_delta_over_its_grid_and_data_dependent_settings_are_named():
    X, y = blobs(200, spread=0.3)
    search = kc.SVCCV(Cs=[1, 10], class_weight="balanced", probability=True).fit(X, y)
    certificate = certify(search, X, y, n_candidates=3)
    assert certificate.n_candidates == 30
    assert certificate == certify(search.best_estimator_, X, y, n_candidates=3)
    unsearched = clone(search.best_estimator_).fit(X, y)
    assert certificate.error_bound == certify(unsearched, X, y, 0.05 / 30).error_bound
    for words in ('gamma="scale"', 'class_weight="balanced"', "predict follows", "95% conf"):
        assert words in str(certificate)
    assert "not predict" in str(certify(kc.SVC(probability=True).fit(X, y), X, y))


def test_held_out_data_certify_any_classifier_and_labels_stay_text():
    X, y = blobs(400)
    y = np.array(["<b>", "&"])[y]
    tree = DecisionTreeClassifier(random_state=0).fit(X[:200], y[:200])
    certificate = certify(tree, X[200:], y[200:], held_out=True)
    assert certificate.error_bound == bounds.holdout_bound(
        (tree.predict(X[200:]) != y[200:]).sum(), 200
    )
    assert "&amp;, &lt;b&gt;" in certificate._repr_html_()


def test_refusals_name_their_cause():
    X, y = blobs(300, spread=0.5)
    model = kc.SVC().fit(X, y)
    easy = np.setdiff1d(np.arange(300), model.support_)[0]
    nudged, relabelled = X.copy(), y.copy()
    nudged[easy] += 1e-3
    relabelled[easy] ^= 1
    with pytest.warns(ConvergenceWarning):
        early = kc.SVC(max_iter=3).fit(X, y)
    for arguments, cause in [
        ((kc.SVC(kernel="sigmoid").fit(X, y), X, y), "not known to be positive definite"),
        ((early, X, y), "not converged"),
        ((kc.SVC(tol=0.5).fit(X, y), X, y), "not converged"),
        ((kc.SVC().fit(X, y, 1 + y), X, y), "sample weights"),
        ((kc.NuSVC().fit(X, y), X, y), "held_out=True"),
        ((model, X[:200], y[:200]), "not the training data"),
        ((model, nudged, y), "not the training data"),
        ((model, X, relabelled), "not the training data"),
        ((model, X, y, 0.05, 1, True), "are the model's training data"),
        ((model, X, y, 1.0), "delta"),
        ((model, X, y, 0.05, 0), "n_candidates"),
    ]:
        with pytest.raises(ValueError, match=cause):
            certify(*arguments)


@pytest.mark.parametrize(
    ("kernel", "form"),
    [(RBF(0.5), np.asarray), (RBF(0.5), sp.csr_array), (RBF(0.5).on(slice(0, 3)), pd.DataFrame)],
)
def test_a_rounded_copy_of_the_training_data_is_refused(kernel, form, tmp_path):
    """In this copy a support vector lies beyond the margin, which would lower the bound."""
    X = np.random.default_rng(2).normal(3000, size=(200, 3))
    y = X[:, 0] > 3000
    kc.save(kc.SVC(kernel=kernel, C=10).fit(form(X), y), tmp_path / "model")
    model = kc.load(tmp_path / "model")
    assert certify(model, form(X), y).bounds[0].terms["k"] >= len(model.support_)
    for rounded in X.astype("f4"), X.astype("f4").astype("f8"):
        with pytest.raises(ValueError, match="not the training data"):
            certify(model, form(rounded), y)


def test_a_missing_value_in_a_column_that_the_kernel_leaves_out_does_not_matter():
    X, y = blobs()
    table = np.c_[X, np.full(len(X), np.nan)]
    model = kc.SVC(kernel=RBF().on(slice(0, 4))).fit(table, y)
    plain = certify(kc.SVC(kernel=RBF()).fit(X, y), X, y)
    assert certify(model, table, y).error_bound == pytest.approx(plain.error_bound)
    with pytest.raises(ValueError, match="not the training data"):
        certify(model, 2 * table, y)


def test_a_search_without_a_refitted_model_is_refused_for_that_reason():
    search = kc.SVCCV(Cs=[1], cv=2, refit=False).fit(*blobs(40, 2))
    with pytest.raises(ValueError, match="refit=False"):
        bounds.weight_norm(search)
