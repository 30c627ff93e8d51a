"""The sample compression and held-out bounds, which each depend on only two counts."""

import math

from scipy.optimize import brentq
from scipy.special import betainc, betainccinv, betaln

from kernelcore._validation import parameters as check
from kernelcore.bounds._arguments import as_delta


def compression_bound(k: int, m: int, delta: float = 0.05) -> float:
    """Bound the error of a model that `k` of its `m` training samples determine.

    This is the sample compression bound of Campi and Garatti (2023). It is the `epsilon` between
    `k / m` and 1 that solves ::

        delta P(B > k) = epsilon m P(B = k),  where B is binomial(m, epsilon).

    With probability at least `1 - delta` over the samples, the error on new data is at most
    `epsilon`. The samples and new data must be independent draws from one distribution. For an
    SVM, the model must be the exact optimum, with `C` and the kernel fixed before the samples were
    seen.

    Parameters
    ----------
    k : int
        The size of the compression set, from 0 to `m`. For an SVM, it is the number of samples
        with `y f(x) <= 1`, which can exceed the number of support vectors.
    m : int
        The number of training samples, at least 1.
    delta : float, default=0.05
        The probability with which the bound may fail, in (0, 1). A smaller value gives a greater
        bound.

    Returns
    -------
    float
        The bound on the probability of an error. It is 1 if `k` equals `m`.

    Raises
    ------
    ValueError
        If `k` or `m` is not an integer, or an argument is outside its range.

    See Also
    --------
    certify : Finds `k` for a fitted model, and applies this bound.

    Examples
    --------
    >>> from kernelcore.bounds import compression_bound
    >>> round(compression_bound(50, 1000), 3)
    0.073
    """
    m = check.integer("m", m, at_least=1)
    k, delta = check.integer("k", k, at_least=0, at_most=m), as_delta(delta)
    if k == m:
        return 1.0
    log_binomial_coefficient = -math.log(m + 1) - betaln(k + 1, m - k + 1)

    def log_ratio(epsilon: float) -> float:
        """Return log(delta P(B > k) / (epsilon m P(B = k))), which is zero at the bound."""
        log_pmf = log_binomial_coefficient + k * math.log(epsilon) + (m - k) * math.log1p(-epsilon)
        return math.log(delta) + math.log(betainc(k + 1, m - k, epsilon) / (epsilon * m)) - log_pmf

    low, high = max(k, 1e-3 * (1 - delta)) / m, 1 - 2**-53
    if log_ratio(high) <= 0:
        return 1.0
    return float(brentq(log_ratio, low, high, xtol=1e-300, rtol=1e-13))


def holdout_bound(errors: int, m: int, delta: float = 0.05) -> float:
    """Bound a model's error from its errors on samples that it never saw.

    This is the one-sided Clopper-Pearson limit: the `p` that solves ::

        P(B <= errors) = delta,  where B is binomial(m, p).

    With probability at least `1 - delta` over the samples, the error on new data is at most `p`.
    The samples and new data must be independent draws from one distribution, and the samples must
    have played no part in making or choosing the model.

    Parameters
    ----------
    errors : int
        The number of held-out samples that the model got wrong, from 0 to `m`.
    m : int
        The number of held-out samples, at least 1.
    delta : float, default=0.05
        The probability with which the bound may fail, in (0, 1). A smaller value gives a greater
        bound.

    Returns
    -------
    float
        The bound on the probability of an error. It is 1 if `errors` equals `m`.

    Raises
    ------
    ValueError
        If `errors` or `m` is not an integer, or an argument is outside its range.

    See Also
    --------
    certify : With `held_out=True`, counts a model's errors and applies this bound.

    Examples
    --------
    No error in 100 samples shows, with 95% confidence, that the error is below 3%.

    >>> from kernelcore.bounds import holdout_bound
    >>> round(holdout_bound(0, 100), 4)
    0.0295
    """
    m = check.integer("m", m, at_least=1)
    errors, delta = check.integer("errors", errors, at_least=0, at_most=m), as_delta(delta)
    return 1.0 if errors == m else float(betainccinv(errors + 1, m - errors, delta))
