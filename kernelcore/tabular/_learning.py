"""Learning the kernel's weights, by steps of Adam on batches of rows.

A piece has the weight exp(overall + column + piece) times its first one, in each of the two terms.
Priors hold the last two logarithms and the mixtures near zero. The cost of the search does not grow
with the number of rows.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from kernelcore._validation.references import References
from kernelcore._validation.types import Array
from kernelcore.kernels._tabular.encoding import TableEncoding
from kernelcore.kernels._tabular.warped import WarpedKernel, WarpedRows
from kernelcore.linalg import serial_blas
from kernelcore.tabular._likelihoods import Likelihood

# These were chosen on the tables of benchmarks/raw_tables.py, and hold for an effort of 1.
_STEPS, _BATCH_SIZE, _MIXTURES = 200, 512, 16
_RATE, _MOMENTUM, _SQUARES_MOMENTUM = 0.1, 0.8, 0.95
# The priors of the columns and the pieces are Student's t, as (squared scale, 1 / tail width^2).
# Their heavy tails let a column drop out, or a piece become a step.
_COLUMN_PRIOR, _PIECE_PRIOR, _MIXING_VARIANCE = (2.0, 0.2), (0.5, 0.3), 0.1
# Few rows would overfit many weights. So the priors of the pieces and of the mixtures are twice as
# tight at these numbers of rows for each coordinate or level, and again for a level of these rows.
_ROWS_FOR_PIECES, _ROWS_FOR_MIXTURES, _ROWS_FOR_LEVEL = 5, 50, 75
# The variance of the Gaussian prior of each log variance, about its start.
_LOG_VARIANCE_PRIOR = 1.0
# The least noise of a standardised target.
_NOISE_FLOOR = 1e-3
# One batch in this many is a random sample. The others are the nearest neighbours of one row, and
# show the kernel the short distances at which it will predict.
_RANDOM_EVERY = 4
# The neighbours are sought among at most this many rows, which are warped anew this often.
_POOL_SIZE, _POOL_STEPS = 50_000, 10
# No logarithm goes beyond this, so that float32 cannot overflow however long the search is.
_MAX_LOGARITHM = 12.0


class Prior(NamedTuple):
    """A Gaussian process with the covariance `amplitude * kernel`, and its noise's variance."""

    kernel: WarpedKernel
    amplitude: float
    noise: float


class Parameters(NamedTuple):
    """What the search changes. The first three have a row for each term."""

    overall: Array
    columns: Array
    pieces: Array
    mixing: Array
    log_variances: Array


def steps_for(effort: float) -> int:
    return math.ceil(_STEPS * effort**0.5)


class Search:
    """The search for the prior of encoded `rows`, whose targets `likelihood` holds."""

    def __init__(self, encoding: TableEncoding, rows: Array, likelihood: Likelihood) -> None:
        self._owners, self._first = encoding.owners, WarpedKernel.unlearned(encoding)
        self._n_columns, self._rows, self._likelihood = len(encoding.kinds), rows, likelihood
        (count, length), width = self._first.shape, len(self._first.mixing)
        level_rows = np.bincount(rows[:, count:].astype(np.intp).ravel(), minlength=width - count)
        by_level = 1 + _ROWS_FOR_LEVEL / (1 + level_rows)
        crowding = (count + np.sum(1 / by_level)) / len(rows)
        self._piece_tightness = np.r_[np.ones(count * length), by_level] * (
            1 + _ROWS_FOR_PIECES * crowding
        )
        by_row = np.r_[np.ones(count), by_level] * (1 + _ROWS_FOR_MIXTURES * crowding)
        self._mixing_precision = by_row[:, None] / _MIXING_VARIANCE

    @serial_blas()
    def run(self, effort: float, rng: np.random.Generator, count: Callable[[], None]) -> Prior:
        """Return the learned prior. `count` is called after each step."""
        steps, size = steps_for(effort), round(_BATCH_SIZE * effort**0.2)
        adam = _Adam(self.start(rng))
        for step, candidates in enumerate(self._candidates(adam, steps, size, rng)):
            rate = _RATE * min(1, 2 * (1 - step / steps))
            adam.step(self.gradient(adam.parameters, candidates, size, rng), rate)
            count()
        return self.prior(adam.parameters)

    def start(self, rng: np.random.Generator) -> Parameters:
        width = len(self._first.mixing)
        return Parameters(
            np.zeros((2, 1)),
            np.zeros((2, self._n_columns)),
            np.zeros((2, len(self._owners))),
            0.02 * rng.standard_normal((width, min(_MIXTURES, width))),
            np.array(self._likelihood.start),
        )

    def prior(self, free: Parameters) -> Prior:
        logarithms = free.overall + free.columns[:, self._owners] + free.pieces
        weights = self._first.weights * np.exp(np.minimum(logarithms, _MAX_LOGARITHM))
        rough, smooth = np.exp(
            free.log_variances[:2].clip(-_MAX_LOGARITHM, _MAX_LOGARITHM)
        ).tolist()
        kernel = WarpedKernel(weights, free.mixing, rough / (rough + smooth), self._first.shape)
        return Prior(kernel, rough + smooth, math.exp(free.log_variances[2]) + _NOISE_FLOOR)

    def gradient(
        self, free: Parameters, candidates: Array, size: int, rng: np.random.Generator
    ) -> Parameters:
        """Estimate the gradient of the loss of all rows and of the priors, from one batch."""
        kernel, amplitude, noise = self.prior(free)
        batch = self._likelihood.draw(candidates, size, rng)
        warped = WarpedRows(kernel, self._rows[batch.rows])
        K = warped.against(warped).block(float32=True, mirrored=True)
        K *= amplitude
        W, by_noise = self._likelihood.slopes(K, noise, batch)
        slopes, scale = warped.gradient(W), len(self._rows) / float(batch.multiples.sum())
        by_logs = scale * amplitude * slopes.weights * kernel.weights
        by_columns = [np.bincount(self._owners, term, self._n_columns) for term in by_logs]
        return Parameters(
            by_logs.sum(axis=1, keepdims=True),
            by_columns + _student_slope(free.columns, *_COLUMN_PRIOR),
            by_logs + self._piece_tightness * _student_slope(free.pieces, *_PIECE_PRIOR),
            scale * amplitude * slopes.mixing + free.mixing * self._mixing_precision,
            scale * np.append(slopes.sums, by_noise) * np.exp(free.log_variances)
            + (free.log_variances - self._likelihood.start) / _LOG_VARIANCE_PRIOR,
        )

    def _candidates(
        self, adam: "_Adam", steps: int, size: int, rng: np.random.Generator
    ) -> Iterator[Array]:
        """Yield for each step some rows, in the order in which they may enter its batch."""
        n_rows = len(self._rows)
        count = min(n_rows, 5 * size)
        for step in range(steps):
            is_local = n_rows > 2 * size and step >= _POOL_STEPS
            if is_local and step % _POOL_STEPS == 0:
                pool = np.sort(rng.choice(n_rows, min(n_rows, _POOL_SIZE), replace=False))
                kernel, references = (
                    self.prior(adam.parameters).kernel,
                    References(self._rows[pool]),
                )
            if not is_local or step % _RANDOM_EVERY == 0:
                yield rng.choice(n_rows, count, replace=False)
                continue
            centre = self._rows[rng.integers(n_rows, size=1)]
            remoteness = -kernel._bind(centre, references).block()[0]
            nearest = np.argpartition(remoteness, count - 1)[:count]
            yield pool[nearest[np.argsort(remoteness[nearest])]]


def _student_slope(x: Array, squared_scale: float, tail: float) -> Array:
    return x / squared_scale / (1 + tail * x * x)


class _Adam:
    def __init__(self, parameters: Parameters) -> None:
        self.parameters, self._steps = parameters, 0
        self._means = [np.zeros_like(each) for each in parameters]
        self._squares = [np.zeros_like(each) for each in parameters]

    def step(self, gradient: Parameters, rate: float) -> None:
        self._steps += 1
        rate *= math.sqrt(1 - _SQUARES_MOMENTUM**self._steps) / (1 - _MOMENTUM**self._steps)
        moved = []
        for x, slope, mean, square in zip(
            self.parameters, gradient, self._means, self._squares, strict=True
        ):
            mean += (1 - _MOMENTUM) * (slope - mean)
            square += (1 - _SQUARES_MOMENTUM) * (slope * slope - square)
            moved.append(x - rate * mean / (np.sqrt(square) + 1e-8))
        self.parameters = Parameters(*moved)
