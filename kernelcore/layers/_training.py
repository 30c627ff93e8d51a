"""What the training of all layers shares: minibatches, seeding and standardisation."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from kernelcore._runtime.progress import progress_bar
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Array

# The default number of epochs gives about this many updates, so small data sets get more epochs.
_DEFAULT_UPDATES, _MIN_EPOCHS, _MAX_EPOCHS = 8000, 5, 200


def make_generator(random_state: Any) -> np.random.Generator:
    check.seed(random_state)
    return np.random.Generator(np.random.SFC64(check_random_state(random_state).randint(2**31)))


def divergence_error(learning_rate: float) -> ValueError:
    return ValueError(
        f"The loss diverged. Lower learning_rate, from {learning_rate:g} to "
        f"{learning_rate / 10:g} or less."
    )


class Schedule:
    """The epochs and the minibatches that a learner's parameters ask for."""

    def __init__(self, learner: Any, n_samples: int) -> None:
        size, epochs = learner.batch_size, learner.n_epochs
        if size is None:
            size = min(max(n_samples // 50, 16), 128)
        size = check.integer("batch_size", size, at_least=1)
        if epochs is None:
            epochs = min(max(_DEFAULT_UPDATES * size // n_samples, _MIN_EPOCHS), _MAX_EPOCHS)
        self.epochs = check.integer("n_epochs", epochs, at_least=1)
        self._learner, self._n_samples, self._n_batches = learner, n_samples, -(-n_samples // size)

    def __iter__(self) -> Iterator[int]:
        """Yield the epochs, with a progress bar if the learner is verbose."""
        verbose = check.verbosity(self._learner.verbose)
        with progress_bar(verbose, self._learner, self.epochs, "epoch") as report:
            for epoch in range(self.epochs):
                yield epoch
                if report:
                    report(epoch + 1, 0)

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[tuple[Array, float]]:
        """Yield the rows of each minibatch of an epoch, and a factor for the learning rate.

        The factor is 1 for the first half of the training, and then falls linearly to zero.
        """
        for i, rows in enumerate(np.array_split(rng.permutation(self._n_samples), self._n_batches)):
            yield rows, min(1.0, 2 * (1 - (epoch + i / self._n_batches) / self.epochs))


def mean_and_scale(X: Array) -> tuple[Array, float]:
    """Return each feature's mean, and one scale for all, which keeps their relative sizes."""
    with np.errstate(over="ignore", invalid="ignore"):
        scale = math.sqrt(X.var(axis=0).mean(dtype=np.float64))
    if not math.isfinite(scale):
        raise ValueError(f"The variance of X overflows {X.dtype}. Scale the data.")
    return X.mean(axis=0, dtype=np.float64), scale or 1.0
