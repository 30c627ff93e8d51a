"""The Rademacher complexity of H = {x -> w.phi(x) : |w| <= norm}: (norm / m) E sqrt(s'Ks)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.utils import check_random_state

from kernelcore import _parameters as check
from kernelcore._native import core
from kernelcore._types import Samples
from kernelcore.bounds._arguments import require_pds
from kernelcore.kernels import Kernel

MOST_SIGNS = 3 * 10**8


@dataclass(frozen=True)
class Estimate:
    """A Monte Carlo estimate, and an interval of about this confidence."""

    value: float
    low: float
    high: float
    confidence: float


def rademacher_bound(kernel: Kernel, X: Samples, norm: float = 1) -> float:
    """norm sqrt(trace K) / m: an upper bound on the empirical Rademacher complexity of H.

    The complexity is at least this over sqrt 2. The kernel must be known to be positive definite.
    """
    norm = check.real("norm", norm, above=0)
    require_pds(kernel)
    return norm * _trace_form(kernel._bind(X, None))


def rademacher_radius_bound(radius: float, m: int, norm: float = 1) -> float:
    """radius norm / sqrt(m): an upper bound for any m samples with k(x, x) <= radius^2."""
    radius, norm = check.real("radius", radius, above=0), check.real("norm", norm, above=0)
    return radius * norm / math.sqrt(check.whole("m", m, at_least=1))


def empirical_rademacher(
    kernel: Kernel,
    X: Samples,
    norm: float = 1,
    n_draws: int = 256,
    confidence: float = 0.999,
    random_state: Any = None,
) -> Estimate:
    """The mean over `n_draws` sign vectors, all multiplied in one pass over the operator.

    The interval is Student's, and so approximate; it is cut to what the trace bound allows.
    """
    norm, draws = check.real("norm", norm, above=0), check.whole("n_draws", n_draws, at_least=2)
    confidence = check.real("confidence", confidence, above=0, below=1)
    require_pds(kernel)
    operator = kernel._bind(X, None)
    if draws * operator.rows > MOST_SIGNS:
        raise ValueError(f"n_draws times the number of samples must be at most {MOST_SIGNS:.0e}.")
    signs = (
        2.0 * check_random_state(random_state).randint(2, size=(draws, operator.rows), dtype=bool)
        - 1
    )
    squares = np.einsum("ij,ji->i", signs, operator.apply_symmetric(core.Coefficients(signs)))
    values = np.sqrt(squares.clip(min=0)) / operator.rows
    half = stdtrit(draws - 1, (1 + confidence) / 2) * values.std(ddof=1) / math.sqrt(draws)
    most = _trace_form(operator)
    value, low, high = (
        norm * np.clip(values.mean() + np.array([0, -half, half]), most / math.sqrt(2), most)
    ).tolist()
    return Estimate(value, low, high, confidence)


def _trace_form(operator: core.Operator) -> float:
    return math.sqrt((operator.diagonal() / operator.rows).sum() / operator.rows)
