"""Randomly pivoted partial Cholesky (Chen, Epperly, Tropp and Webber), in blocks."""

from dataclasses import dataclass

import numpy as np

from kernelcore._validation.types import Array
from kernelcore.linalg._matrix import GramMatrix

# Pivots drawn at once can repeat each other's work; fewer than this make slow matrix products.
_BLOCK = 128
FLOAT32_EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class LowRank:
    """A is about factor' factor, and `exhausted` if only rounding is left."""

    factor: Array
    pivots: Array
    exhausted: bool
    trace_left: float


def pivoted_cholesky(
    matrix: GramMatrix,
    most_rank: int,
    rng: np.random.Generator,
    enough: float = 0.0,
    block: int = _BLOCK,
    *,
    float32: bool = False,
) -> LowRank:
    """Draws pivots in proportion to the diagonal that is left, until its sum is `enough`.

    With `float32` the factor is made in float32, which serves only to precondition.
    """
    factor, rank = np.empty((most_rank, matrix.size), np.float32 if float32 else np.float64), 0
    left, pivots = matrix.diagonal().clip(min=0), np.empty(0, np.intp)
    floor, weakest = matrix.noise / matrix.size * 8, 1e-6
    if float32:
        floor, weakest = max(floor, 64 * FLOAT32_EPS * left.mean()), 1e-5
    while len(pivots) < most_rank and left.sum() > enough and (left > floor).any():
        chances = np.where(left > floor, left, 0)
        count = min(block, most_rank - len(pivots), int(np.count_nonzero(chances)))
        # The least of exponentials over their weights are a weighted draw without replacement.
        with np.errstate(divide="ignore"):
            drawn = np.argpartition(rng.exponential(size=len(left)) / chances, count - 1)[:count]
        rows = matrix.block(drawn, slice(None))
        if (
            float32
        ):  # a term far below rounding keeps subnormal numbers, which are slow, out of BLAS
            rows = np.add(rows, 1e-7 * floor, dtype=np.float32)
        rows -= factor[:rank, drawn].T @ factor[:rank]
        values, vectors = np.linalg.eigh(rows[:, drawn].astype(np.float64))
        # A weak direction would magnify rounding. It stays in `left`, for a later draw.
        kept = values > max(floor, weakest * values[-1])
        fresh = factor[rank : rank + kept.sum()]
        mixes = (vectors[:, kept] / np.sqrt(values[kept])).T.astype(factor.dtype)
        np.matmul(mixes, rows, out=fresh)
        left = (left - np.einsum("ij,ij->j", fresh, fresh)).clip(min=0)
        rank, pivots = rank + len(fresh), np.concatenate([pivots, drawn])
    return LowRank(factor[:rank], pivots, not (left > floor).any(), float(left.sum()))


def eigenpairs_of(low_rank: LowRank) -> tuple[Array, Array]:
    """Those of factor' factor that are not zero, the greatest first."""
    _, singular, vectors = np.linalg.svd(low_rank.factor, full_matrices=False)
    return singular**2, vectors
