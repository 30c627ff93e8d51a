"""Checks of kernel ridge regression: exact, cross-validated, and on landmarks."""

from dataclasses import dataclass, replace

import numpy as np
from differential.checks import at_most, check_expansion, close, fitting, predictions, quietly
from differential.data import FEW_ROWS, pick
from differential.least_squares import linear_ridge
from differential.rounding import EPS, Gram
from sklearn import kernel_ridge, linear_model
from sklearn.model_selection import KFold, LeaveOneOut

import kernelcore as kc

# However bad the rounding, a relative residual of this size needs a warning.
MAX_SILENT_ERROR = 0.1
# A solve may give up only within this factor of the residual that scikit-learn's direct one leaves.
MAX_RATIO_TO_DIRECT = 100
# A linear search has three digits of its errors even where alpha is below the rounding of K.
MAX_SOLVED_ERROR = 1e-3
INEXACT, SINGULAR = "ConvergenceWarning", "singular"


@dataclass(frozen=True)
class System:
    """(A + alpha I) x = right, for A = P R K R P on the rows of positive weight.

    R holds the roots of the weights. With an intercept P centres, and otherwise it is the identity.
    """

    rows: np.ndarray
    roots: np.ndarray
    mean_weights: np.ndarray  # each row's weight in the centring; zeros without an intercept
    gram: Gram
    A: np.ndarray
    mean: float
    right: np.ndarray
    noise: float

    @classmethod
    def of(cls, problem, weights, intercept):
        rows = np.flatnonzero(weights)
        roots, mean_weights = np.sqrt(weights[rows]), intercept * weights[rows] / weights.sum()
        gram, scaling = problem.gram.block(rows, rows), np.outer(roots, roots)
        noise = Gram(gram.values * scaling, gram.errors * scaling).noise()
        A = gram.values - mean_weights @ gram.values
        A = (A - (A @ mean_weights)[:, None]) * scaling
        mean = mean_weights @ problem.targets[rows]
        return cls(
            rows, roots, mean_weights, gram, A, mean, roots * (problem.targets[rows] - mean), noise
        )

    def residual(self, x, alpha):
        """Its norm, and a bound on the rounding of that."""
        norm = np.linalg.norm(self.right - self.A @ x - alpha * x)
        targets = np.linalg.norm(self.right) + abs(self.mean) * np.linalg.norm(self.roots)
        return norm, self.noise * np.linalg.norm(x) + 4 * len(x) * EPS * targets

    def solve_with_scikit_learn(self, alpha):
        peer = kernel_ridge.KernelRidge(alpha, kernel="precomputed")
        with quietly():
            return peer.fit(self.A.copy(), self.right).dual_coef_

    def predict(self, x, queries, own):
        """f(x), its rounding, and each query's distance from the origin of the centred features."""
        a = self.roots * x
        # The part of the sum that is only rounding. Removing it moves f(x) all the same.
        drift = min(abs(a.sum()), len(a) * EPS * np.abs(a).sum())
        a -= self.mean_weights * a.sum()
        block = queries.block(np.arange(len(own)), self.rows)
        (sums, errors), (inner, inner_errors) = block.times(a), self.gram.times(a)
        centre, centre_errors = self.gram.times(self.mean_weights)
        across, across_errors = block.times(self.mean_weights)
        squares = own - 2 * across + self.mean_weights @ centre
        squares = np.abs(squares) + 2 * across_errors + self.mean_weights @ centre_errors
        errors = errors + self.mean_weights @ inner_errors + 4 * len(a) * EPS * abs(self.mean)
        errors += drift * np.abs(across - self.mean_weights @ centre)
        return sums + self.mean - self.mean_weights @ inner, errors, np.sqrt(squares)


def check_ridge(name, rng, problem):
    large = len(problem.X) > 2500
    model = kc.KernelRidge(
        pick(rng, [1e-9, 1e-9, 1e-6, 1e-3, 1.0] if large else [1e-9, 1e-6, 1e-3, 0.1, 1.0, 100.0]),
        fit_intercept=pick(rng, [False, True]),
        tol=pick(rng, [1e-3, 1e-6, 1e-9]) if large else 1e-6,
        **problem.kernel_parameters,
    )
    with fitting(problem, model, problem.targets) as diagnostics:
        if is_rightly_refused(model, problem, model.alpha, diagnostics):
            return
        check_solution(model, problem, model.alpha, diagnostics)


def is_rightly_refused(model, problem, alpha, diagnostics):
    """A residual above 1e-3 is refused, and only rounding may leave one."""
    if not diagnostics.take("could be solved only"):
        assert not diagnostics.refused
        return False
    assert not problem.linear, "linear ridge can be solved from the samples"
    diagnostics.take(f"{INEXACT}|{SINGULAR}")  # from the folds of a search
    noise = System.of(problem, problem.weights, model.fit_intercept).noise
    at_most(1e-3 * alpha, noise, "alpha / 1000, beside the rounding of a refused system")
    return True


def check_primal_weights(model, problem, alpha, predicted):
    """A linear model that keeps its weights w agrees with a QR factorisation of the samples."""
    assert problem.linear
    [w], [intercept] = model._expansion().weights, model._expansion().intercepts
    fitted = problem.as_fitted(model)
    for queries, constant in [(fitted.queries, intercept), (problem.queries, model.intercept_)]:
        rounding = (len(w) + 2) * EPS * (np.abs(queries) @ np.abs(w) + abs(constant))
        close(predicted, queries @ w + constant, rounding, "f(x) against w.x + b")
    expected, tolerance = linear_ridge(fitted, problem.weights, alpha, model.fit_intercept)
    close(predicted, expected, tolerance, "f(x) against that of a QR factorisation")
    # At the optimum, alpha times a dual coefficient is the weighted residual of its row.
    roots, y = np.sqrt(problem.weights), problem.targets
    residuals = roots * (y - fitted.X @ w - intercept)
    x = model.dual_coef_ / np.where(roots, roots, 1)
    limit = model.tol * np.linalg.norm(roots * y)
    limit += (len(w) + 2) * EPS * np.linalg.norm(roots * (np.abs(fitted.X) @ np.abs(w)))
    at_most(np.linalg.norm(residuals - alpha * x), limit, "the residual of dual_coef_")


def check_solution(model, problem, alpha, diagnostics):
    predicted = predictions(problem, model.predict)
    a = model.dual_coef_
    assert not a[problem.weights == 0].any(), "a row of zero weight has a coefficient"
    if model._expansion().weights is not None:
        check_primal_weights(model, problem, alpha, predicted)
        return
    check_expansion(predicted, model, problem, a)

    problem = problem.as_fitted(model)
    system = System.of(problem, problem.weights, model.fit_intercept)
    x, length = a[system.rows] / system.roots, np.linalg.norm(system.right)
    residual, rounding = system.residual(x, alpha)
    if hasattr(model, "residual_"):
        close(model.residual_ * length, residual, rounding, "residual_ times |y|")
    singular, inexact = diagnostics.take(SINGULAR), diagnostics.take(INEXACT)
    if singular:
        least = np.abs(np.linalg.eigvalsh(system.A) + alpha).min()
        at_most(least, 2 * system.noise, "the least eigenvalue of a system said to be singular")
        return
    peer = system.solve_with_scikit_learn(alpha)
    peer_residual, peer_rounding = system.residual(peer, alpha)
    if inexact:
        at_most(model.tol * length, residual + rounding, "tol, beside the residual that warned")
        if problem.definite:
            limit = max(MAX_RATIO_TO_DIRECT * peer_residual, model.tol * length)
            at_most(residual, limit, "the residual, beside that of a direct solve")
        return
    at_most(residual, model.tol * length + rounding, "the residual of a fit that did not warn")
    if model.fit_intercept:
        exact = System.of(problem.centred, problem.weights, True)
        centred, small = exact.residual(x, alpha)
        at_most(
            centred,
            MAX_SILENT_ERROR * length + small,
            "the residual on centred data, with no warning",
        )
    own, errors, feature_norms = system.predict(
        x, problem.query_gram, problem.query_diagonal.values
    )
    close(predicted, own, 2 * errors + EPS * np.abs(own), "the intercept")
    if problem.definite and alpha > 2 * system.noise:
        # A residual r moves the weight vector by at most |r| / sqrt(alpha).
        apart = (residual + rounding + peer_residual + peer_rounding) / np.sqrt(alpha)
        expected, peer_errors, _ = system.predict(
            peer, problem.query_gram, problem.query_diagonal.values
        )
        tolerance = feature_norms * apart + 2 * errors + peer_errors
        close(predicted, expected, tolerance, "f(x) against scikit-learn's")


def check_ridge_search(name, rng, problem):
    alphas = [pick(rng, [1e-6, 1e-3]), 0.1, 10.0]
    one_out = len(problem.X) <= max(FEW_ROWS)
    splitter = LeaveOneOut() if one_out else KFold(3, shuffle=True, random_state=0)
    model = kc.KernelRidgeCV(
        alphas,
        cv=None if one_out else splitter,
        fit_intercept=pick(rng, [False, True]),
        **problem.kernel_parameters,
    )
    all_rows = np.arange(len(problem.X))
    with fitting(problem, model, problem.targets) as diagnostics:
        if is_rightly_refused(model, problem, min(alphas), diagnostics):
            return
        assert model.alpha_ == alphas[np.argmin(model.cv_errors_)]
        noise = System.of(problem, problem.weights, model.fit_intercept).noise
        # Any fold may warn where the least alpha leaves a residual of tol to rounding.
        may_warn = noise > model.tol * min(alphas) and not problem.linear
        if may_warn and diagnostics.take(f"{INEXACT}|{SINGULAR}"):
            return
        check_solution(model, problem, model.alpha_, diagnostics)

    residuals, tolerances = np.zeros((2, len(alphas), len(all_rows)))
    for train, test in splitter.split(all_rows):
        system = System.of(problem, problem.weights * np.isin(all_rows, train), model.fit_intercept)
        held_out = problem.gram.block(test, all_rows)
        for index, alpha in enumerate(alphas):
            x = np.linalg.lstsq(system.A + alpha * np.eye(len(system.A)), system.right, rcond=None)[
                0
            ]
            values, errors, feature_norms = system.predict(
                x, held_out, problem.gram.values[test, test]
            )
            residual = sum(system.residual(x, alpha)) + noise * np.linalg.norm(x)
            apart = (residual + model.tol * np.linalg.norm(system.right)) / np.sqrt(alpha)
            residuals[index, test] = values - problem.targets[test]
            tolerances[index, test] = (
                feature_norms * apart + 2 * errors if alpha > 2 * noise else 1e100
            )
            if problem.linear and alpha <= 2 * noise:
                fold = replace(problem.as_fitted(model), queries=problem.as_fitted(model).X[test])
                weights = problem.weights * np.isin(all_rows, train)
                values, errors = linear_ridge(fold, weights, alpha, model.fit_intercept)
                residuals[index, test] = values - problem.targets[test]
                tolerances[index, test] = errors + MAX_SOLVED_ERROR * np.abs(residuals[index, test])
    expected, tolerance = (
        np.sqrt(np.average(each**2, axis=1, weights=problem.weights))
        for each in (residuals, tolerances)
    )
    close(
        np.sqrt(model.cv_errors_),
        expected,
        tolerance + 4 * EPS * expected,
        "the root of cv_errors_",
    )


def check_landmark_ridge(name, rng, problem):
    """Its objective is no worse than that of scikit-learn's Ridge on the landmarks' features."""
    model = kc.NystroemRidge(
        pick(rng, [1e-6, 1e-2, 1.0]),
        fit_intercept=pick(rng, [False, True]),
        **draw_landmarks(rng, problem),
    )
    with fitting(problem, model, problem.targets) as diagnostics:
        assert not diagnostics.refused
    predicted = predictions(problem, model.predict)
    problem = problem.as_fitted(model)
    landmarks, y, weights = model.component_indices_, problem.targets, problem.weights
    inner = problem.gram.block(landmarks, landmarks)
    outer = problem.gram.block(np.arange(len(y)), landmarks)
    queries = problem.query_gram.block(np.arange(len(problem.queries)), landmarks)
    sums, errors = queries.times(model.dual_coef_)
    close(predicted, sums + model.intercept_, errors + EPS * np.abs(predicted), "f(x)")

    def objective(a, intercept):
        sums, errors = outer.times(a)
        residuals = np.abs(y - sums - intercept)
        errors = errors + len(y) * EPS * (np.abs(y) + abs(intercept))
        value = weights @ residuals**2 + model.alpha * a @ inner.values @ a
        rounding = (
            weights @ (errors * (2 * residuals + errors)) + model.alpha * inner.noise() * a @ a
        )
        return value, rounding

    values, vectors = np.linalg.eigh(inner.values)
    reliable = values > 2 * (inner.noise() + problem.input_noise * len(landmarks) / len(y))
    if not reliable.any():
        return
    whitener = vectors[:, reliable] / np.sqrt(values[reliable])
    features = outer.values @ whitener
    with quietly():
        peer = linear_model.Ridge(model.alpha, fit_intercept=model.fit_intercept, solver="svd")
        peer.fit(features, y, weights)
    ours, our_rounding = objective(model.dual_coef_, model.intercept_)
    theirs, their_rounding = objective(whitener @ peer.coef_, peer.intercept_)
    # The normal equations are solved with a backward error, whose square enters the objective.
    backward = (len(y) + len(landmarks)) * EPS * (weights @ problem.gram.values.diagonal())
    excess = (backward * np.linalg.norm(peer.coef_)) ** 2 / model.alpha
    at_most(ours, theirs + our_rounding + their_rounding + excess, "the objective")


def draw_landmarks(rng, problem):
    return problem.kernel_parameters | {
        "n_components": min(np.count_nonzero(problem.weights), pick(rng, [1, 5, 31, 33, 49, 130])),
        "landmarks": pick(rng, ["uniform", "pivoted"]),
        "random_state": int(rng.integers(100)),
    }
