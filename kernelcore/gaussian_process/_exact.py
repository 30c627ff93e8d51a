"""The posterior from a Cholesky factor of all training samples."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, combinations_with_replacement
from typing import TypeVar

import numpy as np
from scipy.linalg import LinAlgWarning, lapack

from kernelcore._native import core
from kernelcore._validation.ignored import warn_at_caller
from kernelcore._validation.types import Array, Samples
from kernelcore.gaussian_process._likelihood import factorise
from kernelcore.gaussian_process._low_rank import LowRankCholesky, factorise_if_low_rank
from kernelcore.kernels import Kernel
from kernelcore.kernels._derivatives import matmul
from kernelcore.linalg import Cholesky, NotPositiveDefinite

_Result = TypeVar("_Result")

# Up to this many samples, a factorisation takes a few seconds, so that a search can repeat it.
MAX_FOR_QUICK_CHOLESKY = 10_000
# These multiples of the diagonal are added in turn if the noise is too small for a factorisation.
_JITTERS = 10.0 ** np.arange(-14, -5)
# A jitter may be at most this fraction of the targets' variance. More would change the model.
_MAX_JITTER = 1e-4
# Queries are processed in chunks of at most this many kernel values, which take 32 MB.
_CHUNK_ENTRIES = 2**22
# Fewer queries than this would leave most lanes of the core's vectors empty in that order.
_MIN_ROWS_FOR_FORTRAN = 16


def not_positive_definite(noise: Array) -> np.linalg.LinAlgError:
    return np.linalg.LinAlgError(
        f"The kernel's matrix is not positive definite with a noise variance of {noise.min():g}. "
        "Raise alpha or add a white kernel, standardise the features, and check that the kernel "
        "itself is positive definite."
    )


def jitter_limit(y: Array) -> float:
    """Return the greatest jitter that is negligible beside the targets that vary."""
    with np.errstate(over="ignore"):
        return _MAX_JITTER * y.var(axis=0).min(initial=math.inf, where=np.ptp(y, axis=0) > 0)


def with_least_jitter(
    attempt: Callable[[Array], _Result], noise: Array, jitters: Iterable[Array], limit: float
) -> tuple[_Result, Array]:
    """Add jitters up to `limit` in turn until `attempt` accepts the noise. Return that noise too.

    No noise at all asks for exact interpolation, so then none is added.
    """
    for jitter in chain([np.zeros(1)], jitters if noise.any() else ()):
        if jitter.max() > limit:
            break
        try:
            result = attempt(noise + jitter)
        except NotPositiveDefinite:
            continue
        if jitter.any():
            warn_at_caller(
                "The kernel's matrix was not positive definite with a noise variance of "
                f"{noise.min():g}, so a jitter of up to {jitter.max():.2g} was added to its "
                "diagonal. Raise alpha or add a white kernel.",
                LinAlgWarning,
            )
        return result, noise + jitter
    raise not_positive_definite(noise)


def require_semidefinite(covariance: Array, negligible: float) -> None:
    """Refuse a covariance with an eigenvalue that is clearly negative."""
    shift = max(negligible, _MAX_JITTER * covariance.diagonal().max(), 1e-300)
    if shift < math.inf and lapack.dpotrf(covariance + shift * np.eye(len(covariance)))[1]:
        raise np.linalg.LinAlgError(
            "The kernel is not positive definite on these samples, so no process has this "
            "covariance. Use a positive definite kernel."
        )


def factorise_cheaply(
    signal: Kernel, X: Samples, noise: Array, limit: float = math.inf
) -> tuple[Cholesky | LowRankCholesky, Array]:
    """Like `factorise_with_jitter`, but first test a large matrix for low rank."""
    if len(noise) > MAX_FOR_QUICK_CHOLESKY and (factor := factorise_if_low_rank(signal, X, noise)):
        return factor, noise
    return factorise_with_jitter(signal, X, noise, limit)


def factorise_with_jitter(
    signal: Kernel, X: Samples, noise: Array, limit: float = math.inf
) -> tuple[Cholesky, Array]:
    """Factorise K + diag(noise), and return the noise that this took, with any jitter."""
    operator = signal._bind(X, None)
    return with_least_jitter(partial(factorise, operator), noise, _jitters(operator), limit)


def extend_with_jitter(
    signal: Kernel, X: Samples, noise: Array, limit: float, leading: Cholesky, used: Array
) -> tuple[Cholesky, Array]:
    """Like `factorise_with_jitter`, given what that returned for the first samples.

    A jitter that was too small for those samples is too small for all of them.
    """
    operator = signal._bind(X, None)

    def attempt(total: Array) -> Cholesky:
        if np.allclose(total[: len(used)], used, rtol=1e-14, atol=0):
            return factorise(operator, total, leading)
        if (total[: len(used)] <= used).all():
            raise NotPositiveDefinite
        return factorise(operator, total)

    return with_least_jitter(attempt, noise, _jitters(operator), limit)


def _jitters(operator: core.Operator) -> Iterator[Array]:
    return (fraction * np.abs(operator.diagonal()) for fraction in _JITTERS)


def chunks(operator: core.Operator) -> Iterator[Array]:
    """Divide the rows of an operator, which are queries, into chunks of moderate size."""
    step = max(_CHUNK_ENTRIES // operator.columns, 1)
    for first in range(0, operator.rows, step):
        yield np.arange(first, min(first + step, operator.rows))


class ExactUncertainty:
    """How much of the queries' prior covariance the training samples explain: K* A^-1 K*'.

    `cross` is the operator K* of the queries against the training samples.
    """

    def __init__(self, factor: Cholesky | LowRankCholesky) -> None:
        self.factor = factor

    def block(self, cross: core.Operator, rows: Array) -> Array:
        """Return some rows of K*, in the order in memory that `explained_variances` prefers."""
        return cross.block(rows, fortran=len(rows) >= _MIN_ROWS_FOR_FORTRAN)

    def explained_variances(self, block: Array) -> Array:
        """The block is overwritten."""
        whitened = self.factor.whiten(block)
        return np.einsum("ij,ij->i", whitened, whitened)

    def subtract_explained(self, cross: core.Operator, covariance: Array) -> None:
        parts = [(rows, self.factor.whiten(self.block(cross, rows))) for rows in chunks(cross)]
        for (columns, right), (rows, left) in combinations_with_replacement(parts, 2):
            lower_block = covariance[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            lower_block -= matmul(left, right.T)
