"""Benchmarks of estimators. Each takes the settings and its data, and yields its timed stages."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import checks
import numpy as np
from measurement import Settings, Stage, Timings
from problems import Split
from scipy.spatial import KDTree
from sklearn import decomposition, gaussian_process, kernel_ridge, neighbors, svm
from sklearn.model_selection import GridSearchCV

import kernelcore as kc

# Solvers stop within their tolerance of the optimum, so a few rows near a boundary may differ.
MAX_FRACTION_DIFFERENT = 0.002
PEER_CACHE_MEGABYTES = 2000


def _fit(estimator: Any, data: Split, **parameters: Any) -> Any:
    return estimator(**parameters).fit(data.X, data.y)


def _time_predictions(settings: Settings, fits: Timings, method: str, data: Split) -> Timings:
    peers = {n: partial(getattr(m, method), data.X_test) for n, m in fits.peer_results.items()}
    return settings.run(partial(getattr(fits.result, method), data.X_test), peers)


def _scale_gamma(data: Split) -> float:
    return float(1 / (data.X.shape[1] * data.X.var()))


def kernel_svm(
    settings: Settings, data: Split, estimator: str = "SVC", **parameters: Any
) -> Iterator[Stage]:
    data = settings.prepared(data)
    if "gamma" not in parameters:
        parameters["gamma"] = _scale_gamma(data)
    libraries = {"scikit-learn": svm, "scikit-learn-intelex": settings.peer("sklearnex.svm")}
    fit = partial(_fit, data=data, **parameters)
    peers = {
        name: partial(fit, getattr(library, estimator), cache_size=PEER_CACHE_MEGABYTES)
        for name, library in libraries.items()
        if library is not None
    }
    fits = settings.run(partial(fit, getattr(kc, estimator)), peers)
    yield Stage("fit", data.shape, fits, checks.svm_fit(fits.result, data.X, data.y))
    predictions = _time_predictions(settings, fits, "predict", data)
    check = checks.svm_predictions(fits.result, data.X, data.X_test, predictions.result)
    if settings.with_peers:
        differences = predictions.result.astype(float) - predictions.peer_results["scikit-learn"]
        fraction = np.mean(abs(differences) > 0.01)
        check &= checks.at_most(
            "fraction that differs from scikit-learn", fraction, MAX_FRACTION_DIFFERENT
        )
    yield Stage("predict", data.shape, predictions, check)


def probabilities(settings: Settings, data: Split) -> Iterator[Stage]:
    data = settings.prepared(data)
    fit = partial(_fit, data=data, C=10, gamma=_scale_gamma(data), probability=True, random_state=0)
    fits = settings.run(partial(fit, kc.SVC), {"scikit-learn": partial(fit, svm.SVC)})
    yield Stage("fit", data.shape, fits, checks.svm_fit(fits.result, data.X, data.y))
    predictions = _time_predictions(settings, fits, "predict_proba", data)
    check = checks.at_most("error of the sums", abs(predictions.result.sum(axis=1) - 1).max(), 1e-5)
    for theirs in predictions.peer_results.values():
        check &= checks.log_loss_near_peer(
            data.y_test, predictions.result, theirs, fits.result.classes_, 1.1
        )
    yield Stage("predict", data.shape, predictions, check)


def linear_svm(settings: Settings, data: Split) -> Iterator[Stage]:
    """LIBLINEAR penalises the intercept, which makes its problem a little easier than ours."""
    data = settings.prepared(data)
    liblinear = partial(_fit, svm.LinearSVC, data, C=1, loss="hinge", max_iter=10_000)
    fits = settings.run(partial(_fit, kc.SVC, data, C=1, kernel="linear"), {"LIBLINEAR": liblinear})
    yield Stage("fit", data.shape, fits, checks.svm_fit(fits.result, data.X, data.y))
    predictions = _time_predictions(settings, fits, "predict", data)
    check = checks.svm_predictions(fits.result, data.X, data.X_test, predictions.result)
    yield Stage("predict", data.shape, predictions, check)


def ridge(settings: Settings, data: Split, alpha: float) -> Iterator[Stage]:
    data = settings.prepared(data.first(12_000))
    fit = partial(_fit, data=data, alpha=alpha, kernel="rbf", gamma=1 / data.X.shape[1])
    peers = {"scikit-learn": partial(fit, kernel_ridge.KernelRidge)}
    fits = settings.run(partial(fit, kc.KernelRidge), peers)
    check = checks.ridge_fit(fits.result, data.X, data.y, alpha, settings.limit(2e-6, 5e-3))
    yield Stage("fit", data.shape, fits, check)


def process(settings: Settings, data: Split, rows: int) -> Iterator[Stage]:
    """Learn a length scale for each feature, the variance of the signal, and the noise."""
    data, parts = settings.prepared(data.first(rows, 2000)), gaussian_process.kernels
    kernel = 1.0 * parts.RBF(np.ones(data.X.shape[1])) + parts.WhiteKernel(0.1)
    fit, theirs = partial(_fit, data=data, kernel=kernel), gaussian_process.GaussianProcessRegressor
    fits = settings.run(
        partial(fit, kc.GaussianProcessRegressor), {"scikit-learn": partial(fit, theirs)}
    )
    exact = _fit(theirs, data.astype("float64"), kernel=fits.result.kernel_, optimizer=None)
    peer = fits.peer_results.get("scikit-learn", exact)
    deficit = peer.log_marginal_likelihood() - exact.log_marginal_likelihood()
    yield Stage("fit", data.shape, fits, checks.at_most("deficit in log likelihood", deficit, 1))
    peers = {n: partial(m.predict, data.X_test, True) for n, m in fits.peer_results.items()}
    found = settings.run(partial(fits.result.predict, data.X_test, True), peers)
    expected = exact.predict(data.X_test.astype(float), True)
    check = checks.close(np.array(found.result), np.array(expected), 1e-6)
    yield Stage("predict", data.shape, found, check)


def ridge_path(settings: Settings, data: Split) -> Iterator[Stage]:
    data = settings.prepared(data.first(2000))
    alphas, kernel = np.logspace(-3, 1, 20), {"kernel": "rbf", "gamma": 1 / data.X.shape[1]}
    search = GridSearchCV(kernel_ridge.KernelRidge(**kernel), {"alpha": alphas}, n_jobs=-1)
    fits = settings.run(
        partial(_fit, kc.KernelRidgeCV, data, alphas=alphas, **kernel),
        {"GridSearchCV": partial(search.fit, data.X, data.y)},
    )
    model = fits.result
    check = checks.ridge_fit(model, data.X, data.y, model.alpha_, settings.limit(2e-6, 5e-3))
    for peer in fits.peer_results.values():
        loss = peer.score(data.X_test, data.y_test) - model.score(data.X_test, data.y_test)
        check &= checks.at_most("test score lost", loss, 0.01)
    yield Stage("fit", data.shape, fits, check)


def pca(settings: Settings, data: Split) -> Iterator[Stage]:
    data = settings.prepared(data.first(12_000))
    fit = partial(_fit, data=data, n_components=10, kernel="rbf", gamma=1 / data.X.shape[1])
    peers = {"scikit-learn": partial(fit, decomposition.KernelPCA, eigen_solver="arpack")}
    fits = settings.run(partial(fit, kc.KernelPCA), peers)
    check = checks.pca_fit(fits.result, data.X, 1e-4)
    for peer in fits.peer_results.values():
        check &= checks.close(
            fits.result.eigenvalues_, peer.eigenvalues_, settings.limit(1e-6, 1e-3)
        )
    yield Stage("fit", data.shape, fits, check)


def nearest_neighbours(settings: Settings, data: Split) -> Iterator[Stage]:
    """Time the fit and the prediction together, since the libraries build a tree in either."""
    data = settings.prepared(Split(data.X[:, :3], data.y, data.X_test[:, :3], data.y_test))

    def distances(model: Any) -> Any:
        return model.fit(data.X, data.y).kneighbors(data.X_test)[0]

    found = settings.run(
        partial(distances, kc.KernelNeighborsRegressor(5, kernel="rbf", gamma=1.0)),
        {"scikit-learn": partial(distances, neighbors.KNeighborsRegressor(5, n_jobs=-1))},
    )
    plain = KDTree(data.X).query(data.X_test, 5)[0]
    check = checks.close(found.result, np.sqrt(-2 * np.expm1(-(plain**2))), 1e-6)
    yield Stage("fit and search", data.shape, found, check)


def grid_search(settings: Settings, data: Split) -> Iterator[Stage]:
    data = settings.prepared(data.first(3000))
    Cs, gammas = [0.1, 1, 10, 100, 1000], [0.01, 0.03, 0.1, 0.3, 1]
    search = GridSearchCV(svm.SVC(), {"C": Cs, "gamma": gammas}, cv=5, n_jobs=-1)
    fits = settings.run(
        partial(_fit, kc.SVCCV, data, Cs=Cs, gammas=gammas, cv=5),
        {"GridSearchCV": partial(search.fit, data.X, data.y)},
    )
    check = checks.svm_fit(fits.result.best_estimator_, data.X, data.y)
    for peer in fits.peer_results.values():
        ours, theirs = (model.cv_results_["mean_test_score"] for model in (fits.result, peer))
        check &= checks.close(ours, theirs, 0.003)
    yield Stage("fit", data.shape, fits, check)
