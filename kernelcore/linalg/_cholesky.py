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


class NotPositiveDefinite(np.linalg.LinAlgError):
    """A matrix has proved indefinite, or singular to within its rounding errors."""


def factorise(
    matrix: Callable[[slice, slice], Array],
    diagonal: Array,
    pivot_floor: float = 0.0,
    *,
    relative: bool = False,
    width: int = _PANEL_WIDTH,
) -> "Cholesky":
    """Return the Cholesky factor of M + diag(diagonal), or raise `NotPositiveDefinite`.

    `matrix(rows, columns)` must return that block of M as a new C-ordered float64 array. It is
    asked for M[j:size, j:k], with k - j at most `width`. A pivot must exceed `pivot_floor`, the
    size that rounding errors alone could give it. With `relative`, that is a fraction of the
    pivot's diagonal entry.
    """
    size, panels = len(diagonal), []
    ranges = [(j, min(j + width, size)) for j in range(0, size, width)]
    # All panels are computed before BLAS starts, because its spinning threads would slow the core.
    for j, k in ranges:
        panel = matrix(slice(j, size), slice(j, k))
        panel.flat[: (k - j) ** 2 : k - j + 1] += diagonal[j:k]
        panels.append(panel.T)
    for index, ((j, k), panel) in enumerate(zip(ranges, panels, strict=True)):
        # Subtract U[:j, j:k]' U[:j, j:] from the panel, factorise its diagonal block, and solve for
        # the rest of the panel.
        diagonal_block, off_diagonal = panel[:, : k - j], panel[:, k - j :]
        floor = pivot_floor * diagonal_block.diagonal() if relative else pivot_floor
        for earlier in panels[:index]:
            above, rest = earlier[:, j - size :][:, : k - j], earlier[:, j - size :][:, k - j :]
            blas.dsyrk(-1, above, 1, diagonal_block, trans=True, overwrite_c=True)
            if off_diagonal.size:
                blas.dgemm(-1, above, rest, 1, off_diagonal, trans_a=True, overwrite_c=True)
        triangle, failed = lapack.dpotrf(diagonal_block, clean=False, overwrite_a=True)
        if failed or not (triangle.diagonal() ** 2 > floor).all():
            raise NotPositiveDefinite("The matrix is not positive definite.")
        if off_diagonal.size:
            blas.dtrsm(1, triangle, off_diagonal, trans_a=True, overwrite_b=True)
    return Cholesky(size, ranges, panels)


def entries_for_cholesky(size: int) -> float:
    """Count the matrix entries that `factorise` asks for.

    They are the lower triangle, and the upper half of the diagonal block of each panel but the
    last.
    """
    return (size**2 + (size - 1) // _PANEL_WIDTH * _PANEL_WIDTH**2) / 2


class Cholesky:
    """The factorisation A = L L' that `factorise` makes.

    BLAS needs Fortran order, so the panel of each of the `ranges` is held transposed, as
    U[j:k, j:] with U = L'.
    """

    def __init__(self, size: int, ranges: list[tuple[int, int]], panels: list[Array]) -> None:
        self.size, self.ranges, self._panels = size, ranges, panels

    def _steps(self) -> list[tuple[int, int, Array]]:
        return [(j, k, panel) for (j, k), panel in zip(self.ranges, self._panels, strict=True)]

    def extended(
        self, matrix: Callable[[slice, slice], Array], diagonal: Array, pivot_floor: float
    ) -> "Cholesky":
        """Return the factor of a larger matrix that begins with A. This factor stays as it is.

        The arguments are those of `factorise`, with a relative floor. If the new rows are [B C],
        the factor gains the rows [W F], where W = B L'^-1 and F F' = C - W W'.
        """
        old, size = self.size, len(diagonal)
        W = self.whiten(matrix(slice(old, size), slice(0, old)))

        def complement(rows: slice, columns: slice) -> Array:
            block = matrix(*(slice(old + part.start, old + part.stop) for part in (rows, columns)))
            return blas.dgemm(-1, W[columns], W[rows], 1, block.T, trans_b=True).T

        tail = factorise(complement, diagonal[old:])
        pivots = np.concatenate([panel.diagonal() for panel in tail._panels]) ** 2
        if not (pivots > pivot_floor * (pivots + np.einsum("ij,ij->i", W, W))).all():
            raise NotPositiveDefinite("The matrix is not positive definite.")
        panels = [np.concatenate([panel.T, W[:, j:k]]).T for j, k, panel in self._steps()]
        ranges = self.ranges + [(old + j, old + k) for j, k in tail.ranges]
        first = self.ranges[-1][0]
        if size - first > _PANEL_WIDTH:
            return Cholesky(size, ranges, [*map(np.asfortranarray, panels), *tail._panels])
        # The last panel takes in the new rows, since a panel for each would slow every solve.
        corner = np.zeros((size - first,) * 2, order="F")
        corner[: old - first], corner[old - first :, old - first :] = panels.pop(), tail._panels[0]
        ranges[-2:] = [(first, size)]
        return Cholesky(size, ranges, [*map(np.asfortranarray, panels), corner])

    def log_determinant(self) -> float:
        return 2 * sum(float(np.log(panel.diagonal()).sum()) for panel in self._panels)

    def lower_triangle(self) -> Array:
        """Return L as a dense matrix."""
        lower = np.zeros((self.size, self.size))
        for j, k, panel in self._steps():
            lower[j:, j:k] = np.tril(panel.T)
        return lower

    def solve(self, rhs: Array) -> Array:
        """Solve A x = rhs by substitution. Here each right-hand side is a column."""
        x = np.array(rhs, dtype=np.float64)
        for j, k, panel in self._steps():
            x[j:k] = blas.dtrsm(1, panel[:, : k - j], x[j:k], trans_a=True)
            if k < len(x):
                x[k:] -= blas.dgemm(1, panel[:, k - j :], x[j:k], trans_a=True)
        for j, k, panel in reversed(self._steps()):
            if k < len(x):
                x[j:k] -= blas.dgemm(1, panel[:, k - j :], x[k:])
            x[j:k] = blas.dtrsm(1, panel[:, : k - j], x[j:k])
        return x

    def whiten(self, vectors: Array) -> Array:
        """Return L^-1 v for each row v of `vectors`, in Fortran order. It may overwrite them."""
        x = np.asfortranarray(vectors, np.float64)
        for j, k, panel in self._steps():
            triangle, off_diagonal = panel[:, : k - j], panel[:, k - j :]
            if len(x) == 1:
                # A matrix product would first copy the panel, which takes longer than using it.
                x[0, j:k] = blas.dtrsv(triangle, x[0, j:k], trans=True)
                if off_diagonal.size:
                    x[0, k:] -= blas.dgemv(1, off_diagonal, x[0, j:k], trans=True)
                continue
            blas.dtrsm(1, triangle, x[:, j:k], side=True, overwrite_b=True)
            if off_diagonal.size:
                blas.dgemm(-1, x[:, j:k], off_diagonal, 1, x[:, k:], overwrite_c=True)
        return x

    def inverse_diagonal(self) -> Array:
        """Return the diagonal of A^-1. Entry i is |L^-1 e_i|^2, and L^-1 e_i begins at row i."""
        diagonal = np.empty(self.size)
        for index, (j, k) in enumerate(self.ranges):
            later = [(first - j, last - j) for first, last in self.ranges[index:]]
            trailing = Cholesky(self.size - j, later, self._panels[index:])
            columns = trailing.whiten(np.eye(k - j, self.size - j, order="F"))
            diagonal[j:k] = np.einsum("ij,ij->i", columns, columns)
        return diagonal

    def into_inverse(self) -> list[Array]:
        """Return Z[j:, j:k] for each of the `ranges`, where Z = A^-1. The factor is used up.

        Takahashi's recurrence works from the last panel to the first. Let r be the rows after a
        panel p, and B = U[p, p]^-1 U[p, r]. Then Z[p, r] = -B Z[r, r], and
        Z[p, p] = (U[p, p]' U[p, p])^-1 - Z[p, r] B'.
        """
        steps, self._panels = self._steps(), []
        for index, (j, k, panel) in reversed(list(enumerate(steps))):
            corner, rest = panel[:, : k - j], panel[:, k - j :]
            B = blas.dtrsm(1, corner, rest) if rest.size else rest
            lapack.dpotri(corner, overwrite_c=True)
            rest[:] = 0
            for first, last, later in steps[index + 1 :]:
                own, after = slice(first - k, last - k), slice(last - k, None)
                blas.dgemm(-1, B[:, own], later, 1, rest[:, own.start :], overwrite_c=True)
                if last < self.size:
                    beside = later[:, last - first :]
                    blas.dgemm(-1, B[:, after], beside, 1, rest[:, own], 0, 1, overwrite_c=True)
            if rest.size:
                blas.dgemm(-1, rest, B, 1, corner, trans_b=True, overwrite_c=True)
            np.copyto(corner, corner.T, where=np.tri(k - j, k=-1, dtype=bool))
        return [panel.T for _, _, panel in steps]
