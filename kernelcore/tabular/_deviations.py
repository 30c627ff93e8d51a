"""The variance of a regression's error at a query, from the query's nearest training rows.

Those neighbours give the variance of the Gaussian process, which is a little too large because the
other rows are left out. Their dual coefficients, which are proportional to their residuals, show
whether the errors are larger there than elsewhere. One factor, from held-out rows, then sets the
scale.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kernelcore._base.expansion import KernelExpansion
from kernelcore._native import core
from kernelcore._validation.types import Array
from kernelcore.linalg import serial_blas

_NEIGHBOURS = 48
# The neighbours' squared residuals are blended with this share of the mean over the cell.
_CELL_SHARE = 0.15


class LocalVariances(NamedTuple):
    """The posterior variance of the function, and the relative size of squared errors nearby."""

    function: Array
    error_size: Array


def local_variances(
    expansion: KernelExpansion, noise: Array, queries: Array, own: Array | None = None
) -> LocalVariances:
    """Return the variances under the expansion's kernel, given its samples' `noise` variances.

    If the queries are themselves samples, at the positions `own`, each is left out.
    """
    count = min(_NEIGHBOURS + (own is not None), len(noise))
    nearest, values = core.nearest(expansion.operator(queries), np.zeros(len(noise)), count)
    if own is not None:
        others = np.argsort(nearest == own[:, None], axis=1, kind="stable")[:, :-1]
        nearest, values = (np.take_along_axis(each, others, 1) for each in (nearest, values))
    needed, places = np.unique(nearest, return_inverse=True)
    gram, explained = expansion.kernel._bind(expansion.samples[needed], None), []
    with serial_blas():
        for rows, k in zip(places.reshape(nearest.shape), values, strict=True):
            A = gram.block(rows, mirrored=True)
            A.flat[:: len(A) + 1] += noise[needed[rows]] + 1e-10
            explained.append(k @ lapack.dposv(A.T, k, overwrite_a=True)[1])
    squares = expansion.coefficients[0] ** 2 * noise
    nearby = squares[nearest].mean(axis=1) / (squares.mean() or 1)
    return LocalVariances(
        (1 - np.array(explained)).clip(0), _CELL_SHARE + (1 - _CELL_SHARE) * nearby
    )
