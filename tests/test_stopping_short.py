"""An iteration that stops short warns, reports its true residual or gap, and is at its best.

Each estimator is fitted with rising budgets. The figures are recomputed from its public results and
a plain Gram matrix in float64.
"""

import importlib
import pkgutil
import re
from dataclasses import dataclass

import numpy as np
import pytest
from differential import duals
from reference import blobs, plain_gram
from saved_models import NEW_ESTIMATORS
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

import kernelcore as kc
from kernelcore.kernels import RBF
from kernelcore.linalg import ConjugateGradients, _residuals, _shifted

X, labels = blobs(500, 3)
targets = np.sin(2 * X[:, 0]) + labels
KERNEL = RBF(0.5)
K, ROWS, ONES = plain_gram(KERNEL, X), np.arange(len(X)), np.ones(len(X))


@dataclass(frozen=True)
class Outcome:
    true: float  # the residual, gap or inertia, which the warning must state
    reported: float | None  # the attribute that holds it, if there is one
    objective: float  # what the iteration lowers


def svm(kind, budget, monkeypatch):
    model = kind(kernel=KERNEL, max_iter=budget)
    return _svm_outcome(model.fit(X, labels if "SVC" in kind.__name__ else targets))


def search(kind, budget, monkeypatch):
    model = kind(kernel=KERNEL, Cs=[1], cv=2, max_iter=budget)
    return _svm_outcome(model.fit(X, labels if kind is kc.SVCCV else targets).best_estimator_)


def _svm_outcome(model):
    name, nu = type(model).__name__, getattr(model, "nu", None)
    if name == "NuSVR" and np.abs(model.dual_coef_).sum() < 0.999 * nu * len(X):
        nu, model.epsilon = None, 0  # nu does not bind, so the tube has no width
    if "SVC" in name:
        dual = duals.classification(name, ROWS, 2.0 * labels - 1, ONES, nu)
    elif "SVR" in name:
        dual = duals.regression(ROWS, targets, ONES, epsilon=0 if nu else model.epsilon, nu=nu)
    else:
        dual = duals.one_class(ROWS, ONES, nu)
    a = dual.variables(duals.decision_functions(model, labels)[0][1])[0]
    coef = dual.sample_coef(a, len(X))
    gap = dual.gap(a, (K @ coef)[dual.rows] + dual.p, 0)
    return Outcome(gap, model.kkt_gap_, coef @ K @ coef / 2 + dual.p @ a)


def ridge(kind, budget, monkeypatch):
    """As on a problem too large for Cholesky. The budget is not a parameter."""
    monkeypatch.setattr(_shifted, "plan", lambda *_: [ConjugateGradients(max_iterations=budget)])
    monkeypatch.setattr(_residuals, "_MAX_RESIDUAL", np.inf)
    alpha, options = 1e-7, {"cv": 2} if kind is kc.KernelRidgeCV else {}
    model = kind([alpha], kernel=KERNEL, **options).fit(X, targets)
    residuals = K @ model.dual_coef_ + alpha * model.dual_coef_ - targets
    residual = np.linalg.norm(residuals) / np.linalg.norm(targets)
    return Outcome(residual, getattr(model, "residual_", None), residual)


def pca(kind, budget, monkeypatch):
    model = kind(3, kernel=KERNEL, max_iter=budget).fit(X)
    centring, V = np.eye(len(X)) - 1 / len(X), model.eigenvectors_
    AV = centring @ (K @ (centring @ V))
    residual = np.linalg.norm(AV - V * model.eigenvalues_, axis=0).max() / model.eigenvalues_[0]
    return Outcome(residual, None, -(V * AV).sum())


def k_means(kind, budget, monkeypatch):
    """Lloyd's algorithm again, from the same start."""
    model = kind(12, kernel=KERNEL, init=X[:12], max_iter=budget).fit(X)
    centre_weights = np.eye(len(X), 12)
    for _ in range(budget + 1):
        squares = 1 - 2 * K @ centre_weights + (centre_weights * (K @ centre_weights)).sum(axis=0)
        members = np.eye(12)[squares.argmin(axis=1)]
        centre_weights = members / members.sum(axis=0)
    inertia = squares[ROWS, model.labels_].sum()
    return Outcome(inertia, model.inertia_, inertia)


def k_medoids(kind, budget, monkeypatch):
    model = kind(40, kernel=KERNEL, max_iter=budget, random_state=0).fit(X)
    inertia = np.sqrt(2 - 2 * K[ROWS, model.medoid_indices_[model.labels_]]).sum()
    return Outcome(inertia, model.inertia_, inertia)


STEPS = [1, 2, 3, 5, 10, 20, 40, 80]
ITERATING = {
    kc.SVC: (svm, STEPS),
    kc.NuSVC: (svm, STEPS),
    kc.SVR: (svm, STEPS),
    kc.NuSVR: (svm, STEPS),
    kc.OneClassSVM: (svm, STEPS),
    kc.SVCCV: (search, STEPS),
    kc.SVRCV: (search, STEPS),
    kc.KernelRidge: (ridge, STEPS),
    kc.KernelRidgeCV: (ridge, STEPS),
    kc.KernelPCA: (pca, [1, 2, 3, 4]),
    kc.KernelKMeans: (k_means, [1, 2, 3, 5]),
    kc.KernelKMedoids: (k_medoids, [1, 2]),
}
WITHOUT_A_BUDGET = {
    kc.Nystroem: "one eigendecomposition",
    kc.NystroemRidge: "one pass over the rows, and a direct solve",
    kc.GaussianProcessRegressor: "the solvers of KernelRidge, and a search with tests of its own",
    kc.NearestMedoid: "an exhaustive search",
    kc.KernelNeighborsClassifier: "an exhaustive search",
    kc.KernelNeighborsRegressor: "an exhaustive search",
    kc.layers.RBM: "a set number of epochs",
    kc.layers.Autoencoder: "a set number of epochs",
    kc.layers.Stack: "a set number of epochs",
}


def test_every_estimator_is_covered_or_has_a_reason():
    names = [module.name for module in pkgutil.iter_modules(kc.__path__)]
    modules = [kc, *(importlib.import_module(f"kernelcore.{n}") for n in names if n[0] != "_")]
    public = [getattr(m, name) for m in modules for name in getattr(m, "__all__", ())]
    estimators = {x for x in public if isinstance(x, type) and issubclass(x, BaseEstimator)}
    assert estimators == {*ITERATING, *WITHOUT_A_BUDGET, *NEW_ESTIMATORS}
    for kind in NEW_ESTIMATORS:
        if "max_iter" in kind().get_params():
            with pytest.warns(ConvergenceWarning):
                kind(max_iter=1).fit(X, labels)


@pytest.mark.parametrize("kind", ITERATING)
def test_stopping_short_warns_with_the_true_figure_and_more_is_never_worse(kind, monkeypatch):
    fit, budgets = ITERATING[kind]
    objectives = []
    for budget in budgets:
        with pytest.warns(ConvergenceWarning) as caught:
            outcome = fit(kind, budget, monkeypatch)
        stated = re.search(r"(?:gap|residual|inertia) of ([-+.e\d]*\d)", str(caught[-1].message))
        figure = outcome.true if outcome.reported is None else outcome.reported
        assert float(stated[1]) == pytest.approx(figure, rel=5e-3)
        assert figure == pytest.approx(outcome.true, rel=1e-7)
        objectives.append(outcome.objective)
    assert (np.diff(objectives) <= 0).all()
    assert objectives[-1] < objectives[0]


@pytest.mark.parametrize("kind", [kc.SVCCV, kc.SVRCV])
def test_a_fold_that_stops_short_warns_without_a_refit(kind):
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        kind(kernel=KERNEL, Cs=[1], cv=2, max_iter=3, refit=False).fit(X, labels)
