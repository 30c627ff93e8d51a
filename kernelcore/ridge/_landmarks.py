"""Landmarks: a few samples whose span in feature space stands for that of all."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.random import sample_without_replacement

from kernelcore._base.offsets import recentred, warn_if_digits_are_lost
from kernelcore._validation import parameters as check
from kernelcore._validation.samples import take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.kernels._chunks import query_chunks
from kernelcore.kernels._functions import Precomputed
from kernelcore.linalg import GramMatrix, pivoted_cholesky

MAX_LANDMARKS = 10_000
# Pivoted landmarks are chosen within a uniform draw of this many times as many samples.
_POOL, _MIN_POOL = 10, 5000
# Kernel values in one chunk of rows: 64 MB.
_CHUNK_ENTRIES = 2**23


@dataclass(frozen=True)
class Landmarks:
    """Their Gram matrix is vectors' diag(values) vectors, without what is rounding or negative."""

    kernel: Kernel
    positions: Array
    samples: Samples
    values: Array
    vectors: Array

    @property
    def whitener(self) -> Array:
        """k(x, landmarks) times this gives coordinates in an orthonormal basis of their span."""
        return self.vectors.T / np.sqrt(self.values)

    @property
    def references(self) -> Samples:
        return self.positions if isinstance(self.kernel, Precomputed) else self.samples


def choose_landmarks(
    learner: Any, count: int, fetch: Callable[[Array], Samples], *, any_origin: bool = False
) -> Landmarks:
    """`fetch` gives the checked samples at some of `count` positions.

    With `any_origin`, the learner allows the origin of a linear kernel to move.
    """
    wanted = check.whole("n_components", learner.n_components, at_least=1)
    pivoted = check.choice("landmarks", learner.landmarks, ("uniform", "pivoted")) == "pivoted"
    check.seed(learner.random_state)
    if wanted > count:
        warnings.warn(
            f"n_components > n_samples, so all {count} samples are landmarks.", stacklevel=3
        )
    wanted = check.whole("n_components", min(wanted, count), at_least=1, at_most=MAX_LANDMARKS)
    random = check_random_state(learner.random_state)
    drawn = min(count, max(_POOL * wanted, _MIN_POOL)) if pivoted else wanted
    # The permutation gives scikit-learn's landmarks, but needs memory for every row.
    positions = (
        random.permutation(count)[:drawn]
        if count <= 10**7
        else sample_without_replacement(count, drawn, random_state=random)
    )
    pool = fetch(positions)
    kernel = learner._make_kernel(pool, np.ones(drawn))
    if any_origin:
        kernel = recentred(kernel, pool)
    if isinstance(kernel, Precomputed) and pool.shape[1] != count:
        raise ValueError(
            f"Precomputed matrix must be a square matrix; got {count}x{pool.shape[1]}."
        )
    operator = kernel._bind(pool, positions if isinstance(kernel, Precomputed) else None)
    matrix, chosen = GramMatrix(operator, np.ones(drawn), centred=False), np.arange(wanted)
    warn_if_digits_are_lost(kernel, pool, operator, matrix.kernel_diagonal)
    if pivoted:
        rng = np.random.default_rng(random.randint(2**31))
        pivots = pivoted_cholesky(matrix, wanted, rng, block_size=1 + wanted // 32).pivots
        order = np.concatenate(
            [pivots, np.arange(drawn)]
        )  # if the pivots run out, any sample will do
        chosen = order[np.sort(np.unique(order, return_index=True)[1])[:wanted]]
    values, vectors = np.linalg.eigh(matrix.block(chosen, chosen))
    noise = matrix.noise_floor * wanted / drawn
    if values[0] < -1e3 * noise:
        warnings.warn(
            "The kernel is not positive definite; only its positive part is used.", stacklevel=3
        )
    kept = values > noise
    samples = np.empty((0, 0)) if isinstance(kernel, Precomputed) else take(pool, chosen)
    return Landmarks(kernel, positions[chosen], samples, values[kept], vectors.T[kept])


def kernel_blocks(kernel: Kernel, X: Samples, landmarks: Samples) -> Iterator[tuple[Array, Array]]:
    """The positions of some rows of X, and their kernel values with the landmarks, in turn."""
    for first, chunk in query_chunks(X):
        operator = kernel._bind(chunk, landmarks)
        pieces = -(-operator.rows * operator.columns // _CHUNK_ENTRIES)
        for rows in np.array_split(np.arange(operator.rows), pieces):
            yield first + rows, operator.block(rows)
