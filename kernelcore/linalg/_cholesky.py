"""A blocked, left-looking Cholesky factorisation, which asks for its matrix panel by panel.

Only the lower triangle is computed and stored. Each LAPACK or BLAS call is small, for two reasons:
Ctrl-C does not have to wait long, and SciPy 1.17's Cholesky has crashed on matrices of 16,000 rows.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from kernelcore._validation.types import Array

# Panels of this many columns are wide enough for the matrix products to run at full speed.
_PANEL_WIDTH = 512


def entries_for_cholesky(size: int) -> float:
    """Count the matrix entries that `Cholesky` asks for.

    They are the lower triangle, and the upper half of the diagonal block of each panel but the
    last.
    """
    return (size**2 + (size - 1) // _PANEL_WIDTH * _PANEL_WIDTH**2) / 2


class Cholesky:
    """The factorisation A = L L' of a symmetric positive definite matrix.

    `columns(j, k)` must return A[j:, j:k] as a new C-ordered float64 array. The constructor raises
    `numpy.linalg.LinAlgError` if a pivot is at most `pivot_floor`, the size that rounding errors
    alone could give it.
    """

    def __init__(self, columns: Callable[[int, int], Array], size: int, pivot_floor: float) -> None:
        # BLAS needs Fortran order, so each panel is held transposed, as U[j:k, j:] with U = L'. All
        # panels are computed before BLAS starts, because its spinning threads would slow the core.
        starts = range(0, size, _PANEL_WIDTH)
        self._panels = [columns(first, min(first + _PANEL_WIDTH, size)).T for first in starts]
        for index, (first, panel) in enumerate(zip(starts, self._panels, strict=True)):
            # Subtract U[:j, j:k]' U[:j, j:] from the panel, factorise its diagonal block, and solve
            # for the rest of the panel.
            width = len(panel)
            diagonal_block, off_diagonal = panel[:, :width], panel[:, width:]
            for earlier in self._panels[:index]:
                above, rest = np.hsplit(earlier[:, first - size :], [width])
                blas.dsyrk(-1, above, 1, diagonal_block, trans=True, overwrite_c=True)
                if off_diagonal.size:
                    blas.dgemm(-1, above, rest, 1, off_diagonal, trans_a=True, overwrite_c=True)
            triangle, failed = lapack.dpotrf(diagonal_block, clean=False, overwrite_a=True)
            if failed or (triangle.diagonal() ** 2 <= pivot_floor).any():
                raise np.linalg.LinAlgError("The matrix is not positive definite.")
            if off_diagonal.size:
                blas.dtrsm(1, triangle, off_diagonal, trans_a=True, overwrite_b=True)

    def solve(self, rhs: Array) -> Array:
        """Solve A x = rhs by substitution. Here each right-hand side is a column."""
        x = np.array(rhs, dtype=np.float64)
        steps = [
            (i * _PANEL_WIDTH, i * _PANEL_WIDTH + len(p), p) for i, p in enumerate(self._panels)
        ]
        for j, k, panel in steps:
            x[j:k] = blas.dtrsm(1, panel[:, : k - j], x[j:k], trans_a=True)
            if k < len(x):
                x[k:] -= blas.dgemm(1, panel[:, k - j :], x[j:k], trans_a=True)
        for j, k, panel in reversed(steps):
            if k < len(x):
                x[j:k] -= blas.dgemm(1, panel[:, k - j :], x[k:])
            x[j:k] = blas.dtrsm(1, panel[:, : k - j], x[j:k])
        return x
