"""Count how often each guarantee fails on problems whose true risk is known exactly.

Every certificate may fail in a fraction delta of the trials, and an interval in 1 - coverage.
Nothing here depends on timing. The tests run a short version.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom, norm
from sklearn.base import BaseEstimator, ClassifierMixin
from tables import header, line

import kernelcore as kc


class Memoriser(ClassifierMixin, BaseEstimator):
    """Repeats the label of a value that it has seen, and otherwise says 0.

    With `fails_at`, it says 1 instead if it was given exactly that many samples.
    """

    def __init__(self, fails_at: int | None = None) -> None:
        self.fails_at = fails_at

    def fit(self, X: NDArray, y: NDArray) -> "Memoriser":
        self.labels_ = dict(zip(X[:, 0].tolist(), y.tolist(), strict=True))
        self.default_ = int(len(y) == self.fails_at)
        return self

    def predict(self, X: NDArray) -> NDArray:
        return np.array([self.labels_.get(value, self.default_) for value in X[:, 0].tolist()])


@dataclass(frozen=True)
class Problem:
    """`estimator` takes the number of samples, and `draw` a generator and that number."""

    estimator: Callable[[int], Any]
    draw: Callable[[np.random.Generator, int], tuple[NDArray, NDArray]]
    risk: Callable[[Any], float]
    tolerance: float | None = None


def _gaussians(shift: float) -> Problem:
    def draw(random: np.random.Generator, size: int) -> tuple[NDArray, NDArray]:
        y = random.choice([-1, 1], size)
        return random.normal(size=(size, 5)) + shift * np.outer(y, np.eye(5)[0]), y

    def risk(model: Any) -> float:
        w, b = model.coef_[0], model.intercept_[0]
        return norm.sf((shift * w[0] + np.array([b, -b])) / np.linalg.norm(w)).mean()

    return Problem(lambda size: kc.SVC(kernel="linear"), draw, risk)


def _noise(rate: float) -> Callable[[np.random.Generator, int], tuple[NDArray, NDArray]]:
    return lambda random, size: (random.normal(size=(size, 1)), 1 * (random.random(size) < rate))


def _parities(random: np.random.Generator, size: int) -> tuple[NDArray, NDArray]:
    values = random.integers(0, 200, size)
    return values[:, None], values % 2


def _line(random: np.random.Generator, size: int) -> tuple[NDArray, NDArray]:
    X = random.normal(size=(size, 1))
    return X, X[:, 0] + random.normal(size=size)


def _risk_of_line(model: Any) -> float:
    return 2 * norm.sf(1.5 / np.hypot(1, model.predict([[1]])[0] - 1))


PROBLEMS = {
    "two Gaussians": _gaussians(1),
    "two distant Gaussians": _gaussians(2.5),
    "pure noise, overfitted": Problem(
        lambda size: kc.SVC(C=1000, gamma=1e4), _noise(0.5), lambda model: 0.5
    ),
    "a memoriser on noise": Problem(lambda size: Memoriser(), _noise(0.3), lambda model: 0.3),
    "a memoriser on 200 values": Problem(
        lambda size: Memoriser(), _parities, lambda model: (100 - sum(model.labels_.values())) / 200
    ),
    "a learner that fails on all samples": Problem(
        Memoriser, _noise(0.1), lambda model: 0.9 if model.default_ else 0.1
    ),
    "regression": Problem(lambda size: kc.KernelRidge(), _line, _risk_of_line, tolerance=1.5),
}


def simulate(
    problem: Problem, size: int, trials: int, delta: float, method: str, with_unlabelled: bool
) -> NDArray:
    """Return the bound and the true risk of each trial, as two rows."""
    random, results = np.random.default_rng(size), []
    for _ in range(trials):
        result = kc.bounds.certified_fit(
            problem.estimator(size),
            *problem.draw(random, size),
            delta,
            unlabelled=problem.draw(random, size // 4)[0] if with_unlabelled else None,
            method=method,
            tolerance=problem.tolerance,
        )
        results.append((result.error_bound, problem.risk(result.model)))
    return np.transpose(results)


@dataclass(frozen=True)
class Population:
    """A finite list of equally likely groups, so that every error of a model can be counted.

    Row i has the feature `values[i]` and the class `y[i]`, and is in the group `owners[i]`.
    """

    values: NDArray
    y: NDArray
    owners: NDArray

    def draw(self, random: np.random.Generator, size: int) -> tuple[NDArray, NDArray, NDArray]:
        """Return the samples, labels and groups of `size` independent groups."""
        chosen = random.integers(0, self.owners.max() + 1, size)
        groups, rows = np.nonzero(chosen[:, None] == self.owners)
        return self.values[rows, None], self.y[rows], groups

    def risks(self, model: Any, labels: list[int]) -> list[float]:
        """Return the mean over groups of their error, and then of that of each class."""
        wrong, risks = model.predict(self.values[:, None]) != self.y, []
        for kept in np.ones(len(wrong), bool), *(self.y == label for label in labels):
            sizes = np.bincount(self.owners[kept])
            errors = np.bincount(self.owners[kept], wrong[kept])
            risks.append(np.mean(errors[sizes > 0] / sizes[sizes > 0]))
        return risks


def _population(sizes: NDArray, classes: NDArray, *, alike: bool = False) -> Population:
    """Make groups whose rows share a value and a class or, unless `alike`, have their own.

    A value has a class from `classes`. A fifth of the labels are drawn anew, and twice as many in
    groups of more than 3 rows.
    """
    random, owners = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    values = random.integers(0, len(classes), len(owners))
    is_noise = random.random(len(owners)) < np.where(sizes[owners] > 3, 0.4, 0.2)
    y = np.where(is_noise, random.choice(classes, len(owners)), classes[values])
    first = np.searchsorted(owners, owners) if alike else slice(None)
    return Population(values[first], y[first], owners)


_RARE, _SKEWED = 1 * (np.arange(50) < 3), np.repeat(np.arange(12), 40 // np.arange(1, 13))
_SIZES = np.minimum(np.random.default_rng(0).zipf(2, 600), 60)
POPULATIONS = {
    "a class of 6%": _population(np.ones(600, int), _RARE),
    "12 classes, most of them rare": _population(np.ones(600, int), _SKEWED),
    "groups of 1 to 60 rows": _population(_SIZES, np.arange(30) % 3),
    "groups of copies": _population(np.full(600, 4), np.arange(3000) % 2, alike=True),
}


def simulate_population(
    population: Population,
    size: int,
    trials: int,
    delta: float,
    method: str,
    with_unlabelled: bool,
    per_class: bool,
) -> NDArray:
    """Return each trial's least excess of a bound over its risk, which is negative in a failure."""
    random, excesses = np.random.default_rng(size), []
    has_groups = len(population.owners) > population.owners.max() + 1
    for _ in range(trials):
        X, y, groups = population.draw(random, size)
        options = {"groups": groups} if has_groups else {}
        if with_unlabelled:
            options["unlabelled"], _, new_groups = population.draw(random, size // 4)
            options["unlabelled_groups"] = size + new_groups if has_groups else None
        result = kc.bounds.certified_fit(
            Memoriser(), X, y, delta, method=method, per_class=per_class, **options
        )
        bounds = result.class_bounds or {}
        risks = population.risks(result.model, list(bounds))
        excesses.append(min(np.subtract([result.error_bound, *bounds.values()], risks)))
    return np.array(excesses)


def interval_misses(size: int, trials: int, coverage: float, *, intercept: bool) -> int:
    """Count the new targets outside their intervals, for a poor model of skewed, uneven noise."""
    random, misses = np.random.default_rng(size), 0
    model = kc.KernelRidge(1e-3, kernel="rbf", gamma=5, fit_intercept=intercept)
    for _ in range(trials):
        X = random.normal(size=(size + 1, 2))
        y = 3 + X[:, 0] * random.exponential(size=size + 1)
        low, high = kc.bounds.prediction_interval(model.fit(X[1:], y[1:]), X[:1], coverage)
        misses += not low[0] <= y[0] <= high[0]
    return misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=1000, help="the number of samples or groups")
    parser.add_argument("--delta", type=float, default=0.05)
    arguments = parser.parse_args()
    # A few of the one-dimensional samples coincide in float32, in which they are compared.
    warnings.filterwarnings("ignore", ".* unlabelled samples are training samples too")
    warnings.filterwarnings("ignore", "The certified model never saw the labels")
    trials, size, delta = arguments.trials, arguments.rows, arguments.delta
    variants, counts = list(product(["ladder", "holdout"], [False, True])), []
    print(header("problem", *(name + ", unlabelled" * flag for name, flag in variants)))
    for name, problem in PROBLEMS.items():
        results = (simulate(problem, size, trials, delta, *variant) for variant in variants)
        counts += (failures := [int((risks > bounds).sum()) for bounds, risks in results])
        print(line(name, *(f"{count / trials:.1%}" for count in failures)), flush=True)
    for (name, population), per_class in product(POPULATIONS.items(), [False, True]):
        results = (
            simulate_population(population, size, trials, delta, *variant, per_class)
            for variant in variants
        )
        counts += (failures := [int((excesses < 0).sum()) for excesses in results])
        shares = (f"{count / trials:.1%}" for count in failures)
        print(line(name + ", per class" * per_class, *shares), flush=True)
    for intercept in (False, True):
        counts.append(interval_misses(199, trials, 1 - delta, intercept=intercept))
        print(f"Intervals with fit_intercept={intercept} miss {counts[-1] / trials:.1%}.")
    if max(counts) > binom.ppf(1 - 0.001 / len(counts), trials, delta):
        raise SystemExit("A guarantee failed more often than sampling error explains.")


if __name__ == "__main__":
    main()
