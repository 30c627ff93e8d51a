"""How real targets and labels enter the loss of a batch, which _batch.py describes."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr

from kernelcore._validation.types import Array
from kernelcore.tabular._batch import BatchPosterior

# The leave-one-out loss overfits small tables. It has half of its full share at this many rows.
_HALF_SHARE_ROWS = 1500
_REGRESSION_SHARE, _CLASSIFICATION_SHARE = 0.8, 0.45
# The prior variance of a classifier's intercept.
_INTERCEPT_VARIANCE = 4.0
# The probit function of f / sqrt(8 / pi) stands for the logistic function of f.
_PROBIT_VARIANCE = 8 / math.pi
# Each batch updates its sites this often, each time by this share of the full update.
_ROUNDS, _DAMPING = 2, 0.8
# A row whose label had a smaller error than the first enters a batch with a chance in proportion to
# that error, but of at least the second.
_EASY_ERROR, _MIN_CHANCE = 0.1, 0.2
# Up to about this many distinct rows, repeats that always agree may just have a certain target.
_FEW_ROWS = 20
_SIGNS = np.array([[1.0], [-1.0]])


def weight_unit(weights: Array, disagrees: Array) -> float:
    """Return the weight of one observation, given that of each distinct row.

    Repeats are independent observations if their targets sometimes disagree. If those of many rows
    never do, they are copies or a weight in some unit, and the mean row counts as one observation.
    """
    are_copies = max(0, 1 - 10 * weights[disagrees].sum() / weights.sum())
    return float(weights.mean() ** (are_copies * len(weights) / (len(weights) + _FEW_ROWS)))


class Batch(NamedTuple):
    """Some rows, the number of rows that each stands for, and the class that they are to tell."""

    rows: Array
    multiples: Array
    label: int = 0


class Likelihood(ABC):
    # The first log variances of the rough term, the smooth term and the noise.
    start: tuple[float, float, float]

    def draw(self, candidates: Array, size: int, rng: np.random.Generator) -> Batch:
        """Make a batch of at most `size` of the first candidates."""
        return Batch(rows := candidates[:size], np.ones(len(rows)))

    @abstractmethod
    def slopes(self, K: Array, noise: float, batch: Batch) -> tuple[Array, float]:
        """Return the loss's derivatives in the covariance K, which may change, and in the noise."""


class Gaussian(Likelihood):
    """Each row has the weighted mean of its targets, and their sum of squares about that mean."""

    start = -0.7, -0.7, -1.5

    def __init__(self, means: Array, weights: Array, scatter: Array) -> None:
        self._means, self._weights, self._scatter = means, weights, scatter
        # Repeats that agree exactly are copies or a weight, and no sign that the noise is small.
        self._repeats = np.where(scatter > 0, np.maximum(weights - 1, 0), 0)
        self._share = _REGRESSION_SHARE * len(means) / (len(means) + _HALF_SHARE_ROWS)

    def slopes(self, K: Array, noise: float, batch: Batch) -> tuple[Array, float]:
        rows, weights = batch.rows, self._weights[batch.rows]
        posterior = BatchPosterior(K, noise / weights, self._means[rows])
        # The leave-one-out loss is half the logarithm of the mean squared error, for each row.
        errors = posterior.a / posterior.d
        W = posterior.loss_slopes(
            self._share, -weights * errors / (np.mean(weights * errors**2) + 1e-30)
        )
        within = (self._repeats[rows].sum() - self._scatter[rows].sum() / noise) / (2 * noise)
        return W, W.diagonal() @ (1 / weights) + within


class Probit(Likelihood):
    """Each batch tells one class from the rest, by expectation propagation.

    `counts` has the weight of each class in each row. A row has one Gaussian site for the class and
    one for the rest, which all its repeats share. The sites are kept from batch to batch, so two
    rounds of updates are enough. Laplace's approximation would make the kernel far too smooth on
    noisy labels.
    """

    start = 1.0, 1.0, -3.0

    def __init__(self, counts: Array) -> None:
        self._totals, self._hits = counts.sum(axis=1), counts.T[int(counts.shape[1] == 2) :]
        shares = (self._hits.sum(axis=1) / counts.sum()).clip(1e-9, 1 - 1e-9)
        self._bases = np.log(shares / (1 - shares))
        self._chances = np.sqrt(shares) / np.sqrt(shares).sum()
        self._share = _CLASSIFICATION_SHARE * len(counts) / (len(counts) + _HALF_SHARE_ROWS)
        # For each class: the precisions and the precisions times the means, of both kinds of site.
        first = [_sites(base, np.zeros(1), np.full(1, 2.0)) for base in self._bases]
        self._sites = np.repeat(np.array(first, np.float32), len(counts), axis=3)
        self._errors = np.abs(self._hits / self._totals - shares[:, None]).astype(np.float32)

    def draw(self, candidates: Array, size: int, rng: np.random.Generator) -> Batch:
        """Thin out the easy rows, so that a batch holds more of a rare class and of hard rows."""
        label = int(rng.choice(len(self._chances), p=self._chances))
        chances = (self._errors[label, candidates] / _EASY_ERROR).clip(_MIN_CHANCE, 1)
        if len(candidates) <= size:
            chances[:] = 1
        kept = np.flatnonzero(rng.random(len(candidates)) < chances)[:size]
        return Batch(candidates[kept], 1 / chances[kept], label)

    def slopes(self, K: Array, noise: float, batch: Batch) -> tuple[Array, float]:
        rows, label, base = batch.rows, batch.label, self._bases[batch.label]
        hits, totals = self._hits[label, rows], self._totals[rows]
        counts = np.array([hits, totals - hits]).clip(min=0) * batch.multiples
        sites = self._sites[label][:, :, rows].astype(float)
        K += _INTERCEPT_VARIANCE
        K.flat[:: len(K) + 1] += noise
        for _ in range(_ROUNDS):
            precision, shift = (sites * counts).sum(axis=1)
            precision = np.maximum(precision, 1e-12)
            posterior = BatchPosterior(K, 1 / precision, shift / precision)
            # These are the predictions of the other rows. A cavity also has the row's repeats.
            variance = (1 / posterior.d.astype(float) - 1 / precision).clip(1e-6, K[0, 0])
            mean = K @ posterior.a - variance * posterior.a
            own = np.minimum(counts, 1) * sites
            cavity_variance = 1 / (1 / variance + precision - own[0])
            cavity_mean = cavity_variance * (mean / variance + shift - own[1])
            sites += _DAMPING * (_sites(base, cavity_mean, cavity_variance) - sites)
        self._sites[label][:, :, rows] = sites
        probability = expit((mean + base) / np.sqrt(1 + variance / _PROBIT_VARIANCE))
        self._errors[label, rows] = np.abs(hits / totals - probability)
        slope, curvature = _log_probability_slopes(mean + base, variance)
        by_mean, by_variance = (counts * [-slope, (curvature - slope**2) / 2]).sum(axis=1)
        W = posterior.loss_slopes(self._share, by_mean, by_variance)
        return W, float(W.trace())


def _log_probability_slopes(mean: Array, variance: Array) -> tuple[Array, Array]:
    """Return the first derivative of log P in the mean, and the negated second, for both labels."""
    scale = np.sqrt(_PROBIT_VARIANCE + variance)
    z = (_SIGNS * mean / scale).clip(-30, 30)
    ratio = np.exp(-z * z / 2 - log_ndtr(z)) / math.sqrt(2 * math.pi)
    return _SIGNS * ratio / scale, ratio * (z + ratio) / scale**2


def _sites(base: float, mean: Array, variance: Array) -> Array:
    """Return the sites that give a cavity the mean and the variance which each label gives it."""
    slope, curvature = _log_probability_slopes(mean + base, variance)
    precision = np.maximum(curvature / (1 - variance * curvature), 1e-6)
    return np.array([precision, slope + precision * (mean + variance * slope)])
