import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import dna, plain_gram, rings_and_paths, wave
from scipy.linalg import LinAlgWarning
from sklearn import config_context, kernel_ridge
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, cross_validate

import kernelcore as kc
from kernelcore.kernels import RBF, Polynomial, Sigmoid, Spectrum, WeisfeilerLehman

LARGE = 6000  # where conjugate gradients cost far less than Cholesky, and stop at tol


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian", "cosine"])
@pytest.mark.parametrize("n", [1, 50, 512, 1100])
def test_it_equals_scikit_learn(kernel, n):
    X, y = wave(n)
    targets, weights = np.c_[y, y**2, -y], np.random.default_rng(0).random(n)
    ours, theirs = (
        m.KernelRidge([0.1, 2, 0.1], kernel=kernel).fit(X, targets, weights)
        for m in (kc, kernel_ridge)
    )
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-8)


@pytest.mark.parametrize("n", [100, LARGE + 300])
@pytest.mark.parametrize("degree", [1, 3])
@pytest.mark.parametrize("intercept", [False, True])
def test_it_equals_primal_ridge_on_explicit_features(n, degree, intercept):
    X, y = wave(n)
    kernel, weights = Polynomial(degree, coef0=0), np.random.default_rng(0).integers(0, 4, n)
    ours = kc.KernelRidge(3, kernel=kernel, fit_intercept=intercept, tol=1e-10).fit(
        X, y + 2, weights
    )
    primal = Ridge(3, fit_intercept=intercept).fit(kernel.features(X), y + 2, weights)
    assert ours.solver_ == ("cholesky" if n == 100 else "cg")
    assert_allclose(
        ours.predict(X[:50] + 1), primal.predict(kernel.features(X[:50] + 1)), atol=1e-6
    )


@pytest.mark.parametrize(("alpha", "tol"), [([0.01, 1], 1e-6), (1e-3, 1e-6), (0.1, 1e-11)])
def test_conjugate_gradients_reach_and_report_their_residual(alpha, tol):
    X, y = wave(LARGE, 5)
    targets = np.c_[y, 1e6 * X[:, 1]]
    tracemalloc.start()
    model = kc.KernelRidge(alpha, kernel="rbf", tol=tol).fit(X, targets)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    misses = plain_gram(RBF(), X) @ model.dual_coef_ + alpha * model.dual_coef_ - targets
    residual = (np.linalg.norm(misses, axis=0) / np.linalg.norm(targets, axis=0)).max()
    assert model.solver_ == "cg"
    assert residual <= tol
    assert model.residual_ == pytest.approx(residual, rel=0.2)
    assert peak < 8 * LARGE**2 / 2


def test_a_matrix_of_low_rank_is_solved_in_a_few_iterations_however_small_alpha():
    X, y = wave(2500, 3)
    model = kc.KernelRidge(1e-4, kernel=Polynomial(2)).fit(X, y)
    assert model.solver_ == "cg"
    assert model.n_iter_ < 8
    misses = plain_gram(model.kernel, X) @ model.dual_coef_ + 1e-4 * model.dual_coef_ - y
    assert np.linalg.norm(misses) < 1e-7 * np.linalg.norm(y)


def test_a_tolerance_below_rounding_warns():
    with pytest.warns(ConvergenceWarning, match="residual of"):
        kc.KernelRidge(kernel="rbf", tol=1e-30).fit(*wave(LARGE))


def test_shifted_targets_give_shifted_predictions():
    X, y = wave()
    plain, shifted = (
        kc.KernelRidge(kernel="rbf", fit_intercept=True).fit(X, y + s) for s in (0, 1000)
    )
    assert_allclose(shifted.predict(3 * X), plain.predict(3 * X) + 1000, rtol=1e-12)


@pytest.mark.parametrize("n", [120, 7000])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_singular_matrix_gives_least_squares(n, intercept):
    X, y = wave(n)
    design = np.c_[X, np.ones(n) * intercept]
    with pytest.warns(LinAlgWarning, match="least-squares"):
        model = kc.KernelRidge(0, fit_intercept=intercept).fit(X, y + 1)
    assert_allclose(
        model.predict(X), design @ np.linalg.lstsq(design, y + 1, rcond=None)[0], atol=1e-9
    )


def test_an_indefinite_kernel_is_solved_if_small_and_refused_if_large():
    X, y = wave()
    model = kc.KernelRidge(0.1, kernel=Sigmoid(1, -1))
    coefficients = model.fit(X, y).dual_coef_
    assert_allclose(plain_gram(model.kernel, X) @ coefficients + 0.1 * coefficients, y, atol=1e-9)
    with pytest.raises(ValueError, match="not positive definite"):
        model.fit(*wave(6100))


@pytest.mark.parametrize("alpha", [-1, np.nan, [1, 2], "big", [[1, 2], [3]]])
def test_a_bad_alpha_is_named(alpha):
    with pytest.raises(ValueError, match="alpha"):
        kc.KernelRidge(alpha).fit(*wave())


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("cv", [None, KFold(3)])
def test_held_out_errors_equal_refitting(intercept, cv):
    X, y = wave(24)
    y, weights, alphas = np.c_[y, X[:, 1] + 3], np.random.default_rng(0).random(24), [3, 0.01, 0.3]
    options, errors = {"kernel": "rbf", "fit_intercept": intercept}, np.zeros(3)
    for train, test in (cv or KFold(24)).split(X):
        for i, alpha in enumerate(alphas):
            predicted = (
                kc.KernelRidge(alpha, **options)
                .fit(X[train], y[train], weights[train])
                .predict(X[test])
            )
            errors[i] += weights[test] @ ((predicted - y[test]) ** 2).mean(axis=1) / weights.sum()
    model = kc.KernelRidgeCV(alphas, cv=cv, **options).fit(X, y, weights)
    assert_allclose(model.cv_errors_, errors)
    assert model.alpha_ == alphas[errors.argmin()]
    assert_allclose(
        model.predict(X), kc.KernelRidge(model.alpha_, **options).fit(X, y, weights).predict(X)
    )


@pytest.mark.parametrize("cv", [GroupKFold(2), KFold(2), None])
def test_routed_groups_reach_a_splitter_that_asks_for_them(cv):
    (X, y), groups = wave(), np.arange(120) % 6
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            kc.KernelRidgeCV([0.5], cv=cv),
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    rows = found["indices"]["train"][0]
    splitter = GroupKFold(2) if isinstance(cv, GroupKFold) else cv or KFold(len(rows))
    splits = splitter.split(rows, groups=groups[rows] if isinstance(cv, GroupKFold) else None)
    misses = [
        Ridge(0.5, fit_intercept=False).fit(X[rows[a]], y[rows[a]]).predict(X[rows[b]]) - y[rows[b]]
        for a, b in splits
    ]
    assert_allclose(found["estimator"][0].cv_errors_, np.mean(np.concatenate(misses) ** 2))


@pytest.mark.parametrize("cv", [None, 3, [(np.arange(60), np.arange(60, 120))]])
def test_groups_without_a_splitter_are_reported(cv):
    with pytest.warns(UserWarning, match="groups is ignored"):
        kc.KernelRidgeCV(cv=cv).fit(*wave(), groups=np.arange(120) % 6)


def test_a_search_reports_an_alpha_that_is_lost_to_rounding():
    with pytest.raises(ValueError, match="alpha=1e-20 is too small"):
        kc.KernelRidgeCV([1e-20], kernel="poly").fit(*wave())
    with pytest.warns(LinAlgWarning, match="least-squares"):
        kc.KernelRidgeCV([1e-20], kernel="poly", tol=1).fit(*wave())


def test_a_solve_that_rounding_leaves_far_from_the_solution_is_refused():
    X, y = wave()
    with pytest.raises(ValueError, match=r"relative residual of .* Scale the data"):
        kc.KernelRidge(kernel="poly").fit(X * [1, 1, 1e5], y)


def test_a_large_search_runs_folds_on_the_operator():
    X, y = wave(6100, 2)
    model = kc.KernelRidgeCV([1e4, 0.1], kernel="rbf").fit(X, y)
    assert model.alpha_ == 0.1
    assert -model.best_score_ == pytest.approx(0.2**2, rel=0.1)


@pytest.mark.parametrize(
    ("data", "kernel"), [(dna, Spectrum(2)), (rings_and_paths, WeisfeilerLehman())]
)
def test_every_ridge_takes_strings_and_graphs(data, kernel):
    X, y = data()
    K = kernel(X)
    for model in (
        kc.KernelRidge(2, kernel=kernel),
        kc.KernelRidgeCV([2], kernel=kernel),
        kc.NystroemRidge(2, kernel=kernel, n_components=len(y), fit_intercept=False),
    ):
        assert_allclose(
            model.fit(X, y).predict(X), K @ np.linalg.solve(K + 2 * np.eye(len(y)), y), atol=1e-7
        )
    features = kc.Nystroem(kernel, n_components=len(y), landmarks="pivoted").fit_transform(X)
    assert_allclose(features @ features.T, K, atol=1e-7)


def test_a_large_alpha_is_solved_with_a_preconditioner_of_rank_zero():
    X, y = wave(3000)
    model = kc.KernelRidge(1000, kernel="rbf").fit(X, y)
    assert model.solver_ == "cg"
    assert_allclose(RBF()(X) @ model.dual_coef_ + 1000 * model.dual_coef_, y, atol=1e-7)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("learner", [kc.KernelRidge(), kc.KernelRidgeCV(cv=3)], ids=repr)
@pytest.mark.parametrize(("level", "spread"), [(0.1, 0), (1.7e9 + 0.1, 1e-5)])
def test_a_constant_or_nearly_constant_target_is_solved(kernel, learner, level, spread):
    X, y = wave()
    weights = np.random.default_rng(0).random(len(y))
    learner.set_params(kernel=kernel, fit_intercept=True).fit(X, level + spread * y, weights)
    assert_allclose(learner.predict(X), level, rtol=0, atol=5 * spread)


@pytest.mark.parametrize("intercept", [False, True])
def test_leave_one_out_needs_no_product_after_its_decomposition(monkeypatch, intercept):
    X = np.random.default_rng(0).normal(size=(60, 3))
    options = {"kernel": "rbf", "fit_intercept": intercept}
    expected = kc.KernelRidge(0.1, **options).fit(X, X[:, 0]).predict(X)
    monkeypatch.delattr("kernelcore.linalg.GramMatrix.multiply")
    assert_allclose(kc.KernelRidgeCV([0.1] * 13, **options).fit(X, X[:, 0]).predict(X), expected)
