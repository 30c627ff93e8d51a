"""The blocks and the neighbours of a block Vecchia approximation, from kernel values alone.

The blocks are the leaves of a tree of principal directions, from left to right. The usual order
begins with samples that are spread over the data. The low-rank factor does their job here.
"""

import numpy as np

from kernelcore._runtime.slices import row_slices
from kernelcore._validation.types import Array
from kernelcore.linalg._matrix import GramMatrix

# A set is halved along the principal direction of its similarities to this many of its samples.
_LANDMARKS = 24
# The earlier samples form this many random groups. The nearest of each stand for all near ones.
_GROUPS = 96


def conditioning_sets(
    matrix: GramMatrix, block_size: int, n_neighbours: int, *, float32: bool
) -> list[tuple[Array, Array]]:
    """Return each block with its set, which is its nearest earlier samples and then itself."""
    shuffled, sets = np.random.default_rng(0).permutation(matrix.size), []
    diagonal, is_earlier = abs(matrix.uncentred().diagonal()), np.zeros(matrix.size, bool)
    scales = (diagonal + 1e-6 * diagonal.mean() + 1e-300) ** -0.5
    for block in _near_blocks(matrix, shuffled, -(-matrix.size // block_size), scales):
        earlier = shuffled[is_earlier[shuffled]]
        if len(earlier) > n_neighbours:
            earlier = _nearest(matrix, block, earlier, n_neighbours, scales, float32)
        sets.append((block, np.r_[earlier, block]))
        is_earlier[block] = True
    return sets


def _near_blocks(matrix: GramMatrix, samples: Array, count: int, scales: Array) -> list[Array]:
    if count == 1:
        return [samples]
    landmarks = samples[:: -(-len(samples) // _LANDMARKS)]
    similarities = matrix.uncentred_block(samples, landmarks) * scales[samples, None]
    # The logarithm of a Gaussian is a squared distance, and does not fade between far samples.
    features = np.log(similarities.clip(min=1e-300)) if similarities.min() >= 0 else similarities
    features -= features.mean(axis=1, keepdims=True)
    features -= features.mean(axis=0)
    direction = np.linalg.eigh(features.T @ features)[1][:, -1]
    half = len(samples) * (count // 2) // count
    order = np.argpartition(features @ direction, half)
    left, right = samples[np.sort(order[:half])], samples[np.sort(order[half:])]
    first = _near_blocks(matrix, left, count // 2, scales)
    return first + _near_blocks(matrix, right, count - count // 2, scales)


def _nearest(
    matrix: GramMatrix, block: Array, earlier: Array, count: int, scales: Array, float32: bool
) -> Array:
    """Return each member's nearest earlier sample, then each one's second nearest, and so on.

    Ranks serve the members in sparse regions too, which the largest kernel values would leave out.
    """
    group = -(-len(earlier) // _GROUPS)
    padded, ranked = np.resize(earlier, _GROUPS * group), []
    for part in row_slices(len(block), 4 * len(padded)):
        values = matrix.uncentred_block(block[part], padded, float32=float32)
        if scales.min() < scales.max():
            values *= scales[padded].astype(values.dtype)
        best = values.reshape(-1, _GROUPS, group).argmax(axis=2) + group * np.arange(_GROUPS)
        order = np.argsort(-np.take_along_axis(values, best, axis=1), axis=1)
        ranked.append(padded[np.take_along_axis(best, order, axis=1)])
    by_rank = np.vstack(ranked).T.ravel()
    first_seen = np.full(matrix.size, len(by_rank))
    np.minimum.at(first_seen, by_rank, np.arange(len(by_rank)))
    return earlier[np.argpartition(first_seen[earlier], count)[:count]]
