"""The choice of landmarks: a few samples whose span in feature space approximates that of all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.random import sample_without_replacement

from kernelcore._validation import parameters as check
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.kinds import SampleSet
from kernelcore._validation.query_chunks import query_chunks
from kernelcore._validation.samples import num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel
from kernelcore.linalg import GramMatrix, pivoted_cholesky
from kernelcore.linalg._scales import require_all_columns

MAX_LANDMARKS = 10_000
# Pivoted landmarks are chosen from a uniformly drawn pool. It has this many samples for each
# landmark, and at least this many in total.
_POOL_FACTOR, _MIN_POOL_SIZE = 10, 5000
# A block of rows has at most about this many kernel values, which take 64 MB.
_CHUNK_ENTRIES = 2**23
# Ridge regression shrinks a direction to nothing if its variance is this fraction of the penalty.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Landmarks:
    """The landmarks, and the eigenpairs of their Gram matrix L ~ vectors' diag(values) vectors.

    Eigenvalues that are negative or at the level of the rounding errors are left out.
    """

    kernel: Kernel
    positions: Array
    # The landmarks as the kernel reads them, and the copy that a model keeps.
    references: Samples
    samples: Samples
    values: Array
    vectors: Array

    @property
    def whitener(self) -> Array:
        """The matrix W for which k(x, landmarks) W are coordinates in an orthonormal basis.

        The basis is that of the landmarks' span in feature space, and W' L W = I.
        """
        return self.vectors.T / np.sqrt(self.values)


def choose_landmarks(
    learner: Any,
    X: SampleSet,
    weights: Array | None = None,
    penalty: float = 0.0,
) -> Landmarks:
    """Choose landmarks as the learner's parameters say, and decompose their Gram matrix.

    Samples of weight zero are left out. `penalty` is a ridge's alpha for each unit of their weight.
    """
    n_landmarks = check.integer("n_components", learner.n_components, at_least=1)
    pivoted = check.choice("landmarks", learner.landmarks, ("uniform", "pivoted")) == "pivoted"
    check.seed(learner.random_state)
    n_candidates = num_samples(X) if weights is None else int(np.count_nonzero(weights))
    if n_landmarks > n_candidates:
        n_landmarks = n_candidates
        message = f"n_components > n_samples, so all {n_candidates} samples are landmarks."
        warn_at_caller(message, UserWarning)
    check.integer("n_components", n_landmarks, at_least=1, at_most=MAX_LANDMARKS)
    random, pool_size = check_random_state(learner.random_state), n_landmarks
    if pivoted:
        pool_size = min(n_candidates, max(_POOL_FACTOR * n_landmarks, _MIN_POOL_SIZE))
    # The permutation gives the same landmarks as scikit-learn, but needs memory for every sample.
    if n_candidates <= 10**7:
        positions = random.permutation(n_candidates)[:pool_size]
    else:
        positions = sample_without_replacement(n_candidates, pool_size, random_state=random)
    pool_weights = np.ones(pool_size)
    if weights is not None:
        positions = np.flatnonzero(weights)[positions]
        pool_weights = weights[positions] / weights[positions].max()
    pool = take(X, positions)
    kernel = learner._make_kernel(pool, pool_weights)
    operator = kernel._bind(pool, None)
    matrix, chosen = GramMatrix(operator, np.ones(pool_size), centred=False), np.arange(n_landmarks)
    if pivoted:
        rng = np.random.default_rng(random.randint(2**31))
        weighted = matrix if weights is None else matrix.reweighted(pool_weights)
        factor = pivoted_cholesky(weighted, n_landmarks, rng, block_size=1 + n_landmarks // 32)
        # If the rank is too low to give enough pivots, other samples of the pool make up the rest.
        order = np.concatenate([weighted.samples[factor.pivots], np.arange(pool_size)])
        chosen = order[np.sort(np.unique(order, return_index=True)[1])[:n_landmarks]]
    values, vectors = np.linalg.eigh(matrix.block(chosen, chosen))
    noise_floor = matrix.noise_floor * n_landmarks / pool_size
    if values[0] < -1e3 * noise_floor:
        warn_at_caller(
            "The kernel is not positive definite; only its positive part is used.", UserWarning
        )
    kept = values > noise_floor
    references, samples = take(pool, chosen), learner._samples_to_store(pool, chosen)
    if noise_floor / n_landmarks >= _NEGLIGIBLE * penalty:
        require_all_columns(kernel, samples, values[kept], n_landmarks)
    return Landmarks(kernel, positions[chosen], references, samples, values[kept], vectors.T[kept])


def kernel_blocks(
    kernel: Kernel, X: SampleSet, landmarks: Samples
) -> Iterator[tuple[Array, Array]]:
    """Yield the positions of successive rows of X, and their kernel values with the landmarks."""
    for first, chunk in query_chunks(X):
        operator = kernel._bind(chunk, landmarks)
        n_blocks = -(-operator.rows * operator.columns // _CHUNK_ENTRIES)
        for rows in np.array_split(np.arange(operator.rows), n_blocks):
            yield first + rows, operator.block(rows)
