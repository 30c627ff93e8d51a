"""The margin bound for H = {x -> w.phi(x) : |w| <= norm}."""

import math

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from kernelcore import _parameters as check


def margin_bound(
    margins: ArrayLike, *, radius: float, norm: float, rho: float, delta: float
) -> float:
    """L_rho + 2 sqrt(radius^2 norm^2 / rho^2 / m) + sqrt(log(1 / delta) / (2 m))

    With probability 1 - delta over the m samples, every h in H errs on new data no more often than
    this. `margins` are y h(x) on the samples; L_rho is the mean of clip(1 - margin / rho, 0, 1).
    k(x, x) <= radius^2 must hold on the whole input space. A result of 1 or more says nothing.

    norm / rho must be fixed before the data are seen, and h has no intercept. With the |w| of a
    fitted model, the result is not a valid bound.
    """
    radius = check.real("radius", radius, above=0)
    norm = check.real("norm", norm, above=0)
    rho = check.real("rho", rho, above=0)
    delta = check.real("delta", delta, above=0, below=1)
    if np.ndim(margins) != 1:
        raise ValueError(
            f"margins must be one number for each sample; got shape {np.shape(margins)}."
        )
    values = check_array(margins, ensure_2d=False, dtype=np.float64, input_name="margins")
    loss = 1 - float((np.clip(values, 0, rho) / rho).mean())
    complexity = 2 * radius * norm / rho / math.sqrt(len(values))
    return loss + complexity + math.sqrt(-math.log(delta) / (2 * len(values)))
