"""Checks of the support vector machines and of their searches."""

import copy
from dataclasses import replace

import numpy as np
from differential import duals
from differential.checks import at_most, check_expansion, close, fitting, predictions
from differential.data import pick
from differential.duals import FEASIBILITY
from differential.rounding import EPS, EPS32
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score

import kernelcore as kc

MAX_ITER, PEER_MAX_ITER = 300_000, 10_000
# The solver aims this fraction below tol, and lets its gradients drift by less than that.
DRIFT = 0.05
# However bad the rounding, a gap of this fraction of the margin or the targets needs a warning.
MAX_SILENT_ERROR = 0.1
UNCONVERGED = "ConvergenceWarning: Solver"
NO_MARGIN = "no margin"


def check_svm(name, rng, problem):
    model = getattr(kc, name)(**problem.kernel_parameters, **draw_parameters(name, rng, problem))
    with fitting(problem, model, targets_for(model, problem)) as diagnostics:
        if name == "NuSVC" and diagnostics.take(NO_MARGIN):
            check_that_no_margin_is_lost(model, problem, diagnostics.refused)
        if diagnostics.refused:
            return
        if name == "OneClassSVM" and diagnostics.take("surround the origin"):
            check_that_the_origin_is_surrounded(model, problem)
        warned = diagnostics.take(UNCONVERGED)
        assert warned or not model.fit_status_, "it stopped short and did not warn"
        # The folds behind the probabilities may stop short where the model itself does not.
        assert model.fit_status_ or not warned or getattr(model, "probability", False) is True
        check_fitted_svm(model, problem)


def check_search(name, rng, problem):
    """The model of every fold and candidate must be optimal, and have the score that is listed."""
    parameters = draw_parameters(name.removesuffix("CV"), rng, problem)
    parameters |= problem.kernel_parameters | {"Cs": [parameters.pop("C"), 0.3]}
    for unused in ("probability", "random_state"):
        parameters.pop(unused, None)
    if gamma := parameters.pop("gamma", None):
        parameters["gammas"] = [gamma, gamma / 4]
    # The first two rows are never held out, so that every fold trains on two classes.
    all_rows, others = np.arange(len(problem.X)), np.arange(2, len(problem.X))
    tests = np.array_split(rng.permutation(others), 2)
    splits = [(np.setdiff1d(all_rows, test), test) for test in tests]
    if any(np.count_nonzero(problem.weights[test]) < 2 for test in tests):
        problem = replace(problem, sample_weight=None)
    if name == "SVRCV" and len(others) < 4:
        splits = [(all_rows[:2], others)]
    models = []

    def number_of_model(model, X, y, sample_weight=None):
        models.append(copy.deepcopy(model))
        return len(models) - 1

    search = getattr(kc, name)(cv=splits, **parameters)
    spy = clone(search).set_params(scoring=number_of_model, refit=False)
    y = targets_for(search, problem)
    for each in (spy, search):
        with fitting(problem, each, y) as diagnostics:
            warned = diagnostics.take(UNCONVERGED)
    assert warned == any(model.fit_status_ for model in [*models, search.best_estimator_])

    by_gamma = {None: problem}
    for gamma in parameters.get("gammas", []):
        by_gamma[gamma] = replace(problem, kernel=clone(problem.kernel).set_params(gamma=gamma))
    metric = accuracy_score if name == "SVCCV" else r2_score
    for index, candidate in enumerate(search.cv_results_["params"]):
        for fold, (train, test) in enumerate(splits):
            model = models[int(spy.cv_results_[f"split{fold}_test_score"][index])]
            assert candidate["C"] == model.C
            weights = problem.weights * np.isin(all_rows, train)
            check_fitted_svm(model, by_gamma[candidate.get("gamma")].reweighted(weights))
            predicted = model.predict(problem.training_input())[test]
            score = metric(y[test], predicted, sample_weight=problem.weights[test])
            listed = search.cv_results_[f"split{fold}_test_score"][index]
            close(listed, score, 4 * len(test) * EPS * (1 + abs(score)), "a fold's score")
    assert search.best_index_ == search.cv_results_["mean_test_score"].argmax()
    assert search.best_params_["C"] == search.best_estimator_.C
    check_fitted_svm(search.best_estimator_, by_gamma[search.best_params_.get("gamma")])


def draw_parameters(name, rng, problem):
    parameters = {
        "tol": pick(rng, [1e-2, 1e-3, 1e-3, 1e-5, 1e-7]),
        "shrinking": pick(rng, [True, True, False]),
        "cache_size": pick(rng, [200, 200, 0.5, 0.01]),
        "max_iter": pick(rng, [MAX_ITER] * 9 + [10]),
    }
    if name in ("SVC", "SVR", "NuSVR"):
        huge = [1e5, 1e8] * 3 if len(problem.X) < 50 else []
        parameters["C"] = pick(rng, [1e-3, 0.1, 1.0, 1.0, 10.0, 300.0, *huge])
    if name == "SVR":
        parameters["epsilon"] = pick(rng, [0.0, 0.1, 0.5, 10.0])
    if name in ("NuSVC", "NuSVR", "OneClassSVM"):
        parameters["nu"] = pick(rng, [0.01, 0.1, 0.3, 0.6, 0.95])
    if "SVC" in name:
        parameters["class_weight"] = pick(rng, [None, None, "balanced", {1: 7.0}])
        if rng.random() < (0.4 if parameters["class_weight"] else 0.2):
            parameters |= {"probability": True, "random_state": 0}
    if name == "NuSVC":
        mass = np.bincount(problem.labels, class_weighted(problem, parameters["class_weight"]))
        mass = mass[mass > 0]
        parameters["nu"] *= float(2 * mass.min() / (mass.min() + mass.max()))
    return parameters


def targets_for(model, problem):
    return problem.labels if "SVC" in type(model).__name__ else problem.targets


def class_weighted(problem, class_weight):
    mass = np.bincount(problem.labels, problem.weights)
    factors = np.ones(len(mass))
    if class_weight == "balanced":
        factors[mass > 0] = mass.sum() / np.count_nonzero(mass) / mass[mass > 0]
    elif class_weight:
        factors[list(class_weight)] = list(class_weight.values())
    return problem.weights * factors[problem.labels]


def dual_of(model, problem, pair, coef=None):
    """None for a pair in which a class has no weight."""
    name = type(model).__name__
    weights = class_weighted(problem, getattr(model, "class_weight", None))
    upper_bounds = getattr(model, "C", 1.0) * weights
    rows = np.flatnonzero(upper_bounds)
    if name == "OneClassSVM":
        return duals.one_class(rows, upper_bounds[rows], model.nu)
    if name == "SVR":
        return duals.regression(
            rows, problem.targets[rows], upper_bounds[rows], epsilon=model.epsilon
        )
    if name == "NuSVR":
        # Where |a|_1 stays below its limit, the tube has no width and the limit plays no part.
        slack = np.abs(coef).sum() < (1 - FEASIBILITY) * model.nu * upper_bounds.sum()
        nu = None if slack else model.nu
        return duals.regression(rows, problem.targets[rows], upper_bounds[rows], nu=nu)
    rows = rows[np.isin(problem.labels[rows], pair)]
    signs = np.where(problem.labels[rows] == pair[0], 1.0, -1.0)
    if len(set(signs)) < 2:
        return None
    return duals.classification(name, rows, signs, upper_bounds[rows], getattr(model, "nu", None))


def check_fitted_svm(model, problem):
    functions = duals.decision_functions(model, problem.labels)
    decisions = check_predictions(model, problem, functions)
    problem = problem.as_fitted(model)
    max_gap, tols, stalls = 0.0, [], []
    for (pair, coef, intercept), values in zip(functions, decisions.T, strict=True):
        dual = dual_of(model, problem, pair, coef)
        if dual is None:
            assert not coef.any(), "a class of zero weight has support vectors"
        elif dual.svm_type == "NuSVC" and not coef.any():
            max_gap = np.inf  # A pair without a margin does not publish its solution.
            stalls.append(True)
        else:
            gap, rounding = check_optimality(model, problem, dual, coef, intercept)
            max_gap = max(max_gap, gap)
            tols.append(effective_tol(model, dual))
            stalls.append(rounding > DRIFT * tols[-1])
            if problem.definite:
                compare_with_scikit_learn(model, problem, dual, coef, values, gap)
            if type(model).__name__ != dual.svm_type:
                max_gap = np.inf  # The gap of a NuSVR may be that of either statement.
    at_most(model.kkt_gap_, max_gap + DRIFT * model.tol, "kkt_gap_ against the true gap")
    if model.fit_status_:
        cut_short = np.max(model.n_iter_) >= model.max_iter
        assert cut_short or any(stalls), f"it stalled at {model.kkt_gap_:.3g}, far above rounding"


def effective_tol(model, dual):
    """The tolerance shrinks with a tiny nu."""
    if dual.svm_type in ("NuSVC", "OneClassSVM"):
        return model.tol * min(1, np.abs(dual.totals).sum())
    return model.tol


def check_optimality(model, problem, dual, coef, intercept):
    """Gives an upper bound on the KKT gap, and the greatest rounding of a gradient."""
    a, scale = dual.variables(coef)
    assert np.count_nonzero(a) == np.count_nonzero(coef), "a row of zero weight has a coefficient"
    slack = 4 * EPS * (dual.high - dual.low)
    at_most(np.maximum(a - dual.high, dual.low - a), slack, "the distance from the box")
    # Each step rounds its two variables, which may have been as large as their bounds.
    drift = (len(a) + np.max(model.n_iter_)) * slack.max()
    for group, total in zip(dual.groups, dual.totals, strict=True):
        close(a[group].sum(), total, drift + FEASIBILITY * abs(total), "the coefficients' sum")
    published, a = a, dual.snapped(a, np.minimum(slack, 4 * EPS * np.abs(a)))

    gradient, errors = dual.gradient(problem.gram, a)
    if dual.svm_type == "NuSVC":  # The margin was recovered from a sum of the coefficients.
        errors = errors + FEASIBILITY * np.abs(gradient)
    # If each of NuSVR's two groups has some gap, the two as one group have at most twice that.
    factor = 1 if type(model).__name__ == dual.svm_type else 2
    tol, min_gap = effective_tol(model, dual), dual.gap(a, gradient, -errors) / factor
    at_most(min_gap, model.kkt_gap_ + DRIFT * model.tol, "the true gap against kkt_gap_")
    if not model.fit_status_:
        at_most(min_gap, tol, "the gap of a fit that did not warn")
    if not model.fit_status_ and problem.linear and dual.svm_type in ("SVC", "SVR", "NuSVR"):
        exact, small = dual.gradient(problem.centred.gram, a)
        limit = tol + MAX_SILENT_ERROR * np.abs(dual.p).max()
        at_most(dual.gap(a, exact, -small), limit, "the gap on centred data, with no warning")

    margin_of_error = errors + (factor - 1) * model.kkt_gap_ + DRIFT * model.tol
    check_intercept(model, dual, a, gradient, margin_of_error, intercept, scale)
    if dual.svm_type == "OneClassSVM" and not model.fit_status_:
        rejected = model.predict(problem.training_input())[dual.rows] < 0
        clear = errors < DRIFT * tol
        fraction = dual.high[rejected & clear].sum() / dual.high.sum()
        at_most(fraction, model.nu * (1 + FEASIBILITY), "the fraction of rejected training rows")
    return max(dual.gap(each, gradient, errors) for each in (a, published)), errors.max()


def check_intercept(model, dual, a, gradient, errors, intercept, scale):
    """Each group's multiplier lies between its two KKT thresholds."""
    ends = [
        dual.kkt_thresholds(each, gradient, sign * errors)
        for each in (a, dual.snapped(a, FEASIBILITY * np.abs(a).max()))
        for sign in (1, -1)
    ]
    lower, upper = np.min(ends, axis=(0, 2)), np.max(ends, axis=(0, 2))
    rho = -intercept * scale
    if dual.svm_type == "OneClassSVM":  # Rows within the tolerance of the boundary are inside.
        lower -= max(effective_tol(model, dual), model.kkt_gap_)
    if dual.svm_type != "NuSVC":
        lower, upper = lower.mean(), upper.mean()
    elif model.fit_status_:  # The margin of an early iterate may have either sign.
        return
    else:
        rho += np.array([scale, -scale])
    at_most(np.maximum(lower - rho, rho - upper), 0, "the error of the intercept")


def compare_with_scikit_learn(model, problem, dual, coef, values, gap):
    """For feasible a and b, convexity gives f(a) - f(b) <= gap(a) |a - b|_1 / 2."""
    parameters = {k: v for k, v in model.get_params().items() if k in ("C", "nu", "epsilon")}
    parameters |= {"tol": effective_tol(model, dual), "max_iter": PEER_MAX_ITER}
    if type(model).__name__ != dual.svm_type:
        parameters["epsilon"] = 0.0
    solved = duals.solve_with_scikit_learn(dual, problem.gram, problem.targets, parameters)
    if (
        solved is None
        or solved[0].fit_status_
        or (dual.svm_type == "NuSVC" and not solved[1].any())
    ):
        return
    peer, peer_coef = solved
    (a, scale), (b, peer_scale) = dual.variables(coef), dual.variables(peer_coef)
    # LIBSVM's own solution is infeasible if it divided by a margin that is noise, or has no tube.
    sums = np.array([b[group].sum() for group in dual.groups])
    if np.abs(sums - dual.totals).max() > FEASIBILITY * np.abs(b).sum():
        return
    if (np.maximum(b - dual.high, dual.low - b) > FEASIBILITY * (dual.high - dual.low)).any():
        return
    if model.fit_status_ and model.max_iter == MAX_ITER:
        easy = dual.gap(b, *dual.gradient(problem.gram, b)) <= effective_tol(model, dual) < gap
        assert not easy, f"it gave up where scikit-learn took {peer.n_iter_} steps"

    (ours, our_errors), (theirs, their_errors) = (dual.gradient(problem.gram, c) for c in (a, b))
    K, count = problem.gram.values, len(coef)
    float32_error = EPS32 * (np.abs(K) @ np.abs(dual.sample_coef(b, count)))[dual.rows]
    peer_gap = peer.tol + 2 * (float32_error + their_errors).max()
    moved = np.abs(a - b).sum() / 2
    # f(a) - f(b) is the mean of the two gradients times a - b. The sums are not exactly equal.
    difference = (ours + theirs) @ (a - b) / 2
    unequal = sum(abs((a - b)[group].sum()) for group in dual.groups)
    rounding = (our_errors + their_errors) @ np.abs(a - b)
    rounding += (unequal + FEASIBILITY * moved) * (np.abs(ours) + np.abs(theirs)).max()
    at_most(difference, gap * moved + rounding, "our objective less scikit-learn's")
    at_most(-difference, peer_gap * moved + rounding, "scikit-learn's objective less ours")

    # Likewise |w_a - w_b|^2 <= (gap(a) + gap(b)) |a - b|_1 / 2. The two functions agree up to the
    # gaps at a variable that is free in both. Without one, the intercept is not unique.
    apart = np.sqrt((gap + peer_gap) * moved + 2 * rounding)
    inside = np.minimum(np.minimum(a, b) - dual.low, dual.high - np.maximum(a, b))
    free = inside > FEASIBILITY * np.abs(a).max()
    if not all((free & group).any() for group in dual.groups) or model.fit_status_:
        return
    queries, own = problem.query_gram, problem.query_diagonal
    squares = own.values[:, None] + K.diagonal() - 2 * queries.values
    squares += own.errors[:, None] + problem.gram.errors.diagonal() + 2 * queries.errors
    nearest = [squares[:, dual.rows[free & group]].min(axis=1) for group in dual.groups]
    tolerance = apart * np.sqrt(np.abs(nearest)).mean(axis=0) + gap + peer_gap + 2 * model.tol
    tolerance += queries.times(
        np.abs(dual.sample_coef(a, count)) + np.abs(dual.sample_coef(b, count))
    )[1]
    method = getattr(peer, "decision_function", peer.predict)
    expected = method(queries.values[:, np.unique(dual.rows)])
    close(values * scale, expected * peer_scale, tolerance, "f(x) against scikit-learn's")


def check_that_no_margin_is_lost(model, problem, refused):
    """Any w along which the reduced convex hulls lie apart proves that there is a margin."""
    if not problem.definite:
        return
    if refused:
        classes = range(problem.labels.max() + 1)
        pairs = [(i, j) for i in classes for j in classes if i < j]
    else:
        functions = duals.decision_functions(model, problem.labels)
        pairs = [pair for pair, coef, _ in functions if not coef.any()]
    parameters = {"nu": model.nu, "tol": 1e-9, "max_iter": PEER_MAX_ITER}
    for dual in filter(None, (dual_of(model, problem, pair) for pair in pairs)):
        solved = duals.solve_with_scikit_learn(dual, problem.gram, problem.targets, parameters)
        if solved is None or not solved[1].any():
            continue
        b, _ = dual.variables(solved[1])
        gradient, errors = dual.gradient(problem.gram, b)
        separation = dual.min_product(gradient - np.where(dual.high > 0, errors, -errors))
        if separation > 0:
            # The optimal |w|^2 is at least separation^2 / b'Kb, and at most the margin times |a|_1.
            margin = separation**2 / (gradient @ b + errors @ np.abs(b)) / (2 * dual.totals[0])
            at_most(margin, 4 * errors[b != 0].max(), "the margin of a pair said to have none")


def check_that_the_origin_is_surrounded(model, problem):
    """Some samples lie on opposite sides, and the support vectors' mean score is within the gap."""
    [(_, coef, _)] = duals.decision_functions(model, problem.labels)
    dual, gram = dual_of(model, problem, None), problem.gram
    least = (gram.values - gram.errors)[np.ix_(dual.rows, dual.rows)].min()
    at_most(least, 0, "the least kernel value of samples said to surround the origin")
    sums, errors = gram.times(coef)
    limit = 2 * max(effective_tol(model, dual), model.kkt_gap_)
    at_most(coef @ (sums - errors) / coef.sum(), limit, "the mean score, said to be zero")


def check_predictions(model, problem, functions):
    """Gives the value of each decision function for each query."""
    coef_rows = np.transpose([coef for _, coef, _ in functions])
    paired = copy.copy(model)
    if len(functions) > 1:
        paired.set_params(decision_function_shape="ovo")
    method = getattr(paired, "decision_function", paired.predict)
    decisions = predictions(problem, method).reshape(-1, len(functions))
    check_expansion(decisions, model, problem, coef_rows)

    if getattr(model, "probability", False) is True and model.class_weight is not None:
        check_probabilities(model, problem)
    if isinstance(model, kc.OneClassSVM):
        winners = np.where(decisions[:, 0] >= 0, 1, -1)
    elif not hasattr(model, "classes_"):
        return decisions
    elif model.probability is True and model.class_weight is None:
        winners = check_probabilities(model, problem).argmax(axis=1)
    elif len(functions) == 1:
        winners = (decisions[:, 0] >= 0).astype(int)
    else:
        votes = np.zeros((len(decisions), len(model.classes_)))
        for ((i, j), _, _), values in zip(functions, decisions.T, strict=True):
            votes[:, i] += values > 0
            votes[:, j] += values <= 0
        winners = votes.argmax(axis=1)
    assert_array_equal(model.predict(problem.query_input()), winners, "predict is not the vote")
    predictions(problem, model.predict)
    return decisions


def check_probabilities(model, problem):
    probabilities = predictions(problem, model.predict_proba)
    at_most(-probabilities, 0, "minus a probability")
    close(probabilities.sum(axis=1), np.ones(len(probabilities)), 8 * EPS, "their sum")
    # Queries are drawn like the training rows, so calibrated probabilities average to the frequency
    # of the class. Five standard errors leave a chance below one in a million.
    rows, queries = len(problem.X), len(problem.queries)
    fraction = np.mean(problem.labels == 1)
    plain = problem.sample_weight is None and len(model.classes_) == 2 and not model.fit_status_
    if plain and min(rows, queries) * min(fraction, 1 - fraction) >= 10:
        error = np.sqrt(fraction * (1 - fraction) * (1 / rows + 1 / queries))
        close(probabilities[:, 1].mean(), fraction, 5 * error, "the mean probability")
    return probabilities
