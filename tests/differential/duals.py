"""The dual problems of the five machines, stated from their definitions.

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

    machine: str
    rows: np.ndarray
    p: np.ndarray
    low: np.ndarray
    high: np.ndarray
    groups: list
    totals: list

    def variables(self, line):
        """The variables for one coefficient of each sample, and the factor that scaled them."""
        a = line[self.rows]
        if "SVR" in self.machine:
            a = np.where(self.high > 0, a.clip(min=0), a.clip(max=0))
        if self.machine != "NuSVC":
            return a, 1.0
        # The published coefficients are divided by the margin.
        margin = 2 * self.totals[0] / np.abs(a).sum()
        return self.snapped(a * margin, FEASIBILITY * np.abs(a * margin)), margin

    def snapped(self, a, distance):
        """`a`, with each variable that is this close to a bound moved onto it."""
        nearest = np.where(a - self.low < self.high - a, self.low, self.high)
        return np.where(np.abs(a - nearest) <= distance, nearest, a)

    def line(self, a, count):
        return np.bincount(self.rows, a, count)

    def gradient(self, gram, a):
        """K a + p, and a bound on its rounding."""
        sums, errors = gram.times(self.line(a, len(gram.values)))
        return sums[self.rows] + self.p, errors[self.rows] + 4 * EPS * np.abs(self.p)

    def extremes(self, a, gradient, errors):
        """For each group, the greatest slope that can fall and the least that can rise.

        Positive errors move the two apart, and negative ones together.
        """
        return [
            (
                (gradient + errors)[group & (a > self.low)].max(initial=-np.inf),
                (gradient - errors)[group & (a < self.high)].min(initial=np.inf),
            )
            for group in self.groups
        ]

    def gap(self, a, gradient, errors):
        return max(0.0, *(top - bottom for top, bottom in self.extremes(a, gradient, errors)))

    def least_product(self, gradient):
        """The least gradient'a over the feasible set of a NuSVC, by filling each group greedily."""
        total = 0.0
        for group, sign in zip(self.groups, (1, -1), strict=True):
            costs, room = sign * gradient[group], (self.high - self.low)[group]
            order = np.argsort(costs)
            filled = np.minimum(np.cumsum(room[order]), self.totals[0])
            total += costs[order] @ np.diff(filled, prepend=0)
        return total


def classification(machine, rows, signs, room, nu):
    low, high = (signs * room).clip(max=0), (signs * room).clip(min=0)
    if machine == "SVC":
        return Dual(machine, rows, -signs, low, high, [signs != 0], [0.0])
    half = nu * room.sum() / 2
    return Dual(machine, rows, 0 * signs, low, high, [signs > 0, signs < 0], [half, -half])


def regression(rows, y, room, *, epsilon=0.0, nu=None):
    signs = np.repeat([1.0, -1.0], len(rows))
    bounds = signs * np.tile(room, 2)
    box = np.tile(rows, 2), signs * epsilon - np.tile(y, 2), bounds.clip(max=0), bounds.clip(min=0)
    if nu is None:
        return Dual("SVR", *box, [signs != 0], [0.0])
    half = nu * room.sum() / 2
    return Dual("NuSVR", *box, [signs > 0, signs < 0], [half, -half])


def one_class(rows, room, nu):
    return Dual("OneClassSVM", rows, 0 * room, 0 * room, room, [room > 0], [nu * room.sum()])


def functions_of(model, labels):
    """(pair of classes, coefficient of each sample, intercept) for each decision function.

    The first class of a pair is the positive one. Other machines have the pair None.
    """
    lines = np.zeros((model.dual_coef_.shape[0], len(labels)))
    lines[:, model.support_] = dense(model.dual_coef_)
    if not hasattr(model, "classes_"):
        return [(None, lines[0], model.intercept_[0])]
    if len(model.classes_) == 2:
        return [((1, 0), lines[0], model.intercept_[0])]
    pairs = itertools.combinations(range(len(model.classes_)), 2)
    return [
        ((i, j), lines[j - 1] * (labels == i) + lines[i] * (labels == j), intercept)
        for (i, j), intercept in zip(pairs, model.intercept_, strict=True)
    ]


def solve_with_scikit_learn(dual, gram, targets, parameters):
    """Its fitted model and its coefficient for each sample, or None if it finds no solution.

    It gets one pair of classes and no zero weights, where it differs from us by design.
    """
    rows, first = np.unique(dual.rows, return_index=True)
    kind = getattr(svm, dual.machine)
    peer = kind(kernel="precomputed")
    peer.set_params(**{k: v for k, v in parameters.items() if k in peer.get_params()})
    y = dual.high[first] > 0 if "SVC" in dual.machine else targets[rows]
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
    line = np.zeros(len(targets))
    line[rows[peer.support_]] = peer.dual_coef_[0]
    return peer, line
