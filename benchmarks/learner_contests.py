"""The race's measurements of learners. Each takes the rules and its data, and yields its stages."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import checks
import numpy as np
from contest import Heat, Rules, Stage
from problems import Split
from sklearn import decomposition, kernel_ridge, svm
from sklearn.model_selection import GridSearchCV

import kernelcore as kc

# Solvers stop within their tolerance of the optimum, so a few rows near a boundary may differ.
MAX_DIFFERENT = 0.002
PEER_CACHE_MEGABYTES = 2000


def _fit(learner: Any, data: Split, **parameters: Any) -> Any:
    return learner(**parameters).fit(data.X, data.y)


def _answer(rules: Rules, fits: Heat, method: str, data: Split) -> Heat:
    peers = {n: partial(getattr(m, method), data.X_test) for n, m in fits.peer_results.items()}
    return rules.run(partial(getattr(fits.result, method), data.X_test), peers)


def _scale_gamma(data: Split) -> float:
    return float(1 / (data.X.shape[1] * data.X.var()))


def kernel_svm(
    rules: Rules, data: Split, learner: str = "SVC", **parameters: Any
) -> Iterator[Stage]:
    data = rules.prepared(data)
    if "gamma" not in parameters:
        parameters["gamma"] = _scale_gamma(data)
    libraries = {"scikit-learn": svm, "scikit-learn-intelex": rules.peer("sklearnex.svm")}
    fit = partial(_fit, data=data, **parameters)
    peers = {
        name: partial(fit, getattr(library, learner), cache_size=PEER_CACHE_MEGABYTES)
        for name, library in libraries.items()
        if library is not None
    }
    fits = rules.run(partial(fit, getattr(kc, learner)), peers)
    yield Stage("fit", data.shape, fits, checks.svm_fit(fits.result, data.X, data.y))
    answers = _answer(rules, fits, "predict", data)
    check = checks.svm_answers(fits.result, data.X, data.X_test, answers.result)
    if rules.with_peers:
        differences = answers.result.astype(float) - answers.peer_results["scikit-learn"]
        share = np.mean(abs(differences) > 0.01)
        check &= checks.at_most("share unlike scikit-learn's", share, MAX_DIFFERENT)
    yield Stage("predict", data.shape, answers, check)


def probabilities(rules: Rules, data: Split) -> Iterator[Stage]:
    data = rules.prepared(data)
    fit = partial(_fit, data=data, C=10, gamma=_scale_gamma(data), probability=True, random_state=0)
    fits = rules.run(partial(fit, kc.SVC), {"scikit-learn": partial(fit, svm.SVC)})
    yield Stage("fit", data.shape, fits, checks.svm_fit(fits.result, data.X, data.y))
    answers = _answer(rules, fits, "predict_proba", data)
    check = checks.at_most("error of the sums", abs(answers.result.sum(axis=1) - 1).max(), 1e-5)
    for theirs in answers.peer_results.values():
        check &= checks.as_likely(data.y_test, answers.result, theirs, fits.result.classes_, 1.1)
    yield Stage("predict", data.shape, answers, check)


def linear_svm(rules: Rules, data: Split) -> Iterator[Stage]:
    """LIBLINEAR penalises the intercept, which makes its problem a little easier than ours."""
    data = rules.prepared(data)
    liblinear = partial(_fit, svm.LinearSVC, data, C=1, loss="hinge", max_iter=10_000)
    fits = rules.run(partial(_fit, kc.SVC, data, C=1, kernel="linear"), {"LIBLINEAR": liblinear})
    yield Stage("fit", data.shape, fits, checks.svm_fit(fits.result, data.X, data.y))
    answers = _answer(rules, fits, "predict", data)
    check = checks.svm_answers(fits.result, data.X, data.X_test, answers.result)
    yield Stage("predict", data.shape, answers, check)


def ridge(rules: Rules, data: Split, alpha: float) -> Iterator[Stage]:
    data = rules.prepared(data.first(12_000))
    fit = partial(_fit, data=data, alpha=alpha, kernel="rbf", gamma=1 / data.X.shape[1])
    peers = {"scikit-learn": partial(fit, kernel_ridge.KernelRidge)}
    fits = rules.run(partial(fit, kc.KernelRidge), peers)
    check = checks.ridge_fit(fits.result, data.X, data.y, alpha, rules.limit(2e-6, 5e-3))
    yield Stage("fit", data.shape, fits, check)


def ridge_path(rules: Rules, data: Split) -> Iterator[Stage]:
    data = rules.prepared(data.first(3000))
    alphas, kernel = np.logspace(-3, 1, 20), {"kernel": "rbf", "gamma": 1 / data.X.shape[1]}
    search = GridSearchCV(kernel_ridge.KernelRidge(**kernel), {"alpha": alphas}, n_jobs=-1)
    fits = rules.run(
        partial(_fit, kc.KernelRidgeCV, data, alphas=alphas, **kernel),
        {"GridSearchCV": partial(search.fit, data.X, data.y)},
    )
    model = fits.result
    check = checks.ridge_fit(model, data.X, data.y, model.alpha_, rules.limit(2e-6, 5e-3))
    for peer in fits.peer_results.values():
        loss = peer.score(data.X_test, data.y_test) - model.score(data.X_test, data.y_test)
        check &= checks.at_most("test score lost", loss, 0.01)
    yield Stage("fit", data.shape, fits, check)


def pca(rules: Rules, data: Split) -> Iterator[Stage]:
    data = rules.prepared(data.first(12_000))
    fit = partial(_fit, data=data, n_components=10, kernel="rbf", gamma=1 / data.X.shape[1])
    peers = {"scikit-learn": partial(fit, decomposition.KernelPCA, eigen_solver="arpack")}
    fits = rules.run(partial(fit, kc.KernelPCA), peers)
    check = checks.pca_fit(fits.result, data.X, 1e-4)
    for peer in fits.peer_results.values():
        check &= checks.close(fits.result.eigenvalues_, peer.eigenvalues_, rules.limit(1e-6, 1e-3))
    yield Stage("fit", data.shape, fits, check)


def grid_search(rules: Rules, data: Split) -> Iterator[Stage]:
    data = rules.prepared(data.first(5000))
    Cs, gammas = [0.1, 1, 10, 100, 1000], [0.01, 0.03, 0.1, 0.3, 1]
    search = GridSearchCV(svm.SVC(), {"C": Cs, "gamma": gammas}, cv=5, n_jobs=-1)
    fits = rules.run(
        partial(_fit, kc.SVCCV, data, Cs=Cs, gammas=gammas, cv=5),
        {"GridSearchCV": partial(search.fit, data.X, data.y)},
    )
    check = checks.svm_fit(fits.result.best_estimator_, data.X, data.y)
    for peer in fits.peer_results.values():
        ours, theirs = (model.cv_results_["mean_test_score"] for model in (fits.result, peer))
        check &= checks.close(ours, theirs, 0.003)
    yield Stage("fit", data.shape, fits, check)
