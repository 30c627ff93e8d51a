"""A sparse inverse Cholesky factor of what a low-rank factor leaves out (block Vecchia).

With E = A - F' F + alpha I as a covariance matrix, each block of samples is conditioned on a few
near and earlier samples, not on all earlier ones. The block's rows of the factor are then the last
rows of the inverse Cholesky factor of E on that set, which is the neighbours and then the block.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from kernelcore._validation.types import Array
from kernelcore.linalg import _costs as costs
from kernelcore.linalg._blas import serial_blas, serial_blas_if_brief
from kernelcore.linalg._matrix import GramMatrix
from kernelcore.linalg._ordering import conditioning_sets

# A block is this fraction of its set.
_BLOCKS_PER_SET = 4
# The diagonal is raised by this many rounding errors, so that they cannot make E indefinite.
_JITTER = 1000


class SparseFactor(NamedTuple):
    """A block triangular matrix L. Each block of rows is (its samples, its set, its entries)."""

    blocks: list[tuple[Array, Array, Array]]

    def multiply(self, vectors: Array) -> Array:
        products = np.empty_like(vectors)
        for block, samples, rows in self.blocks:
            products[:, block] = vectors[:, samples].astype(rows.dtype) @ rows.T
        return products

    def multiply_transposed(self, vectors: Array) -> Array:
        products = np.zeros_like(vectors)
        for block, samples, rows in self.blocks:
            products[:, samples] += vectors[:, block].astype(rows.dtype) @ rows
        return products


def sparse_inverse_cost(matrix: GramMatrix, rank: int, set_size: int, *, float32: bool) -> float:
    size, entry_cost = matrix.size, matrix.operator.cost / (1 + float32)
    # The factorisations reach half the rate of a large product.
    arithmetic = set_size * (2.3 * set_size + 6 * rank) / 8 / (1 + float32)
    entries = _BLOCKS_PER_SET * set_size * (entry_cost / 2 + costs.WRITE)
    neighbours = size * (entry_cost + costs.WRITE) / 2
    calls = _BLOCKS_PER_SET / set_size * (20 * costs.STEP_OVERHEAD + 4 * matrix.operator.latency)
    return size * (arithmetic + entries + neighbours + calls)


def sparse_inverse_cholesky(
    matrix: GramMatrix, factor: Array, alpha: float, set_size: int
) -> tuple[SparseFactor, Array] | None:
    """Return L with L' L ~ E^-1, and F L', in the precision of F, or None if E is indefinite."""
    block_size, float32 = max(1, set_size // _BLOCKS_PER_SET), factor.dtype == np.float32
    with serial_blas():
        sets = conditioning_sets(matrix, block_size, set_size - block_size, float32=float32)
    # All calls go to SciPy's BLAS, since NumPy's has threads of its own, which would compete.
    syrk, syr2, trsm, gemm = get_blas_funcs(("syrk", "syr2", "trsm", "gemm"), (factor,))
    potrf, eps = get_lapack_funcs("potrf", (factor,)), float(np.finfo(factor.dtype).eps)
    columns = np.ascontiguousarray(factor.T)
    whitened, blocks = np.empty_like(columns), []
    with serial_blas_if_brief(matrix.size * set_size**2 / 4):
        for block, samples in sets:
            E, F = matrix.uncentred_block(samples, samples, float32=float32).T, columns[samples].T
            np.fill_diagonal(E, E.diagonal() * (1 + _JITTER * eps) + alpha)
            # Adding a term far below the rounding error keeps slow subnormal numbers out of BLAS.
            E += 1e-3 * eps * alpha
            if matrix.u is not None:
                E = syr2(-1, matrix.u[samples], matrix.v[samples], lower=1, a=E, overwrite_a=1)
            if len(F):
                E = syrk(-1, F, 1, E, trans=1, lower=1, overwrite_c=1)
            cholesky, has_failed = potrf(E, lower=1, clean=0, overwrite_a=1)
            if has_failed:
                return None
            last = np.eye(len(block), len(E), len(E) - len(block), E.dtype, order="F")
            rows = trsm(1, cholesky, last, side=1, lower=1, overwrite_b=1)
            if len(F):
                whitened[block] = gemm(1, F, rows, trans_b=1).T
            blocks.append((block, samples, rows))
    return SparseFactor(blocks), whitened.T
