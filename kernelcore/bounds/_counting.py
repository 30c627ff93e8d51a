"""Bounds that need only two counts."""

import math

from scipy.optimize import brentq
from scipy.special import betainc, betainccinv, betaln

from kernelcore import _parameters as check
from kernelcore.bounds._arguments import as_delta


def compression_bound(k: int, m: int, delta: float = 0.05) -> float:
    """The error bound of a model that k of its m samples determine (Campi and Garatti, 2023).

    It is the epsilon in (k / m, 1) with delta P(B > k) = epsilon m P(B = k), for B binomial(m,
    epsilon), and 1 if k = m. For an SVM, k counts the samples with y f(x) <= 1, not its support
    vectors.
    """
    m = check.whole("m", m, at_least=1)
    k, delta = check.whole("k", k, at_least=0, at_most=m), as_delta(delta)
    if k == m:
        return 1.0
    log_choices = -math.log(m + 1) - betaln(k + 1, m - k + 1)

    def log_ratio(epsilon: float) -> float:
        log_equal = log_choices + k * math.log(epsilon) + (m - k) * math.log1p(-epsilon)
        return (
            math.log(delta) + math.log(betainc(k + 1, m - k, epsilon) / (epsilon * m)) - log_equal
        )

    low, high = max(k, 1e-3 * (1 - delta)) / m, 1 - 2**-53
    return (
        1.0
        if log_ratio(high) <= 0
        else float(brentq(log_ratio, low, high, xtol=1e-300, rtol=1e-13))
    )


def holdout_bound(errors: int, m: int, delta: float = 0.05) -> float:
    """The one-sided Clopper-Pearson limit, for errors on m samples that the model never saw."""
    m = check.whole("m", m, at_least=1)
    errors, delta = check.whole("errors", errors, at_least=0, at_most=m), as_delta(delta)
    return 1.0 if errors == m else float(betainccinv(errors + 1, m - errors, delta))
