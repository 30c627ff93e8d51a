"""The move of the origin into data that lie far from it, such as timestamps.

The kernel values of such data differ only in their last digits. Under a linear kernel, distances in
feature space, centred Gram matrices and models with a free intercept do not change when the samples
are translated. For those learners `KernelLearner._make_kernel` moves the origin into the data, and
no digit is lost. For other kernels and learners the loss is real, and digits.py refuses it.
"""

import numpy as np
import scipy.sparse as sp

from kernelcore._native import core
from kernelcore._validation.samples import as_vectors, num_samples, take
from kernelcore._validation.types import Array, Samples
from kernelcore.kernels import Constant, Kernel, Linear, Polynomial
from kernelcore.kernels._expressions import Power, Product, Scaled, Sum
from kernelcore.kernels._input_maps import _InputMap
from kernelcore.kernels._translated import Translated

# Any point within the data can serve as the origin, so a few samples are enough to find one.
_N_ORIGIN_SAMPLES = 31
# The origin is moved once an offset exceeds this many times a typical column's spread, where dot
# products would lose six of their digits. Results on nearer data stay the same, bit for bit.
_MAX_OFFSET_TO_SPREAD = 1e3


def recentred(kernel: Kernel, X: Samples, weights: Array) -> Kernel:
    """Return the kernel with the origin of each linear term moved into the data, if it is far."""
    if not _has_linear_term(kernel):
        return kernel
    return _translate_linear_terms(kernel, take(X, evenly_spaced(np.flatnonzero(weights))))


def without_recentring(kernel: Kernel) -> Kernel:
    """Return the kernel as it was before `recentred`."""
    if isinstance(kernel, Translated):
        return kernel._inner
    if not _additive_terms(kernel):
        return kernel
    return kernel._with_children(map(without_recentring, kernel._children()))


def intercept_correction(
    kernel: Kernel, X: Samples, coefficients: core.Coefficients
) -> Array | float:
    """Return what to add to the intercepts of a recentred kernel to get those of the original.

    The coefficients c of each function sum to zero. So with the origin o, the difference
    sum_i c_i (x - o).(x_i - o) - sum_i c_i x.x_i is the same for every x. It is evaluated at x = 0,
    where the second sum vanishes.
    """
    if not num_samples(X):
        return 0.0
    if isinstance(kernel, Translated):
        zero = sp.csr_array((1, as_vectors(X).shape[1]))
        return kernel._bind(zero, X).apply(coefficients)[0]
    terms, X = _additive_terms(kernel), kernel._map_arguments(X, None)[0]
    total = sum(intercept_correction(t, X, coefficients) for t in terms if is_recentred(t))
    if isinstance(kernel, Product):
        return total * next(term.value for term in terms if isinstance(term, Constant))
    return total * kernel.coefficient if isinstance(kernel, Scaled) else total


def is_recentred(kernel: Kernel) -> bool:
    terms = _additive_terms(kernel)
    return isinstance(kernel, Translated) or any(map(is_recentred, terms))


def evenly_spaced(positions: Array, max_size: int = _N_ORIGIN_SAMPLES) -> Array:
    """Return at most `max_size` evenly spaced entries of `positions`."""
    return positions[:: -(-len(positions) // max_size)]


def _is_linear(kernel: Kernel) -> bool:
    return type(kernel) is Linear or (type(kernel) is Polynomial and kernel.degree == 1)


def _has_linear_term(kernel: Kernel) -> bool:
    return _is_linear(kernel) or any(map(_has_linear_term, _additive_terms(kernel)))


def _additive_terms(kernel: Kernel) -> list[Kernel]:
    """Return the children if the kernel depends linearly on them, and otherwise none."""
    children = kernel._children()
    is_linear = (
        isinstance(kernel, Sum | Scaled | _InputMap)
        or (isinstance(kernel, Power) and kernel.exponent == 1)
        or (isinstance(kernel, Product) and any(isinstance(each, Constant) for each in children))
    )
    return children if is_linear else []


def _translate_linear_terms(kernel: Kernel, rows: Samples) -> Kernel:
    if _is_linear(kernel):
        columns, origin = find_offsets(as_vectors(rows))
        return Translated(kernel, columns, origin) if len(columns) else kernel
    if not _has_linear_term(kernel):
        return kernel
    rows = kernel._map_arguments(rows, None)[0]
    return kernel._with_children(_translate_linear_terms(each, rows) for each in kernel._children())


def find_offsets(rows: Samples) -> tuple[Array, Array]:
    """Return the columns that have an offset, and their medians.

    Both arrays are empty if all the offsets are too small to matter.
    """
    columns = np.unique(rows.indices) if sp.issparse(rows) else np.arange(rows.shape[1])
    values = np.sort(rows[:, columns].toarray() if sp.issparse(rows) else rows, axis=0)
    values, last = values.astype(np.float64, copy=False), len(values) - 1
    medians = values[last // 2]
    with np.errstate(over="ignore"):
        ranges = values[last] - values[0]
        spreads = values[last - last // 4] - values[last // 4]
        has_offset = np.abs(medians) > 10 * spreads
        # A column that is mostly one value, such as a flag, has an interquartile range of zero.
        # Its full range is used instead.
        spreads = np.sort(np.where(spreads > 0, spreads, ranges)[ranges > 0])
        typical_spread = spreads[(len(spreads) - 1) // 2] if len(spreads) else np.inf
        has_offset &= (
            np.abs(medians[has_offset]).max(initial=0) > _MAX_OFFSET_TO_SPREAD * typical_spread
        )
    return columns[has_offset].astype(np.intp), medians[has_offset]
