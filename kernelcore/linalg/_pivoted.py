"""Randomly pivoted partial Cholesky (Chen, Epperly, Tropp and Webber), in blocks."""

from dataclasses import dataclass

import numpy as np

from kernelcore._runtime.slices import column_slices, row_slices
from kernelcore._validation.types import Array
from kernelcore.linalg._eigenpairs import Eigenpairs
from kernelcore.linalg._matrix import GramMatrix

# Pivots that are drawn together can be redundant, but fewer than this make the products slow.
BLOCK_SIZE = 128
FLOAT32_EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class LowRankFactor:
    """An approximation A ~ F' F, where F is `factor`.

    `residual_trace` is the trace of A - F' F. `exhausted` says that this difference consists only
    of rounding errors, so that F has the numerical rank of A. `last_gain` is what the last pivots
    each took off that trace, which is about the size of the largest eigenvalues that are left.
    """

    factor: Array
    pivots: Array
    exhausted: bool
    residual_trace: float
    last_gain: float

    def eigenpairs(self, count: int | None = None) -> Eigenpairs | None:
        """Return the leading non-zero eigenpairs of A, or None unless F gives them in float64."""
        if not self.exhausted or self.factor.dtype != np.float64:
            return None
        _, singular_values, vectors = np.linalg.svd(self.factor, full_matrices=False)
        return Eigenpairs(singular_values[:count] ** 2, vectors[:count], 0.0)


def pivoted_cholesky(
    matrix: GramMatrix,
    max_rank: int,
    rng: np.random.Generator,
    trace_tolerance: float = 0.0,
    block_size: int = BLOCK_SIZE,
    *,
    float32: bool = False,
) -> LowRankFactor:
    """Approximate A by F' F, drawing pivots in proportion to the diagonal of E = A - F' F.

    Each block S of pivots appends the rows E[S, S]^(-1/2) E[S, :] to F, up to a rotation. The loop
    ends after `max_rank` pivots, or once the trace of E is at most `trace_tolerance`. With
    `float32`, the factor is computed in float32 and is accurate enough only for a preconditioner.
    """
    factor, rank = np.empty((max_rank, matrix.size), np.float32 if float32 else np.float64), 0
    residual_diagonal, pivots = matrix.diagonal().clip(min=0), np.empty(0, np.intp)
    pivot_floor = matrix.noise_floor / matrix.size * 8
    min_eigenvalue_ratio = 1e-5 if float32 else 1e-6
    trace = gain = float(residual_diagonal.sum())
    if float32:
        pivot_floor = max(pivot_floor, 64 * FLOAT32_EPS * residual_diagonal.mean())
    while (
        len(pivots) < max_rank
        and trace > trace_tolerance
        and (residual_diagonal > pivot_floor).any()
    ):
        draw_weights = np.where(residual_diagonal > pivot_floor, residual_diagonal, 0)
        count = min(block_size, max_rank - len(pivots), int(np.count_nonzero(draw_weights)))
        # Divide exponential variates by the weights. The smallest quotients are then a weighted
        # sample without replacement.
        with np.errstate(divide="ignore"):
            quotients = rng.exponential(size=matrix.size) / draw_weights
        drawn = np.argpartition(quotients, count - 1)[:count]
        rows = _residual_rows(matrix, drawn, factor[:rank], pivot_floor)
        values, vectors = np.linalg.eigh(rows[:, drawn].astype(np.float64))
        # Dividing by a tiny eigenvalue would magnify rounding errors. Its direction stays in the
        # residual, where a later block can draw it.
        kept = values > max(pivot_floor, min_eigenvalue_ratio * values[-1])
        if not kept.any():  # Their updated residuals were rounding errors, and would never fall.
            residual_diagonal[drawn] = 0
        new_rows = factor[rank : rank + kept.sum()]
        inverse_root = (vectors[:, kept] / np.sqrt(values[kept])).T.astype(factor.dtype)
        for part in row_slices(*new_rows.shape):
            np.matmul(inverse_root[part], rows, out=new_rows[part])
            residual_diagonal -= np.einsum("ij,ij->j", new_rows[part], new_rows[part])
        residual_diagonal = residual_diagonal.clip(min=0)
        before, trace = trace, float(residual_diagonal.sum())
        gain = (before - trace) / count
        rank, pivots = rank + len(new_rows), np.concatenate([pivots, drawn])
    exhausted = not (residual_diagonal > pivot_floor).any()
    return LowRankFactor(factor[:rank], pivots, exhausted, trace, gain)


def _residual_rows(matrix: GramMatrix, drawn: Array, factor: Array, pivot_floor: float) -> Array:
    """Return the rows `drawn` of A - F' F, in the precision of the factor F."""
    rows = block = matrix.block(drawn, slice(None))
    if factor.dtype == np.float32:
        rows = np.empty(block.shape, np.float32)
        for part in row_slices(len(drawn), matrix.size):
            # Adding a term far below the rounding error keeps slow subnormal numbers out of BLAS.
            np.add(block[part], 1e-7 * pivot_floor, dtype=np.float32, out=rows[part])
    if len(factor):
        drawn_columns = factor[:, drawn]
        for columns in column_slices(len(factor) + len(drawn), matrix.size):
            rows[:, columns] -= drawn_columns.T @ factor[:, columns]
    return rows
