"""Probabilities: a sigmoid for each pair of classes (Platt, 1999).

As in LIBSVM, a pair's first class has the probability 1 / (1 + exp(A f + B)).
"""

import numpy as np

from kernelcore._native import core
from kernelcore._types import Array
from kernelcore.svm import _pairs
from kernelcore.svm._base import Fitted
from kernelcore.svm._dual import Layout

FOLDS = 5
# In a pair of fewer samples, leaving some out can disturb the intercept enough to hide the signal.
_FEW_SAMPLES = 100
# Entries of the temporary arrays, whatever the numbers of samples and classes.
_BATCH_ENTRIES = 2**21


def deal_folds(layout: Layout, random: np.random.RandomState) -> Array:
    """Each sample's fold, dealt evenly within its class. A class's only sample has none."""
    hands = [
        random.permutation(size) % FOLDS if size > 1 else np.full(size, -1) for size in layout.sizes
    ]
    return np.concatenate(hands)


def calibrate(
    operator: core.Operator, whole: Fitted, models: list[Fitted], folds: Array, weights: Array
) -> tuple[Array, Array]:
    """A and B for each pair, from the decision values of models that did not see the samples."""
    sizes = np.diff(whole.starts)
    first, second = _pairs.pair_classes(len(sizes))
    values = np.empty_like(whole.lines)
    for fold, model in [*enumerate(models), (-1, whole)]:
        _decide(operator, model, np.flatnonzero(folds == fold), values)
    A, B = _fit_sigmoids(values, sizes, weights)

    # Probabilities must rise with the decision value. Platt's targets keep a small pair modest even
    # on its own training values; a large pair without signal gets its prior.
    lost = (A >= 0) & (sizes[first] + sizes[second] < _FEW_SAMPLES)
    if lost.any():
        _decide(operator, whole, np.arange(len(folds)), values)
        A[lost], B[lost] = (own[lost] for own in _fit_sigmoids(values, sizes, weights))
    mass = np.bincount(np.repeat(np.arange(len(sizes)), sizes), weights, len(sizes))
    flat, mass = A >= 0, np.maximum(mass, 1e-300)
    A[flat], B[flat] = -1e-6, (np.log(mass[second]) - np.log(mass[first]))[flat]
    absent = (sizes[first] == 0) | (sizes[second] == 0)
    A[absent], B[absent] = 0, 40.0 * np.sign(sizes[second] - sizes[first])[absent]
    return A, B


def _decide(operator: core.Operator, model: Fitted, positions: Array, values: Array) -> None:
    """values[line, position] = the model's decision value in that sample's pair of that line.

    They are found in float64: with many support vectors, float32's worst-case error is as large as
    the margin.
    """
    used = np.flatnonzero(model.lines.any(axis=0))
    coefficients = _pairs.coefficients(
        model.lines[:, used], np.diff(np.searchsorted(used, model.starts))
    )
    pairs = _pairs.pair_of_line(len(model.starts) - 1)
    step = max(1, _BATCH_ENTRIES // len(model.intercepts))
    for batch in (positions[i : i + step] for i in range(0, len(positions), step)):
        sums = operator.apply(coefficients, model.samples[batch], model.samples[used])
        own = pairs[np.searchsorted(model.starts, batch, side="right") - 1]
        values[:, batch] = (np.take_along_axis(sums, own, axis=1) + model.intercepts[own]).T


def _fit_sigmoids(values: Array, sizes: Array, weights: Array) -> tuple[Array, Array]:
    """Newton's method with step halving on the weighted log loss, for all pairs at once."""
    classes = len(sizes)
    first, second = _pairs.pair_classes(classes)
    label, pairs = np.repeat(np.arange(classes), sizes), _pairs.pair_of_line(classes)
    present, count = np.flatnonzero(sizes), len(first)
    starts = (np.cumsum(sizes) - sizes)[present]

    def total(terms: Array) -> Array:
        sums = np.add.reduceat(terms * weights, starts, axis=1)
        return np.bincount(pairs[present].T.ravel(), sums.ravel(), count)

    def spread(by_pair: Array) -> Array:
        return np.repeat(by_pair[pairs.T], sizes, axis=1)

    # Platt's targets: as if each class had one more sample of either label.
    mass = np.bincount(label, weights, classes)
    doubt = (1 / (np.maximum(mass, sizes) + 2))[label]
    targets = np.where(np.arange(classes - 1)[:, None] >= label, 1 - doubt, doubt)
    pair_mass = np.maximum(mass[first] + mass[second], 1e-300)
    scale = np.maximum(np.sqrt(total(values**2) / pair_mass), 1e-150)
    f = values / spread(scale)

    def evaluate(slope: Array, shift: Array) -> tuple[Array, Array]:
        z = spread(slope) * f + spread(shift)
        small = np.exp(-np.abs(z))
        loss = total(np.maximum(z, 0) + np.log(1 + small) - targets * z)
        return loss, np.where(z > 0, 1, small) / (1 + small)

    slope, shift = np.zeros(count), np.log((mass[first] + 1) / (mass[second] + 1))
    loss, p = evaluate(slope, shift)
    for _ in range(100):
        error, variance = p - targets, p * (1 - p)
        g_slope, g_shift, moment = total(error * f), total(error), variance * f
        ridge = 1e-12 * pair_mass
        h11, h12, h22 = total(moment * f) + ridge, total(moment), total(variance) + ridge
        determinant = np.maximum(h11 * h22 - h12**2, 1e-300)
        step = (
            np.array([h22 * g_slope - h12 * g_shift, h11 * g_shift - h12 * g_slope]) / determinant
        )
        if (step[0] * g_slope + step[1] * g_shift <= 1e-10 * pair_mass).all():
            break
        for _ in range(40):
            trial, p = evaluate(slope - step[0], shift - step[1])
            if not (worse := trial > loss + 1e-12 * pair_mass).any():
                break
            step[:, worse] /= 2
        slope, shift, loss = slope - step[0], shift - step[1], trial
    return -slope / scale, -shift
