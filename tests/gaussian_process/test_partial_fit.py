"""`partial_fit` against a fit on all samples, and the known noise of each sample."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from reference import dna, rings_and_paths
from scipy.linalg import LinAlgWarning
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor as Theirs
from sklearn.gaussian_process import kernels as sk
from sklearn.model_selection import KFold, cross_val_predict

import kernelcore as kc
from kernelcore import GaussianProcessRegressor
from kernelcore.gaussian_process import _extension, _regressor
from kernelcore.kernels import RBF, Bounded, Spectrum, WeisfeilerLehman, White

KERNEL = 2.0 * sk.Matern([1, 2, 3], nu=2.5) + sk.WhiteKernel(0.05)
random = np.random.default_rng(0)
X, QUERIES = random.normal(size=(1300, 3)), random.normal(size=(7, 3))
Y = 40 + np.c_[5 * np.sin(X[:, 0]), X[:, 1] ** 2] + random.normal(0, 0.3, (1300, 2))
y, NOISE = Y[:, 0], random.uniform(0.01, 2, 1300)


def fixed(kernel=KERNEL, **settings):
    return GaussianProcessRegressor(kernel, optimizer=None, **settings)


def assert_same(model, expected, queries=QUERIES, rtol=1e-8):
    results = (each.predict(queries, return_std=True) for each in (model, expected))
    np.testing.assert_allclose(*results, rtol=rtol)
    value = expected.log_marginal_likelihood_value_
    assert model.log_marginal_likelihood_value_ == pytest.approx(value, rel=rtol)


@pytest.fixture
def only_extends(monkeypatch):
    """Make a partial fit fail if it factorises the whole matrix."""
    factorise = _regressor.factorise_cheaply

    def first_fit_only(signal, X, noise, limit):
        monkeypatch.setattr(_regressor, "factorise_cheaply", None)
        return factorise(signal, X, noise, limit)

    monkeypatch.setattr(_regressor, "factorise_cheaply", first_fit_only)
    monkeypatch.setattr(_extension, "factorise_cheaply", None)
    return monkeypatch.undo


@pytest.mark.parametrize("ends", [(1, 2, 3, 6), (128, 129, 250, 251), (510, 512, 513, 650, 1300)])
@pytest.mark.parametrize("targets", [y, Y[:, :1], Y], ids=["vector", "column", "two"])
@pytest.mark.parametrize("normalize_y", [False, True])
@pytest.mark.usefixtures("only_extends")
def test_the_extended_factor_gives_the_fit_of_scikit_learn(ends, targets, normalize_y):
    model = fixed(normalize_y=normalize_y)
    for first, last in zip((0, *ends), ends, strict=False):
        assert model.partial_fit(X[first:last], targets[first:last]) is model
    expected = Theirs(KERNEL, optimizer=None, normalize_y=normalize_y).fit(X[:last], targets[:last])
    assert_same(model, expected)
    for name in ("L_", "alpha_", "y_train_", "X_train_"):
        np.testing.assert_allclose(getattr(model, name), getattr(expected, name), atol=1e-8)


def test_the_first_call_learns_the_kernel_and_later_ones_keep_it():
    model = GaussianProcessRegressor(1.0 * sk.RBF() + sk.WhiteKernel(), normalize_y=True)
    learned = clone(model).fit(X[:40], y[:40]).kernel_
    model.partial_fit(X[:40], y[:40]).partial_fit(X[40:200], y[40:200])
    assert model.kernel_ == learned != model.kernel
    assert_same(model, Theirs(learned, optimizer=None, normalize_y=True).fit(X[:200], y[:200]))


@pytest.mark.parametrize(
    ("kernel", "samples"),
    [
        (Spectrum(2), list(dna(30)[0])[:30]),
        (WeisfeilerLehman(), list(rings_and_paths(30)[0])[:30]),
        (RBF([1, 2, 3]), sp.csr_array(X[:30].clip(min=0))),
        (RBF(0.5), X[:30].astype(np.float32)),
        (Bounded(RBF(0.5)).on(["a", "c"]), pd.DataFrame(X[:30], columns=list("abc"))),
    ],
    ids=["strings", "graphs", "sparse", "float32", "table"],
)
def test_samples_of_any_kind_can_be_added(kernel, samples, only_extends):
    model = fixed(0.5 * kernel + White(0.1)).fit(samples[:20], y[:20])
    model.partial_fit(samples[20:21], y[20:21]).partial_fit(samples[21:], y[21:30])
    only_extends()
    assert_same(model, clone(model).fit(samples, y[:30]), samples[:5])


@pytest.mark.parametrize("forms", [(sp.csr_matrix, np.array), (np.array, sp.csr_array)])
def test_dense_and_sparse_rows_can_be_joined(forms):
    model = fixed().fit(forms[0](X[:20]), y[:20]).partial_fit(forms[1](X[20:30]), y[20:30])
    assert_same(model, Theirs(KERNEL, optimizer=None).fit(X[:30], y[:30]))


def test_a_loaded_model_goes_on_with_its_noise(tmp_path):
    model = fixed(normalize_y=True).fit(X[:30], y[:30], NOISE[:30])
    kc.save(model, tmp_path / "model.kc")
    expected = clone(model).fit(X[:35], y[:35], NOISE[:35])
    for loaded in (kc.load(tmp_path / "model.kc"), pickle.loads(pickle.dumps(model))):
        assert_same(loaded.partial_fit(X[30:35], y[30:35], NOISE[30:35]), expected)


@pytest.mark.parametrize("kernel", [sk.RBF(1.0), RBF(0.5)], ids=["theirs", "ours"])
def test_an_edited_kernel_applies_to_all_samples(kernel):
    model = fixed(kernel, alpha=0.1).fit(X[:30], y[:30])
    model.kernel_.theta = np.log([0.5 ** (1 / 3)])
    model.predict(QUERIES, return_std=True)
    expected = fixed(model.kernel_, alpha=0.1).fit(X[:32], y[:32])
    assert_same(model.partial_fit(X[30:32], y[30:32]), expected)


def test_the_solver_changes_at_the_limit(monkeypatch):
    monkeypatch.setattr(_regressor, "_MAX_FOR_CHOLESKY", 50)
    with pytest.raises(ValueError, match="at most 50 samples; got 60"):
        fixed(solver="cholesky").fit(X[:50], y[:50]).partial_fit(X[50:60], y[50:60])
    model = fixed().fit(X[:50], y[:50])
    for last in (60, 70):
        model.partial_fit(X[last - 10 : last], y[last - 10 : last])
        assert model.solver_ == "iterative"
        assert_same(model, Theirs(KERNEL, optimizer=None).fit(X[:last], y[:last]), rtol=1e-5)


def test_a_jitter_is_added_and_kept_as_in_a_fit(only_extends):
    rows = np.array([0, 1, 2, 3, 0, 4])
    model = fixed(sk.RBF(), alpha=1e-30).fit(X[:4], y[:4])
    for row in rows[4:]:
        with pytest.warns(LinAlgWarning, match="1e-14"):
            model.partial_fit(X[[row]], y[[row]])
    expected = Theirs(sk.RBF(), alpha=1e-14, optimizer=None).fit(X[rows], y[rows])
    np.testing.assert_allclose(model.predict(QUERIES), expected.predict(QUERIES), rtol=1e-6)


def test_a_default_alpha_that_follows_tiny_targets_is_kept():
    tiny = 1e-9 * np.sign(X[:, 0])
    model = GaussianProcessRegressor(1.0 * sk.Matern(nu=0.5)).fit(X[:30], tiny[:30])
    model.partial_fit(X[30:33], tiny[30:33])
    np.testing.assert_allclose(model.predict(X[:33]), tiny[:33], rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:1], y[:1]), "not positive definite"),
        ((X[20:22, :2], y[20:22]), "2 features"),
        ((X[20:22], Y[20:22]), "2 targets"),
        ((X[20:22], [1, np.nan]), "NaN"),
        ((X[20:22], y[20:22], [1, -1]), "noise"),
        ((X[20:22], y[20:22], [1]), "noise"),
    ],
)
def test_a_failed_call_leaves_the_model_whole(arguments, message):
    model = fixed(sk.RBF(), alpha=0, normalize_y=True).fit(X[:20], y[:20])
    before = pickle.dumps(model), model.L_
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*arguments)
    assert pickle.dumps(model) == before[0]
    np.testing.assert_array_equal(model.L_, before[1])


def test_arrays_that_a_user_holds_stay_as_they_are():
    model = fixed(normalize_y=True).fit(X[:20], y[:20])
    held = model.X_train_, model.y_train_, model.alpha_
    copies = [array.copy() for array in held]
    model.partial_fit(X[20:22], y[20:22])
    assert all(map(np.array_equal, held, copies))
    assert not model.alpha_.flags.writeable


def test_an_alpha_for_each_sample_must_cover_the_new_ones():
    model = fixed(alpha=NOISE[:20]).fit(X[:20], y[:20])
    with pytest.raises(ValueError, match="Pass the variances as noise"):
        model.partial_fit(X[20:22], y[20:22])
    model.set_params(alpha=NOISE[:22]).partial_fit(X[20:22], y[20:22])
    assert_same(model, Theirs(KERNEL, alpha=NOISE[:22], optimizer=None).fit(X[:22], y[:22]))


@pytest.mark.parametrize("normalize_y", [False, True])
def test_noise_has_the_units_of_y_and_adds_to_alpha(normalize_y):
    noise = np.r_[np.zeros(20), NOISE[20:25], np.full(5, 0.3), np.zeros(5)]
    model = fixed(alpha=0.02, normalize_y=normalize_y).fit(X[:20], y[:20])
    model.partial_fit(X[20:25], y[20:25], NOISE[20:25]).partial_fit(X[25:30], y[25:30], 0.3)
    model.partial_fit(X[30:35], y[30:35])
    alpha = 0.02 + noise / (y[:35].var() if normalize_y else 1)
    expected = Theirs(KERNEL, alpha=alpha, optimizer=None, normalize_y=normalize_y)
    assert_same(model, expected.fit(X[:35], y[:35]))
    assert_same(clone(model).fit(X[:35], y[:35], noise), expected)
    assert_same(kc.io.to_sklearn(model).fit(X[:35], y[:35]), expected)
    assert_same(model.fit(X[:35], y[:35]), expected.set_params(alpha=0.02).fit(X[:35], y[:35]))


def test_the_kernel_is_learned_under_the_noise():
    kernel, alpha = 1.0 * sk.RBF(), NOISE[:60] / y[:60].var()
    model = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[:60], y[:60], NOISE[:60])
    expected = Theirs(kernel, alpha=alpha, normalize_y=True).fit(X[:60], y[:60])
    assert_same(model, expected, rtol=1e-3)


def test_noise_is_refused_for_normalised_targets_of_different_scales():
    with pytest.raises(ValueError, match="share one matrix"):
        fixed(normalize_y=True).fit(X[:20], Y[:20], NOISE[:20])
    expected = Theirs(KERNEL, alpha=NOISE[:20], optimizer=None).fit(X[:20], Y[:20])
    assert_same(fixed().fit(X[:20], Y[:20], NOISE[:20]), expected)


@pytest.mark.parametrize("routing", [False, True])
def test_cross_validation_splits_the_noise(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        model = fixed().set_fit_request(noise=True) if routing else fixed()
        found = cross_val_predict(model, X[:30], y[:30], cv=3, params={"noise": NOISE[:30]})
    for train, test in KFold(3).split(X[:30]):
        expected = Theirs(KERNEL, alpha=NOISE[train], optimizer=None).fit(X[train], y[train])
        np.testing.assert_allclose(found[test], expected.predict(X[test]))


def test_a_kernel_is_not_learned_for_good_from_one_sample():
    with pytest.raises(ValueError, match="fewer than four samples"):
        GaussianProcessRegressor().partial_fit(X[:1], y[:1])
