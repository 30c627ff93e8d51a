"""Conjugate gradients for (A + alpha I) x = b, preconditioned by a low-rank factor of A."""

import numpy as np
from scipy.linalg import cho_solve

from kernelcore._progress import Report
from kernelcore._types import Array
from kernelcore.exceptions import KernelOverflowError
from kernelcore.linalg._blas import serial_blas
from kernelcore.linalg._matrix import GramMatrix

MOST_ITERATIONS = 2000
# Products are in float32 while that works. Each time the residual falls by this factor, it is
# computed afresh in float64, which both corrects it and shows whether float32 still works.
_REFRESH = 0.02


class Preconditioner:
    """(F' F + alpha I)^-1, up to a factor, by the Woodbury identity; each row has its own alpha."""

    def __init__(self, factor: Array, alphas: Array, least: float) -> None:
        inner, self._factor = factor @ factor.T, factor
        # A shift far below what the factor leaves out would only add rounding.
        self._shifts = np.maximum(alphas, least)
        self._roots = {
            shift: np.linalg.cholesky(inner + shift * np.eye(len(inner))).T
            for shift in np.unique(self._shifts).tolist()
        }

    def __call__(self, vectors: Array, rows: Array) -> Array:
        small = vectors @ self._factor.T
        for line, shift in zip(small, self._shifts[rows].tolist(), strict=True):
            line[:] = cho_solve((self._roots[shift], False), line, check_finite=False)
        return vectors - small @ self._factor


@serial_blas()
def conjugate_gradients(
    matrix: GramMatrix,
    alphas: Array,
    right: Array,
    precondition: Preconditioner,
    tol: float,
    report: Report | None,
) -> tuple[Array, int]:
    """x for each row of `right`, which has length 1 or 0, and the iterations.

    Raises `numpy.linalg.LinAlgError` on meeting a direction of no positive curvature.
    """
    x, residual, direction = np.zeros_like(right), right.copy(), np.zeros_like(right)
    last_inner, checked = np.ones(len(right)), _norms(right)
    rows, single = np.flatnonzero(checked > tol), matrix.operator.single_is_faster
    iteration = 0
    while len(rows) and iteration < MOST_ITERATIONS:
        iteration += 1
        z = precondition(residual[rows], rows)
        inner = _dots(z, residual[rows])
        p = direction[rows] = z + (inner / last_inner[rows])[:, None] * direction[rows]
        last_inner[rows] = inner
        try:
            image = _shifted_product(matrix, alphas[rows], p, single)
        except KernelOverflowError:
            if not single:
                raise
            image = np.zeros_like(p)  # float32 overflows
        curvature = _dots(p, image)
        if not (curvature > 0).all():
            if not single:
                raise np.linalg.LinAlgError("The matrix is not positive definite.")
            x[rows], residual[rows], direction[rows], single = 0, right[rows], 0, False
            continue
        x[rows] += (inner / curvature)[:, None] * p
        residual[rows] -= (inner / curvature)[:, None] * image

        norms = _norms(residual[rows])
        due = norms <= np.maximum(_REFRESH * checked[rows] * single, 0.9 * tol)
        if due.any() or (single and iteration % 50 == 0):
            true = right[rows] - _shifted_product(matrix, alphas[rows], x[rows], single=False)
            drifted = _norms(true - residual[rows]) > 0.5 * norms
            # In float64, a residual that has drifted and is no better than before is all rounding.
            stuck = drifted & (_norms(true) > 0.5 * checked[rows]) & (not single)
            direction[rows[drifted]], single = 0, single and not drifted.any()
            residual[rows], checked[rows] = true, _norms(true)
            rows = rows[(checked[rows] > tol) & ~stuck]
        if report:
            report(iteration, float(norms.max()))
    return x, iteration


def _shifted_product(matrix: GramMatrix, alphas: Array, vectors: Array, single: bool) -> Array:
    return matrix.multiply(vectors, single=single) + alphas[:, None] * vectors


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)


def _norms(vectors: Array) -> Array:
    return np.sqrt(_dots(vectors, vectors))
