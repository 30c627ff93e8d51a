"""Cholesky factorisation by panels.

Only the lower triangle is computed and stored, and each LAPACK or BLAS call is small: Ctrl-C need
not wait long, and SciPy 1.17's Cholesky has crashed on matrices of 16,000 rows.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from kernelcore._validation.types import Array

# Wide enough for the matrix products to run at full speed.
_PANEL = 512


def entries_for_cholesky(size: int) -> float:
    """Those that it asks for: the triangle, and above it the squares of all panels but the last."""
    return (size**2 + (size - 1) // _PANEL * _PANEL**2) / 2


class Cholesky:
    """A = L L', where `columns(j, k)` gives a new C-ordered float64 array holding A[j:, j:k].

    Raises `numpy.linalg.LinAlgError` if A has a pivot of at most `floor`, as rounding leaves.
    """

    def __init__(self, columns: Callable[[int, int], Array], size: int, floor: float) -> None:
        # BLAS wants Fortran order, so each panel is held transposed: U[j:k, j:] with U = L'.
        # All are made before BLAS starts, whose spinning threads would slow the core's.
        starts = range(0, size, _PANEL)
        self._panels = [columns(first, min(first + _PANEL, size)).T for first in starts]
        for done, (first, panel) in enumerate(zip(starts, self._panels, strict=True)):
            width = len(panel)
            square, beside = panel[:, :width], panel[:, width:]
            for earlier in self._panels[:done]:
                above, rest = np.hsplit(earlier[:, first - size :], [width])
                blas.dsyrk(-1, above, 1, square, trans=True, overwrite_c=True)
                if beside.size:
                    blas.dgemm(-1, above, rest, 1, beside, trans_a=True, overwrite_c=True)
            corner, failed = lapack.dpotrf(square, clean=False, overwrite_a=True)
            if failed or (corner.diagonal() ** 2 <= floor).any():
                raise np.linalg.LinAlgError("The matrix is not positive definite.")
            if beside.size:
                blas.dtrsm(1, corner, beside, trans_a=True, overwrite_b=True)

    def solve(self, right: Array) -> Array:
        """x with A x = right, for a matrix of right sides."""
        x = np.array(right, dtype=np.float64)
        steps = [(i * _PANEL, i * _PANEL + len(p), p) for i, p in enumerate(self._panels)]
        for j, k, panel in steps:
            x[j:k] = blas.dtrsm(1, panel[:, : k - j], x[j:k], trans_a=True)
            if k < len(x):
                x[k:] -= blas.dgemm(1, panel[:, k - j :], x[j:k], trans_a=True)
        for j, k, panel in reversed(steps):
            if k < len(x):
                x[j:k] -= blas.dgemm(1, panel[:, k - j :], x[k:])
            x[j:k] = blas.dtrsm(1, panel[:, : k - j], x[j:k])
        return x
