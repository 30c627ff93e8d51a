"""The PAC-Bayes margin bound (Langford and Shawe-Taylor, 2002)."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, rel_entr

from kernelcore._validation.types import Array
from kernelcore.bounds._arguments import as_delta, as_margins


def pac_bayes_bound(margins: ArrayLike, delta: float = 0.05) -> float:
    """Bound the error of a two-class kernel classifier by the PAC-Bayes margin theorem.

    This is the bound of Langford and Shawe-Taylor (2002) for the sign of `w.phi(x)`, where `phi` is
    the kernel's feature map. The prior is the standard Gaussian, and the posterior is the same
    Gaussian centred at `mu w / |w|`. With probability at least `1 - delta` over the `m` samples,
    the error of the Gibbs classifier, which draws its weights from the posterior, is at most the
    greatest `q` with ::

        kl(mean_i Q(mu margins_i), q) <= (mu^2 / 2 + log((m + 1) / delta)) / m.

    Here `Q` is the upper tail of the standard normal distribution, and `kl` is the Kullback-Leibler
    divergence between two Bernoulli distributions. The error of `w` itself is at most `2 q`.

    The samples and new data must be independent draws from one distribution, and the kernel must
    be fixed before the samples are seen. The bound holds for all `w` and `mu` at once, so `w` may
    be fitted to the samples. An intercept must be the weight of a constant feature of `phi`.

    Parameters
    ----------
    margins : array-like of shape (m,)
        The normalised margins `y_i w.phi(x_i) / (|w| |phi(x_i)|)`, for labels `y_i` of -1 and 1.
        They lie in [-1, 1].
    delta : float, default=0.05
        The probability with which the bound may fail, in (0, 1). A smaller value gives a greater
        bound.

    Returns
    -------
    float
        The least `2 q` over 64 values of `mu`, spaced geometrically from `sqrt(m) / 128` to
        `2 sqrt(m)`. A value of 1 or more is vacuous.

    Raises
    ------
    ValueError
        If `margins` is empty, is not one-dimensional or holds a value outside [-1, 1], or if
        `delta` is outside its range.

    See Also
    --------
    certify : Applies this theorem to a fitted model, with its intercept.

    Examples
    --------
    >>> from kernelcore.bounds import pac_bayes_bound
    >>> round(pac_bayes_bound([0.5] * 1000), 2)
    0.07
    """
    values = as_margins(margins)
    if np.abs(values).max() > 1 + 1e-9:
        raise ValueError("margins must be normalised by |w| and |phi(x)|, and so lie in [-1, 1].")
    mus = mu_grid(len(values), size=64)
    risks = np.array([ndtr(-mu * values).mean() for mu in mus])
    return 2 * float(gibbs_bounds(risks, mus, len(values), as_delta(delta)).min())


def mu_grid(m: int, size: int) -> Array:
    """Return the candidates for mu. Above 2 sqrt(m), the KL term alone makes the bound vacuous."""
    return 2 * math.sqrt(m) * np.geomspace(1 / 256, 1, size)


def gibbs_bounds(risks: Array, mus: Array, m: int, delta: float) -> Array:
    """Find the largest q with kl(risk || q) <= (mu^2 / 2 + log((m + 1) / delta)) / m.

    It returns the upper end of the last interval of a bisection, so the result is still a bound.
    """
    max_divergence = (mus**2 / 2 + math.log(m + 1) - math.log(delta)) / m
    low, width = risks, 1 - risks
    for _ in range(24):
        width = width / 2
        middle = low + width
        divergence = rel_entr(risks, middle) + rel_entr(1 - risks, 1 - middle)
        low = np.where(divergence <= max_divergence, middle, low)
    return low + width
