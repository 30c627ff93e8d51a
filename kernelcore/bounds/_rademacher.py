"""The Rademacher complexity of H = {x -> w.phi(x) : |w| <= norm}."""

import math

from kernelcore import _parameters as check
from kernelcore._types import Samples
from kernelcore.kernels import Kernel


def rademacher_bound(kernel: Kernel, X: Samples, norm: float = 1) -> float:
    """norm sqrt(trace K) / m: an upper bound on the empirical Rademacher complexity of H.

    The complexity is at least this over sqrt 2. The kernel must be known to be positive definite.
    """
    norm = check.real("norm", norm, above=0)
    if not isinstance(kernel, Kernel):
        raise ValueError(f"kernel must be a kernel object, such as kernels.RBF(); got {kernel!r}.")
    if not kernel.is_pds:
        raise ValueError(
            f"{kernel!r} is not known to be positive definite (PDS), and the bound needs that."
        )
    diagonal = kernel._bind(X, None).diagonal()
    return norm * math.sqrt((diagonal / len(diagonal)).sum() / len(diagonal))
