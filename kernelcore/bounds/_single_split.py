"""The bound of `method="holdout"`, from one model's losses. docs/bounds.md has the proofs."""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from kernelcore._validation.types import Array
from kernelcore.bounds._counting import holdout_bound

_LEFT_OUT_PERCENT = 16


def single_split_counts(n_draws: int) -> list[int]:
    return [-(-n_draws * _LEFT_OUT_PERCENT // 100)]


def single_split_bound(errors: list[Array], disagreements: Array | None, delta: float) -> float:
    """Add the upper limits of the two rates, with a union bound over all the limits."""
    parts = errors if disagreements is None else [*errors, disagreements]
    share = delta / len(parts) / len(errors[0])
    return min(sum(upper_limit(row, share) for row in rows) for rows in zip(*parts, strict=True))


def upper_limit(losses: Array, delta: float) -> float:
    """Bound the expectation of independent losses, which are Booleans or numbers from 0 to 1.

    Numbers that all happen to be 0 or 1 get no Clopper-Pearson limit, as new ones might not be.
    """
    if losses.dtype == bool:
        return holdout_bound(int(losses.sum()), len(losses), delta)
    log_factor = math.log(delta) / len(losses)

    def limit(b: float) -> float:
        """Return b - delta^(1 / n) times the geometric mean of b - losses, which is convex in b."""
        return b - math.exp(log_factor + np.log(b - losses).mean())

    # The limit holds for all b > 1 at once. Beyond this range it exceeds 1.
    span = 1, 1e-6 - 1 / math.expm1(log_factor)
    return min(float(minimize_scalar(limit, bounds=span, options={"xatol": 1e-9}).fun), 1.0)
