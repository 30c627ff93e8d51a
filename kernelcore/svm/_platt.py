"""Probabilities: a sigmoid for each pair of classes (Platt, 1999).

As in LIBSVM, a pair's first class has the probability 1 / (1 + exp(A f + B)).
"""

import numpy as np

from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.svm import _pairs
from kernelcore.svm._base import Fitted
from kernelcore.svm._dual import Layout

FOLDS = 5
# In a pair of fewer samples, leaving some out can disturb the intercept enough to hide the signal.
_FEW_SAMPLES = 100


def deal_folds(layout: Layout, random: np.random.RandomState) -> Array:
    """Each sample's fold, dealt evenly within its class. A class's only sample has none."""
    hands = [
        random.permutation(size) % FOLDS if size > 1 else np.full(size, -1) for size in layout.sizes
    ]
    return np.concatenate(hands)


def may_lack_folds(layout: Layout) -> Array:
    """The samples for which `calibrate` may need the values of the model that was fitted on all."""
    sizes = layout.sizes
    return np.repeat((sizes == 1) | (sizes + sizes.min() < _FEW_SAMPLES), sizes)


def calibrate(
    whole: Fitted, models: list[Fitted], folds: Array, weights: Array
) -> tuple[Array, Array]:
    """A and B for each pair, from the decision values of models that did not see the samples.

    In place of coefficients, the models' lines hold each sample's decision value, less the
    intercept, in the pair of that line.
    """
    sizes = np.diff(whole.starts)
    first, second = _pairs.pair_classes(len(sizes))
    values = _decision_values(whole)
    for fold, model in enumerate(models):
        np.copyto(values, _decision_values(model), where=folds == fold)
    A, B = core.fit_sigmoids(values, weights, whole.starts, first, second)

    # Probabilities must rise with the decision value. Platt's targets keep a small pair modest even
    # on its own training values; a large pair without signal gets its prior.
    lost = (A >= 0) & (sizes[first] + sizes[second] < _FEW_SAMPLES)
    if lost.any():
        A[lost], B[lost] = core.fit_sigmoids(
            _decision_values(whole), weights, whole.starts, first[lost], second[lost]
        )
    mass = np.bincount(np.repeat(np.arange(len(sizes)), sizes), weights, len(sizes))
    flat, mass = A >= 0, np.maximum(mass, 1e-300)
    A[flat], B[flat] = -1e-6, (np.log(mass[second]) - np.log(mass[first]))[flat]
    absent = (sizes[first] == 0) | (sizes[second] == 0)
    A[absent], B[absent] = 0, 40.0 * np.sign(sizes[second] - sizes[first])[absent]
    return A, B


def _decision_values(model: Fitted) -> Array:
    values = _pairs.by_coefficient(model.intercepts, np.diff(model.starts))
    values += model.lines
    return values
