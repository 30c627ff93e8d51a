"""The gamma of a search: the parameter that it sets, and the values that it tries by default."""

from typing import Any

import numpy as np

from kernelcore._base.kernel_factory import gamma_for_variance, make_kernel
from kernelcore._base.variance import variances
from kernelcore._search.lattice import Axis
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Kernel, Polynomial, Sigmoid
from kernelcore.kernels._data_defaults import fix_gammas

# The lattice holds the central gamma times these powers of two.
_POWERS, _COARSE_POWERS = range(-10, 13), (-4, -2, 0, 2, 5, 8)
# Gamma scales a dot product. A great one only acts as a weak penalty does, and may overflow.
_MAX_POWER_FOR_DOT_PRODUCTS = 3


def as_candidate_list(name: str, values: Any) -> list[Any]:
    is_list = isinstance(values, list | tuple | range | np.ndarray)
    if not is_list or getattr(values, "ndim", 1) == 0 or len(values) == 0:
        raise ValueError(f"{name} must be a list of values to try; got {values!r}.")
    return list(values)


def gamma_parameter(estimator: Any) -> str:
    """Return the name under which `set_params` reaches the kernel's only gamma."""
    kernel = estimator.kernel
    if not isinstance(kernel, Kernel):
        return "gamma"
    names = [name for name in kernel.get_params() if name.split("__")[-1] == "gamma"]
    if len(names) != 1:
        raise ValueError(
            f"gammas needs a kernel with one gamma, but {kernel!r} has {len(names)}. "
            "Leave gammas out, or use GridSearchCV."
        )
    return f"kernel__{names[0]}"


def central_gamma(estimator: Any, X: Samples, weights: Array) -> float:
    """Return `gamma="scale"` on the centred samples, or the own gamma of a kernel object."""
    if not isinstance(estimator.kernel, Kernel):
        return gamma_for_variance(estimator.kernel, X.shape[1], variances(X, weights).of_columns)
    fix_gammas(kernel := make_kernel(estimator, X, weights), X)
    name = gamma_parameter(estimator)
    gamma = kernel.get_params()[name.removeprefix("kernel__")]
    if np.ndim(gamma):
        raise ValueError(f"{name} has a value for each feature, so gammas must be a list.")
    return float(gamma)


def gamma_axis(estimator: Any, X: Samples, weights: Array) -> Axis:
    centre, parts = (
        central_gamma(estimator, X, weights),
        make_kernel(estimator, X, weights)._parts(),
    )
    scales_a_dot_product = any(isinstance(part, Polynomial | Sigmoid) for part in parts)
    highest = _MAX_POWER_FOR_DOT_PRODUCTS if scales_a_dot_product else _POWERS[-1]
    values, coarse = (
        [centre * 2.0**power for power in powers if power <= highest]
        for powers in (_POWERS, _COARSE_POWERS)
    )
    return Axis(values, coarse)
