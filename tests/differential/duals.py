"""The dual problems of the five SVMs, stated from their definitions.

minimise a'Ka / 2 + p'a, subject to low <= a <= high and a fixed sum within each group
"""

import itertools
from dataclasses import dataclass

import numpy as np
from differential.checks import quietly
from differential.rounding import EPS
from reference import dense
from sklearn import svm

# Sums of coefficients, and coefficients that were rescaled, are trusted to this relative error. It
# is more than EPS for each step that a fit may take.
FEASIBILITY = 1e6 * EPS


@dataclass(frozen=True)
class Dual:
    """Variable i belongs to the sample rows[i]. A regressor has two variables for each sample."""

    svm_type: str
    rows: np.ndarray
    p: np.ndarray
    low: np.ndarray
    high: np.ndarray
    groups: list
    totals: list

    def variables(self, coef):
        """The variables for one coefficient of each sample, and the factor that scaled them."""
        a = coef[self.rows]
        if "SVR" in self.svm_type:
            a = np.where(self.high > 0, a.clip(min=0), a.clip(max=0))
        if self.svm_type != "NuSVC":
            return a, 1.0
        # The published coefficients are divided by the margin.
        margin = 2 * self.totals[0] / np.abs(a).sum()
        return self.snapped(a * margin, FEASIBILITY * np.abs(a * margin)), margin

    def snapped(self, a, distance):
        """`a`, with each variable that is this close to a bound moved onto it."""
        nearest = np.where(a - self.low < self.high - a, self.low, self.high)
        return np.where(np.abs(a - nearest) <= distance, nearest, a)

    def sample_coef(self, a, count):
        """Sum the variables of each sample, which gives its dual coefficient."""
        return np.bincount(self.rows, a, count)

    def gradient(self, gram, a):
        """K a + p, and a bound on its rounding."""
        sums, errors = gram.times(self.sample_coef(a, len(gram.values)))
        return sums[self.rows] + self.p, errors[self.rows] + 4 * EPS * np.abs(self.p)

    def kkt_thresholds(self, a, gradient, errors):
        """Return, for each group, the two gradients whose difference is the KKT gap.

        The first is the greatest among the variables that can decrease, and the second is the least
        among those that can increase. Positive errors move the two apart, and negative ones
        together.
        """
        return [
            (
                (gradient + errors)[group & (a > self.low)].max(initial=-np.inf),
                (gradient - errors)[group & (a < self.high)].min(initial=np.inf),
            )
            for group in self.groups
        ]

    def gap(self, a, gradient, errors):
        return max(
            0.0,
            *(largest - smallest for largest, smallest in self.kkt_thresholds(a, gradient, errors)),
        )

    def min_product(self, gradient):
        """The least gradient'a over the feasible set of a NuSVC, by filling each group greedily."""
        total = 0.0
        for group, sign in zip(self.groups, (1, -1), strict=True):
            costs, upper_bounds = sign * gradient[group], (self.high - self.low)[group]
            order = np.argsort(costs)
            filled = np.minimum(np.cumsum(upper_bounds[order]), self.totals[0])
            total += costs[order] @ np.diff(filled, prepend=0)
        return total


def classification(svm_type, rows, signs, upper_bounds, nu):
    low, high = (signs * upper_bounds).clip(max=0), (signs * upper_bounds).clip(min=0)
    if svm_type == "SVC":
        return Dual(svm_type, rows, -signs, low, high, [signs != 0], [0.0])
    half = nu * upper_bounds.sum() / 2
    return Dual(svm_type, rows, 0 * signs, low, high, [signs > 0, signs < 0], [half, -half])


def regression(rows, y, upper_bounds, *, epsilon=0.0, nu=None):
    signs = np.repeat([1.0, -1.0], len(rows))
    bounds = signs * np.tile(upper_bounds, 2)
    box = np.tile(rows, 2), signs * epsilon - np.tile(y, 2), bounds.clip(max=0), bounds.clip(min=0)
    if nu is None:
        return Dual("SVR", *box, [signs != 0], [0.0])
    half = nu * upper_bounds.sum() / 2
    return Dual("NuSVR", *box, [signs > 0, signs < 0], [half, -half])


def one_class(rows, upper_bounds, nu):
    return Dual(
        "OneClassSVM",
        rows,
        0 * upper_bounds,
        0 * upper_bounds,
        upper_bounds,
        [upper_bounds > 0],
        [nu * upper_bounds.sum()],
    )


def decision_functions(model, labels):
    """(pair of classes, coefficient of each sample, intercept) for each decision function.

    The first class of a pair is the positive one. Other SVMs have the pair None. The intercepts
    refer to the origin of the fit.
    """
    coef_rows = np.zeros((model.dual_coef_.shape[0], len(labels)))
    coef_rows[:, model.support_] = dense(model.dual_coef_)
    intercepts = model._expansion().intercepts
    if not hasattr(model, "classes_"):
        return [(None, coef_rows[0], intercepts[0])]
    if len(model.classes_) == 2:
        return [((1, 0), coef_rows[0], intercepts[0])]
    pairs = itertools.combinations(range(len(model.classes_)), 2)
    return [
        ((i, j), coef_rows[j - 1] * (labels == i) + coef_rows[i] * (labels == j), intercept)
        for (i, j), intercept in zip(pairs, intercepts, strict=True)
    ]


def solve_with_scikit_learn(dual, gram, targets, parameters):
    """Its fitted model and its coefficient for each sample, or None if it finds no solution.

    It gets one pair of classes and no zero weights, where it differs from us by design.
    """
    rows, first = np.unique(dual.rows, return_index=True)
    kind = getattr(svm, dual.svm_type)
    peer = kind(kernel="precomputed")
    peer.set_params(**{k: v for k, v in parameters.items() if k in peer.get_params()})
    y = dual.high[first] > 0 if "SVC" in dual.svm_type else targets[rows]
    weights = (dual.high - dual.low)[first] / parameters.get("C", 1)
    K = gram.values[np.ix_(rows, rows)]
    # LIBSVM stores the matrix in float32.
    if np.abs(K).max() > np.sqrt(np.finfo(np.float32).max):
        return None
    with quietly():
        try:
            peer.fit(K, y, sample_weight=weights)
        except ValueError:  # Its coefficients are not finite.
            return None
    coef = np.zeros(len(targets))
    coef[rows[peer.support_]] = peer.dual_coef_[0]
    return peer, coef
