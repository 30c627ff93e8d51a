"""The Rademacher complexity of H = {x -> w.phi(x) : |w| <= norm}: (norm / m) E sqrt(s'Ks)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.utils import check_random_state

from kernelcore._native import core
from kernelcore._persistence.names import PickledByName
from kernelcore._validation import parameters as check
from kernelcore._validation.types import Samples
from kernelcore.bounds._arguments import require_pds
from kernelcore.kernels import Kernel

MAX_SIGNS = 3 * 10**8


@dataclass(frozen=True)
class Estimate(PickledByName):
    """A Monte Carlo estimate with an approximate confidence interval.

    Attributes
    ----------
    value : float
        The estimate.
    low : float
        The lower end of the interval.
    high : float
        The upper end of the interval.
    confidence : float
        The approximate probability, over the random draws, that the interval holds the true value.

    See Also
    --------
    empirical_rademacher : Returns an `Estimate`.
    """

    value: float
    low: float
    high: float
    confidence: float


def rademacher_bound(kernel: Kernel, X: Samples, norm: float = 1) -> float:
    """Bound the empirical Rademacher complexity by the trace of the Gram matrix.

    Let `H` be the functions `h(x) = w.phi(x)` with `|w| <= norm`, where `phi` is the kernel's
    feature map. On `m` samples with the Gram matrix `K`, the complexity of `H` is at most ::

        norm sqrt(trace K) / m,

    and at least this divided by `sqrt(2)`. Only the diagonal of `K` is computed.

    Parameters
    ----------
    kernel : Kernel
        An object from `kernelcore.kernels` that is known to be positive definite, so that its
        `is_pds` is True.
    X : array-like, sparse matrix or sequence of m samples
        The samples, of a kind that the kernel takes.
    norm : float, default=1
        The upper bound on `|w|` that defines `H`, which must be positive. The result is
        proportional to it.

    Returns
    -------
    float
        The upper bound.

    Raises
    ------
    ValueError
        If `kernel` is not a kernel object that is known to be positive definite, if `X` is
        invalid, or if `norm` is not positive.

    See Also
    --------
    empirical_rademacher : Defines the complexity, and estimates it.
    rademacher_radius_bound : A bound that needs no samples.

    Examples
    --------
    >>> from kernelcore.bounds import rademacher_bound
    >>> from kernelcore.kernels import RBF
    >>> round(rademacher_bound(RBF(), [[0], [1], [2], [3]]), 3)
    0.5
    """
    norm = check.real("norm", norm, above=0)
    require_pds(kernel)
    return norm * _trace_form(kernel._bind(X, None))


def rademacher_radius_bound(radius: float, m: int, norm: float = 1) -> float:
    """Bound the empirical Rademacher complexity of any `m` samples within a given radius.

    Let `H` be the functions `h(x) = w.phi(x)` with `|w| <= norm`, where `phi` is the feature map of
    a positive definite kernel `k`. On any `m` samples with `k(x, x) <= radius^2`, the complexity
    of `H` is at most ::

        radius norm / sqrt(m).

    Parameters
    ----------
    radius : float
        A positive upper bound on `sqrt(k(x, x))`. It is 1 for the RBF kernel.
    m : int
        The number of samples, at least 1.
    norm : float, default=1
        The upper bound on `|w|` that defines `H`, which must be positive. The result is
        proportional to it.

    Returns
    -------
    float
        The upper bound.

    Raises
    ------
    ValueError
        If `radius` or `norm` is not positive, or `m` is not a positive integer.

    See Also
    --------
    rademacher_bound : A bound from the samples, which is at least as tight.
    empirical_rademacher : Defines the complexity, and estimates it.

    Examples
    --------
    >>> from kernelcore.bounds import rademacher_radius_bound
    >>> rademacher_radius_bound(1, 100, norm=5)
    0.5
    """
    radius, norm = check.real("radius", radius, above=0), check.real("norm", norm, above=0)
    return radius * norm / math.sqrt(check.integer("m", m, at_least=1))


def empirical_rademacher(
    kernel: Kernel,
    X: Samples,
    norm: float = 1,
    n_draws: int = 256,
    confidence: float = 0.999,
    random_state: Any = None,
) -> Estimate:
    """Estimate the empirical Rademacher complexity of a kernel's functions by Monte Carlo.

    Let `H` be the functions `h(x) = w.phi(x)` with `|w| <= norm`, where `phi` is the kernel's
    feature map. On `m` samples with the Gram matrix `K`, the complexity of `H` is ::

        E sup_h (1 / m) sum_i s_i h(x_i) = (norm / m) E sqrt(s'Ks),

    where the signs `s_i` are independently -1 or 1 with equal probability. The expectation is
    estimated by the mean over `n_draws` sign vectors, which are all multiplied by `K` in one pass.

    Parameters
    ----------
    kernel : Kernel
        An object from `kernelcore.kernels` that is known to be positive definite, so that its
        `is_pds` is True.
    X : array-like, sparse matrix or sequence of m samples
        The samples, of a kind that the kernel takes.
    norm : float, default=1
        The upper bound on `|w|` that defines `H`, which must be positive. The result is
        proportional to it.
    n_draws : int, default=256
        The number of sign vectors, at least 2. The width of the interval falls as
        `1 / sqrt(n_draws)`.
    confidence : float, default=0.999
        The confidence level of the interval, in (0, 1).
    random_state : int, RandomState or None, default=None
        The seed of the signs. An integer makes the result repeatable.

    Returns
    -------
    Estimate
        The estimate, in `value`, and the ends of its interval, in `low` and `high`. The interval
        comes from Student's t distribution, and so is approximate. All three are clipped to the
        range in which the complexity must lie, from `rademacher_bound` divided by `sqrt(2)` to
        `rademacher_bound`.

    Raises
    ------
    ValueError
        If `kernel` is not a kernel object that is known to be positive definite, if another
        argument is invalid, or if `n_draws * m` exceeds 3e8.

    See Also
    --------
    rademacher_bound : An upper bound that needs only the diagonal of `K`.

    Examples
    --------
    For four orthonormal samples, `s'Ks` is 4 whatever the signs.

    >>> import numpy as np
    >>> from kernelcore.bounds import empirical_rademacher
    >>> from kernelcore.kernels import Linear
    >>> round(empirical_rademacher(Linear(), np.eye(4), random_state=0).value, 3)
    0.5
    """
    norm, n_draws = check.real("norm", norm, above=0), check.integer("n_draws", n_draws, at_least=2)
    confidence = check.real("confidence", confidence, above=0, below=1)
    require_pds(kernel)
    operator = kernel._bind(X, None)
    if n_draws * operator.rows > MAX_SIGNS:
        raise ValueError(f"n_draws times the number of samples must be at most {MAX_SIGNS:.0e}.")
    heads = check_random_state(random_state).randint(2, size=(n_draws, operator.rows), dtype=bool)
    signs = 2.0 * heads - 1
    products = operator.apply_symmetric(core.Coefficients(signs))
    values = np.sqrt(np.einsum("ij,ji->i", signs, products).clip(min=0)) / operator.rows
    quantile = stdtrit(n_draws - 1, (1 + confidence) / 2)
    half_width = quantile * values.std(ddof=1) / math.sqrt(n_draws)
    estimates, upper = values.mean() + np.array([0, -half_width, half_width]), _trace_form(operator)
    value, low, high = (norm * estimates.clip(upper / math.sqrt(2), upper)).tolist()
    return Estimate(value, low, high, confidence)


def _trace_form(operator: core.Operator) -> float:
    """Return sqrt(trace K) / m."""
    return math.sqrt((operator.diagonal() / operator.rows).sum() / operator.rows)
