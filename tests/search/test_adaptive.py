import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn.base import clone
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import GroupKFold, KFold
from threadpoolctl import threadpool_limits

import kernelcore as kc
from kernelcore._search.lattice import Axis, search_lattice, subset_sizes
from kernelcore._search.subsets import restricted
from kernelcore.kernels import RBF, Spectrum
from kernelcore.svm._one_versus_one import BaseSVC


def noisy_wave(n, frequency=2, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 2))
    return X, np.sin(frequency * X[:, 0]) + noise * rng.normal(size=n)


def on_all_samples(path):
    last = path["n_samples"] == path["n_samples"].max()
    return [each for each, is_last in zip(path["params"], last, strict=True) if is_last]


@pytest.mark.parametrize("peak", [(1, 18), (19, 3), (10, 10)])
@pytest.mark.parametrize("drift", [0, 1, 3])
def test_the_climb_follows_a_maximum_that_moves_with_the_subsets(peak, drift):
    axes, sizes = dict.fromkeys("ab", Axis(range(30), [9, 11])), subset_sizes(20_000)

    def score(size, candidates):
        a, b = peak[0], peak[1] + drift * sizes.index(size)
        return np.array([[-((each["a"] - a) ** 2) - (each["b"] - b) ** 2] for each in candidates])

    path = search_lattice(axes, sizes, score)
    assert path["score"][path["n_samples"] == 20_000].max() >= -1
    assert len(on_all_samples(path)) <= 3 + 3 * drift


def test_subsets_are_nested_within_their_folds_and_keep_rare_classes():
    labels, weights = np.arange(9000) % 3000 == 7, 1.0 * (np.arange(9000) % 10 > 0)
    splits = list(KFold(3).split(labels))
    small, large = (restricted(splits, size, weights, 1 * labels) for size in (300, 1200))
    for (train, test), (small_train, small_test), (large_train, _) in zip(
        splits, small, large, strict=True
    ):
        assert set(small_train) < set(large_train) < set(train)
        assert set(small_test) < set(test)
        assert (labels[small_train].sum(), labels[small_test].sum()) == (2, 1)
        assert 160 < weights[small_train].sum() < 250


@pytest.mark.parametrize("search", [kc.SVCCV(), kc.SVRCV(), kc.SVCCV(scoring="roc_auc", cv=3)])
def test_the_listed_scores_are_those_of_a_grid_on_any_number_of_threads(search):
    X, y = noisy_wave(3300)
    y, weights = y > 0 if isinstance(search, kc.SVCCV) else y / y.std(), 1 + np.arange(3300) % 2
    search = clone(search).fit(X, y, weights)
    listed = search.cv_results_["params"]
    assert len(listed) < 8
    assert sorted(map(str, listed)) == sorted(map(str, on_all_samples(search.search_path_)))
    best = {f"{name}s": [value] for name, value in search.best_params_.items()}
    grid = clone(search).set_params(**best).fit(X, y, weights)
    assert grid.best_score_ == pytest.approx(search.best_score_, abs=2e-3)
    assert grid.search_path_ is None
    with threadpool_limits(1):
        again = clone(search).fit(X, y, weights)
    assert_array_equal(again.search_path_["score"], search.search_path_["score"])


def test_fine_structure_is_found_though_the_first_subset_cannot_show_it():
    X = np.random.default_rng(0).uniform(0, 14, (4500, 2))
    y = np.floor(X).sum(axis=1) % 2
    search = kc.SVCCV().fit(X[:3500], y[:3500])
    assert search.best_params_["gamma"] > 30 / (2 * X.var())
    assert search.score(X[3500:], y[3500:]) > 0.8


def test_a_certificate_pays_for_the_whole_lattice():
    X, y = blobs(100, spread=0.4)
    search = kc.SVCCV().fit(X, y)
    for model in (search, search.best_estimator_):
        assert kc.bounds.certify(model, X, y).n_candidates == 17 * 23


def test_every_form_of_a_kernel_takes_the_same_path():
    X, y = noisy_wave(900)
    kernel, y, groups = RBF(0.5), y > 0, np.arange(900) // 50
    forms = (kernel, X), ("precomputed", kernel(X)), (lambda A, B: kernel(A, B), X)
    paths = [
        kc.SVCCV(kernel=form, cv=GroupKFold(3)).fit(samples, y, groups=groups).search_path_
        for form, samples in forms
    ]
    for path in paths[1:]:
        assert path["params"] == paths[0]["params"]
        assert_allclose(path["score"], paths[0]["score"], atol=0.005)


def test_strings_are_searched_on_subsets():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("ACGT"), 12)) for _ in range(900)]
    search = kc.SVCCV(kernel=Spectrum(2)).fit(words, ["AC" in word for word in words])
    assert search.best_score_ > 0.97
    assert search.search_path_["n_samples"].min() == 225


@pytest.mark.parametrize(
    ("scoring", "n_calibrations"),
    [
        (None, 1),
        ("roc_auc", 1),
        ("neg_log_loss", 7),
        (make_scorer(log_loss, response_method="predict_proba"), 7),
        (lambda model, X, y: model.predict_proba(X).max(), 7),
    ],
)
def test_only_a_scorer_of_probabilities_has_them_calibrated(monkeypatch, scoring, n_calibrations):
    calls, calibrate = [], BaseSVC._calibrate
    monkeypatch.setattr(BaseSVC, "_calibrate", lambda *args: calls.append(1) or calibrate(*args))
    X, y = noisy_wave(90)
    search = kc.SVCCV(Cs=[1, 2], gammas=[1], cv=3, scoring=scoring, probability=True).fit(X, y > 0)
    assert len(calls) == n_calibrations
    assert search.predict_proba(X).shape == (90, 2)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("options", [{}, {"gammas": "auto"}, {"gammas": [0.1, 1]}])
def test_ridge_lists_the_errors_of_single_candidates(cv, options):
    X, y = noisy_wave(1100)
    weights, shared = np.arange(1100) % 9 / 4, {"kernel": "rbf", "fit_intercept": True}
    search = kc.KernelRidgeCV(cv=cv, **shared, **options).fit(X, y, weights)
    gammas = search.gammas_ or [None] * len(search.alphas_)
    for i in (0, -1):
        alone = kc.KernelRidgeCV([search.alphas_[i]], cv=cv, gamma=gammas[i], **shared)
        assert -alone.fit(X, y, weights).best_score_ == pytest.approx(search.cv_errors_[i], 1e-5)
    best = kc.KernelRidge(search.alpha_, gamma=search.gamma_, **shared).fit(X, y, weights)
    assert_allclose(search.predict(X), best.predict(X), atol=1e-5)
    assert -search.best_score_ == search.cv_errors_.min() < 0.1


@pytest.mark.parametrize("heavy", [1, 1e6])
def test_leave_one_out_by_cholesky_equals_that_by_eigenvectors(heavy):
    X, y = noisy_wave(600)
    targets, weights, alphas = np.c_[y, X[:, 1]], np.r_[heavy, np.ones(599)], np.logspace(-1, 2, 40)
    many, one = (
        kc.KernelRidgeCV(each, kernel="rbf", fit_intercept=True).fit(X, targets, weights)
        for each in (alphas, alphas[:1])
    )
    assert one.cv_errors_[0] == pytest.approx(many.cv_errors_[0], rel=1e-5)


def test_ridge_goes_past_the_usual_alphas_and_finds_a_narrow_kernel():
    X, y = noisy_wave(300, noise=0)
    assert kc.KernelRidgeCV(kernel="rbf").fit(X, y).alpha_ < 1e-6
    X, y = noisy_wave(900, frequency=12, noise=0.1)
    for alphas in (None, [0.01, 0.1]):
        search = kc.KernelRidgeCV(alphas, gammas="auto", kernel=2 * RBF()).fit(X, y)
        assert search.gamma_ >= 4
        assert -search.best_score_ < 0.1
        assert repr(search.kernel) == repr(2 * RBF())
    assert search.alphas_.tolist() == [0.01, 0.1] * (len(search.alphas_) // 2)


@pytest.mark.parametrize("gammas", ["scale", [], 0.5, [None], [-1]])
def test_ridge_refuses_bad_gammas(gammas):
    with pytest.raises(ValueError, match="gamma"):
        kc.KernelRidgeCV(gammas=gammas, kernel="rbf").fit(*noisy_wave(20))


@pytest.mark.parametrize("gammas", [None, "auto"])
def test_ridge_skips_the_alphas_that_an_indefinite_kernel_outweighs_on_large_data(gammas):
    X = np.random.default_rng(0).normal(size=(6100, 3))
    y = np.sin(X[:, 0]) + 0.1 * X[:, 1]
    model = kc.KernelRidgeCV(kernel="sigmoid", gammas=gammas).fit(X, y)
    assert model.score(X, y) > 0.5
    assert np.isfinite(model.cv_errors_).all()


@pytest.mark.parametrize("Cs", [None, [1, 2]])
def test_scores_that_are_nan_give_a_warning(Cs):
    X = np.random.default_rng(0).normal(size=(100, 3))
    with pytest.warns(UserWarning, match="The scorer gave NaN for"):
        kc.SVCCV(Cs=Cs, scoring=lambda *_: np.nan).fit(X, X[:, 0] > 0)
