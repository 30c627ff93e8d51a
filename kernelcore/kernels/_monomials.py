"""The polynomial kernel's explicit features."""

import math

import numpy as np

from kernelcore._validation.types import Array, Samples
from kernelcore.exceptions import KernelOverflowError
from kernelcore.kernels._rows import as_dense

MAX_ENTRIES = 2 * 10**8
MAX_DEGREE = 200


def monomials(X: Samples, degree: int, gamma: float, coef0: float) -> Array:
    """Return phi with phi(x).phi(z) = (u.v)^degree, where u = (sqrt(gamma) x, sqrt(coef0)).

    Each feature is a monomial of u, times the square root of its multinomial coefficient.
    """
    n_samples, n_factors = X.shape[0], X.shape[1] + (coef0 > 0)
    n_columns = math.comb(n_factors + degree - 1, degree) if degree <= MAX_DEGREE else math.inf
    if n_samples * max(n_factors, n_columns) > MAX_ENTRIES:
        raise ValueError(
            f"The features of degree {degree} for {n_samples} rows of {X.shape[1]} would pass the "
            f"limit of {MAX_ENTRIES:.0e} entries or degree {MAX_DEGREE}. Use the kernel itself."
        )
    factors = np.full((n_samples, n_factors), math.sqrt(coef0))
    factors[:, : X.shape[1]] = as_dense(X)
    factors[:, : X.shape[1]] *= math.sqrt(gamma)

    # Build the monomials degree by degree, sorted by their last factor. To avoid duplicates, each
    # is extended only by that factor or a later one. Its multinomial coefficient is then multiplied
    # by the new degree and divided by the new factor's multiplicity.
    values, last_factor, multiplicity = np.ones((n_samples, 1)), np.array([-1]), np.array([0])
    with np.errstate(over="ignore", invalid="ignore"):
        for power in range(1, degree + 1):
            sizes = np.searchsorted(last_factor, np.arange(n_factors), side="right")
            factor = np.repeat(np.arange(n_factors), sizes)
            parent = np.arange(len(factor)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            multiplicity = np.where(last_factor[parent] == factor, multiplicity[parent] + 1, 1)
            last_factor = factor
            values = values.take(parent, axis=1)
            values *= factors.take(factor, axis=1)
            values *= np.sqrt(power / multiplicity)
        features = values.astype(X.dtype, copy=False)
    if not np.isfinite(features).all():
        raise KernelOverflowError(
            f"The features overflow {X.dtype}. Scale the data, or lower the degree."
        )
    return features
